"""First-order conditions at a maximizer: the envelope theorem, and complementary slackness."""

from collections.abc import Iterator

from sympy import Add, Expr, Mul, S, Tuple

from derive.calculus.ir import scalars
from derive.calculus.ir.lowering import Lowering
from derive.calculus.ir.polynomial import Poly
from derive.calculus.rules.case_splits import has_open_range
from derive.expressions import Call, Definition, Node, find_instances
from derive.expressions.extrema import ArgMax, Extremum, Sup


def apply_envelope_theorem(residual: Poly) -> Iterator[tuple[Poly]]:
    """Yield `residual` with each first derivative of a supremum taken at its fixed maximizer."""
    slopes = {call: slope for call in _list_bases(residual) if (slope := _differentiate_supremum(call))}
    if slopes:
        result = Poly()
        for monomial, weight in residual.terms.items():
            for product, multiple in weight.items():
                powers = (factor.as_base_exp() for factor in Mul.make_args(product))
                expr = Mul(*(slopes.get(base, base) ** power for base, power in powers))
                result.add(Poly({monomial: scalars.ONE}) * Lowering.of(expr)(expr), {S.One: multiple})
        yield (result,)


def _differentiate_supremum(call: Expr) -> Expr | None:
    """If V(t) = sup f(x, t) has a derivative inside the range of t, it is that of f at the maximizer."""
    if not (isinstance(call, Call) and call.orders == (1,) and isinstance(node := call.definition.body, Sup)):
        return None
    [variable] = call.definition.variables
    if call.arguments != (variable,) or not has_open_range(variable) or Tuple(*node.limits).has(variable):
        return None
    function = Definition("", (node.variable, variable), node.body)
    return function.derivative(0, 1)(ArgMax(*node.args), variable)


def apply_complementary_slackness(residual: Poly) -> Iterator[tuple[Poly]]:
    """Yield `residual` minus a multiple of (x - a) (b - x) f'(x), which is 0 at the maximizer x on [a, b]."""
    for point in _list_bases(residual):
        if not isinstance(point, ArgMax) or find_instances(point.body, Extremum):
            continue
        distances = Mul(*(point - limit for limit in point.limits if not limit.is_infinite))
        slopes = (
            Definition("", (point.variable,), term).derivative(1)(point) for term in Add.make_args(point.body)
        )
        expr = distances * Add(*slopes)
        vanishing = Lowering.of(expr)(expr).reduce()
        for monomial in (monomial for monomial in vanishing.terms if monomial in residual.terms):
            ratio = scalars.simplify_scalar(
                scalars.to_expression(residual.terms[monomial])
                / scalars.to_expression(vanishing.terms[monomial])
            )
            # A multiplier with a pole could cancel the zero.
            is_finite = scalars.is_strictly_positive(ratio) or scalars.is_strictly_positive(-ratio)
            if is_finite and not ratio.has(Node):
                yield (residual - vanishing * Poly.scalar(ratio),)


def _list_bases(poly: Poly) -> list[Expr]:
    """Return the distinct bases of the powers in the coefficients of `poly`."""
    products = (product for weight in poly.terms.values() for product in weight)
    return list(dict.fromkeys(f.as_base_exp()[0] for product in products for f in Mul.make_args(product)))
