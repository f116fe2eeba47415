"""The terminal and JSON printers, on constructed results."""

import json
from dataclasses import replace

import pytest
from sympy import S, Symbol

from derive import (
    Model,
    Result,
    Signal,
    Verdict,
    at_least,
    claim,
    counting_measure,
    equal,
    erratum,
    rademacher,
)
from derive.claims import Finding, Measurement, Mutants, ProofStep, Step, Trace
from derive.output.report.document import Report
from derive.output.results.json_records import build_run_record
from derive.output.results.terminal import TerminalPrinter

a = Symbol("a")
WITNESS = Measurement({"n": "2"}, {"x": "rademacher"}, {"a": "3"}, "3.0", "6.0", "1e-30", "quadrature")
TRUE = Finding(
    Verdict.PROVED,
    (a, "=", a),
    digits=31,
    hypotheses=("bounded support",),
    traces=(Trace(a, (Step("Nishimori", "x2 for X", a),)),),
)
FALSE = Finding(Verdict.REFUTED, (a, "=", 2 * a), residual=-a, witness=WITNESS, hints=("off by 2",))
PROVED = Result(
    claim("good", equal(a, a)), Verdict.PROVED, (TRUE,), mutants=Mutants(3, 2, ("sign",), ("swap",))
)
REFUTED = Result(claim("bad", equal(a, a, 2 * a), also="worse"), Verdict.REFUTED, (TRUE, FALSE))


def make_erratum_result(correction):
    entry = erratum(REFUTED.claim, equal(a, a), effect="none")
    return Result(
        entry, Verdict.ERRATUM, (FALSE,), corrected=Result(entry.corrected, correction, reason="slow")
    )


def test_refuted_entry_shows_link_residual_witness_and_hint():
    assert TerminalPrinter().format_entry(REFUTED).splitlines() == [
        "  refuted    bad",
        "    link 2 of 2   a = 2 a",
        "    left - right  -a",
        "    witness       n = 2, a = 3",
        "                  x ~ rademacher",
        "                  left  = 3.0",
        "                  right = 6.0",
        "                  error 1e-30 (quadrature)",
        "    hint          off by 2",
    ]


def test_details_name_rules_and_hypotheses():
    details = TerminalPrinter().format_details(PROVED)
    assert "[Nishimori: x2 for X]" in details
    assert "bounded support" in details


def test_summary_counts_verdicts_and_mutants():
    assert TerminalPrinter().format_summary([PROVED, REFUTED, REFUTED], 1.23).splitlines() == [
        "2 of 3 mutants caught; 1 more proved true",
        "1 proved, 2 refuted in 1.2 s",
    ]


def test_table_has_column_per_outcome():
    table = TerminalPrinter().format_table({"one": [PROVED], "two": [PROVED, REFUTED]})
    assert [row.split() for row in table.splitlines()] == [
        ["proved", "refuted"],
        ["one", "1", "."],
        ["two", "1", "1"],
    ]


def test_json_fields():
    record = json.loads(json.dumps(build_run_record([PROVED, REFUTED], include_mutants=True)))
    good, bad = record["claims"]
    assert (good["verdict"], good["digits"], good["residual"], good["witness"]) == ("proved", 31, "0", None)
    assert good["mutants"] == {"tried": 3, "caught": 2, "survivors": ["sign"], "still_true": ["swap"]}
    assert (bad["also"], bad["residual"], bad["witness"]["right"]) == (["worse"], "-a", "6.0")
    assert bad["broken"] == {"link": 2, "of": 2, "statement": "a = 2 a"}
    assert (bad["mutants"]["tried"], record["holds"]) == (0, False)


def test_erratum_passes_with_its_correction():
    assert (
        build_run_record([make_erratum_result(Verdict.CHECKED)])["claims"][0]["corrected_verdict"]
        == "checked"
    )
    assert build_run_record([make_erratum_result(Verdict.CHECKED)])["holds"]
    assert not build_run_record([make_erratum_result(Verdict.UNDECIDED)])["holds"]
    assert "slow" in TerminalPrinter().format_entry(make_erratum_result(Verdict.UNDECIDED))


def make_evidence_result(by=()):
    finding = Finding(Verdict.EVIDENCE, (a, ">=", S.Zero), "no counterexample found", needs_acceptance=True)
    return Result(claim("bound", at_least(a, 0), by=by), Verdict.EVIDENCE, (finding,))


def render_all_formats(result, lemma_results=()):
    report = Report([("file", [result])], lemma_results=lemma_results)
    return [TerminalPrinter().format_details(result, lemma_results), report.html(), report.latex()[0]]


