"""Printed expressions read back unchanged in any style, and no input crashes the reader."""

import re

import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from manuscript_samples import PLANTED, read_claims, read_display

from derive import InputError, latex, parse
from derive.output.results.author_latex import format_in_notation

MODEL = "\n".join(re.findall("(?m)^% derive: ((?!dot|read).*)", PLANTED))
# Each replacement leaves the meaning of the LaTeX unchanged.
STYLES = [
    (r"\\mathbb\{E\}", r"\\E "),
    (r"\\mathbb\{E\}", r"\\mathds E"),
    (r"\\mathbf\{(\w)\}", r"\\vec{\1}"),
    (r"\\mathbf\{(\w)\}", r"{\\bf \1}"),
    (r"\\frac\{(\d)\}\{(\w)\}", r"\\tfrac\1\2"),
    (r"\\([bB]igg?)l", r"\\\1"),
    (r"_(\w)", r"_{\1}"),
    (r"_\{1,2\}", "_{12}"),
    (r"\\mathbf\{X\}", r"\\bm{x}^\\star "),
    (r"\\sum_\{i=1\}\^n", r"\\sum\\limits_{1\\leq i\\leq n}"),
    (r"\\lambda", r"\\snr "),
    (r" \+ ", r" \\nonumber\\\\ &\\quad + "),
    (r" - ", r"\\,-\\;"),
    (r"\\log", r"\\ln"),
]


def combine(children):
    return st.one_of(
        st.builds("({} {} {})".format, children, st.sampled_from("+-*"), children),
        st.builds(
            str.format, st.sampled_from(["({})^2", "tanh({})", "exp({})", "({})/n", "abs({})"]), children
        ),
    )


def build_trees(leaves):
    return st.recursive(leaves, combine, max_leaves=3)


CONSTANTS = st.sampled_from(["q", "lambda", "1/2", "3", "sqrt(t)", "log(q)", "r(t)", "r'(t)", "F(t)"])
IN_BRACKET = st.sampled_from(
    ["x.X", "x1.x2", "x[1]", "x2[2]", "X[1]", "sum(i, x[i]^2 W[i])", "sum(i<j, Z[i,j] x[i])"]
)
BRACKETS = build_trees(IN_BRACKET | CONSTANTS).map("<{}>".format)
AVERAGES = build_trees(BRACKETS | st.sampled_from(["X[1]", "W[2]", "Z[1,2]"])).map("E[{}]".format)
EXPRESSIONS = build_trees(AVERAGES | CONSTANTS).map(
    lambda text: parse(f"{MODEL}\nshow {text}").claims[0].objects[0]
)


def read_left_side(formula, preamble=PLANTED):
    claim = read_display(f"{formula} = 0", "\\def\\snr{\\lambda}\n" + preamble)
    assert not claim.unreadable, formula
    return claim.statements[0].members[0]


def assert_same(actual, expected):
    assert actual == expected or sympy.expand(actual) == sympy.expand(expected)


@settings(max_examples=60)
@given(EXPRESSIONS, st.lists(st.sampled_from(STYLES), max_size=5, unique=True))
def test_restyled_latex_reads_back_as_the_same_expression(expr, styles):
    formula = latex(expr, width=1000)
    for pattern, replacement in styles:
        formula = re.sub(pattern, replacement, formula)
    assert_same(read_left_side(formula), expr)


@settings(max_examples=30)
@given(EXPRESSIONS, st.sampled_from(["dot overlap", "dot sum", "replicas superscript"]))
def test_answer_in_the_authors_notation_reads_back(expr, convention):
    preamble = PLANTED.replace("dot overlap", convention) + r"\def\gibbs#1{\langle#1\rangle_t} \def\bx{\bm x}"
    notation = dict(
        read_display(r"\E\gibbs{\bx^\top x^*} = \snr", "\\def\\snr{\\lambda}\n" + preamble).notation
    )
    assert_same(read_left_side(format_in_notation(expr, notation), preamble), expr)


PIECES = r"""
x X q t n i j d e F r m 1 2 0 . , ; : + - = < > / | ^ _ ' { } ( ) [ ] & # $ ~ * \\ \E \langle
\rangle \frac \sqrt \sum \int \partial \left \right \big \cdot \mathbf \mathrm \text \log \tanh \sup
\max \quad \le \in \ne \| \hat \dot \overset \underbrace \label \def \let \newcommand \begin \end \[
\] := \forall \dots \top \mid \over \substack \binom \delta \mapsto O _i _{ij} ^2 ^{(1)} (t) {} dt
\iffalse \fi \hspace \rm é
""".split()  # noqa: SIM905


@settings(max_examples=120)
@given(
    st.lists(st.sampled_from(PIECES), max_size=12).map(" ".join),
    st.sampled_from(["q = {}", "{} = q", "m{}:= q"]),
)
def test_any_display_gives_a_claim_or_a_located_error(formula, template):
    try:
        claims = read_claims(rf"\[ q = q \] \begin{{align}} {template.format(formula)} \end{{align}}")
    except InputError as error:
        assert re.match(r"paper.tex:\d+:\d+: ", str(error))
    else:
        assert all(claim.reading or re.match(r"paper.tex:\d+:\d+: ", claim.unreadable) for claim in claims)
