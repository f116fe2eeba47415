"""Instances of earlier claims, and of the named inequalities, that may bear on a goal."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations, islice, product

import sympy
from sympy import Expr, Symbol

from derive.calculus.certificates import named_rules
from derive.calculus.certificates.binders import Binder
from derive.calculus.certificates.checker import RULES
from derive.calculus.certificates.goals import Certificate, Goal, Lemma
from derive.calculus.certificates.terms import is_deterministic, substitute_symbols
from derive.calculus.ir.lowering import Lowering
from derive.calculus.presentation.to_expression import ExpressionBuilder
from derive.calculus.prover.local_facts import Position
from derive.calculus.prover.positivity import Part
from derive.calculus.prover.samples import get_samples, is_elementary, split_linear
from derive.calculus.prover.unfolding import iterate_outer_parts, list_atoms, make_fresh, unfold
from derive.errors import Unsupported
from derive.expressions import (
    Call,
    Copy,
    E,
    Expect,
    Index,
    Noise,
    find_free_sources,
    find_instances,
    get_bounds,
)

MAX_INSTANCES = 24  # of one lemma


def _list_matching_values(symbol: Symbol, condition: Expr, goal: Goal) -> list[Expr]:
    """The values of `symbol` that turn `condition` into a hypothesis of `goal`."""
    if (line := split_linear(condition, symbol)) is None or not line[1].free_symbols:
        return []
    values = ((hypothesis.expr - line[1]) / line[0] for hypothesis in goal.context.hypotheses)
    return [
        value
        for value in values
        if value.free_symbols and value.free_symbols.isdisjoint(line[1].free_symbols)
    ]


def _list_candidate_values(symbol: Symbol, lemma: Lemma, goal: Goal) -> list[Expr]:
    """The symbol itself, its renamed copies, and what the goal has where the lemma has the symbol."""
    values = [other for other in goal.context.symbols if other.name.rstrip("'") == symbol.name]
    for own in find_instances(lemma.inequality.expr, Call):
        for call in find_instances(goal.expr, Call) if symbol in own.arguments else ():
            if call.definition == own.definition:
                values.append(call.arguments[own.arguments.index(symbol)])
    for condition in lemma.conditions if not values else ():
        values += _list_matching_values(symbol, condition.expr, goal)
    if not values and is_elementary(lemma.inequality.expr):
        values = [
            *list_atoms(unfold(goal.expr)),
            *(s for s in goal.context.symbols if s in goal.expr.free_symbols),
        ]
    return [value for value in dict.fromkeys(values) if value.free_symbols <= set(goal.context.symbols)]


def _iterate_instances(lemma: Lemma, goal: Goal, fixed: dict[Symbol, Expr]) -> Iterator[Part]:
    statement = sympy.Tuple(lemma.inequality.expr, *(condition.expr for condition in lemma.conditions))
    symbols = sorted((s for s in statement.free_symbols - fixed.keys() if not s.is_integer), key=str)
    choices = product(*(_list_candidate_values(symbol, lemma, goal) for symbol in symbols))
    for choice in islice(choices, MAX_INSTANCES):
        values = {
            s: value for s, value in (fixed | dict(zip(symbols, choice, strict=True))).items() if s != value
        }
        with suppress(Unsupported):
            instance = substitute_symbols(lemma.inequality.expr, values)
            if instance.free_symbols <= {*goal.context.symbols, *fixed.values()} | instance.atoms(Index):
                yield instance, Certificate("lemma", (lemma, tuple(values.items())))


def _list_intervals(symbol: Symbol, goal: Goal) -> list[tuple[Expr, Expr]]:
    """The intervals between the ends of the range of `symbol`, and the points at which the goal takes it."""
    points = [end for end in get_bounds(symbol) if not end.is_infinite]
    points += [
        end
        for integral in find_instances(goal.expr, sympy.Integral)
        for limits in integral.limits
        for end in limits[1:]
    ]
    for call in find_instances(goal.expr, Call):
        points += [a for v, a in zip(call.definition.variables, call.arguments, strict=True) if v == symbol]
    points = [
        p
        for p in dict.fromkeys([*points, symbol])
        if is_elementary(p) and p.free_symbols <= set(goal.context.symbols)
    ]
    pairs = ((a, b, get_samples(goal.context).get_sign(b - a)) for a, b in combinations(points, 2))
    return [(a, b)[::sign] for a, b, sign in pairs if sign]


def iterate_lemma_instances(goal: Goal) -> Iterator[Part]:
    """Each lemma at the values that the goal suggests."""
    for lemma in goal.context.lemmas:
        yield from (
            part
            for part in _iterate_instances(lemma, goal, {})
            if part[0].free_symbols <= set(goal.context.symbols)
        )


def iterate_lemma_averages(goal: Goal, positions: list[Position]) -> Iterator[Part]:
    """Each lemma integrated in a parameter, or averaged over the binders of the goal."""
    lemmas = sympy.Tuple(*(lemma.inequality.expr for lemma in goal.context.lemmas))
    derivatives = (call for call in find_instances(lemmas, Call) if any(call.orders))
    variables = {argument for call in derivatives for argument in call.arguments}
    variables.update(*(integral.variables for integral in find_instances(goal.expr, sympy.Integral)))
    outermost = {position.binders: position for position in reversed(positions) if position.binders}
    for lemma in goal.context.lemmas:
        for symbol in sorted(variables & lemma.inequality.expr.free_symbols, key=str):
            variable = make_fresh(symbol, goal.context)
            for lower, upper in _list_intervals(symbol, goal):
                binder = Binder(sympy.Integral, (sympy.Tuple(variable, lower, upper),))
                for body, plan in _iterate_instances(lemma, goal, {symbol: variable}):
                    yield binder(body), Certificate("average", (binder, body), (plan,))
        for position in outermost.values():
            inner = Goal(position.part, False, position.context)
            for body, plan in _iterate_instances(lemma, inner, {}):
                if not is_deterministic(body) and body.free_symbols <= set(position.context.symbols):
                    yield position.wrap((body, plan))


def _list_fluctuating_terms(expr: Expr) -> list[Expr]:
    """The bodies of the expectations that stand inside a square or an absolute value."""
    bases = (
        part.args[0]
        for part in find_instances(expr, sympy.Pow | sympy.Abs)
        if not part.is_Pow or part.exp == 2
    )
    means = (
        part for base in bases for part in iterate_outer_parts(unfold(base, True)) if isinstance(part, Expect)
    )
    return list(dict.fromkeys(mean.body for mean in means))


def _build_fact(goal: Goal, plan: Certificate) -> Part:
    """The conclusion of `plan` under an expectation, unless the goal leaves its random variables free too."""
    part = RULES[plan.rule](goal, *plan.arguments).conclusion, plan
    if find_free_sources(part[0]) <= find_free_sources(goal.expr):
        return part
    binder = Binder(Expect, E(0).args[1:])
    return binder(part[0]), Certificate("average", (binder, part[0]), (part[1],))


def iterate_variance_facts(goal: Goal) -> Iterator[Part]:
    """Poincaré's inequality in all noises, and then that of Efron and Stein in one signal after another."""
    for body in _list_fluctuating_terms(goal.expr):
        sources = sorted(find_free_sources(body), key=str)
        noises = tuple(source for source in sources if isinstance(source, Noise))
        lowering = Lowering.of(body)
        with suppress(Unsupported):
            if noises:
                poly = named_rules.compute_squared_gradient(lowering(body), noises)
                gradient = ExpressionBuilder(body, lowering)(poly)
                yield _build_fact(goal, Certificate("poincare", (body, noises, gradient)))
                body = E(body, noises)
            for signal in (copy.signal for copy in sources if isinstance(copy, Copy) and not copy.label):
                index = make_fresh(Index("i", signal.size or 1), goal.context, body)
                poly = named_rules.compute_entry_slope(body, signal, index, lowering)
                slope = ExpressionBuilder(sympy.Tuple(body, index), lowering)(poly)
                yield _build_fact(goal, Certificate("efron-stein", (body, signal, index, slope)))
                body = E(body, signal)
