"""Tactics that follow the goal along a parameter, from a point where it is known."""

from collections.abc import Iterator
from contextlib import suppress

import sympy
from sympy import Expr, Symbol

from derive.calculus.certificates.goals import Certificate, Goal
from derive.calculus.certificates.terms import substitute_symbols
from derive.calculus.ir.derivatives import Integration
from derive.calculus.ir.templates import collect_prior_symbols
from derive.calculus.prover.algebraic_tactics import plan_cases
from derive.calculus.prover.elementary_tactics import plan_path
from derive.calculus.prover.linear_forms import CONSTANT, LinearSpace, has_function, to_vector
from derive.calculus.prover.samples import get_samples, is_elementary
from derive.calculus.prover.unfolding import iterate_outer_parts, list_atoms, make_fresh, unfold
from derive.errors import Unsupported
from derive.expressions import Call, find_instances, get_bounds
from derive.expressions.flows import Trajectory


def count_transcendental_rows(space: LinearSpace, expr: Expr) -> int:
    """The terms of the normal form of `expr` that hold a function, a log Z or an integral."""
    monomials = (row.monomial for row in to_vector(space.normalize(expr)))
    return sum(
        has_function(m) or any(isinstance(head, Integration) for head, _, _ in m.factors) for m in monomials
    )


def _list_anchors(goal: Goal, symbol: Symbol) -> list[Expr]:
    """The bounds of `symbol`, and the points that the goal compares it with."""
    anchors = [bound.end for bound in get_samples(goal.context).iterate_bounds(symbol)]
    calls = find_instances(goal.expr, Call)
    for limits in (
        limits[1:] for integral in find_instances(goal.expr, sympy.Integral) for limits in integral.limits
    ):
        anchors += limits if symbol in limits else ()
    for own in (call for call in calls if symbol in call.arguments):
        anchors += [
            call.arguments[own.arguments.index(symbol)] for call in calls if call.definition == own.definition
        ]
    in_scope = set(goal.context.symbols) - {symbol}
    return [
        anchor
        for anchor in dict.fromkeys(anchors)
        if is_elementary(anchor) and anchor.free_symbols <= in_scope
    ]


def plan_parameter_paths(goal: Goal, space: LinearSpace) -> Iterator[Certificate]:
    """Move one parameter to a point where the goal vanishes, or at least loses its transcendental terms."""
    if find_instances(goal.expr, Trajectory):  # its derivatives in a parameter are further flows
        return
    moving = sympy.Tuple(*list_atoms(goal.expr)).free_symbols - collect_prior_symbols(space.poly)
    row_count, candidates = count_transcendental_rows(space, goal.expr), []
    for symbol in (
        symbol for symbol in goal.context.symbols[::-1] if symbol in moving and not symbol.is_integer
    ):
        for anchor in _list_anchors(goal, symbol):
            with suppress(Unsupported):
                start = substitute_symbols(goal.expr, {symbol: anchor})
                rows = to_vector(space.normalize(start))
                if rows.keys() <= {CONSTANT} or count_transcendental_rows(space, start) < row_count:
                    candidates.append(((len(rows), goal.expr.count(symbol)), symbol, anchor))
    for _, symbol, anchor in sorted(candidates, key=lambda candidate: candidate[0]):
        with suppress(Unsupported):
            sign = get_samples(goal.context).get_sign(symbol - anchor)
            yield plan_path(goal, symbol, anchor, sign) if sign else plan_cases(symbol - anchor)


def plan_pinned_paths(goal: Goal) -> Iterator[Certificate]:
    """For f(b) at a number b: spread the rest of the goal evenly over the way from another point a to b."""
    expr = unfold(goal.expr)
    calls = [part for part in dict.fromkeys(iterate_outer_parts(expr)) if isinstance(part, Call)]
    seen = set()
    for call in calls:
        for position, (own, end) in enumerate(zip(call.definition.variables, call.arguments, strict=True)):
            siblings = [other.arguments[position] for other in calls if other.definition == call.definition]
            starts = [
                point
                for point in dict.fromkeys([*siblings, *get_bounds(own)])
                if point.is_number and point.is_finite and point != end
            ]
            for start in (
                starts[: 1 if len(siblings) > 1 else 2] if end.is_number and not own.is_integer else ()
            ):
                if (key := (call.definition, frozenset((start, end)))) in seen:
                    continue
                seen.add(key)
                variable = make_fresh(own, goal.context, expr)
                moved = call.func(
                    *call.args[:2], *call.arguments[:position], variable, *call.arguments[position + 1 :]
                )
                path = expr.xreplace({call: moved})
                path -= path.xreplace({variable: start}) * (end - variable) / (end - start)
                sign = 1 if start < end else -1
                yield Certificate("monotone", (sign * path, variable, *(start, end)[::sign]))


def is_transcendental(space: LinearSpace) -> bool:
    """Whether the goal of `space` holds a function, a log Z or an integral, or compares two measures."""
    measures = {head for head, _, _ in space.poly.factors if head.spin_count}
    return len(measures) > 1 or count_transcendental_rows(space, space.goal.expr) > 0
