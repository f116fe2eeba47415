"""SymPy's `series` and `limit` on the functions of the scalar channel."""

import pytest
import sympy
from sympy import Rational

from derive import AnyPrior, Unsupported, gaussian, rademacher, two_point
from derive.formulas import scalar, wigner
from derive.formulas.symbols import P_0, lam, q


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (scalar.rademacher_mmse, 1 - lam + lam**2 - 5 * lam**3 / 3),
        (scalar.rademacher_psi, lam**2 / 4 - lam**3 / 6),
        (scalar.gaussian_psi, lam**2 / 4 - lam**3 / 6),
        (scalar.mmse_definition(gaussian)(lam), 1 - lam + lam**2 - lam**3),
        (scalar.mutual_information_definition(gaussian)(lam**2), lam**2 / 2),
    ],
    ids=str,
)
def test_series_at_zero_snr(formula, expected):
    assert sympy.series(formula, lam, 0, 4) == expected + sympy.O(lam**4)


def test_series_has_coefficients_in_the_moments():
    prior = AnyPrior("P_0", moments={1: 0, 2: 1})
    cubic = (scalar.moment(prior, 3) ** 2 / 2 - 1) * lam**3 * q**3 / 6
    series = sympy.series(wigner.potential_for(prior), q, 0, 4).removeO()
    assert sympy.expand(series - (lam**2 - lam) * q**2 / 4 - cubic) == 0


@pytest.mark.parametrize("centre", [0, 1])
def test_series_approximates_the_value(centre):
    mmse, snr = scalar.mmse(two_point("1/4")), centre + Rational(1, 1000)
    polynomial = sympy.series(mmse, lam, centre, 2).removeO()
    assert 0 < abs(polynomial.subs(lam, snr).evalf() - mmse.subs(lam, snr).evalf()) < 2e-6


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (scalar.rademacher_psi / lam**2, Rational(1, 4)),
        (scalar.mmse(two_point("1/4")), 1),
        (wigner.state_evolution_for(rademacher) / lam, q),
        (scalar.psi() / lam, scalar.moment(P_0, 1) ** 2 / 2),
    ],
    ids=str,
)
def test_limit_at_zero_snr(formula, expected):
    assert sympy.limit(formula, lam, 0) == expected


def test_unknown_series_raises_unsupported():
    with pytest.raises(Unsupported, match="no known series"):
        sympy.series(wigner.free_energy, lam, 0, 2)
    with pytest.raises(Unsupported, match="finite snr"):
        sympy.limit(scalar.rademacher_mmse, lam, sympy.oo)
