"""Formats numerical differences as the `Measurement` records of a finding."""

from dataclasses import replace
from fractions import Fraction
from functools import lru_cache

import mpmath
import sympy
from gmpy2 import mpq
from sympy import Expr, Symbol

from derive.claims import Measurement
from derive.numeric.amplitudes import get_frequency_symbol
from derive.numeric.array_values import is_auxiliary
from derive.numeric.instances import Instance, get_scale_symbol
from derive.numeric.passes import Program, Reading
from derive.priors import AnyPrior, Prior, RowPrior
from derive.verify.differences import NumericDifference, Real
from derive.verify.parameter_ranges import Number


def describe_difference(difference: NumericDifference) -> Measurement:
    method = difference.method
    arithmetic = "float64" if difference.is_float else f"{method.arithmetic.bits} bits"
    rule = "exact sums" if difference.program.is_exact else f"quadrature of order {method.order}"
    left, right = _format_reading(difference.left), _format_reading(difference.right)
    measurement = build_measurement(
        difference.program, difference.instance, left, right, difference.error, f"{rule}, {arithmetic}"
    )
    return replace(measurement, digits=difference.digits)


def build_measurement(
    program: Program, instance: Instance, left: str, right: str, error: Real, method: str
) -> Measurement:
    values = instance.values
    parameters = {str(symbol): _format_number(v) for symbol, v in values.items() if not is_auxiliary(symbol)}
    parameters |= {name: _format_number(v) for name, v in program.get_array_values(instance).items()}
    for function, example in program.compiler.functions.items():
        shape = tuple(
            (symbol, values[symbol])
            for symbol in (get_scale_symbol(function), get_frequency_symbol(function))
        )
        name = f"{function}({', '.join(map(str, example.variables))})"
        parameters[name] = _format_function(example.expr, shape)
    priors = {
        prior.name: _format_example(prior, example, instance.sizes) for prior, example in instance.priors
    }
    return Measurement(
        frozendict({str(symbol): str(value) for symbol, value in instance.sizes}),
        frozendict(priors),
        frozendict(parameters | program.format_random_values(instance)),
        left,
        right,
        mpmath.nstr(mpmath.mpf(error), 2),
        method,
    )


def _format_example(prior: Prior, example: Prior, sizes: tuple[tuple[Symbol, int], ...]) -> str:
    if isinstance(example, RowPrior):
        return str(example.xreplace({symbol: sympy.Integer(size) for symbol, size in sizes}))
    return (
        f"{example}, tilted jointly" if isinstance(prior, AnyPrior) and prior.is_correlated else str(example)
    )


def format_instance(instance: Instance) -> str:
    """The phrase " at n = 2, s = 0.5" for a reason; empty if `instance` has no size or parameter."""
    values = [*instance.sizes, *(pair for pair in instance.parameters if not is_auxiliary(pair[0]))]
    assignments = ", ".join(f"{symbol} = {float(value):.4g}" for symbol, value in values)
    return assignments and f" at {assignments}"


@lru_cache(maxsize=256)
def _format_function(body: Expr, values: tuple[tuple[Symbol, Number], ...]) -> str:
    return str(body.xreplace({symbol: sympy.Rational(str(value)) for symbol, value in values}))


def _format_number(value: Number) -> str:
    """A decimal if that is exact, and otherwise a fraction."""
    if isinstance(value, Fraction | mpq) and mpq(repr(float(value))) == value:
        return repr(float(value))
    return str(value)


def _format_reading(reading: Reading) -> str:
    """The value, to the digits that its error leaves."""
    value = mpmath.mpmathify(reading.value)
    digits = int(mpmath.log10(abs(value) / reading.error)) if value and reading.error else 17
    return str(mpmath.nstr(value, max(2, digits)))
