"""Named quantities and inert derivatives."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, Self

import sympy
from sympy import Basic, Expr, Symbol, Tuple
from sympy.core.symbol import Str

from derive.errors import InputError
from derive.exact import to_exact
from derive.expressions.node import Node
from derive.expressions.symbols import Index, rename_capturing_symbols
from derive.opaque_atom import OpaqueAtom


class Definition(OpaqueAtom):
    """`name(variables) := body`. Calling it gives a node that prints as the name and means the body.

    Replicas in the body stay free, so that an enclosing bracket binds them. `tex` is trusted LaTeX.
    """

    def __new__(cls, name: str, variables: Iterable[Symbol], body: Any, tex: str = "") -> Definition:
        return cls.from_parts(Str(name), Tuple(*variables), to_exact(body), Str(tex))

    @property
    def name(self) -> str:
        return str(self.parts[0].name)

    @property
    def variables(self) -> tuple[Symbol, ...]:
        return tuple(self.parts[1])

    @property
    def body(self) -> Expr:
        return self.parts[2]

    @property
    def tex(self) -> str:
        return str(self.parts[3].name)

    @property
    def operative_parts(self) -> tuple[Any, ...]:
        return self.parts[:4]

    def map_expressions(self, transform: Callable[[Basic], Basic]) -> Self:
        """The definition with `transform` applied to the body, and to the further parts of a subclass."""
        name, variables, body, tex, *further = self.parts
        return self.from_parts(name, variables, transform(body), tex, *map(transform, further))

    def __call__(self, *arguments: Any) -> Expr:
        return self.derivative(*[0] * len(self.variables))(*arguments)

    def __getitem__(self, sites: Any) -> Expr:
        return self(*sites) if isinstance(sites, tuple) else self(sites)

    __iter__ = None
    _iterable = False

    def derivative(self, *orders: int) -> Callable[..., Expr]:
        """The derivative of the given order in each variable, to be called: `psi.derivative(1)(lam * q)`."""

        def call(*arguments: Any) -> Expr:
            if not len(arguments) == len(orders) == len(self.variables):
                raise InputError(f"{self.name} takes {len(self.variables)} arguments, not {len(arguments)}")
            return Call(self, Tuple(*orders), *map(to_exact, arguments))

        return call

    @cached_property
    def _symbols(self) -> frozenset[Symbol]:
        sizes = [v.size for v in self.variables if isinstance(v, Index)]
        return frozenset(Tuple(self.body, *sizes).free_symbols - set(self.variables))

    def _eval_subs(self, old: Basic, new: Basic) -> Basic:
        # A function such as q(t) is replaced under the binder of t; a symbol must not be captured.
        return self._xreplace({old: new})[0] if isinstance(old, Symbol) else super()._eval_subs(old, new)

    def _xreplace(self, rule: Mapping[Basic, Basic]) -> tuple[Basic, bool]:
        if renamed := rename_capturing_symbols(self.variables, self.free_symbols, rule):
            return self.from_parts(*(part.xreplace(renamed) for part in self.parts))._xreplace(rule)
        return super()._xreplace(rule)

    def __str__(self) -> str:
        return self.name


class DerivedForm(Definition):
    """An anonymous definition that prints as it was typed, and whose body is written out in other nodes.

    The engines see only the body. The parts after the first four hold the typed form.
    """

    @classmethod
    def create(cls, variables: Iterable[Symbol], body: Expr, *typed: Basic) -> Self:
        return cls.from_parts(Str(""), Tuple(*variables), body, Str(""), *typed)


class Call(Node):
    """`Call(definition, orders, *arguments)`: a definition, or one of its derivatives, at a point."""

    @property
    def definition(self) -> Definition:
        return self.args[0]  # type: ignore[no-any-return]

    @property
    def orders(self) -> tuple[int, ...]:
        return tuple(map(int, self.args[1]))

    @property
    def arguments(self) -> tuple[Expr, ...]:
        return tuple(self.args[2:])

    def _eval_derivative(self, symbol: Symbol) -> Expr:
        if symbol in self.definition.free_symbols:
            return super()._eval_derivative(symbol)
        terms = []
        for position, argument in enumerate(self.arguments):
            if symbol in argument.free_symbols:
                orders = [order + (k == position) for k, order in enumerate(self.orders)]
                terms.append(Call(self.definition, Tuple(*orders), *self.arguments) * argument.diff(symbol))
        return sympy.Add(*terms)

    def doit(self, **hints: Any) -> Expr:
        """Substitutes the arguments into the body, after taking the derivatives that SymPy can."""
        body, variables = self.definition.body.doit(**hints), self.definition.variables
        for variable, order in zip(variables, self.orders, strict=True):
            body = body.diff(variable, order) if order else body
        return body.subs(dict(zip(variables, self.arguments, strict=True)), simultaneous=True)


def named(name: str, body: Any, tex: str = "") -> Expr:
    """An abbreviation: prints as `name` and means `body`."""
    return Definition(name, (), body, tex)()


def differentiate_in_parameter(body: Any, symbol: Symbol, order: int = 1) -> Expr:
    """The derivative of `body` in a parameter, unevaluated: each engine takes it independently."""
    if not isinstance(symbol, Symbol) or isinstance(symbol, Index) or symbol.is_integer:
        raise InputError(f"only a continuous parameter has a derivative, and {symbol} is none")
    if order < 0:
        raise InputError(f"the order of a derivative cannot be {order}")
    return Definition("", (symbol,), body).derivative(order)(symbol)


Node.build_derivative = differentiate_in_parameter


def get_derived_form(expr: Basic) -> DerivedForm | None:
    """The derived form that `expr` is, unless it is differentiated or taken at another point."""
    if not (isinstance(expr, Call) and isinstance(expr.definition, DerivedForm)):
        return None
    return expr.definition if expr.arguments == expr.definition.variables and not any(expr.orders) else None


def resolve_named_definition(obj: Any) -> Any:
    """The `Definition` of `obj` if it is a named call at its own variables; otherwise `obj` itself."""
    is_named = isinstance(obj, Call) and obj.definition.name
    return obj.definition if is_named and obj == obj.definition(*obj.definition.variables) else obj
