"""False claims that are designed to pass by mistake, and what a verdict reports."""

import mpmath
import pytest
import sympy
from verdict_helpers import check_statement

import derive
from derive import at_least, chain, check, claim, equal, erratum, parameter, parse, text
from derive.expressions.extrema import argmax
from derive.formulas import scalar
from derive.verify import mutate

WIGNER = """
signal x[n]
param lambda
noise Z
observe Y[i,j] = sqrt(lambda/n) X[i] X[j] + Z[i,j] for i < j
"""
SPIN_GLASS = (
    "spins s[n] ~ rademacher\nparam beta\nnoise g\nhamiltonian beta sum(i<j, g[i,j] s[i] s[j])/sqrt(n)\n"
)
SCALAR = "signal x\nparam s\nnoise Z, W, V\nobserve Y = sqrt(s) X + Z\n"
BINARY = SCALAR.replace("signal x", "signal x ~ rademacher")
MISMATCHED = "signal x\nparam k, s\nnoise Z\nhamiltonian sqrt(k) (sqrt(s) X + Z) x - k x^2/2\n"


@pytest.mark.parametrize(
    ("model", "statement"),
    [
        (SPIN_GLASS, " ".join(f"(n - {k})" for k in range(1, 30)) + " E<(s1.s2)^2> = 0"),
        (SPIN_GLASS, " ".join(f"(n - {k})" for k in range(1, 15)) + " E[tanh(<(s1.s2)^2>)] = 0"),
        (SPIN_GLASS, "n <= 1000"),
        (SPIN_GLASS, "E<(s1.s2)^2> <= 100/n^2"),
        (SPIN_GLASS, "E<sum(i, s[i])^2> <= 500"),
        (SPIN_GLASS, "abs(n - 40) E<(s1.s2)^2> = (40 - n) E<(s1.s2)^2>"),
        (SPIN_GLASS, "log(n) <= 5"),
        ("spins s[n] ~ rademacher\n", "<sum(i, s[i])^2> <= 10 sqrt(n)"),
        ("spins s[n] ~ rademacher\n", "<abs(sum(i, s[i]))> <= 5"),
        (SCALAR, "diff(E[sign(Z + s)], s) = 0"),
        (SCALAR, "E[min(X^2, 25)] = E[X^2]"),
        (SCALAR, "E[max(abs(Z) - 20, 0)] = 0"),
        (SCALAR, "max(s, 1e-12) = s"),
        (SCALAR, "E[X^2] <= 1000"),
        (SCALAR, "E[X^4] <= 100 (E[X^2])^2"),
        (SCALAR, "E[(X - <x>)^2] <= 0.9/s"),
        (SCALAR, "E[tanh(s Z)^2] <= 0.99"),
        (WIGNER, "n E<x.X> <= 12 E[X[1]^2]"),
        (BINARY, "1 - E[<x>^2] <= exp(-0.55 s)"),
        (BINARY, "E[<x>^2] <= 0.999999999"),
        ("param a\nsignal x ~ uniform(-a, a)\n", "diff(E[sign(X - 1/10)], a) = 0"),
        ("param t in (-oo, -50)\nnoise Z\n", "E[tanh(t + Z)] = -1"),
        ("noise Z\n", "E[tanh(Z - 50)] = -1"),
        ("param e in (0, 1e-12)\nnoise Z\n", "E[cos(e Z)] = 1 - e^2/2"),
        ("param e in (0, 1e-12)\nnoise Z\n", "E[tanh(e Z)^2] >= e^2"),
        (SCALAR, "E[min(X^2, 1e9 E[X^2])] = E[X^2]"),
        (SCALAR, "E[max(abs(Z) s - 30 s, 0)] = 0"),
        (SCALAR, "abs(s - 1000) = 1000 - s"),
        (SCALAR, "s E[X^2] <= 100000 E[X^2]"),
        (SCALAR, "E[Z/Z] = E[-1/Z^2]"),
        (SCALAR, "E[Z (Z^2 - 1)/abs(Z^2 - 1)^(1/2) Z] = 0"),
        (SCALAR, "E[Z^2 (Z^2 - 1) (Z^2 - 3)] = 0"),
        (SCALAR, "diff(E[abs(X - s)], s, 2) = 1"),
        (SCALAR, "sqrt((1 - s)^2) = 1 - s"),
        (SCALAR, "E[X] (E[X^5] - E[X^5]) + E[exp(s Z)] = exp(s^2/2) + exp(-200)"),
        ("signal x ~ rademacher\nnoise Z\nobserve Y = 40 X + Z\n", "E[(X - <x>)^2] = 0"),
        ("signal x ~ rademacher\nnoise Z\nobserve Y = 20 X + Z\n", "E<x X> = 1"),
    ],
)
def test_false_claim_does_not_pass(model, statement):
    assert not check_statement(model, statement).passed


