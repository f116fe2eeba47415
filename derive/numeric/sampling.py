"""Monte Carlo at sizes beyond quadrature: enumerated posteriors, and disorder from fixed seeds.

Each mean has its jackknife replicates along the sample axis, so that any function of means and simulations
gets a standard error.
"""

import math
import zlib
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from sympy import Basic, Expr

from derive.errors import Unsupported
from derive.expressions import Source
from derive.expressions.computed import Routine
from derive.numeric.binders import Disorder, Expectation, LinearAxis
from derive.numeric.diagnostics import SAMPLE_AXIS
from derive.numeric.discretized_priors import DiscretizedPrior, get_draw_name
from derive.numeric.extremum_search import ExtremumTerm
from derive.numeric.finite_differences import FiniteDifference
from derive.numeric.floating_point import FLOAT64_BITS
from derive.numeric.gibbs_weights import release_shared_weights
from derive.numeric.instances import Instance
from derive.numeric.observation_means import ObservationMean
from derive.numeric.pass_scope import Scope
from derive.numeric.passes import Program
from derive.numeric.precision import FLOAT64
from derive.numeric.routine_calls import RoutineCall
from derive.numeric.terms import AxisLength, Term, Variable, find_descendants
from derive.numeric.tracked_array import Array, TrackedArray

_BLOCK_COUNT = 16
_MIN_RUNS = 8
_MAX_ELEMENTS = 2e7
_MAX_ELEMENTS_BESIDE_CACHE = 400_000
_ORDERS = (6, 8, 12, 17, 24, 48, 96, 192)


def _get_jackknife_weights(count: int) -> Array:
    """Row 0 averages all `count` samples, and row b omits block b."""
    is_included = np.arange(count) % _BLOCK_COUNT != np.arange(-1, _BLOCK_COUNT)[:, None]
    return is_included / is_included.sum(1, keepdims=True)


def _compute_jackknife_means(array: Array, axis: int, count: int) -> Array:
    """Return the mean along `axis`, counted from the last, with its replicates along the sample axis."""
    shape = np.broadcast_shapes(
        np.shape(array), (count,) + (1,) * axis, (_BLOCK_COUNT + 1,) + (1,) * SAMPLE_AXIS
    )
    axes = list(range(len(shape)))[::-1]
    output_axes = [other for other in axes if other != axis]
    weights = _get_jackknife_weights(count)
    means = np.einsum(np.broadcast_to(array, shape), axes, weights, [SAMPLE_AXIS, axis], output_axes)
    return np.expand_dims(means, -1 - axis)


