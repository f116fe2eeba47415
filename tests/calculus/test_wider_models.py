"""The calculus on ranges, rows, indexed parameters, finite observations and noise that is not Gaussian."""

import pytest
from sympy import Le, Ne

from derive import parse
from derive.calculus import Comparison, NormalForm
from derive.calculus.domain import analyze_domain
from derive.errors import Unsupported
from derive.expressions import E, Signal, indices, size, total

PAIR = "sqrt(r/n) X[i] X[j] + Z[i,j]"
ROWS = "param r\nnoise Z\nobserve Y[i,j] = sqrt(r/n) sum(a, X[i,a] X[j,a]) + Z[i,j] for i < j\n"
PROBABILITIES = "param p in (0, 1/2)\nparam d in (0, 1)\n"
EDGES = f"signal x[n] ~ rademacher\n{PROBABILITIES}observe G[i,j] ~ bernoulli(p (1 + d X[i] X[j])) for "
ERASED = "param e in (0, 1)\nobserve Y{0} ~ e delta(0) + (1 - e) (1 + X{0})/2 delta(1) + (1 - e) (1 - X{0})/2 delta(-1)\n"  # noqa: E501
COUPLINGS = "spins s[n] ~ rademacher\nparam b\nnoise J ~ {}\nhamiltonian b sum(i<j, J[i,j] s[i] s[j])\n"
MODELS = {
    "wigner": f"signal x[n]\nparam r\nnoise Z\nobserve Y[i,j] = {PAIR} for i < j\n",
    "diagonal": f"signal x[n]\nparam r\nnoise Z\nobserve Y[i,j] = {PAIR} for i <= j\n",
    "directed": f"signal x[n]\nparam r\nnoise Z\nobserve Y[i,j] = {PAIR} for i != j\n",
    "linear": "signal x[n]\nsize m\nparam r\nnoise Phi ~ rademacher\nnoise Z\n"
    "observe Y[mu] = sqrt(r) sum(i, Phi[mu,i] X[i]) + Z[mu] for mu in 1..m\n",
    "rows": "signal x[n,k]\n" + ROWS,
    "two-columns": "signal x[n,2]\n" + ROWS,
    "one-hot": "signal x[n,k] ~ one_hot(k)\n" + ROWS,
    "iid": "signal x[n,k] ~ iid(gaussian, k)\n" + ROWS,
    "finite-rows": "signal x[n,2] ~ 1/2 delta(1, 0) + 1/2 delta(0, 2)\n" + ROWS,
    "row-channel": "signal x[n,k]\nparam r\nnoise Z\nobserve Y[i,a] = sqrt(r) X[i,a] + Z[i,a]\n",
    "profile": "signal x[n]\nparam r\nparam D[n,n]\nnoise Z\n"
    "observe Y[i,j] = sqrt(r/n) X[i] X[j] + sqrt(D[i,j]) Z[i,j] for i < j\n",
    "site-snr": "signal x[n]\nparam s[n]\nnoise Z\nobserve Y[i] = sqrt(s[i]) X[i] + Z[i]\n",
    "gaussian-snr": "signal x[n] ~ gaussian\nparam s[n]\nnoise Z\nobserve Y[i] = sqrt(s[i]) X[i] + Z[i]\n",
    "labelled": "signal x[n,k] ~ one_hot(k)\nnoise Z\nobserve Y[i,a] = X[i,a] + Z[i,a]\n",
    "blocks": EDGES + "i < j\n",
    "directed-blocks": EDGES + "i != j\n",
    "looped-blocks": EDGES + "i <= j\n",
    "side-channel": EDGES + "i < j\nparam r\nnoise Z\nobserve Y[i] = sqrt(r) X[i] + Z[i]\n",
    "asymmetric-edges": f"signal x[n] ~ rademacher\n{PROBABILITIES}"
    "observe G[i,j] ~ bernoulli(p (1 + d X[i])) for i < j\n",
    "tempered": EDGES + "i < j\nhamiltonian sum(i, x[i])\n",
    "communities": f"signal x[n,k] ~ one_hot(k)\n{PROBABILITIES}"
    "observe G[i,j] ~ bernoulli(p (1 + d sum(a, X[i,a] X[j,a]))) for i < j\n",
    "logistic": "signal x[n]\nsize m\nnoise Phi\n"
    "observe Y[mu] ~ bernoulli(1/(1 + exp(-sum(i, Phi[mu,i] X[i])))) for mu in 1..m\n",
    "erased": "signal x ~ rademacher\n" + ERASED.format(""),
    "erased-vector": "signal x[n] ~ rademacher\n" + ERASED.format("[i]"),
    "binary-couplings": COUPLINGS.format("rademacher"),
    "biased-couplings": COUPLINGS.format("bernoulli(1/3)"),
    "any-couplings": COUPLINGS.format("any(mean = 0, variance = 1)"),
    "scalar": "signal x ~ any(mean = 0, variance = 1)\nparam r\nnoise Z\nobserve Y = sqrt(r) X + Z\n",
}
FROBENIUS = "sum(a, b, sum(i, x[i,a] X[i,b])^2)"

