"""Interval arithmetic with exact rational endpoints, each open or closed."""

from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from itertools import compress, product
from math import inf
from typing import NamedTuple

from sympy import Expr, Rational, S

from derive.calculus.domain.variables import CACHE_SIZE

type Endpoint = Fraction | float  # the only floats are the two infinities
type Signs = frozenset[int]

POSITIVE, NEGATIVE, ZERO = frozenset({1}), frozenset({-1}), frozenset({0})
NONNEGATIVE, NONPOSITIVE, NONZERO = POSITIVE | ZERO, NEGATIVE | ZERO, POSITIVE | NEGATIVE
ANY_SIGN = NONZERO | ZERO

_SIGN_SETS = frozendict(
    {flags: frozenset(compress((-1, 0, 1), flags)) for flags in product((False, True), repeat=3)}
)

MAX_ENDPOINT = Fraction(10) ** 400
MAX_EXACT_POWER = 64
_DIGITS = 40
_RELATIVE_ERROR = Fraction(1, 10**30)


class Interval(NamedTuple):
    """A set of real numbers. An infinite endpoint is always open."""

    lower: Endpoint = -inf
    upper: Endpoint = inf
    is_lower_open: bool = True
    is_upper_open: bool = True

    @property
    def signs(self) -> Signs:
        lower, upper = _get_sign(self.lower), _get_sign(self.upper)
        above_lower = lower < 0 or (lower == 0 and not self.is_lower_open)
        below_upper = upper > 0 or (upper == 0 and not self.is_upper_open)
        return _SIGN_SETS[lower < 0, above_lower and below_upper, upper > 0]

    @property
    def is_bounded(self) -> bool:
        return not (isinstance(self.lower, float) or isinstance(self.upper, float))

    @property
    def endpoints(self) -> tuple[tuple[Endpoint, bool], tuple[Endpoint, bool]]:
        return (self.lower, self.is_lower_open), (self.upper, self.is_upper_open)

    def add(self, other: Interval) -> Interval:
        return Interval(
            -inf if float in (type(self.lower), type(other.lower)) else self.lower + other.lower,
            inf if float in (type(self.upper), type(other.upper)) else self.upper + other.upper,
            self.is_lower_open or other.is_lower_open,
            self.is_upper_open or other.is_upper_open,
        )

    def negate(self) -> Interval:
        return Interval(-self.upper, -self.lower, self.is_upper_open, self.is_lower_open)

    def multiply(self, other: Interval) -> Interval:
        return _multiply_intervals(self, other)

    def join(self, other: Interval) -> Interval:
        """The convex hull of the union."""
        return _span_endpoints([*self.endpoints, *other.endpoints])

    def intersect(self, other: Interval) -> Interval:
        lower, is_lower_open = max(self.endpoints[0], other.endpoints[0])
        upper, is_upper_open = min(
            self.endpoints[1], other.endpoints[1], key=lambda end: (end[0], not end[1])
        )
        return Interval(lower, upper, is_lower_open, is_upper_open)

    def restrict_signs(self, signs: Signs) -> Interval:
        lower, upper = -inf if -1 in signs else Fraction(0), inf if 1 in signs else Fraction(0)
        return self.intersect(
            Interval(lower, upper, lower != 0 or 0 not in signs, upper != 0 or 0 not in signs)
        )

    def take_closure(self) -> Interval:
        return Interval(self.lower, self.upper, self.lower == -inf, self.upper == inf)

    def take_absolute_value(self) -> Interval:
        return (
            self.join(self.negate()).restrict_signs(NONNEGATIVE)
            if self.lower < 0 < self.upper
            else (self if self.lower >= 0 else self.negate())
        )

    def take_maximum(self, other: Interval) -> Interval:
        return (
            self.join(other)
            .intersect(Interval(self.lower, inf, self.is_lower_open))
            .intersect(Interval(other.lower, inf, other.is_lower_open))
        )

    def take_reciprocal(self) -> Interval:
        """The range of 1/x over the non-zero points."""
        if self.upper <= 0 and self.lower < 0:
            return self.negate().take_reciprocal().negate()
        if self.lower < 0 or self.upper <= 0:
            return REAL_LINE
        lower = Fraction(0) if self.upper == inf else 1 / self.upper
        upper = inf if self.lower == 0 else 1 / self.lower
        return Interval(lower, upper, self.is_upper_open, self.is_lower_open or upper == inf)

    def raise_to(self, exponent: Expr) -> Interval:
        """The range of x^exponent for a rational `exponent`; x is non-negative unless that is an integer."""
        if exponent < 0:
            return self.raise_to(-exponent).take_reciprocal()
        base = self if exponent.is_odd else self.take_absolute_value()
        if exponent > MAX_EXACT_POWER:
            return REAL_LINE.restrict_signs(base.signs)
        return base.apply_increasing(lambda value: value**exponent)

    def apply_increasing(self, function: Callable[[Expr], Expr]) -> Interval:
        """The image under a strictly increasing SymPy `function`, which has a limit at both endpoints."""
        lower, upper = (enclose_number(function(to_sympy(end))) for end in (self.lower, self.upper))
        return Interval(
            lower.lower,
            upper.upper,
            self.is_lower_open or lower.is_lower_open,
            self.is_upper_open or upper.is_upper_open,
        )


