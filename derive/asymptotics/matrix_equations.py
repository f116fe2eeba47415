"""The fixed-point equations S = G(S, t) of a model of rank k, in the matrix snr S of its first signal."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from derive.errors import InputError, PrecisionError
from derive.scalar_channel.balls import Array
from derive.scalar_channel.matrices import STRUCTURE_TOLERANCE, compute_inner_product
from derive.scalar_channel.row_input import RowInput
from derive.scalar_channel.row_quadrature import QuadratureAccuracy, RowChannelFunctions

MAX_MATRIX_DIMENSION = 12
_STRUCTURE_ACCURACY = QuadratureAccuracy(36.0)
_SYMMETRY_TOLERANCE = 1e-12  # relative: a smaller component of a matrix is 0 by symmetry
_SUBSPACE_CONFIRMATIONS = 2  # consecutive random points whose images add no direction
_MAX_NEWTON_STEPS = 80
_STAGNATION_LIMIT = 1e-5  # a smaller relative step that stops decreasing is rounding or quadrature error


class MatrixState(NamedTuple):
    """State evolution at (`snr`, `t`). Vectors and `jacobian` are in the coordinates of `basis`."""

    snr: Array
    t: float
    image: Array  # G
    jacobian: Array  # dG/dS
    drift: Array  # dG/d log t
    free_energy: float
    rate: float  # d free_energy / d log t
    channels: tuple[RowChannelFunctions, ...]  # for each signal

    @property
    def gain(self) -> float:
        """The spectral radius of `jacobian`; a fixed point is stable where it is below 1."""
        return float(np.abs(np.linalg.eigvals(self.jacobian)).max())

    def find_critical_mode(self) -> tuple[Array, Array]:
        """Return the unit right eigenvector of `jacobian` for the eigenvalue nearest 1, and the left one."""
        eigenvalues, vectors = np.linalg.eig(self.jacobian)
        index = np.abs(eigenvalues - 1).argmin()
        return vectors[:, index].real, np.linalg.inv(vectors)[index].real


class MatrixEquations:
    """G = lambda Q(S) for one signal, and G = lambda alpha Q_v(lambda Q_u(S)) for two.

    t is alpha if `lam` is given, and otherwise lambda.
    """

    def __init__(
        self, signals: Sequence[RowInput], lam: float | None = None, alpha: float | None = None
    ) -> None:
        self.signals, self._lam, self._alpha = signals, lam, alpha
        self.dimension = signals[0].dimension
        self.varied = "lambda" if lam is None else "alpha"
        for signal in signals:
            signal.validate_quadrature()
        if self.dimension > MAX_MATRIX_DIMENSION:
            raise InputError(
                f"a general prior on rows has at most {MAX_MATRIX_DIMENSION} columns, not {self.dimension}"
            )

    def get_parameters(self, t: float) -> tuple[float, float]:
        """Return lambda and alpha."""
        return (t, 1.0 if self._alpha is None else self._alpha) if self._lam is None else (self._lam, t)

    @cached_property
    def is_constant(self) -> bool:
        """Whether G is independent of S for every t, so that there is no transition."""
        first, last = self.signals[0], self.signals[-1]
        return 0 in (self._lam, self._alpha) or not all(
            _is_coupled(signal.covariance, other.second_moment)
            for signal, other in ((first, last), (last, first))
        )

    @cached_property
    def snr_scale(self) -> float:
        """The snr below which the channel of the first signal is nearly linear."""
        mixture = self.signals[0].centred_mixture
        return 1 / (float((mixture.means**2).sum(axis=1).max() + mixture.covariances.max()) or 1.0)

    @cached_property
    def parameter_scale(self) -> float:
        """A t below which the fixed point is unique: the gain is of order 1 there for any posterior."""
        powers = [
            float((signal.centred_mixture.means**2).sum(axis=1).max() + np.trace(signal.second_moment)) or 1.0
            for signal in self.signals
        ]
        product = powers[0] * powers[-1]
        if self._lam is not None:
            return 1 / (self._lam * product * (1 + self._lam * product) or 1.0)
        return 1 / (product * max(1.0, self._alpha or 1.0))

    def _apply_map(self, snr: Array, t: float, accuracy: QuadratureAccuracy) -> MatrixState:
        """Return the state with flattened matrices in place of coordinates."""
        lam, alpha = self.get_parameters(t)
        u = self.signals[0].integrate(snr, accuracy)
        legendre_term = u.psi - compute_inner_product(snr, u.overlap) / 2
        if len(self.signals) == 1:
            image, rate = lam * u.overlap.ravel(), lam * compute_inner_product(u.overlap, u.overlap) / 4
            return MatrixState(snr, t, image, lam * u.jacobian, image, legendre_term + rate, rate, (u,))
        v = self.signals[1].integrate(lam * u.overlap, accuracy)
        image, response = lam * alpha * v.overlap.ravel(), lam * lam * alpha * v.jacobian
        if self.varied == "alpha":
            drift, rate = image, alpha * v.psi
        else:
            drift = image + response @ u.overlap.ravel()
            rate = lam * alpha * compute_inner_product(u.overlap, v.overlap) / 2
        return MatrixState(
            snr, t, image, response @ u.jacobian, drift, legendre_term + alpha * v.psi, rate, (u, v)
        )

    @cached_property
    def basis(self) -> Array:
        """Orthonormal rows that span the least algebra of symmetric matrices that G preserves.

        Restricting S to it keeps every symmetry of the priors, so that repeated eigenvalues of the Jacobian
        do not make the curve of fixed points branch.
        """
        shape, rng = (self.dimension, self.dimension), np.random.default_rng(0)
        basis = np.eye(self.dimension).reshape(1, -1) / math.sqrt(self.dimension)
        confirmation_count = 0
        while confirmation_count < _SUBSPACE_CONFIRMATIONS:
            element = (rng.standard_normal(len(basis)) @ basis).reshape(shape)
            square = element @ element
            snr = (np.eye(self.dimension) + square / np.trace(square)) * self.snr_scale / 4
            state = self._apply_map(snr, self.parameter_scale * rng.uniform(0.5, 1), _STRUCTURE_ACCURACY)
            confirmation_count += 1
            for vector in (state.image, square.ravel()):
                residual = vector - basis.T @ (basis @ vector)
                residual = (residual + residual.reshape(shape).T.ravel()) / 2
                if np.linalg.norm(residual) > _SYMMETRY_TOLERANCE * np.linalg.norm(vector):
                    residual -= basis.T @ (basis @ residual)
                    basis, confirmation_count = np.vstack([basis, residual / np.linalg.norm(residual)]), 0
        return basis

    def to_coordinates(self, matrix: Array) -> Array:
        return self.basis @ matrix.ravel()

    def to_matrix(self, coordinates: Array) -> Array:
        return (coordinates @ self.basis).reshape(self.dimension, self.dimension)

    def restrict_operator(self, operator: Array) -> Array:
        """Express an `operator` on flattened matrices in the coordinates of `basis`."""
        return self.basis @ operator @ self.basis.T

    def evaluate_state(self, snr: Array, t: float, accuracy: QuadratureAccuracy) -> MatrixState:
        """Evaluate state evolution and the potential at the matrix `snr`."""
        state = self._apply_map(snr, t, accuracy)
        return state._replace(
            image=self.basis @ state.image,
            jacobian=self.restrict_operator(state.jacobian),
            drift=self.basis @ state.drift,
        )

    def compute_uninformative_snr(self, signal_index: int, t: float, accuracy: QuadratureAccuracy) -> Array:
        """Return the S that results if the estimate of the signal `signal_index` is its prior's mean."""
        (lam, alpha), mean = self.get_parameters(t), self.signals[signal_index].mean
        overlap = np.outer(mean, mean)
        if signal_index < len(self.signals) - 1:
            overlap = self.signals[-1].integrate(lam * overlap, accuracy).overlap
        return lam * alpha * overlap

    @cached_property
    def uninformed_signal(self) -> int | None:
        """The index of a random signal that some fixed point estimates by its prior's mean, or None."""
        t = self.parameter_scale
        for index, signal in enumerate(self.signals):
            snr = self.compute_uninformative_snr(index, t, _STRUCTURE_ACCURACY)
            if index:
                snr = self.signals[0].integrate(snr, _STRUCTURE_ACCURACY).overlap
            if signal.covariance.any() and not _is_coupled(signal.covariance, snr):
                return index
        return None

    def project_snr(self, snr: Array, rank: int | None = None) -> tuple[Array, Array]:
        """Return the nearest positive semi-definite matrix of at most `rank`, and its null vectors."""
        values, vectors = np.linalg.eigh(snr)
        dropped_count = 0 if rank is None else self.dimension - rank
        values[:dropped_count] = 0
        return (vectors * values.clip(0)) @ vectors.T, vectors[:, :dropped_count]

    def find_fixed_point(
        self, guess: Array, t: float, accuracy: QuadratureAccuracy, rank: int | None = None
    ) -> MatrixState:
        """Run Newton's method from the matrix `guess`, on the matrices of at most `rank` if it is given."""
        identity, previous_size = np.eye(len(self.basis)), math.inf
        tolerance = max(math.exp(-accuracy.log_accuracy), 2 * math.ulp(1))
        for _ in range(_MAX_NEWTON_STEPS):
            snr, null_vectors = self.project_snr(guess, rank)
            state, null_projector = self.evaluate_state(snr, t, accuracy), null_vectors @ null_vectors.T
            tangent = identity - self.restrict_operator(np.kron(null_projector, null_projector))
            full_residual = state.image - self.to_coordinates(snr)
            residual = tangent @ full_residual
            step = np.linalg.lstsq(identity - tangent @ state.jacobian @ tangent, residual)[0]
            size, norm = np.linalg.norm(step), np.linalg.norm(snr)
            has_stagnated = 0.9 * previous_size < size < _STAGNATION_LIMIT * norm
            if size <= tolerance * norm or has_stagnated:
                if np.linalg.norm(full_residual - residual) > (10 * tolerance + STRUCTURE_TOLERANCE) * norm:
                    break  # the fixed point has a higher rank
                return state
            guess, previous_size = snr + self.to_matrix(step), size
        raise PrecisionError(f"Newton's method found no matrix fixed point at {self.varied} = {t:.6g}")


def _is_coupled(covariance: Array, snr: Array) -> bool:
    """Whether a channel whose snr is a multiple of `snr` is informative on a signal with `covariance`."""
    scale = np.linalg.norm(covariance) * np.linalg.norm(snr)
    return bool(np.linalg.norm(covariance @ snr) > _SYMMETRY_TOLERANCE * scale)
