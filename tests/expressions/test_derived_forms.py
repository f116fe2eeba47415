"""A derived form is written out in other nodes. Its expansion must mean what was typed."""

import itertools
import operator
import pickle

import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Add, Integer, Rational, exp

from derive import (
    Channel,
    E,
    InputError,
    Model,
    Noise,
    Observation,
    Signal,
    bernoulli,
    diff,
    distinct,
    indices,
    parameter,
    rademacher,
    series,
    size,
    text,
    total,
)
from derive.expressions import (
    Call,
    SiteChain,
    SiteSum,
    find_free_sources,
    get_series_remainder,
    replace_copies,
)

n, s = size("n"), parameter("s")
i, j, k, outer = indices("i j k l", n)
signal, Z = Signal("x", n, rademacher), Noise("Z")
X, x, x2 = signal.copies(2)
COMPARISONS = {"<": operator.lt, "<=": operator.le, "!=": operator.ne}


def unroll(expr):
    """`expr`, whose sizes are numbers, with each sum written term by term and each call substituted."""
    if isinstance(expr, SiteSum):
        runs = itertools.combinations(map(Integer, range(1, expr.size + 1)), len(expr.indices))
        return Add(*(unroll(expr.body.xreplace(dict(zip(expr.indices, run, strict=True)))) for run in runs))
    if isinstance(expr, Call):
        step = sympy.Dummy(real=True)
        entries = {part: sympy.Dummy() for part in unroll(expr.definition.body).atoms(type(Z[1]))}
        body = unroll(expr.definition.body).xreplace(entries)
        for variable, order, value in zip(
            expr.definition.variables, expr.orders, expr.arguments, strict=True
        ):
            body = body.xreplace({variable: step}).diff(step, order).subs(step, value)
        return body.xreplace({mask: entry for entry, mask in entries.items()})
    return expr.func(*map(unroll, expr.args)) if expr.has(SiteSum, Call) else expr


@settings(max_examples=60)
@given(
    chain=st.sampled_from([("<", "<"), ("<", "<="), ("<=", "<="), ("!=",), ("<=",), ()]),
    conditions=st.lists(
        st.tuples(
            st.sampled_from([i, j, k]),
            st.sampled_from(list(COMPARISONS)),
            st.sampled_from([i, j, outer, Integer(1), Integer(2), n]),
            st.booleans(),
        ).filter(lambda row: row[0] != row[2]),
        max_size=2,
    ),
    length=st.integers(1, 3),
    outer_site=st.integers(1, 3),
)
def test_restricted_sum_has_the_terms_of_its_range(chain, conditions, length, outer_site):
    links = [(b, symbol, a) if is_swapped else (a, symbol, b) for a, symbol, b, is_swapped in conditions]
    over = [SiteChain((i, j, k)[: len(chain) + 1], chain), *(i, j, k)[len(chain) + 1 :]]
    restricted = total(over, Z[i, j, k], where=[SiteChain((a, b), (symbol,)) for a, symbol, b in links])
    fixed = {outer: min(outer_site, length), n: length, Integer(1): 1, Integer(2): 2}
    links += zip((i, j), chain, (j, k), strict=False)
    expected = []
    for sites in itertools.product(range(1, length + 1), repeat=3):
        values = fixed | dict(zip((i, j, k), sites, strict=True))
        expected += [Z[sites]] * all(COMPARISONS[symbol](values[a], values[b]) for a, symbol, b in links)
    concrete = restricted.xreplace({outer: Integer(fixed[outer])}).xreplace({n: Integer(length)})
    assert unroll(concrete) == Add(*expected)


def test_substitution_reaches_typed_form_without_capture():
    others = total(j, x[j] * X[i], where=distinct(j, i))
    assert text(others.xreplace({i: j})) == "sum(j_ for j_ != j, X[j] x[j_])"
    assert replace_copies(others, {x: x2}) == total(j, x2[j] * X[i], where=distinct(j, i))
    assert pickle.loads(pickle.dumps(others)) == others


def test_derivative_in_entry_is_not_captured_by_sum():
    channel = Channel("Y", X[i], Z[i], i, amplitude=3)
    derivative = diff(total(i, Z[i] ** 3), channel[i], 2)
    assert unroll(derivative.xreplace({i: Integer(2)}).xreplace({n: Integer(3)})) == Rational(6, 9) * Z[2]


def test_derivative_in_entry_skips_averaged_noise():
    averaged = E(Z[1] ** 2)
    [inner] = diff(averaged * Z[1], Z[1]).definition.body.atoms(Call)
    assert inner.definition.body == averaged * (Z[1] + inner.definition.variables[0])


def test_derivative_in_parameter_entry_changes_law_only_under_expectation():
    rate = parameter("r", 0, 1, shape=n)
    observation = Observation("G", i, bernoulli(rate[i] * (2 + X[i]) / 3))
    log_z = Model(signal, observation).log_z
    assert find_free_sources(diff(log_z, rate[1])) == {observation, X}
    [inner] = diff(E(observation[1]), rate[1]).definition.body.atoms(Call)
    assert inner.definition.variables[0] in inner.definition.body.free_symbols


def test_series_is_taylor_polynomial():
    expansion = series(exp(2 * s), s, 1, 3)
    assert sympy.expand(unroll(expansion) - exp(2) * (1 + 2 * (s - 1) + 2 * (s - 1) ** 2)) == 0
    assert text(get_series_remainder(expansion)) == "O((s - 1)^3)"
    assert get_series_remainder(expansion.subs(s, 2)) is None


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: total(i != j, X[i]), r"distinct\(i, j\)"),
        (lambda: total(i, X[i], where=j < k), "restricts no index"),
        (lambda: total(i, X[i], where=i < 50), "limit of 9"),
        (lambda: Channel("Y", X[i], Noise("J", rademacher)[i], i), "must be Gaussian"),
        (lambda: Observation("G", i, bernoulli(s * (1 + X[i]))), r"outside \[0, 1\]"),
        (lambda: Observation("G", i, bernoulli((1 + X[j]) / 2)), "not an index of G"),
        (lambda: diff(X[1], X[1]), "is none"),
        (lambda: series(s, s, -1), "cannot be -1"),
    ],
)
def test_bad_input_is_rejected(build, cause):
    with pytest.raises(InputError, match=cause):
        build()


def test_signal_rejects_a_prior_of_another_type():
    with pytest.raises(InputError, match="the prior of x must be a Prior"):
        Signal("x", 3, (1, 2))
