"""Each rule of the checker refuses a false goal, which it would accept if it were broken."""

import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Abs, Rational, S, exp, log, oo, sqrt, tanh

from derive.calculus.certificates import checker, function_rules, named_rules, order_rules, ranges
from derive.calculus.certificates.binders import split_binder
from derive.calculus.certificates.checker import RULES, apply_rule, check_certificate, make_goal
from derive.calculus.certificates.goals import Certificate, Inequality, Lemma
from derive.calculus.prover.search import prove_zero
from derive.calculus.prover.strategy import prove_goal
from derive.errors import Unsupported
from derive.expressions import (
    Channel,
    E,
    Model,
    Noise,
    Signal,
    Var,
    indices,
    information,
    parameter,
    size,
    sup,
    total,
)
from derive.priors import AnyPrior, finite, rademacher

n, a, K, u = size("n"), parameter("a"), parameter("K"), parameter("u")
y, v = parameter("y", -oo), parameter("v", -oo)
[i] = indices("i", n)
signal = Signal("x", None, AnyPrior("P", bound=K))
X, Z = signal.planted, Noise("Z")
mean = split_binder(E(X))[0]
concave = sup(a * u - u**2, u)
bit = Signal("b", None, finite({0: Rational(1, 3), 1: Rational(2, 3)}))
B, b = bit.copies()
prior_model, posterior = Model(bit), Model(bit, Channel("Y", B, Z.scalar))
entropy_gain = information.entropy(posterior, b) - information.entropy(prior_model, b)
divergence = information.relative_entropy(posterior, [b], information.law(prior_model, b))
distance = information.total_variation(
    bit.prior, information.law(posterior, b), information.law(prior_model, b)
)


def build_goal(expr, *given, is_strict=False, lemmas=()):
    return make_goal(S(expr), S.Zero, is_strict, given, lemmas)


def drop_premises(monkeypatch, rule):
    sound = RULES[rule]

    def broken(goal, *arguments):
        return sound(goal, *arguments)._replace(premises=(), operands=())

    monkeypatch.setattr(checker, "RULES", RULES | {rule: broken})


def drop_preconditions(monkeypatch, rule):
    for module in (order_rules, function_rules, named_rules):
        monkeypatch.setattr(module, "require", lambda *arguments: None)


def halve_supports(monkeypatch, rule):
    monkeypatch.setattr(ranges, "get_support_ends", lambda prior: (-prior.bound / 2, prior.bound / 2))


def halve_divergence(monkeypatch, rule):
    sound = information.relative_entropy
    monkeypatch.setattr(information, "relative_entropy", lambda *arguments: sound(*arguments) / 2)


# rule: (a false goal, the arguments of the rule, the fault that lets it pass)
FAULTS = {
    "sum": (build_goal(a - 1), (a, S(-1)), drop_premises),
    "product": (build_goal(a * y), (a, y), drop_premises),
    "square": (build_goal(y), (sqrt(y),), drop_premises),
    "power": (build_goal(y**3), (y, S(3)), drop_premises),
    "cancel": (build_goal(y), (y,), drop_premises),
    "root": (build_goal(2 * y - y), (2 * y, y, 2), drop_premises),
    "hypothesis": (build_goal(y), (Inequality(y),), drop_preconditions),
    "cases": (build_goal(y), (Inequality(y),), drop_premises),
    "contradiction": (build_goal(y, y <= 1), (Inequality(1 - y),), drop_premises),
    "branch": (build_goal(y - Abs(y)), (Abs(y), 0), drop_premises),
    "sign": (build_goal(a - 1), (), drop_preconditions),
    "range": (build_goal(K / 2 - X), (X, 1), halve_supports),
    "triangle": (build_goal(K**2 / 4 - E(X**2)), (-E(X**2),), halve_supports),
    "enclosure": (build_goal(2 - exp(a)), ([(a, S.Zero, S.Half)],), drop_premises),
    "average": (build_goal(E(X)), (mean, X), drop_premises),
    "hoelder": (build_goal(E(X**2) * E(1) - E(2 * X) ** 2), (mean, (X**2, S.One), 2 * X), drop_premises),
    "jensen": (build_goal(E(X) ** 2 - E(X**2)), (mean, -(v**2), v, X, False), drop_premises),
    "monotone": (build_goal(a**2 - a), (v**2 - v, v, S.Zero, a), drop_premises),
    "generalize": (build_goal(X), (u, (), ((u, X),)), drop_premises),
    "lemma": (build_goal(a - 1), (Lemma("unproved", Inequality(a - 1)), ()), drop_preconditions),
    "attain": (build_goal(sup(-u, u) - 1), (sup(-u, u), S(-1)), drop_premises),
    "extremum": (build_goal(a**2 / 5 - concave), (concave, a**2 / 5, u), drop_premises),
    "poincare": (build_goal(1 - Var(2 * Z.scalar)), (2 * Z.scalar, (Z,), S.One), drop_preconditions),
    "efron-stein": (
        build_goal(Var(X) - Var(2 * X)),
        (2 * X, signal, indices("i", 1)[0], S.One),
        drop_preconditions,
    ),
    "pinsker": (
        build_goal(divergence / 2 - 2 * distance**2),
        (posterior, (b,), ((prior_model, 1),)),
        halve_divergence,
    ),
    "conditioning": (build_goal(entropy_gain), (prior_model, posterior, (b,), ()), drop_preconditions),
}


