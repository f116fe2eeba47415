"""Facts about one part of an expression, averaged over the binders around that part."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import combinations, permutations
from typing import NamedTuple

import sympy
from sympy import Abs, Expr, Mul, S, Symbol, cosh, exp, log, tanh

from derive.calculus.certificates.binders import Binder
from derive.calculus.certificates.goals import Certificate, Context
from derive.calculus.certificates.ranges import bound_magnitude
from derive.calculus.certificates.terms import substitute_symbols
from derive.calculus.prover.positivity import Part, plan_positivity, plan_product
from derive.calculus.prover.samples import get_samples, is_elementary
from derive.calculus.prover.unfolding import (
    collect_terms,
    is_averaged_function,
    iterate_merged_bodies,
    list_binders,
    make_fresh,
    open_binder,
    remove_factor,
    unfold,
)
from derive.errors import Unsupported
from derive.expressions import Bracket, E, Entry, Expect, Node, SiteSum, find_instances

MAX_NESTING = 6


class Position(NamedTuple):
    """`part` stands in `context`, inside `binders`. `wrap` turns a fact about it into one about the whole."""

    part: Expr
    context: Context
    binders: tuple[Binder, ...]
    wrap: Callable[[Part], Part]

    def enter(self, binder: Binder, body: Expr) -> Position:
        def wrap(inner: Part) -> Part:
            return self.wrap((binder(inner[0]), Certificate("average", (binder, inner[0]), (inner[1],))))

        return Position(body, binder.enter(self.context)[0], (*self.binders, binder), wrap)

    def divide(self, factor: Expr, cofactor: Expr) -> Position:
        def wrap(inner: Part) -> Part:
            return self.wrap((cofactor * inner[0], plan_product((cofactor, None), inner)))

        return self._replace(part=factor, wrap=wrap if cofactor != 1 else self.wrap)


def iterate_positions(position: Position) -> Iterator[Position]:
    """Each factor of each term, at any depth of binders, whose cofactor is non-negative."""
    variables = [variable for binder in position.binders for variable in binder.variables]
    for term, weight in collect_terms(unfold(position.part)).items():
        # A weight that varies under an integral has to stay with its term.
        varying = (
            weight.factor().as_independent(*variables, as_Add=False)[1] if weight.has(*variables) else S.One
        )
        varying *= get_samples(position.context).get_sign(varying) or 1
        powers = [factor.as_base_exp() for factor in Mul.make_args(term)]
        lower_powers = (base**k for base, top in powers if top.is_Integer for k in (1, 2) if k < top)
        for factor in dict.fromkeys([term, *Mul.make_args(term), *lower_powers]) if term != 1 else ():
            cofactor = remove_factor(term, factor)
            if plan_positivity(cofactor, False, position.context):
                yield (inner := position.divide(factor, varying * cofactor))
                if len(position.binders) < MAX_NESTING:
                    if parts := open_binder(factor, position.context):
                        yield from iterate_positions(inner.enter(*parts))
                    elif is_averaged_function(factor) and unfold(factor, True) != factor:
                        yield from iterate_positions(inner._replace(part=unfold(factor, True)))


def list_positions(expr: Expr, context: Context) -> list[Position]:
    return list(iterate_positions(Position(expr, context, (), lambda part: part)))


def plan_magnitude(expr: Expr, sign: int) -> Part | None:
    """The fact that `sign` times `expr` is at most an elementary bound from the supports of the priors."""
    unfolded = unfold(expr, True, True)
    bound = bound_magnitude(unfolded)
    return None if bound.has(Node) else (bound - sign * expr, Certificate("triangle", (-sign * unfolded,)))


def iterate_bounds(position: Position) -> Iterator[Part]:
    """The sign and the range of the part at `position`."""
    if plan := plan_positivity(position.part, False, position.context):
        yield position.wrap((position.part, plan))
    for sign in (1,) if plan else (1, -1):
        if fact := plan_magnitude(position.part, sign):
            yield position.wrap(fact)


def _split_function(part: Expr, context: Context) -> tuple[Expr, Symbol, Expr, int, bool] | None:
    """(function, variable, argument, sign of the curvature, whether 0 is in its domain), for `part`."""
    positive, real = (make_fresh(Symbol("u", **{name: True}), context, part) for name in ("positive", "real"))
    if isinstance(part, log) and isinstance(part.args[0], cosh):
        return log(cosh(real)), real, part.args[0].args[0], 1, False
    if isinstance(part, exp | cosh | log):
        variable = positive if isinstance(part, log) else real
        return part.func(variable), variable, part.args[0], -1 if isinstance(part, log) else 1, False
    if part.is_Pow and is_elementary(part.exp) and not is_elementary(part.base):
        variable = real if part.exp.is_even and part.exp.is_positive else positive
        sign = get_samples(context).get_sign(part.exp * (part.exp - 1))
        return variable**part.exp, variable, part.base, sign, bool(part.exp.is_positive)
    if is_averaged_function(part) and len(part.arguments) == 1 and not is_elementary(part.arguments[0]):
        variable = make_fresh(part.definition.variables[0], context, part)
        return part.func(*part.args[:2], variable), variable, part.arguments[0], 0, True
    return None


def _iterate_jensen_at(position: Position, binder: Binder, function: Expr, body: Expr) -> Iterator[Part]:
    if (split := _split_function(function, binder.enter(position.context)[0])) is None:
        return
    template, variable, _, sign, is_closed = split
    for curvature in (sign,) if sign else (1, -1):
        with suppress(Unsupported):
            at_body, at_mean = (
                substitute_symbols(template, {variable: at}) for at in (body, binder(body) / binder.mass)
            )
            plan = Certificate("jensen", (binder, curvature * template, variable, body, is_closed))
            yield position.wrap((curvature * (binder(at_body) - binder.mass * at_mean), plan))


def iterate_jensen_facts(position: Position) -> Iterator[Part]:
    """Jensen's inequality, for a function of an average and for the average of a function."""
    if function := _split_function(position.part, position.context):
        for binder in list_binders(function[2], position.context):
            if (body := next(iterate_merged_bodies(function[2], binder), None)) is not None:
                yield from _iterate_jensen_at(position, binder, position.part, body * binder.mass)
    if parts := open_binder(position.part, position.context):
        inner = position.enter(*parts)
        for term in collect_terms(unfold(inner.part)):
            if function := _split_function(term, inner.context):
                yield from _iterate_jensen_at(position, parts[0], term, function[2])


