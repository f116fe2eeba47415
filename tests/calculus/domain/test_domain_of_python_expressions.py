"""The domain analysis on what only Python can state: densities, flows, definitions and indicators."""

import pytest
from sympy import Abs, Integral, Max, Min, Piecewise, Symbol, atan, besselj, exp, log, oo, pi, sqrt

from derive.calculus.domain import analyze_domain
from derive.expressions import Definition, E, Model, Noise, Signal, argmax, diff, function, parameter, sup
from derive.expressions.flows import Flow
from derive.expressions.information import entropy, indicator, prior_entropy
from derive.priors import AnyPrior, Density, finite, rademacher

s, t, q, M = parameter("s"), parameter("t", 0, 1), parameter("q"), parameter("M")
y, Z = Symbol("y", real=True), Noise("Z").scalar


def draw_planted(density, lower=-oo):
    # from_parts skips the symbolic integration that checks the mass of a density.
    prior = Density.from_parts(Symbol("density"), (), density.subs(y, Density.variable), lower, oo)
    return Signal("x", None, prior).planted


LAPLACE, CAUCHY = draw_planted(exp(-Abs(y)) / 2), draw_planted(1 / (pi * (1 + y**2)))
PARETO = draw_planted(3 / y**4, 1)
spin = Signal("x", None, rademacher)
mismatched = Signal("x", None, finite({0: "1/2", 1: "1/2"}), assumed=rademacher)
# The average in the body must not capture the noise in the argument.
mean_exponential = Definition("f", [y], E(exp(y * Z)))


@pytest.mark.parametrize(
    "expression",
    [
        E(LAPLACE**10), E(exp(t * LAPLACE)), E(exp(s * sqrt(Abs(LAPLACE)))), E(log(1 + CAUCHY**2)),
        E(sqrt(Abs(CAUCHY))), E(PARETO**2), E(1 / PARETO), Integral(exp(-s * q), (q, 0, oo)),
        Integral(1 / (1 + y**2), (y, -oo, oo)), Piecewise((log(s - 1), s > 1), (0, True)),
        Min(sup(s * q, q), M), atan(sup(s * q, q)), argmax(s * q - q**2, q),
        Flow("q", (t, q), [s * q])(t, [1])[0],
        prior_entropy(AnyPrior()), entropy(Model(spin, Z * spin.replica()), spin.replica()),
    ],
    ids=str,
)  # fmt: skip
def test_defined_expression_is_accepted(expression):
    report = analyze_domain([expression])
    assert (report.is_defined, report.reason) == (True, "")


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        (E(exp(s * LAPLACE)), "is finite only for s < 1"),
        (E(exp(t * LAPLACE**2)), "is infinite"),
        (E(CAUCHY), "is infinite"),
        (E(PARETO**3), "is infinite"),
        (E(PARETO**s), "is finite only for s < 3"),
        (diff(E(exp(-((y * CAUCHY) ** 2))), y), "heavy tails"),
        (Integral(1 / (1 + q), (q, 0, oo)), "is infinite"),
        (Integral(exp((s - 1) * q), (q, 0, oo)), "is finite only for s < 1"),
        (Piecewise((1 / (s - 1), s >= 1), (0, True)), "s != 1"),
        (Piecewise((1, s > 1)), "no branch"),
        (E(Piecewise((1 / Z, Z > 0), (0, True))), "finite"),
        (Piecewise((E(log(Z)), Z > 0), (0, True)), "Z > 0"),
        (E(mean_exponential(s * Z)), "finite"),
        (Max(sup(s * q, q), M), "may be infinite"),
        (atan(sup(s * q, q) - sup(t * q, q)), "may be infinite"),
        (argmax(-1 / (1 + q) + s, q), "may be infinite"),
        (Flow("q", (t, q), [q**2])(s, [1])[0], "faster than linearly"),
        (E(log(Model(mismatched).bracket(indicator(*mismatched.copies())))), "> 0"),
        (E(exp(function("f")(Z))), "finite"),
        (besselj(0, s), "no rule"),
    ],
    ids=str,
)
def test_undefined_expression_is_rejected_with_reason(expression, reason):
    report = analyze_domain([expression])
    assert not report.is_defined
    assert reason in report.reason


def test_assumptions_are_listed():
    assert analyze_domain([prior_entropy(AnyPrior())]).hypotheses == ("P_0 has finite support",)
    assert analyze_domain([E(function("f", positive=False)(Z))]).hypotheses == (
        "f and its derivatives have polynomial growth",
    )
