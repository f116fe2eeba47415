"""The kinds of inference rule, and the assumptions that a rule can add to a proof."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, field
from enum import StrEnum

from sympy import Basic

from derive.calculus.ir.polynomial import Poly
from derive.calculus.ir.rewriting import Rewriter


class Assumption(StrEnum):
    """A precondition that a rule does not verify. Proofs list them in this order."""

    DERIVATIVES_COMMUTE = "derivatives pass under E and the brackets"
    FINITE_SUPPORT = "the prior has finite support"
    FINITE_EXPECTATIONS = "the expectations are finite"
    CONTINUOUS_INTEGRANDS = "the integrands are continuous"
    ATTAINED_EXTREMA = "each argmax and argmin exists and is unique"
    SMOOTH_FLOW = "the flow exists and is smooth"


@dataclass(frozen=True, eq=False)
class Rule:
    """`id` is unique. `name` is for display, and related rules share one.

    A proof that uses this rule also lists the rules in `dependencies`.
    """

    id: str
    name: str
    _: KW_ONLY
    assumptions: tuple[Assumption, ...] = ()
    dependencies: tuple[Rule, ...] = field(default=(), repr=False)


@dataclass(frozen=True, eq=False)
class RewriteRule(Rule):
    """Replaces a monomial by an equal polynomial."""

    rewriter: Rewriter = field(repr=False)


@dataclass(frozen=True, eq=False)
class LoweringRule(Rule):
    """An identity that lowering applies. `is_used_by` is true for every expression where it may do so."""

    is_used_by: Callable[[Basic], bool] = field(repr=False)


@dataclass(frozen=True, eq=False)
class SubgoalRule(Rule):
    """`find_subgoals` yields alternatives. A residual is zero if all polynomials of one alternative are."""

    find_subgoals: Callable[[Poly], Iterator[Iterable[Poly]]] = field(repr=False)


@dataclass(frozen=True, eq=False)
class ZeroTestRule(Rule):
    """`is_zero` is a sufficient condition for a residual to vanish."""

    is_zero: Callable[[Poly], bool] = field(repr=False)
