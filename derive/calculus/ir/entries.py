"""Local entries: those of a draw whose sites are not summed inside a function or a Hamiltonian."""

from collections.abc import Iterable, Mapping
from typing import cast

from derive.calculus.ir.polynomial import Poly, has_any_vertex
from derive.calculus.ir.templates import Template, map_factors
from derive.calculus.ir.vertices import ENTRY, Factor, FreeVertex

type LocalEntry = tuple[FreeVertex, ...]  # the draw, then its sites


def list_local_entries(factors: Iterable[Factor], draw: FreeVertex) -> list[LocalEntry] | None:
    """Return the distinct entries of `draw` in `factors`, at any depth.

    Return None if one of them has a bound site, or if `draw` carries a weight.
    """
    entries: list[tuple[int, ...]] = []
    for head, vertices, _ in factors:
        if draw not in vertices:
            continue
        if head == ENTRY:
            entries.append(vertices)
        elif not isinstance(head, Template) or draw in vertices[: head.weighted_count]:
            return None
        else:
            slot_values = head.map_slots(vertices)
            inner_factors = [factor for arg in head.args for factor in arg.factors]
            for slot in [slot for slot, vertex in slot_values.items() if vertex == draw]:
                if (inner := list_local_entries(inner_factors, slot)) is None:
                    return None
                entries += [tuple(slot_values.get(v, v) for v in entry) for entry in inner]
    if any(vertex >= 0 for entry in entries for vertex in entry):
        return None
    return cast(list[LocalEntry], list(dict.fromkeys(entries)))


def substitute_local_entries(poly: Poly, values: Mapping[LocalEntry, Poly]) -> Poly:
    """Substitute `values[entry]` for each of those entries in `poly`, at any depth. Other entries remain."""
    draws = {entry[0] for entry in values}

    def transform(factor: Factor[FreeVertex]) -> Poly | None:
        head, vertices, _ = factor
        if isinstance(head, Template) and not draws.isdisjoint(vertices):
            return head.rebuild(lambda arg: substitute_local_entries(arg, values), vertices)
        return values.get(vertices) if head == ENTRY else None

    affected, others = poly.split(lambda monomial: has_any_vertex(monomial, draws))
    return others + affected.map_terms(lambda monomial: map_factors(monomial, transform))
