"""What a certificate proves, and what a certificate is."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import sympy
from sympy import Basic, Expr, Symbol

from derive.errors import Unsupported
from derive.expressions import Index, get_bounds

_SIGN_ASSUMPTIONS = ("real", "positive", "nonnegative", "negative", "nonpositive")
_PARAMETER_ASSUMPTIONS = tuple(Symbol("u", **{name: True}).assumptions0 for name in _SIGN_ASSUMPTIONS)


class CertificateError(Unsupported):
    """A rule was applied outside its precondition, or its conclusion is not the goal."""


def require(condition: object, message: str) -> None:
    """Raise `CertificateError(message)` unless `condition` is true."""
    if not condition:
        raise CertificateError(message)


def require_parameter(symbol: Symbol) -> None:
    """Raise `CertificateError` unless SymPy assumes nothing of `symbol` but that it is in its range."""
    is_parameter = isinstance(symbol, Symbol) and symbol.assumptions0 in _PARAMETER_ASSUMPTIONS
    require(is_parameter, f"{symbol} is not a continuous real parameter")


class Inequality(NamedTuple):
    """`expr > 0` if `is_strict`, and otherwise `expr >= 0`."""

    expr: Expr
    is_strict: bool = False


class Lemma(NamedTuple):
    """An inequality of the claim `id`, which holds for all symbols in their ranges that meet `conditions`."""

    id: str
    inequality: Inequality
    conditions: tuple[Inequality, ...] = ()


@dataclass(frozen=True)
class Context:
    """The symbols in scope, the hypotheses on them, and the parts that are known to be defined."""

    symbols: tuple[Symbol, ...] = ()
    hypotheses: tuple[Inequality, ...] = ()
    lemmas: tuple[Lemma, ...] = ()
    defined: frozenset[Basic] = frozenset()

    def assume(self, *hypotheses: Inequality) -> Context:
        for hypothesis in hypotheses:
            self.require_in_scope(hypothesis.expr)
        return replace(self, hypotheses=tuple(dict.fromkeys([*self.hypotheses, *hypotheses])))

    def require_in_scope(self, expr: Expr) -> None:
        if unknown := expr.free_symbols.difference(self.symbols):
            raise CertificateError(f"the symbols {unknown} are not among {self.symbols}")

    def mark_defined(self, parts: Iterable[Basic]) -> Context:
        return replace(self, defined=self.defined.union(parts))

    def declare(self, *symbols: Symbol) -> Context:
        """Bring new `symbols` into scope, with their ranges as hypotheses."""
        require(len(set(symbols) - set(self.symbols)) == len(symbols), f"the symbols {symbols} are not new")
        ranges = (bound for symbol in symbols for bound in list_range_bounds(symbol))
        return replace(self, symbols=(*self.symbols, *symbols)).assume(*ranges)


class Goal(NamedTuple):
    """`expr >= 0`, or `> 0`, wherever the hypotheses hold: for all symbols, and all free random variables."""

    expr: Expr
    is_strict: bool
    context: Context

    def replace_expr(self, expr: Expr, is_strict: bool | None = None) -> Goal:
        """Another goal in the same context, by default as strict as this one."""
        return Goal(expr, self.is_strict if is_strict is None else is_strict, self.context)

    def list_operands(self, exprs: Iterable[Expr]) -> tuple[Goal, ...]:
        return tuple(Goal(expr, False, self.context) for expr in exprs)


class Inference(NamedTuple):
    """`conclusion` is non-negative, and positive for a strict goal, if all `premises` hold.

    The expressions of `operands` must be defined. SymPy may have hidden them, as in sqrt(x)^2 = x.
    """

    conclusion: Expr
    premises: tuple[Goal, ...] = ()
    is_strict: bool = True  # whether the rule can serve a strict goal
    operands: tuple[Goal, ...] = ()


type InferenceRule = Callable[..., Inference]


class Certificate(NamedTuple):
    """The id of a rule, its arguments, and a certificate for each premise."""

    rule: str
    arguments: tuple[Any, ...] = ()  # as in the signature of the rule
    premises: tuple[Certificate | None, ...] = ()


def list_range_bounds(symbol: Symbol, value: Expr | None = None, is_closed: bool = False) -> list[Inequality]:
    """The inequalities which say that `value`, by default `symbol` itself, is in the range of `symbol`."""
    value = symbol if value is None else value
    if isinstance(symbol, Index):
        return [Inequality(value - 1), Inequality(symbol.size - value)]
    if symbol.is_integer and symbol.is_positive:
        return [Inequality(value - 1)]
    lower, upper = get_bounds(symbol)
    may_be_zero_at_end = symbol.is_zero is None and (symbol.is_nonnegative or symbol.is_nonpositive)
    gaps = (gap for gap, end in ((value - lower, lower), (upper - value, upper)) if not end.is_infinite)
    return [Inequality(gap, not (is_closed or may_be_zero_at_end)) for gap in gaps]


def to_inequalities(conditions: Iterable[Basic]) -> tuple[Inequality, ...]:
    """SymPy's `<`, `<=`, `>`, `>=` and conjunctions of them. `CertificateError` for any other condition."""
    parts = [part for whole in conditions for part in sympy.And.make_args(whole) if part is not sympy.true]
    for part in parts:
        require(isinstance(part, sympy.Lt | sympy.Le | sympy.Gt | sympy.Ge), f"{part} is no inequality")
    return tuple(Inequality(part.gts - part.lts, isinstance(part, sympy.Lt | sympy.Gt)) for part in parts)
