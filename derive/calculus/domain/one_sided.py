"""Bounds on the positive part of an exponent, and on the logarithm of a partition function."""

from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import sympy
from sympy import Basic, Expr

from derive.calculus.domain.context import Context
from derive.calculus.domain.growth import BOUNDED, UNKNOWN, Growth, choose_growth, get_degree, join_growths
from derive.calculus.domain.intervals import NEGATIVE, NONNEGATIVE, NONPOSITIVE, POSITIVE
from derive.calculus.domain.laws import get_tail_orders, integrate_growth
from derive.calculus.domain.likelihoods import split_likelihoods
from derive.calculus.domain.terms import Term, group_terms, list_terms, split_factors
from derive.calculus.domain.values import DomainError
from derive.calculus.domain.variables import (
    CACHE_SIZE,
    find_unbounded,
    find_varying,
    get_prior,
    is_discrete,
    is_gaussian_noise,
    is_unbounded,
)
from derive.expressions import Copy, Entry, LogZ, Model, find_free_sources
from derive.priors import Mixture


class PartitionBounds(NamedTuple):
    """Bounds on the positive parts of log Z and of -log Z, and the tail orders of the replicas."""

    above: Growth
    below: Growth
    tail_orders: frozendict[Basic, Fraction]
    negative_energy: Growth  # bounds the positive part of -H on a compact set of replicas


def get_replicas(model: Model) -> frozenset[Basic]:
    return frozenset(Copy.from_parts(signal, 1) for signal in model.signals)


@lru_cache(maxsize=CACHE_SIZE)
def bound_above(expression: Expr, context: Context, eliminated: frozenset[Basic] = frozenset()) -> Growth:
    """A bound on max(expression, 0). Squares are completed in the parts that depend on `eliminated`."""
    value = context.analyze(expression)
    if value.growth == BOUNDED or value.interval.signs <= NONPOSITIVE:
        return BOUNDED
    try:
        groups = group_terms(list_terms(expression), eliminated)
        bounds = [_bound_group(part, coefficients, groups, context) for part, coefficients in groups.items()]
    except DomainError:  # a term on its own may be undefined where the whole is not
        return value.growth
    growth = join_growths(bounds)
    return growth if growth.is_known else value.growth


def _bound_group(
    part: Term, coefficients: list[Expr], groups: dict[Term, list[Expr]], context: Context
) -> Growth:
    if part.summand != 1 and (squares := groups.get(Term(part.ranges, part.summand**2))):
        # b g - c g^2 / 2 is at most b^2 / (2 c). Only half of the square is used, so it can serve twice.
        curvature = -sympy.Add(*squares)
        if context.has_sign(curvature, NONNEGATIVE):
            try:
                growth = join_growths(context.analyze(b**2 / curvature).growth for b in coefficients)
            except DomainError:
                growth = UNKNOWN
            if growth.is_polynomial and not _bound_is_reused(part, groups):
                return growth
    if len(coefficients) > 1 and context.has_sign(sympy.Add(*coefficients) * part.summand, NONPOSITIVE):
        return BOUNDED
    return join_growths(_bound_term(coefficient * part.summand, context) for coefficient in coefficients)


def _bound_is_reused(part: Term, groups: dict[Term, list[Expr]]) -> bool:
    """Whether `part` is itself the square of another part, whose bound relies on its negative sign."""
    return any(Term(other.ranges, other.summand**2) == part for other in groups if other.summand != 1)


def _bound_term(summand: Expr, context: Context) -> Growth:
    growth = context.analyze(summand).growth
    if growth == BOUNDED or context.has_sign(summand, NONPOSITIVE):
        return BOUNDED
    coefficient, part = split_factors(summand, find_varying(summand))
    if isinstance(part, LogZ) and context.has_sign(coefficient, NONPOSITIVE):
        return bound_partition(part.model, context).below
    if isinstance(part, sympy.log):
        if context.has_sign(coefficient, NONNEGATIVE):
            return context.analyze(part.args[0]).growth.take_logarithm()
        if context.has_sign(coefficient, NONPOSITIVE):
            return context.bound_reciprocal(part.args[0]).take_logarithm()
    return growth


