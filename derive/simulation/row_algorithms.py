"""Spectral PCA and Bayes AMP with k columns. Neither reads the planted signal."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from derive.asymptotics.row_model import iterate_rows
from derive.scalar_channel.balls import Array
from derive.scalar_channel.matrices import compute_inner_product
from derive.simulation.algorithms import MEAN_START, SPECTRAL_START, AmpRun
from derive.simulation.row_samples import RowSample
from derive.simulation.samples import use_one_blas_thread

_RESTART_COUNT = 6
_MAX_ALIGNMENT_STEPS = 60
_ALIGNMENT_TOLERANCE = 1e-5  # per row, on the gain in log likelihood of one step
_MIXING_FACTOR = 10  # times n^(-1/2): components with a smaller relative gap mix in a sample


class _RowStart(NamedTuple):
    """The first field on the first signal, the estimate that it derives from, and that estimate's overlap."""

    kind: str
    fields: Array
    memory: Array
    overlap: Array


class _SpectralChannel(NamedTuple):
    """PCA on one signal as the output of a Gaussian channel, up to a rotation R of its columns.

    The fields are `outputs` R `gains`^T, at the matrix `snr`.
    """

    outputs: Array
    gains: Array
    snr: Array


def estimate_rows_with_pca(sample: RowSample, rotation: Array | None = None) -> tuple[Array, ...]:
    """Estimate each signal by its leading vectors, times `rotation`, scaled for the minimum error."""
    _, loadings, accuracies = sample.components
    estimates = []
    for vectors, loading, accuracy in zip(sample.leading_subspace.vectors, loadings, accuracies, strict=True):
        rotated = vectors if rotation is None else vectors @ rotation
        estimates.append(rotated * np.sqrt(len(vectors) * accuracy.overlap) @ loading.T)
    return tuple(estimates)


def _create_spectral_channels(sample: RowSample) -> list[_SpectralChannel]:
    """Return the fixed point of AMP with linear denoisers, for which state evolution holds."""
    strengths, loadings, accuracies = sample.components
    channels = []
    for side, vectors in enumerate(sample.leading_subspace.vectors):
        other_loading, other_overlap = loadings[-1 - side], accuracies[-1 - side].overlap
        variances = sample.snr * len(sample.signals[-1 - side]) / sample.n * other_overlap
        gains = other_loading * np.sqrt(variances * (1 + variances * strengths**2))
        snr = (other_loading * variances) @ other_loading.T
        channels.append(_SpectralChannel(math.sqrt(len(vectors)) * vectors, gains, snr))
    return channels


def _find_rotation(sample: RowSample, channels: list[_SpectralChannel]) -> Array:
    """Maximise the likelihood of `channels` over the rotations within each group of equal components.

    The log likelihood is convex in the rotation, so each orthogonal Procrustes step increases it.
    """
    strengths, rng = sample.components.strengths, np.random.default_rng(0)
    is_separated = strengths[1:] < strengths[:-1] * (1 - _MIXING_FACTOR / math.sqrt(sample.n))
    groups = np.split(np.arange(len(strengths)), 1 + np.flatnonzero(is_separated))

    def project_rotation(matrix: Array) -> Array:
        rotation = np.zeros_like(matrix)
        for group in groups:
            left, _, right = np.linalg.svd(matrix[np.ix_(group, group)])
            rotation[np.ix_(group, group)] = left @ right
        return rotation

    def ascend_likelihood(rotation: Array) -> tuple[float, Array]:
        previous = -math.inf
        for _ in range(_MAX_ALIGNMENT_STEPS):
            likelihood, gradient = 0.0, np.zeros_like(rotation)
            for denoiser, (outputs, gains, snr) in zip(sample.denoisers, channels, strict=True):
                posterior = denoiser.compute_posterior(outputs @ (rotation @ gains.T), snr)
                likelihood += posterior.log_partition
                gradient += outputs.T @ posterior.means @ gains
            if likelihood - previous < _ALIGNMENT_TOLERANCE * sample.n:
                break
            previous, rotation = likelihood, project_rotation(gradient)
        return likelihood, rotation

    starts = (project_rotation(rng.standard_normal((len(strengths),) * 2)) for _ in range(_RESTART_COUNT))
    best = max(map(ascend_likelihood, starts), key=lambda result: result[0])
    for group in groups:  # a Procrustes step rarely changes the determinant of a group
        reflected = best[1].copy()
        reflected[:, group[-1]] *= -1
        best = max(best, ascend_likelihood(reflected), key=lambda result: result[0])
    return best[1]


def _choose_start(sample: RowSample) -> _RowStart:
    """Return the spectral start if it gives a larger snr than the prior's mean, and otherwise the mean."""
    first, last = sample.denoisers[0].rows, sample.denoisers[-1].rows
    spectral_overlap, mean_overlap = (
        sample.components.get_accuracy(-1).overlap,
        np.outer(last.mean, last.mean),
    )
    # The direction of the mean is recovered in one step, so compare the starts where the last signal varies.
    weight = last.covariance @ first.second_moment @ last.covariance
    if spectral_overlap.any() and compute_inner_product(spectral_overlap - mean_overlap, weight) > 0:
        channels = _create_spectral_channels(sample)
        rotation, (outputs, gains, _) = _find_rotation(sample, channels), channels[0]
        memory = estimate_rows_with_pca(sample, rotation)[-1]
        return _RowStart(SPECTRAL_START, outputs @ (rotation @ gains.T), memory, spectral_overlap)
    memory = np.tile(last.mean, (len(sample.signals[-1]), 1))
    return _RowStart(MEAN_START, math.sqrt(sample.snr) * sample.multiply(memory), memory, mean_overlap)


def _iterate_amp(sample: RowSample, start: _RowStart) -> Iterator[Array]:
    fields, memory, side, scale = start.fields, start.memory, 0, sample.snr / sample.n
    while True:
        with use_one_blas_thread():
            means, covariance_sum, _ = sample.denoisers[side].compute_posterior(
                fields, scale * memory.T @ memory
            )
        yield means
        fields = math.sqrt(sample.snr) * sample.multiply(means, side == 0) - scale * memory @ covariance_sum
        memory, side = means, (side + 1) % len(sample.signals)


def run_row_amp(sample: RowSample) -> AmpRun:
    """Start AMP, whose estimates have k columns and whose state evolution has matrix overlaps."""
    with use_one_blas_thread():
        start = _choose_start(sample)
    inputs = [denoiser.rows for denoiser in sample.denoisers]
    evolution = iterate_rows(inputs, sample.snr, sample.alpha, start.overlap)
    return AmpRun(start.kind, _iterate_amp(sample, start), evolution)
