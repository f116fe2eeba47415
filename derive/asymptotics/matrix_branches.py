"""The curve of matrix fixed points, split at its turning points, and the thresholds that follow from it."""

import math
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicHermiteSpline
from scipy.optimize import brentq

from derive.asymptotics.matrix_curve import SIDE_INFORMATION, CurveSample, trace_curve
from derive.asymptotics.matrix_equations import MatrixEquations, MatrixState
from derive.asymptotics.thresholds import THRESHOLD_KINDS, Threshold
from derive.errors import PrecisionError
from derive.scalar_channel.balls import Array
from derive.scalar_channel.matrices import apply_to_eigenvalues
from derive.scalar_channel.number_backends import Float64Backend
from derive.scalar_channel.root_finding import find_roots
from derive.scalar_channel.row_quadrature import QuadratureAccuracy

COARSE_ACCURACY = QuadratureAccuracy(13.0)
_PROBE_ACCURACY = QuadratureAccuracy(36.0)
_PROBE_OFFSET = 1e-6  # from the uninformative fixed point, relative to the snr scale
_PROBE_NOISE = 1e-13  # of the gain
_NULL_EIGENVALUE = 30 * math.sqrt(SIDE_INFORMATION)  # relative to the snr scale: it is due to epsilon
_DIFFERENCE_STEP = 1e-3  # in arclength
_MAX_FOLD_STEPS = 40
_MAX_BRACKET_DOUBLINGS = 200
_COINCIDENCE_TOLERANCE = 1e-7  # relative: thresholds of one kind that are nearer are one transition
_BIFURCATION_DISTANCE = 1e-3  # relative, in t: a bound on the shift due to side information
_END_MARGIN = 1e-5  # of the common interval of two branches: their free energies are compared this far inside
_FOLD_DISTANCE = 1e-4  # in log t: nearer to a fold, the initial value comes from its quadratic expansion


class TurningPoint(NamedTuple):
    """A turning point of the curve with side information."""

    arclength: float
    direction: Array  # the unit eigenvector of the Jacobian with the eigenvalue 1, oriented along the curve
    normal: Array  # the left eigenvector, which measures the distance along `direction`
    curvature: float  # of log t along `direction`
    rank: int | None  # of S, if this is a rounded bifurcation; None for a fold


class MatrixCurve:
    """The curve of `equations`. Branch k runs from the turning point k - 1 to the turning point k."""

    def __init__(self, equations: MatrixEquations) -> None:
        self.equations, samples = equations, trace_curve(equations)
        arclength, position, tangent, gain, _ = map(np.array, zip(*samples, strict=True))
        self._spline = CubicHermiteSpline(arclength, position, tangent)
        self.turning_points = [
            self._locate_turning_point(before, after)
            for before, after in pairwise(samples)
            if (before.tangent[-1] > 0) != (after.tangent[-1] > 0)
        ]
        self._ends = [0.0, *(point.arclength for point in self.turning_points), arclength[-1]]
        self.is_stable = [
            k % 2 == 0 and bool(np.median(gain[(start <= arclength) & (arclength <= end)]) < 1)
            for k, (start, end) in enumerate(pairwise(self._ends))
        ]

    def _locate_turning_point(self, before: CurveSample, after: CurveSample) -> TurningPoint:
        arclength = brentq(lambda x: self._spline(x, 1)[-1], before.arclength, after.arclength)
        snr, t = self.get_position(arclength)
        ahead, behind = (self.get_position(arclength + sign * _DIFFERENCE_STEP)[0] for sign in (1, -1))
        tangent = self.equations.to_coordinates(ahead - behind) / (2 * _DIFFERENCE_STEP)
        direction, normal = self.equations.evaluate_state(snr, t, COARSE_ACCURACY).find_critical_mode()
        velocity, null_limit = float(normal @ tangent), _NULL_EIGENVALUE * self.equations.snr_scale
        speed, sign = abs(velocity), math.copysign(1, velocity)
        curvature = float(self._spline(arclength, 2)[-1]) / speed**2
        rank = int((np.linalg.eigvalsh(snr) > null_limit).sum())
        is_bifurcation = rank < self.equations.dimension and speed < null_limit
        return TurningPoint(
            arclength, sign * direction, sign * normal, curvature, rank if is_bifurcation else None
        )

    def get_position(self, arclength: float) -> tuple[Array, float]:
        """Return S and t at `arclength`."""
        position = self._spline(arclength)
        return apply_to_eigenvalues(np.exp, self.equations.to_matrix(position[:-1])), math.exp(position[-1])

    def interpolate_snr(self, branch: int, t: float) -> Array:
        """Return S on `branch` at `t`, or at its nearer end."""
        ends = self._ends[branch : branch + 2]
        offsets = [self._spline(end)[-1] - math.log(t) for end in ends]
        if offsets[0] * offsets[1] < 0:
            return self.get_position(brentq(lambda x: self._spline(x)[-1] - math.log(t), *ends))[0]
        return self.get_position(ends[np.argmin(np.abs(offsets))])[0]


