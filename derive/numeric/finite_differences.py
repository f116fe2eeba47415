"""Derivatives by finite differences of second order."""

from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import gmpy2
import numpy as np
import sympy

from derive.numeric.binders import LinearAxis, ParameterBinder
from derive.numeric.pass_scope import Scope
from derive.numeric.terms import AxisLength, Variable
from derive.numeric.tracked_array import TrackedArray

_log2_of_mpfr = np.frompyfunc(lambda number: float(gmpy2.log2(number)), 1, 1)


class DifferentiationVariable(NamedTuple):
    variable: Variable
    order: int


class _Stencil(NamedTuple):
    offsets: list[Fraction]
    weights: list[sympy.Rational]


class FiniteDifference(ParameterBinder[DifferentiationVariable]):
    """The derivative of the first child at the second. The last two children bound the variable."""

    @property
    def axis_lengths(self) -> tuple[AxisLength, ...]:
        return (LinearAxis(self.data.order + 1, derivative_order=self.data.order),)

    def evaluate(self, scope: Scope) -> TrackedArray:
        inner, weights = scope.get_child(
            (FiniteDifference, self.data, self.children[1:]), lambda child: self._bind_stencil(child, scope)
        )
        values = inner.evaluate(self.children[0])
        derivative = (values.with_scale(None) * weights).sum(inner.axes)
        # The float64 copy has cancelled to rounding error, so it is recomputed from the value.
        derivative = scope.arithmetic.track(derivative.value, derivative.error)
        shape = np.broadcast_shapes(np.shape(values.magnitude), np.shape(weights.float64))
        mean_magnitude = np.broadcast_to(values.magnitude, shape).mean(-1 - inner.axes[0], keepdims=True)
        scale, point = abs(derivative.float64) + mean_magnitude, scope.evaluate(self.children[1])
        point_error = point.error * scale / np.maximum(abs(point.float64), 1)
        return TrackedArray(derivative.value, derivative.float64, derivative.error + point_error, scale)

    def _bind_stencil(self, child: Scope, scope: Scope) -> TrackedArray:
        arithmetic, order = scope.arithmetic, self.data.order
        point, lower, upper = map(scope.evaluate, self.children[1:])
        to_lower, to_upper = abs(point.value - lower.value), abs(upper.value - point.value)
        side = 1 if np.all(to_lower == 0) else -1 if np.all(to_upper == 0) else 0
        clearance = np.minimum(np.inf if side > 0 else to_lower, np.inf if side < 0 else to_upper)
        max_step = np.minimum(clearance, np.maximum(1, abs(point.value))) / (order + 1)
        log_step = (
            np.log2(max_step) if arithmetic.is_float else np.asarray(_log2_of_mpfr(max_step), dtype=float)
        )
        exponents = np.floor(log_step) - scope.method.step_bits
        two = arithmetic.create_scalar(2).value
        step = arithmetic.track(
            np.power(two, exponents if arithmetic.is_float else np.asarray(exponents).astype(object))
        )
        axis = child.allocate_axis()
        offsets, weights = (
            arithmetic.create_vector(part).to_axis(axis) for part in _get_stencil(order, side)
        )
        # The error of the point is common to the whole stencil, so it must not be divided by the step.
        center = TrackedArray(point.value, point.float64, ulps=1)
        child.bind(self.data.variable, center + step * offsets, self.get_value_key(scope))
        return weights * arithmetic.apply_power(step, -order)


@lru_cache(maxsize=128)
def _get_stencil(order: int, side: int) -> _Stencil:
    """Return a central stencil if `side` is 0, and otherwise a one-sided stencil in the direction `side`."""
    if side:
        offsets = [Fraction(side * index) for index in range(order + 2)]
    else:
        offsets = [Fraction(2 * index - order, 2) for index in range(order + 1)]
    weights = sympy.finite_diff_weights(order, [sympy.Rational(offset) for offset in offsets], 0)
    return _Stencil(offsets, weights[order][-1])
