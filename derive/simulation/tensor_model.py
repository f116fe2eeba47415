"""Samples of the spiked tensor model, and AMP on them.

A symmetric tensor of order p is stored by its entries i_1 < ... < i_p in colexicographic order: those with
i_p = k occupy the indices from C(k, p) to C(k + 1, p), in the order of a tensor of order p - 1 and size k.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import NDArray

from derive.asymptotics.spiked_models import MAX_TENSOR_ORDER
from derive.asymptotics.state_evolution import iterate_wigner
from derive.priors import Prior
from derive.scalar_channel.input_validation import ExactInput, validate_integer, validate_nonnegative
from derive.simulation.algorithms import MEAN_START, AmpRun
from derive.simulation.discretized_prior import DiscretizedPrior, Vector
from derive.simulation.samples import (
    MAX_SIDE_LENGTH,
    Seed,
    create_generator,
    use_one_blas_thread,
    validate_entry_count,
    validate_normalized_snr,
)

_DEFAULT_ENTRY_COUNT = 16 * 10**6


@dataclass(frozen=True, eq=False)
class TensorSample:
    """Y = sqrt(lambda (p - 1)!/n^(p - 1)) X^(tensor p) + Z for p = `order`, as its `entries` i_1 <
    ... < i_p.
    """

    entries: NDArray[np.float32]
    signals: tuple[Vector]
    distributions: tuple[DiscretizedPrior]
    snr: float
    order: int

    def contract(self, vector: Vector) -> Vector:
        """Return sqrt((p - 1)!/n^(p - 1)) times the gradient of the sum of Y[i_1, ..., i_p] x[i_1] ...
        x[i_p].
        """
        monomials = _compute_monomials(vector, self.order - 1)
        gradient = np.zeros(len(vector))
        coefficients: NDArray[np.floating] = self.entries
        with use_one_blas_thread():
            for degree in range(self.order, 0, -1):  # reverse-mode differentiation, one index at a time
                lower_coefficients = np.zeros(len(monomials[degree - 1]))
                for last_index, block in _split_by_last_index(coefficients, len(vector), degree):
                    gradient[last_index] += block @ monomials[degree - 1][: len(block)]
                    lower_coefficients[: len(block)] += vector[last_index] * block
                coefficients = lower_coefficients
        return gradient * _compute_scale(len(vector), self.order)


def choose_tensor_size(order: int) -> int:
    """Return the default n: the largest with at most _DEFAULT_ENTRY_COUNT entries, and at least 2 `order`."""
    order = validate_integer(order, "order", 2, MAX_TENSOR_ORDER)
    return next(n for n in count(2 * order) if math.comb(n + 1, order) > _DEFAULT_ENTRY_COUNT)


def sample_tensor(prior: Prior, order: int, snr: ExactInput, n: int, seed: Seed = 0) -> TensorSample:
    """Draw the spiked tensor of `order` and size `n`."""
    order = validate_integer(order, "order", 2, MAX_TENSOR_ORDER)
    n = validate_integer(n, "n", 2 * order, MAX_SIDE_LENGTH)
    validate_entry_count(math.comb(n, order), f"a tensor of order {order} and size {n}")
    rng, distribution, lam = (
        create_generator(seed),
        DiscretizedPrior(prior),
        float(validate_nonnegative(snr, "lambda")),
    )
    validate_normalized_snr(math.prod([lam, *[distribution.second_moment] * order]), "lambda")
    signal = distribution.draw_entries(n, rng)
    entries = rng.standard_normal(math.comb(n, order), dtype=np.float32)
    spike = math.sqrt(lam) * _compute_scale(n, order) * _compute_monomials(signal, order - 1)[-1]
    for last_index, block in _split_by_last_index(entries, n, order):
        block += signal[last_index] * spike[: len(block)]
    return TensorSample(entries, (signal,), (distribution,), lam, order)


def run_tensor_amp(sample: TensorSample) -> AmpRun:
    """Start AMP from the prior's mean. For a centred prior it stays at the stable fixed point 0."""
    [distribution] = sample.distributions
    get_overlap = distribution.channel_input.evaluate_overlap
    evolution = iterate_wigner(get_overlap, sample.snr, distribution.mean**2, sample.order)
    return AmpRun(MEAN_START, _iterate_amp(sample), evolution)


def _iterate_amp(sample: TensorSample) -> Iterator[Vector]:
    [distribution], n, order = sample.distributions, len(sample.signals[0]), sample.order
    estimate, onsager_term = np.full(n, distribution.mean), np.zeros(n)
    while True:
        field = math.sqrt(sample.snr) * sample.contract(estimate) - onsager_term
        # The variance of the noise in `field` counts distinct indices only, as the contraction does.
        variance = _compute_scale(n, order) ** 2 * _sum_monomials(estimate**2, order - 1)
        posterior = distribution.compute_posterior(field, sample.snr * variance)
        yield posterior.mean
        correlation = float(posterior.mean @ estimate) / n
        onsager_term = (
            sample.snr * (order - 1) * correlation ** (order - 2) * posterior.variance.mean() * estimate
        )
        estimate = posterior.mean


def _compute_scale(n: int, order: int) -> float:
    return math.sqrt(math.factorial(order - 1) / n ** (order - 1))


def _split_by_last_index[T: np.floating](
    entries: NDArray[T], n: int, order: int
) -> Iterator[tuple[int, NDArray[T]]]:
    """Yield each k with a view of the `entries` whose last index is k."""
    for last_index in range(order - 1, n):
        yield last_index, entries[math.comb(last_index, order) : math.comb(last_index + 1, order)]


def _compute_monomials(vector: Vector, max_degree: int) -> list[Vector]:
    """Return, for each degree from 0, the products of that many distinct entries of `vector`, in storage
    order.
    """
    monomials = [np.ones(1)]
    for degree in range(1, max_degree + 1):
        blocks = [vector[k] * monomials[-1][: math.comb(k, degree - 1)] for k in range(len(vector))]
        monomials.append(np.concatenate(blocks))
    return monomials


def _sum_monomials(vector: Vector, degree: int) -> float:
    """Return the elementary symmetric polynomial of `degree` in `vector`, averaged over the omission of one
    entry.
    """
    partial_sums = np.ones(len(vector) + 1)
    for _ in range(degree):
        partial_sums = np.concatenate([[0], np.cumsum(vector * partial_sums[:-1])])
    return float(partial_sums[-1]) * (1 - degree / len(vector))
