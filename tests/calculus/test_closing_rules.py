"""Case splits, telescoping, exchangeability at named sites, and the preconditions of integration."""

import pytest
from sympy import Abs, Integral, Max, Min, Piecewise, Rational, S, Sum, Symbol, exp, floor, log, sign, tanh

from derive import parse
from derive.calculus import Comparison
from derive.errors import Unsupported
from derive.expressions import (
    Definition,
    E,
    Model,
    Noise,
    Signal,
    argmax,
    diff,
    function,
    indices,
    parameter,
    parameters,
    size,
    total,
)
from derive.priors import AnyPrior, finite

a, b, q, s = parameters("a b q s")
t, u = parameters("t u", 0, 1)
n, k, f = size("n"), Symbol("k", integer=True), function("f")
nonnegative = Symbol("c", nonnegative=True)
X = Signal("x", None, finite({1: Rational(1, 2), 2: Rational(1, 2)})).planted
WIGNER = "signal x[n]\nparam a, b\nnoise Z, W\nobserve Y[i,j] = sqrt(a/n) X[i] X[j] + Z[i,j] for i < j\n"
PINNED = WIGNER + "observe V = sqrt(b) X[1] + W\n"


def is_proved(left, right):
    try:
        return Comparison(S(left), S(right)).is_zero
    except Unsupported:
        return False


@pytest.mark.parametrize(
    ("model", "statement", "expected"),
    [
        (WIGNER, "E<x[1] X[1]> = E<x.X>", True),
        (PINNED, "E<x[2] X[2]> = E<x[3] X[3]>", True),
        (PINNED, "E<x[1] X[1]> + (n - 1) E<x[2] X[2]> = n E<x.X>", True),
        (PINNED, "E[tanh(<x[1] x[2]>)] = E[tanh(<x[1] x[3]>)]", True),
        (PINNED, "E<x[1] X[1]> = E<x.X>", False),
        (PINNED, "E<x[2] X[2]> = E<x.X>", False),
        (PINNED, "E[tanh(<x[1] x[2]>)] = E[tanh(<x[2] x[3]>)]", False),
        (PINNED, "E[Z[1,2]^3 tanh(Z[1,2] <x[2]>)] = E[Z[2,1]^3 tanh(Z[2,1] <x[2]>)]", False),
        (PINNED + "hamiltonian sum(i<j, x[i] x[j]^2)\n", "E<x[2]> = E<x[3]>", False),
    ],
)
def test_exchangeability_permutes_the_sites_that_a_hamiltonian_names(model, statement, expected):
    [link] = parse(f"{model}check {statement}").claims[0].statements[0].links
    assert is_proved(link.left, link.right) == expected


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (Max(0, 1 - 1 / a), Piecewise((1 - 1 / a, a >= 1), (0, True))),
        (Max(a, b) + Min(a, b), a + b),
        (Abs(a - 2), Max(a - 2, 2 - a)),
        (argmax(a * q / 2 - a * q**2 / 4 - log(1 + a * q) / 2, q), Max(0, 1 - 1 / a)),
        (tanh(X), tanh(1) * (2 - X) + tanh(2) * (X - 1)),
        (Sum(f(k + 1) - f(k), (k, 0, n - 1)), f(n) - f(0)),
        (Sum(1 / k - 1 / (k + 1), (k, 1, n)), n / (n + 1)),
        (Integral(parameter("τ") * s, (s, 0, 1)), parameter("τ") / 2),
    ],
    ids=str,
)
def test_true_identity_is_proved(left, right):
    assert is_proved(left, right)


UNIT_VARIANCE = Signal("x", None, AnyPrior(moments={1: 0, 2: 1})).planted
SCALED = Signal("x", None, AnyPrior(moments={2: a})).planted
JUMP = Definition("J", [s], sign(s - 1) + floor(s))
DISTANCE = Definition("D", [t], Abs(1 - t) * E(exp(t * X)))
SIGNED_DISTANCE = Definition("D", [t], (1 - t) * E(exp(t * X)))
Z, [i] = Noise("Z"), indices("i", n)
CORRELATED = Signal("s", n, AnyPrior(correlated=True), planted=False)
FIELD = Model(CORRELATED, total(i, Z[i] * CORRELATED.replica()[i]))
FALSE_IDENTITIES = {
    "correlated spins in a function": [E(tanh(FIELD.bracket(CORRELATED.replica()[site]))) for site in (1, 2)],
    "correlated spins in log Z": [E(tanh(Z[site]) * FIELD.log_z) for site in (1, 2)],
    "wrong value at the threshold": (Max(a, 1), Piecewise((a, a > 1), (1, a < 1), (2, True))),
    "wrong value below the threshold": (Max(a, 1), a),
    "wrong value above the threshold": (Max(a, 1), 1),
    "wrong value at a closed end": (
        Piecewise((2, nonnegative <= 0), (Max(nonnegative, 1), True)),
        Max(nonnegative, 1),
    ),
    "wrong value at one atom": (tanh(X), tanh(1) * X),
    "wrong limit of a sum": (Sum(f(k + 1) - f(k), (k, 0, n)), f(n) - f(0)),
    "step of two in a sum": (Sum(f(k + 2) - f(k), (k, 0, n - 1)), f(n) - f(0)),
    "parameter named like the variable of integration": (
        Integral(parameter("τ") * s, (s, 0, 1)),
        Rational(1, 3),
    ),
    "limit outside the range of the variable": (Integral(Abs(1 - t), (t, 0, 2)), 0),
    "start outside the range of the upper limit": (
        Integral(Abs(1 - s), (s, 2, t)),
        Integral(1 - s, (s, 2, t)),
    ),
    "derivative outside the range of the variable": (
        DISTANCE.derivative(1)(2),
        SIGNED_DISTANCE.derivative(1)(2),
    ),
    "antiderivative with a jump": (Integral(JUMP.derivative(1)(s), (s, S.Half, 2)), JUMP(2) - JUMP(S.Half)),
    "fourth moment from the second": (E(UNIT_VARIANCE**4), E(UNIT_VARIANCE**2) ** 2),
    "third moment from the first": (E(UNIT_VARIANCE**3), 0),
    "entry from its fixed moment": (UNIT_VARIANCE**2, 1),
    "free moment as a constant": (diff(E(SCALED**4), a), 0),
}


@pytest.mark.parametrize("name", FALSE_IDENTITIES)
def test_false_identity_is_not_proved(name):
    assert not is_proved(*FALSE_IDENTITIES[name])


def test_fixed_moments_are_substituted():
    assert is_proved(E((UNIT_VARIANCE + 2) ** 2), 5)
    assert is_proved(E(SCALED**2) ** 2, a**2)
