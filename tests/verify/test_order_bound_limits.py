"""The constant of an order bound holds no symbol that moves with the limit."""

import pytest

from derive import Verdict, check, parse


def judge_source(source):
    return check(parse(source).claims[-1])


@pytest.mark.parametrize(
    "source",
    [
        "size n, m\ngiven m >= n\ncheck m/n = o(1, n)",
        "size n\nparam a in (n, oo)\ncheck a/n = o(1, n)",
        "size m\nparam q\ncheck q = O(q log(m), q)",
        "param a, q\ncheck q = O(q (a - 1)^2, q)",
        "param s\nparam a in (0, s)\ncheck s = o(a, s)",
    ],
)
def test_false_bound_with_a_tied_symbol_fails(source):
    assert not judge_source(source).passed


def test_tie_that_loosens_in_the_limit_is_proved():
    assert judge_source("size n, m\ngiven m <= n\ncheck m/n = O(1/n)").verdict is Verdict.PROVED


@pytest.mark.parametrize(
    "source",
    [
        "param K\nsignal x ~ any(bound = K)\ncheck E[X^2] = O(K^2)",
        "param s\nfunction r(s)\ncheck r(s) = r(0) + O(s)",
    ],
)
def test_true_bound_is_not_refuted(source):
    assert judge_source(source).verdict is not Verdict.REFUTED