@pytest.mark.parametrize(
    ("model", "statement"),
    [
        (SCALAR, "diff(E[abs(Z + s)], s, 2) = sqrt(2/pi) exp(-s^2/2)"),
        (SCALAR, "E[max(Z - s, 0)] >= exp(-s^2)/100"),
        (SCALAR, "E[exp(-logZ)] = 1"),
        (SCALAR, "E[exp(-logZ)] >= 1"),
        ("param t in (0, 1/2)\nnoise Z\n", "E[exp(t Z^2)] >= 1/sqrt(1 - 2 t) - 1/1000"),
    ],
)
def test_true_claim_is_not_refuted(model, statement):
    assert check_statement(model, statement).verdict != "refuted"


def test_derivative_in_prior_parameter_is_proved():
    model = "param p in (0, 1)\nsignal x ~ two_point(p)\n"
    assert check_statement(model, "diff(E[X^4], p) = (2 p - 1)/(p^2 (1 - p)^2)").verdict == "proved"


@pytest.mark.parametrize(
    ("model", "statement", "hint"),
    [
        (WIGNER, "E<x.x> = 1", "spins of +1 and -1"),
        (WIGNER, "E<sum(i, x[i])> = 0", "symmetric priors"),
        (MISMATCHED, "E<x1 x2> = E<x X>", "would have to be"),
        (MISMATCHED, "E<x1 x2> = E<x X>", "It holds for k = s"),
    ],
)
def test_refutation_hints_at_special_case(model, statement, hint):
    assert any(hint in line for line in check_statement(model, statement).broken.hints)


def test_show_keeps_log_z_inside_its_expectation():
    result = check(parse(f"{SCALAR}show diff(E[logZ^2], s)").claims[0])
    assert result.verdict == "proved"
    assert text(result.derived) == "E[<x>^2] + E[<x>^2 logZ]"


def test_identity_of_three_atom_priors_is_refuted():
    moments = sympy.symbols("m0:7")
    hankel = sympy.Matrix(4, 4, lambda i, j: moments[i + j]).det()
    X = derive.Signal("x").planted
    determinant = hankel.subs({m: derive.E(X**k) if k else 1 for k, m in enumerate(moments)})
    assert check(claim("hankel", equal(determinant, 0))).verdict == "refuted"


def test_sparse_grid_does_not_refute_product_of_many_noises():
    squares = [f"tanh(s {noise})^2" for noise in ("A", "B", "C", "D", "F", "G")]
    model = "param s\nnoise A, B, C, D, F, G\n"
    assert check_statement(model, f"E[{' '.join(squares)}] = (E[{squares[0]}])^6").verdict != "refuted"


def test_integrand_beyond_last_node_gives_no_witness():
    assert check_statement("noise Z, W\n", "E[exp(3 W^2 Z/(1 + W^2/50))] >= 1").verdict != "refuted"


