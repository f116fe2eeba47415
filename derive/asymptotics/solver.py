"""Solves one set of fixed-point equations: all fixed points, the maximiser, AMP's limit and the
thresholds.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import mpmath
import numpy as np
import sympy
from cachetools import LRUCache

from derive.asymptotics.branches import Branches
from derive.asymptotics.curve_scan import CurveScan, scan_curve
from derive.asymptotics.equations import FixedPointEquations
from derive.asymptotics.solutions import SWEEP_DIGITS, FixedPoint, Solution
from derive.asymptotics.thresholds import Threshold, Thresholds, find_thresholds
from derive.errors import PrecisionError
from derive.scalar_channel.balls import (
    Array,
    InsufficientPrecisionError,
    Real,
    refine_until_certain,
    round_to_mpf,
)
from derive.scalar_channel.input_validation import ExactInput, SweepInput
from derive.scalar_channel.number_backends import BallBackend, Float64Backend
from derive.scalar_channel.result_display import ResultValue

_UNSTABLE, _MARGINAL, _STABLE, _ABSENT = -1, 0, 1, 2
_STABILITY_NAMES = ("unstable", "marginal", "stable", "")  # indexed by the code above plus 1
_ABSENT_POINT = FixedPoint(
    q=np.nan, q_u=np.nan, q_v=np.nan, free_energy=np.nan, stability="", digits=SWEEP_DIGITS
)
_BRANCH_CACHE_SIZE = 16
_BASE_GUARD_DIGITS = 60
_MAX_INPUT_DIGITS = 300
_MIN_TURNING_DISTANCE = 1e-8  # relative, in t: a point of a sweep that is nearer is solved in ball arithmetic
_MIN_CONDITION = 1e-3  # likewise for 1 - dG/dg, and for the free energy as a fraction of psi
_SMALL_STABILITY = 1e-8  # at the first sample: a turning point may then precede that sample

type _Fields = dict[str, Array]  # fields of a Solution or a FixedPoint, with one entry per value of t


class _Candidates(NamedTuple):
    """The fixed points, with shape (branches, values of t)."""

    g: Array
    stability: Array  # _UNSTABLE, _MARGINAL, _STABLE or _ABSENT


class _Ranking(NamedTuple):
    """The fixed points, compared by free energy."""

    solution_fields: _Fields
    branch_fields: list[_Fields]
    is_maximiser: Array  # shape (branches, values of t)
    amp_branch: Array


class Solver:
    """Solves `equations`, and caches their branches by precision. The caller holds the precision lock."""

    def __init__(self, equations: FixedPointEquations) -> None:
        self.equations = equations
        self._branch_cache: LRUCache[tuple[type, int], Branches] = LRUCache(_BRANCH_CACHE_SIZE)

    @cached_property
    def _scan(self) -> CurveScan:
        return scan_curve(self.equations, use_balls=self.equations.distribution.size == 1)

    @property
    def _is_degenerate(self) -> bool:
        return not self.equations.depends_on_parameter or self.equations.distribution.variance == 0

    def _get_branches(self, backend: Float64Backend) -> Branches:
        key = type(backend), backend.digits
        if key not in self._branch_cache:
            self._branch_cache[key] = Branches(self.equations, self._scan, backend)
        branches = self._branch_cache[key]
        branches.backend = backend
        return branches

    def _get_max_guard_digits(self, *parameters: sympy.Expr) -> int:
        """Input of d digits can lie within 10^-d of a transition, where up to 4 d digits cancel."""
        prior_parts = (part for signal in self.equations.distributions for part in signal.prior.parts[1:])
        rationals = sympy.Tuple(*prior_parts, *self.equations.fixed_parameters, *parameters).atoms(
            sympy.Rational
        )
        bit_count = max((max(abs(number.p), number.q).bit_length() for number in rationals), default=0)
        input_digits = math.ceil(bit_count * math.log10(2))
        if not self._is_degenerate:  # an irrational weight, such as exp(-50), has few digits and a wide scan
            input_digits = max(input_digits, int(np.ptp(np.log10(self._scan.g))))
        return _BASE_GUARD_DIGITS + 4 * min(_MAX_INPUT_DIGITS, input_digits)

    def find_float_thresholds(self) -> list[list[Threshold] | None]:
        """Return the thresholds of each prior in float64, or None where float64 could miss a transition."""
        prior_count = self.equations.distribution.size
        if self._is_degenerate:
            return [[Threshold("information", 0.0)]] * prior_count
        first_stability = self._scan.stability[
            np.searchsorted(self._scan.prior_index, np.arange(prior_count))
        ]
        is_unresolved = np.isin(np.arange(prior_count), list(self._scan.noisy_priors))
        if (np.abs(first_stability) < _SMALL_STABILITY).any():
            slope = self.equations.distribution.evaluate_expression(self.equations.initial_stability_slope)
            is_unresolved |= slope * first_stability < 0
        if is_unresolved.all():
            return [None] * prior_count
        all_thresholds = find_thresholds(self._get_branches(Float64Backend()))
        return [None if is_unresolved[k] else thresholds for k, thresholds in enumerate(all_thresholds)]

    def find_thresholds(self, digits: int) -> Thresholds:
        """Return the thresholds of a single prior to `digits` digits."""

        def compute_at_precision(working_digits: int, is_last_attempt: bool) -> list[Threshold]:
            [thresholds] = find_thresholds(self._get_branches(BallBackend(working_digits, is_last_attempt)))
            return [Threshold(kind, round_to_mpf(value, digits)) for kind, value in thresholds]

        if self._is_degenerate:
            thresholds = [Threshold("information", mpmath.mpf(0))]
        elif self._scan.is_near_critical:
            raise PrecisionError(
                "the model is too close to a critical point to determine whether it has a jump"
            )
        else:
            max_guard_digits = self._get_max_guard_digits()
            thresholds = refine_until_certain(
                compute_at_precision, digits, "the thresholds", max_guard_digits
            )
        return Thresholds(thresholds, self.equations.varied, digits)

    def solve(self, t: sympy.Expr, digits: int, parameters: dict[str, sympy.Expr]) -> Solution:
        """Solve at the exact value `t` to `digits` digits. `parameters` is recorded in the result."""
        origin, is_constant = self.equations.origin, self.equations.is_constant(t)
        is_at_origin = origin is not None and _is_equal(t, origin)

        def round_fields(fields: _Fields) -> dict[str, ResultValue]:
            return {
                name: round_to_mpf(column[0], digits) if column.dtype == object else column.item()
                for name, column in fields.items()
            }

        def compute_at_precision(working_digits: int, is_last_attempt: bool) -> Solution:
            backend = BallBackend(working_digits, is_last_attempt)
            t_ball = backend.convert_per_prior(self.equations.distribution, t)
            if is_constant:
                candidates = self._find_constant_candidates(backend, t_ball)
            else:
                candidates = self._find_candidates(backend, t_ball, is_at_origin)
            ranking = self._rank_candidates(backend, t_ball, candidates, digits)
            points = {
                branch: FixedPoint(**round_fields(ranking.branch_fields[branch]), digits=digits)
                for branch in np.flatnonzero(candidates.stability[:, 0] != _ABSENT)
            }
            return Solution(
                **round_fields(ranking.solution_fields),
                fixed_points=tuple(points.values()),
                maximisers=tuple(
                    point for branch, point in points.items() if ranking.is_maximiser[branch, 0]
                ),
                amp=points[ranking.amp_branch[0]],
                parameters=frozendict(parameters),
                digits=digits,
            )

        return refine_until_certain(
            compute_at_precision, digits, "the solution", self._get_max_guard_digits(t)
        )

    def sweep(
        self,
        exact_values: SweepInput,
        solve_precisely: Callable[[ExactInput], Solution],
        parameters: dict[str, sympy.Expr | Array],
    ) -> Solution:
        """Solve in float64 over the array in `parameters`.

        Ill-conditioned points, near a transition, are solved by `solve_precisely` at their `exact_values`.
        """
        shape, t = parameters[self.equations.varied].shape, parameters[self.equations.varied].ravel()
        backend = Float64Backend()
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            if self._is_degenerate:
                candidates = self._find_constant_candidates(backend, t)
            else:
                candidates = self._find_candidates(backend, np.where(t == 0, 1e-30, t), is_at_origin=False)
            solution_fields, branch_fields, _, amp_branch = self._rank_candidates(
                backend, t, candidates, SWEEP_DIGITS + 2
            )
            needs_balls = self._is_ill_conditioned(t, candidates) | solution_fields["tie"]
        amp_fields = {
            name: np.choose(amp_branch, [fields[name] for fields in branch_fields])
            for name in branch_fields[0]
        }
        flat_exact_values = np.array(exact_values, object).ravel()
        for row in np.flatnonzero(needs_balls):
            solution = solve_precisely(flat_exact_values[row])
            # Each precise fixed point replaces the float64 one of nearest overlap; the others are dropped.
            overlap_name = next(iter(amp_fields))
            float_overlaps = np.array([fields[overlap_name][row] for fields in branch_fields])
            point_by_branch = {
                int(np.nanargmin(np.abs(float_overlaps - float(getattr(point, overlap_name))))): point
                for point in solution.fixed_points
            }
            sources = [
                (fields, point_by_branch.get(k, _ABSENT_POINT)) for k, fields in enumerate(branch_fields)
            ]
            for fields, source in ((solution_fields, solution), (amp_fields, solution.amp), *sources):
                for name, column in fields.items():
                    column[row] = getattr(source, name)

        def reshape_fields(fields: _Fields) -> dict[str, ResultValue]:
            return {name: column.reshape(shape) for name, column in fields.items()}

        return Solution(
            **reshape_fields(solution_fields),
            fixed_points=tuple(
                FixedPoint(**reshape_fields(fields), digits=SWEEP_DIGITS)
                for fields in branch_fields
                if (fields["stability"] != "").any()
            ),
            amp=FixedPoint(**reshape_fields(amp_fields), digits=SWEEP_DIGITS),
            parameters=frozendict(parameters),
            digits=SWEEP_DIGITS,
        )

    def _is_ill_conditioned(self, t: Array, candidates: _Candidates) -> Array:
        """Whether float64 may give fewer than SWEEP_DIGITS digits at each `t`."""
        if self._is_degenerate:
            return np.full(len(t), self.equations.distribution.variance != 0)
        t_start = self._get_branches(Float64Backend()).t_start
        distances = np.abs(t[:, None] - t_start[np.isfinite(t_start)])
        is_ill_conditioned: Array = (distances < _MIN_TURNING_DISTANCE * t[:, None]).any(axis=1) | (t == 0)
        branch, rows = np.nonzero((candidates.stability == _STABLE) & (candidates.g > 0))
        state = self.equations.evaluate_state(Float64Backend(), candidates.g[branch, rows], t[rows], 0 * rows)
        is_root_accurate = np.abs(1 - state.gain) > _MIN_CONDITION
        is_free_energy_accurate = np.abs(state.free_energy) > _MIN_CONDITION * state.u.psi
        is_ill_conditioned[rows[~(is_root_accurate & is_free_energy_accurate)]] = True
        return is_ill_conditioned

    def _find_constant_candidates(self, backend: Float64Backend, t: Array) -> _Candidates:
        """Return the only fixed point of a map G that is independent of g."""
        zeros = np.zeros(len(t), int)
        g = self.equations.evaluate_state(backend, backend.convert_array(zeros), t, zeros).image
        return _Candidates(g[None], np.full((1, len(t)), _STABLE))

    def _find_candidates(self, backend: Float64Backend, t: Array, is_at_origin: bool) -> _Candidates:
        """Return the fixed point of each branch at each `t`, after g = 0 if that is a fixed point."""
        branches, offset = self._get_branches(backend), int(self.equations.origin is not None)

        def compare_with_end(t_end: Real, g_end: Real) -> Array:
            """Return the signs of `t - t_end`."""
            if not -np.inf < t_end < np.inf:
                return np.full(len(t), -backend.compare(t_end, 0))
            if is_at_origin and g_end == 0:
                return np.zeros(len(t), int)
            signs = backend.get_signs(t - t_end)
            if g_end == 0 and isinstance(backend, BallBackend) and not signs.all():
                raise InsufficientPrecisionError  # t differs from the origin, which is known exactly
            return signs

        g = backend.convert_array(np.zeros((offset + len(branches.direction), len(t))))
        stability = np.full(g.shape, _ABSENT)
        if offset:
            stability[0] = -compare_with_end(branches.origin[0], 0)
        for k, direction in enumerate(branches.direction):
            g_start, g_end, row = branches.g_start[k], branches.g_end[k], offset + k
            past_start = direction * compare_with_end(branches.t_start[k], g_start)
            before_end = -direction * compare_with_end(branches.t_end[k], g_end)
            stability[row, (past_start > 0) & (before_end > 0)] = direction
            for turning_g, is_at_end in ((g_start, past_start == 0), (g_end, before_end == 0)):
                if direction > 0 and turning_g > 0:
                    g[row, is_at_end], stability[row, is_at_end] = turning_g, _MARGINAL
        branch, rows = np.nonzero(np.isin(stability[offset:], (_STABLE, _UNSTABLE)))
        g[branch + offset, rows] = branches.find_fixed_points(branch, t[rows])
        return _Candidates(g, stability)

    def _rank_candidates(
        self, backend: Float64Backend, t: Array, candidates: _Candidates, digits: int
    ) -> _Ranking:
        """Find the maximiser and AMP's fixed point.

        Two maximisers tie if `t` is at a jump to `digits` digits.
        """
        g, stability = candidates
        columns = np.arange(len(t))
        states = self.equations.evaluate_state(backend, g.ravel(), np.tile(t, len(g)), np.zeros(g.size, int))
        free_energy, energy = states.free_energy.reshape(g.shape), states.energy.reshape(g.shape)

        is_attracting = (stability == _MARGINAL) | (stability == _STABLE)
        amp = is_attracting.argmax(axis=0)
        best = amp.copy()
        for k in range(len(g)):
            rows = np.flatnonzero(is_attracting[k] & (best < k))
            best[rows[backend.get_signs(free_energy[k, rows] - free_energy[best[rows], rows]) >= 0]] = k
        deficit, energy_gap = free_energy[best, columns] - free_energy, np.abs(energy[best, columns] - energy)
        is_maximiser = is_attracting & (deficit * 10 ** (digits - 1) < energy_gap)
        is_maximiser[best, columns] = True

        best_state, amp_state = (states.select_rows(branch * len(t) + columns) for branch in (best, amp))
        solution_fields = {
            **self.equations.get_overlaps(best_state),
            **self.equations.compute_errors(backend, t, best_state, amp_state),
            "free_energy": best_state.free_energy,
            "tie": is_maximiser.sum(axis=0) > 1,
            "phase": np.where(g[best, columns] == 0, "impossible", np.where(best == amp, "easy", "hard")),
        }
        point_fields = self.equations.get_overlaps(states) | {"free_energy": states.free_energy}
        branch_fields = [
            {
                name: np.where(codes == _ABSENT, np.nan, x.reshape(g.shape)[k])
                for name, x in point_fields.items()
            }
            | {"stability": np.take(_STABILITY_NAMES, codes + 1)}
            for k, codes in enumerate(stability)
        ]
        return _Ranking(solution_fields, branch_fields, is_maximiser, amp)


def _is_equal(first: sympy.Expr, second: sympy.Expr) -> bool:
    """Whether two exact numbers are equal. Only numerically close irrationals are simplified."""
    difference = sympy.expand(first - second)
    if difference.is_Rational or not math.isclose(first, second, rel_tol=1e-12, abs_tol=1e-300):
        return bool(difference == 0)
    return bool(sympy.simplify(difference) == 0)
