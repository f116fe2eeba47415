import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from rank_k_baselines import integrate_gauss_hermite
from scalar_channel_strategies import is_accurate
from sympy import Rational
from typer.testing import CliRunner

from derive import (
    InputError,
    PrecisionError,
    SpikedCovariance,
    SpikedWigner,
    SpikedWishart,
    parse_prior,
    phase_diagram,
)
from derive.cli import app
from derive.priors import bernoulli, finite, gaussian, iid, one_hot, rademacher, two_point

LINES = (Path(__file__).parent / "cluster-values.jsonl").read_text(encoding="utf-8").splitlines()
REFERENCES = [
    (args, list(rows)) for args, rows in itertools.groupby(map(json.loads, LINES), lambda x: x["args"])
]
SPARSE = two_point("1/20")
SKEWED = {(1, 0): Rational(1, 2), (0, 1): Rational(1, 3), (-1, -1): Rational(1, 6)}


def run_derive(*args):
    return CliRunner().invoke(app, args, catch_exceptions=False).stdout


def create_rotated_product(first, second, second_scale=1):
    """Independent entries in a rotated basis, which hides the product from the solver."""
    pairs = itertools.product(first.components, second.components)
    rows = ((x.mean, second_scale * y.mean, x.weight * y.weight) for x, y in pairs)
    return finite({((3 * x - 4 * y) / 5, (4 * x + 3 * y) / 5): weight for x, y, weight in rows})


def assert_same_thresholds(actual, expected):
    assert [kind for kind, _ in actual] == [kind for kind, _ in expected]
    assert [float(x) for _, x in actual] == pytest.approx([float(x) for _, x in expected], rel=1e-10)


@pytest.mark.parametrize(("args", "rows"), REFERENCES, ids=[" ".join(args) for args, _ in REFERENCES])
def test_cluster_thresholds_match_the_reference_values(args, rows):
    actual = {
        entry["kind"]: entry["value"] for entry in json.loads(run_derive(*args, "--json"))["thresholds"]
    }
    assert all(is_accurate(actual[row["key"]], row["value"], 6) for row in rows)


@pytest.mark.parametrize(("k", "has_jump"), [(2, False), (4, False), (5, True), (100, True)])
def test_one_hot_has_a_jump_from_five_classes_at_one_digit(k, has_jump):
    thresholds = SpikedWigner(one_hot(k)).thresholds(digits=1)
    assert thresholds.values("instability") == [k * k]
    assert bool(thresholds.values("jump")) == has_jump


def test_uninformative_point_of_one_hot_is_the_mean():
    solution = SpikedWigner(one_hot(4)).solve(10)
    assert solution.phase == "impossible"
    assert solution.q.astype(float) == pytest.approx(np.full((4, 4), 1 / 16), rel=1e-15)
    assert [float(solution.mmse), float(solution.free_energy)] == pytest.approx([3 / 16, 10 / 64])


def test_iid_columns_add_up():
    solution, single = SpikedWigner(iid(SPARSE, 6)).solve(0.7), SpikedWigner(SPARSE).solve(0.7)
    assert solution.q.astype(float) == pytest.approx(float(single.q) * np.eye(6), rel=1e-15)
    assert float(solution.mutual_information) == pytest.approx(6 * float(single.mutual_information))
    assert solution.phase == "hard" and solution.amp is solution.fixed_points[0]


def test_general_solver_matches_the_symmetric_one():
    # Doubling V and dividing lambda by 4 leaves the model unchanged, and selects the general solver.
    doubled = finite({tuple(row): "1/3" for row in (2 * np.eye(3, dtype=int)).tolist()})
    general, symmetric = SpikedWishart(iid(gaussian, 3), doubled), SpikedWishart(iid(gaussian, 3), one_hot(3))
    actual, expected = general.solve(1, 2), symmetric.solve(4, 2)
    for name in "q_u", "free_energy", "mutual_information", "mmse_u", "pca_mse_u":
        assert np.array(getattr(actual, name), float) == pytest.approx(
            np.array(getattr(expected, name), float), 1e-10
        )
    assert float(actual.mmse) == pytest.approx(4 * float(expected.mmse), rel=1e-10)
    assert_same_thresholds(general.thresholds(lam=1), symmetric.thresholds(lam=4))
    assert [general.solve(x, 2).phase for x in (0, 0.5, 1)] == ["impossible", "impossible", "easy"]


def test_general_solver_keeps_a_symmetry_that_it_is_not_told_of():
    model, single = SpikedWigner(create_rotated_product(SPARSE, SPARSE)), SpikedWigner(SPARSE)
    assert_same_thresholds(model.thresholds(digits=10), single.thresholds())
    assert [x.kind for x in model.thresholds(digits=1)] == [x.kind for x in single.thresholds()]
    for lam in 0.59, 1, 1.5:
        actual, expected = model.solve(lam), single.solve(lam)
        assert [x.stability for x in actual.fixed_points] == [x.stability for x in expected.fixed_points]
        assert float(actual.amp_mse) == pytest.approx(2 * float(expected.amp_mse), rel=1e-10)
        assert float(actual.free_energy) == pytest.approx(2 * float(expected.free_energy), rel=1e-10)


