"""Judges one link of a chain: its domain, then a proof or a numerical verdict, then the explanation."""

from contextlib import suppress
from dataclasses import replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import sympy
from cachetools import LRUCache
from sympy import Basic, Expr

from derive.calculus import Comparison
from derive.calculus.certificates.goals import Goal
from derive.calculus.domain import DomainReport, analyze_domain
from derive.claims import Claim, DomainCondition, Finding, Link, Verdict
from derive.errors import Unsupported
from derive.expressions import Index
from derive.verify import tuning
from derive.verify.comparator import NumericComparator
from derive.verify.counterexample_search import Inequality, run_full_search, run_short_search
from derive.verify.cross_check import cross_check_equality, cross_check_inequality
from derive.verify.equalities import compare_numerically
from derive.verify.excluded_sizes import refute_at_excluded_sizes
from derive.verify.hints import build_hints
from derive.verify.hypotheses import apply_domain_report, list_hypotheses
from derive.verify.inequalities import judge_search_result
from derive.verify.inequality_proofs import (
    ProverOptions,
    attach_proof,
    build_goal,
    build_prover_options,
    describe_gap,
    explain_missing_proof,
    find_proof,
)
from derive.verify.step_checks import build_link_traces


class Detail(IntEnum):
    """How much a finding explains."""

    VERDICT = 0
    REASONS = 1  # the residual and hints too
    STEPS = 2  # the derivation too, as one chain
    LONG_STEPS = 3  # every step that the calculus took


class LinkContext(NamedTuple):
    """The parts of a claim that the finding on one of its links depends on."""

    given: tuple[Basic, ...]
    domain_conditions: tuple[DomainCondition, ...]
    abbreviations: tuple[Expr, ...]
    prover_options: ProverOptions


# Papers repeat links, a claim needs the verdicts of its lemmas, and mutation needs the slack again.
_FINDINGS = LRUCache[tuple[Link, LinkContext], Finding](4096)


class _SymbolicResult(NamedTuple):
    comparison: Comparison | None
    unsupported_reason: str = ""


class _LinkAnalysis:
    """One link, with the analyses of it. Each runs when first needed: most inequalities need no calculus."""

    def __init__(self, link: Link, context: LinkContext) -> None:
        self.link, self.context = link, context

    @cached_property
    def domain(self) -> DomainReport:
        return analyze_domain(
            (self.link.left, self.link.right), self.context.given, self.context.domain_conditions
        )

    @cached_property
    def comparator(self) -> NumericComparator:
        given = (*self.context.given, *self.domain.size_conditions)
        return NumericComparator([self.link.left, self.link.right], given)

    @cached_property
    def symbolic(self) -> _SymbolicResult:
        try:
            return _SymbolicResult(self.compare_sides(self.link))
        except (Unsupported, RecursionError) as error:
            return _SymbolicResult(None, f"outside the calculus: {error}")

    @cached_property
    def goal(self) -> Goal | None:
        """The inequality for the prover, if its sides are defined and its conditions are inequalities."""
        with suppress(Unsupported):
            if self.domain.is_defined:
                return build_goal(
                    self.link,
                    (*self.context.given, *self.domain.size_conditions),
                    self.context.prover_options,
                )
        return None

    def compare_sides(self, link: Link) -> Comparison:
        orders = [condition for condition in self.context.given if isinstance(condition, sympy.Lt | sympy.Gt)]
        pairs = [(c.lts, c.gts) for c in orders if isinstance(c.lts, Index) and isinstance(c.gts, Index)]
        return Comparison(link.left, link.right, pairs, self.context.given)


def judge_link(link: Link, claim: Claim, detail: Detail, options: ProverOptions | None = None) -> Finding:
    context = LinkContext(
        claim.given, claim.domain_conditions, claim.abbreviations, options or build_prover_options(claim, ())
    )
    analysis = _LinkAnalysis(link, context)
    if (finding := _FINDINGS.get((link, context))) is None:
        finding = _FINDINGS[link, context] = _decide_link(analysis)
    with suppress(Unsupported, RecursionError):
        finding = _explain_finding(finding, analysis, detail)
    return apply_domain_report(finding, analysis.domain)


def clear_caches() -> None:
    """Forget the findings of this process, so that each link is judged again."""
    _FINDINGS.clear()


def _decide_link(analysis: _LinkAnalysis) -> Finding:
    link = analysis.link
    try:
        finding = _judge_equality(analysis) if link.relation == "=" else _judge_inequality(analysis)
        if finding.verdict.fails:
            return finding
        return (
            refute_at_excluded_sizes(link, analysis.context.given, analysis.domain.size_conditions) or finding
        )
    except Unsupported as error:
        return Finding(Verdict.UNDECIDED, link, f"it cannot be computed: {error}")
    except RecursionError:
        return Finding(Verdict.UNDECIDED, link, "it cannot be computed: it is nested too deeply")


