"""The domain analysis on derivation files: each side is accepted, or rejected with the expected reason."""

import pytest

from derive.calculus.domain import DomainStatus, analyze_domain
from derive.parser import parse

SCALARS = """
param s, a
param t in (0, 1)
param b in (0, 1/2)
param h in (-1, 1)
noise Z, W
"""


def declare_channel(prior):
    return f"signal x {prior}\n{SCALARS}observe Y = sqrt(s) X + Z\n"


def declare_spins(prior, hamiltonian):
    return f"spins x[n] {prior}\n{SCALARS}hamiltonian {hamiltonian}\n"


WIGNER = "signal x[n] {}\n" + SCALARS + "observe Y[i,j] = sqrt(s/n) X[i] X[j] + Z[i,j] for i < j\n"
MODELS = {
    "scalars": f"signal x\n{SCALARS}",
    "any": declare_channel(""),
    "gaussian": declare_channel("~ gaussian"),
    "weak gaussian": declare_channel("~ gaussian").replace("sqrt(s)", "sqrt(t)"),
    "sparse": declare_channel("~ sparse_gaussian(1/4)"),
    "rademacher": declare_channel("~ rademacher"),
    "bernoulli": declare_channel("~ bernoulli(1/3)"),
    "uniform": declare_channel("~ uniform(0, 1)"),
    "invalid prior": f"{SCALARS}signal x ~ bernoulli(1/2 - 1/(1 + 10^9 (a - 3)^2))\n",
    "vector": f"signal x[n]\n{SCALARS}",
    "wigner": WIGNER.format(""),
    "gaussian wigner": WIGNER.format("~ gaussian"),
    "gaussian wishart": f"signal u[n] ~ gaussian\nsignal v[m] ~ gaussian\n{SCALARS}"
    "observe Y[i,j] = sqrt(s/n) U[i] V[j] + Z[i,j]\n",
    "regression": f"signal x[n] ~ gaussian\n{SCALARS}observe Y = sqrt(s/n) sum(i, W[i] X[i]) + Z\n",
    "sk": declare_spins("~ rademacher", "s/sqrt(n) sum(i<j, Z[i,j] x[i] x[j])"),
    "gaussian sk": declare_spins("~ gaussian", "s/sqrt(n) sum(i<j, Z[i,j] x[i] x[j])"),
    "confined sk": declare_spins("~ gaussian", "s sum(i<j, Z[i,j] x[i] x[j]) - a sum(i, x[i]^4)"),
    "gaussian field": declare_spins("~ gaussian", "s sum(i, Z[i] x[i])"),
    "gaussian mass": declare_spins("~ gaussian", "s sum(i, x[i]^2)"),
    "light mass": declare_spins("~ gaussian", "b sum(i, x[i]^2) + sum(i, Z[i] x[i])"),
    "random mass": declare_spins("~ gaussian", "b sum(i, Z[i] x[i]^2)"),
    "cubic": declare_spins("~ gaussian", "b sum(i, x[i]^3)"),
    "curie-weiss": declare_spins("~ gaussian", "s/(2 n) sum(i, x[i])^2"),
    "hot curie-weiss": declare_spins("~ gaussian", "t/(2 n) sum(i, x[i])^2"),
}

