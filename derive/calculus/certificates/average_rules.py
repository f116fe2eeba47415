"""Rules for expectations, brackets, sums and integrals."""

from collections.abc import Sequence

from sympy import Expr, Mul, Symbol

from derive.calculus.certificates.binders import Binder
from derive.calculus.certificates.function_rules import differentiate_template
from derive.calculus.certificates.goals import Goal, Inference, list_range_bounds, require, require_parameter
from derive.calculus.certificates.terms import list_parts_at, may_jump, substitute_symbols
from derive.expressions import get_bounds


def average_body(goal: Goal, binder: Binder, body: Expr) -> Inference:
    """The average, sum or integral of a non-negative `body`."""
    inner, premises = binder.enter(goal.context, body)
    has_mass = [goal.replace_expr(binder.mass)] if goal.is_strict else []
    return Inference(binder(body), (Goal(body, goal.is_strict, inner), *premises, *has_mass))


def use_hoelder(goal: Goal, binder: Binder, factors: Sequence[Expr], body: Expr) -> Inference:
    """B(body)^k <= B(p_1) ... B(p_k), if body^k <= p_1 ... p_k for k non-negative `factors` p.

    Two factors give the Cauchy-Schwarz inequality, and a repeated factor gives rational exponents.
    """
    inner, premises = binder.enter(goal.context, body, *factors)
    pointwise = [Mul(*factors) - body ** len(factors), *factors]
    premises = (*(Goal(expr, False, inner) for expr in pointwise), *premises)
    conclusion = Mul(*(binder(factor) for factor in factors)) - binder(body) ** len(factors)
    return Inference(conclusion, premises, is_strict=False)


def use_jensen(
    goal: Goal, binder: Binder, convex: Expr, variable: Symbol, body: Expr, is_closed: bool
) -> Inference:
    """B(convex(body)) >= m convex(B(body)/m), where m is the mass of B and `convex` is written in `variable`.

    If `is_closed`, `body` may reach the ends of the range of `variable`, where `convex` must be defined.
    """
    inner, premises = binder.enter(goal.context)
    require_parameter(variable)
    require(variable not in inner.symbols, f"{variable} is no new parameter")
    require(not binder.binds(convex) and not may_jump(convex), "the template is not one continuous function")
    on_range = goal.context.declare(variable)
    premises = (
        Goal(differentiate_template(convex, variable, 2), False, on_range),
        goal.replace_expr(binder.mass, True),
        *(Goal(*bound, inner) for bound in list_range_bounds(variable, body, is_closed)),
        *premises,
    )
    ends = [end for end in get_bounds(variable) if is_closed and not end.is_infinite]
    operands = Goal(convex, False, on_range), *goal.list_operands(list_parts_at(convex, variable, ends))
    at_body = substitute_symbols(convex, {variable: body})
    at_mean = substitute_symbols(convex, {variable: binder(body) / binder.mass})
    return Inference(binder(at_body) - binder.mass * at_mean, premises, False, operands)
