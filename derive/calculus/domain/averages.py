"""Values of sums over sites, expectations, Gibbs brackets and log partition functions."""

from collections.abc import Set
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache

from sympy import Basic, Expr, Mul

from derive.calculus.domain.bayes_optimality import (
    is_nishimori_nonnegative,
    is_positive_error,
    is_squared_mean,
)
from derive.calculus.domain.context import Context
from derive.calculus.domain.growth import BOUNDED, UNKNOWN, Growth, choose_growth, make_power_growth
from derive.calculus.domain.intervals import (
    ANY_SIGN,
    NONNEGATIVE,
    NONPOSITIVE,
    NONZERO,
    POSITIVE,
    REAL_LINE,
    ZERO,
    Interval,
    Signs,
)
from derive.calculus.domain.laws import analyze_prior, get_tail_orders, integrate_growth
from derive.calculus.domain.likelihoods import split_likelihoods
from derive.calculus.domain.one_sided import PartitionBounds, bound_partition, get_replicas
from derive.calculus.domain.positivity import bound_reciprocal_at_atom, list_support_hypotheses
from derive.calculus.domain.quadratic_forms import NotQuadraticError, QuadraticBounds, get_averaged_sources
from derive.calculus.domain.requirements import require_convergence
from derive.calculus.domain.tails import find_decays
from derive.calculus.domain.terms import has_average, inline_arithmetic, split_factors
from derive.calculus.domain.values import DomainError, Value, quote_expression
from derive.calculus.domain.variables import (
    CACHE_SIZE,
    BoundVariable,
    find_unbounded,
    find_varying,
    get_prior,
    is_discrete,
    is_unbounded,
)
from derive.expressions import Bracket, Copy, Entry, Expect, LogZ, Model, SiteSum, find_instances
from derive.priors import Density, Mixture, OneHot


def analyze_site_sum(node: SiteSum, context: Context) -> Value:
    if (selected := _analyze_one_hot_sum(node, context)) is not None:
        return selected
    inner = context.forget(node.indices)
    value = inner.analyze(node.body)
    spare = node.size - len(node.indices)  # not negative if the sum has a term
    count = (
        context.analyze(node.size).interval
        if len(node.indices) == 1
        else REAL_LINE.restrict_signs(NONNEGATIVE)
    )

    def find_signs() -> Signs:
        signs = _get_mean_signs(inner.find_signs(node.body))
        return signs if context.has_sign(spare, NONNEGATIVE) else signs | ZERO

    def bound_reciprocal() -> Growth:
        is_definite = inner.find_signs(node.body) != ANY_SIGN and not inner.find_signs(node.body) >= NONZERO
        return (
            inner.bound_reciprocal(node.body)
            if is_definite and context.has_sign(spare, NONNEGATIVE)
            else UNKNOWN
        )

    return Value(value.interval.multiply(count), value.growth, find_signs, bound_reciprocal).inherit(value)


def _analyze_one_hot_sum(node: SiteSum, context: Context) -> Value | None:
    """The sum over a of x[i,a] f(a), for a one-hot row, is f at one column."""
    body: Expr = node
    columns = []
    while isinstance(body, SiteSum) and len(body.indices) == 1 and body.indices[0] not in columns:
        columns.append(body.indices[0])
        body = body.body
    factors = list(Mul.make_args(body))
    for column in columns:
        for entry in (f for f in factors if isinstance(f, Entry) and isinstance(f.source, Copy)):
            prior = entry.source.prior
            is_one_hot = isinstance(prior, OneHot) and prior.dimension == column.size
            if is_one_hot and entry.sites[-1] == column and set(entry.sites[:-1]).isdisjoint(columns):
                factors.remove(entry)
                break
        else:
            return None
    if not columns:
        return None
    inner, rest = context.forget(columns), Mul(*factors)
    value = inner.analyze(rest)
    return Value(
        value.interval, value.growth, lambda: inner.find_signs(rest), lambda: inner.bound_reciprocal(rest)
    ).inherit(value)


def analyze_overlap(node: Expr, context: Context) -> Value:
    """An overlap is a mean of products of entries."""
    value = context.analyze(product := node.args[0][1] * node.args[1][1])
    return Value(value.interval, value.growth, lambda: _get_mean_signs(context.find_signs(product))).inherit(
        value
    )


