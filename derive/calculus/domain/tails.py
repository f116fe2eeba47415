"""The decay of an elementary function of one variable at infinity."""

from typing import NamedTuple

import sympy
from sympy import Expr, S, Symbol


class Decay(NamedTuple):
    """|f(y)| is y^(-power) exp(-(rate + o(1)) y^order), up to a constant.

    With `order` 0 there is no exponential.
    """

    order: Expr
    rate: Expr
    power: Expr

    @property
    def excess(self) -> Expr:
        """f is integrable at infinity if this is positive."""
        return self.rate if self.order else self.power - 1


class _UnknownDecayError(Exception):
    pass


def find_decays(function: Expr, variable: Expr, limits: tuple[Expr, Expr]) -> list[Decay] | None:
    """The decay of `function` at each infinite one of `limits`; None if one is not found."""
    y = sympy.Dummy("y", positive=True)
    try:
        return [
            _find_decay(function.xreplace({variable: sympy.sign(end) * y}), y)
            for end in limits
            if end.is_infinite
        ]
    except _UnknownDecayError:
        return None


def _find_decay(function: Expr, y: Symbol) -> Decay:
    exponents, degree = _split_logarithm(function, y)
    # Terms of one degree are added. Their sum may vanish, which leaves `excess` not positive.
    order = max((term_degree for _, term_degree in exponents), default=S.Zero)
    return Decay(order, -sympy.Add(*(c for c, term_degree in exponents if term_degree == order)), -degree)


def _split_logarithm(function: Expr, y: Symbol) -> tuple[list[tuple[Expr, Expr]], Expr]:
    """log|function| as terms (coefficient, degree) of positive degree, and the coefficient of log y."""
    if y not in function.free_symbols:
        return [], S.Zero
    if function.is_Mul:
        parts = [_split_logarithm(factor, y) for factor in function.args]
        return [term for terms, _ in parts for term in terms], sympy.Add(*(degree for _, degree in parts))
    if function.is_Pow and y not in function.exp.free_symbols:
        terms, degree = _split_logarithm(function.base, y)
        return [(c * function.exp, d) for c, d in terms], degree * function.exp
    if isinstance(function, sympy.exp):
        terms = [_find_leading_term(term, y) for term in sympy.Add.make_args(function.args[0])]
        return [(c, d) for c, d in terms if d > 0], S.Zero
    if isinstance(function, sympy.cosh | sympy.sech):
        coefficient, degree = _find_leading_term(function.args[0], y)
        return [(abs(coefficient) * (1 if isinstance(function, sympy.cosh) else -1), degree)] * bool(
            degree > 0
        ), S.Zero
    if function.is_Add and function.has(sympy.exp) and all(term.is_positive for term in function.args):
        decays = [_find_decay(term, y) for term in function.args]
        growing = [decay for decay in decays if not (decay.rate.is_positive or decay == (0, 0, 0))]
        if not growing and (0, 0, 0) in decays:
            return [], S.Zero
        if len(growing) == 1 and growing[0].rate.is_negative:
            return [(-growing[0].rate, growing[0].order)], S.Zero
    return [], _find_leading_term(function, y)[1]


def _find_leading_term(expression: Expr, y: Symbol) -> tuple[Expr, Expr]:
    """(c, d) with `expression` = (c + o(1)) y^d, for a rational d."""
    if y not in expression.free_symbols or expression == y:
        return (S.One, S.One) if expression == y else (expression, S.Zero)
    if isinstance(expression, sympy.Abs):
        coefficient, degree = _find_leading_term(expression.args[0], y)
        return abs(coefficient), degree
    if expression.is_Pow and expression.exp.is_Rational:
        coefficient, degree = _find_leading_term(expression.base, y)
        return coefficient**expression.exp, degree * expression.exp
    if expression.is_Mul or expression.is_Add:
        terms = [_find_leading_term(argument, y) for argument in expression.args]
        if expression.is_Mul:
            return sympy.Mul(*(c for c, _ in terms)), sympy.Add(*(d for _, d in terms))
        degree = max(d for _, d in terms)
        if (coefficient := sympy.Add(*(c for c, d in terms if d == degree))).is_nonzero:
            return coefficient, degree
    raise _UnknownDecayError
