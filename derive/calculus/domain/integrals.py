"""Values of integrals, finite sums and solutions of differential equations."""

from fractions import Fraction

import sympy
from sympy import Expr, S
from sympy.core.function import AppliedUndef

from derive.calculus.domain.binders import close_kinks, open_range
from derive.calculus.domain.context import Context
from derive.calculus.domain.growth import BOUNDED, UNKNOWN, Growth, get_degree, join_growths
from derive.calculus.domain.intervals import (
    ANY_SIGN,
    NONNEGATIVE,
    NONPOSITIVE,
    NONZERO,
    POSITIVE,
    ZERO,
    Signs,
    multiply_signs,
)
from derive.calculus.domain.laws import integrate_growth
from derive.calculus.domain.requirements import require_convergence
from derive.calculus.domain.tails import find_decays
from derive.calculus.domain.values import DomainError, Value, quote_expression
from derive.calculus.domain.variables import Role, find_varying, make_bound_variable
from derive.expressions import find_instances, get_bounds
from derive.expressions.flows import Trajectory


def analyze_integral(node: sympy.Integral, context: Context) -> Value:
    *inner, outer = node.limits
    if len(outer) != 3:
        raise DomainError(f"{quote_expression(node)} has no limits", node)
    symbol, lower, upper = outer
    integrand = sympy.Integral(node.function, *inner) if inner else node.function
    is_infinite = bool(lower.is_infinite or upper.is_infinite)
    orientation = (
        frozenset({int(sympy.sign(upper if upper.is_infinite else -lower))})
        if is_infinite
        else context.find_signs(upper - lower)
    )
    if orientation <= NONNEGATIVE:
        limits = lower, upper
    else:
        limits = (
            (upper, lower)
            if orientation <= NONPOSITIVE
            else (sympy.Min(lower, upper), sympy.Max(lower, upper))
        )
    variable, body, radius, ends = open_range(integrand, symbol, limits, Role.INTEGRATION, context)
    value = context.analyze(body)
    if is_infinite:
        growth = _integrate_tails(node, body, variable, context)
    else:
        poles = integrate_growth(
            Growth(poles=value.growth.poles, is_known=value.growth.is_known), {variable}, {}, context
        )
        growth = (
            poles
            * Growth(value.growth.polynomial, value.growth.exponent).substitute({variable: radius})
            * radius
        )
        if not poles.is_known:
            raise DomainError(
                f"{quote_expression(node)} could not be shown to be finite near a pole of its integrand",
                node,
            )

    def find_signs() -> Signs:
        signs = context.find_signs(body)
        if signs >= NONZERO:
            return ANY_SIGN
        return multiply_signs(
            orientation,
            signs - ZERO
            if len(signs) > 1 and context.bound_reciprocal(body).is_known and not find_varying(node)
            else signs,
        )

    def bound_reciprocal() -> Growth:
        if is_infinite or radius != BOUNDED or context.find_signs(body) >= NONZERO:
            return UNKNOWN
        return context.bound_reciprocal(body).restrict([variable]) * context.bound_reciprocal(upper - lower)

    moving = sympy.Tuple(lower, upper).free_symbols
    result = Value(growth=growth, find_signs=find_signs, bound_reciprocal=bound_reciprocal)
    return result.inherit(
        close_kinks(
            value,
            variable,
            moving,
            only_attained=_is_regular_at_moving_ends(body, variable, orientation, context),
        ),
        *ends,
    )


def _is_regular_at_moving_ends(body: Expr, variable: Expr, orientation: Signs, context: Context) -> bool:
    """Whether the range is not empty, and `body` is smooth at each limit that depends on a symbol."""
    if orientation >= ZERO:
        return False
    switches = [
        kink.switch
        for kink in context.analyze(body).kinks
        if variable in kink.symbols and not kink.is_attained
    ]
    try:
        moving = (end for end in (variable.lower, variable.upper) if end.free_symbols)
        return all(
            context.has_sign(switch.xreplace({variable: end}), NONZERO)
            for end in moving
            for switch in switches
        )
    except DomainError:
        return False