@pytest.mark.parametrize("is_accepted", [False, True])
def test_evidence_passes_only_when_accepted(is_accepted):
    result, printer = make_evidence_result("numerics" if is_accepted else ()), TerminalPrinter()
    record = build_run_record([result])
    assert record["holds"] is record["claims"][0]["passed"] is is_accepted
    for output in [printer.format_entry(result), *render_all_formats(result)]:
        assert ("not accepted" in output) is ("end the check with" in output) is not is_accepted
    assert ("not accepted" in printer.format_summary([result], 0)) is not is_accepted


def test_erratum_with_unaccepted_correction_fails():
    entry = erratum(REFUTED.claim, at_least(a, 0), effect="none")
    result = Result(
        entry, Verdict.ERRATUM, (FALSE,), corrected=replace(make_evidence_result(), claim=entry.corrected)
    )
    assert not build_run_record([result])["holds"]
    assert "by numerics" in TerminalPrinter().format_entry(result)
    assert TerminalPrinter().format_summary([result], 0).startswith("1 erratum (not accepted)")


@pytest.fixture
def proof_results():
    """A proved theorem that uses `base` through two lemmas, followed by the results of its lemmas."""
    axiom = claim("axiom", equal(a, a))
    base = claim("base", equal(a, a), by=axiom)
    left, right = (claim(name, equal(a, a), by=base) for name in ("left", "right"))
    proof = (
        ProofStep(0, "Jensen, for log", (a**2 + 1, ">=", 2 * a)),
        ProofStep(1, "a square", ((a - 1) ** 2, ">=", S.Zero)),
    )
    finding = Finding(
        Verdict.PROVED, proof[0].parts, lemmas=("left",), proof=proof, remainder=a / 7, remainder_bound=a / 5
    )
    theorem = Result(
        claim("theorem", at_least(a**2 + 1, 2 * a), by=[left, right]), Verdict.PROVED, (finding,)
    )
    # A loader may give a lemma another `place` than it has inside the claims that use it.
    return [theorem, Result(replace(base, place="a.py"), Verdict.CHECKED), Result(left, Verdict.PROVED)]


def test_details_show_proof_remainder_and_lemma_tree(proof_results):
    lines = TerminalPrinter().format_details(proof_results[0], proof_results).splitlines()
    assert lines[lines.index("    remainder     a/7") : -2] == [
        "    remainder     a/7",
        "    bounded by    a/5",
        "    proof         a^2 + 1 >= 2 a",
        "                    [Jensen, for log]",
        "                    (a - 1)^2 >= 0",
        "                      [a square]",
        "",
        "    rests on      left: proved",
        "                    base: checked",
        "                      axiom",
        "                  right",
        "                    base: checked (see above)",
    ]


def test_entry_shows_remainder_and_bound(proof_results):
    lines = TerminalPrinter().format_entry(proof_results[0]).splitlines()
    assert lines[1:] == ["    remainder     a/7", "    bounded by    a/5"]


def test_json_has_proof_lemmas_and_remainder(proof_results):
    [record] = json.loads(json.dumps(build_run_record(proof_results[:1])))["claims"]
    assert (record["rests_on"], record["remainder"], record["remainder_bound"]) == (
        ["left", "right"],
        "a/7",
        "a/5",
    )
    assert record["proof"][1] == {
        "link": 1,
        "depth": 1,
        "statement": "(a - 1)^2 >= 0",
        "justification": "a square",
    }


def test_reports_show_proof_remainder_and_lemma_tree(proof_results, pdflatex):
    report = Report([("file", proof_results[::2])], lemma_results=proof_results[1:2])
    page, source = report.html(), report.latex()[0]
    for expected in "(1) Jensen, for log", "(1.1) a square", "bound on the remainder", "(see above)":
        assert expected in page
        assert expected in source
    assert '<a href="#claim-2">left</a>' in page
    assert "{base}: checked" in source
    pdflatex(source)


@pytest.mark.parametrize("is_counted", [False, True])
def test_output_states_normalization_of_partition_function(is_counted):
    signal = Signal("x", None, rademacher, planted=False)
    model = Model(signal, a * signal.replica(), counting_measure(signal) if is_counted else 0)
    result = Result(claim("free-energy", at_least(model.log_z, 0)), Verdict.PROVED)
    [record, other] = build_run_record([result, PROVED])["claims"]
    for output in [*render_all_formats(result), record["partition_function"]]:
        assert ("Z is an average" in output) is not is_counted
        assert ("Z is a sum" in output) is is_counted
    assert other["partition_function"] is None
