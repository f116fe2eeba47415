"""Opens integrals, extrema and calls: their variables are replaced by fresh `BoundVariable`s."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from sympy import Expr, Symbol

from derive.calculus.domain.context import Context
from derive.calculus.domain.growth import BOUNDED, UNKNOWN, Growth, join_growths
from derive.calculus.domain.terms import substitute_symbols
from derive.calculus.domain.values import Value
from derive.calculus.domain.variables import CACHE_SIZE, BoundVariable, Role, make_bound_variable


class OpenedRange(NamedTuple):
    variable: BoundVariable
    body: Expr
    radius: Growth  # bounds |variable|; UNKNOWN on an infinite range
    limits: tuple[Value, ...]  # the values of the finite limits


@lru_cache(maxsize=CACHE_SIZE)
def open_range(
    body: Expr, symbol: Symbol, limits: tuple[Expr, Expr], role: Role, context: Context
) -> OpenedRange:
    values = tuple(context.analyze(end) for end in limits if not end.is_infinite)
    radius = join_growths(value.growth for value in values) if len(values) == 2 else UNKNOWN
    variable = make_bound_variable(symbol.name, role, limits, is_unbounded=radius != BOUNDED)
    return OpenedRange(variable, substitute_symbols(body, {symbol: variable}), radius, values)


def close_kinks(
    value: Value, variable: BoundVariable, symbols: set[Symbol], only_attained: bool = False
) -> Value:
    """`value` with each kink in `variable` made a kink in `symbols`, on which `variable` depends."""
    kinks = (
        kink._replace(symbols=kink.symbols | symbols)
        if variable in kink.symbols and (kink.is_attained or not only_attained)
        else kink
        for kink in value.kinks
    )
    return replace(value, kinks=frozenset(kinks))
