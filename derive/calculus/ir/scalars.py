"""Coefficients: sums of rational multiples of products of parameters, radicals and functions."""

from collections import defaultdict

import sympy
from gmpy2 import mpq
from sympy import Add, Expr, Mul, S, Symbol
from sympy.core.function import AppliedUndef

from derive.calculus.ir.caches import LARGE_CACHE_SIZE, bounded_cache
from derive.calculus.ir.rational_functions import cancel_fraction, list_irreducible_factors, to_sympy_rational
from derive.errors import Unsupported
from derive.expressions import Bounded, Node, get_bounds

type Coefficient = dict[Expr, mpq]  # {product: multiplier}. Cached values are shared: never mutate one.
ONE: Coefficient = {S.One: mpq(1)}
_MAX_PRODUCTS = 20_000
_MAX_OPERATIONS = 150  # in an expression whose sign is sought


def make_rational(numerator: int, denominator: int = 1) -> Coefficient:
    return {S.One: mpq(numerator, denominator)} if numerator else {}


def add_coefficients(first: Coefficient, second: Coefficient) -> Coefficient:
    total = dict(first)
    for product, weight in second.items():
        _add_product(total, product, weight)
    return total


def multiply_coefficients(first: Coefficient, second: Coefficient) -> Coefficient:
    if first is ONE or second is ONE:
        return second if first is ONE else first
    if len(first) * len(second) > _MAX_PRODUCTS:
        raise Unsupported(f"a product of coefficients has more than {_MAX_PRODUCTS} terms")
    total: Coefficient = {}
    for left, a in first.items():
        for right, b in second.items():
            for product, weight in _multiply_products(left, right).items():
                _add_product(total, product, a * b * weight)
    return total


def scale_coefficient(terms: Coefficient, multiplier: int | mpq) -> Coefficient:
    """Multiply `terms` by the nonzero rational `multiplier`."""
    return terms if multiplier == 1 else {product: weight * multiplier for product, weight in terms.items()}


def _add_product(total: Coefficient, product: Expr, weight: mpq) -> None:
    if weight := weight + total.get(product, 0):
        total[product] = weight
    else:
        total.pop(product, None)


@bounded_cache(LARGE_CACHE_SIZE)
def _multiply_products(left: Expr, right: Expr) -> Coefficient:
    result = left * right
    weight, rest = result.as_coeff_Mul()
    if any(_needs_expanding(factor) for factor in Mul.make_args(rest)):
        return to_coefficient(result)
    return {rest: mpq(int(weight.p), int(weight.q))}


def _needs_expanding(factor: Expr) -> bool:
    base, exponent = factor.as_base_exp()
    return bool(base.is_Add and exponent.is_Rational and exponent >= 1)


def to_expression(terms: Coefficient) -> Expr:
    return Add(*(to_sympy_rational(w) * product for product, w in terms.items()))


@bounded_cache(LARGE_CACHE_SIZE)
def to_coefficient(expr: Expr) -> Coefficient:
    """Expand `expr`, splitting each radical over its factors of known sign."""
    if expr.is_Rational:
        return make_rational(int(expr.p), int(expr.q))
    if expr in (S.NaN, S.ComplexInfinity, S.Infinity, S.NegativeInfinity, S.ImaginaryUnit) or expr.is_Float:
        raise Unsupported(f"{expr} is not an exact real number")
    if expr.is_Add or expr.is_Mul:
        combine, result = (add_coefficients, {}) if expr.is_Add else (multiply_coefficients, ONE)
        for arg in expr.args:
            result = combine(result, to_coefficient(arg))
        return result
    if expr.is_Pow and expr.exp.is_Rational:
        return _expand_power(expr.base, expr.exp)
    if isinstance(expr, sympy.exp):
        return _collect_products(Mul(*map(sympy.exp, Add.make_args(simplify_scalar(expr.args[0])))))
    if isinstance(expr, sympy.log):
        known, rest = split_positive_factors(expr.args[0])
        terms = [sympy.expand_log(sympy.log(base), factor=True) * power for base, power in known]
        return _collect_products(sympy.expand_mul(Add(sympy.log(rest), *terms)))
    if isinstance(expr, sympy.Abs) and (known_sign := get_sign(expr.args[0])):
        return to_coefficient(known_sign * expr.args[0])
    if isinstance(expr, sympy.Derivative | sympy.Subs) and (evaluated := expr.doit()) != expr:
        return to_coefficient(evaluated)
    if isinstance(expr, sympy.Function) and all(isinstance(arg, Expr) for arg in expr.args):
        rebuilt = expr.func(*map(simplify_scalar, expr.args))
        return _collect_products(rebuilt) if isinstance(rebuilt, expr.func) else to_coefficient(rebuilt)
    return {expr: mpq(1)}