def analyze_expectation(node: Expect, context: Context) -> Value:
    sources = get_averaged_sources(node)
    inner = context.forget(sources)
    value = inner.analyze(node.body)
    growth = integrate_growth(value.growth, sources, get_tail_orders(sources, inner), inner)
    if not growth.is_known and not all(map(is_discrete, sources)):
        growth = _integrate_at_threshold(node, sources, inner)
    return _make_mean_value(node, growth, BOUNDED, inner).inherit(value)


def analyze_bracket(node: Bracket, context: Context) -> Value:
    sources = get_averaged_sources(node)
    inner = context.forget(sources)
    value, (model_value, bounds) = inner.analyze(node.body), _analyze_model(node.model, context)
    firsts = {source: Copy.from_parts(source.signal, 1) for source in sources}
    orders = {s: bounds.tail_orders[first] for s, first in firsts.items() if first in bounds.tail_orders}
    oscillation = bounds.above | bounds.below
    radii = _bound_replicas(sources, orders, oscillation)
    growth = integrate_growth(value.growth, sources, orders, inner)
    if radii is None or any(pole.source in sources for pole in value.growth.poles):
        growth *= oscillation.take_exponential()  # a bound on the density exp(H)/Z
    elif any(map(is_unbounded, sources)):
        growth |= value.growth.substitute(radii)
    if not growth.is_known and not all(map(is_discrete, sources)):
        growth = _integrate_at_threshold(node, sources, inner)
    reciprocal_density = (bounds.above | bounds.negative_energy).take_exponential()
    result = _make_mean_value(node, growth, reciprocal_density, inner, radii)
    coefficient, entry = split_factors(node.body, sources)
    has_positive_density = split_likelihoods(node.model, context).magnitude.is_known
    if isinstance(entry, Entry) and has_positive_density and _has_several_atoms(entry, inner):
        # Every atom has a positive weight, so the mean lies strictly between the extreme ones.
        lower, upper, _, _ = inner.analyze(entry).interval
        interval = Interval(lower, upper).multiply(inner.analyze(coefficient).interval)
        result = replace(
            result, interval=interval, margin=reciprocal_density if coefficient == 1 else UNKNOWN
        )
    return result.inherit(value, model_value)


def analyze_log_partition(node: LogZ, context: Context) -> Value:
    value, bounds = _analyze_model(node.model, context)
    return Value(value.interval, bounds.above | bounds.below).inherit(value)


@lru_cache(maxsize=CACHE_SIZE)
def _analyze_model(model: Model, context: Context) -> tuple[Value, PartitionBounds]:
    """The value of the Hamiltonian, and bounds on log Z.

    Raises `DomainError` unless Z is shown to be finite.
    """
    replicas, subject = get_replicas(model), LogZ(model)
    inner = context.forget(replicas)
    laws = [analyze_prior(get_prior(replica), inner).value for replica in replicas]
    split = split_likelihoods(model, context)
    value, bounds = inner.analyze(split.regular.hamiltonian), bound_partition(model, context)
    value = value.inherit(*laws, *split.values)
    if split.regular is not model:
        value = replace(value, interval=value.interval.add(REAL_LINE.restrict_signs(NONPOSITIVE)))
    if bounds.above.is_known or all(map(is_discrete, replicas)):
        return value, bounds
    try:
        QuadraticBounds(subject, inner).bound_partition(split.regular)
    except NotQuadraticError:
        reason = (
            "the Gibbs measure may be improper: exp(H) could not be shown to be integrable against the prior"
        )
        raise DomainError(f"{reason} of {', '.join(sorted(map(str, model.signals)))}", subject) from None
    orders = frozendict(get_tail_orders(replicas, inner))
    return value, bounds._replace(above=_bound_quadratic(subject), tail_orders=orders)


def _bound_quadratic(node: Expr) -> Growth:
    """The growth of a quadratic form in the unbounded sources of `node`."""
    unbounded = find_unbounded(node)
    return (
        UNKNOWN if any(isinstance(v, BoundVariable) for v in unbounded) else make_power_growth(unbounded, 2)
    )