TRUE_EQUALITIES = [
    ("wigner", "E<(x.X)^2> = E<x[n] X[n] (x.X)>"),
    ("wigner", "E[X[1] X[n]] = E[X[1]]^2 given n >= 2"),
    ("wigner", "E<x[n] X[n]> = E<x[1] X[1]>"),
    ("wigner", "sum(j for j < 3, X[j]) + sum(j for j > 3, X[j]) = sum(j for j != 3, X[j])"),
    ("wigner", "sum(i <= j, Z[i,j]) + sum(i < j, Z[j,i]) = sum(i, j, Z[i,j])"),
    ("wigner", "E<sum(j for j != n, x[j] X[j])> = (n - 1) E<x.X>"),
    ("wigner", "diff(logZ, Y[1,2]) = sqrt(r/n) <x[1] x[2]>"),
    ("wigner", "diff(logZ, Z[2,1]) = 0"),
    ("wigner", "diff(logZ, Z[1,2], 2) = r/n (<x[1]^2 x[2]^2> - <x[1] x[2]>^2)"),
    ("wigner", "sum(i<j, diff(logZ, Z[i,j])^2) = r/(2 n) <n^2 (x1.x2)^2 - sum(i, x1[i]^2 x2[i]^2)>"),
    ("diagonal", "diff(E[logZ], r) = n E<(x1.x2)^2>/4 + E<x[1]^2 X[1]^2>/4"),
    ("directed", "diff(E[logZ], r) = (n - 1) E<x[1] x[2] X[1] X[2]>/2"),
    ("linear", "E[sum(i, Phi[1,i] X[i])^2] = n E[X[1]^2]"),
    ("linear", "diff(E[logZ], r) = m E[<sum(i, Phi[1,i] x[i])>^2]/2"),
    ("rows", f"diff(E[logZ], r) = E<{FROBENIUS} - n sum(a, x[1,a]^2) sum(b, X[1,b]^2)>/(4 n)"),
    ("rows", "E<x[1,1] X[1,2]> = sum(i, E<x1[i,1] x2[i,2]>)/n"),
    ("rows", "E[X[1,1] X[2,2]] = E[X[1,1]] E[X[1,2]]"),
    ("rows", "E<x[2,1] x[2,2]> = E[X[1,1] X[1,2]]"),
    ("two-columns", "E<sum(a, x[1,a] X[1,a])> = E[<x[1,1]>^2 + <x[1,2]>^2]"),
    ("one-hot", "E<sum(a, x[1,a] X[2,a])> = E[sum(a, <x[1,a]> <x[2,a]>)]"),
    ("one-hot", "E[sum(a, X[1,a] X[2,a])^2] = 1/k"),
    ("one-hot", "E<x[1,1] X[1,1]> = E<sum(a, x[1,a] X[1,a])>/k"),
    ("iid", "E[sum(a, X[1,a] X[2,a])^2] = k"),
    ("iid", "E<x[1,1] X[1,1]> = 0"),
    ("finite-rows", "E<sum(a, x[1,a])^2> = 5/2"),
    ("row-channel", "<x[1,1] x[2,2]> = <x[1,1]> <x[2,2]>"),
    ("profile", "diff(E[logZ], D[1,2]) = -r/(2 n) E[<x[1] x[2]>^2]/D[1,2]^2"),
    ("profile", "diff(<x[1]>, Y[1,2]) = sqrt(r/n)/D[1,2] (<x[1]^2 x[2]> - <x[1]> <x[1] x[2]>)"),
    ("profile", "E<x[2]^2> = E[X[1]^2]"),
    ("site-snr", "diff(E[logZ], s[1]) = E<x[1] X[1]>/2"),
    ("site-snr", "diff(E[logZ], s[n], 2) = E[(<x[n]^2> - <x[n]>^2)^2]/2"),
    ("blocks", "E<(x.X)^2> = E<(x1.x2)^2>"),
    ("blocks", "E[G[1,2] <x[1] x[2]>] = p d"),
    ("blocks", "E[G[1,2] G[2,3] G[1,3]] = p^3 (1 + d^3)"),
    ("blocks", "Var(sum(i<j, G[i,j])) = n (n - 1) p (1 - p)/2"),
    ("blocks", "E[G[1,2] given X] = p (1 + d X[1] X[2])"),
    ("blocks", "E<x[1] X[1]> = 0"),
    ("blocks", "E<(x.X)^2> = 1/n + (1 - 1/n) E[<x[1] x[2]>^2]"),
    ("blocks", "sum(i<j, E[G[i,j] <x[i] x[j]>^2]) = n (n - 1)/2 E[G[1,3] <x[1] x[3]>^2]"),
    ("blocks", "diff(E[G[1,2] X[1] X[2]], d) = p"),
    ("blocks", "E[diff(logZ, d)] = 0"),
    ("directed-blocks", "E[G[2,1] <x[1] x[2]>] = p d"),
    ("looped-blocks", "E[sum(i <= j, G[i,j] <x[i] x[j]>)] = n (n - 1) p d/2 + n p (1 + d)"),
    ("side-channel", "diff(E[logZ], r) = n E<x[1] X[1]>/2"),
    ("communities", "E[G[1,2] <sum(a, x[1,a] x[2,a])>] = p (1 + d)/k"),
    ("logistic", "E<x.X> = E<x1.x2>"),
    ("erased", "E<x X> = 1 - e"),
    ("erased-vector", "E<x.X> = 1 - e"),
    ("binary-couplings", "diff(E[logZ], b) = n (n - 1)/2 E[J[1,2] <s[1] s[2]>]"),
    ("binary-couplings", "E<s[1] s[2]> = 0"),
    ("binary-couplings", "exp(b J[1,2] J[1,3]) = cosh(b) + J[1,2] J[1,3] sinh(b)"),
    ("biased-couplings", "E[sum(i<j, J[i,j])^2] = n (n - 1)/9 + (n (n - 1)/6)^2"),
    ("any-couplings", "series(E[logZ], b, 0, 4) = b^2 n (n - 1)/4"),
    ("scalar", "series(E[(X - <x>)^2], r, 0, 3) = 1 - r + (2 - E[X^3]^2) r^2/2"),
    ("communities", "E<sum(a, x[1,a] X[1,a])> = 1/k"),
    ("one-hot", "<x[1,1]> = 1/k"),
    ("finite-rows", "<x[1,2]^2 + x[1,1] x[1,2]> = 2 <x[1,2]>"),
    ("gaussian-snr", "E[(X[1] - <x[1]>)^2] = 1/(1 + s[1])"),
    ("gaussian-snr", "E[logZ] = sum(i, s[i] - log(1 + s[i]))/2"),
]
FALSE_EQUALITIES = [
    ("wigner", "E[X[1] X[n]] = E[X[1]]^2"),
    ("wigner", "E[X[2] X[n]] = E[X[1]]^2 given n >= 2"),
    ("linear", "E[Phi[1,1]^4] = 3"),
    ("rows", "E[X[1,1] X[1,2]] = E[X[1,1]] E[X[1,2]]"),
    ("rows", "E[X[1,1]^2] = E[X[1,2]^2]"),
    ("rows", "E<x[1,1] X[1,1]> = E<sum(a, x[1,a] X[1,a])>/k"),
    ("finite-rows", "E<x[1,1] X[1,1]> = E<x[1,2] X[1,2]>"),
    ("one-hot", "E[X[1,1] X[1,2]] = 1/k^2"),
    ("profile", "E<x[1] X[1]> = E<x.X>"),
    ("profile", "sum(i<j, D[i,j]) = sum(i != j, D[i,j])/2"),
    ("site-snr", "E<x[1] X[1]> = E<x[2] X[2]>"),
    ("blocks", "E<(x.X)^2> = E[<x.X>^2]"),
    ("blocks", "E[G[1,2] X[1] X[2]] = 0"),
    ("blocks", "diff(E[G[1,2]], p) = 0"),
    ("blocks", "diff(E[logZ], d) = E[diff(logZ, d)]"),
    ("blocks", "E[G[1,2] <x[1] x[2]>^2] = E[G[1,2] <x[1] x[3]>^2]"),
    ("asymmetric-edges", "E<x[1] X[1]> = E<x.X>"),
    ("labelled", "<x[1,1]> = 1/k"),
    ("rows", "<x[1,1]> = <x[1,2]>"),
    ("one-hot", "<x[1,1] x[2,1]> = 1/k^2"),
    ("tempered", "E<(x.X)^2> = E<(x1.x2)^2>"),
    ("logistic", "E[Phi[1,1] Y[1] X[1]] = 0"),
    ("erased", "E<x X> = 1"),
    ("binary-couplings", "diff(E[logZ], b) = b sum(i<j, 1 - E[<s[i] s[j]>^2])"),
    ("binary-couplings", "E[exp(b J[1,2])] = exp(b^2/2)"),
    ("binary-couplings", "E[J[1,2] <s[1] s[2]>] = E[J[2,1] <s[1] s[2]>]"),
    ("biased-couplings", "E<s[1] s[2]> = 0"),
]


