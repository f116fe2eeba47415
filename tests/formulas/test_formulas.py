import pickle
import pkgutil
from importlib import import_module

import mpmath
import numpy as np
import pytest
import sympy
from sympy import Rational
from threadpoolctl import threadpool_limits

import derive.formulas
from derive import Mixture, Model, bernoulli, gaussian, parameter, rademacher, two_point
from derive.expressions import Index, SiteSum
from derive.formulas import catalogue, covariance, pca, scalar, vector, wigner, wishart
from derive.formulas.registry import FORMULA_NAMES
from derive.formulas.symbols import P_0, P_U, alpha, lam, q, q_star, q_u, q_v, rho, t
from derive.numeric import evaluate

FORMULAS = catalogue()
DEFINITION_BUILDERS = {
    scalar.psi: scalar.psi_definition,
    scalar.mmse: scalar.mmse_definition,
    scalar.mutual_information: scalar.mutual_information_definition,
}


def remove_sums(expr):
    """`expr` with each sum replaced by its body, to compare two groupings of one Hamiltonian."""
    return sympy.expand(expr.replace(lambda part: isinstance(part, SiteSum), lambda part: part.body))


def test_catalogue_lists_every_formula():
    for topic in pkgutil.iter_modules(derive.formulas.__path__):
        for name, value in vars(import_module(f"derive.formulas.{topic.name}")).items():
            if isinstance(value, sympy.Expr) and not value.is_Atom and not name.startswith("_"):
                assert FORMULAS[f"{topic.name}.{name}"] == value


@pytest.mark.parametrize("name", FORMULAS)
def test_formula_supports_pickle_latex_subs_and_diff(name):
    formula = FORMULAS[name]
    assert pickle.loads(pickle.dumps(formula)) == formula
    assert sympy.latex(formula) in formula._repr_latex_()
    assert lam not in formula.subs(lam, 2).free_symbols
    assert (formula.diff(lam) != 0) == (lam in formula.free_symbols)


@pytest.mark.parametrize("topic", [scalar, vector, wigner, wishart])
def test_explicit_hamiltonian_matches_channel(topic):
    from_channel = Model(topic.model().signals, topic.channel())
    assert remove_sums(topic.hamiltonian) == remove_sums(from_channel.hamiltonian)


def test_interpolation_endpoint_matches_model():
    assert remove_sums(wigner.interpolating_hamiltonian.subs(t, 1)) == remove_sums(wigner.hamiltonian)
    start = wishart.interpolation(r1=0, r2=0).hamiltonian.subs(t, 0)
    assert remove_sums(start) == remove_sums(wishart.hamiltonian.subs(lam, 1))


@pytest.mark.parametrize("prior", [rademacher, Mixture([(1, "1/3", "1/2")])], ids=str)
@pytest.mark.parametrize("build_closed_form", DEFINITION_BUILDERS, ids=lambda function: function.__name__)
def test_closed_forms_agree_with_the_definitions(build_closed_form, prior):
    snr = Rational(2, 5)
    assert (
        abs(
            evaluate(build_closed_form(prior, snr).doit(), 30)
            - DEFINITION_BUILDERS[build_closed_form](prior)(snr).evalf(30)
        )
        < 1e-29
    )


@pytest.mark.parametrize("prior", [gaussian, rademacher, bernoulli("1/3")], ids=str)
def test_overlap_is_twice_derivative_of_psi(prior):
    derivative = sympy.Float(evaluate(scalar.psi(prior).diff(lam).subs(lam, Rational(1, 2)), 20), 20)
    assert abs(scalar.overlap(prior, "1/2").evalf(20) - 2 * derivative) < 1e-18
    assert abs(prior.moment(2) - scalar.mmse(prior, "1/2").evalf(20) - 2 * derivative) < 1e-18


def test_evalf_is_correct_to_60_digits():
    with mpmath.workdps(70):
        mean = mpmath.quad(lambda z: mpmath.tanh(z + 1) * mpmath.npdf(z), mpmath.linspace(-20, 20, 21))
        assert abs(mpmath.mpf(scalar.rademacher_mmse.subs(lam, 1).evalf(60)) - (1 - mean)) < 1e-59


def test_lambdify_takes_arrays_and_mpmath_numbers():
    potential = wigner.potential_for(two_point("1/4"))
    exact = [float(potential.subs({lam: 2, q: Rational(k, 4)}).evalf()) for k in (1, 2)]
    assert sympy.lambdify((lam, q), potential)(2, np.array([0.25, 0.5])) == pytest.approx(exact, rel=1e-12)
    assert float(sympy.lambdify((lam, q), potential, "mpmath")(2, 0.5)) == pytest.approx(exact[1], rel=1e-12)
    mmse = sympy.lambdify((lam, covariance.q_star), covariance.mmse_for(gaussian))
    assert mmse(2, 0.5) == 0.75


