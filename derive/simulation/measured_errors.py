"""The error of an estimate of a low-rank matrix or a rank-one tensor."""

import math
from collections.abc import Sequence

import numpy as np

from derive.asymptotics.estimation_errors import EstimatorAccuracy, compute_product_error
from derive.simulation.discretized_prior import Vector


def compute_tensor_error(signals: Sequence[Vector], estimates: Sequence[Vector]) -> float:
    """Return the mean squared difference between the outer products of `signals` and of `estimates`.

    Neither product is formed. Each signal is split into its projection on the estimate and a residual, so the
    result is a sum of squares, with relative accuracy also where the estimates are nearly exact.
    """
    components, sign = [], 1
    estimate_norm, excess_norm = 1.0, 0.0  # of the product of estimates; that of the projections minus it
    for signal, estimate in zip(signals, estimates, strict=True):
        if estimate @ signal < 0:
            estimate, sign = -estimate, -sign
        norm, difference = math.sqrt(estimate @ estimate / len(signal)), signal - estimate
        direction = estimate / norm if norm else 0 * estimate
        excess = float(difference @ direction) / len(signal)
        residual = difference - excess * direction
        components.append(EstimatorAccuracy((norm + excess) ** 2, float(residual @ residual) / len(signal)))
        estimate_norm, excess_norm = (
            estimate_norm * norm,
            excess_norm * (norm + excess) + estimate_norm * excess,
        )
    parallel_error = excess_norm if sign > 0 else excess_norm + 2 * estimate_norm
    return parallel_error**2 + float(compute_product_error(*components))


def compute_matrix_error(signals: Sequence[Vector], estimates: Sequence[Vector]) -> float:
    """Return the mean squared difference between U V^T and its estimate, for factors with k columns.

    The difference is [U, U'] [V, -V']^T, whose norm is that of the product of the two triangular factors.
    """
    left = np.linalg.qr(np.hstack([signals[0], estimates[0]]), mode="r")
    right = np.linalg.qr(np.hstack([signals[1], -estimates[1]]), mode="r")
    difference = left @ right.T
    return float((difference * difference).sum()) / (len(signals[0]) * len(signals[1]))


def compute_overlap(signal: Vector, estimate: Vector) -> float:
    """Return the trace of the overlap, at the sign or the rotation of the columns that maximises it."""
    return float(np.linalg.norm(np.atleast_2d(estimate.T @ signal), "nuc")) / len(signal)
