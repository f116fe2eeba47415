"""A rough numerical test that spares the prover goals which are false. It never decides a verdict."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import sympy
from sympy import Expr, S

from derive.calculus.certificates.goals import Goal, Inequality, list_range_bounds
from derive.errors import DeriveError
from derive.expressions import Node
from derive.numeric.instances import GENERIC_ATOMS, TWO_ATOMS
from derive.numeric.precision import FLOAT64
from derive.verify import tuning
from derive.verify.comparator import NumericComparator
from derive.verify.instance_selection import Batch, estimate_rough_work, select_affordable


def is_goal_violated(goal: Goal) -> bool:
    """Whether the expression of `goal` is clearly negative on an instance that meets its hypotheses."""
    ranges = {bound for symbol in goal.context.symbols for bound in list_range_bounds(symbol)}
    hypotheses = tuple(hypothesis for hypothesis in goal.context.hypotheses if hypothesis not in ranges)
    with suppress(DeriveError, NotImplementedError):
        return _is_violated(goal.expr, hypotheses)
    return False


@lru_cache(maxsize=1024)
def _is_violated(expr: Expr, hypotheses: tuple[Inequality, ...]) -> bool:
    conditions = [gap for gap, _ in hypotheses if gap.has(Node)]
    given = [sympy.Ge(gap, 0, evaluate=False) for gap, _ in hypotheses if gap not in conditions]
    comparator = NumericComparator([expr, *conditions], given)
    batch = _select_batch(comparator, (expr, S.Zero))

    def find_instances(side: Expr, sign: int) -> Batch:
        differences = comparator.measure_differences(
            (side, S.Zero), batch, FLOAT64, tuning.ROUGH_DIGITS, tuning.GOAL_SCREENING_BUDGET
        )
        return [each.instance for each in differences if sign * each.slack > 0 and each.has_certain_sign]

    for side, sign in ((expr, -1), *((condition, 1) for condition in conditions)):
        batch = batch and find_instances(side, sign)
    return bool(batch)


def _select_batch(comparator: NumericComparator, sides: tuple[Expr, Expr]) -> Batch:
    space, budget = comparator.space, tuning.GOAL_SCREENING_BUDGET
    larger = {n: max(2, size) for n, size in space.base_sizes.items()}
    for sizes, atoms in ((larger, GENERIC_ATOMS), (larger, TWO_ATOMS), (space.base_sizes, TWO_ATOMS)):
        if space.is_allowed(sizes):
            weak = space.get_typical_instance(sizes, atoms, tuning.GOAL_SCREENING_AMPLITUDE)
            if estimate_rough_work(comparator, sides, weak) <= budget:
                seeds = range(1, tuning.GOAL_SCREENING_DRAW_COUNT)
                varied = (
                    space.build_instance(sizes, atoms, space.draw_positions(seed, 2), seed) for seed in seeds
                )
                batch = [
                    replace(instance, seed=seed) for seed, instance in enumerate([weak, *varied]) if instance
                ]
                return select_affordable(comparator, sides, batch, budget)
    return []
