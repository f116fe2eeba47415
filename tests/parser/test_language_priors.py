import pytest
from sympy import Rational, S, pi, sqrt

from derive import priors
from derive.parser import LocatedError, parse_number, parse_prior


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        (" gaussian\n", priors.gaussian),
        ("rademacher", priors.rademacher),
        ("bernoulli(0.3)", priors.bernoulli("3/10")),
        ("two_point(1/20)", priors.two_point("1/20")),
        ("sparse_gaussian(1e-2)", priors.sparse_gaussian("1/100")),
        ("uniform(-sqrt(3), √3)", priors.uniform(-sqrt(3), sqrt(3))),
        (
            "0.9 delta(0) + 0.05 delta(sqrt(2)) + 1/20 N(1, 4)",
            priors.Mixture([("9/10", 0, 0), ("1/20", sqrt(2), 0), ("1/20", 1, 4)]),
        ),
        ("(δ(1) + δ(−1))/2", priors.finite({1: S.Half, -1: S.Half})),
        ("(1 - 1/4)*delta(0) + rademacher/4", priors.finite({0: "3/4", -1: "1/8", 1: "1/8"})),
        ("1/2delta(0) + 0.5delta(1)", priors.finite({0: S.Half, 1: S.Half})),
    ],
)
def test_prior_parses_to_expected_value(typed, expected):
    assert parse_prior(typed) == expected
    assert parse_prior(str(expected)) == expected


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("", "nothing to read"),
        ("gausian", "did you mean `gaussian`"),
        ("two-point(0.1)", "two_point"),
        ("gaussian(0, 1)", "takes no arguments"),
        ("bernoulli", "needs its arguments"),
        ("bernoulli(2)", "0 <= p <= 1"),
        ("bernoulli(0,5)", "takes 1 argument"),
        ("0.5 delta(0) + 0.4 delta(1)", "sum to 9/10"),
        ("2 delta(0) - delta(1)", "non-negative"),
        ("0.5 delta(0) + 0.5", "weight times one law"),
        ("delta(0) delta(1)", "weight times one law"),
        ("delta(0)^1", "weight times one law"),
        ("gaussian^2/gaussian", "weight times one law"),
        ("delta(gaussian)", "weight times one law"),
        ("N(0, -1)", "variance"),
        ("0.5 uniform(0, 1) + 0.5 delta(0)", "part of a sum"),
        ("delta(1/0)", "division by zero"),
    ],
)
def test_invalid_prior_is_rejected(typed, cause):
    with pytest.raises(LocatedError, match=cause):
        parse_prior(typed)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [("0.05", Rational(1, 20)), ("-1E-9", Rational(-1, 10**9)), ("007/3", Rational(7, 3)),
     ("2 pi", 2 * pi), ("√2/2", 1 / sqrt(2)), ("10⁻³", Rational(1, 1000)), ("+1", 1)],
)  # fmt: skip
def test_number_parses_to_expected_value(typed, expected):
    assert parse_number(typed) == expected


@pytest.mark.parametrize(
    "typed", ["nan", "oo", "1,5", "1.2.3", "1 000", "1_000", "sqrt(-1)", "2½", "x", "1 = 1"]
)
def test_invalid_number_is_rejected(typed):
    with pytest.raises(LocatedError):
        parse_number(typed)
