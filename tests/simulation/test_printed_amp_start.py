"""What the erratum on the start of AMP says of Theorem 3.2.1, with the denoisers exactly as in (3.2.3)."""

from dataclasses import replace

import numpy as np
import pytest

from derive import SpikedWigner, two_point
from derive.simulation import amp, sample_wigner, spectral_start

PRIOR, SNR = two_point("1/4"), 2
Q = SpikedWigner(PRIOR).state_evolution(SNR, 2)


@pytest.fixture(scope="module")
def samples():
    return [sample_wigner(PRIOR, SNR, 1200, seed) for seed in range(8)]


def compute_squared_norms(samples, scale=1.0, memory=1.0):
    rows = []
    for sample in samples:
        start = spectral_start(sample)
        start = replace(start, iterate=scale * start.iterate, memory=memory * start.memory)
        rows.append([x @ x / sample.n for x in amp(sample, start, overlaps=Q[:2])])
    return np.mean(rows, axis=0)


def test_corrected_start_follows_state_evolution_one_step_ahead(samples):
    assert compute_squared_norms(samples) == pytest.approx(Q[1:], abs=0.035)


def test_printed_start_violates_state_evolution(samples):
    assert compute_squared_norms(samples, scale=np.sqrt(SNR + 1))[0] > Q[1] + 0.2


def test_start_without_memory_violates_state_evolution(samples):
    assert compute_squared_norms(samples, memory=0)[1] > Q[2] + 0.1
