"""Rules that introduce or instantiate a parameter: monotonicity, generalization, lemmas and extrema."""

from collections.abc import Sequence

import sympy
from sympy import Expr, Symbol

from derive.calculus.certificates.binders import enter_interval
from derive.calculus.certificates.goals import (
    Goal,
    Inequality,
    Inference,
    Lemma,
    list_range_bounds,
    require,
    require_parameter,
)
from derive.calculus.certificates.terms import (
    is_deterministic,
    list_parts_at,
    may_jump,
    substitute_symbols,
)
from derive.calculus.ir.derivatives import differentiate_smooth
from derive.expressions import Node, diff, get_bounds
from derive.expressions.extrema import Extremum

type Substitution = Sequence[tuple[Symbol, Expr]]


def differentiate_template(template: Expr, variable: Symbol, order: int = 1) -> Expr:
    """The derivative of `template`. One with averages is left to the calculus, which refuses kinks."""
    if template.has(Node, sympy.Integral):
        return diff(template, variable, order)
    return differentiate_smooth(template, variable, order)


def use_monotonicity(goal: Goal, increasing: Expr, variable: Symbol, lower: Expr, upper: Expr) -> Inference:
    """increasing(upper) >= increasing(lower), from the sign of the derivative in `variable` between them."""
    require(not may_jump(increasing), f"the template may be discontinuous in {variable}")
    inner, premises = enter_interval(goal.context, variable, lower, upper)
    slope = Goal(differentiate_template(increasing, variable), goal.is_strict, inner)
    has_length = [goal.replace_expr(upper - lower)] if goal.is_strict else []
    at_ends = goal.list_operands([lower, upper, *list_parts_at(increasing, variable, (lower, upper))])
    start, end = (substitute_symbols(increasing, {variable: point}) for point in (lower, upper))
    operands = *at_ends, Goal(increasing, False, inner)
    return Inference(end - start, (slope, *premises, *has_length), operands=operands)


def _instantiate(
    goal: Goal, expr: Expr, conditions: Sequence[Inequality], substitution: Substitution
) -> Inference:
    """`expr` at the values of `substitution`, which must be in range and meet `conditions`."""
    values = dict(substitution)
    for symbol in values:
        require_parameter(symbol)
    ranges = [bound for symbol in values for bound in list_range_bounds(symbol)]
    gaps = ((substitute_symbols(gap, values), is_strict) for gap, is_strict in (*ranges, *conditions))
    premises = tuple(goal.replace_expr(*gap) for gap in gaps)
    return Inference(substitute_symbols(expr, values), premises, operands=goal.list_operands(values.values()))


def generalize_terms(
    goal: Goal, template: Expr, conditions: Sequence[Inequality], substitution: Substitution
) -> Inference:
    """An instance of `template`, which holds for all values of new symbols that meet `conditions`."""
    inner = goal.context.declare(*dict(substitution)).assume(*conditions)
    instance = _instantiate(goal, template, conditions, substitution)
    return instance._replace(premises=(Goal(template, goal.is_strict, inner), *instance.premises))


def use_lemma(goal: Goal, lemma: Lemma, substitution: Substitution) -> Inference:
    """An instance of an earlier claim."""
    require(lemma in goal.context.lemmas, f"{lemma.id} is no lemma of this claim")
    statement = sympy.Tuple(lemma.inequality.expr, *(condition.expr for condition in lemma.conditions))
    substituted = dict(substitution).keys()
    for symbol in statement.free_symbols - substituted:
        ends = sympy.Tuple(*get_bounds(symbol))
        require(ends.free_symbols.isdisjoint(substituted), f"the range of {symbol} would change")
        goal.context.require_in_scope(symbol)
    instance = _instantiate(goal, lemma.inequality.expr, lemma.conditions, substitution)
    return instance._replace(is_strict=lemma.inequality.is_strict)


def _list_limit_gaps(extremum: Extremum, point: Expr) -> list[Expr]:
    require(isinstance(extremum, Extremum) and not extremum.is_point, "no supremum or infimum is given")
    lower, upper = extremum.limits
    return [gap for gap, end in ((point - lower, lower), (upper - point, upper)) if not end.is_infinite]


def attain_extremum(goal: Goal, extremum: Extremum, point: Expr, *caps: Expr) -> Inference:
    """A supremum is at least, and an infimum at most, the value at `point`; also under a `Min` or `Max`."""
    require(is_deterministic(point), f"the point for {extremum.variable} is random")
    premises = tuple(goal.replace_expr(gap, False) for gap in _list_limit_gaps(extremum, point))
    value = substitute_symbols(extremum.body, {extremum.variable: point})
    cap = sympy.Min if extremum.sign == 1 else sympy.Max
    conclusion = extremum.sign * (cap(extremum, *caps) - cap(value, *caps))
    return Inference(conclusion, premises, False, goal.list_operands([point]))


def bound_extremum(goal: Goal, extremum: Extremum, bound: Expr, variable: Symbol) -> Inference:
    """A bound on the body at every `variable` inside the range bounds the extremum, by continuity."""
    gaps = _list_limit_gaps(extremum, variable)
    innermost = extremum.body
    while type(innermost) is type(extremum):  # a supremum of suprema can only jump downwards
        innermost = innermost.body
    require(not may_jump(innermost), f"the body may jump at an end of the range of {extremum.variable}")
    require_parameter(variable)
    require(get_bounds(variable) == get_bounds(extremum.variable), f"{variable} has another range")
    goal.context.require_in_scope(bound)
    inner = goal.context.declare(variable).assume(*(Inequality(gap, True) for gap in gaps))
    value = substitute_symbols(extremum.body, {extremum.variable: variable})
    lower, upper = extremum.limits
    premises = [Goal(extremum.sign * (bound - value), False, inner)]
    premises += [goal.replace_expr(upper - lower, True)] if len(gaps) == 2 else []
    for end in (end for end in extremum.limits if not end.is_infinite):
        premises += [goal.replace_expr(*gap) for gap in list_range_bounds(variable, end, is_closed=True)]
    return Inference(
        extremum.sign * (bound - extremum), tuple(premises), False, goal.list_operands([extremum])
    )
