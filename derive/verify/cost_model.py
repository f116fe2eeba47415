"""Compiles the sides of a link, and predicts the work of evaluating them."""

import math
from collections.abc import Hashable, Sequence

from sympy import Expr, Tuple

from derive.errors import Unsupported
from derive.expressions import Model, find_instances
from derive.numeric.compiler import Compiler
from derive.numeric.instances import Instance
from derive.numeric.passes import Program, create_compiler
from derive.numeric.precision import Precision
from derive.numeric.quadrature import ORDERS, predict_order
from derive.verify import tuning
from derive.verify.instance_space import InstanceSpace


class ProgramCache:
    """The programs of one link. Expressions share a compiler at equal sizes and priors."""

    def __init__(self, expressions: Sequence[Expr]) -> None:
        self._expressions = expressions
        self._compilers: dict[Hashable, Compiler] = {}
        self._programs: dict[Hashable, Program] = {}
        self._failures: dict[Hashable, str] = {}  # exceeding a term limit is the slowest outcome

    def compile_sides(self, sides: Sequence[Expr], instance: Instance) -> Program:
        shape = instance.shape
        if (program := self._programs.get(key := (*sides, shape))) is None:
            if key in self._failures:
                raise Unsupported(self._failures[key])
            if shape not in self._compilers:
                self._compilers[shape] = create_compiler(self._expressions, instance)
            try:
                program = self._programs[key] = _compile_program(sides, instance, self._compilers[shape])
            except Unsupported as error:
                self._failures[key] = str(error)
                raise
        return program


def _compile_program(sides: Sequence[Expr], instance: Instance, compiler: Compiler) -> Program:
    program, limit = Program(sides, instance, compiler), tuning.MAX_AVERAGED_DERIVATIVE_ORDER
    if program.derivative_order > limit and program.dimension and find_instances(Tuple(*sides), Model):
        raise Unsupported(f"a derivative of a disorder average has an order above the limit of {limit}")
    return program


class CostModel:
    """The order of quadrature that an instance needs, and its work."""

    def __init__(self, space: InstanceSpace, programs: ProgramCache) -> None:
        self._space, self._programs = space, programs

    def choose_first_order(self, instance: Instance, goal_digits: float) -> int:
        """An order so high that two consecutive ones cannot both miss a narrow or distant feature."""
        # Rounding up to a sixteenth of an octave lets similar amplitudes share a cached order.
        mantissa, exponent = math.frexp(min(self._space.get_amplitude(instance), 1e100))
        return predict_order(math.ldexp(math.ceil(mantissa * 32) / 32, exponent), goal_digits)

    def estimate_work(
        self, sides: Sequence[Expr], instance: Instance, precision: Precision, goal_digits: float
    ) -> float:
        """The work of the two passes that should reach `goal_digits`; infinite if there are none."""
        try:
            program = self._programs.compile_sides(sides, instance)
        except Unsupported:
            return math.inf
        first_order = max(self.choose_first_order(instance, goal_digits), program.degree // 2 + 1)
        orders = [order for order in ORDERS if order >= first_order][:2]
        return (
            sum(program.estimate_cost(order, precision) for order in orders) if len(orders) == 2 else math.inf
        )
