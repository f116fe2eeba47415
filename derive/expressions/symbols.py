"""Parameters, sizes, indices and unspecified functions."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import sympy
from sympy import Basic, Expr, S, Symbol
from sympy.core.function import UndefinedFunction

from derive.errors import InputError
from derive.exact import to_exact


class _ParametrizedSymbol(Symbol):  # type: ignore[misc]
    """A symbol whose identity includes some further expressions."""

    details: tuple[Expr, ...]

    @classmethod
    def _make(cls, name: str, details: tuple[Expr, ...], **assumptions: bool) -> Self:
        symbol: Self = Symbol.__xnew__(cls, name, **assumptions)
        symbol.details = details
        return symbol

    def _hashable_content(self) -> tuple[Any, ...]:
        return (*super()._hashable_content(), *self.details)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return type(self), (self.name, *self.details)


class Bounded(_ParametrizedSymbol):
    """A real parameter in the open interval (lower, upper)."""

    def __new__(cls, name: str, lower: Expr, upper: Expr) -> Self:
        sign = "positive" if lower.is_nonnegative else "negative" if upper.is_nonpositive else "real"
        return cls._make(name, (lower, upper), **{sign: True})


class Index(_ParametrizedSymbol):
    """A site from 1 to `size`."""

    def __new__(cls, name: str, size: Any) -> Self:
        return cls._make(name, (to_exact(size),), integer=True, positive=True)

    @property
    def size(self) -> Expr:
        return self.details[0]

    def _eval_subs(self, old: Basic, new: Basic) -> Index:
        return Index(self.name, self.size._subs(old, new)) if old in self.size.free_symbols else self

    def _xreplace(self, rule: Mapping[Basic, Basic]) -> tuple[Basic, bool]:
        if self in rule:
            return rule[self], True
        size, changed = self.size._xreplace(rule)
        return (Index(self.name, size) if changed else self), changed


def create_parameter(name: str, lower: Any = 0, upper: Any = S.Infinity) -> Symbol:
    """A parameter in (lower, upper). By default it is SymPy's own `Symbol(name, positive=True)`."""
    lower, upper = to_exact(lower), to_exact(upper)
    if lower == upper or (upper - lower).is_extended_positive is False:
        raise InputError(f"the range ({lower}, {upper}) of {name} is empty")
    if (lower, upper) == (0, S.Infinity):
        return Symbol(name, positive=True)
    if (lower, upper) == (-S.Infinity, S.Infinity):
        return Symbol(name, real=True)
    return Bounded(name, lower, upper)


def size(name: str) -> Symbol:
    """The length of a signal: any positive integer."""
    return Symbol(name, integer=True, positive=True)


def indices(names: str, size: Any) -> tuple[Index, ...]:
    """Indices that run from 1 to `size`, as in `indices("i j", n)`."""
    return tuple(Index(name, size) for name in names.split())


def function(name: str, positive: bool = True) -> UndefinedFunction:
    """An unspecified smooth function; a claim about it must hold for each one."""
    return sympy.Function(name, positive=True) if positive else sympy.Function(name, real=True)


def get_bounds(symbol: Symbol) -> tuple[Expr, Expr]:
    """The open interval in which a parameter lies."""
    if isinstance(symbol, Bounded):
        return symbol.details[0], symbol.details[1]
    return (
        S.Zero if symbol.is_nonnegative else -S.Infinity,
        S.Zero if symbol.is_nonpositive else S.Infinity,
    )


def create_fresh_symbol(symbol: Symbol, taken: set[Symbol]) -> Symbol:
    """A symbol with the range of `symbol`, under a name that none of `taken` has."""
    names, name = {other.name for other in taken}, symbol.name
    while name in names:
        name += "'"
    if isinstance(symbol, _ParametrizedSymbol):
        return type(symbol)(name, *symbol.details)
    return Symbol(name, **symbol.assumptions0)


def rename_capturing_symbols(
    bound: Iterable[Symbol], free: set[Symbol], rule: Mapping[Basic, Any]
) -> dict[Symbol, Symbol]:
    """New names for those `bound` symbols that would capture what `rule` substitutes for `free` ones."""
    incoming = set().union(*(sympy.sympify(rule[s]).free_symbols for s in free if s in rule))
    taken = {symbol for symbol in (*free, *incoming, *bound) if isinstance(symbol, Symbol)}
    names = {symbol.name for symbol in incoming}
    renamed = {}
    for symbol in bound:
        if symbol.name in names:
            renamed[symbol] = create_fresh_symbol(symbol, taken)
            taken.add(renamed[symbol])
    return renamed
