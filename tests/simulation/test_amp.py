from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from derive import SpikedWigner, bernoulli, finite, gaussian, rademacher, sparse_gaussian, two_point
from derive.formulas import pca as formulas
from derive.formulas.symbols import alpha, lam, rho
from derive.simulation import (
    amp,
    sample_covariance,
    sample_mixed,
    sample_tensor,
    sample_wigner,
    sample_wishart,
    simulate,
    spectral_start,
)

SKEWED = finite({-1: "1/2", 0: "1/5", 2: "3/10"})  # mean 1/10, second moment 17/10
MODELS = {
    "wigner": (partial(sample_wigner, two_point("1/4"), 2, 1000), "spectral"),
    "wigner, any moments": (partial(sample_wigner, SKEWED, 1, 1000), "spectral"),
    "wigner, from the mean": (partial(sample_wigner, bernoulli("3/10"), 4, 1000), "prior mean"),
    "wishart": (partial(sample_wishart, SKEWED, two_point("1/5"), 2, "1/2", 1200), "spectral"),
    "wishart, from the mean": (
        partial(sample_wishart, bernoulli("1/2"), rademacher, 1, 2, 600),
        "prior mean",
    ),
    "covariance": (partial(sample_covariance, sparse_gaussian("1/2"), 2, 2, 700), "spectral"),
    "mixed, each matrix below its threshold": (
        partial(sample_mixed, rademacher, gaussian, 1, 1, 1, 600),
        "spectral",
    ),
    "mixed, any moments": (partial(sample_mixed, SKEWED, two_point("1/5"), 1, "1/2", "1/2", 600), "spectral"),
    "mixed, from the mean": (partial(sample_mixed, bernoulli("1/2"), rademacher, 1, 1, 2, 500), "prior mean"),
    "tensor": (partial(sample_tensor, bernoulli("1/2"), 3, 16, 160), "prior mean"),
}


@pytest.mark.parametrize(("draw", "start"), MODELS.values(), ids=MODELS)
def test_every_iteration_follows_state_evolution(draw, start):
    simulation = simulate(draw, iterations=6, runs=16)
    assert (simulation.start, len(simulation.amp)) == (start, 7)
    for row in simulation.pca or {}, *simulation.amp:
        for measured, error, predicted in row.values():
            # Finite sizes add a bias, of order n^(-2/3) at the edge of the spectrum.
            assert measured == pytest.approx(predicted, abs=4 * error + 0.01)


def test_overlap_is_zero_below_threshold():
    simulation = simulate(partial(sample_wigner, rademacher, "1/2", 200), iterations=3)
    assert simulation.amp[-1] == {"overlap": (0, None, 0), "mse": (1, None, 1)}


def test_pca_predictions_match_formulas():
    at = {lam: 2, alpha: 3, rho: 1.7}
    wigner = simulate(partial(sample_wigner, SKEWED, 2, 20), iterations=0).pca
    covariance = simulate(partial(sample_covariance, SKEWED, 2, 3, 20), iterations=0).pca
    for comparison, formula in [
        (wigner["overlap"], formulas.wigner_overlap),
        (wigner["mse"], formulas.wigner_mse),
        (wigner["eigenvalue"], formulas.wigner_eigenvalue),
        (covariance["overlap_u"], formulas.covariance_overlap),
        (covariance["mse_u"], formulas.covariance_mse),
        (covariance["singular_value"], formulas.covariance_singular_value),
    ]:
        assert comparison.predicted == pytest.approx(float(formula.subs(at)))


def test_spectral_start_is_fixed_point_of_linear_amp():
    sample = sample_wigner(gaussian, 3, 1500)
    start = spectral_start(sample)
    assert start.iterate @ start.iterate / 1500 == pytest.approx(3 - 1)
    assert start.memory == pytest.approx(start.iterate / np.sqrt(3))
    assert next(amp(sample, start)) == pytest.approx(start.memory)


def test_spectral_sign_does_not_use_signal():
    for seed in range(8):
        sample = sample_wigner(two_point("1/4"), 3, 400, seed)
        assert spectral_start(replace(sample, signals=(np.zeros(400),))).iterate @ sample.signals[0] > 0


@pytest.mark.parametrize(
    ("change", "onsager", "norm"),
    [
        (lambda start: start, 1, pytest.approx(0.675, abs=0.03)),
        (lambda start: replace(start, memory=0 * start.memory), 1, pytest.approx(0.822, abs=0.03)),
        (lambda start: replace(start, iterate=3**0.5 * start.iterate, memory=0 * start.memory), 1,
         pytest.approx(0.904, abs=0.04)),
        (lambda start: start, 0, pytest.approx(0.822, abs=0.03)),
    ],
    ids=["right", "no memory", "as printed", "no Onsager term"],
)  # fmt: skip
def test_section_3_2_1_can_be_run_as_printed(change, onsager, norm):
    norms = []
    for seed in range(12):
        sample = sample_wigner(two_point("1/4"), 2, 1000, seed)
        overlaps = SpikedWigner(two_point("1/4")).state_evolution(2, 1)
        _, second = amp(sample, change(spectral_start(sample)), onsager=onsager, overlaps=overlaps)
        norms.append(second @ second / 1000)
    assert np.mean(norms) == norm