def test_subs_replaces_prior():
    values = {lam: 2, covariance.q_star: Rational(1, 2)}
    assert float(covariance.mmse.subs(P_U, bernoulli("1/2")).subs(values).evalf()) == pytest.approx(
        0, abs=1e-12
    )
    substituted = wigner.potential.subs(P_0, rademacher) - wigner.potential_for(rademacher)
    assert abs(float(substituted.subs({lam: 1, q: Rational(1, 3)}).evalf())) < 1e-14


def test_prior_parameter_named_lambda_is_not_captured():
    prior = Mixture([("1/2", 0, 0), ("1/2", lam, 0)])
    snr = parameter("s")
    assert scalar.psi(prior, snr).free_symbols == {lam, snr}


@pytest.mark.parametrize("point", [(2, 1), ("1/2", 9), (3, "1/2"), ("1/2", 1), (1, "1/3")])
def test_gaussian_covariance_solution_maximises_potential(point):
    values = dict(zip((lam, alpha), map(Rational, point), strict=True))
    maximiser = covariance.gaussian_q_star.subs(values)
    potential = sympy.lambdify(covariance.q, covariance.potential_for(gaussian).subs(values))
    grid = np.linspace(0, 0.999, 1000)
    assert abs(grid[potential(grid).argmax()] - maximiser) < 1e-3
    assert (
        covariance.q_star_equation_for(gaussian).subs(values).subs(covariance.q_star, maximiser) == sympy.true
    )
    assert covariance.mmse_for(gaussian, maximiser).subs(values) == covariance.gaussian_mmse.subs(values)
    assert covariance.gaussian_mmse.subs(values) == pca.covariance_mse.subs(values).subs(rho, 1)
    pair = {q_u: covariance.gaussian_overlap_u.subs(values), q_v: maximiser}
    assert [side.subs(values).subs(pair) for side in wishart.state_evolution_for(gaussian, gaussian)] == [
        *pair.values()
    ]
    difference = wishart.potential_for(gaussian, gaussian).subs(pair) - covariance.potential_for(
        gaussian, maximiser
    )
    assert abs(difference.subs(values).evalf()) < 1e-14


@pytest.mark.parametrize("snr", [Rational(1, 2), Rational(3)])
def test_pca_is_optimal_for_a_gaussian_wigner_spike(snr):
    maximiser = wigner.gaussian_q_star.subs(lam, snr)
    assert wigner.state_evolution_for(gaussian, maximiser).subs(lam, snr) == maximiser
    mmse = wigner.mmse_for(gaussian).subs(q_star, maximiser)
    assert mmse == wigner.gaussian_mmse.subs(lam, snr) == pca.wigner_mse.subs({lam: snr, rho: 1})


@threadpool_limits.wrap(limits=1)  # BLAS threads spin on a loaded machine
def test_pca_formulas_match_sample_with_non_unit_second_moment():
    n, parameters, random = 500, {lam: 1.5, alpha: 2, rho: 1.7}, np.random.default_rng(0)
    u, v = np.sqrt(1.7) * random.choice([-1, 1], n), random.choice([-1, 1], 2 * n)
    noise = random.normal(size=(n, 2 * n))
    left, values, _ = np.linalg.svd(np.sqrt(1.5 / n) * np.outer(u, v) + noise, full_matrices=False)
    assert values[0] / np.sqrt(n) == pytest.approx(pca.covariance_singular_value.subs(parameters), rel=0.03)
    assert (left[:, 0] @ u) ** 2 / n == pytest.approx(pca.covariance_overlap.subs(parameters), rel=0.05)
    values, vectors = np.linalg.eigh(np.sqrt(1.5 / n) * np.outer(u, u) + noise[:, :n], UPLO="L")
    assert values[-1] / np.sqrt(n) == pytest.approx(pca.wigner_eigenvalue.subs(parameters), rel=0.03)
    assert (vectors[:, -1] @ u) ** 2 / n == pytest.approx(pca.wigner_overlap.subs(parameters), rel=0.05)
    for mse, overlap in ((pca.wigner_mse, pca.wigner_overlap), (pca.covariance_mse, pca.covariance_overlap)):
        assert float(mse.subs(parameters)) == pytest.approx(1.7**2 - float(overlap.subs(parameters)) ** 2)


def test_distinct_symbols_print_differently():
    symbols = set().union(*(formula.free_symbols for formula in FORMULAS.values()))
    for module in FORMULA_NAMES:
        symbols |= {
            value
            for name, value in vars(module).items()
            if isinstance(value, sympy.Symbol) and not isinstance(value, Index) and not name.startswith("_")
        }
    for print_symbol in (str, sympy.latex, derive.latex):
        assert len(set(map(print_symbol, symbols))) == len(symbols)


def test_covariance_potential_depends_on_documented_symbol():
    slope = sympy.diff(covariance.potential_for(gaussian), q)
    assert slope.subs({lam: 2, alpha: 1, q: Rational(1, 4)}) == Rational(1, 6)
