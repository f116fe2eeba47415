"""`lambdify` on the importable formulas and on other nodes."""

import itertools
import subprocess
import sys

import cloudpickle
import mpmath
import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Rational

import derive
from derive import E, InputError, Unsupported, gaussian, rademacher, two_point
from derive.expressions import Node
from derive.formulas import catalogue, contextual, covariance, scalar, theorems, wigner, wishart
from derive.formulas.closed_form import ClosedForm
from derive.formulas.symbols import P_0, P_U, P_V, Z, alpha, gamma, lam, q, q_u, q_v, t
from derive.sympy_integration import code_generation
from derive.sympy_integration.channel_quantities import match_channel_quantity

SKEWED = two_point("1/4")
SPECIALIZED = {
    name: formula.xreplace(dict.fromkeys((P_0, P_U, P_V), SKEWED)) for name, formula in catalogue().items()
}
# The formulas that need no general quadrature or optimization.
QUICK_FORMULAS = {
    name: formula
    for name, formula in SPECIALIZED.items()
    if all(isinstance(node, ClosedForm) or match_channel_quantity(node) for node in formula.atoms(Node))
}
ELEMENTARY_FORMS = {
    name: formula
    for name, formula in catalogue().items()
    if isinstance(formula, ClosedForm) and not formula.doit().has(Node)
}


def get_symbols(formula):
    return sorted(formula.free_symbols, key=str)


def get_interior_point(formula):
    return [3 if symbol.is_integer else 1.75 if symbol == lam else 0.625 for symbol in get_symbols(formula)]


def compute_reference(formula, point):
    """The plain formula in mpmath, with enough digits to absorb any cancellation."""
    with mpmath.workdps(200):
        return float(sympy.lambdify(get_symbols(formula), formula.doit(), "mpmath")(*map(mpmath.mpf, point)))


@pytest.mark.parametrize("name", QUICK_FORMULAS)
def test_lambdify_matches_evalf_with_and_without_cse(name):
    formula = QUICK_FORMULAS[name]
    symbols, point = get_symbols(formula), get_interior_point(formula)
    expected = float(formula.subs(dict(zip(symbols, map(Rational, point), strict=True))).evalf())
    for options in ({}, {"cse": True}, {"modules": "math"}, {"modules": "mpmath", "cse": True}):
        value = sympy.lambdify(symbols, formula, **options)(*point)
        assert float(value) == pytest.approx(expected, rel=1e-11, abs=0)


@pytest.mark.parametrize("name", SPECIALIZED)
def test_cse_lifts_no_bound_variable(name):
    formula = SPECIALIZED[name]
    replacements, (reduced,) = sympy.cse(formula)
    nodes = set().union(reduced.atoms(Node), *(value.atoms(Node) for _, value in replacements))
    assert nodes == formula.atoms(Node)


def test_lambdify_with_cse_keeps_bound_variables():
    gap = theorems.wigner_limit_for(rademacher) - wigner.potential_for(rademacher)
    assert sympy.lambdify((lam, q), gap, cse=True)(2, 0.2) == pytest.approx(0.0288248, rel=1e-5)


def test_lambdify_with_cse_keeps_averaged_variables():
    field = lam * Z.scalar + 1
    assert sympy.lambdify(lam, E(field**2) + E(field**4), cse=True)(2) == pytest.approx(5 + 73, rel=1e-14)


def test_lambdified_functions_survive_pickling_into_another_process():
    formulas = [scalar.rademacher_mmse, E((t * Z.scalar) ** 2), *QUICK_FORMULAS.values()]
    calls = [(sympy.lambdify(get_symbols(f), f), get_interior_point(f)) for f in formulas]
    calls[0] = calls[0][0], [1.0]
    script = "import pickle, sys; print(*(f(*point) for f, point in pickle.load(sys.stdin.buffer)))"
    process = subprocess.run(
        [sys.executable, "-c", script], input=cloudpickle.dumps(calls), capture_output=True, check=True
    )
    values = list(map(float, process.stdout.split()))
    assert values[:2] == pytest.approx([0.449599509206673, 0.625**2], rel=1e-12)
    assert values == pytest.approx([float(function(*point)) for function, point in calls], rel=1e-12)


