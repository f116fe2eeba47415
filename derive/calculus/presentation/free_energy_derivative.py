"""The derivative of a free energy as E<dH/dt>, with the Hamiltonian in the form that the user wrote."""

import sympy
from sympy import Add, Expr, Mul, Symbol

from derive.calculus.ir.scalars import factor_scalar
from derive.calculus.presentation.gathering import build_average
from derive.errors import Unsupported
from derive.expressions import Call, Expect, LogZ, Node, SiteSum, find_free_sources


def differentiate_free_energy(expr: Expr) -> Expr | None:
    """Return c E<dH/dt> if `expr` is the first derivative in t of c E[log Z], and otherwise None."""
    if not (isinstance(expr, Call) and sum(expr.orders) == 1 and expr.arguments == expr.definition.variables):
        return None
    variable = expr.arguments[expr.orders.index(1)]
    scale, average = _unfold_abbreviations(expr.definition.body).as_independent(Node, as_Add=False)
    if variable in scale.free_symbols or type(average) is not Expect or average.over:
        return None
    if not isinstance(average.body, LogZ):
        return None
    model = average.body.model
    try:
        slope = _differentiate_terms(model.hamiltonian, variable)
    except Unsupported:
        return None
    return scale * build_average(Add.make_args(slope), model)


def _unfold_abbreviations(expr: Expr) -> Expr:
    if isinstance(expr, Call) and not any(expr.orders) and expr.arguments == expr.definition.variables:
        return _unfold_abbreviations(expr.definition.body)
    return Mul(*map(_unfold_abbreviations, expr.args)) if expr.is_Mul else expr


def _differentiate_terms(expr: Expr, variable: Symbol) -> Expr:
    """Differentiate the coefficients of `expr`. Raises `Unsupported` if a random factor has `variable`."""
    if variable not in expr.free_symbols:
        return sympy.S.Zero
    if expr.is_Add:
        return Add(*(_differentiate_terms(term, variable) for term in expr.args))
    if isinstance(expr, SiteSum):
        return expr.func(_differentiate_terms(expr.body, variable), *expr.args[1:])
    random_part = Mul(*(factor for factor in Mul.make_args(expr) if find_free_sources(factor)))
    coefficient = expr / random_part
    if coefficient == 1 or coefficient.has(Node):
        if (unfolded := _unfold_abbreviations(expr)) == expr:
            raise Unsupported(f"{variable} is not in a coefficient of the Hamiltonian")
        return _differentiate_terms(unfolded, variable)
    slope = factor_scalar(coefficient.diff(variable))
    return slope * random_part + coefficient * _differentiate_terms(random_part, variable)
