"""Monte Carlo estimates of an inequality beyond the reach of quadrature: strong signals, larger sizes.

They are too coarse to refute, since rare draws may carry a mean. They can only make a verdict `undecided`.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from sympy import Add, Expr, Symbol, Tuple

from derive.errors import Unsupported
from derive.expressions import LogZ, find_instances
from derive.numeric.instances import NEAR_UNIFORM_ATOMS, TWO_ATOMS, Instance
from derive.numeric.sampling import Estimate, SampledProgram
from derive.verify import trends, tuning
from derive.verify.comparator import NumericComparator
from derive.verify.differences import Sides
from derive.verify.expression_analysis import count_indices, count_states
from derive.verify.instance_selection import list_size_groups, solve_for_amplitude
from derive.verify.instance_space import InstanceSpace, Sizes
from derive.verify.measurements import format_instance


class _SignedSums(NamedTuple):
    """The sum of the positive terms of a difference on one instance, and the magnitude of the others."""

    instance: Instance
    positive: float
    negative: float
    relative_error: float  # of their ratio

    @property
    def log_ratio(self) -> float:
        return math.log(self.negative / self.positive)

    @property
    def tolerance(self) -> float:
        return tuning.SCREENING_STANDARD_ERRORS * self.relative_error + tuning.SCREENING_TOLERANCE

    @property
    def is_violation(self) -> bool:
        return self.log_ratio > self.tolerance


class ScreeningWarning(NamedTuple):
    reason: str
    instance: Instance  # the nearest to a violation


def screen_inequality(comparator: NumericComparator, sides: Sides) -> ScreeningWarning | None:
    """A reason to expect that the first side falls below the second, where the search could not go."""
    space, program = comparator.space, comparator.compile_base_program(sides)
    terms = Add.make_args(sides[0] - sides[1]) if 0 in sides else (sides[0], -sides[1])
    if program.is_random or not (program.dimension or (space.has_noise and space.sizes)):
        return None
    if not space.sizes:
        return _screen_strong_signals(space, terms) if space.amplitude_parameters else None
    warnings = (_screen_sizes(space, terms, sizes) for sizes in _generate_size_sequences(space, sides))
    return next(filter(None, warnings), None)


def _estimate_sums(
    space: InstanceSpace, terms: Sequence[Expr], instance: Instance | None
) -> _SignedSums | None:
    """None unless both sums are accurate: an inaccurate one may depend on rare draws."""
    if instance is None:
        return None
    with suppress(Unsupported):
        for estimates, max_error in _generate_estimates(space, terms, instance):
            groups = [e for e in estimates if e.value > 0], [e for e in estimates if e.value <= 0]
            sums = [abs(sum(e.value for e in group)) for group in groups]
            errors = [sum(e.standard_error + e.error for e in group) for group in groups]
            if all(error < total * max_error for error, total in zip(errors, sums, strict=True)):
                return _SignedSums(instance, sums[0], sums[1], errors[0] / sums[0] + errors[1] / sums[1])
    return None


def _generate_estimates(
    space: InstanceSpace, terms: Sequence[Expr], instance: Instance
) -> Iterator[tuple[list[Estimate], float]]:
    """Estimates of rising cost, each with the relative error that is accepted of it."""
    state_count = count_states(space, space.get_sizes(instance), TWO_ATOMS)
    for element_count, max_error in tuning.SCREENING_ATTEMPTS[: None if instance.sizes else 1]:
        program = SampledProgram(terms, instance, int(element_count / max(state_count, 64)))
        yield program.compute_estimates(tuning.SCREENING_TOLERANCE, tuning.MAX_SCREENING_ELEMENTS), max_error
    # Log Z varies with the planted signal by far more than the information that is left of it.
    if (
        instance.sizes
        and any(signal.is_planted for signal in space.signals)
        and find_instances(Tuple(*terms), LogZ)
    ):
        element_count, max_error = tuning.NOISE_SCREENING_ATTEMPT
        program = SampledProgram(
            terms, instance, max(int(element_count / state_count**2), 1), only_noise=True
        )
        yield (
            program.compute_estimates(tuning.SCREENING_TOLERANCE, tuning.MAX_SCREENING_STATE_PAIRS),
            max_error,
        )


def _report_violation(instance: Instance) -> ScreeningWarning:
    reason = f"a rough estimate finds it false{format_instance(instance)}, where quadrature cannot confirm it"
    return ScreeningWarning(reason, instance)


def _screen_strong_signals(space: InstanceSpace, terms: Sequence[Expr]) -> ScreeningWarning | None:
    amplitude, history = tuning.STRONG_SIGNAL_AMPLITUDE, list[_SignedSums]()
    for step in range(tuning.STRONG_SIGNAL_STEPS):
        positions = solve_for_amplitude(space, {}, NEAR_UNIFORM_ATOMS, amplitude, offset=step * math.log(4))
        instance = space.build_instance({}, NEAR_UNIFORM_ATOMS, positions)
        if not instance or space.get_amplitude(instance) < amplitude * 1.5 ** (step - 1):
            return None  # the ranges of the parameters keep the signal weak
        if (sums := _estimate_sums(space, terms, instance)) is None:
            break
        if sums.is_violation:
            return _report_violation(instance)
        history.append(sums)
    if len(history) >= 3 and _is_closing_steadily(history[-3:]):
        reason = "it holds so far, but the gap closes steadily as the signal grows"
        return ScreeningWarning(reason, history[-1].instance)
    return None


def _is_closing_steadily(history: list[_SignedSums]) -> bool:
    """Whether the difference falls by equal steps, as a logarithm does; or the log ratio rises so."""
    differences = [sums.negative - sums.positive for sums in history]
    for values, scale in (differences, history[-1].positive), ([sums.log_ratio for sums in history], 1):
        early, late = (after - before for before, after in pairwise(values))
        if min(early, late) > scale * history[-1].tolerance and late > 0.9 * early:
            return True
    return False


def _generate_size_sequences(space: InstanceSpace, sides: Sides) -> Iterator[list[Sizes]]:
    """Three rising sizes, as far apart as is affordable: for each size alone, and for all together."""
    base, index_count = space.base_sizes, max(map(count_indices, sides))

    def raise_sizes(group: list[Symbol], size: int) -> Sizes:
        return base | {n: max(size, base[n]) for n in group}

    for group in list_size_groups(space):
        min_size = max(base[n] for n in group)
        for largest in range(tuning.MAX_SCREENING_SIZE, min_size + 1, -1):
            state_count = count_states(space, raise_sizes(group, largest), TWO_ATOMS)
            if (
                largest**index_count <= tuning.MAX_SCREENING_SUMMANDS
                and state_count <= tuning.MAX_SCREENING_STATES
            ):
                smallest = max(min_size, largest // 4)
                sequence = [
                    raise_sizes(group, k) for k in (smallest, round(math.sqrt(smallest * largest)), largest)
                ]
                if all(map(space.is_allowed, sequence)):
                    yield sequence
                break


def _screen_sizes(
    space: InstanceSpace, terms: Sequence[Expr], sequence: list[Sizes]
) -> ScreeningWarning | None:
    positions = solve_for_amplitude(space, sequence[-1], TWO_ATOMS, tuning.ORDERED_PHASE_AMPLITUDE)
    history: list[_SignedSums] = []
    for sizes in sequence:
        if (sums := _estimate_sums(space, terms, space.build_instance(sizes, TWO_ATOMS, positions))) is None:
            return None
        if sums.is_violation:
            return _report_violation(sums.instance)
        if history and sums.log_ratio < history[-1].log_ratio + sums.relative_error:
            return None
        history.append(sums)
    n = max(space.sizes, key=lambda n: sequence[-1][n] / sequence[0][n])
    log_ratios = [
        trends.Point(1 / sizes[n], sums.log_ratio, 0, sums.relative_error)
        for sizes, sums in zip(sequence, history, strict=True)
    ]
    size = trends.predict_power_crossing(log_ratios) or trends.predict_limit_crossing(log_ratios)
    if size is None:
        return None
    reason = f"it holds at small {n}, but at a strong signal may fail near {n} = {size}, too large to compute"
    return ScreeningWarning(reason, history[-1].instance)
