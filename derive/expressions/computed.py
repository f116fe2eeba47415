"""Quantities that a library function computes: a solver's answer, or a simulation's."""

from collections.abc import Callable
from typing import Any

import sympy
from sympy import Basic, Expr
from sympy.core.symbol import Str
from sympy.printing.printer import Printer

from derive.exact import to_exact
from derive.expressions.node import Node


class Routine(sympy.Atom):  # type: ignore[misc]
    """A named function of priors and exact numbers. Calling it gives a `Computed` node.

    `function(*settings, *arguments, digits=d)` returns a number that is right to d digits. One of fixed
    precision states `digits`: its error is within 10^-digits times (1 + |value|). A routine that
    `is_random` gets no digits, and returns one number for each of its independent, seeded runs.
    With `is_nonnegative`, the exact value is known to be at least 0.
    `settings` are hashable and do not print; `tex` is trusted LaTeX.
    """

    function: Callable[..., Any]
    name: str
    tex: str
    settings: tuple[Any, ...]
    digits: int | None
    is_random: bool
    has_nonnegative_values: bool  # `is_nonnegative` would be SymPy's assumption on the atom itself

    def __new__(
        cls,
        function: Callable[..., Any],
        name: str,
        tex: str = "",
        settings: tuple[Any, ...] = (),
        digits: int | None = None,
        is_random: bool = False,
        is_nonnegative: bool = False,
    ) -> Routine:
        routine: Routine = Basic.__new__(cls)
        routine.function, routine.name, routine.tex = function, name, tex
        routine.settings, routine.digits, routine.is_random = settings, digits, is_random
        routine.has_nonnegative_values = is_nonnegative
        return routine

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return Routine, (
            self.function,
            self.name,
            self.tex,
            self.settings,
            self.digits,
            self.is_random,
            self.has_nonnegative_values,
        )

    def _hashable_content(self) -> tuple[Any, ...]:
        return (
            self.name,
            repr((self.settings, self.digits, self.is_random, self.has_nonnegative_values)),
            id(self.function),
        )

    def __call__(self, *arguments: Any) -> Expr:
        return Computed(self, *(to_exact(argument, f"an argument of {self.name}") for argument in arguments))

    def _sympystr(self, printer: object) -> str:
        return self.name

    _derive_text = _sympystr

    def _latex(self, printer: Printer) -> str:
        return self.tex or str(printer._print(Str(self.name)))


class Computed(Node):
    """`Computed(routine, *arguments)`. The calculus treats it as an unknown number."""

    @property
    def routine(self) -> Routine:
        return self.args[0]  # type: ignore[no-any-return]

    @property
    def arguments(self) -> tuple[Basic, ...]:
        return tuple(self.args[1:])

    def _eval_is_extended_nonnegative(self) -> bool | None:
        return self.routine.has_nonnegative_values or None

    def _derive_text(self, printer: Printer) -> str:
        return f"{self.routine.name}({', '.join(map(printer._print, self.arguments))})"

    def latex_from(self, name: str, *arguments: str) -> str:
        return rf"{name}\left({', '.join(arguments)}\right)"
