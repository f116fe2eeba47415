"""Each stage of the search refutes the false bounds that it is for, and spares their true neighbours."""

import math
import pickle
from fractions import Fraction

import pytest
import sympy
from gmpy2 import mpq
from hypothesis import given, settings
from hypothesis import strategies as st
from verdict_helpers import check_statement

import derive
from derive.claims import Link
from derive.numeric.instances import Instance
from derive.verify.comparator import NumericComparator
from derive.verify.counterexample_search import Inequality, run_full_search, run_short_search
from derive.verify.cross_check import cross_check_inequality
from derive.verify.parameter_ranges import ParameterRange

PARAMETERS = "param a, b\nparam c in (0, 10^6)\nparam h in (0, 10^400)\n"
ANY_PRIOR = "signal x\n"
BOUNDED = "param K\nsignal x ~ any(bound = K)\n"
VECTORS = "signal u[n] ~ rademacher\nsignal v[m]\n"
CURIE_WEISS = "spins s[n] ~ rademacher\nparam b\nhamiltonian b/(2 n) sum(i, s[i])^2\n"
TRIPLES = "spins s[n] ~ rademacher\nparam b\nnoise J\nhamiltonian b/n sum(i<j<k, J[i,j,k] s[i] s[j] s[k])\n"


@pytest.mark.parametrize(
    ("model", "false_statement", "true_statement"),
    [
        (PARAMETERS, "(a - 7.3137)^2 >= 10^(-8)", "(a - 7.3137)^2 + 10^(-8) >= 10^(-8)"),
        (PARAMETERS, "1/((1 - a)^2 + 10^(-20)) <= 10^15", "1/((1 - a)^2 + 10^(-20)) <= 10^20"),
        (PARAMETERS, "a^(1/100) <= 2", "log(1 + a) >= a - a^2/2"),
        (PARAMETERS, "c <= 999999.9", "c <= 10^6"),
        (PARAMETERS, "log(h) <= 50", "h + 1 >= h"),
        (PARAMETERS, "log(a) < a - 1", "log(a) < a"),
        (PARAMETERS, "log(a) < a/exp(1)", "log(a) <= a/exp(1)"),
        (PARAMETERS, "(a^2 - 2)^2 > 0", "(a^2 - 2)^2 > 0 given a < 1"),
        (PARAMETERS, "a^2 + b^2 > 2 a b", "a^2 + b^2 > a b"),
        (ANY_PRIOR, "E[X]^2 < E[X^2]", "E[X]^2 <= E[X^2]"),
        (ANY_PRIOR, "E[X^4] <= 10^8 E[X^2]^2", "E[X^4] >= E[X^2]^2"),
        (ANY_PRIOR + "param a\n", "2 a X <= X^2 + a^2/2", "2 a X <= X^2 + a^2"),
        (ANY_PRIOR, "E[cos(X)] >= -0.9", "E[cos(X)] >= -1"),
        ("signal x ~ any(mean = 0, variance = 1)\n", "E[X^4] <= 10^5", "E[X^4] >= 1"),
        ("signal x ~ any(bound = 1, variance = 1/4)\n", "E[X^4] <= 1/4", "E[X^4] <= E[X^2]"),
        (BOUNDED, "E[X^4] <= E[X^2] given K <= 2", "E[X^4] <= E[X^2] given K <= 1"),
        (BOUNDED, "E[X^2] <= K^2/2 given K >= 5", "E[X^2] <= K^2 given K >= 5"),
        ("param K in (0, 1)\nsignal x ~ any(bound = K)\n", "E[X^2] <= 1/10", "E[X^2] <= 1"),
        (VECTORS, "E[sum(i, U[i])^2] m <= 50 (n + m)", "E[sum(i, U[i])^2] m <= n^2 + m^2"),
        (VECTORS, "log(m) E[V[1]^2] <= 50 E[V[2]^2]", "log(m) E[V[1]^2] <= m E[V[2]^2]"),
        (VECTORS, "E[sum(i, U[i])^2] <= 100 given n >= 20", "E[sum(i, U[i])^2] >= 20 given n >= 20"),
        (CURIE_WEISS, "logZ <= 10 b", "logZ <= n b/2"),
        (TRIPLES, "E[logZ] >= b^2 (n - 1)/(10^4 n (1 + b^2))", "E[logZ] >= 0"),
    ],
)
@pytest.mark.usefixtures("without_prover")
def test_search_refutes_false_bound_only(model, false_statement, true_statement):
    assert check_statement(model, false_statement).verdict == "refuted"
    result = check_statement(model, f"{true_statement} by numerics")
    assert result.passed, result.reason


