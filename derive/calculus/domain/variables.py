"""The variables that an expression depends on: random sources, and the bound variables of the analysis."""

from enum import Enum, auto
from functools import lru_cache

from sympy import Basic, Dummy, Expr, S, Symbol, Tuple
from sympy.core.symbol import Str

from derive.expressions import Noise, Observation, Source, find_free_sources
from derive.priors import IID, Density, FiniteRows, Mixture, OneHot, Prior

CACHE_SIZE = 1 << 13  # entries in each cache of the analysis


class Role(Enum):
    INTEGRATION = auto()  # an open range, in which sets of measure zero do not count
    OPTIMIZATION = auto()  # an open range, in which every point counts
    ARGUMENT = auto()  # the value of `anchor`, hidden from the averages in the body of a definition
    NEIGHBORHOOD = auto()  # the points of a closed range that are near `anchor`


class BoundVariable(Dummy):  # type: ignore[misc]
    """A fresh symbol that replaces the variable of an integral, an extremum or a definition."""

    role: Role
    lower: Expr
    upper: Expr
    anchor: Expr
    is_unbounded: bool


def make_bound_variable(
    name: str,
    role: Role,
    limits: tuple[Expr, Expr] = (S.NegativeInfinity, S.Infinity),
    *,
    is_unbounded: bool,
    anchor: Expr = S.Zero,
) -> BoundVariable:
    variable = BoundVariable(name, real=True)
    variable.role, variable.anchor, variable.is_unbounded = role, anchor, is_unbounded
    variable.lower, variable.upper = limits
    return variable


@lru_cache(maxsize=CACHE_SIZE)
def get_free_symbols(expression: Basic) -> frozenset[Symbol]:
    """`expression.free_symbols`, cached for each subexpression."""
    if type(expression).free_symbols is Basic.free_symbols:
        return frozenset().union(*map(get_free_symbols, expression.args))
    return frozenset(expression.free_symbols)


@lru_cache(maxsize=CACHE_SIZE)
def find_varying(expression: Basic) -> frozenset[Basic]:
    """The free sources and bound variables of `expression`: bounds must be uniform in these."""
    symbols = (symbol for symbol in get_free_symbols(expression) if isinstance(symbol, BoundVariable))
    return frozenset(find_free_sources(expression)).union(
        symbol for symbol in symbols if symbol.role is not Role.NEIGHBORHOOD or find_varying(symbol.anchor)
    )


def find_unbounded(expression: Basic) -> frozenset[Basic]:
    return frozenset(filter(is_unbounded, find_varying(expression)))


class DependentValues(Prior):
    """The entries of an observation or of a finite law of rows: each lies in `support`.

    They are not independent, and a value in `support` may have probability 0.
    """

    @property
    def origin(self) -> Observation | OneHot | FiniteRows:
        return self.parts[2]  # type: ignore[no-any-return]

    @property
    def support(self) -> tuple[Expr, ...]:
        if isinstance(self.origin, FiniteRows):
            return tuple(dict.fromkeys(value for _, row in self.origin.atoms_with_weights for value in row))
        return self.origin.values if isinstance(self.origin, Observation) else (S.Zero, S.One)

    def moment(self, order: int) -> Expr | None:
        return None if isinstance(self.origin, Observation) else self.origin.moment(order)


def get_prior(source: Source) -> Prior:
    """The law of one entry of `source`."""
    if isinstance(source, Observation):
        return get_entry_prior(source)
    return source.law if isinstance(source, Noise) else get_entry_prior(source.prior)


@lru_cache(maxsize=CACHE_SIZE)
def get_entry_prior(law: Prior | Observation) -> Prior:
    if isinstance(law, Observation | OneHot | FiniteRows):
        return DependentValues.from_parts(Str(str(law)), Tuple(), law)
    return law.entry if isinstance(law, IID) else law


def is_gaussian_noise(source: Basic) -> bool:
    return isinstance(source, Noise) and source.is_gaussian


def is_unbounded(source: Basic) -> bool:
    if isinstance(source, BoundVariable):
        return source.is_unbounded
    prior = get_prior(source)
    if isinstance(prior, Density):
        return any(end.is_infinite for end in prior.limits)
    return isinstance(prior, Mixture) and prior.support is None


def is_discrete(source: Basic) -> bool:
    """Whether `source` takes finitely many values."""
    if isinstance(source, BoundVariable):
        return source.role is Role.ARGUMENT and all(map(is_discrete, find_varying(source.anchor)))
    return get_prior(source).support is not None


def find_sizes(expression: Basic) -> frozenset[Symbol]:
    return frozenset(s for s in expression.free_symbols if s.is_integer and type(s) is Symbol)
