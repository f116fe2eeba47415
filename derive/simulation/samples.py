"""Samples of the spiked matrix models."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.linalg import LinearOperator, eigsh
from threadpoolctl import ThreadpoolController

from derive.errors import InputError
from derive.priors import Prior, gaussian
from derive.scalar_channel.input_validation import ExactInput, validate_integer, validate_nonnegative
from derive.simulation.discretized_prior import DiscretizedPrior, Vector

type Seed = int | np.random.Generator

MAX_ENTRIES = 4 * 10**8  # 1.6 GB
MAX_SIDE_LENGTH = 10**6
MAX_NORMALIZED_SNR = 1e8  # above it, the rounding error of float32 approaches the noise
_BLOCK_SIZE = 2**20  # entries per pass, so that no temporary has the size of the matrix
_THREADPOOLS = ThreadpoolController()


class LeadingEigenpair(NamedTuple):
    """The top eigenvalue or singular value of Y/sqrt(n), and a unit vector for each signal."""

    value: float
    vectors: tuple[Vector, ...]


@dataclass(frozen=True, eq=False)
class MatrixObservation:
    """A matrix Y and its planted `signals`. The Wigner model has one signal, and the others have two.

    `matrix` is Y in float32, whose rounding error is far below the fluctuations between samples.
    """

    matrix: NDArray[np.float32]
    signals: tuple[Vector, ...]

    @property
    def n(self) -> int:
        """The number of rows."""
        return len(self.signals[0])

    @property
    def alpha(self) -> float:
        """The number of columns divided by the number of rows."""
        return len(self.signals[-1]) / self.n

    def multiply(self, vector: Vector, transposed: bool = False) -> Vector:
        """Return Y/sqrt(n), or its transpose, times `vector`."""
        return multiply_observation(self.matrix, vector, transposed)


@dataclass(frozen=True, eq=False)
class Sample(MatrixObservation):
    """Y = sqrt(`snr`/n) U V^T + Z, where U and V are vectors."""

    distributions: tuple[DiscretizedPrior, ...]
    snr: float

    @property
    def normalized_snr(self) -> float:
        """lambda E[U^2] E[V^2]: the snr for priors scaled to unit second moments."""
        return self.snr * self.distributions[0].second_moment * self.distributions[-1].second_moment

    @cached_property
    def leading_eigenpair(self) -> LeadingEigenpair:
        """The top eigenpair or singular triplet of Y/sqrt(n)."""
        values, vectors = find_leading_components(self.matrix, len(self.signals) == 1, 1)
        return LeadingEigenpair(float(values[0]), tuple(columns[:, 0] for columns in vectors))


def sample_wigner(prior: Prior, snr: ExactInput, n: int, seed: Seed = 0) -> Sample:
    """Draw the model (3.0.1): a symmetric `n` by `n` matrix with a zero diagonal."""
    return _sample_matrix((prior,), (validate_integer(n, "n", 2, MAX_SIDE_LENGTH),), snr, seed)


def sample_wishart(
    prior_u: Prior, prior_v: Prior, snr: ExactInput, alpha: ExactInput, n: int, seed: Seed = 0
) -> Sample:
    """Draw the model (4.0.1), with `n` rows and `alpha` n columns, rounded to the nearest integer."""
    return _sample_matrix((prior_u, prior_v), validate_shape(n, alpha), snr, seed)


def sample_covariance(prior: Prior, snr: ExactInput, alpha: ExactInput, n: int, seed: Seed = 0) -> Sample:
    """Draw the model (4.2.1): given U, the columns are independent N(0, I + (lambda/n) U U^T)."""
    return sample_wishart(prior, gaussian, snr, alpha, n, seed)


def create_generator(seed: Seed) -> np.random.Generator:
    """Return `seed` if it is a generator, and otherwise a new generator seeded with it."""
    if isinstance(seed, np.random.Generator):
        return seed
    return np.random.default_rng(validate_integer(seed, "the seed", 0, 2**64 - 1))


def use_one_blas_thread() -> AbstractContextManager[object]:
    """Return a context with one BLAS thread. The products are memory-bound, so more threads only
    busy-wait.
    """
    context: AbstractContextManager[object] = _THREADPOOLS.limit(limits=1)
    return context


def validate_shape(n: int, alpha: ExactInput) -> tuple[int, int]:
    """Return the numbers of rows and of columns."""
    n = validate_integer(n, "n", 2, MAX_SIDE_LENGTH)
    return n, validate_integer(
        round(float(validate_nonnegative(alpha, "alpha")) * n), "alpha n", 2, MAX_SIDE_LENGTH
    )


def validate_entry_count(entry_count: int, description: str) -> None:
    """Raise InputError if the observation that `description` names has more than MAX_ENTRIES entries."""
    if entry_count > MAX_ENTRIES:
        raise InputError(f"{description} exceeds the limit of {MAX_ENTRIES:,} entries")


def validate_normalized_snr(normalized_snr: float, name: str) -> None:
    """Raise InputError if `normalized_snr`, the parameter `name` for unit priors, exceeds
    MAX_NORMALIZED_SNR.
    """
    if not normalized_snr <= MAX_NORMALIZED_SNR:
        raise InputError(
            f"{name} times the priors' second moments exceeds the limit of {MAX_NORMALIZED_SNR:g}"
        )


def observe_signals(
    signals: tuple[Vector, ...],
    distributions: tuple[DiscretizedPrior, ...],
    snr: float,
    rng: np.random.Generator,
    snr_name: str = "lambda",
) -> Sample:
    """Return the sample of `signals`. `snr_name` identifies `snr` in an error."""
    validate_normalized_snr(snr * distributions[0].second_moment * distributions[-1].second_moment, snr_name)
    return Sample(draw_observation(signals, snr, rng), signals, distributions, snr)


def draw_observation(
    signals: tuple[Vector, ...], snr: float, rng: np.random.Generator
) -> NDArray[np.float32]:
    """Add noise to the spike of `signals`. One signal gives a symmetric matrix with a zero diagonal."""
    n, m = len(signals[0]), len(signals[-1])
    matrix, rows_per_block = np.empty((n, m), np.float32), max(_BLOCK_SIZE // m, 1)
    scaled_signal = math.sqrt(snr / n) * signals[0]

    def multiply_factors(left: Vector, right: Vector) -> Vector:
        return np.outer(left, right) if left.ndim == 1 else left @ right.T

    blocks = [slice(first_row, first_row + rows_per_block) for first_row in range(0, n, rows_per_block)]
    for rows in blocks:
        rng.standard_normal(dtype=np.float32, out=matrix[rows])
        matrix[rows] += multiply_factors(scaled_signal[rows], signals[-1])
    for rows in blocks if len(signals) == 1 else ():
        upper_triangle = np.triu(matrix[rows, rows], 1)
        matrix[rows, rows] = upper_triangle + upper_triangle.T
        matrix[rows.stop :, rows] = matrix[rows, rows.stop :].T
    return matrix


def multiply_observation(matrix: NDArray[np.float32], vectors: Vector, transposed: bool = False) -> Vector:
    """Return `matrix`/sqrt(n), or its transpose, times one vector or the columns of `vectors`."""
    scale = float(np.abs(vectors).max()) or 1.0  # keeps any prior within the range of float32
    with use_one_blas_thread():
        product = (matrix.T if transposed else matrix) @ (vectors / scale).astype(np.float32)
    result: Vector = product.astype(np.float64) * (scale / math.sqrt(len(matrix)))
    return result


def find_top_eigenpairs(multiply: Callable[[Vector], Vector], size: int, count: int) -> tuple[Vector, Vector]:
    """Return the `count` largest eigenvalues of the symmetric operator `multiply` in decreasing order, and
    unit eigenvectors as columns.
    """
    operator = LinearOperator((size, size), matvec=lambda x: multiply(x.ravel()), dtype=np.float64)
    initial_vector = np.random.default_rng(0).standard_normal(size)  # ARPACK's default is not reproducible
    with use_one_blas_thread():
        values, vectors = eigsh(
            operator, count, which="LA", v0=initial_vector, tol=1e-5, ncv=min(size, 22 + 2 * count)
        )
    return values[::-1], vectors[:, ::-1]


def find_leading_components(
    matrix: NDArray[np.float32], is_symmetric: bool, count: int
) -> tuple[Vector, tuple[Vector, ...]]:
    """Return the top `count` eigenvalues or singular values of `matrix`/sqrt(n), and their unit vectors."""
    multiply = partial(multiply_observation, matrix)
    if is_symmetric:
        values, vectors = find_top_eigenpairs(multiply, len(matrix), count)
        return values, (vectors,)
    is_tall = matrix.shape[1] < matrix.shape[0]  # Lanczos stores dozens of vectors of the shorter side
    squared_values, short_vectors = find_top_eigenpairs(
        lambda x: multiply(multiply(x, not is_tall), is_tall), min(matrix.shape), count
    )
    long_vectors = multiply(short_vectors, not is_tall)
    long_vectors /= np.linalg.norm(long_vectors, axis=0)
    return np.sqrt(squared_values), (long_vectors, short_vectors) if is_tall else (
        short_vectors,
        long_vectors,
    )


def _sample_matrix(priors: tuple[Prior, ...], sizes: tuple[int, ...], snr: ExactInput, seed: Seed) -> Sample:
    validate_entry_count(sizes[0] * sizes[-1], f"a {sizes[0]} by {sizes[-1]} matrix")
    rng, distributions = create_generator(seed), tuple(map(DiscretizedPrior, priors))
    signals = tuple(
        distribution.draw_entries(size, rng) for distribution, size in zip(distributions, sizes, strict=True)
    )
    return observe_signals(signals, distributions, float(validate_nonnegative(snr, "lambda")), rng)
