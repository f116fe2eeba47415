"""The rounded prior of Section 3.3.7."""

import pytest
from sympy import Rational

from derive.formulas import quantisation, wigner
from derive.formulas.quantisation import K, bar
from derive.formulas.symbols import lam, m, q
from derive.priors import finite

GRID = {K: 1, m: 2}


@pytest.mark.parametrize(("x", "rounded"), [("-1/10", "-1/2"), ("49/100", "0"), ("1", "1"), ("-11/10", "0")])
def test_rounding_is_downwards_and_zero_outside(x, rounded):
    assert bar(Rational(x)).doit().subs(GRID) == Rational(rounded)


def test_the_rounded_potential_is_that_of_the_image_prior():
    third, parameters = Rational(1, 3), GRID | {lam: 2, q: Rational(1, 2)}
    prior = finite({Rational(-1, 10): third, Rational(7, 10): third, 2: third})
    image = finite({Rational(-1, 2): third, Rational(1, 2): third, 0: third})
    values = [
        f.subs(parameters).evalf(20) for f in (quantisation.potential_for(prior), wigner.potential_for(image))
    ]
    assert abs(values[0] - values[1]) < 1e-18
