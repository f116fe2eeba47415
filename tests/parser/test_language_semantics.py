"""Each form of the language against the same thing built in Python."""

from pathlib import Path

import pytest
import sympy
from sympy import Rational, sqrt

from derive import priors
from derive.claims import chain
from derive.expressions import (
    Channel,
    E,
    Model,
    Noise,
    Signal,
    diff,
    function,
    increasing,
    indices,
    named,
    overlap,
    parameter,
    parameters,
    size,
    total,
)
from derive.parser import parse, parse_file
from derive.parser.definitions import expand_abbreviations

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
HEADER = """
signal x[n]
param lambda, gamma, a, b, N, S, I
param t in (0, 1)
function r(t)
noise Z, W
observe Y[i,j] = sqrt(lambda/n) X[i] X[j] + Z[i,j] for i < j
"""
n, m = size("n"), size("m")
lam, gamma, a, b, N, S, big_i = parameters("lambda gamma a b N S I")
t, r = parameter("t", 0, 1), function("r")
i, j, k = indices("i j k", n)
signal, Z, W = Signal("x", n), Noise("Z"), Noise("W")
X, x, x2 = signal.copies(2)
channel = Channel("Y", sqrt(lam / n) * X[i] * X[j], Z[i, j], i < j)
model = Model(signal, channel)
gibbs = model.bracket


def parse_shown_expression(text):
    return parse(text).claims[-1].objects[0]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("a/b t", a * t / b),
        ("a/2 n", a * n / 2),
        ("a/b/t", a / (b * t)),
        ("-a^2", -(a**2)),
        ("a^b^2", a ** (b**2)),
        ("a**-1 b", b / a),
        ("a -b", a - b),
        ("a * -b + -t", -a * b - t),
        ("2a", 2 * a),
        ("1/a (b)^2", b**2 / a),
        ("t(1 - t)", t * (1 - t)),
        ("a[b + t]", a * (b + t)),
        ("1/sqrt(n)X[1]", X[1] / sqrt(n)),
        ("1e-9 + .5 + 2.", Rational(2500000001, 10**9)),
        ("gamma N S I", gamma * N * S * big_i),
        ("gamma (a)", gamma * a),
        ("sqrt a + log cosh(b) - log(2) t", sqrt(a) + sympy.log(sympy.cosh(b)) - sympy.log(2) * t),
        ("tanh(a)^2", sympy.tanh(a) ** 2),
        ("|a - |b - t|| |t - a|", abs(a - abs(b - t)) * abs(t - a)),
        ("r'(t) r''(t) r (a)", r(t).diff(t) * r(t).diff(t, 2) * r(a)),
        ("r'(2 t)", r(2 * t).diff(t) / 2),
        ("E[X[1]]^2", E(X[1]) ** 2),
        ("E(logZ) + E logZ/n", E(model.log_z) + E(model.log_z) / n),
        ("E<x1.x2^2>", model.E(overlap(x, x2) ** 2)),
        ("E<X.x>E<x.x>", model.E(overlap(x, X)) * model.E(overlap(x, x))),
        ("E[<x[1]><x[2]>]", E(gibbs(x[1]) * gibbs(x[2]))),
        ("E<(x[1]-<x[1]>)^2>", model.E((x[1] - gibbs(x[1])) ** 2)),
        ("<a<x[1]>>", gibbs(a * gibbs(x[1]))),
        ("<x[1]^2x[2]^2>", gibbs(x[1] ** 2 * x[2] ** 2)),
        ("E<W.x>", model.E(total(i, W[i] * x[i]) / n)),
        ("sum(i<j<k,<x[i]>X[j]X[k])", total(increasing(i, j, k), gibbs(x[i]) * X[j] * X[k])),
        ("sum(i, j, Z[i,j]^2)", total((i, j), Z[i, j] ** 2)),
        ("sum(i, 1)", total(i, 1)),
        ("sum(j<k, Y[j,k]) + Y[1,2]", total(j < k, channel[j, k]) + channel[1, 2]),
        ("diff(logZ, lambda, 3)", diff(model.log_z, lam, 3)),
        ("diff(a b, a, b, 2)", diff(diff(a * b, a), b, 2)),
        ("λt − γ·a² + √b t", lam * t - gamma * a**2 + sqrt(b) * t),
        ("𝔼⟨(x₁·x₂)²\u00a0x[1]·X[1]⟩", model.E(overlap(x, x2) ** 2 * x[1] * X[1])),
    ],
)
def test_expression_parses_to_expected_value(typed, expected):
    assert parse_shown_expression(f"{HEADER}show {typed}") == expected


@pytest.mark.parametrize(
    ("typed", "relation"),
    [("<x[1]>=a", "="), ("<x[1]> >= a", ">="), ("<x[1]>>=a", ">="), ("<x[1]><=a", "<="), ("⟨x[1]⟩=a", "="),
     ("⟨x[1]⟩≥a", ">="), ("<x[1]> ≤ a", "<="), ("<x[1]> == a", "="), ("<x[1]>==a", "=")],
)  # fmt: skip
def test_relation_after_a_bracket(typed, relation):
    assert parse(f"{HEADER}check {typed}").claims[0].statements == (chain(gibbs(x[1]), relation, a),)


