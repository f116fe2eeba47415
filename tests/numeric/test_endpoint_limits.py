"""Calls at an end of a parameter's range, where the value is a one-sided limit."""

import pytest
import sympy
from sympy import Rational, cos, exp, log, sin, sqrt, tanh

from derive.errors import PrecisionError
from derive.expressions import Definition, E, Noise, diff, parameter
from derive.numeric import evaluate
from derive.numeric.instances import Instance
from derive.numeric.passes import Program
from derive.numeric.precision import FLOAT64

t, a = parameter("t", 0, 1), parameter("a")
Z = Noise("Z").scalar


def call_at(body, point):
    return Definition("", [t], body)(point)


CASES = {
    "0/0": (call_at(t / (exp(t) - 1), 0), 1),
    "second order": (call_at((1 - cos(t)) / t**2, 0), Rational(1, 2)),
    "seventh order": (call_at((sin(t) - t + t**3 / 6 - t**5 / 120) / t**7, 0), Rational(-1, 5040)),
    "upper end": (call_at(log(t) / (1 - t), 1), -1),
    "0 log 0": (call_at(2 + t * log(t), 0), 2),
    "0^0": (call_at(t**t, 0), 1),
    "inner call": (call_at(t * Definition("g", [a], 3 / a)(t), 0), 3),
    "expectation": (call_at(E(Z * tanh(sqrt(t) * Z)) / sqrt(t), 0), 1),
    "derivative through a root": (call_at(diff(E(cos(sqrt(t) * Z)), t), 0), Rational(-1, 2)),
    "derivative at the upper end": (call_at(diff(E(cos(sqrt(1 - t) * Z)), t), 1), Rational(1, 2)),
    "nested derivative": (call_at(diff(diff(E(cos(sqrt(t) * Z)), t), t), 0), Rational(1, 4)),
    "derivative of 0/0": (call_at(diff((exp(t) - 1) / t, t), 0), Rational(1, 2)),
    "0 times an infinite derivative": (call_at(sqrt(t) * diff(sqrt(t), t), 0), Rational(1, 2)),
}


@pytest.mark.parametrize("name", CASES)
def test_limit_to_25_digits(name):
    expr, expected = CASES[name]
    assert abs(sympy.Float(evaluate(expr, 25), 40) / expected - 1) < 1e-25


@pytest.mark.parametrize("name", CASES)
def test_float64_limit_is_within_its_error(name):
    expr, expected = CASES[name]
    instance = Instance(parameters=((a, Rational(3)),))
    _, [[reading]] = next(Program([a * expr], instance).generate_readings([instance], FLOAT64, 4, 1e9))
    assert abs(reading.value - 3 * expected) <= reading.error < 1e-6


@pytest.mark.parametrize("body", [t * log(t), diff(t**3, t), diff(t ** Rational(3, 2), t)], ids=str)
def test_vanishing_limit_is_zero(body):
    assert evaluate(call_at(body, 0)) == 0


@pytest.mark.parametrize("body", [1 / t, log(t), sin(1 / t), diff(sqrt(t), t)], ids=str)
def test_divergent_limit_raises(body):
    with pytest.raises(PrecisionError):
        evaluate(call_at(body, 0))
