"""Tactics that take an average or a function off the goal."""

from collections.abc import Iterator
from itertools import islice

import sympy
from sympy import Add, Expr, Mul, S

from derive.calculus.certificates.binders import split_binder
from derive.calculus.certificates.goals import Certificate, Goal
from derive.calculus.prover.elementary_tactics import plan_ordered_arguments
from derive.calculus.prover.local_facts import plan_magnitude
from derive.calculus.prover.positivity import Part, estimate_sign, plan_positivity, plan_product, plan_sum
from derive.calculus.prover.samples import get_samples, is_elementary
from derive.calculus.prover.unfolding import (
    collect_terms,
    iterate_merged_bodies,
    list_binders,
    unfold,
)

MAX_MERGES = 4
_MONOTONE = (sympy.log, sympy.exp, sympy.tanh, sympy.sinh, sympy.atan, sympy.erf, sympy.cosh)


def plan_termwise_bounds(goal: Goal) -> Iterator[Certificate]:
    """Drop the non-negative terms, and bound each other one by the supports of the priors."""
    terms: list[Part] = []
    for term, weight in collect_terms(unfold(goal.expr)).items():
        sign = get_samples(goal.context).get_sign(weight)
        if term == 1:
            continue
        if sign and plan_positivity(sign * term, False, goal.context):
            terms.append((weight * term, None))
        elif bound := plan_magnitude(weight * term, -1):
            terms.append(bound)
        else:
            return
    rest = collect_terms(unfold(goal.expr) - Add(*(term for term, _ in terms))).get(S.One, S.Zero)
    yield plan_sum((rest, None), *terms)


def plan_pointwise(goal: Goal) -> Iterator[Certificate]:
    """The goal as one average of a body that is non-negative at every point."""
    for binder in list_binders(goal.expr, goal.context):
        for body in islice(iterate_merged_bodies(goal.expr, binder), MAX_MERGES):
            yield Certificate("average", (binder, body))


def plan_hoelder(goal: Goal, has_averages: bool = True) -> Iterator[Certificate]:
    """The goal as a product of averages, or a constant if not `has_averages`, minus a power of one."""
    expr = unfold(goal.expr, True)
    for term in Add.make_args(expr):
        powers = [
            factor
            for factor in Mul.make_args(term)
            if factor.is_Pow and factor.exp.is_Integer and factor.exp > 1
        ]
        for power in (power for power in powers if estimate_sign(term / power, goal.context) == -1):
            order, larger = int(power.exp), sympy.factor_terms((expr - term) / -(term / power))
            for binder in list_binders(power.base, goal.context):
                bodies: list[Expr] = []
                constant = S.One
                for factor in Mul.make_args(larger):
                    base, count = factor.as_base_exp()
                    kinds = [other.kind for other in list_binders(base, goal.context)]
                    is_average = count.is_Integer and count > 0 and binder.kind in kinds
                    if is_average and (body := next(iterate_merged_bodies(base, binder), None)) is not None:
                        bodies += [body] * int(count)
                    else:
                        constant *= factor
                if bool(bodies) != has_averages:
                    continue
                bodies += [1 / binder.mass] * (order - len(bodies))
                for body in islice(
                    iterate_merged_bodies(power.base, binder), MAX_MERGES if len(bodies) == order else 0
                ):
                    plan = Certificate("hoelder", (binder, (*bodies[:-1], constant * bodies[-1]), body))
                    yield plan_product((-term / power, None), (larger - power, plan))


def plan_squared_sides(goal: Goal) -> Iterator[Certificate]:
    """Square both sides where the smaller one is the average of an absolute value or a root."""
    expr = unfold(goal.expr)
    for term, weight in collect_terms(expr).items():
        body = term
        while parts := split_binder(body):
            body = parts[1]
        if body != term and (isinstance(body, sympy.Abs) or (body.is_Pow and body.exp == S.Half)):
            rest = Add(*(w * other for other, w in collect_terms(expr).items() if other != term))
            if estimate_sign(weight, goal.context) == -1 and estimate_sign(rest, goal.context) == 1:
                yield Certificate("root", (rest, -weight * term, 2))


def plan_monotone_functions(goal: Goal) -> Iterator[Certificate]:
    """c f(a) - c f(b) from the order of a and b. For log and exp, the rest of the goal may serve as f(b)."""
    expr = unfold(goal.expr)
    terms = collect_terms(expr)
    functions = [t for t in terms if isinstance(t, _MONOTONE) or (t.is_Pow and is_elementary(t.exp))]
    for term in functions:
        weight, rest = terms[term], expr - terms[term] * term
        alike = (
            t for t in functions if (t.func, t.args[1:]) == (term.func, term.args[1:]) and terms[t] == -weight
        )
        others = [other.args[0] for other in alike if weight.could_extract_minus_sign()]
        if isinstance(term, sympy.exp) and len(terms) == 2 and weight.is_negative and not others:
            larger = (t for t in functions if isinstance(t, sympy.exp) and terms[t].is_positive)
            others = [t.args[0] + sympy.expand_log(sympy.log(-terms[t] / weight)) for t in larger]
        if isinstance(term, sympy.log | sympy.exp) and is_elementary(level := -rest / weight):
            others.append(
                sympy.exp(level) if isinstance(term, sympy.log) else sympy.expand_log(sympy.log(level))
            )

        def apply_function(argument: Expr, term: Expr = term) -> Expr:
            return term.func(argument, *term.args[1:])

        for other in others if get_samples(goal.context).get_sign(weight) else ():
            difference = weight * (term - apply_function(other))
            plan = plan_ordered_arguments(goal, weight, apply_function, term.args[0], other)
            yield plan_sum((difference, plan), (sympy.expand_mul(expr - difference, deep=False), None))
