"""Arb balls: conversions, and retrying at a higher precision until the requested digits are certain."""

import math
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any

import mpmath
import numpy as np
import sympy
from flint import arb, ctx, fmpq
lazy from numpy.typing import ArrayLike

from derive.errors import InputError, PrecisionError
from derive.flint_precision import working_precision

# The same formulas apply to floats and to balls. NumPy's stubs do not describe arithmetic on object
# arrays, and python-flint has no stubs, so these aliases are not checked.
type Array = Any  # a NumPy array of float64, or of balls with dtype object
type Real = Any  # a float, a ball, an exact number or an Array

LOG_10 = math.log(10)
EXTRA_DIGITS = 2  # a result is certain to this many digits beyond those requested
INITIAL_GUARD_DIGITS = 8
_WORD_BITS = 64


class InsufficientPrecisionError(Exception):
    """The working precision does not determine a digit or a sign. `refine_until_certain` catches it."""


def use_digits(digits: float) -> AbstractContextManager[None]:
    """Return a context in which flint's precision is `digits` digits, rounded up to whole machine words."""
    return working_precision(_WORD_BITS * math.ceil(digits * math.log2(10) / _WORD_BITS))


def refine_until_certain[T](
    compute: Callable[[int, bool], T],
    digits: int,
    description: str | Callable[[], str],
    max_guard_digits: int = 300,
) -> T:
    """Call `compute(working_digits, is_last_attempt)`, adding guard digits after each
    InsufficientPrecisionError.

    Raise PrecisionError beyond `max_guard_digits`. `description` names the result in that error; it may be a
    function, if the name is expensive to format.
    """
    guard_digits = INITIAL_GUARD_DIGITS
    while True:
        is_last_attempt = guard_digits >= max_guard_digits
        try:
            with use_digits(digits + guard_digits + 5):
                return compute(digits + guard_digits, is_last_attempt)
        except InsufficientPrecisionError:
            if is_last_attempt:
                name = description if isinstance(description, str) else description()
                raise PrecisionError(f"could not reach {digits} digits of {name}") from None
        guard_digits = min(5 * guard_digits // 2, max_guard_digits)


def to_ball(value: sympy.Expr) -> arb:
    """Convert the exact real number `value` to a ball at the working precision."""
    if value.is_Rational:
        return arb(fmpq(value.p, value.q))
    if value.is_Add:
        return sum(map(to_ball, value.args))
    if value.is_Mul:
        return math.prod(map(to_ball, value.args))
    if value.is_Pow and value.exp.is_Rational and value.base.is_positive:
        return to_ball(value.base).root(value.exp.q) ** value.exp.p
    if value.is_infinite:
        return arb.pos_inf() if value > 0 else arb.neg_inf()
    return _evaluate_to_ball(value, ctx.prec)


@lru_cache(maxsize=256)
def _evaluate_to_ball(value: sympy.Expr, precision: int) -> arb:
    """Evaluate `value` with SymPy. `precision` is the working precision, as part of the cache key."""
    try:
        approximation = value.evalf(ctx.dps + 5, strict=True)
    except sympy.PrecisionExhausted:
        raise PrecisionError(f"could not determine whether {value} is zero; simplify it first") from None
    if not approximation.is_Number:
        raise InputError(f"{value} is not a real number")
    return widen_ball(to_ball(sympy.Rational(approximation)), arb(2) ** -ctx.prec)


def to_rational(value: arb) -> sympy.Expr:
    """Return the midpoint of `value` as a rational number."""
    mantissa, exponent = value.mid().man_exp()
    return int(mantissa) * sympy.Integer(2) ** int(exponent)


def widen_ball(value: arb, relative_error: float | arb) -> arb:
    """Add `relative_error` to the relative radius of `value`."""
    return value * arb(1, arb(relative_error).abs_upper())


def count_accurate_digits(value: arb) -> float:
    """Return the relative accuracy of `value` in decimal digits."""
    return float(value.rel_accuracy_bits()) * math.log10(2)


def round_to_mpf(value: arb, digits: int) -> mpmath.mpf:
    """Convert `value` to an mpf, independently of mpmath's precision, if it is accurate to `digits`
    digits.
    """
    if not value.is_finite() or count_accurate_digits(value) < digits + EXTRA_DIGITS:
        raise InsufficientPrecisionError
    mantissa, exponent = value.mid().man_exp()
    bits = mpmath.libmp.dps_to_prec(digits + 5)
    return mpmath.mp.make_mpf(mpmath.libmp.from_man_exp(int(mantissa), int(exponent), bits, "n"))


def to_object_array(values: Iterable[arb]) -> Array:
    """Collect `values` in a flat object array, to which NumPy applies `exp`, `log` and arithmetic in a C
    loop.
    """
    return np.fromiter(values, dtype=object)


def to_ball_array(values: ArrayLike) -> Array:
    """Convert floats to exact balls, in an array of the same shape."""
    return np.frompyfunc(arb, 1, 1)(np.asarray(values).astype(object))


def compute_powers(first: arb, ratio: arb, count: int) -> Array:
    """Return the first `count` terms of the geometric sequence `first`, `first * ratio`, ..."""
    factors = np.full(count, ratio, dtype=object)
    factors[0] = first
    return np.multiply.accumulate(factors)
