"""Safeguarded Newton iteration on many brackets at once, in floats or in balls."""

from collections.abc import Callable
from contextlib import closing

import numpy as np

from derive.errors import PrecisionError
from derive.scalar_channel.balls import Array, InsufficientPrecisionError
from derive.scalar_channel.number_backends import Float64Backend

type Residual = Callable[[Array, Array], tuple[Array, Array | None]]


def find_roots(
    backend: Float64Backend,
    residual: Residual,
    lower: Array,
    upper: Array,
    guess: Array,
    slope: Array | None = None,
) -> Array:
    """For each row, find the x in (`lower`, `upper`) at which a dimensionless residual rises through zero.

    `residual(x, rows)` returns its value and its slope. If the slope is None, secants are used, starting from
    `slope`. The ends lie in [0, inf] and are never evaluated. A ball result includes its own error.
    """
    lower, upper = backend.get_midpoints(lower), backend.get_midpoints(upper)
    with (
        closing(backend.iterate_precisions()) as precisions,
        np.errstate(divide="ignore", invalid="ignore", over="ignore"),
    ):
        for is_final_precision in precisions:
            try:
                guess, slope = _run_newton(
                    backend, residual, lower, upper, backend.get_midpoints(guess), slope
                )
            except InsufficientPrecisionError:
                if is_final_precision:
                    raise
    return guess


def _run_newton(
    backend: Float64Backend, residual: Residual, lower: Array, upper: Array, x: Array, slope: Array | None
) -> tuple[Array, Array]:
    """Iterate from `x` at one precision; return the roots and the slopes at them."""
    roots, slopes, rows = x.copy(), x.copy(), np.arange(len(x))
    x = backend.get_midpoints(_clamp_to_bracket(x, (lower < x) & (x < upper), lower, upper, 0))
    previous_step = last_step = backend.convert_array(np.full(len(x), np.inf))
    previous_point = None
    for iteration in range(200 + 8 * backend.digits):
        if not len(rows):
            return roots, slopes
        value, exact_slope = residual(x, rows)
        if exact_slope is not None:
            slope = exact_slope
        elif previous_point is not None:
            residual_change = value - previous_point[1]
            slope = np.where(
                backend.is_resolved(residual_change),
                backend.get_midpoints(residual_change / (x - previous_point[0])),
                slope,
            )
        assert slope is not None
        lower, upper = np.where(value < 0, x, lower), np.where(value > 0, x, upper)
        step = backend.get_midpoints(backend.get_midpoints(value) / backend.get_midpoints(slope))
        is_done = backend.is_converged(x, value, step, upper - lower)
        roots[rows[is_done]], slopes[rows[is_done]] = (
            backend.enclose_roots(x[is_done], value[is_done], slope[is_done]),
            slope[is_done],
        )

        target = x - step
        is_accepted = (lower < target) & (target < upper) & (2 * np.abs(step) < previous_step)
        target = backend.get_midpoints(_clamp_to_bracket(target, is_accepted, lower, upper, iteration))
        previous_step, last_step = last_step, np.abs(target - x)
        is_active = ~is_done
        previous_point = x[is_active], value[is_active]
        x, rows, lower, upper, slope = (
            target[is_active],
            rows[is_active],
            lower[is_active],
            upper[is_active],
            slope[is_active],
        )
        previous_step, last_step = previous_step[is_active], last_step[is_active]
    raise PrecisionError("the Newton iteration for a fixed point did not converge")


def _clamp_to_bracket(x: Array, is_accepted: Array, lower: Array, upper: Array, iteration: int) -> Array:
    """Replace each `x` that is not accepted by the geometric mean of its bracket, or a step towards an open
    end.
    """
    x, growth_factor = x.copy(), 2 ** min(1 + iteration, 20)
    for row in np.flatnonzero(~is_accepted):
        low, high = lower[row], upper[row]
        if high < np.inf:
            x[row] = np.sqrt(low * high) if low > 0 else high / growth_factor
        else:
            x[row] = low * growth_factor if low > 0 else low + 1
    return x
