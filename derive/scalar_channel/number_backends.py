"""The two number types of the solver behind one interface: float64 and Arb balls."""

from collections.abc import Generator
from typing import override

import numpy as np
import sympy
from flint import arb
lazy from numpy.typing import ArrayLike

from derive.scalar_channel.balls import (
    Array,
    InsufficientPrecisionError,
    Real,
    to_ball,
    to_ball_array,
    to_object_array,
    use_digits,
)
from derive.scalar_channel.input_distribution import ChannelFunctions, InputDistribution

_FLOAT_RESIDUAL_TOLERANCE = 5e-16
_FLOAT_STEP_TOLERANCE = 1e-10  # relative; one more Newton step reaches the rounding error
_FLOAT_NOISE = 1e-14
_MIN_RESOLVED_BITS = 4
_MAX_INITIAL_DIGITS = 28  # of the first Newton iterations in ball arithmetic


class Float64Backend:
    """Float64 arrays: fast, with no error bounds."""

    digits = 16

    def convert_number(self, value: sympy.Expr) -> Real:
        """Convert an exact number."""
        return float(value)

    def convert_per_prior(self, distribution: InputDistribution, value: sympy.Expr) -> Array:
        """Evaluate the exact expression `value` for each prior in `distribution`."""
        return distribution.evaluate_expression(value)

    def convert_array(self, values: ArrayLike) -> Array:
        """Convert an array of floats without rounding."""
        return np.array(values, float)

    def evaluate_channel(
        self, distribution: InputDistribution, snr: Array, prior_index: Array
    ) -> ChannelFunctions:
        """Evaluate the channel of prior `prior_index[k]` at `snr[k]`, for each k."""
        return distribution.evaluate_floats(snr, prior_index)

    def get_midpoints(self, values: Array) -> Array:
        """Return `values` without their error bounds."""
        return values

    def get_signs(self, values: Array) -> Array:
        """Return -1, 0 or 1 for each of `values`."""
        return np.array(np.sign(values), int)

    def compare(self, first: Real, second: Real) -> int:
        """Return the sign of `first - second`; raise InsufficientPrecisionError if two balls overlap."""
        if first is second or first == second:
            return 0
        if first > second:
            return 1
        if first < second:
            return -1
        raise InsufficientPrecisionError

    def is_converged(self, x: Array, residual: Array, step: Array, bracket_width: Array) -> Array:
        """Whether a root search can stop at `x`, given its `residual`, next `step` and `bracket_width`."""
        is_step_small = np.abs(step) < _FLOAT_STEP_TOLERANCE * x
        is_bracket_small = bracket_width < _FLOAT_NOISE * x
        return np.asarray((np.abs(residual) < _FLOAT_RESIDUAL_TOLERANCE) | is_step_small | is_bracket_small)

    def enclose_roots(self, x: Array, residual: Array, slope: Array) -> Array:
        """Return the roots of a search that converged at `x`. Balls include the remaining error."""
        step = residual / slope
        return np.where(np.abs(step) < _FLOAT_STEP_TOLERANCE * x, x - step, x)

    def is_resolved(self, differences: Array) -> Array:
        """Whether each of `differences`, between two residuals, exceeds the rounding error."""
        return np.asarray(np.abs(differences) > _FLOAT_NOISE)

    def iterate_precisions(self) -> Generator[bool]:
        """Set each of the increasing precisions of a root search in turn; yield True for the final one."""
        yield True


class BallBackend(Float64Backend):
    """Object arrays of Arb balls. If `is_last_attempt`, `get_signs` returns 0 for an undetermined sign."""

    def __init__(self, digits: int, is_last_attempt: bool = False) -> None:
        self.digits, self.is_last_attempt, self._is_iterating = digits, is_last_attempt, False

    @override
    def convert_number(self, value: sympy.Expr) -> Real:
        return to_ball(value)

    @override
    def convert_per_prior(self, distribution: InputDistribution, value: sympy.Expr) -> Array:
        return to_object_array([to_ball(value)])

    @override
    def convert_array(self, values: ArrayLike) -> Array:
        return to_ball_array(values)

    @override
    def evaluate_channel(
        self, distribution: InputDistribution, snr: Array, prior_index: Array
    ) -> ChannelFunctions:
        table = np.empty((len(ChannelFunctions._fields), len(snr)), object)
        for column, value in enumerate(snr):
            table[:, column] = distribution.evaluate_balls(value, self.digits)
        return ChannelFunctions(*table)

    @override
    def get_midpoints(self, values: Array) -> Array:
        return to_object_array(value.mid() for value in values)

    @override
    def get_signs(self, values: Array) -> Array:
        signs: Array = (values > 0).astype(int) - (values < 0)
        if not self.is_last_attempt and any(not value.is_zero() for value in values[signs == 0]):
            raise InsufficientPrecisionError
        return signs

    @override
    def is_converged(self, x: Array, residual: Array, step: Array, bracket_width: Array) -> Array:
        min_width = x * arb(10) ** -(self.digits + 3)
        if not all(entry.is_finite() for entry in residual) or (bracket_width < min_width).any():
            raise InsufficientPrecisionError
        return ~(residual > 0) & ~(residual < 0)

    @override
    def enclose_roots(self, x: Array, residual: Array, slope: Array) -> Array:
        if not (self.is_resolved(slope) & (slope > 0)).all():
            raise InsufficientPrecisionError
        return np.asarray(x + to_object_array(arb(0, (2 * step).abs_upper()) for step in residual / slope))

    @override
    def is_resolved(self, differences: Array) -> Array:
        return np.array(
            [ball.is_finite() and ball.rel_accuracy_bits() > _MIN_RESOLVED_BITS for ball in differences], bool
        )

    @override
    def iterate_precisions(self) -> Generator[bool]:
        if self._is_iterating:  # a nested search keeps the precision of the outer one
            yield True
            return
        final_digits = self.digits
        digit_counts = [final_digits]
        while digit_counts[-1] > _MAX_INITIAL_DIGITS:
            digit_counts.append(digit_counts[-1] // 2 + 2)
        self._is_iterating = True
        try:
            for self.digits in reversed(digit_counts):
                with use_digits(self.digits + 5):
                    yield self.digits == final_digits
        finally:
            self.digits, self._is_iterating = final_digits, False
