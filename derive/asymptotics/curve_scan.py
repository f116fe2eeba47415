"""Sampling of the curve of fixed points, to bracket its turning points.

The scan does not depend on the number of digits requested.
"""

from typing import NamedTuple

import numpy as np

from derive.asymptotics.equations import FixedPointEquations
from derive.scalar_channel.balls import Array, InsufficientPrecisionError, refine_until_certain
from derive.scalar_channel.number_backends import BallBackend, Float64Backend

STABILITY_NOISE = 1e-11  # a smaller stability has no reliable sign in float64
_MAX_REFINEMENTS = 16
_BALL_SAMPLE_DIGITS = 17


class CurveScan(NamedTuple):
    """Samples of the curve as float64 arrays, sorted by `prior_index` and then by `g`."""

    prior_index: Array
    g: Array
    parameter: Array
    stability: Array
    is_near_critical: bool  # a local minimum of |stability| is too near 0 to tell whether the sign changes
    noisy_priors: frozenset[int]  # indices of the priors with a sample below STABILITY_NOISE


def scan_curve(equations: FixedPointEquations, *, use_balls: bool) -> CurveScan:
    """Sample the curve, and refine the grid wherever two turning points could lie between samples.

    A sample whose stability is below STABILITY_NOISE is recomputed in ball arithmetic if `use_balls`, which
    requires a single prior. Otherwise it is dropped.
    """
    grids = equations.build_scan_grids()
    g, prior_index = np.concatenate(grids), np.repeat(np.arange(len(grids)), [len(grid) for grid in grids])
    table, noisy_priors = np.empty((4, 0)), set()
    for _ in range(_MAX_REFINEMENTS):
        with np.errstate(divide="ignore", over="ignore"):
            parameter, stability = equations.evaluate_curve(Float64Backend(), g, prior_index)
        for row in np.flatnonzero(~(np.abs(stability) > STABILITY_NOISE)):
            noisy_priors.add(int(prior_index[row]))
            stability[row] = _compute_small_stability(equations, g[row]) if use_balls else 0
        table = np.hstack([table, np.array([prior_index, g, parameter, stability])[:, stability != 0]])
        table = table[:, np.lexsort(table[1::-1])]
        all_priors, all_g, _, stability = table
        minima = find_near_zero_minima(all_priors, np.log(all_g), stability)
        if not len(minima):
            break
        neighbours = np.concatenate([minima - 1, minima + 1])
        g = np.geomspace(all_g[np.tile(minima, 2)], all_g[neighbours], 4)[1:-1].ravel()
        prior_index = np.tile(all_priors[neighbours], 2).astype(int)
    is_near_critical = bool((np.abs(stability[minima]) < 100 * STABILITY_NOISE).any())
    return CurveScan(
        table[0].astype(int), table[1], table[2], table[3], is_near_critical, frozenset(noisy_priors)
    )


def _compute_small_stability(equations: FixedPointEquations, g: float) -> float:
    """Compute the stability at `g` in ball arithmetic; return 0 if no precision determines its sign."""

    def compute_at_precision(working_digits: int, is_last_attempt: bool) -> float:
        backend = BallBackend(working_digits)
        [stability] = equations.evaluate_curve(
            backend, backend.convert_array([g]), np.zeros(1, int)
        ).stability
        if stability.rel_accuracy_bits() > 20:
            return float(stability)
        if is_last_attempt:
            return 0.0
        raise InsufficientPrecisionError

    return refine_until_certain(compute_at_precision, _BALL_SAMPLE_DIGITS, f"the stability at snr {g:.3g}")


def find_near_zero_minima(prior_index: Array, log_g: Array, stability: Array) -> Array:
    """Return the indices of the local minima of |stability| whose interpolating parabola may reach 0."""
    before, current, after = (np.sign(stability[1:-1]) * stability[k : len(log_g) - 2 + k] for k in range(3))
    left_step, right_step = log_g[1:-1] - log_g[:-2], log_g[2:] - log_g[1:-1]
    with np.errstate(divide="ignore", invalid="ignore"):
        curvature = ((before - current) / left_step + (after - current) / right_step) / (
            left_step + right_step
        )
    is_minimum = (prior_index[:-2] == prior_index[2:]) & (current <= before) & (current < after)
    return 1 + np.flatnonzero(is_minimum & (current < 2 * curvature * np.maximum(left_step, right_step) ** 2))
