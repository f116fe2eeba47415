"""Each name of the user docs exists and works."""

import importlib
import math
import re
import subprocess
import sys
from pathlib import Path

import pytest
import sympy
from sympy import Rational, sqrt

import derive

INDEX = (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")
TOP_LEVEL_SECTION, MODULE_SECTION, RESULT_SECTION, _ = INDEX.split("\n## ")
n, s, t = derive.size("n"), derive.parameter("s"), derive.parameter("t", 0, 1)


def list_rows(section):
    """The quoted names in each row of the table in `section`."""
    return [
        names for line in re.findall(r"^\|.*", section, re.M) if (names := re.findall(r"`([\w.]+)`", line))
    ]


def test_index_lists_exactly_the_public_names():
    assert sorted(name for row in list_rows(TOP_LEVEL_SECTION) for name in row) == sorted(derive.__all__)


def test_each_public_name_is_used_in_this_file():
    used = set(re.findall(r"derive\.(\w+)", Path(__file__).read_text(encoding="utf-8")))
    assert set(derive.__all__) <= used <= {*dir(derive), "cli"}


@pytest.mark.parametrize("row", list_rows(MODULE_SECTION), ids=lambda row: row[0])
def test_indexed_modules_have_their_names(row):
    module = importlib.import_module(row[0])
    for name in row[1:]:
        assert hasattr(module, name) or importlib.import_module(f"{row[0]}.{name}")


def test_command_line_starts_without_sympy():
    script = "import sys, derive, derive.cli; sys.exit('sympy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_priors_have_the_expected_second_moments():
    x = sympy.Symbol("x", real=True)
    expected = {
        derive.gaussian: 1,
        derive.rademacher: 1,
        derive.bernoulli("1/4"): Rational(1, 4),
        derive.two_point("1/4"): 1,
        derive.sparse_gaussian("1/4"): 1,
        derive.uniform(0, 3): 3,
        derive.finite({0: "1/2", 2: "1/2"}): 2,
        derive.Mixture([(1, 1, 2)]): 3,
        derive.Density(2 * x, x, 0, 1): Rational(1, 2),
        derive.AnyPrior(mean=2, variance=1): 5,
        derive.parse_prior("N(0, 7)"): 7,
    }
    assert all(isinstance(prior, derive.Prior) for prior in expected)
    assert {prior: prior.moment(2) for prior in expected} == expected


def test_python_model_equals_the_parsed_one():
    i, j = derive.indices("i j", n)
    signal, noise = derive.Signal("x", n), derive.Noise("Z")
    planted, replica = signal.copies()
    channel = derive.Channel("Y", sqrt(s) * planted[i] * planted[j], noise[i, j], derive.increasing(i, j))
    model = derive.Model(signal, channel)
    expr = derive.diff(derive.E(model.log_z), s) * model.E(derive.overlap(replica, planted))
    expr += derive.total(i, derive.function("r")(s) * derive.Cov(planted[i], model.log_z))
    header = (
        "signal x[n]\nparam s\nfunction r(s)\nnoise Z\nobserve Y[i,j] = sqrt(s) X[i] X[j] + Z[i,j] for i<j"
    )
    [parsed] = derive.parse(f"{header}\nshow {derive.text(expr)}").claims
    assert parsed.objects == derive.show("show-1", expr).objects
    assert r"\langle" in derive.latex(expr)


def test_expressions_evaluate_to_known_values():
    x, q = derive.parameters("x q")
    spin = derive.Signal("s", 3, derive.rademacher, planted=False)
    parabola = q * (2 - q)
    expected = {
        derive.Model(spin, derive.counting_measure(spin)).log_z: sympy.log(8),
        derive.Var(3 * derive.Noise("Z").scalar): 9,
        derive.at(derive.named("A", t + 2), {t: 1}): 3,
        derive.integral(t**2, t): Rational(1, 3),
        derive.sup(parabola, q): 1,
        derive.inf(-parabola, q): -1,
        derive.argmax(2 * parabola, q): 1,
        derive.argmin(-parabola, q): 1,
        derive.conjugate(derive.Definition("f", [q], q**2 / 2))(4): 8,
        derive.Flow("y", (q, x), [x])(1, [1])[0]: sympy.E,
    }
    for expr, value in expected.items():
        assert float(expr.evalf(8)) == pytest.approx(float(value), rel=1e-6)


def test_claims_get_their_verdicts():
    square = derive.equal((s + 1) ** 2, s**2 + 2 * s + 1)
    false_claim = derive.claim("false", derive.at_least(s, s + 1))
    expected = {
        derive.claim("square", square): derive.Verdict.PROVED,
        false_claim: derive.Verdict.REFUTED,
        derive.erratum(false_claim, square, effect="none"): derive.Verdict.ERRATUM,
        derive.definition("s", s): derive.Verdict.DEFINED,
        derive.untested("open", "no method"): derive.Verdict.UNTESTED,
    }
    for entry, verdict in expected.items():
        result = derive.check(entry)
        assert isinstance(entry, derive.Claim) and isinstance(result, derive.Result)
        assert result.verdict is verdict
    attributes = [
        name for line in re.findall(r"^\|(.*?)\|", RESULT_SECTION, re.M)[2:] for name in line.split(",")
    ]
    assert all(hasattr(result, name.strip(" `")) for name in attributes)


def test_limit_statements_pass():
    statements = derive.tends_to(1 / n, 0, n), derive.stays_bounded(n / (n + 1), n)
    assert derive.check(derive.claim("limits", *statements)).passed


def test_remainders_become_order_bounds():
    entry = derive.claim("a", derive.at_most(1 / n, derive.O(1 / n)), derive.chain(1 / n, "=", derive.o(1)))
    assert [(bound.scale, bound.is_little_o) for bound in entry.statements] == [(1 / n, False), (1, True)]


def test_gaussian_limits_match_their_closed_forms():
    prior = derive.gaussian
    assert float(derive.ScalarChannel(prior).at(3).mmse) == pytest.approx(1 / 4)
    assert float(derive.SpikedWigner(prior).solve(2).q) == pytest.approx(1 / 2)
    assert float(derive.SpikedWishart(prior, prior).solve(2, 1).q_u) == pytest.approx(1 / 2)
    assert float(derive.SpikedCovariance(prior).solve(2, 1).q_v) == pytest.approx(1 / 2)
    assert float(derive.NeedleInHaystack().solve(2).free_energy) == pytest.approx(1 - math.log(2))


def test_phase_transitions_match_known_values():
    assert derive.phase_diagram(derive.two_point, [0.3]).information[0] == pytest.approx(1)
    assert float(derive.tricritical_point(derive.two_point, between=(0.1, 0.4))) == pytest.approx(
        1 / 2 - 12**-0.5
    )
    assert derive.critical_point(derive.bernoulli, between=(0.04, 0.043)) == pytest.approx(0.04139, abs=1e-5)


def test_errors_share_a_base_class():
    with pytest.raises(derive.InputError):
        derive.bernoulli(2)
    for error in (derive.InputError, derive.PrecisionError, derive.Unsupported):
        assert issubclass(error, derive.DeriveError)


def test_wider_models_are_built_from_public_names():
    n, k, s = derive.size("n"), derive.size("k"), derive.parameter("s", 0, 1)
    i, j = derive.indices("i j", n)
    priors = derive.one_hot(k), derive.iid(derive.rademacher, k), derive.AnyRowPrior("P", k, symmetric=True)
    assert [prior.moment(1) for prior in priors] == [1 / k, 0, 0]
    planted = derive.Signal("x", (n, k), priors[0]).planted
    law = derive.bernoulli(s * planted[i, 1] * planted[j, 1])
    graph = derive.Observation("G", (i, j), law, derive.distinct(i, j))
    assert derive.text(derive.series(derive.E(graph[2, 1]), s, 0, 2)) == "series(E[G[2,1]], s, 0, 2)"
