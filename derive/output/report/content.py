"""The content of a report's entry for one result, independent of the output format."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sympy import Expr, Integral, Piecewise

from derive.claims import Claim, Finding, Result, Verdict
from derive.expressions.extrema import Extremum
from derive.output.claim_conditions import Condition, list_claim_conditions
from derive.output.report.inline_math import typeset_measurement, typeset_prose
from derive.output.results import summary
from derive.output.results.author_latex import format_missing_term
from derive.output.results.claim_text import describe_partition_functions, format_statement
from derive.output.results.proof_displays import typeset_proof, typeset_remainder
from derive.output.results.result_index import LemmaNode, ResultIndex
from derive.output.rule_labels import format_rule_names
from derive.output.text import text
from derive.output.typesetting import displays, steps
from derive.output.typesetting.displays import Display, InlineMath, Note
from derive.output.typesetting.notation import Notation, format_default_symbol
from derive.output.typesetting.printer import FormulaPrinter
from derive.suite import Manifest

_MAX_ERRATUM_RESIDUAL_LENGTH = 100  # characters
_ORIGIN_DESCRIPTIONS = frozendict(
    text="Attributed to the text.",
    transcription="Probably damage in the transcription.",
    either="Either the text or its transcription.",
)


@dataclass(frozen=True)
class ReportField:
    """Lines of text followed by displays, under a label."""

    label: str
    lines: Sequence[Note] = ()
    displays: Sequence[Display] = ()


@dataclass(frozen=True)
class ReportEntry:
    """One result, ready for a template."""

    anchor: str
    claim: Claim
    verdict: Verdict
    passed: bool
    summary: str  # digits and slack, or why the verdict does not pass
    findings: Sequence[ReportField]  # the statement, its remainder and its diagnosis
    lemmas: Sequence[LemmaNode]
    glossary: Sequence[Display]
    support: Sequence[ReportField]  # hypotheses, measurements, derivation and proof
    search_text: str


def build_entry(
    result: Result,
    width: float,
    anchor: str = "",
    manifest: Manifest | None = None,
    lemma_results: ResultIndex | None = None,
) -> ReportEntry:
    """The entry for `result`, at most `width` em wide. `lemma_results` has the verdicts of its lemmas."""
    builder, claim = _FieldBuilder(width, manifest), result.claim
    findings = list(builder.build_findings(result))
    support = builder.build_support(result)
    displayed = [rows for field in findings for rows in field.displays]
    glossary = [rows for _, rows in steps.generate_glossary(builder.printer, width) if rows not in displayed]
    search_terms = [*claim.ids, claim.place, result.verdict, claim.note, claim.effect]
    search_terms += [format_statement(statement.display()) for statement in claim.statements]
    search_terms += [
        "".join(line) for field in findings + support if field.label != "Numbers" for line in field.lines
    ]
    is_unaccepted = summary.get_outcome(result).is_unaccepted and not result.corrected
    return ReportEntry(
        anchor=anchor,
        claim=claim,
        verdict=result.verdict,
        passed=result.passed,
        summary="fails: not accepted" if is_unaccepted else summary.summarize_support(result),
        findings=findings,
        lemmas=list((lemma_results or ResultIndex()).walk_lemmas(claim)),
        glossary=glossary,
        support=support,
        search_text=" ".join(search_terms),
    )


def typeset_note(note: str, manifest: Manifest | None) -> Note:
    """An author's `note`, with its symbols as formulas if `manifest` asks for that."""
    return typeset_prose(note) if manifest and manifest.typesets_notes else (note,)


