"""Results as JSON data."""

from collections.abc import Iterable
from dataclasses import asdict

from sympy import Expr

from derive.claims import Chain, Claim, Finding, Mutants, Result, Verdict
from derive.output.results import summary
from derive.output.results.claim_text import describe_partition_functions, format_statement
from derive.output.text import text
lazy from derive.output.results.author_latex import format_missing_term
lazy from derive.output.tex import latex

type JsonRecord = dict[str, object]


def build_claim_record(claim: Claim) -> JsonRecord:
    """An entry of `derive list --json`."""
    record: JsonRecord = {"id": claim.id, "also": list(claim.also), "kind": claim.kind, "place": claim.place}
    return record | ({"reading": claim.reading or None} if claim.reading or claim.unreadable else {})


def build_run_record(
    results: Iterable[Result], include_mutants: bool = False, skipped_count: int = 0
) -> JsonRecord:
    """The output of `derive check --json`. `skipped_count` displays of manuscripts were left out."""
    results = list(results)
    return {
        "holds": all(result.passed for result in results),
        "claims": [
            _build_check_record(result, include_mutants) for result in results if result.claim.kind != "show"
        ],
        "shown": [_build_show_record(result) for result in results if result.claim.kind == "show"],
        "skipped": skipped_count,
    }


def _build_verdict_fields(result: Result) -> JsonRecord:
    return {
        "verdict": result.verdict,
        "passed": result.passed,
        "digits": result.digits,
        "seconds": round(result.seconds, 3),
        "reason": summary.get_reason(result) or None,
        "hypotheses": summary.collect_hypotheses(result),
        "partition_function": "; ".join(describe_partition_functions([result.claim])) or None,
    }


def _build_check_record(result: Result, include_mutants: bool) -> JsonRecord:
    claim, broken = result.claim, result.broken
    hints = (hint for finding in result.findings for hint in summary.list_hints(result, finding))
    record = build_claim_record(claim) | _build_verdict_fields(result)
    record |= {
        "residual": _format_optional(broken.residual) if broken else "0" if _is_identity(result) else None,
        "witness": asdict(broken.witness) if broken and broken.witness else None,
        "broken": _build_link_record(result, broken) if broken else None,
        "slack": summary.get_min_slack(result),
        "hints": list(dict.fromkeys(hints)),
        "rules": summary.collect_rules(result),
        "note": claim.note or None,
    }
    record |= _build_proof_fields(result)
    if claim.kind == "erratum":
        record["corrected_verdict"] = result.corrected.verdict if result.corrected else Verdict.UNDECIDED
        record["effect"] = claim.effect
        record["affects"] = claim.affects or None
    if include_mutants:
        record["mutants"] = asdict(result.mutants or Mutants(0, 0))
    return record


def _build_proof_fields(result: Result) -> JsonRecord:
    links = list(enumerate(summary.get_effective_findings(result), 1))
    remainders = [
        {
            "link": number,
            "remainder": _format_optional(finding.remainder),
            "bound": _format_optional(finding.remainder_bound),
        }
        for number, finding in links
        if finding.remainder is not None or finding.remainder_bound is not None
    ]
    return {
        "rests_on": summary.collect_lemma_ids(result),
        "proof": [
            {
                "link": number,
                "depth": step.depth,
                "statement": format_statement(step.parts),
                "justification": step.justification,
            }
            for number, finding in links
            for step in finding.proof
        ],
        "remainder": remainders[0]["remainder"] if remainders else None,
        "remainder_bound": remainders[0]["bound"] if remainders else None,
        "remainders": remainders,
    }


def _is_identity(result: Result) -> bool:
    """Whether `result` proves exact equalities only, so that its residual is 0."""
    is_exact = all(isinstance(statement, Chain) for statement in result.claim.statements)
    are_equalities = all("=" in finding.parts for finding in result.findings)
    return result.verdict is Verdict.PROVED and is_exact and are_equalities


def _build_link_record(result: Result, finding: Finding) -> JsonRecord:
    number = result.findings.index(finding) + 1
    record: JsonRecord = {
        "link": number,
        "of": len(result.findings),
        "statement": format_statement(finding.parts),
    }
    if result.claim.reading:
        record["place"] = summary.get_link_place(result, finding) or result.claim.place
        record["missing_term"] = format_missing_term(result.claim, finding) or None
    return record


def _build_show_record(result: Result) -> JsonRecord:
    return {
        "id": result.claim.id,
        "place": result.claim.place,
        "expression": text(result.claim.objects[0]),
        "text": summary.format_derived(result, text),
        "latex": summary.format_derived(result, latex),
    } | _build_verdict_fields(result)


def _format_optional(expr: Expr | None) -> str | None:
    return None if expr is None else text(expr)
