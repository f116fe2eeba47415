"""Any text gives a result or a located error, and whatever is printed parses back."""

from contextlib import suppress
from pathlib import Path

import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Rational, sqrt

from derive.expressions import (
    Definition,
    E,
    Model,
    Node,
    Noise,
    Signal,
    diff,
    function,
    indices,
    named,
    overlap,
    parameter,
    parameters,
    size,
    total,
)
from derive.output.text import text
from derive.parser import LocatedError, parse, parse_number, parse_prior

HEADER = """signal x[n]
param lambda, q
param t in (0, 1)
param h in (-oo, oo)
function r(t)
noise Z
hamiltonian h sum(i, x[i] Z[i])
let R = x1.x2
let f(u) = u^2
"""
n, (lam, q), t = size("n"), parameters("lambda q"), parameter("t", 0, 1)
h, r, Z = sympy.Symbol("h", real=True), function("r"), Noise("Z")
i, j = indices("i j", n)
signal = Signal("x", n)
X, x, x2 = signal.copies(2)
model = Model(signal, h * total(i, x[i] * Z[i]))

LEAVES = [
    n, lam, q, t, h, 1 - t, sqrt(lam * t / n), sqrt(1 - t), 1 / sqrt(n), sqrt(2), sympy.pi, sympy.E, 2**t,
    r(t).diff(t, 2), r(2 * t).diff(t), X[1], x[i], x2[j], Z[i], overlap(x, X), overlap(x, x2), model.log_z,
    r(t), named("R", overlap(x, x2)), Rational(-3, 4), Rational(2), Rational(-1),
]  # fmt: skip
UNARY = [
    E, model.bracket, model.E, sympy.tanh, sympy.exp, lambda f: f**2, lambda f: 1 / f, lambda f: 3**f,
    lambda f: total(i, f), lambda f: total(i < j, f), lambda f: diff(f, t, 2), lambda f: abs(f), sqrt,
]  # fmt: skip


def build_compound_strategy(parts):
    several = st.lists(parts, min_size=2, max_size=4)
    applied = st.builds(lambda transform, part: transform(part), st.sampled_from(UNARY), parts)
    built = applied | several.map(lambda p: sympy.Add(*p)) | several.map(lambda p: sympy.Mul(*p))
    return built.filter(lambda f: not f.has(sympy.I, sympy.zoo, sympy.nan, sympy.re, sympy.im, sympy.arg))


def normalize(expr):
    """SymPy multiplies 2 (a + b) out or not, depending on the order in which it is built."""
    if isinstance(expr, Definition):
        return Definition(expr.name, expr.variables, normalize(expr.body))
    if not expr.args:
        return expr
    rebuilt = expr.func(*map(normalize, expr.args))
    return sympy.factor_terms(rebuilt) if rebuilt.is_Add else rebuilt


@settings(max_examples=300)
@given(st.recursive(st.sampled_from(LEAVES), build_compound_strategy, max_leaves=8))
def test_printed_text_parses_back(body):
    expr = model.bracket(total((i, j), body))
    try:
        reparsed = parse(f"{HEADER}show {text(expr)}").claims[0].objects[0]
    except LocatedError as error:
        assert "limit" in error.cause or "not a finite real" in error.cause, str(error)
    else:
        assert reparsed == expr or normalize(reparsed) == normalize(expr)


class CustomNode(Node):
    pass


psi = Definition("psi", (q,), q**2)


@pytest.mark.parametrize(
    ("expr", "printed"),
    [
        (model.E(x[1]) ** 2, "(E<x[1]>)^2"),
        (E(model.bracket(x[1]) ** 2), "E[<x[1]>^2]"),
        (model.E(overlap(x, X) * overlap(x, x2)), "E<(x1.X) (x1.x2)>"),
        (model.bracket(x2[1] * model.bracket(x[1])), "<x2[1] <x[1]>>"),
        (sqrt(lam * t / n) * X[1], "sqrt(lambda t/n) X[1]"),
        (lam * E(model.log_z) / (2 * n) - 1, "lambda/(2 n) E[logZ] - 1"),
        (sympy.expand((n - 1) ** 2), "n^2 - 2 n + 1"),
        (sqrt(h) * sqrt(1 - t), "sqrt(h) sqrt(1 - t)"),
        (psi.derivative(1)(lam * t), "psi'(lambda t)"),
        (diff(model.log_z, h).subs(h, 0), "at(diff(logZ, h), h = 0)"),
        (E(Z[1], Z), "E_{Z}[Z[1]]"),
        (Model(signal, label=[t]).bracket(x[1]), "<x[1]>_{t}"),
        (sympy.Integral(E(X[1]) * t**2, (t, 0, 1)), "integral(t^2 E[X[1]], t, 0, 1)"),
        (total(j, X[i] * Z[j]).subs(i, j), "sum(j_, X[j] Z[j_])"),
        (CustomNode(X[1], signal), "CustomNode(X[1], x)"),
    ],
)
def test_text_prints_expected_form(expr, printed):
    assert text(expr) == printed


VOCABULARY = """
( ) [ ] < > | , . + - * / ^ = >= <= ~ ' : # 0 1 2 0.5 1e-9 999 x x1 x2 X Z Y n i j t q h r R E sum diff
logZ sqrt log exp max pi oo for in let check show observe signal spins param noise assume function
hamiltonian delta N gaussian uniform bernoulli x[i] X[1] E<x.X> i<j λ ⟨ ⟩ · ² √
given by numerics any symmetric mean Var Cov at integral sup inf O o { } f f( at( O( t=0 any( integral(
size != .. 1..n x[n] series( one_hot( iid(
"""
WORDS = VOCABULARY.split()
pieces = st.sampled_from([*WORDS, *(f" {word} " for word in WORDS), "\n", "\n  "]) | st.characters()
token_sequences = st.lists(pieces, max_size=12).map("".join)
EXAMPLES = sorted((Path(__file__).parents[2] / "docs" / "examples").glob("*.derive"))


@settings(max_examples=300)
@given(
    st.sampled_from(
        [
            "",
            "show ",
            "check ",
            "check 1 = ",
            "given ",
            "spins y in ",
            "let g(",
            "let A = ",
            "observe Y = ",
            "signal y ~ ",
            "param p in (",
        ]
    ),
    token_sequences,
)
def test_any_text_gives_a_result_or_a_located_error(start, typed):
    for reader, source in (
        (parse, f"{HEADER}{start}{typed}\nshow 1"),
        (parse_prior, typed),
        (parse_number, typed),
    ):
        try:
            assert reader(source) is not None
        except LocatedError as error:
            assert 1 <= error.line <= len(source.splitlines()) + 1


@settings(max_examples=300)
@given(st.sampled_from(EXAMPLES), st.randoms(use_true_random=False), pieces, st.integers(0, 4))
def test_mutated_file_gives_claims_or_a_located_error(path, random, piece, removed):
    source = path.read_text(encoding="utf-8")
    offset = random.randrange(len(source))
    with suppress(LocatedError):
        assert parse(source[:offset] + piece + source[offset + removed :]).claims
