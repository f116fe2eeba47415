"""Sums over i < j in place of a full sum minus its diagonal, which is how a normal form holds them."""

from collections.abc import Iterator

from sympy import Basic

from derive.calculus.ir.monomials import rename_vertices
from derive.calculus.ir.pointwise import simplify_pointwise
from derive.calculus.ir.polynomial import Poly
from derive.calculus.ir.vertices import ORDERED, UNIT, Factor, Monomial, SiteRange
from derive.calculus.presentation.abbreviations import find_contained_multiple
from derive.expressions import SiteSum, find_instances


def restore_ordered_sums(poly: Poly, source: Basic) -> Poly:
    """Return `poly` with the ordered sums that `source` uses, wherever that gives fewer terms."""
    lengths = sorted({len(node.indices) for node in find_instances(source, SiteSum)} - {0, 1}, reverse=True)
    ordered = Poly()
    for monomial in sorted(poly.terms, key=lambda term: -len(term.kinds)):
        for candidate in (c for length in lengths for c in _iterate_ordered_forms(monomial, length)):
            expansion = simplify_pointwise(candidate)
            if monomial not in expansion.terms or len(expansion.terms.keys() - {UNIT}) < 2:
                continue
            if (multiple := find_contained_multiple(poly, expansion)) is not None:
                poly = (poly - expansion * Poly.scalar(multiple)).reduce()
                ordered.add(candidate * Poly.scalar(multiple))
                break
    return poly + ordered


def _iterate_ordered_forms(monomial: Monomial, length: int) -> Iterator[Poly]:
    """Yield `monomial` with groups of `length` interchangeable sites ordered: all groups, then fewer."""
    if any(head == ORDERED for head, _, _ in monomial.factors):
        return
    sites_by_summand: dict[object, list[int]] = {}
    for site, kind in enumerate(monomial.kinds):
        if isinstance(kind, SiteRange):
            summand = (factor for factor in monomial.factors if site in factor.vertices)
            key = kind, frozenset(rename_vertices(summand, {site: len(monomial.kinds)}))
            sites_by_summand.setdefault(key, []).append(site)
    chains = [
        Factor(ORDERED, tuple(sites[start : start + length]), 1)
        for sites in sites_by_summand.values()
        for start in range(0, len(sites) - length + 1, length)
    ]
    for chain_count in range(len(chains), 0, -1):
        yield Poly.product([*monomial.factors, *chains[:chain_count]], monomial.kinds)