def test_general_solver_refuses_a_jump_that_is_too_small_to_locate():
    # The transition of two_point(p) is of first order below p = 0.2113249.
    first_order, continuous = (
        create_rotated_product(two_point(p), finite({0: 1})) for p in ("0.2113", "0.2114")
    )
    with pytest.raises(PrecisionError, match="tricritical"):
        SpikedWigner(first_order).thresholds()
    assert [x.kind for x in SpikedWigner(continuous).thresholds()] == ["information", "instability"]


def test_general_solver_finds_a_jump_in_the_second_direction():
    dynamic, _, jump, _, algorithmic = SpikedWigner(SPARSE).thresholds()
    expected = [("information", 1 / 16), ("instability", 1 / 16), dynamic, jump, algorithmic]
    assert_same_thresholds(SpikedWigner(create_rotated_product(SPARSE, rademacher, 2)).thresholds(), expected)


def test_general_solver_finds_the_folds_of_a_prior_with_a_mean():
    model = SpikedWigner(create_rotated_product(bernoulli("1/50"), finite({0: 1})))
    assert_same_thresholds(model.thresholds(), SpikedWigner(bernoulli("1/50")).thresholds())


def test_fold_in_a_weak_direction_creates_two_fixed_points():
    prior = parse_prior(
        "60/121 delta(-117/121, -183/121) + 60/121 delta(125/121, 180/121) + 1/121 delta(-480/121, 180/121)"
    )
    model = SpikedWishart(iid(gaussian, 2), prior)
    [dynamic] = model.thresholds(alpha=2).values("dynamic")
    below, above = (model.solve(float(dynamic) * factor, 2, digits=5) for factor in (1 - 1e-6, 1 + 1e-6))
    assert [x.stability for x in below.fixed_points] == ["unstable", "stable"]  # the first is uninformative
    assert [x.stability for x in above.fixed_points] == ["unstable", "stable", "unstable", "stable"]


def test_matrix_fixed_point_satisfies_the_equation_by_independent_quadrature():
    model = SpikedWigner(finite(SKEWED))
    solution = model.solve(2)
    q = solution.q.astype(float)
    psi, overlap, _ = integrate_gauss_hermite(list(SKEWED), list(SKEWED.values()), 2 * q, 100)
    assert q == pytest.approx(overlap, abs=1e-9)
    assert float(solution.free_energy) == pytest.approx(psi - (q * q).sum() / 2, rel=1e-9)
    assert model.potential(2, q) == pytest.approx(float(solution.free_energy), rel=1e-7)
    assert model.state_evolution(2, 60)[-1] == pytest.approx(q, abs=1e-7)
    assert model.solve([1, 2]).q[1] == pytest.approx(q, abs=1e-6)


def test_state_evolution_and_potential_of_clustering_agree_with_the_solution():
    model = SpikedWishart(iid(gaussian, 6), one_hot(6))
    solution, (q_u, q_v) = model.solve(7, 2), model.state_evolution(7, 2, 60)
    assert q_u[-1] == pytest.approx(solution.q_u.astype(float), rel=1e-8)
    assert q_v[-1] == pytest.approx(solution.q_v.astype(float), rel=1e-8)
    assert model.potential(7, 2, q_u[-1], q_v[-1]) == pytest.approx(float(solution.free_energy), rel=1e-11)


def test_covariance_potential_peaks_at_the_solution():
    model = SpikedCovariance(iid(rademacher, 2))
    solution = model.solve(2, 1)
    assert model.potential(2, 1, solution.q_v.astype(float)) == pytest.approx(float(solution.free_energy))


def test_gaussian_rows_with_a_mean_have_no_impossible_phase():
    model = SpikedWigner(parse_prior("iid(N(1, 1), 20)"))
    assert list(model.thresholds()) == [("information", 0)]
    assert model.solve("1/100").phase == "easy"


def test_phase_diagram_over_the_number_of_classes():
    assert phase_diagram(one_hot, [3, 4]).instability.tolist() == [9, 16]


def test_commands_print_matrices():
    args = "solve", "wigner", "--prior", "one_hot(5)", "--digits", "3", "--lambda"
    assert json.loads(run_derive(*args, "1", "--json"))["q"] == [["0.0400"] * 5] * 5
    assert run_derive(*args, "1:2:2", "--csv").startswith('lambda,"q[a,a]","q[a,b]",free_energy')
    text = run_derive(
        "channel", "--prior", "1/2 delta(1, 0) + 1/2 delta(0, 2)", "--snr", "0", "--digits", "2"
    )
    assert "overlap[1,2]        0.5\n" in text


@pytest.mark.parametrize(
    ("compute", "message"),
    [
        (lambda: SpikedWishart(gaussian, one_hot(3)).solve(1, 1), "must both be on rows"),
        (lambda: SpikedWishart(iid(gaussian, 2), one_hot(3)).solve(1, 1), "rows of one length"),
        (lambda: SpikedWigner(one_hot(3), 3), "needs a scalar prior"),
        (lambda: SpikedWigner(one_hot(10**6)).solve(1), "the limit is 1000"),
        (lambda: SpikedWigner(iid(bernoulli("1/2"), 4)).solve(1), "spans 4 dimensions"),
        (lambda: SpikedWishart(finite(SKEWED), finite(SKEWED)).solve(1, 1, 1), "gamma needs"),
    ],
)
def test_unsupported_models_are_rejected(compute, message):
    with pytest.raises(InputError, match=message):
        compute()