def _collect_products(expr: Expr) -> Coefficient:
    """Convert a sum of products to a coefficient, without expanding them."""
    total: Coefficient = {}
    for term in Add.make_args(expr):
        weight, rest = term.as_coeff_Mul(rational=True)
        without_nodes = rest.xreplace(
            dict.fromkeys(rest.atoms(Node), sympy.Dummy())
        )  # a node may range up to oo
        if without_nodes.has(S.NaN, S.ComplexInfinity, S.Infinity, S.NegativeInfinity, S.ImaginaryUnit):
            raise Unsupported(f"{expr} is not a real number")
        _add_product(total, rest, mpq(int(weight.p), int(weight.q)))
    return total


def _expand_power(base: Expr, exponent: Expr) -> Coefficient:
    if exponent.is_Integer and exponent > 0:
        result = ONE
        for _ in range(exponent):
            result = multiply_coefficients(result, to_coefficient(base))
        return result
    if base.is_Atom:
        return _collect_products(base**exponent)
    known, rest = split_positive_factors(base)
    others = [f.as_base_exp() for f in Mul.make_args(rest)] if exponent.is_Integer else [(rest, S.One)]
    result = ONE
    for factor, multiplicity in [*known, *others]:
        power = multiplicity * exponent
        if factor.is_Add and power.is_Rational and power >= 1:
            result = multiply_coefficients(result, _expand_power(factor, sympy.floor(power)))
            power -= sympy.floor(power)
        result = multiply_coefficients(result, _collect_products(factor**power))
    return result


def split_positive_factors(expr: Expr) -> tuple[list[tuple[Expr, Expr]], Expr]:
    """Return the factors of `expr` of known sign, made positive, and the product of the others."""
    known, rest = [], S.One
    for base, power in list_irreducible_factors(simplify_scalar(expr)):
        known_sign = get_sign(base)
        if known_sign == 1 or (known_sign == -1 and power.is_Integer):
            known.append((known_sign * base, power))
            rest *= known_sign**power
        else:
            rest *= base**power
    return known, rest


@bounded_cache(LARGE_CACHE_SIZE)
def get_sign(expr: Expr) -> int:
    """Return 1 if `expr` is never negative in the ranges of its parameters, -1 if never positive, else 0."""
    if sympy.count_ops(expr) > _MAX_OPERATIONS:
        return 0
    if not (expr.is_nonnegative or expr.is_nonpositive):
        expr = _factor_over_ranges(expr)
    return 1 if expr.is_nonnegative else -1 if expr.is_nonpositive else 0


def is_at_most(first: Expr, second: Expr) -> bool:
    """Return whether `first` <= `second` is known for all parameter values. Either may be infinite."""
    if first is S.NegativeInfinity or second is S.Infinity:
        return True
    if first is S.Infinity or second is S.NegativeInfinity:
        return False
    return get_sign(simplify_scalar(second - first)) == 1


def is_less(first: Expr, second: Expr) -> bool:
    """Return whether `first` <= `second` is known for all values of the parameters, and the two differ."""
    return is_at_most(first, second) and not is_at_most(second, first)


