"""From a claim to its result."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import singledispatch
from typing import Literal

from cachetools import LRUCache

from derive.calculus import NormalForm
from derive.calculus.domain import analyze_domain
from derive.claims import (
    Chain,
    Claim,
    Finding,
    Link,
    OrderBound,
    Result,
    Statement,
    Verdict,
    get_weakest_verdict,
)
from derive.claims.limit_statements import StaysBounded, TendsTo
from derive.errors import Unsupported
from derive.verify.comparator import NumericComparator
from derive.verify.cross_check import cross_check_equality
from derive.verify.hypotheses import apply_domain_report, list_hypotheses
from derive.verify.inequality_proofs import ProverOptions, build_prover_options
from derive.verify.limit_verdicts import judge_boundedness, judge_limit
from derive.verify.links import Detail, judge_link
from derive.verify.order_bounds import judge_order_bound, prove_limit
from derive.verify.step_checks import build_show_traces

# Results of this process, for the claims that later serve as lemmas. A claim itself is always judged anew.
_lemma_cache = LRUCache[Claim, Result](maxsize=1024)
_ACCEPTANCE_HINT = 'That is no proof: to accept it, add `by numerics` (in Python, by="numerics")'


@singledispatch
def judge_statement(
    statement: Statement, claim: Claim, detail: Detail, options: ProverOptions | None = None
) -> list[Finding]:
    """The findings on `statement`. Each kind of statement registers here."""
    return [Finding(Verdict.UNDECIDED, statement.display(), f"{type(statement).__name__} has no judge")]


@judge_statement.register
def _judge_chain(
    statement: Chain, claim: Claim, detail: Detail, options: ProverOptions | None = None
) -> list[Finding]:
    return [judge_link(link, claim, detail, options) for link in statement.links]


@judge_statement.register
def _judge_tends_to(
    statement: TendsTo, claim: Claim, detail: Detail, options: ProverOptions | None = None
) -> list[Finding]:
    return [prove_limit(statement, claim, judge_limit(statement, claim), options or ProverOptions())]


@judge_statement.register
def _judge_order_bound(
    statement: OrderBound, claim: Claim, detail: Detail, options: ProverOptions | None = None
) -> list[Finding]:
    return [judge_order_bound(statement, claim, options or ProverOptions())]


@judge_statement.register
def _judge_stays_bounded(
    statement: StaysBounded, claim: Claim, detail: Detail, options: ProverOptions | None = None
) -> list[Finding]:
    return [judge_boundedness(statement, claim)]


def check(claim: Claim, steps: bool | Literal["long"] = False) -> Result:
    """Judge `claim`. With `steps`, each finding carries its derivation, every line of which was evaluated.

    `steps="long"` gives every step that the calculus took on each side, in place of one chain.
    """
    start = time.perf_counter()
    detail = Detail.LONG_STEPS if steps == "long" else Detail.STEPS if steps else Detail.REASONS
    match claim.kind:
        case _ if claim.unreadable:
            result = Result(claim, Verdict.UNDECIDED, reason=claim.unreadable)
        case "definition":
            result = Result(claim, Verdict.DEFINED)
        case "untested":
            result = Result(claim, Verdict.UNTESTED, reason=claim.note)
        case "show":
            result = _judge_show(claim, detail)
        case "erratum":
            result = _judge_erratum(claim, detail)
        case _:
            result = _judge_claim(claim, detail)
    return replace(result, seconds=time.perf_counter() - start)


def _judge_claim(claim: Claim, detail: Detail) -> Result:
    lemma_results: dict[Claim, Result] = {}
    for lemma in claim.list_dependencies():
        lemma_results[lemma] = _lemma_cache[lemma] = _lemma_cache.get(lemma) or (
            _judge_statements(lemma, Detail.VERDICT, lemma_results) if lemma.statements else check(lemma)
        )
    result = _judge_statements(claim, detail, lemma_results)
    _lemma_cache[claim] = replace(
        result, findings=tuple(replace(each, traces=()) for each in result.findings)
    )
    return result


def _judge_statements(claim: Claim, detail: Detail, lemma_results: Mapping[Claim, Result]) -> Result:
    lemmas = [lemma_results[lemma] for lemma in claim.lemmas if lemma.kind != "definition"]
    options = build_prover_options(
        claim, (lemma.claim for lemma in lemmas if lemma.verdict is Verdict.PROVED)
    )
    unproved = sorted(
        (lemma for lemma in lemmas if lemma.verdict is not Verdict.PROVED), key=lambda lemma: lemma.passed
    )
    findings = []
    for statement in claim.statements:
        for finding in judge_statement(statement, claim, detail, options):
            finding = _inherit_hypotheses(finding, lemmas)
            finding = _apply_lemma(finding, statement, unproved[0]) if unproved else finding
            needs_hint = finding.needs_acceptance and not claim.accepts_evidence
            findings.append(
                replace(finding, reason=f"{finding.reason}. {_ACCEPTANCE_HINT}") if needs_hint else finding
            )
    result = Result(claim, get_weakest_verdict([finding.verdict for finding in findings]), tuple(findings))
    return replace(result, reason=result.broken.reason) if result.broken else result


def _inherit_hypotheses(finding: Finding, lemmas: Sequence[Result]) -> Finding:
    """A proof assumes what the lemmas that it uses assume, except their `given`, which it has shown."""
    inherited = (
        hypothesis
        for lemma in lemmas
        if lemma.claim.id in finding.lemmas
        for own in lemma.findings
        for hypothesis in own.hypotheses
        if hypothesis not in map(str, lemma.claim.given)
    )
    return replace(finding, hypotheses=tuple(dict.fromkeys([*finding.hypotheses, *inherited])))


def _apply_lemma(finding: Finding, statement: Statement, lemma: Result) -> Finding:
    """A finding is proved only if all that it rests on is, and passes only if all of that does."""
    reason = f"it rests on {lemma.claim.id}, which is {lemma.verdict}"
    if finding.verdict.fails:
        return finding
    if not lemma.passed:
        return Finding(Verdict.UNDECIDED, finding.parts, f"{reason} and does not pass")
    if finding.verdict is not Verdict.PROVED:
        return finding
    return replace(
        finding, verdict=Verdict.EVIDENCE, reason=reason, needs_acceptance=not isinstance(statement, TendsTo)
    )


def _judge_erratum(claim: Claim, detail: Detail) -> Result:
    assert claim.corrected is not None
    printed, corrected = _judge_claim(claim, detail), _judge_claim(claim.corrected, detail)
    if printed.verdict is not Verdict.REFUTED:
        reason = f"listed as an erratum, but the printed form is {printed.verdict}, not refuted"
        reason += f" ({printed.reason})" if printed.verdict is Verdict.UNDECIDED else ""
        return replace(printed, verdict=Verdict.UNDECIDED, reason=reason, corrected=corrected)
    if corrected.verdict.fails:
        return replace(printed, reason=f"the correction is {corrected.verdict} too", corrected=corrected)
    reason = printed.reason if corrected.passed else f"the correction is only evidence: {corrected.reason}"
    return replace(printed, verdict=Verdict.ERRATUM, reason=reason, corrected=corrected)


def _judge_show(claim: Claim, detail: Detail) -> Result:
    """Derive the normal form, and cross-check that it equals the expression."""
    [expression] = claim.objects
    domain = analyze_domain((expression,), claim.given, claim.domain_conditions)
    try:
        normal_form = NormalForm(expression)
        derived = normal_form.to_completed_expression(claim.abbreviations)
    except Unsupported as error:
        return Result(claim, Verdict.UNDECIDED, reason=domain.reason or f"outside the calculus: {error}")
    link = Link(expression, "=", derived)
    try:
        comparator = NumericComparator([expression, derived], (*claim.given, *domain.size_conditions))
        finding = replace(
            cross_check_equality(link, comparator),
            rules=normal_form.rule_names,
            hypotheses=list_hypotheses(comparator.space, normal_form.assumptions),
        )
        if detail >= Detail.STEPS:
            is_long = detail is Detail.LONG_STEPS
            traces = build_show_traces(comparator, normal_form, finding, claim.abbreviations, is_long)
            finding = replace(finding, traces=traces)
    except Unsupported as error:
        finding = Finding(Verdict.UNDECIDED, link, f"derived, but not cross-checked: {error}")
    is_contradicted = finding.witness is not None
    finding = apply_domain_report(finding, domain)
    return Result(
        claim, finding.verdict, (finding,), finding.reason, derived=None if is_contradicted else derived
    )
