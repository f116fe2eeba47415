"""Values of calls of definitions, of their derivatives, and of computed quantities."""

from dataclasses import replace
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import sympy
from sympy import Basic, Expr, S
from sympy.core.function import AppliedUndef

from derive.calculus.domain.bayes_optimality import enclose_scalar_slope, is_free_energy_increasing
from derive.calculus.domain.binders import close_kinks
from derive.calculus.domain.context import Context
from derive.calculus.domain.functions import UNSPECIFIED_DEGREE
from derive.calculus.domain.growth import BOUNDED, UNKNOWN, Growth, make_power_growth
from derive.calculus.domain.intervals import ANY_SIGN, NONNEGATIVE, NONZERO, POSITIVE, REAL_LINE
from derive.calculus.domain.laws import analyze_prior
from derive.calculus.domain.requirements import describe_condition, require_sign
from derive.calculus.domain.terms import has_average, inline_arithmetic, substitute_symbols
from derive.calculus.domain.values import DomainError, Kink, KinkKind, Value, quote_expression
from derive.calculus.domain.variables import (
    CACHE_SIZE,
    BoundVariable,
    Role,
    find_unbounded,
    find_varying,
    make_bound_variable,
)
from derive.expressions import (
    PLANTED,
    Bracket,
    Call,
    Copy,
    Entry,
    LogZ,
    Noise,
    Observation,
    SiteSum,
    find_free_sources,
    find_instances,
    get_bounds,
)
from derive.expressions.computed import Computed
from derive.priors import Density, Prior


class OpenedCall(NamedTuple):
    body: Expr
    variables: tuple[Expr, ...]  # what stands for each argument in `body`


@lru_cache(maxsize=CACHE_SIZE)
def open_call(call: Call, context: Context) -> OpenedCall:
    """The body of `call`, with a fresh variable for each argument that is differentiated or could be
    captured.
    """
    definition, replacements = call.definition, {}
    at_arguments = dict(zip(definition.variables, call.arguments, strict=True))
    for (variable, argument), order in zip(at_arguments.items(), call.orders, strict=True):
        is_unbounded = context.analyze(argument).growth != BOUNDED
        replacements[variable] = argument
        others = sympy.Tuple(*(a for v, a in at_arguments.items() if v != variable))
        if order and (argument != variable or variable in others.free_symbols):
            lower, upper = (end.xreplace(at_arguments) for end in get_bounds(variable))
            distances = [
                sign * (argument - end) for sign, end in ((1, lower), (-1, upper)) if not end.is_infinite
            ]
            is_inside = all(context.has_sign(distance, NONNEGATIVE) for distance in distances)
            limits = (lower, upper) if is_inside else (S.NegativeInfinity, S.Infinity)
            replacements[variable] = make_bound_variable(
                variable.name, Role.NEIGHBORHOOD, limits, is_unbounded=is_unbounded, anchor=argument
            )
        elif find_free_sources(argument) and has_average(definition.body):
            replacements[variable] = make_bound_variable(
                variable.name, Role.ARGUMENT, is_unbounded=is_unbounded, anchor=argument
            )
    return OpenedCall(substitute_symbols(definition.body, replacements), tuple(replacements.values()))


def analyze_call(call: Call, context: Context) -> Value:
    arguments = [context.analyze(argument) for argument in call.arguments]
    body, variables = open_call(call, context)
    _require_positive_weights(call, context)
    value = context.analyze(body)
    fresh = {v: a for v, a in zip(variables, call.arguments, strict=True) if v != a}
    radii: dict[Basic, Growth] = {v: context.analyze(a).growth for v, a in fresh.items()}
    if any(call.orders):
        value = _differentiate(
            call, body, {v: k for v, k in zip(variables, call.orders, strict=True) if k}, context
        )
    else:
        value = replace(
            value,
            find_signs=lambda: context.find_signs(body),
            bound_reciprocal=lambda: context.bound_reciprocal(body).substitute(radii),
        )
    for variable, argument in fresh.items():
        value = close_kinks(value, variable, argument.free_symbols)
    return replace(
        value, growth=value.growth.substitute(radii), margin=value.margin.substitute(radii)
    ).inherit(*arguments)


