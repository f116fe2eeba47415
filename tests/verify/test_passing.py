"""What passes: the acceptance of evidence, the domain of a claim, and the confirmation of witnesses."""

import pytest
import sympy
from verdict_helpers import check_statement, get_finding

import derive
from derive import at_least, at_most, check, claim, equal, erratum, parse, tends_to
from derive.numeric.passes import Program
from derive.verify import clear_caches

NOISE = "param s\nnoise Z\n"
SPINS = "spins x[n] ~ rademacher\nparam b\nnoise g\nhamiltonian b/sqrt(n) sum(i<j, g[i,j] x[i] x[j])\n"


@pytest.mark.parametrize(
    "statement",
    ["E[sin(s Z) tanh(s Z)] <= 0.8", "E[sign(Z + s)] = erf(s/sqrt(2))", "E[min(Z, 40)] + 1 = 1"],
)
def test_evidence_passes_only_by_numerics(statement):
    result = check_statement(NOISE, statement)
    assert (result.verdict, result.passed) == ("evidence", False)
    assert "by numerics" in result.reason
    accepted = check_statement(NOISE, f"{statement} by numerics")
    assert (accepted.verdict, accepted.passed) == ("evidence", True)


def test_comparison_with_nothing_free_is_settled():
    assert check_statement(NOISE, "E[tanh(Z)^2] <= 0.3943").verdict.is_verified
    assert check_statement(NOISE, "E[tanh(Z)^2] <= 0.3942").verdict == "refuted"


def test_narrow_peak_of_integrand_does_not_pass():
    statement = "E[1 + 10^6 exp(-10^10 (X - 0.3137)^2)] <= 2"
    assert not check_statement("signal x ~ uniform(0, 1)\n", statement).passed


@pytest.mark.usefixtures("without_prover")
def test_erratum_passes_as_its_correction_does():
    s, Z = derive.parameter("s"), derive.Noise("Z").scalar
    mean = sympy.sin(s) * sympy.tanh(s) * derive.E(Z**2) * 3 / 4
    printed, corrected = claim("e", at_most(mean, 0)), at_most(mean, "0.8")
    results = [check(erratum(printed, corrected, effect="None.", by=by)) for by in ((), "numerics")]
    assert [(result.verdict, result.passed) for result in results] == [("erratum", False), ("erratum", True)]


@pytest.mark.parametrize("statement", ["(1 - 2 s) E[exp(s Z^2)]^2 = 1", "E[exp(s Z^2)] >= 1"])
def test_claim_that_is_infinite_on_part_of_its_range_names_the_repair(statement):
    result = check_statement(NOISE, f"{statement} by numerics")
    assert not result.passed
    assert "s < 1/2" in result.reason
    assert check_statement(NOISE, f"{statement} given s < 1/2 by numerics").passed


def test_excluded_small_size_is_listed():
    finding = get_finding("signal x[n]\n", "E[sum(i<j, X[i] X[j])]/(n (n - 1)) = E[X[1]]^2/2")
    assert finding.verdict == "proved"
    assert "n >= 2" in finding.hypotheses


def test_show_of_undefined_expression_does_not_pass():
    assert not check(parse("signal x\nshow E[log(X)]").claims[0]).passed


def test_limit_of_undefined_expression_does_not_pass():
    n, a = derive.size("n"), derive.parameter("a")
    assert check(claim("c", tends_to(sympy.sqrt(a + 1) / n, 0, n))).passed
    assert not check(claim("c", tends_to(sympy.sqrt(100 - a) / n, 0, n))).passed


def test_narrow_peak_of_supremum_gives_no_wrong_verdict():
    t = derive.parameter("t", 0, 1)
    supremum = derive.sup(t * (1 - t) + sympy.exp(-(10**8) * (t - sympy.Rational(3137, 10000)) ** 2), t)
    assert check(claim("c", at_least(supremum, 1))).verdict != "refuted"
    assert not check(claim("c", at_most(supremum, 1))).passed
    assert not check(claim("c", equal(supremum, sympy.Rational(1, 4)))).passed


def test_difference_that_second_rule_does_not_show_is_no_witness(monkeypatch):
    confirm = Program.confirm
    monkeypatch.setattr(Program, "confirm", lambda *arguments: [confirm(*arguments)[0]] * 2)
    result = check_statement(NOISE, "E[tanh(Z)^2] <= 1/7 by numerics")
    clear_caches()
    assert result.verdict == "undecided"
    assert "a second does not" in result.reason


def test_cross_check_includes_size_past_degree():
    finding = get_finding(SPINS, "(n - 1) (n - 2) (n - 3) E<x1.x1> = (n - 1) (n - 2) (n - 3)")
    assert finding.verdict == "proved"
    assert "4" in {measurement.sizes["n"] for measurement in finding.measurements}
