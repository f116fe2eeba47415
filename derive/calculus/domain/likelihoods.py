"""The log-likelihoods of finite observations in a Hamiltonian: minus infinity where a weight is 0."""

from functools import lru_cache
from typing import NamedTuple

import sympy
from sympy import Basic, Expr

from derive.calculus.domain.context import Context
from derive.calculus.domain.growth import UNKNOWN, Growth, join_growths
from derive.calculus.domain.intervals import POSITIVE
from derive.calculus.domain.laws import analyze_prior, analyze_weights
from derive.calculus.domain.values import DomainError, Value, quote_expression
from derive.calculus.domain.variables import CACHE_SIZE, get_prior, is_discrete
from derive.expressions import PLANTED, Copy, LogZ, Model, Observation, replace_copies


class SplitModel(NamedTuple):
    """H is the Hamiltonian of `regular` plus log-likelihoods, which are never positive."""

    regular: Model
    values: tuple[Value, ...] = ()  # of the laws of the observations
    magnitude: Growth = Growth()  # bounds the sum of the log-likelihoods; UNKNOWN if a weight may vanish
    has_constant_mass: bool = True  # whether the likelihood's mean under the prior takes finitely many values


@lru_cache(maxsize=CACHE_SIZE)
def split_likelihoods(model: Model, context: Context) -> SplitModel:
    """Raises `DomainError` unless the likelihood has a positive mean under the prior, almost surely."""
    terms, observations = set(sympy.Add.make_args(model.hamiltonian)), []
    for observation in model.observations:
        if (own := set(sympy.Add.make_args(observation.log_likelihood(model.signals)))) <= terms:
            terms -= own
            observations.append(observation)
    if not observations:
        return SplitModel(model)
    replicas = {Copy.from_parts(s, PLANTED): Copy.from_parts(s, 1) for s in model.signals}
    values, magnitudes, known = [], [], set[Basic]()
    for observation in observations:
        inner = context.forget([*observation.indices, *replicas.values()])
        weights = [replace_copies(weight, replicas) for weight in observation.weights]
        values += [analyze_prior(get_prior(observation), context).value]
        values += [analyze_weights(weights, f"the likelihood of {observation}", inner)]
        magnitudes += [_bound_log_weight(weight, observation, model, inner) for weight in weights]
        known |= observation.parents - replicas.keys()
    signals, _, label = model.parts
    regular = Model.from_parts(signals, sympy.Add(*terms), label)
    is_matched = all(signal.prior == signal.assumed for signal in model.signals)
    has_constant_mass = is_matched and all(map(is_discrete, known))
    return SplitModel(regular, tuple(values), join_growths(magnitudes), has_constant_mass)


def _bound_log_weight(weight: Expr, observation: Observation, model: Model, context: Context) -> Growth:
    if context.has_sign(weight, POSITIVE):
        return context.bound_reciprocal(weight).take_logarithm()
    # The mean of the likelihood under the true prior is the probability of the observed values.
    if mismatched := [s for s in model.signals if s.is_planted and s.prior != s.assumed]:
        cause = f"the weight {quote_expression(weight)} of {observation} may be 0"
        raise DomainError(f"Z may be 0: {cause}, and {mismatched[0]} assumes another prior", LogZ(model))
    return UNKNOWN
