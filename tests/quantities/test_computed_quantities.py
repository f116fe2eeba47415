import pytest
from sympy import Rational, log

from derive import Unsupported, at_most, check, claim, diff, equal, gaussian, rademacher, two_point
from derive.formulas import scalar, wigner
from derive.formulas.symbols import alpha, lam, n, t
from derive.numeric import evaluate
from derive.numeric.instances import Instance
from derive.numeric.sampling import SampledProgram
from derive.quantities import simulated, solved


def check_statement(statement, **options):
    return check(claim("c", statement, **options))


@pytest.mark.parametrize(
    ("statement", "verdict"),
    [
        (equal(solved.wigner(gaussian).q, wigner.gaussian_q_star), "evidence"),
        (
            equal(diff(solved.wigner(gaussian, 1 + lam).free_energy, lam), (lam / (1 + lam)) ** 2 / 4),
            "evidence",
        ),
        (equal(solved.covariance(gaussian).threshold("information"), alpha ** Rational(-1, 2)), "evidence"),
        (equal(solved.needle().threshold("jump"), 2 * log(2)), "checked"),
        (
            equal(solved.wigner_iterate(gaussian, lam, 2, t), lam**2 * t / (1 + lam * t + lam**2 * t)),
            "evidence",
        ),
        (equal(solved.wishart_iterates(gaussian, gaussian, 2, 3, 1, 1)[0], Rational(72, 91)), "checked"),
    ],
)
def test_solver_quantities_verify_in_equalities(statement, verdict):
    result = check_statement(statement)
    # A solver quantity is not analytic in a free parameter, so agreement at sample points is only evidence.
    assert (result.verdict, result.digits >= 20) == (verdict, True)


def test_wrong_equality_and_wrong_inequality_are_refuted():
    solution = solved.wigner(gaussian, 1 + lam)
    assert check_statement(equal(solution.mmse, 1 - solution.q)).verdict == "refuted"
    assert check_statement(at_most(solution.q**2, solution.q)).verdict == "evidence"
    assert check_statement(at_most(solution.q, solution.q**2)).verdict == "refuted"


def test_channel_quantity_accepts_parametric_prior():
    overlap = solved.channel("overlap", two_point(t), 1).subs(t, Rational(1, 4))
    assert abs(evaluate(overlap - scalar.overlap(two_point("1/4"), 1) + 1) - 1) < 1e-14


def test_simulated_quantity_rejects_exact_evaluation():
    top = simulated.wigner(rademacher, 4, 50).top_value
    assert check_statement(at_most(top, 100)).verdict == "undecided"
    with pytest.raises(Unsupported):
        evaluate(top)


@pytest.mark.parametrize("quantity", [wigner.free_energy_for, wigner.finite_mmse_for])
def test_sampling_agrees_with_quadrature(quantity):
    expr = quantity(two_point("1/4")).subs(lam, 2)
    [(value, standard_error, _)] = SampledProgram([expr], Instance(((n, 2),)), 40_000).compute_estimates()
    assert abs(value - evaluate(expr.subs(n, 2), 6)) < 3 * standard_error < 0.06
