"""Bounds that follow from the form of an expression: ranges, branches, magnitudes and enclosures."""

from collections.abc import Mapping
from functools import lru_cache, reduce
from operator import add, mul

import sympy
from flint import arb, fmpq
from sympy import Abs, Expr, S, Symbol

from derive.calculus.certificates.binders import split_binder
from derive.calculus.certificates.goals import Inequality, require, to_inequalities
from derive.calculus.certificates.terms import replace_outer_parts
from derive.expressions import Copy, Entry, Node, Observation, Overlap, ParameterEntry, Source
from derive.priors import IID, AnyPrior, Density, OneHot, Prior, RowPrior

# (lower, upper, whether both are excluded)
_RANGES: Mapping[type, tuple[int | None, int | None, bool]] = frozendict({
    sympy.exp: (0, None, True), sympy.cosh: (1, None, False), Abs: (0, None, False),
    sympy.tanh: (-1, 1, True), sympy.erf: (-1, 1, True), sympy.erfc: (0, 2, True), sympy.sech: (0, 1, False),
    sympy.sin: (-1, 1, False), sympy.cos: (-1, 1, False), sympy.sign: (-1, 1, False),
    sympy.KroneckerDelta: (0, 1, False),
})  # fmt: skip
_ENCLOSED = (sympy.exp, sympy.log, sympy.sinh, sympy.cosh, sympy.tanh, sympy.sin, sympy.cos, sympy.atan,
             sympy.erf)  # fmt: skip


def get_support_ends(prior: Prior) -> tuple[Expr, Expr] | None:
    """An interval that holds every entry of a draw from `prior`, if a bounded one is known."""
    if isinstance(prior, AnyPrior):
        return None if prior.bound is None else (-prior.bound, prior.bound)
    if isinstance(prior, Density):
        return None if any(limit.is_infinite for limit in prior.limits) else prior.limits
    if isinstance(prior, IID | OneHot):
        return get_support_ends(prior.entry) if isinstance(prior, IID) else (S.Zero, S.One)
    rows = prior.atoms_with_weights if isinstance(prior, RowPrior) else None
    values = [value for _, row in rows for value in row] if rows else prior.support
    return (sympy.Min(*values), sympy.Max(*values)) if values else None


def get_entry_ends(source: Source) -> tuple[Expr, Expr] | None:
    if isinstance(source, Observation):
        return sympy.Min(*source.values), sympy.Max(*source.values)
    return get_support_ends(source.prior if isinstance(source, Copy) else source.law)


def list_range_inequalities(part: Expr) -> list[Inequality]:
    """What the range of a function or an indexed parameter, or the support of a prior, says of `part`."""
    if isinstance(part, Entry) and (ends := get_entry_ends(part.source)):
        return [Inequality(part - ends[0]), Inequality(ends[1] - part)]
    if isinstance(part, ParameterEntry):
        signed_ends = zip((1, -1), part.array.bounds, strict=True)
        return [Inequality(sign * (part - end), True) for sign, end in signed_ends if not end.is_infinite]
    if isinstance(part, sympy.floor):
        return [Inequality(part.args[0] - part), Inequality(part + 1 - part.args[0], True)]
    if part.is_Pow and part.exp.is_Rational and not part.exp.is_Integer:
        return [Inequality(part)]
    lower, upper, is_open = _RANGES.get(type(part), (None, None, False))
    return [
        Inequality(sign * (part - end), is_open) for end, sign in ((lower, 1), (upper, -1)) if end is not None
    ]


def list_branches(part: Expr) -> list[tuple[Expr, tuple[Inequality, ...]]]:
    """Each value of a piecewise function, with conditions under which `part` has that value."""
    if isinstance(part, Abs):
        return [(sign * part.args[0], (Inequality(sign * part.args[0]),)) for sign in (1, -1)]
    if isinstance(part, sympy.sign):
        return [(S(sign), (Inequality(sign * part.args[0], True),)) for sign in (1, -1)]
    if isinstance(part, sympy.Max | sympy.Min):
        sign = 1 if isinstance(part, sympy.Max) else -1
        return [(a, tuple(Inequality(sign * (a - b)) for b in part.args if b != a)) for a in part.args]
    require(isinstance(part, sympy.Piecewise), "the part has no branches")
    return [
        (value, to_inequalities([*(~earlier.cond for earlier in part.args[:index]), condition]))
        for index, (value, condition) in enumerate(part.args)
    ]


def _find_mask(expr: Expr) -> Expr | None:
    """An entry L with the values 0 and 1 that weights a term of the sum `expr`, as in (1 - L) a + L b."""
    factors = (factor for term in expr.args for factor in sympy.Mul.make_args(term))
    entries = (1 - factor for factor in factors if isinstance(1 - factor, Entry))
    masks = (entry for entry in entries if isinstance(entry.source, Copy))
    return next((mask for mask in masks if set(mask.source.prior.support or ()) == {0, 1}), None)


@lru_cache(maxsize=1 << 12)
def bound_magnitude(expr: Expr) -> Expr:
    """An upper bound on |expr|, from the triangle inequality and the supports of the priors."""
    if not expr.has(Node):
        return Abs(expr)
    if isinstance(expr, Entry | Overlap):
        sources = expr.args if isinstance(expr, Overlap) else expr.args[:1]
        ends = [get_entry_ends(source) for source in sources]
        radii = [sympy.Max(*map(Abs, pair)) for pair in ends if pair]
        return sympy.Mul(*radii) if all(ends) else Abs(expr)
    if expr.is_Add and (mask := _find_mask(expr)) is not None:
        return sympy.Max(*(bound_magnitude(replace_outer_parts(expr, {mask: S(value)})) for value in (0, 1)))
    if expr.is_Add or expr.is_Mul or isinstance(expr, sympy.exp | sympy.cosh | sympy.sinh | Abs):
        return expr.func(*map(bound_magnitude, expr.args))
    if expr.is_Pow and expr.exp.is_Rational and expr.exp > 0:
        return bound_magnitude(expr.base) ** expr.exp
    if _RANGES.get(type(expr), (None, None))[1] == 1:
        return S.One
    if (parts := split_binder(expr)) and parts[0].kind is not sympy.Integral:
        binder, bound = parts[0], bound_magnitude(parts[1])
        return binder(bound) if binder.binds(bound) else binder.mass * bound
    return Abs(expr)


def to_ball(number: Expr) -> arb:
    return arb(fmpq(number.p, number.q))


def enclose_value(expr: Expr, box: Mapping[Symbol, arb]) -> arb:
    """A ball that holds the value of the elementary expression `expr` at every point of `box`."""
    if expr.is_Rational or expr in (S.Pi, S.Exp1):
        return to_ball(expr) if expr.is_Rational else arb.pi() if expr is S.Pi else arb.const_e()
    if expr in box:
        return box[expr]
    require(isinstance(expr, (sympy.Add, sympy.Mul, sympy.Pow, *_ENCLOSED)), f"{expr.func} has no enclosure")
    balls = [enclose_value(argument, box) for argument in expr.args]
    if expr.is_Pow:
        return balls[0] ** (int(expr.exp) if expr.exp.is_Integer else balls[1])
    if expr.is_Add or expr.is_Mul:
        return reduce(add if expr.is_Add else mul, balls)
    return getattr(balls[0], type(expr).__name__)()
