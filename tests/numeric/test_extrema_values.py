"""Numerical extrema against closed forms."""

import mpmath
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import (
    Abs,
    Max,
    Min,
    Piecewise,
    Rational,
    S,
    atan,
    cos,
    exp,
    lambdify,
    log,
    oo,
    pi,
    sin,
    sqrt,
    tanh,
)

from derive.errors import PrecisionError
from derive.expressions import Definition, E, Noise, diff, parameter, parameters
from derive.expressions.extrema import argmax, argmin, conjugate, inf, sup
from derive.formulas import scalar, wigner
from derive.formulas.symbols import lam
from derive.numeric import evaluate
from derive.numeric.instances import Instance
from derive.numeric.passes import Program
from derive.numeric.precision import FLOAT64
from derive.priors import gaussian, rademacher

q, r, a = parameters("q r a")
x = parameter("x", -oo, oo)
THIRD = Rational(1, 3)
hinge = Definition("f", [q], Max(q / 3, 2 * q - 1))
smooth = Definition("g", [q], q - log(1 + q))
double_well = -((x**2 - 1) ** 2)

CASES = {
    "interior": (sup(log(q) - 3 * q, q), -log(3) - 1),
    "closed end": (sup(exp(q), q, 0, THIRD), exp(THIRD)),
    "flat at the end": (sup(1 - q**2, q), 1),
    "quartic": (sup(1 - (q - THIRD) ** 4, q), 1),
    "no value at the end": (inf(1 - q * log(q), q, 0, THIRD), 1),
    "whole line": (inf(exp(x) - 5 * x, x), 5 - 5 * log(5)),
    "negative half line": (sup(x - exp(x + 2), x, -oo, 0), -3),
    "corner": (sup(Min(exp(q), 2 / exp(q)), q), sqrt(2)),
    "asymmetric corner": (sup(Min(q / 10**6, 1 - q), q), Rational(1, 10**6 + 1)),
    "plateau": (sup(Min(q, THIRD, 3 - q), q), THIRD),
    "not attained": (sup(q / (1 + q), q), 1),
    "far away": (sup(log(q) - q / 10**30, q), 30 * log(10) - 1),
    "tiny": (sup(log(q) - q * 10**30, q), -30 * log(10) - 1),
    "several peaks": (sup(sin(q) * exp(-q / 50), q, 0, 20), 50 / sqrt(2501) * exp(-atan(50) / 50)),
    "wall": (sup(Piecewise((q, q <= sqrt(2)), (-oo, True)), q), sqrt(2)),
    "maximiser": (argmax(log(q) - 3 * q, q), THIRD),
    "minimiser at a corner": (argmin(Abs(x + pi), x), -pi),
    "near tie": (argmax(double_well - x / 10**25, x), -1 - Rational(1, 8 * 10**25)),
    "saddle": (sup(inf(r**2 - r * q + log(q), r), q), (log(2) - 1) / 2),
    "inner maximizer is farther out": (sup(sup(q * r - r**2 / 100, r) - 26 * q**2 + q, q), Rational(1, 4)),
    "two variables": (sup(log(q * r) - q - 2 * r, (q, r)), -2 - log(2)),
    "conjugate": (conjugate(smooth)(THIRD), -THIRD - log(1 - THIRD)),
    "infinite conjugate": (Min(conjugate(smooth)(2), 7), 7),
    "slowly infinite": (Min(conjugate(smooth)(1), 700), 700),
    "flat tail": (conjugate(hinge)(2), 1),
    "biconjugate": (conjugate(conjugate(smooth))(2), 2 - log(3)),
    "biconjugate at a wall": (conjugate(conjugate(hinge))(2), 3),
    "derivative": (diff(sup(a * q - exp(q), q), a).subs(a, 3), log(3)),
    "random": (E(sup(Noise("Z").scalar * x - x**2, x)), Rational(1, 4)),
    "gaussian potential": (argmax(wigner.potential_for(gaussian).subs(lam, 3), q), 2 * THIRD),
}


def read_in_float64(expr):
    _, [[reading]] = next(Program([expr], Instance()).generate_readings([Instance()], FLOAT64, 2, 1e9))
    return reading


@pytest.mark.parametrize("name", CASES)
def test_value_to_30_digits(name):
    expr, expected = CASES[name]
    with mpmath.workdps(40):
        assert mpmath.almosteq(evaluate(expr, 30), mpmath.mpf(S(expected).evalf(40)), 1e-30, 0)


def test_maximiser_of_a_potential_is_a_fixed_point():
    best = argmax(wigner.potential_for(rademacher).subs(lam, 2), q)
    assert abs(evaluate(scalar.overlap(rademacher, 2 * best) / best, 20) - 1) < 1e-19


def test_zero_below_the_threshold():
    assert evaluate(sup(wigner.potential_for(gaussian).subs(lam, THIRD), q)) == 0


