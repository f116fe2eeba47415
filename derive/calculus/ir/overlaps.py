"""Monomials with their overlaps packed: the form in which they are numbered, and multiplied in bulk.

An overlap is a summed site that only indexes vectors. Packed, it is a link between its draws. This removes
most vertices and factors of a long expansion.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from derive.calculus.ir.caches import bounded_cache
from derive.calculus.ir.vertices import ENTRY, Kind, Monomial, RawFactor, make_factor

LinkEnd = tuple[int, int]  # a draw, and its power
PackedOverlap = tuple[Kind, tuple[LinkEnd, ...]]  # the kind of the site, and the entries at it


# Long expansions repeat few distinct factors, so sharing them saves allocations and comparisons.
_get_shared_factor = bounded_cache()(make_factor)


class PackedMonomial(NamedTuple):
    """A monomial whose overlap sites are links. `kinds` pairs each other bound vertex with its kind."""

    kinds: tuple[tuple[int, Kind], ...]
    factors: tuple[RawFactor, ...]
    overlaps: tuple[PackedOverlap, ...]

    def renumber(self, order: Sequence[int]) -> PackedMonomial:
        """Number the vertices from 0 in `order`, and sort the factors and overlaps."""
        renaming, kinds = dict(zip(order, range(len(order)), strict=True)), dict(self.kinds)
        factors = []
        for head, vertices, power in self.factors:
            new = tuple(map(renaming.get, vertices, vertices, strict=False))
            if head.symmetries:
                new = min([tuple([new[k] for k in swap]) for swap in head.symmetries])
            factors.append((head, new, power))
        return PackedMonomial(
            tuple(enumerate(map(kinds.__getitem__, order))),
            tuple(sorted(factors)),
            tuple(sorted(renumber_overlaps(self.overlaps, renaming))),
        )

    def unpack(self) -> Monomial:
        """Convert a renumbered term to a `Monomial`. The sites of the overlaps follow the other vertices."""
        entries = [
            (ENTRY, (draw, site), power)
            for site, (_, ends) in enumerate(self.overlaps, len(self.kinds))
            for draw, power in ends
        ]
        kinds = [kind for _, kind in self.kinds] + [kind for kind, _ in self.overlaps]
        return Monomial(tuple(kinds), tuple(map(_get_shared_factor, sorted([*entries, *self.factors]))))


def pack_overlaps(kinds: Sequence[Kind], factors: Iterable[RawFactor]) -> PackedMonomial:
    entries: dict[int, list[LinkEnd]] = defaultdict(list)
    others, other_vertices = list[RawFactor](), set[int]()
    for factor in factors:
        head, vertices, power = factor
        if head == ENTRY and len(vertices) == 2 and vertices[1] >= 0:
            entries[vertices[1]].append((vertices[0], power))
        else:
            others.append(factor)
            other_vertices.update(vertices)
    for site in other_vertices.intersection(entries):
        others += [(ENTRY, (draw, site), power) for draw, power in entries.pop(site)]
    return PackedMonomial(
        tuple([vertex for vertex in enumerate(kinds) if vertex[0] not in entries]),
        tuple(others),
        tuple([(kinds[site], tuple(ends)) for site, ends in entries.items()]),
    )


def renumber_overlaps(overlaps: Iterable[PackedOverlap], renaming: dict[int, int]) -> list[PackedOverlap]:
    """Apply `renaming` to the draws of `overlaps`, and sort the ends of each."""
    lookup, result = renaming.get, list[PackedOverlap]()
    for kind, ends in overlaps:
        if len(ends) == 2:  # fast path for the usual case
            (a, p), (b, q) = ends
            first, second = (lookup(a, a), p), (lookup(b, b), q)
            result.append((kind, (first, second) if first < second else (second, first)))
        else:
            result.append((kind, tuple(sorted([(lookup(draw, draw), power) for draw, power in ends]))))
    return result
