"""Numbers and elementary functions in float64 or in multiple precision."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from functools import cache, lru_cache
from typing import NamedTuple

import gmpy2
import mpmath
import numpy as np
import sympy

from derive.errors import Unsupported
from derive.numeric.tracked_array import Array, TrackedArray

type ExactNumber = int | Fraction | gmpy2.mpq | gmpy2.mpfr | mpmath.mpf | sympy.Expr

FLOAT64_BITS = 53
_MAX_CONSTANT_DIGITS = 3000  # of SymPy's working precision for a constant that cancels
_MIN_MEMOIZED_SIZE = 100  # in smaller arrays, a search for repeated elements costs more than it saves
_NUMPY_NAMES = {"Abs": "abs", "ceiling": "ceil", "asin": "arcsin", "acos": "arccos", "atan": "arctan",
                "asinh": "arcsinh", "acosh": "arccosh", "atanh": "arctanh"}  # fmt: skip
_RECIPROCALS = {"sech": "cosh", "csch": "sinh", "coth": "tanh"}
_GMPY_NAMES = {"ceiling": "ceil", "loggamma": "lngamma"}

to_mpfr = np.frompyfunc(gmpy2.mpfr, 1, 1)  # elementwise, at the active precision


class FloatArithmetic(NamedTuple):
    """Float64 at 53 `bits`, and arrays of MPFR numbers above: several times faster than mpmath numbers."""

    bits: int = FLOAT64_BITS

    @property
    def is_float(self) -> bool:
        return self.bits == FLOAT64_BITS

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Set the MPFR precision and silence NumPy's floating-point warnings, in this thread."""
        with gmpy2.context(precision=self.bits), np.errstate(all="ignore"):
            yield

    def track(self, value: Array, inherited_error: Array = None) -> TrackedArray:
        """Wrap a freshly rounded `value`, whose inputs contribute `inherited_error`."""
        float64 = value if self.is_float else np.asarray(value, dtype=object).astype(float)
        if inherited_error is None:
            return TrackedArray(value, float64, ulps=1)
        return TrackedArray(value, float64, abs(float64) + inherited_error)

    def create_scalar(self, number: ExactNumber) -> TrackedArray:
        return self.track(_round_number(number, self.bits))

    def create_vector(self, numbers: Sequence[ExactNumber]) -> TrackedArray:
        rounded = [_round_number(number, self.bits) for number in numbers]
        return self.track(np.array(rounded, dtype=float if self.is_float else object))

    def find_zeros(self, array: TrackedArray) -> Array:
        """Return a mask of the elements of `array` that are 0 within their rounding error."""
        return np.asarray(abs(array.value) <= np.ldexp(array.error, 2 - self.bits), dtype=bool)

    def require_nonnegative(self, array: TrackedArray) -> TrackedArray:
        """Return `array` with NaN for each element that is negative beyond its rounding error."""
        if not np.any(is_negative := array.float64 < 0):
            return array
        is_invalid = is_negative & np.asarray(array.value < 0, dtype=bool) & ~self.find_zeros(array)
        return self.create_scalar(sympy.nan).where(is_invalid, array)

    def apply_function(self, name: str, argument: TrackedArray) -> TrackedArray:
        """Apply the SymPy function called `name` to each element of `argument`."""
        in_float64, in_mpfr = _get_implementations(name)
        result = self.track(in_float64(argument.value) if self.is_float else in_mpfr(argument.value))
        if name == "exp":
            return TrackedArray(result.value, result.float64, ulps=1 + argument.error)
        if name == "log":
            slope = 1 / abs(argument.float64)
        else:
            step = 1e-7 * np.maximum(abs(argument.float64), 1e-30)
            slope = abs(in_float64(argument.float64 + step) - in_float64(argument.float64)) / step
        return TrackedArray(result.value, result.float64, result.error + slope * argument.error)

    def apply_power(self, base: TrackedArray, exponent: Fraction | int) -> TrackedArray:
        if exponent.denominator == 1 and exponent > 0:
            return base ** int(exponent)
        if 2 * exponent in (1, -1):
            root = sqrt(base.value)
            value = root if exponent > 0 else 1 / root
        else:
            value = (
                1 / base.value if exponent == -1 else np.power(base.value, _round_number(exponent, self.bits))
            )
        result = self.track(value)
        if base.ulps is not None:
            return TrackedArray(value, result.float64, ulps=1 + abs(float(exponent)) * base.ulps)
        slope = np.where(base.error == 0, 0.0, abs(float(exponent) * result.float64 / base.float64))
        inherited_error = slope * base.error
        if exponent > 0 and np.any(is_zero := base.value == 0):  # where the slope is 0 or infinite
            power = float(exponent)
            inherited_error = np.where(
                is_zero, np.exp2(power * np.log2(base.error) + (1 - power) * self.bits), inherited_error
            )
        return TrackedArray(value, result.float64, result.error + inherited_error)


