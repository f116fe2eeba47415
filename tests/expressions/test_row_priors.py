"""Moments and symmetries of priors on rows, against sums over their atoms."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Integer

from derive import AnyPrior, AnyRowPrior, bernoulli, finite, gaussian, iid, one_hot, size

k = size("k")


@settings(max_examples=30)
@given(
    prior=st.sampled_from([one_hot(k), iid(finite({-1: "1/4", 2: "3/4"}), k), iid(bernoulli("1/3"), k)]),
    powers=st.lists(st.integers(0, 3), min_size=1, max_size=3),
)
def test_joint_moment_at_symbolic_length_is_sum_over_atoms(prior, powers):
    length = {k: Integer(len(powers))}
    atoms = prior.xreplace(length).atoms_with_weights
    expected = sum(weight * math.prod(map(pow, row, powers, strict=True)) for weight, row in atoms)
    by_column = dict(enumerate(powers, 1))
    assert prior.joint_moment(by_column).xreplace(length) == expected
    assert finite({row: weight for weight, row in atoms}).joint_moment(by_column) == expected


@pytest.mark.parametrize(
    ("rows", "is_exchangeable", "is_symmetric"),
    [
        ([(1, 0), (0, 1)], True, False),
        ([(1, 0), (0, 2)], False, False),
        ([(1, 2), (-1, -2)], False, True),
        ([(1, 2, 3), (2, 3, 1), (3, 1, 2)], False, False),
    ],
)
def test_symmetries_of_finite_rows(rows, is_exchangeable, is_symmetric):
    prior = finite(dict.fromkeys(rows, f"1/{len(rows)}"))
    assert (prior.is_exchangeable, prior.is_symmetric) == (is_exchangeable, is_symmetric)


def test_open_moments_stay_open():
    assert AnyRowPrior("P", k).joint_moment({1: 1}) is None
    assert AnyRowPrior("P", k, symmetric=True).joint_moment({1: 1, 2: 1}) is None
    assert iid(AnyPrior(mean=0), k).joint_moment({1: 1, 2: 4}) == 0
    assert finite({(1, 0): "1/2", (0, 2): "1/2"}).moment(1) is None
    assert iid(gaussian, k).moment(4) == 3
