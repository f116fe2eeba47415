"""Scopes and name resolution, which the builders of expressions and of operators share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from lark import Token
from sympy import Basic, Symbol

from derive.expressions import (
    Index,
)
from derive.parser.operators import ArithmeticBuilder
from derive.parser.source import Location
from derive.parser.symbol_table import SymbolEntry, SymbolTable


class UnresolvedDependencyError(Exception):
    """The expression at `location` needs the model, or another object that is not built yet."""

    def __init__(self, location: Location) -> None:
        self.location = location


class BuildContext(NamedTuple):
    """What encloses the expression that is being built."""

    bound_symbols: frozendict[str, Symbol] = frozendict()  # indices, and variables of integrals and extrema
    allows_replicas: bool = True
    allows_remainders: bool = False
    in_expectation: bool = False
    relations: tuple[Basic, ...] = ()  # between the bound indices
    is_restricted: bool = False  # whether it is inside a sum over a range such as i <= j or j != i
    open_indices: frozenset[Index] = frozenset()  # of a `let`: their ranges are known only where it is used


class ScopedBuilder(ArithmeticBuilder):
    """Resolves the names of `symbols`, and tracks in `context` what encloses the current expression."""

    def __init__(self, symbols: SymbolTable) -> None:
        super().__init__(symbols.source)
        self.symbols, self.context = symbols, BuildContext()

    @contextmanager
    def enter_scope(self, bound: Sequence[Symbol] = (), **changes: Any) -> Iterator[None]:
        """Binds `bound` and applies `changes` to the context. No remainder is allowed inside."""
        outer = self.context
        bound_symbols = outer.bound_symbols | {symbol.name: symbol for symbol in bound}
        self.context = outer._replace(bound_symbols=bound_symbols, allows_remainders=False, **changes)
        try:
            yield
        finally:
            self.context = outer

    def resolve_name(self, name: Token) -> tuple[SymbolEntry, Any]:
        """The entry of `name` and its object: for a signal, the copy that `name` denotes."""
        entry = self.symbols.find(name)
        if entry is None:
            raise self.symbols.make_undeclared_error(name)
        value = (entry.signal or entry).value
        if entry.is_unreadable:
            raise self.symbols.make_forward_reference_error(name)
        if value is None:
            raise UnresolvedDependencyError(name)
        if entry.kind == "noise":
            self.conditions += entry.conditions
        if not entry.is_copy:
            return entry, value
        self.conditions += (entry.signal or entry).conditions
        return entry, value.replica(self.symbols.get_copy_label(name))