def _bound_replicas(
    sources: Set[Basic], orders: dict[Basic, Fraction], oscillation: Growth
) -> dict[Basic, Growth] | None:
    """The radius beyond which the posterior of each replica has the tails of its prior; None
    for heavy tails.
    """
    if any(is_unbounded(source) and source not in orders for source in sources):
        return None
    return {
        source: oscillation ** (1 / orders[source]) if source in orders else BOUNDED for source in sources
    }


def _integrate_at_threshold(node: Expect | Bracket, sources: Set[Basic], context: Context) -> Growth:
    """The growth of `node` where comparing degrees does not show that it is finite."""
    growth = context.analyze(node.body).growth
    if isinstance(node, Expect) and growth.is_locally_bounded and _integrate_density(node, sources, context):
        return BOUNDED
    if any(pole.source in sources or pole.root_sources & sources for pole in growth.poles):
        pole = min(growth.poles, key=str)
        location = f"{quote_expression(pole.variable)} = {quote_expression(pole.root)}"
        raise DomainError(
            f"{quote_expression(node)} could not be shown to be finite: "
            f"its integrand is unbounded near {location}",
            node,
        )
    try:
        QuadraticBounds(node, context).bound_average(node)
    except NotQuadraticError:
        reason = "its integrand has no bound that is integrable against the laws of " + ", ".join(
            sorted(map(str, sources))
        )
        raise DomainError(
            f"{quote_expression(node)} could not be shown to be finite: {reason}", node
        ) from None
    return _bound_quadratic(node).take_exponential()


def _integrate_density(node: Expect, sources: Set[Basic], context: Context) -> bool:
    """Whether `node` is a convergent integral of an elementary function of one entry against its density."""
    body = inline_arithmetic(node.body)
    entries = find_instances(body, Entry)
    if len(entries) != 1 or find_varying(node) or has_average(body) or body.has(SiteSum):
        return False
    if not isinstance(prior := get_prior(entries[0].source), Density):
        return False
    integrand = body.xreplace({entries[0]: prior.variable}) * prior.density
    if (decays := find_decays(integrand, prior.variable, prior.limits)) is None:
        return False
    for decay in decays:
        require_convergence(decay.excess, node, not decay.order or decay.excess != 0, context)
    return True


def _make_mean_value(
    node: Expect | Bracket,
    growth: Growth,
    reciprocal_density: Growth,
    context: Context,
    radii: dict[Basic, Growth] | None = None,
) -> Value:
    """`reciprocal_density` bounds the density of the prior against the measure of `node`, on compact sets."""
    sources, body = get_averaged_sources(node), node.body

    def bound_reciprocal() -> Growth:
        if context.find_signs(body) >= NONZERO:
            return UNKNOWN
        reciprocal = context.bound_reciprocal(body)
        candidates = [reciprocal.remove_poles(sources).restrict(sources) * reciprocal_density]
        if radii is not None:
            candidates.append(reciprocal.substitute(radii))
        if not (best := choose_growth(candidates)).is_known:
            return bound_reciprocal_at_atom(body, sources, context) * reciprocal_density
        return best

    def find_signs() -> Signs:
        if isinstance(node, Expect) and is_positive_error(node, context):
            return POSITIVE
        signs = _get_mean_signs(context.find_signs(body))
        if signs == ANY_SIGN:
            is_nonnegative = is_nishimori_nonnegative if isinstance(node, Expect) else is_squared_mean
            return NONNEGATIVE if is_nonnegative(node, context) else signs
        return signs - ZERO if len(signs) > 1 and bound_reciprocal().is_locally_bounded else signs

    value = Value(context.analyze(body).interval, growth, find_signs, bound_reciprocal)
    return value.inherit(hypotheses=list_support_hypotheses(inline_arithmetic(body), sources))


def _get_mean_signs(signs: Signs) -> Signs:
    return ANY_SIGN if signs >= NONZERO else signs


def _has_several_atoms(entry: Entry, context: Context) -> bool:
    prior = get_prior(entry.source)
    if not isinstance(prior, Mixture) or len(prior.support or ()) < 2:
        return False
    return all(
        mean.is_Rational and context.has_sign(weight, POSITIVE) for weight, mean, _ in prior.components
    )
