"""The numerical cross-check of a proof. Only this module produces the verdict `proved`."""

from collections.abc import Iterator
from dataclasses import replace

from derive.claims import Finding, Link, Verdict
from derive.errors import Unsupported
from derive.numeric.instances import GENERIC_ATOMS, ONE_ATOM, TWO_ATOMS, Instance
from derive.numeric.precision import FLOAT64, Precision
from derive.verify import tuning
from derive.verify.comparator import NumericComparator
from derive.verify.counterexample_search import Inequality, SearchResult
from derive.verify.differences import NumericDifference, Sides
from derive.verify.expression_analysis import count_indices
from derive.verify.inequalities import format_slack, is_precise_tie
from derive.verify.instance_selection import (
    Batch,
    generate_extra_instances,
    list_single_size_changes,
    select_instance,
    select_precise_instance,
)
from derive.verify.measurements import describe_difference
from derive.verify.witnesses import find_witness

_CONTRADICTION = "internal error: the calculus and the numbers disagree; please report this claim"


def cross_check_equality(link: Link, comparator: NumericComparator, size_degree: int = 0) -> Finding:
    """`proved` if the numbers confirm an equality that the calculus has shown.

    `size_degree` is the degree of its coefficients in the sizes.
    """
    sides = link.left, link.right
    precise = _measure_worst_sample(comparator, sides, *select_precise_instance(comparator, sides))
    larger = list(_generate_float_instances(comparator, sides, size_degree))
    larger += list(generate_extra_instances(comparator, sides, larger))
    in_floats = (_measure_worst_sample(comparator, sides, instance, FLOAT64) for instance in larger)
    differences = [difference for difference in (precise, *in_floats) if difference]
    for each in differences:
        if each.is_significant and (
            witness := find_witness(comparator, sides, each.instance, each.working_digits).witness
        ):
            return Finding(Verdict.UNDECIDED, link, _CONTRADICTION, witness=describe_difference(witness))
    measurements = tuple(describe_difference(each) for each in differences if each.is_finite)
    if max((each.digits for each in differences), default=0) < tuning.MIN_PROVED_DIGITS:
        reason = "the calculus finds the sides equal, but no instance could be computed to confirm it"
        return Finding(Verdict.UNDECIDED, link, reason, measurements=measurements)
    return Finding(Verdict.PROVED, link, digits=precise.digits if precise else 0, measurements=measurements)


def cross_check_inequality(inequality: Inequality, result: SearchResult) -> Finding:
    """`proved` if `result`, of the short search, has no counterexample to an inequality that has a proof."""
    link = inequality.link
    if result.witness:
        return Finding(Verdict.UNDECIDED, link, _CONTRADICTION, witness=result.witness)
    if result.inconclusive_reasons:
        reason = f"it has a proof, but the cross-check is inconclusive: {result.inconclusive_reasons[0]}"
        return Finding(Verdict.UNDECIDED, link, reason)
    consistent = [each for each in result.differences if each.slack > 0 or is_precise_tie(each)]
    if not consistent:
        return Finding(
            Verdict.UNDECIDED, link, "it has a proof, but no instance could be computed to confirm it"
        )
    closest = min(consistent, key=lambda each: (each.instance.is_degenerate, each.slack))
    measurement = inequality.describe_difference(closest)
    return Finding(Verdict.PROVED, link, slack=format_slack(closest), measurements=(measurement,))


def expand_samples(comparator: NumericComparator, sides: Sides, instance: Instance) -> Batch:
    """`instance`; several times with different seeds if `sides` leave a random variable free."""
    count = (
        tuning.POINTWISE_SAMPLE_COUNT if comparator.programs.compile_sides(sides, instance).is_random else 1
    )
    return [replace(instance, seed=instance.seed + 2 * k) for k in range(count)]


def measure_equality(
    comparator: NumericComparator, sides: Sides, batch: Batch, precision: Precision
) -> list[NumericDifference]:
    """The differences on `batch`. A float64 batch that the evaluator does not support gives none."""
    if precision is FLOAT64:
        is_single = len(batch) <= tuning.POINTWISE_SAMPLE_COUNT
        goal, budget = (
            tuning.INSTANCE_DIGITS if is_single else tuning.BATCH_DIGITS,
            tuning.EQUALITY_FLOAT_BUDGET,
        )
    else:
        goal, budget = precision, tuning.EQUALITY_PRECISE_BUDGET
    try:
        first_instances = batch[: tuning.POINTWISE_SAMPLE_COUNT]
        work = max(comparator.costs.estimate_work(sides, each, precision, goal) for each in first_instances)
        budget = min(max(budget, 1.01 * work * len(batch)), tuning.WITNESS_BUDGET)
        return comparator.measure_differences(sides, batch, precision, goal, budget)
    except Unsupported:
        if precision is not FLOAT64:
            raise
        return []


def _measure_worst_sample(
    comparator: NumericComparator, sides: Sides, instance: Instance, precision: Precision
) -> NumericDifference | None:
    differences = measure_equality(comparator, sides, expand_samples(comparator, sides, instance), precision)
    return min(differences, key=lambda d: (not d.is_finite, not d.is_significant, d.digits), default=None)


def _generate_float_instances(
    comparator: NumericComparator, sides: Sides, size_degree: int
) -> Iterator[Instance]:
    """The base sizes with strong noise; size 3; size 4 if a term has four indices; one past `size_degree`."""
    space = comparator.space
    sample_count = tuning.POINTWISE_SAMPLE_COUNT if comparator.compile_base_program(sides).is_random else 1
    budget, base_budget = tuning.FLOAT_BUDGET / sample_count, tuning.BASE_INSTANCE_BUDGET / sample_count
    if instance := select_instance(comparator, sides, space.base_sizes, base_budget, seed=1):
        yield instance
    usual_sizes = (3, 4) if max(map(count_indices, sides)) >= 4 else (3,)
    for size in usual_sizes:
        for seed, sizes in enumerate(list_single_size_changes(space, size)):
            instance = select_instance(comparator, sides, sizes, budget, seed=seed)
            if instance is None and size == 3:
                smaller = {n: min(value, max(2, space.base_sizes[n])) for n, value in sizes.items()}
                instance = select_instance(comparator, sides, smaller, budget, seed=seed)
            if instance:
                yield instance
    # A wrong coefficient of degree d can vanish at every size up to d.
    budget, atom_choices = tuning.DEGREE_INSTANCE_BUDGET / sample_count, (GENERIC_ATOMS, TWO_ATOMS, ONE_ATOM)
    for sizes in list_single_size_changes(space, size_degree + 1) if size_degree >= max(usual_sizes) else ():
        if instance := select_instance(comparator, sides, sizes, budget, atom_choices):
            yield instance