def _list_tangent_bounds(part: Expr) -> list[Expr]:
    """Non-negative expressions that compare the function `part` with a polynomial or an absolute value."""
    base, exponent = part.as_base_exp()
    if isinstance(base, tanh) and exponent == 2:
        return [base.args[0] ** 2 - part]
    argument = part.args[0] if part.args else S.Zero
    if isinstance(part, log) and isinstance(argument, cosh):
        return [part, argument.args[0] ** 2 / 2 - part, Abs(argument.args[0]) - part]
    if isinstance(part, log):
        return [argument - 1 - part, part - 1 + 1 / argument]
    if isinstance(part, Abs):
        triangle = sympy.Add(*map(Abs, sympy.Add.make_args(argument))) - part
        return [part - argument, part + argument, *([triangle] if argument.is_Add else [])]
    if isinstance(part, sympy.Max | sympy.Min):
        return [(part - value) * (1 if isinstance(part, sympy.Max) else -1) for value in part.args]
    return [part - 1 - argument] if isinstance(part, exp) else []


def iterate_function_facts(position: Position) -> Iterator[Part]:
    """Tangents of elementary functions, and the triangle and Cauchy-Schwarz inequalities for |.|."""
    yield from (position.wrap((bound, None)) for bound in _list_tangent_bounds(position.part))
    if isinstance(position.part, Abs):
        for binder in list_binders(position.part.args[0], position.context):
            if (body := next(iterate_merged_bodies(position.part.args[0], binder), None)) is not None:
                yield position.wrap((binder(Abs(body)) - position.part, None))


