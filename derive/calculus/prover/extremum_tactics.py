"""Tactics that take a supremum or an infimum off the goal."""

from collections.abc import Iterator
from contextlib import suppress

import sympy
from sympy import Add, Expr
from sympy.core.function import AppliedUndef

from derive.calculus.certificates.checker import RULES
from derive.calculus.certificates.goals import Certificate, Goal
from derive.calculus.certificates.terms import is_capped_extremum
from derive.calculus.prover.positivity import plan_product, plan_sum
from derive.calculus.prover.samples import get_samples
from derive.calculus.prover.unfolding import collect_terms, make_fresh, unfold
from derive.errors import Unsupported
from derive.expressions import Call, find_instances
from derive.expressions.extrema import Extremum

MAX_POINTS = 8


def _iterate_matching_points(extremum: Extremum, goal: Goal) -> Iterator[Expr]:
    """The values of the variable at which a function of the body has the argument that it has in the goal."""
    variable = extremum.variable
    for own in find_instances(sympy.Tuple(extremum.body, unfold(extremum.body)), Call | AppliedUndef):
        for other in find_instances(sympy.Tuple(goal.expr, unfold(goal.expr)), type(own)):
            if isinstance(own, Call) and own.definition != other.definition:
                continue
            for mine, theirs in zip(own.args, other.args, strict=True):
                if (
                    isinstance(mine, Expr)
                    and mine.has(variable)
                    and not (slope := mine.diff(variable)).has(variable)
                ):
                    yield sympy.factor_terms((theirs - mine.xreplace({variable: 0})) / slope)


def _list_points(extremum: Extremum, rest: Expr, goal: Goal) -> list[Expr]:
    """Where to evaluate the body: what `rest` has in place of the variable, its symbols, and the ends."""
    symbols = sorted(
        goal.context.symbols, key=lambda symbol: symbol.name.rstrip("'") != extremum.variable.name
    )
    points = [
        *_iterate_matching_points(extremum, goal),
        *(symbol for symbol in symbols if symbol in rest.free_symbols and not symbol.is_integer),
        *(end for end in extremum.limits if not end.is_infinite),
    ]
    in_scope = [point for point in dict.fromkeys(points) if point.free_symbols <= set(goal.context.symbols)]
    return in_scope[:MAX_POINTS]


def _split_caps(term: Expr) -> tuple[Extremum, tuple[Expr, ...]] | None:
    """The optimal value that `term` is, or that it caps, and the caps."""
    parts = term.args if is_capped_extremum(term) else (term,)
    extremum = next((part for part in parts if isinstance(part, Extremum) and not part.is_point), None)
    return None if extremum is None else (extremum, tuple(part for part in parts if part != extremum))


def plan_extrema(goal: Goal) -> Iterator[Certificate]:
    """Bound a supremum on the smaller side at every point; evaluate one on the larger side at some point."""
    terms, samples = collect_terms(unfold(goal.expr)), get_samples(goal.context)
    splits = {term: split for term in terms if (split := _split_caps(term))}
    signs = {term: samples.get_sign(terms[term]) * extremum.sign for term, (extremum, _) in splits.items()}
    if (term := min(filter(signs.get, signs), key=signs.__getitem__, default=None)) is None:
        return
    (extremum, caps), weight = splits[term], terms[term]
    rest = Add(*(coefficient * other for other, coefficient in terms.items() if other != term))
    if signs[term] < 0:
        plan = Certificate(
            "extremum", (extremum, -rest / weight, make_fresh(extremum.variable, goal.context))
        )
        yield plan_product(
            (-extremum.sign * weight, None), (extremum.sign * (-rest / weight - extremum), plan)
        )
        return
    for point in _list_points(extremum, rest, goal):
        with suppress(Unsupported):
            plan, scale = Certificate("attain", (extremum, point, *caps)), extremum.sign * weight
            gain = RULES["attain"](goal, *plan.arguments).conclusion
            value = term - extremum.sign * gain
            yield plan_sum(
                (rest + weight * value, None), (scale * gain, plan_product((scale, None), (gain, plan)))
            )