@pytest.mark.parametrize("cse", [False, True])
@pytest.mark.parametrize("modules", [None, "mpmath"])
@pytest.mark.parametrize(
    ("formula", "snr", "expected"),
    [
        (scalar.rademacher_mmse, 80.0, 5.86452919981e-19),
        (scalar.rademacher_mmse, 0.0, 1),
        (scalar.rademacher_psi, 1e-12, 2.5e-25),
        (scalar.rademacher_mutual_information, 1e12, np.log(2)),
        (scalar.gaussian_psi, 1e-12, 2.5e-25),
        (scalar.gaussian_psi.diff(lam), 1e-12, 5e-13),
        (scalar.gaussian_mutual_information, 1e-30, 5e-31),
        (wigner.gaussian_mmse, 0.0, 1),
        (wigner.potential_for(gaussian, 1e-10), 3.0, 1.5e-20),
        (covariance.potential_for(gaussian, 1e-10).subs(alpha, 1), 3.0, 2e-20),
    ],
    ids=str,
)
def test_lambdify_is_accurate_at_range_ends(formula, snr, expected, modules, cse):
    value = sympy.lambdify(lam, formula, modules, cse=cse)(snr)
    assert float(value) == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ELEMENTARY_FORMS)
def test_closed_form_is_continuous_at_zero(name):
    formula = ELEMENTARY_FORMS[name]
    symbols = get_symbols(formula)
    for modules, symbol in itertools.product([None, "mpmath"], symbols):
        function = sympy.lambdify(symbols, formula, modules, cse=True)
        expected = compute_reference(formula, [1e-40 if other == symbol else 2 for other in symbols])
        value = function(*(0.0 if other == symbol else 2.0 for other in symbols))
        assert float(value) == pytest.approx(expected, abs=1e-15)


COORDINATES = st.floats(-40, 40).map(lambda exponent: 10**exponent) | st.floats(1 - 1e-9, 1 + 1e-9)


@settings(max_examples=150)
@given(st.sampled_from(sorted(ELEMENTARY_FORMS)), st.lists(COORDINATES, min_size=3, max_size=3))
def test_closed_form_keeps_relative_accuracy(name, coordinates):
    formula = ELEMENTARY_FORMS[name]
    point = coordinates[: len(formula.free_symbols)]
    value = sympy.lambdify(get_symbols(formula), formula)(*point)
    assert value == pytest.approx(compute_reference(formula, point), rel=1e-12, abs=0)


@pytest.mark.parametrize(
    "formula",
    [
        wigner.potential_for(SKEWED).diff(q, 2),
        wigner.potential_for(rademacher).diff(q),
        wigner.potential_for(two_point(t)),
        wishart.potential_for(rademacher, SKEWED).subs({q_u: q, q_v: q}),
        covariance.potential_for(gaussian),
        scalar.mmse(SKEWED, q).diff(q),
    ],
    ids=str,
)
def test_array_needs_no_pointwise_evaluation(formula, monkeypatch):
    formula, grid = formula.subs({lam: 2, alpha: 3}), np.linspace(0, 0.9, 301)
    expected = float(formula.subs({t: Rational(1, 3), q: Rational(9, 20)}).evalf())
    monkeypatch.delattr(code_generation, "compute_value")
    values = sympy.lambdify((t, q), formula)(np.array([[1 / 3], [0.25]]), grid)
    assert np.broadcast_to(values, (2, 301))[0, 150] == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize(
    ("formula", "snr", "error", "message"),
    [
        (scalar.psi(), 1, Unsupported, "P_0 has no value"),
        (scalar.psi(rademacher, lam * q), 1, Unsupported, "q has no value"),
        (E(derive.function("f")(lam * Z.scalar)), 1, Unsupported, r"f\(.*\) has no value"),
        (scalar.rademacher_psi, -1, InputError, "must not be negative"),
        (scalar.gaussian_psi, 1j, InputError, "must be real"),
    ],
    ids=str,
)
def test_invalid_call_raises_derive_error(formula, snr, error, message):
    with pytest.raises(error, match=message):
        sympy.lambdify(lam, formula)(snr)


def test_conjugate_of_psi_matches_closed_form():
    potential = contextual.potential_for(gaussian, gaussian).subs({lam: 0, gamma: 0, alpha: 1, q_v: 0})
    assert all(map(match_channel_quantity, potential.atoms(Node)))
    overlaps = np.array([0.1, 0.5, 0.9])
    expected = (overlaps + np.log1p(-overlaps)) / 2
    assert sympy.lambdify(q_u, potential)(overlaps) == pytest.approx(expected, rel=1e-12)
