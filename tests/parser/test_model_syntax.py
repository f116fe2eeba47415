"""Ranges, rows, laws, derivatives in an entry and series: their meaning, their text and their errors."""

import pytest
from sympy import Ne, Rational, Tuple, exp, log, sqrt

from derive import (
    AnyPrior,
    AnyRowPrior,
    Channel,
    E,
    Model,
    Noise,
    O,
    Observation,
    Signal,
    bernoulli,
    diff,
    distinct,
    finite,
    gaussian,
    iid,
    indices,
    latex,
    one_hot,
    parameter,
    parse,
    parse_prior,
    rademacher,
    series,
    size,
    text,
    total,
)
from derive.output.name_disambiguation import NameDisambiguator
from derive.output.text import format_equation
from derive.output.typesetting.notation import Notation
from derive.output.typesetting.printer import FormulaPrinter
from derive.parser import LocatedError
from derive.parser.file_reader import declare_names, parse_source
from derive.parser.source import SourceText

DECLARATIONS = """\
signal x[n] ~ rademacher
signal u[n,k]
size m
param s, Delta[n,n]
param p in (0, 1/2)
noise Z, W, Phi
observe Y[i,j] = s X[i] X[j] + sqrt(Delta[i,j]) Z[i,j] for i <= j
observe G[i,j] ~ bernoulli(p + p X[i] X[j]/2) for i < j
let neighbours(c) = sum(j for j != c, X[j])
"""
n, m, k = map(size, "nmk")
(i, j, h), (a, b), (mu,) = indices("i j h", n), indices("a b", k), indices("mu", m)
s, p, Delta = parameter("s"), parameter("p", 0, "1/2"), parameter("Delta", shape=(n, n))
vector, matrix = Signal("x", n, rademacher), Signal("u", (n, k))
(X, x), (U, u) = vector.copies(), matrix.copies()
Z, W, Phi = map(Noise, ("Z", "W", "Phi"))
Y = Channel("Y", s * X[i] * X[j], Z[i, j], i <= j, sqrt(Delta[i, j]))
G = Observation("G", (i, j), bernoulli(p + p * X[i] * X[j] / 2), i < j)
model = Model([vector, matrix], Y, G)

FORMS = {
    "sum(mu in 1..m, W[mu])": total(mu, W[mu]),
    "sum(mu in 1 ... m, i, Phi[mu,i] X[i])": total((mu, i), Phi[mu, i] * X[i]),
    "sum(1 <= i < j <= n, X[i] X[j])": total(i < j, X[i] * X[j]),
    "sum(j > i, X[i] X[j]^2)": total(i < j, X[i] * X[j] ** 2),
    "sum(i ≤ j, Y[i,j])^2": total(i <= j, Y[i, j]) ** 2,
    "sum(i ≠ j, X[i] X[j])": total(distinct(i, j), X[i] * X[j]),
    "sum(a != b in 1..k, U[1,a] U[n,b])": total(distinct(a, b), U[1, a] * U[n, b]),
    "sum(i != j, i != h, j != h, X[i] X[j] X[h])": total(distinct(i, j, h), X[i] * X[j] * X[h]),
    "sum(i, X[i] neighbours(i))": total(i, X[i] * total(j, X[j], where=distinct(j, i))),
    "neighbours(1) neighbours(n)": total(j, X[j], where=distinct(j, 1)) * total(j, X[j], where=Ne(j, n)),
    "sum(i, sum(j for j > i, G[i,j]))": total(i, total(j, G[i, j], where=j > i)),
    "sum(i, sum(j in i+1..n, G[i,j]))": total(i, total(j, G[i, j], where=j > i)),
    "sum(j for j != 1, G[1,j])": total(j, G[1, j], where=distinct(j, 1)),
    "sum(i in 2..n-1, X[i])": total(i, X[i], where=(i >= 2, i < n)),
    "E[G[1,n] <x[n] u[1,k]> given X]": E(G[1, n] * model.bracket(x[n] * u[1, k]), given=X),
    "diff(<x[1]>, Y[1,2]) diff(logZ, Z[1,1], 2)": (
        diff(model.bracket(x[1]), Y[1, 2]) * diff(model.log_z, Z[1, 1], 2)
    ),
    "sum(i<j, diff(E[logZ], Delta[i,j]))": total(i < j, diff(E(model.log_z), Delta[i, j])),
    "2 series(E[logZ], s, 0, 3)^2": 2 * series(E(model.log_z), s, 0, 3) ** 2,
}


