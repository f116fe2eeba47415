"""Instances of Pinsker's inequality, and of the decrease of entropy under conditioning."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import permutations, product

import sympy
from sympy import Expr

from derive.calculus.certificates.checker import RULES
from derive.calculus.certificates.goals import Certificate, Goal
from derive.calculus.prover.positivity import Part
from derive.errors import InputError, Unsupported
from derive.expressions import Bracket, Definition, Entry, Model, find_instances


def _list_laws(expr: Expr) -> list[tuple[Model, tuple[Expr, ...]]]:
    """The model and the observables of each function in `expr` that `information.law` has built."""
    laws = []
    for definition in find_instances(expr, Definition):
        if isinstance(definition.body, Bracket) and definition.variables:
            factors = sympy.Mul.make_args(definition.body.body)
            pairs = [delta.args for delta in factors if isinstance(delta, sympy.KroneckerDelta)]
            partners = dict([*pairs, *(pair[::-1] for pair in pairs)])
            if all(value in partners for value in definition.variables):
                laws.append((definition.body.model, tuple(partners[value] for value in definition.variables)))
    return laws


def _iterate_plans(expr: Expr) -> Iterator[Certificate]:
    laws = _list_laws(expr)
    for model, observables in laws:
        if all(isinstance(observable, Entry) for observable in observables):
            marginals = [
                [(other, 1) for other, own in laws if own == (observable,)] for observable in observables
            ]
            joint = [((other, len(own)),) for other, own in laws if own == observables]
            for others in dict.fromkeys([*joint, *product(*marginals)]):
                if others != ((model, len(observables)),):
                    yield Certificate("pinsker", (model, observables, others))
    for (finer, observables), (coarser, own) in permutations(laws, 2):
        if observables == own:
            yield Certificate("conditioning", (finer, coarser, observables, ()))


def iterate_information_facts(goal: Goal) -> Iterator[Part]:
    """The two inequalities, for the laws that the goal mentions."""
    for plan in _iterate_plans(goal.expr):
        with suppress(Unsupported, InputError):
            yield RULES[plan.rule](goal, *plan.arguments).conclusion, plan
