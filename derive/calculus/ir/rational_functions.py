"""Expressions as rational functions of their other subexpressions, on FLINT for speed."""

import sympy
from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx
from gmpy2 import mpq
from sympy import Add, Expr, Mul, S

from derive.errors import Unsupported

_MAX_DEGREE = 60  # above it, only square-free factoring is done: full factoring takes seconds


class _RationalFunction:
    def __init__(self, expr: Expr) -> None:
        self.generators = sorted(_find_generators(expr), key=sympy.default_sort_key)
        self.ring = fmpq_mpoly_ctx.get(("g", max(1, len(self.generators))))
        self.variables = dict(zip(self.generators, self.ring.gens(), strict=False))
        self.numerator, self.denominator = self._parse(expr)

    def _parse(self, part: Expr) -> tuple[fmpq_mpoly, fmpq_mpoly]:
        if part.is_Rational:
            return self.ring.constant(fmpq(part.p, part.q)), self.ring.constant(1)
        if part in self.variables:
            return self.variables[part], self.ring.constant(1)
        if part.is_Pow:
            numerator, denominator = self._parse(part.base)[:: 1 if part.exp > 0 else -1]
            if denominator == 0:
                raise Unsupported("a division by zero")
            return numerator ** abs(int(part.exp)), denominator ** abs(int(part.exp))
        numerator, denominator = self._parse(part.args[0])
        for arg_numerator, arg_denominator in map(self._parse, part.args[1:]):
            numerator, denominator = (
                numerator * arg_denominator + arg_numerator * denominator
                if part.is_Add
                else numerator * arg_numerator,
                denominator * arg_denominator,
            )
            common = numerator.gcd(denominator)
            numerator, denominator = numerator / common, denominator / common
        return numerator, denominator

    def to_expression(self, polynomial: fmpq_mpoly) -> Expr:
        terms = (
            (to_sympy_rational(w), zip(self.generators, powers, strict=False))
            for powers, w in polynomial.terms()
        )
        return Add(*(Mul(weight, *(g ** int(k) for g, k in powers)) for weight, powers in terms))


def to_sympy_rational(value: fmpq | mpq) -> Expr:
    return sympy.Rational(int(value.numerator), int(value.denominator))


def _find_generators(expr: Expr) -> set[Expr]:
    if expr.is_Add or expr.is_Mul:
        return set().union(*map(_find_generators, expr.args))
    if expr.is_Pow and expr.exp.is_Integer:
        return _find_generators(expr.base)
    return set() if expr.is_Rational else {expr}


def cancel_fraction(expr: Expr) -> tuple[Expr, Expr]:
    """Return the numerator and denominator of `expr` in lowest terms."""
    fraction = _RationalFunction(expr)
    return fraction.to_expression(fraction.numerator), fraction.to_expression(fraction.denominator)


def list_irreducible_factors(expr: Expr) -> list[tuple[Expr, Expr]]:
    """Return (base, exponent) for the rational constant and each irreducible factor of `expr`."""
    fraction, constant, factors = _RationalFunction(expr), S.One, []
    for polynomial, exponent_sign in ((fraction.numerator, 1), (fraction.denominator, -1)):
        is_small = polynomial.total_degree() <= _MAX_DEGREE
        content, irreducible = polynomial.factor() if is_small else polynomial.factor_squarefree()
        constant *= to_sympy_rational(content) ** exponent_sign
        for factor, multiplicity in irreducible:
            base, exponent = fraction.to_expression(factor).as_base_exp()
            factors.append((base, exponent * exponent_sign * int(multiplicity)))
    return [(constant, S.One), *factors]