REAL_LINE = Interval()


def _get_sign(endpoint: Endpoint) -> int:
    value = endpoint if isinstance(endpoint, float) else endpoint.numerator
    return (value > 0) - (value < 0)


@lru_cache(maxsize=CACHE_SIZE)
def _multiply_intervals(first: Interval, second: Interval) -> Interval:
    products: list[tuple[Endpoint, bool]] = []
    for a, is_a_open in first.endpoints:
        for b, is_b_open in second.endpoints:
            if (sign := _get_sign(a) * _get_sign(b)) == 0:
                products.append((Fraction(0), 0 not in first.signs and 0 not in second.signs))
            elif isinstance(a, float) or isinstance(b, float):
                products.append((sign * inf, True))
            else:
                products.append((a * b, is_a_open or is_b_open))
    return _span_endpoints(products)


def make_closed_interval(lower: int | Fraction, upper: int | Fraction) -> Interval:
    return Interval(Fraction(lower), Fraction(upper), False, False)


UNIT_INTERVAL = make_closed_interval(0, 1)


@lru_cache(maxsize=CACHE_SIZE)
def enclose_number(number: Expr) -> Interval:
    """An interval that contains the constant `number`; the real line if it cannot be evaluated."""
    if number.is_Rational:
        value = Fraction(number.p, number.q)
        if value == 0 or 1 / MAX_ENDPOINT < abs(value) < MAX_ENDPOINT:
            return make_closed_interval(value, value)
    try:
        approximation = number.evalf(_DIGITS, strict=True)
    except ArithmeticError:
        return REAL_LINE
    if not approximation.is_Float or approximation.is_zero:
        return REAL_LINE
    if abs(approximation) > to_sympy(MAX_ENDPOINT):
        magnitude = Interval(MAX_ENDPOINT / 2, inf)
    elif abs(approximation) < to_sympy(1 / MAX_ENDPOINT):
        magnitude = Interval(Fraction(0), 2 / MAX_ENDPOINT)
    else:
        value = Fraction(str(abs(approximation)))
        magnitude = Interval(value * (1 - _RELATIVE_ERROR), value * (1 + _RELATIVE_ERROR))
    return magnitude if approximation > 0 else magnitude.negate()


def to_sympy(endpoint: Endpoint) -> Expr:
    if isinstance(endpoint, float):
        return S.Infinity if endpoint > 0 else S.NegativeInfinity
    return Rational(endpoint.numerator, endpoint.denominator)


def multiply_signs(*factors: Signs) -> Signs:
    result = POSITIVE
    for signs in factors:
        result = frozenset(a * b for a in result for b in signs)
    return result


def add_signs(*terms: Signs) -> Signs:
    union = frozenset[int]().union(*terms)
    if union >= NONZERO:
        return ANY_SIGN
    return union if all(0 in signs for signs in terms) else union - ZERO


def _span_endpoints(endpoints: list[tuple[Endpoint, bool]]) -> Interval:
    lower, is_lower_open = min(endpoints)
    upper, is_upper_open = max(endpoints, key=lambda end: (end[0], not end[1]))
    return Interval(lower, upper, is_lower_open, is_upper_open)
