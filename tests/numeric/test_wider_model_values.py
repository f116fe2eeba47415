"""Values of rows, observations, noise laws and arrays of parameters, against closed forms."""

import math

import pytest
from gmpy2 import mpq
from hypothesis import given
from hypothesis import strategies as st
from sympy import Integer, Rational, oo

from derive import PrecisionError, Unsupported, parse
from derive.expressions import ParameterArray, size
from derive.numeric import evaluate
from derive.numeric.array_values import compute_entry_value, get_level_symbol, get_spread_symbol
from derive.numeric.example_rows import list_extreme_entries, list_weighted_rows
from derive.numeric.instances import EXTREME_ATOMS, GENERIC_ATOMS, Instance, build_example_prior
from derive.numeric.sampling import SampledProgram
from derive.priors import AnyRowPrior, FiniteRows

BLOCK_MODEL = "signal x[4] ~ rademacher\nobserve G[i,j] ~ bernoulli(0.3 (1 + 0.6 X[i] X[j])) for i < j\n"
REVEALED = "signal x[3] ~ rademacher\nobserve G[i,j] ~ bernoulli((1 + X[i] X[j])/2) for i < j\n"
ROWS = "signal x[2,2] ~ 1/3 delta(1, 0) + 2/3 delta(-1, 2)\n"
PROBIT = "signal x ~ rademacher\nnoise A\nobserve G ~ bernoulli((1 + erf(A X/sqrt(2)))/2)\n"
FIELD = "spins s[2] ~ rademacher\nnoise J ~ uniform(0, 1)\nhamiltonian sum(i, J[i] s[i])\n"
CHANNEL = "signal x ~ gaussian\nnoise Z\nobserve Y = X + 2 Z\n"


def parse_expression(model, expression):
    return parse(f"{model}show {expression}").claims[0].objects[0]


@pytest.mark.parametrize(
    ("model", "expression", "expected"),
    [
        (BLOCK_MODEL, "E<(x.X)^2>", 0.3942728501),
        (BLOCK_MODEL, "E<(x1.x2)^2>", 0.3942728501),
        (REVEALED, "E[logZ]", -math.log(4)),
        (REVEALED, "E<(x.X)^2>", 1),
        (PROBIT, "E[G A X]", 1 / (2 * math.sqrt(math.pi))),
        (ROWS, "E[X[1,1] X[1,2]]", -4 / 3),
        (ROWS, "E[X[1,1] X[2,2]]", -4 / 9),
        ("signal x[2,5] ~ one_hot(5)\n", "E[sum(a, X[1,a] X[2,a])]", 1 / 5),
        ("signal x[1,3] ~ iid(gaussian, 3)\n", "E[sum(a, X[1,a]^2)^2]", 15),
        (FIELD, "E<s[1]>", math.log(math.cosh(1))),
        (FIELD, "E[diff(<s[1]>, J[1])]", math.tanh(1)),
        (CHANNEL, "E[diff(<x>, Y)]", 1 / 5),
        ("signal x[3] ~ bernoulli(1/2)\n", "E[sum(i != j, X[i] X[j]/(i - j)^2)]", 9 / 8),
    ],
)
def test_value_matches_closed_form(model, expression, expected):
    assert float(evaluate(parse_expression(model, expression), 10)) == pytest.approx(expected, rel=1e-9)


def test_negative_likelihood_has_no_value():
    model = "signal x ~ rademacher\nparam p in (0, 1)\nobserve G ~ bernoulli(p (1 + X)/2)\n"
    mean = parse_expression(model, "E[G]")
    with pytest.raises(PrecisionError, match="no finite real value"):
        evaluate(mean.xreplace(dict.fromkeys(mean.free_symbols, Integer(3))))


@pytest.mark.parametrize(
    ("model", "expression"),
    [
        (BLOCK_MODEL, "E<(x.X)^2>"),
        (REVEALED, "E[G[1,2] G[2,3]]"),
        (ROWS, "E[X[1,1] X[1,2]]"),
        (FIELD, "E<s[1]>"),
    ],
)
def test_sampling_agrees_with_enumeration(model, expression):
    mean = parse_expression(model, expression)
    [estimate] = SampledProgram([mean], Instance(), 8192).compute_estimates()
    assert 0 < estimate.standard_error < 0.02
    assert abs(estimate.value - evaluate(mean, 8)) < 4 * estimate.standard_error


def test_sampling_refuses_derivative_in_weights():
    model = "signal x[2] ~ rademacher\nparam p in (0, 1)\nobserve G[i] ~ bernoulli(p (1 + X[i])/2)\n"
    slope = parse_expression(model, "diff(E[G[1]], p)")
    with pytest.raises(Unsupported, match="weights of a law"):
        SampledProgram([slope], Instance(parameters=((*slope.free_symbols, mpq(1, 2)),)), 64)


@pytest.mark.parametrize("atoms", GENERIC_ATOMS)
@pytest.mark.parametrize("dimension", [2, 3, 4])
def test_generic_rows_are_dependent_skewed_and_not_exchangeable(atoms, dimension):
    law = FiniteRows(list_weighted_rows(build_example_prior(AnyRowPrior("P", size("k")), atoms), dimension))
    columns = range(1, dimension + 1)
    assert len({law.joint_moment({column: 2}) for column in columns}) == dimension
    assert all(law.joint_moment({column: power}) != 0 for column in columns for power in (1, 3))
    assert law.joint_moment({1: 1, 2: 1}) != law.joint_moment({1: 1}) * law.joint_moment({2: 1})


@given(st.sampled_from(EXTREME_ATOMS + GENERIC_ATOMS), st.integers(1, 6), st.booleans())
def test_example_rows_attain_their_bound(atoms, dimension, is_symmetric):
    example = build_example_prior(AnyRowPrior("P", size("k"), symmetric=is_symmetric), atoms)
    law = FiniteRows(list_weighted_rows(example, dimension))
    assert max(map(abs, list_extreme_entries(law))) == max(map(abs, list_extreme_entries(example)))
    assert law.is_symmetric or not is_symmetric


@given(
    st.sampled_from([(0, oo), (0, 1), (-oo, 1), (-oo, oo), (Rational(1, 3), 2)]),
    st.integers(-12, 12),
    st.integers(0, 1000),
)
def test_array_entries_lie_inside_their_range(bounds, spread_exponent, seed):
    array = ParameterArray("s", size("n"), *bounds)
    values = {get_level_symbol(array): mpq(1, 2), get_spread_symbol(array): mpq(10) ** spread_exponent}
    entries = [Rational(str(compute_entry_value(array, (site,), values, seed))) for site in range(1, 9)]
    assert all(bounds[0] < entry < bounds[1] for entry in entries)
    assert len(set(entries)) > 2 or spread_exponent < 0