DEFINED = {
    "scalars": [
        "E[exp(b Z^2)]", "E[exp(-s Z^2)]", "E[exp(s Z)]", "E[exp(t Z W)]", "E[exp(-Z^4)]",
        "E[Z^8 exp(b Z^2 + s Z)]", "E[cosh(b Z^2)]", "E[exp(b Z^2 + b W^2)]", "E[exp(s abs(Z))]",
        "E[exp(s X Z)]", "E[exp(-X^2 Z^2)]", "E[log(cosh(s Z))]", "E[1/cosh(Z)]", "E[1/(1 + Z^2)]",
        "E[1/(Z^2 - Z + 1)]", "E[1/(2 + sin(Z))]", "E[log(abs(Z))]", "E[log(Z^2)^2]", "E[abs(Z)^(-1/2)]",
        "E[abs(Z - s)^(-1/3)]", "E[Z/Z]", "1/Z", "E[log(1 + exp(s Z))]", "E[log(1 - tanh(Z))]",
        "E[atanh(tanh(Z) t)]", "E[log(erfc(Z))]", "E[1/(1 - tanh(Z)^2)]", "E[X^2]/(1 + s E[X^2])",
        "sqrt(E[X^2] - E[X]^2)", "E[log(1 + X^2)]", "E[exp(X^4)]", "log(1 - t)", "1/(1 - 2 b)",
        "sqrt(1 - h^2)", "atanh(h)", "asin(h)", "acosh(1 + s)", "tan(h)", "coth(s)", "1/(s^2 - s + 1)",
        "1/log(1 + s)", "1/(exp(s) - 1)", "1/(sqrt(1 + s) - 1)", "s^a", "t^(-s)", "1/tanh(s)",
        "sqrt(1 - s) given s <= 1", "1/(1 - s) given s^2 < 1", "log(a - s) given s < a",
        "1/(1 - a s) given a s < 1", "E[exp(s Z^2)] given s < 1/2", "E[exp(s a Z^2)] given 2 s a < 1",
        "log(max(s - 1, a))", "diff(abs(1 + s), s)", "diff(E[abs(Z - s)], s)", "diff(E[max(Z - s, 0)], s, 2)",
        "diff(E[exp(b Z^2)], b)", "diff(abs(s - 1), s) given s > 1", "diff(sqrt(1 - t), t, 3)",
        "integral(1/sqrt(t), t, 0, 1)", "integral(log(t), t, 0, 1)", "integral(1/sqrt(t (1 - t)), t, 0, 1)",
        "sup(a s - s^2, s)", "sup(log(1 - t) + a t, t)", "inf(s + a/s, s)", "sup(t s - s, s)",
        "E[sup(Z s - s^2, s)]",
    ],
    "any": [
        "E[logZ]", "E[exp(logZ)]", "E[exp(-logZ)]", "E[exp(5 logZ)]", "E[<x exp(a x)>/<exp(a x)>]",
        "E[log(<exp(x Z)>)]", "diff(E[logZ], s, 3)", "sqrt(E<x X>)", "sqrt(diff(E[logZ], s))",
        "E[sqrt(<x^2> - <x>^2)]", "at(E[logZ], s = 0)", "at(diff(E[logZ], s), s = 0)",
        "integral(E<x X>, s, 0, a)", "sup(E[logZ] - s^2/4, s)",
    ],
    "gaussian": [
        "E[logZ]", "E[logZ^4]", "E[exp(-logZ)]", "E<(x - X)^6>", "E<exp(x)>", "E[1/<exp(x)>]",
        "E[log(<x^2>)]", "E[exp(logZ)] given s < 1", "diff(E[logZ], s, 2)", "E[exp(<x>)]", "1/E[X^2]",
        "1/E[(X - <x>)^2]",
    ],
    "weak gaussian": ["E[exp(logZ)]", "E[<x>^2 exp(logZ)]"],
    "sparse": ["E[logZ]", "E<x^4>", "E[exp(-logZ)]", "1/E[X^2]"],
    "rademacher": [
        "1/(1 - E<x X>)",
        "E[1/X]", "E[atanh(<x>)]", "E[log(1 - <x>^2)]", "E[1/(1 + <x>)]", "1/E[(X - <x>)^2]",
        "E[exp(b X^2 Z^2)]",
    ],
    "bernoulli": ["E[log(<x>)]", "E[<x> log(<x>) + (1 - <x>) log(1 - <x>)]", "1/E[X]", "E[sqrt(X)]"],
    "uniform": [
        "E[log(X)]", "E[X log(X)]", "E[1/sqrt(X)]", "E[1/(1 + X)]", "E[X/(X^2 + 1e-30)]", "E[log(<x>)]",
    ],
    "wigner": ["E[logZ]/n", "E[exp(2 logZ)]", "E<exp(n s (x1.x2)^2)>", "sqrt(E<x1.x2>)", "sqrt(E<x.X>)"],
    "gaussian wigner": ["E[logZ]/n", "E<(x.X)^2>", "E[exp(-logZ)]", "diff(E[logZ], s, 2)"],
    "gaussian wishart": ["E[logZ]/n", "E<u.U v.V>", "E[exp(-logZ)]"],
    "regression": ["E[logZ]", "E<x.X>"],
    "sk": ["E[exp(2 logZ)]/E[exp(logZ)]^2", "log(E[exp(logZ)])", "E[exp(-logZ)]", "E[log(<x[1]>^2 + s)]"],
    "confined sk": ["E[logZ]", "E<x1.x2>"],
    "gaussian field": ["E[logZ]", "E<x1.x2>", "E[exp(logZ)] given s < 1"],
    "light mass": ["E[logZ]", "E<(x.x)^2>"],
    "hot curie-weiss": ["logZ", "<x.x>"],
}  # fmt: skip

