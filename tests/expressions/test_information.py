"""Entropies and divergences, against values computed by hand or by enumeration."""

import math
from itertools import product

import pytest
from sympy import Rational

from derive.errors import InputError
from derive.expressions import E, Model, Signal, indices
from derive.expressions import information as info
from derive.formulas import pinning
from derive.formulas.symbols import P_X, n
from derive.numeric import evaluate
from derive.priors import finite, gaussian

WEIGHTS = {-1: Rational(1, 5), 0: Rational(1, 2), 2: Rational(3, 10)}
PRIOR = finite(WEIGHTS)
SIGNAL = Signal("x", 2, PRIOR)
X, x = SIGNAL.copies()
(i,) = indices("i", 2)
COUPLED = Model(SIGNAL, x[1] * x[2] / 2)
ENTROPY = -sum(float(w) * math.log(w) for w in WEIGHTS.values())


def value(expr):
    return pytest.approx(float(evaluate(expr, 15)), rel=1e-12)


def coupled_laws():
    """The joint law of COUPLED, and the product of its marginals."""
    raw = {(u, v): float(WEIGHTS[u] * WEIGHTS[v]) * math.exp(u * v / 2) for u, v in product(WEIGHTS, WEIGHTS)}
    joint = {pair: weight / sum(raw.values()) for pair, weight in raw.items()}
    marginal = {u: sum(joint[u, v] for v in WEIGHTS) for u in WEIGHTS}
    return joint, {(u, v): marginal[u] * marginal[v] for u, v in joint}


def test_masses_and_plain_sums():
    assert value(info.mass(PRIOR)(2)) == 0.3
    assert value(info.sum_over_support(PRIOR, lambda u, v: u**2 * v, count=2)) == 5
    assert value(info.sum_over_configurations(SIGNAL, 1 + x[1] * x[2])) == 10


def test_entropies_of_independent_entries():
    prior = Model(SIGNAL)
    assert value(info.prior_entropy(PRIOR)) == ENTROPY
    assert value(info.entropy(prior, x[1], x[2])) == 2 * ENTROPY
    assert value(info.entropy(prior, x[i], over=i)) == 2 * ENTROPY
    assert value(info.mutual_information(prior, x[1], x[1])) == ENTROPY


def test_erasures_leave_the_entropy_of_the_hidden_entries():
    assert value(info.entropy(pinning.Pinned(Model(SIGNAL), Rational(1, 4)), x[1])) == 0.75 * ENTROPY


def test_divergences_from_the_product_of_marginals():
    joint, split = coupled_laws()
    marginals = info.independent(info.law(COUPLED, x[1]), info.law(COUPLED, x[2]))
    kl = sum(p * math.log(p / split[pair]) for pair, p in joint.items())
    tv = sum(abs(p - split[pair]) for pair, p in joint.items()) / 2
    assert value(info.relative_entropy(COUPLED, [x[1], x[2]], marginals)) == kl
    assert value(info.total_variation(PRIOR, info.law(COUPLED, x[1], x[2]), marginals)) == tv


def test_an_indicator_of_a_vector_needs_every_entry():
    assert value(E(info.likelihood(Model(SIGNAL), x[i], over=i))) == 0.38**2


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: info.prior_entropy(gaussian), "no finite support"),
        (
            lambda: info.entropy(Model(Signal("x", None, gaussian)), Signal("x", None, gaussian).replica()),
            "finite",
        ),
        (lambda: info.entropy(COUPLED, X[1]), "first replica"),
        (lambda: info.entropy(COUPLED, SIGNAL.replica(2)[1]), "first replica"),
        (lambda: info.product_mass(Signal("x", n, P_X).replica()), "not independent"),
        (lambda: pinning.perturbed(Model(Signal("x", n, P_X))), "independent"),
    ],
)
def test_invalid_input_error_names_the_cause(build, cause):
    with pytest.raises(InputError, match=cause):
        build()
