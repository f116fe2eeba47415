"""Validation of the callers' input: digit counts, exact parameters and arrays of parameters."""

import numbers
from fractions import Fraction

import mpmath
import numpy as np
import sympy

from derive.errors import InputError
from derive.exact import to_exact
from derive.scalar_channel.balls import Array

type ExactInput = float | str | Fraction | sympy.Expr | mpmath.mpf  # the float 0.05 means 1/20
type SweepInput = ExactInput | list[ExactInput] | tuple[ExactInput, ...] | range | Array

DEFAULT_DIGITS = 15
MAX_DIGITS = 1000
MAX_ARRAY_SIZE = 1_000_000
MAX_PARAMETER = 1e100  # its reciprocal is the minimum positive parameter


def validate_digits(digits: int | None, default: int = DEFAULT_DIGITS) -> int:
    """Return `digits`, or `default` if it is None."""
    return default if digits is None else validate_integer(digits, "digits", 1, MAX_DIGITS)


def validate_integer(value: object, name: str, minimum: int, maximum: int) -> int:
    """Return `value` as an int from `minimum` to `maximum`. `name` identifies it in an error."""
    if (
        isinstance(value, bool)
        or not isinstance(value, numbers.Integral)
        or not minimum <= int(value) <= maximum
    ):
        raise InputError(f"{name} must be an integer from {minimum} to {maximum}, not {value!r}")
    return int(value)


def is_sweep(value: object) -> bool:
    """Whether `value` is an array of parameters rather than one number."""
    return isinstance(value, np.ndarray | list | tuple | range)


def validate_nonnegative(value: object, name: str) -> sympy.Expr:
    """Return `value` as one exact non-negative number. `name` identifies it in an error."""
    if is_sweep(value):
        raise InputError(f"{name} must be one number here, not an array")
    number = to_exact(value, name)
    if not (number.is_number and number.is_real):
        raise InputError(f"{name} must be a finite real number, not {number}")
    if number.is_negative:
        raise InputError(f"{name} must be at least 0, not {number}")
    if number != 0 and not 1 / MAX_PARAMETER <= float(number) <= MAX_PARAMETER:
        raise InputError(f"{name} must be 0 or between 1e-100 and 1e100, not {number.evalf(3)}")
    return number


def validate_real_array(values: object, name: str, max_size: int | None = MAX_ARRAY_SIZE) -> Array:
    """Return `values` as an array of finite float64. `name` identifies it in an error."""
    try:
        if np.iscomplexobj(np.asarray(values)):
            raise TypeError
        array = np.asarray(values, dtype=float)
    except TypeError, ValueError, OverflowError:
        raise InputError(f"{name} must be an array of real numbers") from None
    if max_size is not None and array.size > max_size:
        raise InputError(f"{name} has {array.size} values; the limit is {max_size}")
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite, not {array[~np.isfinite(array)][0]}")
    return array


def validate_nonnegative_array(values: object, name: str, digits: int | None = None) -> Array:
    """Return `values` as a non-negative float64 array.

    `digits` must be None, since float64 fixes the accuracy.
    """
    if digits is not None:
        raise InputError(f"an array of {name} gives float64; for {digits} digits pass one value at a time")
    array = validate_real_array(values, name)
    nonzero_values = array[array != 0]
    for extreme in (nonzero_values.min(), nonzero_values.max()) if nonzero_values.size else ():
        validate_nonnegative(float(extreme), name)
    return array
