"""Values of suprema and infima, which must be finite as a whole; inner ones may be infinite.

To bound an expression from above, the variable of a supremum in it ranges freely, and that of an infimum is
fixed at a trial point. What remains is bounded if each growing term is dominated by a negative power.
"""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import islice

import sympy
from sympy import Basic, Expr, S

from derive.calculus.domain.bayes_optimality import expand_free_energy
from derive.calculus.domain.binders import close_kinks, open_range
from derive.calculus.domain.context import Context
from derive.calculus.domain.growth import BOUNDED, UNKNOWN, Growth, absorb_monomials, join_growths
from derive.calculus.domain.intervals import (
    ANY_SIGN,
    NEGATIVE,
    NONNEGATIVE,
    NONPOSITIVE,
    NONZERO,
    ZERO,
    make_closed_interval,
)
from derive.calculus.domain.one_sided import bound_above
from derive.calculus.domain.requirements import is_computed_constant, require_sign
from derive.calculus.domain.scalar_signs import Range
from derive.calculus.domain.terms import Term, group_terms, inline_arithmetic
from derive.calculus.domain.values import DomainError, Kink, KinkKind, Value, quote_expression
from derive.calculus.domain.variables import BoundVariable, Role, find_varying
from derive.expressions import Node
from derive.expressions.extrema import Extremum

MAX_TRIALS = 48
# A trial point that is as large as the proof needs: a term with this factor dominates others of its degree.
_LARGE = sympy.Dummy("M", positive=True)


def has_extremum(expression: Expr) -> bool:
    """Whether an optimal value is reached from `expression` through arithmetic, `Max` and `Min` only."""
    expression = inline_arithmetic(expression)
    if isinstance(expression, Extremum):
        return not expression.is_point
    return isinstance(expression, sympy.Add | sympy.Mul | sympy.Max | sympy.Min) and any(
        map(has_extremum, expression.args)
    )


def analyze_extremum(node: Expr, context: Context) -> Value:
    """`node` is an extremum, or a `Max` or `Min` that may cap an infinite one."""
    parts = _analyze_parts(node, context)
    is_point = isinstance(node, Extremum) and node.is_point
    optimum = _get_optimum(node) if is_point else node
    growth = BOUNDED
    if not is_computed_constant(node):
        for sign, side in ((1, "above"), (-1, "below")):
            growth |= _bound_extended(
                sign * optimum, (), context, needs_attainment=is_point and sign == node.sign
            )
            if not growth.is_known:
                raise DomainError(
                    f"{quote_expression(node)} may be infinite: it could not be bounded from {side}", node
                )
    kink = Kink(node, node, KinkKind.OPAQUE if is_point else KinkKind.OPTIMIZER, frozenset(node.free_symbols))
    if not is_point:
        return Value(growth=growth).inherit(parts, kinks=[kink])
    variable, _, radius, _ = open_range(node.body, node.variable, node.limits, Role.OPTIMIZATION, context)
    lower, upper = node.limits
    symbolic_range = Range(
        lower, upper, _is_excluded(node, lower, context), _is_excluded(node, upper, context)
    )
    interval = context.analyze(variable).interval.take_closure()
    value = Value(interval, radius, symbolic_range=symbolic_range)
    return value.inherit(parts, kinks=[kink], hypotheses=["each argmax and argmin exists and is unique"])


def analyze_compressed(node: Expr, context: Context) -> Value:
    """atan or tanh of an extremum, which has a value even where the extremum is infinite."""
    kink = Kink(node, node, KinkKind.OPAQUE, frozenset(node.free_symbols))
    return Value(make_closed_interval(-2, 2), BOUNDED).inherit(_analyze_parts(node, context), kinks=[kink])


def _is_excluded(node: Extremum, end: Expr, context: Context) -> bool:
    """Whether `end` cannot be the optimiser, because it is infinite or a divisor of the body
    vanishes there.
    """
    body = inline_arithmetic(node.body)
    if end.is_infinite or body.has(sympy.Piecewise, Node):
        return bool(end.is_infinite)
    divisors = [p.base for p in body.atoms(sympy.Pow) if p.exp.is_negative] + [
        f.args[0] for f in body.atoms(sympy.log)
    ]
    for divisor in divisors:
        with suppress(DomainError):
            if context.has_sign(divisor.xreplace({node.variable: end}), ZERO):
                return True
    return False


def _get_optimum(node: Extremum) -> Expr:
    optimum = next(kind for kind in Extremum.__subclasses__() if kind.sign == node.sign and not kind.is_point)
    return optimum(*node.args)


