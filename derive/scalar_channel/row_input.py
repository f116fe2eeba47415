"""A prior on rows as a channel input: its moments, its symmetries, and its channel at a matrix snr."""

import itertools
import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
import sympy

from derive.errors import InputError
from derive.priors import IID, Density, Mixture, OneHot, Prior, RowPrior, finite
from derive.scalar_channel.balls import Array
from derive.scalar_channel.input_distribution import InputDistribution
from derive.scalar_channel.input_factory import create_input_distribution, require_numeric_prior
from derive.scalar_channel.matrices import (
    STRUCTURE_TOLERANCE,
    create_exchangeable_matrix,
    create_sector_matrix,
    is_close_matrix,
)
from derive.scalar_channel.mixture_input import MAX_COMPONENTS
from derive.scalar_channel.row_mixture import RowMixture
from derive.scalar_channel.row_quadrature import (
    QuadratureAccuracy,
    RowChannelFunctions,
    evaluate_gaussian_rows,
    integrate_rows,
)
from derive.scalar_channel.simplex_input import create_centred_simplex

MAX_DIMENSION = 1000
MAX_QUADRATURE_DIMENSION = 3  # of the affine span of a prior's support
FLOAT_ACCURACY = QuadratureAccuracy(20.0)  # of state evolution and potentials
_MIN_VARIANCE_RATIO = 1e-8  # between two directions that the support spans


class Sectors(NamedTuple):
    """Independent parts of a row under any snr a I + b 1 1^T, each as a prior per direction."""

    orthogonal: Prior  # the k - 1 directions orthogonal to (1, ..., 1)
    along_mean: Prior  # the direction (1, ..., 1)


