import pickle
from concurrent.futures import ThreadPoolExecutor

import baselines
import flint
import mpmath
import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from scalar_channel_strategies import generate_components, generate_magnitudes, generate_priors, is_accurate
from scipy.optimize import brentq

from derive.asymptotics import (
    NeedleInHaystack,
    SpikedCovariance,
    SpikedWigner,
    SpikedWishart,
    critical_point,
    phase_diagram,
    tricritical_point,
)
from derive.errors import InputError, PrecisionError
from derive.priors import Mixture, bernoulli, finite, gaussian, rademacher, sparse_gaussian, two_point
from derive.scalar_channel import ScalarChannel

P_STAR = sympy.S.Half - 1 / (2 * sympy.sqrt(3))
TWO_SCALES = finite({0: "0.989999", 10: "0.01", 150: "0.000001"})


def get_kinds(thresholds):
    return [kind for kind, _ in thresholds]


@settings(max_examples=12)
@given(
    st.booleans().flatmap(lambda centred: generate_components(3, centred)),
    generate_magnitudes(-1, 0),
    st.sampled_from([2, 2, 3]),
)
def test_wigner_fixed_points_satisfy_equation_and_maximize_potential(rows, strength, order):
    prior = Mixture(rows)
    power = prior.moment(2)
    model, lam = SpikedWigner(prior, order), strength / power**order
    solution = model.solve(lam)
    for point in solution.fixed_points:
        if point.q > 1e-3 * power:
            mmse = baselines.mmse_mpmath(rows, float(lam) * point.q ** (order - 1), 15)
            assert float(point.q + mmse) == pytest.approx(float(power), rel=1e-12)
    potential = model.potential(lam, np.linspace(0, float(power), 3000))
    assert potential.max() <= solution.free_energy + 1e-11
    assert model.potential(lam, solution.q) == pytest.approx(float(solution.free_energy), abs=1e-11)
    assert float(solution.free_energy + solution.mutual_information) == pytest.approx(strength / (2 * order))
    assert solution.mmse <= solution.amp_mse <= (solution.pca_mse or np.inf) * (1 + 1e-14)


@settings(max_examples=10)
@given(
    generate_priors(),
    generate_priors(),
    generate_magnitudes(-1, 0),
    generate_magnitudes(-1, 0),
    st.sampled_from([0, 0, 0.5]),
)
def test_wishart_sweeps_in_each_parameter_agree_with_precise_solution(left, right, lam, alpha, gamma):
    model = SpikedWishart(left, right)
    given = [lam / (left.moment(2) * right.moment(2)), alpha, sympy.Rational(gamma) / left.moment(2) ** 2]
    solution = model.solve(*given)
    for k in range(3):
        sweep = model.solve(*given[:k], [given[k]], *given[k + 1 :])
        for name in (
            "q_u",
            "q_v",
            "free_energy",
            "mutual_information",
            "mmse",
            "amp_mse",
            "mmse_u",
            "pca_mse",
        ):
            assert getattr(sweep, name)[0] == pytest.approx(
                float(getattr(solution, name)), rel=1e-10, abs=1e-300
            )
    value = model.potential(given[0], alpha, solution.q_u, solution.q_v, given[2])
    assert value == pytest.approx(float(solution.free_energy), rel=1e-9, abs=1e-12)
    assert solution.mmse <= solution.amp_mse <= solution.pca_mse * (1 + 1e-14)


def test_gaussian_closed_forms():
    wigner = SpikedWigner(gaussian).solve(4, digits=40)
    assert (wigner.q, wigner.mmse, wigner.pca_mse, wigner.phase) == (0.75, 7 / 16, 7 / 16, "easy")
    covariance = SpikedCovariance(gaussian).solve("3/2", 2)
    assert is_accurate(covariance.q_u, 7 / 12, 15)
    assert is_accurate(covariance.pca_mse, 1 - (7 / 12) ** 2, 15)
    assert covariance.mmse == covariance.mmse_u == covariance.pca_mse
    assert is_accurate(SpikedWigner(gaussian, 4).thresholds(digits=40).values("dynamic")[0], 27 / 4, 40)


