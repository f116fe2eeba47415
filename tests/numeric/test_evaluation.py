"""`evaluate` against closed forms and independent references."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import gmpy2
import mpmath
import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Rational

from derive import (
    E,
    Noise,
    PrecisionError,
    Unsupported,
    diff,
    finite,
    parameter,
    rademacher,
    two_point,
    uniform,
)
from derive.expressions import Definition, Signal, function
from derive.formulas import scalar, wigner
from derive.formulas.symbols import lam, n
from derive.numeric import clear_caches, evaluate
from derive.numeric.floating_point import FloatArithmetic
from derive.numeric.instances import Instance
from derive.numeric.ode_solver import count_field_evaluations
from derive.numeric.passes import Program
from derive.numeric.precision import FLOAT64
from derive.numeric.quadrature import ORDERS, get_interval_rule, get_normal_grid

Z, W = Noise("Z").scalar, Noise("W").scalar
SKEWED = finite({-1: "1/5", "1/2": "1/2", 2: "3/10"})


def is_close(value, reference, digits):
    with mpmath.workdps(digits + 20):
        return abs(value / mpmath.mpf(reference) - 1) < mpmath.mpf(10) ** -digits


@pytest.mark.parametrize(
    ("prior", "size", "digits", "reference"),
    [
        (rademacher, 2, 20, "0.0498471175130364515801"),
        (two_point(Rational(1, 4)), 2, 20, "0.0541089166660259029798"),
        (rademacher, 3, 8, "0.0560935368563790708452"),
    ],
)
def test_finite_free_energies(prior, size, digits, reference):
    free_energy = (E(wigner.model(prior).log_z) / n).subs({n: size, lam: Rational(3, 2)})
    assert is_close(evaluate(free_energy, digits), reference, digits)


@settings(max_examples=5)
@given(st.fractions("1/20", 3, max_denominator=50))
def test_quadrature_matches_mpmath_quad(snr):
    with mpmath.workdps(40):
        s = mpmath.mpf(snr.numerator) / snr.denominator
        atoms = [(mpmath.mpf(w.p) / w.q, mpmath.mpf(x.p) / x.q) for w, x, _ in SKEWED.components]

        def compute_integrand(z):
            fields = [(w, mpmath.sqrt(s) * z + s * planted) for w, planted in atoms]
            logs = (
                w * mpmath.log(sum(v * mpmath.exp(h * x - s * x * x / 2) for v, x in atoms))
                for w, h in fields
            )
            return mpmath.npdf(z) * sum(logs)

        reference = mpmath.quad(compute_integrand, mpmath.linspace(-14, 14, 15), method="gauss-legendre")
    assert is_close(evaluate(scalar.psi(SKEWED, snr), 30), reference, 30)


def test_tiny_values_keep_their_relative_digits():
    mmse = E(1 - sympy.tanh(10 * Z + 100))
    shifted = sympy.exp(-50) * E(1 / sympy.cosh(10 * Z))
    assert is_close(evaluate(mmse, 25), evaluate(shifted, 25), 24)
    assert is_close(evaluate(mmse, 5), "2.38838e-23", 5)


@pytest.mark.parametrize(("dimension", "order"), [(2, 4), (6, 3), (9, 4)])
def test_grids_integrate_polynomials_exactly(dimension, order):
    with FloatArithmetic().activate():
        points, weights = get_normal_grid(dimension, order, FloatArithmetic())
    first, last = points[0].value, points[-1].value
    assert np.sum(weights.value * first ** (2 * order - 4) * last**2) == pytest.approx(
        sympy.factorial2(2 * order - 5)
    )


def test_derivatives_at_the_end_of_a_range_are_one_sided():
    s = parameter("s")
    assert is_close(evaluate(diff(scalar.psi(SKEWED, s), s).subs(s, 0), 20), "0.21125", 20)


def test_integrals_and_partial_expectations():
    s = parameter("s")
    inner = E(sympy.exp(s * Z * W / 4), over=W.source)
    assert is_close(evaluate(sympy.Integral(E(inner), (s, 0, 1)), 15), 4 * mpmath.asin(0.25), 14)


def test_evalf_lambdify_and_pickle():
    psi = pickle.loads(pickle.dumps(scalar.psi(SKEWED, lam)))
    expected = psi.subs(lam, 1).evalf(25)
    assert sympy.lambdify(lam, psi)(np.array([0.0, 1.0])) == pytest.approx([0, float(expected)], rel=1e-14)
    with mpmath.workdps(25):
        assert is_close(sympy.lambdify(lam, psi, "mpmath")(1), expected, 23)


def test_undefined_expression_raises():
    with pytest.raises(Unsupported, match="lambda"):
        evaluate(scalar.psi(SKEWED, lam))
    with pytest.raises(PrecisionError):
        evaluate(E(sympy.log(Z)))


def test_global_precision_is_restored():
    before = mpmath.mp.prec, gmpy2.get_context().precision, np.geterr()
    evaluate(scalar.psi(SKEWED, 1), 60)
    assert (mpmath.mp.prec, gmpy2.get_context().precision, np.geterr()) == before


@pytest.mark.parametrize("sharpness", [5, 10, 30])
def test_peaked_integral_has_requested_digits(sharpness):
    t = sympy.Symbol("t", real=True)
    value = evaluate(sympy.Integral(1 / (1 + (sharpness * t) ** 2), (t, -1, 1)), 25)
    assert is_close(value, (2 * sympy.atan(sharpness) / sharpness).evalf(40), 25)


@pytest.mark.parametrize(
    "count_nodes",
    [
        lambda order: get_normal_grid(1, order, FloatArithmetic())[1].size,
        lambda order: get_interval_rule(order, FloatArithmetic())[0].size,
        lambda order: get_interval_rule(order + 2, FloatArithmetic())[0].size,
        count_field_evaluations,
    ],
    ids=["noise", "density", "integral", "flow"],
)
def test_node_count_increases_with_order(count_nodes):
    counts = [count_nodes(order) for order in ORDERS[:24]]
    assert counts == sorted(set(counts))


def test_precision_rises_to_cover_cancellation():
    mmse = 1 - E(sympy.tanh(sympy.sqrt(300) * Z + 300))
    expected = sympy.exp(-150) * E(sympy.sech(sympy.sqrt(300) * Z))
    assert is_close(evaluate(mmse, 15), evaluate(expected, 17), 15)


def call_at(body, value):
    """Return `body(u)` at u = `value` as an inert call, which SymPy cannot simplify."""
    u = sympy.Symbol("u", real=True)
    return Definition("f", [u], body(u))(value)


@pytest.mark.parametrize("digits", [5, 20])
@pytest.mark.parametrize(
    ("expr", "expected"),
    [
        (call_at(lambda u: (sympy.exp(u) + 1) ** 2 - sympy.exp(2 * u) - 2 * sympy.exp(u) + 4, 500), 5),
        (call_at(lambda u: (1 + u) ** 2 - 1, Rational(1, 10**400)), Rational(2, 10**400)),
        (call_at(lambda u: sympy.exp(-u), 1000), sympy.exp(-1000)),
        (call_at(lambda u: sympy.Max(u**2, u**3) / u**3, 10**400), 1),
        (call_at(lambda u: 1 - sympy.tanh(u), 500), 2 / (1 + sympy.exp(1000))),
        (1 - sympy.tanh(500), 2 / (1 + sympy.exp(1000))),
        (E(sympy.exp(1000) * Z**2), sympy.exp(1000)),
        (E(sympy.cos(Z / 10**200)), 1),
        (E(sympy.cos(Z / sympy.Integer(10) ** 5000)), 1),
    ],
    ids=range(9),
)
def test_values_beyond_float64_range(expr, expected, digits):
    assert is_close(evaluate(expr, digits), sympy.N(expected, 40), digits)


@pytest.mark.parametrize(
    "expr",
    [call_at(lambda u: 1 - sympy.tanh(u), 5000), E(sympy.cos(10**200 * Z))],
    ids=["tiny", "oscillating"],
)
def test_unreachable_value_raises_precision_error(expr):
    with pytest.raises(PrecisionError):
        evaluate(expr)


def test_exact_cancellation_gives_zero():
    assert evaluate(E(Z**2) - 1) == 0
    assert evaluate(E(Z**3)) == 0


@pytest.mark.parametrize(
    "expr",
    [
        E(1 / Signal("x", None, uniform(-1, 2)).planted),
        E(1 + 1 / Signal("x", None, uniform(-1, 1)).planted),
        E(1 / Signal("x", None, uniform(0, 1)).planted),
        E(1 + 1 / Z),
        E(sympy.exp(Z**4)),
    ],
    ids=str,
)
def test_divergent_expectation_raises(expr):
    with pytest.raises(PrecisionError):
        evaluate(expr, 5)


def test_unspecified_function_is_unsupported():
    with pytest.raises(Unsupported, match="has no value"):
        evaluate(E(function("g")(Z)))


def test_free_signal_takes_parametric_atoms():
    atom = parameter("a")
    instance = Instance(parameters=((atom, Rational(3)),))
    program = Program([Signal("x", None, finite({atom: "1/2", -atom: "1/2"})).planted ** 2], instance)
    _, [[reading]] = next(program.generate_readings([instance], FLOAT64, 2, 1e6))
    assert reading.value == 9


def test_concurrent_evaluation_matches_sequential():
    def compute_psi(index):
        return evaluate(scalar.psi(SKEWED, Rational(index, 40)), (8, 40, 20)[index % 3])

    precision, expected = mpmath.mp.prec, list(map(compute_psi, range(1, 13)))
    clear_caches()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(compute_psi, range(1, 13))) == expected
    assert mpmath.mp.prec == precision
