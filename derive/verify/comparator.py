"""Evaluates two sides against each other, at rising orders of quadrature."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from sympy import Basic, Expr

from derive.numeric.instances import Instance
from derive.numeric.passes import Program
from derive.numeric.precision import FLOAT64, Precision
from derive.verify import tuning
from derive.verify.cost_model import CostModel, ProgramCache
from derive.verify.differences import NumericDifference, Sides
from derive.verify.instance_space import InstanceSpace


class NumericComparator:
    """Measures differences on the instances of `expressions`. Its only state is its caches."""

    def __init__(self, expressions: Sequence[Expr], given: Iterable[Basic] = ()) -> None:
        self.space = InstanceSpace(expressions, given)
        self.programs = ProgramCache(self.space.expressions)
        self.costs = CostModel(self.space, self.programs)

    def compile_base_program(self, sides: Sides) -> Program:
        """The program of `sides` on the typical instance at the base sizes."""
        return self.programs.compile_sides(sides, self.space.get_typical_instance(self.space.base_sizes))

    def measure_differences(
        self,
        sides: Sides,
        instances: Sequence[Instance],
        precision: Precision,
        goal_digits: int,
        budget: float,
        *,
        until_stable: bool = False,
        start_digits: int | None = None,
    ) -> list[NumericDifference]:
        """Refine until the sides agree to `goal_digits` or differ significantly. Empty if over `budget`.

        `instances` have equal sizes and priors. The first order aims at `start_digits`, by default the goal.
        With `until_stable`, a difference must be significant at two consecutive orders.
        """
        if not instances:
            return []
        program = self.programs.compile_sides(sides, instances[0])
        strongest = instances[0] if program.is_exact else max(instances, key=self.space.get_amplitude)
        affordable_digits = (
            digits
            for digits in range(start_digits or goal_digits, 1, -1)
            if self.costs.estimate_work(sides, strongest, precision, digits) * len(instances) <= budget
        )
        first_order = self.costs.choose_first_order(strongest, next(affordable_digits, 2))
        working_digits = tuning.FLOAT_DIGITS if precision is FLOAT64 else precision + tuning.GUARD_DIGITS
        differences: list[NumericDifference] = []
        for method, rows in program.generate_readings(instances, precision, first_order, budget):
            previous = differences
            differences = [
                NumericDifference(left, right, instance, method, program, working_digits)
                for (left, right), instance in zip(rows, instances, strict=True)
            ]
            if until_stable and previous:
                differences = [
                    replace(new, is_stable=new.is_significant and old.is_significant)
                    for new, old in zip(differences, previous, strict=True)
                ]
            if all(_is_resolved(difference, goal_digits, until_stable) for difference in differences):
                break
        return differences


def _is_resolved(difference: NumericDifference, goal_digits: int, until_stable: bool) -> bool:
    if difference.is_significant:
        return difference.is_stable or not until_stable
    is_at_rounding_floor = difference.error < tuning.ROUNDING_FLOOR_MARGIN * difference.rounding_error
    return difference.digits >= goal_digits or not difference.is_finite or is_at_rounding_floor
