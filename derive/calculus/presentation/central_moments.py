"""Scalar results in the central moments of the posterior, where they are shortest."""

from collections import defaultdict
from math import comb

import sympy
from sympy import Expr, Mul
from sympy.polys.rings import PolyElement

from derive.expressions import Bracket, E, Entry, Expect, find_free_sources


def rewrite_in_central_moments(expr: Expr) -> Expr:
    """Write each <x^k> in `expr` through <x> and <(x - <x>)^k>, unless that gives more terms."""
    averages: dict[Expr, list[Expr]] = defaultdict(list)
    for term in sympy.Add.make_args(expr):
        linear = [factor for factor in Mul.make_args(term) if isinstance(factor, Expect) and not factor.over]
        if len(linear) == 1:
            averages[sympy.S.One].append(term / linear[0] * linear[0].body)
        else:
            averages[sympy.S.Zero].append(term)
    outside, inside = (sympy.Add(*averages[key]) for key in (sympy.S.Zero, sympy.S.One))
    raw = [b for b in inside.atoms(Bracket) | outside.atoms(Bracket) if _is_scalar_moment(b)]
    if not raw:
        return expr
    symbols: dict[Expr, sympy.Dummy] = defaultdict(sympy.Dummy)
    binomial = {bracket: _expand_raw_moment(bracket, symbols) for bracket in raw}
    stated = {symbol: moment for moment, symbol in symbols.items()}
    terms = [term.xreplace(stated) for term in _expand_terms(outside, binomial)]
    for term in _expand_terms(inside, binomial):
        random = [f for f in Mul.make_args(term) if f.has(*stated) or find_free_sources(f)]
        terms.append(term / Mul(*random) * E(Mul(*random).xreplace(stated)) if random else term)
    result = sympy.Add(*terms)
    return result if len(terms) <= len(sympy.Add.make_args(expr)) else expr


def _is_scalar_moment(bracket: Bracket) -> bool:
    base, power = bracket.body.as_base_exp()
    return bool(isinstance(base, Entry) and not base.sites and power.is_Integer and power > 0)


def _expand_raw_moment(bracket: Bracket, symbols: dict[Expr, sympy.Dummy]) -> Expr:
    spin, order = bracket.body.as_base_exp()
    mean = bracket.model.bracket(spin)
    central = [1, 0, *(symbols[bracket.model.bracket((spin - mean) ** k)] for k in range(2, order + 1))]
    return sympy.Add(*(comb(order, k) * central[k] * symbols[mean] ** (order - k) for k in range(order + 1)))


def _expand_terms(expr: Expr, binomial: dict[Expr, Expr]) -> list[Expr]:
    """Expand `expr` as a polynomial in the moments, on a sparse ring for speed, and return its terms."""
    moments = sorted(set().union(*(value.free_symbols for value in binomial.values())), key=str)
    ring = sympy.ring(moments, sympy.QQ)[0]
    values = {bracket: ring(value) for bracket, value in binomial.items()}
    by_rest: dict[Expr, PolyElement] = defaultdict(lambda: ring.zero)
    for term in sympy.Add.make_args(expr):
        weight, factors = term.as_coeff_mul()
        product, rest = ring(weight), []
        for factor in factors:
            base, power = factor.as_base_exp()
            if base in values and power.is_Integer and power > 0:
                product *= values[base] ** int(power)
            else:
                rest.append(factor)
        by_rest[Mul(*rest)] += product
    return [rest * t for rest, poly in by_rest.items() if poly for t in sympy.Add.make_args(poly.as_expr())]
