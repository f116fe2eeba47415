"""The hypotheses under which an expression is analysed, and cached queries on its value."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache

import sympy
from sympy import Basic, Expr
from sympy.core.function import AppliedUndef
from sympy.logic.boolalg import to_nnf

from derive.calculus.domain.abstraction import Abstraction
from derive.calculus.domain.growth import BOUNDED, Growth, choose_growth
from derive.calculus.domain.intervals import (
    ANY_SIGN,
    NONNEGATIVE,
    NONZERO,
    POSITIVE,
    ZERO,
    Interval,
    Signs,
)
from derive.calculus.domain.scalar_signs import Condition
from derive.calculus.domain.values import Kink, KinkKind, Value
from derive.calculus.domain.variables import (
    CACHE_SIZE,
    BoundVariable,
    Role,
    find_unbounded,
    find_varying,
    get_free_symbols,
    is_discrete,
)
from derive.expressions import ParameterArray, find_free_sources, find_instances
from derive.priors import AnyPrior

_SIGNS_OF_RELATION = frozendict({">": POSITIVE, ">=": NONNEGATIVE, "!=": NONZERO, "==": ZERO})


@dataclass(frozen=True)
class Context:
    """`apply_rule` computes the value of one node; `conditions` are the hypotheses in force."""

    apply_rule: Callable[[Expr, Context], Value]
    conditions: tuple[Condition, ...] = ()

    def analyze(self, expression: Expr) -> Value:
        """The value of `expression`. Raises `DomainError` unless it is shown to be finite and real."""
        return _analyze(expression, self)

    def find_signs(self, expression: Expr) -> Signs:
        """A superset of the signs that `expression` takes."""
        return _find_signs(expression, self)

    def has_sign(self, expression: Expr, signs: Signs) -> bool:
        return self.analyze(expression).interval.signs <= signs or self.find_signs(expression) <= signs

    def find_interval(self, expression: Expr) -> Interval:
        return self.analyze(expression).interval.restrict_signs(self.find_signs(expression))

    def bound_reciprocal(self, expression: Expr) -> Growth:
        """A bound on 1/|expression|. If one is known, `expression` is non-zero almost everywhere."""
        return _bound_reciprocal(expression, self)

    def find_kinks(self, node: Expr, switch: Expr, kind: KinkKind) -> list[Kink]:
        """The kink of `node` at `switch` = 0, unless `switch` stays away from 0."""
        symbols = get_free_symbols(switch)
        is_open = symbols or find_instances(switch, (AnyPrior, AppliedUndef, ParameterArray))
        if not is_open and _is_finitely_valued(switch):
            return []  # a finite set of constants
        if self.bound_reciprocal(switch).is_locally_bounded:
            return []
        return [Kink(node, switch, kind, symbols, not self.has_sign(switch, NONZERO))]

    def assume(self, *relations: Basic) -> Context:
        """This context with the conjuncts of `relations` that are comparisons; others are ignored."""
        conditions = list(self.conditions)
        for relation in relations:
            for part in sympy.And.make_args(to_nnf(relation, simplify=False)):
                if isinstance(part, sympy.Rel):
                    part = part.reversed if part.rel_op in ("<", "<=") else part
                    difference, signs = part.lhs - part.rhs, _SIGNS_OF_RELATION[part.rel_op]
                    if signs == POSITIVE and difference.is_integer:
                        difference, signs = difference - 1, NONNEGATIVE
                    conditions += [Condition(difference, signs)] if difference.is_finite is not False else []
        return replace(self, conditions=tuple(conditions))

    def truncate_conditions(self, count: int) -> Context:
        """This context with only its first `count` conditions."""
        return replace(self, conditions=self.conditions[:count])

    def is_satisfiable(self, relation: Basic) -> bool:
        """False if a conjunct of `relation` is shown to fail everywhere."""
        conjuncts = self.assume(relation).conditions[len(self.conditions) :]
        return relation != sympy.false and all(self.find_signs(part) & signs for part, signs in conjuncts)

    def forget(self, variables: Iterable[Basic]) -> Context:
        """This context without the conditions on `variables`, which a sum or an average binds anew."""
        if not self.conditions:
            return self
        names = set(variables)
        kept = (
            c
            for c in self.conditions
            if not names & (get_free_symbols(c.expression) | find_free_sources(c.expression))
        )
        return replace(self, conditions=tuple(kept))


@lru_cache(maxsize=CACHE_SIZE)
def _analyze(expression: Expr, context: Context) -> Value:
    value = context.apply_rule(expression, context)
    if value.growth != BOUNDED and (value.interval.is_bounded or _is_finitely_valued(expression)):
        return replace(value, growth=BOUNDED)
    return value


@lru_cache(maxsize=CACHE_SIZE)
def _find_signs(expression: Expr, context: Context) -> Signs:
    value = context.analyze(expression)
    if len(signs := value.interval.signs) > 1:
        signs &= value.find_signs()
    if len(signs) > 1 and (at_anchor := _substitute_anchors(expression)) is not None:
        anchor_signs = context.find_signs(at_anchor)
        signs &= anchor_signs if anchor_signs <= NONZERO else ANY_SIGN
    if len(signs) > 1 and (expression.is_Add or expression.is_Symbol or context.conditions):
        signs &= Abstraction(context, expression, is_uniform=False).find_signs()
    # Contradictory hypotheses leave no sign. Reporting all of them keeps every caller conservative.
    return signs or ANY_SIGN


@lru_cache(maxsize=CACHE_SIZE)
def _bound_reciprocal(expression: Expr, context: Context) -> Growth:
    value = context.analyze(expression)
    if value.interval.take_absolute_value().lower > Fraction(0):
        return BOUNDED
    if _is_finitely_valued(expression) and context.has_sign(expression, NONZERO):
        return BOUNDED
    growth = value.bound_reciprocal()
    if growth.is_locally_bounded:
        return growth
    if (at_anchor := _substitute_anchors(expression)) is not None and context.bound_reciprocal(
        at_anchor
    ) == BOUNDED:
        return BOUNDED
    if find_varying(expression) and (expression.is_Add or expression.is_Symbol or context.conditions):
        return choose_growth([growth, Abstraction(context, expression, is_uniform=True).bound_reciprocal()])
    return growth


def _is_finitely_valued(expression: Expr) -> bool:
    return all(map(is_discrete, find_varying(expression)))


def _substitute_anchors(expression: Expr) -> Expr | None:
    """`expression` at the centre of its neighbourhoods, if a strict sign there persists by continuity."""
    anchors = {
        symbol: symbol.anchor
        for symbol in get_free_symbols(expression)
        if isinstance(symbol, BoundVariable)
        and symbol.role is Role.NEIGHBORHOOD
        and not find_free_sources(symbol.anchor)
    }
    return expression.xreplace(anchors) if anchors and not find_unbounded(expression) else None
