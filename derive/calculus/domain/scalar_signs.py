"""The possible signs of a scalar expression, for symbols in ranges and under conditions.

An expression is a rational function of symbols and of `Abs`, `Max` and `Min`. The box of the ranges is split
into open faces, and each face is mapped onto the positive orthant. There a polynomial whose coefficients
share a sign has that sign. Every answer is a superset of the signs that occur.
"""

from collections.abc import Iterator, Mapping, Set
from functools import lru_cache
from itertools import product
from math import prod
from typing import NamedTuple

import sympy
from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx
from sympy import Expr, S, Symbol

from derive.calculus.domain.intervals import (
    ANY_SIGN,
    NEGATIVE,
    NONNEGATIVE,
    NONZERO,
    POSITIVE,
    ZERO,
    Signs,
    multiply_signs,
)
from derive.calculus.domain.variables import CACHE_SIZE, get_free_symbols

MAX_FACES = 256
MAX_TERMS = 2000
MAX_DEGREE = 24
MAX_CASE_SPLITS = 4
MAX_TIGHTENINGS = 12


class Range(NamedTuple):
    """The range of a symbol. Its endpoints may contain other symbols; `values` lists a finite range."""

    lower: Expr = S.NegativeInfinity
    upper: Expr = S.Infinity
    is_lower_open: bool = True
    is_upper_open: bool = True
    values: tuple[Expr, ...] = ()

    @property
    def symbols(self) -> set[Symbol]:
        return set().union(*map(get_free_symbols, (self.lower, self.upper, *self.values)))


class Condition(NamedTuple):
    """The sign of `expression` is in `signs`."""

    expression: Expr
    signs: Signs


type Ranges = Mapping[Symbol, Range]


class _Quotient(NamedTuple):
    numerator: fmpq_mpoly
    denominator: fmpq_mpoly  # positive on the orthant


class _UndecidedError(Exception):
    """The expression is not a rational function within the limits, or a divisor may vanish."""


def find_signs(expression: Expr, ranges: Ranges, conditions: tuple[Condition, ...] = ()) -> Signs:
    """The signs that `expression` can take. `ranges` has an entry for every symbol involved."""
    return _find_signs(expression, frozendict(ranges), conditions)


@lru_cache(maxsize=CACHE_SIZE)
def _find_signs(expression: Expr, ranges: Ranges, conditions: tuple[Condition, ...]) -> Signs:
    branching = sorted(expression.atoms(sympy.Abs, sympy.Max, sympy.Min), key=sympy.count_ops)
    if len(branching) > MAX_CASE_SPLITS:
        return ANY_SIGN
    if branching:
        node = branching[0]
        branches = (node.args[0], -node.args[0]) if isinstance(node, sympy.Abs) else node.args
        orientation = -1 if isinstance(node, sympy.Min) else 1
        signs = frozenset[int]()
        for branch in branches:
            dominates = (Condition(orientation * (branch - b), NONNEGATIVE) for b in branches if b != branch)
            signs |= find_signs(expression.xreplace({node: branch}), ranges, (*conditions, *dominates))
            if signs >= NONZERO:
                return ANY_SIGN
        return signs
    signs = _find_signs_on_box(expression, ranges, conditions)
    for _, tightened in zip(range(MAX_TIGHTENINGS), _tighten(expression, ranges, conditions), strict=False):
        if len(signs) <= 1:
            break
        signs &= _find_signs_on_box(expression, tightened, conditions)
    return signs


def find_dependencies(symbols: Set[Symbol], ranges: Ranges) -> set[Symbol]:
    """`symbols` and all symbols in their ranges, transitively."""
    return set(symbols).union(*(find_dependencies(ranges[symbol].symbols, ranges) for symbol in symbols))


def _tighten(expression: Expr, ranges: Ranges, conditions: tuple[Condition, ...]) -> Iterator[Ranges]:
    """Boxes that contain the domain: an endpoint is replaced by the root of a condition that is linear."""
    relevant = find_dependencies(get_free_symbols(expression), ranges)
    for index, (difference, signs) in enumerate(conditions):
        for symbol, slope, root in _list_linear_roots(difference) if signs <= NONNEGATIVE else ():
            if symbol not in relevant or symbol in find_dependencies(get_free_symbols(root), ranges):
                continue
            if (slope_signs := _find_signs_on_box(slope, ranges, ())) not in (POSITIVE, NEGATIVE):
                continue
            old, is_open = ranges[symbol], 0 not in signs
            if slope_signs == POSITIVE:
                new = old._replace(lower=root, is_lower_open=is_open)
            else:
                new = old._replace(upper=root, is_upper_open=is_open)
            yield (tightened := {**ranges, symbol: new})
            yield from _tighten(expression, tightened, conditions[index + 1 :])


