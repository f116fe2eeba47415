"""Gibbs sampling, against posteriors that are summed or integrated exactly."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Rational, exp, log

from derive import E, check, claim, overlap, tends_to
from derive.errors import InputError, Unsupported
from derive.formulas import adaptive, cavity, contextual, pinning, scalar, theorems, wigner, wishart
from derive.formulas.symbols import alpha, gamma, lam, m, n, t
from derive.numeric.instances import Instance
from derive.numeric.sampling import SampledProgram
from derive.priors import Mixture, finite, rademacher, two_point, uniform
from derive.quantities import posterior, proof_steps, solved
from derive.simulation import free_energy
from derive.simulation.gibbs import GibbsChains, PlantedModel

SKEWED = finite({"-1/2": "2/5", "3/2": "3/5"})
OTHER = finite({"-1/4": "1/4", 1: "3/4"})
HALF, QUARTER, RUNS = Rational(1, 2), Rational(1, 4), 400
X, x = wigner.signal(SKEWED).copies()
uU, vV = adaptive.overlaps(SKEWED, OTHER)
wishart_model = wishart.model(SKEWED, OTHER)
side_model = wishart.interpolation(SKEWED, OTHER, 1, 2).at({t: HALF, alpha: 1})
side_arguments = SKEWED, OTHER, HALF, Rational(2, 3), 3, RUNS
wishart_arguments = SKEWED, OTHER, 2, Rational(2, 3), 3, RUNS


def measure_runs(quantity):
    """The mean and its standard error."""
    routine = quantity.routine
    runs = np.array(routine.function(*routine.settings, *quantity.arguments))
    return runs.mean(), runs.std(ddof=1) / len(runs) ** 0.5


def enumerate_posterior(expression):
    """The mean and its standard error at n = 3 and m = 2, with every posterior summed exactly."""
    expression = expression.subs({lam: 2, gamma: 1, pinning.epsilon: QUARTER})
    [estimate] = SampledProgram([expression], Instance(((n, 3), (m, 2))), 60_000).compute_estimates()
    return estimate.value, estimate.standard_error


@pytest.mark.parametrize(
    ("quantity", "expression"),
    [
        (posterior.wigner_free_energy(SKEWED, 2, 3, RUNS), wigner.free_energy_for(SKEWED)),
        (posterior.wigner_free_energy(SKEWED, 2, 3, RUNS, epsilon=QUARTER), pinning.free_energy_for(SKEWED)),
        (posterior.wigner_mmse(SKEWED, 2, 3, RUNS), wigner.finite_mmse_for(SKEWED)),
        (posterior.wigner_overlap(2, SKEWED, 2, 3, RUNS), wigner.model(SKEWED).E(overlap(x, X) ** 2)),
        (posterior.wishart_free_energy(*wishart_arguments), wishart.free_energy_for(SKEWED, OTHER)),
        (
            posterior.wishart_free_energy(*wishart_arguments, gamma=1),
            contextual.free_energy_for(SKEWED, OTHER),
        ),
        (posterior.wishart_free_energy(*side_arguments, side_u=1, side_v=2), E(side_model.log_z) / n),
        (posterior.wishart_mmse("uv", *wishart_arguments), wishart.finite_mmse_for(SKEWED, OTHER)),
        (posterior.wishart_mmse("u", *wishart_arguments), theorems.factor_mmse(wishart_model)),
        (posterior.wishart_mmse("v", *wishart_arguments), theorems.factor_mmse(wishart_model, 1)),
        (posterior.wishart_mmse("u", *wishart_arguments, gamma=1), contextual.finite_mmse_for(SKEWED, OTHER)),
        (posterior.wishart_overlap(1, 1, *wishart_arguments), wishart_model.E(uU * vV)),
    ],
    ids=lambda value: getattr(getattr(value, "routine", None), "name", ""),
)
def test_sampled_quantity_matches_enumeration(quantity, expression):
    (actual, error), (expected, expected_error) = measure_runs(quantity), enumerate_posterior(expression)
    assert abs(actual - expected) < 4 * np.hypot(error, expected_error) < 0.12 * expected


def test_cavity_terms_match_enumeration(monkeypatch):
    monkeypatch.setattr(proof_steps, "DEFAULT_RUNS", 50)
    system = cavity.Cavity.of_wigner(SKEWED)
    expressions = E(log(system.U)), E(log(system.bracket(exp(cavity.y(system.X, system.x1)))))
    for term, expression in zip(proof_steps.cavity_terms(SKEWED, HALF, QUARTER, 3), expressions, strict=True):
        (actual, error), (expected, expected_error) = (
            measure_runs(term),
            enumerate_posterior(expression.subs(lam, HALF)),
        )
        assert abs(actual - expected) < 4 * np.hypot(error, expected_error) < 0.2 * expected


def test_path_end_is_overlap_of_scalar_channel_if_v_is_known():
    """With V = 1 and r = 1, U is observed at snr alpha at every time."""
    mean, error = measure_runs(proof_steps.adaptive_path_end(SKEWED, finite({1: 1}), HALF, 1, 40))
    assert abs(mean - float(scalar.overlap(SKEWED, HALF).evalf(6))) < 4 * error < 0.03


def test_gaussian_components_give_overlap_of_scalar_channel():
    prior = Mixture([("1/3", -1, 0), ("2/3", 1, 2)])
    mean, error = measure_runs(posterior.wishart_overlap(1, 0, prior, finite({1: 1}), 3, 1, 40))
    assert abs(mean - float(solved.channel("overlap", prior, 3).evalf(6))) < 4 * error < 0.04


def test_chains_from_signal_and_from_prior_agree_above_continuous_threshold():
    model, strengths = PlantedModel(rademacher, 100, gamma=3.0), np.ones((8, 16), np.float32)
    squared_overlaps = []
    for is_planted in (True, False):
        chains = GibbsChains(model, strengths, np.random.default_rng(0))
        if not is_planted:
            chains.states[0][:] = np.random.default_rng(1).choice([-1, 1], chains.states[0].shape)
        for _ in range(40):
            chains.run_sweep()
        squared_overlaps.append(((chains.states[0] * chains.signals[0]).mean(axis=0) ** 2).mean())
    assert squared_overlaps[0] == pytest.approx(squared_overlaps[1], rel=0.06)


def test_hard_phase_is_refused():
    prior = two_point("1/20")
    for quantity in posterior.wigner_mmse(prior, "0.7"), posterior.wigner_free_energy(prior, 2):
        result = check(claim("c", tends_to(quantity, 1, n, along=[20, 30, 40])))
        assert result.verdict == "undecided"
        assert "two phases coexist" in result.reason


def test_chains_that_have_not_mixed_are_refused(monkeypatch):
    monkeypatch.setattr(free_energy, "SWEEP_COUNTS", (4,))
    with pytest.raises(Unsupported, match="have not mixed after 4 sweeps"):
        free_energy.sample_posterior(PlantedModel(rademacher, 100, gamma=1.0), 16, seed=0)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(2, 40), st.floats(0, 3), st.floats(0, 3), st.sampled_from([0.0, 0.5, 1.0]))
def test_sweep_keeps_signals_support_and_revealed_entries(size, snr, second_snr, epsilon):
    model = PlantedModel(SKEWED, size, OTHER, 5, snr, second_snr, epsilon=epsilon)
    chains = GibbsChains(model, np.ones((2, 3), np.float32), np.random.default_rng(0))
    signals = [signal.copy() for signal in chains.signals]
    chains.run_sweep()
    assert all((before == after).all() for before, after in zip(signals, chains.signals, strict=True))
    assert set(np.unique(chains.states[0])) <= {-0.5, 1.5}
    assert epsilon < 1 or (chains.states[0] == signals[0]).all()


@pytest.mark.parametrize(
    ("measure", "message"),
    [
        (lambda: measure_runs(posterior.wigner_mmse(uniform(0, 1), 1, 4)), "atoms and Gaussians"),
        (lambda: measure_runs(posterior.wigner_mmse(SKEWED, 1, 10**5)), "exceeds the limit"),
        (lambda: measure_runs(posterior.wigner_overlap(1, SKEWED, 1, 4, epsilon=2)), "at most 1"),
        (lambda: measure_runs(proof_steps.cavity_terms(uniform(0, 1), 1, 0, 4)[0]), "prior of atoms"),
        (lambda: posterior.wishart_mmse("w"), "uv, u, v"),
        (lambda: posterior.wishart_mmse(beta=1), "not beta"),
        (lambda: posterior.wigner_overlap(-1), "non-negative integer"),
    ],
)
def test_invalid_input_raises(measure, message):
    with pytest.raises(InputError, match=message):
        measure()
