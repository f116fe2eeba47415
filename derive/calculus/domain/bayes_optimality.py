"""Signs and ranges that follow from exchangeable replicas, and from the Nishimori identity."""

from fractions import Fraction
from functools import lru_cache
from math import inf
from typing import NamedTuple

import sympy
from sympy import Expr, S, Symbol

from derive.calculus.domain.context import Context
from derive.calculus.domain.intervals import NONNEGATIVE, POSITIVE, REAL_LINE, Interval
from derive.calculus.domain.one_sided import get_replicas
from derive.calculus.domain.terms import Ranges, has_average, inline_arithmetic, list_terms, split_factors
from derive.calculus.domain.variables import (
    CACHE_SIZE,
    Role,
    find_varying,
    is_gaussian_noise,
    make_bound_variable,
)
from derive.expressions import (
    PLANTED,
    Bracket,
    Copy,
    E,
    Entry,
    Expect,
    LogZ,
    Model,
    Noise,
    binds_source,
    find_free_sources,
    replace_copies,
)
from derive.priors import AnyPrior, Density, Mixture, Prior


@lru_cache(maxsize=CACHE_SIZE)
def find_channel_signals(model: Model) -> tuple[Expr, ...] | None:
    """The g of each channel, if H is a sum of g(x) Z + g(x) g(X) - g(x)^2/2 and the priors
    agree; else None.
    """
    if not all(signal.is_planted and signal.prior == signal.assumed for signal in model.signals):
        return None
    replicas = get_replicas(model)
    remainders: dict[Ranges, Expr] = {}
    signals: dict[Noise, Expr] = {}
    for term in list_terms(model.hamiltonian):
        noises = frozenset(filter(is_gaussian_noise, find_free_sources(term.summand)))
        signal, noise = split_factors(term.summand, noises)
        if not noises:
            remainders[term.ranges] = remainders.get(term.ranges, S.Zero) + term.summand
            continue
        is_own_noise = isinstance(noise, Entry) and set(noise.sites) == term.indices
        if not is_own_noise or not find_free_sources(signal) <= replicas or noise.source in signals:
            return None
        signals[noise.source] = signal
        likelihood = signal * _plant(signal, model) - signal**2 / 2
        remainders[term.ranges] = remainders.get(term.ranges, S.Zero) - likelihood
    is_optimal = all(
        remainder == 0 or sympy.expand(remainder, deep=False) == 0 for remainder in remainders.values()
    )
    return tuple(signals.values()) if is_optimal else None


def is_nishimori_nonnegative(node: Expect, context: Context) -> bool:
    """Whether `node` is E log Z, or E<c f(x) f(X)> with c >= 0, for a Bayes-optimal model."""
    inner = node.body
    if (
        find_free_sources(node)
        or not isinstance(inner, LogZ | Bracket)
        or find_channel_signals(inner.model) is None
    ):
        return False
    if isinstance(inner, LogZ):
        return True
    for term in list_terms(inner.body):
        rest, replica_part = split_factors(term.summand, get_replicas(inner.model))
        if not find_free_sources(replica_part) <= get_replicas(inner.model):
            return False
        coefficient = rest / _plant(replica_part, inner.model)
        if find_free_sources(coefficient) or not context.has_sign(coefficient, NONNEGATIVE):
            return False
    return True


def is_free_energy_increasing(body: Expr, variable: Symbol, context: Context) -> bool:
    """Whether `body` is E log Z of a Bayes-optimal model in which `variable` raises each signal-to-noise
    ratio.
    """
    if not (isinstance(body, Expect) and isinstance(body.body, LogZ)) or find_free_sources(body):
        return False
    model = body.body.model
    if (signals := find_channel_signals(model)) is None or variable in sympy.Tuple(
        *model.signals
    ).free_symbols:
        return False
    for signal in signals:
        amplitude, part = split_factors(signal, frozenset(find_free_sources(signal)))
        ratio = amplitude**2
        if (
            variable in part.free_symbols
            or find_varying(ratio) - {variable}
            or not ratio.is_polynomial(variable)
        ):
            return False
        if not context.has_sign(ratio.diff(variable), NONNEGATIVE):
            return False
    return True


class ScalarChannel(NamedTuple):
    """Y = sqrt(snr) X + Z. Its free energy is snr E[X^2]/2 - I, with 0 <= I <= log(1 + snr E[X^2])/2."""

    snr: Expr
    planted: Entry


