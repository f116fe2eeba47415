"""Inequalities that hold wherever quadrature reaches, and fail beyond."""

import pytest
from verdict_helpers import get_finding

pytestmark = pytest.mark.usefixtures("without_prover")

SK = "spins s[n] ~ rademacher\nparam b\nnoise g\nhamiltonian b/sqrt(n) sum(i<j, g[i,j] s[i] s[j])\n"
WIGNER = (
    "signal x[n] ~ rademacher\nparam l\nnoise Z\nobserve Y[i,j] = sqrt(l/n) X[i] X[j] + Z[i,j] for i < j\n"
)
WISHART = (
    "signal u[n] ~ rademacher\nsignal v[m] ~ rademacher\nparam l\nnoise Z\n"
    "observe Y[i,j] = sqrt(l/n) U[i] V[j] + Z[i,j]\n"
)
SCALAR = (
    "signal x\nparam s\nnoise Z\nobserve Y = sqrt(s) X + Z\n"
    "let M = E[(X - <x>)^2]\nlet I = s E[X^2]/2 - E[logZ]\n"
)
SPARSE = WIGNER.replace("rademacher", "two_point(1/4)") + "let I = l (n - 1)/4 - E[logZ]\n"
UNIFORM = SCALAR.replace("signal x", "signal x ~ uniform(-1, 1)")


@pytest.mark.parametrize(
    ("model", "false", "reason", "true"),
    [
        (SK, "E<(s1.s2)^2> <= 4/n", "finds it false at n = 8", "E<(s1.s2)^2> <= 1"),
        (SK, "10/n - E<(s1.s2)^2> >= 0", "may fail near n", "E<(s1.s2)^2> - 1/n >= 0"),
        (SK, "E<(s1.s2)^2> <= 3/sqrt(n)", "may fail near n", "1 - E<(s1.s2)^2> <= 3/b"),
        (WIGNER, "E[logZ]/n <= l/5", "finds it false at n = 8", "E[logZ]/n <= l/4"),
        (WIGNER, "E[(logZ - E[logZ])^2] <= 10 l", "may fail near n", "E[(logZ - E[logZ])^2] <= l n"),
        (SPARSE, "I <= 10", "may fail near n", "I <= n log(2)"),
        (SPARSE, "I <= n/2", "finds it false at n = 4", "I <= 0.57 n"),
        (WISHART, "E[logZ] <= 10 l", "may fail near m", "E[logZ] <= l m/2"),
        (UNIFORM, "M <= 0.8/s", "finds it false at s", "M <= 1/s"),
        (UNIFORM, "I <= 3", "closes steadily", "I <= log(1 + s/3)/2"),
        (SCALAR, "M <= 0.95/s", "finds it false at s", "M <= 1/s"),
    ],
)
def test_screening_flags_false_bound_only(model, false, reason, true):
    finding = get_finding(model, false)
    assert finding.verdict == "refuted" or (finding.verdict == "undecided" and reason in finding.reason)
    assert get_finding(model, true).verdict == "evidence"


@pytest.mark.parametrize("statement", ["E[logZ] <= 1000 s", "M >= exp(-s) (E[X^2] - E[X]^2)/1000"])
def test_search_includes_priors_with_large_atoms(statement):
    assert get_finding(SCALAR, statement).verdict == "refuted"


def test_mean_dominated_by_rare_draws_raises_no_warning():
    assert get_finding(WIGNER, "1 - E<(x.X)^2> >= exp(-10 l) (n - 1)/n^2").verdict == "evidence"
