"""Sums over sites at symbolic size."""

import itertools
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from sympy import Add, Basic, Expr, KroneckerDelta, S, Symbol, Tuple

from derive.errors import InputError
from derive.exact import to_exact
from derive.expressions.calls import DerivedForm
from derive.expressions.node import Node, walk_expression
from derive.expressions.ranges import IndexRange, SiteChain, build_range
from derive.expressions.symbols import Index, create_fresh_symbol, rename_capturing_symbols
from derive.opaque_atom import OpaqueAtom

MAX_NUMBERED_END = 9  # of a range such as 3 <= i, which is written out with one delta for each site


class SiteSum(Node):
    """`SiteSum(body, (i, j, ...), size)` sums over 1 <= i < j < ... <= size."""

    @property
    def body(self) -> Expr:
        return self.args[0]

    @property
    def indices(self) -> tuple[Index, ...]:
        return tuple(self.args[1])

    @property
    def size(self) -> Expr:
        return self.args[2]

    @property
    def free_symbols(self) -> set[Symbol]:
        return set(self.body.free_symbols - set(self.indices) | self.size.free_symbols)

    def _eval_subs(self, old: Basic, new: Basic) -> Expr:
        if old.free_symbols & set(self.indices):
            return self
        renamed = rename_capturing_symbols(self.indices, self.free_symbols | {old}, {old: new})
        args = tuple(arg.xreplace(renamed) for arg in self.args)
        changed = tuple(arg._subs(old, new) for arg in args)
        return self if changed == args else SiteSum(*changed)

    def _xreplace(self, rule: Mapping[Basic, Basic]) -> tuple[Basic, bool]:
        if not isinstance(rule, Mapping):  # `simplify` passes a `Transform`, which replaces no symbol
            return super()._xreplace(rule)
        if self in rule:
            return rule[self], True
        renamed = rename_capturing_symbols(self.indices, self.free_symbols, rule)
        inner = {old: new for old, new in rule.items() if old not in self.indices}
        result = SiteSum(*(arg.xreplace(renamed).xreplace(inner) for arg in self.args))
        return result, result != self


class RestrictedSum(DerivedForm):
    """A sum over a range that is no product of increasing runs, such as i <= j or i != j."""

    @cached_property
    def _typed(self) -> Tuple:
        typed = self.parts[4]
        while isinstance(typed, SiteSum):  # binds the indices, so that substitution avoids capture
            typed = typed.body
        return typed

    @property
    def range(self) -> IndexRange:
        return IndexRange.decode(self._typed[0])

    @property
    def summand(self) -> Expr:
        return self._typed[1]


def find_sizes(expr: Basic) -> set[Expr]:
    """The ends of the ranges of the indices, signals and arrays in `expr`, and the sizes that it names."""
    sizes: set[Expr] = set()
    for part in walk_expression(expr):
        if isinstance(part, Index):
            sizes.add(part.size)
        elif isinstance(part, Symbol) and part.is_integer:
            sizes.add(part)
        elif isinstance(part, OpaqueAtom):
            sizes.update(getattr(part, "shape", ()))
    return sizes


def total(over: Any, body: Any, where: Any = ()) -> Expr:
    """The sum of `body` over a range, as in `total(i, ...)`, `total(i < j, ...)` or `total((i, j), ...)`.

    `where` holds conditions, which may name outer indices: `total(j, f, where=distinct(j, i))`.
    """
    index_range, summand = build_range(over, where), to_exact(body)
    expansion = expand_sum(index_range, summand)
    if index_range.is_increasing:
        return expansion
    typed = Tuple(index_range.encode(), summand)
    for index in reversed(index_range.indices):
        typed = SiteSum(typed, Tuple(index), index.size)
    return RestrictedSum.create((), expansion, typed)()


def expand_sum(index_range: IndexRange, summand: Expr) -> Expr:
    """The sum of `summand` over `index_range`, written with `SiteSum` and Kronecker deltas alone."""
    runs: list[SiteChain] = []
    for chain in (*index_range.chains, *index_range.conditions):
        runs.append(SiteChain(chain.indices[:1]))
        for left, symbol, right in chain.links:
            if symbol != "!=" and isinstance(left, Index) and isinstance(right, Index):
                runs[-1] = SiteChain((*runs[-1].sites, right), (*runs[-1].operators, symbol))
            else:
                summand *= _build_indicator(left, symbol, right, chain.indices[0].size)
                runs.append(SiteChain((right,) if isinstance(right, Index) else ()))
    ordered = {index for run in runs if run.operators for index in run.indices}
    unbound, steps = set(index_range.indices), []
    for run in runs:
        if run.operators or (unbound - ordered).intersection(run.sites):
            steps.append((run, unbound.intersection(run.sites)))
            unbound.difference_update(run.sites)
    for run, bound in reversed(steps):
        summand = _sum_over_run(run, bound, summand)
    return summand


def _build_indicator(left: Expr, symbol: str, right: Expr, size: Expr) -> Expr:
    """1 if `left symbol right` holds and 0 otherwise. For an order, one of the sites must be no index."""
    if symbol == "!=":
        return 1 - KroneckerDelta(left, right)
    if isinstance(right, Index):
        return 1 - _build_indicator(right, "<=" if symbol == "<" else "<", left, size)
    if not isinstance(left, Index):
        raise InputError(f"the condition {left} {symbol} {right} holds no index")
    if right == size:
        return S.One if symbol == "<=" else 1 - KroneckerDelta(left, right)
    if right > MAX_NUMBERED_END:
        raise InputError(f"a numbered end of a range is at most the limit of {MAX_NUMBERED_END}, not {right}")
    return Add(*(KroneckerDelta(left, site) for site in range(1, right + (symbol == "<="))))


def _sum_over_run(run: SiteChain, bound: set[Index], summand: Expr) -> Expr:
    """Sums over the indices of `run` that are in `bound`. A delta ties a new index to each other one."""
    indices = list(run.indices)
    for position, index in enumerate(indices):
        if index not in bound:
            indices[position] = create_fresh_symbol(index, summand.free_symbols | {*run.indices, *indices})
            summand *= KroneckerDelta(indices[position], index)
    terms = []
    for cases in itertools.product(*(("<", "=") if symbol == "<=" else ("<",) for symbol in run.operators)):
        increasing, merged = [indices[0]], {}
        for index, case in zip(indices[1:], cases, strict=True):
            if case == "=":
                merged[index] = increasing[-1]
            else:
                increasing.append(index)
        terms.append(SiteSum(summand.xreplace(merged), Tuple(*increasing), indices[0].size))
    return Add(*terms)
