"""Averages that vanish because the measure is invariant under a change of signs."""

from collections import Counter
from collections.abc import Hashable, Iterable

from derive.calculus.ir.caches import bounded_cache
from derive.calculus.ir.functions import Apply
from derive.calculus.ir.measures import Gibbs, get_gibbs
from derive.calculus.ir.monomials import find_components, list_vertices
from derive.calculus.ir.polynomial import IDENTITY, Poly, unbind_vertices
from derive.calculus.ir.rewriting import Rewrite, Rewriter
from derive.calculus.ir.vertices import (
    DELTA,
    ENTRY,
    ORDERED,
    Family,
    Kind,
    Monomial,
    ParameterPower,
    SiteRange,
)

_POLYNOMIAL_HEADS = (ENTRY, DELTA, ORDERED)


@Rewriter
def apply_sign_symmetry(monomial: Monomial) -> Rewrite | None:
    """Flip whole draws of symmetric laws, or all the entries at one site."""
    if not any(
        isinstance(kind, Family) and not kind.is_gaussian_noise and _is_symmetric(kind)
        for kind in monomial.kinds
    ):
        return None
    if _is_odd(monomial):
        return Rewrite(Poly(), "whole vectors")
    return _pair_odd_sites(monomial)


@bounded_cache()
def _is_symmetric(kind: Kind) -> bool:
    return isinstance(kind, Family) and kind.prior.is_symmetric


def _find_odd_draws(monomial: Monomial) -> frozenset[int]:
    degrees: Counter[int] = Counter()
    for head, vertices, power in monomial.factors:
        if head == ENTRY:
            degrees[vertices[0]] += power
    return frozenset(draw for draw, degree in degrees.items() if degree % 2)


def _is_odd(monomial: Monomial) -> bool:
    """Return whether a set of sign flips preserves every Hamiltonian and negates the entries.

    Each term of a Hamiltonian asks for an even number of flips among some draws. Over the field with
    two elements, such a set exists unless the entries' own parity follows from those conditions.
    """
    conditions: list[set[Hashable]] = [
        {v} for v in list_vertices(monomial.factors) if v < 0 or not _is_symmetric(monomial.kind(v))
    ]
    for position, (head, vertices, _) in enumerate(monomial.factors):
        if gibbs := get_gibbs(head):
            hidden = [(position, spin) for spin in gibbs.spins] if head is not gibbs else []
            slot_values: dict[int, Hashable] = dict(zip(gibbs.slots, [*hidden, *vertices], strict=True))
            conditions += [{slot_values[slot] for slot in odd} for odd in _find_parity_constraints(gibbs)]
        elif head not in _POLYNOMIAL_HEADS:
            conditions += [{v} for v in vertices]
    return not _is_in_span(set(_find_odd_draws(monomial)), conditions)


@bounded_cache()
def _find_parity_constraints(gibbs: Gibbs) -> set[frozenset[int]]:
    sets: set[frozenset[int]] = {frozenset([slot]) for slot in gibbs.slots if not _is_symmetric(slot.kind)}
    return sets | {even.intersection(gibbs.slots) for even in _find_even_sets(gibbs.hamiltonian)}


def _find_even_sets(poly: Poly) -> set[frozenset[int]]:
    """Return sets of free vertices such that `poly` is invariant if each has an even number of flips."""
    sets: list[Iterable[int]] = []
    for term in poly.terms:
        sets.append(_find_odd_draws(term))
        for head, vertices, _ in term.factors:
            if isinstance(head, Apply) and len(set(vertices)) == len(vertices):
                slot_values: dict[int, int] = dict(zip(head.slots, vertices, strict=True))
                sets += [
                    map(slot_values.__getitem__, even) for arg in head.args for even in _find_even_sets(arg)
                ]
            elif head not in _POLYNOMIAL_HEADS:
                sets += [[vertex] for vertex in vertices]
    return {frozenset(vertex for vertex in vertices if vertex < 0) for vertices in sets}


def _is_in_span(target: set[Hashable], rows: Iterable[set[Hashable]]) -> bool:
    basis: list[tuple[Hashable, set[Hashable]]] = []
    for row in [*rows, target]:
        for pivot, other in basis:
            row = row ^ other if pivot in row else row
        if row:
            basis.append((next(iter(row)), row))
    return not row


def _pair_odd_sites(monomial: Monomial) -> Rewrite | None:
    """Under gauge symmetry, a site of odd degree must coincide with another such site."""
    factors, bound = unbind_vertices(monomial)
    for group in find_components(factors, lambda v: v.kind.is_random):
        draws = [v for v in list_vertices(group) if v.kind.is_random]
        if not draws or not all(
            v in bound and _is_symmetric(v.kind) and v.family.is_independent for v in draws
        ):
            continue
        if not all(head == ENTRY or _is_gauge_invariant(get_gibbs(head)) for head, _, _ in group):
            continue
        odd = _find_odd_sites(Monomial((), tuple(group)))
        for site in odd:
            all_distinct = IDENTITY
            for other in odd - {site}:
                all_distinct = all_distinct * (IDENTITY - Poly.factor(DELTA, site, other))
            result = (Poly.product(factors) * (IDENTITY - all_distinct)).bind(bound)
            if monomial not in result.terms:
                return Rewrite(result, "one site")
    return None


def _find_odd_sites(monomial: Monomial) -> set[int]:
    degrees: Counter[int] = Counter()
    for head, vertices, power in monomial.factors:
        for site in vertices[1:] if head == ENTRY else ():
            degrees[site] += power
    return {site for site, degree in degrees.items() if degree % 2}


@bounded_cache()
def _is_gauge_invariant(gibbs: Gibbs | None) -> bool:
    return (
        gibbs is not None
        and all(
            isinstance(slot.kind, Family)
            and (slot.kind.is_parameter or (_is_symmetric(slot.kind) and slot.kind.is_independent))
            for slot in gibbs.slots
        )
        and all(
            all(head in _POLYNOMIAL_HEADS or isinstance(head, ParameterPower) for head, _, _ in term.factors)
            and all(isinstance(kind, SiteRange) for kind in term.kinds)
            and not _find_odd_sites(term)
            for term in gibbs.hamiltonian.terms
        )
    )
