"""Thresholds across a family of priors, and the points at which a transition changes its order."""

from collections.abc import Callable
from dataclasses import dataclass

import mpmath
import numpy as np
import sympy
lazy from numpy.typing import ArrayLike
lazy from scipy.optimize import brentq, minimize_scalar

from derive.asymptotics.curve_scan import scan_curve
from derive.asymptotics.equations import FixedPointEquations
from derive.asymptotics.solutions import SWEEP_DIGITS
from derive.asymptotics.solver import Solver
from derive.asymptotics.spiked_models import SpikedModel, SpikedWigner, SpikedWishart
from derive.asymptotics.thresholds import THRESHOLD_KINDS, Threshold
from derive.errors import InputError
from derive.exact import to_exact
from derive.flint_precision import synchronized
from derive.priors import Mixture, Prior
from derive.scalar_channel.balls import (
    Array,
    InsufficientPrecisionError,
    refine_until_certain,
    round_to_mpf,
    to_ball,
)
from derive.scalar_channel.input_validation import ExactInput, validate_digits, validate_real_array
from derive.scalar_channel.mixture_input import MixtureFamilyInput
from derive.scalar_channel.number_backends import Float64Backend
from derive.scalar_channel.result_display import ResultDisplay

type PriorFamily = Callable[[sympy.Expr], Prior]
type ModelFactory = Callable[[Prior], SpikedModel]

MAX_PRIORS = 10_000
_BATCH_SIZE = 200
_FAMILY_PARAMETER = sympy.Symbol("family_parameter", positive=True)  # lambdify is slow on a Dummy
_TRICRITICAL_GUARD_DIGITS = 50
_CRITICAL_STABILITY_TOLERANCE = 1e-9


@dataclass(frozen=True, repr=False, eq=False)
class PhaseDiagram(ResultDisplay):
    """For each kind of threshold, a float64 array over `values`: the least of that kind, or NaN if none."""

    values: Array
    parameter: str  # the name of the parameter that the thresholds are values of
    thresholds: tuple[tuple[Threshold, ...], ...]  # all the thresholds, for each of `values`
    dynamic: Array
    information: Array
    jump: Array
    instability: Array
    algorithmic: Array
    digits: int = SWEEP_DIGITS

    displayed_fields = ("values", *THRESHOLD_KINDS)


@synchronized
def phase_diagram(
    family: PriorFamily, values: ArrayLike, model: ModelFactory = SpikedWigner, **fixed: ExactInput
) -> PhaseDiagram:
    """Return the thresholds of `model(family(value))` for each value.

    `fixed` is as for the model's `thresholds`.

    >>> from derive.priors import two_point
    >>> phase_diagram(two_point, [0.05, 0.3]).information.round(6)
    array([0.600053, 1.      ])
    """
    array = validate_real_array(values, "the values of a phase diagram")
    if array.ndim != 1 or not 0 < len(array) <= MAX_PRIORS:
        raise InputError(f"a phase diagram needs a flat array of 1 to {MAX_PRIORS} values")

    def find_single_thresholds(value: float) -> list[Threshold]:
        member = model(family(to_exact(value)))
        if member.rows:
            return [Threshold(kind, float(x)) for kind, x in member.thresholds(**fixed, digits=SWEEP_DIGITS)]
        solver = Solver(_build_equations(member, fixed))
        return solver.find_float_thresholds()[0] or [
            Threshold(kind, float(precise)) for kind, precise in solver.find_thresholds(SWEEP_DIGITS + 2)
        ]

    first = model(family(to_exact(array.min())))
    parameter = (
        first.thresholds(**fixed, digits=1).parameter if first.rows else _build_equations(first, fixed).varied
    )
    family(to_exact(array.max()))  # raises the family's own error for a value out of range
    batched: dict[int, list[Threshold] | None] = {}
    for rows, solver in [] if first.rows else _create_batch_solvers(family, array, model, fixed):
        batched.update(zip(rows.tolist(), solver.find_float_thresholds(), strict=True))
    all_thresholds = tuple(
        tuple(batched.get(row) or find_single_thresholds(value)) for row, value in enumerate(array)
    )
    least_by_kind = (
        np.array(
            [next((entry.value for entry in row if entry.kind == kind), np.nan) for row in all_thresholds]
        )
        for kind in THRESHOLD_KINDS
    )
    dynamic, information, jump, instability, algorithmic = least_by_kind
    return PhaseDiagram(
        array, parameter, all_thresholds, dynamic, information, jump, instability, algorithmic
    )


def _build_equations(model: SpikedModel, fixed: dict[str, ExactInput]) -> FixedPointEquations:
    return model._build_equations(model._input, **fixed)