class _FieldBuilder:
    """Builds the fields of one entry with one printer, which records the notation that they use."""

    def __init__(self, width: float, manifest: Manifest | None) -> None:
        self.printer, self._width, self._manifest = FormulaPrinter(Notation()), width, manifest

    def build_findings(self, result: Result) -> Iterator[ReportField]:
        claim, corrected = result.claim, result.corrected
        yield from _drop_empty(
            ReportField("Effect", [typeset_note(claim.effect, self._manifest)]),
            ReportField("", [typeset_note(claim.note, self._manifest)]),
            ReportField("Read as", _to_lines(claim.reading)),
        )
        yield from self._build_statement(result, "Printed" if corrected else "")
        yield from self._build_diagnosis(result)
        if corrected:
            yield from self._build_statement(corrected, "Corrected")
            if not corrected.passed:
                yield ReportField(
                    "The correction does not pass", _to_lines(summary.get_outcome(corrected).label)
                )
            yield from self._build_diagnosis(corrected)
        for finding in summary.get_effective_findings(result):
            yield from _drop_empty(
                ReportField("", displays=typeset_remainder(self.printer, finding, self._width))
            )
        if claim.corrected and (claim.origin != "text" or (self._manifest and self._manifest.is_transcribed)):
            yield ReportField("Origin", _to_lines(_ORIGIN_DESCRIPTIONS[claim.origin]))

    def build_support(self, result: Result) -> list[ReportField]:
        effective = result.corrected or result
        hypotheses = "; ".join(summary.collect_hypotheses(result))
        typesets_notes = self._manifest is not None and self._manifest.typesets_notes
        reasons = (
            finding.reason for finding in effective.findings if finding not in _list_failing(effective)
        )
        derivation = ReportField(
            "Derivation", displays=steps.build_derivation_displays(self.printer, effective, self._width)
        )
        proofs = (
            ReportField(
                f"Proof of link {number}" if len(effective.findings) > 1 else "Proof",
                displays=typeset_proof(self.printer, finding.proof, self._width),
            )
            for number, finding in enumerate(effective.findings, 1)
        )
        return _drop_empty(
            ReportField(
                "Assuming", [(typeset_prose if typesets_notes else _typeset_prior_names)(hypotheses)]
            ),
            ReportField("Grounds", _to_lines(*dict.fromkeys(reasons))),
            ReportField("Numbers", _typeset_best_measurement(effective)),
            ReportField(
                "Rules",
                [_typeset_prior_names("; ".join(map(format_rule_names, summary.collect_rules(result))))],
            ),
            derivation,
            *proofs,
        )

    def _build_statement(self, result: Result, label: str) -> list[ReportField]:
        """The statement, after the ranges of its parameters."""
        conditions = map(self._typeset_condition, list_claim_conditions(result.claim))
        pieces = [piece for condition in conditions for piece in ("; ", *condition)][1:]
        lines = [("For ", *pieces, ":")] if pieces else []
        statement = steps.build_result_displays(self.printer, result, self._width, alone=False)
        normalizations = [] if result.corrected else describe_partition_functions([result.claim])
        return _drop_empty(
            ReportField(label, lines, statement),
            ReportField("", _to_lines(*(f"{sentence}." for sentence in normalizations))),
        )

    def _typeset_condition(self, condition: Condition) -> Note:
        """`condition` as separate formulas, so that a line can break after each comma."""
        *names, last = steps.format_inline(self.printer, condition).split(",\\ ")
        return *(piece for name in names for piece in (InlineMath(name), ", ")), InlineMath(last)

    def _build_diagnosis(self, result: Result) -> Iterator[ReportField]:
        if result.broken:
            yield from self._build_broken_link(result, result.broken)
        reasons = dict.fromkeys([result.reason, *(finding.reason for finding in _list_failing(result))])
        lines = _to_lines(*(reason for reason in reasons if reason != result.claim.note))
        yield from _drop_empty(ReportField("Remark" if result.verdict.is_verified else "Reason", lines))

    def _build_broken_link(self, result: Result, finding: Finding) -> list[ReportField]:
        """The correction explains an erratum, so its residual is included only if it is short."""
        link_count, residual = len(result.findings), finding.residual
        is_displayed = link_count == 1 or (result.corrected and len(result.claim.statements) == 1)
        link = (
            [] if is_displayed else [displays.build_statement_rows(self.printer, finding.parts, self._width)]
        )
        has_residual = residual is not None and (
            not result.corrected or _is_short_residual(finding, residual)
        )
        residuals = (
            [displays.build_statement_rows(self.printer, [residual], self._width)] if has_residual else []
        )
        label = f"Link {result.findings.index(finding) + 1} of {link_count} is {finding.verdict}"
        return _drop_empty(
            ReportField(label, displays=link),
            ReportField("", _to_lines(f"{label}.") if link_count > 1 and not link else ()),
            ReportField("Left minus right", displays=residuals),
            ReportField("Row", _to_lines(summary.get_link_place(result, finding))),
            ReportField("Add on the right", _to_lines(format_missing_term(result.claim, finding))),
            ReportField("Witness", typeset_measurement(finding.witness) if finding.witness else ()),
            ReportField("Hint", _to_lines(*summary.list_hints(result, finding))),
        )


def _list_failing(result: Result) -> list[Finding]:
    return [finding for finding in result.findings if finding.verdict.fails or finding is result.broken]


def _drop_empty(*fields: ReportField) -> list[ReportField]:
    """`fields` without their empty lines, and without those that then have no content."""
    stripped = (ReportField(field.label, list(filter(any, field.lines)), field.displays) for field in fields)
    return [field for field in stripped if field.lines or field.displays]


def _to_lines(*lines: str) -> list[Note]:
    return [(line,) for line in lines]


def _typeset_prior_names(line: str) -> Note:
    pieces = re.split(r"\b(P_\w+)", line)
    return tuple(
        InlineMath(format_default_symbol(piece)) if index % 2 else piece for index, piece in enumerate(pieces)
    )


def _is_short_residual(finding: Finding, residual: Expr) -> bool:
    is_short = len(text(residual)) <= _MAX_ERRATUM_RESIDUAL_LENGTH
    return is_short and "=" in finding.parts and not residual.has(Piecewise, Extremum, Integral)


def _typeset_best_measurement(result: Result) -> list[Note]:
    """The last of the measurements with the most digits, unless `result` is refuted or undecided."""
    measurements = [measurement for finding in result.findings for measurement in finding.measurements]
    if result.verdict.fails or not measurements:
        return []
    prefix = f"One of {len(measurements)} comparisons: " if len(measurements) > 1 else ""
    best = max(reversed(measurements), key=lambda measurement: measurement.digits)
    return typeset_measurement(best, prefix, sides_agree=True)