@pytest.mark.parametrize(
    "expr",
    [
        sup(q, q),
        sup(exp(q), q),
        sup(1 / q, q),
        argmax(double_well, x),
        argmax(q / (1 + q), q),
        sup(q * cos(q), q),
    ],
    ids=str,
)
def test_undefined_extremum_raises(expr):
    with pytest.raises(PrecisionError):
        evaluate(expr)


@pytest.mark.parametrize(
    "name", [name for name in CASES if name not in ("near tie", "biconjugate at a wall")]
)
def test_float_pass_is_within_its_error(name):
    expr, expected = CASES[name]
    reading = read_in_float64(expr)
    assert abs(reading.value - S(expected).evalf(30)) <= reading.error < 1e-4 * abs(reading.value)


def test_error_covers_maximum_below_rounding_error():
    slope = Definition("s", [a], (a + 10**9) ** 2 - 10**18 - 2 * 10**9 * a)(
        1
    )  # 1, after catastrophic cancellation
    reading = read_in_float64(sup(slope * q, q, 0, 1))
    assert abs(reading.value - 1) <= reading.error


def test_evalf_and_lambdify():
    best = sup(a * q - q**2, q)
    assert best.subs(a, 3).evalf(20) == S("2.25").evalf(20)
    assert list(lambdify(a, best)([1.0, 4.0])) == [0.25, 4.0]


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(-9, 9), st.integers(-9, 9)), min_size=1, max_size=4))
def test_minimum_of_lines_is_maximal_at_crossing_or_endpoint(lines):
    minimum = Min(*(slope * q + level + Rational(1, 1009) for slope, level in lines))
    crossings = [Rational(d - b, m - k) for m, b in lines for k, d in lines if m != k]
    expected = max(minimum.subs(q, at) for at in [0, 3, *crossings] if 0 <= at <= 3)
    assert abs(evaluate(sup(minimum, q, 0, 3) / expected, 20) - 1) < 1e-19


def read_at(expr, precision, value=1):
    instance = Instance(parameters=((a, Rational(value)),))
    program = Program([expr], instance)
    method, [[reading]] = next(program.generate_readings([instance], precision, 8, 1e9))
    return reading, program.confirm(instance, method, 1e9)[0]


def get_directions(reading):
    return reading.may_be_higher, reading.may_be_lower


@settings(max_examples=10, deadline=None)
@given(st.fractions("1/100", "99/100", max_denominator=9973), st.integers(6, 16))
def test_narrow_peak_is_found_and_certified(center, exponent):
    center = Rational(center)
    reading, _ = read_at(sup(q * (1 - q) + exp(-(10**exponent) * (q - center) ** 2), q, 0, 1), 15)
    assert abs(reading.value - 1 - center * (1 - center)) < 1e-6
    assert get_directions(reading) == (False, False)


def test_narrow_peak_beside_an_integral_is_found():
    body = E(tanh(q + Noise("Z").scalar / 10)) + 2 * exp(-(10**8) * (q - THIRD) ** 2)
    assert abs(evaluate(argmax(body, q, 0, 1), 6) - THIRD) < 1e-6


def test_peak_beyond_the_scan_is_not_called_infinite():
    assert abs(evaluate(sup(log(q) - q / 10**100, q)) - (100 * log(10) - 1)) < 1e-12
    with pytest.raises(PrecisionError):
        evaluate(Min(sup(log(q) - q / 10**400, q), 7000))


@pytest.mark.parametrize(
    "name",
    [
        "interior",
        "closed end",
        "quartic",
        "whole line",
        "corner",
        "plateau",
        "several peaks",
        "wall",
        "flat tail",
    ],
)
def test_elementary_extremum_is_certified(name):
    assert get_directions(read_at(CASES[name][0], 15)[0]) == (False, False)


def test_confirmation_certifies_what_float64_screening_missed():
    screened, confirmed = read_at(sup(q * (1 - q) + a * exp(-(10**8) * (q - THIRD) ** 2), q, 0, 1), FLOAT64)
    assert get_directions(screened) == (True, False)
    assert get_directions(confirmed) == (False, False)
    assert confirmed.value == pytest.approx(11 / 9)


averaged = E(q - (q + Noise("Z").scalar) ** 2)


@pytest.mark.parametrize(
    ("expr", "expected"),
    [
        (sup(averaged, q, 0, 1), (True, False)),
        (inf(-averaged, q, 0, 1), (False, True)),
        (1 - a * exp(sup(averaged, q, 0, 1)), (False, True)),
        (Min(sup(averaged, q, 0, 1), 3), (True, False)),
        (sup(averaged, q, 0, 1) ** 2, (True, True)),
        (argmax(averaged, q, 0, 1), (True, True)),
        (sup(inf(r**2 - r * q + log(q), r), q), (True, True)),
    ],
    ids=range(7),
)
def test_scanned_extremum_reports_its_direction(expr, expected):
    for _ in range(2):  # the second reading comes from the caches
        assert get_directions(read_at(expr, FLOAT64)[0]) == expected
