"""Sort keys of terms and factors, and extraction of common factors. Every function preserves the value."""

import math
from collections.abc import Iterable
from enum import IntEnum, auto
from functools import lru_cache
from typing import NamedTuple

from sympy import Add, Basic, Derivative, Expr, Mul, Pow, Rational, S, Subs
from sympy.core.function import AppliedUndef

from derive.expressions import (
    PLANTED,
    Bracket,
    Call,
    Copy,
    Entry,
    Expect,
    Index,
    LogZ,
    Node,
    Noise,
    Overlap,
    ParameterEntry,
    SiteSum,
)
from derive.output.typesetting.escape import GREEK


class Factor(NamedTuple):
    base: Expr
    power: Expr


def split_factors(term: Expr) -> tuple[Rational, list[Factor]]:
    """The rational coefficient of a product, and its other factors."""
    number, collected = S.One, []
    for factor in Mul.make_args(term):
        if factor.is_Rational:
            number *= factor
        else:
            collected.append(Factor(*factor.args) if factor.is_Pow else Factor(factor, S.One))
    return number, collected


@lru_cache(maxsize=1 << 14)
def is_coefficient(expr: Basic) -> bool:
    """Whether `expr` is algebraic in parameters, sizes and unspecified functions."""
    if isinstance(expr, Derivative | Subs):
        return isinstance(expr.expr, AppliedUndef | Derivative) and is_coefficient(expr.expr)
    if isinstance(expr, Add | Mul | Pow | AppliedUndef):
        return all(map(is_coefficient, expr.args))
    return bool(expr.is_Atom)


def is_coefficient_factor(factor: Factor) -> bool:
    """Whether `factor` goes in the leading fraction: it is algebraic, and no sum of fractions."""
    base, power = factor
    if base.is_Add and power.is_Integer and power > 0 and any(map(_is_fraction, base.args)):
        return False
    return is_coefficient(base) and is_coefficient(power)


def _is_fraction(term: Expr) -> bool:
    number, parts = split_factors(term)
    return number.q > 1 or any(power.is_Rational and power < 0 for _, power in parts)


def extract_common_factor(terms: Iterable[Expr]) -> tuple[Expr, list[Expr]]:
    """The coefficient that divides all `terms`, and the quotients."""
    numbers, rows = zip(*map(split_factors, terms), strict=True)
    powers = [dict(row) for row in rows]
    shared: dict[Expr, Expr] = {}
    if all(len(table) == len(row) for table, row in zip(powers, rows, strict=True)):
        for base in filter(is_coefficient, powers[0]):
            collected = {table.get(base, S.Zero) for table in powers}
            are_integers = all(power.is_Integer for power in collected)
            if len(collected) == 1 or (are_integers and min(collected) * max(collected) > 0):
                shared[base] = min(collected, key=abs)
    below = [number.q for number in numbers]
    denominator = max(below) if shared and math.lcm(*below) == max(below) else math.gcd(*below)
    number = Rational(math.gcd(*(number.p for number in numbers)) or 1, denominator)
    number *= -1 if all(coefficient < 0 for coefficient in numbers) and (shared or number != 1) else 1
    rest = [
        build_product(
            coefficient / number, [Factor(base, power - shared.get(base, 0)) for base, power in row]
        )
        for coefficient, row in zip(numbers, rows, strict=True)
    ]
    return build_product(number, [Factor(*item) for item in shared.items()]), rest


def build_product(number: Expr, parts: Iterable[Factor]) -> Expr:
    """The unevaluated product of `number` and `parts`: evaluation would distribute `number` over a sum."""
    args = [base if power == 1 else Pow(base, power, evaluate=False) for base, power in parts if power != 0]
    return Mul(*([number] if number != 1 or not args else []), *args, evaluate=False)


def extract_sign(number: Rational, parts: list[Factor]) -> tuple[Rational, list[Factor]]:
    """-(a + b) c, which SymPy stores as (-a - b) c."""
    normalized = []
    for base, power in parts:
        if base.is_Add and power == 1 and all(split_factors(term)[0] < 0 for term in base.args):
            terms = (build_product(-coefficient, rest) for coefficient, rest in map(split_factors, base.args))
            number, base = -number, Add(*terms, evaluate=False)
        normalized.append(Factor(base, power))
    return number, normalized


def move_root_to_denominator(number: Rational, parts: list[Factor]) -> tuple[Rational, list[Factor]]:
    """1/sqrt(2), which SymPy stores as sqrt(2)/2."""
    for part in parts:
        if part.power == S.Half and part.base.is_Integer and part.base > 0 and number.q % part.base == 0:
            return number * part.base, [
                Factor(part.base, -S.Half),
                *(other for other in parts if other is not part),
            ]
    return number, parts


def split_fraction(parts: list[Factor], merges_roots: bool) -> tuple[list[Factor], list[Factor]]:
    """The numerator and the denominator, with the square roots that SymPy split merged.

    With `merges_roots`, a denominator of roots alone goes under the root of the numerator.
    """
    above, top = _split_roots([part for part in parts if not (part.power.is_Rational and part.power < 0)])
    below, bottom = _split_roots([Factor(b, -power) for b, power in parts if power.is_Rational and power < 0])
    if merges_roots and top and not below and all(base.is_positive for base, _ in bottom):
        top, bottom = top + [Factor(base, S.NegativeOne) for base, _ in bottom], []
    for side, inside in ((above, top), (below, bottom)):
        side += [Factor(build_product(S.One, inside), S.Half)] if inside else []
    return above, below