@lru_cache(maxsize=CACHE_SIZE)
def _list_linear_roots(expression: Expr) -> list[tuple[Symbol, Expr, Expr]]:
    """(symbol, slope, root) for each symbol in which `expression` is linear."""
    if expression.has(sympy.Abs, sympy.Max, sympy.Min):
        return []
    symbols = sorted(get_free_symbols(expression), key=lambda symbol: symbol.name)
    lines = ((symbol, _split_linear(expression, symbol)) for symbol in symbols)
    return [(symbol, line[0], -line[1] / line[0]) for symbol, line in lines if line and line[0] != 0]


def _split_linear(expression: Expr, symbol: Symbol) -> tuple[Expr, Expr] | None:
    """(slope, intercept), if `expression` is linear in `symbol`."""
    if symbol not in get_free_symbols(expression):
        return S.Zero, expression
    if expression == symbol:
        return S.One, S.Zero
    dependent = [argument for argument in expression.args if symbol in get_free_symbols(argument)]
    if not (expression.is_Add or (expression.is_Mul and len(dependent) == 1)):
        return None
    lines = [line for argument in dependent if (line := _split_linear(argument, symbol))]
    if len(lines) < len(dependent):
        return None
    others = expression.func(*(argument for argument in expression.args if argument not in dependent))
    slope, intercept = (sympy.Add(*parts) for parts in zip(*lines, strict=True))
    return (slope, intercept + others) if expression.is_Add else (slope * others, intercept * others)


def _list_faces(symbol_range: Range) -> list[Range | Expr]:
    """Open ranges and points whose union is `symbol_range`."""
    lower, upper, is_lower_open, is_upper_open, values = symbol_range
    if values:
        return list(values)
    if lower.is_infinite and upper.is_infinite:
        return [Range(upper=S.Zero), S.Zero, Range(lower=S.Zero)]
    return [symbol_range, *[lower] * (not is_lower_open), *[upper] * (not is_upper_open)]


def _find_signs_on_box(expression: Expr, ranges: Ranges, conditions: tuple[Condition, ...]) -> Signs:
    symbols = find_dependencies(get_free_symbols(expression), ranges)
    applicable = tuple(
        condition for condition in conditions if get_free_symbols(condition.expression) <= symbols
    )
    box = tuple((symbol, ranges[symbol]) for symbol in sorted(symbols, key=lambda symbol: symbol.name))
    return _find_signs_on_faces(expression, box, applicable)


@lru_cache(maxsize=CACHE_SIZE)
def _find_signs_on_faces(
    expression: Expr, box: tuple[tuple[Symbol, Range], ...], conditions: tuple[Condition, ...]
) -> Signs:
    ordered, faces = [symbol for symbol, _ in box], [_list_faces(symbol_range) for _, symbol_range in box]
    if prod(map(len, faces)) > MAX_FACES:
        return ANY_SIGN
    signs = frozenset[int]()
    for choice in product(*faces):
        signs |= _Face(dict(zip(ordered, choice, strict=True))).find_signs(expression, conditions)
        if signs == ANY_SIGN:
            break
    return signs


