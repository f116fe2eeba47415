"""What the calculus may and may not conclude about extrema."""

import pytest
from sympy import Abs, Max, Min, Piecewise, S, exp, log, oo, sign

from derive.calculus import Comparison
from derive.errors import Unsupported
from derive.expressions import argmax, argmin, conjugate, diff, function, inf, parameter, parameters, sup

q, r, a, b = parameters("q r a b")
x, c = parameters("x c", -oo, oo)
small, large = parameter("s", 0, 1), parameter("l", 1, oo)
f = function("f")


def is_proved(left, right):
    try:
        return Comparison(left, S(right)).is_zero
    except Unsupported:
        return False


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (sup(a * q - b * q**2, q), a**2 / (4 * b)),
        (sup(c * x - x**2, x), c**2 / 4),
        (sup(1 - a * q - q**2, q), 1),
        (sup(exp(q), q, 0, a), exp(a)),
        (argmin(q - a * log(q), q), a),
        (argmax(large * log(1 + q) - q, q), large - 1),
        (argmax(small * log(1 + q) - q, q), 0),
        (conjugate(lambda y: Max(0, y - a))(small), small * a),
        (sup(Min(q, a - q), q), a / 2),
        (sup(Min(q, a), q), a),
        (sup(q * sign(c) ** 2 - q**2, q), sup(r * sign(c) ** 2 - r**2, r)),
        (sup(c * q - q**2, q), c * Max(0, c / 2) - Max(0, c / 2) ** 2),
        (sup(a * q + inf(r**2 - q * r, r), q), a**2),
        (diff(sup(a * q - q**2, q), a), a / 2),
        (sup(f(q) + a, q), sup(f(r), r) + a),
        (inf(a * f(q), q), -a * sup(-f(q), q)),
        (sup(f(q) + f(r) * q, (q, r)), sup(f(q) + sup(f(r) * q, r), q)),
    ],
    ids=str,
)
def test_true_identity_is_proved(left, right):
    assert is_proved(left, right)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (sup(c * q - q**2, q), c**2 / 4),  # the stationary point may be out of range
        (sup(a * q - q**2, q, 0, 1), a**2 / 4),
        (sup(q**2 - a * q, q), -(a**2) / 4),  # a minimum
        (sup(c * x**2, x), 0),
        (argmax(Min(q, a), q), a),  # one of many
        (argmax(sup(-((q * r - 1) ** 2), r) - q, q), 0),  # not attained
        (sup(3 * x - x**3, x), 2),  # a local maximum
        (sup(1 / (1 - q), q, 0, 2), -1),  # rising on each side of a pole
        (sup(Max(q - 1, 0) / (q - 1), q, 0, 2), 0),  # a jump at a kink
        (sup(1 / (q - 1) - Max(q - 1, 0), q, 0, 2), -1),  # a pole at a kink
        (sup(Piecewise((5, x <= 0), (0, True)) - x, x, 0, 1), 0),  # a step at an end
        (sup(-sign(x), x, 0, 1), -1),
        (sup(0**x, x, 0, 1), 0),
        (sup(-Abs(q - 1) + q / 2, q), -1),
        (sup(inf((q * r - 1) ** 2, r), q), 0),  # 1 at q = 0
        (sup(inf((q * r - 1) ** 2, r) - q, q), 0),
        (sup(c * f(q), q), c * sup(f(q), q)),
        (sup(f(q), q, 0, 1), sup(f(q), q, 0, 2)),
        (sup(inf(f(q, r), r), q), inf(sup(f(q, r), q), r)),
        (sup(inf(f(q, r), r), q), sup(inf(f(r, q), r), q)),
    ],
    ids=str,
)
def test_false_identity_is_not_proved(left, right):
    assert not is_proved(left, right)


def test_envelope_theorem_and_stationarity_hold_only_where_they_apply():
    body = (a - 1) * q - q**2 - q**4
    point = argmax(body, q)
    slope = a - 1 - 2 * point - 4 * point**3
    assert is_proved(diff(sup(body, q), a), point)
    assert is_proved(point * slope, 0)
    assert not is_proved(slope, 0)  # the maximizer is the end 0 for a < 1
    assert not is_proved(diff(sup(body, q, 0, a), a), argmax(body, q, 0, a))
