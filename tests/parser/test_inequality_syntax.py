"""Hypotheses, lemmas, strict relations, remainders and the operators, against their Python forms."""

import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Rational, log

from derive import priors
from derive.claims import OrderBound, chain, claim, equal
from derive.expressions import (
    Cov,
    E,
    Model,
    Noise,
    O,
    Signal,
    Var,
    at,
    counting_measure,
    describe_partition_function,
    indices,
    inf,
    integral,
    overlap,
    parameter,
    size,
    sup,
    total,
)  # fmt: skip
from derive.output.text import text
from derive.parser import LocatedError, parse
from derive.parser.definitions import expand_abbreviations

HEADER = "signal x[n]\nparam a, K\nparam t in (0, 1)\nnoise Z\nhamiltonian t sum(i, Z[i] x[i])\n"
n, a, K, t = size("n"), parameter("a"), parameter("K"), parameter("t", 0, 1)
u = sympy.Symbol("u", real=True)
i, j = indices("i j", n)
signal, Z = Signal("x", n), Noise("Z")
X, x, x2 = signal.copies(2)
model = Model(signal, t * total(i, Z[i] * x[i]))


def parse_last_claim(source):
    return parse(HEADER + source).claims[-1]


def test_given_applies_to_later_checks_only():
    source = "check a = a\ngiven 1 < a <= 2\ncheck a = a given n >= 2, t<a\ncheck a = a given n = 3, n >= 1"
    assert [entry.given for entry in parse(HEADER + source).claims] == [
        (),
        (sympy.Lt(1, a), a <= 2, n >= 2, t < a),
        (sympy.Lt(1, a), a <= 2, n <= 3, n >= 3),
    ]


def test_by_resolves_lemmas_and_keywords():
    source = (
        "check a = a\ncheck eq (1, 2): a = a\ncheck a-b: a = a\ncheck a = a given a > 1 by a-b, eq (1,2),\n"
    )
    *lemmas, entry = parse(HEADER + source + "  check-1, holder, numerics  # comment").claims
    assert entry.lemmas == tuple(reversed(lemmas))
    assert entry.by == ("a-b", "eq (1, 2)", "check-1", "hoelder", "numerics")
    assert entry.named_inequalities == ("hoelder",) and entry.accepts_evidence


def test_lemma_named_numerics_does_not_accept_evidence():
    assert not parse_last_claim("check numerics: a = a\ncheck a = a by numerics").accepts_evidence


@pytest.mark.parametrize(
    "word", ["given", "by", "Var", "Cov", "at", "integral", "sup", "inf", "O", "o", "any"]
)
def test_declaration_overrides_contextual_word(word):
    symbol = parameter(word)
    source = f"check a {word} (1 + a) = {word}(1 - t) E[X[1] {word} Z[1]] {word}\nparam {word}"
    expected = equal(a * symbol * (1 + a), symbol**2 * (1 - t) * E(X[1] * symbol * Z[1]))
    assert parse_last_claim(source).statements == (expected,)


def test_index_overrides_contextual_word():
    [index] = indices("o", n)
    assert parse_last_claim("show sum(o, o (1 + a) X[o])").objects == (
        total(index, index * (1 + a) * X[index]),
    )


MEMBERS = {
    "a": a, "2": 2, "<x[1]>": model.bracket(x[1]), "E<x.X>": model.E(overlap(x, X)), "|a - 1|": abs(a - 1),
    "a <x[1]> t": a * t * model.bracket(x[1]), "<x[1] <x[2]>>": model.bracket(x[1] * model.bracket(x[2])),
    "sum(i<j, X[i] X[j])": total(i < j, X[i] * X[j]),
}  # fmt: skip


