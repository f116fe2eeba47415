"""The result of each normalizing rule, and its preconditions."""

import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from derive import calculus, parameter, parameters, parse, text
from derive.calculus.ir import scalars
from derive.calculus.ir.lowering import Lowering
from derive.calculus.proofs import reduce_expression
from derive.calculus.rules import registry
from derive.calculus.search.strategies import NORMALIZING

VECTOR = "signal x[n]\nparam a, b\nnoise Z, W\nobserve Y[i] = sqrt(a) X[i] + Z[i]\n"
WIGNER = "signal x[n]\nparam a, b\nnoise Z, W\nobserve Y[i,j] = sqrt(a/n) X[i] X[j] + Z[i,j] for i < j\n"
SCALAR = "signal x\nparam s\nnoise Z\nobserve Y = sqrt(s) X + Z\n"
FIELD = "spins s[n] ~ rademacher\nparam h\nnoise g\nhamiltonian sum(i<j, g[i,j] s[i] s[j]) + h sum(i, s[i])\n"


def parse_expression(model, source):
    return parse(f"{model}show {source}").claims[0].objects[0]


def is_proved(model, statement):
    [link] = parse(f"{model}check {statement}").claims[0].statements[0].links
    return calculus.Comparison(link.left, link.right).is_zero


def test_public_rules_derive_i_mmse_in_sequence():
    free_energy = parse_expression(SCALAR, "E[logZ]")
    derivative = calculus.differentiate(free_energy, parameter("s")).result
    assert derivative == parse_expression(SCALAR, "E[Z <x>]/(2 sqrt(s)) + E[X <x>] - E<x^2>/2")
    without_noise = calculus.integrate_by_parts(derivative)
    assert [(step.rule, step.detail) for step in without_noise.steps] == [("integrate by parts", "Z")]
    assert without_noise.result == parse_expression(SCALAR, "E[X <x>] - E[<x>^2]/2")
    assert calculus.nishimori(without_noise.result).result == parse_expression(SCALAR, "E[<x>^2]/2")


@pytest.mark.parametrize(
    ("model", "statement"),
    [
        pytest.param(
            VECTOR, "E<sum(i, Z[i] x[i])> = E[sum(i, Z[i] X[i])]", id="Nishimori while noise remains"
        ),
        pytest.param(
            VECTOR, "E[<x[1]> tanh(Z[1])] = E[X[1] tanh(Z[1])]", id="Nishimori under a function of noise"
        ),
        pytest.param(VECTOR, "<x1.x2> = <x.X>", id="Nishimori without the expectation"),
        pytest.param(WIGNER, "E<x1.x2> E<x1.x2> = E<(x1.x2) (x3.x4)>", id="merging expectations"),
        pytest.param(
            WIGNER,
            "sum(i<j, <x[i] X[j]^2> <x[i]^2 X[j]>)"
            " = sum(i<j, <x[i] X[j]^2 + x[j] X[i]^2> <x[i]^2 X[j] + x[j]^2 X[i]>)/4",
            id="symmetrising each factor of a summand",
        ),
        pytest.param(
            WIGNER, "E<sum(i<j, Z[j,i] x[i] x[j])> = E<sum(i<j, Z[i,j] x[i] x[j])>", id="lower triangle"
        ),
        pytest.param(
            WIGNER, "E<Z[1,2] x[1] x[2]> = E<Z[2,1] x[1] x[2]>", id="exchanging sites of bare noise"
        ),
        pytest.param(VECTOR + "hamiltonian b x[1]\n", "E<x[1]> = E<x[2]>", id="exchanging a pinned site"),
        pytest.param(
            WIGNER + "hamiltonian sum(i<j, x[i] x[j]^2)\n", "E<x[1]> = E<x[2]>", id="asymmetric couplings"
        ),
        pytest.param(WIGNER, "<x[1] x[2]> = <x[1]> <x[2]>", id="factorising coupled sites"),
        pytest.param(VECTOR, "E[X[1] X[2]] = E[X[1]^2]", id="moments at two sites"),
        pytest.param(FIELD, "E<s[1]> = 0", id="sign symmetry in a field"),
        pytest.param(FIELD, "E<s[1] s[2]> = 0", id="gauge symmetry in a field"),
        pytest.param(
            SCALAR, "E[Z log(Z^2) Z] = E[log(Z^2)] + 2 + E[1/Z^2]", id="by parts across a singularity"
        ),
        pytest.param(SCALAR, "E[Z exp(Z^2/4)] = 1", id="by parts that would not terminate"),
        pytest.param(SCALAR, "log(X^2) = 2 log(X)", id="log of what may be negative"),
        pytest.param(SCALAR, "sqrt(X^2 Z^2) = X Z", id="root of a square"),
    ],
)
def test_rule_is_not_applied_outside_its_precondition(model, statement):
    assert not is_proved(model, statement)


