"""Verdicts on limits and bounded sequences."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sympy import Rational, exp, log, oo, sin, sqrt

import derive
from derive import E, InputError, check, claim, rademacher, stays_bounded, tends_to, two_point
from derive.expressions.computed import Routine
from derive.formulas import scalar, wigner
from derive.formulas.symbols import P_0, Z, i, lam, n, t
from derive.numeric.sampling import SampledProgram
from derive.quantities import simulated, solved
from derive.verify.instance_space import InstanceSpace
from derive.verify.limit_verdicts import judge_limit
from derive.verify.trends import Point, forecast_limit

X, x = wigner.signal().copies()


def get_verdict(statement, **options):
    return check(claim("c", statement, **options)).verdict


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        (tends_to((1 + lam / n) ** n, exp(lam), n), "evidence"),
        (tends_to((1 + lam / n) ** n, exp(lam) * Rational(1001, 1000), n), "refuted"),
        (tends_to(log(1 + exp(lam * n)) / n, lam, n), "evidence"),
        (tends_to(log(n) / sqrt(n), 0, n), "evidence"),
        (tends_to(exp(-n), 0, n), "evidence"),
        (tends_to(1 / log(n), 0, n), "undecided"),
        (tends_to(sin(n), 0, n), "undecided"),
        (tends_to((-1) ** n, 1, n), "undecided"),
        (stays_bounded(n * (1 - (-1) ** n), n), "undecided"),
        (tends_to(log(n), 5, n), "refuted"),
        (tends_to(log(n), oo, n), "evidence"),
        (tends_to(log(n), -oo, n), "refuted"),
        (tends_to(1 - 1 / n, oo, n), "refuted"),
        (tends_to(log(1 - t), -oo, t, 1), "evidence"),
        (tends_to(abs(lam - 1) / (lam - 1), -1, lam, 1, from_below=True), "evidence"),
        (tends_to(abs(lam - 1) / (lam - 1), -1, lam, 1), "refuted"),
        (tends_to(1 + 1 / n, 1, n, relation="<="), "proved"),
        (tends_to(1 + 1 / n, 2, n, relation="<="), "proved"),
        (tends_to(1 + 1 / n, 2, n, relation=">="), "refuted"),
        (tends_to(n, 2, n, relation=">="), "evidence"),
        (tends_to(scalar.mmse(), E(X[1] ** 2) - E(X[1]) ** 2, lam, 0), "evidence"),
        (tends_to(scalar.mmse(), E(X[1] ** 2), lam, 0), "refuted"),
        (stays_bounded(n / (n + lam), n), "evidence"),
        (stays_bounded(1 / log(n), n), "evidence"),
        (stays_bounded(log(n), n), "refuted"),
        (stays_bounded(log(log(n)), n), "undecided"),
        (stays_bounded(-sqrt(1 + lam), lam), "refuted"),
        (stays_bounded(n * E((derive.overlap(X, X) - E(X[1] ** 2)) ** 2), n, samples=0), "evidence"),
        (stays_bounded(n**2 * E((derive.overlap(X, X) - E(X[1] ** 2)) ** 2), n), "undecided"),
    ],
)
def test_limit_has_expected_verdict(statement, expected):
    assert get_verdict(statement) == expected


def test_small_sizes_refute_nothing():
    entry = claim("c", tends_to(n / (n + 1000), 1, n, along=[2, 4, 8]))
    assert judge_limit(entry.statements[0], entry).verdict == "undecided"
    assert check(entry).verdict == "proved"


def test_conditions_choose_the_instance():
    assert get_verdict(tends_to(lam**n, 0, n), given=[lam < Rational(9, 10)]) == "evidence"
    assert get_verdict(tends_to(lam**n, 0, n, at={lam: 1})) == "refuted"


@pytest.mark.parametrize(("error", "expected"), [(0, "evidence"), (Rational(1, 5), "refuted")])
def test_simulated_eigenvalue(error, expected):
    top = simulated.wigner(rademacher, 4).top_value
    assert get_verdict(tends_to(top, Rational(5, 2) + error, n, along=[100, 200, 400])) == expected


@pytest.mark.parametrize(("rate", "expected"), [(None, "undecided"), (1, "refuted")])
def test_noisy_values_that_still_move_refute_only_with_stated_rate(rate, expected):
    def measure_runs(size):
        return 1 + 5 / float(size) + np.random.default_rng(int(size)).normal(0, 0.004, 16)

    values = Routine(measure_runs, "f", is_random=True)(n)
    assert get_verdict(tends_to(values, 1, n, along=[50, 150, 450], rate=rate)) == "evidence"
    assert get_verdict(tends_to(values, "0.95", n, along=[50, 150, 450], rate=rate)) == expected


@pytest.mark.parametrize(("error", "expected"), [(0, "evidence"), (Rational(1, 4), "undecided")])
def test_enumerated_free_energy(error, expected):
    limit = solved.wigner().free_energy + error
    assert (
        get_verdict(tends_to(wigner.free_energy, limit, n, at={P_0: derive.bernoulli("1/2"), lam: 12}))
        == expected
    )


def test_sampled_mean_inside_quadrature_keeps_standard_error():
    W = derive.Noise("W").scalar
    one = E(E(derive.total(i, (W + Z[i]) ** 2), over=Z)) / (2 * n)
    [(value, standard_error, _)] = SampledProgram(
        [one], InstanceSpace([one]).get_typical_instance({n: 3}), 512
    ).compute_estimates()
    assert 0 < abs(value - 1) < 3 * standard_error < 0.2


def test_limit_off_by_reported_sensitivity_fails():
    entry = claim("c", tends_to(1 + 1 / n, 1, n, along=[10, 20, 40]))
    reason = judge_limit(entry.statements[0], entry).reason
    offset = Rational(reason.split("off by ")[1].split()[0]) * Rational(11, 10)
    assert {get_verdict(tends_to(1 + 1 / n, 1 + e, n, along=[10, 20, 40])) for e in (offset, -offset)} == {
        "undecided"
    }


@given(st.floats(-5, 5), st.floats(0.1, 5), st.floats(0.3, 4))
def test_forecast_contains_limit_of_power_law(limit, size, rate):
    points = [Point(1 / k, limit + size / k**rate, 1e-15) for k in (3, 5, 9)]
    center, radius = forecast_limit(points)
    assert abs(center - limit) <= radius


def test_statements_pickle_and_print():
    statement = tends_to(
        simulated.wigner().pca("mse"), solved.wigner().pca_mse, n, at={P_0: two_point("1/4")}
    )
    assert pickle.loads(pickle.dumps(statement)) == statement
    assert derive.text(statement.limit) == "MSE_PCA(P_0, lambda)"
    assert r"\mathrm{MSE}^{\mathrm{PCA}}" in derive.latex(statement)


@pytest.mark.parametrize(
    "build",
    [
        lambda: tends_to(n, n, n),
        lambda: tends_to(n, 0, n, 0),
        lambda: tends_to(n, 0, n, along=[1, 2]),
        lambda: tends_to(n, 0, n, relation="<"),
        lambda: stays_bounded(n, 2 * n),
        lambda: stays_bounded(n, n, at={n: 2}),
        lambda: tends_to(exp(-lam * n), 0, n, at={lam: -1}),
        lambda: stays_bounded(n, n, at={lam: rademacher}),
        lambda: stays_bounded(n, n, at={derive.AnyPrior(moments={2: 1}): derive.bernoulli("1/2")}),
        lambda: check(claim("c", stays_bounded(n, n, along=[4, 2, 8]))),
    ],
)
def test_invalid_limit_raises_input_error(build):
    with pytest.raises(InputError):
        build()


def test_noisy_forecast_contains_true_limit_and_excludes_distant_one():
    random = np.random.default_rng(0)
    trials = [
        forecast_limit([Point(1 / k, 1 + 2 / k + random.normal(0, 0.01), 0, 0.01) for k in (100, 200, 400)])
        for _ in range(1000)
    ]
    assert sum(abs(center - 1) > radius for center, radius in trials) <= 5
    assert not any(abs(center - 1.15) <= radius for center, radius in trials)