@lru_cache(maxsize=CACHE_SIZE)
def bound_partition(model: Model, context: Context) -> PartitionBounds:
    """`above` is UNKNOWN unless comparing degrees shows that Z is finite."""
    regular, _, magnitude, has_constant_mass = split_likelihoods(model, context)
    if regular is not model:
        bounds = bound_partition(regular, context)
        negative_energy = bounds.negative_energy | magnitude.restrict(get_replicas(model))
        below = bounds.negative_energy if has_constant_mass else negative_energy
        return bounds._replace(below=below, negative_energy=negative_energy)
    replicas, hamiltonian = get_replicas(model), model.hamiltonian
    context = context.forget(replicas)
    unbounded = frozenset(filter(is_unbounded, replicas))
    orders = get_tail_orders(replicas, context) | _find_confinement(hamiltonian, unbounded, context)
    growth = context.analyze(hamiltonian).growth
    if not unbounded and _is_linear_in_noise(growth):  # a one-sided bound would be no tighter
        return PartitionBounds(growth, growth, frozendict(), growth)
    weight = bound_above(hamiltonian, context, unbounded).take_exponential()
    above = integrate_growth(weight, replicas, orders, context).take_logarithm()
    below = negative_energy = bound_above(-hamiltonian, context).restrict(replicas)
    if not all(map(is_discrete, replicas)):
        below = choose_growth([below, _bound_near_origin(model, context)])
    return PartitionBounds(above, below, frozendict(orders), negative_energy)


def _is_linear_in_noise(growth: Growth) -> bool:
    has_noise_only = all(map(is_gaussian_noise, growth.variables))
    return growth.is_polynomial and has_noise_only and get_degree(growth.polynomial) <= 1


def _find_confinement(
    hamiltonian: Expr, replicas: frozenset[Basic], context: Context
) -> dict[Basic, Fraction]:
    """For each replica, the k > 2 of a term -c sum_i x_i^k with c > 0, which replaces its
    prior's tail order.
    """
    orders: dict[Basic, Fraction] = {}
    for (ranges, part), coefficients in (
        group_terms(list_terms(hamiltonian), replicas).items() if replicas else ()
    ):
        base, power = part.as_base_exp()
        if isinstance(base, Entry) and power.is_Integer and power.is_even and power > 2:
            shape, coefficient = base.source.signal.shape, sympy.Add(*coefficients)
            is_full_product = sorted(ranges, key=str) == sorted(((site,) for site in base.sites), key=str)
            covers_all_sites = is_full_product and tuple(site.size for site in base.sites) == shape
            tail = get_tail_orders({base.source}, context).get(base.source, 0)
            if (
                covers_all_sites
                and power > tail
                and not find_varying(coefficient)
                and context.has_sign(coefficient, NEGATIVE)
            ):
                orders[base.source] = max(orders.get(base.source, Fraction(0)), Fraction(int(power)))
    return orders


def _bound_near_origin(model: Model, context: Context) -> Growth:
    """A bound on -log Z from the replicas near 0, where every term of a polynomial H that has
    one is small.
    """
    replicas = get_replicas(model)
    for prior in map(get_prior, replicas):
        if not isinstance(prior, Mixture) or not any(
            context.has_sign(weight, POSITIVE) and (mean == 0 or context.has_sign(variance, POSITIVE))
            for weight, mean, variance in prior.components
        ):
            return UNKNOWN
    if not (growth := context.analyze(model.hamiltonian).growth).is_polynomial:
        return UNKNOWN
    for term in list_terms(model.hamiltonian):
        bases = (
            f.base if f.is_Pow and f.exp.is_Integer and f.exp > 0 else f
            for f in sympy.Mul.make_args(term.summand)
        )
        if find_unbounded(term.summand) and not any(
            isinstance(b, Entry) and find_free_sources(b) <= replicas for b in bases
        ):
            return UNKNOWN
    return growth.restrict(replicas).take_logarithm()
