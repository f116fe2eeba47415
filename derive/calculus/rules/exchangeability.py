"""Rules that permute sites: an average over exchangeable disorder depends only on which sites coincide."""

from collections.abc import Sequence
from itertools import permutations
from math import factorial

import sympy

from derive.calculus.ir.measures import Gibbs
from derive.calculus.ir.monomials import find_components, list_vertices, rename_vertices
from derive.calculus.ir.partitions import Partition, make_distinct_indicator, sum_over_partitions
from derive.calculus.ir.pointwise import iterate_weak_orders, rewrite_ordered_sums
from derive.calculus.ir.polynomial import Poly, unbind_vertices
from derive.calculus.ir.rewriting import Rewrite, Rewriter
from derive.calculus.ir.scalars import ONE
from derive.calculus.ir.templates import Template, iterate_nested, map_factors
from derive.calculus.ir.vertices import (
    DELTA,
    ENTRY,
    ORDERED,
    Factor,
    FreeVertex,
    Monomial,
    SiteRange,
    get_free_vertex,
)
from derive.calculus.rules.site_symmetry import analyze_symmetry, find_relabelled_range

MAX_NUMBERED_SITES = 5  # `number_sites` tries each of their orders


@Rewriter
def symmetrize_sites(monomial: Monomial) -> Rewrite | None:
    """An average over i.i.d. disorder depends only on which of its sites coincide, not on their numbers."""
    return _symmetrize(monomial, allows_site_slots=False)


@Rewriter
def symmetrize_pinned_sites(monomial: Monomial) -> Rewrite | None:
    """As `symmetrize_sites`, where Hamiltonians name sites: those are permuted with the observable's."""
    poly = Poly({monomial: ONE})
    vertices = (vertex for inner in iterate_nested(poly) for vertex in inner.free)
    variables = {
        v: FreeVertex(v.kind) for v in dict.fromkeys(vertices) if v.is_constant and _is_permuted(v.kind)
    }
    generic = _replace_constants(poly, variables)
    if len(generic.terms) != 1:
        return None
    [(term, weight)] = generic.terms.items()
    if (rewrite := _symmetrize(term, allows_site_slots=True)) is None:
        return None
    return Rewrite(rewrite.result.rename({new: old for old, new in variables.items()}).scale_by(weight))


def _replace_constants(poly: Poly, variables: dict[FreeVertex, FreeVertex]) -> Poly:
    """Rename numbered sites to `variables`, also inside Hamiltonians, whose heads then take them as slots."""

    def rebuild_factor(factor: Factor[FreeVertex]) -> Poly | None:
        head = factor.head
        if not isinstance(head, Template):
            return None
        if not any(v in variables for arg in head.args for inner in iterate_nested(arg) for v in inner.free):
            return None
        return head.rebuild(lambda arg: _replace_constants(arg, variables), factor.vertices)

    return poly.rename(variables).map_terms(lambda term: map_factors(term, rebuild_factor))


def _is_permuted(kind: object) -> bool:
    return isinstance(kind, SiteRange) and not kind.is_appended


def _symmetrize(monomial: Monomial, allows_site_slots: bool) -> Rewrite | None:
    draws = {v for v in list_vertices(monomial.factors) if monomial.kind(v).is_random}
    for average in find_components(monomial.factors, draws.__contains__):
        vertices, shared = list_vertices(average), set(list_vertices(set(monomial.factors) - set(average)))
        outer_sites = [v for v in vertices if _is_permuted(monomial.kind(v)) and (v < 0 or v in shared)]
        if not outer_sites or min(draws.intersection(vertices), default=-1) < 0:
            continue
        symmetry = analyze_symmetry(Monomial(monomial.kinds, tuple(average)))
        excluded = symmetry.fixed_ranges | symmetry.pinned_ranges
        excluded |= frozenset() if allows_site_slots else symmetry.slot_ranges
        permuted = [
            site
            for site in outer_sites
            if isinstance(kind := monomial.kind(site), SiteRange)
            and kind.size.is_finite
            and kind not in excluded
        ]
        if permuted:
            return Rewrite(_average_over_sites(monomial, average, permuted, shared))
    return None


def _average_over_sites(
    monomial: Monomial, average: list[Factor], outer_sites: list[int], shared: set[int]
) -> Poly:
    """Replace the factors `average` by their mean over `outer_sites`. Other factors use `shared`."""
    _, bound = unbind_vertices(monomial)
    unbound = dict(enumerate(bound))
    inner = [bound[v] for v in list_vertices(average) if v >= 0 and v not in shared]
    value = Poly.product(rename_vertices(average, unbound)).bind(inner)

    def average_over_distinct_sites(blocks: Partition) -> Poly:
        sites = [FreeVertex(block[0].kind) for block in blocks]
        renaming = {old: new for block, new in zip(blocks, sites, strict=True) for old in block}
        kinds = [site.site_range for site in sites]
        count = sympy.Mul(*(kind.size - kinds[:k].count(kind) for k, kind in enumerate(kinds)))
        if count == 0:
            return Poly()
        return (value.rename(renaming) * make_distinct_indicator(sites)).bind(sites) * Poly.scalar(1 / count)

    rest = Poly.product(rename_vertices([f for f in monomial.factors if f not in average], unbound))
    free_sites = [v if isinstance(v, FreeVertex) else bound[v] for v in outer_sites]
    symmetrized = sum_over_partitions(free_sites, average_over_distinct_sites)
    return (rest * symmetrized).bind([v for v in bound if v not in inner])