class RowInput:
    """The channel input X in R^k. Instances cache results, so callers hold the precision lock."""

    def __init__(self, prior: RowPrior) -> None:
        require_numeric_prior(prior)
        if not prior.dimension.is_Integer:
            raise InputError(f"the prior {prior} needs a number for {prior.dimension}")
        self.prior, self.dimension = prior, int(prior.dimension)
        if self.dimension > MAX_DIMENSION:
            raise InputError(f"{prior} has {self.dimension} columns; the limit is {MAX_DIMENSION}")
        is_explicit = isinstance(prior, OneHot) or (
            isinstance(prior.entry, Mixture | Density) if isinstance(prior, IID) else prior.atoms_with_weights
        )
        if not is_explicit:
            raise InputError(f"expected one_hot(k), iid(PRIOR, k) or weighted atoms in R^k, not {prior}")

    @cached_property
    def entry(self) -> InputDistribution | None:
        """The law of one entry, if the entries are independent and identically distributed."""
        if isinstance(self.prior, IID):
            return create_input_distribution(self.prior.entry)
        if self.dimension > 1:
            return None
        return create_input_distribution(finite({atom: weight for weight, (atom,) in self._atoms}))

    @cached_property
    def _atoms(self) -> tuple[tuple[sympy.Expr, tuple[sympy.Expr, ...]], ...]:
        atoms = self.prior.atoms_with_weights
        assert atoms is not None
        self._validate_component_count(len(atoms))
        return tuple(atoms)

    @cached_property
    def is_one_hot(self) -> bool:
        """Whether the prior is `one_hot(k)` with k > 1, by name or as a list of atoms."""
        if self.entry is not None or isinstance(self.prior, OneHot):
            return self.entry is None
        return len(self._atoms) == self.dimension and all(
            weight * self.dimension == 1 and [x for x in atom if x != 0] == [1]
            for weight, atom in self._atoms
        )

    @property
    def is_gaussian(self) -> bool:
        """Whether the entries are i.i.d. Gaussian, or constant."""
        law = self.entry and self.entry.prior
        return isinstance(law, Mixture) and len(law.components) == 1

    @property
    def is_isotropic(self) -> bool:
        """Whether the overlap at every snr g I is a multiple of I, that of `entry` at g."""
        return self.entry is not None and (self.entry.is_centred or self.dimension == 1)

    @cached_property
    def sectors(self) -> Sectors | None:
        """The decomposition about (1, ..., 1) of a one-hot or Gaussian row with k > 1."""
        root = sympy.sqrt(self.dimension)
        if self.is_one_hot:
            return Sectors(create_centred_simplex(self.dimension), finite({1 / root: 1}))
        if self.entry is None or not self.is_gaussian or self.dimension == 1:
            return None
        mean, variance = self.entry.mean, self.entry.variance
        return Sectors(Mixture([(1, 0, variance)]), Mixture([(1, mean * root, variance)]))

    @cached_property
    def simplex(self) -> InputDistribution:
        """The orthogonal sector of a one-hot row."""
        return create_input_distribution(create_centred_simplex(self.dimension))

    @cached_property
    def _exact_mean(self) -> list[sympy.Expr]:
        if self.entry is not None or self.is_one_hot:
            return [self.entry.mean if self.entry else sympy.Rational(1, self.dimension)] * self.dimension
        columns = zip(*([weight * x for x in atom] for weight, atom in self._atoms), strict=True)
        return [sympy.expand(sympy.Add(*column)) for column in columns]

    @cached_property
    def mean(self) -> Array:
        return np.array(self._exact_mean, float)

    @cached_property
    def covariance(self) -> Array:
        if self.entry is not None:
            return float(self.entry.variance) * np.eye(self.dimension)
        if self.is_one_hot:
            return create_sector_matrix(1 / self.dimension, 0.0, self.dimension)
        weights, atoms, _ = self.centred_mixture
        return (atoms.T * weights) @ atoms

    @cached_property
    def second_moment(self) -> Array:
        return self.covariance + np.outer(self.mean, self.mean)

    def _validate_component_count(self, component_count: int) -> None:
        if component_count > MAX_COMPONENTS:
            raise InputError(f"{self.prior} has more than {MAX_COMPONENTS} components in R^{self.dimension}")

    @cached_property
    def centred_mixture(self) -> RowMixture:
        """The law of X - E X."""
        if self.is_one_hot:
            weights = np.full(self.dimension, 1 / self.dimension)
            return RowMixture(weights, np.eye(self.dimension) - self.mean, np.zeros((self.dimension, 1, 1)))
        if self.entry is None:
            atoms = [
                [x - mean for x, mean in zip(atom, self._exact_mean, strict=True)] for _, atom in self._atoms
            ]
            weights = np.array([weight for weight, _ in self._atoms], float)
            return RowMixture(weights, np.array(atoms, float), np.zeros((len(atoms), 1, 1)))
        if not isinstance(self.entry.prior, Mixture):
            raise InputError(f"{self.prior} is a density, which is supported only under a diagonal snr")
        components = [(w, m - self.entry.mean, v) for w, m, v in self.entry.prior.components]
        self._validate_component_count(len(components) ** self.dimension)
        rows = np.array(list(itertools.product(np.array(components, float), repeat=self.dimension)))
        covariances = rows[:, :, 2, None] * np.eye(self.dimension)
        return RowMixture(
            rows[:, :, 0].prod(axis=1),
            rows[:, :, 1],
            covariances if covariances.any() else covariances[:, :1, :1],
        )

    @cached_property
    def support_basis(self) -> Array:
        """Orthonormal columns that span the support of X - E X. Raise InputError if there are too many."""
        variances, vectors = np.linalg.eigh(self.covariance)
        if self.entry is not None or self.is_one_hot:
            span = int((variances > _MIN_VARIANCE_RATIO * variances[-1]).sum())
        else:
            span = (
                sympy.Matrix([atom for _, atom in self._atoms]).row_join(sympy.ones(len(self._atoms), 1))
            ).rank() - 1
        if span > MAX_QUADRATURE_DIMENSION and not self.is_gaussian:
            raise InputError(
                f"the support of {self.prior} spans {span} dimensions, and the limit is "
                f"{MAX_QUADRATURE_DIMENSION} unless every prior is centred and i.i.d., or every prior is "
                "one_hot(k) or Gaussian"
            )
        if span and variances[-span] < _MIN_VARIANCE_RATIO * variances[-1]:
            raise InputError(f"the principal variances of {self.prior} differ by more than a factor of 1e8")
        return vectors[:, self.dimension - span :]

    def validate_quadrature(self) -> None:
        """Raise InputError if the prior is beyond a limit of `integrate`."""
        _ = self.support_basis, self.centred_mixture

    def evaluate_floats(self, snr: Array) -> RowChannelFunctions:
        """Evaluate the channel at the matrix `snr`, by one-dimensional integrals if its symmetry allows."""
        dimension, diagonal = self.dimension, np.diagonal(snr)
        if self.entry is not None and is_close_matrix(snr, np.diag(diagonal)):
            distinct, inverse = np.unique(diagonal.clip(0), return_inverse=True)
            psi, overlap, mmse, information, _ = (x[inverse] for x in self.entry.evaluate_floats(distinct))
            overlaps = np.outer(self.mean, self.mean)
            np.fill_diagonal(overlaps, overlap)
            return RowChannelFunctions(psi.sum(), overlaps, np.diag(mmse), information.sum(), None)
        if self.is_one_hot and is_close_matrix(
            snr, create_exchangeable_matrix(snr[0, 0], snr[0, 1], dimension)
        ):
            gap = snr[0, 0] - snr[0, 1]
            values = self.simplex.evaluate_floats(np.array([gap * (gap > STRUCTURE_TOLERANCE * snr[0, 0])]))
            psi, overlap, mmse, information, _ = (float(x[0]) for x in values)
            return RowChannelFunctions(
                (dimension - 1) * psi + float(snr.mean()) / 2,
                create_sector_matrix(overlap, 1 / dimension, dimension),
                create_sector_matrix(mmse, 0.0, dimension),
                (dimension - 1) * information,
                None,
            )
        return self.integrate(snr, FLOAT_ACCURACY, with_jacobian=False)

    def integrate(
        self, snr: Array, accuracy: QuadratureAccuracy, with_jacobian: bool = True
    ) -> RowChannelFunctions:
        """Evaluate the channel at any positive semi-definite matrix `snr`."""
        eigenvalues, rotation = np.linalg.eigh(self.support_basis.T @ snr @ self.support_basis)
        eigenvalues[eigenvalues < 8 * math.ulp(1) * np.abs(snr).sum()] = 0
        basis = self.support_basis @ rotation
        mixture = self.centred_mixture.change_basis(basis)
        if len(mixture.weights) == 1:
            centred = evaluate_gaussian_rows(basis.T @ self.covariance @ basis, eigenvalues, with_jacobian)
        else:
            centred = integrate_rows(mixture, eigenvalues, accuracy)
        jacobian = None
        if with_jacobian:
            pair_basis = np.kron(basis, basis)
            jacobian = pair_basis @ centred.jacobian @ pair_basis.T
        return RowChannelFunctions(
            centred.psi + float(self.mean @ snr @ self.mean) / 2,
            basis @ centred.overlap @ basis.T + np.outer(self.mean, self.mean),
            basis @ centred.mmse @ basis.T,
            centred.mutual_information,
            jacobian,
        )
