"""Suprema, infima and the points that attain them, over the closed range of a parameter."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from sympy import Basic, Expr, Symbol
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.printer import Printer

from derive.errors import InputError
from derive.exact import to_exact
from derive.expressions.calls import Definition
from derive.expressions.node import Node, require_no_prior_bound
from derive.expressions.symbols import (
    create_fresh_symbol,
    create_parameter,
    get_bounds,
    rename_capturing_symbols,
)

type _Transform = Callable[[Expr], Expr]


class Extremum(Node):
    """`kind(body, variable, lower, upper)`. The range holds those of its ends that are finite."""

    word: ClassVar[str]
    operator: ClassVar[str]
    sign: ClassVar[int]  # 1 where the body is maximised
    is_point: ClassVar[bool] = False  # whether it stands for the optimiser, and not for the optimum
    is_operator = True
    precedence = PRECEDENCE["Func"]

    @property
    def body(self) -> Expr:
        return self.args[0]

    @property
    def variable(self) -> Symbol:
        return self.args[1]

    @property
    def limits(self) -> tuple[Expr, Expr]:
        return self.args[2], self.args[3]

    @property
    def free_symbols(self) -> set[Symbol]:
        return set(self.body.free_symbols - {self.variable}).union(*(end.free_symbols for end in self.limits))

    def _transform(
        self, renamed: Mapping[Symbol, Symbol], transform_body: _Transform, transform_limit: _Transform
    ) -> Expr:
        """The node with its variable `renamed`, and the transforms applied to its body and limits."""
        body = self.body._subs(self.variable, renamed[self.variable]) if renamed else self.body
        changed = transform_body(body), *map(transform_limit, self.limits)
        if changed == (body, *self.limits):
            return self
        variable = renamed.get(self.variable, self.variable)
        return type(self)(changed[0], variable, *changed[1:])

    def _eval_subs(self, old: Basic, new: Basic) -> Expr:
        def substitute(part: Expr) -> Expr:
            return part._subs(old, new)

        if self.variable in old.free_symbols:
            return self._transform({}, lambda body: body, substitute)
        return self._transform(
            rename_capturing_symbols([self.variable], self.free_symbols | {old}, {old: new}),
            substitute,
            substitute,
        )

    def _xreplace(self, rule: Mapping[Basic, Basic]) -> tuple[Basic, bool]:
        if self in rule:
            return rule[self], True
        inner = {old: new for old, new in rule.items() if self.variable not in old.free_symbols}
        compound_keys = {old for old in inner if not old.is_Symbol}
        renamed = rename_capturing_symbols([self.variable], self.free_symbols | compound_keys, inner)
        result = self._transform(renamed, lambda body: body.xreplace(inner), lambda end: end.xreplace(rule))
        return result, result is not self

    def latex_from(self, body: Any, variable: str, lower: str, upper: str) -> str:
        subscript = {
            (False, False): rf"{lower} \le {variable} \le {upper}",
            (False, True): rf"{variable} \ge {lower}",
            (True, False): rf"{variable} \le {upper}",
            (True, True): rf"{variable} \in \mathbb{{R}}",
        }[bool(self.limits[0].is_infinite), bool(self.limits[1].is_infinite)]
        return f"{self.operator}_{{{subscript}}} {body.operand}"

    def _derive_text(self, printer: Printer) -> str:
        arguments = self.args[:2] if self.limits == get_bounds(self.variable) else self.args
        return f"{self.word}({', '.join(map(printer._print, arguments))})"


class Sup(Extremum):
    word, operator, sign = "sup", r"\sup", 1


class Inf(Extremum):
    word, operator, sign = "inf", r"\inf", -1


class ArgMax(Extremum):
    word, operator, sign, is_point = "argmax", r"\arg\max", 1, True


class ArgMin(Extremum):
    word, operator, sign, is_point = "argmin", r"\arg\min", -1, True


def sup(body: Any, over: Symbol | Sequence[Symbol], lower: Any = None, upper: Any = None) -> Expr:
    """The supremum over one parameter or several, each in its own range or from `lower` to `upper`."""
    return _build_nested(Sup, body, over, lower, upper)


def inf(body: Any, over: Symbol | Sequence[Symbol], lower: Any = None, upper: Any = None) -> Expr:
    """The infimum over one parameter or several, each in its own range or from `lower` to `upper`."""
    return _build_nested(Inf, body, over, lower, upper)


def argmax(body: Any, over: Symbol, lower: Any = None, upper: Any = None) -> Expr:
    """The point at which `body` is largest. It has a value only where there is exactly one."""
    return _build_extremum(ArgMax, body, over, lower, upper)


def argmin(body: Any, over: Symbol, lower: Any = None, upper: Any = None) -> Expr:
    """The point at which `body` is smallest. It has a value only where there is exactly one."""
    return _build_extremum(ArgMin, body, over, lower, upper)


def conjugate(function: Callable[[Expr], Any]) -> Definition:
    """The monotone conjugate f*(x) = sup over y >= 0 of x y - f(y), as a definition to be called."""
    taken = to_exact(function(create_parameter("y"))).free_symbols | getattr(function, "free_symbols", set())
    y = create_fresh_symbol(create_parameter("y"), taken)
    x = create_fresh_symbol(create_parameter("x"), taken)
    name, tex = getattr(function, "name", "f"), getattr(function, "tex", "")
    starred = f"{name}*" if name.endswith("*") else f"{name}^*"
    return Definition(starred, [x], sup(x * y - function(y), y), tex and f"{{{tex}}}^*")


def _build_nested(kind: type[Extremum], body: Any, over: Any, lower: Any, upper: Any) -> Expr:
    for variable in reversed(over if isinstance(over, tuple | list) else [over]):
        body = _build_extremum(kind, body, variable, lower, upper)
    return to_exact(body)


def _build_extremum(kind: type[Extremum], body: Any, variable: Any, lower: Any, upper: Any) -> Expr:
    if not isinstance(variable, Symbol) or variable.is_integer:
        raise InputError(f"{kind.word} runs over a continuous parameter, and {variable} is none")
    require_no_prior_bound(to_exact(body), variable)
    minimum, maximum = get_bounds(variable)
    lower, upper = (
        minimum if lower is None else to_exact(lower),
        maximum if upper is None else to_exact(upper),
    )
    if (upper - lower).is_extended_negative or (lower == upper and lower.is_infinite):
        raise InputError(f"the range from {lower} to {upper} of {variable} is empty")
    # SymPy has already simplified the body with what it knows of the variable's sign.
    if (lower - minimum).is_extended_negative or (maximum - upper).is_extended_negative:
        raise InputError(f"{variable} lies between {minimum} and {maximum}, so not from {lower} to {upper}")
    return kind(to_exact(body), variable, lower, upper)