def parse_shown(typed):
    return parse(f"{DECLARATIONS}show {typed}").claims[0].objects[0]


def test_each_form_equals_its_python_counterpart_and_reads_back():
    typed = [*FORMS, *map(text, FORMS.values())]
    derivation = parse(DECLARATIONS + "".join(f"show {line}\n" for line in typed))
    assert derivation.model == model
    for line, claim, expected in zip(typed, derivation.claims, 2 * list(FORMS.values()), strict=True):
        assert claim.objects[0] == expected, line


@pytest.mark.parametrize(
    ("expr", "expected_text", "expected_latex"),
    [
        (total(i <= j, Z[i, j]), "sum(i <= j, Z[i,j])", r"\sum_{i \le j} Z_{i,j}"),
        (total(j, X[j], where=Ne(j, i)), "sum(j for j != i, X[j])", r"\sum_{j=1,\,j \ne i}^n X_j"),
        (
            total(j, X[j], where=(j > i, j < n)),
            "sum(j for i < j, j < n, X[j])",
            r"\sum_{j=i + 1}^{n - 1} X_j",
        ),
        (total(mu, W[mu]), "sum(mu in 1..m, W[mu])", r"\sum_{\mu=1}^m W_{\mu}"),
        (
            total(i < j, U[i, 1] * U[j, 1]),
            "sum(i<j in 1..n, U[i,1] U[j,1])",
            r"\sum_{i<j \le n} U_{i,1} U_{j,1}",
        ),
        (
            diff(Z[1, 2] ** 2, Y[1, 2]),
            "diff(Z[1,2]^2, Y[1,2])",
            r"\frac{\partial}{\partial Y_{1,2}} Z_{1,2}^2",
        ),
        (
            O(s**3) + s**2 * (2 - p) - s + 1,
            "1 - s + s^2 (2 - p) + O(s^3)",
            r"1 - s + (2 - p) s^2 + O(s^3)",
        ),
        (Delta[1, 2] ** 2 * G[1, 2], "Delta[1,2]^2 G[1,2]", r"\Delta_{1,2}^2\, G_{1,2}"),
    ],
)
def test_forms_print_as_typed(expr, expected_text, expected_latex):
    assert (text(expr), latex(expr)) == (expected_text, expected_latex)


def test_glossary_states_law_of_observation():
    names, printer = NameDisambiguator(), FormulaPrinter(Notation())
    assert text(G[1, 2] + G[1, 3], names) == "G[1,2] + G[1,3]"
    equations = [format_equation(law, names) for law in names.iterate_registered()]
    assert equations == ["P(G[i,j] = 1 given X) = p + p/2 X[i] X[j]"]
    printer.format_formula(G[1, 2])
    [law] = printer.names.iterate_registered()
    assert printer.format_equation(law)[0] == r"\mathbb{P}(G_{i,j} = 1 \mid \mathbf{X})"


def test_echo_shows_each_range_and_reads_back():
    understood = parse(f"{DECLARATIONS}show 1").understood
    observations = [line for line in understood if line.startswith("observe")]
    assert [line.partition(" for ")[2] for line in observations] == ["i <= j in 1..n", "i<j in 1..n"]
    others = [line for line in DECLARATIONS.splitlines() if not line.startswith("observe")]
    assert parse("\n".join([*others, *observations, "show 1"])).model == model


