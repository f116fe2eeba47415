"""Priors: their validity, supports and tails, and the integral of a growth bound against them."""

from collections.abc import Iterable, Mapping, Set
from fractions import Fraction
from functools import lru_cache, reduce
from math import inf
from typing import NamedTuple

import sympy
from sympy import Basic, Expr

from derive.calculus.domain.context import Context
from derive.calculus.domain.growth import (
    BOUNDED,
    UNKNOWN,
    Growth,
    Pole,
    absorb_monomials,
    get_degree,
    make_power_growth,
)
from derive.calculus.domain.intervals import NONNEGATIVE, NONZERO, POSITIVE, REAL_LINE, Interval
from derive.calculus.domain.requirements import require_sign
from derive.calculus.domain.tails import find_decays
from derive.calculus.domain.values import DomainError, KinkKind, Value
from derive.calculus.domain.variables import (
    CACHE_SIZE,
    BoundVariable,
    DependentValues,
    Role,
    get_entry_prior,
    get_prior,
    is_unbounded,
    make_bound_variable,
)
from derive.expressions import Entry, Index, Node, Observation, ParameterArray, find_instances
from derive.priors import AnyPrior, Density, FiniteRows, Mixture, Prior


class Law(NamedTuple):
    """What the analysis uses of a prior."""

    value: Value  # of one entry, without its growth
    has_bounded_density: bool = False
    tail_order: Fraction | None = None  # the tails are at most exp(-c |x|^tail_order)
    tail_powers: tuple[Expr, ...] | None = None  # or else the density decays as |x|^-power at each end


@lru_cache(maxsize=CACHE_SIZE)
def analyze_prior(prior: Prior, context: Context) -> Law:
    """Raises `DomainError` unless `prior` is a probability law for all values of its parameters."""
    if isinstance(prior := get_entry_prior(prior), DependentValues):
        return _analyze_dependent_values(prior, context)
    if isinstance(prior, Mixture):
        return _analyze_mixture(prior, context)
    if isinstance(prior, Density):
        return _analyze_density(prior, context)
    if not isinstance(prior, AnyPrior):
        raise DomainError(f"the domain analysis has no rule for the prior {prior}", prior)
    radius = inf if prior.bound is None else context.analyze(prior.bound).interval.upper
    return Law(Value(Interval(-radius, radius).take_closure()))


def _analyze_mixture(prior: Mixture, context: Context) -> Law:
    values, intervals, subject = [], [], f"the prior {prior}"
    for weight, mean, variance in prior.components:
        values += [context.analyze(part) for part in (weight, mean, variance)]
        require_sign(weight, NONNEGATIVE, subject, context)
        require_sign(variance, NONNEGATIVE, subject, context)
        intervals.append(context.analyze(mean).interval if variance == 0 else REAL_LINE)
    is_continuous = all(context.has_sign(component.variance, POSITIVE) for component in prior.components)
    value = Value(reduce(Interval.join, intervals)).inherit(*values)
    return Law(value, is_continuous, None if prior.support else Fraction(2))


def _analyze_dependent_values(prior: DependentValues, context: Context) -> Law:
    values, origin = [context.analyze(value) for value in prior.support], prior.origin
    interval = reduce(Interval.join, (value.interval for value in values))
    if isinstance(origin, Observation):
        inner = context.forget([*origin.indices, *origin.parents])
        values.append(analyze_weights(origin.weights, f"the law of {origin}", inner))
    for weight, _ in origin.atoms_with_weights if isinstance(origin, FiniteRows) else ():
        values.append(context.analyze(weight))
        require_sign(weight, NONNEGATIVE, f"the prior {origin}", context)
    return Law(Value(interval).inherit(*values))


def analyze_weights(weights: Iterable[Expr], subject: str, context: Context) -> Value:
    """Raises `DomainError` unless the `weights` of an observation are non-negative.

    The score is singular where a parameter makes a weight vanish, so that is a kink.
    """
    values, kinks = [], []
    for weight in weights:
        values.append(context.analyze(weight))
        require_sign(weight, NONNEGATIVE, subject, context)
        for factor in () if context.has_sign(weight, POSITIVE) else _list_factors(weight):
            if any(not s.is_integer for s in factor.free_symbols) or find_instances(factor, ParameterArray):
                kinks += context.find_kinks(weight, factor, KinkKind.OPAQUE)
    return Value().inherit(*values, kinks=kinks)


def _list_factors(expression: Expr) -> tuple[Expr, ...]:
    placeholders = {node: sympy.Dummy() for node in expression.atoms(Node)}
    factored = sympy.factor(expression.xreplace(placeholders))
    return sympy.Mul.make_args(factored.xreplace({new: old for old, new in placeholders.items()}))  # type: ignore[no-any-return]