@Rewriter
def symmetrize_columns(monomial: Monomial) -> Rewrite | None:
    """Under a measure that relabelling its columns preserves, <x[i,a]> is the same for every a."""
    for weight in monomial.factors:
        if not isinstance(gibbs := weight.head, Gibbs) or (kind := find_relabelled_range(gibbs)) is None:
            continue
        spins = set(weight.vertices[: gibbs.spin_count])
        average = [factor for factor in monomial.factors if not spins.isdisjoint(factor.vertices)]
        if min(spins) < 0 or weight.power > 1 or any(f.head != ENTRY for f in average if f is not weight):
            continue
        shared = set(list_vertices(set(monomial.factors) - set(average))) | set(weight.vertices) - spins
        columns = [v for v in list_vertices(average) if monomial.kind(v) == kind and (v < 0 or v in shared)]
        if columns and set(columns).isdisjoint(weight.vertices):
            return Rewrite(_average_over_sites(monomial, average, columns, shared))
    return None


@Rewriter
def number_sites(monomial: Monomial) -> Rewrite | None:
    """Move the bare entries of a disorder over i < j to the first sites, as in E[J[1,2] <s[1] s[2]>].

    A permutation acts on such a disorder after sorting its indices, so each entry keeps their order.
    """
    factors, bound = unbind_vertices(monomial)
    entries = [f for f in factors if f.head == ENTRY and len(set(f.vertices[1:])) > 1]
    if not entries or any(vertex.kind.is_random for vertex in set(list_vertices(factors)) - set(bound)):
        return None
    chains = [factor for factor in factors if factor.head == ORDERED]
    others = [factor for factor in factors if factor not in entries and factor not in chains]
    for draw, kind in sorted(analyze_symmetry(Monomial((), tuple(others))).sorted_arrays):
        if any(entry.vertices[0] == draw for entry in entries):
            return _number_sites_of_range(factors, bound, kind)
    return None


def _number_sites_of_range(
    factors: list[Factor[FreeVertex]], bound: list[FreeVertex], kind: SiteRange
) -> Rewrite | None:
    chains = [f for f in factors if f.head == ORDERED and f.vertices[0].kind == kind]
    entries = [f for f in factors if f.head == ENTRY and _is_array_entry(f, kind)]
    others = [factor for factor in factors if factor not in entries and factor not in chains]
    symmetry = analyze_symmetry(Monomial((), tuple(others)))
    plain = [entry for entry in entries if (entry.vertices[0], kind) not in symmetry.sorted_arrays]
    symmetry = analyze_symmetry(Monomial((), (*others, *plain)))
    entries, others = [entry for entry in entries if entry not in plain], [*others, *plain]
    named = [v for v in list_vertices(factors) if v.kind == kind and v not in bound]
    sites = list(dict.fromkeys([*named, *(v for v in list_vertices([*entries, *chains]) if v.kind == kind)]))
    if kind in symmetry.fixed_ranges | symmetry.pinned_ranges or len(sites) > MAX_NUMBERED_SITES:
        return None
    if named and len(named) < len(sites):
        return None
    result, inner = Poly(), [vertex for vertex in bound if vertex not in sites]
    for blocks in iterate_weak_orders(sites, chains):
        if weight := _weigh_order(blocks, is_summed=not named):
            result.add(weight * _find_canonical_numbering(others, entries, blocks, inner))
    return Rewrite(result)


def _is_array_entry(entry: Factor[FreeVertex], kind: SiteRange) -> bool:
    sites = entry.vertices[1:]
    return len(set(sites)) == len(sites) > 1 and all(site.kind == kind for site in sites)


def _weigh_order(blocks: Partition, is_summed: bool) -> Poly:
    """Return the indicator that the sites form the increasing `blocks`; if `is_summed`, its sum."""
    firsts = [block[0] for block in blocks]
    if is_summed:
        count = sympy.ff(firsts[0].site_range.size, len(blocks)).expand(func=True)
        return Poly.scalar(count / factorial(len(blocks)))
    ties = [(DELTA, (block[0], site), 1) for block in blocks for site in block[1:]]
    chain = [(ORDERED, tuple(firsts), 1)] if len(firsts) > 1 else []
    return rewrite_ordered_sums.apply_repeatedly(Poly.product([*ties, *chain]))


def _find_canonical_numbering(
    others: list[Factor[FreeVertex]],
    entries: list[Factor[FreeVertex]],
    blocks: Partition,
    bound: Sequence[FreeVertex],
) -> Poly:
    """Return the least of the equal averages in which the `blocks` are the sites 1, 2, ... in some order."""
    numbered = [get_free_vertex(blocks[0][0].kind, sympy.Integer(k + 1)) for k in range(len(blocks))]
    ranks = {site: rank for rank, block in enumerate(blocks) for site in block}
    candidates = []
    for images in permutations(range(len(blocks))):
        factors = rename_vertices(others, {site: numbered[images[rank]] for site, rank in ranks.items()})
        for _, (draw, *sites), power in entries:
            old_ranks = [ranks[site] for site in sites]
            new_ranks = [images[rank] for rank in old_ranks]
            if len(set(old_ranks)) == len(sites):  # restore the order of the indices
                new_ranks = [sorted(new_ranks)[sorted(old_ranks).index(rank)] for rank in old_ranks]
            factors.append(Factor(ENTRY, (draw, *(numbered[rank] for rank in new_ranks)), power))
        candidates.append(Poly.product(factors).bind(bound))
    return min(candidates, key=lambda poly: sorted(poly.terms))
