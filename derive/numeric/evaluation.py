"""The value of one closed expression, to a given number of significant digits."""

import math

import mpmath
from sympy import Expr
from sympy.core.function import AppliedUndef

from derive.errors import PrecisionError, Unsupported
from derive.exact import to_exact
from derive.expressions import ParameterArray, find_free_sources, find_instances
from derive.numeric.amplitudes import find_amplitudes
from derive.numeric.float_functions import compile_float_function
from derive.numeric.instances import Instance
from derive.numeric.pass_scope import Method
from derive.numeric.passes import Program
from derive.numeric.precision import FLOAT64
from derive.numeric.quadrature import predict_order
from derive.numeric.readings import Reading
from derive.priors import AnyPrior

_BUDGET = 4e8  # for each working precision, in units of about 0.1 microseconds
_MAX_FLOAT64_DIGITS = 11
_MIN_FLOAT64_VALUE = 1e-100  # a smaller result may have lost terms to underflow
_MAX_GUARD_DIGITS = 1200
_MAX_ZERO_ERROR = mpmath.mpf("1e-400")
_MAX_POLE_ORDER, _MAX_POLE_ERROR = 4096, 1e-6  # a removable singularity has converged further by this order


def evaluate(expr: Expr, digits: int = 15) -> mpmath.mpf:
    """Return the value of `expr` with `digits` correct significant digits.

    The working precision rises until it covers any cancellation. A value within its error of 0 at over
    1200 guard digits is returned as 0, unless an intermediate value is beyond the range of float64.
    Raise `Unsupported` if anything in `expr` is free, and `PrecisionError` if the digits are out of reach.
    """
    expr = to_exact(expr)
    unknowns = [
        *expr.free_symbols,
        *find_free_sources(expr),
        *find_instances(expr, AnyPrior | ParameterArray),
        *find_instances(expr, AppliedUndef),
    ]
    if unknowns:
        raise Unsupported(f"{min(map(str, unknowns))} has no value")
    program = Program([expr], Instance())
    sizes = (abs(compile_float_function(amplitude)({})) for amplitude in find_amplitudes(expr))
    order = predict_order(max((size for size in sizes if not math.isnan(size)), default=0.0), digits * 0.7)
    if (value := _evaluate_in_float64(program, digits, order)) is not None:
        return value
    guard_digits = 2
    while True:
        method, reading = _refine_quadrature(expr, program, digits, digits + guard_digits, order)
        if _has_digits(reading, digits):
            return reading.value
        if guard_digits > _MAX_GUARD_DIGITS:
            is_zero = abs(reading.value) <= 10 * reading.error < _MAX_ZERO_ERROR
            # At the lowest precision, the steps of finite differences are not extreme values themselves.
            if is_zero and not program.has_extreme_values(Instance(), program.get_method(method.order, 1)):
                return mpmath.mpf(0)
            raise PrecisionError(
                f"{digits} digits of {expr} are out of reach with {guard_digits} guard digits"
            )
        order = method.order * 2 // 3
        if _has_digits(reading, 0):  # the number of missing digits is known
            guard_digits += max(
                digits + 5 + int(mpmath.log10(reading.error / abs(reading.value))), guard_digits // 8
            )
        else:
            guard_digits = 3 * guard_digits + 12


def _has_digits(reading: Reading, digits: int) -> bool:
    return bool(reading.error <= abs(reading.value) * mpmath.mpf(10) ** -(digits + 1))


def _evaluate_in_float64(program: Program, digits: int, first_order: int) -> mpmath.mpf | None:
    """Return the value if float64 suffices. Without quadrature, multiple precision is cheap and safer."""
    if digits > _MAX_FLOAT64_DIGITS or program.is_exact:
        return None
    for _, [[reading]] in program.generate_readings([Instance()], FLOAT64, first_order, _BUDGET / 4):
        if _MIN_FLOAT64_VALUE < abs(reading.value) < math.inf and _has_digits(reading, digits):
            return mpmath.mpf(reading.value, prec=53)
        if not reading.error > 20 * reading.rounding:
            break
    return None


def _refine_quadrature(
    expr: Expr, program: Program, digits: int, working_digits: int, first_order: int
) -> tuple[Method, Reading]:
    """Raise the order until the reading has `digits` digits, or until only more precision can improve it."""
    tolerance, previous_error = mpmath.mpf(10) ** -(working_digits + 4), mpmath.inf
    for method, [[reading]] in program.generate_readings([Instance()], working_digits, first_order, _BUDGET):
        if not reading.is_finite:
            raise PrecisionError(f"{expr} has no finite real value")
        # The step of a finite difference shrinks with the precision, and not with the order.
        is_step_limited = program.derivative_order and previous_error / 4 < reading.error < mpmath.root(
            tolerance, 4
        )
        is_precision_limited = reading.error < max(20 * reading.rounding, reading.scale * tolerance)
        if _has_digits(reading, digits) or is_precision_limited or is_step_limited:
            return method, reading
        is_stalled = method.order >= _MAX_POLE_ORDER and reading.error > _MAX_POLE_ERROR * reading.scale
        if program.has_possible_pole and is_stalled:
            raise PrecisionError(
                f"{expr} does not converge: a denominator vanishes in the range of integration"
            )
        previous_error = reading.error
    raise PrecisionError(f"quadrature cannot reach {digits} digits of {expr} at a reasonable cost")
