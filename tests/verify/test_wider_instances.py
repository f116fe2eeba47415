"""The instances on which claims about the wider models are measured, and their witnesses."""

import pytest
from verdict_helpers import get_finding

from derive import parse, parse_prior
from derive.verify.comparator import NumericComparator
from derive.verify.instance_selection import generate_extra_instances
from derive.verify.monte_carlo_screening import screen_inequality

PLAIN = "signal x[n]\nsize m\nnoise Z\n"
BLOCK_MODEL = (
    "signal x[n] ~ rademacher\nparam d in (0, 1)\nobserve G[i,j] ~ bernoulli((1 + d X[i] X[j])/2) for i < j\n"
)
BINARY_COUPLINGS = (
    "spins s[n] ~ rademacher\nnoise J ~ rademacher\nhamiltonian 3/sqrt(n) sum(i<j, J[i,j] s[i] s[j])\n"
)


def build_comparator(model, statement):
    [link] = parse(f"{model}check {statement}").claims[0].statements[0].links
    return NumericComparator([link.left, link.right]), (link.left, link.right)


def list_extra_sizes(model, statement):
    instances = generate_extra_instances(*build_comparator(model, statement), [])
    return [{str(symbol): value for symbol, value in instance.sizes} for instance in instances]


@pytest.mark.parametrize(
    ("model", "statement", "expected"),
    [
        (PLAIN, "E[sum(i != j, X[i] X[j])] = 0", {"n": 2}),
        (PLAIN, "E[X[2] X[n]] = 0", {"n": 3}),
        (PLAIN, "diff(sum(i, X[i] Z[i]), Z[3]) = 0", {"n": 3}),
        ("signal x[n,k]\n", "E[X[1,1]] = 0", {"k": 2, "n": 1}),
    ],
)
def test_base_sizes_keep_sites_distinct(model, statement, expected):
    sizes = build_comparator(model, statement)[0].space.base_sizes
    assert {str(symbol): value for symbol, value in sizes.items()} == expected


def test_two_sizes_are_unequal_in_both_directions():
    sizes = list_extra_sizes(PLAIN, "E[X[3]] = m")
    assert {(each["m"] > each["n"]) - (each["m"] < each["n"]) for each in sizes} == {-1, 1}


def test_last_site_is_measured_where_it_is_a_numbered_site():
    assert {"n": 1} in list_extra_sizes(PLAIN, "E[X[1] X[n]] = 0")


def test_free_index_is_measured_between_other_sites():
    assert {"n": 3, "i": 2} in list_extra_sizes(PLAIN, "sum(j for j < i, X[j]) = 0 for i")


def test_witness_lists_distinct_array_entries_and_no_auxiliary_symbol():
    witness = get_finding("param D[n,n]\n", "sum(i<j, D[i,j]) = sum(i<j, D[j,i])").witness
    assert witness.parameters.keys() == {"D[1,2]", "D[2,1]"}
    assert (witness.left, witness.right) == (witness.parameters["D[1,2]"], witness.parameters["D[2,1]"])


def test_witness_prints_the_law_of_a_row():
    witness = get_finding("signal x[n,k]\n", "E[X[1,1] X[1,2]] = 0").witness
    law = parse_prior(witness.priors["P_x"])
    assert law.dimension == int(witness.sizes["k"])
    assert float(witness.left) == pytest.approx(float(law.joint_moment({1: 1, 2: 1})))


@pytest.mark.parametrize(
    ("model", "statement"),
    [
        ("signal x[n,k] ~ one_hot(k)\n", "E[exp(X[1,1])] <= 1 + 2/k"),
        ("signal x[n] ~ bernoulli(1/(n + 1))\n", "E[exp(X[1])] <= 1 + 2/n"),
    ],
)
@pytest.mark.usefixtures("without_prover")
def test_law_that_depends_on_a_size_is_not_frozen_at_large_sizes(model, statement):
    assert get_finding(model, statement).verdict == "evidence"


@pytest.mark.parametrize(
    ("model", "false", "true"),
    [
        (BLOCK_MODEL, "4/n >= E<(x.X)^2>", "2 >= E<(x.X)^2>"),
        (BINARY_COUPLINGS, "3/n >= E<(s1.s2)^2>", "2 >= E<(s1.s2)^2>"),
    ],
)
def test_screening_samples_finite_disorder(model, false, true):
    assert "n = " in screen_inequality(*build_comparator(model, false)).reason
    assert screen_inequality(*build_comparator(model, true)) is None
