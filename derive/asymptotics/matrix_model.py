"""Solutions and thresholds for general priors on rows, in float64, checked by comparing two quadratures."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from derive.asymptotics.estimation_errors import EstimatorAccuracy
from derive.asymptotics.matrix_branches import COARSE_ACCURACY, MatrixBranches, MatrixCurve
from derive.asymptotics.matrix_equations import MatrixEquations, MatrixState
from derive.asymptotics.row_pca import compute_row_product_error, predict_row_pca
from derive.asymptotics.solutions import FixedPoint, Solution
from derive.asymptotics.thresholds import Threshold, Thresholds
from derive.errors import InputError, PrecisionError
from derive.scalar_channel.balls import Array, Real
from derive.scalar_channel.input_validation import (
    SweepInput,
    is_sweep,
    validate_digits,
    validate_nonnegative,
    validate_nonnegative_array,
)
from derive.scalar_channel.matrices import compute_inner_product
from derive.scalar_channel.result_display import ResultValue, convert_to_mpf
from derive.scalar_channel.row_input import RowInput
from derive.scalar_channel.row_quadrature import (
    DEFAULT_LATTICE_DIGITS,
    LATTICE_SWEEP_DIGITS,
    QuadratureAccuracy,
    refine_until_agreement,
)

MAX_SWEEP_POINTS = 1000
_CACHE_SIZE = 16
_BRANCH_ACCURACY = QuadratureAccuracy(27.0)  # of the turning points that decide which fixed points exist
_MARGINAL_TOLERANCE = 1e-11  # relative distance from the instability, which float64 cannot resolve
_MAX_MARGINAL_DENOMINATOR = 10**5  # a parameter as short as this, and as near the instability, equals it
_UNINFORMATIVE = -1  # the branch index of the uninformative fixed point above its instability

type _Fields = dict[str, ResultValue]


class _PointSolution(NamedTuple):
    """The fields of a `Solution` as floats, and those of its fixed points by increasing overlap."""

    fields: _Fields
    points: dict[int, _Fields]
    maximisers: list[int]
    amp: int


class MatrixModel:
    """The Wigner model of one of `signals`, or the Wishart model of two, with k by k overlaps."""

    def __init__(self, signals: Sequence[RowInput]) -> None:
        self._signals = signals
        self._overlap_names = ("q",) if len(signals) == 1 else ("q_u", "q_v")
        self._get_equations = lru_cache(_CACHE_SIZE)(lambda lam, alpha: MatrixEquations(signals, lam, alpha))
        self._get_curve = lru_cache(_CACHE_SIZE)(MatrixCurve)
        self._get_branches = lru_cache(_CACHE_SIZE)(MatrixBranches)

    def _name_parameters(self, parameters: Sequence[SweepInput | None]) -> dict[str, SweepInput | None]:
        named = dict(zip(("lambda", "alpha", "gamma"), parameters, strict=False))
        gamma = named.get("gamma")
        is_gamma_varied = gamma is None and len(named) == 3 and None not in (named["lambda"], named["alpha"])
        if is_gamma_varied or is_sweep(gamma) or validate_nonnegative(gamma or 0, "gamma") != 0:
            raise InputError(
                "gamma needs priors on rows that are all centred and i.i.d., or one-hot or Gaussian"
            )
        return named

    def thresholds(self, parameters: Sequence[SweepInput | None], digits: int | None) -> Thresholds:
        """Return the thresholds in the parameter that is None, or in lambda if there are no `parameters`."""
        named, digits = self._name_parameters(parameters), validate_digits(digits, DEFAULT_LATTICE_DIGITS)
        lam, alpha = (
            None if (x := named.get(name)) is None else float(validate_nonnegative(x, name))
            for name in ("lambda", "alpha")
        )
        equations = self._get_equations(lam, alpha)

        def compute(log_accuracy: float, perturbation: float) -> tuple[list[Threshold], dict[str, Real]]:
            if equations.is_constant:
                return [Threshold("information", 0.0)], {}
            branches = self._get_branches(self._get_curve(equations), QuadratureAccuracy(log_accuracy))
            thresholds = branches.find_thresholds()
            return thresholds, {f"{kind} {k}": value for k, (kind, value) in enumerate(thresholds)}

        # Low digit counts share one pair of quadratures, so that the kinds do not depend on them.
        thresholds = refine_until_agreement(compute, max(digits, LATTICE_SWEEP_DIGITS + 2), "the thresholds")
        return Thresholds(
            (Threshold(kind, convert_to_mpf(value)) for kind, value in thresholds), equations.varied, digits
        )

    def solve(self, parameters: Sequence[SweepInput], digits: int | None) -> Solution:
        """Return the limits at `parameters`: lambda, and for two signals alpha and gamma."""
        named = self._name_parameters(parameters)
        values = {
            name: validate_nonnegative_array(x, name, digits)
            if is_sweep(x)
            else validate_nonnegative(x, name)
            for name, x in named.items()
        }
        varied = "alpha" if is_sweep(values.get("alpha")) else "lambda"
        fixed = {
            name: None if name == varied or name not in values else float(values[name])
            for name in ("lambda", "alpha")
        }
        equations, t = self._get_equations(*fixed.values()), values[varied]
        if is_sweep(t):
            return self._sweep(equations, t, values)
        digits = validate_digits(digits, DEFAULT_LATTICE_DIGITS)
        result = self._solve_point(equations, float(t), digits)

        def convert_fields(fields: _Fields) -> _Fields:
            return {name: x if isinstance(x, str | bool) else convert_to_mpf(x) for name, x in fields.items()}

        points = {
            k: FixedPoint(**convert_fields(fields), digits=digits) for k, fields in result.points.items()
        }
        return Solution(
            **convert_fields(result.fields),
            fixed_points=tuple(points.values()),
            maximisers=tuple(points[k] for k in result.maximisers),
            amp=points[result.amp],
            parameters=frozendict(values),
            digits=digits,
        )

    def _sweep(self, equations: MatrixEquations, t: Array, parameters: _Fields) -> Solution:
        if not 0 < t.size <= MAX_SWEEP_POINTS:
            raise InputError(
                f"a range for a general prior on rows has 1 to {MAX_SWEEP_POINTS} points, not {t.size}"
            )
        results = [self._solve_point(equations, float(value), LATTICE_SWEEP_DIGITS) for value in t.ravel()]

        def stack_fields(records: list[_Fields]) -> _Fields:
            columns = {name: np.array([record[name] for record in records]) for name in records[0]}
            return {name: column.reshape(t.shape + column.shape[1:]) for name, column in columns.items()}

        amp_points = [result.points[result.amp] for result in results]
        absent = {name: "" if name == "stability" else x * np.nan for name, x in amp_points[0].items()}
        point_columns = [
            stack_fields([result.points.get(k, absent) for result in results])
            for k in sorted({k for result in results for k in result.points})
        ]
        return Solution(
            **stack_fields([result.fields for result in results]),
            fixed_points=tuple(FixedPoint(**fields, digits=LATTICE_SWEEP_DIGITS) for fields in point_columns),
            amp=FixedPoint(**stack_fields(amp_points), digits=LATTICE_SWEEP_DIGITS),
            parameters=frozendict(parameters),
            digits=LATTICE_SWEEP_DIGITS,
        )

    def _solve_point(self, equations: MatrixEquations, t: float, digits: int) -> _PointSolution:
        previous: dict[int, MatrixState] = {}

        def compute(log_accuracy: float, perturbation: float) -> tuple[_PointSolution, dict[str, Real]]:
            if not previous:
                previous.update(self._find_fixed_points(equations, t, 1.0, COARSE_ACCURACY, {})[0])
            accuracy = QuadratureAccuracy(log_accuracy, is_relative=True)
            states, stability = self._find_fixed_points(equations, t, perturbation, accuracy, previous)
            previous.update(states)
            result = self._rank_fixed_points(equations, states, stability, digits)
            records = {"solution": result.fields} | {str(k): fields for k, fields in result.points.items()}
            return result, {
                f"{label} {name}": x
                for label, fields in records.items()
                for name, x in fields.items()
                if not isinstance(x, str | bool)
            }

        return refine_until_agreement(compute, digits, "the solution")

    def _find_fixed_points(
        self,
        equations: MatrixEquations,
        t: float,
        perturbation: float,
        accuracy: QuadratureAccuracy,
        previous: dict[int, MatrixState],
    ) -> tuple[dict[int, MatrixState], dict[int, str]]:
        """Return the fixed points at `t` by branch, starting from `previous`, and their stability."""
        if t == 0 or equations.is_constant:
            zero = np.zeros((equations.dimension, equations.dimension))
            return {0: equations.find_fixed_point(zero, t * perturbation, accuracy)}, {0: "stable"}
        branches = self._get_branches(self._get_curve(equations), _BRANCH_ACCURACY)
        indices, states, stability = branches.list_branches(t), {}, {}
        if math.isclose(t, branches.instability, rel_tol=_MARGINAL_TOLERANCE):
            if not math.isclose(t, Fraction(t).limit_denominator(_MAX_MARGINAL_DENOMINATOR), rel_tol=1e-15):
                raise PrecisionError(
                    f"{equations.varied} = {t!r} is too close to the instability for float64"
                )
            indices, stability[_UNINFORMATIVE] = [k for k in indices if k > 1], "marginal"
        elif 0 < branches.instability < t:
            stability[_UNINFORMATIVE] = "unstable"
        if stability:
            states[_UNINFORMATIVE] = branches.evaluate_uninformative_point(t * perturbation, accuracy)
        for k in indices:
            guess = previous[k].snr if k in previous else None
            states[k] = branches.find_fixed_point(k, t * perturbation, accuracy, guess)
            stability[k] = "stable" if branches.curve.is_stable[k] else "unstable"
        return states, stability

    def _rank_fixed_points(
        self,
        equations: MatrixEquations,
        states: dict[int, MatrixState],
        stability: dict[int, str],
        digits: int,
    ) -> _PointSolution:
        order = sorted(states, key=lambda k: np.trace(states[k].snr))
        attracting = [k for k in order if stability[k] != "unstable"]
        if not attracting:
            raise PrecisionError("found no stable matrix fixed point")
        best, amp = max(attracting, key=lambda k: states[k].free_energy), attracting[0]
        maximisers = [
            k
            for k in attracting
            if (states[best].free_energy - states[k].free_energy) * 10 ** (digits - 1)
            <= abs(states[best].rate - states[k].rate)
        ]
        points = {
            k: {
                name: channel.overlap
                for name, channel in zip(self._overlap_names, states[k].channels, strict=True)
            }
            | {"free_energy": states[k].free_energy, "stability": stability[k]}
            for k in order
        }
        is_uninformed = not states[best].snr.any() or (
            equations.uninformed_signal is not None
            and (
                equations.is_constant
                or best == _UNINFORMATIVE
                or (best == 0 and _UNINFORMATIVE not in states)
            )
        )
        fields = {name: x for name, x in points[best].items() if name != "stability"}
        fields |= self._compute_errors(*equations.get_parameters(states[best].t), states[best], states[amp])
        fields["phase"] = "impossible" if is_uninformed else "easy" if best == amp else "hard"
        return _PointSolution(fields | {"tie": len(maximisers) > 1}, points, maximisers, amp)

    def _compute_errors(self, lam: float, alpha: float, best: MatrixState, amp: MatrixState) -> _Fields:
        components = predict_row_pca(self._signals, lam, alpha)
        accuracies = {
            "mmse": [EstimatorAccuracy(channel.overlap, channel.mmse) for channel in best.channels],
            "amp_mse": [EstimatorAccuracy(channel.overlap, channel.mmse) for channel in amp.channels],
            "pca_mse": [components.get_accuracy(k) for k in range(len(self._signals))],
        }
        u, v = best.channels[0], best.channels[-1]
        coupling = lam * compute_inner_product(u.mmse, v.mmse)
        if len(self._signals) == 1:
            information, factors = u.mutual_information + coupling / 4, {"": (0, 0)}
        else:
            information = u.mutual_information + alpha * (v.mutual_information + coupling / 2)
            factors = {"": (0, 1), "_u": (0, 0), "_v": (1, 1)}
        return {"mutual_information": information} | {
            name + suffix: compute_row_product_error(pair[first], pair[second])
            for name, pair in accuracies.items()
            for suffix, (first, second) in factors.items()
        }
