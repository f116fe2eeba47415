"""Ordinary differential equations, by Picard iteration on Gauss-Legendre nodes.

The quadrature order sets both the nodes and the number of iterations. The result is therefore smooth in its
parameters, as finite differences require, and two consecutive orders reveal both errors.
"""

import math
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from sympy import Expr, S

from derive.expressions import Definition
from derive.expressions.flows import Trajectory
from derive.numeric.amplitudes import find_amplitudes, find_node_amplitudes
from derive.numeric.binders import Binder
from derive.numeric.compiler import CompileContext, compile_node
from derive.numeric.floating_point import FloatArithmetic
from derive.numeric.pass_scope import RuleFamily, Scope
from derive.numeric.quadrature import ORDERS, get_interval_rule
from derive.numeric.terms import AxisLength, Term, Variable
from derive.numeric.tracked_array import TrackedArray

_MAX_NODES_PER_STEP = 16  # higher orders take more steps


class _Schedule(NamedTuple):
    step_count: int
    node_count: int
    iteration_count: int


class _CollocationRule(NamedTuple):
    """Nodes and weights on (0, 1). Row i of `partial_weights` integrates from 0 to node i."""

    nodes: TrackedArray
    weights: TrackedArray
    partial_weights: TrackedArray


def _get_schedule(order: int) -> _Schedule:
    """An iteration gains one power of the step size, and a node gains two."""
    node_count = min(ORDERS.index(order) + 3, _MAX_NODES_PER_STEP)
    return _Schedule(max(order // _MAX_NODES_PER_STEP, 1), node_count, 2 * node_count - 3)


def count_field_evaluations(order: int) -> int:
    return math.prod(_get_schedule(order))


class OdeCoordinate(NamedTuple):
    variables: tuple[Variable, ...]  # the time, then the state
    coordinate: int


class OdeSolution(Binder[OdeCoordinate]):
    """One coordinate of the solution. The children are the vector field, the time and the initial state."""

    @property
    def body_count(self) -> int:
        return len(self.data.variables) - 1

    @cached_property
    def bound(self) -> frozenset[Variable]:
        return frozenset(self.data.variables)

    @property
    def axis_lengths(self) -> tuple[AxisLength, ...]:
        return (count_field_evaluations,)

    def evaluate(self, scope: Scope) -> TrackedArray:
        key = OdeSolution, self.data.variables, self.children
        _, state = scope.get_child(key, lambda child: self._solve(child, scope))
        return state[self.data.coordinate]

    def _solve(self, child: Scope, scope: Scope) -> list[TrackedArray]:
        arithmetic, axis = scope.arithmetic, child.allocate_axis()
        step_count, node_count, iteration_count = _get_schedule(scope.method.order)
        step_count += scope.method.family is RuleFamily.SECONDARY  # which moves every node
        time, *state = map(scope.evaluate, self.children[self.body_count :])
        rule = _get_collocation_rule(node_count, arithmetic)
        step = time * arithmetic.apply_power(arithmetic.create_scalar(step_count), -1)
        to_nodes = step * rule.partial_weights.rearrange(
            lambda a: a.reshape(node_count, node_count, *[1] * axis)
        )
        to_end = step * rule.weights.to_axis(axis)
        for step_index in range(step_count):
            times, path = step * (rule.nodes.to_axis(axis) + arithmetic.create_scalar(step_index)), state
            for weights in [to_nodes] * (iteration_count - 1) + [to_end]:
                slopes = self._evaluate_field(child, times, path)
                path = [
                    x + _contract_axis(weights * slope, axis) for x, slope in zip(state, slopes, strict=True)
                ]
            state = path
        return [x.with_scale(None) for x in state]

    def _evaluate_field(
        self, scope: Scope, times: TrackedArray, path: list[TrackedArray]
    ) -> list[TrackedArray]:
        inner = Scope(scope.method, dict(zip(self.data.variables, [times, *path], strict=True)), scope)
        try:
            return [inner.evaluate(field) for field in self.children[: self.body_count]]
        finally:
            inner.release()


def _contract_axis(array: TrackedArray, axis: int) -> TrackedArray:
    """Sum over `axis` and remove it, so that the next higher axis takes its index."""
    return array.sum([axis]).rearrange(lambda component: np.squeeze(component, -1 - axis))


@lru_cache(maxsize=64)
def _get_collocation_rule(node_count: int, arithmetic: FloatArithmetic) -> _CollocationRule:
    nodes, weights = (part.value for part in get_interval_rule(node_count, arithmetic))
    legendre = np.polynomial.legendre.legvander(nodes, node_count)
    # The Gauss rule gives the Legendre coefficients, and (2k + 1) P_k is the derivative of P_(k+1) - P_(k-1).
    primitives = legendre[:, 1:] - np.column_stack([-legendre[:, 0], legendre[:, :-2]])
    partial_weights = primitives @ legendre[:, :-1].T * weights / 2
    track = arithmetic.track
    return _CollocationRule(track((nodes + 1) / 2), track(weights), track(partial_weights, 1.0))


@compile_node.register(Trajectory)
def _compile_trajectory(node: Trajectory, context: CompileContext) -> Term:
    if any(node.orders):
        point = node.fresh_point()
        return context.compile(Definition("", point, node.at(point)).derivative(*node.orders)(*node.point))
    inner, variables = context, []
    for symbol in node.fields[0].variables:
        inner, variable = inner.bind_symbol(symbol)
        variables.append(variable)
    fields = (inner.compile(field.body) for field in node.fields)
    coordinate = OdeCoordinate(tuple(variables), int(node.coordinate))
    return OdeSolution(coordinate, *fields, *map(context.compile, node.point))


@find_node_amplitudes.register(Trajectory)
def _find_trajectory_amplitudes(node: Trajectory) -> frozenset[Expr]:
    """The integration time counts as an amplitude, since a long one also needs a high order."""
    time, *initial_state = node.point
    in_fields = (find_amplitudes(field(S.Zero, *initial_state)) for field in node.fields)
    return frozenset([] if time.has(Trajectory) else [time]).union(
        *in_fields, *map(find_amplitudes, node.point)
    )