def test_pca_scales_with_second_moment():
    """Doubling X is the same as sixteen times lambda, with sixteen times the error."""
    doubled = finite({-2: "1/2", 2: "1/2"})
    assert is_accurate(
        SpikedWigner(doubled).solve("1/8").pca_mse, 16 * SpikedWigner(rademacher).solve(2).pca_mse, 14
    )
    actual, unit = (
        SpikedWishart(doubled, doubled).solve("1/8", 3),
        SpikedWishart(rademacher, rademacher).solve(2, 3),
    )
    assert is_accurate(actual.pca_mse, 16 * unit.pca_mse, 14)


def test_mixed_model_is_supremum_in_proposition_4_4_1():
    left, right, (lam, alpha, gamma) = two_point("1/4"), rademacher, (1, 2, 0.5)
    solution = SpikedWishart(left, right).solve(lam, alpha, gamma)

    def objective(q_u, q_v):
        conjugates = ScalarChannel(left).conjugate(q_u / 2) + alpha * ScalarChannel(right).conjugate(q_v / 2)
        return gamma * q_u**2 / 4 + alpha * lam * q_u * q_v / 2 - conjugates

    assert is_accurate(objective(solution.q_u, solution.q_v), solution.free_energy, 13)
    assert objective(0.9 * solution.q_u, solution.q_v) < solution.free_energy


def test_mixed_instability_is_where_gamma_and_alpha_lambda_squared_make_one():
    model = SpikedWishart(rademacher, gaussian)
    assert model.thresholds("1/2", 2).values("information") == [0.5]
    assert model.thresholds(alpha=2, gamma="1/2").values("information") == [0.5]
    assert model.thresholds(lam="1/2", gamma="1/2").values("information") == [2]
    assert list(model.thresholds(alpha=2, gamma=2)) == [("information", 0)]


def test_swapping_two_signals_changes_no_threshold():
    sparse = two_point("1/100")
    actual, swapped = (
        SpikedWishart(*pair).thresholds(alpha=1, digits=25)
        for pair in [(sparse, gaussian), (gaussian, sparse)]
    )
    assert (
        get_kinds(actual)
        == get_kinds(swapped)
        == ["dynamic", "information", "jump", "instability", "algorithmic"]
    )
    assert all(is_accurate(a.value, b.value, 25) for a, b in zip(actual, swapped, strict=True))


def test_phases_and_state_evolution():
    model = SpikedWigner(two_point("1/20"))
    sweep = model.solve([0, 0.5, 0.59, 0.7, 1, 1.5])
    assert sweep.phase.tolist() == ["impossible"] * 3 + ["hard"] * 2 + ["easy"]
    assert [point.stability for point in model.solve(0.7).fixed_points] == ["stable", "unstable", "stable"]
    assert model.state_evolution(1.5, 60)[[0, -1]] == pytest.approx([1 / 3, sweep.q[-1]], rel=1e-12)
    assert model.state_evolution(0.7, 200, start=1)[-1] == pytest.approx(sweep.q[3], rel=1e-12)
    covariance = SpikedCovariance(sparse_gaussian("3/20"))
    solution = covariance.solve(1, "1.02")  # between the instability and the algorithmic threshold
    assert solution.phase == "hard"
    assert covariance.state_evolution(1, 1.02, 3000)[0][-1] == pytest.approx(
        float(solution.amp.q_u), rel=1e-6
    )
    assert covariance.potential(1, 1.02, solution.q_v) == pytest.approx(
        float(solution.free_energy), rel=1e-10
    )


def test_each_of_multiple_thresholds_changes_solution():
    model = SpikedWigner(TWO_SCALES)
    thresholds = model.thresholds(digits=10)
    assert [len(thresholds.values(kind)) for kind in ("dynamic", "jump")] == [2, 2]
    for kind, value in thresholds[1:]:
        before, after = (model.solve(value * (1 + side * 1e-7), digits=8) for side in (-1, 1))
        if kind == "jump":
            assert after.q > 1.05 * before.q
        else:
            assert len(after.fixed_points) - len(before.fixed_points) == (2 if kind == "dynamic" else -2)


def test_solution_reports_tie():
    model = SpikedWigner(two_point("1/20"))
    (jump,) = model.thresholds(digits=25).values("jump")
    tied = model.solve(jump, digits=20)
    assert tied.tie
    assert [point.q > 0 for point in tied.maximisers] == [False, True]
    assert not model.solve(jump, digits=40).tie
    assert model.solve([0.6, float(jump)]).tie.tolist() == [False, True]


