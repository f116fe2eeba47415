"""The running estimate of the rounding error."""

from fractions import Fraction

import gmpy2
import numpy as np
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from derive.numeric.floating_point import FloatArithmetic
from derive.numeric.terms import add_arrays

numbers = st.fractions("-3", "3", max_denominator=97).filter(bool)
leaves = st.tuples(st.just("array"), st.lists(numbers, min_size=3, max_size=3), st.integers(0, 3))
trees = st.recursive(
    leaves,
    lambda parts: (
        st.tuples(st.sampled_from(["+", "-", "*", "*"]), parts, parts)
        | st.tuples(st.sampled_from(["exp", "log of square", "root of square", "sum", "flat"]), parts)
    ),
    max_leaves=8,
)


def evaluate_tree(tree, arithmetic):
    kind, *parts = tree
    if kind == "array":
        return arithmetic.create_vector(parts[0]).to_axis(parts[1])
    a, b = evaluate_tree(parts[0], arithmetic), evaluate_tree(parts[-1], arithmetic)
    one = arithmetic.create_scalar(1)
    return {
        "+": lambda: a + b,
        "-": lambda: a - b,
        "*": lambda: a * b,
        "exp": lambda: arithmetic.apply_function("exp", a),
        "log of square": lambda: arithmetic.apply_function("log", a * a + one),
        "root of square": lambda: arithmetic.apply_power(a * a + one, Fraction(-1, 2)),
        "sum": lambda: a.sum([0, 2]),
        "flat": lambda: a.rearrange(lambda array: array.reshape(-1)[:1]),
    }[kind]()


@settings(max_examples=300)
@given(trees)
@example(("sum", ("array", [Fraction(96, 97), Fraction(-95, 96), Fraction(1, 10**6)], 0)))
def test_running_estimate_bounds_rounding_error(tree):
    with FloatArithmetic().activate():
        coarse = evaluate_tree(tree, FloatArithmetic())
        assume(np.all(coarse.error < 1e12) and np.all(abs(coarse.float64) > 1e-200))
    with FloatArithmetic(300).activate():
        true_error = abs(evaluate_tree(tree, FloatArithmetic(300)).value - coarse.value.astype(object))
        assert np.all(true_error <= 4 * coarse.error.astype(object) * gmpy2.exp2(-53))


@given(st.lists(leaves, min_size=1, max_size=9))
def test_sum_is_independent_of_shape_grouping(parts):
    values = [evaluate_tree(part, FloatArithmetic()) for part in parts]
    total = add_arrays(values)
    assert np.allclose(total.value, sum(value.value for value in values), rtol=0, atol=1e-13)
    assert np.allclose(total.error, sum(abs(value.value) for value in values))