class _SampledExpectation(Expectation):
    """A mean over `data.sample_count` samples. A variable gets the same samples in every expectation."""

    @property
    def axis_lengths(self) -> tuple[AxisLength, ...]:
        return (LinearAxis(self.data.sample_count),)

    def find_free_variables(self) -> frozenset[Variable]:
        in_laws = frozenset().union(*(draw.prior.free for draw in self.data.draws))
        return super().find_free_variables() | (in_laws - self.bound)

    def evaluate(self, scope: Scope) -> TrackedArray:
        inner, axis = scope.get_child(self.data, self._bind_samples)
        body = inner.evaluate(self.children[0])
        return body.accumulate(lambda array: _compute_jackknife_means(array, axis, self.data.sample_count))

    def _bind_samples(self, scope: Scope) -> int:
        draws, noises, count = self.data
        axis = scope.allocate_axis(is_noise=True)
        entries = [(draw.prior.get_marginal(v), v) for draw in draws for v in draw.variables]
        # Observations come last among the draws, and their weights may hold the noises.
        for prior, variable in [*((None, noise) for noise in noises), *entries]:
            name = variable.name if prior is None else get_draw_name(variable, prior)
            generator = np.random.default_rng([zlib.crc32(name.encode()), axis])
            # Antithetic pairs cancel the terms that are odd in the noise.
            normal = np.outer([1, -1], generator.standard_normal(count // 2)).reshape((-1,) + (1,) * axis)
            uniform = np.tile(generator.random(count // 2), 2).reshape(normal.shape)
            samples = normal if prior is None else _sample_prior(prior, scope, uniform, normal)
            scope.bind(variable, scope.arithmetic.track(samples))
        return axis


def _sample_prior(prior: DiscretizedPrior, scope: Scope, uniform: Array, normal: Array) -> Array:
    if prior.is_correlated:
        raise Unsupported("only independent entries can be sampled")
    if density := prior.density:
        lower, upper = (scope.evaluate(limit).value for limit in (density.lower, density.upper))
        if density.variable in density.value.free:
            raise Unsupported("of the densities, only a uniform one can be sampled")
        return lower + (upper - lower) * uniform
    samples, cumulative_weight = np.zeros_like(normal), 0.0
    for weight, mean, variance in prior.components:
        deviation = 0 if variance is None else np.sqrt(scope.evaluate(variance).value)
        samples = np.where(
            uniform >= cumulative_weight, scope.evaluate(mean).value + deviation * normal, samples
        )
        cumulative_weight = cumulative_weight + scope.evaluate(weight).value
    return samples


class _SimulationCall(RoutineCall):
    def evaluate(self, scope: Scope) -> TrackedArray:
        routine, inputs = self.data.routine, [scope.evaluate(child) for child in self.children]
        if any(array.size > 1 for array in inputs):
            raise Unsupported(f"the simulation {routine.name} cannot be integrated or differentiated")
        numbers = [np.ravel(array.value)[0] for array in inputs]
        runs = _run_simulation(routine, self.build_arguments(numbers, FLOAT64_BITS))
        return scope.arithmetic.track(_get_jackknife_weights(len(runs)) @ runs).to_axis(SAMPLE_AXIS)


@lru_cache(maxsize=1 << 10)
def _run_simulation(routine: Routine, arguments: tuple[Basic, ...]) -> Array:
    runs = np.asarray(routine.function(*routine.settings, *arguments), dtype=float)
    if runs.size < _MIN_RUNS:
        raise Unsupported(f"a standard error needs {_MIN_RUNS} runs of {routine.name}, not {runs.size}")
    return runs


def _split_expectation(term: Term, only_noise: bool) -> tuple[Disorder, Term] | None:
    """Return the variables and body of the mean `term`, with its observations unless `only_noise`."""
    disorder, body = (term.data, term.children[0]) if type(term) is Expectation else (Disorder((), ()), term)
    if isinstance(body, ObservationMean) and not only_noise:
        disorder, body = disorder._replace(draws=disorder.draws + body.data), body.children[0]
    return None if body is term else (disorder, body)


def _has_moving_weights(body: Term, variable: Variable) -> bool:
    """Whether `variable` changes the weights of sampled atoms. Fixed samples would miss that change."""
    means = (term for term in find_descendants([body]) if isinstance(term, _SampledExpectation))
    laws = [draw.prior for mean in means for draw in mean.data.draws]
    in_weights = frozenset().union(*(atom.weight.free for law in laws for atom in law.components))
    # The weights of an observation also move with the values of its parents.
    has_observation = any(isinstance(each.source, Source) for each in in_weights)
    return variable in in_weights or (has_observation and any(variable in law.free for law in laws))


class Estimate(NamedTuple):
    value: float
    standard_error: float
    error: float  # of the remaining quadrature


class SampledProgram(Program):
    """`exprs` in float64, with `count` samples for each expectation over the entries of a vector.

    With `only_noise`, the planted signal is summed over for each sample.
    """

    def __init__(
        self, exprs: Sequence[Expr], instance: Instance, count: int, only_noise: bool = False
    ) -> None:
        self.instance, self._only_noise = instance, only_noise
        self._sample_count = count + -count % (2 * _BLOCK_COUNT)  # so that an antithetic pair shares a block
        super().__init__(exprs, instance)

    def _compile(self, exprs: Sequence[Expr]) -> list[Term]:
        @cache
        def convert_term(term: Term) -> Term:
            if self._sample_count and (mean := _split_expectation(term, self._only_noise)):
                disorder, body = mean
                if any(v.data.sites for v in chain(disorder.noises, *(d.variables for d in disorder.draws))):
                    return self._create_sampled_expectation(disorder, convert_term(body))
            children = list(map(convert_term, term.children))
            if isinstance(term, FiniteDifference) and _has_moving_weights(children[0], term.data.variable):
                raise Unsupported("a derivative in the weights of a law cannot be sampled")
            if isinstance(term, RoutineCall) and term.data.routine.is_random:
                return _SimulationCall(term.data, *children)
            if isinstance(term, ExtremumTerm) and any(
                isinstance(part, _SampledExpectation) and term.data.variable in part.free
                for part in find_descendants(children)
            ):
                raise Unsupported("an extremum of a mean over vectors cannot be sampled")
            return type(term)(term.data, *children)

        return list(map(convert_term, super()._compile(exprs)))

    def _create_sampled_expectation(self, disorder: Disorder, body: Term) -> Term:
        if not self._only_noise:
            return _SampledExpectation(disorder._replace(sample_count=self._sample_count), body)
        body = Expectation(Disorder(disorder.draws, ()), body)
        return (
            _SampledExpectation(Disorder((), disorder.noises, self._sample_count), body)
            if disorder.noises
            else body
        )

    def compute_estimates(
        self, tolerance: float = 1e-6, max_elements: float = _MAX_ELEMENTS
    ) -> list[Estimate]:
        """Estimate each expression, raising the quadrature order until the sampling error dominates."""
        results = [Estimate(math.inf, 0, math.inf)] * len(self.terms)
        for order in _ORDERS:
            if self.count_elements(order) > max_elements:
                break
            if self.count_elements(order) > _MAX_ELEMENTS_BESIDE_CACHE:
                release_shared_weights()  # sampling never reads them, and they would add to its peak memory
            rows = self.run_pass([self.instance] * (_BLOCK_COUNT + 1), self.get_method(order, FLOAT64)).rows
            has_converged = True
            for index, column in enumerate(zip(*rows, strict=True)):
                value, *replicates = (float(cell.value) for cell in column)
                with np.errstate(invalid="ignore"):
                    standard_error = float(np.std(replicates)) * math.sqrt(_BLOCK_COUNT - 1)
                change = 0.0 if self.is_exact else abs(value - results[index].value)
                results[index] = Estimate(value, standard_error, change + float(column[0].rounding))
                has_converged &= change <= max(standard_error / 2, tolerance * abs(value))
            if has_converged:
                break
        if not all(math.isfinite(sum(estimate)) for estimate in results):
            raise Unsupported("the posterior is too large to enumerate, or the value is not finite")
        return results
