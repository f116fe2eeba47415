"""Expectations, brackets, sums and integrals as one thing: a positive linear functional."""

from dataclasses import replace
from itertools import pairwise
from math import factorial
from typing import NamedTuple

import sympy
from sympy import Basic, Expr, S, Symbol

from derive.calculus.certificates.goals import (
    Context,
    Goal,
    Inequality,
    list_range_bounds,
    require,
    require_parameter,
)
from derive.calculus.certificates.terms import is_deterministic, iterate_partial_parts
from derive.expressions import Bracket, Expect, Index, SiteSum, binds_source, find_free_sources


class Binder(NamedTuple):
    """`kind(body, *arguments)` for any body."""

    kind: type[Expr]
    arguments: tuple[Basic, ...]

    def __call__(self, body: Expr) -> Expr:
        return self.kind(body, *self.arguments)

    @property
    def variables(self) -> tuple[Symbol, ...]:
        """The indices of a sum, or the variable of an integral."""
        if self.kind is sympy.Integral:
            return (self.arguments[0][0],)
        return tuple(self.arguments[0]) if self.kind is SiteSum else ()

    @property
    def mass(self) -> Expr:
        """The value at the constant 1."""
        if self.kind is sympy.Integral:
            return self.arguments[0][2] - self.arguments[0][1]
        count = len(self.variables)
        return sympy.Mul(*(self.arguments[1] - offset for offset in range(count))) / factorial(count)

    def binds(self, expr: Expr) -> bool:
        """Whether `expr` depends on what this binder sums or averages over."""
        if self.variables:
            return not expr.free_symbols.isdisjoint(self.variables)
        return any(binds_source(self(S.One), source) for source in find_free_sources(expr))

    def enter(self, context: Context, *bodies: Expr) -> tuple[Context, tuple[Goal, ...]]:
        """The context of `bodies`, whose averages are defined, and the premises that make this positive."""
        inner, premises = self._enter_scope(context)
        return inner.mark_defined(part for body in bodies for part in iterate_partial_parts(body)), premises

    def _enter_scope(self, context: Context) -> tuple[Context, tuple[Goal, ...]]:
        require(self.kind in (Expect, Bracket, SiteSum, sympy.Integral), f"{self.kind} is no binder")
        kept = tuple(hypothesis for hypothesis in context.hypotheses if not self.binds(hypothesis.expr))
        bound_parts = {
            part for part in context.defined if not isinstance(part, sympy.Tuple) and self.binds(part)
        }
        inner = replace(context, hypotheses=kept, defined=context.defined - bound_parts)
        if self.kind is sympy.Integral:
            return enter_interval(context, *self.arguments[0])
        if self.kind is not SiteSum:
            return inner, ()
        size = self.arguments[1]
        require(
            all(isinstance(i, Index) and i.size == size for i in self.variables), "an index has another size"
        )
        inner = replace(inner, symbols=tuple(s for s in inner.symbols if s not in self.variables))
        order = (Inequality(second - first, True) for first, second in pairwise(self.variables))
        premises = () if size.is_nonnegative else (Goal(size, False, context),)  # else `mass` is no count
        return inner.declare(*self.variables).assume(*order), premises


def enter_interval(
    context: Context, variable: Symbol, lower: Expr, upper: Expr
) -> tuple[Context, tuple[Goal, ...]]:
    """The context with a new `variable` in (lower, upper), and the premises that this is within its range."""
    require_parameter(variable)
    require(is_deterministic(lower) and is_deterministic(upper), f"the range of {variable} is random")
    inner = context.declare(variable).assume(
        Inequality(variable - lower, True), Inequality(upper - variable, True)
    )
    ends = [bound for end in (lower, upper) for bound in list_range_bounds(variable, end, is_closed=True)]
    return inner, tuple(Goal(*bound, context) for bound in [Inequality(upper - lower), *ends])


def split_binder(expr: Expr) -> tuple[Binder, Expr] | None:
    """The outermost binder of `expr` and its body, if `expr` is such a node."""
    if isinstance(expr, sympy.Integral):
        *inner, limits = expr.limits
        if len(limits) != 3 or any(limit.is_infinite for limit in limits[1:]):
            return None
        body = sympy.Integral(expr.function, *inner) if inner else expr.function
        return Binder(sympy.Integral, (limits,)), body
    kind = next((kind for kind in (Expect, Bracket, SiteSum) if isinstance(expr, kind)), None)
    return None if kind is None else (Binder(kind, expr.args[1:]), expr.args[0])
