"""The data types of monomials, which are small hypergraphs.

A vertex is a site or a draw (one sample of a signal, a noise or an observation). A vertex numbered
from 0 is bound: summed if a site, and averaged against its prior, independently of all others, if a draw. So
the product E[f] E[g] has two draws where E[f g] has one. A negative vertex is free. A column is a site, and
an indexed parameter is a draw that is never bound.

Kinds, free vertices and the heads of factors are integers with attributes, so that monomials hash
and sort at the speed of tuples of integers.
"""

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from itertools import count
from typing import Generic, NamedTuple, Self, TypeVar, cast

from sympy import Expr, Integer

from derive.calculus.ir.caches import InternTable
from derive.expressions import Noise, Observation, ParameterArray, Signal
from derive.priors import AnyPrior, Prior, RowPrior, gaussian

_serial_numbers = count(2)

type FamilySource = Signal | Noise | Observation | ParameterArray | None


class Token(int):
    """An integer that no other token has."""

    def __new__(cls, *arguments: object, **keywords: object) -> Self:
        serial_number = next(_serial_numbers)
        return super().__new__(cls, -serial_number if issubclass(cls, FreeVertex) else serial_number)


class Kind(Token):
    """What a vertex ranges over."""

    is_random = False  # false for sites and indexed parameters
    is_gaussian_noise = (
        False  # whether this is a standard Gaussian noise, the only kind that Gaussian rules accept
    )


class SiteRange(Kind):
    """The sites 1 to `size`; if `is_appended`, the named sites size + 1, size + 2, ..."""

    def __init__(self, size: Expr, is_appended: bool) -> None:
        self.size, self.is_appended = size, is_appended


class Family(Kind):
    """Draws from `prior`, with one index for each size in `shape`. Anonymous if `source` is None.

    `prior` is the law of one entry; if it is a `RowPrior`, of the entries along the last index.
    """

    def __init__(
        self, source: FamilySource, prior: Prior, shape: tuple[Expr, ...], is_gaussian_noise: bool
    ) -> None:
        self.source, self.prior, self.shape, self.is_gaussian_noise = source, prior, shape, is_gaussian_noise
        self.is_observation = isinstance(source, Observation)
        self.is_parameter = isinstance(source, ParameterArray)
        self.is_random = not self.is_parameter
        self.is_signal = not is_gaussian_noise and (source is None or isinstance(source, Signal))
        self.is_correlated = self.is_parameter or (
            isinstance(prior, AnyPrior) and prior.is_correlated and bool(shape)
        )
        is_plain = not (self.is_correlated or self.is_observation)
        self.is_independent = is_plain and not isinstance(prior, RowPrior)  # whether the entries are i.i.d.
        self.has_independent_rows = is_plain and len(shape) > isinstance(prior, RowPrior)


class FreeVertex(Token):
    """`name` is the index, site number or source that the vertex stands for, or a key of the caller's.

    If `is_constant`, the vertex is a numbered site, distinct from every other constant.
    """

    def __init__(self, kind: Kind, name: Hashable = None, is_constant: bool = False):
        self.kind, self.name, self.is_constant = kind, name, is_constant

    @property
    def family(self) -> Family:
        """The kind of a vertex that is a draw."""
        assert isinstance(self.kind, Family)
        return self.kind

    @property
    def site_range(self) -> SiteRange:
        """The kind of a vertex that is a site."""
        assert isinstance(self.kind, SiteRange)
        return self.kind


class Head(Token):
    """The function that a factor applies to its vertices."""

    symmetries: tuple[tuple[int, ...], ...] = ()  # the permutations of the vertices that preserve the value
    is_open = False  # whether the head has polynomial arguments that rules may rewrite
    is_pending = False  # whether the head is, or contains, an unevaluated derivative
    weighted_count = 0  # the number of leading vertices of which the factor is a probability density
    spin_count = 0  # `weighted_count` for a Gibbs weight, and 0 for any other head


