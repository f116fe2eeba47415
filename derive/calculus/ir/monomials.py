"""From a raw product of factors to its canonical monomial."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import combinations
from typing import cast

from sympy import Expr

from derive.calculus.ir.caches import LARGE_CACHE_SIZE, bounded_cache
from derive.calculus.ir.labelling import label_monomial
from derive.calculus.ir.scalars import ONE, Coefficient, multiply_coefficients, to_coefficient
from derive.calculus.ir.vertices import (
    DELTA,
    ORDERED,
    Factor,
    Head,
    Monomial,
    ParameterPower,
    RawFactor,
    Renaming,
    SiteRange,
    get_parameter_power,
    is_constant_site,
    make_factor,
)


def rename_vertices(factors: Iterable[RawFactor], renaming: Renaming) -> list[Factor]:
    """Return `factors` with each vertex in `renaming` replaced, all at once."""
    lookup = cast(Mapping[int, int], renaming).get
    return [
        make_factor((head, tuple(map(lookup, vs, vs, strict=False)), power)) for head, vs, power in factors
    ]


@bounded_cache(LARGE_CACHE_SIZE)
def canonicalize_monomial(raw: Monomial) -> tuple[Monomial, Coefficient] | None:
    """Return the canonical monomial and multiplier that equal `raw`, or None if it vanishes."""
    resolved = _resolve_deltas(raw)
    if resolved is None:
        return None
    factors, merged = resolved
    if ParameterPower in [type(head) for head, _, _ in factors]:
        factors = _merge_parameter_powers(factors)
    powers: dict[tuple[Head, tuple[int, ...]], int] = {}
    for head, vertices, power in factors:
        powers[head, vertices] = 1 if head in (DELTA, ORDERED) else powers.get((head, vertices), 0) + power
    if _are_contradictory([vertices for head, vertices in powers if head == ORDERED]):
        return None
    factors = _drop_unused_weights([make_factor((*key, power)) for key, power in powers.items()])
    used = sorted({v for _, vertices, _ in factors for v in vertices if v >= 0})
    multiplier = ONE
    if len(used) < len(raw.kinds):
        for vertex, kind in enumerate(raw.kinds):
            if isinstance(kind, SiteRange) and vertex not in used and vertex not in merged:
                multiplier = multiply_coefficients(multiplier, to_coefficient(kind.size))
        factors = rename_vertices(factors, {vertex: position for position, vertex in enumerate(used)})
    return _label_cached(tuple([raw.kinds[v] for v in used]), tuple(sorted(factors))), multiplier


_label_cached = bounded_cache(LARGE_CACHE_SIZE)(label_monomial)


def _resolve_deltas(raw: Monomial) -> tuple[list[Factor], set[int]] | None:
    """Merge the sites that a delta joins; return the factors and the eliminated bound sites."""
    factors = list(raw.factors)
    merged: set[int] = set()
    kept: list[Factor] = []
    while delta := next((factor for factor in factors if factor.head == DELTA), None):
        factors.remove(delta)
        first, second = delta.vertices
        if first == second:
            continue
        if raw.kind(first) != raw.kind(second):
            return None
        kept_site, merged_site = sorted(delta.vertices, key=lambda v: (not is_constant_site(v), v))
        if is_constant_site(merged_site):
            return None
        factors = rename_vertices(factors, {merged_site: kept_site})
        kept = [Factor(DELTA, (kept_site if a == merged_site else a, b), 1) for _, (a, b), _ in kept]
        if merged_site >= 0:
            merged.add(merged_site)
        else:
            kept.append(Factor(DELTA, (kept_site, merged_site), 1))
    return factors + kept, merged


def _are_contradictory(orders: list[tuple[int, ...]]) -> bool:
    pairs = {pair for order in orders for pair in combinations(order, 2)}
    return any((second, first) in pairs for first, second in pairs)


def _merge_parameter_powers(factors: list[Factor]) -> list[Factor]:
    """Return `factors` with at most one for each entry of an indexed parameter."""
    exponents: dict[tuple[tuple[int, ...], bool], Expr] = defaultdict(int)
    merged = []
    for head, vertices, power in factors:
        if isinstance(head, ParameterPower):
            exponents[vertices, head.is_positive] += head.exponent * power
        else:
            merged.append(Factor(head, vertices, power))
    return merged + [
        Factor(get_parameter_power(exponent, is_positive), vertices, 1)
        for (vertices, is_positive), exponent in exponents.items()
        if exponent != 0
    ]


def _drop_unused_weights(factors: list[Factor]) -> list[Factor]:
    """Remove each density whose replica or observation occurs in no other factor: it integrates to 1."""
    uses = Counter([v for _, vertices, _ in factors for v in vertices])
    kept = [
        f
        for f in factors
        if not f.head.weighted_count or any(v < 0 or uses[v] > 1 for v in f.vertices[: f.head.weighted_count])
    ]
    return kept if len(kept) == len(factors) else _drop_unused_weights(kept)


def find_components[V: int](
    factors: Iterable[Factor[V]], is_connector: Callable[[V], bool]
) -> list[list[Factor[V]]]:
    """Partition `factors` into components, connected through vertices that satisfy `is_connector`."""
    groups: list[tuple[set[V], list[Factor[V]]]] = []
    factors = list(factors)
    connectors = set(filter(is_connector, list_vertices(factors)))
    for factor in factors:
        vertices, members = connectors.intersection(factor.vertices), [factor]
        separate = []
        for group in groups:
            if vertices.isdisjoint(group[0]):
                separate.append(group)
            else:
                vertices, members = vertices | group[0], group[1] + members
        groups = [*separate, (vertices, members)]
    return [members for _, members in groups]


def list_vertices[V: int](factors: Iterable[Factor[V]]) -> list[V]:
    """Return the distinct vertices of `factors`, in order of appearance."""
    return list(dict.fromkeys([v for _, vertices, _ in factors for v in vertices]))
