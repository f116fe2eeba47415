"""Proofs of random equalities in models with finite disorder, against enumeration."""

from functools import cache
from itertools import combinations, product
from math import exp, prod

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Mul, Rational

from derive.calculus import Comparison
from derive.expressions import E, Model, Noise, Observation, Signal, indices, size, total
from derive.priors import bernoulli, finite

SITES = (1, 2, 3)
PAIRS = tuple(combinations(SITES, 2))
PRIOR = {-1: Rational(1, 3), 2: Rational(2, 3)}
COUPLING_LAW = {0: Rational(1, 4), 1: Rational(3, 4)}

n = size("n")
i, j = indices("i j", n)
signal = Signal("x", n, finite(PRIOR))
X, x1, x2 = copies = signal.copies(2)
J = Noise("J", finite(COUPLING_LAW))


def get_symmetric_weight(first, second):
    return (3 + first * second) / 9


def get_asymmetric_weight(first, second):
    return (2 + first) / 6


def build_model(get_weight):
    """Return the model and its disorder: edges with this weight, or for None, random couplings."""
    if get_weight is None:
        return Model(signal, total(i < j, J[i, j] * x1[i] * x1[j]) / 3), J
    edges = Observation("G", (i, j), bernoulli(get_weight(X[i], X[j])), over=i < j)
    return Model(signal, edges), edges


@cache
def enumerate_disorder(get_weight):
    """List (probability, X, entries, posterior) at n = 3, with no code of the product."""
    vectors = [dict(zip(SITES, values, strict=True)) for values in product(PRIOR, repeat=len(SITES))]
    cases = []
    for values in product((0, 1), repeat=len(PAIRS)):
        entries = dict(zip(PAIRS, values, strict=True))
        joint, weights = [], []
        for vector in vectors:
            prior = prod(float(PRIOR[value]) for value in vector.values())
            if get_weight is None:
                joint.append(prior * prod(float(COUPLING_LAW[value]) for value in values))
                weights.append(
                    prior * exp(sum(g * vector[a] * vector[b] for (a, b), g in entries.items()) / 3)
                )
            else:
                chances = {pair: get_weight(vector[pair[0]], vector[pair[1]]) for pair in PAIRS}
                joint.append(prior * prod(chances[p] if entries[p] else 1 - chances[p] for p in PAIRS))
                weights.append(joint[-1])
        posterior = [(weight / sum(weights), vector) for weight, vector in zip(weights, vectors, strict=True)]
        cases += [(mass, vector, entries, posterior) for mass, vector in zip(joint, vectors, strict=True)]
    return cases


def enumerate_average(get_weight, pairs, site_lists):
    planted_sites, *replicas = site_lists
    return sum(
        mass
        * prod(entries[pair] for pair in pairs)
        * prod(planted[site] for site in planted_sites)
        * prod(sum(w * prod(x[site] for site in sites) for w, x in posterior) for sites in replicas)
        for mass, planted, entries, posterior in enumerate_disorder(get_weight)
    )


def build_average(get_weight, pairs, site_lists):
    model, disorder = build_model(get_weight)
    spins = (copy[site] for copy, sites in zip(copies, site_lists, strict=True) for site in sites)
    return E(Mul(*(disorder[pair] for pair in pairs)) * model.bracket(Mul(*spins)))


@pytest.mark.parametrize("get_weight", [get_symmetric_weight, get_asymmetric_weight, None])
@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    pairs=st.lists(st.sampled_from(PAIRS), max_size=2, unique=True),
    site_lists=st.tuples(*[st.lists(st.sampled_from(SITES), max_size=2, unique=True)] * 3),
    images=st.permutations(SITES),
    copy_order=st.permutations(range(3)),
)
def test_permuted_average_is_proved_equal_exactly_if_the_model_has_that_symmetry(
    get_weight, pairs, site_lists, images, copy_order
):
    moved_pairs = [tuple(sorted(images[site - 1] for site in pair)) for pair in pairs]
    moved_sites = [[images[site - 1] for site in site_lists[copy]] for copy in copy_order]
    sides = (pairs, site_lists), (moved_pairs, moved_sites)
    if Comparison(*(build_average(get_weight, *side) for side in sides)).proof:
        left, right = (enumerate_average(get_weight, *side) for side in sides)
        assert left == pytest.approx(right, rel=1e-12, abs=1e-12)
    else:
        assert get_weight is not get_symmetric_weight, "Nishimori and exchangeability give this equality"
