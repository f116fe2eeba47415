"""Lowering of extrema: to a closed form where the body is unimodal, and otherwise to a canonical form."""

from itertools import count

import sympy
from sympy import Add, Basic, Expr, Mul, Symbol

from derive.calculus.ir.derivatives import JUMP_FUNCTIONS
from derive.calculus.ir.lowering import Lowering, lower_node
from derive.calculus.ir.polynomial import Poly
from derive.calculus.ir.scalars import is_less
from derive.calculus.rules.unimodal import find_maximum
from derive.errors import Unsupported
from derive.expressions import Index, find_free_sources, find_instances, parameter, walk_expression
from derive.expressions.extrema import ArgMax, Extremum, Sup


def has_extremum(expr: Basic) -> bool:
    return bool(find_instances(expr, Extremum))


@lower_node.register
def _lower_extremum(node: Extremum, lowering: Lowering) -> Poly:
    """An infimum is minus the supremum of minus its body, and bound variables are named by their depth."""
    # A random argument of a definition is a Dummy in its body.
    is_random = find_free_sources(node) or any(isinstance(s, Index | sympy.Dummy) for s in node.free_symbols)
    start, end = (limit if limit.is_infinite else lowering(limit).as_scalar for limit in node.limits)
    if (
        is_random
        or _has_jump(node.body, node.variable)
        or start is None
        or end is None
        or not is_less(start, end)
    ):
        raise Unsupported(f"no rule applies to this {node.word}")
    taken = {symbol.name for symbol in node.free_symbols}
    x = parameter(next(name for k in count(1) if (name := f"xi{k}") not in taken), start, end)
    signed_body = node.sign * node.body.subs(node.variable, x)
    body = lowering(signed_body).as_scalar
    if body is None or (
        _may_jump(node) and not _is_equal_at_limits(signed_body, body, x, (start, end), lowering)
    ):
        body = signed_body
    elif (maximum := find_maximum(body, x, start, end)) and not (node.is_point and maximum.point is None):
        return Poly.scalar(maximum.point if node.is_point else node.sign * maximum.value)
    constant, rest = body.as_independent(x, as_Add=True)
    scale, rest = _split_positive_scale(rest, x)
    if node.is_point:
        return Poly.scalar(ArgMax(rest, x, start, end))
    return (lowering(constant) + Poly.scalar(scale * Sup(rest, x, start, end) if rest else rest)).scale(
        node.sign
    )


def _has_jump(expr: Expr, variable: Symbol) -> bool:
    """Return whether `expr` may jump in `variable`. The rules would miss a jump at an end of its range."""
    if variable not in expr.free_symbols:
        return False
    if expr.is_Add or expr.is_Mul:
        return any(_has_jump(arg, variable) for arg in expr.args)
    return any(
        isinstance(part, JUMP_FUNCTIONS) or (part.is_Pow and part.base.is_zero)
        for part in walk_expression(expr)
    )


def _may_jump(node: Extremum) -> bool:
    """An inner extremum is solved inside the range, and may jump at its end, as inf_r (x r - 1)^2 does at 0.

    A supremum of a supremum is safe: there a jump can only be downwards.
    """
    body = node.body
    while isinstance(body, Extremum) and not body.is_point and body.sign == node.sign:
        body = body.body
    return bool(find_instances(body, Extremum)) or (node.is_point and body is not node.body)


def _is_equal_at_limits(
    signed_body: Expr, body: Expr, x: Symbol, ends: tuple[Expr, Expr], lowering: Lowering
) -> bool:
    try:
        differences = (
            lowering(signed_body.subs(x, end)) - lowering(body.subs(x, end))
            for end in ends
            if not end.is_infinite
        )
        return not any(difference.reduce() for difference in differences)
    except Unsupported:
        return False


def _split_positive_scale(expr: Expr, x: Symbol) -> tuple[Expr, Expr]:
    parts = (part for part in Mul.make_args(sympy.factor_terms(expr)) if x not in part.free_symbols)
    scale = Mul(*(abs(part) for part in parts if part.is_positive or part.is_negative))
    return scale, Add(*(term / scale for term in Add.make_args(expr)))
