"""Averages of functions with corners and jumps."""

import pytest
from gmpy2 import mpq
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Max, Rational, erf, exp, pi, sqrt
from verdict_helpers import check_statement

from derive import E, Noise, parse
from derive.numeric import evaluate
from derive.numeric.instances import Instance
from derive.verify.comparator import NumericComparator
from derive.verify.witnesses import find_witness

CHANNEL = (
    "signal x ~ rademacher\nparam s\nnoise Z\nobserve Y = sqrt(s) X + Z\n"
    "let eta = sign(Y) max(abs(Y) - 1, 0)\n"
)
UNIFORM = "signal x ~ uniform(-1, 1)\nparam s in (0, 1)\n"


@pytest.mark.parametrize(
    "statement",
    [
        "E[abs(Z)] = sqrt(2/pi)",
        "E[X sign(Y)] = erf(sqrt(s/2))",
        "E[Z eta] = 1 - (erf((1 - sqrt(s))/sqrt(2)) + erf((1 + sqrt(s))/sqrt(2)))/2",
        "E[sign(s (X + 1) Z + 1)] = 1/2 + erf(1/(2 s sqrt(2)))/2",
    ],
)
def test_linear_kinks_in_one_noise_are_integrated_to_many_digits(statement):
    result = check_statement(CHANNEL, f"{statement} by numerics")
    assert result.passed
    assert result.digits >= 20
    assert check_statement(CHANNEL, f"{statement} + 10^(-12)").verdict == "refuted"


@settings(max_examples=10)
@given(st.fractions(-3, 3, max_denominator=20).filter(bool), st.fractions(-6, 6, max_denominator=20))
def test_mean_of_ramp_matches_closed_form(slope, root):
    a, b = Rational(slope), Rational(-slope * root)
    exact = b * (1 + erf(b / abs(a) / sqrt(2))) / 2 + abs(a) * exp(-((b / a) ** 2) / 2) / sqrt(2 * pi)
    value = evaluate(E(Max(a * Noise("Z").scalar + b, 0)), 20)
    assert abs(value / exact.evalf(40) - 1) < 1e-19


@pytest.mark.parametrize(
    ("model", "statement", "value"),
    [
        (CHANNEL, "E[abs(<x>)] = erf(sqrt(s/2))", "8.51"),
        (UNIFORM, "E[abs(X - s)] = (1 + s^2)/2", "0.7585"),
        (UNIFORM, "E[sign(X - s)] = -s", "0.03316"),
        (UNIFORM, "E[sign(X - s)] = -s", "0.0001"),
        (UNIFORM, "E[sign(X - s)] = -s", "0.9999"),
    ],
)
def test_accidental_agreement_across_kink_gives_no_witness(model, statement, value):
    [link] = parse(f"{model}check {statement}").claims[0].statements[0].links
    comparator = NumericComparator([link.left, link.right])
    [s] = comparator.space.parameters
    instance = Instance(parameters=((s, mpq(value)),))
    assert find_witness(comparator, (link.left, link.right), instance).witness is None


def test_jump_between_nodes_does_not_count_as_agreement():
    assert check_statement(UNIFORM, "E[sign(X - 1/10000)] = 0").verdict in ("refuted", "undecided")
    assert check_statement(UNIFORM, "E[sign(X - s)] = -s/2").verdict == "refuted"