def _analyze_parts(expression: Expr, context: Context) -> Value:
    """The kinks and hypotheses of the finite parts.

    Raises `DomainError` if one is undefined in an open range.
    """
    expression = inline_arithmetic(expression)
    if isinstance(expression, Extremum):
        lower, upper = expression.limits
        if not (lower.is_infinite or upper.is_infinite):
            require_sign(upper - lower, NONNEGATIVE, expression, context)
        variable, body, _, ends = open_range(
            expression.body, expression.variable, expression.limits, Role.OPTIMIZATION, context
        )
        value = _analyze_parts(body, context) if has_extremum(body) else context.analyze(body)
        return close_kinks(Value().inherit(value), variable, sympy.Tuple(lower, upper).free_symbols).inherit(
            *ends
        )
    if expression.is_Add or expression.is_Mul:
        _require_determinate(expression, context)
    return Value().inherit(
        *(_analyze_parts(a, context) if has_extremum(a) else context.analyze(a) for a in expression.args)
    )


def _require_determinate(expression: Expr, context: Context) -> None:
    """Raise `DomainError` if the sum or product `expression` may be oo - oo or 0 * oo."""
    extended = [part for part in expression.args if has_extremum(part)]
    if expression.is_Mul:
        others = sympy.Mul(*(part for part in expression.args if part not in extended))
        if len(extended) == 1 and context.has_sign(others, NONZERO):
            return
    elif len(extended) == 1 or {_get_direction(term, context) for term in extended} in ({1}, {-1}):
        return
    for part in extended[expression.is_Add :]:
        context.analyze(part)


def _get_direction(term: Expr, context: Context) -> int:
    """1 if `term` is never -oo, -1 if it is never +oo, and 0 if that is not evident."""
    node = next(factor for factor in sympy.Mul.make_args(term) if has_extremum(factor))
    if not isinstance(node, Extremum) or has_extremum(node.body) or has_extremum(term / node):
        return 0
    signs = context.find_signs(term / node)
    return node.sign * next(iter(signs)) if len(signs) == 1 else 0


def _bound_extended(
    expression: Expr, variables: tuple[BoundVariable, ...], context: Context, needs_attainment: bool = False
) -> Growth:
    """A bound on the supremum of `expression` over `variables`, in the other variables."""
    trials = (
        _bound_majorant(majorant, context, needs_attainment)
        for majorant in _list_majorants(expression, variables, context)
    )
    return next((growth for growth in islice(trials, MAX_TRIALS) if growth.is_known), UNKNOWN)


type Majorant = list[tuple[Expr, tuple[BoundVariable, ...]]]  # the maximum of these suprema


def _list_majorants(
    expression: Expr, variables: tuple[BoundVariable, ...], context: Context
) -> Iterator[Majorant]:
    """Upper bounds on `expression` that are free of extrema, and of the `Max` and `Min` that grow."""
    terms = _expand_terms(expression, variables)
    for index, term in enumerate(terms):
        nodes = [
            f
            for f in sympy.Mul.make_args(term)
            if has_extremum(f)
            or (isinstance(f, sympy.Max | sympy.Min) and _is_growing(f, variables, context))
        ]
        if not nodes:
            continue
        node, rest = nodes[0], sympy.Add(*terms[:index], *terms[index + 1 :])
        coefficient = sympy.Mul(*(factor for factor in sympy.Mul.make_args(term) if factor is not node))
        try:
            signs = ANY_SIGN if has_extremum(coefficient) else context.find_signs(coefficient)
        except DomainError:
            return
        if not (signs <= NONNEGATIVE or signs <= NONPOSITIVE):
            if has_extremum(node):
                return
            continue
        orientation = node.sign if isinstance(node, Extremum) else 1 if isinstance(node, sympy.Max) else -1
        is_maximized = (orientation > 0) == (signs <= NONNEGATIVE)
        if isinstance(node, Extremum) and is_maximized:
            variable, body, _, _ = open_range.__wrapped__(
                node.body, node.variable, node.limits, Role.OPTIMIZATION, context
            )
            yield from _list_majorants(rest + coefficient * body, (*variables, variable), context)
        elif isinstance(node, Extremum):
            for point in _list_trial_points(node):
                yield from _list_majorants(
                    rest + coefficient * node.body.xreplace({node.variable: point}), variables, context
                )
        elif not isinstance(node, sympy.Max | sympy.Min):
            return
        elif is_maximized:
            branches = [
                _find_bounded_majorant(rest + coefficient * branch, variables, context)
                for branch in node.args
            ]
            if all(branches):
                yield [case for branch in branches for case in branch]
        else:
            for branch in node.args:
                yield from _list_majorants(rest + coefficient * branch, variables, context)
        return
    yield [(expression, variables)]
    with suppress(DomainError):
        factors = map(sympy.Mul.make_args, terms)
        expanded = [sympy.Mul(*(expand_free_energy(factor, context) for factor in term)) for term in factors]
        if expanded != terms:
            yield [(sympy.Add(*expanded), variables)]


