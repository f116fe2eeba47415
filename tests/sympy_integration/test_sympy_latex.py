"""The settings of `sympy.latex` apply inside nodes."""

import pytest
import sympy

from derive import E
from derive.formulas import catalogue, scalar, wigner
from derive.formulas.symbols import Z, i, lam, q

FORMULAS = catalogue()


@pytest.mark.parametrize("name", FORMULAS)
def test_symbol_names_replace_every_occurrence(name):
    formula = FORMULAS[name]
    default = sympy.latex(formula)
    assert sympy.latex(formula, symbol_names={lam: r"\snr"}).count(r"\snr") == default.count(r"\lambda")
    assert sympy.latex(formula, mul_symbol="dot", symbol_names={lam: r"\snr"}).count(r"\lambda") == 0


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"ln_notation": True}, r"\ln"),
        ({"mul_symbol": "times"}, r"\times"),
        ({"fold_short_frac": True}, "q / 2"),
        ({"root_notation": False}, r"\lambda^{\frac{1}{2}}"),
    ],
)
def test_setting_applies_inside_expectation(settings, expected):
    expectation = E(sympy.log(sympy.cosh(sympy.sqrt(lam) * Z.scalar + q / 2)))
    assert expected in sympy.latex(expectation, **settings)
    assert expected not in sympy.latex(expectation)


def test_settings_keep_replica_numbers():
    _, first, second = wigner.signal().copies(2)
    printed = sympy.latex(wigner.model().bracket(first[i] * second[i]), mul_symbol="dot")
    assert r"{x_i^{(1)}} \cdot {x_i^{(2)}}" in printed


def test_settings_apply_inside_model():
    assert r"\lambda" not in sympy.latex(wigner.model(), symbol_names={lam: "s"})


def test_closed_form_is_parenthesized_as_its_formula():
    assert str(q * scalar.gaussian_psi) == "q*(lambda/2 - log(lambda + 1)/2)"
    assert sympy.latex(scalar.gaussian_psi**2) == sympy.latex(scalar.gaussian_psi.doit() ** 2)
