"""Wrong versions of passing claims, which show that the verifier could have refuted them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from enum import Enum, auto
from functools import partial, singledispatch
from itertools import starmap
from typing import NamedTuple

import sympy
from sympy import Expr, Rational

from derive.claims import (
    Chain,
    Claim,
    Finding,
    Link,
    Mutants,
    OrderBound,
    Statement,
    Verdict,
    get_weakest_verdict,
)
from derive.claims.limit_statements import StaysBounded, TendsTo
from derive.expressions import Bracket, Expect, SiteSum
from derive.expressions.node import format_for_message
from derive.verify import tuning
from derive.verify.judge import judge_statement
from derive.verify.limit_verdicts import judge_boundedness, judge_limit
from derive.verify.links import Detail, judge_link
from derive.verify.mutation_constants import replace_averages
from derive.verify.mutation_limits import list_measured_limits, mutate_boundedness, mutate_limit

_NEGATED_RELATIONS = frozendict({"<=": ">=", ">=": "<=", "<": ">=", ">": "<="})
_TERM_FACTORS = (("coefficient changed", tuning.MUTANT_FACTOR), ("sign flipped", -1), ("term dropped", 0))


class Mutant(NamedTuple):
    description: str
    statement: Statement


class _Term(NamedTuple):
    """A term of an expression, with the function that rebuilds the expression around a replacement."""

    expression: Expr
    rebuild: Callable[[Expr], Expr]


class _Outcome(Enum):
    CAUGHT, SURVIVED, STILL_TRUE = auto(), auto(), auto()


def mutate(claim: Claim) -> Mutants:
    """Judge the mutants of `claim`, or of an erratum's correction."""
    target = claim.corrected or claim
    descriptions: dict[_Outcome, list[str]] = {outcome: [] for outcome in _Outcome}
    for number, statement in enumerate(target.statements, 1):
        prefix = f"statement {number}, " if len(target.statements) > 1 else ""
        for description, mutant in generate_mutants(statement, target):
            descriptions[_judge_mutant(mutant, statement, target)].append(prefix + description)
    caught, survivors, still_true = descriptions.values()
    return Mutants(len(caught) + len(survivors), len(caught), tuple(survivors), tuple(still_true))


def _judge_mutant(mutant: Statement, original: Statement, claim: Claim) -> _Outcome:
    """A mutant is caught if it is refuted. A limit is caught too if its measured trend fails to pass."""
    if isinstance(mutant, TendsTo | StaysBounded):
        finding = _judge_trend(mutant, claim)
        if finding.verdict.fails:
            return _Outcome.CAUGHT if finding.measurements else _Outcome.SURVIVED
        is_unchanged = isinstance(mutant, TendsTo) and (
            list_measured_limits(finding) == list_measured_limits(_judge_trend(original, claim))
            and mutant.limit != getattr(original, "limit", None)
        )
        return _Outcome.STILL_TRUE if is_unchanged else _Outcome.SURVIVED
    verdict = get_weakest_verdict([each.verdict for each in judge_statement(mutant, claim, Detail.VERDICT)])
    outcomes = {Verdict.REFUTED: _Outcome.CAUGHT, Verdict.PROVED: _Outcome.STILL_TRUE}
    return outcomes.get(verdict, _Outcome.SURVIVED)


def _judge_trend(statement: Statement, claim: Claim) -> Finding:
    assert isinstance(statement, TendsTo | StaysBounded)
    if isinstance(statement, TendsTo):
        return judge_limit(statement, claim)
    return judge_boundedness(statement, claim)


@singledispatch
def generate_mutants(statement: Statement, claim: Claim) -> Iterator[Mutant]:
    """The wrong versions of `statement`. A kind of statement that has any registers here."""
    return iter(())


@generate_mutants.register
def _mutate_chain(statement: Chain, claim: Claim) -> Iterator[Mutant]:
    for number, link in enumerate(statement.links, 1):
        changes = _mutate_equality(link) if link.relation == "=" else _mutate_inequality(link, claim)
        for description, (left, relation, right) in changes:
            yield Mutant(f"link {number}: {description}", Chain((left, right), (relation,)))