def complete_plan(goal, plan):
    """The checked proof of `goal` whose outermost rule is that of `plan`, or None."""
    return prove_goal(goal, None, plan, max_steps=60)


@pytest.mark.parametrize("rule", RULES)
def test_false_goal_passes_only_with_broken_rule(rule, monkeypatch):
    goal, arguments, inject_fault = FAULTS[rule]
    assert complete_plan(goal, Certificate(rule, arguments)) is None
    with monkeypatch.context() as patch:
        inject_fault(patch, rule)
        ranges.bound_magnitude.cache_clear()
        forged = complete_plan(goal, Certificate(rule, arguments))
    ranges.bound_magnitude.cache_clear()
    assert forged is not None
    with pytest.raises(Unsupported):
        check_certificate(goal, forged.certificate, prove_zero)


J, vector = Noise("J", law=rademacher), Signal("x", n, AnyPrior("P", bound=K)).planted
impossible = Signal("w", None, AnyPrior("Q", bound=K, moments={2: 1})).planted
nonzero = sympy.Symbol("z", real=True, nonzero=True)
REFUSED_PLANS = {
    "imaginary base": (build_goal(-1), "square", (sympy.I,)),
    "imaginary exponent": (build_goal(-1), "power", (S.Exp1, sympy.I * sympy.pi)),
    "strict from weak": (build_goal(Abs(y), is_strict=True), "range", (Abs(y), 0)),
    "hidden assumption": (build_goal(y**2, is_strict=True), "generalize", (nonzero**2, (), ((nonzero, y),))),
    "captured value": (build_goal(X), "generalize", (v * E(X) - E(v * X), (), ((v, X),))),
    "symbol in scope": (build_goal(y, y <= 1), "generalize", (y, (), ((y, y + 1),))),
    "pole at an end": (build_goal(a), "monotone", (u * log(u), u, S.Zero, a)),
    "jump": (build_goal(a), "monotone", (-sympy.floor(u), u, S.Zero, a)),
    "unnamed site": (build_goal(total(i, vector[i] ** 2)), "square", (vector[2],)),
    "unnamed prior": (build_goal(K - 1), "triangle", (-E(impossible**2),)),
    "infinite supremum": (build_goal(1 - tanh(sup(u, u)), is_strict=True), "range", (tanh(sup(u, u)), 1)),
    "binary noise": (build_goal(a), "poincare", (J.scalar, (J,), S.One)),
    "index in scope": (build_goal(vector[i]), "monotone", (S.One * i, i, S.One, n)),
}


@pytest.mark.parametrize("name", REFUSED_PLANS)
def test_rule_refuses_invalid_arguments(name):
    goal, rule, arguments = REFUSED_PLANS[name]
    with pytest.raises(Unsupported):
        apply_rule(goal, Certificate(rule, arguments))


def test_hypothesis_on_random_variable_does_not_reach_under_its_average():
    context = build_goal(E(X)).context.assume(Inequality(X), Inequality(K - 1))
    inner = mean.enter(context)[0].hypotheses
    assert Inequality(X) not in inner
    assert Inequality(K - 1) in inner


def test_sum_over_pairs_is_positive_only_if_it_has_terms():
    pairs = total(sympy.Lt(*indices("i j", n)), 1)
    assert prove_goal(build_goal(pairs, is_strict=True), max_steps=60) is None
    assert prove_goal(build_goal(pairs, n >= 2, is_strict=True), max_steps=60) is not None


# Each is 0 somewhere, or in a limit, so that it is false once a constant is subtracted.
TIGHT_GOALS = [
    a**2 + y**2 + 1 - a * y - a - y,
    a - log(1 + a),
    E(exp(X)) - exp(E(X)),
    K**2 - Var(X),
    sqrt(E(X**2)) - E(Abs(X)),
    a**2 / 4 - concave,
]


@pytest.fixture(scope="module")
def certificates():
    return [prove_goal(build_goal(expr)).certificate for expr in TIGHT_GOALS]


def iterate_corruptions(certificate):
    """`certificate` with a premise dropped, a weight negated, or a concave function for a convex one."""
    rule, arguments, premises = certificate
    for index, premise in enumerate(premises):
        for replacement in ((), (None,), *((corrupted,) for corrupted in iterate_corruptions(premise))):
            yield certificate._replace(premises=(*premises[:index], *replacement, *premises[index + 1 :]))
    for index in range(len(arguments)) if rule in ("sum", "product") else [1] * (rule == "jensen"):
        if arguments[index] != 0:
            yield certificate._replace(
                arguments=(*arguments[:index], -arguments[index], *arguments[index + 1 :])
            )


@settings(max_examples=60)
@given(data=st.data())
def test_corrupted_certificate_is_rejected(certificates, data):
    index = data.draw(st.sampled_from(range(len(TIGHT_GOALS))))
    corrupted = data.draw(st.sampled_from(list(iterate_corruptions(certificates[index]))))
    with pytest.raises(Unsupported):
        check_certificate(build_goal(TIGHT_GOALS[index]), corrupted, prove_zero)


@pytest.mark.parametrize("index", range(len(TIGHT_GOALS)))
def test_certificate_does_not_prove_a_slightly_stronger_goal(certificates, index):
    with pytest.raises(Unsupported):
        check_certificate(
            build_goal(TIGHT_GOALS[index] - Rational(1, 10**30)), certificates[index], prove_zero
        )
