"""The base of every inert node, and the traversal of expressions."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from types import UnionType
from typing import Any, ClassVar

import sympy
from sympy import Basic, Expr, Symbol

from derive.cse_masking import mask_in_cse
from derive.errors import InputError
from derive.opaque_atom import OpaqueAtom
from derive.priors import AnyPrior
from derive.sympy_protocol import ExpressionCallbacks, format_text


class Node(ExpressionCallbacks, Expr):  # type: ignore[misc]
    """A real quantity that never rewrites itself, so that the evaluator sees what was stated."""

    is_commutative = True
    is_real = True
    is_number = False
    # The derivative of a node is a `Call`, which is itself a node, so calls.py supplies the constructor.
    build_derivative: ClassVar[Callable[[Expr, Symbol], Expr]]

    def _eval_derivative(self, symbol: Symbol) -> Expr:
        return Node.build_derivative(self, symbol) if symbol in self.free_symbols else sympy.S.Zero


mask_in_cse(Node)


def format_for_message(expr: Basic) -> str:
    """`expr` as an error message quotes it: in the language of derivation files."""
    return format_text(expr)


def walk_expression(expr: Basic) -> Iterator[Basic]:
    """Every distinct subexpression of `expr`, those inside models, priors and definitions included."""
    seen, pending = {expr}, [expr]
    while pending:
        part = pending.pop()
        yield part
        for child in reversed(part.operative_parts if isinstance(part, OpaqueAtom) else part.args):
            if child not in seen:
                seen.add(child)
                pending.append(child)


def find_instances(expr: Basic, kind: type | UnionType | tuple[type, ...]) -> list[Any]:
    """The subexpressions of `expr` that are instances of `kind`, in a reproducible order."""
    return [part for part in _list_subexpressions(expr) if isinstance(part, kind)]


def require_no_prior_bound(body: Basic, variable: Symbol) -> None:
    """Raises `InputError` if `variable` bounds a prior in `body`: it selects a class, so it cannot vary."""
    for prior in find_instances(body, AnyPrior):
        if prior.bound == variable:
            raise InputError(f"{variable} bounds the unspecified prior {prior}, so it cannot vary here")


@lru_cache(maxsize=512)
def _list_subexpressions(expr: Basic) -> tuple[Basic, ...]:
    return tuple(walk_expression(expr))
