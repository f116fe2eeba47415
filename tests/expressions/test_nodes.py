"""Nodes stay inert, and survive SymPy's own operations."""

import pickle

import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

import derive
from derive import Channel, Definition, E, InputError, Model, Noise, Signal, diff, overlap, total
from derive.expressions import find_free_sources
from derive.numeric import evaluate

n, (lam, mu), p = derive.size("n"), derive.parameters("lambda mu"), derive.parameter("p", 0, 1)
i, j = derive.indices("i j", n)
signal, Z = Signal("x", n, derive.bernoulli(p)), Noise("Z")
X, x, x2 = signal.copies(2)
model = Model(signal, Channel("Y", sympy.sqrt(lam / n) * X[i] * X[j], Z[i, j], i < j))
F = E(model.log_z) / n


def test_parameters_inside_models_and_priors_are_visible():
    assert F.free_symbols == {n, lam, p}
    assert F.has(lam)
    assert sympy.diff(F, lam) != 0
    assert sympy.integrate(F, lam) != lam * F
    assert F - F.subs(lam, mu) != 0


def test_sympy_does_not_rewrite_a_model():
    assert sympy.expand(F) == sympy.simplify(F) == pickle.loads(pickle.dumps(F)) == F
    assert (1 + lam + sympy.exp(F)).is_positive


def test_substituting_a_number_preserves_replica_labels():
    assert model.E(overlap(x, x2)).subs(2, 3) == model.E(overlap(x, x2))


@pytest.mark.parametrize("substitute", [lambda e: e.subs(j, i), lambda e: e.xreplace({j: i})])
def test_a_sum_does_not_capture_an_index(substitute):
    assert i in substitute(total(i, X[i] * X[j])).free_symbols


def test_a_derivative_does_not_capture_its_variable():
    slope = diff(lam * mu**2, mu).subs(lam, mu)
    assert evaluate(slope.subs(mu, 3)) == pytest.approx(18)
    assert Definition("f", [lam], lam * mu)(2).subs(mu, lam).doit() == 2 * lam


def test_averages_bind_their_own_variables():
    assert find_free_sources(model.bracket(x[1] * x2[1])) == {X, Z}
    assert find_free_sources(E(X[1] * x[1] * Z[1, 2], over=Z)) == {X, x}


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: X[0], "numbered from 1"),
        (lambda: Signal("s", planted=False).planted, "no planted value"),
        (lambda: Model(signal, x[i]), "not summed"),
        (lambda: Model(signal, total(i, x2[i])), "one replica"),
        (lambda: Channel("Y", X[i], Z[j], i), "noise of its own"),
        (lambda: diff(F, n), "continuous parameter"),
        (lambda: derive.claim("c", sympy.Eq(F, 1)), "equal"),
        (lambda: derive.finite({0: 0.5, 1: 0.4}), "sum to 9/10"),
        (lambda: derive.two_point(1), "0 < p < 1"),
        (lambda: derive.two_point(p).subs(p, 2), "must be a real"),
        (lambda: derive.uniform(2, 1), "a < b"),
        (lambda: derive.bernoulli(float("nan")), "finite real"),
    ],
)
def test_invalid_input_error_names_the_cause(build, message):
    with pytest.raises(InputError, match=message):
        build()


@given(st.fractions("1/100", "99/100", max_denominator=100))
def test_the_named_priors_have_their_stated_moments(weight):
    assert [derive.two_point(weight).moment(k) for k in range(3)] == [1, 0, 1]
    assert [derive.sparse_gaussian(weight).moment(k) for k in (1, 2, 4)] == [0, 1, 3 / weight]


def test_typed_decimals_are_exact():
    assert derive.bernoulli(0.05) == derive.bernoulli(sympy.Rational(1, 20))


def test_a_density_that_sympy_cannot_integrate_is_still_tested_for_its_mass():
    x = sympy.Symbol("x", positive=True)
    lognormal = sympy.exp(-(sympy.log(x) ** 2) / 2) / (x * sympy.sqrt(2 * sympy.pi))
    assert derive.Density(lognormal, x, 0, sympy.oo).limits == (0, sympy.oo)
    with pytest.raises(InputError, match=r"integrates to 2\.0"):
        derive.Density(2 * lognormal, x, 0, sympy.oo)
