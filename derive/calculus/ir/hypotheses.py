"""Hypotheses on sites and sizes, as indicators that multiply a residual."""

from collections.abc import Iterable
from itertools import combinations
from typing import cast

from sympy import Basic, Expr, Ge, Gt, Le, Lt, Ne, S

from derive.calculus.ir.polynomial import IDENTITY, Poly
from derive.calculus.ir.vertices import DELTA, ORDERED, FreeVertex, SiteRange
from derive.expressions import Index


def restrict_to_hypotheses(residual: Poly, given: Iterable[Basic]) -> Poly:
    """Return a polynomial that equals `residual` wherever the relations in `given` hold and its sites exist.

    Uses i < j, i <= j and i != j between its free sites, and lower bounds on a size, which separate the
    last sites from the numbered ones. Other relations are ignored.
    """
    sites = [
        vertex
        for vertex in residual.free
        if isinstance(vertex.kind, SiteRange)
        and not vertex.kind.is_appended
        and isinstance(vertex.name, Expr)
    ]
    relations = [relation for relation in given if isinstance(relation, Lt | Le | Gt | Ge | Ne)]
    for pair in combinations(sites, 2):
        if pair[0].kind != pair[1].kind or all(site.is_constant for site in pair):
            continue
        for first, second in (pair, pair[::-1]):
            for indicator in _list_indicators(first, second, relations):
                residual = residual * indicator
            if _is_before_last_site(first, second, sites, relations):
                residual = residual * (IDENTITY - Poly.factor(DELTA, first, second))
    return residual


def _list_indicators(first: FreeVertex, second: FreeVertex, relations: list[Basic]) -> list[Poly]:
    equal, less = Poly.factor(DELTA, first, second), Poly.factor(ORDERED, first, second)
    indicators = {"!=": IDENTITY - equal, "<": less, "<=": less + equal}
    oriented = (relation.reversed if isinstance(relation, Gt | Ge) else relation for relation in relations)
    return [
        indicators[relation.rel_op] for relation in oriented if relation.args == (first.name, second.name)
    ]


def _is_before_last_site(
    first: FreeVertex, second: FreeVertex, sites: list[FreeVertex], relations: list[Basic]
) -> bool:
    """Return whether `second` is counted from the end, as n and n - 1 are, and `first` lies before it."""
    size, first_number, second_number = first.site_range.size, cast(Expr, first.name), cast(Expr, second.name)
    if isinstance(first_number, Index) or second.is_constant or not (second_number - size).is_Integer:
        return False
    min_sizes = [cast(Expr, site.name) for site in sites if site.is_constant and site.kind == first.kind]
    min_sizes += [
        relation.lts + isinstance(relation, Lt | Gt)
        for relation in relations
        if not isinstance(relation, Ne) and relation.gts == size and relation.lts.is_Integer
    ]
    distance = (second_number - first_number).subs(size, max(min_sizes, default=S.One))
    return bool(distance.is_Integer and distance > 0)
