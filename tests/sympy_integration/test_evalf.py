"""`evalf` gives correct digits, stays symbolic, or raises an error of derive."""

import pytest
import sympy
from sympy import Float, Rational
from sympy.core.function import AppliedUndef

import derive
from derive import PrecisionError, rademacher
from derive.expressions import find_instances
from derive.formulas import catalogue, covariance, scalar, wigner, wishart
from derive.formulas.symbols import P_0, P_U, P_V, alpha, lam
from derive.priors import AnyPrior

MMSE_AT_1000 = Float("2.8202299027335839067e-219", 20)
UNSPECIFIED = {
    name: formula for name, formula in catalogue().items() if find_instances(formula, AnyPrior | AppliedUndef)
}


def substitute_numbers(formula):
    return formula.subs({symbol: 2 if symbol.is_integer else sympy.S.Half for symbol in formula.free_symbols})


def test_evalf_at_high_snr():
    assert abs(scalar.rademacher_mmse.subs(lam, 1000).evalf(20) / MMSE_AT_1000 - 1) < 1e-18
    assert abs(scalar.rademacher_mmse.evalf(20, subs={lam: 1000}) / MMSE_AT_1000 - 1) < 1e-18


def test_evalf_resolves_cancellation_in_a_sum():
    assert abs((1 - scalar.overlap(rademacher, 1000)).evalf(20) / MMSE_AT_1000 - 1) < 1e-18
    assert abs(scalar.rademacher_mmse.doit().subs(lam, 1000).evalf(20) / MMSE_AT_1000 - 1) < 1e-18


def test_evalf_resolves_logarithm_next_to_one():
    overlap = scalar.overlap(rademacher, 200)
    assert float(overlap) == 1
    assert abs(sympy.log(overlap).evalf() / scalar.mmse(rademacher, 200).evalf() + 1) < 1e-14


def test_evalf_rejects_cancellation_past_the_limit():
    with pytest.raises(PrecisionError, match="cancels to over 400 digits"):
        (1 - scalar.overlap(rademacher, 10**5)).evalf()


@pytest.mark.parametrize("snr", [Rational(1, 10**60), 1e-60])
def test_evalf_at_low_snr(snr):
    assert float(scalar.gaussian_psi.subs(lam, snr).evalf()) == pytest.approx(2.5e-121, rel=1e-14, abs=0)
    information = scalar.gaussian_mutual_information.subs(lam, snr).evalf()
    assert float(information) == pytest.approx(5e-61, rel=1e-14, abs=0)


def test_closed_form_at_a_number_is_a_plain_expression():
    assert scalar.gaussian_psi.subs(lam, 1) == (1 - sympy.log(2)) / 2
    assert covariance.gaussian_mmse.subs({lam: 2, alpha: 1}) == Rational(3, 4)
    assert sympy.simplify(scalar.gaussian_psi + scalar.gaussian_mutual_information) == lam / 2


def test_solve_and_code_generators_see_the_formula():
    assert sympy.solve(wigner.gaussian_mmse.doit() - Rational(3, 4), lam) == [2]
    assert sympy.solve(scalar.gaussian_mutual_information - 1, lam) == [sympy.exp(2) - 1]
    assert sympy.octave_code(scalar.gaussian_psi) == sympy.octave_code(scalar.gaussian_psi.doit())


def test_evalf_rejects_divergent_expectation():
    with pytest.raises(derive.DeriveError):
        derive.E(1 / derive.Signal("x", None, derive.uniform(-1, 2)).planted).evalf()


def test_evalf_keeps_unspecified_functions_symbolic():
    formula = wishart.interpolating_free_energy_for(rademacher, rademacher)
    assert not substitute_numbers(formula).evalf().is_Number


@pytest.mark.parametrize("name", UNSPECIFIED)
def test_formula_with_unspecified_part_stays_symbolic(name):
    formula = UNSPECIFIED[name]
    if find_instances(formula, AppliedUndef):
        formula = formula.xreplace(dict.fromkeys((P_0, P_U, P_V), rademacher))
    assert not substitute_numbers(formula).evalf().is_Number