def test_solution_at_and_near_transition():
    assert [point.stability for point in SpikedWigner(rademacher).solve(1).fixed_points] == ["marginal"]
    assert is_accurate(SpikedWigner(rademacher).solve(1 + sympy.Rational(1, 10**40)).q, "1e-40", 15)
    assert SpikedWigner(gaussian).solve([1.000000000001]).q[0] == pytest.approx(1e-12, rel=1e-10, abs=0)
    marginal_point = SpikedWigner(gaussian, 3).solve(4).fixed_points[-1]
    assert (marginal_point.q, marginal_point.stability) == (0.5, "marginal")


def test_sweep_branches_are_accurate_near_transition():
    zero, branch = SpikedWigner(gaussian).solve([0, 1, "1.000000001"]).fixed_points
    assert zero.stability.tolist() == ["stable", "marginal", "unstable"]
    assert branch.q == pytest.approx([np.nan, np.nan, 1e-9 / 1.000000001], rel=1e-12, abs=0, nan_ok=True)


def test_unresolvable_distance_from_instability_raises():
    with pytest.raises(PrecisionError):
        SpikedWigner(rademacher).solve(1 + sympy.exp(-500))


def test_mmse_is_accurate_at_high_snr():
    solution = SpikedWigner(rademacher).solve(1000, digits=30)
    with mpmath.workdps(40):
        assert is_accurate(solution.mmse, 2 * mpmath.mpf("2.8202299027335839067390602135992075e-219"), 30)


def test_degenerate_models_are_exact():
    assert SpikedWigner(finite({2: 1})).solve(1).free_energy == 4
    assert SpikedWigner(finite({0: 1})).solve([0, 1]).mmse.tolist() == [0, 0]
    assert SpikedWigner(bernoulli("1/2")).solve([0, 1]).q[0] == 0.25
    assert list(SpikedWigner(finite({2: 1})).thresholds()) == [("information", 0)]
    known = SpikedWishart(rademacher, finite({1: 1})).solve(1, 2)
    assert is_accurate(known.q_u, ScalarChannel(rademacher).at(2).overlap, 15)
    assert is_accurate(
        SpikedWishart(rademacher, gaussian).solve(0, 1, 2).q_u, SpikedWigner(rademacher).solve(2).q, 15
    )


@pytest.mark.parametrize(("offset", "count"), [("-1e-14", 5), (0, 2), ("1e-14", 2)])
def test_thresholds_next_to_tricritical_point(offset, count):
    near = sympy.Rational(str(P_STAR.evalf(25))) + sympy.Rational(offset) if offset else P_STAR
    thresholds = SpikedWigner(two_point(near)).thresholds(digits=40)
    assert len(thresholds) == count
    if count == 5:  # Landau theory puts the jump at 8/9 of the way from the instability to the spinodal
        with mpmath.workdps(50):
            assert is_accurate((1 - thresholds[1].value) / (1 - thresholds[0].value), mpmath.mpf(8) / 9, 10)


def test_tricritical_and_critical_points():
    assert is_accurate(tricritical_point(two_point, (0.1, 0.4), digits=30), str(P_STAR.evalf(35)), 30)
    shifted = critical_point(
        lambda mean: Mixture([(1, mean, 1)]), (0.1, 0.9), lambda prior: SpikedWigner(prior, 3)
    )
    assert shifted == pytest.approx(8**-0.5, rel=1e-10)
    with pytest.raises(InputError, match="same order"):
        tricritical_point(two_point, (0.3, 0.4))


def test_jump_near_critical_point_is_detected():
    closing = critical_point(bernoulli, (0.02, 0.1))
    assert len(SpikedWigner(bernoulli(closing - 1e-7)).thresholds()) == 4
    assert len(SpikedWigner(bernoulli(closing + 1e-7)).thresholds()) == 1


def test_phase_diagram_matches_root_finding_over_scipy():
    diagram = phase_diagram(two_point, [0.01, 0.1, 0.3, 0.5])
    for p, threshold in zip(diagram.values[:2], diagram.information, strict=False):
        rows = [(p, ((1 - p) / p) ** 0.5, 0), (1 - p, -((p / (1 - p)) ** 0.5), 0)]
        snr = brentq(
            lambda g, r=rows: baselines.psi_scipy(r, g) - g * (1 - baselines.mmse_scipy(r, g)) / 4, 0.01, 2
        )
        assert threshold == pytest.approx(snr / (1 - baselines.mmse_scipy(rows, snr)), rel=1e-9)
    assert diagram.information[2:].tolist() == [1, 1]
    assert np.isnan(diagram.jump[2:]).all()


