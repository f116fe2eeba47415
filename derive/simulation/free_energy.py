"""Overlaps, errors and free energies at sizes too large to enumerate, from Gibbs chains that have mixed.

The free energy is the integral of its derivative in a factor t on every snr, from t = 0 to 1. By the I-MMSE
relation that derivative is a mean of overlaps. Each chain draws its own t, so there is no quadrature error.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from derive.errors import Unsupported
from derive.scalar_channel.input_factory import create_input_distribution
from derive.simulation.discretized_prior import Vector
from derive.simulation.gibbs import Array, GibbsChains, PlantedModel, dot_sites
from derive.simulation.samples import use_one_blas_thread

CHAINS_PER_RUN, _REPLICA_CHAINS_PER_RUN = 48, 16
SWEEP_COUNTS = 12, 16, 24, 32, 48, 64, 96, 128, 192, 256  # at which the chains are tested for mixing
_DRIFT_STANDARD_ERRORS, _RELATIVE_DRIFT = 2, 0.005  # the drift that counts as mixed is the sum of the two
_PHASE_GRID_SIZE = 24
_CONTROL_DEGREE = 2
_REGRESSION_TOLERANCE = 1e-9  # relative; below it a regressor is constant, or repeats others


class Overlaps(NamedTuple):
    """Means over the sites, for a draw x and its signal X. The axes are (signal, sweep, run, chain)."""

    planted: Vector  # x X
    draw_norm: Vector  # x^2
    signal_norm: Vector  # X^2
    diagonal: Vector  # x^2 X^2
    diagonal_error: Vector  # (x^2 - X^2)^2


class PosteriorSample(NamedTuple):
    """The `overlaps` of the retained sweeps, with regressors whose axes are (run, chain, regressor)."""

    overlaps: Overlaps
    controls: Vector  # of mean 0
    trends: Vector  # powers of t

    def estimate_mean(self, values: Vector) -> Vector:
        """Return an estimate of the mean of `values`, a function of `overlaps`, from each run.

        The coefficients of the control variates are fitted on the other runs, so they add no bias.
        """
        design, response = np.concatenate([self.controls, self.trends], axis=2), values.mean(axis=0)
        with use_one_blas_thread():
            grams, moments = design.mT @ design, design.mT @ response[..., None]
            inverses = np.linalg.pinv(grams.sum(axis=0) - grams, _REGRESSION_TOLERANCE, hermitian=True)
        coefficients = (inverses @ (moments.sum(axis=0) - moments))[:, : self.controls.shape[2]]
        estimates: Vector = (response - (self.controls @ coefficients)[..., 0]).mean(axis=1)
        return estimates


def sample_posterior(model: PlantedModel, run_count: int, seed: int) -> PosteriorSample:
    """Run chains on `model` until they have mixed."""
    strengths = np.ones((run_count, CHAINS_PER_RUN), np.float32)
    return _sample_at_strengths(model, strengths, 0, np.random.default_rng([seed, 0]))


def sample_free_energy(model: PlantedModel, run_count: int, seed: int) -> Vector:
    """Return an estimate of E log Z / n from each run."""
    rng = np.random.default_rng([seed, 1])
    strengths = (np.arange(CHAINS_PER_RUN) + rng.random((run_count, CHAINS_PER_RUN))) / CHAINS_PER_RUN
    sample = _sample_at_strengths(model, strengths.astype(np.float32), _CONTROL_DEGREE, rng)
    return sample.estimate_mean(_compute_slope(model, sample.overlaps))


def sample_replica_overlaps(
    model: PlantedModel, run_count: int, replica_count: int, rng: np.random.Generator
) -> Vector:
    """Return the overlaps among U, at index 0, and successive draws of it, for each run and chain."""
    chains = GibbsChains(model, np.ones((run_count, _REPLICA_CHAINS_PER_RUN), np.float32), rng)
    _reject_coexistence(model, np.ones(1))
    overlaps, _ = _run_until_mixed(model, chains)
    replicas = [chains.signals[0]]
    for _ in range(replica_count):
        for _ in range(overlaps.planted.shape[1] // 3):  # as many sweeps as the mixing time suggests
            chains.run_sweep()
        replicas.append(chains.states[0].copy())
    vectors = np.ascontiguousarray(np.transpose(replicas, (2, 3, 0, 1)))
    with use_one_blas_thread():
        gram: Vector = (vectors @ vectors.mT).astype(np.float64) / model.n
    return gram


def compute_matrix_error(overlaps: Overlaps, row_side: int, column_side: int) -> Vector:
    """Return the MMSE of the product of two signals: half the squared distance between two draws."""
    draw, signal, cross = (
        values[row_side] * values[column_side]
        for values in (overlaps.draw_norm, overlaps.signal_norm, overlaps.planted)
    )
    error: Vector = (draw + signal) / 2 - cross
    return error


def _compute_slope(model: PlantedModel, overlaps: Overlaps) -> Vector:
    """Return the derivative of the free energy in t."""
    overlap_u, overlap_v, ratio = overlaps.planted[0], overlaps.planted[-1], model.m / model.n
    diagonal = overlaps.diagonal[0] * (1 if model.has_diagonal else -1) / model.n
    slope: Vector = model.gamma * (overlap_u**2 + diagonal) / 4 + model.side_u * overlap_u / 2
    slope += ratio * (model.lam * overlap_u + model.side_v) * overlap_v / 2
    return slope


def _measure_overlaps(chains: GibbsChains) -> Vector:
    """Return the fields of `Overlaps` for the current draws, with the axes (field, signal, run, chain)."""
    columns = []
    for signal, draw in zip(chains.signals, chains.states, strict=True):
        product, square_error = signal * draw, (signal - draw) * (signal + draw)
        pairs = (signal, draw), (draw, draw), (signal, signal), (product, product), (square_error,) * 2
        columns.append([dot_sites(*pair) / len(signal) for pair in pairs])
    return np.array(columns, dtype=np.float64).swapaxes(0, 1)


def _sample_at_strengths(
    model: PlantedModel, strengths: Array, degree: int, rng: np.random.Generator
) -> PosteriorSample:
    """The coefficient of each control variate is a polynomial of this `degree` in the strength t."""
    chains = GibbsChains(model, strengths, rng)
    _reject_coexistence(model, np.unique(np.linspace(strengths.min(), 1, _PHASE_GRID_SIZE)))
    overlaps, moment_errors = _run_until_mixed(model, chains)
    # By the Nishimori identity a draw has the law of the signal, so its moment errors have mean 0 too.
    variates = np.concatenate([chains.compute_control_variates(), moment_errors])
    powers = np.polynomial.legendre.legvander(2 * strengths.astype(np.float64) - 1, 2 * degree)
    controls = np.einsum("krc,rcp->rckp", variates, powers[..., : degree + 1])
    return PosteriorSample(overlaps, controls.reshape(*strengths.shape, -1), powers)


def _run_until_mixed(model: PlantedModel, chains: GibbsChains) -> tuple[Overlaps, Vector]:
    """Return the overlaps and the mean moment errors of the draws, over the second half of the sweeps.

    A draw forgets the signal monotonically. Even if it does so as slowly as 1/sweeps, the drift of the
    overlaps from the second quarter of the sweeps to the second half is as large as the bias that remains.
    """
    records: list[Vector] = []
    moment_errors: list[Array] = []
    for sweep_count in SWEEP_COUNTS:
        for _ in range(len(records), sweep_count):
            chains.run_sweep()
            records.append(_measure_overlaps(chains))
            moment_errors.append(chains.compute_moment_errors(chains.states))
        early, late = (
            Overlaps(*np.stack(records[start:stop], axis=2))
            for start, stop in pairwise((sweep_count // 4, sweep_count // 2, sweep_count))
        )
        early_slope, slope = (_compute_slope(model, each).mean(axis=(0, 2)) for each in (early, late))
        drift = early_slope - slope
        standard_error = drift.std(ddof=1) / len(drift) ** 0.5
        if drift.mean() <= _DRIFT_STANDARD_ERRORS * standard_error + _RELATIVE_DRIFT * abs(slope.mean()):
            return late, np.mean(moment_errors[sweep_count // 2 :], axis=0)
    raise Unsupported(f"the Gibbs chains at n = {model.n} have not mixed after {len(records)} sweeps")


def _reject_coexistence(model: PlantedModel, strengths: Vector) -> None:
    """Raise Unsupported if state evolution has two stable fixed points at one of `strengths`.

    A chain then stays in the mode of the signal without any drift, even where that mode is not dominant.
    """
    input_u = create_input_distribution(model.prior_u)
    second_moment, t = float(input_u.second_moment), strengths[:, None]
    q_u = np.linspace(0, second_moment, _PHASE_GRID_SIZE + 1)[1:]
    snr_u = t * (model.gamma * q_u + model.side_u)
    if model.prior_v is not None:
        snr_v = t * (model.lam * q_u + model.side_v)
        q_v = create_input_distribution(model.prior_v).evaluate_floats(snr_v.ravel()).overlap
        snr_u = snr_u + t * model.lam * model.m / model.n * q_v.reshape(snr_v.shape)
    overlap = input_u.evaluate_floats(snr_u.ravel()).overlap.reshape(snr_u.shape)
    step = model.epsilon * second_moment + (1 - model.epsilon) * overlap - q_u
    tolerance = 1e-9 * second_moment
    if (np.logical_or.accumulate(step < -tolerance, axis=1) & (step > tolerance)).any():
        raise Unsupported("two phases coexist, and a Gibbs chain stays in the one that it starts in")
