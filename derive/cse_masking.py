"""Keeps SymPy's common subexpression elimination out of nodes that bind variables.

`sympy.cse` lifts a repeated subexpression out of any node, even out of the supremum, sum or expectation that
binds its variables. It has no protocol through which a node can refuse, so its tree pass is wrapped.
"""

from collections.abc import Iterable
from functools import wraps

import sympy
from sympy import Basic, Symbol
from sympy.simplify import cse_main

type Elimination = tuple[list[tuple[Symbol, Basic]], list[Basic]]


def mask_in_cse(node_class: type[Basic]) -> None:
    """Make `sympy.cse` treat each instance of `node_class` as one opaque call on its free symbols."""
    eliminate = cse_main.tree_cse
    placeholder = sympy.Function(f"_masked_{node_class.__name__}")

    @wraps(eliminate)
    def eliminate_outside_nodes(exprs: Iterable[Basic], *args: object, **kwargs: object) -> Elimination:
        exprs = list(exprs)
        nodes = {node for expr in exprs if isinstance(expr, Basic) for node in expr.atoms(node_class)}
        masks = {
            node: placeholder(index, *sympy.ordered(node.free_symbols))
            for index, node in enumerate(sympy.ordered(nodes))
        }
        originals = {mask: node for node, mask in masks.items()}
        replacements, reduced = eliminate([_replace(expr, masks) for expr in exprs], *args, **kwargs)
        return (
            [(symbol, _replace(value, originals)) for symbol, value in replacements],
            [_replace(expr, originals) for expr in reduced],
        )

    cse_main.tree_cse = eliminate_outside_nodes


def _replace(expr: Basic, rule: dict[Basic, Basic]) -> Basic:
    return expr.xreplace(rule) if rule and isinstance(expr, Basic) else expr
