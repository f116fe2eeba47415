"""The abstract value of an expression, and the error that is raised where it may have none."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from sympy import Basic, Expr, Symbol

from derive.calculus.domain.growth import UNKNOWN, Growth
from derive.calculus.domain.intervals import ANY_SIGN, REAL_LINE, Interval, Signs
from derive.calculus.domain.scalar_signs import Range
from derive.calculus.domain.variables import BoundVariable, find_sizes
from derive.expressions import Index
from derive.expressions.node import format_for_message

MAX_QUOTED_LENGTH = 120


class DomainStatus(StrEnum):
    DEFINED = "defined"  # finite and real on the whole domain
    VIOLATED = "violated"  # infinite, undefined or not real somewhere
    UNKNOWN = "unknown"


class DomainError(Exception):
    """An expression was not shown to be defined. Larger values of `sizes` may repair it."""

    def __init__(self, reason: str, subject: Basic, status: DomainStatus = DomainStatus.UNKNOWN) -> None:
        super().__init__(reason)
        self.reason, self.status, self.sizes = reason, status, find_sizes(subject)


class KinkKind(Enum):
    CORNER = auto()  # Lipschitz continuous
    JUMP = auto()
    ROOT = auto()  # a fractional power, or a pole
    OPTIMIZER = auto()  # the optimiser of an extremum may jump
    OPAQUE = auto()  # nothing is known


class Kink(NamedTuple):
    """`node` may fail to be analytic in `symbols` where `switch` is 0.

    With `is_attained=False`, `switch` only comes arbitrarily close to 0.
    """

    node: Expr
    switch: Expr
    kind: KinkKind
    symbols: frozenset[Symbol]
    is_attained: bool = True


@dataclass(frozen=True)
class Value:
    """What is known of an expression f that is defined almost everywhere.

    The two callables are expensive and seldom needed. Use them through `Context`, which refines them.
    """

    interval: Interval = REAL_LINE
    growth: Growth = UNKNOWN  # bounds |f|
    find_signs: Callable[[], Signs] = lambda: ANY_SIGN
    bound_reciprocal: Callable[[], Growth] = lambda: UNKNOWN  # bounds 1/|f|
    margin: Growth = UNKNOWN  # bounds the reciprocal of the distance to the open endpoints of `interval`
    symbolic_range: Range | None = None  # tighter than `interval`, where its endpoints are no numbers
    kinks: frozenset[Kink] = frozenset()
    hypotheses: frozenset[str] = frozenset()

    def inherit(self, *parts: Value, kinks: Iterable[Kink] = (), hypotheses: Iterable[str] = ()) -> Value:
        """This value with the kinks and hypotheses of `parts`, and further ones."""
        all_kinks = self.kinks.union(kinks, *[part.kinks for part in parts])
        all_hypotheses = self.hypotheses.union(hypotheses, *[part.hypotheses for part in parts])
        is_unchanged = len(all_kinks) == len(self.kinks) and len(all_hypotheses) == len(self.hypotheses)
        return self if is_unchanged else replace(self, kinks=all_kinks, hypotheses=all_hypotheses)


def quote_expression(expression: Basic) -> str:
    """`expression` as text for a reason, shortened to MAX_QUOTED_LENGTH characters."""
    names: dict[Basic, Basic] = {
        s: Symbol(s.name, real=True) for s in expression.free_symbols if isinstance(s, BoundVariable)
    }
    canonical = sorted(
        (s for s in expression.free_symbols if isinstance(s, Index) and "#" in s.name), key=str
    )
    names |= {index: Index(f"i{number or ''}", index.size) for number, index in enumerate(canonical)}
    text = format_for_message(expression.xreplace(names))
    return text if len(text) <= MAX_QUOTED_LENGTH else f"{text[: MAX_QUOTED_LENGTH - 4]} ..."
