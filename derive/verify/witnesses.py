"""Confirms a suspected difference: by a finer measurement, then by a second quadrature rule."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

from derive.expressions import find_instances
from derive.expressions.computed import Computed
from derive.expressions.extrema import Extremum
from derive.expressions.node import format_for_message
from derive.numeric.instances import Instance
from derive.numeric.precision import FLOAT64, Precision
from derive.verify import tuning
from derive.verify.comparator import NumericComparator
from derive.verify.differences import NumericDifference, Sides
from derive.verify.measurements import format_instance


class WitnessResult(NamedTuple):
    """A confirmed difference; or why one could be neither confirmed nor dismissed; or neither."""

    witness: NumericDifference | None = None
    inconclusive_reason: str = ""


# The short and the full search of one link meet the same violations. An entry expires with its comparator.
_RESULTS = WeakKeyDictionary[NumericComparator, dict[tuple[Sides, Instance, int], WitnessResult]]()


def find_witness(
    comparator: NumericComparator, sides: Sides, instance: Instance, digits: int = tuning.WITNESS_DIGITS
) -> WitnessResult:
    """Measure `sides` on `instance` again, at `digits` if that is affordable, and confirm the difference."""
    results, key = _RESULTS.setdefault(comparator, {}), (sides, instance, digits)
    if key not in results:
        results[key] = _measure_witness(comparator, sides, instance, digits)
    return results[key]


def _measure_witness(
    comparator: NumericComparator, sides: Sides, instance: Instance, digits: int
) -> WitnessResult:
    if comparator.space.is_excluded_exactly(instance):
        return WitnessResult()
    # A huge parameter shortens the scale on which a function varies, below any step that floats allow.
    magnitude = sum(math.log10(abs(value)) for _, value in instance.parameters if abs(value) > 1)
    program = comparator.programs.compile_sides(sides, instance)
    is_steep = program.derivative_order > 0 and magnitude > tuning.MAX_PLAIN_MAGNITUDE
    digits += 2 * math.ceil(magnitude) if is_steep else 0
    allows_floats = not is_steep and comparator.space.get_amplitude(instance) <= tuning.MAX_FLOAT_AMPLITUDE
    is_optional = allows_floats and digits <= tuning.WITNESS_DIGITS
    max_work = tuning.CHEAP_PRECISE_WITNESS_BUDGET if is_optional else tuning.PRECISE_WITNESS_BUDGET
    work = comparator.costs.estimate_work(sides, instance, digits, tuning.ROUGH_DIGITS)
    precisions: list[Precision] = [digits] if work <= max_work else []
    precisions += [FLOAT64] if allows_floats else []
    if not precisions and not is_steep:
        reason = "float64 finds it false at a strong signal, where more digits cost too much to confirm it"
        return WitnessResult(inconclusive_reason=reason)
    needs_resolution = digits > tuning.WITNESS_DIGITS and not is_steep
    start_digits = digits - tuning.RESOLUTION_DIGITS if needs_resolution else tuning.ROUGH_DIGITS
    for precision in precisions:
        goal_digits = tuning.FLOAT_WITNESS_DIGITS if precision is FLOAT64 else digits
        budget = tuning.WITNESS_BUDGET
        if not allows_floats:
            work = comparator.costs.estimate_work(sides, instance, precision, start_digits)
            budget = min(budget, tuning.WITNESS_BASE_BUDGET + tuning.WITNESS_REFINEMENT_FACTOR * work)
        for difference in comparator.measure_differences(
            sides, [instance], precision, goal_digits, budget, until_stable=True, start_digits=start_digits
        ):
            if difference.is_stable or difference.exceeds_error(tuning.SINGLE_ORDER_MARGIN):
                return _confirm_difference(difference, allows_floats)
            if difference.digits >= goal_digits:
                return WitnessResult()
    return WitnessResult()


def _confirm_difference(difference: NumericDifference, allows_floats: bool) -> WitnessResult:
    """Evaluate the instance of `difference` by the second rule, which also certifies extrema if it can."""
    location, program = format_instance(difference.instance), difference.program
    method, budget = difference.method, tuning.CONFIRMATION_BUDGET
    # Across a kink the second rule needs high orders, and float64 reaches them at a fraction of the cost.
    if allows_floats and not difference.is_float and program.kinks.is_erratic and _suits_floats(difference):
        budget *= program.estimate_cost(method.order, FLOAT64) / program.estimate_cost(
            method.order, method.precision
        )
        method = program.get_method(method.order, FLOAT64)
    readings = program.confirm(difference.instance, method, budget)
    if readings is None:
        return WitnessResult(
            None, f"the sides differ{location}, but a second rule costs too much to confirm it"
        )
    second = replace(difference, left=readings[0], right=readings[1])
    is_significant = second.exceeds_error(tuning.CONFIRMATION_MARGIN)
    is_certified = second.has_certain_sign and not difference.has_certain_sign
    if is_significant and is_certified:
        return WitnessResult(second)
    if not is_significant or abs(second.value / difference.value - 1) > tuning.MAX_RULE_DISCREPANCY:
        return WitnessResult(None, f"one quadrature rule finds a difference{location}, and a second does not")
    if not difference.has_certain_sign:
        reason = (
            f"the sides differ{location}, but an extremum was only scanned, and its true value may differ"
        )
        return WitnessResult(None, reason)
    return WitnessResult(difference)


def _suits_floats(difference: NumericDifference) -> bool:
    """Whether `difference` is far above the rounding error that float64 would have."""
    magnitude = difference.left.magnitude + difference.right.magnitude
    is_plain = not difference.program.derivative_order and difference.has_certain_sign
    return is_plain and bool(abs(difference.value) > tuning.MIN_FLOAT_CONFIRMATION * max(magnitude, 1))


def explain_undefined_instance(
    comparator: NumericComparator, sides: Sides, differences: Iterable[NumericDifference]
) -> str:
    """Say where a side has no finite real value, if multiple precision shows that float64 did not overflow.

    A scanned extremum or a library routine may have no value where the quantity has one, so it is exempt.
    """
    instances = [difference.instance for difference in differences if not difference.is_finite]
    if not instances or find_instances(comparator.space.root, Extremum | Computed):
        return ""
    instance = min(instances, key=_measure_extremeness)
    if _measure_extremeness(instance) > tuning.MAX_PLAIN_MAGNITUDE:  # even MPFR may overflow there
        return ""
    repeated = comparator.measure_differences(
        sides, [instance], tuning.TIE_DIGITS, tuning.ROUGH_DIGITS, tuning.TIE_BUDGET
    )
    if all(abs(side.value) < math.inf for each in repeated for side in (each.left, each.right)):
        return ""
    return f"a side has no finite real value{format_instance(instance)}"


def _measure_extremeness(instance: Instance) -> float:
    """The largest |log10| of a size or a nonzero parameter of `instance`."""
    values = (value for _, value in (*instance.sizes, *instance.parameters) if value)
    return max((abs(math.log10(max(abs(float(value)), 1e-300))) for value in values), default=0.0)


def explain_unreached_kinks(differences: Iterable[NumericDifference]) -> str:
    """Name a kink in an integration variable of which every evaluation met only one case, if there is one."""
    programs = {difference.program for difference in differences}
    cases = set().union(*(program.cases for program in programs))
    kinks = {kink for program in programs for kink in program.unreached_kinks}
    names = sorted(format_for_message(kink) for kink in kinks if not {(kink, 1), (kink, -1)} <= cases)
    return f"quadrature never reached the other case of {names[0]}" if names else ""
