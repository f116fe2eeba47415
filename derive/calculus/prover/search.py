"""Depth-first search over plans, within a budget that counts steps and never seconds."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache

from sympy import Basic, Expr, S

from derive.calculus.certificates.checker import apply_rule, require_equal
from derive.calculus.certificates.goals import Certificate, Goal
from derive.calculus.comparison import Comparison
from derive.calculus.proofs import Proof
from derive.calculus.prover.positivity import plan_positivity
from derive.calculus.prover.samples import get_samples, is_elementary
from derive.errors import Unsupported
from derive.expressions import Index

MAX_STEPS = 900  # uses of a rule that is not a mere step of positivity, and candidate facts
MAX_ELEMENTARY_STEPS = 400  # for one goal without averages
MAX_DEPTH, MAX_ELEMENTARY_DEPTH = 8, 10
SCREEN_STEPS = 5
MAX_GOAL_SIZE, SIZE_PER_STEP = 500, 60  # in nodes: the time of a step grows with its goal
MAX_PLANNED_GOAL_SIZE = 5000  # a plan, as for Taylor's theorem, leaves little to search

type Tactic = Callable[[ProofSearch, Goal], Iterator[Certificate]]
# Tells that a goal with averages is false. It may be wrong either way, which costs time or a proof.
type Screen = Callable[[Goal], bool]


class BudgetExhaustedError(Exception):
    """The search has used all of its steps."""


@lru_cache(maxsize=1 << 11)
def prove_zero(expr: Expr, increasing: tuple[tuple[Index, Index], ...]) -> Proof | None:
    return Comparison(expr, S.Zero, increasing).proof


@lru_cache(maxsize=1 << 14)
def count_nodes(expr: Basic) -> int:
    """The size of the tree of `expr`, without the models and definitions in it."""
    return 1 + sum(map(count_nodes, expr.args))


def is_refuted(goal: Goal) -> bool:
    """Whether a sample contradicts an elementary goal."""
    if not is_elementary(goal.expr):
        return False
    samples = get_samples(goal.context)
    return samples.get_sign(goal.expr) != 1 or (goal.is_strict and goal.expr == 0 and samples.count > 0)


class ProofSearch:
    """Tries the plans that `tactic` proposes for each goal, and completes them recursively."""

    def __init__(
        self,
        tactic: Tactic,
        screen: Screen | None = None,
        max_steps: int = MAX_STEPS,
        hints: tuple[str, ...] = (),
        max_goal_size: int = MAX_GOAL_SIZE,
    ) -> None:
        """`hints` are the named inequalities whose instances are tried first."""
        self._tactic, self._screen, self.hints = tactic, screen, hints
        self.step_count, self._step_limit, self._max_goal_size = 0, max_steps, max_goal_size
        self.depth, self._is_elementary = MAX_DEPTH, False
        self._proved: dict[object, Certificate] = {}
        self._failed_depths: dict[object, int] = {}

    def count_steps(self, count: int = 1) -> None:
        self.step_count += count
        if self.step_count > self._step_limit:
            raise BudgetExhaustedError

    def is_violated(self, goal: Goal) -> bool:
        """Whether a sample, or the screen, contradicts `goal`."""
        if self._screen is None or is_elementary(goal.expr):
            return is_refuted(goal)
        self.count_steps(SCREEN_STEPS)
        return self._screen(goal)

    def prove(self, goal: Goal, plan: Certificate | None = None) -> Certificate | None:
        """A complete certificate of `goal`, which follows `plan` if there is one."""
        if plan is not None:
            return self._execute(goal, plan)
        if count_nodes(goal.expr) > self._max_goal_size or is_refuted(goal):
            return None
        if (plan := plan_positivity(*goal)) and (certificate := self._execute(goal, plan)):
            return certificate
        outer = self.depth, self._is_elementary, self._step_limit
        starts_elementary = is_elementary(goal.expr) and not self._is_elementary
        if starts_elementary:
            self.depth, self._is_elementary = MAX_ELEMENTARY_DEPTH, True
            self._step_limit = min(self._step_limit, self.step_count + MAX_ELEMENTARY_STEPS)
        try:
            return self._search(goal)
        except BudgetExhaustedError:
            if not starts_elementary or self.step_count > outer[2]:
                raise
            return None
        finally:
            self.depth, self._is_elementary, self._step_limit = outer

    def _search(self, goal: Goal) -> Certificate | None:
        key = goal.expr, goal.is_strict, goal.context.symbols, goal.context.hypotheses
        if goal in self._proved or self.depth <= self._failed_depths.get(key, 0):
            return self._proved.get(goal)
        previous_depth = self._failed_depths.get(key, 0)
        self._failed_depths[key] = self.depth  # set in advance, which stops cycles too
        self.depth -= 1
        with suppress(Unsupported):
            for plan in () if self.is_violated(goal) else self._tactic(self, goal):
                self.count_steps(1 + count_nodes(goal.expr) // SIZE_PER_STEP)
                if certificate := self._execute(goal, plan):
                    self._proved[goal], self._failed_depths[key] = certificate, previous_depth
                    return certificate
        return None

    def _execute(self, goal: Goal, plan: Certificate) -> Certificate | None:
        if any(isinstance(part, Expr) and count_nodes(part) > self._max_goal_size for part in plan.arguments):
            return None
        try:
            conclusion, premises = apply_rule(goal, plan)
            if any(map(is_refuted, premises)):
                return None
            require_equal(goal, conclusion, prove_zero)
        except Unsupported:
            return None
        certificates = []
        for index, premise in enumerate(premises):
            inner_plan = plan.premises[index] if index < len(plan.premises) else None
            certificate = self.prove(premise, inner_plan)
            if certificate is None and len(plan.premises) > len(premises):  # made for other side conditions
                certificate = self.prove(premise)
            if certificate is None:
                return None
            certificates.append(certificate)
        return plan._replace(premises=tuple(certificates))