@pytest.mark.parametrize(
    ("family", "values", "model", "fixed"),
    [
        (sparse_gaussian, [0.05, 0.15, 1], SpikedCovariance, {"lam": 1}),
        (bernoulli, [0.01, 0.03, 0.5], SpikedWigner, {}),
        (lambda p: two_point(min(p, 1 - p)), [0.05, 0.9], SpikedWigner, {}),
    ],
)
def test_phase_diagram_matches_precise_thresholds(family, values, model, fixed):
    diagram = phase_diagram(family, values, model, **fixed)
    for value, found in zip(values, diagram.thresholds, strict=True):
        precise = model(family(sympy.Rational(str(value)))).thresholds(**fixed)
        assert get_kinds(found) == get_kinds(precise)
        assert [x for _, x in found] == pytest.approx([float(x) for _, x in precise], rel=1e-10)


def test_needle_in_haystack():
    needle = NeedleInHaystack()
    sweep = needle.solve([1, 2])
    assert sweep.mmse.tolist() == [1, 0]
    assert sweep.free_energy == pytest.approx([0, 1 - np.log(2)])
    assert is_accurate(needle.solve(2).mutual_information, np.log(2), 15)
    assert needle.solve(2 * sympy.log(2)).tie
    assert is_accurate(needle.thresholds()[0].value, 2 * np.log(2), 15)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: SpikedWigner(rademacher).solve(-1), "lambda must be at least 0"),
        (lambda: SpikedWigner(rademacher, 1), "order must be"),
        (lambda: SpikedWigner("rademacher").solve(1), "a prior of atoms"),
        (lambda: SpikedWishart(gaussian, gaussian).solve(1, float("inf")), "alpha must be a finite"),
        (lambda: SpikedWishart(gaussian, gaussian).solve([1], [2]), "only one parameter"),
        (lambda: SpikedWishart(gaussian, gaussian).thresholds(), "give lambda or alpha"),
        (lambda: SpikedCovariance(gaussian).thresholds(1, 1), "leave out one"),
        (lambda: SpikedCovariance(gaussian).potential(1, 1, [1]), "q must be below 1"),
        (lambda: phase_diagram(two_point, [0.1, 1.5]), "0 < p < 1"),
    ],
)
def test_invalid_input_raises(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_solver_is_thread_safe():
    prior, precisions = two_point("1/20"), (flint.ctx.prec, mpmath.mp.prec)

    def solve(model, index):
        if index % 3 == 0:
            return repr(model.thresholds(digits=5 + 4 * index))
        return repr(model.solve(sympy.Rational(index, 7), digits=(None, 60, 20)[index % 3]))

    shared_model = SpikedWigner(prior)
    with ThreadPoolExecutor(4) as pool:
        actual = list(pool.map(lambda index: solve(shared_model, index), range(12)))
    assert actual == [solve(SpikedWigner(prior), index) for index in range(12)]
    assert (flint.ctx.prec, mpmath.mp.prec) == precisions


def test_results_are_immutable_and_picklable():
    model = SpikedWigner(rademacher)
    thresholds, solution = pickle.loads(pickle.dumps((model.thresholds(digits=3), model.solve(2))))
    assert (thresholds.digits, thresholds.parameter, solution.parameters["lambda"]) == (3, "lambda", 2)
    with pytest.raises(AttributeError):
        thresholds.digits = 30
    with pytest.raises(TypeError):
        solution.parameters["lambda"] = 3


def test_covariance_potential_has_no_cancellation_at_small_overlap():
    """For a Gaussian prior the potential is (lambda^2 alpha^2 - alpha) q^2/4 + O(q^3)."""
    assert SpikedCovariance(gaussian).potential(2, 1, 1e-20) == pytest.approx(0.75e-40, rel=1e-12, abs=0)


def test_results_render_in_notebook():
    model = SpikedWigner(two_point("1/20"))
    assert "<td>unstable</td>" in model.solve(0.7)._repr_html_()
    assert "<td>phase</td>" in model.solve([0.7])._repr_html_()
    assert "<td>0.60005</td>" in model.thresholds(digits=5)._repr_html_()
