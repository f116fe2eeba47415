"""The short form of a derivation: its lines, their labels and the names in them."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Rational, sqrt

from derive import calculus, check, claim, equal, parse, text
from derive.calculus.ir.lowering import Lowering
from derive.calculus.ir.pointwise import simplify_pointwise
from derive.calculus.presentation.bound_variables import restore_bound_variables
from derive.calculus.presentation.gathering import gather_averages
from derive.calculus.presentation.ordered_sums import restore_ordered_sums
from derive.calculus.presentation.squares import complete_squares
from derive.claims import Step, Trace, Verdict
from derive.formulas import wigner
from derive.formulas.symbols import Z, i, j, lam, n, t
from derive.verify.comparator import NumericComparator
from derive.verify.step_checks import remove_unchecked_steps

EXAMPLES = Path(__file__).parents[3] / "docs" / "examples"
GUERRA = """
signal x[n]
param lambda, q
param t in (0, 1)
noise Z, W
observe Y[a,b] = sqrt(lambda t/n) X[a] X[b] + Z[a,b] for a < b
observe S[a] = sqrt((1 - t) lambda q) X[a] + W[a]
let F = E[logZ]/n
let R = x.X
"""
SCALAR = "signal x\nparam s, r\nnoise Z\nobserve Y = sqrt(s) X + Z\n"
SUM_RULE = "check diff(F, t) = lambda/4 (E<(R - q)^2> - q^2) - lambda/(4 n^2) E<sum(a, x[a]^2 X[a]^2)>"
INTERNAL_WORDING = re.compile(r"ordered sums|finite support|\bxi|\[2\]|τ")
THREE_RULES = ["differentiate", "integrate by parts", "Nishimori"]


def check_last(source, steps=True):
    return check(parse(source).claims[-1], steps=steps)


def get_chain(source):
    [finding] = check_last(source).findings
    [trace] = finding.traces
    assert finding.verdict is Verdict.PROVED
    assert (trace.start, trace.result) == (finding.parts[0], finding.parts[2])
    return trace


def parse_expression(model, source):
    return parse(f"{model}show {source}").claims[0].objects[0]


def format_steps(traces):
    steps = (step for trace in traces for step in trace.steps)
    return "\n".join(f"{step.rule}: {step.detail} = {text(step.result)}" for step in steps)


def are_pointwise_equal(first, second):
    lowering = Lowering.of(first + 2 * second)
    return not simplify_pointwise(lowering(first) - lowering(second))


def test_sum_rule_is_one_chain_with_one_line_per_rule():
    trace = get_chain(GUERRA + SUM_RULE)
    assert [(step.rule, step.detail) for step in trace.steps] == [
        ("differentiate", "t"),
        ("integrate by parts", "Z[a,b], W[a]"),
        ("Nishimori", "X and a replica of x"),
        ("symmetry", "a, b"),
    ]
    assert text(trace.steps[2].result) == "lambda/2 E<sum(a<b, X[a] X[b] x[a] x[b])/n^2 - q R>"
    assert "^4" not in format_steps([trace])


def test_long_form_reduces_each_side():
    [finding] = check_last(GUERRA + SUM_RULE, steps="long").findings
    left, right = finding.traces
    assert left.result == right.result
    assert [step.detail for step in left.steps if step.rule == "integrate by parts"] == ["W[a]", "Z[a,b]"]
    assert "x[a]^4" in format_steps([left])
    assert not INTERNAL_WORDING.search(format_steps(finding.traces))


def test_chain_stops_where_the_sides_meet():
    trace = get_chain(f"{SCALAR}check diff(E[logZ], s) = E<x X> - E[<x>^2]/2")
    assert [step.rule for step in trace.steps] == THREE_RULES[:2]


def test_right_side_is_read_backwards():
    trace = get_chain(f"{SCALAR}check E<x X>/2 = diff(E[logZ], s)")
    assert [step.rule for step in trace.steps] == THREE_RULES[::-1]


def test_chain_rule_is_one_step():
    trace = get_chain(f"{SCALAR}let f(s) = E[logZ]\ncheck diff(f(2 r), r) = 2 f'(2 r)")
    assert [(step.rule, step.detail) for step in trace.steps] == [("differentiate", "r")]


def test_several_derivatives_are_taken_in_one_step():
    trace = get_chain(
        f"{GUERRA}check q diff(F, q) - lambda diff(F, lambda) = "
        "-lambda t/(2 n^2) E<sum(a<b, x[a] x[b] X[a] X[b])>"
    )
    assert [step.rule for step in trace.steps] == THREE_RULES


def test_high_derivative_has_one_line_per_order():
    trace = get_chain(f"{SCALAR}show diff(E[(X - <x>)^2], s, 3)")
    assert [step.rule for step in trace.steps[1:]] == [", ".join(THREE_RULES)] * 3


def test_label_names_the_entry_as_written():
    trace = get_chain(
        f"{GUERRA}check E<Z[1,2] x[1] x[2]> = sqrt(lambda t/n) E<x[1]^2 x[2]^2 - x[1] x[2] X[1] X[2]>"
    )
    assert trace.steps[0].detail == "Z[1,2]"


def test_ordered_free_indices_leave_no_indicator():
    model, (X, x) = wigner.interpolation(), wigner.signal().copies()
    right = sqrt(lam * t / n) * model.E(x[i] ** 2 * x[j] ** 2 - x[i] * x[j] * X[i] * X[j])
    statement = equal(model.E(Z[i, j] * x[i] * x[j]), right)
    [trace] = check(claim("pair", statement, given=[i < j]), steps=True).findings[0].traces
    assert [step.rule for step in trace.steps] == THREE_RULES[1:]
    assert "otherwise" not in format_steps([trace])


@pytest.mark.parametrize("steps", [True, "long"])
def test_gaussian_posterior_shows_no_auxiliary_noise(steps):
    source = SCALAR.replace("signal x", "signal x ~ gaussian") + "check E<x^2 X^2> = 1 + 2 s^2/(1 + s)^2"
    printed = format_steps(check_last(source, steps).findings[0].traces)
    assert "Gaussian posterior" in printed
    assert not INTERNAL_WORDING.search(printed)


@pytest.mark.parametrize(
    ("statement", "residual"),
    [
        ("at(F, t = 0) = F", "at(F, t = 0) - F"),
        ("at(diff(F, q), t = 0) = 0", "lambda/2 at(E<x1.x2>, t = 0)"),
    ],
)
def test_residual_uses_the_stated_point(statement, residual):
    [finding] = check_last(f"{GUERRA}check {statement}", steps=False).findings
    assert text(finding.residual) == residual


@pytest.mark.parametrize("source", ["sup(r - r^2 log(1 + r + s), r)", "integral(exp(r^2 s), r, 0, 1)"])
def test_normal_form_keeps_the_bound_variable(source):
    printed = text(calculus.normal_form(parse_expression(SCALAR, source)))
    assert ", r" in printed
    assert not INTERNAL_WORDING.search(printed)


def test_closed_form_is_preferred_to_the_stated_point():
    printed = text(calculus.normal_form(parse_expression(SCALAR, "r at(E[<x>^2], s = 0)")))
    assert printed == "r (E[X])^2"


def test_show_completes_the_square():
    trace = get_chain((EXAMPLES / "spin-glass.derive").read_text() + "show diff(F, t)")
    assert text(trace.result) == "beta^2/4 ((1 - q)^2 - E<(x1.x2 - q)^2>)"
    assert trace.steps[1].detail == "g[i,j], z[i]; x[i]^2 = 1"


def test_numerical_shift_needs_its_constant():
    unchanged = parse_expression(GUERRA, "E<R^2> - 2 E<R>")
    assert complete_squares(unchanged) == unchanged
    assert text(complete_squares(unchanged + 1)) == "E<(R - 1)^2>"


def test_wrong_line_is_removed_and_its_rule_joins_the_next():
    start, wrong, end = (parse_expression(SCALAR, part) for part in ("E<x X>", "E<x^2>", "E[<x>^2]"))
    trace = Trace(start, (Step("algebra", "s", wrong), Step("Nishimori", "x", end)))
    for is_result_checked in (False, True):
        checked = remove_unchecked_steps(NumericComparator([start, end]), trace, is_result_checked)
        assert checked.steps == (Step("algebra, Nishimori", "", end),)


AVERAGES = [
    parse_expression(GUERRA, source)
    for source in (
        "1", "E<(x1.x2)^2>", "E<x1.x2>", "E<x.X>", "E<x.x>", "E<(x.x) (x.X)>",
        "E<sum(i, x1[i]^2 x2[i]^2)>/n^2",
        "E<sum(i<j, x[i] x[j] X[i] X[j])>", "E<sum(b, x[b] sum(a, x[a] X[b]^2))>", "E<sum(a, x[a] X[1])>",
    )
]  # fmt: skip
SCALES = [parse_expression(GUERRA, source) for source in ("0", "1", "q", "lambda/n", "1 - t")]
COEFFICIENTS = st.builds(lambda k, scale: Rational(k, 2) * scale, st.integers(-2, 2), st.sampled_from(SCALES))


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(COEFFICIENTS, min_size=len(AVERAGES), max_size=len(AVERAGES)))
def test_presentation_preserves_the_value(coefficients):
    expr = sum(coefficient * average for coefficient, average in zip(coefficients, AVERAGES, strict=True))
    assert are_pointwise_equal(complete_squares(expr), expr)
    assert are_pointwise_equal(gather_averages(expr), expr)
    assert are_pointwise_equal(restore_bound_variables(expr, AVERAGES[1]), expr)
    poly = simplify_pointwise(Lowering.of(expr)(expr))
    restored = restore_ordered_sums(poly, AVERAGES[1])
    assert len(restored.terms) <= len(poly.terms)
    assert not simplify_pointwise(restored - poly)
