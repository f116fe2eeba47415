"""Solutions of ordinary differential equations, as functions of time and of the initial values."""

from collections.abc import Sequence
from typing import Any

import sympy
from sympy import Expr, Integer, Symbol, Tuple
from sympy.core.symbol import Str
from sympy.printing.printer import Printer

from derive.errors import InputError
from derive.exact import to_exact
from derive.expressions.averages import find_free_sources
from derive.expressions.calls import Definition
from derive.expressions.node import Node


class Trajectory(Node):
    """`Trajectory(name, fields, coordinate, orders, time, *start)`: one coordinate of a solution.

    `orders` counts the derivatives taken in the time and in each starting value.
    """

    @property
    def fields(self) -> tuple[Definition, ...]:
        return tuple(self.args[1])

    @property
    def coordinate(self) -> int:
        return int(self.args[2])

    @property
    def orders(self) -> tuple[int, ...]:
        return tuple(map(int, self.args[3]))

    @property
    def point(self) -> tuple[Expr, ...]:
        """The time, and then the starting values."""
        return tuple(self.args[4:])

    def at(self, point: Sequence[Expr], orders: Sequence[int] = (), coordinate: int | None = None) -> Expr:
        """The same solution at `point`, by default with no derivative."""
        index = self.coordinate if coordinate is None else coordinate
        return self.func(*self.args[:2], Integer(index), Tuple(*orders or [0] * len(point)), *point)

    def fresh_point(self) -> tuple[Symbol, ...]:
        """New variables for the time and the starting values."""
        return tuple(sympy.Dummy(v.name, **v.assumptions0) for v in self.fields[0].variables)

    def _eval_derivative(self, symbol: Symbol) -> Expr:
        if symbol in self.args[1].free_symbols:
            return super()._eval_derivative(symbol)
        terms = (
            self.at(self.point, [order + (k == index) for k, order in enumerate(self.orders)])
            * argument.diff(symbol)
            for index, argument in enumerate(self.point)
            if symbol in argument.free_symbols
        )
        return sympy.Add(*terms)

    def _derive_text(self, printer: Printer) -> str:
        (in_time, *in_start), (time, *start) = self.orders, map(printer._print, self.point)
        partials = "".join(f"d{k} " * order for k, order in enumerate(in_start, 1))
        head = f"{self.args[0].name}{self.coordinate + 1}" + "'" * in_time
        return f"{f'({partials}{head})' if partials else head}({time}; {', '.join(start)})"

    def latex_from(self, name: Any, fields: Any, coordinate: Any, orders: Any, *point: Any) -> str:
        in_time, *in_start = self.orders
        partials = "".join(rf"\partial_{{{k}}} " * order for k, order in enumerate(in_start, 1))
        head = partials + f"{{{name}}}_{{{self.coordinate + 1}}}" + "'" * in_time
        return rf"{head}\left({point[0]}; {', '.join(point[1:])}\right)"


class Flow:
    """The system q_k' = fields[k](t, q_1, ..., q_d), for smooth fields, started at t = 0.

    `variables` are the time and the coordinates, in which the `fields` are written.
    """

    def __init__(self, name: str, variables: Sequence[Symbol], fields: Sequence[Any]) -> None:
        if not fields or len(variables) != len(fields) + 1:
            raise InputError(f"the flow {name} needs a time, and one coordinate for each field")
        if len({v for v in variables if isinstance(v, Symbol) and not v.is_integer}) < len(variables):
            raise InputError(f"the variables of the flow {name} must be distinct continuous parameters")
        self.name = name
        self.fields = tuple(Definition(f"R{k}", variables, field) for k, field in enumerate(fields, 1))
        if any(map(find_free_sources, self.fields)):
            raise InputError(f"a field of the flow {name} is random")

    def __call__(self, time: Any, start: Sequence[Any]) -> tuple[Expr, ...]:
        """Each coordinate at `time` of the solution with q(0) = `start`."""
        return self._build_coordinates(0, time, start)

    def velocity(self, time: Any, start: Sequence[Any]) -> tuple[Expr, ...]:
        """The derivative in time of each coordinate."""
        return self._build_coordinates(1, time, start)

    def _build_coordinates(self, order: int, time: Any, start: Sequence[Any]) -> tuple[Expr, ...]:
        if len(start) != len(self.fields):
            raise InputError(f"the flow {self.name} starts from {len(self.fields)} values, not {len(start)}")
        point = [to_exact(value) for value in (time, *start)]
        if any(map(find_free_sources, point)):
            raise InputError(f"the flow {self.name} is taken at a random time or start")
        fields, orders = Tuple(*self.fields), Tuple(order, *[0] * len(start))
        return tuple(
            Trajectory(Str(self.name), fields, Integer(k), orders, *point) for k in range(len(self.fields))
        )
