"""Priors on rows in float64, for sampling and denoising."""

from typing import NamedTuple

import numpy as np

from derive.scalar_channel.balls import Array
from derive.scalar_channel.row_input import RowInput
from derive.simulation.discretized_prior import DiscretizedPrior

_MEAN_FIELD_SWEEPS = 2
_BLOCK_SIZE = 2**20  # rows times components times columns per pass


class DenoisedRows(NamedTuple):
    """The posterior of n rows."""

    means: Array  # (n, k)
    covariance_sum: Array  # (k, k)
    log_partition: float  # summed over the rows


class RowDenoiser:
    """The posterior of a row for a `field` and a matrix `snr` is the prior times exp(field.x - x.snr x/2).

    If `is_product`, the entries are i.i.d. and the limit of `snr` is diagonal. Its other entries are then
    fluctuations of order n^(-1/2), which enter by a mean-field correction.
    """

    def __init__(self, rows: RowInput, is_product: bool) -> None:
        self.rows = rows
        self._entry = DiscretizedPrior(rows.entry.prior) if rows.entry else None
        self._is_product = is_product and not rows.is_gaussian

    def draw_rows(self, row_count: int, rng: np.random.Generator) -> Array:
        """Draw `row_count` independent rows from the prior."""
        if self._entry:
            return self._entry.draw_entries(row_count * self.rows.dimension, rng).reshape(row_count, -1)
        weights, atoms, _ = self.rows.centred_mixture
        return atoms[rng.choice(len(weights), row_count, p=weights)] + self.rows.mean

    def compute_posterior(self, fields: Array, snr: Array) -> DenoisedRows:
        """Return the posterior for each row of `fields`."""
        if self._entry and self._is_product:
            return _compute_product_posterior(self._entry, fields, snr)
        mixture, mean = self.rows.centred_mixture, self.rows.mean
        block_count = -(-len(fields) * mixture.means.size // _BLOCK_SIZE) if not mixture.is_discrete else 1
        means, covariance_sum = [], np.zeros_like(snr)
        log_partition = float(fields.sum(axis=0) @ mean - len(fields) * (mean @ snr @ mean) / 2)
        for block in np.array_split(fields - mean @ snr, block_count):
            posterior = mixture.compute_posterior(block.T, snr)
            means.append(posterior.compute_means())
            covariance_sum += posterior.sum_covariances(means[-1])
            log_partition += float(posterior.log_partition.sum())
        return DenoisedRows(np.hstack(means).T + mean, covariance_sum, log_partition)


def _compute_product_posterior(entry: DiscretizedPrior, fields: Array, snr: Array) -> DenoisedRows:
    coupling = snr - np.diag(np.diagonal(snr))
    means, variance_sums, log_partitions = np.zeros_like(fields), np.zeros(len(snr)), np.zeros(len(snr))
    for _ in range(_MEAN_FIELD_SWEEPS):
        for column, column_coupling in enumerate(coupling):
            posterior = entry.compute_posterior(
                fields[:, column] - means @ column_coupling, snr[column, column]
            )
            means[:, column] = posterior.mean
            variance_sums[column], log_partitions[column] = (
                posterior.variance.sum(),
                posterior.log_partition.sum(),
            )
    log_partition = log_partitions.sum() + ((means @ coupling) * means).sum() / 2
    return DenoisedRows(means, np.diag(variance_sums), float(log_partition))
