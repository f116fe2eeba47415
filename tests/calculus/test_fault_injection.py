"""Each registered rule is made unsound, so that it proves a false claim. The cross-check must fail."""

from dataclasses import replace

import pytest
from sympy import Integral, Max, S, Sum, Symbol, exp, sqrt, tanh

from derive import Flow, calculus, check, claim, equal, parse, verify
from derive.calculus.ir import lowering
from derive.calculus.ir.rewriting import Rewrite, Rewriter
from derive.calculus.presentation.diagnostics import assume_nishimori
from derive.calculus.rules import extremum_lowering, flow_lowering, registry
from derive.claims import Verdict
from derive.expressions import (
    Channel,
    Definition,
    E,
    Model,
    Noise,
    Signal,
    argmax,
    diff,
    parameters,
    sup,
    total,
)
from derive.expressions import information as info
from derive.formulas import pinning
from derive.formulas.symbols import P_0, Z, i, j, n

WIGNER = "signal x[n]\nparam a\nnoise Z\nobserve Y[i,j] = sqrt(a/n) X[i] X[j] + Z[i,j] for i < j\n"
VECTOR = "signal x[n]\nparam a\nnoise Z\nobserve Y[i] = sqrt(a) X[i] + Z[i]\n"
SCALAR = "signal x\nparam a\nnoise Z, W\nobserve Y = sqrt(a) X + Z\n"
BINARY = SCALAR.replace("signal x", "signal x ~ rademacher")
NORMAL = SCALAR.replace("signal x", "signal x ~ gaussian")
SPINS = "spins s[n] ~ rademacher\nparam a\nnoise g\nhamiltonian a sum(i<j, g[i,j] s[i] s[j])\n"
PINNED = "spins s[n] ~ bernoulli(1/3)\nparam a\nhamiltonian a s[1] sum(i, s[i])\n"
LABELS = "signal x[n,k] ~ one_hot(k)\n"
EDGES = "signal x[n] ~ rademacher\nobserve G[i,j] ~ bernoulli((2 + X[i] X[j])/4) for i < j\n"
FLIPS = "signal x[n] ~ rademacher\nobserve Y[i] ~ bernoulli((2 + X[i])/4)\n"
COUPLINGS = SPINS.replace("noise g", "noise g ~ rademacher")

a, q, s, t = parameters("a q s t")
k = Symbol("k", integer=True)
signal = Signal("x", n, P_0)
X, x = signal.copies()
L = pinning.mask(signal).planted
pinned = pinning.Pinned(Model(signal, Channel("Y", sqrt(a) * total(i, X[i]) ** 2, Z.scalar)))
spin = Signal("s", None, P_0)
noise = Noise("W").scalar
peak = argmax(a * q - q**2 - q**4, q)


def parse_sides(model, statement):
    [link] = parse(f"{model}check {statement}").claims[0].statements[0].links
    return link.left, link.right


def replace_rule(monkeypatch, rule, **changes):
    monkeypatch.setattr(registry, "RULES", registry.RULES | {rule.id: replace(rule, **changes)})


def scale_result(multiplier):
    def inject(monkeypatch, rule):
        def rewrite_wrongly(monomial):
            rewrite = rule.rewriter.function(monomial)
            return rewrite and Rewrite(rewrite.result.scale(multiplier), rewrite.detail)

        replace_rule(monkeypatch, rule, rewriter=Rewriter(rewrite_wrongly, rule.rewriter.takes_derivatives))

    return inject


double_result, drop_result = scale_result(2), scale_result(0)


def drop_subgoals(monkeypatch, rule):
    replace_rule(monkeypatch, rule, find_subgoals=lambda residual: ([] for _ in rule.find_subgoals(residual)))


def accept_everything(monkeypatch, rule):
    replace_rule(monkeypatch, rule, is_zero=lambda residual: True)


def transform_result(module, name, transform):
    def inject(monkeypatch, rule):
        function = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *arguments: transform(function(*arguments)))

    return inject