# Each of these is infinite, undefined or not real somewhere. The value is a part of the expected reason.
UNDEFINED = {
    "scalars": {
        "E[exp(s Z^2)]": "is finite only for s < 1/2", "E[exp(Z^2/2)]": "is infinite",
        "E[exp(t Z^2)]": "t < 1/2", "E[exp(s Z W)]": "only for s < 1", "E[exp(b Z^3)]": "finite",
        "E[exp(b Z^2) exp(b Z^2)]": "b < 1/4", "E[exp(b (Z + W)^2)]": "b < 1/4", "E[cosh(s Z^2)]": "s < 1/2",
        "E[exp(exp(Z))]": "finite", "E[exp(b X^2 Z^2)]": "finite", "E[exp(b Z^2 W^2)]": "finite",
        "E[2^(Z^2)]": "finite", "E[exp(s Z^2)] given s <= 1/2": "s < 1/2", "E[exp(h Z^2)]": "h < 1/2",
        "E[exp(b abs(Z)^(5/2))]": "finite", "E[1/erfc(Z)]": "finite", "E[exp(Z^2)] - E[exp(Z^2)]": "infinite",
        "E[1/exp(-Z^2)]": "infinite", "E[1/Z]": "near Z = 0", "E[1/Z^2]": "near Z = 0",
        "E[1/abs(Z - s)]": "near Z = s", "E[W/Z]": "near Z = 0", "E[1/(Z - W)]": "finite",
        "E[abs(Z)^(-1/2) abs(2 Z)^(-1/2)]": "finite", "E[1/tanh(Z)]": "finite", "E[1/(1 + sin(Z))]": "!= 0",
        "E[exp(1/Z)]": "finite", "E[tan(Z)]": "cos(Z)", "E[1/(Z^2 - 1)]": "finite",
        "E[log(W + Z)]": "can be negative", "E[sqrt(Z + 100)]": "Z + 100",
        "E[sqrt(Z)^2]": "Z can be negative", "E[1/X]": "X can be 0", "E[X/X]": "X can be 0",
        "E[exp(log(X))]": "log(X)", "E[log(X^2)]": "can be 0", "E[X^4]/E[X^2]^2": "E[X^2]",
        "1/(E[X^2] - E[X]^2)": "!= 0", "E[atanh(X)]": "only for", "E[1/(1 + X)]": "can be 0",
        "1/(1 - s)": "s != 1", "log(1 - s)": "s < 1", "sqrt(1 - s)": "s <= 1", "log(h)": "h > 0",
        "1/(a - s)": "a != s", "1/(s^2 - 2)": "s != sqrt(2)", "atanh(s)": "s < 1", "asin(s)": "s <= 1",
        "acosh(s)": "s >= 1", "tan(s)": "cos(s)", "coth(h)": "!= 0", "1/log(s)": "log(s) != 0",
        "h^s": "h >= 0", "log(log(s))": "log(s) > 0", "1/sin(s)": "sin(s)",
        "1/(1 - s) given s <= 1": "s != 1", "sqrt(a - s) given s < 2 a": "a >= s",
        "1/(s - 10^50)": "can be 0", "1/max(s - 1, 0)": "!= 0", "1/sign(h)": "!= 0",
        "(s - 1)/(s - 1)": "s != 1", "1/(1 - tanh(s) - t)": "!= 1", "diff(abs(s - 1), s)": "s != 1",
        "diff(max(s, a), s)": "not smooth", "diff(sign(h), h)": "h != 0",
        "diff(E[abs(X - s)], s)": "not smooth", "diff(abs(s - 1), s) given s >= 1": "s != 1",
        "diff(E[abs(h Z)], h)": "not smooth", "at(diff(sqrt(s), s), s = 0)": "not smooth",
        "at(1/t, t = 0)": "finite", "diff(E[sin(s exp(Z^2))], s)": "faster than a polynomial",
        "diff((h^2)^(1/3), h)": "not smooth", "integral(1/t, t, 0, 1)": "finite",
        "integral(1/(t - b), t, 0, 1)": "finite", "integral(1/t^2, t, 0, b)": "finite",
        "integral(1/(1 - s), s, 0, a)": "finite", "integral(sqrt(1 - s), s, 0, a)": "s <= 1",
        "sup(a s, s)": "infinite", "sup(log(1 + s), s)": "infinite", "sup(1/t, t)": "infinite",
        "inf(log(t), t)": "infinite", "sup(a s - s, s)": "infinite", "sup(h s^2, s)": "infinite",
        "E[sup(Z s, s)]": "infinite",
    },
    "any": {
        "E[1/<x>]": "<x> != 0", "E[log(<x^2>)]": "<x^2> > 0", "1/E[(X - <x>)^2]": "!= 0",
        "E[exp(logZ^2)]": "finite", "sqrt(E<x>)": ">= 0", "sup(E[logZ], s)": "infinite",
        "at(diff(E[Z <x>], s), s = 0)": "not smooth",
    },
    "gaussian": {
        "E[exp(logZ)]": "is finite only for s < 1", "E[exp(2 logZ)]": "only for", "E<exp(x^2)>": "finite",
        "E[exp(a X^2)]": "a < 1/2", "E[1/X]": "near X = 0", "E[exp(-2 logZ + Z^2)]": "finite",
        "E[exp(<x>^2)]": "finite", "<exp(a x^2)>": "only for", "E[exp(b X^2 Z^2)]": "finite",
    },
    "weak gaussian": {"E[exp(2 logZ)]": "only for"},
    "sparse": {"E[exp(b X^2)]": "b < 1/8", "E[1/X]": "X can be 0", "E[log(abs(X))]": "can be 0"},
    "rademacher": {
        "E[1/(1 + X)]": "can be 0", "E[1/<x>]": "<x>", "E[log(X)]": "negative", "E[exp(s X Z^2)]": "finite",
    },
    "bernoulli": {"E[log(X)]": "X can be 0", "E[X log(X)]": "X can be 0", "E<1/x>": "can be 0"},
    "uniform": {
        "E[1/X]": "near X = 0", "E[1/(1 - X)]": "near X = 1", "E<1/x>": "finite", "E[log(X - t)]": "> 0",
    },
    "invalid prior": {"E[X]": "the prior"},
    "vector": {
        "E[X[1]/X[1]]": "X[1] can be 0", "E[exp(b sum(i, Z[i])^2)]": "finite",
        "E[exp(b sum(i<j, Z[i] Z[j]))]": "finite", "E[exp(b sum(i, W^2))]": "finite",
        "E[sum(i, sum(j, exp(b Z[i]^2 + b Z[j]^2)))]": "finite", "E[exp(b W sum(i, Z[i]))]": "finite",
        "E[exp(b sum(i, Z[i]^2) + b Z[1]^2)]": "finite", "1/(n - 100)": "n != 100", "1/(n - s)": "can be 0",
        "1/(n - 1) given n <= 5": "can be 0", "sqrt(3 - n)": "n <= 3", "sum(i, 1/(i - 1))": "can be 0",
        "E[exp(b sum(i, sum(j, Z[i]^2)))]": "finite", "E[1/sum(i, X[i]^2)]": "!= 0",
        "E[sum(i, exp(sum(j, Z[j]^2) - Z[i]^2))]": "finite",
        "E[exp(sum(i, exp(sum(j, (X[j] - X[i]) Z^3))))]": "finite",
    },
    "gaussian wigner": {"E[exp(logZ)]": "finite", "E[exp(-2 logZ) exp(n X.X)]": "finite"},
    "sk": {"E[exp(logZ^2)]": "finite", "E[1/<x[1]>]": "!= 0"},
    "gaussian sk": {"E[logZ]": "improper", "E<x1.x2>": "improper"},
    "gaussian field": {"E[exp(logZ)]": "only for s < 1"},
    "gaussian mass": {"logZ": "is finite only for s < 1/2"},
    "light mass": {"E[exp(logZ)]": "infinite"},
    "random mass": {"E[logZ]": "improper"},
    "cubic": {"logZ": "improper"},
    "curie-weiss": {"logZ": "only for s < 1"},
}  # fmt: skip