def test_support_bound_is_tried_above_largest_atom():
    witness = check_statement(BOUNDED, "K^2 <= 10^6 E[X^2] + 1").broken.witness
    atoms = derive.parse_prior(witness.priors["P_x"]).support
    assert sympy.Rational(witness.parameters["K"]) > max(map(abs, atoms))


def test_equality_is_cross_checked_under_condition_on_support_bound():
    assert (
        check_statement(BOUNDED, "E[(X + K)^2] = E[X^2] + 2 K E[X] + K^2 given K <= 1/3").verdict == "proved"
    )


@pytest.mark.usefixtures("without_prover")
def test_closed_form_witness_has_smallest_size():
    witness = check_statement(VECTORS, "log(n) E[U[1]^2] <= 3").broken.witness
    assert witness.sizes["n"] == "21"
    assert float(witness.left) == pytest.approx(math.log(21))


@pytest.mark.usefixtures("without_prover")
@settings(max_examples=15)
@given(st.fractions(Fraction(1, 50), 50, max_denominator=50))
def test_strict_inequality_is_refuted_at_its_equality_point(point):
    witness = check_statement("param a\n", f"log(a/({point})) < a/({point}) - 1").broken.witness
    assert Fraction(witness.parameters["a"]) == point


def test_end_of_dependent_range_is_excluded_exactly():
    a = derive.parameter("a")
    z = derive.parameter("z", 0, a)
    space, end = NumericComparator([a, z]).space, mpq(61549999952469859, 125 * 10**21)
    assert not space.is_inside(Instance(parameters=((a, end), (z, end))))
    assert space.is_inside(Instance(parameters=((a, end), (z, end / 2))))


def test_range_beyond_float64_is_undecided_with_its_limit():
    result = check_statement("param a in (10^400, oo)\n", "tanh(a) <= 2")
    assert result.verdict == "undecided"
    assert "1e300" in result.reason


@given(
    st.sampled_from([(0, 1), (-3, 5), (0, math.inf), (-math.inf, 2), (-math.inf, math.inf), (0, 10**400)]),
    st.floats(-12, 12),
)
def test_position_round_trips_through_value(ends, position):
    interval = ParameterRange(*(end if isinstance(end, float) else mpq(end) for end in ends))
    assert interval.get_position(interval.get_value(position, mpq)) == pytest.approx(position, abs=1e-9)


def test_short_search_confirms_true_bound_and_contradicts_false_one():
    [link] = derive.parse(f"{TRIPLES}check E[logZ] <= n b^2").claims[0].statements[0].links
    comparator = NumericComparator([link.left, link.right])
    true, false = Inequality(link, comparator), Inequality(Link(link.left, ">=", link.right), comparator)
    assert cross_check_inequality(true, run_short_search(true)).verdict == "proved"
    contradicted = cross_check_inequality(false, run_short_search(false))
    assert contradicted.verdict == "undecided"
    assert "internal error" in contradicted.reason


def test_search_result_does_not_depend_on_earlier_searches():
    [link] = derive.parse(f"{CURIE_WEISS}check <s[1] s[2]> <= b").claims[0].statements[0].links
    inequality = Inequality(link, NumericComparator([link.left, link.right]))
    first, second = ([d.value for d in run_full_search(inequality, None).differences] for _ in range(2))
    assert first == second != []


def test_witness_is_immutable_and_pickles():
    witness = check_statement(PARAMETERS, "a <= 1").broken.witness
    with pytest.raises(TypeError):
        witness.parameters["a"] = "0"
    assert pickle.loads(pickle.dumps(witness)) == witness