def is_strictly_positive(expr: Expr) -> bool:
    """Return whether `expr` > 0 is known throughout the open ranges of its parameters."""
    expr = simplify_scalar(expr)
    return sympy.count_ops(expr) <= _MAX_OPERATIONS and bool(_factor_over_ranges(expr).is_positive)


def _factor_over_ranges(expr: Expr) -> Expr:
    return Mul(*(base**power for base, power in list_irreducible_factors(_reparametrize_opaque(expr))))


def _reparametrize_opaque(expr: Expr) -> Expr:
    """Replace functions and nodes in `expr` by symbols, and each ranged symbol by a positive one."""
    opaque = expr.atoms(AppliedUndef, sympy.Derivative, sympy.Subs, Node)
    expr = expr.xreplace({part: sympy.Dummy(real=True, positive=part.is_positive) for part in opaque})
    return _reparametrize_ranges(expr)


def _reparametrize_ranges(expr: Expr) -> Expr:
    return expr.xreplace({symbol: _reparametrize_symbol(symbol) for symbol in expr.free_symbols})


@bounded_cache(LARGE_CACHE_SIZE)
def _reparametrize_symbol(symbol: Symbol) -> Expr:
    """Return a function of a new positive symbol whose image is the range of `symbol`."""
    if isinstance(symbol, Bounded):
        (lower, upper), u = map(_reparametrize_ranges, get_bounds(symbol)), sympy.Dummy(positive=True)
        if lower.is_infinite or upper.is_infinite:
            return lower + u if upper.is_infinite else upper - u
        return (lower + upper * u) / (1 + u)
    return 1 + sympy.Dummy(nonnegative=True) if symbol.is_integer and symbol.is_positive else symbol


def simplify_scalar(expr: Expr) -> Expr:
    return to_expression(reduce_coefficient(to_coefficient(expr)))


def reduce_coefficient(terms: Coefficient) -> Coefficient:
    """Return the canonical form, which is empty for zero: one fraction in lowest terms per radical."""
    if not any(map(_has_sum, terms)):
        return terms
    return _reduce_fractions(frozenset(terms.items()))


@bounded_cache(LARGE_CACHE_SIZE)
def _has_sum(product: Expr) -> bool:
    return any(factor.is_Pow and factor.base.is_Add for factor in Mul.make_args(product))


@bounded_cache(LARGE_CACHE_SIZE)
def _reduce_fractions(terms: frozenset[tuple[Expr, mpq]]) -> Coefficient:
    total: Coefficient = {}
    for radical, fraction in _group_by_radical(dict(terms)).items():
        numerator, denominator = cancel_fraction(fraction)
        multiplier = multiply_coefficients(
            _collect_products(radical), _expand_power(denominator, S.NegativeOne)
        )
        total = add_coefficients(total, multiply_coefficients(to_coefficient(numerator), multiplier))
    return total


def _group_by_radical(terms: Coefficient) -> dict[Expr, Expr]:
    """Return {product of roots: the rational function that multiplies it}."""
    fractions: dict[Expr, list[Expr]] = defaultdict(list)
    for product, weight in terms.items():
        radical, fraction = S.One, to_sympy_rational(weight)
        for factor in Mul.make_args(product):
            if factor.is_Pow and factor.exp.is_Rational and not factor.exp.is_Integer:
                whole = sympy.floor(factor.exp)
                radical, factor = radical * factor.base ** (factor.exp - whole), factor.base**whole
            fraction *= factor
        fractions[radical].append(fraction)
    return {radical: Add(*parts) for radical, parts in fractions.items()}


@bounded_cache(LARGE_CACHE_SIZE)
def factor_scalar(expr: Expr) -> Expr:
    """Factor `expr` for display, with 1 - t rather than t - 1 where the former is positive."""
    if not expr.has(Add):
        return expr
    parts = _group_by_radical(reduce_coefficient(to_coefficient(expr)))
    radical, fraction = next(iter(parts.items())) if len(parts) == 1 else (S.One, expr)
    known, rest = split_positive_factors(fraction)
    return Mul(radical, *(base**power for base, power in known), rest)
