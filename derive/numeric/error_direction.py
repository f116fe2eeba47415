"""The direction in which a term may be wrong when some of its extrema were scanned but not certified."""

import math
from collections.abc import Hashable, Mapping
from functools import cache, lru_cache

import sympy

from derive.numeric.binders import Expectation, GibbsAverage, Substitution
from derive.numeric.diagnostics import Direction
from derive.numeric.extremum_search import ExtremumTerm
from derive.numeric.kinks import Kink
from derive.numeric.occupation_numbers import OccupationAverage
from derive.numeric.terms import Constant, Function, Power, Product, Sum, Term, Variable, match_min_max

_INCREASING_FUNCTIONS = frozenset({"exp", "log", "tanh", "sinh", "atan", "asinh", "atanh", "erf"})


def propagate_direction(root: Term, uncertified_extrema: Mapping[Hashable, Direction]) -> Direction:
    """Return the direction of `root`, given that of each uncertified extremum, from monotonicity."""

    @cache
    def get_direction(term: Term) -> Direction:
        directions = [get_direction(child) for child in term.children]
        result = uncertified_extrema.get(term, Direction.NONE)
        for index, direction in enumerate(directions):
            if direction:
                sign = _get_monotonicity(term, index)
                if sign is not None:
                    result |= {1: direction, -1: direction.reverse(), 0: Direction.BOTH}[sign]
        return result

    return get_direction(root) if uncertified_extrema else Direction.NONE


def _get_monotonicity(term: Term, index: int) -> int | None:
    """Return 1 if `term` increases with its child `index`, -1 if it decreases, and 0 if that is unknown.

    Return None for a child whose effect is already covered by the other children.
    """
    if isinstance(term, Sum):
        return 1
    if isinstance(term, Product):
        return _get_sign(Product(None, *term.children[:index], *term.children[index + 1 :]))
    if isinstance(term, Power):
        is_monotone = (
            term.data.denominator > 1 or (term.data > 0 and term.data % 2) or _get_sign(term.children[0]) > 0
        )
        return (1 if term.data > 0 else -1) if is_monotone else 0
    if isinstance(term, Function):
        return int(term.data in _INCREASING_FUNCTIONS)
    if isinstance(term, Kink | Expectation):
        return None if index else 1
    if match_min_max(term):
        return 1 if index else None
    if isinstance(term, GibbsAverage | OccupationAverage):
        return int(index == len(term.children) - 1)
    if isinstance(term, Substitution) or (isinstance(term, ExtremumTerm) and not term.data.is_argument):
        return int(index == 0)
    return 0


@lru_cache(maxsize=1 << 10)
def _get_sign(term: Term) -> int:
    """Return 1 if `term` is evidently nonnegative, -1 if it is nonpositive, and 0 if that is unknown."""
    if isinstance(term, Constant | Variable):
        value = term.data if isinstance(term, Constant) else term.source
        return (
            int(bool(value.is_nonnegative)) - bool(value.is_negative) if isinstance(value, sympy.Expr) else 0
        )
    if isinstance(term, Function):
        return int(term.data in ("exp", "cosh", "Abs"))
    signs = [_get_sign(child) for child in term.children] if isinstance(term, Sum | Product | Power) else [0]
    if isinstance(term, Power):
        return signs[0] if term.data.denominator == 1 and term.data % 2 else 1
    if isinstance(term, Product):
        return math.prod(signs)
    return signs[0] if len(set(signs)) == 1 else 0