def parse_equality(model, statement):
    [claim] = parse(f"{MODELS[model]}check {statement}").claims
    [link] = claim.statements[0].links
    return link, claim


@pytest.mark.parametrize(("model", "statement"), TRUE_EQUALITIES)
def test_true_equality_is_defined_and_proved(model, statement):
    link, claim = parse_equality(model, statement)
    report = analyze_domain((link.left, link.right), claim.given, claim.domain_conditions)
    assert report.is_defined, report.reason
    assert Comparison(link.left, link.right, given=claim.given).proof


@pytest.mark.parametrize(("model", "statement"), FALSE_EQUALITIES)
def test_false_equality_has_no_proof(model, statement):
    link, claim = parse_equality(model, statement)
    assert Comparison(link.left, link.right, given=claim.given).proof is None


def test_hypotheses_on_free_indices_are_used_and_needed():
    i, j = indices("i j", n := size("n"))
    X = Signal("x", n).planted
    sides = E(X[i] * X[j]), E(X[1]) ** 2
    assert Comparison(*sides, given=[Ne(i, j)]).proof
    assert Comparison(*sides, given=[Le(i, j)]).proof is None
    parts = total(j, X[j], where=j < i) + X[i] + total(j, X[j], where=j > i)
    assert Comparison(parts, total(j, X[j])).proof


@pytest.mark.parametrize(("model", "statement"), TRUE_EQUALITIES[::2])
def test_printed_normal_form_equals_its_source(model, statement):
    link, _ = parse_equality(model, statement)
    assert Comparison(link.left, NormalForm(link.left).to_expression()).proof


def test_twentieth_derivative_is_refused_from_its_replica_count():
    link, _ = parse_equality("scalar", "diff(E[logZ], r, 20) = 0")
    with pytest.raises(Unsupported, match="replicas"):
        NormalForm(link.left)
