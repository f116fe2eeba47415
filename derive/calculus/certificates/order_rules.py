"""The rules of an ordered field. Each holds at every value of the symbols and random variables."""

from collections.abc import Sequence

from sympy import Add, Expr, Mul, Symbol

from derive.calculus.certificates import ranges
from derive.calculus.certificates.goals import Goal, Inequality, Inference, require
from derive.calculus.certificates.terms import replace_outer_parts
from derive.calculus.ir.scalars import get_sign


def add_terms(goal: Goal, *terms: Expr) -> Inference:
    """A sum of non-negative `terms`, the first of which is as strict as the goal."""
    premises = (goal.replace_expr(term, goal.is_strict and index == 0) for index, term in enumerate(terms))
    return Inference(Add(*terms), tuple(premises), is_strict=bool(terms))


def multiply_factors(goal: Goal, *factors: Expr) -> Inference:
    return Inference(Mul(*factors), tuple(map(goal.replace_expr, factors)))


def square_term(goal: Goal, base: Expr) -> Inference:
    """The square of a real `base`, which a strict goal needs to be positive."""
    premises = (goal.replace_expr(base),) if goal.is_strict else ()
    return Inference(base**2, premises, operands=goal.list_operands([base]))


def raise_to_power(goal: Goal, base: Expr, exponent: Expr) -> Inference:
    """A power of a non-negative `base`, where it is defined."""
    return Inference(base**exponent, (goal.replace_expr(base),), operands=goal.list_operands([exponent]))


def cancel_factor(goal: Goal, factor: Expr) -> Inference:
    """The goal, multiplied by a positive `factor`."""
    return Inference(goal.expr, (goal.replace_expr(factor * goal.expr), goal.replace_expr(factor, True)))


def compare_powers(goal: Goal, larger: Expr, smaller: Expr, order: int) -> Inference:
    """larger >= smaller, from larger^order >= smaller^order and larger >= 0."""
    require(isinstance(order, int) and order > 0, f"the order {order} is not a positive integer")
    premises = goal.replace_expr(larger**order - smaller**order), goal.replace_expr(larger, False)
    return Inference(larger - smaller, premises)


def use_hypothesis(goal: Goal, hypothesis: Inequality) -> Inference:
    require(hypothesis in goal.context.hypotheses, "the hypothesis is not in the context")
    return Inference(hypothesis.expr, is_strict=hypothesis.is_strict)


def negate_inequality(inequality: Inequality) -> Inequality:
    if inequality.expr.is_integer and not inequality.is_strict:
        return Inequality(-inequality.expr - 1)
    return Inequality(-inequality.expr, not inequality.is_strict)


def split_cases(goal: Goal, condition: Inequality) -> Inference:
    """The goal where `condition` holds, and where it does not."""
    contexts = map(goal.context.assume, (condition, negate_inequality(condition)))
    premises = tuple(goal._replace(context=context) for context in contexts)
    return Inference(goal.expr, premises, operands=goal.list_operands([condition.expr]))


def refute_hypothesis(goal: Goal, hypothesis: Inequality) -> Inference:
    """Every goal holds in a case that cannot occur."""
    require(hypothesis in goal.context.hypotheses, "the hypothesis is not in the context")
    return Inference(goal.expr, (goal.replace_expr(-hypothesis.expr, not hypothesis.is_strict),))


def select_branch(goal: Goal, part: Expr, index: int) -> Inference:
    """The goal with its branch number `index` for the piecewise function `part`."""
    value, conditions = ranges.list_branches(part)[index]
    selected = goal.replace_expr(replace_outer_parts(goal.expr, {part: value}))
    return Inference(goal.expr, (selected, *(goal.replace_expr(*condition) for condition in conditions)))


def use_scalar_sign(goal: Goal) -> Inference:
    """The sign that the ranges of the parameters give."""
    is_positive = bool(goal.expr.is_positive)
    require(is_positive or get_sign(goal.expr) == 1, "the goal has no evident sign")
    return Inference(goal.expr, is_strict=is_positive)


def use_range(goal: Goal, part: Expr, index: int) -> Inference:
    """Bound number `index` of the range of a function, or of the support of a prior."""
    expr, is_strict = ranges.list_range_inequalities(part)[index]
    return Inference(expr, (), is_strict, goal.list_operands([part]))


def use_triangle_inequality(goal: Goal, expr: Expr) -> Inference:
    return Inference(ranges.bound_magnitude(expr) + expr, (), False, goal.list_operands([expr]))


def use_enclosure(goal: Goal, box: Sequence[tuple[Symbol, Expr, Expr]]) -> Inference:
    """Ball arithmetic, on a `box` that gives each symbol a rational lower and upper end."""
    require(all(end.is_Rational for _, *ends in box for end in ends), f"the box {box} is not rational")
    balls = {symbol: ranges.to_ball(lower).union(ranges.to_ball(upper)) for symbol, lower, upper in box}
    require(ranges.enclose_value(goal.expr, balls) > 0, "the enclosure of the goal is not positive")
    gaps = (gap for symbol, lower, upper in box for gap in (symbol - lower, upper - symbol))
    return Inference(goal.expr, tuple(goal.replace_expr(gap, False) for gap in gaps))