def _analyze_density(prior: Density, context: Context) -> Law:
    lower, upper = prior.limits
    ends = [context.analyze(end) for end in prior.limits if not end.is_infinite]
    if len(ends) == 2:
        require_sign(upper - lower, POSITIVE, f"the prior {prior}", context)
    x = make_bound_variable("x", Role.INTEGRATION, prior.limits, is_unbounded=len(ends) < 2)
    density = context.analyze(body := prior.density.xreplace({prior.variable: x}))
    require_sign(body, NONNEGATIVE, f"the prior {prior}", context)
    kinks = (kink for kink in density.kinks if kink.symbols & prior.free_symbols)
    value = Value(context.analyze(x).interval).inherit(*ends, kinks=kinks)
    decays = find_decays(prior.density, prior.variable, prior.limits)
    if decays is None or not all(context.has_sign(decay.excess, POSITIVE) for decay in decays):
        return Law(value)
    order = min((decay.order for decay in decays), default=None)
    powers = tuple(decay.power for decay in decays if not decay.order)
    return Law(
        value, density.growth.is_locally_bounded, Fraction(order.p, order.q) if order else None, powers
    )


def has_bounded_density(source: Basic, context: Context) -> bool:
    if isinstance(source, BoundVariable):
        return source.role is Role.INTEGRATION
    return analyze_prior(get_prior(source), context).has_bounded_density


def analyze_entry(entry: Entry, context: Context) -> Value:
    prior = get_prior(entry.source)
    law = analyze_prior(prior, context)
    pole = Growth(poles=frozendict({Pole(entry, sympy.S.Zero, entry.source, frozenset()): Fraction(1)}))
    atoms = prior.support or ()
    return Value(
        law.value.interval,
        make_power_growth([entry.source] if is_unbounded(entry.source) else []),
        lambda: frozenset[int]().union(*map(context.find_signs, atoms)) or law.value.interval.signs,
        lambda: _bound_entry_reciprocal(prior, pole, law, context),
    ).inherit(law.value)


def _bound_entry_reciprocal(prior: Prior, pole: Growth, law: Law, context: Context) -> Growth:
    if isinstance(prior, Density) and any(
        not end.is_infinite and context.has_sign(sign * end, POSITIVE)
        for end, sign in zip(prior.limits, (1, -1), strict=True)
    ):
        return BOUNDED
    return pole if law.has_bounded_density else UNKNOWN


def get_tail_orders(sources: Set[Basic], context: Context) -> dict[Basic, Fraction]:
    """The tail order of each unbounded source that has light tails."""
    orders = {s: analyze_prior(get_prior(s), context).tail_order for s in sources if is_unbounded(s)}
    return {source: order for source, order in orders.items() if order}


def integrate_growth(
    growth: Growth, sources: Set[Basic], orders: Mapping[Basic, Fraction], context: Context
) -> Growth:
    """A bound on the mean of `growth` over `sources`, whose light tails have the given `orders`."""
    if not growth.is_known or not _has_integrable_poles(growth, sources, context):
        return UNKNOWN
    for source in filter(is_unbounded, sources - orders.keys()):
        degree = get_degree(growth.polynomial, source)
        powers = (
            None
            if isinstance(source, BoundVariable)
            else analyze_prior(get_prior(source), context).tail_powers
        )
        if get_degree(growth.exponent, source) or (degree and not powers):
            return UNKNOWN
        if degree and not all(
            context.has_sign(p - 1 - sympy.Rational(degree), POSITIVE) for p in powers or ()
        ):
            return UNKNOWN
    # Near a pole whose root is unbounded, the other factors are as large as at the root.
    if any(
        p.source in sources and p.source not in orders and is_unbounded(p.source) and p.root_sources
        for p in growth.poles
    ):
        return UNKNOWN
    if (exponent := absorb_monomials(growth.exponent, orders)) is None:
        return UNKNOWN
    return Growth(growth.polynomial, exponent, growth.poles).remove_poles(sources).restrict(sources)


def _has_integrable_poles(growth: Growth, sources: Set[Basic], context: Context) -> bool:
    """Hoelder's inequality: the orders of poles that can meet must sum to less than 1."""
    return all(
        sum(order for other, order in growth.poles.items() if not _are_separate(pole, other, context)) < 1
        for pole in growth.poles
        if pole.source in sources
    )


def _are_separate(first: Pole, second: Pole, context: Context) -> bool:
    if first == second or any(pole.root_sources or pole.root.atoms(Index) for pole in (first, second)):
        return False
    if first.source != second.source:
        return True
    sites = zip(*(getattr(pole.variable, "sites", ()) for pole in (first, second)), strict=False)
    return any(a.is_Integer and b.is_Integer and a != b for a, b in sites) or context.has_sign(
        first.root - second.root, NONZERO
    )