def test_echo_of_range_with_condition_reads_back():
    header = "signal x[n]\nnoise Z\n"
    derivation = parse(f"{header}observe Y[i] = X[i] + Z[i] for i in 2..n\nshow 1")
    assert derivation.understood[1].endswith("for i in 1..n, 2 <= i")
    assert parse(f"{header}{derivation.understood[1]}\nshow 1").model == derivation.model


def test_counting_measure_of_matrix_counts_each_entry():
    assert parse("spins s[n,k] in {0, 1, 2}\nshow logZ").model.hamiltonian == n * k * log(3)


def test_search_for_invalid_weights_skips_huge_and_undefined_values():
    typed = "param a\nsize m\nobserve B ~ bernoulli(exp(-exp(exp(a m))))\ngiven 1/(m - 1) < 1\nshow E[B]"
    assert parse(typed).claims[0].given == (1 / (m - 1) < 1,)


def test_echo_shows_range_that_was_inferred():
    typed = "signal x[n]\nnoise Phi, Z\nobserve Y[mu] = sum(i, Phi[mu,i] X[i]) + Z[mu]\nshow 1"
    assert "observe Y[mu] = sum(i, Phi[mu,i] X[i]) + Z[mu] for mu in 1..n" in parse(typed).understood


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("one_hot(k)", one_hot(k)),
        ("iid(gaussian, k)", iid(gaussian, k)),
        ("iid(any(symmetric), k)", iid(AnyPrior("P_u", symmetric=True), k)),
        ("any(bound = 2)", AnyRowPrior("P_u", k, bound=2)),
    ],
)
def test_priors_on_rows(typed, expected):
    assert parse(f"signal u[n,k] ~ {typed}\nshow 1").model.signals == (Signal("u", (n, k), expected),)


def test_priors_on_rows_outside_files():
    assert parse_prior("one_hot(k)", {"k": 3}) == one_hot(3)
    mixed = parse_prior("1/2 delta(0, 0) + 1/2 one_hot(2)")
    assert mixed == finite({(0, 0): "1/2", (1, 0): "1/4", (0, 1): "1/4"}) == parse_prior(str(mixed))


def test_law_with_three_values_adds_its_log_likelihood():
    typed = """signal x ~ rademacher
param delta in (0, 1)
observe Y ~ (1 - delta) delta(0) + delta (2 + X)/4 delta(1) + delta (2 - X)/4 delta(-1)
show Y"""
    derivation = parse(typed)
    entry, replica = derivation.claims[0].objects[0], derivation.model.signals[0].replica()
    values = {replica: 1, parameter("delta", 0, 1): Rational(1, 3)}
    hamiltonians = [derivation.model.hamiltonian.xreplace(values | {entry: y}) for y in (0, 1, -1)]
    assert hamiltonians == [log(Rational(2, 3)), log(Rational(1, 4)), log(Rational(1, 12))]


def test_logistic_output_takes_design_as_parent():
    typed = """signal x[n]
size m
noise Phi
let field = sum(i, Phi[mu,i] X[i])
observe Y[mu] ~ exp(field)/(2 cosh(field)) delta(1) + exp(-field)/(2 cosh(field)) delta(-1) for mu in 1..m
observe B[mu] ~ bernoulli(1/(1 + exp(-field))) for mu in 1..m
show 1"""
    logistic = next(each for each in parse(typed).model.observations if each.name == "B")
    planted = Signal("x", n).planted
    assert logistic.parents == {planted, Phi}
    assert logistic.weights_at([1])[1] == 1 / (1 + exp(-total(i, Phi[1, i] * planted[i])))


def test_hypothesis_keeps_sparse_weights_in_range():
    typed = """signal x[n] ~ rademacher
param c in (0, 3)
observe G[i,j] ~ bernoulli(c (2 + X[i] X[j])/n) for i < j
"""
    assert parse(f"{typed}given n >= 9\nshow 1").model.observations
    with pytest.raises(LocatedError, match="outside"):
        parse(f"{typed}show 1")


