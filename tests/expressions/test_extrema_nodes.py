"""Extrema as expressions: scope, substitution and printing."""

import pickle

import pytest
from sympy import Rational, oo

from derive import latex, text
from derive.errors import InputError
from derive.expressions import Definition, argmax, conjugate, inf, parameter, parameters, size, sup
from derive.numeric import evaluate

q, r, a = parameters("q r a")
best = sup(a * q - q**2, q)


def test_variable_is_bound_in_the_body_only():
    assert best.free_symbols == {a}
    assert best.subs(q, 1) == best.xreplace({q: 1}) == best
    assert sup(q, q, 0, q).subs(q, 2) == sup(q, q, 0, 2)


@pytest.mark.parametrize("substitute", [lambda e: e.subs(a, q), lambda e: e.xreplace({a: q})])
def test_substitution_does_not_capture(substitute):
    assert substitute(best).free_symbols == {q}
    assert float(evaluate(substitute(best).subs(q, 3))) == 2.25


def test_range_follows_the_parameters_that_it_mentions():
    below = parameter("b", 0, a)
    assert float(evaluate(sup(below, below).subs(a, Rational(1, 2)))) == 0.5


def test_conjugate_does_not_capture():
    x, y = parameters("x y")
    star = conjugate(lambda s: x * s**2 + y)
    assert float(evaluate(star(2).subs({x: 1, y: 3}))) == -2


def test_extremum_survives_pickling():
    assert pickle.loads(pickle.dumps(best)) == best


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [((size("n"),), "continuous"), ((q + 1,), "continuous"), ((q, 2, 1), "empty"), ((q, -1, 1), "between")],
)
def test_invalid_range_is_rejected(arguments, cause):
    with pytest.raises(InputError, match=cause):
        sup(q, *arguments)


def test_printing():
    x = parameter("x", -oo, oo)
    assert text(sup(inf(q - r, r, 0, 1), q)) == "sup(inf(q - r, r, 0, 1), q)"
    assert latex(sup(inf(q - r, r, 0, 1), q)) == r"\sup_{q \ge 0} \inf_{0 \le r \le 1} (q - r)"
    assert latex(argmax(a - x, x)) == r"\arg\max_{x \in \mathbb{R}} (a - x)"
    assert latex(conjugate(Definition("psi_U", [q], q**2))(a)) == r"\psi_U^*(a)"
