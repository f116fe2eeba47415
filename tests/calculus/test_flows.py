import pickle

import mpmath
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Integral, Rational, exp

from derive import Flow, InputError, Verdict, check, claim, equal, latex, rademacher
from derive.calculus import Comparison
from derive.expressions import Definition, Noise, diff, function, parameters
from derive.formulas import scalar
from derive.numeric import evaluate

t, s, a, b, k = parameters("t s a b k")
x, y = sympy.symbols("x y", real=True)
R1, R2 = (Definition(name, (t, x, y), function(name)(t, x, y)) for name in ("R1", "R2"))
general = Flow("q", (t, x, y), [R1(t, x, y), R2(t, x, y)])
rotation = Flow("q", (t, x, y), [y, -x])
tenths = st.integers(1, 20).map(lambda tenth: Rational(tenth, 10))


def get_verdict(left, right):
    return check(claim("test", equal(left, right))).verdict


def assert_agrees(expr, closed_form, digits):
    with mpmath.workdps(digits + 10):
        assert abs(evaluate(expr, digits) / mpmath.mpf(closed_form.evalf(digits + 10)) - 1) < 10.0**-digits


@settings(max_examples=8)
@given(tenths, tenths)
def test_the_logistic_equation_has_its_closed_form(time, start):
    [solution] = Flow("q", (t, x), [x * (1 - x)])(time, [start])
    assert_agrees(solution, 1 / (1 + (1 / start - 1) * exp(-time)), 16)


def test_coupled_system_and_velocity_reach_high_precision():
    assert_agrees(rotation(1, (0, 1))[1], sympy.cos(1), 30)
    assert_agrees(rotation.velocity(3, (0, 1))[1], -sympy.sin(3), 15)


def test_a_field_may_depend_on_time_and_time_may_run_backwards():
    assert_agrees(Flow("q", (y, x), [x * y])(-2, [3])[0], 3 * exp(2), 20)


def test_field_may_contain_an_expectation():
    psi = scalar.psi_definition(rademacher)
    clock_and_psi = Flow("q", (t, a, x), [1, scalar.overlap(rademacher, a) / 2])
    assert_agrees(clock_and_psi(Rational(1, 8), (Rational(1, 8), 0))[1], psi("1/4") - psi("1/8"), 10)


def make_jacobian():
    first, second = general(t, (a, b))
    return diff(first, a) * diff(second, b) - diff(first, b) * diff(second, a)


def make_growth_factor(*partials, start_time=0):
    return exp(sum(Integral(partial(s, *general(s, (a, b))), (s, start_time, t)) for partial in partials))


def test_liouvilles_formula_is_proved():
    assert (
        get_verdict(make_jacobian(), make_growth_factor(R1.derivative(0, 1, 0), R2.derivative(0, 0, 1)))
        is Verdict.PROVED
    )


@pytest.mark.parametrize(
    "wrong",
    [
        make_growth_factor(R1.derivative(0, 1, 0)),
        make_growth_factor(R1.derivative(0, 0, 1), R2.derivative(0, 1, 0)),
        2 * make_growth_factor(R1.derivative(0, 1, 0), R2.derivative(0, 0, 1)),
        make_growth_factor(R1.derivative(0, 1, 0), R2.derivative(0, 0, 1), start_time=1),
    ],
    ids=["a term missing", "off the diagonal", "another value at the start", "another start"],
)
def test_the_integrating_factor_proves_no_wrong_formula(wrong):
    assert not Comparison(make_jacobian(), wrong).is_zero
    assert get_verdict(make_jacobian(), wrong) is Verdict.REFUTED


def test_solution_satisfies_its_initial_value_and_equation():
    path = general(t, (a, b))
    assert get_verdict(general(0, (a, b))[1], b) is Verdict.PROVED
    assert get_verdict(general.velocity(t, (a, b))[1], R2(t, *path)) is Verdict.PROVED
    assert (
        get_verdict(diff(general(2 * t, (a, b))[0], t), 2 * R1(2 * t, *general(2 * t, (a, b))))
        is Verdict.PROVED
    )
    assert not Comparison(general.velocity(t, (a, b))[0], R2(t, *path)).is_zero


def test_only_a_field_without_coordinates_is_integrated():
    first, second = Flow("q", (t, x, y), [k * t, x])(t, (a, b))
    assert get_verdict(first, a + k * t**2 / 2) is Verdict.PROVED
    assert not Comparison(second, b + a * t).is_zero


def test_solution_depends_on_a_parameter_of_the_field():
    [solution] = Flow("q", (t, x), [k * x])(t, [a])
    assert not Comparison(diff(solution, k), sympy.S.Zero).is_zero
    assert_agrees(solution.diff(k).subs({k: 2, t: 1, a: 3}), 3 * exp(2), 15)


def test_a_parameter_named_like_a_variable_is_not_captured():
    [solution] = Flow("q", (t, x), [k])(s, [a])
    assert get_verdict(solution.subs(k, t), a + t * s) is Verdict.PROVED


def test_a_trajectory_prints_and_pickles():
    speed = rotation.velocity(t, (a, b))[1]
    assert latex(speed) == "{q}_2'(t; a, b)"
    assert str(speed) == "q2'(t; a, b)"
    assert str(speed.diff(b)) == "(d2 q2')(t; a, b)"
    assert pickle.loads(pickle.dumps(speed)) == speed


@pytest.mark.parametrize(
    ("construct", "cause"),
    [
        (lambda: Flow("q", (t, x), [x, x]), "one coordinate for each field"),
        (lambda: Flow("q", (t, t), [t]), "distinct"),
        (lambda: Flow("q", (t, x), [Noise("Z").scalar]), "random"),
        (lambda: rotation(t, [a]), "from 2 values, not 1"),
        (lambda: rotation(t, [a, Noise("Z").scalar]), "random"),
    ],
)
def test_bad_input_names_its_cause(construct, cause):
    with pytest.raises(InputError, match=cause):
        construct()
