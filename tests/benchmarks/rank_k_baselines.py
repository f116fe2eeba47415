"""The channel of a prior on rows by direct methods, which share no code with the product.

Both average over the noise and the planted row, where the product integrates in the observation.
"""

import itertools

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import logsumexp, softmax


def integrate_gauss_hermite(atoms, weights, snr, order):
    """Return psi, the overlap matrix and E |Cov(X|Y)|^2 / 2 at the matrix `snr`."""
    atoms, weights = np.array(atoms, float), np.array(weights, float)
    nodes, node_weights = hermegauss(order)
    noise = np.array(list(itertools.product(nodes, repeat=len(snr))))
    masses = np.prod(list(itertools.product(node_weights / node_weights.sum(), repeat=len(snr))), axis=1)
    values, vectors = np.linalg.eigh(snr)
    centres = atoms @ vectors * np.sqrt(values.clip(0))
    psi, overlap, psi_second = 0.0, 0.0, 0.0
    for atom, weight, centre in zip(atoms, weights, centres, strict=True):
        energies = (noise + centre) @ centres.T - (centres**2).sum(axis=1) / 2 + np.log(weights)
        posterior = softmax(energies, axis=1)
        means = posterior @ atoms
        covariances = np.einsum("na,ai,aj->nij", posterior, atoms, atoms) - means[:, None] * means[..., None]
        psi += weight * masses @ logsumexp(energies, axis=1)
        overlap += weight * np.outer(atom, masses @ means)
        psi_second += weight * masses @ (covariances**2).sum(axis=(1, 2)) / 2
    return psi, overlap, psi_second


def sample_one_hot(class_count, snr, sample_count, seed=0):
    """Return the means and the standard errors of psi and of the MMSE of `one_hot(class_count)`."""
    energies = np.sqrt(snr) * np.random.default_rng(seed).standard_normal((sample_count, class_count))
    energies[:, 0] += snr
    psi = logsumexp(energies, axis=1) - np.log(class_count) - snr / 2
    values = np.array([psi, 1 - softmax(energies, axis=1)[:, 0]])
    return values.mean(axis=1), values.std(axis=1) / np.sqrt(sample_count)
