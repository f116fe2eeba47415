"""Spectral PCA and Bayes AMP on one matrix. Neither reads the planted signal."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

import numpy as np

from derive.asymptotics.estimation_errors import EstimatorAccuracy, predict_wigner_pca, predict_wishart_pca
from derive.asymptotics.state_evolution import EvolutionStep, iterate_wigner, iterate_wishart
from derive.simulation.discretized_prior import DiscretizedPrior, Vector
from derive.simulation.samples import Sample

SPECTRAL_START, MEAN_START = "spectral", "prior mean"


@dataclass(frozen=True, eq=False)
class AmpStart:
    """The first `iterate` x^0 of (3.2.1), and the `memory` f_{-1}(x^{-1}) of the Onsager term.

    `overlap` is the limiting overlap of `memory` with its signal: q_0, or q_v^0 with two signals.
    """

    iterate: Vector
    memory: Vector
    overlap: float
    kind: str = "custom"


class AmpRun(NamedTuple):
    """AMP on one sample and its state evolution, step for step.

    With two signals both alternate: U, V, U, ...
    """

    start_kind: str
    estimates: Iterator[Vector]
    evolution: Iterator[EvolutionStep]


def predict_pca(sample: Sample) -> tuple[EstimatorAccuracy, ...]:
    """Return the limiting accuracy of `estimate_with_pca` for each signal."""
    moments = [distribution.second_moment for distribution in sample.distributions]
    if len(moments) == 1:
        return (predict_wigner_pca(moments[0], sample.snr),)
    return predict_wishart_pca(moments[0], moments[1], sample.snr, sample.alpha)


def estimate_with_pca(sample: Sample) -> tuple[Vector, ...]:
    """Estimate each signal, up to a common sign, by its leading vector scaled for the minimum error."""
    pairs = zip(sample.leading_eigenpair.vectors, predict_pca(sample), strict=True)
    return tuple(math.sqrt(len(vector) * accuracy.overlap) * vector for vector, accuracy in pairs)


def compute_sign_log_odds(distribution: DiscretizedPrior, field: Vector, snr: float) -> float:
    """Return the log likelihood ratio of `field` against `-field`, as outputs of the scalar channel
    at `snr`.
    """
    positive, negative = (distribution.compute_posterior(x, snr).log_partition.sum() for x in (field, -field))
    return float(positive - negative)


def spectral_start(sample: Sample) -> AmpStart:
    """Return PCA as a fixed point of AMP with linear denoisers, for which state evolution holds.

    For the Wigner model with E[X^2] = 1, x^0 = sqrt(n (lambda - 1)) phi_1 and f_{-1} = x^0/sqrt(lambda).
    The sign is the one of maximum likelihood under the priors.
    """
    estimates, iterates, log_odds = estimate_with_pca(sample), [], 0.0
    factors = zip(sample.distributions, sample.leading_eigenpair.vectors, reversed(estimates), strict=True)
    for distribution, vector, other_estimate in factors:
        noise_variance = float(other_estimate @ other_estimate) / sample.n
        snr = sample.snr * noise_variance
        iterates.append(
            math.sqrt(len(vector) * noise_variance * (1 + snr * distribution.second_moment)) * vector
        )
        log_odds += compute_sign_log_odds(distribution, math.sqrt(sample.snr) * iterates[-1], snr)
    sign = 1 if log_odds >= 0 else -1
    return AmpStart(
        sign * iterates[0], sign * estimates[-1], float(predict_pca(sample)[-1].overlap), SPECTRAL_START
    )


def create_mean_start(sample: Sample) -> AmpStart:
    """Return the start at the prior's mean, which needs no eigenvector and is uninformative if that mean is
    0.
    """
    mean = sample.distributions[-1].mean
    memory = np.full(len(sample.signals[-1]), mean)
    return AmpStart(sample.multiply(memory), memory, mean**2, MEAN_START)


def choose_start(sample: Sample) -> AmpStart:
    """Return the spectral start if its overlap exceeds that of the prior's mean, and otherwise the mean."""
    is_spectral = predict_pca(sample)[-1].overlap > sample.distributions[-1].mean ** 2
    return spectral_start(sample) if is_spectral else create_mean_start(sample)


def amp(
    sample: Sample,
    start: AmpStart | None = None,
    *,
    onsager: float = 1.0,
    overlaps: Iterable[float] | None = None,
) -> Iterator[Vector]:
    """Yield the estimates f_t(x^t) of (3.2.1) for t = 0, 1, ... With two signals they alternate: U, V, U, ...

    `onsager` multiplies the term b_t f_{t-1}(x^{t-1}). The denoiser (3.2.3) needs q_t, which by default is
    the squared norm of the previous estimate: it has the same limit, and tracks the fluctuations of `sample`.
    `overlaps` gives q_0, q_1, ... instead, and the iteration stops when it is exhausted.
    """
    start = start or choose_start(sample)
    iterate, memory, amplitude = start.iterate, start.memory, math.sqrt(sample.snr)
    given_overlaps: Iterable[float | None] = repeat(None) if overlaps is None else overlaps
    for step, overlap in enumerate(given_overlaps):
        side = step % len(sample.distributions)
        squared_norm = float(memory @ memory) if overlap is None else len(memory) * overlap
        snr = sample.snr * squared_norm / sample.n
        posterior = sample.distributions[side].compute_posterior(amplitude * iterate, snr)
        yield posterior.mean
        onsager_coefficient = onsager * amplitude * posterior.variance.sum() / sample.n
        iterate = sample.multiply(posterior.mean, transposed=side == 0) - onsager_coefficient * memory
        memory = posterior.mean


def run_matrix_amp(sample: Sample) -> AmpRun:
    """Start AMP from `choose_start`."""
    start = choose_start(sample)
    overlap_u, *overlap_v = (
        distribution.channel_input.evaluate_overlap for distribution in sample.distributions
    )
    if overlap_v:
        evolution = iterate_wishart(overlap_u, overlap_v[0], sample.snr, sample.alpha, start.overlap)
    else:
        evolution = iterate_wigner(overlap_u, sample.snr, start.overlap)
    return AmpRun(start.kind, amp(sample, start), evolution)