def _split_roots(parts: list[Factor]) -> tuple[list[Factor], list[Factor]]:
    """The other factors, and what can go under one root: at most one factor that may be negative."""
    roots = [part for part in parts if part.power == S.Half and is_coefficient(part.base)]
    joined = [root for root in roots if root.base.is_positive]
    joined += [root for root in roots if root not in joined][:1]
    others = list(parts)
    for root in joined:
        others.remove(root)
    return others, [Factor(base, S.One) for base, _ in joined]


class TermKey(NamedTuple):
    """Sorting by these fields gives the printed order of the terms of a sum."""

    is_added_noise: bool
    negated_size_exponent: float
    is_noiseless: bool
    is_negative: bool
    rank: int
    is_quotient: bool
    degree: Rational


def get_term_key(term: Expr) -> TermKey:
    """Leading orders in n first; then noise, positive terms, averages, and low degrees."""
    number, parts = split_factors(term)
    rank = 1 if is_coefficient(term) else 0 if any(isinstance(base, Node) for base, _ in parts) else 2
    has_noise = _has_noise(term)
    is_added_noise = has_noise and isinstance(term, Entry)  # last, as in Y = signal + Z
    divides = any(power.is_negative for _, power in parts)
    degree = sum(abs(power) for _, power in parts if power.is_Rational)
    return TermKey(
        is_added_noise, -_estimate_size_exponent(term), not has_noise, bool(number < 0), rank, divides, degree
    )


def _has_noise(term: Expr) -> bool:
    return any(
        isinstance(base.source, Noise)
        if isinstance(base, Entry)
        else isinstance(base, SiteSum | Expect | Bracket) and _has_noise(base.body)
        for base, _ in split_factors(term)[1]
    )


@lru_cache(maxsize=1 << 14)
def _estimate_size_exponent(expr: Basic) -> float:
    """The power of n that `expr` would have if nothing cancelled."""
    if expr.is_Symbol:
        return float(bool(expr.is_integer) and not isinstance(expr, Index))
    if isinstance(expr, SiteSum):
        return len(expr.indices) + _estimate_size_exponent(expr.body)
    if isinstance(expr, Expect | Bracket):
        return _estimate_size_exponent(expr.body)
    if isinstance(expr, LogZ):
        return float(any(signal.size is not None for signal in expr.model.signals))
    if isinstance(expr, Call):
        return _estimate_size_exponent(expr.definition.body)
    if isinstance(expr, Pow) and expr.exp.is_Rational:
        return _estimate_size_exponent(expr.base) * float(expr.exp)
    if isinstance(expr, Add | Mul):
        orders = [_estimate_size_exponent(arg) for arg in expr.args]
        return max(orders) if expr.is_Add else sum(orders)
    return 0.0


class FactorKind(IntEnum):
    """The kinds of factors, in their printed order."""

    NUMBER = auto()
    WEIGHT = auto()
    SYMBOL = auto()
    SUM = auto()
    FUNCTION = auto()
    ROOT = auto()
    ENTRY = auto()
    CALL = auto()
    OVERLAP = auto()
    BRACKET = auto()
    MEAN = auto()
    GROUP = auto()
    OTHER = auto()


_KIND_BY_CLASS = {
    ParameterEntry: FactorKind.FUNCTION,
    Call: FactorKind.CALL,
    Overlap: FactorKind.OVERLAP,
    Bracket: FactorKind.BRACKET,
    Expect: FactorKind.MEAN,
    Add: FactorKind.GROUP,
}


class FactorKey(NamedTuple):
    """Sorting by these fields gives the printed order of the factors of a product."""

    kind: FactorKind
    tiebreakers: tuple[int | str, ...] = ()


def get_factor_key(factor: Factor, siblings: Iterable[Factor]) -> FactorKey:
    """Numbers, Greek and Latin letters; then noise, replicas and planted values; then averages."""
    base = factor.base
    if isinstance(base, Entry):
        source = base.source
        if not isinstance(source, Copy):
            return FactorKey(FactorKind.ENTRY)
        return FactorKey(FactorKind.ENTRY, (source.label == PLANTED, source.label, source.signal.name))
    if not is_coefficient_factor(factor):
        kinds = (kind for node_class, kind in _KIND_BY_CLASS.items() if isinstance(base, node_class))
        return FactorKey(next(kinds, FactorKind.OTHER))
    if factor.power == S.Half:
        return FactorKey(FactorKind.ROOT)
    if base.is_Symbol:
        return FactorKey(
            FactorKind.SYMBOL, (base.name != "lambda", base.name not in GREEK.values(), base.name)
        )
    if base.is_Add:
        # (1 - t) q, as q (1 - t) would read as a value of a function q.
        letters = {
            b for b, _ in siblings if b.is_Symbol and not b.is_integer and b.name not in GREEK.values()
        }
        return FactorKey(FactorKind.WEIGHT if letters - base.free_symbols else FactorKind.SUM)
    return FactorKey(FactorKind.NUMBER if base.is_number else FactorKind.FUNCTION)