def _create_batch_solvers(
    family: PriorFamily, values: Array, model: ModelFactory, fixed: dict[str, ExactInput]
) -> list[tuple[Array, Solver]]:
    """Return pairs of indices into `values` and a solver for all of them, if `family` accepts a symbol."""
    try:
        prior = family(_FAMILY_PARAMETER)
    except TypeError, InputError:  # `family` compares or converts its argument
        return []
    symbolic_model = model(prior)
    is_v_symbolic = isinstance(symbolic_model, SpikedWishart) and symbolic_model.prior_v.free_symbols
    if not isinstance(prior, Mixture) or prior.free_symbols != {_FAMILY_PARAMETER} or is_v_symbolic:
        return []
    distribution = MixtureFamilyInput(prior, _FAMILY_PARAMETER, values)
    regular_rows = np.flatnonzero(distribution.is_regular)
    batches = np.split(regular_rows, range(_BATCH_SIZE, len(regular_rows), _BATCH_SIZE))
    return [
        (rows, Solver(symbolic_model._build_equations(distribution.select_members(rows), **fixed)))
        for rows in batches
        if len(rows) > 1
    ]


@synchronized
def tricritical_point(
    family: PriorFamily,
    between: tuple[ExactInput, ExactInput],
    model: ModelFactory = SpikedWigner,
    *,
    digits: int | None = None,
    **fixed: ExactInput,
) -> mpmath.mpf:
    """Find the parameter of `family`, in the interval `between`, at which the instability becomes
    first-order.

    For the spiked Wigner model this is the solution of E[X^3]^2 = 2 E[X^2]^3.
    """
    target_digits = validate_digits(digits)
    ends = sorted(to_exact(end, "an end of the interval") for end in between)

    def get_initial_slope(value: sympy.Expr) -> sympy.Expr:
        equations = _build_equations(model(family(value)), fixed)
        if equations.origin is None or not equations.origin.is_finite:
            raise InputError("a tricritical point needs centred priors and a matrix model")
        return equations.initial_stability_slope

    def compute_at_precision(working_digits: int, is_last_attempt: bool) -> mpmath.mpf:
        context = mpmath.mp.clone()
        context.dps = working_digits

        def convert_to_context(value: sympy.Expr) -> mpmath.mpf:
            return context.mpf(value.evalf(working_digits)._to_mpmath(context.prec)._mpf_)

        root = to_exact(
            context.findroot(
                lambda x: convert_to_context(get_initial_slope(to_exact(x))),
                [convert_to_context(end) for end in ends],
                solver="ridder",
                verify=False,
                maxsteps=200,
            )
        )
        margin = abs(root) / 10 ** (target_digits + 4)
        if not to_ball(get_initial_slope(root - margin)) * to_ball(get_initial_slope(root + margin)) < 0:
            raise InsufficientPrecisionError
        return round_to_mpf(to_ball(root), target_digits)

    if not (get_initial_slope(ends[0]) * get_initial_slope(ends[1])).is_negative:
        raise InputError(
            f"the transition has the same order at {ends[0]} and at {ends[1]}; try another interval"
        )
    return refine_until_certain(
        compute_at_precision, target_digits, "the tricritical point", _TRICRITICAL_GUARD_DIGITS
    )


@synchronized
def critical_point(
    family: PriorFamily,
    between: tuple[ExactInput, ExactInput],
    model: ModelFactory = SpikedWigner,
    **fixed: ExactInput,
) -> float:
    """Find, to about 10 digits, the parameter of `family` at which a jump between two positive overlaps
    closes.

    There the dynamic and algorithmic thresholds meet, at a stationary inflection of the curve of fixed
    points.
    """

    def find_min_stability(value: float) -> float:
        """Return the least interior local minimum of the stability, or 1 if there is none."""
        equations = _build_equations(model(family(to_exact(value))), fixed)
        scan = scan_curve(equations, use_balls=False)
        g, stability = scan.g, scan.stability
        minima = np.flatnonzero((stability[1:-1] < stability[:-2]) & (stability[1:-1] < stability[2:]))
        if not len(minima):
            return 1.0
        left = minima[stability[minima + 1].argmin()]

        def evaluate_stability(factor: float) -> float:
            point = equations.evaluate_curve(Float64Backend(), np.array([factor * g[left]]), np.zeros(1, int))
            return float(point.stability[0])

        bounds = 1, g[left + 2] / g[left]
        return float(minimize_scalar(evaluate_stability, bounds=bounds, options={"xatol": 1e-9}).fun)

    ends = sorted(float(to_exact(end, "an end of the interval")) for end in between)
    if find_min_stability(ends[0]) * find_min_stability(ends[1]) < 0:
        root = float(brentq(find_min_stability, *ends, xtol=1e-300, rtol=1e-13))
        if abs(find_min_stability(root)) < _CRITICAL_STABILITY_TOLERANCE:
            return root
    raise InputError(f"no jump closes between {ends[0]} and {ends[1]}; try another interval")