@generate_mutants.register
def _mutate_tends_to(statement: TendsTo, claim: Claim) -> Iterator[Mutant]:
    return starmap(Mutant, mutate_limit(statement, judge_limit(statement, claim)))


@generate_mutants.register
def _mutate_stays_bounded(statement: StaysBounded, claim: Claim) -> Iterator[Mutant]:
    return starmap(Mutant, mutate_boundedness(statement))


@generate_mutants.register
def _mutate_order_bound(statement: OrderBound, claim: Claim) -> Iterator[Mutant]:
    growth = sympy.Mul(
        *(variable if variable.is_integer else 1 / variable for variable in statement.variables)
    )
    term = abs(statement.scale) * growth * (-1 if statement.relation == ">=" else 1)
    yield Mutant("a term of larger order added", replace(statement, left=statement.left + term))


def _mutate_equality(link: Link) -> Iterator[tuple[str, Link]]:
    """Each kind of change, on terms spread from the outermost to the innermost."""
    fixed, changed = (
        (link.right, link.left) if link.right.is_number and not link.left.is_number else link[::2]
    )
    terms = [*([] if changed.is_Add else [_Term(changed, sympy.S)]), *_generate_terms(changed, sympy.S)]
    for index, (description, factor) in enumerate(_TERM_FACTORS):
        term, rebuild = terms[index * (len(terms) - 1) // (len(_TERM_FACTORS) - 1)]
        yield f"{description} in {format_for_message(term)}", Link(fixed, "=", rebuild(factor * term))
    if link.left == 0 or link.right == 0:
        yield "a constant added", Link(fixed + tuning.MUTANT_OFFSET, "=", changed)


def _generate_terms(expression: Expr, rebuild: Callable[[Expr], Expr]) -> Iterator[_Term]:
    """Each term of each sum in `expression`. `rebuild` puts a replacement of `expression` in the whole."""

    def replace_argument(index: int, replacement: Expr) -> Expr:
        return rebuild(expression.func(*expression.args[:index], replacement, *expression.args[index + 1 :]))

    is_polynomial_power = expression.is_Pow and expression.exp.is_Integer and expression.exp > 0
    if expression.is_Add or expression.is_Mul:
        arguments = expression.args
    elif is_polynomial_power or isinstance(
        expression, Expect | Bracket | SiteSum
    ):  # a changed root may be undefined
        arguments = expression.args[:1]
    else:
        return
    for index, argument in enumerate(arguments):
        if expression.is_Add:
            yield _Term(argument, partial(replace_argument, index))
        yield from _generate_terms(argument, partial(replace_argument, index))


def _mutate_inequality(link: Link, claim: Claim) -> Iterator[tuple[str, Link]]:
    yield "inequality reversed", link._replace(relation=_NEGATED_RELATIONS[link.relation])
    slack = Rational(judge_link(link, claim, Detail.REASONS).slack or 0)
    margin = slack * tuning.MUTANT_FACTOR + tuning.MUTANT_MARGIN
    # The offset matters where the sides touch at 0 = 0.
    shift = margin * (abs(link.left) + abs(link.right)) + (tuning.MUTANT_OFFSET if slack == 0 else 0)
    yield (
        "tightened past its slack",
        link._replace(right=link.right + (shift if ">" in link.relation else -shift)),
    )
    yield from _mutate_subject(link)


def _mutate_subject(link: Link) -> Iterator[tuple[str, Link]]:
    """A bound that survives this says no more about its averages than their range does."""
    smaller, larger = (link.right, link.left) if ">" in link.relation else (link.left, link.right)
    ceiling, floor = replace_averages(smaller), replace_averages(larger, sympy.S.Zero)
    if ceiling not in (smaller, larger):
        yield f"subject replaced by the constant {format_for_message(ceiling)}", Link(ceiling, "<=", larger)
    elif floor not in (smaller, larger) and floor.is_finite is not False and not floor.has(sympy.nan):
        yield f"subject replaced by the constant {format_for_message(floor)}", Link(smaller, "<=", floor)