class MomentHead(Head):
    """E[X^order], for a `prior` that does not fix it."""

    def __init__(self, prior: Prior, order: int) -> None:
        self.prior, self.order = prior, order


class ParameterPower(Head):
    """(parameter, *sites): an entry of an indexed parameter to the rational power `exponent`.

    Only a positive parameter has a negative or fractional `exponent`.
    """

    def __init__(self, exponent: Expr, is_positive: bool) -> None:
        self.exponent, self.is_positive = exponent, is_positive


ENTRY = Head()  # (draw, *sites)
DELTA = Head()  # (site, site): 1 if they are equal
ORDERED = Head()  # (site, site, ...): 1 if they increase


V_co = TypeVar("V_co", bound=int, default=int, covariant=True)


class Factor(NamedTuple, Generic[V_co]):
    """`head(*vertices) ** power`. V_co is `FreeVertex` where no vertex is bound."""

    head: Head
    vertices: tuple[V_co, ...]
    power: int


# Accepted wherever factors are an input, and used inside the labelling, where a record is too slow to build.
type RawFactor = tuple[Head, tuple[int, ...], int]


# Builds a `Factor` from a tuple without a Python-level call, for loops over many terms.
make_factor: Callable[[RawFactor], Factor] = partial(tuple.__new__, Factor)


type Renaming = Mapping[int, int] | Mapping[FreeVertex, int]


class Monomial(NamedTuple):
    """A product of `factors`; `kinds[v]` is the kind of the bound vertex v."""

    kinds: tuple[Kind, ...]
    factors: tuple[Factor, ...]

    def kind(self, vertex: int) -> Kind:
        return self.kinds[vertex] if vertex >= 0 else cast(FreeVertex, vertex).kind

    def get_family(self, draw: int) -> Family:
        kind = self.kind(draw)
        assert isinstance(kind, Family)
        return kind

    def drop_factor(self, index: int, power: int | None = None) -> list[Factor]:
        """Return the factors without that at `index`, or with its exponent lowered by `power`."""
        head, vertices, old_power = self.factors[index]
        kept = [Factor(head, vertices, old_power - power)] if power is not None and old_power > power else []
        return [*self.factors[:index], *kept, *self.factors[index + 1 :]]


UNIT = Monomial((), ())

_site_ranges = InternTable[SiteRange]()
_families = InternTable[Family]()
_free_vertices = InternTable[FreeVertex]()
_moment_heads = InternTable[MomentHead]()
_parameter_powers = InternTable[ParameterPower]()


def get_site_range(size: Expr, is_appended: bool = False) -> SiteRange:
    return _site_ranges.intern((size, is_appended), lambda: SiteRange(size, is_appended))


def get_family(
    source: FamilySource, prior: Prior, shape: tuple[Expr, ...], is_gaussian_noise: bool
) -> Family:
    return _families.intern(
        (source, prior, shape, is_gaussian_noise), lambda: Family(source, prior, shape, is_gaussian_noise)
    )


def get_noise_family(source: Noise | None, shape: tuple[Expr, ...]) -> Family:
    return get_family(source, gaussian, shape, is_gaussian_noise=True)


def get_free_vertex(kind: Kind, name: Hashable) -> FreeVertex:
    """Return the unique free vertex with this `kind` and `name`."""
    is_numbered = isinstance(kind, SiteRange) and isinstance(name, Integer)
    return _free_vertices.intern((kind, name), lambda: FreeVertex(kind, name, is_numbered))


def get_moment_head(prior: Prior, order: int) -> MomentHead:
    return _moment_heads.intern((prior, order), lambda: MomentHead(prior, order))


def get_parameter_power(exponent: Expr, is_positive: bool) -> ParameterPower:
    return _parameter_powers.intern((exponent, is_positive), lambda: ParameterPower(exponent, is_positive))


def is_constant_site(vertex: int) -> bool:
    return isinstance(vertex, FreeVertex) and vertex.is_constant
