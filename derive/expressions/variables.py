"""Random variables: signals with their replicas, noise, and their entries."""

from functools import cached_property
from typing import Any

from sympy import Expr, Integer, Tuple
from sympy.core.symbol import Str

from derive.errors import InputError
from derive.exact import to_exact
from derive.expressions.node import Node
from derive.expressions.ranges import IndexRange
from derive.expressions.symbols import Index
from derive.opaque_atom import OpaqueAtom
from derive.priors import AnyPrior, AnyRowPrior, Prior, RowPrior, gaussian
from derive.priors.rows import require_entry_law

PLANTED = 0


class Signal(OpaqueAtom):
    """A vector of `size` entries drawn from `prior` (a scalar if `size` is None), and its replicas.

    With `size=(n, k)` it is a matrix of n independent rows, and `prior` is the law of one row.
    Without a prior, claims hold for every prior. Replicas use the `assumed` prior, by default the true one.
    With `planted=False` there are only replicas, as in a spin glass.
    """

    def __new__(
        cls,
        name: str,
        size: Any = None,
        prior: Prior | None = None,
        *,
        assumed: Prior | None = None,
        planted: bool = True,
    ) -> Signal:
        shape = build_shape(size)
        if len(shape) > 2:
            raise InputError(f"a signal is a vector or a matrix, so {name} cannot have {len(shape)} sizes")
        if prior is None:
            prior = AnyRowPrior(f"P_{name}", shape[1]) if len(shape) == 2 else AnyPrior(f"P_{name}")
        assumed = prior if assumed is None else assumed
        for law in (prior, assumed):
            require_matching_prior(name, shape, law)
        return cls.from_parts(Str(name), Tuple(*shape), prior, assumed, planted)

    @property
    def name(self) -> str:
        return str(self.parts[0].name)

    @property
    def shape(self) -> tuple[Expr, ...]:
        return tuple(self.parts[1])

    @property
    def size(self) -> Expr | None:
        """The number of entries of a vector, or of rows of a matrix."""
        return self.parts[1][0] if self.parts[1] else None

    @property
    def columns(self) -> Expr | None:
        """The length of a row of a matrix."""
        return self.parts[1][1] if len(self.parts[1]) == 2 else None

    @property
    def prior(self) -> Prior:
        return self.parts[2]  # type: ignore[no-any-return]

    @property
    def assumed(self) -> Prior:
        return self.parts[3]  # type: ignore[no-any-return]

    @property
    def is_planted(self) -> bool:
        return bool(self.parts[4])

    @property
    def planted(self) -> Any:
        """The true value X: a `Copy` to index, or the entry itself for a scalar."""
        if not self.is_planted:
            raise InputError(f"the spins {self.name} have no planted value")
        return self.replica(PLANTED)

    def replica(self, label: int = 1) -> Any:
        """The sample x^(label) of the posterior: a `Copy` to index, or the entry itself for a scalar."""
        copy = Copy.from_parts(self, label)
        return Entry(copy) if self.size is None else copy

    def copies(self, replicas: int = 1) -> tuple[Any, ...]:
        """The planted value and the first replicas, as in `X, x1, x2 = signal.copies(2)`."""
        return self.planted, *(self.replica(label) for label in range(1, replicas + 1))

    def __str__(self) -> str:
        return self.name


class Copy(OpaqueAtom):
    """The planted value of a signal (label 0), or one of its replicas."""

    @property
    def signal(self) -> Signal:
        return self.parts[0]  # type: ignore[no-any-return]

    @property
    def label(self) -> int:
        return int(self.parts[1])

    @property
    def prior(self) -> Prior:
        return self.signal.prior if self.label == PLANTED else self.signal.assumed

    def __getitem__(self, sites: Any) -> Entry:
        return Entry(self, *validate_sites(self, sites, self.signal.shape))

    __iter__ = None  # otherwise Python, and SymPy after it, would iterate through __getitem__
    _iterable = False

    def __str__(self) -> str:
        name = self.signal.name
        return name[0].upper() + name[1:] if self.label == PLANTED else f"{name}{self.label}"


class NamedFamily(OpaqueAtom):
    """A family of entries that is indexed with `[...]`, and whose first part is its name."""

    @property
    def name(self) -> str:
        return str(self.parts[0].name)

    __iter__ = None
    _iterable = False

    def __str__(self) -> str:
        return self.name


class Noise(NamedFamily):
    """A family of independent draws from `law`: `Z[i, j]`, `Z[i]`, or `Z.scalar`."""

    def __new__(cls, name: str, law: Prior = gaussian) -> Noise:
        require_entry_law(law, f"the law of the noise {name}")
        is_standard = getattr(law, "components", None) == gaussian.components
        return cls.from_parts(Str(name), gaussian if is_standard else law)

    @property
    def law(self) -> Prior:
        return self.parts[1]  # type: ignore[no-any-return]

    @property
    def is_gaussian(self) -> bool:
        """Whether the entries are standard Gaussians."""
        return self.law is gaussian

    @property
    def scalar(self) -> Entry:
        return Entry(self)

    def __getitem__(self, sites: Any) -> Entry:
        return Entry(self, *validate_sites(self, sites))


