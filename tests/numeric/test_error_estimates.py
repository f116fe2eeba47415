"""Error estimates near poles, narrow peaks and distant kinks, and the secondary family of rules."""

import math
from fractions import Fraction

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Integral, Rational, atan, exp, log, oo, pi, sqrt

from derive import E, Noise, uniform
from derive.expressions import Signal
from derive.numeric import evaluate
from derive.numeric.floating_point import FloatArithmetic
from derive.numeric.instances import Instance
from derive.numeric.pass_scope import RuleFamily
from derive.numeric.passes import Program
from derive.numeric.precision import FLOAT64
from derive.numeric.quadrature import get_interval_rule, get_normal_grid, get_normal_rule

X = Signal("x", None, uniform(-1, 2)).planted
Z, W = Noise("Z").scalar, Noise("W").scalar
t = sympy.Symbol("t", real=True)


def assert_errors_are_valid(expr, expected, precision=FLOAT64, budget=2e4):
    """Assert that no converged reading of `expr` is farther from `expected` than 30 times its error."""
    rows = Program([expr], Instance()).generate_readings([Instance()], precision, 2, budget)
    readings = [reading for _, [[reading]] in rows]
    assert len(readings) > 15
    for reading in readings:
        assert not reading.is_converged or abs(reading.value - float(expected)) <= 30 * reading.error + 1e-15


@pytest.mark.parametrize("exponent", [4, 8, 30])
def test_error_covers_near_pole(exponent):
    epsilon = Rational(1, 10**exponent)
    expr, expected = E(X / (X**2 + epsilon)), log((4 + epsilon) / (1 + epsilon)) / 6
    assert_errors_are_valid(expr, expected)
    assert_errors_are_valid(expr, expected, 15, 1e5)


@settings(max_examples=12, deadline=None)
@given(st.fractions("1/10", "9/10", max_denominator=97), st.integers(3, 12))
def test_error_covers_hidden_peak(center, exponent):
    offset, width = t - Rational(center), Rational(1, 10**exponent)
    lorentzian_mass = atan((1 - Rational(center)) / width) + atan(Rational(center) / width)
    assert_errors_are_valid(Integral(1 + width / (offset**2 + width**2), (t, 0, 1)), 1 + lorentzian_mass)
    assert_errors_are_valid(Integral(1 + exp(-((offset / width) ** 2)) / width, (t, 0, 1)), 1 + sqrt(pi))


@pytest.mark.parametrize(
    ("expr", "expected"),
    [
        (Integral(1 + 10**9 * exp(-(10**9) * t), (t, 0, 1)), 2),
        (Integral(1 + Rational(1, 10**12) / (t + Rational(1, 10**12)) ** 2, (t, 0, 1)), 2 - 1e-12),
        (Integral(exp(-(t**2)) + exp(-((t - 300) ** 2)), (t, -oo, oo)), 2 * sqrt(pi)),
        (
            E(1 + Rational(1, 10**20) / ((Z - Rational(1, 3)) ** 2 + Rational(1, 10**40))),
            1 + sqrt(pi / 2) * exp(-Rational(1, 18)),
        ),
    ],
    ids=["boundary layer", "pole beside a limit", "distant peak", "peak in a noise"],
)
def test_error_covers_unresolved_feature(expr, expected):
    assert_errors_are_valid(expr, expected, budget=5e4)


@pytest.mark.parametrize("sign", [1, -1])
def test_error_covers_ridge_in_two_noises(sign):
    width = Rational(1, 10**20)
    expr = E(1 + width / ((Z + sign * W - Rational(1, 3)) ** 2 + width**2))
    assert_errors_are_valid(expr, 1 + sqrt(pi) / 2 * exp(-Rational(1, 36)), budget=1e5)


def test_smooth_denominator_in_two_noises_converges():
    expected = evaluate(E(1 / (9 + 2 * Z**2)), 12)
    assert abs(evaluate(E(1 / (9 + (Z + W) ** 2)), 10) / expected - 1) < 1e-10


@pytest.mark.parametrize(("lower", "upper"), [(0, 1), (-1, 2)])
def test_removable_singularity_converges(lower, upper):
    expected = (sympy.Si(upper) - sympy.Si(lower)).evalf(30)
    assert abs(evaluate(Integral(sympy.sin(t) / t, (t, lower, upper)), 20) - expected) < 1e-19


@pytest.mark.parametrize(("lower", "upper", "sign"), [(oo, 0, -1), (0, -oo, -1), (-oo, 0, 1), (oo, -oo, -2)])
def test_infinite_limits_keep_their_orientation(lower, upper, sign):
    value = evaluate(Integral(exp(-(t**2)), (t, lower, upper)), 8)
    assert float(value) == pytest.approx(sign * math.sqrt(math.pi) / 2)


@pytest.mark.parametrize("get_rule", [get_normal_rule, get_interval_rule])
@pytest.mark.parametrize("order", [3, 8, 24, 64])
def test_rule_families_share_no_node(get_rule, order):
    primary, secondary = (get_rule(order, FloatArithmetic(), family) for family in RuleFamily)
    assert abs(np.subtract.outer(primary.nodes.value, secondary.nodes.value)).min() > 1e-7
    moments = [np.sum(rule.weights.value * (rule.nodes.value + 1) ** 4) for rule in (primary, secondary)]
    assert moments[1] == pytest.approx(moments[0], rel=1e-12)


def test_secondary_sparse_grid_has_other_nodes():
    primary, secondary = (get_normal_grid(6, 3, FloatArithmetic(), family) for family in RuleFamily)
    assert np.intersect1d(primary.coordinates[0].value, secondary.coordinates[0].value).tolist() == [0]


@pytest.mark.parametrize(
    ("expr", "expected"),
    [
        (E(sympy.cos(Z + W / 2)), exp(-Rational(5, 8))),
        (E(exp(X)), (exp(2) - exp(-1)) / 3),
        (E(abs(Z)), sqrt(2 / pi)),
        (Integral(exp(-t), (t, 0, oo)), 1),
    ],
    ids=str,
)
@pytest.mark.parametrize("precision", [FLOAT64, 15])
def test_confirmation_separates_small_difference(expr, expected, precision):
    program = Program([expr, expected + sympy.S(Fraction(1, 10**7))], Instance())
    method, _ = next(program.generate_readings([Instance()], precision, 8, 1e9))
    left, right = program.confirm(Instance(), method, 1e7)
    assert float(right.value - left.value) == pytest.approx(1e-7, rel=1e-3)
    assert program.confirm(Instance(), method, 1) is None


@pytest.mark.parametrize(("kink", "is_unreached"), [(sympy.Min(Z, 40), True), (sympy.Min(Z, 1), False)])
def test_unreached_kink_is_reported(kink, is_unreached):
    program = Program([E(sympy.cos(kink))], Instance())
    next(program.generate_readings([Instance()], FLOAT64, 12, 1e6))
    assert program.unreached_kinks == ({kink} if is_unreached else set())
