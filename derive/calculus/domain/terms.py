"""An expression as a flat list of terms, each under its sums over sites."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

import sympy
from sympy import Basic, Expr, S, Symbol

from derive.calculus.domain.variables import CACHE_SIZE, find_varying, get_free_symbols
from derive.expressions import (
    Bracket,
    Call,
    Expect,
    Index,
    LogZ,
    Overlap,
    SiteSum,
    find_free_sources,
    find_instances,
)

type Ranges = tuple[tuple[Index, ...], ...]


class Term(NamedTuple):
    """The sum of `summand` over `ranges`. Each range is an increasing tuple of canonical indices."""

    ranges: Ranges
    summand: Expr

    @property
    def indices(self) -> frozenset[Index]:
        return frozenset(index for group in self.ranges for index in group)


def has_average(expression: Basic) -> bool:
    return bool(find_instances(expression, (Expect, Bracket, LogZ)))


def can_inline(call: Call) -> bool:
    """Whether `call` is no derivative, and no average in its body can capture a source of its arguments."""
    return not any(call.orders) and not (
        any(map(find_free_sources, call.arguments)) and has_average(call.definition.body)
    )


def substitute_symbols(expression: Basic, values: Mapping[Symbol, Expr]) -> Basic:
    """As `xreplace`, but `Max`, `Min` and `log` stay unevaluated, since SymPy's sign tests are slow."""
    changed = {old: new for old, new in values.items() if old != new}

    def substitute(part: Basic) -> Basic:
        if type(part)._xreplace is not Basic._xreplace or part in changed:
            return part.xreplace(changed)
        if (arguments := tuple(map(substitute, part.args))) == part.args:
            return part
        if isinstance(part, sympy.Max | sympy.Min | sympy.log) and any(map(get_free_symbols, arguments)):
            return part.func(*arguments, evaluate=False)
        return part.func(*arguments)

    return substitute(expression) if changed else expression


@lru_cache(maxsize=CACHE_SIZE)
def inline_call(call: Call) -> Expr:
    return substitute_symbols(
        call.definition.body, dict(zip(call.definition.variables, call.arguments, strict=True))
    )


@lru_cache(maxsize=CACHE_SIZE)
def inline_arithmetic(expression: Expr) -> Expr:
    """`expression` with the calls inlined that are reached through sums, products and powers only."""
    if isinstance(expression, Call) and can_inline(expression):
        return inline_arithmetic(inline_call(expression))
    if expression.is_Add or expression.is_Mul or expression.is_Pow:
        arguments = tuple(map(inline_arithmetic, expression.args))
        return expression if arguments == expression.args else expression.func(*arguments)
    return expression


def expand_overlap(node: Overlap) -> Expr:
    site = Index("k", node.size)
    return SiteSum(node.args[0][site] * node.args[1][site], sympy.Tuple(site), node.size) / node.size


@lru_cache(maxsize=CACHE_SIZE)
def list_terms(expression: Expr) -> tuple[Term, ...]:
    """The terms of `expression`. A product is distributed over a sum if no other factor varies."""
    # Canonical indices start with more marks than any that is free in `expression`, so that none is captured.
    depth = max((symbol.name.count("#") for symbol in get_free_symbols(expression)), default=0) + 1
    return tuple(_generate_terms(expression, (), S.One, "#" * depth))


def _generate_terms(expression: Expr, ranges: Ranges, scale: Expr, mark: str) -> Iterator[Term]:
    expression = inline_arithmetic(expression)
    if isinstance(expression, Overlap):
        expression = expand_overlap(expression)
    varying = [factor for factor in expression.args if find_varying(factor)] if expression.is_Mul else []
    if expression.is_Add:
        for part in expression.args:
            yield from _generate_terms(part, ranges, scale, mark)
    elif isinstance(expression, SiteSum):
        # The name encodes the position and the length of the range, so that equal names mean equal ranges.
        prefix = f"{mark}{[len(group) for group in ranges]}{len(expression.indices)}."
        indices = tuple(Index(f"{prefix}{k}", expression.size) for k in range(len(expression.indices)))
        body = expression.body.xreplace(dict(zip(expression.indices, indices, strict=True)))
        yield from _generate_terms(body, (*ranges, indices), scale, mark)
    elif len(varying) == 1 and isinstance(varying[0], sympy.Add | SiteSum | Overlap):
        others = (factor for factor in expression.args if factor != varying[0])
        yield from _generate_terms(varying[0], ranges, scale * sympy.Mul(*others), mark)
    else:
        yield Term(ranges, scale * expression)


def split_factors(summand: Expr, variables: frozenset[Basic]) -> tuple[Expr, Expr]:
    """(coefficient, part), where `part` holds the factors that depend on `variables`."""
    factors = sympy.Mul.make_args(summand)
    dependent = [
        factor for factor in factors if variables & (find_free_sources(factor) | get_free_symbols(factor))
    ]
    return sympy.Mul(*(factor for factor in factors if factor not in dependent)), sympy.Mul(*dependent)


def group_terms(terms: tuple[Term, ...], variables: frozenset[Basic]) -> dict[Term, list[Expr]]:
    """The coefficients of each distinct part that depends on `variables`."""
    groups: dict[Term, list[Expr]] = {}
    for ranges, summand in terms:
        coefficient, part = split_factors(summand, variables)
        groups.setdefault(Term(ranges, part), []).append(coefficient)
    return groups
