"""The proof kernel: the only code that constructs a `Reduction` or a `Proof`. Trusted.

A caller chooses which rules to try and in which order. The kernel looks each rule up in the registry, applies
it, and tests the result for zero, so a wrong choice can only lose a proof.
"""

from collections.abc import Iterable, Sequence
from dataclasses import InitVar, dataclass
from typing import NamedTuple, final

from sympy import Basic, Expr, Tuple

from derive.calculus.ir.hypotheses import restrict_to_hypotheses
from derive.calculus.ir.lowering import Lowering
from derive.calculus.ir.polynomial import Poly
from derive.calculus.ir.rewriting import iterate_rewrites
from derive.calculus.ir.vertices import ORDERED
from derive.calculus.rules import registry
from derive.calculus.rules.rule_types import Assumption, RewriteRule, Rule, SubgoalRule, ZeroTestRule
from derive.errors import Unsupported
from derive.expressions import Index

_KERNEL_KEY = object()

type Tactic = tuple[RewriteRule, ...] | SubgoalRule | ZeroTestRule


class Strategy(NamedTuple):
    """`tactics` are tried in order on a residual; a tuple of rewrite rules replaces it for the later ones.

    Subgoals are first reduced by `normalizing_rules`, and are nested at most `max_depth` deep.
    """

    normalizing_rules: tuple[RewriteRule, ...]
    tactics: tuple[Tactic, ...]
    max_depth: int


class RuleApplication(NamedTuple):
    """`rule` rewrote the previous polynomial to `poly`. `detail` names the variable or replica involved."""

    rule: RewriteRule
    detail: str
    poly: Poly


@dataclass(frozen=True, eq=False)
class Theorem:
    """A statement that follows from `rules`, which are listed once each, in order of first use."""

    key: InitVar[object]
    rules: tuple[Rule, ...]

    def __post_init__(self, key: object) -> None:
        if key is not _KERNEL_KEY:
            raise TypeError(f"a {type(self).__name__} can only be constructed by {__name__}")

    @property
    def rule_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(rule.name for rule in self.rules))

    @property
    def assumptions(self) -> tuple[str, ...]:
        required = {assumption for rule in self.rules for assumption in rule.assumptions}
        return tuple(assumption.value for assumption in Assumption if assumption in required)


@final
@dataclass(frozen=True, eq=False)
class Reduction(Theorem):
    """`source` equals `poly`, by `steps`. `lowering` is None if `source` is a polynomial."""

    source: Expr | Poly
    lowering: Lowering | None
    steps: tuple[RuleApplication, ...]
    poly: Poly


@final
@dataclass(frozen=True, eq=False)
class Proof(Theorem):
    """`left` equals `right` wherever both are defined, `given` holds, and each pair in `increasing` does."""

    left: Expr | Poly
    right: Expr | Poly
    increasing: tuple[tuple[Index, Index], ...]
    given: tuple[Basic, ...] = ()


def reduce_expression(
    expr: Expr, rules: Sequence[RewriteRule], lowering: Lowering | None = None
) -> Reduction:
    """Lower `expr`, and apply the first applicable one of `rules` until none applies.

    Expressions that will be compared need one `lowering`, made from all of them.
    """
    lowering = lowering or Lowering.of(expr)
    lowering_rules = [rule for rule in registry.list_lowering_rules() if rule.is_used_by(expr)]
    return _reduce(expr, lowering, lowering(expr), rules, lowering_rules)


def reduce_polynomial(poly: Poly, rules: Sequence[RewriteRule]) -> Reduction:
    """Apply the first applicable one of `rules` to `poly` until none applies."""
    return _reduce(poly, None, poly, rules, [])


def prove_equality(
    left: Reduction,
    right: Reduction,
    strategy: Strategy,
    increasing: Iterable[tuple[Index, Index]] = (),
    given: Sequence[Basic] = (),
) -> Proof | None:
    """Prove `left.source` = `right.source`, or return None if `strategy` does not close the residual."""
    if not (isinstance(left, Reduction) and isinstance(right, Reduction)):
        raise TypeError("left and right must be results of reduce_expression or reduce_polynomial")
    if left.lowering and right.lowering and left.lowering.shapes != right.lowering.shapes:
        raise ValueError(f"the sides of {Tuple(left.source, right.source)} need one common lowering")
    pairs, residual = tuple(increasing), left.poly - right.poly
    for pair in pairs:
        residual = residual * Poly.factor(ORDERED, *map(Lowering.site, pair))
    residual = restrict_to_hypotheses(residual.reduce(), given)
    closing_rules = _close_residual(residual.reduce(), strategy, strategy.max_depth)
    if closing_rules is None:
        return None
    rules = _list_distinct_rules([*left.rules, *right.rules, *closing_rules])
    return Proof(_KERNEL_KEY, rules, left.source, right.source, pairs, tuple(given))


def _reduce(
    source: Expr | Poly,
    lowering: Lowering | None,
    poly: Poly,
    rules: Sequence[RewriteRule],
    lowering_rules: Sequence[Rule],
) -> Reduction:
    registered = [registry.get_registered(rule) for rule in rules]
    steps = tuple(
        RuleApplication(registered[index], rewrite.detail, rewrite.result)
        for index, rewrite in iterate_rewrites(poly, [rule.rewriter for rule in registered])
    )
    used_rules = _list_distinct_rules([*lowering_rules, *(step.rule for step in steps)])
    result = steps[-1].poly if steps else poly
    return Reduction(_KERNEL_KEY, used_rules, source, lowering, steps, result.reduce())


def _list_distinct_rules(rules: Iterable[Rule]) -> tuple[Rule, ...]:
    return tuple(dict.fromkeys(used for rule in rules for used in (rule, *rule.dependencies)))


def _close_residual(residual: Poly, strategy: Strategy, depth: int) -> list[Rule] | None:
    """Return the rules by which the reduced polynomial `residual` is zero, or None."""
    used_rules: list[Rule] = []
    try:
        for tactic in strategy.tactics:
            if not residual:
                break
            if isinstance(tactic, tuple):
                reduction = reduce_polynomial(residual, tactic)
                residual, used_rules = reduction.poly, [*used_rules, *reduction.rules]
                continue
            rule = registry.get_registered(tactic)
            if isinstance(rule, ZeroTestRule):
                if rule.is_zero(residual):
                    return [*used_rules, rule]
                continue
            for subgoals in rule.find_subgoals(residual) if depth > 0 else ():
                if (subgoal_rules := _close_subgoals(subgoals, strategy, depth - 1)) is not None:
                    return [*used_rules, rule, *subgoal_rules]
    except Unsupported:
        return None
    return None if residual else used_rules


def _close_subgoals(subgoals: Iterable[Poly], strategy: Strategy, depth: int) -> list[Rule] | None:
    used_rules: list[Rule] = []
    for subgoal in subgoals:
        reduction = reduce_polynomial(subgoal, strategy.normalizing_rules)
        if (closing_rules := _close_residual(reduction.poly, strategy, depth)) is None:
            return None
        used_rules += [*reduction.rules, *closing_rules]
    return used_rules
