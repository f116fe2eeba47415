"""Signs and intervals must contain the values at sample points."""

from fractions import Fraction

import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Rational, S

from derive.calculus.domain import analyze_domain
from derive.calculus.domain.analysis import apply_rule
from derive.calculus.domain.context import Context
from derive.calculus.domain.intervals import ANY_SIGN, NONNEGATIVE, POSITIVE, to_sympy
from derive.calculus.domain.scalar_signs import Condition, Range, find_signs
from derive.expressions import parameter

s, t, h = parameter("s"), parameter("t", 0, 1), parameter("h", -1, 2)
u = parameter("u", t, 1 + s)
GIVEN = [s * t <= 2]
POINTS = [
    {s: s_value, t: t_value, h: h_value, u: t_value + weight * (1 + s_value - t_value)}
    for s_value, t_value, h_value, weight in (
        map(Rational, point.split())
        for point in (
            "1 1/2 0 1/3",
            "4 1/2 1 1/9",
            "1/64 63/64 -63/64 8/9",
            "2 1/64 127/64 1/2",
            "1/2 1/2 1/2 1/2",
        )
    )
]
UNARY = [
    sympy.sqrt, sympy.log, sympy.tanh, sympy.atanh, sympy.asin, sympy.cos, sympy.Abs, sympy.sign,
    lambda x: sympy.exp(-x**2), lambda x: 1 / x, lambda x: x**2, lambda x: -x,
]  # fmt: skip
BINARY = [sympy.Add, sympy.Mul, lambda a, b: a - b, lambda a, b: a / b, sympy.Max, sympy.Min]
TREES = st.recursive(
    st.sampled_from([s, t, h, u, S.One, S.Half, S(2)]),
    lambda trees: st.tuples(st.sampled_from(UNARY), trees) | st.tuples(st.sampled_from(BINARY), trees, trees),
    max_leaves=5,
)


def build_expression(tree):
    return tree[0](*map(build_expression, tree[1:])) if isinstance(tree, tuple) else tree


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(TREES)
def test_accepted_expression_has_its_reported_sign_and_interval_at_sample_points(tree):
    try:
        expression = build_expression(tree)
    except ValueError:  # Max or Min of a number that is not real
        return
    if not analyze_domain([expression], GIVEN).is_defined:
        return
    context = Context(apply_rule).assume(*GIVEN)
    interval, tolerance = context.analyze(expression).interval, to_sympy(Fraction(1, 10**25))
    for point in POINTS:
        value = expression.xreplace(point)
        number = value.evalf(40, chop=True)
        assert number.is_real and number.is_finite
        assert to_sympy(interval.lower) - tolerance <= number <= to_sympy(interval.upper) + tolerance
        assert (abs(number) < tolerance and value != 0) or sympy.sign(number) in context.find_signs(
            expression
        )


x, y = sympy.symbols("x y")


@pytest.mark.parametrize(
    ("expression", "ranges", "conditions", "expected"),
    [
        (1 - x, {x: Range(S.Zero, S.One)}, (), POSITIVE),
        (1 - x, {x: Range(S.Zero, S.One, is_upper_open=False)}, (), NONNEGATIVE),
        (y - x, {x: Range(S.Zero, y), y: Range(S.Zero)}, (), POSITIVE),
        (x**2 - x + 1, {x: Range()}, (), POSITIVE),
        (x**2 - 2 * x * y + y**2, {x: Range(), y: Range()}, (), NONNEGATIVE),
        (x**2 - 1, {x: Range(values=(S(-2), S(3)))}, (), POSITIVE),
        (2 - x * y, {x: Range(S.Zero), y: Range(S.Zero)}, (Condition(1 - x * y, NONNEGATIVE),), POSITIVE),
        (1 - x, {x: Range(S.Zero)}, (Condition(2 - x, POSITIVE),), ANY_SIGN),
        (1 / x + 1, {x: Range(S.Zero, is_lower_open=False)}, (), ANY_SIGN),
    ],
)
def test_signs_respect_open_and_closed_endpoints(expression, ranges, conditions, expected):
    assert find_signs(expression, ranges, conditions) == expected
