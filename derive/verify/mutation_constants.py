"""The constant that replaces an average in the mutant for vacuous bounds."""

import sympy
from sympy import Basic, Expr, S

from derive.expressions import Bracket, Call, Copy, Entry, Expect, Overlap, SiteSum, find_instances
from derive.priors import AnyPrior


def replace_averages(expression: Expr, constant: Expr | None = None) -> Expr:
    """Replace each outermost average by `constant`, or else by its scale, as E<(x1.x2)^2> by K^4."""
    if isinstance(expression, Expect | Bracket | Call) and find_instances(expression, Expect | Bracket):
        return _estimate_scale(expression) if constant is None else constant
    if isinstance(expression, sympy.Integral):
        return expression.func(replace_averages(expression.function, constant), *expression.limits)
    if isinstance(expression, sympy.Add | sympy.Mul | sympy.Pow | sympy.Abs):
        return expression.func(*(replace_averages(argument, constant) for argument in expression.args))
    return expression


def _estimate_scale(expression: Basic) -> Expr:
    """A product of support bounds with the degree of `expression` in the signals; 1 for what has none."""
    if isinstance(expression, Entry):
        return _estimate_scale(expression.source)
    if isinstance(expression, Copy):
        prior = expression.signal.prior
        return prior.bound if isinstance(prior, AnyPrior) and prior.bound is not None else S.One
    if isinstance(expression, Expect | Bracket | SiteSum):
        return _estimate_scale(expression.body)
    if isinstance(expression, Call):
        return _estimate_scale(expression.definition.body)
    if isinstance(expression, Overlap):
        return _estimate_scale(expression.args[0]) * _estimate_scale(expression.args[1])
    if isinstance(expression, sympy.Mul | sympy.Abs):
        return sympy.Mul(*map(_estimate_scale, expression.args))
    if isinstance(expression, sympy.Pow) and expression.exp.is_number:
        return _estimate_scale(expression.base) ** expression.exp
    if isinstance(expression, sympy.Add):
        return max(map(_estimate_scale, expression.args), key=_count_degree)
    return S.One


def _count_degree(scale: Expr) -> Expr:
    return sum(power for base, power in scale.as_powers_dict().items() if base != 1)
