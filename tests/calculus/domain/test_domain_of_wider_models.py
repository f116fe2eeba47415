"""The domain analysis on finite observations, rows, indexed parameters and noise that is not Gaussian."""

import pytest

from derive import parse
from derive.calculus.domain import analyze_domain

EXACT = "signal x[n] ~ bernoulli(1/2)\nparam p in (0, 1)\nobserve Y[i] ~ bernoulli(p X[i])\n"
LOGISTIC = "signal x[n]\nsize m\nnoise Phi\nobserve Y[mu] ~ bernoulli(1/(1 + exp(-sum(i, Phi[mu,i] X[i])))) for mu in 1..m\n"  # noqa: E501
GROUPS = (
    "signal x[n,k] ~ one_hot(k)\nparam W[k,k] in (0, 1)\n"
    "observe G[i,j] ~ bernoulli(sum(a, b, W[a,b] X[i,a] X[j,b])) for i < j\n"
)
GAUSSIAN_ROWS = (
    "signal x[n,k] ~ iid(gaussian, k)\nparam r\nnoise Z\n"
    "observe Y[i,j] = sqrt(r/n) sum(a, X[i,a] X[j,a]) + Z[i,j] for i < j\n"
)
ARRAYS = "size n\nparam s[n]\nparam t[n] in (0, 1)\nparam h[n] in (-1, 1)\n"
SIGNS = "param a\nnoise J ~ rademacher\n"
SPARSE = "param a\nnoise J ~ bernoulli(1/2)\n"


def analyze_side(model, expression):
    [claim] = parse(f"{model}check {expression} = 0").claims
    [link] = claim.statements[0].links
    return analyze_domain([link.left], claim.given, claim.domain_conditions)


@pytest.mark.parametrize(
    ("model", "expression"),
    [
        (EXACT, "E[logZ]"),
        (EXACT, "diff(E[logZ], p, 2)"),
        (LOGISTIC, "E[logZ]"),
        (GROUPS, "diff(E[logZ], W[1,2])"),
        (GAUSSIAN_ROWS, "diff(E[logZ], r)"),
        (ARRAYS, "sum(i, log(s[i]) + 1/(1 - t[i]) + sqrt(1 + h[i]))"),
        (SIGNS, "E[1/J] + E[exp(a J^2)]"),
        ("signal x[n,k] ~ one_hot(k)\n", "E[1/sum(a, X[1,a])]"),
    ],
)
def test_expression_is_defined(model, expression):
    report = analyze_side(model, expression)
    assert report.is_defined, report.reason


@pytest.mark.parametrize(
    ("model", "expression"),
    [
        (EXACT, "E[1/(1 - <x[1]>)]"),  # an observed 1 reveals the entry
        (EXACT, "E[log(<1 - x[1]>)]"),
        (EXACT, "E[1/Y[1]]"),
        (EXACT, "E[at(logZ, p = 0)]"),
        (EXACT.replace("p X[i]", "4 (p - 1/2)^2 X[i]"), "diff(E[logZ], p, 2)"),
        (ARRAYS, "1/h[1]"),
        (ARRAYS, "log(1 - s[1])"),
        (ARRAYS, "1/(s[1] - s[2])"),
        (ARRAYS, "diff(abs(h[1]), h[1])"),
        (SPARSE, "E[1/J]"),
        (SIGNS, "diff(E[abs(J + a)], a)"),  # a Gaussian noise would smooth the kink
        ("signal x[n,k] ~ one_hot(k)\n", "1/E[X[1,1] X[1,2]]"),
        ("signal x[n,k] ~ one_hot(k)\n", "1/E[(1 - X[1,1]) (1 - X[1,2])]"),
    ],
)
def test_expression_is_not_accepted(model, expression):
    assert not analyze_side(model, expression).is_defined
