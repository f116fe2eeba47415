"""The verdict on an equality that has no proof."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, permutations, product
from typing import NamedTuple

import mpmath
import sympy
from sympy import Symbol

from derive.calculus import Comparison
from derive.claims import Finding, Link, Measurement, Verdict
from derive.errors import Unsupported
from derive.numeric.instances import GENERIC_ATOMS, ONE_ATOM, TWO_ATOMS, Instance
from derive.numeric.precision import FLOAT64, Precision
from derive.verify import instance_selection, tuning
from derive.verify.comparator import NumericComparator
from derive.verify.cross_check import expand_samples, measure_equality
from derive.verify.differences import NumericDifference, Sides
from derive.verify.expression_analysis import find_last_critical_size
from derive.verify.instance_selection import Batch, select_instance
from derive.verify.instance_space import InstanceSpace, Sizes
from derive.verify.measurements import describe_difference
from derive.verify.sampled_witness import find_sampled_witness
from derive.verify.special_values import generate_special_batches
from derive.verify.witnesses import (
    WitnessResult,
    explain_undefined_instance,
    explain_unreached_kinks,
    find_witness,
)

_MAX_SUSPECTS = 2  # of one batch


class _Trial(NamedTuple):
    batch: Batch
    precision: Precision = FLOAT64


class _Suspect(NamedTuple):
    """An instance on which the sides seem to differ, and the digits needed to see it."""

    instance: Instance
    digits: int


def compare_numerically(
    link: Link, comparator: NumericComparator, comparison: Comparison | None, is_analytic: bool
) -> Finding:
    """`refuted` with a witness. Agreement counts only if the instances could have exposed the residual.

    It is then `checked` if the sides are analytic on their domain, and otherwise `evidence`.
    """
    sides, residual = (link.left, link.right), _get_residual_sides(comparison)
    required_sizes = _compute_required_sizes(link, comparator.space, comparison)
    measured: list[NumericDifference] = []
    agreed: list[NumericDifference] = []
    reasons = []
    if comparison and comparison.exceeds_term_limit:
        reasons.append("there is no proof, and the residual is too long to test")
    for batch, precision in _generate_trials(comparator, sides, required_sizes, is_analytic):
        differences = measure_equality(comparator, sides, batch, precision)
        measured += differences
        digits = max(tuning.WITNESS_DIGITS, 0 if precision is FLOAT64 else precision)
        suspects = [_Suspect(each.instance, digits) for each in differences if each.is_significant]
        # The residual shows differences that are too small to see; single instances are enough for that.
        is_single = precision is FLOAT64 and len(batch) <= tuning.POINTWISE_SAMPLE_COUNT
        tests_residual = is_single and not suspects
        remainders = (
            measure_equality(comparator, residual, batch, FLOAT64) if residual and tests_residual else []
        )
        suspects += [_build_residual_suspect(each, differences) for each in remainders if each.is_significant]
        for suspect in suspects[:_MAX_SUSPECTS]:
            witness, reason = _examine_suspect(comparator, sides, residual, suspect, bool(remainders))
            if witness:
                return Finding(Verdict.REFUTED, link, witness=witness)
            reasons += [reason] if reason else []
        if len(reasons) > tuning.MAX_UNCONFIRMED_VIOLATIONS:
            break
        if not suspects and all(each.digits >= tuning.ROUGH_DIGITS for each in remainders):
            agreed += [each for each in differences if each.digits >= tuning.BATCH_DIGITS]
    reasons.append(explain_undefined_instance(comparator, sides, measured))
    reasons.append(_explain_weak_agreement(comparator.space, agreed, required_sizes))
    finding = _summarize_agreement(link, agreed, next(filter(None, reasons), ""), is_analytic)
    larger = [comparator.space.base_sizes | {n: size} for n, size in required_sizes.items()]
    if finding.verdict.fails and residual and (witness := find_sampled_witness(comparator, sides, larger)):
        return Finding(Verdict.REFUTED, link, witness=witness)
    return finding


def _examine_suspect(
    comparator: NumericComparator, sides: Sides, residual: Sides | None, suspect: _Suspect, is_residual: bool
) -> tuple[Measurement | None, str]:
    """A witness, or else why `suspect` leaves the equality in doubt, if it does."""
    instance = suspect.instance
    if (
        residual
        and comparator.programs.compile_sides(sides, instance).dimension >= tuning.MIN_SAMPLED_DIMENSION
    ):
        sizes = comparator.space.get_sizes(instance)
        if sampled := find_sampled_witness(comparator, sides, [sizes]):
            return sampled, ""
    witness, reason = _find_affordable_witness(comparator, sides, suspect)
    if not witness and is_residual and residual and find_witness(comparator, residual, instance).witness:
        witness = _find_stronger_witness(comparator, sides, instance)
        reason = "the residual does not vanish, but is too small beside the two sides for a witness"
    return (describe_difference(witness), "") if witness else (None, reason)


def _explain_weak_agreement(space: InstanceSpace, agreed: Sequence[NumericDifference], sizes: Sizes) -> str:
    """Why `agreed` could have missed a true difference; empty if it could not."""
    precise = [each for each in agreed if not each.is_float]
    if min((each.digits for each in precise), default=0) < tuning.MIN_CHECKED_DIGITS:
        return f"there is no proof, and quadrature could not reach {tuning.MIN_CHECKED_DIGITS} digits"
    if any(
        each.digits < instance_selection.compute_required_digits(space, each.instance) for each in precise
    ):
        return "there is no proof, and at so strong a signal a difference may be too small to compute"
    for n, size in sizes.items():
        if all(dict(each.instance.sizes)[n] < size for each in agreed if not each.instance.is_degenerate):
            return f"there is no proof, and it may fail only from {n} = {size}, too large to compute"
    measured_sizes = [dict(each.instance.sizes) for each in agreed]
    for larger, smaller in permutations(space.sizes, 2):
        unequal = space.base_sizes | {larger: max(space.base_sizes[larger], space.base_sizes[smaller] + 1)}
        if space.is_allowed(unequal) and all(each[larger] <= each[smaller] for each in measured_sizes):
            return f"there is no proof, and no instance with {larger} > {smaller} could be computed"
    return ""


def _summarize_agreement(
    link: Link, agreed: Sequence[NumericDifference], inconclusive_reason: str, is_analytic: bool
) -> Finding:
    by_size = {(each.instance.sizes, each.is_float): each for each in reversed(agreed)}
    measurements = tuple(map(describe_difference, sorted(by_size.values(), key=lambda each: -each.digits)))
    if inconclusive_reason:
        return Finding(Verdict.UNDECIDED, link, inconclusive_reason, measurements=measurements)
    digits = min(each.digits for each in agreed if not each.is_float)
    caveat = explain_unreached_kinks(agreed)
    if not caveat and any(
        not each.has_certain_sign or not each.swap_sides().has_certain_sign for each in agreed
    ):
        caveat = "an extremum was only scanned"
    if not caveat and not is_analytic:
        caveat = "a side is not analytic, so it may differ elsewhere"
    reason = f"agrees on {len(agreed)} instances" + (caveat and f", but {caveat}")
    verdict = Verdict.EVIDENCE if caveat else Verdict.CHECKED
    return Finding(verdict, link, reason, digits, measurements=measurements, needs_acceptance=bool(caveat))


def _get_residual_sides(comparison: Comparison | None) -> Sides | None:
    with suppress(Unsupported):
        if comparison is not None:
            return comparison.get_residual(), sympy.S.Zero
    return None


def _compute_required_sizes(
    link: Link, space: InstanceSpace, comparison: Comparison | None
) -> dict[Symbol, int]:
    """Sizes past every root of a coefficient, above their degree, and at least the sites of each term."""
    coefficients = comparison.coefficients if comparison and space.sizes else []
    polynomials = [part for coefficient in coefficients for part in coefficient.as_numer_denom()]
    required_sizes = {}
    for n, base in space.base_sizes.items():
        degree = max((sympy.degree(part, n) for part in polynomials if part.is_polynomial(n)), default=0)
        last_root = find_last_critical_size([link.left, link.right, *coefficients], n)
        target = int(max(base + 1, last_root + 1, degree + 1, comparison.max_site_count if comparison else 0))
        candidates = range(base, target + 1)[-50:]
        required_sizes[n] = max(
            (k for k in candidates if space.is_allowed(space.base_sizes | {n: k})), default=base
        )
    return required_sizes


def _generate_trials(
    comparator: NumericComparator, sides: Sides, required_sizes: Sizes, is_analytic: bool
) -> Iterator[_Trial]:
    """Batches with their precision, those that give the most readable witness first."""
    space = comparator.space
    readable = {n: max(size, 2) + (k == 1) for k, (n, size) in enumerate(space.base_sizes.items())}
    for sizes in (readable, space.base_sizes):
        if instance := select_instance(
            comparator, sides, sizes, tuning.SMALL_INSTANCE_BUDGET, [GENERIC_ATOMS]
        ):
            yield _Trial(expand_samples(comparator, sides, instance))
    instance, digits = instance_selection.select_precise_instance(comparator, sides)
    yield _Trial(expand_samples(comparator, sides, instance), digits)
    largest, tried = max(required_sizes.values(), default=0), []
    for size in sorted({1, 2, 3, *range(largest + 1)[-8:]} - {0}):
        for sizes in instance_selection.list_single_size_changes(space, size):
            is_required = any(
                sizes[n] == size and (size == required or size <= min(3, required))
                for n, required in required_sizes.items()
            )
            budget = tuning.PRECISE_WITNESS_BUDGET if is_required else tuning.FLOAT_BUDGET
            if instance := select_instance(comparator, sides, sizes, seed=size) or select_instance(
                comparator, sides, sizes, budget, [TWO_ATOMS, ONE_ATOM], size
            ):
                tried.append(instance)
                yield _Trial(expand_samples(comparator, sides, instance))
    budget = tuning.PRECISE_WITNESS_BUDGET
    for instance in instance_selection.generate_extra_instances(comparator, sides, tried, budget):
        yield _Trial(expand_samples(comparator, sides, instance))
    max_amplitude = tuning.MAX_EQUALITY_AMPLITUDE
    yield from map(
        _Trial,
        instance_selection.generate_varied_batches(comparator, sides, tuning.FLOAT_BUDGET, max_amplitude),
    )
    if not is_analytic:
        yield from map(_Trial, generate_special_batches(comparator, sides))


def _build_residual_suspect(
    residual: NumericDifference, differences: Sequence[NumericDifference]
) -> _Suspect:
    scales = [
        each.reference_scale for each in differences if each.instance == residual.instance and each.is_finite
    ]
    digits = int(mpmath.log10(max(scales, default=1) / abs(residual.value) + 1)) + tuning.RESOLUTION_DIGITS
    return _Suspect(residual.instance, max(tuning.WITNESS_DIGITS, digits))


def _find_affordable_witness(comparator: NumericComparator, sides: Sides, suspect: _Suspect) -> WitnessResult:
    """On the instance of `suspect`; or, if that needs too many digits, at its sizes with weaker noise."""
    space, (instance, digits) = comparator.space, suspect
    is_subtle = digits > tuning.WITNESS_DIGITS
    first = WitnessResult() if is_subtle else find_witness(comparator, sides, instance)
    if first.witness or digits > tuning.MAX_WITNESS_DIGITS:
        return first
    choices = product(enumerate(tuning.WEAKER_WITNESS_AMPLITUDES, 1), (GENERIC_ATOMS, TWO_ATOMS))
    sizes = space.get_sizes(instance)
    weaker = ((step, space.get_typical_instance(sizes, atoms, a)) for (step, a), atoms in choices)
    with suppress(Unsupported):
        for step, candidate in chain([(0, instance)] * is_subtle, weaker):
            goal = digits + (4 * step if is_subtle else 1)
            if comparator.costs.estimate_work(sides, candidate, goal, goal) <= tuning.WEAK_WITNESS_BUDGET:
                witness, reason = find_witness(comparator, sides, candidate, goal)
                return WitnessResult(witness, first.inconclusive_reason or reason)
    return first


def _find_stronger_witness(
    comparator: NumericComparator, sides: Sides, instance: Instance
) -> NumericDifference | None:
    """A residual of high order in the signal grows faster with it than the errors of float64 do."""
    space, sizes = comparator.space, comparator.space.get_sizes(instance)
    for amplitude in tuning.STRONGER_WITNESS_AMPLITUDES if space.amplitude_parameters else ():
        positions = instance_selection.solve_for_amplitude(space, sizes, TWO_ATOMS, amplitude)
        stronger = space.build_instance(sizes, TWO_ATOMS, positions, instance.seed)
        if stronger and (witness := find_witness(comparator, sides, stronger).witness):
            return witness
    return None
