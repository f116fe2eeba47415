"""Thresholds of very sparse and of rescaled priors."""

from fractions import Fraction

import baselines
import mpmath
import numpy as np
import pytest
import sympy
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scalar_channel_strategies import is_accurate

from derive.asymptotics import SpikedCovariance, SpikedWigner, SpikedWishart, phase_diagram
from derive.priors import Mixture, bernoulli, finite, gaussian, rademacher, sparse_gaussian, two_point

FIRST_ORDER_KINDS = ["dynamic", "information", "jump", "instability", "algorithmic"]


def create_sparse_rademacher(density):
    atom = 1 / sympy.sqrt(density)
    return finite({0: 1 - density, atom: density / 2, -atom: density / 2})


def rescale_prior(prior, scale):
    return Mixture((weight, mean * scale, variance * scale**2) for weight, mean, variance in prior.components)


def get_kinds(thresholds):
    return [kind for kind, _ in thresholds]


FAMILIES = [sparse_gaussian, two_point, bernoulli, create_sparse_rademacher]
THRESHOLD_FINDERS = {
    "wigner": lambda prior, digits: SpikedWigner(prior).thresholds(digits=digits),
    "tensor": lambda prior, digits: SpikedWigner(prior, 3).thresholds(digits=digits),
    "covariance": lambda prior, digits: SpikedCovariance(prior).thresholds(lam=1, digits=digits),
    "sparse V": lambda prior, digits: SpikedWishart(rademacher, prior).thresholds(lam=1, digits=digits),
    "mixed": lambda prior, digits: SpikedWishart(prior, gaussian).thresholds("1e-30", 1, digits=digits),
}


@settings(max_examples=6)
@given(
    st.sampled_from(FAMILIES),
    st.integers(2, 12),
    st.sampled_from([-6, 0, 6]),
    st.sampled_from(list(THRESHOLD_FINDERS)),
    st.integers(1, 6),
)
@example(sparse_gaussian, 4, 0, "wigner", 1)
@example(sparse_gaussian, 9, 0, "sparse V", 3)
def test_thresholds_are_independent_of_requested_digits(family, sparsity, log_scale, model, digits):
    prior = rescale_prior(family(sympy.Rational(1, 10**sparsity)), sympy.Integer(10) ** log_scale)
    coarse, fine = (THRESHOLD_FINDERS[model](prior, count) for count in (digits, digits + 12))
    assert get_kinds(coarse) == get_kinds(fine)
    assert all(
        is_accurate(first.value, second.value, digits) for first, second in zip(coarse, fine, strict=True)
    )


def test_sparse_rademacher_jump_has_zero_free_energy_by_independent_quadrature():
    density = Fraction(1, 10**10)
    model = SpikedWigner(create_sparse_rademacher(sympy.Rational(density)))
    thresholds = model.thresholds(digits=12)
    assert get_kinds(thresholds) == FIRST_ORDER_KINDS
    [jump] = thresholds.values("jump")
    q = model.solve(jump, digits=14).fixed_points[-1].q
    components = [(1 - density, 0, 0), (density / 2, 10**5, 0), (density / 2, -(10**5), 0)]
    assert is_accurate(1 - baselines.mmse_mpmath(components, jump * q, 15), q, 11)
    assert is_accurate(baselines.psi_mpmath(components, jump * q, 15), jump * q**2 / 4, 11)


def test_very_sparse_bernoulli_matches_algorithmic_asymptote():
    """As p tends to 0, state evolution becomes q = p^2 exp(lambda q), which has a root up to 1/(e p^2)."""
    [algorithmic] = SpikedWigner(bernoulli("1e-30")).thresholds(digits=8).values("algorithmic")
    assert is_accurate(algorithmic, 1e60 / mpmath.e, 8)


def test_scan_covers_v_much_sparser_than_u():
    sparse = two_point("1e-32")
    actual, expected = (
        SpikedWishart(*priors).thresholds(alpha=1, digits=3)
        for priors in [(gaussian, sparse), (sparse, gaussian)]
    )
    assert get_kinds(actual) == get_kinds(expected) == FIRST_ORDER_KINDS
    assert all(
        is_accurate(first.value, second.value, 3) for first, second in zip(actual, expected, strict=True)
    )


def test_phase_diagram_resolves_transitions_below_float64_noise():
    tricritical = 0.5 - 0.5 / np.sqrt(3)
    diagram = phase_diagram(two_point, [tricritical - 1e-9, tricritical + 1e-9, 0.4])
    assert [len(thresholds) for thresholds in diagram.thresholds] == [5, 2, 2]
    information = phase_diagram(sparse_gaussian, [1e-6, 0.5]).information
    assert information == pytest.approx([3.06583141669952747e-5, 1], rel=1e-10, abs=0)
