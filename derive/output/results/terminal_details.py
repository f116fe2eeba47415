"""The labelled fields that explain one result in the terminal."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from sympy import Expr

from derive.claims import Finding, Measurement, Result, Trace, Verdict
from derive.expressions import Channel, Definition, Model, resolve_named_definition
from derive.output.claim_conditions import join_conditions, list_limit_cases
from derive.output.name_disambiguation import NameDisambiguator
from derive.output.results import summary
from derive.output.results.claim_text import (
    describe_partition_functions,
    format_conditions,
    format_statement,
)
from derive.output.results.result_index import ResultIndex
from derive.output.results.terminal_style import BOLD, DIM, VALUE_INDENT, TerminalStyle, format_label
from derive.output.rule_labels import format_rule_names
from derive.output.text import format_equation, text
from derive.priors import Mixture
lazy from derive.output.results.author_latex import format_missing_term
lazy from derive.output.tex import latex
lazy from derive.output.typesetting.steps import select_informative_traces

_MAX_ERRATUM_RESIDUAL_LENGTH = 300  # characters; the correction explains more than a longer residual
_MAX_BRIEF_LENGTH = 1500  # characters of one expression, outside `derive show`


class ResultDetails:
    """Formats the fields of one result. Use an instance per result: it numbers objects that print alike."""

    def __init__(self, style: TerminalStyle) -> None:
        self._style, self._names = style, NameDisambiguator()
        self._format_formula, self._format_prose = style.format_formula_field, style.format_prose_field

    def format_all(self, result: Result, lemma_results: ResultIndex) -> Iterator[str]:
        """The output of `derive show`: statement, derivation, proof, measurements, lemmas and verdict."""
        claim = result.claim
        yield self._style.apply_colour(claim.id, BOLD) + (f"  ({claim.place})" if claim.place else "")
        yield from self._format_prose("also", ", ".join(claim.also))
        yield from self._format_prose("note", claim.note)
        yield from self.format_reading(result)
        defined = [
            resolve_named_definition(item.observation if isinstance(item, Channel) else item)
            for item in claim.objects
        ]
        for item in defined:
            label = "defines" if claim.kind == "definition" else "show"
            yield from self._format_formula(label, self._format_object(item))
        yield from self._format_findings(result, "printed" if claim.corrected else "statement")
        if result.corrected:
            yield from ["", *self._format_findings(result.corrected, "corrected")]
        if result.derived is not None:
            yield from ["", *self.format_derived(result)]
        if tree := list(self._format_lemma_tree(result, lemma_results)):
            yield from ["", *tree]
        notation = [
            format_equation(item, self._names)
            for item in self._names.iterate_registered()
            if item not in defined
        ]
        for index, line in enumerate([*notation, *describe_partition_functions([claim])]):
            yield from [""] * (not index) + self._format_formula("" if index else "notation", line)
        yield from [""] * bool(claim.effect) + self._format_prose("effect", claim.effect)
        yield from self._format_prose("affects", claim.affects)
        findings = *result.findings, *summary.get_effective_findings(result)
        if result.reason not in [claim.note, *(finding.reason for finding in findings)]:
            yield from self._format_prose("reason", result.reason)
        verdict = self._style.format_outcome(summary.get_outcome(result))
        yield from ["", f"{verdict}  {summary.summarize_support(result)}".rstrip()]

    def format_reading(self, result: Result) -> list[str]:
        """How a display of a manuscript was read."""
        return self._format_formula("read as", "" if result.claim.kind == "show" else result.claim.reading)

    def format_failure(self, result: Result) -> Iterator[str]:
        """The location, failing link and diagnosis of `result`; nothing if it passes."""
        if result.passed:
            return
        failed = result.corrected if result.corrected and not result.corrected.passed else result
        place, finding = result.claim.place, failed.broken
        row = summary.get_link_place(failed, finding) if finding else ""
        file_name, _, line = row.rpartition(":")
        row = f"line {line}" if place.startswith(f"{file_name}:") else row
        has_rows = len(set(result.claim.link_places)) > 1
        yield from self._format_formula(
            "at", f"{place}; the row that breaks is {row}" if row and has_rows else place
        )
        if finding:
            number, link_count = failed.findings.index(finding) + 1, len(failed.findings)
            label = f"link {number} of {link_count}" if link_count > 1 else "claim"
            if link_count > 1 or not result.claim.reading:
                yield from self._format_formula(
                    label, _truncate_formula(format_statement(finding.parts, self._names))
                )
            yield from self._format_diagnosis(failed, finding, is_brief=True)
        for reason in dict.fromkeys([result.reason, failed.reason]):
            yield from self._format_prose("reason", "" if finding and reason == finding.reason else reason)

    def format_remainder(self, finding: Finding, is_brief: bool) -> Iterator[str]:
        """The exact remainder of an order bound and its explicit bound, truncated if `is_brief`."""
        for label, expr in ("remainder", finding.remainder), ("bounded by", finding.remainder_bound):
            if expr is not None:
                yield from self._format_expression(label, expr, is_brief)

    def format_derived(self, result: Result) -> Iterator[str]:
        """The normal form that `show` derived, as text and as LaTeX."""
        formula = summary.format_derived(result, lambda term: text(term, self._names)) or ""
        yield from self._format_formula("equals", formula)
        tex = summary.format_derived(result, latex) or ""
        yield format_label("LaTeX") + tex.replace("\n", f"\n{VALUE_INDENT}")  # unwrapped, for pasting

    def _format_findings(self, result: Result, label: str) -> Iterator[str]:
        for statement in result.claim.statements:
            yield from self._format_formula(label, format_statement(statement.display(), self._names))
            yield from self._format_formula(
                "  tried at", format_statement(join_conditions(list_limit_cases(statement)))
            )
        yield from self._format_formula("for", format_conditions(result.claim))
        if len(result.findings) == 1:
            yield from self._format_finding(result, result.findings[0])
            return
        for number, finding in enumerate(result.findings, 1):
            yield ""
            yield from self._format_formula(f"link {number}", format_statement(finding.parts, self._names))
            yield from self._format_finding(result, finding)
            yield from self._format_formula("verdict", finding.verdict)

    def _format_finding(self, result: Result, finding: Finding) -> Iterator[str]:
        if result.corrected and len(text(finding.residual)) > _MAX_ERRATUM_RESIDUAL_LENGTH:
            finding = replace(finding, residual=None, traces=())
        for trace in (traces := select_informative_traces(result, finding)):
            yield from self._format_trace(trace)
        yield from self.format_remainder(finding, is_brief=False)
        yield from self._format_proof(finding)
        yield from self._format_prose("rules", "" if traces else format_rule_names(", ".join(finding.rules)))
        for hypothesis in finding.hypotheses:
            yield from self._format_prose("assuming", hypothesis)
        yield from self._format_measurements(finding)
        yield from self._format_formula("least slack", finding.slack or "")
        yield from self._format_diagnosis(result, finding, is_brief=False)

    def _format_trace(self, trace: Trace) -> Iterator[str]:
        if trace.steps:
            yield from self._format_expression("derivation", trace.start)
        for step in trace.steps:
            yield from self._format_justification(f"{step.rule}: {step.detail}" if step.detail else step.rule)
            yield from self._format_formula("", f"= {text(step.result, self._names)}")

    def _format_proof(self, finding: Finding) -> Iterator[str]:
        for index, step in enumerate(finding.proof):
            statement = format_statement(step.parts, self._names)
            yield from self._format_formula("" if index else "proof", statement, step.depth)
            yield from self._format_justification(step.justification, step.depth)

    def _format_justification(self, justification: str, depth: int = 0) -> Iterator[str]:
        for line in self._format_prose("", justification and f"[{justification}]", depth + 1):
            yield self._style.apply_colour(line, DIM)

    def _format_lemma_tree(self, result: Result, lemma_results: ResultIndex) -> Iterator[str]:
        for index, node in enumerate(lemma_results.walk_lemmas(result.claim)):
            verdict = (
                f": {self._style.format_outcome(summary.get_outcome(node.result))}" if node.result else ""
            )
            suffix = " (see above)" if node.is_repeated else ""
            prefix = format_label("" if index else "rests on") + "  " * node.depth
            yield f"{prefix}{node.claim.id}{verdict}{suffix}"

    def _format_measurements(self, finding: Finding) -> Iterator[str]:
        """Every measurement but the witness. Those of a limit take one line each, grouped by prior."""
        measurements = [measurement for measurement in finding.measurements if measurement != finding.witness]
        if "tends to" not in finding.parts:
            for measurement in measurements:
                yield from self._format_measurement(
                    "numbers" if finding.slack is None else "closest", measurement
                )
            return
        for (method, priors), points in groupby(
            measurements, lambda point: (point.method, _list_priors(point))
        ):
            yield from self._format_prose("numbers", "; ".join([*priors, method]))
            for point in points:
                line = f"{_format_values(point)}: {point.left} ± {point.error}, against {point.right}"
                yield from self._format_prose("", line)

    def _format_diagnosis(self, result: Result, finding: Finding, is_brief: bool) -> Iterator[str]:
        if finding.residual is not None and finding.verdict is not Verdict.PROVED:
            yield from self._format_expression("left - right", finding.residual, is_brief)
        term = format_missing_term(result.claim, finding) if result.claim.notation else ""
        if term and not (is_brief and len(term) > _MAX_BRIEF_LENGTH):
            yield format_label("add on right") + term  # unwrapped, for pasting
        if finding.witness:
            yield from self._format_measurement("witness", finding.witness)
        yield from self._format_prose("reason", finding.reason)
        for hint in summary.list_hints(result, finding):
            yield from self._format_prose("hint", hint)

    def _format_measurement(self, label: str, measurement: Measurement) -> Iterator[str]:
        agreement = (
            f", {measurement.digits} digits agree" if measurement.digits and label == "numbers" else ""
        )
        lines = [
            _format_values(measurement),
            *_list_priors(measurement),
            f"left  = {measurement.left}",
            f"right = {measurement.right}",
            f"error {measurement.error} ({measurement.method}){agreement}",
        ]
        for index, line in enumerate(filter(None, lines)):
            yield from self._format_prose("" if index else label, line)

    def _format_expression(self, label: str, expr: Expr, is_brief: bool = False) -> list[str]:
        formula = text(expr, self._names)
        return self._format_formula(label, _truncate_formula(formula) if is_brief else formula)

    def _format_object(self, item: object) -> str:
        if isinstance(item, Model | Definition):
            return format_equation(item, self._names)
        if isinstance(item, Mixture) and item.name:
            return f"{item} = {Mixture(item.components)}"
        return text(item, self._names) if isinstance(item, Expr) else str(item)


def _format_values(measurement: Measurement) -> str:
    return ", ".join(
        f"{name} = {value}" for name, value in {**measurement.sizes, **measurement.parameters}.items()
    )


def _list_priors(measurement: Measurement) -> list[str]:
    return [f"{name} ~ {prior}" for name, prior in measurement.priors.items()]


def _truncate_formula(formula: str) -> str:
    if len(formula) <= _MAX_BRIEF_LENGTH:
        return formula
    return f"{formula[:_MAX_BRIEF_LENGTH].rpartition(' ')[0]} ... (`derive show` prints it all)"
