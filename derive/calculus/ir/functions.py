"""Non-polynomial functions of random quantities, with the algebra of exp, log and powers."""

from collections.abc import Callable, Sequence
from math import prod

import sympy
from sympy import Expr, S
from sympy.core.function import AppliedUndef

from derive.calculus.ir import scalars
from derive.calculus.ir.caches import bounded_cache
from derive.calculus.ir.polynomial import IDENTITY, Poly
from derive.calculus.ir.templates import Template
from derive.calculus.ir.vertices import (
    DELTA,
    ENTRY,
    ORDERED,
    UNIT,
    Factor,
    FreeVertex,
    Monomial,
    ParameterPower,
    get_parameter_power,
)
from derive.errors import Unsupported


@bounded_cache()
def get_placeholder(position: int) -> sympy.Dummy:
    """Return the symbol for the argument at `position` in the `label` of an `Apply`."""
    return sympy.Dummy(f"a{position}", dummy_index=position, real=True)  # equal across evictions


EXP, LOG = sympy.exp(get_placeholder(0)), sympy.log(get_placeholder(0))
_SMOOTH = (sympy.exp, sympy.sinh, sympy.cosh, sympy.tanh, sympy.sech, sympy.sin, sympy.cos, sympy.atan,
           sympy.asinh, sympy.erf, sympy.erfc, AppliedUndef, sympy.Derivative)  # fmt: skip


class Apply(Template):
    """The SymPy expression `label`, with `args` for its arguments."""

    label: Expr

    def build(self, args: Sequence[Poly], vertices: Sequence[FreeVertex]) -> Poly:
        return apply_function(self.label, args)

    @property
    def is_differentiable(self) -> bool:
        """Whether the function is differentiable wherever it is defined."""
        return isinstance(self.label, (*_SMOOTH, sympy.log, sympy.Pow, sympy.atanh))

    @property
    def is_smooth(self) -> bool:
        """Whether it is smooth on the whole range of its arguments, as integration by parts requires."""
        if isinstance(self.label, sympy.log | sympy.Pow):
            return is_positive(self.args[0])
        return isinstance(self.label, _SMOOTH)


def apply_function(form: Expr, args: Sequence[Poly]) -> Poly:
    """Substitute `args` for the placeholders of `form`."""
    values = {get_placeholder(position): arg for position, arg in enumerate(args)}

    def lower_leaf(expr: Expr) -> Poly | None:
        if expr in values:
            return values[expr]
        if values.keys().isdisjoint(expr.free_symbols):
            return Poly.scalar(expr)
        return _make_application(expr, args) if isinstance(expr, sympy.Derivative) else None

    return interpret_tree(form, lower_leaf)


def interpret_tree(expr: Expr, lower_leaf: Callable[[Expr], Poly | None]) -> Poly:
    """Convert `expr` to a polynomial. `lower_leaf` converts a leaf, and returns None for other nodes."""
    if (known := lower_leaf(expr)) is not None:
        return known
    if not (
        expr.is_Add or expr.is_Mul or expr.is_Pow or isinstance(expr, sympy.Function | sympy.Max | sympy.Min)
    ):
        raise Unsupported(f"the calculus has no rule for {type(expr).__name__}")
    if isinstance(expr, sympy.Piecewise):
        return _interpret_piecewise(expr, lower_leaf)
    if not all(isinstance(arg, Expr) for arg in expr.args):
        raise Unsupported(f"the calculus has no rule for {type(expr).__name__} of a random quantity")
    args = [interpret_tree(arg, lower_leaf) for arg in expr.args]
    if expr.is_Add:
        return Poly.sum(args)
    if expr.is_Mul:
        return prod(args, start=IDENTITY)
    if expr.is_Pow:
        return make_power(args[0], expr.exp) if expr.exp.is_Rational else _make_variable_power(*args)
    if isinstance(expr, sympy.exp | sympy.log):
        return make_exp(args[0]) if isinstance(expr, sympy.exp) else make_log(args[0])
    return _make_application(expr.func(*map(get_placeholder, range(len(args)))), args)


def _interpret_piecewise(expr: Expr, lower_leaf: Callable[[Expr], Poly | None]) -> Poly:
    """Convert `expr` to one opaque function of its values and of the differences that it compares."""
    args: list[Poly] = []

    def abstract_part(part: Expr) -> Expr:
        args.append(interpret_tree(part, lower_leaf))
        return get_placeholder(len(args) - 1)

    pieces = []
    for value, condition in expr.args:
        if condition is not sympy.true and not condition.is_Relational:
            raise Unsupported("the calculus has no rule for a compound condition on a random quantity")
        test = (
            condition.func(abstract_part(condition.lhs - condition.rhs), 0) if condition.args else condition
        )
        pieces.append((abstract_part(value), test))
    return _make_application(sympy.Piecewise(*pieces), args)


def _make_variable_power(base: Poly, exponent: Poly) -> Poly:
    if not is_positive(base):
        raise Unsupported("a variable power of a quantity that may not be positive")
    return make_exp(exponent * make_log(base))