def analyze_side(model, side):
    expression, separator, hypotheses = side.partition(" given ")
    (claim,) = parse(f"{MODELS[model]}check side: ({expression}) <= 0{separator}{hypotheses}\n").claims
    return analyze_domain(claim.statements[0].members, claim.given, claim.domain_conditions)


@pytest.mark.parametrize(("model", "side"), [(m, side) for m, sides in DEFINED.items() for side in sides])
def test_defined_side_is_accepted(model, side):
    report = analyze_side(model, side)
    assert (report.status, report.reason, report.size_conditions) == (DomainStatus.DEFINED, "", ())


@pytest.mark.parametrize(("model", "side"), [(m, side) for m, sides in UNDEFINED.items() for side in sides])
def test_undefined_side_is_rejected_with_reason(model, side):
    report = analyze_side(model, side)
    assert not report.is_defined
    assert UNDEFINED[model][side] in report.reason


@pytest.mark.parametrize(
    ("side", "hypotheses"),
    [
        ("1/(n (n - 1))", ("n >= 2",)),
        ("1/((n - 1) (n - 2))", ("n >= 3",)),
        ("1/log(n)", ("n >= 2",)),
        ("E[log(sum(i<j<k, exp(Z[i])))]", ("n >= 3",)),
        ("1/(n - 1) given n > 1", ()),
    ],
)
def test_small_sizes_are_excluded_by_hypothesis(side, hypotheses):
    report = analyze_side("vector", side)
    assert (report.is_defined, report.hypotheses) == (True, hypotheses)


@pytest.mark.parametrize(
    ("side", "is_analytic"),
    [
        ("E[logZ] + sqrt(s) + E[tanh(Y)]", True),
        ("abs(1 - t) + max(t, 1)", True),
        ("E[abs(X)]", True),
        ("abs(s - 1)", False),
        ("sqrt(s^2 - 2 s + 1)", False),
        ("E[min(Z, 40)]", False),
        ("E[sign(X - t)] + E[sign(X - s)]", False),
        ("sup(a s - s^2, s)", False),
    ],
)
def test_kinks_are_reported(side, is_analytic):
    report = analyze_side("rademacher", side)
    assert (report.is_defined, report.is_analytic) == (True, is_analytic)