def _integrate_tails(node: Expr, body: Expr, variable: Expr, context: Context) -> Growth:
    """The growth of an integral of an elementary function over an infinite range."""
    growth = context.analyze(body).growth
    poles = integrate_growth(Growth(poles=growth.poles, is_known=growth.is_known), {variable}, {}, context)
    decays = find_decays(body, variable, (variable.lower, variable.upper)) if not find_varying(node) else None
    if decays is None or not poles.is_known:
        raise DomainError(
            f"{quote_expression(node)} could not be shown to be finite on its infinite range", node
        )
    for decay in decays:
        require_convergence(decay.excess, node, decay.excess != 0 or not decay.order, context)
    return BOUNDED


def analyze_finite_sum(node: sympy.Sum, context: Context) -> Value:
    *inner, (symbol, lower, upper) = node.limits
    if lower.is_infinite or upper.is_infinite or not context.has_sign(upper - lower + 1, NONNEGATIVE):
        raise DomainError(f"{quote_expression(node)} is not a sum over a finite increasing range", node)
    summand = sympy.Sum(node.function, *inner) if inner else node.function
    variable, body, radius, ends = open_range(
        summand, symbol, (lower - S.Half, upper + S.Half), Role.OPTIMIZATION, context
    )
    value = context.analyze(body)
    return Value(growth=value.growth.substitute({variable: radius}) * radius).inherit(value, *ends)


def analyze_trajectory(node: Trajectory, context: Context) -> Value:
    """A solution exists at all times if its fields grow at most linearly, on a set that it cannot leave."""
    time, *start = node.point
    point = [context.analyze(part) for part in node.point]
    symbols = node.fields[0].variables
    is_forward = context.has_sign(time, NONNEGATIVE)
    times = (S.Zero, time) if is_forward else (-abs(time), abs(time))
    clock = make_bound_variable(
        symbols[0].name, Role.OPTIMIZATION, times, is_unbounded=point[0].growth != BOUNDED
    )
    # Coordinates with a positive range stay above their start if every field is non-negative there.
    is_increasing = is_forward and all(
        get_bounds(s)[0] == 0 and context.has_sign(v, NONNEGATIVE)
        for s, v in zip(symbols[1:], start, strict=True)
    )
    for increasing in (True, False) if is_increasing else (False,):
        coordinates = [
            make_bound_variable(
                s.name,
                Role.OPTIMIZATION,
                (v if increasing else S.NegativeInfinity, S.Infinity),
                is_unbounded=True,
            )
            for s, v in zip(symbols[1:], start, strict=True)
        ]
        fields = [
            field.body.xreplace(dict(zip(field.variables, [clock, *coordinates], strict=True)))
            for field in node.fields
        ]
        values = [context.analyze(field) for field in fields]
        if not increasing or all(context.has_sign(field, NONNEGATIVE) for field in fields):
            break
    growth = join_growths(value.growth for value in values)
    hypotheses = []
    if not (growth.is_polynomial and get_degree(growth.polynomial) <= Fraction(1)):
        if not find_instances(sympy.Tuple(*fields), AppliedUndef) or not growth.is_known:
            raise DomainError(
                f"{quote_expression(node)} may not exist: its fields grow faster than linearly", node
            )
        hypotheses.append(f"the solution {node.args[0].name} exists up to the times stated")
    result = Value(
        growth=BOUNDED
        if join_growths(v.growth for v in point) == BOUNDED and not growth.variables - set(coordinates)
        else UNKNOWN
    )
    if increasing and not any(node.orders):
        own_start = start[node.coordinate]
        result = Value(
            growth=result.growth,
            find_signs=lambda: context.find_signs(own_start) | POSITIVE,
            bound_reciprocal=lambda: context.bound_reciprocal(own_start),
        )
    result = result.inherit(*point, *values, hypotheses=hypotheses)
    for variable in (clock, *coordinates):
        result = close_kinks(result, variable, node.free_symbols, only_attained=True)
    return result
