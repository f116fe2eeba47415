"""Samples of the mixed model of Proposition 4.4.1, and AMP on both of its matrices."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from derive.asymptotics import SpikedWishart
from derive.asymptotics.state_evolution import iterate_wishart
from derive.priors import Prior, gaussian
from derive.scalar_channel.input_validation import ExactInput, validate_nonnegative
from derive.simulation.algorithms import MEAN_START, SPECTRAL_START, AmpRun, compute_sign_log_odds
from derive.simulation.discretized_prior import Vector
from derive.simulation.samples import (
    Sample,
    Seed,
    create_generator,
    find_top_eigenpairs,
    observe_signals,
    sample_wishart,
    validate_entry_count,
    validate_shape,
)


@dataclass(frozen=True, eq=False)
class MixedSample:
    """Two observations of the same U: sqrt(lambda/n) U V^T + Z and sqrt(gamma/n) U U^T + Z'."""

    wishart: Sample
    wigner: Sample


class _MixedStart(NamedTuple):
    """The first field on U, the estimates of U and V that it derives from, and their limiting overlaps."""

    kind: str
    field_u: Vector
    estimate_u: Vector
    estimate_v: Vector
    q_u: float
    q_v: float


def sample_mixed(
    prior_u: Prior,
    prior_v: Prior,
    snr: ExactInput,
    alpha: ExactInput,
    gamma: ExactInput,
    n: int,
    seed: Seed = 0,
) -> MixedSample:
    """Draw the mixed model with `n` rows, lambda = `snr`, and the second snr `gamma`."""
    n, m = validate_shape(n, alpha)
    validate_entry_count(n * (n + m), f"a pair of matrices of {n} by {m} and {n} by {n}")
    rng, wigner_snr = create_generator(seed), float(validate_nonnegative(gamma, "gamma"))
    wishart = sample_wishart(prior_u, prior_v, snr, alpha, n, rng)
    return MixedSample(
        wishart, observe_signals(wishart.signals[:1], wishart.distributions[:1], wigner_snr, rng, "gamma")
    )


def run_mixed_amp(sample: MixedSample) -> AmpRun:
    """Start AMP from the spectral estimate on both matrices, or from the priors' means if their snr is
    larger.
    """
    wishart, gamma = sample.wishart, sample.wigner.snr
    distribution_u, distribution_v = wishart.distributions
    q_u, q_v = _solve_linear_amp(sample)
    gain_u, gain_v = q_u - distribution_u.mean**2, q_v - distribution_v.mean**2
    is_spectral = wishart.snr * wishart.alpha * gain_v + gamma * gain_u > 0
    start = _create_spectral_start(sample, q_u, q_v) if is_spectral else _create_mean_start(sample)
    get_overlap_u, get_overlap_v = (signal.channel_input.evaluate_overlap for signal in wishart.distributions)
    evolution = iterate_wishart(
        get_overlap_u, get_overlap_v, wishart.snr, wishart.alpha, start.q_v, gamma, start.q_u
    )
    return AmpRun(start.kind, _iterate_amp(sample, start), evolution)


def _solve_linear_amp(sample: MixedSample) -> tuple[float, float]:
    """Return q_u and q_v of AMP with linear denoisers: those of Gaussian priors with the same
    second moments.
    """
    wishart = sample.wishart
    solution = SpikedWishart(gaussian, gaussian).solve(
        wishart.normalized_snr, wishart.alpha, sample.wigner.normalized_snr
    )
    distribution_u, distribution_v = wishart.distributions
    return distribution_u.second_moment * float(solution.q_u), distribution_v.second_moment * float(
        solution.q_v
    )


def _create_spectral_start(sample: MixedSample, q_u: float, q_v: float) -> _MixedStart:
    """Return the fixed point of linear AMP, with overlaps `q_u` and `q_v`.

    Eliminating V makes U the top eigenvector of sqrt(gamma/n) Y' + c Y Y^T/n, for a constant c.
    """
    wishart, wigner = sample.wishart, sample.wigner
    distribution_u, distribution_v = wishart.distributions
    snr_u, snr_v = wishart.snr * wishart.alpha * q_v + wigner.snr * q_u, wishart.snr * q_u
    variance_u = distribution_u.second_moment / (1 + snr_u * distribution_u.second_moment)
    variance_v = distribution_v.second_moment / (1 + snr_v * distribution_v.second_moment)

    def compute_field_v(u: Vector) -> Vector:
        onsager_factor = 1 + wishart.snr * variance_u * variance_v
        return math.sqrt(wishart.snr) / onsager_factor * wishart.multiply(u, transposed=True)

    def multiply(u: Vector) -> Vector:
        return variance_u * _compute_field_u(sample, u, variance_v * compute_field_v(u))

    estimate_u = math.sqrt(wishart.n * q_u) * find_top_eigenpairs(multiply, wishart.n, 1)[1][:, 0]
    field_u, field_v = estimate_u / variance_u, compute_field_v(estimate_u)
    log_odds = compute_sign_log_odds(distribution_u, field_u, snr_u) + compute_sign_log_odds(
        distribution_v, field_v, snr_v
    )
    sign = 1 if log_odds >= 0 else -1
    return _MixedStart(
        SPECTRAL_START, sign * field_u, sign * estimate_u, sign * variance_v * field_v, q_u, q_v
    )


def _create_mean_start(sample: MixedSample) -> _MixedStart:
    mean_u, mean_v = (distribution.mean for distribution in sample.wishart.distributions)
    n, m = sample.wishart.matrix.shape
    u, v = np.full(n, mean_u), np.full(m, mean_v)
    return _MixedStart(MEAN_START, _compute_field_u(sample, u, v), u, v, mean_u**2, mean_v**2)


def _compute_field_u(sample: MixedSample, u: Vector, v: Vector) -> Vector:
    """Return the field of the estimates `u` and `v` on U, without the Onsager terms."""
    wishart, wigner = sample.wishart, sample.wigner
    return math.sqrt(wishart.snr) * wishart.multiply(v) + math.sqrt(wigner.snr) * wigner.multiply(u)


def _iterate_amp(sample: MixedSample, start: _MixedStart) -> Iterator[Vector]:
    wishart, lam, gamma, n = sample.wishart, sample.wishart.snr, sample.wigner.snr, sample.wishart.n
    distribution_u, distribution_v = wishart.distributions
    field_u, previous_u, previous_v = start.field_u, start.estimate_u, start.estimate_v
    while True:
        snr_u = float(lam * (previous_v @ previous_v) + gamma * (previous_u @ previous_u)) / n
        u, variance_u, _ = distribution_u.compute_posterior(field_u, snr_u)
        yield u
        field_v = math.sqrt(lam) * wishart.multiply(u, transposed=True) - lam * variance_u.mean() * previous_v
        v, variance_v, _ = distribution_v.compute_posterior(field_v, lam * float(u @ u) / n)
        yield v
        onsager_terms = lam * variance_v.sum() / n * u + gamma * variance_u.mean() * previous_u
        field_u, previous_u, previous_v = _compute_field_u(sample, u, v) - onsager_terms, u, v