def _require_positive_weights(call: Call, context: Context) -> None:
    """An observation that is held fixed keeps its law, so its value may have weight 0 at the arguments."""
    values = {v: a for v, a in zip(call.definition.variables, call.arguments, strict=True) if v != a}
    for source in find_free_sources(call.definition) if values else ():
        if isinstance(source, Observation) and source.free_symbols & values.keys():
            for weight in source.xreplace(values).weights:
                require_sign(weight, POSITIVE, f"the likelihood of {source} at other parameters", context)


def analyze_computed(node: Computed, context: Context) -> Value:
    """A routine reports by itself where it has no value. Nothing is known of its smoothness."""
    values = [
        analyze_prior(a, context).value if isinstance(a, Prior) else context.analyze(a)
        for a in node.arguments
    ]
    kinks = [Kink(node, node, KinkKind.OPTIMIZER, frozenset(node.free_symbols))] if node.free_symbols else []
    interval = REAL_LINE.restrict_signs(NONNEGATIVE) if node.is_nonnegative else REAL_LINE
    return Value(interval).inherit(*values, kinks=kinks)


def _differentiate(call: Call, body: Expr, orders: dict[Expr, int], context: Context) -> Value:
    value, total_order = context.analyze(body), sum(orders.values())
    kinks = sorted((kink for kink in value.kinks if kink.symbols & orders.keys()), key=str)
    hypotheses, is_uniform = [], True
    for kink in kinks:
        if kink.kind is KinkKind.OPTIMIZER and total_order == 1:
            hypotheses.append("each extremum under a two-sided derivative has one optimiser")
        elif not (_is_smoothed(kink, body, total_order, context) or _is_one_sided(kink, orders, context)):
            if kink.is_attained or has_average(body) or body.has(sympy.Integral):
                raise _explain_kink(call, kink, context)
            is_uniform = False
    _require_dominated(call, body, orders, context)
    growth = _bound_derivative(body, value.growth) if is_uniform else UNKNOWN

    def find_signs() -> frozenset[int]:
        is_increasing = total_order == 1 and is_free_energy_increasing(
            inline_arithmetic(body), next(iter(orders)), context
        )
        return NONNEGATIVE if is_increasing else ANY_SIGN

    interval = (
        enclose_scalar_slope(inline_arithmetic(body), next(iter(orders)), context)
        if total_order == 1
        else REAL_LINE
    )
    return Value(interval, growth, find_signs).inherit(value, hypotheses=hypotheses)


def _bound_derivative(body: Expr, growth: Growth) -> Growth:
    """The chain rule multiplies by inner derivatives, which `_require_dominated` has shown to
    be polynomial.
    """
    return (
        growth * make_power_growth(find_unbounded(body), UNSPECIFIED_DEGREE)
        if growth.is_locally_bounded
        else UNKNOWN
    )


def _require_dominated(call: Call, body: Expr, orders: dict[Expr, int], context: Context) -> None:
    """Raise `DomainError` where a derivative may fail to be integrable although `body` is."""
    if not has_average(body) and not find_unbounded(body):
        return
    for prior in find_instances(body, Density):
        law = analyze_prior(prior, context)
        if law.tail_order is None and any(end.is_infinite for end in prior.limits):
            raise DomainError(f"{quote_expression(call)} may not exist, since {prior} has heavy tails", call)
    for function in find_instances(body, (sympy.Function, AppliedUndef)):
        if isinstance(function, sympy.log | sympy.Piecewise) or not function.free_symbols & orders.keys():
            continue
        for argument in filter(find_unbounded, function.args):
            try:
                is_tame = context.analyze(argument).growth.is_polynomial
            except DomainError:  # it lies under a binder that has not been opened
                is_tame = not find_instances(argument, (sympy.exp, sympy.cosh, sympy.sinh))
            if not is_tame:
                reason = f"{quote_expression(argument)} grows faster than a polynomial"
                raise DomainError(f"{quote_expression(call)} could not be shown to be finite: {reason}", call)


