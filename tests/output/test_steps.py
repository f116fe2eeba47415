"""Derivations on the page: one display, its labels and its height."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from derive import check, latex, parse, show, text
from derive.claims import Result, Verdict
from derive.expressions import series
from derive.formulas.symbols import q
from derive.output.results.summary import format_derived
from derive.running import load

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "docs" / "examples"
PAGE_HEIGHT = 795  # pt, of letter paper


def typeset_steps(paths, claim_id):
    [claim] = (claim for claim in load(paths) if claim.id == claim_id)
    return latex(check(claim, steps=True))


@pytest.mark.parametrize(
    ("paths", "claim_id", "noises"),
    [
        ([EXAMPLES / "guerra.derive"], "sum-rule", "$Z_{i,j}$, $W_i$"),
        ([], "eq-3.3.3", "$Z_{i,j}$, $Z'_i$"),
        ([], "lem-4.3.1", "$Z_{i,j}$, $Z_i^{(u)}$, $Z_j^{(v)}$"),
    ],
)
def test_derivation_is_one_display_within_a_third_of_a_page(pdflatex, paths, claim_id, noises):
    derivation, notation = typeset_steps(paths, claim_id).split("% notation")
    assert derivation.count(r"\begin{align*}") == 1
    labels = re.findall(r"\\tag\*\{\\footnotesize (.*)\}", derivation)
    assert labels[:2] == ["differentiate: $t$", f"integrate by parts: {noises}"]
    assert labels[2].startswith("Nishimori")
    assert r"\text{for}\ 0 < t < 1" in derivation
    assert re.search(r"H(_\{n,t\})?\(", notation)
    log = pdflatex(rf"\par\setbox0\vbox{{{derivation}}}\typeout{{height=\the\ht0}}\box0 {notation}")
    assert float(re.search(r"height=([\d.]+)pt", log)[1]) < PAGE_HEIGHT / 3


def test_identity_of_the_prior_is_typeset():
    assert r"$g_{i,j}$, $z_i$; $x_i^2 = 1$" in typeset_steps([EXAMPLES / "spin-glass.derive"], "sum-rule")


def test_refuted_statement_is_not_printed_as_a_chain():
    statement = typeset_steps([EXAMPLES / "tutorial.derive"], "wrong-factor").split(r"\end{align*}")[0]
    assert "refuted}" in statement
    assert "differentiate" not in statement


def test_inequality_keeps_its_relation():
    source = "signal x\nparam s\nnoise Z\nobserve Y = sqrt(s) X + Z\ncheck E<x X> = E[<x>^2] >= 0"
    assert r"\ge 0" in latex(check(parse(source).claims[0], steps=True)).split("Nishimori")[0]


def test_series_ends_with_its_remainder():
    result = Result(show("s", series(1 / (1 + q), q, 0, 2)), Verdict.PROVED, derived=1 - q)
    assert r"\frac{1}{1 + q} = 1 - q + O(q^2)" in latex(result)


def test_series_is_printed_in_ascending_powers():
    at_zero = Result(show("s", series(1 / (1 + q), q, 0, 3)), Verdict.PROVED, derived=q**2 - q + 1)
    at_one = Result(show("s", series(q**2, q, 1, 3)), Verdict.PROVED, derived=q**2)
    assert format_derived(at_zero, text) == "1 - q + q^2 + O(q^3)"
    assert format_derived(at_one, text) == "1 + 2 (q - 1) + (q - 1)^2 + O((q - 1)^3)"


def test_long_steps_flag_prints_each_side():
    command = ["latex", "side-noise", EXAMPLES / "guerra.derive", "--long-steps", "--jobs", "1"]
    process = subprocess.run(
        [sys.executable, "-m", "derive", *command], capture_output=True, text=True, check=True
    )
    assert process.stdout.count("Nishimori") == 2  # once on each side; the chain has it once
