"""Remainders are proved with an explicit bound, and a wrong rate is refuted."""

import pytest
from sympy import S, exp
from verdict_helpers import get_finding

from derive import check, claim, text
from derive.calculus.prover.remainders import Rate
from derive.claims import tends_to
from derive.expressions import E, Signal, overlap, parameter, size
from derive.verify.order_bounds import _has_order

VECTOR = "param K\nsignal x[n] ~ any(bound = K)\n"
n, s, K = size("n"), parameter("s"), parameter("K")
X = Signal("x", n).planted


@pytest.mark.parametrize(
    ("model", "statement", "verdict"),
    [
        (VECTOR, "E[(X.X)^2] = E[X[1]^2]^2 + O(1/n)", "proved"),
        (VECTOR, "E[(X.X)^2] = E[X[1]^2]^2 + o(1)", "proved"),
        (VECTOR, "E[(X.X)^2] >= E[X[1]^2]^2 + O(1/n^2)", "proved"),
        (VECTOR, "E[(X.X)^2] = E[X[1]^2]^2 + o(1/n)", "refuted"),
        (VECTOR, "E[(X.X)^2] <= E[X[1]^2]^2 + O(1/n^2)", "refuted"),
        ("param s\n", "log(1 + s) = s + O(s^2)", "proved"),
        ("param s\n", "log(1 + s) = s + O(s^3)", "refuted"),
    ],
)
def test_order_bound_has_expected_verdict(model, statement, verdict):
    assert get_finding(model, statement).verdict == verdict


def test_answer_has_the_exact_remainder_and_its_bound():
    finding = get_finding(VECTOR, "sum(i<j, E[X[i] X[j]])/n^2 = E[X[1]]^2/2 + O(1/n)")
    assert text(finding.remainder_bound) == "K^2/(2 n)"
    assert "E[X[1]]" in text(finding.remainder)


@pytest.mark.parametrize(
    ("bound", "rate", "expected"),
    [
        (K / n, Rate(1 / n, (n,), False), True),
        (K / n, Rate(1 / n, (n,), True), False),
        (K / n, Rate(1 / n**2, (n,), False), False),
        (s**2, Rate(s, (s,), True), True),
        (s**s, Rate(S.One, (s,), True), False),
        (E(overlap(X, X)) / n, Rate(1 / n, (n,), False), False),
    ],
)
def test_bound_must_be_a_constant_times_the_rate(bound, rate, expected):
    assert _has_order(bound, rate) == expected


def test_limit_that_follows_from_a_bound_is_proved():
    limit = tends_to(E(overlap(X, X) ** 2) - E(X[1] ** 2) ** 2, 0, n)
    assert check(claim("large-numbers", limit)).verdict == "proved"


@pytest.mark.parametrize("expr", [exp(-n), 1 / 2**n])
def test_exponential_decay_passes(expr):
    assert check(claim("decay", tends_to(expr, 0, n))).passed