def _find_bounded_majorant(
    expression: Expr, variables: tuple[BoundVariable, ...], context: Context
) -> Majorant:
    majorants = islice(_list_majorants(expression, variables, context), MAX_TRIALS)
    return next(
        (majorant for majorant in majorants if _bound_majorant(majorant, context, False).is_known), []
    )


def _is_growing(node: Expr, variables: tuple[BoundVariable, ...], context: Context) -> bool:
    return _LARGE in node.free_symbols or any(v.is_unbounded for v in node.free_symbols & set(variables))


def _list_trial_points(node: Extremum) -> list[Expr]:
    lower, upper = node.limits
    if lower.is_infinite and upper.is_infinite:
        return [S.Zero, _LARGE, -_LARGE]
    if lower.is_infinite or upper.is_infinite:
        end, direction = (upper, -1) if lower.is_infinite else (lower, 1)
        return [end, end + direction * _LARGE]
    return [lower, (lower + upper) / 2, upper]


def _expand_terms(expression: Expr, variables: tuple[BoundVariable, ...]) -> list[Expr]:
    """The terms of `expression`, with the sums distributed that hold an extremum or an unbounded variable."""
    growing = {_LARGE, *(variable for variable in variables if variable.is_unbounded)}
    terms = []
    for term in sympy.Add.make_args(inline_arithmetic(expression)):
        factors = list(sympy.Mul.make_args(term))
        for index, factor in enumerate(factors):
            base, power = factor.as_base_exp()
            if base.is_Add and power in (1, 2) and (has_extremum(base) or base.free_symbols & growing):
                others = sympy.Mul(*factors[:index], *factors[index + 1 :])
                products = base.args if power == 1 else [a * b for a in base.args for b in base.args]
                terms += [part for product in products for part in _expand_terms(others * product, variables)]
                break
        else:
            terms.append(term)
    return terms


def _bound_majorant(majorant: Majorant, context: Context, needs_attainment: bool) -> Growth:
    try:
        return join_growths(
            _bound_supremum(body, variables, context, needs_attainment) for body, variables in majorant
        )
    except DomainError:  # the body has no value at a trial point
        return UNKNOWN


def _bound_supremum(
    body: Expr, variables: tuple[BoundVariable, ...], context: Context, needs_attainment: bool
) -> Growth:
    """With `needs_attainment`, `body` must also tend to -oo as the first variable leaves every
    bounded set.
    """
    terms = tuple(Term((), term) for term in _expand_terms(body, variables))
    groups = {
        part.summand: coefficients for part, coefficients in group_terms(terms, frozenset(variables)).items()
    }
    orders: dict[Basic, Fraction] = {}
    dominant: set[Expr] = set()  # variables whose negative power has an arbitrarily large coefficient
    for part, coefficients in groups.items():
        variable, power = part.as_base_exp()
        if (
            variable in variables
            and power.is_Rational
            and power > orders.get(variable, 0)
            and context.has_sign(part, NONNEGATIVE)
        ):
            coefficient = sympy.Add(*coefficients)
            large = [c for c in coefficients if _LARGE in c.free_symbols]
            is_large = (
                len(large) == 1
                and not find_varying(coefficient)
                and _LARGE not in (large[0] / _LARGE).free_symbols
                and _is_uniformly_negative(large[0] / _LARGE, context)
            )
            if is_large or _is_uniformly_negative(coefficient, context):
                orders[variable] = Fraction(power.p, power.q)
                dominant = dominant | {part} if is_large else dominant
    if needs_attainment and variables[0].is_unbounded and variables[0] not in orders:
        return UNKNOWN
    result = BOUNDED
    for part, coefficients in groups.items():
        term = sympy.Add(*coefficients) * part
        if part in dominant or (part != 1 and context.has_sign(term, NONPOSITIVE)):
            continue
        growth = bound_above(term, context)
        if not growth.is_locally_bounded:
            return UNKNOWN
        # A term that does not grow with the trial point is dominated also at equal degree.
        slack = Fraction(1, 10**6) if _LARGE not in term.free_symbols and len(growth.variables) == 1 else 0
        powers = {v: order + slack * (v ** sympy.Rational(order) in dominant) for v, order in orders.items()}
        if (polynomial := absorb_monomials(growth.polynomial, powers)) is None:
            return UNKNOWN
        result |= Growth(polynomial, growth.exponent)
    for variable in reversed(variables):
        if variable in result.variables:
            ends = (variable.lower, variable.upper)
            radius = join_growths(UNKNOWN if end.is_infinite else context.analyze(end).growth for end in ends)
            result = result.substitute({variable: radius})
    return result


def _is_uniformly_negative(coefficient: Expr, context: Context) -> bool:
    return context.has_sign(coefficient, NEGATIVE) and context.bound_reciprocal(coefficient) == BOUNDED
