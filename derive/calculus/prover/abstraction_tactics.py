"""Tactics that put symbols for the averages and entries of a goal, and so make it elementary."""

from collections.abc import Iterator
from itertools import chain, islice

import sympy
from sympy import Expr, Symbol

from derive.calculus.certificates.binders import Binder
from derive.calculus.certificates.goals import Certificate, Goal, Inequality, list_range_bounds
from derive.calculus.certificates.ranges import list_range_inequalities
from derive.calculus.certificates.terms import (
    is_deterministic,
    is_transparent,
    replace_outer_parts,
)
from derive.calculus.prover.elementary_tactics import make_signed_symbol
from derive.calculus.prover.information_facts import iterate_information_facts
from derive.calculus.prover.lemma_facts import iterate_lemma_instances
from derive.calculus.prover.local_facts import list_positions, plan_magnitude
from derive.calculus.prover.positivity import estimate_sign, plan_positivity
from derive.calculus.prover.samples import is_elementary
from derive.calculus.prover.search import ProofSearch, is_refuted
from derive.calculus.prover.structural_tactics import MAX_MERGES
from derive.calculus.prover.unfolding import (
    is_averaged_function,
    iterate_merged_bodies,
    iterate_outer_parts,
    list_atoms,
    unfold,
)
from derive.expressions import find_instances

MAX_ATOMS = 10
MAX_BINDER_CHAINS = 2


def _plan_generalization(
    goal: Goal, template: Expr, values: dict[Symbol, Expr], facts: list[tuple[Inequality, Certificate | None]]
) -> Certificate:
    range_plans = [None for symbol in values for _ in list_range_bounds(symbol)]
    arguments = template, tuple(condition for condition, _ in facts), tuple(values.items())
    return Certificate("generalize", arguments, (None, *range_plans, *(plan for _, plan in facts)))


def _make_symbols(goal: Goal, atoms: list[Expr], search: ProofSearch | None) -> dict[Expr, Symbol]:
    """A symbol for each atom, with its sign. With `search`, the sign of an average may need a proof."""
    symbols: dict[Expr, Symbol] = {}
    for atom in atoms:
        sign = estimate_sign(atom, goal.context)
        is_strict = bool(sign and plan_positivity(sign * atom, True, goal.context))
        if not sign and search and is_deterministic(atom) and atom != goal.expr:
            sign = 1 if search.prove(goal.replace_expr(atom, False)) else 0
        symbols[atom] = make_signed_symbol(f"y{len(symbols) + 1}", goal, sign, is_strict, *symbols.values())
    return symbols


def _list_arguments(expr: Expr) -> list[Expr]:
    """As `list_atoms`, but the whole argument of a function or a root is one atom."""
    is_function = is_transparent(expr) and not (
        expr.is_Add or expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer)
    )
    if is_elementary(expr) or list_atoms(expr) == [expr]:
        return list_atoms(expr)
    parts = ([a] if is_function and not is_elementary(a) else _list_arguments(a) for a in expr.args)
    return list(dict.fromkeys(chain.from_iterable(parts)))


def plan_atom_ranges(goal: Goal, search: ProofSearch | None = None) -> Iterator[Certificate]:
    """The goal as an elementary inequality between its atoms, given their signs, bounds and hypotheses."""
    expr = unfold(goal.expr)
    if expr.has(sympy.Piecewise) and expr != goal.expr:  # SymPy moves a power into the cases, which hides it
        yield from _plan_abstractions(goal, goal.expr, search)
    yield from _plan_abstractions(goal, expr, search)


def _plan_abstractions(goal: Goal, expr: Expr, search: ProofSearch | None) -> Iterator[Certificate]:
    known: list[tuple[Inequality, Certificate | None]] = [
        (h._replace(expr=unfold(h.expr)), Certificate("hypothesis", (h,)))
        for h in goal.context.hypotheses
        if not is_elementary(h.expr)
    ]
    known += [
        (Inequality(unfold(instance)), plan)
        for instance, plan in chain(iterate_lemma_instances(goal), iterate_information_facts(goal))
        if not is_elementary(instance)
    ]
    # A reciprocal is an atom of its own where its base is not known to be non-zero.
    reciprocals = {
        part.base: part
        for part in iterate_outer_parts(expr)
        if part.is_Pow and part.exp == -1 and not plan_positivity(part.base, True, goal.context)
    }
    for parts in dict.fromkeys([tuple(list_atoms(expr)), tuple(_list_arguments(expr))]):
        atoms = [reciprocals.get(part, part) for part in parts]
        if len(atoms) > MAX_ATOMS:
            continue
        symbols, facts = _make_symbols(goal, atoms, search), list(known)
        for atom in atoms:
            facts += [
                (bound, Certificate("range", (atom, k)))
                for k, bound in enumerate(list_range_inequalities(atom))
            ]
            facts += [
                (Inequality(bound[0]), bound[1]) for sign in (1, -1) if (bound := plan_magnitude(atom, sign))
            ]
        facts = [(fact._replace(expr=replace_outer_parts(fact.expr, symbols)), plan) for fact, plan in facts]
        facts = [
            (fact, plan)
            for fact, plan in facts
            if is_elementary(fact.expr) and fact.expr.has(*symbols.values())
        ]
        if is_elementary(template := replace_outer_parts(expr, symbols)):
            yield _plan_generalization(
                goal, template, {symbol: atom for atom, symbol in symbols.items()}, facts
            )


def plan_call_arguments(goal: Goal) -> Iterator[Certificate]:
    """Put symbols for the averages and unspecified functions inside the arguments of averaged functions."""
    expr = unfold(goal.expr)
    calls = filter(is_averaged_function, iterate_outer_parts(expr))
    atoms = [atom for call in calls for argument in call.arguments for atom in list_atoms(argument)]
    if atoms and all(map(is_deterministic, atoms)):
        symbols = _make_symbols(goal, list(dict.fromkeys(atoms)), None)
        yield _plan_generalization(goal, expr.xreplace(symbols), {s: atom for atom, s in symbols.items()}, [])


def _iterate_nested_plans(
    search: ProofSearch, goal: Goal, binders: tuple[Binder, ...]
) -> Iterator[Certificate]:
    if not binders:
        for plan in islice(plan_atom_ranges(goal), 1):
            search.count_steps()
            template, conditions, substitution = plan.arguments
            context = goal.context.declare(*dict(substitution)).assume(*conditions)
            if not is_refuted(Goal(template, goal.is_strict, context)):
                yield plan
        return
    for body in islice(iterate_merged_bodies(goal.expr, binders[0]), MAX_MERGES):
        inner = Goal(body, goal.is_strict, binders[0].enter(goal.context)[0])
        for plan in _iterate_nested_plans(search, inner, binders[1:]):
            yield Certificate("average", (binders[0], body), (plan,))


def plan_nested_pointwise(search: ProofSearch, goal: Goal) -> Iterator[Certificate]:
    """Go at once under all the binders of an absolute value or of cases, where the goal may be elementary."""
    if find_instances(goal.expr, sympy.Abs | sympy.Piecewise):
        positions = [position for position in list_positions(goal.expr, goal.context) if position.binders]
        positions.sort(
            key=lambda position: (not isinstance(position.part, sympy.Abs), -len(position.binders))
        )
        for binders in islice(dict.fromkeys(position.binders for position in positions), MAX_BINDER_CHAINS):
            yield from _iterate_nested_plans(search, goal, binders)
