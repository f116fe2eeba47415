"""Symmetric k by k matrices: overlaps and snrs of priors on rows."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from derive.errors import InputError
from derive.scalar_channel.balls import Array, Real
from derive.scalar_channel.input_validation import (
    SweepInput,
    is_sweep,
    validate_nonnegative,
    validate_real_array,
)

STRUCTURE_TOLERANCE = 1e-13  # relative to the largest entry: a smaller deviation is rounding error


def create_exchangeable_matrix(diagonal: Real, off_diagonal: Real, dimension: int) -> Array:
    """Return a read-only matrix with two distinct entries, or a stack of them, in O(`dimension`) memory."""
    entries = np.repeat(np.asarray(off_diagonal)[..., None], 2 * dimension - 1, axis=-1)
    entries[..., dimension - 1] = diagonal
    return sliding_window_view(entries, dimension, axis=-1)[..., ::-1, :]


def create_sector_matrix(orthogonal: Real, along_mean: Real, dimension: int) -> Array:
    """Return the matrix with the eigenvalue `along_mean` on (1, ..., 1), and `orthogonal` elsewhere."""
    off_diagonal = (along_mean - orthogonal) / dimension
    return create_exchangeable_matrix(orthogonal + off_diagonal, off_diagonal, dimension)


def is_close_matrix(first: Array, second: Array) -> bool:
    """Whether two matrices differ by rounding error only."""
    return bool(np.abs(first - second).max() <= STRUCTURE_TOLERANCE * np.abs(first).max())


def apply_to_eigenvalues(function: Callable[[Array], Array], matrix: Array) -> Array:
    """Return `function` of the symmetric `matrix`. It receives the eigenvalues in increasing order."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * function(values)) @ vectors.T


def compute_inner_product(first: Array, second: Array) -> float:
    """Return tr(`first` `second`) for symmetric matrices."""
    return float((first * second).sum())


def validate_matrices(values: SweepInput, name: str, dimension: int) -> Array:
    """Return `values` as a positive semi-definite matrix or a stack of them. A number is a multiple of I."""
    if not is_sweep(values):
        return float(validate_nonnegative(values, name)) * np.eye(dimension)
    matrices = validate_real_array(values, name, max_size=None)
    if matrices.shape[-2:] != (dimension, dimension):
        raise InputError(f"{name} must be a {dimension} by {dimension} matrix, not of shape {matrices.shape}")
    for matrix in matrices.reshape(-1, dimension, dimension):
        if not is_close_matrix(matrix, matrix.T):
            raise InputError(f"{name} must be a symmetric matrix")
        eigenvalues = np.linalg.eigvalsh(matrix)
        if eigenvalues[0] < -STRUCTURE_TOLERANCE * eigenvalues[-1]:
            raise InputError(
                f"{name} must be positive semi-definite, but has the eigenvalue {eigenvalues[0]:g}"
            )
    return matrices
