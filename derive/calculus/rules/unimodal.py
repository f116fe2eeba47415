"""The maximum of an elementary function of one parameter, from the sign of its slope."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from math import prod
from typing import NamedTuple

import sympy
from sympy import Add, Expr, Max, Min, Mul, Symbol

from derive.calculus.ir.rational_functions import list_irreducible_factors
from derive.calculus.ir.scalars import get_sign, is_less, simplify_scalar
from derive.errors import Unsupported
from derive.expressions import Node, find_instances, parameter


class Maximum(NamedTuple):
    point: Expr | None  # None if there may be several
    value: Expr


class _MonotonePiece(NamedTuple):
    """An interval up to `end`, on which the function is `formula` and its derivative has the sign `slope`."""

    slope: int
    end: Expr
    formula: Expr


def find_maximum(body: Expr, x: Symbol, start: Expr, end: Expr) -> Maximum | None:
    """Maximize `body` for `x` from `start` to `end`, if it provably increases and then decreases."""
    if any(x in node.free_symbols for node in find_instances(body, Node)):
        return None
    try:
        pieces = list(_iterate_monotone_pieces(body, x, start, end))
    except Unsupported:
        return _maximize_parabola(body, x, start, end)
    if any(before.slope < after.slope for before, after in pairwise(pieces)):
        return None
    increasing = [piece for piece in pieces if piece.slope > 0]
    point, formula = increasing[-1][1:] if increasing else (start, pieces[0].formula)
    is_unique = all(piece.slope for piece in pieces)
    with suppress(Unsupported):
        if not point.is_infinite and all(_is_continuous(*pair, x) for pair in pairwise(pieces)):
            return Maximum(point if is_unique else None, simplify_scalar(formula.xreplace({x: point})))
    return None


def _is_continuous(before: _MonotonePiece, after: _MonotonePiece, x: Symbol) -> bool:
    """Return whether the pieces agree at their common end, where a kink may be a jump or a pole."""
    left, right = (simplify_scalar(piece.formula.xreplace({x: before.end})) for piece in (before, after))
    return bool(simplify_scalar(left - right) == 0)


def _maximize_parabola(body: Expr, x: Symbol, start: Expr, end: Expr) -> Maximum | None:
    """Maximize a concave parabola, at the point of the range that is nearest to its vertex."""
    parabola = body.as_poly(x)
    if parabola is None or parabola.degree() != 2:
        return None
    square, linear, _ = map(simplify_scalar, parabola.all_coeffs())
    if square == 0 or get_sign(square) != -1 or any(s.is_integer for s in square.free_symbols):
        return None
    point = Min(Max(simplify_scalar(-linear / (2 * square)), start), end)
    return Maximum(point, simplify_scalar(body.xreplace({x: point})))


class _OpenInterval(NamedTuple):
    x: Symbol
    start: Expr
    end: Expr

    def get_sign(self, expr: Expr) -> int:
        """Return the sign of `expr` throughout the interval, or 0 if a factor's sign is unknown."""
        inside = {self.x: parameter(self.x.name, self.start, self.end)}
        signs = [
            (get_sign(base.xreplace(inside)), power)
            for base, power in list_irreducible_factors(simplify_scalar(expr))
        ]
        is_known = all(known == 1 or (known and power.is_Integer) for known, power in signs)
        return prod(known for known, power in signs if power.is_odd) if is_known else 0

    def find_root(self, expr: Expr) -> Expr:
        """Return a root of a linear factor of `expr` inside the interval."""
        for base, _ in list_irreducible_factors(simplify_scalar(expr)):
            if (line := base.as_poly(self.x)) is not None and line.degree() == 1 and not self.get_sign(base):
                root = simplify_scalar(-line.TC() / line.LC())
                if is_less(self.start, root) and is_less(root, self.end):
                    return root
        raise Unsupported(f"the sign of {expr} between {self.start} and {self.end} is not known")

    def require_smooth(self, body: Expr) -> None:
        for part in sympy.preorder_traversal(body):
            is_power = part.is_Pow and part.exp.is_Rational
            is_entire = isinstance(part, Symbol | Add | Mul | sympy.exp) or (
                is_power and part.exp.is_Integer and part.exp > 0
            )
            has_no_pole = (
                (is_power or isinstance(part, sympy.log)) and not is_entire and self.get_sign(part.args[0])
            )
            if self.x in part.free_symbols and not is_entire and not has_no_pole:
                raise Unsupported(f"{part} may not be smooth between {self.start} and {self.end}")


def _iterate_monotone_pieces(body: Expr, x: Symbol, start: Expr, end: Expr) -> Iterator[_MonotonePiece]:
    """Split the range at each kink and stationary point. Raises `Unsupported` where a sign is unknown."""
    part = _OpenInterval(x, start, end)
    if kinks := [kink for kink in find_instances(body, Max | Min) if x in kink.free_symbols]:
        kink = kinks[-1]
        first, second = kink.args[0], kink.func(*kink.args[1:])
        switch = first - second
        if larger := part.get_sign(switch):
            chosen = first if (larger == 1) == isinstance(kink, Max) else second
            yield from _iterate_monotone_pieces(body.xreplace({kink: chosen}), x, start, end)
            return
    else:
        part.require_smooth(body)
        switch = simplify_scalar(body.diff(x))
        slope = 0 if switch == 0 else part.get_sign(switch)
        if slope or switch == 0:
            yield _MonotonePiece(slope, end, body)
            return
    split_point = part.find_root(switch)
    yield from _iterate_monotone_pieces(body, x, start, split_point)
    yield from _iterate_monotone_pieces(body, x, split_point, end)
