"""The limiting errors on matrices and tensors, as sums of non-negative terms, and the accuracy of PCA.

The functions take arrays of floats or of balls.
"""

from typing import NamedTuple

import numpy as np

from derive.scalar_channel.balls import Real
from derive.scalar_channel.input_distribution import ChannelFunctions


class EstimatorAccuracy(NamedTuple):
    """The `overlap` and the `mse` per entry of a calibrated estimator of a signal; they sum to E[X^2]."""

    overlap: Real
    mse: Real

    @classmethod
    def from_channel(cls, channel: ChannelFunctions) -> EstimatorAccuracy:
        """Return the accuracy of the posterior mean in a scalar channel."""
        return cls(channel.overlap, channel.mmse)


def compute_product_error(*factors: EstimatorAccuracy) -> Real:
    """Return the product of the second moments of `factors` minus the product of their overlaps."""
    overlap, error = factors[0]
    for factor in factors[1:]:
        error = error * (factor.mse + factor.overlap) + overlap * factor.mse
        overlap = overlap * factor.overlap
    return error


def predict_wigner_pca(second_moment: Real, lam: Real) -> EstimatorAccuracy:
    """Return the accuracy (3.0.2) of the optimally scaled leading eigenvector."""
    return _scale_eigenvector(second_moment, lam * 0 + 1, lam * second_moment * second_moment)


def predict_wishart_pca(
    second_moment_u: Real, second_moment_v: Real, lam: Real, alpha: Real
) -> tuple[EstimatorAccuracy, EstimatorAccuracy]:
    """Return the accuracies of the optimally scaled leading singular vectors (section 4.2)."""
    snr = lam * second_moment_u * second_moment_v
    return (
        _scale_eigenvector(second_moment_u, 1 + snr, snr * (1 + snr * alpha)),
        _scale_eigenvector(second_moment_v, 1 + snr * alpha, snr * alpha * (1 + snr)),
    )


def _scale_eigenvector(second_moment: Real, numerator: Real, denominator: Real) -> EstimatorAccuracy:
    """Return the accuracy of a vector whose squared sine with the signal is min(1, numerator/denominator)."""
    is_informative = numerator < denominator
    squared_sine = np.where(is_informative, numerator, 1) / np.where(is_informative, denominator, 1)
    return EstimatorAccuracy(second_moment * (1 - squared_sine), second_moment * squared_sine)
