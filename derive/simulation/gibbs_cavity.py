"""The two terms of the cavity increment (3.3.12), from Gibbs draws of the first n sites.

Given some draws, the values of the cavity fields z and y at them are Gaussian, with a covariance that depends
only on their overlaps. So the noise of the new site is drawn in that small space, many times for each chain.
"""

from typing import NamedTuple

import numpy as np

from derive.errors import InputError
from derive.priors import Mixture
from derive.simulation.discretized_prior import Vector
from derive.simulation.free_energy import sample_replica_overlaps
from derive.simulation.gibbs import PlantedModel
from derive.simulation.samples import use_one_blas_thread

_REPLICA_COUNT = 32
_NOISE_PAIR_COUNT = 24  # antithetic pairs for each chain


class CavityTerms(NamedTuple):
    """An estimate from each run."""

    new_site: Vector  # E log <sum over sigma of P_0(sigma) exp(sigma z + sigma^2 s)>
    bulk: Vector  # E log <exp(y)>


def sample_cavity_terms(model: PlantedModel, snr: float, run_count: int, seed: int) -> CavityTerms:
    """`model` is the system of n sites. The new site is coupled to it at `snr`, and may be revealed too."""
    if not isinstance(prior := model.prior_u, Mixture) or any(row.variance for row in prior.components):
        raise InputError(f"the cavity method needs a prior of atoms, not the {prior}")
    weights, atoms, _ = np.array(prior.components, dtype=float).T
    rng = np.random.default_rng([seed, 2])
    gram = sample_replica_overlaps(model, run_count, _REPLICA_COUNT, rng)
    overlaps, planted = gram[..., 1:, 1:], gram[..., :1, 1:]
    norms = np.diagonal(overlaps, axis1=-2, axis2=-1)[..., None, :]

    y = _draw_gaussian(snr / 2 * overlaps**2, rng) + snr / 2 * (planted**2 - norms**2 / 2)
    noise, new_site = _draw_gaussian(snr * overlaps, rng), np.zeros(run_count)
    for index, (weight, signal) in enumerate(zip(weights, atoms, strict=True)):
        z = noise + snr * planted * signal
        terms = np.array([np.exp(atom * z - snr / 2 * atom**2 * norms) for atom in atoms])
        revealed, hidden = (
            _estimate_log_mean(terms[index]),
            _estimate_log_mean(np.einsum("a,a...->...", weights, terms)),
        )
        new_site += weight * (model.epsilon * revealed + (1 - model.epsilon) * hidden)
    return CavityTerms(new_site, _estimate_log_mean(np.exp(y)))


def _draw_gaussian(covariances: Vector, rng: np.random.Generator) -> Vector:
    """Return centred vectors with the axes (run, chain, draw, replica). A covariance may be singular."""
    normal = rng.standard_normal((*covariances.shape[:2], _NOISE_PAIR_COUNT, _REPLICA_COUNT))
    with use_one_blas_thread():
        eigenvalues, eigenvectors = np.linalg.eigh(covariances)
        draws = normal @ (eigenvectors * np.sqrt(eigenvalues.clip(0))[..., None, :]) @ eigenvectors.mT
    return np.concatenate([draws, -draws], axis=2)


def _estimate_log_mean(values: Vector) -> Vector:
    """Return E log <`values`> for each run. The bias in 1/replicas is extrapolated from the two halves."""
    first, second = (half.mean(axis=-1) for half in np.split(values, 2, axis=-1))
    estimates: Vector = 2 * np.log((first + second) / 2) - np.log(first * second) / 2
    means: Vector = estimates.mean(axis=(1, 2))
    return means
