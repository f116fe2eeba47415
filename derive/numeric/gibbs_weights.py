"""The Gibbs weights of one pass, which the claims about one model share."""

from collections.abc import Hashable
from functools import cached_property, lru_cache

import numpy as np

from derive.expressions import Observation
from derive.flint_precision import synchronized
from derive.numeric.caches import MEBIBYTE, BoundedCache, create_cache
from derive.numeric.pass_scope import Scope
from derive.numeric.terms import Function, Term, add_arrays, flatten_sum
from derive.numeric.tracked_array import TrackedArray

_MAX_UNSHIFTED_ENERGY = 150  # the exponential of twice this is far from overflow
_CACHE_BYTES = 48 * MEBIBYTE
_MIN_ENTRY_BYTES = MEBIBYTE // 4


class GibbsWeights:
    """The unnormalized weights `prior_weights * exp(hamiltonian)` on the axes of `scope`."""

    def __init__(self, scope: Scope, hamiltonian: Term, prior_weights: TrackedArray) -> None:
        self.arithmetic, self.axes = scope.arithmetic, tuple(scope.axes)
        self._shift = self.arithmetic.create_scalar(0)
        apply = self.arithmetic.apply_function
        energies, likelihoods = _split_hamiltonian(hamiltonian)
        summands = [self._shift, *map(scope.evaluate, energies)]
        for likelihood in map(scope.evaluate, likelihoods):
            prior_weights = prior_weights * self.arithmetic.require_nonnegative(likelihood)
        # Summands with noise and summands with the planted signal span different axes: two small
        # exponentials and one product cost far less than one exponential over all axes.
        noiseless = add_arrays(summand for summand in summands if not _has_noise_axis(summand))
        noisy = add_arrays([self._shift, *filter(_has_noise_axis, summands)])
        self.max_energy = float(max(np.max(abs(noiseless.float64)), np.max(abs(noisy.float64))))
        if self.max_energy < _MAX_UNSHIFTED_ENERGY:
            weights = apply("exp", noiseless) * prior_weights * apply("exp", noisy)
        else:
            energy = noiseless + noisy
            numpy_axes = tuple(-1 - axis for axis in self.axes)
            maximum = (energy.float64 + 0 * prior_weights.float64).max(numpy_axes, keepdims=True)
            self._shift = self.arithmetic.track(
                maximum if self.arithmetic.is_float else maximum.astype(object)
            )
            weights = apply("exp", energy - self._shift) * prior_weights
        self._marginals = {self.axes: weights}
        self.cached_means: dict[Term, TrackedArray] = {}
        self.byte_count: int = max(2 * weights.byte_count, _MIN_ENTRY_BYTES)  # including the marginals

    def _get_marginal(self, axes: tuple[int, ...]) -> TrackedArray:
        if axes not in self._marginals:
            summed_axis = next(axis for axis in self.axes if axis not in axes)
            parent_axes = tuple(axis for axis in self.axes if axis in axes or axis == summed_axis)
            self._marginals[axes] = self._get_marginal(parent_axes).sum([summed_axis])
        return self._marginals[axes]

    @cached_property
    def _inverse_z(self) -> TrackedArray:
        return self.arithmetic.apply_power(self._get_marginal(()), -1)

    @cached_property
    def log_z(self) -> TrackedArray:
        return self.arithmetic.apply_function("log", self._get_marginal(())) + self._shift

    def compute_mean(self, observable: TrackedArray) -> TrackedArray:
        shape = np.shape(observable.float64)
        axes = tuple(axis for axis in self.axes if axis < len(shape) and shape[-1 - axis] > 1)
        return (self._get_marginal(axes) * observable).sum(axes) * self._inverse_z


_cache: BoundedCache[GibbsWeights] = create_cache(_CACHE_BYTES, lambda weights: weights.byte_count)


def get_shared_weights(
    key: Hashable, scope: Scope, hamiltonian: Term, prior_weights: TrackedArray
) -> GibbsWeights:
    """Return the weights cached under `key`, or compute them."""
    weights = _cache.get(key)
    if weights is None:
        weights = GibbsWeights(scope, hamiltonian, prior_weights)
        if scope.diagnostics.is_resolved:  # a cache hit would not repeat the diagnostics
            _cache.store(key, weights)
    return weights


@synchronized
def release_shared_weights() -> None:
    _cache.clear()


@lru_cache(maxsize=1 << 10)
def _split_hamiltonian(hamiltonian: Term) -> tuple[list[Term], list[Term]]:
    """Return the summands, and apart from them the likelihoods under a logarithm, since those may be 0."""
    energies, likelihoods = [], []
    for summand in flatten_sum(hamiltonian):
        is_logarithm = isinstance(summand, Function) and summand.data == "log"
        if is_logarithm and any(isinstance(variable.source, Observation) for variable in summand.free):
            likelihoods.append(summand.children[0])
        else:
            energies.append(summand)
    return energies, likelihoods


def _has_noise_axis(array: TrackedArray) -> bool:
    return np.shape(array.float64)[-1:] not in ((), (1,))
