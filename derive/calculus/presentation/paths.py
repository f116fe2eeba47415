"""The steps of one side that a short derivation shows, and where those of two sides meet."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import NamedTuple

from derive.calculus.ir.derivatives import PendingDerivative
from derive.calculus.ir.lowering import Lowering
from derive.calculus.ir.pointwise import simplify_pointwise
from derive.calculus.ir.polynomial import Poly
from derive.calculus.ir.templates import Template, has_pending
from derive.calculus.ir.vertices import ORDERED, Factor
from derive.calculus.presentation.step_labels import RuleUse
from derive.calculus.proofs import Reduction, reduce_expression
from derive.calculus.rules import registry
from derive.calculus.search.strategies import NORMALIZING
from derive.errors import Unsupported
from derive.expressions import Index

MAX_COMPARED_TERMS = 200  # of a polynomial at which the paths of two sides may meet

POINTWISE_RULES = registry.ALGEBRA, registry.FINITE_SUPPORT, registry.ORDERED_SUMS
_DIFFERENTIATING_FIRST = registry.DIFFERENTIATE, *NORMALIZING

type IndexPairs = Sequence[tuple[Index, Index]]


class Edge(NamedTuple):
    """`uses` lead to `poly`. If `is_reversed`, the engine applied them in the other direction."""

    uses: tuple[RuleUse, ...]
    poly: Poly
    is_reversed: bool = False

    @property
    def rule_name(self) -> str:
        return self.uses[0].name


def list_edges(reduction: Reduction, lowering: Lowering, increasing: IndexPairs = ()) -> list[Edge]:
    """The lowered source, then the steps of `reduction`, simplified by i < j for each pair in `increasing`.

    A pointwise step, or the substitution of the point of a derivative, joins the edge before it.
    """
    edges = [Edge((), lowering(reduction.source))]
    for step in _reorder_derivatives(reduction, lowering).steps:
        use = RuleUse(step.rule.name, step.detail)
        if use.is_substitution and len(edges) > 1:
            edges[-1] = edges[-1]._replace(poly=step.poly)
        elif step.rule not in POINTWISE_RULES:
            edges.append(Edge((use,), step.poly))
        elif step.rule is registry.FINITE_SUPPORT and len(edges) > 1:
            edges[-1] = edges[-1]._replace(uses=(*edges[-1].uses, use))
    return [edge._replace(poly=_assume_increasing(edge.poly, increasing)) for edge in edges]


def _reorder_derivatives(reduction: Reduction, lowering: Lowering) -> Reduction:
    """A reduction that takes several first derivatives in one step. The engine finishes each in turn."""
    heads = {head for head, _, _ in lowering(reduction.source).factors if isinstance(head, PendingDerivative)}
    if len(heads) < 2 or any(h.label.order > 1 or any(map(has_pending, h.args[0].terms)) for h in heads):
        return reduction
    with suppress(Unsupported):
        reordered = reduce_expression(reduction.source, _DIFFERENTIATING_FIRST, lowering)
        if not (reordered.poly - reduction.poly).reduce():
            return reordered
    return reduction


def _assume_increasing(poly: Poly, increasing: IndexPairs) -> Poly:
    """`poly` with 1 for the indicator of i < j, and 0 for that of i = j, for each pair in `increasing`."""
    orders = [Factor(ORDERED, tuple(map(Lowering.site, pair)), 1) for pair in increasing]
    if not orders:
        return poly
    return (poly * Poly.product(orders)).map_terms(
        lambda term: Poly.product([factor for factor in term.factors if factor not in orders], term.kinds)
    )


def find_meeting(left: Sequence[Edge], right: Sequence[Edge]) -> tuple[int, int] | None:
    """The earliest indices at which the two paths have equal polynomials, up to pointwise identities."""
    right_indices: dict[Hashable, int] = {}
    for index, edge in enumerate(right):
        right_indices.setdefault(_get_comparison_key(edge.poly), index)
    right_indices.pop(None, None)
    keys = (_get_comparison_key(edge.poly) for edge in left)
    meetings = [(index, right_indices[key]) for index, key in enumerate(keys) if key in right_indices]
    if not meetings and not simplify_pointwise(left[-1].poly - right[-1].poly):
        return len(left) - 1, len(right) - 1
    return min(meetings, key=sum, default=None)


def _get_comparison_key(poly: Poly) -> Hashable:
    if count_terms(poly) > MAX_COMPARED_TERMS:
        return None
    return frozenset((term, frozenset(w.items())) for term, w in simplify_pointwise(poly).terms.items())


def count_terms(poly: Poly) -> int:
    """The terms of `poly`, with those under its pending derivatives."""
    pending = (head for head, _, _ in poly.factors if isinstance(head, Template) and head.is_pending)
    return len(poly.terms) + sum(count_terms(head.args[0]) - 1 for head in pending)
