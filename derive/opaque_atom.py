"""A SymPy atom that holds expressions which rewriting cannot reach."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Self
from weakref import WeakValueDictionary

import sympy
from sympy import Basic, Symbol
from sympy.core.function import AppliedUndef, UndefinedFunction
from sympy.printing.latex import LatexPrinter
from sympy.printing.printer import Printer

from derive.sympy_protocol import format_latex

# The intern table of `from_parts`. An entry is removed when its atom is garbage-collected.
_INTERNED: WeakValueDictionary[tuple[object, ...], Any] = WeakValueDictionary()


class OpaqueAtom(sympy.Atom):  # type: ignore[misc]
    """Hides `parts` from `expand` and `simplify`, but not from `subs` and `free_symbols`.

    As plain arguments, a model or a prior would be rewritten by every pass of SymPy. As Python
    attributes, their parameters would be invisible, so that `diff` would return 0.
    """

    parts: tuple[Any, ...]

    @classmethod
    def from_parts(cls, *parts: Any) -> Self:
        # One object for each value: SymPy compares deep trees slowly, but skips identical ones.
        key = (cls, *(sympy.sympify(part, strict=True) for part in parts))
        atom: Self | None = _INTERNED.get(key)
        if atom is None:
            atom = _INTERNED[key] = Basic.__new__(cls)
            atom.parts = key[1:]
        return atom

    @property
    def operative_parts(self) -> tuple[Any, ...]:
        """The parts that determine the value. Any others only record how the atom prints."""
        return self.parts

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return _restore_atom, (type(self), self.parts)

    def _hashable_content(self) -> tuple[Any, ...]:
        return self.parts

    @cached_property
    def _symbols(self) -> frozenset[Symbol]:
        return frozenset().union(*(part.free_symbols for part in self.parts))

    @property
    def free_symbols(self) -> set[Symbol]:
        return set(self._symbols)

    @cached_property
    def args(self) -> tuple[Symbol, ...]:
        """The free symbols, so that `has`, `Poly` and `integrate` do not take this for a constant."""
        return tuple(sorted(self._symbols, key=str))

    @property
    def func(self) -> Callable[..., Basic]:
        return lambda *values: self.xreplace(dict(zip(self.args, values, strict=True)))

    def sort_key(self, order: object = None) -> Any:
        inner = tuple(part.sort_key() for part in self.parts)
        return self.class_key(), (len(inner), inner), sympy.S.One.sort_key(), sympy.S.One

    def _may_contain(self, old: object) -> bool:
        if isinstance(old, Symbol):
            return old in self._symbols
        return isinstance(old, AppliedUndef | UndefinedFunction | OpaqueAtom)

    def _eval_subs(self, old: Basic, new: Basic) -> Basic:
        if not self._may_contain(old):
            return self
        return self.from_parts(*(part._subs(old, new) for part in self.parts))

    def _xreplace(self, rule: Mapping[Basic, Basic]) -> tuple[Basic, bool]:
        if self in rule:
            return rule[self], True
        inner = (
            {old: new for old, new in rule.items() if self._may_contain(old)}
            if hasattr(rule, "items")
            else {}
        )
        parts = tuple(part.xreplace(inner) for part in self.parts) if inner else self.parts
        return (self, False) if parts == self.parts else (self.from_parts(*parts), True)

    def xreplace(self, rule: Mapping[Basic, Basic], hack2: bool = False) -> Basic:
        return self._xreplace(rule)[0]

    def _sympystr(self, printer: object) -> str:
        return str(self)

    def _latex(self, printer: LatexPrinter | None = None) -> str:
        return format_latex(self, printer)

    def _repr_latex_(self) -> str:
        return f"$\\displaystyle {self._latex()}$"

    def _sympyrepr(self, printer: Printer) -> str:
        return f"{type(self).__name__}.from_parts({', '.join(map(printer._print, self.parts))})"


def _restore_atom(kind: type[OpaqueAtom], parts: tuple[Any, ...]) -> OpaqueAtom:
    return kind.from_parts(*parts)
