"""The rule that merges two Gaussian noises into one, and where it must not apply."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Integral, sqrt, tanh

from derive.calculus import Comparison
from derive.claims import Verdict, claim, equal
from derive.expressions import E, Model, Noise, Signal, total
from derive.formulas.symbols import Z, gamma, i, lam, n
from derive.verify import check

spin, vector = Signal("s"), Signal("x", n)
s, x = spin.replica(), vector.replica()
U, W = Noise("U").scalar, Noise("W").scalar
both, merged = sqrt(lam) * U + sqrt(gamma) * W, sqrt(lam + gamma) * U


def make_model(field):
    return Model(spin, s * field)


@pytest.mark.parametrize("make_average", [lambda m: E(m.log_z), lambda m: E(m.bracket(s) ** 2)])
def test_variances_add(make_average):
    result = check(claim("merge", equal(make_average(make_model(both)), make_average(make_model(merged)))))
    assert result.verdict is Verdict.PROVED
    assert "rotate two Gaussians" in result.findings[0].rules


@settings(max_examples=12)
@given(st.integers(1, 3), st.sampled_from([-2, -1, 1, 3]), st.integers(-1, 1))
def test_only_the_correct_variance_is_proved(a, b, error):
    left, right = (
        E(Model(vector, total(i, x[i] * field)).log_z)
        for field in (a * Z[i] + b * Noise("W")[i], sqrt(a**2 + b**2 + error) * Z[i])
    )
    assert Comparison(left, right).is_zero == (error == 0)


@pytest.mark.parametrize(
    "make_side",
    [
        pytest.param(lambda field: make_model(field).log_z, id="noises that are not averaged"),
        pytest.param(
            lambda field: E(make_model(field).log_z, over=(Noise("U"),)), id="one that is not averaged"
        ),
        pytest.param(
            lambda field: E(tanh(W) ** 2 * make_model(field).log_z), id="the second occurs elsewhere"
        ),
        pytest.param(
            lambda field: E(tanh(U) ** 2 * make_model(field).log_z), id="the first occurs elsewhere"
        ),
        pytest.param(lambda field: E(Model(spin, s * field + s**2 * U).log_z), id="two different fields"),
        pytest.param(
            lambda field: E(make_model(field).log_z * tanh(Integral(make_model(field).log_z, (lam, 0, 1)))),
            id="an angle that varies under an integral",
        ),
    ],
)
def test_rule_is_not_applied_outside_its_precondition(make_side):
    assert not Comparison(make_side(both), make_side(merged)).is_zero