@pytest.mark.usefixtures("without_prover")
def test_chain_takes_weakest_verdict_and_names_failing_link():
    result = check_statement(WIGNER, "E<x.X> = E<x1.x2> = 2 E<x.X> >= 0")
    assert [finding.verdict for finding in result.findings] == ["proved", "refuted", "evidence"]
    assert result.verdict == "refuted"
    assert text(result.broken.residual) == "-E<x1.x2>"


def test_witness_exceeds_its_error_and_is_reproducible():
    result = check_statement(SCALAR, "E<x X> = E[X^2]")
    witness = result.broken.witness
    channel = derive.ScalarChannel(derive.parse_prior(witness.priors["P_x"])).at(
        witness.parameters["s"], digits=20
    )
    assert abs(mpmath.mpf(witness.left) - channel.overlap) < 10 * mpmath.mpf(witness.error) + 1e-3
    assert abs(float(witness.left) - float(witness.right)) > 30 * float(witness.error)


def test_proof_lists_rules_and_hypotheses():
    [finding] = check_statement(WIGNER, "diff(E[logZ], lambda) = (n - 1)/4 E<x[1] x[2] X[1] X[2]>").findings
    assert {"differentiate", "integrate by parts", "Nishimori", "exchangeability"} <= set(finding.rules)
    assert {"n >= 2", "P_x is any prior of bounded support"} <= set(finding.hypotheses)
    assert {"2", "3"} <= {measurement.sizes["n"] for measurement in finding.measurements}
    assert finding.digits >= 30


def test_four_indices_are_measured_at_four_sites():
    [finding] = check_statement(WIGNER, "E<(x1.x2)^4> = E<(x.X)^4>").findings
    assert "4" in {measurement.sizes["n"] for measurement in finding.measurements}


def test_steps_name_what_was_integrated_and_exchanged():
    [finding] = check_statement(SCALAR, "diff(E[logZ], s) = E<x X>/2", steps=True).findings
    steps = [(step.rule, step.detail) for step in finding.traces[0].steps]
    assert steps[:3] == [
        ("differentiate", "s"),
        ("integrate by parts", "Z"),
        ("Nishimori", "X and a replica of x"),
    ]


@pytest.mark.usefixtures("without_prover")
def test_inequality_reports_minimum_slack():
    [finding] = check_statement(SCALAR, "E[(X - <x>)^2] <= 2 E[X^2]").findings
    assert finding.verdict == "evidence"
    assert 1 / 3 <= float(finding.slack) + 1e-3 < 0.35


@pytest.mark.usefixtures("without_prover")
def test_conditions_restrict_the_search():
    a, b = derive.parameters("a b")
    assert check(claim("square", at_least(a**2, b**2), given=[a > b])).verdict == "evidence"
    assert check(claim("square", at_least(a**2, b**2))).verdict == "refuted"
    assert check(claim("empty", at_least(a, b), given=[a > b, b > a])).verdict == "undecided"


def test_equal_sides_refute_a_strict_inequality():
    t = parameter("t", 0, 1)
    assert check(claim("strict", chain(sympy.sqrt((1 - t) ** 2), "<", 1 - t))).verdict == "refuted"


def test_erratum_requires_false_original_and_true_correction():
    a = parameter("a")
    false, true = equal((a + 1) ** 2, a**2 + 1), equal((a + 1) ** 2, a**2 + 2 * a + 1)
    assert check(erratum(claim("e", false), true, effect="None.")).effective_verdict == "proved"
    assert check(erratum(claim("e", true), true, effect="None.")).verdict == "undecided"
    assert check(erratum(claim("e", false), false, effect="None.")).verdict == "refuted"


def test_false_mutants_are_caught_and_true_ones_listed_separately():
    derivative, bound = parse(
        f"{SCALAR}check diff(E[logZ], s) = E<x X>/2 + E[Z X]\ncheck E<x X> <= E[X^2]"
    ).claims
    mutants = mutate(derivative)
    assert mutants.tried == mutants.caught >= 1
    assert mutants.still_true
    assert (mutate(bound).tried, mutate(bound).caught) == (3, 3)


