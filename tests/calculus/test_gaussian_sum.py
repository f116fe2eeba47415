"""The rule that replaces a weighted sum of Gaussians by one, and where it must not apply."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import sqrt, tanh

from derive.calculus import Comparison
from derive.claims import Verdict, claim, equal
from derive.expressions import E, Model, Noise, Signal, total
from derive.formulas.symbols import Z, i, lam, n
from derive.verify import check

spin, vector = Signal("s"), Signal("b", n)
s, b, W = spin.replica(), vector.planted, Noise("W").scalar
field, norm = total(i, b[i] * Z[i]), sqrt(total(i, b[i] ** 2))


def make_log_z(hamiltonian):
    return Model(spin, sqrt(lam) * hamiltonian).log_z


@pytest.mark.parametrize("coupling", [s, s + s**2])
def test_a_field_is_its_norm_times_one_gaussian(coupling):
    result = check(claim("sum", equal(E(make_log_z(coupling * field)), E(make_log_z(coupling * norm * W)))))
    assert result.verdict is Verdict.PROVED
    assert "sum of Gaussians" in result.findings[0].rules


@settings(max_examples=8)
@given(st.integers(1, 3), st.integers(1, 3))
def test_only_the_correct_norm_is_proved(power, claimed):
    left, right = s * total(i, b[i] ** power * Z[i]), s * sqrt(total(i, b[i] ** (2 * claimed))) * W
    assert Comparison(E(make_log_z(left)), E(make_log_z(right))).is_zero == (power == claimed)


x = vector.replica()


@pytest.mark.parametrize(
    ("left", "right"),
    [
        pytest.param(make_log_z(s * field), make_log_z(s * norm * W), id="noise that is not averaged"),
        pytest.param(
            E(tanh(Z[1]) ** 2 * make_log_z(s * field)),
            E(tanh(Z[1]) ** 2 * make_log_z(s * norm * W)),
            id="noise that occurs elsewhere too",
        ),
        pytest.param(
            E(make_log_z(s * field + s**2 * total(i, Z[i]))),
            E(make_log_z((s + s**2) * norm * W)),
            id="two different fields",
        ),
        pytest.param(
            E(Model(vector, total(i, x[i] * Z[i])).log_z),
            E(Model(vector, sqrt(total(i, x[i] ** 2)) * W).log_z),
            id="weights that depend on the spins",
        ),
        pytest.param(
            E(make_log_z(s * total(i, Z[i] ** 2))),
            E(make_log_z(s * sqrt(n**2 + 2 * n) * W)),
            id="squares of the noise",
        ),
    ],
)
def test_rule_is_not_applied_outside_its_precondition(left, right):
    assert not Comparison(left, right).is_zero
