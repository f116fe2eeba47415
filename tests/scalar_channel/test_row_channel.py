import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rank_k_baselines import integrate_gauss_hermite, sample_one_hot
from scalar_channel_strategies import is_accurate
from sympy import Rational

from derive import InputError, PrecisionError, ScalarChannel, parse_prior, rademacher, sparse_gaussian
from derive.priors import finite, iid, one_hot
from derive.scalar_channel.input_distribution import ChannelFunctions
from derive.scalar_channel.result_display import format_matrix


def assert_same_channel(actual, expected, tolerance):
    for name in ChannelFunctions._fields:
        values, reference = (np.array(getattr(channel, name), float) for channel in (actual, expected))
        assert np.abs(values - reference).max() <= tolerance * np.abs(reference).max(), name


def test_one_hot_matches_gauss_hermite_quadrature():
    values = ScalarChannel(one_hot(3)).at(1)
    psi, overlap, psi_second = integrate_gauss_hermite(np.eye(3), [1 / 3] * 3, np.eye(3), 32)
    assert [float(values.psi), float(values.psi_second)] == pytest.approx([psi, psi_second], rel=1e-8)
    assert values.overlap.astype(float) == pytest.approx(overlap, rel=1e-8)
    assert float(values.mmse) == pytest.approx(1 - np.trace(overlap), rel=1e-8)


def test_one_hot_with_100_classes_matches_sampling():
    values = ScalarChannel(one_hot(100)).at(9)
    means, errors = sample_one_hot(100, 9, 20_000)
    assert (np.abs([float(values.psi), float(values.mmse)] - means) < 4 * errors).all()


@pytest.mark.parametrize("snr", [1e-12, 0.01, 1.9, 2, 40, 900])
def test_one_hot_in_float64_matches_ball_arithmetic(snr):
    channel = ScalarChannel(one_hot(7))
    assert_same_channel(channel.at([snr]), channel.at(snr, 14), 1e-12)


def test_one_hot_digits_agree_across_the_switch_to_pairs_of_classes():
    channel = ScalarChannel(one_hot(5))
    assert is_accurate(channel.at(250, 2).mmse, channel.at(250, 10).mmse, 4)
    assert is_accurate(channel.at(3, 25).psi, channel.at(3, 40).psi, 25)


def test_two_classes_are_a_rademacher_channel():
    values, expected = ScalarChannel(one_hot(2)).at(6, 30), ScalarChannel(rademacher).at(3, 30)
    assert is_accurate(values.mutual_information, expected.mutual_information, 30)
    assert is_accurate(values.mmse, mpmath.ldexp(expected.mmse, -1), 30)


@settings(max_examples=15)
@given(
    st.dictionaries(st.tuples(*[st.integers(-4, 4)] * 2), st.integers(1, 20), min_size=2, max_size=5),
    st.lists(st.integers(-3, 3), min_size=4, max_size=4),
)
def test_atoms_at_a_matrix_snr_match_gauss_hermite_quadrature(counts, factor):
    weights = [Rational(count, sum(counts.values())) for count in counts.values()]
    root = np.reshape(factor, (2, 2)) / 16
    snr = root @ root.T
    values = ScalarChannel(finite(dict(zip(counts, weights, strict=True)))).at_matrix(snr, 8)
    psi, overlap, _ = integrate_gauss_hermite(list(counts), weights, snr, 90)
    assert float(values.psi) == pytest.approx(psi, rel=1e-7, abs=1e-13)
    assert values.overlap.astype(float) == pytest.approx(overlap, abs=1e-7 * np.abs(overlap).max() + 1e-13)


@pytest.mark.parametrize(
    ("prior", "snr"),
    [
        ("one_hot(4)", 2),
        ("one_hot(3)", 60),
        ("iid(0.7 delta(0) + 0.3 N(1, 4), 2)", 3),
        ("iid(N(1, 2), 5)", 3),
    ],
)
def test_lattice_matches_the_reduction_by_symmetry(prior, snr):
    channel = ScalarChannel(parse_prior(prior))
    assert_same_channel(channel.at_matrix(snr * np.eye(int(channel.prior.dimension))), channel.at(snr), 1e-10)


def test_sweep_stacks_the_overlap_matrices():
    for prior in iid(sparse_gaussian("1/4"), 2), finite({(1, 0): "1/2", (0, 2): "1/2"}):
        values = ScalarChannel(prior).at([0, 1, 2])
        assert values.overlap.shape == (3, 2, 2)
        assert values.overlap[2] == pytest.approx(ScalarChannel(prior).at(2).overlap.astype(float), rel=1e-6)


def test_matrix_entries_end_at_one_decimal_place():
    assert format_matrix(np.array([[1.23456, -0.0123456], [1e-9, 0.5]]), 4) == [
        ["1.235", "-0.012"],
        ["0", "0.500"],
    ]


def test_unreachable_digits_are_refused():
    channel = ScalarChannel(finite({(1, 0): "1/2", (0, 2): "1/4", (1, 1): "1/4"}))
    with pytest.raises(PrecisionError, match="at most 12 digits"):
        channel.at(1, 13)
    with pytest.raises(PrecisionError, match="too large"):
        channel.at(10**6)
    with pytest.raises(PrecisionError, match="fewer digits"):
        ScalarChannel(one_hot(5)).at(1, 1000)


@pytest.mark.parametrize(
    ("snr", "message"),
    [([[1, 2], [2, 1]], "semi-definite"), ([[1, 0], [1, 1]], "symmetric"), ([1, 2], "2 by 2")],
)
def test_invalid_matrix_snr_is_rejected(snr, message):
    with pytest.raises(InputError, match=message):
        ScalarChannel(one_hot(2)).at_matrix(snr)
