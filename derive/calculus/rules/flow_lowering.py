"""Lowering of the solution of a differential equation, by its initial value and its time derivative."""

import sympy
from sympy import Basic, Expr

from derive.calculus.ir import derivatives
from derive.calculus.ir.lowering import Lowering, lower_node
from derive.calculus.ir.polynomial import Poly
from derive.errors import Unsupported
from derive.expressions import Node, find_instances
from derive.expressions.flows import Trajectory
from derive.expressions.symbols import create_fresh_symbol


class _EvaluatingTrajectory(Trajectory):
    """A trajectory inside a coefficient, which applies its equation and initial value on construction."""

    def __new__(cls, *args: Basic) -> Expr:
        node = super().__new__(cls, *args)
        (in_time, *in_start), (time, *start) = node.orders, node.point
        if in_time and not node.fields[node.coordinate].body.doit().has(Node):
            point = node.fresh_point()
            value = _evaluate_field(node, point).doit()
            for variable, order in zip(point, (in_time - 1, *in_start), strict=True):
                value = derivatives.differentiate_smooth(value, variable, order) if order else value
            return value.subs(list(zip(point, node.point, strict=True)))
        if time == 0 and not in_time:
            is_own_start = sum(in_start) == in_start[node.coordinate] == 1
            return sympy.Integer(is_own_start) if any(in_start) else start[node.coordinate]
        return node


def _evaluate_field(node: Trajectory, point: tuple[Expr, ...]) -> Expr:
    """Return the right-hand side of the equation of `node`, along the solution at `point`."""
    state = (node.at(point, coordinate=k) for k in range(len(node.fields)))
    return node.fields[node.coordinate](point[0], *state)


@lower_node.register(Trajectory)
def _lower_trajectory(node: Trajectory, lowering: Lowering) -> Poly:
    point = tuple(lowering(argument).as_scalar for argument in node.point)
    if None in point:
        raise Unsupported("a flow at a time or from a start that is an average")
    field = node.fields[node.coordinate]
    if node.orders[0] == sum(node.orders) == 1:
        return lowering(_evaluate_field(node, point))
    time, *coordinates = field.variables
    if not any(node.orders) and field.body.free_symbols.isdisjoint(coordinates):
        past_time = create_fresh_symbol(time, node.free_symbols | {time})
        displacement = sympy.Integral(field(past_time, *point[1:]), (past_time, 0, point[0]))
        return lowering(point[1 + node.coordinate] + displacement)
    return Poly.scalar(_EvaluatingTrajectory(*node.args[:4], *point))


def has_trajectory(expr: Basic) -> bool:
    return bool(find_instances(expr, Trajectory))