def test_derivative_in_observation_allows_noise_shared_with_diagonal():
    typed = """signal x[n]
noise Z
observe Y[i,j] = X[i] X[j] + Z[i,j] for i < j
observe D[i] = X[i]^2 + 2 Z[i,i]
show diff(logZ, D[1])"""
    form = parse(typed).claims[0].objects[0].definition
    assert (form.entry, form.scale) == (Z[1, 1], 2)


def test_free_indices_of_check():
    [claim] = parse(
        f"{DECLARATIONS}check a: E[G[i,j]] < 1 for i < j, h given h != i, n > 2 by numerics"
    ).claims
    assert set(claim.given) == {i < j, Ne(h, i), n > 2}
    assert Tuple(*claim.statements[0].members) == Tuple(E(G[i, j]), 1)


def test_new_words_are_contextual():
    typed = "param size, series, delta\nshow size series (1 + delta) delta (2 - size)"
    assert {symbol.name for symbol in parse(typed).claims[0].objects[0].free_symbols} == {
        "size",
        "series",
        "delta",
    }


@pytest.mark.parametrize(
    ("marked", "cause"),
    [
        ("show sum(@mu, W[mu])", "nothing says whether it runs to k or m or n"),
        ("show sum(i in 1..@q, X[i])", "declare a size with `size q`"),
        ("show sum(i in 1..m, X[@i])", "i runs to m, but here it has to run to n"),
        ("show sum(i in @0..n, X[i])", "a site is a whole number"),
        ("show sum(i in 1..@n-2, X[i])", "the one before it"),
        ("show sum(i, sum(j != @i, X[j]))", "as in sum(j for j != i, ...)"),
        ("show sum(@i != j != h, X[i] X[j] X[h])", "ambiguous"),
        ("show sum(j for j != @i, X[j])", "neither an index nor a size"),
        ("show sum(j for @j, X[j])", "a condition compares sites"),
        ("show X[@m]", "its last site is not m"),
        ("show @U[1]", "takes 2 indices"),
        ("show <@u.U>", "is a matrix"),
        ("show @G[2,1]", "increasing indices only"),
        ("show @Y[n,1]", "observed for i <= j only"),
        ("show sum(i != j, @G[i,j])", "can lie outside"),
        ("show sum(i, sum(j for j != i, @Y[i,j]))", "can lie outside"),
        ("let edge = G[i,j] X[j]\nshow sum(i<j, edge) + sum(i, j, @edge)", "can lie outside"),
        (
            "let edge[i,j] = G[i,j]\nlet turned[i,j] = edge[j,i]\nshow turned[2,1] @turned[1,2]",
            "can lie outside",
        ),
        ("let degree[i] = sum(j, @G[i,j])", "can lie outside"),
        ("show @E[G[1,2] X[1] given G]", "hold X fixed too"),
        ("show diff(logZ, @G[1,2])", "a noise or a Gaussian observation"),
        ("observe B[i] = X[i] + Z[i,i]\nshow diff(logZ, @B[1])", "both hold the noise Z"),
        ("show @X[n+1]", "with no arithmetic"),
        ("show @sum(i = 1..n, X[i])", "a sum is written"),
        ("show sum(i, X[i] @for i != 1)", "a sum is written"),
        ("show series(logZ, @n, 0, 2)", "a continuous parameter"),
        ("show series(logZ, s, 0, @1/2)", "whole number"),
        ("let f(c) = integral(c s, s, 0, 1)\nshow f(p) + @f(s)", "binds s"),
        ("let f(c) = sup(c s, s, 0, 1)\nlet rest = 1 - s\nshow @f(rest)", "binds s"),
        ("signal v ~ any(bound = s)\nshow at(E[V^2], @s = 1)", "bounds the unspecified prior"),
        ("signal v ~ any(bound = s)\nshow integral(E[V^2], @s, 0, 1)", "bounds the unspecified prior"),
        ("signal v ~ any(bound = s)\nshow sup(E[V^2], @s, 0, 1)", "bounds the unspecified prior"),
        ("check s @!= 1", "no `!=`"),
        ("signal v[n,2]\nshow V[1,@3]", "has only 2 values"),
        ("size q\nparam r[3]\nshow r[@4]", "has only 3 sites"),
        ("show sum(mu in 1..3, W[mu]) + W[@4]", "has only 3 sites"),
        ("signal v[n,2] ~ @1/2 delta(1, 0) + 1/2 delta(0, 1, 2)", "not both 2 and 3"),
        ("signal v[n,2] ~ @1/2 delta(1, 0) + 1/2 delta(0)", "not both 1 and 2"),
        ("signal v[n,2] ~ @one_hot(3)", "have length 2"),
        ("signal v[n,2]\nassume v ~ @one_hot(k)", "have length 2"),
        ("signal v[n,k] ~ @rademacher", "iid(rademacher, k)"),
        ("signal v[n] ~ @one_hot(k)", "v[n,k]"),
        ("signal v[n,k] ~ @any(mean = 0)", "iid(any(mean = 0), k)"),
        ("signal v[n,k,@m]", "one size or two"),
        ("noise J ~ @one_hot(2)", "the law of one entry"),
        ("observe B[i] ~ @bernoulli(s (1 + X[i])/2)", "outside [0, 1]"),
        ("observe B[i] ~ @bernoulli((1 + U[i,1])/2)", "outside [0, 1]"),
        ("observe B[i] ~ @p delta(1) + p delta(X[i]^2)", "not 1"),
        ("observe B[i] ~ @p delta(0) + (1 - p) delta(X[i])", "only the weights"),
        ("observe B[i] ~ @N(X[i], 1)", "finitely many values"),
        ("observe B[i] ~ bernoulli(@p + p x[i]/2)", "no replica"),
        ("@observe B[i] ~ bernoulli(1/(1 + Y[i,i]^2))", "cannot depend on Y"),
    ],
)
def test_bad_input_is_located(marked, cause):
    typed = f"{DECLARATIONS}{marked}\nshow 1"
    before = typed.partition("@")[0]
    with pytest.raises(LocatedError) as raised:
        parse(typed.replace("@", ""))
    assert cause in raised.value.cause
    assert (raised.value.line, raised.value.column) == (
        before.count("\n") + 1,
        len(before) - before.rfind("\n"),
    )


def collect_errors(typed):
    source, causes = SourceText(typed, "f"), {}
    derivation = parse_source(
        source, lambda offset, error: causes.update({source.get_line(offset): error.cause})
    )
    return [claim.id for claim in derivation.claims], causes


def test_recovery_drops_statement_and_its_dependents():
    typed = """param s
let bad = 1/0
let derived = bad + 1
let broken = (s
check a: derived = 1
check b: s = $
check c: broken = 1
check d: s = s by a
check e: s = s"""
    ids, causes = collect_errors(typed)
    assert (ids, sorted(causes)) == (["e"], [2, 3, 4, 5, 6, 7, 8])
    assert all("could not be read" in causes[line] for line in (3, 5, 7, 8))


def test_recovery_never_uses_incomplete_hamiltonian():
    ids, causes = collect_errors("spins x\nhamiltonian x\nhamiltonian q x\nlet m = <x>\nshow a: m\nshow b: 1")
    assert (ids, sorted(causes)) == (["b"], [3, 5])


def test_names_are_declared_without_building():
    declared = declare_names(SourceText(DECLARATIONS, "f")).declared
    assert (declared["Delta"].kind, declared["U"].shape) == ("parameter array", (n, k))
