"""A finite mixture of atoms and Gaussians in R^k, and its posterior in a Gaussian channel, in float64."""

from typing import NamedTuple

import numpy as np

from derive.scalar_channel.balls import Array

_SEPARATION_EXPONENT = 4


class RowPosterior(NamedTuple):
    """The posterior at each of N fields, as a mixture with A components."""

    log_partition: Array  # (N,)
    weights: Array  # (A, N)
    component_means: Array  # (A, k, N), or (A, k, 1) for atoms
    component_covariances: Array  # (A, k, k)

    def select_columns(self, is_selected: Array) -> RowPosterior:
        """Return the posterior at the fields where `is_selected` is true."""
        means = self.component_means
        return RowPosterior(
            self.log_partition[is_selected],
            self.weights.compress(is_selected, axis=1),
            means if means.shape[2] == 1 else means.compress(is_selected, axis=2),
            self.component_covariances,
        )

    def compute_means(self) -> Array:
        """Return the posterior means, with shape (k, N)."""
        if self.component_means.shape[2] == 1:
            return self.component_means[:, :, 0].T @ self.weights
        return np.einsum("an,ain->in", self.weights, self.component_means)

    def compute_covariances(self, means: Array) -> Array:
        """Return the posterior covariances about `means` as sums of squares, with shape (k, k, N)."""
        deviations = self.component_means - means
        between = np.einsum("ain,ajn->ijn", deviations * self.weights[:, None], deviations)
        if not self.component_covariances.any():
            return between
        return between + np.tensordot(self.component_covariances, self.weights, (0, 0))

    def sum_covariances(self, means: Array) -> Array:
        """Return the sum of the covariances over the fields, without the memory of `compute_covariances`."""
        if self.component_means.shape[2] == 1:
            atoms = self.component_means[:, :, 0]
            second_moments = (atoms.T * self.weights.sum(axis=1)) @ atoms
        else:
            scaled = self.component_means * np.sqrt(self.weights[:, None])
            second_moments = np.tensordot(scaled, scaled, ((0, 2), (0, 2)))
        within = np.tensordot(self.weights.sum(axis=1), self.component_covariances, 1)
        return within + second_moments - means @ means.T


class RowMixture(NamedTuple):
    """A mixture with A components. An atom has the covariance 0."""

    weights: Array  # (A,)
    means: Array  # (A, k)
    covariances: Array  # (A, k, k), or (A, 1, 1) if all are 0

    @property
    def is_discrete(self) -> bool:
        return not self.covariances.any()

    def is_separated(self, snr: Array) -> bool:
        """Whether the prior is discrete, and the channel at `snr` rarely confuses any two of its atoms."""
        gram = self.means @ snr @ self.means.T
        squared_distances = np.add.outer(gram.diagonal(), gram.diagonal()) - 2 * gram
        least = squared_distances[np.triu_indices(len(gram), 1)].min(initial=np.inf)
        return self.is_discrete and bool(least / 8 > _SEPARATION_EXPONENT - np.log(self.weights.min()))

    def change_basis(self, basis: Array) -> RowMixture:
        """Return the law of the coordinates along the orthonormal columns of `basis`."""
        covariances = self.covariances if self.is_discrete else basis.T @ self.covariances @ basis
        return RowMixture(self.weights, self.means @ basis, covariances)

    def compute_posterior(self, fields: Array, snr: Array) -> RowPosterior:
        """Return the prior times exp(field.x - x.`snr` x/2), for each column of `fields`."""
        shifts = self.means @ snr
        offsets = np.log(self.weights) - (shifts * self.means).sum(axis=1) / 2
        log_weights = self.means @ fields + offsets[:, None]
        means, covariances = self.means[:, :, None], self.covariances
        if not self.is_discrete:
            precision_ratios = np.eye(len(snr)) + covariances @ snr
            covariances = np.linalg.solve(precision_ratios, covariances)
            residuals = fields - shifts[:, :, None]
            corrections = covariances @ residuals
            log_determinants = np.linalg.slogdet(precision_ratios).logabsdet
            log_weights += ((corrections * residuals).sum(axis=1) - log_determinants[:, None]) / 2
            means = means + corrections
        largest = log_weights.max(axis=0)
        weights = np.exp(log_weights - largest)
        total = weights.sum(axis=0)
        return RowPosterior(largest + np.log(total), weights / total, means, covariances)