class _Implementations(NamedTuple):
    float64: Callable[[Array], Array]
    mpfr: Callable[[Array], Array]


@lru_cache(maxsize=1 << 14)
def _round_number(number: ExactNumber, bits: int) -> np.float64 | gmpy2.mpfr:
    if isinstance(number, sympy.Basic) and not number.is_Rational:
        approximation = number.evalf(mpmath.libmp.prec_to_dps(bits) + 5, maxn=_MAX_CONSTANT_DIGITS)
        if approximation.is_Float and approximation._prec >= bits:
            sign, mantissa, exponent, _ = approximation._mpf_
            return _round_binary(-mantissa if sign else mantissa, exponent, bits)
        # A Float with fewer bits has lost them to cancellation. It is 0 only if it simplifies to 0.
        is_zero = approximation.is_Float and sympy.simplify(number) == 0
        number = sympy.S.Zero if is_zero else approximation
        if not number.is_Rational:
            special = {sympy.oo: "inf", -sympy.oo: "-inf"}.get(number, "nan")
            return np.float64(special) if bits == FLOAT64_BITS else gmpy2.mpfr(special)
    if isinstance(number, mpmath.mpf):
        number = Fraction(*map(int, mpmath.libmp.to_rational(number._mpf_)))
    if not isinstance(number, gmpy2.mpfr):
        number = gmpy2.mpq(int(number.numerator), int(number.denominator))
    rounded = gmpy2.mpfr(number, bits)
    return np.float64(rounded) if bits == FLOAT64_BITS else rounded


def _round_binary(mantissa: int, exponent: int, bits: int) -> np.float64 | gmpy2.mpfr:
    """Round `mantissa * 2**exponent` without forming the power, which may not fit in memory."""
    with gmpy2.context(precision=bits) as context:
        is_representable = context.emin < exponent < context.emax
        rounded = gmpy2.mpfr(mantissa) * gmpy2.exp2(exponent) if is_representable else gmpy2.nan()
    return np.float64(rounded) if bits == FLOAT64_BITS else rounded


@lru_cache(maxsize=128)
def _get_implementations(name: str) -> _Implementations:
    if name == "Heaviside":
        sign = _get_implementations("sign")
        return _Implementations(lambda x: (1 + sign.float64(x)) / 2, lambda x: (1 + sign.mpfr(x)) / 2)
    if name in _RECIPROCALS:
        inverse = _get_implementations(_RECIPROCALS[name])
        return _Implementations(lambda x: 1 / inverse.float64(x), lambda x: 1 / inverse.mpfr(x))
    special_cases: dict[str, Callable[[gmpy2.mpfr], gmpy2.mpfr]] = {
        "Abs": abs,
        "sign": lambda x: x if gmpy2.is_nan(x) else gmpy2.mpfr(gmpy2.sign(x)),
        "factorial": lambda x: gmpy2.gamma(x + 1),
    }
    scalar_function = special_cases.get(name) or getattr(gmpy2, _GMPY_NAMES.get(name, name), None)
    if scalar_function is None:
        raise Unsupported(f"the function {name} cannot be evaluated")

    def apply_in_mpfr(array: Array) -> Array:
        # A grid repeats each node many times, and a lookup costs a twentieth of an exponential.
        is_large = np.size(array) > _MIN_MEMOIZED_SIZE
        return np.frompyfunc(cache(scalar_function) if is_large else scalar_function, 1, 1)(array)

    fallback = {"erf": math.erf, "erfc": math.erfc}.get(name, lambda x: float(scalar_function(gmpy2.mpfr(x))))
    in_float64 = getattr(np, _NUMPY_NAMES.get(name, name), np.vectorize(fallback, otypes=[float]))
    return _Implementations(in_float64, apply_in_mpfr)


def sqrt(array: Array) -> Array:
    """Take the square root in either precision. MPFR's general power is many times slower."""
    return _get_implementations("sqrt")[np.asarray(array).dtype == object](array)


def to_mpf(number: float | gmpy2.mpfr) -> mpmath.mpf:
    """Convert an array element to an mpmath number, without rounding."""
    if not isinstance(number, gmpy2.mpfr) or not gmpy2.is_regular(number):
        return mpmath.mpf(float(number), prec=FLOAT64_BITS)
    mantissa, exponent = number.as_mantissa_exp()
    return mpmath.mp.make_mpf(mpmath.libmp.from_man_exp(int(mantissa), int(exponent)))