class _Face:
    """One open face of a box, parametrised by the positive orthant."""

    def __init__(self, choices: Mapping[Symbol, Range | Expr]) -> None:
        self.choices = choices
        self.ring = fmpq_mpoly_ctx.get(("u", max(1, len(choices))), "lex")
        self.generators = dict(zip(choices, self.ring.gens(), strict=False))
        self.one = self.ring.constant(1)
        self.known_factors: list[tuple[fmpq_mpoly, Signs]] = []
        self.converted: dict[Expr, _Quotient] = {}

    def find_signs(self, expression: Expr, conditions: tuple[Condition, ...]) -> Signs:
        for condition in conditions:
            try:
                if not self._assume(self._convert(condition.expression).numerator, condition.signs):
                    return frozenset()
            except _UndecidedError:
                continue
        try:
            return self._find_polynomial_signs(self._convert(expression).numerator)
        except _UndecidedError:
            return ANY_SIGN

    def _assume(self, polynomial: fmpq_mpoly, signs: Signs) -> bool:
        """Record the sign of the only indefinite factor. False if the condition excludes this face."""
        if not self._find_polynomial_signs(polynomial) & signs:
            return False
        content, factors = polynomial.factor()
        indefinite = [(f, power) for f, power in factors if len(self._find_factor_signs(f)) > 1]
        if len(indefinite) == 1 and indefinite[0][1] == 1:
            others = (
                self._find_factor_signs(f) for f, power in factors if power % 2 and f != indefinite[0][0]
            )
            learned = multiply_signs(signs, POSITIVE if content > 0 else NEGATIVE, *others)
            self.known_factors.append((indefinite[0][0], learned))
        return True

    def _find_polynomial_signs(self, polynomial: fmpq_mpoly) -> Signs:
        if len(signs := _get_coefficient_signs(polynomial)) == 1:
            return signs
        content, factors = polynomial.factor()
        signs = POSITIVE if content > 0 else NEGATIVE
        for factor, power in factors:
            signs = multiply_signs(signs, frozenset(sign**power for sign in self._find_factor_signs(factor)))
        return signs

    def _find_factor_signs(self, factor: fmpq_mpoly) -> Signs:
        if len(signs := _get_coefficient_signs(factor)) == 1:
            return signs
        if sum(degree > 0 for degree in factor.degrees()) == 1:
            terms = {(int(sum(powers)),): sympy.Rational(int(c.p), int(c.q)) for powers, c in factor.terms()}
            if sympy.Poly.from_dict(terms, Symbol("u")).count_roots(0) == 0:
                return POSITIVE if factor.leading_coefficient() > 0 else NEGATIVE
        return ANY_SIGN.intersection(*(known for other, known in self.known_factors if other == factor))

    def _convert(self, expression: Expr) -> _Quotient:
        if (quotient := self.converted.get(expression)) is None:
            quotient = self.converted[expression] = self._convert_node(expression)
        return quotient

    def _convert_node(self, expression: Expr) -> _Quotient:
        if expression.is_Rational:
            return _Quotient(self.ring.constant(fmpq(expression.p, expression.q)), self.one)
        if expression.is_Symbol:
            return self._convert_symbol(expression)
        if expression.is_Pow and expression.exp.is_Integer and abs(expression.exp) <= MAX_DEGREE:
            return self._raise_to(self._convert(expression.base), int(expression.exp))
        if not (expression.is_Add or expression.is_Mul):
            raise _UndecidedError
        result, *others = map(self._convert, expression.args)
        for other in others:
            if expression.is_Add:
                numerator = result.numerator * other.denominator + other.numerator * result.denominator
            else:
                numerator = result.numerator * other.numerator
            result = _reduce_quotient(numerator, result.denominator * other.denominator)
        return result

    def _convert_symbol(self, symbol: Symbol) -> _Quotient:
        choice, u = self.choices[symbol], self.generators[symbol]
        if not isinstance(choice, Range):
            return self._convert(choice)
        if choice.lower.is_infinite or choice.upper.is_infinite:
            end = self._convert(choice.upper if choice.lower.is_infinite else choice.lower)
            offset = -u if choice.lower.is_infinite else u
            return _Quotient(end.numerator + offset * end.denominator, end.denominator)
        lower, upper = self._convert(choice.lower), self._convert(choice.upper)
        return _reduce_quotient(
            lower.numerator * upper.denominator + u * upper.numerator * lower.denominator,
            lower.denominator * upper.denominator * (1 + u),
        )

    def _raise_to(self, base: _Quotient, exponent: int) -> _Quotient:
        numerator, denominator = base
        if max(len(numerator), len(denominator)) ** min(abs(exponent), 4) > MAX_TERMS**1.5:
            raise _UndecidedError
        if exponent < 0:
            if not self._find_polynomial_signs(numerator) <= NONZERO:
                raise _UndecidedError
            numerator, denominator = denominator * numerator, numerator**2
        return _reduce_quotient(numerator ** abs(exponent), denominator ** abs(exponent))


def _reduce_quotient(numerator: fmpq_mpoly, denominator: fmpq_mpoly) -> _Quotient:
    """Cancel the common factor, if it is positive on the orthant."""
    if max(len(numerator), len(denominator)) > MAX_TERMS:
        raise _UndecidedError
    if denominator.is_constant():
        return _Quotient(numerator, denominator)
    if _get_coefficient_signs(divisor := numerator.gcd(denominator)) == POSITIVE:
        return _Quotient(numerator / divisor, denominator / divisor)
    return _Quotient(numerator, denominator)


def _get_coefficient_signs(polynomial: fmpq_mpoly) -> Signs:
    return frozenset(1 if coefficient > 0 else -1 for coefficient in polynomial.coeffs()) or ZERO