@pytest.mark.parametrize(
    ("right", "truth", "amplitude"),
    [("X[i] + b W[i]", X[i], b), ("X[i] - W[i]", X[i], -1), ("W[i]/b + a X[i]", a * X[i], 1 / b),
     ("b (X[i] + W[i])", b * X[i], b), ("X[i] + [2 b] W[i]", X[i], 2 * b), ("mean + W[i]", a * X[i], 1)],
)  # fmt: skip
def test_channel_parses_to_expected_value(right, truth, amplitude):
    typed = f"signal x[n]\nparam a, b\nnoise W\nlet mean = a X[i]\nobserve Y[i] = {right}\nshow logZ"
    assert parse(typed).model == Model(signal, Channel("Y", truth, W[i], i, amplitude))


def test_observation_keeps_the_order_of_its_left_side():
    typed = "signal x[n]\nnoise Z\nobserve Y[k,i,j] = X[k]^2 X[i] + Z[k,i,j] for i<j\nshow Y[3,1,2]"
    assert expand_abbreviations(parse_shown_expression(typed)) == X[3] ** 2 * X[1] + Z[3, 1, 2]


def test_let_before_the_model_uses_the_full_hamiltonian():
    typed = "let F = E[logZ]\nshow F\n" + HEADER + "hamiltonian a sum(i, x[i])"
    assert parse_shown_expression(typed) == named("F", E(Model(signal, channel, a * total(i, x[i])).log_z))


def test_let_with_free_replicas_and_indices():
    lets = "let R = x1.x2\nlet d = x[i] - X[i]\nlet e[i] = sum(j, Z[i,j] X[j])\n"
    derivation = parse(f"{HEADER}{lets}show <R sum(i, d) d[2]>\nshow sum(j, e[j])")
    first, second = (expand_abbreviations(claim.objects[0]) for claim in derivation.claims)
    assert first == gibbs(overlap(x, x2) * total(i, x[i] - X[i]) * (x[2] - X[2]))
    (inner,) = second.body.indices
    assert inner != j
    assert second == total(j, total(inner, Z[j, inner] * X[inner]))
    assert named("R", overlap(x, x2)) in derivation.claims[0].abbreviations


def test_sizes_are_inferred_through_noises_from_later_lines():
    typed = "signal u[n], v[m]\nnoise B\nshow sum(i, B[i]^2)\nobserve Y[j] = V[j] + B[j]"
    assert parse_shown_expression(typed).size == m


def test_priors_of_signals():
    typed = """
        param p in (0, 1)
        let half = 1/2
        signal Theta[N] ~ p N(0, 1) + (1 - p) delta(0)
        assume theta ~ bernoulli(half)
        spins S[N] ~ rademacher
        show E<theta2.Theta S1.S2>
    """
    p = parameter("p", 0, 1)
    true = priors.Mixture([(p, 0, 1), (1 - p, 0, 0)])
    assert parse(typed).model.signals == (
        Signal("theta", size("N"), true, assumed=priors.bernoulli("1/2")),
        Signal("S", size("N"), priors.rademacher, planted=False),
    )


def test_names_that_look_like_replicas_or_builtins():
    typed = "signal u1, u2\nparam q1, E, sign\nlet diff = q1 sign\nshow diff(E<u12 U2> diff E, q1)"
    u1, u2 = Signal("u1"), Signal("u2")
    q1, energy, sign = parameters("q1 E sign")
    average = Model((u1, u2)).E(u1.replica(2) * u2.planted)
    assert parse_shown_expression(typed) == diff(average * named("diff", q1 * sign) * energy, q1)


def test_division_by_a_sum_of_a_parameter_and_an_average():
    s, scalar = parameter("s"), Signal("x")
    mean = Model(scalar, s * scalar.replica()).E(scalar.replica())
    assert parse_shown_expression("signal x\nparam s\nhamiltonian s x\nshow 1/(s + E<x> - 1)") == 1 / (
        s + mean - 1
    )


def test_parameter_ranges_are_parsed():
    typed = "param a, b in (-1, 1), c\nparam h in (-∞, oo)\nshow a b c h"
    expected = {*parameters("a b", -1, 1), parameter("c"), sympy.Symbol("h", real=True)}
    assert parse_shown_expression(typed).free_symbols == expected


def test_claims_have_ids_and_locations():
    typed = "check 1 = 1\n\ncheck check-2: 1 = 1\ncheck 1 =\n  # why\n\n  1\nshow 1\ncheck eq (3.3): 1 = 1"
    assert [(claim.id, claim.place) for claim in parse(typed, "f").claims] == [
        ("check-1", "f:1"), ("check-2", "f:3"), ("check-3", "f:4"), ("show-1", "f:8"), ("eq (3.3)", "f:9"),
    ]  # fmt: skip


def test_understood_restates_the_model():
    assert parse_file(EXAMPLES / "scalar.derive").understood == [
        "signal x ~ any prior of bounded support, planted as X",
        "param s in (0, oo)",
        "observe Y = sqrt(s) X + Z",
        "hamiltonian s X x - s/2 x^2 + sqrt(s) Z x",
        "Z is an average under the prior of x",
    ]


@pytest.mark.parametrize("name", ["guerra", "mismatched", "scalar", "spin-glass", "wishart"])
def test_unicode_and_crlf_parse_like_ascii(name, tmp_path):
    clean = (EXAMPLES / f"{name}.derive").read_text(encoding="utf-8")
    pasted = clean.replace("    ", "\t").replace(" - ", "\u00a0− ").replace("lambda", "λ").replace("^2", "²")
    path = tmp_path / "pasted.derive"
    path.write_text(pasted.replace(">=", "≥").replace("'", "′"), encoding="utf-8-sig", newline="\r\n")
    assert parse_file(path) == parse(clean, str(path))
