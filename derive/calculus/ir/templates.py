"""Heads with polynomial arguments: functions, Gibbs weights, pending derivatives."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import count, groupby, permutations, product
from math import factorial, prod
from typing import Self, cast

from sympy import Symbol

from derive.calculus.ir.caches import InternTable
from derive.calculus.ir.polynomial import IDENTITY, Poly, has_any_vertex, unbind_vertices
from derive.calculus.ir.scalars import Coefficient
from derive.calculus.ir.vertices import (
    Factor,
    Family,
    FreeVertex,
    Head,
    MomentHead,
    Monomial,
    get_free_vertex,
)

_MAX_ORDERS = 720  # above it, equal templates may get distinct heads, which can only lose a proof
_coefficient_numbers = count()


class _CoefficientId(int):
    """A sortable identifier of a coefficient."""


_heads: InternTable[Template] = InternTable()
_coefficient_ids = InternTable[_CoefficientId]()


class Template(Head):
    """A function of the polynomials `args`, whose free vertices are the `slots` that a factor fills."""

    is_open = True

    def __init__(self, label: Hashable, args: tuple[Poly, ...], slots: tuple[FreeVertex, ...]) -> None:
        self.label, self.args, self.slots = label, args, slots

    @classmethod
    def of(
        cls,
        label: Hashable,
        args: Sequence[Poly],
        leading: Sequence[FreeVertex] = (),
        keep_constants: bool = False,
    ) -> tuple[Self, tuple[FreeVertex, ...]]:
        """Return the head common to all `args` that differ only in free vertices, and those vertices."""
        args = [arg.reduce() for arg in args]
        others = {v for arg in args for v in arg.free if not (keep_constants and v.is_constant)}
        candidates = []
        for order in _iterate_orders(
            sorted(leading, key=_get_kind), sorted(others - set(leading), key=_get_kind)
        ):
            slots = tuple(get_free_vertex(vertex.kind, ("slot", k)) for k, vertex in enumerate(order))
            slotted_args = tuple(
                arg.rename(dict(zip(order, slots, strict=True))) if order else arg for arg in args
            )
            candidates.append((tuple(map(_make_key, slotted_args)), order, slots, slotted_args))
        key, order, slots, slotted_args = min(candidates, key=lambda candidate: candidate[0])

        def create_head() -> Template:
            head = cls(label, slotted_args, slots)
            equivalent = tuple(tuple(map(order.index, other)) for k, other, _, _ in candidates if k == key)
            head.symmetries = equivalent if len(equivalent) > 1 else ()
            return head

        return cast(Self, _heads.intern((cls.__qualname__, label, key, slots), create_head)), order

    @cached_property
    def is_pending(self) -> bool:  # type: ignore[override]
        return any(map(has_pending, (monomial for arg in self.args for monomial in arg.terms)))

    def map_slots[V: int](self, vertices: Sequence[V]) -> dict[FreeVertex, V]:
        return dict(zip(self.slots, vertices, strict=True))

    def rebuild(self, transform: Callable[[Poly], Poly], vertices: Sequence[FreeVertex]) -> Poly:
        """Construct the factor on the free `vertices` again, with `transform` applied to each argument."""
        return self.build([transform(arg.rename(self.map_slots(vertices))) for arg in self.args], vertices)

    def build(self, args: Sequence[Poly], vertices: Sequence[FreeVertex]) -> Poly:
        raise NotImplementedError

    @cached_property
    def symbols(self) -> frozenset[Symbol]:
        """The parameters that the factor may depend on."""
        return frozenset().union(*map(collect_symbols, self.args))


def has_pending(monomial: Monomial) -> bool:
    return any(head.is_pending for head, _, _ in monomial.factors)


def _get_kind(vertex: FreeVertex) -> int:
    return int(vertex.kind)


def _iterate_orders(*groups: list[FreeVertex]) -> Iterator[tuple[FreeVertex, ...]]:
    runs = [list(run) for group in groups for _, run in groupby(group, _get_kind)]
    exhaustive = prod(factorial(len(run)) for run in runs) <= _MAX_ORDERS
    for choice in product(*(permutations(run) if exhaustive else [tuple(run)] for run in runs)):
        yield tuple(vertex for run in choice for vertex in run)


def _make_key(poly: Poly) -> tuple[tuple[Monomial, int], ...]:
    return tuple(sorted((monomial, _get_coefficient_id(weight)) for monomial, weight in poly.terms.items()))


def _get_coefficient_id(weight: Coefficient) -> int:
    return _coefficient_ids.intern(
        frozenset(weight.items()), lambda: _CoefficientId(next(_coefficient_numbers))
    )


def collect_symbols(poly: Poly) -> set[Symbol]:
    products = {product for weight in poly.terms.values() for product in weight}
    heads = {head for head, _, _ in poly.factors if isinstance(head, Template)}
    return set().union(*(p.free_symbols for p in products), *(head.symbols for head in heads))


def iterate_nested(poly: Poly) -> Iterator[Poly]:
    """Yield `poly` and every polynomial inside its factors."""
    yield poly
    for head in dict.fromkeys(head for head, _, _ in poly.factors if isinstance(head, Template)):
        for arg in head.args:
            yield from iterate_nested(arg)


def collect_prior_symbols(poly: Poly) -> set[Symbol]:
    """Return the parameters of the priors that occur in `poly`."""
    kinds_and_heads: set[object] = set()
    for inner in iterate_nested(poly):
        kinds_and_heads.update(kind for monomial in inner.terms for kind in monomial.kinds)
        kinds_and_heads.update(vertex.kind for vertex in inner.free)
        kinds_and_heads.update(head for head, _, _ in inner.factors)
    return set().union(*(h.prior.free_symbols for h in kinds_and_heads if isinstance(h, Family | MomentHead)))


def map_factors(monomial: Monomial, transform: Callable[[Factor[FreeVertex]], Poly | None]) -> Poly:
    """Replace the base of each factor by `transform(factor)`, unless that is None. Vertices are unbound."""
    factors, vertices = unbind_vertices(monomial)
    kept, result = [], IDENTITY
    for factor in factors:
        base = transform(factor)
        if base is None:
            kept.append(factor)
        else:
            result = result * base**factor.power
    return (result * Poly.product(kept)).bind(vertices)


def substitute_entries(poly: Poly, values: Mapping[FreeVertex, Callable[..., Poly]]) -> Poly:
    """Substitute `values[draw](*sites)` for each entry of the free draws in `values`, at any depth."""

    def transform(factor: Factor[FreeVertex]) -> Poly | None:
        head, vertices, _ = factor
        if values.keys().isdisjoint(vertices):
            return None
        if not isinstance(head, Template):
            return values[vertices[0]](*vertices[1:])
        assert values.keys().isdisjoint(vertices[: head.spin_count]), "a replica has a Gibbs weight"
        return head.rebuild(lambda arg: substitute_entries(arg, values), vertices)

    affected, others = poly.split(lambda monomial: has_any_vertex(monomial, values))
    return others + affected.map_terms(lambda monomial: map_factors(monomial, transform))