@settings(max_examples=150, derandomize=True)
@given(st.data(), st.sampled_from([("<", "<=", "="), (">", ">=", "=")]), st.integers(1, 3))
def test_monotone_chain_with_brackets_parses_as_written(data, relations, link_count):
    members = [data.draw(st.sampled_from(sorted(MEMBERS))) for _ in range(link_count + 1)]
    parts = [part for member in members for part in (data.draw(st.sampled_from(relations)), member)][1:]
    expected = chain(*(MEMBERS.get(part, part) for part in parts))
    assert parse_last_claim(f"check {' '.join(parts)}").statements == (expected,)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("Var(logZ)", Var(model.log_z)),
        ("Cov(X[1] + a, logZ)", Cov(X[1] + a, model.log_z)),
        ("E[X[1] logZ given X]", E(X[1] * model.log_z, given=X)),
        ("Var(X[1] Z[1] given Z)", Var(X[1] * Z[1], given=Z)),
        ("E[X[1] Z[1] given X, Z]", X[1] * Z[1]),
        ("E[X[1] given Z]", E(X[1])),
        ("at(E<x.X>, t = 1, a = 2 K)", at(model.E(overlap(x, X)), {t: 1, a: 2 * K})),
        ("integral(logZ, t, 0, 1/2)", integral(model.log_z, t, 0, Rational(1, 2))),
        ("integral(exp(-u^2), u, -oo, oo)", integral(sympy.exp(-(u**2)), u)),
        ("sup(inf(a t, a), t, 0, 1/2)", sup(inf(a * t, a), t, 0, Rational(1, 2))),
    ],
)
def test_operator_equals_python_form_and_prints_back(source, expected):
    assert parse_last_claim(f"show {source}").objects == (expected,)
    assert parse_last_claim(f"show {text(expected)}").objects == (expected,)


def test_conditional_expectation_averages_the_other_families():
    assert E(X[1] * Z[1], given=X).over == (Z,)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("a = t + O(K/n)", [OrderBound(a, "=", t, K / n, (n,))]),
        ("a + O(1/n) >= t", [OrderBound(a, ">=", t, 1 / n, (n,))]),
        ("a <= t (1 + O(1/n))", [OrderBound(a, "<=", t, t / n, (n,))]),
        ("logZ = O(t^4)", [OrderBound(model.log_z, "=", 0, t**4, (t,))]),
        ("logZ = o(1)", [OrderBound(model.log_z, "=", 0, 1, (n,), True)]),
        ("a = O(K t, t)", [OrderBound(a, "=", 0, K * t, (t,))]),
        ("a = t + O(1/n) - O(1/n)", [OrderBound(a, "=", t, 1 / n, (n,))]),
        ("K = a = t + O(1/n)", [equal(K, a), OrderBound(a, "=", t, 1 / n, (n,))]),
        (
            "K = a + O(1/n) = t + O(1/n^2)",
            [
                OrderBound(K, "=", a, 1 / n, (n,)),
                OrderBound(a, "=", t, n**-2, (n,)),
                OrderBound(1 / n, "=", 0, n**-2, (n,)),  # false, so the remainder cannot shrink along a chain
            ],
        ),
    ],
)
def test_remainder_becomes_order_bounds(source, expected):
    assert list(parse_last_claim(f"check {source}").statements) == expected


def test_python_remainder_equals_the_parsed_one():
    assert (
        claim("a", equal(a, t + O(1 / n))).statements == parse_last_claim("check a = t + O(1/n)").statements
    )


def test_any_prior_has_the_listed_properties():
    source = (
        "param K\nsignal x ~ any(bound = K, mean = 1, variance = 2)\nsignal y ~ any(symmetric, bound = 3)\n"
    )
    first, second, third = parse(source + "signal z ~ any(variance = 1)\nshow 1").model.signals
    assert (first.prior.bound, first.prior.moment(1), first.prior.moment(2)) == (K, 1, 3)
    assert second.prior == priors.AnyPrior("P_y", symmetric=True, bound=3)
    assert third.prior.moment(1).is_Symbol and third.prior.moment(2) - third.prior.moment(1) ** 2 == 1


def test_counting_measure_adds_the_entropy_and_is_echoed():
    derivation = parse("spins s[n] in {-1, 1}\nshow logZ")
    spins = Signal("s", n, priors.rademacher, planted=False)
    assert derivation.model == Model(spins, counting_measure(spins)) == Model(spins, n * log(2))
    assert derivation.understood[-1] == describe_partition_function(derivation.model)
    assert derivation.understood[-1].startswith("Z is a sum over the configurations of s")
    assert describe_partition_function(Model(spins)) == "Z is an average under the prior of s"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("let R(a, b) = a.b\nshow <R(x1, x2) R(x, X)>", model.bracket(overlap(x, x2) * overlap(x, X))),
        ("let m(f) = E<f^2>\nshow m(x[1] + 1)", model.E((x[1] + 1) ** 2)),
        ("let d(k) = X[k] Z[k]\nshow d(2) + sum(j, d(j))", X[2] * Z[2] + total(j, X[j] * Z[j])),
        ("let d = X[i]\nlet e(i) = d\nshow sum(i, e(1))", total(i, X[1])),
        ("let p(f) = f^2\nlet r(f) = p(f + 1)\nshow r(p(a))", (a**2 + 1) ** 2),
        ("let F(t) = logZ\nshow F(1/2)", model.log_z.subs(t, Rational(1, 2))),
        ("let G(t, f) = f logZ\nshow G(1/2, a)", at(a * model.log_z, {t: Rational(1, 2)})),
    ],
)
def test_abbreviation_with_arguments_expands(source, expected):
    assert expand_abbreviations(parse_last_claim(source).objects[0]) == expected


