"""Gibbs sampling from the posteriors of the spiked models, many chains at a time.

The planted signal is itself a draw from the posterior, so a chain that starts there is stationary and only
has to decorrelate. Each chain has its own signals. The chains of one run share their noise matrices up to a
sign, which turns a sweep into matrix products; runs are independent. Arrays have the axes (site, run, chain).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from derive.errors import InputError
from derive.priors import Mixture, Prior
from derive.simulation.samples import use_one_blas_thread, validate_entry_count

type Array = NDArray[np.float32]

_SITES_PER_BLOCK = 16  # whose fields from the other sites come from one matrix product


@dataclass(frozen=True)
class PlantedModel:
    """Observations of U, of length `n`, and of V, of length `m` if there is a `prior_v`.

    U V^T is observed at snr `lam`/n, and U U^T at `gamma`/n above its diagonal and, if `has_diagonal`, on
    it. U and V are observed at `side_u` and `side_v`. Each U_i is revealed with probability `epsilon`.
    """

    prior_u: Prior
    n: int
    prior_v: Prior | None = None
    m: int = 0
    lam: float = 0.0
    gamma: float = 0.0
    has_diagonal: bool = False
    side_u: float = 0.0
    side_v: float = 0.0
    epsilon: float = 0.0


class _SitePrior:
    """A mixture of atoms and Gaussians, in float32."""

    def __init__(self, prior: Prior) -> None:
        if not isinstance(prior, Mixture):
            raise InputError(f"Gibbs sampling needs a prior of atoms and Gaussians, not the {prior}")
        self.weights, self.means, self.variances = np.array(prior.components, dtype=np.float32).T

    def draw_signal(self, shape: tuple[int, int, int], rng: np.random.Generator) -> Array:
        components = np.searchsorted(np.cumsum(self.weights)[:-1], rng.random(shape), side="right")
        deviations = np.sqrt(self.variances)[components]
        signal: Array = self.means[components] + deviations * self._draw_normal(shape, rng)
        return signal

    def draw_noise(self, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Array, Array]:
        """Return the `scores` and the `normal` of `draw_posterior`, for entries of this `shape`."""
        scores = np.zeros((len(self.weights), *shape), np.float32)
        if len(self.weights) > 1:
            rng.random(dtype=np.float32, out=scores)
            with np.errstate(divide="ignore"):  # a uniform draw may be 0
                np.log(np.negative(np.log(scores, out=scores), out=scores), out=scores)
            np.subtract(np.log(self.weights).reshape(-1, *[1] * len(shape)), scores, out=scores)
        return scores, self._draw_normal(shape, rng)

    def draw_posterior(self, field: Array, snr: Array, scores: Array, normal: Array) -> Array:
        """Draw from the prior times exp(`field` x - `snr` x^2/2), by the Gumbel-max method."""
        best_score = best_value = field
        for index, (mean, variance) in enumerate(zip(self.means, self.variances, strict=True)):
            score, value = scores[index] + mean * field - (mean * mean / 2) * snr, mean
            if variance:
                posterior_variance, residual = variance / (1 + snr * variance), field - snr * mean
                score += (posterior_variance * residual**2 + np.log(posterior_variance / variance)) / 2
                value = mean + posterior_variance * residual + np.sqrt(posterior_variance) * normal
            if index == 0:
                best_score, best_value = score, value
            else:  # arithmetic is several times faster than np.where on a random mask
                best_value = best_value + (score > best_score) * (value - best_value)
                best_score = np.maximum(best_score, score) if index + 1 < len(self.means) else score
        return best_value

    def _draw_normal(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        if self.variances.any():
            return rng.standard_normal(shape, np.float32)
        return np.broadcast_to(np.float32(0), shape)


def dot_sites(first: Array, second: Array) -> Array:
    """Return the sum over the sites of the product, for each run and chain."""
    product: Array = np.einsum("irc,irc->rc", first, second)
    return product


def _multiply_runs(matrices: Array, vectors: Array) -> Array:
    """Apply the matrix of each run to the vector of each of its chains."""
    product = np.empty((matrices.shape[1], *vectors.shape[1:]), np.float32)
    np.matmul(matrices, vectors.transpose(1, 0, 2), out=product.transpose(1, 0, 2))
    return product


class GibbsChains:
    """Chains on the posterior of `model`. `strengths`, by run and chain, multiply every snr of the model.

    `signals` holds U, and V if the model has one. `states` holds the current draws, in the same order.
    """

    def __init__(self, model: PlantedModel, strengths: Array, rng: np.random.Generator) -> None:
        self._model, self._strengths, self._rng = model, strengths, rng
        self._priors = [_SitePrior(prior) for prior in (model.prior_u, model.prior_v) if prior is not None]
        n, m, (run_count, chain_count) = model.n, model.m, strengths.shape
        entries_per_run = n * (m + n * (model.gamma > 0)) + (n + m) * chain_count
        validate_entry_count(run_count * entries_per_run, f"a sample of {run_count} runs at n = {n}")
        self.signals = tuple(
            prior.draw_signal((size, run_count, chain_count), rng)
            for prior, size in zip(self._priors, (n, m), strict=False)
        )
        self.states = [signal.copy() for signal in self.signals]
        self._rectangular_noise = rng.standard_normal((run_count, n, m), np.float32)
        triangle = np.triu(rng.standard_normal((run_count, *[n * (model.gamma > 0)] * 2), np.float32), 1)
        self._symmetric_noise = triangle + triangle.transpose(0, 2, 1)
        self._noise_signs = np.resize(np.array([1, -1], np.float32), chain_count)  # antithetic
        self._side_snrs = model.side_u * strengths, model.side_v * strengths
        self._side_fields = [
            self._observe_entries(signal, snr)
            for signal, snr in zip(self.signals, self._side_snrs, strict=False)
        ]
        self._diagonal_scores = self._compute_diagonal_scores() if model.has_diagonal else None
        self._is_revealed = rng.random(self.signals[0].shape) < model.epsilon if model.epsilon else None

    def run_sweep(self) -> None:
        """Redraw each entry of U, and then of V, from its law given all the others."""
        with use_one_blas_thread():
            for side, prior in enumerate(self._priors):
                field, snr = self._compute_external_field(side)
                scores, normal = prior.draw_noise(field.shape, self._rng)
                if side == 0 and self._diagonal_scores is not None:
                    scores += self._diagonal_scores
                if side == 0 and self._model.gamma:
                    self._redraw_in_sequence(field, snr, scores, normal)
                    continue
                for start in range(0, len(field), 4 * _SITES_PER_BLOCK):  # to stay in the processor's cache
                    sites = slice(start, start + 4 * _SITES_PER_BLOCK)
                    draws = prior.draw_posterior(field[sites], snr, scores[:, sites], normal[sites])
                    self.states[side][sites] = draws if side else self._restore_revealed(draws, sites)

    def compute_moment_errors(self, vectors: Sequence[Array]) -> Array:
        """Return the first two empirical moments of `signals` or `states`, minus those of the priors."""
        errors = []
        for prior, vector in zip(self._priors, vectors, strict=True):
            second_moment = prior.weights @ (prior.means**2 + prior.variances)
            errors.append(vector.mean(axis=0) - prior.weights @ prior.means)
            errors.append(dot_sites(vector, vector) / len(vector) - second_moment)
        return np.array(errors)

    def compute_control_variates(self) -> Array:
        """Return statistics of each chain's disorder that have mean 0, stacked along axis 0."""
        controls = list(self.compute_moment_errors(self.signals))
        u, v, rectangular = self.signals[0], self.signals[-1], self._rectangular_noise
        products = [(u, self._symmetric_noise, u, len(u) - 1)] if self._model.gamma else []
        if self._model.lam:
            products += [(u, rectangular, v, len(u)), (v, rectangular.transpose(0, 2, 1), u, len(v))]
        for left, noise, right, entries_per_column in products:
            with use_one_blas_thread():
                image = _multiply_runs(noise, right)
            controls.append(self._noise_signs * dot_sites(left, image) / len(u))
            controls.append((dot_sites(image, image) / entries_per_column - dot_sites(right, right)) / len(u))
        return np.array(controls)

    def _observe_entries(self, signal: Array, snr: Array) -> Array:
        """Return the field sqrt(snr) Y of the scalar channels Y = sqrt(snr) `signal` + Z."""
        if not snr.any():
            return np.broadcast_to(np.float32(0), signal.shape)
        return snr * signal + np.sqrt(snr) * self._rng.standard_normal(signal.shape, np.float32)

    def _compute_diagonal_scores(self) -> Array:
        """Return the log-likelihood of each atom of U, given the diagonal of the observed U U^T."""
        if self._priors[0].variances.any():
            raise InputError(f"with gamma > 0, Gibbs sampling needs a U of atoms, not {self._model.prior_u}")
        snr = self._strengths * (self._model.gamma / self._model.n)
        squares = self._priors[0].means.reshape(-1, 1, 1, 1) ** 2
        scores: Array = squares * self._observe_entries(self.signals[0] ** 2, snr) - squares**2 * snr / 2
        return scores

    def _compute_external_field(self, side: int) -> tuple[Array, Array]:
        """Return the field and the snr on one signal, from its side channel and from the other signal."""
        if not self._model.lam:
            return self._side_fields[side], self._side_snrs[side]
        snr, other = self._strengths * (self._model.lam / self._model.n), self.states[1 - side]
        noise = self._rectangular_noise.transpose(0, 2, 1) if side else self._rectangular_noise
        field = _multiply_runs(noise, other)
        field *= self._noise_signs * np.sqrt(snr)
        field += self.signals[side] * (snr * dot_sites(self.signals[1 - side], other))
        if self._side_snrs[side].any():
            field += self._side_fields[side]
        return field, snr * dot_sites(other, other) + self._side_snrs[side]

    def _redraw_in_sequence(self, external_field: Array, external_snr: Array, *noise: Array) -> None:
        """Redraw the entries of U one after another, because U U^T couples them."""
        (scores, normal), signal, state = noise, self.signals[0], self.states[0]
        snr = self._strengths * (self._model.gamma / self._model.n)
        amplitude, overlap = self._noise_signs * np.sqrt(snr), dot_sites(signal, state)
        total_snr = snr * dot_sites(state, state) + external_snr
        for start in range(0, len(state), _SITES_PER_BLOCK):
            sites = slice(start, start + _SITES_PER_BLOCK)
            block, rows = state[sites], self._symmetric_noise[:, sites]
            old_overlaps, old_snrs, spikes = signal[sites] * block, snr * block**2, snr * signal[sites]
            old_block = block.copy()
            block[:] = 0
            outer_field = amplitude * _multiply_runs(rows, state) + external_field[sites]
            block[:] = old_block
            for offset, site in enumerate(range(start, start + len(block))):
                overlap -= old_overlaps[offset]
                total_snr -= old_snrs[offset]
                [inner_field] = _multiply_runs(rows[:, offset : offset + 1, sites], block)
                field = outer_field[offset] + amplitude * inner_field + spikes[offset] * overlap
                draws = self._priors[0].draw_posterior(field, total_snr, scores[:, site], normal[site])
                state[site] = draws = self._restore_revealed(draws, site)
                overlap += signal[site] * draws
                total_snr += snr * draws * draws

    def _restore_revealed(self, draws: Array, sites: int | slice) -> Array:
        if self._is_revealed is None:
            return draws
        return draws + self._is_revealed[sites] * (self.signals[0][sites] - draws)