class ObservedFamily(NamedFamily):
    """The stored parts of an `Observation`: all that an entry or an average needs of it."""

    @property
    def indices(self) -> tuple[Index, ...]:
        return tuple(self.parts[1])

    @property
    def shape(self) -> tuple[Expr, ...]:
        return tuple(index.size for index in self.indices)

    @cached_property
    def range(self) -> IndexRange:
        return IndexRange.decode(self.parts[2])

    @property
    def values(self) -> tuple[Expr, ...]:
        return tuple(self.parts[3])

    @property
    def weights(self) -> tuple[Expr, ...]:
        """The probability of each of `values`, at the entry `indices`."""
        return tuple(self.parts[4])

    @property
    def scalar(self) -> Entry:
        return self[()]

    def __getitem__(self, sites: Any) -> Entry:
        return Entry(self, *validate_sites(self, sites, self.shape))


class Entry(Node):
    """One entry of a signal, a replica, a noise or an observation: `Entry(source, *sites)`."""

    @property
    def source(self) -> Copy | Noise | ObservedFamily:
        return self.args[0]  # type: ignore[no-any-return]

    @property
    def sites(self) -> tuple[Expr, ...]:
        return tuple(self.args[1:])


class Overlap(Node):
    """(1/n) sum_i a_i b_i for two copies of length n."""

    @property
    def size(self) -> Expr:
        return self.args[0].signal.size


def overlap(first: Copy | Entry, second: Copy | Entry) -> Expr:
    """The overlap of two vectors of one length; of two scalars, their product."""
    if isinstance(first, Entry) and isinstance(second, Entry):
        return first * second
    if isinstance(first, Entry) or isinstance(second, Entry) or first.signal.size != second.signal.size:
        raise InputError(f"{first} and {second} have different sizes, so they have no overlap")
    if matrices := [copy for copy in (first, second) if copy.signal.columns is not None]:
        entry = f"sum(i, {first}[i,a] {second}[i,b])/{first.signal.size}"
        raise InputError(f"{matrices[0]} is a matrix, and so is its overlap; write the entry {entry}")
    ordered = sorted((first, second), key=lambda copy: (copy.label == PLANTED, copy.label, copy.signal.name))
    return Overlap(*ordered)


def build_shape(sizes: Any) -> tuple[Expr, ...]:
    """The shape given by None, one size, or a tuple of sizes."""
    sizes = () if sizes is None else sizes if isinstance(sizes, tuple | list) else (sizes,)
    return tuple(to_exact(size, "a size") for size in sizes)


def require_matching_prior(name: str, shape: tuple[Expr, ...], prior: Prior) -> None:
    """Raises `InputError` unless `prior` is the law of an entry of a vector, or of a row of a matrix."""
    if not isinstance(prior, Prior):
        raise InputError(f"the prior of {name} must be a Prior, such as rademacher, not {prior!r}")
    if not isinstance(prior, RowPrior):
        if len(shape) == 2:
            hint = f"for independent entries, write iid({prior}, {shape[1]})"
            raise InputError(f"the prior of the matrix {name} is the law of a row; {hint}")
    elif len(shape) != 2:
        declaration = f"{name}[{shape[0] if shape else 1},{prior.dimension}]"
        raise InputError(f"{prior} is the law of a row, so the signal is a matrix, as in {declaration}")
    elif prior.dimension != shape[1]:
        raise InputError(
            f"the rows of {name} have length {shape[1]}, but those of {prior} have {prior.dimension}"
        )


def validate_sites(family: object, sites: Any, shape: tuple[Expr, ...] | None = None) -> tuple[Expr, ...]:
    """The subscript `sites` of `family` as a tuple. A numbered site must lie within `shape`, if given."""
    values = tuple(map(_validate_site, sites if isinstance(sites, tuple) else (sites,)))
    if shape is not None and len(values) != len(shape):
        raise InputError(f"{family} takes {format_index_count(len(shape))}, not {len(values)}")
    for value, size in zip(values, shape or (), strict=False):
        if value.is_Integer and size.is_Integer and value > size:
            raise InputError(f"this index of {family} runs to {size}, so it cannot be {value}")
    return values


def format_index_count(count: int) -> str:
    return {0: "no index", 1: "one index"}.get(count, f"{count} indices")


def _validate_site(site: Any) -> Expr:
    value = to_exact(site, "a site")
    if isinstance(value, Integer) and value < 1:
        raise InputError(f"sites are numbered from 1, so there is no site {value}")
    if not (isinstance(value, Index) or value.is_integer):
        raise InputError(f"{value} is neither an index nor the number of a site")
    return value
