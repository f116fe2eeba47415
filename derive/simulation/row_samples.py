"""Samples of the spiked matrix models with k columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from derive.asymptotics.row_model import create_row_inputs
from derive.asymptotics.row_pca import PrincipalComponents, predict_row_pca
from derive.asymptotics.sector_model import has_sectors
from derive.errors import InputError
from derive.flint_precision import synchronized
from derive.priors import Prior
from derive.scalar_channel.balls import Array
from derive.scalar_channel.input_validation import ExactInput, validate_integer, validate_nonnegative
from derive.simulation.row_denoiser import RowDenoiser
from derive.simulation.samples import (
    MAX_SIDE_LENGTH,
    MatrixObservation,
    Seed,
    create_generator,
    draw_observation,
    find_leading_components,
    validate_entry_count,
    validate_normalized_snr,
    validate_shape,
)

MAX_SIMULATED_DIMENSION = 100
MIN_ROWS_PER_COLUMN = 4


class LeadingSubspace(NamedTuple):
    """The top eigenvalue or singular value of Y/sqrt(n), and k orthonormal columns for each signal."""

    value: float
    vectors: tuple[Array, ...]


@dataclass(frozen=True, eq=False)
class RowSample(MatrixObservation):
    """Y = sqrt(`snr`/n) U V^T + Z, where each of `signals` has k columns. The Wigner model has one signal."""

    denoisers: tuple[RowDenoiser, ...]
    snr: float

    @cached_property
    def components(self) -> PrincipalComponents:
        """The limits of PCA."""
        return predict_row_pca([denoiser.rows for denoiser in self.denoisers], self.snr, self.alpha)

    @property
    def normalized_snr(self) -> float:
        """The snr of the strongest principal component."""
        return self.snr * float(self.components.strengths[0]) ** 2

    @cached_property
    def leading_subspace(self) -> LeadingSubspace:
        """The top k eigenvectors or pairs of singular vectors, by decreasing value."""
        values, vectors = find_leading_components(
            self.matrix, len(self.signals) == 1, self.signals[0].shape[1]
        )
        return LeadingSubspace(float(values[0]), vectors)


@synchronized
def sample_rows(
    priors: Sequence[Prior], snr: ExactInput, alpha: ExactInput | None, n: int, seed: Seed = 0
) -> RowSample:
    """Draw the Wigner model of one prior on rows, or the Wishart model of two with `alpha` n rows in V."""
    inputs = create_row_inputs(priors)
    sizes = validate_shape(n, alpha) if len(priors) == 2 else (validate_integer(n, "n", 2, MAX_SIDE_LENGTH),)
    validate_entry_count(sizes[0] * sizes[-1], f"a {sizes[0]} by {sizes[-1]} matrix")
    dimension = inputs[0].dimension
    if dimension > MAX_SIMULATED_DIMENSION or min(sizes) < MIN_ROWS_PER_COLUMN * dimension:
        raise InputError(
            f"a simulation needs k <= {MAX_SIMULATED_DIMENSION} and at least {MIN_ROWS_PER_COLUMN} k rows in "
            f"each signal, not k = {dimension} and {min(sizes)} rows"
        )
    for rows in () if has_sectors(inputs) else inputs:
        rows.validate_quadrature()
    is_product = all(rows.is_isotropic for rows in inputs)
    denoisers = tuple(RowDenoiser(rows, is_product) for rows in inputs)
    rng, lam = create_generator(seed), float(validate_nonnegative(snr, "lambda"))
    powers = [float(rows.second_moment.trace()) for rows in inputs]
    validate_normalized_snr(lam * powers[0] * powers[-1], "lambda")
    signals = tuple(denoiser.draw_rows(size, rng) for denoiser, size in zip(denoisers, sizes, strict=True))
    return RowSample(draw_observation(signals, lam, rng), signals, denoisers, lam)