def match_scalar_free_energy(expression: Expr) -> ScalarChannel | None:
    """The channel of which `expression` is the free energy E log Z."""
    expression = inline_arithmetic(expression)
    if not (isinstance(expression, Expect) and isinstance(expression.body, LogZ)) or find_free_sources(
        expression
    ):
        return None
    model = expression.body.model
    if len(signals := find_channel_signals(model) or ()) != 1:
        return None
    amplitude, entry = split_factors(signals[0], get_replicas(model))
    if not isinstance(entry, Entry) or entry.sites:
        return None
    return ScalarChannel(amplitude**2, _plant(entry, model))


def expand_free_energy(expression: Expr, context: Context) -> Expr:
    """A scalar free energy as its linear part plus a bounded multiple of a smaller term; others unchanged."""
    theta = make_bound_variable("theta", Role.OPTIMIZATION, (-S(2), S(2)), is_unbounded=False)
    if channel := match_scalar_free_energy(expression):
        power = channel.snr * E(channel.planted**2)
        return power / 2 + theta * sympy.log(1 + power)
    match expression:
        case Expect(body=sympy.log(args=[sympy.cosh(args=[field])])) if not find_free_sources(expression):
            # |E log cosh(a Z + b) - |b|| <= |a| + log 2, the closed form for the Rademacher prior.
            noise, *others = field.atoms(Entry) or [None]
            if (
                not others
                and noise is not None
                and is_gaussian_noise(noise.source)
                and not has_average(field)
            ):
                z = sympy.Dummy()
                amplitude, shift = field.xreplace({noise: z}).diff(z), field.xreplace({noise: S.Zero})
                if (
                    z not in amplitude.free_symbols
                    and not find_free_sources(shift)
                    and context.has_sign(shift, NONNEGATIVE)
                ):
                    return shift + theta * (1 + abs(amplitude))
    return expression


def enclose_scalar_slope(body: Expr, variable: Symbol, context: Context) -> Interval:
    """The range of the derivative of `body` in `variable`, if that is the snr of a scalar free energy.

    The derivative is (E[X^2] - MMSE)/2, and the MMSE is positive unless the prior is a single atom.
    """
    channel = match_scalar_free_energy(body)
    if channel is None or channel.snr != variable or variable in channel.planted.free_symbols:
        return REAL_LINE
    prior = channel.planted.source.prior
    if not isinstance(prior, Mixture | AnyPrior) or (power := prior.moment(2)) is None:
        return REAL_LINE
    upper = context.analyze(power / 2).interval.upper
    return Interval(Fraction(0), upper, False, _has_variance(prior, context) or upper == inf)


def is_positive_error(node: Expect, context: Context) -> bool:
    """Whether `node` is the MMSE of an entry whose prior has a positive variance: noise never reveals it."""
    base, power = inline_arithmetic(node.body).as_base_exp()
    means = [term.as_coeff_Mul()[1] for term in sympy.Add.make_args(base) if term.has(Bracket)]
    if power != 2 or find_free_sources(node) or len(means) != 1 or not isinstance(mean := means[0], Bracket):
        return False
    if not isinstance(mean.body, Entry) or mean.body.source not in get_replicas(mean.model):
        return False
    planted = _plant(mean.body, mean.model)
    is_error = base in (planted - mean, mean - planted)
    return (
        is_error
        and find_channel_signals(mean.model) is not None
        and _has_variance(planted.source.prior, context)
    )


def _has_variance(prior: Prior, context: Context) -> bool:
    if isinstance(prior, Density):
        return True
    mean, power = prior.moment(1), prior.moment(2)
    return mean is not None and power is not None and context.has_sign(power - mean**2, POSITIVE)


def is_squared_mean(node: Bracket, context: Context) -> bool:
    """Whether each term of `node` is <c f(x1) f(x2)> = c <f>^2, with c >= 0."""
    for term in list_terms(node.body):
        replicas = sorted((s for s in find_free_sources(term.summand) if binds_source(node, s)), key=str)
        labels = sorted({replica.label for replica in replicas})
        if len(labels) != 2:
            return False
        first = {r: Copy.from_parts(r.signal, labels[1]) for r in replicas if r.label == labels[0]}
        rest, part = split_factors(term.summand, frozenset(first))
        coefficient = rest / replace_copies(part, first)
        if find_free_sources(part) & set(first.values()) or any(
            binds_source(node, s) for s in find_free_sources(coefficient)
        ):
            return False
        if not context.has_sign(coefficient, NONNEGATIVE):
            return False
    return True


def _plant(expression: Expr, model: Model) -> Expr:
    return replace_copies(expression, {x: Copy.from_parts(x.signal, PLANTED) for x in get_replicas(model)})