def make_field_average(field):
    return E(Model(spin, spin.replica() * field).log_z)


# For each rule id: a fault, and a false equality that the calculus proves with that fault.
FAULTS = {
    "algebra": (double_result, parse_sides(BINARY, "exp(Z) exp(X) = 2 exp(Z + X)")),
    "ordered_sums": (
        double_result,
        parse_sides(WIGNER, "sum(i<j, X[i] X[j]) = sum(i, X[i])^2 - sum(i, X[i]^2)"),
    ),
    "finite_support": (double_result, parse_sides(BINARY, "X^2 = 2")),
    "one_hot": (double_result, parse_sides(LABELS, "sum(a, X[1,a]) = 2")),
    "reverse_order": (drop_result, (total(j, X[j], where=j < i), 0)),
    "interpolation": (drop_result, parse_sides(COUPLINGS, "tanh(g[1,2]) = 0")),
    "sum_out": (double_result, parse_sides(EDGES, "E[G[1,2]] = 1")),
    "sum_out_measured": (drop_result, parse_sides(FLIPS, "E[<x[1]>^2] = 0")),
    "number_sites": (drop_result, parse_sides(COUPLINGS, "E[g[1,2] <s[1] s[2]>] = 0")),
    "entry_derivative": (
        transform_result(lowering, "_lower_entry_derivative", lambda slope: slope.scale(2)),
        parse_sides(VECTOR, "diff(logZ, Y[1]) = 2 sqrt(a) <x[1]>"),
    ),
    "mask_value": (drop_result, (L[i] * tanh(L[i]), 0)),
    "differentiate": (double_result, parse_sides(VECTOR, "diff(E[logZ], a) = n E<x.X>")),
    "differentiate_channel": (
        drop_result,
        parse_sides(SCALAR, "diff(E[<x>^2 + <x>^3 + <x>^4 + <x>^5 + <x^2>^2 + <x^3>^2], a) = 0"),
    ),
    "integrate_by_parts": (
        double_result,
        parse_sides(VECTOR, "E<sum(i, Z[i] x[i])> = 2 sqrt(a) n E<x.x - x.X>"),
    ),
    "gaussian_mgf": (double_result, parse_sides(BINARY, "E[exp(a Z)] = 2 exp(a^2/2)")),
    "gaussian_posterior": (double_result, parse_sides(NORMAL, "<x> = 2 sqrt(a) Y/(1 + a)")),
    "gaussian_sum": (drop_result, (make_field_average(sqrt(a) * total(i, X[i] * Z[i])), 0)),
    "rotation": (drop_result, (make_field_average(sqrt(a) * Z.scalar + sqrt(q) * noise), 0)),
    "nishimori": (double_result, parse_sides(WIGNER, "E<x.X> = 2 E<x1.x2>")),
    "pinned_nishimori": (drop_result, (E(X[i] * tanh(pinned.bracket(x[i]))), 0)),
    "tilt": (drop_result, parse_sides(SCALAR, "<exp(x)> = 0")),
    "sign_symmetry": (double_result, parse_sides(SPINS, "E<sum(i, s[i])^2> = 2 n")),
    "prior_moments": (double_result, parse_sides("signal x ~ bernoulli(1/3)\n", "E[X] = 2/3")),
    "exchangeability": (double_result, parse_sides(WIGNER, "E<x1[1] x2[1]> = 2 E<x1.x2>")),
    "pinned_exchangeability": (drop_result, parse_sides(PINNED, "<s[1]> = 0")),
    "product_posterior": (double_result, parse_sides(VECTOR, "<x[1] x[2]> = <x[1]> <x[2]>/2")),
    "independent_sites": (drop_result, (E(tanh(X[1] + X[2])), 0)),
    "equality_in_law": (drop_result, (E(tanh(1 + a * noise)), 0)),
    "sift_masked": (
        drop_result,
        (Model(signal).bracket(info.indicator(L[i] * x[i], L[i] * X[i], over=i)), 0),
    ),
    "sift_sum": (drop_result, (info.sum_over_support(P_0, lambda u: u**2 * info.indicator(u, X[i])), 0)),
    "enumerate_atoms": (drop_result, parse_sides(BINARY, "logZ = -a/2")),
    "fundamental_theorem": (drop_subgoals, (Integral(tanh(s), (s, 0, t)), 0)),
    "integrating_factor": (drop_subgoals, (exp(Integral(tanh(s), (s, 0, t))), 1)),
    "telescoping": (drop_subgoals, (Sum(tanh(k + 1) - tanh(k), (k, 0, n)), 0)),
    "envelope": (drop_subgoals, (diff(sup(a * q - q**2 - q**4, q), a), 0)),
    "slackness": (drop_subgoals, (peak * (a - 2 * peak - 4 * peak**3), E(tanh(1 + a * noise)))),
    "finite_rows": (drop_result, parse_sides(LABELS.replace("k", "2"), "X[1,2] = 0")),
    "column_symmetry": (
        drop_result,
        parse_sides(LABELS + "noise Z\nhamiltonian Z sum(i, j, a, x[i,a] x[j,a])\n", "<x[1,1]> = 0"),
    ),
    "summands": (drop_subgoals, parse_sides("size n\nparam h[n]\n", "sum(i, h[i]) = 0")),
    "atom_cases": (drop_subgoals, parse_sides(BINARY, "tanh(X) = X")),
    "threshold_cases": (drop_subgoals, (Max(a, 1), 1 + a)),
    "algebraic_zero": (accept_everything, parse_sides(WIGNER, "(n - 1) E<x.X> = n/2 E<x.X>")),
    "noise_symmetry": (accept_everything, (E(tanh(1 + a * noise)), 0)),
    "noise_shift": (accept_everything, (E(tanh(1 + a * noise)), 0)),
    "antiderivative": (
        transform_result(lowering, "_find_antiderivative", lambda primitive: 2 * primitive),
        (Integral(Definition("F", [q], tanh(q)).derivative(1)(s), (s, 0, t)), 2 * tanh(t)),
    ),
    "extremum": (
        transform_result(extremum_lowering, "find_maximum", lambda best: best._replace(value=2 * best.value)),
        (sup(a * q - q**2, q), a**2 / 2),
    ),
    "flow": (
        transform_result(flow_lowering, "_evaluate_field", lambda velocity: 2 * velocity),
        (Flow("y", (s, q), [q]).velocity(t, [a])[0], 2 * Flow("y", (s, q), [q])(t, [a])[0]),
    ),
}


