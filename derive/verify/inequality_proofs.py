"""Runs the prover on an inequality, and turns its checked proof into a finding."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from sympy import Basic, Expr, Symbol, Tuple

from derive.calculus.certificates.checker import CheckedStep, make_goal
from derive.calculus.certificates.goals import (
    Certificate,
    Goal,
    Inequality,
    Lemma,
    list_range_bounds,
    to_inequalities,
)
from derive.calculus.certificates.terms import list_size_conditions
from derive.calculus.domain import analyze_domain
from derive.calculus.prover import explanation
from derive.calculus.prover.strategy import prove_goal
from derive.claims import Chain, Claim, Finding, Link
from derive.errors import Unsupported
from derive.expressions import Index, get_bounds
from derive.expressions.node import format_for_message
from derive.verify import tuning
from derive.verify.goal_screening import is_goal_violated
from derive.verify.hypotheses import list_hypotheses
from derive.verify.instance_space import InstanceSpace


class ProverOptions(NamedTuple):
    """The proved `lemmas` that a proof may use, the steps that the search may take, and its `hints`."""

    lemmas: tuple[Lemma, ...] = ()
    max_steps: int = tuning.PROVER_STEPS
    hints: tuple[str, ...] = ()


def _may_be_empty(symbol: Symbol) -> bool:
    """Whether the range of `symbol` depends on other symbols in a way that may leave it empty."""
    if isinstance(symbol, Index):
        return not symbol.size.is_positive
    lower, upper = get_bounds(symbol)
    return not (upper - lower).is_extended_positive


def _iterate_lemmas(claim: Claim) -> Iterator[Lemma]:
    for left, relation, right in (link for s in claim.statements if isinstance(s, Chain) for link in s.links):
        domain = analyze_domain((left, right), claim.given, claim.domain_conditions)
        with suppress(Unsupported):
            # A symbol that cancels in the difference may still have had a non-empty range.
            cancelled = sorted(Tuple(left, right).free_symbols - (left - right).free_symbols, key=str)
            ranges = (bound for s in cancelled if _may_be_empty(s) for bound in list_range_bounds(s))
            conditions = *to_inequalities((*claim.given, *domain.size_conditions)), *ranges
            conditions += tuple(list_size_conditions(Tuple(left, right)))
            for sign in (1, -1) if relation == "=" else (1,) if ">" in relation else (-1,):
                yield Lemma(claim.id, Inequality(sign * (left - right), "=" not in relation), conditions)


def build_prover_options(claim: Claim, proved_lemmas: Iterable[Claim]) -> ProverOptions:
    """A claim that accepts evidence gets a short search; one that names an inequality, a long one."""
    is_short = claim.accepts_evidence and not claim.named_inequalities
    lemmas = tuple(lemma for proved in proved_lemmas for lemma in _iterate_lemmas(proved))
    max_steps = tuning.SHORT_PROVER_STEPS if is_short else tuning.PROVER_STEPS
    return ProverOptions(lemmas, max_steps * (2 if claim.named_inequalities else 1), claim.named_inequalities)


def build_goal(link: Link, given: Iterable[Basic], options: ProverOptions) -> Goal:
    """The larger side of `link` minus the smaller. Its sides must be defined wherever `given` holds."""
    larger, smaller = (link.left, link.right) if ">" in link.relation else (link.right, link.left)
    return make_goal(larger, smaller, "=" not in link.relation, given, options.lemmas)


def find_proof(goal: Goal, options: ProverOptions, plan: Certificate | None = None) -> CheckedStep | None:
    with suppress(Unsupported):
        return prove_goal(goal, is_goal_violated, plan, options.max_steps, options.hints)
    return None


def describe_gap(link: Link) -> str:
    return "left minus right" if ">" in link.relation else "right minus left"


def attach_proof(finding: Finding, proof: CheckedStep, subject: str, space: InstanceSpace) -> Finding:
    """`finding` with the lines, rules, lemmas and hypotheses of `proof` after any that it has."""

    def merge[T](first: tuple[T, ...], second: tuple[T, ...]) -> tuple[T, ...]:
        return tuple(dict.fromkeys([*first, *second]))

    return replace(
        finding,
        rules=merge(finding.rules, explanation.list_rule_names(proof)),
        hypotheses=merge(finding.hypotheses, list_hypotheses(space, explanation.list_assumptions(proof))),
        lemmas=merge(finding.lemmas, explanation.list_lemma_ids(proof)),
        proof=(*finding.proof, *explanation.explain_proof(proof, subject)),
    )


def explain_missing_proof(goal: Goal, subject: str) -> tuple[str, ...]:
    """A hint that names the terms of `goal` which keep it from being evidently non-negative."""
    terms: list[Expr] = explanation.list_unsigned_terms(goal)
    listed = "; ".join(map(format_for_message, terms))
    return (
        (f"No proof was found. In {subject}, no known sign or bound accounts for {listed}.",) if terms else ()
    )
