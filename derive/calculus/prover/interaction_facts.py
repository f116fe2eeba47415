"""Squares of the interactions of a Hamiltonian, summed over their ordered ranges.

Normal forms write a sum over i < j < k through overlaps and diagonal terms, which hides these squares.
"""

from collections.abc import Iterator

import sympy
from sympy import Add, Expr, Mul

from derive.calculus.certificates.binders import Binder
from derive.calculus.certificates.goals import Goal
from derive.calculus.prover.positivity import Part
from derive.calculus.prover.unfolding import open_binder
from derive.expressions import Copy, E, Entry, Model, SiteSum, find_instances


def _is_replica_entry(expr: Expr) -> bool:
    return isinstance(expr, Entry) and isinstance(expr.source, Copy) and bool(expr.source.label)


def _iterate_interactions(model: Model, goal: Goal) -> Iterator[tuple[Binder, Expr]]:
    """Each ordered sum of the Hamiltonian, with each product of distinct entries of a replica in its body."""
    for node in find_instances(model.hamiltonian, SiteSum):
        if len(node.indices) > 1 and (opened := open_binder(node, goal.context)):
            terms = Add.make_args(sympy.expand_mul(opened[1]))
            products = (Mul(*filter(_is_replica_entry, Mul.make_args(term))) for term in terms)
            yield from ((opened[0], product) for product in dict.fromkeys(products) if product != 1)


def iterate_interaction_facts(goal: Goal) -> Iterator[Part]:
    """For each interaction g: the sums of the squared mean of <g> and of its two variances."""
    for model in find_instances(goal.expr, Model):
        for binder, interaction in _iterate_interactions(model, goal):
            mean = model.bracket(interaction)
            for square in (E(mean) ** 2, E((mean - E(mean)) ** 2), model.E((interaction - mean) ** 2)):
                if binder(square).free_symbols <= set(goal.context.symbols):
                    yield binder(square), None
