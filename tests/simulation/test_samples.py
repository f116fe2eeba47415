from fractions import Fraction
from functools import reduce
from itertools import combinations

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from derive import (
    AnyPrior,
    Density,
    InputError,
    Mixture,
    gaussian,
    rademacher,
    two_point,
    uniform,
)
from derive.scalar_channel.channel import ScalarChannel
from derive.simulation import (
    DiscretizedPrior,
    compute_tensor_error,
    sample_covariance,
    sample_tensor,
    sample_wigner,
    sample_wishart,
)

x = sympy.Symbol("x", real=True)


def test_wigner_matrix_is_spike_plus_symmetric_unit_noise():
    n = 1500  # more than one block
    sample = sample_wigner(two_point("1/4"), 900, n)
    [signal] = sample.signals
    assert np.array_equal(sample.matrix, sample.matrix.T)
    assert not sample.matrix.diagonal().any()
    noise = (sample.matrix - np.sqrt(900 / n) * np.outer(signal, signal))[np.triu_indices(n, 1)]
    assert (noise.mean(), noise.var()) == pytest.approx((0, 1), abs=0.005)


def test_columns_have_spiked_covariance():
    sample = sample_covariance(rademacher, 3, 50_000, 4)
    u, y = sample.signals[0], sample.matrix
    assert y.shape == (4, 200_000)
    assert y @ y.T / y.shape[1] == pytest.approx(np.eye(4) + 3 / 4 * np.outer(u, u), abs=0.02)


@pytest.mark.parametrize(("n", "alpha"), [(2, 1), (60, "1/2"), (60, 3)])
def test_leading_vectors_match_full_svd(n, alpha):
    sample = sample_wishart(rademacher, gaussian, 2, alpha, n)
    left, values, right = np.linalg.svd(sample.matrix / np.sqrt(n))
    value, (u, v) = sample.leading_eigenpair
    assert (value, (u @ left[:, 0]) * (v @ right[0])) == pytest.approx((values[0], 1), rel=1e-4)


def test_seed_determines_sample_without_global_state():
    before = np.random.get_state()[1].copy()
    first, again, other = (sample_wigner(gaussian, 2, 50, seed) for seed in (7, 7, 8))
    assert np.array_equal(first.leading_eigenpair[1], again.leading_eigenpair[1])
    assert not np.array_equal(first.matrix, other.matrix)
    assert np.array_equal(before, np.random.get_state()[1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((gaussian, 1, 1, 10**5), "limit of 400,000,000 entries"),
        ((gaussian, 1, 1, 1), "n must be"),
        ((gaussian, 1, 0, 100), "alpha n must be"),
        ((gaussian, -1, 1, 100), "lambda must be"),
        ((gaussian, 1e9, 1, 100), "exceeds the limit"),
        ((gaussian, 1, 1, 100, -1), "seed"),
        ((AnyPrior(), 1, 1, 100), "prior"),
    ],
)
def test_invalid_input_raises(arguments, message):
    with pytest.raises(InputError, match=message):
        sample_covariance(*arguments)


@given(
    st.integers(2, 3),
    st.sampled_from([0, 1e-12, 1e-3, 1, 30]),
    st.sampled_from([-1, 0, 1]),
    st.integers(0, 99),
)
def test_tensor_error_matches_exact_sum_over_entries(order, noise, factor, seed):
    rng = np.random.default_rng(seed)
    signals = [rng.normal(size=size) for size in (2, 3, 4)[:order]]
    estimates = [factor * signal + noise * rng.normal(size=len(signal)) for signal in signals]
    signal_tensor, estimate_tensor = (
        reduce(np.multiply.outer, [np.array([Fraction(entry) for entry in vector]) for vector in vectors])
        for vectors in (signals, estimates)
    )
    expected = float(np.mean((signal_tensor - estimate_tensor) ** 2))
    assert compute_tensor_error(signals, estimates) == pytest.approx(expected, rel=1e-10, abs=0)


@pytest.mark.parametrize("order", [2, 3, 4])
def test_packed_tensor_matches_explicit_sum(order):
    n, snr = 9, 10**8
    sample = sample_tensor(rademacher, order, snr, n)
    index_sets = sorted(combinations(range(n), order), key=lambda indices: indices[::-1])
    scale = np.sqrt(float(sympy.factorial(order - 1)) / n ** (order - 1))
    spike = [np.sqrt(snr) * scale * sample.signals[0][list(indices)].prod() for indices in index_sets]
    assert sample.entries == pytest.approx(spike, abs=5)
    vector, expected = np.random.default_rng(0).normal(size=n), np.zeros(n)
    for indices, entry in zip(index_sets, sample.entries, strict=True):
        expected[list(indices)] += scale * entry * vector[list(indices)].prod() / vector[list(indices)]
    assert sample.contract(vector) == pytest.approx(expected, rel=1e-5)


def assert_posterior_matches_channel(prior, snr, size):
    rng, distribution = np.random.default_rng(1), DiscretizedPrior(prior)
    signal = distribution.draw_entries(size, rng)
    posterior = distribution.compute_posterior(snr * signal + np.sqrt(snr) * rng.standard_normal(size), snr)
    exact = ScalarChannel(prior).at([snr])
    pairs = ((signal - posterior.mean) ** 2, exact.mmse), (posterior.variance, exact.mmse)
    for values, limit in (*pairs, (posterior.log_partition, exact.psi)):
        assert values.mean() == pytest.approx(limit[0], abs=5 * values.std() / np.sqrt(size) + 1e-4)


@settings(max_examples=20)
@given(
    st.lists(st.tuples(st.integers(1, 5), st.integers(-2, 2), st.integers(0, 2)), min_size=1, max_size=4),
    st.sampled_from([0.0, 0.3, 2.0]),
)
def test_mixture_posterior_matches_channel(rows, snr):
    total = sum(weight for weight, _, _ in rows)
    prior = Mixture((sympy.Rational(weight, total), mean, variance) for weight, mean, variance in rows)
    assert_posterior_matches_channel(prior, snr, 20_000)


@pytest.mark.parametrize("prior", [uniform(-1, 2), Density(sympy.exp(-x), x, 0)], ids=str)
def test_density_posterior_matches_channel(prior):
    assert_posterior_matches_channel(prior, 2.0, 5000)
