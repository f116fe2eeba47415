"""The curve of fixed points, split at its turning points into branches on which it is monotone."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import sympy
from flint import arb

from derive.asymptotics.curve_scan import CurveScan
from derive.asymptotics.equations import FixedPointEquations
from derive.scalar_channel.balls import (
    Array,
    InsufficientPrecisionError,
    count_accurate_digits,
    to_object_array,
)
from derive.scalar_channel.number_backends import BallBackend, Float64Backend
from derive.scalar_channel.root_finding import find_roots

_MAX_LOST_DIGITS = 5  # in the g of a turning point, before its t is bounded to second order


class _TurningBrackets(NamedTuple):
    """One entry per turning point: an interval in g on which `sign` times the stability rises through 0."""

    prior_index: Array
    lower: Array
    upper: Array
    sign: Array
    slope: Array
    guess: Array


class Branches:
    """Arrays with one entry per branch, sorted by `prior_index` and then by g.

    A branch runs from (`g_start`, `t_start`) to (`g_end`, `t_end`); `position` is its index among the
    branches of its prior. Stable (`direction` 1) and unstable (-1) branches alternate, and the first and last
    of each prior are stable. Where g = 0 is a fixed point it belongs to the first branch, which has length 0
    if the second branch leaves g = 0 towards smaller t.
    """

    def __init__(self, equations: FixedPointEquations, scan: CurveScan, backend: Float64Backend) -> None:
        self.equations, self.scan, self.backend = equations, scan, backend
        origin = -sympy.oo if equations.origin is None else equations.origin
        self.origin = backend.convert_per_prior(equations.distribution, origin)
        offsets = np.searchsorted(scan.prior_index, np.arange(equations.distribution.size + 1))
        self._sample_slices = [slice(*ends) for ends in pairwise(offsets)]
        brackets, is_initially_stable = self._bracket_turning_points(offsets[:-1])
        turning_g = self._find_turning_points(brackets)
        turning_t = self._evaluate_turning_parameters(turning_g, brackets.prior_index)

        zero, infinity = backend.convert_array([0, np.inf])
        rows = []
        for prior_index, t_origin in enumerate(self.origin):
            is_selected = brackets.prior_index == prior_index
            ends = [(zero, t_origin)] * (1 if is_initially_stable[prior_index] else 2)
            ends += [*zip(turning_g[is_selected], turning_t[is_selected], strict=True), (infinity, infinity)]
            rows += [(prior_index, k, *ends[k], *ends[k + 1]) for k in range(len(ends) - 1)]
        columns = list(zip(*rows, strict=True))
        self.prior_index, self.position = np.array(columns[0]), np.array(columns[1])
        self.g_start, self.t_start, self.g_end, self.t_end = (
            np.array(column, turning_g.dtype) for column in columns[2:]
        )
        self.direction = 1 - 2 * (self.position % 2)

    def _bracket_turning_points(self, first_indices: Array) -> tuple[_TurningBrackets, Array]:
        """Return the brackets, and for each prior whether the curve is stable just above g = 0."""
        prior_index, g, stability = self.scan.prior_index, self.scan.g, self.scan.stability
        is_stable = stability > 0
        left = np.flatnonzero((prior_index[:-1] == prior_index[1:]) & (is_stable[:-1] != is_stable[1:]))
        slope = np.abs(stability[left + 1] - stability[left]) / (g[left + 1] - g[left])
        guess = g[left] + np.abs(stability[left]) / slope
        sign = np.where(is_stable[left], -1, 1)
        brackets = _TurningBrackets(prior_index[left], g[left], g[left + 1], sign, slope, guess)

        # Near a tricritical point, and for a very sparse prior, the first turning point precedes the first
        # sample. The exact slope of the stability at g = 0 detects it.
        is_initially_stable = is_stable[first_indices]
        initial_sign = self.equations.initial_stability_sign if isinstance(self.backend, BallBackend) else 0
        if initial_sign == 0 or (initial_sign > 0) == is_initially_stable[0]:
            return brackets, is_initially_stable
        first_slope = abs(float(self.equations.initial_stability_slope))
        first_guess = min(first_slope * g[0] / abs(stability[0]), 1 / 2) * g[0]
        first_bracket = 0, 0, g[0], -initial_sign, first_slope, first_guess
        columns = (np.insert(column, 0, entry) for column, entry in zip(brackets, first_bracket, strict=True))
        return _TurningBrackets(*columns), ~is_initially_stable

    def _find_turning_points(self, brackets: _TurningBrackets) -> Array:
        def compute_residual(g: Array, rows: Array) -> tuple[Array, None]:
            stability = self.equations.evaluate_curve(self.backend, g, brackets.prior_index[rows]).stability
            return stability * brackets.sign[rows].astype(g.dtype), None

        columns = brackets.lower, brackets.upper, brackets.guess, brackets.slope
        return find_roots(self.backend, compute_residual, *map(self.backend.convert_array, columns))

    def _evaluate_turning_parameters(self, turning_g: Array, prior_index: Array) -> Array:
        """Return the t of each turning point."""
        if not isinstance(self.backend, BallBackend):
            return self.equations.evaluate_curve(self.backend, turning_g, prior_index).parameter
        return to_object_array(map(self._enclose_turning_parameter, turning_g))

    def _enclose_turning_parameter(self, g: arb) -> arb:
        """Enclose the extremum of t in the ball `g`. Its error is of second order in the radius of `g`."""
        accurate_digits = count_accurate_digits(g)
        if accurate_digits < 2:
            raise InsufficientPrecisionError
        is_narrow = accurate_digits > self.backend.digits - _MAX_LOST_DIGITS
        points = to_object_array([g] if is_narrow else [g.mid(), g.lower(), g.upper()])
        centre, *ends = self.equations.evaluate_curve(
            self.backend, points, np.zeros(len(points), int)
        ).parameter
        return centre + sum(arb(0, (end - centre).abs_upper()) for end in ends)

    def find_fixed_points(self, branch: Array, t: Array, guess: Array | None = None) -> Array:
        """Return the g at which `branch[k]` has the parameter `t[k]`, or its nearer end if it has none."""
        direction = self.direction[branch].astype(t.dtype)
        is_rising = direction > 0
        is_past_start = np.where(is_rising, t > self.t_start[branch], t < self.t_start[branch])
        is_before_end = np.where(is_rising, t < self.t_end[branch], t > self.t_end[branch])
        g = np.where(is_past_start, self.g_end[branch], self.g_start[branch])
        interior = np.flatnonzero(is_past_start & is_before_end)
        branch, t, direction = branch[interior], t[interior], direction[interior]
        guess = self._interpolate_scan(branch, t) if guess is None else guess[interior]

        def compute_residual(x: Array, rows: Array) -> tuple[Array, Array]:
            state = self.equations.evaluate_state(self.backend, x, t[rows], self.prior_index[branch[rows]])
            ratio = x / state.image  # nearly linear in x for both small and large x
            return (ratio - 1) * direction[rows], (1 - ratio * state.gain) / state.image * direction[rows]

        g[interior] = find_roots(
            self.backend, compute_residual, self.g_start[branch], self.g_end[branch], guess
        )
        return g

    def _interpolate_scan(self, branch: Array, t: Array) -> Array:
        """Estimate the g at which `branch[k]` has the parameter `t[k]` from the samples of the scan."""
        target, guess = t.astype(float), np.ones(len(t))
        for index in np.unique(branch):
            samples = self._sample_slices[self.prior_index[index]]
            rows, direction = branch == index, self.direction[index]
            g_start, g_end, t_start, t_end = (
                float(column[index]) for column in (self.g_start, self.g_end, self.t_start, self.t_end)
            )
            g, parameter = self.scan.g[samples], self.scan.parameter[samples]
            is_on_branch = (g_start < g) & (g < g_end)
            g = np.concatenate([[g_start], g[is_on_branch], [g_end]])
            parameter = np.concatenate([[t_start], parameter[is_on_branch], [t_end]])
            g, parameter = g[np.isfinite(parameter)], parameter[np.isfinite(parameter)]
            if len(g):
                estimate = np.interp(target[rows] * direction, parameter * direction, g)
                clipped = np.clip(target[rows], parameter.min(), parameter.max())
                is_scalable = (clipped > 0) & (target[rows] > 0)
                ratio = np.divide(target[rows], clipped, out=np.ones(len(clipped)), where=is_scalable)
                guess[rows] = estimate * ratio ** float(direction)
        return self.backend.convert_array(guess)
