"""Replacement of the free random variables of an expression."""

from collections.abc import Callable, Mapping

from sympy import Basic

from derive.expressions.averages import Bracket, LogZ, Source, find_free_sources
from derive.expressions.calls import Definition


def replace_copies(expr: Basic, replacements: Mapping[Source, Source]) -> Basic:
    """Rename the free planted values, replicas or noises of `expr`, as in H(x) to H(x2).

    The law of an observation is unchanged.
    """
    replacements = {old: new for old, new in replacements.items() if old in find_free_sources(expr)}
    if not replacements:
        return expr
    if isinstance(expr, Source):
        return replacements.get(expr, expr)
    return map_children(expr, lambda child: replace_copies(child, replacements))


def map_children(expr: Basic, transform: Callable[[Basic], Basic]) -> Basic:
    """`expr` with `transform` applied to its arguments, the body of a definition, or a Hamiltonian."""
    if isinstance(expr, Definition):
        return expr.map_expressions(transform)
    if isinstance(expr, Bracket | LogZ):
        signals, hamiltonian, label = expr.model.parts
        model = expr.model.from_parts(signals, transform(hamiltonian), label)
        return expr.func(*map(transform, expr.args[:-1]), model)
    return expr.func(*map(transform, expr.args))
