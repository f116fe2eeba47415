"""The order in which the tactics are tried, and the entry point of the prover."""

from collections.abc import Iterator
from contextlib import suppress

from sympy import Abs, Expr

from derive.calculus.certificates.checker import CheckedStep, check_certificate
from derive.calculus.certificates.goals import Certificate, Goal
from derive.calculus.prover import (
    abstraction_tactics,
    algebraic_tactics,
    extremum_tactics,
    interpolation_tactics,
    structural_tactics,
)
from derive.calculus.prover.combination import CombinationTactic
from derive.calculus.prover.elementary_tactics import plan_elementary
from derive.calculus.prover.positivity import plan_sum
from derive.calculus.prover.samples import is_elementary
from derive.calculus.prover.search import (
    MAX_GOAL_SIZE,
    MAX_PLANNED_GOAL_SIZE,
    MAX_STEPS,
    BudgetExhaustedError,
    ProofSearch,
    Screen,
    prove_zero,
)
from derive.calculus.prover.unfolding import iterate_outer_parts, list_atoms, unfold
from derive.errors import Unsupported
from derive.expressions import Call, Entry, LogZ, Overlap, find_instances


def _guard_plans(plans: Iterator[Certificate]) -> Iterator[Certificate]:
    """A tactic that meets something outside the calculus leaves the goal to the next one."""
    with suppress(Unsupported):
        yield from plans


def _find_case_part(expr: Expr) -> Expr | None:
    """A piecewise function of an average; or an absolute value of parameters that the averages depend on."""
    symbols = {symbol for atom in list_atoms(expr) for symbol in atom.free_symbols if not symbol.is_integer}
    random_part = algebraic_tactics.find_piecewise_part(expr, lambda part: not is_elementary(part))
    return random_part or algebraic_tactics.find_piecewise_part(
        expr, lambda part: isinstance(part, Abs) and part.free_symbols <= symbols
    )


def _plan_cases(search: ProofSearch, goal: Goal, part: Expr) -> Iterator[Certificate]:
    search.depth += 1
    if part in iterate_outer_parts(goal.expr):
        yield from algebraic_tactics.plan_branches(search, goal, part)
    else:
        yield plan_sum((unfold(goal.expr), None))


def _create_combination(search: ProofSearch, goal: Goal) -> CombinationTactic | None:
    """None for a goal outside the calculus, and for one in entries alone, which is elementary in effect."""
    atoms = list_atoms(unfold(goal.expr))
    with suppress(Unsupported):
        if goal.context.lemmas or not all(isinstance(atom, Entry | Overlap) for atom in atoms):
            return CombinationTactic(search, goal)
    return None


def _iterate_tactics(search: ProofSearch, goal: Goal) -> Iterator[Iterator[Certificate]]:
    expr = unfold(goal.expr)
    part = _find_case_part(expr) or _find_case_part(goal.expr)
    has_cases = part is not None and not is_elementary(part)
    if has_cases or is_elementary(expr):
        yield structural_tactics.plan_termwise_bounds(goal)
        yield abstraction_tactics.plan_atom_ranges(goal)
    else:
        yield structural_tactics.plan_hoelder(goal)
        yield abstraction_tactics.plan_nested_pointwise(search, goal)
    combination = _create_combination(search, goal)
    is_transcendental = bool(combination and interpolation_tactics.is_transcendental(combination.space))
    if combination and (not has_cases or goal.context.lemmas):
        yield combination.iterate_direct_plans()
    if combination and not has_cases and not is_transcendental:
        yield combination.iterate_square_plans()
    if part is not None:
        yield _plan_cases(search, goal, part)
        return
    yield structural_tactics.plan_termwise_bounds(goal)
    yield abstraction_tactics.plan_atom_ranges(goal)
    yield extremum_tactics.plan_extrema(goal)
    unfolded = goal.replace_expr(expr)
    if radicals := [each for each in algebraic_tactics.list_radicals(expr) if not is_elementary(each)]:
        yield algebraic_tactics.plan_roots(search, unfolded, radicals[0])
    yield structural_tactics.plan_monotone_functions(goal)
    yield structural_tactics.plan_squared_sides(goal)
    yield abstraction_tactics.plan_call_arguments(goal)
    yield algebraic_tactics.plan_factors(search, unfolded)
    # Without a Gibbs measure that moves, there is no interpolation to prefer.
    is_pointwise_first = not (find_instances(expr, LogZ) and is_transcendental)
    if is_pointwise_first:
        yield structural_tactics.plan_pointwise(goal)
    if combination and is_transcendental:
        yield interpolation_tactics.plan_pinned_paths(goal)
        yield interpolation_tactics.plan_parameter_paths(goal, combination.space)
        yield combination.iterate_square_plans()
    yield structural_tactics.plan_hoelder(goal, has_averages=False)
    if not is_pointwise_first:
        yield structural_tactics.plan_pointwise(goal)
    if combination:
        yield combination.iterate_further_plans()
        if not is_transcendental:
            yield interpolation_tactics.plan_pinned_paths(goal)
            yield interpolation_tactics.plan_parameter_paths(goal, combination.space)
        yield _plan_normal_form(goal, combination)
    yield abstraction_tactics.plan_atom_ranges(goal, search)
    if (part := algebraic_tactics.find_piecewise_part(expr)) is not None:
        yield _plan_cases(search, goal, part)


def _plan_normal_form(goal: Goal, combination: CombinationTactic) -> Iterator[Certificate]:
    """A derivative shows its structure only once it is taken."""
    if any(any(call.orders) for call in find_instances(goal.expr, Call)):
        yield plan_sum((combination.space.builder(combination.space.poly), None))


def plan_goal(search: ProofSearch, goal: Goal) -> Iterator[Certificate]:
    """Every plan for `goal`, the cheapest and most readable first."""
    if is_elementary(goal.expr):
        yield from plan_elementary(search, goal)
        return
    for plans in _iterate_tactics(search, goal):
        yield from _guard_plans(plans)


def prove_goal(
    goal: Goal,
    screen: Screen | None = None,
    plan: Certificate | None = None,
    max_steps: int = MAX_STEPS,
    hints: tuple[str, ...] = (),
) -> CheckedStep | None:
    """A proof of `goal` that completes `plan` and that the checker has accepted, or None."""
    max_goal_size = MAX_GOAL_SIZE if plan is None else MAX_PLANNED_GOAL_SIZE
    try:
        certificate = ProofSearch(plan_goal, screen, max_steps, hints, max_goal_size).prove(goal, plan)
    except BudgetExhaustedError, RecursionError:
        return None
    return None if certificate is None else check_certificate(goal, certificate, prove_zero)
