"""The mean over observations with a finite law, given the variables on which their weights depend."""

from functools import cached_property, reduce
from operator import mul

import numpy as np

from derive.numeric.binders import Binder, LinearAxis, integrate_array
from derive.numeric.discretized_priors import Draw, Draws, bind_draws, intern_prior
from derive.numeric.pass_scope import Scope
from derive.numeric.terms import ONE, AxisLength, Choice, Term, Variable, build_difference
from derive.numeric.tracked_array import TrackedArray


class ObservationMean(Binder[Draws]):
    """The sum of the first child over the values of the entries in `data`, times the other children.

    Each draw is one entry with its conditional law, and has one further child: its likelihood.
    """

    @property
    def body_count(self) -> int:
        return len(self.children)

    @cached_property
    def bound(self) -> frozenset[Variable]:
        return frozenset(draw.variables[0] for draw in self.data)

    @property
    def axis_lengths(self) -> tuple[AxisLength, ...]:
        return tuple(LinearAxis(len(draw.prior.components)) for draw in self.data)

    @cached_property
    def _counting_draws(self) -> Draws:
        """The values with unit weights, so that what depends on the entries alone is computed once."""
        return tuple(
            Draw(intern_prior(tuple(atom._replace(weight=ONE) for atom in prior.components)), variables)
            for prior, variables in self.data
        )

    def evaluate(self, scope: Scope) -> TrackedArray:
        draws, arithmetic = self._counting_draws, scope.arithmetic
        inner, unit_weights = scope.get_child(draws, lambda child: bind_draws(child, draws))
        body, *likelihoods = map(inner.evaluate, self.children)
        factors = list(map(arithmetic.require_nonnegative, likelihoods))
        # At an impossible outcome the posterior may be 0/0, which contributes nothing to the mean.
        if np.any(is_undefined := ~np.isfinite(body.float64 + body.error)):
            is_impossible = reduce(np.logical_or, map(arithmetic.find_zeros, likelihoods))
            body = arithmetic.create_scalar(0).where(is_undefined & is_impossible, body)
        return integrate_array(body, reduce(mul, factors) * unit_weights, inner.axes)


def build_observation_mean(draws: Draws, body: Term) -> Term:
    """Return the mean of `body` over `draws`, each of which is one entry of an observation."""
    return ObservationMean(draws, body, *map(_build_likelihood, draws)) if draws else body


def _build_likelihood(draw: Draw) -> Term:
    *others, last = draw.prior.components
    likelihood = last.weight
    for weight, value, _ in others:
        likelihood = Choice("==", build_difference(draw.variables[0], value), weight, likelihood)
    return likelihood
