"""The facts about results that every output format reports."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from sympy import Expr

from derive.claims import Claim, Finding, Result, Verdict
from derive.expressions import SeriesForm, get_derived_form

ACCEPTANCE_HINT = 'to accept this evidence, end the check with `by numerics`; in Python, pass by="numerics"'
DISPLAY_ACCEPTANCE_HINT = "before a display, that is `% derive: next by numerics`"
_VERDICT_ORDER = (
    Verdict.PROVED, Verdict.CHECKED, Verdict.EVIDENCE, Verdict.ERRATUM, Verdict.DEFINED, Verdict.UNTESTED,
    Verdict.UNDECIDED, Verdict.REFUTED,
)  # fmt: skip


class Outcome(NamedTuple):
    """A verdict, and whether the claim fails only because its author has not accepted evidence."""

    verdict: Verdict
    is_unaccepted: bool = False

    @property
    def label(self) -> str:
        return f"{self.verdict} (not accepted)" if self.is_unaccepted else str(self.verdict)


def get_outcome(result: Result) -> Outcome:
    """The outcome under which `result` is counted."""
    return Outcome(result.verdict, not result.passed and not result.effective_verdict.fails)


def count_outcomes(results: Iterable[Result]) -> dict[Outcome, int]:
    """The number of `results` with each outcome that occurs, in display order."""
    counts = Counter(map(get_outcome, results))
    order = sorted(counts, key=lambda outcome: (outcome.is_unaccepted, _VERDICT_ORDER.index(outcome.verdict)))
    return {outcome: counts[outcome] for outcome in order}


def get_effective_findings(result: Result) -> tuple[Finding, ...]:
    """The findings of the correction of an erratum; otherwise those of `result`."""
    return (result.corrected or result).findings


def collect_rules(result: Result) -> list[str]:
    """The distinct rules of the effective findings."""
    return list(dict.fromkeys(rule for finding in get_effective_findings(result) for rule in finding.rules))


def collect_hypotheses(result: Result) -> list[str]:
    """The distinct hypotheses of the effective findings."""
    findings = get_effective_findings(result)
    return list(dict.fromkeys(hypothesis for finding in findings for hypothesis in finding.hypotheses))


def collect_lemma_ids(result: Result) -> list[str]:
    """The ids of the direct lemmas of `result`: those after `by`, and those that its proofs used."""
    declared = (lemma.id for lemma in (result.claim.corrected or result.claim).lemmas)
    used = (lemma_id for finding in get_effective_findings(result) for lemma_id in finding.lemmas)
    return list(dict.fromkeys([*declared, *used]))


def list_hints(result: Result, finding: Finding) -> list[str]:
    """The hints of `finding`, and how to accept it if it is unaccepted evidence whose reason omits that."""
    is_unaccepted = finding.needs_acceptance and not result.claim.accepts_evidence
    if is_unaccepted and result.claim.link_places:
        return [*finding.hints, DISPLAY_ACCEPTANCE_HINT]
    return [
        *finding.hints,
        *([ACCEPTANCE_HINT] if is_unaccepted and "by numerics" not in finding.reason else []),
    ]


def get_link_place(result: Result, finding: Finding) -> str:
    """The file and line of the row that holds the relation of `finding`; empty outside a display."""
    places = result.claim.link_places
    return places[result.findings.index(finding)] if len(places) == len(result.findings) else ""


def format_derived(result: Result, format_term: Callable[[Expr], str]) -> str | None:
    """What a `show` derived; a series in ascending powers, then its remainder. None if it derived nothing."""
    if result.derived is None:
        return None
    if not isinstance(form := get_derived_form(result.claim.objects[0]), SeriesForm):
        return format_term(result.derived)
    first, *others = map(format_term, [*form.split_by_powers(result.derived), form.remainder])
    return first + "".join(f" - {term[1:].lstrip()}" if term[0] == "-" else f" + {term}" for term in others)


def get_min_slack(result: Result) -> str | None:
    """The smallest relative slack that a search found in the effective findings."""
    slacks = (finding.slack for finding in get_effective_findings(result) if finding.slack is not None)
    return min(slacks, key=float, default=None)


def format_skipped(skipped_count: int) -> str:
    """The number of displays that manuscripts leave out; empty if there are none."""
    return f"{skipped_count} skipped" if skipped_count else ""


def get_reason(result: Result) -> str:
    """The reason of `result`, or else that of its failing link."""
    return result.reason or (result.broken.reason if result.broken else "")


def summarize_support(result: Result) -> str:
    """The verdict of a correction and, if `result` passes, its digits, slack and mutants, as one phrase."""
    parts = [f"correction {get_outcome(result.corrected).label}"] if result.corrected else []
    if result.passed:
        parts += [f"{result.digits} digits"] if result.digits is not None else []
        parts += [f"least slack {slack}"] if (slack := get_min_slack(result)) else []
        if result.mutants and result.mutants.tried:
            parts.append(f"{result.mutants.caught} of {result.mutants.tried} mutants caught")
    return ", ".join(parts)


def group_errata_by_change(results: Iterable[Result]) -> dict[str, list[Claim]]:
    """The errata among `results` by their `affects` sentence, with changes to theorems first."""
    changes: dict[str, list[Claim]] = {}
    for result in results:
        if result.verdict is Verdict.ERRATUM and result.claim.affects:
            changes.setdefault(result.claim.affects, []).append(result.claim)
    return dict(sorted(changes.items(), key=lambda change: not change[0].startswith("Theorem")))