def _judge_equality(analysis: _LinkAnalysis) -> Finding:
    link, comparator, (comparison, unsupported_reason) = analysis.link, analysis.comparator, analysis.symbolic
    is_analytic = analysis.domain.is_analytic
    # On a long residual the closing rules are slow to fail, so a witness is sought first.
    is_long = comparison is not None and len(comparison.difference.terms) > tuning.LONG_RESIDUAL_TERMS
    finding = compare_numerically(link, comparator, comparison, is_analytic) if is_long else None
    if not (finding and finding.witness) and (proved := _judge_by_equality_proof(analysis)):
        return proved
    finding = finding or compare_numerically(link, comparator, comparison, is_analytic)
    return replace(finding, reason="; ".join(filter(None, [finding.reason, unsupported_reason])))


def _judge_inequality(analysis: _LinkAnalysis) -> Finding:
    # With a size, the normal form may be a closed form, which the search can follow to any size.
    comparison = analysis.symbolic.comparison if analysis.comparator.space.sizes else None
    if comparison and not comparison.difference and (proved := _judge_by_equality_proof(analysis)):
        return proved
    inequality = Inequality(analysis.link, analysis.comparator)
    if finding := _judge_by_inequality_proof(analysis, inequality):
        return finding
    result = run_full_search(inequality, comparison)
    # The closing rules are slow to fail, so they are tried only if the sides never differ.
    if not (result.witness or result.has_distinct_sides) and (proved := _judge_by_equality_proof(analysis)):
        return proved
    return judge_search_result(inequality, result)


def _judge_by_inequality_proof(analysis: _LinkAnalysis, inequality: Inequality) -> Finding | None:
    """The short search cross-checks a proof. It precedes a long proof search, to spare that false claims."""
    if analysis.goal is None:
        return None
    options = analysis.context.prover_options
    result = run_short_search(inequality) if options.max_steps > tuning.SHORT_PROVER_STEPS else None
    if (result and result.witness) or (proof := find_proof(analysis.goal, options)) is None:
        return None
    finding = cross_check_inequality(inequality, result or run_short_search(inequality))
    return attach_proof(finding, proof, describe_gap(analysis.link), analysis.comparator.space)


def _judge_by_equality_proof(analysis: _LinkAnalysis) -> Finding | None:
    """The finding if the calculus shows the sides to be equal, which refutes a strict inequality."""
    link, comparison = analysis.link, analysis.symbolic.comparison
    if comparison is None or (proof := comparison.proof) is None:
        return None
    if not analysis.domain.is_defined:
        return Finding(Verdict.UNDECIDED, link, analysis.domain.reason)
    finding = cross_check_equality(link, analysis.comparator, comparison.max_size_degree)
    if finding.verdict is Verdict.PROVED and "=" not in link.relation:
        return Finding(Verdict.REFUTED, link, "the two sides are equal", witness=finding.measurements[0])
    hypotheses = list_hypotheses(analysis.comparator.space, proof.assumptions)
    return replace(finding, rules=proof.rule_names, hypotheses=hypotheses)


def _explain_finding(finding: Finding, analysis: _LinkAnalysis, detail: Detail) -> Finding:
    """Add the residual and hints to a failing finding, and the derivation if `detail` asks for it."""
    if (
        detail is not Detail.VERDICT
        and finding.needs_acceptance
        and analysis.link.relation != "="
        and analysis.goal
    ):
        finding = replace(finding, hints=explain_missing_proof(analysis.goal, describe_gap(analysis.link)))
    if detail is Detail.VERDICT or not (finding.verdict.fails or detail >= Detail.STEPS):
        return finding
    if (comparison := analysis.symbolic.comparison) is None:
        return finding
    link, comparator = analysis.link, analysis.comparator
    shows_residual = finding.verdict.fails or link.relation == "="
    if shows_residual and comparison.difference and finding.verdict is not Verdict.PROVED:
        with suppress(Unsupported):
            finding = replace(finding, residual=comparison.get_residual(analysis.context.abbreviations))
    if finding.verdict is Verdict.REFUTED and link.relation == "=":
        finding = replace(finding, hints=build_hints(link, comparator.space, analysis.compare_sides))
    if detail >= Detail.STEPS:
        is_long = detail is Detail.LONG_STEPS
        traces = build_link_traces(comparator, comparison, finding, analysis.context.abbreviations, is_long)
        finding = replace(finding, traces=traces)
    return finding
