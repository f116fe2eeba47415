"""The remainders O(...) and o(...). `derive.claims` turns a chain that holds one into order bounds."""

from collections.abc import Sequence
from typing import Any

from sympy import Dummy, Expr, S, Symbol, Tuple, sympify
from sympy.printing.printer import Printer

from derive.errors import InputError
from derive.exact import to_exact
from derive.expressions.averages import find_free_sources
from derive.expressions.node import Node
from derive.expressions.symbols import Index


class OrderTerm(Node):
    """`OrderTerm(scale, variables, is_little_o, tag)`. Distinct tags keep two terms from cancelling.

    `variables` is empty unless the author names them.
    """

    @property
    def scale(self) -> Expr:
        return self.args[0]

    @property
    def variables(self) -> tuple[Symbol, ...]:
        return tuple(self.args[1])

    @property
    def is_little_o(self) -> bool:
        return bool(self.args[2])

    @property
    def free_symbols(self) -> set[Symbol]:
        return {*self.scale.free_symbols, *self.variables}

    def _derive_text(self, printer: Printer) -> str:
        arguments = ", ".join(map(printer._print, (self.scale, *self.variables)))
        return f"{'o' if self.is_little_o else 'O'}({arguments})"

    def latex_from(self, scale: object, *unused: object) -> str:
        return rf"{'o' if self.is_little_o else 'O'}\left({scale}\right)"


def rank_expansion_terms(terms: Sequence[Expr]) -> list[tuple[bool, int]]:
    """A sort key for each of `terms`: ascending powers of the s in O(s^4), and remainders last."""
    scales = [term.scale for term in terms if isinstance(term, OrderTerm)]
    if not scales:
        return [(False, 0)] * len(terms)
    base, exponent = scales[0].as_base_exp()
    is_power_series = exponent.is_positive and not base.is_integer
    powers = (term.as_powers_dict().get(base, S.Zero) if is_power_series else S.Zero for term in terms)
    return [
        (isinstance(term, OrderTerm), int(power) if power.is_Integer else 0)
        for term, power in zip(terms, map(S, powers), strict=True)
    ]


def O(scale: Any, *variables: Symbol) -> Expr:  # noqa: E743
    """A remainder of at most a constant times |scale|, as sizes grow or a parameter tends to 0.

    By default `variables` are the sizes in `scale`, or else its only parameter.
    """
    return _build_order_term(scale, variables, is_little_o=False)


def o(scale: Any, *variables: Symbol) -> Expr:
    """A remainder whose ratio to `scale` tends to 0. `variables` are as in `O`."""
    return _build_order_term(scale, variables, is_little_o=True)


def _build_order_term(scale: Any, variables: tuple[Symbol, ...], is_little_o: bool) -> Expr:
    scale = to_exact(scale, "the scale of a remainder")
    if scale == 0 or find_free_sources(scale) or scale.has(OrderTerm):
        raise InputError(f"the scale of a remainder must be non-zero and deterministic, not {scale}")
    for variable in variables:
        if not isinstance(variable, Symbol) or isinstance(variable, Index):
            raise InputError(f"a remainder is taken in a size or a parameter, and {variable} is neither")
    return OrderTerm(scale, Tuple(*variables), sympify(is_little_o), Dummy())