def _explain_kink(call: Call, kink: Kink, context: Context) -> DomainError:
    anchors = {
        s: s.anchor
        for s in kink.switch.free_symbols
        if isinstance(s, BoundVariable) and s.role is Role.NEIGHBORHOOD
    }
    switch = kink.switch.xreplace(anchors)
    reason = f"{quote_expression(call)} may not exist: {quote_expression(kink.node)} is not smooth"
    if kink.kind in (KinkKind.OPAQUE, KinkKind.OPTIMIZER) or switch == 0:
        return DomainError(reason, switch)
    return DomainError(f"{reason} unless {describe_condition(switch, NONZERO, context)}", switch)


def _is_one_sided(kink: Kink, orders: dict[Expr, int], context: Context) -> bool:
    """Whether this is a first derivative at an end of the variable's range, which a corner does
    not prevent.
    """
    (variable, order), *others = orders.items()
    if others or order > 1 or kink.kind is not KinkKind.CORNER or not isinstance(variable, BoundVariable):
        return False
    return variable.role is Role.NEIGHBORHOOD and variable.anchor in (variable.lower, variable.upper)


def _is_smoothed(kink: Kink, body: Expr, order: int, context: Context) -> bool:
    """Whether an average over a noise makes `body` smooth in spite of `kink`."""
    averaged = [z for z in find_instances(body, Noise) if z.is_gaussian and z not in find_free_sources(body)]
    if kink.kind is KinkKind.ROOT:
        subsets = (frozenset(subset) for k in (1, 2, 3) for subset in combinations(averaged, k))
        return any(_find_parity(body, kink.switch, noises, context) == 0 for noises in subsets)
    if kink.kind not in (KinkKind.CORNER, KinkKind.JUMP):
        return False
    try:
        reciprocal = context.bound_reciprocal(kink.switch)
    except DomainError:
        return False
    if not reciprocal.is_known or not reciprocal.poles:
        return False
    if kink.kind is KinkKind.CORNER and order == 1:  # Lipschitz, and differentiable almost surely
        return all(
            not pole.source.is_Symbol or pole.source not in find_varying(body) for pole in reciprocal.poles
        )
    # A single moving threshold of a Gaussian variable is a smooth shift of its density.
    (pole, pole_order), *others = reciprocal.poles.items()
    is_shift = not others and pole_order == 1 and pole.source in averaged
    has_replica = any(isinstance(source, Copy) and source.label != PLANTED for source in pole.root_sources)
    return is_shift and not has_replica and {k.switch for k in context.analyze(body).kinks} == {kink.switch}


@lru_cache(maxsize=CACHE_SIZE)
def _find_parity(expression: Basic, base: Expr, noises: frozenset[Noise], context: Context) -> int | None:
    """0 if `expression` is even, and 1 if it is odd, when sqrt(base) and `noises` all change sign; else None.

    An even average over the noise is a smooth function of `base` itself, up to `base` = 0.
    """
    if isinstance(expression, Entry) and isinstance(expression.source, Observation):
        parities = [_find_parity(weight, base, noises, context) for weight in expression.source.weights]
        return 0 if set(parities) == {0} else None
    if isinstance(expression, Entry):
        return int(expression.source in noises)
    if isinstance(expression, Call):
        try:
            body = open_call(expression, context).body
        except DomainError:
            return None
        parities = [_find_parity(part, base, noises, context) for part in (body, *expression.arguments)]
        return parities[0] if all(parity == 0 for parity in parities[1:]) else None
    if expression.is_Pow and expression.base == base and not expression.exp.is_Integer:
        return 1 if expression.exp.is_Rational and expression.exp.q == 2 and expression.exp > 0 else None
    parts = expression.args
    if isinstance(expression, Bracket | LogZ):
        if _find_parity(expression.model.hamiltonian, base, noises, context) != 0:
            return None
        parts = parts[:-1]
    parities = [_find_parity(part, base, noises, context) for part in parts]
    if None in parities:
        return None
    if expression.is_Mul or isinstance(expression, SiteSum | Bracket):
        return sum(filter(None, parities)) % 2
    if expression.is_Add:
        return parities[0] if len(set(parities)) == 1 else None
    if expression.is_Pow and expression.exp.is_Integer:
        return (parities[0] or 0) * int(expression.exp) % 2
    return None if any(parities) else 0
