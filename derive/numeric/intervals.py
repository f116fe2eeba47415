"""Interval arithmetic on MPFR numbers with directed rounding. Unlike a ball, an interval may be unbounded."""

from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import gmpy2
from gmpy2 import mpfr


class Interval(NamedTuple):
    lower: mpfr
    upper: mpfr

    @classmethod
    def from_point(cls, point: mpfr | float) -> Interval:
        number = point if isinstance(point, mpfr) else mpfr(point, 53)
        return ENTIRE if gmpy2.is_nan(number) else cls(number, number)

    def join(self, other: Interval) -> Interval:
        """Return the smallest interval that contains both."""
        return Interval(min(self.lower, other.lower), max(self.upper, other.upper))


ENTIRE = Interval(mpfr("-inf"), mpfr("inf"))
ZERO_INTERVAL, ONE_INTERVAL = Interval.from_point(0), Interval.from_point(1)


class IntervalArithmetic:
    """Operations that enclose the exact result at each point of the operands where that is defined."""

    def __init__(self, bits: int) -> None:
        self._down = gmpy2.context(precision=bits, round=gmpy2.RoundDown)
        self._up = gmpy2.context(precision=bits, round=gmpy2.RoundUp)

    def from_fraction(self, number: Fraction | int) -> Interval:
        ratio = gmpy2.mpq(number.numerator, number.denominator)
        return Interval(mpfr(ratio, 0, self._down), mpfr(ratio, 0, self._up))

    def add(self, first: Interval, second: Interval) -> Interval:
        return _create_interval(
            self._down.add(first.lower, second.lower), self._up.add(first.upper, second.upper)
        )

    def negate(self, x: Interval) -> Interval:
        return Interval(self._down.minus(x.upper), self._up.minus(x.lower))

    def subtract(self, first: Interval, second: Interval) -> Interval:
        return self.add(first, self.negate(second))

    def multiply(self, first: Interval, second: Interval) -> Interval:
        if first is ZERO_INTERVAL or second is ONE_INTERVAL:
            return first
        if second is ZERO_INTERVAL or first is ONE_INTERVAL:
            return second
        # An infinite endpoint bounds real numbers, so its product with 0 is 0.
        pairs = [(a, b) if a and b else ZERO_INTERVAL for a in first for b in second]
        return Interval(
            min(self._down.mul(*pair) for pair in pairs), max(self._up.mul(*pair) for pair in pairs)
        )

    def absolute(self, x: Interval) -> Interval:
        negated = self.negate(x)
        return Interval(max(x.lower, negated.lower, ZERO_INTERVAL.lower), max(x.upper, negated.upper))

    def reciprocal(self, x: Interval) -> Interval:
        if x.lower < 0 < x.upper or x.lower == x.upper == 0:
            return ENTIRE
        lower = self._down.div(1, x.upper) if x.upper else ENTIRE.lower
        return Interval(lower, self._up.div(1, x.lower) if x.lower else ENTIRE.upper)

    def power(self, x: Interval, exponent: Fraction | int) -> Interval:
        """A fractional `exponent` applies to the nonnegative part of `x`."""
        if exponent == 0:
            return ONE_INTERVAL
        if exponent < 0:
            return self.reciprocal(self.power(x, -exponent))
        if exponent.denominator > 1:
            x = self._map_increasing(
                lambda context, end: context.rootn(end, exponent.denominator), clamp_at_zero(x)
            )
        elif exponent % 2 == 0:
            x = self.absolute(x)
        return self._map_increasing(lambda context, end: context.pow(end, exponent.numerator), x)

    def apply_increasing(self, name: str, x: Interval) -> Interval:
        """Apply the MPFR function `name`, which must be increasing on `x`."""
        return self._map_increasing(lambda context, end: getattr(context, name)(end), x)

    def apply_sinusoid(self, name: str, x: Interval) -> Interval:
        """Apply `sin` or `cos`, whose second derivatives are at most 1 in absolute value."""
        width = self._up.sub(x.upper, x.lower)
        if not width < 4:
            return Interval(mpfr(-1), mpfr(1))
        lower, upper = (self.apply_increasing(name, Interval(end, end)) for end in x)
        deviation = self._up.div(self._up.square(width), 8)  # from the chord
        result = self.add(lower.join(upper), Interval(self._down.minus(deviation), deviation))
        return Interval(max(result.lower, mpfr(-1)), min(result.upper, mpfr(1)))

    def get_pi(self) -> Interval:
        return Interval(self._down.const_pi(), self._up.const_pi())

    def _map_increasing(self, function: Callable[[gmpy2.context, mpfr], mpfr], x: Interval) -> Interval:
        return _create_interval(function(self._down, x.lower), function(self._up, x.upper))


def clamp_at_zero(x: Interval) -> Interval:
    return Interval(*(end if end > 0 else ZERO_INTERVAL.lower for end in x))


def _create_interval(lower: mpfr, upper: mpfr) -> Interval:
    """A NaN endpoint, from inf - inf or from outside a function's domain, becomes infinite."""
    return Interval(lower if lower == lower else ENTIRE.lower, upper if upper == upper else ENTIRE.upper)