def _find_squared_base(expr: Expr, context: Context) -> list[tuple[tuple[Binder, ...], Expr]]:
    """Each (binders, f) for which `expr` has the term binders(f^2)."""
    positions = (p for p in list_positions(expr, context) if p.part.is_Pow and p.part.exp == 2)
    return [(position.binders, position.part.base) for position in positions]


def iterate_absolute_value_facts(expr: Expr, context: Context) -> Iterator[Part]:
    """|f| >= f and |f| >= -f, for each absolute value in `expr`."""
    for position in list_positions(expr, context) if find_instances(expr, Abs) else ():
        if isinstance(position.part, Abs):
            yield from (
                position.wrap((position.part + sign * position.part.args[0], None)) for sign in (1, -1)
            )


def iterate_triangle_facts(positions: list[Position], lemmas: Expr) -> Iterator[Part]:
    """|f + g| <= |f| + |g|, for an absolute value at one of `positions` and two that `lemmas` bound."""
    for position in (position for position in positions if isinstance(position.part, Abs)):
        for first, second in combinations(find_instances(lemmas, Abs), 2):
            sums = (a * first.args[0] + b * second.args[0] for a in (1, -1) for b in (1, -1))
            if any(sympy.expand_mul(position.part.args[0] - total) == 0 for total in sums):
                yield position.wrap((first + second - position.part, None))


def iterate_square_facts(positions: list[Position]) -> Iterator[Part]:
    """For squares f^2 and g^2 under the same binders, (f - g)^2; for (f - <g>)^2, the variance of <g>."""
    squares = [position for position in positions if position.part.is_Pow and position.part.exp == 2]
    for index, first in enumerate(squares):
        for second in squares[:index]:
            if first.binders == second.binders and first.part != second.part:
                yield first.wrap(((first.part.base - second.part.base) ** 2, None))
        if any(binder.kind is Expect for binder in first.binders):
            means = (term for term in collect_terms(unfold(first.part.base)) if isinstance(term, Bracket))
            yield from (first.wrap(((mean - E(mean)) ** 2, None)) for mean in means)


def iterate_summand_facts(positions: list[Position], whole: Expr) -> Iterator[Part]:
    """A sum of non-negative terms is at least its term at a site that `whole` names."""
    named = (site for entry in find_instances(whole, Entry) for site in entry.sites)
    sites = [site for site in dict.fromkeys(named) if site.free_symbols <= whole.free_symbols]
    for position in positions if sites else ():
        if isinstance(position.part, SiteSum) and (opened := open_binder(position.part, position.context)):
            (binder, body), [index, *others] = opened, opened[0].variables
            if not others and plan_positivity(body, False, binder.enter(position.context)[0]):
                for site in sites:
                    yield position.wrap((binder((1 - sympy.KroneckerDelta(index, site)) * body), None))


def iterate_root_facts(positions: list[Position]) -> Iterator[Part]:
    """sqrt(a b) = sqrt(a) sqrt(b), and the Cauchy-Schwarz inequality for roots of averaged squares."""
    for position in positions:
        radicals = Mul.make_args(position.part)
        if not all(radical.is_Pow and radical.exp == S.Half for radical in radicals):
            continue
        factors = [factor for radical in radicals for factor in Mul.make_args(radical.base)]
        if len(radicals) == 1 and len(factors) == 2:
            gap = position.part - Mul(*map(sympy.sqrt, factors))
            for larger, smaller in permutations((position.part, position.part - gap)) if gap != 0 else ():
                yield position.wrap((larger - smaller, Certificate("root", (larger, smaller, 2))))
        squares = [_find_squared_base(factor, position.context) for factor in factors]
        if len(factors) <= 2 and all(squares):
            binders = max((found[0][0] for found in squares), key=len)
            mixed = Mul(*(found[0][1] for found in squares))
            for body in (mixed, -mixed, Abs(mixed)):
                for binder in reversed(binders):
                    body = binder(body)
                yield position.wrap((position.part - body, None))