def _make_application(form: Expr, args: Sequence[Poly]) -> Poly:
    values = [arg.reduce().as_scalar for arg in args]
    if all(value is not None for value in values):
        return Poly.scalar(
            form.subs({get_placeholder(position): value for position, value in enumerate(values)})
        )
    head, vertices = Apply.of(form, args)
    return Poly.factor(head, *vertices)


def get_argument(factor: Factor, form: Expr) -> Poly | None:
    """Return the argument of `factor` on its vertices, if the factor is a power of the function `form`."""
    head, vertices, _ = factor
    if isinstance(head, Apply) and head.label == form:
        return head.args[0].rename(head.map_slots(vertices))
    return None


def make_exp(exponent: Poly) -> Poly:
    result, rest = IDENTITY, Poly()
    for monomial, weight in exponent.reduce().terms.items():
        multiple = scalars.to_expression(weight)
        is_single = not monomial.kinds and [power for _, _, power in monomial.factors] == [1]
        argument = get_argument(monomial.factors[0], LOG) if is_single and multiple.is_Rational else None
        if monomial == UNIT:
            result = result * Poly.scalar(sympy.exp(multiple))
        elif argument is not None and (power := _raise_parameter(argument, multiple)) is not None:
            result = result * power
        elif argument is not None and multiple.is_Integer:
            result = result * make_power(argument, multiple)
        else:
            rest.add_term(monomial, weight)
    return result * _make_application(EXP, [rest])


def _raise_parameter(base: Poly, exponent: Expr) -> Poly | None:
    """Return `base` to the rational power `exponent`, if it is an entry of a positive indexed parameter."""
    match base.factors:
        case [(ParameterPower(is_positive=True) as head, vertices, _)] if max(vertices) < 0:
            if not base - Poly.factor(head, *vertices):
                return Poly.factor(get_parameter_power(head.exponent * exponent, True), *vertices)
    return None


def make_log(value: Poly) -> Poly:
    scale, exponent, rest = _split_positive_part(value)
    return Poly.scalar(sympy.log(scale)) + exponent + _make_application(LOG, [rest])


def make_power(base: Poly, exponent: Expr) -> Poly:
    if exponent.is_Integer and exponent >= 0:
        return base ** int(exponent)
    scale, argument, rest = _split_positive_part(base)
    root = _make_application(get_placeholder(0) ** sympy.Rational(sympy.sign(exponent), exponent.q), [rest])
    return (
        Poly.scalar(scale**exponent)
        * make_exp(argument * Poly.scalar(exponent))
        * root ** int(abs(exponent.p))
    )


def _split_positive_part(value: Poly) -> tuple[Expr, Poly, Poly]:
    """Return (c, a, r) with `value` = c exp(a) r and c > 0. Only a single term is split."""
    value = value.reduce()
    if len(value.terms) != 1:
        return S.One, Poly(), value
    [(monomial, weight)] = value.terms.items()
    exponent, kept = Poly(), list[Factor]()
    for factor in monomial.factors:
        argument = _get_factor_log(factor) if all(v < 0 for v in factor.vertices) else None
        if argument is None:
            kept.append(factor)
        else:
            exponent.add(argument.scale(factor.power))
    rest, scale = Poly.product(kept, monomial.kinds), scalars.to_expression(weight)
    return (
        (scale, exponent, rest) if scalars.get_sign(scale) == 1 else (S.One, exponent, rest.scale_by(weight))
    )


def _get_factor_log(factor: Factor) -> Poly | None:
    head = factor.head
    if isinstance(head, ParameterPower) and head.is_positive:
        entry = Poly.factor(get_parameter_power(S.One, True), *factor.vertices)
        return _make_application(LOG, [entry]) * Poly.scalar(head.exponent)
    if isinstance(head, Apply) and head.label.is_Pow and is_positive(head.args[0]):
        return make_log(head.args[0].rename(head.map_slots(factor.vertices))) * Poly.scalar(head.label.exp)
    return get_argument(factor, EXP)


def is_positive(poly: Poly) -> bool:
    """Return True if no term of `poly` can be negative and one cannot vanish. False means unknown."""
    signs = [(_get_term_sign(m), scalars.to_expression(weight)) for m, weight in poly.terms.items()]
    if any(sign is None or scalars.get_sign(weight) != 1 for sign, weight in signs):
        return False
    return any(
        sign == 1 and not weight.free_symbols & _find_vanishing_sizes(weight) for sign, weight in signs
    )


def _find_vanishing_sizes(weight: Expr) -> set[Expr]:
    """Return the sizes at some value of which `weight` may vanish, as n - 1 does."""
    return set() if weight.is_positive else {s for s in weight.free_symbols if s.is_integer}


def _get_term_sign(monomial: Monomial) -> int | None:
    """Return 1 if `monomial` is positive, 0 if it is non-negative, and None if its sign is unknown."""
    sign = 1
    for head, _, exponent in monomial.factors:
        if isinstance(head, Apply) and (head.label.is_positive or (head.label.is_Pow and head.is_smooth)):
            continue
        if isinstance(head, ParameterPower) and (head.is_positive or head.exponent.is_even):
            sign = min(sign, int(head.is_positive))
        elif head in (DELTA, ORDERED) or (
            exponent % 2 == 0 and (head == ENTRY or isinstance(head, Template))
        ):
            sign = 0
        elif not head.weighted_count:
            return None
    return sign
