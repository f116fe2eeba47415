"""Which permutations of sites preserve the law of a term.

A permutation acts on an i.i.d. array in one of two ways, which both preserve its law. The plain action moves
Z[i,j] to the entry at the permuted sites. The sorted action then restores the order of the indices, which a
symmetric sum over i < j needs. One array cannot follow both.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import pairwise
from typing import NamedTuple

from derive.calculus.ir.caches import bounded_cache
from derive.calculus.ir.entries import list_local_entries, substitute_local_entries
from derive.calculus.ir.functions import Apply
from derive.calculus.ir.measures import Gibbs, get_gibbs
from derive.calculus.ir.monomials import list_vertices
from derive.calculus.ir.observations import Likelihood
from derive.calculus.ir.polynomial import Poly, unbind_vertices
from derive.calculus.ir.templates import Template
from derive.calculus.ir.vertices import (
    ENTRY,
    ORDERED,
    Factor,
    FreeVertex,
    Kind,
    Monomial,
    SiteRange,
    get_family,
    get_site_range,
)
from derive.priors import RowPrior

type Array = tuple[int, SiteRange]  # a draw, and the range of all its indices


class SiteSymmetry(NamedTuple):
    """The obstacles to permuting the sites of a term, and the action that each array needs."""

    fixed_ranges: frozenset[Kind] = frozenset()  # a permutation of these may change the law
    pinned_ranges: frozenset[Kind] = frozenset()  # a Hamiltonian holds a numbered site of these
    slot_ranges: frozenset[Kind] = frozenset()  # a Hamiltonian takes a site of these as an argument
    sorted_arrays: frozenset[Array] = frozenset()
    plain_arrays: frozenset[Array] = frozenset()

    def rename(self, renaming: Mapping[FreeVertex, int]) -> SiteSymmetry:
        """Rename the arrays, and omit those that are not in `renaming`."""
        sorted_arrays, plain_arrays = (
            frozenset(
                (renaming[v], kind) for v, kind in arrays if isinstance(v, FreeVertex) and v in renaming
            )
            for arrays in (self.sorted_arrays, self.plain_arrays)
        )
        return self._replace(sorted_arrays=sorted_arrays, plain_arrays=plain_arrays)


def _merge_symmetries(parts: Iterable[SiteSymmetry]) -> SiteSymmetry:
    merged = SiteSymmetry(*(frozenset().union(*field) for field in zip(*parts, strict=True)))
    conflicts = {kind for _, kind in merged.sorted_arrays & merged.plain_arrays}
    return merged._replace(fixed_ranges=merged.fixed_ranges | conflicts)


def analyze_symmetry(monomial: Monomial) -> SiteSymmetry:
    """Analyze the factors of `monomial`, whose own sites are permuted along with the draws."""
    return _merge_symmetries([_analyze_factor(monomial, factor) for factor in monomial.factors])


def _analyze_factor(monomial: Monomial, factor: Factor) -> SiteSymmetry:
    head, vertices, _ = factor
    if isinstance(head, Template):
        return _analyze_head(head).rename(head.map_slots(vertices))
    if head == ORDERED:
        return SiteSymmetry(fixed_ranges=frozenset(map(monomial.kind, vertices)))
    if len(vertices) < 2 or isinstance(monomial.kind(vertices[0]), SiteRange):
        return SiteSymmetry()
    family, ranges = monomial.get_family(vertices[0]), [monomial.kind(site) for site in vertices[1:]]
    if family.is_correlated:
        return SiteSymmetry(fixed_ranges=frozenset(ranges))
    if isinstance(family.prior, RowPrior) and not family.prior.is_exchangeable:
        return SiteSymmetry(fixed_ranges=frozenset(ranges[-1:]))
    # The two actions agree on an entry with a repeated index, or with indices of different ranges.
    if len(set(vertices[1:])) == len(ranges) > 1 and len(set(ranges)) == 1:
        assert isinstance(ranges[0], SiteRange)
        return SiteSymmetry(plain_arrays=frozenset([(vertices[0], ranges[0])]))
    return SiteSymmetry()


@bounded_cache()
def _analyze_head(head: Template) -> SiteSymmetry:
    if isinstance(head, Likelihood):
        sites = head.create_sites()
        weights = head.list_weights(sites)
        parts = [_analyze_polynomial(weight) for weight in weights]
        if not all(_is_symmetric(weight, sites) for weight in weights):
            parts.append(_analyze_polynomial(Poly.entry(head.slots[0], *sites)))
    else:
        parts = [_analyze_polynomial(arg) for arg in head.args]
    if gibbs := get_gibbs(head):
        sites = [vertex for vertex in gibbs.hamiltonian.free if isinstance(vertex.kind, SiteRange)]
        pinned, slots = ({site.kind for site in sites if site.is_constant == flag} for flag in (True, False))
        parts.append(SiteSymmetry(pinned_ranges=frozenset(pinned), slot_ranges=frozenset(slots)))
    return _merge_symmetries(parts)


def _analyze_polynomial(poly: Poly) -> SiteSymmetry:
    """The result names only the free arrays of `poly`."""
    free = {vertex: vertex for vertex in poly.free}
    summands: dict[tuple[FreeVertex, ...], Poly] = defaultdict(Poly)
    placeholders: dict[tuple[Kind, int], tuple[FreeVertex, ...]] = {}
    parts = []
    for term, weight in poly.terms.items():
        chains = [factor.vertices for factor in term.factors if factor.head == ORDERED]
        if len(chains) != 1 or min(chains[0]) < 0:
            parts.append(analyze_symmetry(term).rename(free))
            continue
        factors, bound = unbind_vertices(term)
        key = term.kinds[chains[0][0]], len(chains[0])
        sites = placeholders.setdefault(key, tuple(FreeVertex(key[0]) for _ in chains[0]))
        chain = {bound[vertex]: site for vertex, site in zip(chains[0], sites, strict=True)}
        summand = Poly.product(factor for factor in factors if factor.head != ORDERED).rename(chain)
        summands[sites].add(summand.bind([v for v in bound if v not in chain]), weight)
    parts += [_analyze_ordered_sum(summand, sites).rename(free) for sites, summand in summands.items()]
    return _merge_symmetries(parts)


def _analyze_ordered_sum(summand: Poly, sites: tuple[FreeVertex, ...]) -> SiteSymmetry:
    """The sum over increasing `sites` is invariant if `summand` is symmetric, apart from sorted entries."""
    kind = sites[0].site_range
    arrays = [
        draw
        for draw in summand.free
        if draw.kind.is_random
        and (draw.family.is_independent or draw.family.is_observation)
        and list_local_entries(summand.factors, draw) == [(draw, *sites)]
    ]
    placeholders = {
        (draw, *sites): Poly.entry(
            FreeVertex(get_family(None, draw.family.prior, (), draw.kind.is_gaussian_noise))
        )
        for draw in arrays
    }
    rest = substitute_local_entries(summand, placeholders)
    if _is_symmetric(rest, sites):
        own = SiteSymmetry(sorted_arrays=frozenset((draw, kind) for draw in arrays))
    else:
        own = SiteSymmetry(fixed_ranges=frozenset([kind]))
    return _merge_symmetries([own, _analyze_polynomial(rest)])


@bounded_cache()
def find_relabelled_range(gibbs: Gibbs) -> SiteRange | None:
    """Return a range of columns such that permuting them in the spins alone preserves the measure."""
    families = [spin.family for spin in gibbs.spins]
    for size in dict.fromkeys(family.shape[1] for family in families if len(family.shape) == 2):
        is_exchangeable = all(
            family.shape[1:] == (size,) != family.shape[:1]
            and (
                family.prior.is_exchangeable if isinstance(family.prior, RowPrior) else family.is_independent
            )
            for family in families
            if size in family.shape
        )
        if is_exchangeable and _has_private_columns(
            gibbs.hamiltonian, set(gibbs.spins), get_site_range(size)
        ):
            return get_site_range(size)
    return None


def _has_private_columns(poly: Poly, spins: Set[int], kind: SiteRange) -> bool:
    """Return whether each column that indexes one of `spins` is summed, and indexes nothing else."""
    for term in poly.terms:
        entries = [factor for factor in term.factors if factor.head == ENTRY and factor.vertices[0] in spins]
        others = [factor for factor in term.factors if factor not in entries]
        columns = {vertex for vertex in list_vertices(entries) if term.kind(vertex) == kind}
        if min(columns, default=0) < 0 or not columns.isdisjoint(list_vertices(others)):
            return False
        for head, vertices, _ in (factor for factor in others if not spins.isdisjoint(factor.vertices)):
            if not isinstance(head, Apply):
                return False
            slots = {slot for slot, vertex in head.map_slots(vertices).items() if vertex in spins}
            if not all(_has_private_columns(arg, slots, kind) for arg in head.args):
                return False
    return True


def _is_symmetric(poly: Poly, sites: Sequence[FreeVertex]) -> bool:
    return all(
        a.kind == b.kind and not (poly.rename({a: b, b: a}) - poly).reduce() for a, b in pairwise(sites)
    )