@pytest.mark.usefixtures("without_prover")
def test_derivative_at_range_end():
    prior, (lam, q) = derive.AnyPrior(moments={1: 0, 2: 1}), derive.parameters("lambda q")
    psi = scalar.psi_definition(prior)
    assert check(claim("curvature", equal(psi.derivative(2)(0), "1/2"))).verdict == "proved"
    # At a huge lambda, a step that suits q alone measures the slope at infinity.
    slope = derive.Definition("F", [q], psi(lam * q)).derivative(1)(0)
    assert check(claim("slope", at_least(lam / 100, slope))).verdict == "evidence"


def test_error_larger_than_both_sides_gives_no_digits():
    lam, q = derive.parameters("lambda q")
    best = argmax(lam * q - q**4, q)
    slope = derive.Definition("f", [q], derive.E(sympy.tanh(q + derive.Noise("Z").scalar / 50))).derivative(1)
    assert (
        check(claim("scaled", equal(slope(best), slope(best) * sympy.Rational(11, 10)))).verdict == "refuted"
    )


def test_sampling_gives_a_witness_among_81_noises():
    model = "spins s[n] ~ rademacher\nparam b\nnoise J\n"
    model += "hamiltonian b/n^(3/2) sum(i, j, k, l, J[i,j,k,l] s[i] s[j] s[k] s[l])\n"
    witness = check_statement(model, "diff(E[logZ], b) = b n (1 - E<(s1.s2)^2>)").broken.witness
    assert "seeded draws" in witness.method
    assert abs(float(witness.left) - float(witness.right)) > 10 * float(witness.error)


@pytest.mark.parametrize(
    "source",
    [
        "signal x[1000000]\ncheck E<x.X> = 1/3",
        WIGNER + "check E<" + " ".join(f"(x{k}.x{k + 1})" for k in range(1, 99)) + "> = lambda",
    ],
    ids=["a million sites", "99 replicas"],
)
def test_oversized_claim_does_not_pass(source):
    assert check(parse(source).claims[0]).verdict.fails


def test_ranges_that_share_an_index_are_shown_as_plain_sums():
    model = WIGNER + "noise W\n"
    result = check(parse(f"{model}show E[<sum(i<j, W[i] x[j])^2>]").claims[0])
    assert result.verdict == "proved"
    assert check_statement(model, f"E[<sum(i<j, W[i] x[j])^2>] = {text(result.derived)}").verdict == "proved"


def test_small_error_in_derivative_at_three_sites_is_refuted():
    slope = "E<(x.X)^2>/4 - E<x[1]^2 X[1]^2>/(4 n)"
    claim = f"diff(E[logZ]/n, lambda, 2) = diff({slope}, lambda) + (n - 1) (n - 2)/10^6 E<(x.x)^2>"
    assert check_statement(WIGNER, claim).verdict == "refuted"


def test_dropped_high_order_correction_is_refuted():
    tensor = (
        "signal x[n] ~ rademacher\nparam l\nnoise Z\n"
        "observe Y[i,j,k] = sqrt(l)/n X[i] X[j] X[k] + Z[i,j,k] for i < j < k\n"
    )
    assert check_statement(tensor, "diff(E[logZ], l) = n E<(x.X)^3>/12").verdict == "refuted"


def test_search_raises_one_size_with_another_at_its_minimum():
    source = "signal x[n,k] ~ one_hot(k)\ncheck E[tanh(sum(i, X[i,1]))] <= 0.9999 by numerics"
    assert check(derive.parse(source).claims[0]).verdict == "refuted"


def test_domain_reason_names_a_site_by_a_plain_index():
    model = (
        "signal x[n] ~ gaussian\nparam s[n] in (-1, 1)\nnoise Z\nhamiltonian sum(i, s[i] x[i]^2 + Z[i] x[i])"
    )
    assert "1 - 2 s[i] > 0" in check(derive.parse(f"{model}\ncheck <x[1]^2> >= 0").claims[0]).reason
