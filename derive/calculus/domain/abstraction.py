"""Abstracts an expression to a rational function of symbols in ranges, whose sign `scalar_signs` decides."""

from math import inf
from typing import Protocol

import sympy
from sympy import Expr, S, Symbol

from derive.calculus.domain.growth import BOUNDED, UNKNOWN, Growth
from derive.calculus.domain.intervals import NONNEGATIVE, NONZERO, ZERO, Interval, Signs, to_sympy
from derive.calculus.domain.scalar_signs import Condition, Range, find_signs
from derive.calculus.domain.terms import can_inline, inline_call
from derive.calculus.domain.values import DomainError, Value
from derive.calculus.domain.variables import BoundVariable, Role, find_varying, get_prior
from derive.expressions import (
    Bracket,
    Call,
    Entry,
    Expect,
    Index,
    ParameterEntry,
    find_free_sources,
    get_bounds,
)
from derive.priors import AnyPrior, Density

MAX_ENUMERATED_ATOMS = 6


class Hypotheses(Protocol):
    """What an abstraction reads of the context of an expression."""

    @property
    def conditions(self) -> tuple[Condition, ...]: ...

    def analyze(self, expression: Expr) -> Value: ...

    def truncate_conditions(self, count: int) -> Hypotheses: ...


class Abstraction:
    """`expression` and the conditions of `context`, with a fresh symbol for each part that is not rational.

    With `is_uniform`, the range of each varying part is closed wherever no bound is known on how fast the
    part approaches an endpoint. A rational function that is non-zero on such a box is, by the Lojasiewicz
    inequality, at least a power of the distance to its boundary; `margin` bounds the reciprocal of that.
    """

    def __init__(self, context: Hypotheses, expression: Expr, is_uniform: bool) -> None:
        self.context, self.is_uniform = context, is_uniform
        self.symbols: dict[Expr, Expr] = {}
        self.ranges: dict[Symbol, Range] = {}
        self.margin = BOUNDED
        self.expression = self._convert(expression)
        self.conditions: list[Condition] = []
        for index, (difference, signs) in enumerate(context.conditions):
            self.context = context.truncate_conditions(index)
            closure = signs | ZERO if is_uniform and find_varying(difference) else signs
            try:
                self.conditions.append(Condition(self._convert(difference), closure))
            except DomainError:
                continue
        for atom, symbol in self.symbols.items():
            if (
                isinstance(atom, Expect | Bracket)
                and (square := atom.func(atom.body**2, *atom.args[1:])) in self.symbols
            ):
                self.conditions.append(Condition(self.symbols[square] - symbol**2, NONNEGATIVE))  # a variance

    def find_signs(self) -> Signs:
        return find_signs(self.expression, self.ranges, tuple(self.conditions))

    def bound_reciprocal(self) -> Growth:
        if not self.find_signs() <= NONZERO:
            return UNKNOWN
        # The power of the margin is unknown, which only the exponential form can express.
        return self.margin.take_logarithm().take_exponential()

    def _convert(self, expression: Expr) -> Expr:
        if expression.is_Rational or expression in (S.Infinity, S.NegativeInfinity):
            return expression
        if expression.is_Add or expression.is_Mul or (expression.is_Pow and expression.exp.is_Integer):
            return expression.func(*map(self._convert, expression.args))
        if isinstance(expression, sympy.Abs | sympy.Max | sympy.Min):
            return expression.func(*map(self._convert, expression.args), evaluate=False)
        if expression not in self.symbols:
            self.symbols[expression] = self._convert_atom(expression)
        return self.symbols[expression]

    def _convert_atom(self, atom: Expr) -> Expr:
        if isinstance(atom, Call) and can_inline(atom):
            return self._convert(inline_call(atom))
        if isinstance(atom, Expect) and (moment := _get_moment(atom)) is not None:
            return self._convert(moment)
        return self._declare(self._find_range(atom))

    def _declare(self, symbol_range: Range) -> Symbol:
        symbol = Symbol(f"a{len(self.ranges)}")  # reproducible, so that equal problems share cached results
        self.ranges[symbol] = symbol_range
        return symbol

    def _add_margin(self, growth: Growth, atom: Expr) -> None:
        if self.is_uniform and find_varying(atom):
            self.margin |= growth if growth.is_locally_bounded else UNKNOWN

    def _find_range(self, atom: Expr) -> Range:
        value, must_close = self.context.analyze(atom), self.is_uniform and bool(find_varying(atom))
        self._add_margin(value.growth, atom)
        if isinstance(atom, BoundVariable) and atom.role is not Role.ARGUMENT:
            return self._make_range(atom.lower, atom.upper, must_close or atom.role is Role.NEIGHBORHOOD)
        if isinstance(atom, ParameterEntry):
            return self._make_range(*atom.array.bounds, False)
        if isinstance(atom, Index):
            return self._make_range(S.One, atom.size, True)
        if atom.is_Symbol and not isinstance(atom, BoundVariable):
            lower, upper = get_bounds(atom)
            if atom.is_integer and atom.is_positive:
                lower = S.One
            is_closed = (lower == 1 and atom.is_integer) or (0 in (lower, upper) and atom.is_zero is None)
            return self._make_range(lower, upper, bool(is_closed))
        if isinstance(atom, Entry):
            prior = get_prior(atom.source)
            if prior.support and len(prior.support) <= MAX_ENUMERATED_ATOMS:
                return Range(values=tuple(map(self._convert, prior.support)))
            if isinstance(prior, Density):
                return self._make_range(prior.limits[0], prior.limits[1], True)
            if isinstance(prior, AnyPrior) and prior.bound is not None:
                return self._make_range(-prior.bound, prior.bound, True)
        if value.symbolic_range is not None and not must_close:
            lower, upper = value.symbolic_range.lower, value.symbolic_range.upper
            return value.symbolic_range._replace(lower=self._convert(lower), upper=self._convert(upper))
        interval = value.interval.restrict_signs(value.find_signs())
        if must_close and value.margin.is_locally_bounded and interval == value.interval:
            self.margin |= value.margin
        elif must_close:
            interval = interval.take_closure()
            if (
                0 in (interval.lower, interval.upper)
                and (reciprocal := value.bound_reciprocal()).is_locally_bounded
            ):
                self.margin |= reciprocal
                interval = interval.restrict_signs(interval.signs - ZERO)
        return _convert_interval(interval)

    def _make_range(self, lower: Expr, upper: Expr, is_closed: bool) -> Range:
        is_lower_open, is_upper_open = (not is_closed or bool(end.is_infinite) for end in (lower, upper))
        return Range(self._convert(lower), self._convert(upper), is_lower_open, is_upper_open)


def _convert_interval(interval: Interval) -> Range:
    lower, upper = to_sympy(interval.lower), to_sympy(interval.upper)
    if interval.lower == interval.upper != inf:
        return Range(values=(lower,))
    return Range(lower, upper, interval.is_lower_open, interval.is_upper_open)


def _get_moment(node: Expect) -> Expr | None:
    """The value of `node`, if it is a moment that the prior determines."""
    base, exponent = node.body.as_base_exp()
    if not (isinstance(base, Entry) and exponent.is_Integer and exponent > 0) or find_free_sources(node):
        return None
    prior = get_prior(base.source)
    return None if isinstance(prior, Density) and prior.name != "uniform" else prior.moment(int(exponent))
