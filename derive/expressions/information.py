"""Indicators, laws, entropies and divergences for priors of finite support. Logarithms are natural.

Each is written out through brackets and expectations, so the engines need no rule for it. An *observable*
is an expression in the first replica, such as `x[i]`; its value at the planted signal is the outcome.
"""

from collections.abc import Callable
from typing import Any, Protocol

import sympy
from sympy import Expr, KroneckerDelta, Mul, exp, log

from derive.errors import InputError
from derive.exact import to_exact
from derive.expressions.averages import find_free_sources
from derive.expressions.calls import Definition, named
from derive.expressions.copy_replacement import replace_copies
from derive.expressions.models import Model
from derive.expressions.sums import total
from derive.expressions.symbols import Index
from derive.expressions.variables import PLANTED, Copy, Signal
from derive.priors import AnyPrior, Prior
from derive.sympy_protocol import format_text


class Posterior(Protocol):
    """The law of a signal given some observations, such as a `Model`."""

    def bracket(self, body: Any) -> Expr:
        """The mean of `body` given the observations."""

    def E(self, body: Any) -> Expr:
        """The mean of that over the observations."""


def indicator(first: Any, second: Any, over: Any = ()) -> Expr:
    """1 if `first` equals `second`, at every index of the range `over`, and otherwise 0."""
    first, second = to_exact(first), to_exact(second)
    if over == ():
        return KroneckerDelta(first, second)
    return KroneckerDelta(total(over, (first - second) ** 2), 0)


def positive_product(over: Any, factor: Any) -> Expr:
    """The product of positive factors over a range of indices."""
    return exp(total(over, sympy.expand_log(log(factor), force=True)))


def mass(prior: Prior) -> Definition:
    """The function P(u): the weight that `prior` gives to the atom u."""
    draw, (value,) = _create_draw(prior, "sigma"), _create_value_symbols(1)
    return Definition("P_0", [value], Model(draw).bracket(indicator(draw.replica(), value)))


def sum_over_support(prior: Prior, summand: Callable[..., Expr], count: int = 1) -> Expr:
    """The sum of `summand(u1, ..., u_count)` over all values in the support of `prior`."""
    draws = [_create_draw(prior, f"u{k + 1}") for k in range(count)]
    values = [draw.replica() for draw in draws]
    return Model(draws).bracket(summand(*values) / Mul(*map(mass(prior), values)))


def product_mass(copy: Copy) -> Expr:
    """The probability of the vector `copy` under the prior of its independent entries."""
    prior = copy.signal.prior
    if isinstance(prior, AnyPrior) and prior.is_correlated:
        raise InputError(f"the entries of {copy.signal} are not independent, so its law is no product")
    site = Index("k", copy.signal.size)
    return positive_product(site, mass(prior)(copy[site]))


def sum_over_configurations(signal: Signal, summand: Any) -> Expr:
    """The sum over all x in S^n of an expression in the first replica x."""
    return Model(signal).bracket(to_exact(summand) / product_mass(signal.replica()))


def law(posterior: Posterior, *observables: Expr) -> Definition:
    """The function P(u1, u2, ...): the probability that the observables take these values."""
    values = _create_value_symbols(len(observables))
    body = posterior.bracket(Mul(*map(indicator, observables, values, strict=False)))
    outcomes = [outcome(observable) for observable in observables]
    names, tex = (", ".join(map(print_outcome, outcomes)) for print_outcome in (format_text, sympy.latex))
    return Definition(f"P[{names}]", values, body, f"P_{{{tex}}}")


def outcome(observable: Expr) -> Expr:
    """The value of `observable` at the planted signal."""
    replicas = [
        source for source in find_free_sources(observable) if isinstance(source, Copy) and source.label
    ]
    if not replicas or any(copy.label > 1 for copy in replicas):
        raise InputError(f"an observable is a function of the first replica, and {observable} is none")
    for copy in replicas:
        _require_finite(copy.signal.prior)
    planted = {copy: Copy.from_parts(copy.signal, PLANTED) for copy in replicas}
    return replace_copies(observable, planted)


def likelihood(posterior: Posterior, observable: Expr, over: Any = ()) -> Expr:
    """The probability that `posterior` gives to the outcome. With `over`, the observable is a vector."""
    return posterior.bracket(indicator(observable, outcome(observable), over))


def entropy(posterior: Posterior, *observables: Expr, over: Any = ()) -> Expr:
    """The joint entropy of the outcomes, given the observations of a Bayes-optimal `posterior`."""
    if over == ():
        probability = law(posterior, *observables)(*map(outcome, observables))
    else:
        probability = posterior.bracket(Mul(*(indicator(a, outcome(a), over) for a in observables)))
    return posterior.E(-log(probability))


def prior_entropy(prior: Prior) -> Expr:
    """H(P_0), the entropy of one entry."""
    weight = mass(prior)
    return named("H(P_0)", -sum_over_support(prior, lambda u: weight(u) * log(weight(u))), "H(P_0)")


def mutual_information(posterior: Posterior, first: Expr, second: Expr) -> Expr:
    """I(A; B | observations) = H(A | ...) + H(B | ...) - H(A, B | ...)."""
    return entropy(posterior, first) + entropy(posterior, second) - entropy(posterior, first, second)


def independent(*laws: Definition) -> Callable[..., Expr]:
    """The product of laws of one observable each."""
    return lambda *values: Mul(*(marginal(value) for marginal, value in zip(laws, values, strict=True)))


def relative_entropy(posterior: Posterior, observables: list[Expr], other: Callable[..., Expr]) -> Expr:
    """D_KL(P; other), where P is the law of the observables. As a mean under P, it never meets 0 log 0."""
    ratio = law(posterior, *observables)(*observables) / other(*observables)
    return posterior.bracket(sympy.expand_log(log(ratio), force=True))


def total_variation(prior: Prior, first: Definition, second: Callable[..., Expr]) -> Expr:
    """D_TV between two laws of one or more values in the support of `prior`."""
    return sum_over_support(prior, lambda *u: abs(first(*u) - second(*u)), len(first.variables)) / 2


def _create_draw(prior: Prior, name: str) -> Signal:
    _require_finite(prior)
    return Signal(name, None, prior, planted=False)


def _require_finite(prior: Prior) -> None:
    if prior.support is None and not isinstance(prior, AnyPrior):
        raise InputError(f"the prior {prior} has no finite support")


def _create_value_symbols(count: int) -> tuple[Expr, ...]:
    return tuple(sympy.symbols(f"v1:{count + 1}", real=True))
