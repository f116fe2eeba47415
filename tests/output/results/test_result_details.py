"""What the terminal, the errata page and LaTeX say around a statement: ranges, notation and effects."""

import pytest
from sympy import KroneckerDelta, Mul, Piecewise, Rational, oo

from derive import Model, claim, equal, erratum, latex
from derive.claims import Finding, Measurement, Result, Verdict, stays_bounded, tends_to
from derive.expressions import Definition, E, Signal, parameter, sup
from derive.formulas.symbols import i, j, lam, n, q
from derive.output.report.inline_math import round_sides, typeset_prose
from derive.output.results.claim_text import format_conditions
from derive.output.results.terminal import TerminalPrinter
from derive.output.text import text
from derive.output.typesetting.displays import InlineMath
from derive.output.typesetting.mathml import convert_to_mathml
from derive.priors import AnyPrior

t = parameter("t", 0, 1)
WITNESS = Measurement({}, {}, {"q": "1"}, "1.0", "2.0", "1e-30", "exact")


def make_erratum_result(id, effect="A slip.", right=2 * q, **fields):
    entry = erratum(claim(id, equal(q, right)), equal(q, q), effect=effect, **fields)
    refuted = Finding(Verdict.REFUTED, (q, "=", right), witness=WITNESS)
    corrected = Result(entry.corrected, Verdict.PROVED, (Finding(Verdict.PROVED, (q, "=", q)),))
    return Result(entry, Verdict.ERRATUM, (refuted,), corrected=corrected)


def test_conditions_list_parameters_given_and_prior_constraints():
    X = Signal("x", None, AnyPrior(moments={2: 1})).planted
    entry = claim("a", equal(lam * t * E(X), sup(-q, q)), given=[lam < 3])
    assert format_conditions(entry) == "lambda > 0; 0 < t < 1; lambda < 3; E[X^2] = 1"
    assert r"\text{for}\ 0 < t < 1;\ \lambda < 3" in latex(entry)


def test_limit_lists_its_cases_instead_of_ranges():
    entry = claim("a", tends_to(lam**n, 0, n, at={lam: Rational(1, 2)}))
    assert format_conditions(entry) == ""
    assert r"\lim_{n \to \infty} \lambda^n = 0,\ \text{tried at}\ \lambda = \frac{1}{2}" in latex(entry)
    assert "tried at    lambda = 1/2" in TerminalPrinter().format_details(Result(entry, Verdict.EVIDENCE))


@pytest.mark.parametrize(
    ("value", "tex"),
    [
        (tends_to(q + t, t, q, 0, relation="<="), r"\limsup_{q \downarrow 0} (q + t) \le t"),
        (stays_bounded(1 / q, q, oo), r"\frac{1}{q}\ \text{stays bounded}\ \text{as}\ q \to \infty"),
        (Piecewise((1, i < j), (0, True)), r"\mathbf{1}\{i < j\}"),
        (KroneckerDelta(q + t, 1), r"\mathbf{1}\{q + t = 1\}"),
        (Mul(n, 2 * n - 2), "2 n (n - 1)"),
        (2 * Definition("", [q], q * lam / 2)(t), r"2 \Bigl(\frac{\lambda q}{2}\Bigr)\Bigr|_{q=t}"),
    ],
)
def test_latex_notation(value, tex):
    assert latex(value) == tex


def test_details_disambiguate_partition_functions():
    signal = Signal("x", None, AnyPrior())
    first, second = (Model(signal, field * signal.replica()) for field in (lam, q))
    details = TerminalPrinter().format_details(
        Result(claim("a", equal(first.log_z, second.log_z)), Verdict.UNDECIDED)
    )
    for line in ("logZ = logZ_{II}", "H(x) = lambda x", "H_{II}(x) = q x"):
        assert line in details


def test_zeroth_derivative_prints_as_value():
    assert text(Definition("", [q], q**2)(t)) == "at(q^2, q = t)"


def test_notes_wrap_between_words():
    note = "Stated at n = 2 for a prior with two atoms - and again at n = 3 with three atoms and one more."
    lines = (
        TerminalPrinter(width=60)
        .format_details(Result(claim("a", equal(q, q), note=note), Verdict.PROVED))
        .splitlines()
    )
    assert [line[18:] for line in lines[1:4]] == [
        "Stated at n = 2 for a prior with two atoms",
        "- and again at n = 3 with three atoms and",
        "one more.",
    ]


def test_errata_list_changed_theorems_first():
    lemma, theorem = "Lemma 2 needs q > 1.", "Theorem 1 needs q > 2."
    results = [
        make_erratum_result("a"),
        make_erratum_result("b", affects=lemma),
        make_erratum_result("c.1", affects=theorem),
    ]
    output = TerminalPrinter().format_errata(results)
    assert output.index(theorem) < output.index(lemma) < output.index("The other 1 ")


def test_rounded_sides_differ():
    close = Measurement({}, {}, {}, "0.12345678901234567", "0.12345678911111111", "1e-30", "exact")
    assert round_sides(close) == ("0.1234567890123", "0.1234567891111")


def test_prose_typesets_symbols_but_not_ids():
    pieces = typeset_prose(
        "A bound of sqrt(q_{t+1}) on lambda_c, by prop-B.4/phi-ge-psi, for i.i.d. entries at 1e-8."
    )
    assert [piece for piece in pieces if isinstance(piece, InlineMath)] == [r"\sqrt{q_{t+1}}", r"\lambda_{c}"]


def test_mathml_places_limits_below_operators():
    converted = convert_to_mathml(r"\arg\max_{q \ge 0} \lim_{n \to \infty} \mathrm{a~b}")
    assert converted.count("<munder>") == 2
    assert not {"\\", "~"} & set(converted)
