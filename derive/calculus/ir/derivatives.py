"""The product and chain rules, in a parameter or in one entry of a draw."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import count
from typing import NamedTuple

import sympy
from sympy import Expr, S, Symbol

from derive.calculus.ir import functions, scalars
from derive.calculus.ir.caches import LARGE_CACHE_SIZE, bounded_cache
from derive.calculus.ir.functions import Apply
from derive.calculus.ir.measures import Gibbs, LogPartition
from derive.calculus.ir.observations import Likelihood
from derive.calculus.ir.pointwise import simplify_pointwise
from derive.calculus.ir.polynomial import IDENTITY, Poly, unbind_vertices
from derive.calculus.ir.rewriting import Rewrite
from derive.calculus.ir.scalars import Coefficient
from derive.calculus.ir.templates import (
    Template,
    collect_prior_symbols,
    collect_symbols,
    has_pending,
    map_factors,
)
from derive.calculus.ir.vertices import (
    DELTA,
    ORDERED,
    Factor,
    FreeVertex,
    Kind,
    Monomial,
    ParameterPower,
    get_free_vertex,
    get_parameter_power,
)
from derive.errors import Unsupported
from derive.expressions import get_bounds, parameter

JUMP_FUNCTIONS = (
    sympy.Piecewise,
    sympy.Heaviside,
    sympy.KroneckerDelta,
    sympy.Mod,
    sympy.sign,
    sympy.floor,
    sympy.ceiling,
    sympy.frac,
)
_KINK_FUNCTIONS = sympy.Abs, sympy.Max, sympy.Min


class DerivativeLabel(NamedTuple):
    """The derivative of this `order` in `variable`, evaluated at `point`."""

    variable: Symbol
    order: int
    point: Expr


class PendingDerivative(Template):
    """An unevaluated derivative of its argument."""

    label: DerivativeLabel
    is_pending = True

    def build(self, args: Sequence[Poly], vertices: Sequence[FreeVertex]) -> Poly:
        return make_pending_derivative(args[0], *self.label)

    @cached_property
    def symbols(self) -> frozenset[Symbol]:
        return frozenset(
            collect_symbols(self.args[0]) - {self.label.variable} | self.label.point.free_symbols
        )


class Integration(Template):
    """The integral of its first argument in the variable `label`, between the other two."""

    label: Symbol

    def build(self, args: Sequence[Poly], vertices: Sequence[FreeVertex]) -> Poly:
        return make_integral(args[0], self.label, args[1].as_scalar, args[2].as_scalar)

    @property
    def limits(self) -> tuple[Expr, Expr]:
        return self.args[1].as_scalar, self.args[2].as_scalar

    @cached_property
    def symbols(self) -> frozenset[Symbol]:
        body, *limits = map(collect_symbols, self.args)
        return frozenset((body - {self.label}).union(*limits))


def make_pending_derivative(body: Poly, variable: Symbol, order: int, point: Expr) -> Poly:
    if order == 0 and point == variable:
        return body
    head, vertices = PendingDerivative.of(DerivativeLabel(variable, order, point), [body])
    return Poly.factor(head, *vertices)


def get_integration_variable(
    variable: Symbol, limits: Sequence[Expr], depth: int, taken: set[Symbol]
) -> Symbol:
    """Return a canonical variable for an integral over `depth` inner ones, whose name is not in `taken`."""
    names = (f"τ{level or ''}" for level in count(depth))
    name = next(name for name in names if all(symbol.name != name for symbol in taken))
    return parameter(name, *extend_range(variable, limits))


def extend_range(variable: Symbol, points: Sequence[Expr]) -> tuple[Expr, Expr]:
    """Return the bounds of `variable`, without those that one of `points` may exceed.

    The sign of `variable` is kept, since SymPy has already used it in the expression.
    """
    lower, upper = get_bounds(variable)
    if not all(scalars.is_at_most(lower, point) for point in points):
        lower = S.Zero if variable.is_nonnegative else S.NegativeInfinity
    if not all(scalars.is_at_most(point, upper) for point in points):
        upper = S.Zero if variable.is_nonpositive else S.Infinity
    return lower, upper


def make_integral(body: Poly, variable: Symbol, lower: Expr, upper: Expr) -> Poly:
    """Integrate the terms of `body` that are polynomials in `variable`; the others become `Integration`s."""
    result = Poly()
    for monomial, weight in body.reduce().terms.items() if lower != upper else ():
        term = Poly({monomial: scalars.ONE})
        is_constant = variable not in collect_symbols(term) | collect_prior_symbols(term)
        for product, multiple in weight.items():
            outside, inside = product.as_independent(variable, as_Add=False)
            if is_constant and inside.is_polynomial(variable):
                integrated = term * Poly.scalar(sympy.integrate(inside, (variable, lower, upper)))
            else:
                args = [term * Poly.scalar(inside), Poly.scalar(lower), Poly.scalar(upper)]
                head, vertices = Integration.of(variable, args)
                integrated = Poly.factor(head, *vertices)
            result.add(integrated * Poly.scalar(outside), {sympy.S.One: multiple})
    return result


def take_pending_derivative(monomial: Monomial) -> Rewrite | None:
    """Evaluate one order of a pending derivative. As with every rule, inner ones are rewritten first."""
    for position, (head, vertices, _) in enumerate(monomial.factors):
        if isinstance(head, PendingDerivative):
            variable, order, point = head.label
            # The point is substituted later, once integration by parts has cancelled each 1/sqrt(variable).
            [body] = head.args
            taken = (
                make_pending_derivative(
                    differentiate_in_parameter(body, variable), variable, order - 1, point
                )
                if order
                else substitute_parameter(body, variable, point)
            )
            result = Poly()
            result.add_product(
                monomial.kinds, monomial.drop_factor(position, 1), taken, head.map_slots(vertices)
            )
            return Rewrite(result, str(variable) if order else f"at {variable} = {point}")
    return None


def differentiate_in_parameter(poly: Poly, symbol: Symbol) -> Poly:
    """Return d `poly` / d `symbol`, at fixed signal and noise."""
    if symbol in collect_prior_symbols(poly):
        raise Unsupported(f"a derivative in {symbol}, on which a prior depends")
    result = differentiate_coefficients(poly, symbol)
    for monomial, weight in poly.terms.items():
        for position, (head, _, _) in enumerate(monomial.factors):
            if isinstance(head, Template) and symbol in head.symbols:
                _add_product_rule(result, monomial, position, symbol, {}, weight)
    return result


def differentiate_coefficients(poly: Poly, symbol: Symbol) -> Poly:
    """Return the part of d `poly` / d `symbol` in which the factors are held fixed."""
    result = Poly()
    for monomial, weight in poly.terms.items():
        for product, multiple in weight.items():
            result.add_term(
                monomial, scalars.scale_coefficient(_differentiate_product(product, symbol), multiple)
            )
    return result


@bounded_cache(LARGE_CACHE_SIZE)
def _differentiate_product(product: Expr, symbol: Symbol) -> Coefficient:
    return scalars.to_coefficient(differentiate_smooth(product, symbol, 1))


def differentiate_smooth(expr: Expr, symbol: Symbol, order: int) -> Expr:
    """Differentiate the scalar `expr`. Raises `Unsupported` if it has a kink or a jump in `symbol`."""
    if any(symbol in kink.free_symbols for kink in expr.atoms(*JUMP_FUNCTIONS, *_KINK_FUNCTIONS)):
        raise Unsupported(f"a derivative of {expr}, which has a kink or a jump")
    return expr.diff(symbol, order)


class Direction(NamedTuple):
    """The entry of the free `draw` at placeholder sites of the given `kinds`."""

    draw: FreeVertex
    kinds: tuple[Kind, ...]

    @property
    def sites(self) -> list[FreeVertex]:
        return [get_free_vertex(kind, ("direction", k)) for k, kind in enumerate(self.kinds)]


def differentiate_in_entry(poly: Poly, draw: FreeVertex, sites: Sequence[FreeVertex]) -> Poly:
    """Return d `poly` / d `draw`[`sites`], for free vertices."""
    return poly.map_terms(lambda monomial: differentiate_monomial(monomial, draw, sites))


def differentiate_monomial(monomial: Monomial, draw: int, sites: Sequence[int]) -> Poly:
    """Return d `monomial` / d `draw`[`sites`], under the sums and averages that bind them."""
    result = Poly()
    for position, (head, vertices, power) in enumerate(monomial.factors):
        if isinstance(head, Template):
            for slot in [slot for slot, v in zip(head.slots, vertices, strict=True) if v == draw]:
                direction = Direction(slot, tuple(map(monomial.kind, sites)))
                site_values = dict(zip(direction.sites, sites, strict=True))
                _add_product_rule(result, monomial, position, direction, site_values, scalars.ONE)
        elif vertices[:1] == (draw,):
            factors = monomial.drop_factor(position, 1)
            factors += [Factor(DELTA, pair, 1) for pair in zip(vertices[1:], sites, strict=True)]
            if isinstance(head, ParameterPower):
                factors.append(Factor(get_parameter_power(head.exponent - 1, head.is_positive), vertices, 1))
                result.add_raw(monomial.kinds, factors, scalars.to_coefficient(head.exponent))
            else:
                result.add_raw(monomial.kinds, factors, scalars.make_rational(power))
    return result


def _add_product_rule(
    result: Poly,
    monomial: Monomial,
    position: int,
    direction: Symbol | Direction,
    site_values: dict[FreeVertex, int],
    weight: Coefficient,
) -> None:
    """Add the term of the product rule for the template at `position` to `result`."""
    head, vertices, power = monomial.factors[position]
    assert isinstance(head, Template)
    if isinstance(head, Likelihood):
        slope = _differentiate_likelihood(head, direction, may_use_unobserved_entry(monomial, position))
    else:
        slope = _differentiate_head(head, direction)
    renaming = head.map_slots(vertices) | site_values
    weight = scalars.scale_coefficient(weight, power)
    result.add_product(monomial.kinds, monomial.drop_factor(position, 1), slope, renaming, weight)


def may_use_unobserved_entry(monomial: Monomial, position: int) -> bool:
    """Return False if no factor depends on an entry outside the range of the `Likelihood` at `position`."""
    factors, _ = unbind_vertices(monomial)
    likelihood, (draw, *_), _ = factors.pop(position)
    assert isinstance(likelihood, Likelihood)
    sites = likelihood.create_sites()
    if not (unobserved := IDENTITY - likelihood.get_range_indicator(sites)):
        return False
    unobserved = unobserved * Poly.product(factor for factor in factors if factor.head == ORDERED)
    try:
        return any(
            simplify_pointwise(unobserved * differentiate_in_entry(Poly.product([factor]), draw, sites))
            for factor in factors
            if draw in factor.vertices
        )
    except Unsupported:
        return True


@bounded_cache()
def _differentiate_likelihood(head: Likelihood, direction: Symbol | Direction, is_full_range: bool) -> Poly:
    """Return `head` times its score. An entry that no other factor uses has a score of mean 0."""
    if isinstance(direction, Direction) and direction.draw == head.slots[0]:
        raise Unsupported("a derivative in an observation with a finite law")
    sites = head.create_sites()
    probability = head.get_entry_likelihood(sites)
    score = _differentiate_polynomial(probability, direction) * functions.make_power(probability, -S.One)
    summand = score if is_full_range else score * head.get_range_indicator(sites)
    return Poly.factor(head, *head.slots) * summand.bind(sites)


def _differentiate_polynomial(poly: Poly, direction: Symbol | Direction) -> Poly:
    if isinstance(direction, Direction):
        return differentiate_in_entry(poly, direction.draw, direction.sites)
    return differentiate_in_parameter(poly, direction)


@bounded_cache()
def _differentiate_head(head: Template, direction: Symbol | Direction) -> Poly:
    """Return the derivative of `head` in `direction`, on its slots."""
    slope = partial(_differentiate_polynomial, direction=direction)
    if isinstance(head, Gibbs):
        hamiltonian_derivative = slope(head.hamiltonian)
        return Poly.factor(head, *head.slots) * (hamiltonian_derivative - head.mean(hamiltonian_derivative))
    if isinstance(head, LogPartition):
        return head.label.mean(slope(head.args[0]))
    if isinstance(head, Apply) and head.is_differentiable:
        outer = (
            functions.apply_function(head.label.diff(functions.get_placeholder(k)), head.args)
            for k in range(len(head.args))
        )
        return Poly.sum(first * slope(arg) for first, arg in zip(outer, head.args, strict=True))
    if isinstance(head, Integration):
        return _differentiate_integral(head, slope, direction)
    if isinstance(head, PendingDerivative) and isinstance(direction, Direction):
        return make_pending_derivative(slope(head.args[0]), *head.label)
    raise Unsupported(f"no derivative of {head.label} is known")


def _differentiate_integral(
    head: Integration, slope: Callable[[Poly], Poly], direction: Symbol | Direction
) -> Poly:
    body, lower, upper = head.args
    inner = Poly() if direction == head.label else slope(body)
    result = make_integral(inner, head.label, *head.limits)
    for limit, sign in ((upper, 1), (lower, -1)):
        if limit_derivative := slope(limit):
            result = result + (
                substitute_parameter(body, head.label, limit.as_scalar) * limit_derivative
            ).scale(sign)
    return result


def substitute_parameter(poly: Poly, symbol: Symbol, value: Expr) -> Poly:
    """Substitute `value` for the parameter `symbol` in `poly`."""
    if value == symbol:
        return poly
    if symbol in collect_prior_symbols(poly) or any(map(has_pending, poly.terms)):
        raise Unsupported(f"a value for {symbol} inside a prior or a pending derivative")

    def transform(factor: Factor[FreeVertex]) -> Poly | None:
        head, vertices, _ = factor
        if not isinstance(head, Template) or symbol not in head.symbols:
            return None
        if isinstance(head, Integration) and head.label in {symbol, *value.free_symbols}:
            raise Unsupported(f"the substitution {symbol} = {value} would capture a variable of integration")
        return head.rebuild(lambda arg: substitute_parameter(arg, symbol, value), vertices)

    return Poly.sum(
        map_factors(monomial, transform) * Poly.scalar(scalars.to_expression(weight).subs(symbol, value))
        for monomial, weight in poly.reduce().terms.items()
    )
