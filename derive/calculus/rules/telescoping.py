"""A sum of the differences G(k + 1) - G(k) over a range of integers equals the difference at its limits."""

from collections.abc import Iterator
from itertools import combinations

from sympy import Add, Expr, Mul, Sum

from derive.calculus.ir import scalars
from derive.calculus.ir.polynomial import Poly
from derive.expressions import Node

_MAX_SUMMAND_TERMS = 6


def telescope_sums(residual: Poly) -> Iterator[tuple[Poly]]:
    """Yield `residual` with the closed form of each telescoping `Sum` in its coefficients."""
    products = (product for weight in residual.terms.values() for product in weight)
    sums = {factor.as_base_exp()[0] for product in products for factor in Mul.make_args(product)}
    values = {
        node: value for node in sums if isinstance(node, Sum) and (value := _telescope(node)) is not None
    }
    if values:
        result = Poly()
        for monomial, weight in residual.terms.items():
            result.add_term(monomial, scalars.to_coefficient(scalars.to_expression(weight).xreplace(values)))
        yield (result,)


def _telescope(node: Sum) -> Expr | None:
    """Return the value of `node`, if some terms of its summand are -G(k) and the others are G(k + 1)."""
    [(index, first, last), *outer_limits] = node.limits
    terms = Add.make_args(node.function)
    is_finite_range = first.is_integer and last.is_integer and scalars.is_at_most(first, last + 1)
    if outer_limits or not is_finite_range or node.has(Node) or len(terms) > _MAX_SUMMAND_TERMS:
        return None
    for count in range(1, len(terms)):
        for subtracted in combinations(terms, count):
            primitive = -Add(*subtracted)
            if scalars.simplify_scalar(primitive.subs(index, index + 1) - primitive - node.function) == 0:
                return primitive.subs(index, last + 1) - primitive.subs(index, first)
    return None
