"""Upper bounds on the magnitude of an expression, as a function of its unbounded variables.

A `Growth` stands for C * polynomial * exp(C * exponent) * poles. The polynomials are sums of monomials in
1 + |v|, where v is an unbounded random vector or bound variable. The constant C may depend on the free
parameters, sizes, priors and functions, but on nothing that is averaged, integrated or optimised.
"""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from sympy import Basic, Expr

type Monomial = frozendict[Basic, Fraction]
type Monomials = frozenset[Monomial]

MAX_MONOMIALS = 24
LOGARITHM_DEGREE = Fraction(1, 1024)  # a logarithm is bounded by any positive power


class Pole(NamedTuple):
    """The factor max(1, 1/|variable - root|). `variable` belongs to `source` and has a bounded density."""

    variable: Expr
    root: Expr
    source: Basic
    root_sources: frozenset[Basic]


@dataclass(frozen=True)
class Growth:
    """A bound of the form in the module's docstring. With `is_known=False` there is no bound."""

    polynomial: Monomials = frozenset()
    exponent: Monomials = frozenset()
    poles: frozendict[Pole, Fraction] = frozendict()
    is_known: bool = True

    @property
    def is_locally_bounded(self) -> bool:
        return self.is_known and not self.poles

    @property
    def is_polynomial(self) -> bool:
        return self.is_locally_bounded and not self.exponent

    @property
    def variables(self) -> set[Basic]:
        return {variable for monomial in self.polynomial | self.exponent for variable in monomial}

    def __or__(self, other: Growth) -> Growth:
        """A bound on the sum."""
        if self is BOUNDED or other is BOUNDED:
            return other if self is BOUNDED else self
        if not (self.is_known and other.is_known):
            return UNKNOWN
        poles = {pole: max(order, self.poles.get(pole, order)) for pole, order in other.poles.items()}
        return Growth(
            _prune(self.polynomial | other.polynomial),
            _prune(self.exponent | other.exponent),
            self.poles | poles,
        )

    def __mul__(self, other: Growth) -> Growth:
        if self is BOUNDED or other is BOUNDED:
            return other if self is BOUNDED else self
        if not (self.is_known and other.is_known):
            return UNKNOWN
        products = {_add_degrees(a, b) for a in self.polynomial for b in other.polynomial}
        polynomial = _prune(products) if products else self.polynomial | other.polynomial
        return Growth(
            polynomial, _prune(self.exponent | other.exponent), _add_degrees(self.poles, other.poles)
        )

    def __pow__(self, power: Fraction) -> Growth:
        if self is BOUNDED:
            return self
        polynomial = frozenset(_scale_degrees(monomial, power) for monomial in self.polynomial)
        return Growth(polynomial, self.exponent, _scale_degrees(self.poles, power), self.is_known)

    def take_exponential(self) -> Growth:
        return Growth(exponent=self.polynomial) if self.is_polynomial else UNKNOWN

    def take_logarithm(self) -> Growth:
        """A bound on the positive part of the logarithm."""
        if not self.is_known:
            return UNKNOWN
        logarithms = {frozendict({v: LOGARITHM_DEGREE}) for monomial in self.polynomial for v in monomial}
        poles = frozendict(dict.fromkeys(self.poles, LOGARITHM_DEGREE))
        return Growth(_prune(self.exponent | logarithms), poles=poles)

    def substitute(self, bounds: Mapping[Basic, Growth]) -> Growth:
        """The supremum when each variable in `bounds` is at most its bound."""
        if not self.is_known or any(p.source in bounds or p.root_sources & bounds.keys() for p in self.poles):
            return UNKNOWN
        exponential = _substitute(self.exponent, bounds).take_exponential()
        return _substitute(self.polynomial, bounds) * exponential * Growth(poles=self.poles)

    def restrict(self, sources: Iterable[Basic]) -> Growth:
        """The supremum over a compact set of values of `sources`."""
        return self.substitute(dict.fromkeys(sources, BOUNDED))

    def cancel_poles(self, zeros: Mapping[tuple[Expr, Expr], Fraction]) -> Growth:
        """Lower each pole's order by that of a zero of the same product, keyed by (variable, root)."""
        if not self.poles:
            return self
        orders = {
            pole: order - zeros.get((pole.variable, pole.root), 0) for pole, order in self.poles.items()
        }
        poles = frozendict({pole: order for pole, order in orders.items() if order > 0})
        return Growth(self.polynomial, self.exponent, poles, self.is_known)

    def remove_poles(self, sources: Set[Basic]) -> Growth:
        poles = frozendict({pole: order for pole, order in self.poles.items() if pole.source not in sources})
        return Growth(self.polynomial, self.exponent, poles, self.is_known)


BOUNDED = Growth()
UNKNOWN = Growth(is_known=False)


def make_power_growth(sources: Iterable[Basic], degree: int | Fraction = 1) -> Growth:
    """The sum of |source|^degree."""
    return Growth(frozenset(frozendict({source: Fraction(degree)}) for source in sources))


def join_growths(growths: Iterable[Growth]) -> Growth:
    result = BOUNDED
    for growth in growths:
        result |= growth
    return result


def choose_growth(growths: Iterable[Growth]) -> Growth:
    """The tightest of several bounds on one quantity."""
    return min(
        (growth for growth in growths if growth.is_known),
        key=lambda growth: (len(growth.poles), get_degree(growth.exponent), get_degree(growth.polynomial)),
        default=UNKNOWN,
    )


def get_degree(monomials: Monomials, source: Basic | None = None) -> Fraction:
    """The total degree, or the degree in `source`."""
    degrees = (sum(m.values()) if source is None else m.get(source, 0) for m in monomials)
    return Fraction(max(degrees, default=0))


def absorb_monomials(monomials: Monomials, orders: Mapping[Basic, Fraction]) -> Monomials | None:
    """Bound `monomials` - epsilon * sum of |v|^orders[v] by Young's inequality; None if it is unbounded."""
    remainders = set()
    for monomial in monomials:
        load = sum((degree / orders[v] for v, degree in monomial.items() if v in orders), Fraction(0))
        if load >= 1:
            return None
        remainders.add(frozendict({v: d / (1 - load) for v, d in monomial.items() if v not in orders}))
    return _prune(remainders)


def _substitute(monomials: Monomials, bounds: Mapping[Basic, Growth]) -> Growth:
    result = BOUNDED
    for monomial in monomials:
        term = Growth(_prune({frozendict({v: d for v, d in monomial.items() if v not in bounds})}))
        for variable in monomial.keys() & bounds.keys():
            term *= bounds[variable] ** monomial[variable]
        result |= term
    return result


def _add_degrees[K](a: frozendict[K, Fraction], b: frozendict[K, Fraction]) -> frozendict[K, Fraction]:
    return a | {key: degree + a.get(key, 0) for key, degree in b.items()}


def _scale_degrees[K](degrees: frozendict[K, Fraction], factor: Fraction) -> frozendict[K, Fraction]:
    return frozendict({key: degree * factor for key, degree in degrees.items()})


def _prune(monomials: Set[Monomial]) -> Monomials:
    """Remove the constant and dominated monomials. A long sum is bounded by pure powers."""
    if len(monomials) > MAX_MONOMIALS:
        monomials = {frozendict({v: sum(m.values(), Fraction(0))}) for m in monomials for v in m}
    return frozenset(
        a
        for a in monomials
        if a and not any(a is not b and all(d <= b.get(v, 0) for v, d in a.items()) for b in monomials)
    )