@pytest.mark.parametrize(
    ("model", "statement"),
    [
        (WIGNER, "sum(i<j<k, 1) = n (n - 1) (n - 2)/6"),
        (WIGNER, "sum(i<j, X[i] X[j]^2 + X[j] X[i]^2) = sum(i, X[i]) sum(j, X[j]^2) - sum(i, X[i]^3)"),
        (WIGNER, "E[sum(i<j, Z[i,j]^2)^2] = n (n - 1)/2 (n (n - 1)/2 + 2)"),
        (WIGNER, "sum(i, (E<x[i] X[i]>)^2) = n (E<x.X>)^2"),
        (WIGNER, "E<sum(i<j, Z[j,i] x[i] x[j])> = 0"),
        (WIGNER, "E[sum(i<j, (X[i] X[j] - <x[i] x[j]>) tanh(Y[i,j]))] = 0"),
        (VECTOR, "E[logZ <x[1]>] = E[logZ X[1]]"),
        (VECTOR, "E[<x[1]>^2 <x[2]>^2] = (E<x.X>)^2"),
        (VECTOR, "E[sum(i, tanh(Z[i]))^2] = n E[tanh(W[1])^2] + n (n - 1) (E[tanh(W[1])])^2"),
        (SCALAR.replace("x", "x ~ N(1, 2)", 1), "E[<x> <tanh(x)>] = E[<x> tanh(X)]"),
        (SCALAR, "E[Z tanh(s Z)] = s (1 - E[tanh(s Z)^2])"),
        (SCALAR, "E<diff(sqrt(s) Z x + s x X - s x^2/2, s)> = E<x X>/2"),
        (SCALAR.replace("x", "x ~ gaussian", 1), "<diff(s x, s)> = <x>"),
    ],
)
def test_true_identity_is_proved(model, statement):
    assert is_proved(model, statement)


@pytest.mark.parametrize(
    ("lines", "obstacle"),
    [
        ("hamiltonian sum(i, sqrt(a) Z[i] x[i] + a x[i] X[i] - a x[i]^2/2)", None),
        ("hamiltonian -sum(i, (sqrt(a) (X[i] - x[i]) + Z[i])^2)/2", None),
        ("observe Y[i] = X[i]^3 - X[i] + a Z[i]", None),
        (
            "hamiltonian sum(i, sqrt(a) Z[i] x[i] + a x[i] X[i] - a x[i]^2)",
            "would have to be sum(i, -a/2 x[i]^2)",
        ),
        ("hamiltonian sum(i, sqrt(a) Z[i] x[i] + a x[i] X[i])", "lacks the term"),
        ("hamiltonian sum(i, Z[i] x[i] X[i])", "noise does not enter"),
        ("observe Y[i] = X[i] + Z[i]\nassume x ~ rademacher", "assumes rademacher"),
    ],
)
def test_bayes_optimality_is_inferred_from_the_hamiltonian(lines, obstacle):
    model = parse(f"signal x[n]\nparam a\nnoise Z\n{lines}\nshow logZ").model
    assert calculus.is_bayes_optimal(model) == (obstacle is None)
    assert (obstacle or "") in (calculus.obstacle(model) or "")


def test_bayes_optimality_ignores_a_constant_square():
    source = "signal x ~ rademacher\nparam a\nnoise Z\nhamiltonian sqrt(a) Z x + a x X\nshow logZ"
    assert calculus.is_bayes_optimal(parse(source).model)


def test_log_z_is_shown_with_the_constant_that_the_user_wrote():
    model = SCALAR.replace("signal x", "signal x ~ rademacher")
    assert text(calculus.normal_form(parse_expression(model, "E[logZ] + E<x^2>"))) in (
        "E[logZ] + 1",
        "1 + E[logZ]",
    )


def test_the_eighth_derivative_has_forty_terms_in_central_moments():
    eighth = parse_expression(SCALAR, "diff(E[logZ], s, 8)")
    assert len(calculus.normal_form(eighth).args) == 40
    assert len(calculus.steps(eighth).result.args) == 186


WISHART = "signal u[n]\nsignal v[m]\nparam a\nnoise Z\nobserve Y[i,j] = sqrt(a/n) U[i] V[j] + Z[i,j]\n"


@pytest.mark.parametrize(
    ("model", "average"),
    [
        (WIGNER, "diff(E[logZ], a, 4)"),
        (WIGNER.replace("x[n]", "x[n] ~ rademacher"), "diff(E<(x.X)^4>, a, 3)"),
        (WIGNER + "observe V[i] = a X[i] + W[i]\n", "diff(E[logZ], a, 3)"),
        (VECTOR.replace("(a)", "(b)") + "observe V = sqrt(a) X[1] + W\n", "diff(E<x.X>, a, 3)"),
        (WISHART, "diff(E<(u.U) (v.V)>, a, 3)"),
        (SCALAR, "diff(E[logZ], s, 6)"),
    ],
)
def test_channel_rule_equals_the_three_separate_rules(model, average):
    expr = parse_expression(model, average)
    lowering = Lowering.of(expr)
    combined = reduce_expression(expr, NORMALIZING, lowering)
    separate = reduce_expression(
        expr, [rule for rule in NORMALIZING if rule is not registry.DIFFERENTIATE_CHANNEL], lowering
    )
    assert registry.DIFFERENTIATE_CHANNEL in combined.rules
    assert combined.poly.terms == separate.poly.terms


a, b = parameters("a b")
t = parameter("t", 0, 1)
leaves = st.sampled_from([a, b, t, 1 - t, 1 + a, sympy.Integer(2), a + b, sympy.Rational(1, 3)])
positives = st.recursive(
    leaves,
    lambda inner: (
        st.builds(lambda x, y, join: join(x, y), inner, inner, st.sampled_from([sympy.Add, sympy.Mul]))
        | st.builds(sympy.Pow, inner, st.sampled_from([-1, 2, sympy.S.Half, -sympy.S.Half]))
    ),
    max_leaves=6,
)


@settings(max_examples=150)
@given(positives, positives)
def test_simplify_scalar_preserves_the_value(first, second):
    expr = first - second + sympy.log(first)
    point = {a: sympy.Rational(7, 5), b: sympy.Rational(2, 9), t: sympy.Rational(3, 11)}
    assert abs((scalars.simplify_scalar(expr) - expr).xreplace(point).evalf(30)) < 1e-20


def test_radicals_of_a_range_cancel():
    assert scalars.simplify_scalar(sympy.sqrt(a - a * t) - sympy.sqrt(a) * (1 - t) / sympy.sqrt(1 - t)) == 0
