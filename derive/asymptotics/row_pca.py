"""The limiting accuracy of PCA with k components, and the errors on products of signals with k columns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from derive.asymptotics.estimation_errors import EstimatorAccuracy, predict_wigner_pca, predict_wishart_pca
from derive.scalar_channel.balls import Array
from derive.scalar_channel.matrices import STRUCTURE_TOLERANCE, apply_to_eigenvalues, compute_inner_product
from derive.scalar_channel.row_input import RowInput


class PrincipalComponents(NamedTuple):
    """The spike as a sum of k orthogonal spikes of rank one, by decreasing strength.

    Each signal is W `loading`^T, where the columns of W are orthogonal and have the mean square 1.
    """

    strengths: Array  # the singular values of the spike, per entry
    loadings: tuple[Array, ...]  # for each signal
    accuracies: tuple[EstimatorAccuracy, ...]  # for each signal: of each column of W

    def get_accuracy(self, signal_index: int) -> EstimatorAccuracy:
        """Return the overlap and the error of PCA on one signal, as matrices."""
        loading = self.loadings[signal_index]
        return EstimatorAccuracy(*((loading * x) @ loading.T for x in self.accuracies[signal_index]))


def predict_row_pca(signals: Sequence[RowInput], lam: float, alpha: float = 1) -> PrincipalComponents:
    """Return the principal components of the Wigner model with one of `signals`, or the Wishart model."""

    def compute_roots(values: Array) -> Array:
        return np.sqrt(np.where(values > STRUCTURE_TOLERANCE * values[-1], values, 0))

    roots = [apply_to_eigenvalues(compute_roots, signal.second_moment) for signal in signals]
    left, strengths, right = np.linalg.svd(roots[0] @ roots[-1])
    strengths = np.where(strengths > STRUCTURE_TOLERANCE * strengths[0], strengths, 0)
    snr = lam * strengths**2
    if len(signals) == 1:
        return PrincipalComponents(strengths, (roots[0] @ left,), (predict_wigner_pca(1, snr),))
    return PrincipalComponents(
        strengths, (roots[0] @ left, roots[1] @ right.T), predict_wishart_pca(1, 1, snr, alpha)
    )


def compute_row_product_error(first: EstimatorAccuracy, second: EstimatorAccuracy) -> float:
    """Return the error per entry on A B^T, given the matrices of overlaps and errors on A and on B."""
    return compute_inner_product(first.mse, second.mse + second.overlap) + compute_inner_product(
        first.overlap, second.mse
    )
