"""Large sizes: those that are cheap to evaluate, and the one at which a trend predicts a violation."""

import math
from collections.abc import Iterator
from dataclasses import replace

from sympy import Expr, Symbol

from derive.errors import Unsupported
from derive.numeric.instances import GENERIC_ATOMS, ONE_ATOM, TWO_ATOMS, Instance
from derive.numeric.precision import FLOAT64
from derive.verify import trends, tuning
from derive.verify.comparator import NumericComparator
from derive.verify.differences import NumericDifference, Sides
from derive.verify.expression_analysis import count_compiled_summands, find_last_critical_size
from derive.verify.instance_selection import Batch, generate_batches, list_size_groups, select_instance


def generate_noiseless_batches(comparator: NumericComparator, sides: Sides) -> Iterator[Batch]:
    """With no noise, batches at rising sizes while they are affordable.

    The sizes rise together, and each alone with the others at their base and at their minimum.
    """
    space = comparator.space
    sequences = [(space.base_sizes, group) for group in list_size_groups(space)]
    sequences += [(space.min_sizes, [n]) for n in space.sizes if len(space.sizes) > 1]
    for other_sizes, group in sequences if not space.has_noise and space.signals else ():
        for seed, size in enumerate(tuning.NOISELESS_SIZES):
            sizes = other_sizes | dict.fromkeys(group, size)
            if count_compiled_summands(space, sizes) > tuning.MAX_NOISELESS_SUMMANDS:
                break
            if size <= max(space.base_sizes[n] for n in group) or not space.is_allowed(sizes):
                continue
            budget, draw_count = tuning.NOISELESS_SIZE_BUDGET, tuning.DRAWS_PER_EXTRA_SIZE
            batches = list(generate_batches(comparator, sides, sizes, TWO_ATOMS, seed, budget, draw_count))
            if not batches:
                break
            yield from batches


def predict_failure_size(
    comparator: NumericComparator, sides: Sides, n: Symbol, residual: Expr | None
) -> int | None:
    """A value of `n` beyond the search at which the first side may fall below the second."""
    space = comparator.space
    base = space.base_sizes
    past_root = find_last_critical_size([*sides, *([] if residual is None else [residual])], n) + 1
    if past_root > base[n] + 2 and space.is_allowed(base | {n: past_root}):
        return past_root
    # A correlated law at one size says nothing of the next.
    if space.indices or any(prior.is_correlated for prior in space.priors):
        return None
    sizes = [size for size in range(1, base[n] + 8) if space.is_allowed(base | {n: size})][:4]
    if len(sizes) < 4 or not space.is_allowed(base | {n: tuning.MAX_EXPONENT_SIZE}):
        return None
    if differences := _measure_along_sizes(comparator, sides, n, sizes):
        failure_size = trends.predict_sign_change(sizes, [float(each.value) for each in differences])
        if failure_size or differences[0].program.dimension:
            return failure_size
    sizes = [sizes[0] * 2**k for k in (1, 2, 3)]
    log_ratios = [
        trends.Point(1 / size, math.log(each.right.value / each.left.value), 0)
        for size, each in zip(sizes, _measure_along_sizes(comparator, sides, n, sizes), strict=False)
        if each.left.value > 0 < each.right.value
    ]
    return trends.predict_power_crossing(log_ratios) if len(log_ratios) == len(sizes) else None


def _measure_along_sizes(
    comparator: NumericComparator, sides: Sides, n: Symbol, sizes: list[int]
) -> list[NumericDifference]:
    """The differences at `sizes`, all else being equal; empty unless each is significantly positive."""
    largest_sizes = comparator.space.base_sizes | {n: sizes[-1]}
    largest = select_instance(comparator, sides, largest_sizes, tuning.GROWTH_BUDGET, [TWO_ATOMS, ONE_ATOM])
    if largest is None or comparator.programs.compile_sides(sides, largest).is_random:
        return []
    differences = []
    budget, digits = tuning.SEARCH_BUDGET * tuning.BATCH_SHARE, tuning.SEARCH_INSTANCE_DIGITS
    for size in sizes:
        instance = replace(largest, sizes=tuple((dict(largest.sizes) | {n: size}).items()))
        try:
            differences += comparator.measure_differences(
                sides, [instance], FLOAT64, digits, budget, start_digits=tuning.ROUGH_DIGITS
            )
        except Unsupported:
            return []
    return differences if sum(each.slack > 0 for each in differences) == len(sizes) else []


def generate_large_instances(
    comparator: NumericComparator, sides: Sides, n: Symbol, size: int
) -> Iterator[Instance]:
    """The affordable instances with `n` on the way to `size`, and past it."""
    space = comparator.space
    for atoms in (ONE_ATOM, TWO_ATOMS, GENERIC_ATOMS) if space.priors else (GENERIC_ATOMS,):
        for value in sorted({min(size, 16), min(size, 32), size, size + 1, 2 * size}):
            sizes = space.base_sizes | {n: value}
            if instance := select_instance(comparator, sides, sizes, tuning.LARGE_INSTANCE_BUDGET, [atoms]):
                yield instance