@pytest.mark.parametrize(("factor", "argument"), [("Z[i]", "X[i]"), ("z", "X[i]"), ("Z[i]", "d"), ("z", "d")])
def test_macro_does_not_capture_an_index(factor, argument):
    source = f"let z = Z[i]\nlet d = X[i]\nlet S(f) = sum(i, f {factor})\nshow sum(i, S({argument}))"
    result = expand_abbreviations(parse_last_claim(source).objects[0])
    [inner] = result.body.indices
    assert inner != i and result == total(i, total(inner, X[i] * Z[inner]))


def test_exponential_macro_expansion_is_rejected():
    macros = "".join(f"let m{k + 1}(f) = m{k}(f) + m{k}(f)\n" for k in range(30))
    with pytest.raises(LocatedError, match="limit"):
        parse(f"let m0(f) = f\n{macros}show 1")


@pytest.mark.parametrize(
    ("marked", "cause"),
    [
        ("check a = a by @jensn", "did you mean `jensen`?"),
        ("check a = a by @later\ncheck later: a = a", "must come before"),
        ("check itself: a = a by @itself", "must come before"),
        ("show a\ncheck a = a by @show-1", "cannot be a lemma"),
        ("check a = a by@", "`by` needs"),
        ("check a = a by @numerics given a > 1", "comes before `by`"),
        ("check a = a given @a < 0", "vacuous"),
        ("check a = a given @a = 1", "at(f, t = VALUE)"),
        ("given @X[1] > 0", "random"),
        ("show at(logZ, @t = 2)", "cannot be 2"),
        ("show at(logZ, @n = 2)", "sets a parameter"),
        ("show at(logZ, @a = X[1])", "random value"),
        ("show at(sign(1 - t), @t = 1)", "may jump"),
        ("show at(diff(|1 - t|, t), @t = 1)", "may jump"),
        ("show integral(logZ, @t, 0, 2)", "cannot be 2"),
        ("show @sup(a)", "is written"),
        ("show E[logZ given @x]", "held fixed"),
        ("show exp(a @given X)", "only E, Var and Cov"),
        ("show @O(1/n)", "member of a check"),
        ("check a = E[@O(1/n)]", "member of a check"),
        ("check @a = 1/O(1/n)", "can only be added"),
        ("check @a < t + O(1/n)", "=, <= or >="),
        ("check @a = t + O(1/n) <= K", "cannot drop a remainder"),
        ("check @a = O(a t)", "name it"),
        ("param b in (1, 2)\ncheck @b = O(b)", "cannot tend to 0"),
        ("signal y ~ any(mean = 0, @skew = 1)", "no property"),
        ("signal y ~ @any(bound = 1, variance = 2, symmetric)", "no prior with the bound"),
        ("signal y ~ @any(mean = 1, symmetric)", "mean 0"),
        ("signal y ~ @any(variance = -1)", "non-negative"),
        ("signal y in @{0, 1}", "drawn from a prior"),
        ("spins y in @{1, 2/2}", "distinct"),
        ("show a^@{2}", "group with ( )"),
        ("let R(b, c) = b.c\nshow <@R(x)>", "R(b, c)"),
        ("let R(b, c) = b.c\nshow <R(x, @2 a)>", "must be a name"),
        ("let f(b) = @f(b)", "only after its definition"),
        ("let f(@n) = logZ", "is a size"),
        ("let F(t) = logZ\nshow @F(2)", "cannot be 2"),
    ],
)
def test_invalid_form_raises_located_error(marked, cause):
    lines = (HEADER + marked).partition("@")[0].split("\n")
    with pytest.raises(LocatedError) as caught:
        parse(HEADER + marked.replace("@", ""))
    assert cause in caught.value.cause
    assert (caught.value.line, caught.value.column) == (len(lines), len(lines[-1]) + 1)
