"""Priors in float64, for sampling and denoising."""

import math
from typing import NamedTuple

import numpy as np
import sympy
from numpy.typing import NDArray

from derive.errors import InputError
from derive.flint_precision import synchronized
from derive.priors import Density, Mixture, Prior
from derive.scalar_channel.input_factory import create_input_distribution

type Vector = NDArray[np.float64]

_DENSITY_CELL_COUNT = 1500
_DISCRETIZATION_TOLERANCE = 0.01  # relative, on the mass and on the variance
_BLOCK_SIZE = 2**17  # entries times components per pass


class ScalarPosterior(NamedTuple):
    """The posterior of each entry in a scalar channel."""

    mean: Vector
    variance: Vector
    log_partition: Vector


class _PosteriorComponents(NamedTuple):
    """The posterior of each entry as a mixture of Gaussians, with the components along axis 0."""

    log_weight: Vector  # not normalized
    mean: Vector
    variance: Vector


class DiscretizedPrior:
    """A prior as a finite mixture of Gaussians and atoms. A density is approximated by narrow Gaussians.

    The posterior for a `field` and an `snr` is the prior times exp(field x - snr x^2/2), which is that of the
    scalar channel when field = sqrt(snr) Y.
    """

    @synchronized
    def __init__(self, prior: Prior) -> None:
        self.prior, self.channel_input = prior, create_input_distribution(prior)
        self.mean, self.second_moment = (
            float(self.channel_input.mean),
            float(self.channel_input.second_moment),
        )
        if isinstance(prior, Mixture):
            self._support = -math.inf, math.inf
            self._weights, self._means, self._variances = np.array(prior.components, dtype=float).T
        else:
            assert isinstance(prior, Density)
            self._support = float(prior.limits[0]), float(prior.limits[1])
            self._weights, self._means, self._variances = self._discretize_density(prior)

    def draw_entries(self, size: int, rng: np.random.Generator) -> Vector:
        """Draw `size` independent entries from the prior."""
        components = rng.choice(len(self._weights), size, p=self._weights)
        entries: Vector = self._means[components] + np.sqrt(
            self._variances[components]
        ) * rng.standard_normal(size)
        return entries.clip(*self._support)

    def compute_posterior(self, field: Vector, snr: float) -> ScalarPosterior:
        """Return the posterior moments for each entry of the flat array `field`."""
        blocks = np.array_split(field, math.ceil(len(field) * len(self._weights) / _BLOCK_SIZE))
        return ScalarPosterior(
            *np.concatenate([self._compute_moments(block, snr) for block in blocks], axis=1)
        )

    def _compute_components(self, field: Vector, snr: float) -> _PosteriorComponents:
        weights, means, variances = (
            column.reshape(-1, *[1] * field.ndim) for column in (self._weights, self._means, self._variances)
        )
        precision_ratio, residual_field = 1 + snr * variances, field - snr * means
        posterior_variances = variances / precision_ratio
        with np.errstate(divide="ignore"):  # a weight may underflow
            log_weight = np.log(weights / np.sqrt(precision_ratio))
        log_weight = (
            log_weight + means * (field + residual_field) / 2 + posterior_variances * residual_field**2 / 2
        )
        return _PosteriorComponents(
            log_weight, means + posterior_variances * residual_field, posterior_variances
        )

    def _compute_moments(self, field: Vector, snr: float) -> Vector:
        components = self._compute_components(field, snr)
        max_log_weight = components.log_weight.max(axis=0)
        mass = np.exp(components.log_weight - max_log_weight)
        total = mass.sum(axis=0)
        mean = (mass * components.mean).sum(axis=0) / total
        variance = (mass * (components.variance + (components.mean - mean) ** 2)).sum(axis=0) / total
        return np.array([mean, variance, max_log_weight + np.log(total)])

    def _discretize_density(self, prior: Density) -> tuple[Vector, Vector, Vector]:
        """Return weights, means and variances. Cells widen in the tails and narrow at an end, for a pole."""
        deviation = math.sqrt(self.channel_input.variance)
        lower, upper = np.arcsinh((np.array(self._support) - self.mean) / deviation).clip(-10, 10)
        angles = np.linspace(0, math.pi, 2 * _DENSITY_CELL_COUNT + 1)
        points = self.mean + deviation * np.sinh(lower + (upper - lower) * (1 - np.cos(angles)) / 2)
        centres, widths = points[1::2], np.diff(points[::2])
        with np.errstate(all="ignore"):
            densities = sympy.lambdify(prior.variable, prior.density, ["scipy", "numpy"])(centres)
        weights = np.nan_to_num(densities * widths)
        errors = weights.sum() - 1, weights @ ((centres - self.mean) / deviation) ** 2 - 1
        if not np.abs(errors).max() < _DISCRETIZATION_TOLERANCE:
            raise InputError(
                f"{_DENSITY_CELL_COUNT} cells do not reproduce the mass and variance of the {prior} within "
                f"{_DISCRETIZATION_TOLERANCE:.0%}; write it as a mixture to simulate it"
            )
        is_significant = weights > 1e-15
        weights, centres, widths = weights[is_significant], centres[is_significant], widths[is_significant]
        return weights / weights.sum(), centres, widths**2 / 3
