"""Results as terminal text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from derive.claims import Claim, Result, Verdict
from derive.output.results import summary
from derive.output.results.result_index import ResultIndex
from derive.output.results.summary import Outcome
from derive.output.results.terminal_details import ResultDetails
from derive.output.results.terminal_style import BOLD, TerminalStyle
from derive.output.results.wrapping import wrap_formula, wrap_prose
from derive.output.text import text

_VERDICT_WIDTH = max(map(len, Verdict))
_ID_INDENT = " " * (_VERDICT_WIDTH + 4)


@dataclass(frozen=True)
class TerminalPrinter(TerminalStyle):
    """Each method returns complete lines, without the final newline."""

    def format_heading(self, name: str, understood: Sequence[str] = ()) -> str:
        """The `name` of a file, and its model as `understood`."""
        model = [wrap_formula(line, self.width, "  ", "      ") for line in understood]
        return "\n".join([self.apply_colour(name, BOLD), *model, *([""] if model else [])])

    def format_entry(self, result: Result, id_width: int = 0) -> str:
        """A line for `result`, then its normal form or remainder, and the diagnosis if it fails."""
        details = ResultDetails(self)
        if result.claim.kind == "show":
            annotation = ", ".join(filter(None, [result.verdict, _annotate_verdict(result)]))
            lines = [self._format_keyword_line("show", f"{text(result.claim.objects[0])}  ({annotation})")]
            if result.derived is not None and result.verdict is not Verdict.REFUTED:
                lines += details.format_derived(result)
        else:
            verdict = self.format_outcome(summary.get_outcome(result), f"{result.verdict:<{_VERDICT_WIDTH}}")
            lines = [f"  {verdict}  {result.claim.id:<{id_width}}  {_annotate_verdict(result)}".rstrip()]
        lines += details.format_reading(result)
        lines += details.format_failure(result)
        for finding in summary.get_effective_findings(result):
            lines += details.format_remainder(finding, is_brief=True)
        return "\n".join([*lines, *self._format_mutants(result)])

    def format_failure(self, result: Result) -> str:
        """The failure message of a pytest item."""
        outcome = summary.get_outcome(result)._replace(verdict=result.effective_verdict)
        details = ResultDetails(self)
        fields = *details.format_reading(result), *details.format_failure(result)
        return "\n".join([f"{result.claim.id} is {outcome.label}", *fields])

    def format_details(self, result: Result, lemma_results: Iterable[Result] = ()) -> str:
        """Everything about `result`. `lemma_results` supplies the verdicts in its tree of lemmas."""
        return "\n".join(ResultDetails(self).format_all(result, ResultIndex(lemma_results)))

    def format_hypotheses(self, results: Sequence[Result]) -> str:
        """The hypotheses of the `results` that pass; empty if there are none."""
        hypotheses = (
            entry for result in results if result.passed for entry in summary.collect_hypotheses(result)
        )
        return self._format_keyword_line("assuming", "; ".join(dict.fromkeys(hypotheses)))

    def format_table(self, rows: Mapping[str, Sequence[Result]]) -> str:
        """The number of results with each outcome, in a row for each key of `rows`."""
        columns = summary.count_outcomes(result for results in rows.values() for result in results)
        name_width = max(map(len, rows))
        lines = [" " * name_width + "".join(f"  {self.format_outcome(outcome)}" for outcome in columns)]
        for name, results in rows.items():
            counts = summary.count_outcomes(results)
            cells = "".join(f"  {counts.get(outcome, '.'):>{len(outcome.label)}}" for outcome in columns)
            lines.append(f"{name:<{name_width}}{cells}")
        return "\n".join(lines)

    def format_errata(self, errata: Sequence[Result]) -> str:
        """The numbered statements that `errata` change, if any has `affects`; otherwise their ids."""
        outcome = Outcome(Verdict.ERRATUM)
        if not (changes := summary.group_errata_by_change(errata)):
            ids = ", ".join(result.claim.id for result in errata)
            return wrap_prose(ids, self.width, f"{self.format_outcome(outcome)}: ", "  ")
        lines = [f"Statements that the {self.format_outcome(outcome, 'errata')} change:"]
        for change, claims in changes.items():
            ids = ", ".join(claim.id for claim in claims)
            lines.append(wrap_prose(f"{change} [{ids}]", self.width, "  - ", "    "))
        if other_count := len(errata) - sum(map(len, changes.values())):
            lines.append(
                f"The other {other_count} change none. `derive report -o errata.md` describes them all."
            )
        return "\n".join(lines)

    def format_summary(self, results: Sequence[Result], seconds: float, skipped_count: int = 0) -> str:
        """The counts of outcomes, of skipped displays and of mutants, and the elapsed `seconds`."""
        checks = [result for result in results if result.claim.kind != "show"]
        parts = [
            self.format_outcome(outcome, f"{count} {_pluralize_label(outcome, count)}")
            for outcome, count in summary.count_outcomes(checks).items()
        ]
        show_passes = [result.passed for result in results if result.claim.kind == "show"]
        if shown_count := show_passes.count(True):
            parts.append(f"{shown_count} shown")
        if failed_count := show_passes.count(False):
            parts.append(self.format_outcome(Outcome(Verdict.UNDECIDED), f"{failed_count} not shown"))
        parts += filter(None, [summary.format_skipped(skipped_count)])
        lines = [f"{', '.join(parts)} in {seconds:.1f} s"]
        if mutants := [result.mutants for result in checks if result.mutants]:
            caught, tried = sum(entry.caught for entry in mutants), sum(entry.tried for entry in mutants)
            true_count = sum(len(entry.still_true) for entry in mutants)
            suffix = f"; {true_count} more proved true" if true_count else ""
            lines.insert(0, f"{caught} of {tried} mutants caught{suffix}")
        return "\n".join(lines)

    def _format_keyword_line(self, keyword: str, formula: str) -> str:
        return wrap_formula(formula, self.width, f"  {keyword:<{_VERDICT_WIDTH}}  ", _ID_INDENT)

    def _format_mutants(self, result: Result) -> Iterator[str]:
        if result.mutants:
            for mutant in result.mutants.survivors:
                yield from self.format_formula_field("not caught", mutant)
            for mutant in result.mutants.still_true:
                yield from self.format_formula_field("still true", mutant)


def format_claim_list(claims: Sequence[Claim]) -> str:
    """A line for each of `claims`: its id, its kind unless that is "claim", its other ids and its reading."""
    id_width = max(len(claim.id) for claim in claims)
    lines = []
    for claim in claims:
        remarks = [claim.kind] * (claim.kind != "claim") + [f"also {', '.join(claim.also)}"] * bool(
            claim.also
        )
        remarks += [claim.reading] * bool(claim.reading) + [f"not read: {claim.unreadable}"] * bool(
            claim.unreadable
        )
        lines.append(f"  {claim.id:<{id_width}}  {'; '.join(remarks)}".rstrip())
    return "\n".join(lines)


def _annotate_verdict(result: Result) -> str:
    """The phrase that follows the id of a claim."""
    if result.verdict is Verdict.UNTESTED:
        return summary.get_reason(result) or result.claim.note
    if result.verdict is Verdict.EVIDENCE and not result.passed:
        return "fails: not accepted"
    remark = ""
    if result.verdict is Verdict.EVIDENCE:
        remark = summary.get_reason(result) or ("by numerics" if result.claim.accepts_evidence else "")
    return ", ".join(filter(None, [remark, summary.summarize_support(result)]))


def _pluralize_label(outcome: Outcome, count: int) -> str:
    return outcome.label.replace("erratum", "errata") if count > 1 else outcome.label