@pytest.fixture
def isolated_caches():
    """Results that were computed with an injected fault must not reach another test."""
    calculus.clear_caches()
    verify.clear_caches()
    yield
    calculus.clear_caches()
    verify.clear_caches()


def assert_false_proof_is_detected(rule, left, right):
    proof = calculus.Comparison(S(left), S(right)).proof
    assert proof, "the fault should give a false proof"
    assert rule.id in [used.id for used in proof.rules]
    result = check(claim("fault", equal(left, right)))
    assert result.verdict is Verdict.UNDECIDED
    assert "internal error" in result.reason


@pytest.mark.parametrize("rule", registry.RULES.values(), ids=lambda rule: rule.id)
def test_cross_check_detects_a_fault_in_each_rule(isolated_caches, monkeypatch, rule):
    assert rule.id in FAULTS, "every registered rule needs a case in FAULTS"
    inject_fault, (left, right) = FAULTS[rule.id]
    inject_fault(monkeypatch, rule)
    assert_false_proof_is_detected(rule, left, right)


def test_cross_check_detects_nishimori_on_a_model_that_is_optimal_to_one_part_in_a_billion(
    isolated_caches, monkeypatch
):
    replace_rule(monkeypatch, registry.NISHIMORI, rewriter=assume_nishimori)
    model = WIGNER + "hamiltonian sum(i, x[i] X[i])/10^9\n"
    assert_false_proof_is_detected(registry.NISHIMORI, *parse_sides(model, "E<x1.x2> = E<x.X>"))