class MatrixBranches:
    """The branches of `curve` without side information, with integrals of one `accuracy`."""

    def __init__(self, curve: MatrixCurve, accuracy: QuadratureAccuracy) -> None:
        self.curve, self.equations, self.accuracy = curve, curve.equations, accuracy
        self._turning_states = [self._refine_turning_point(k) for k in range(len(curve.turning_points))]
        self._ends = [0.0, *(state.t for state in self._turning_states), math.inf]
        self.stable_branches = [k for k, is_stable in enumerate(curve.is_stable) if is_stable]
        if self.instability not in (0, self._ends[1]) and self._is_subcritical():
            raise PrecisionError(
                "the model is too close to a tricritical point to locate its jump in float64"
            )

    def _is_subcritical(self) -> bool:
        """Whether a branch leaves the instability towards smaller t, by the quadratic term of G."""
        equations, state = (
            self.equations,
            self.evaluate_uninformative_point(self.instability, _PROBE_ACCURACY),
        )
        direction, normal = state.find_critical_mode()
        offset = math.copysign(_PROBE_OFFSET * equations.snr_scale, np.trace(equations.to_matrix(direction)))
        probe = equations.evaluate_state(
            state.snr + offset * equations.to_matrix(direction), state.t, _PROBE_ACCURACY
        )
        curvature = normal @ (probe.jacobian - state.jacobian) @ direction
        return bool(curvature > _PROBE_NOISE)

    def evaluate_uninformative_point(self, t: float, accuracy: QuadratureAccuracy) -> MatrixState:
        """Return the fixed point at which one signal is estimated by its prior's mean."""
        assert self.equations.uninformed_signal is not None
        snr = self.equations.compute_uninformative_snr(self.equations.uninformed_signal, t, accuracy)
        return self.equations.evaluate_state(snr, t, accuracy)

    @cached_property
    def instability(self) -> float:
        """The t at which the uninformative fixed point turns unstable; 0 if there is no such fixed point."""
        if self.equations.uninformed_signal is None:
            return 0.0

        def compute_excess_gain(t: float) -> float:
            return self.evaluate_uninformative_point(t, self.accuracy).gain - 1

        return _find_sign_change(compute_excess_gain, self.equations.parameter_scale / 4, 2.0)

    def _refine_turning_point(self, index: int) -> MatrixState:
        point = self.curve.turning_points[index]
        snr, t = self.curve.get_position(point.arclength)
        if point.rank is None:
            return self._refine_fold(point, snr, t)
        if index == 0 and t <= self.instability:
            return self.evaluate_uninformative_point(self.instability, self.accuracy)

        def find_state(value: float) -> MatrixState:
            return self.equations.find_fixed_point(snr, value, self.accuracy, point.rank)

        def compute_excess_gain(value: float) -> float:
            eigenvalues = np.linalg.eigvals(find_state(value).jacobian).real - 1
            return float(eigenvalues[np.abs(eigenvalues).argmin()])

        return find_state(
            _find_sign_change(
                compute_excess_gain, t * (1 - _BIFURCATION_DISTANCE), 1 + 2 * _BIFURCATION_DISTANCE
            )
        )

    def _refine_fold(self, point: TurningPoint, snr: Array, t: float) -> MatrixState:
        """Find the extremum of t along `point.direction` by secant steps, each with one Newton correction."""
        equations, curvature, previous = self.equations, point.curvature, None
        tolerance, identity = (
            max(math.exp(-self.accuracy.log_accuracy), 1e-15),
            np.eye(len(point.direction) + 1),
        )
        for _ in range(_MAX_FOLD_STEPS):
            state, coordinates = (
                equations.evaluate_state(snr, t, self.accuracy),
                equations.to_coordinates(snr),
            )
            system = np.block([[state.jacobian - identity[1:, 1:], state.drift[:, None]], [point.normal, 0]])
            right_sides = np.column_stack([np.append(coordinates - state.image, 0), identity[-1]])
            correction, tangent = np.linalg.solve(system, right_sides).T
            offset, slope, norm = coordinates @ point.normal, tangent[-1], np.linalg.norm(coordinates)
            if previous is not None and abs(offset - previous[0]) > 1e-5 / math.sqrt(abs(curvature)):
                secant = (slope - previous[1]) / (offset - previous[0])
                curvature = secant if 0.1 < secant / point.curvature < 10 else curvature
            step, previous = correction - tangent * slope / curvature, (offset, slope)
            t *= math.exp(step[-1])
            if slope**2 / abs(curvature) + (np.linalg.norm(correction[:-1]) / norm) ** 2 < tolerance:
                return state._replace(t=t)
            snr = equations.project_snr(snr + equations.to_matrix(step[:-1]))[0]
        raise PrecisionError(f"could not locate the turning point near {equations.varied} = {t:.6g}")

    def list_branches(self, t: float) -> list[int]:
        """Return the indices of the branches that have a fixed point at `t`."""
        return [k for k, ends in enumerate(pairwise(self._ends)) if min(ends) < t < max(ends)]

    def find_fixed_point(
        self, branch: int, t: float, accuracy: QuadratureAccuracy, guess: Array | None = None
    ) -> MatrixState:
        """Return the fixed point of `branch` at `t`."""
        if branch == 0 and t <= self.instability:
            return self.evaluate_uninformative_point(t, accuracy)
        points, is_rising = self.curve.turning_points, branch % 2 == 0
        rank = points[branch].rank if self.curve.is_stable[branch] and branch < len(points) else None
        if guess is None:
            guess = self.curve.interpolate_snr(branch, t)
            for index, side in ((branch - 1, 1), (branch, -1)):
                if 0 <= index < len(points) and points[index].rank is None:
                    fold, point = self._turning_states[index], points[index]
                    if abs(distance := math.log(t / fold.t)) < _FOLD_DISTANCE:
                        offset = side * math.sqrt(abs(2 * distance / point.curvature))
                        guess = fold.snr + offset * self.equations.to_matrix(point.direction)
        state = self.equations.find_fixed_point(guess, t, accuracy, rank)
        if rank is None and (np.linalg.det(np.eye(len(state.jacobian)) - state.jacobian) > 0) != is_rising:
            raise PrecisionError(
                f"{self.equations.varied} = {t:.12g} is too close to a threshold for float64"
            )
        return state

    def find_thresholds(self) -> list[Threshold]:
        """Return the thresholds in increasing order."""
        jumps = self._find_jumps()
        values = {
            "dynamic": [self._ends[k] for k in self.stable_branches[1:]],
            "information": [min([self.instability, *jumps[:1]])],
            "jump": jumps,
            "instability": [self.instability] * (self.instability > 0),
            "algorithmic": self._find_algorithmic_thresholds(),
        }
        thresholds = [
            Threshold(kind, value)
            for kind in THRESHOLD_KINDS
            for previous, value in pairwise([-1.0, *sorted(values[kind])])
            if value > previous * (1 + _COINCIDENCE_TOLERANCE)
        ]
        return sorted(thresholds, key=lambda threshold: threshold.value)

    def _find_algorithmic_thresholds(self) -> list[float]:
        """Follow the least fixed point, which state evolution reaches because it is monotone."""
        branch, thresholds = 0, []
        while (end := self._ends[branch + 1]) < math.inf:
            thresholds.append(end)
            t = end * (1 + _COINCIDENCE_TOLERANCE)
            successors = [k for k in self.list_branches(t) if self.curve.is_stable[k]]
            if not successors:
                raise PrecisionError(
                    f"found no stable matrix fixed point at {self.equations.varied} = {t:.6g}"
                )
            branch = min(successors, key=lambda k: np.trace(self.curve.interpolate_snr(k, t)))
        return thresholds

    def _find_jumps(self) -> list[float]:
        """Follow the stable branch of greatest free energy."""
        branch, jumps = 0, [0.0]
        while crossings := [
            (crossing, k)
            for k in self.stable_branches
            if k != branch and (crossing := self._find_crossing(branch, k, jumps[-1])) is not None
        ]:
            t, branch = min(crossings)
            jumps.append(t)
        if branch != self.stable_branches[-1]:
            raise PrecisionError("the model is too close to a critical point to locate its jump in float64")
        return jumps[1:]

    def _find_crossing(self, current: int, other: int, start: float) -> float | None:
        """Return the t above `start` at which the free energy of `other` overtakes that of `current`."""
        lower = max(start, self._ends[other]) * (1 + _COINCIDENCE_TOLERANCE)
        upper = min(self._ends[current + 1], self._ends[other + 1]) * (1 - _COINCIDENCE_TOLERANCE)
        if not lower < upper < math.inf or (other < current and len(self.stable_branches) == 2):
            return None

        def compute_advantage(t: Array, rows: Array) -> tuple[Array, Array]:
            low, high = (self.find_fixed_point(k, float(t[0]), self.accuracy) for k in (current, other))
            scale = abs(high.rate - low.rate)
            return np.array([high.free_energy - low.free_energy]) / scale, (high.rate - low.rate) / scale / t

        if len(self.stable_branches) > 2:  # the two stable branches of a single S-shaped curve always cross
            margin = _END_MARGIN * (upper - lower)
            advantages = (
                compute_advantage(np.array([t]), None)[0][0] for t in (lower + margin, upper - margin)
            )
            if not next(advantages) < 0 < next(advantages):
                return None
        guess = min(lower + (upper - lower) / 6, 1.1 * lower)
        return float(
            find_roots(Float64Backend(), compute_advantage, *np.array([[lower], [upper], [guess]]))[0]
        )


def _find_sign_change(function: Callable[[float], float], start: float, ratio: float) -> float:
    """Return the root of `function` in the first interval [t, `ratio` t] from `start` with a sign change."""
    lower, is_positive = start, function(start) > 0
    for _ in range(_MAX_BRACKET_DOUBLINGS):
        if (function(lower * ratio) > 0) != is_positive:
            return float(brentq(function, lower, lower * ratio, xtol=1e-300))
        lower *= ratio
    raise PrecisionError(f"could not locate the bifurcation of the matrix fixed points above {start:.6g}")
