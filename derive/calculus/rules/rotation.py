"""Two independent Gaussian noises that occur only as a Z + b W are equal in law to one."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from sympy import Expr, sqrt

from derive.calculus.ir import scalars
from derive.calculus.ir.derivatives import Integration, PendingDerivative
from derive.calculus.ir.measures import Gibbs, LogPartition
from derive.calculus.ir.polynomial import Poly, has_any_vertex, unbind_vertices
from derive.calculus.ir.rewriting import Rewrite, Rewriter
from derive.calculus.ir.templates import iterate_nested, substitute_entries
from derive.calculus.ir.vertices import Factor, Family, FreeVertex, Monomial
from derive.calculus.rules.gaussian import format_noise


@Rewriter
def rotate_noises(monomial: Monomial) -> Rewrite | None:
    """Rotate two averaged noises, which preserves their law, if that eliminates the second."""
    factors, bound = unbind_vertices(monomial)
    noises = [v for v in bound if isinstance(v.kind, Family) and v.kind.is_gaussian_noise]
    for first, second in combinations(noises, 2):
        if first.family.shape != second.family.shape:
            continue
        if (
            weights := next(_iterate_noise_weights(factors, first, second), None)
        ) and not _has_bound_parameter(monomial):
            rotated = _apply_rotation(Poly.product(factors), first, second, *weights)
            if second not in rotated.free:
                return Rewrite(
                    rotated.bind(bound), f"{format_noise(first.family)}, {format_noise(second.family)}"
                )
    return None


def _has_bound_parameter(monomial: Monomial) -> bool:
    """Under an integral or a derivative, the angle could be mistaken for a function of its variable."""
    heads = (head for inner in iterate_nested(Poly({monomial: scalars.ONE})) for head, _, _ in inner.factors)
    return any(isinstance(head, Integration | PendingDerivative) for head in heads)


def _iterate_noise_weights(
    factors: Sequence[Factor], first: FreeVertex, second: FreeVertex
) -> Iterator[tuple[Expr, Expr]]:
    """Yield the coefficients of two terms of a Hamiltonian that differ only in their noise."""
    for head, vertices, _ in factors:
        if not isinstance(head, Gibbs | LogPartition) or not {first, second} <= set(vertices):
            continue
        slot, other = (head.slots[vertices.index(noise)] for noise in (first, second))
        terms = head.args[0].terms
        for term, weight in terms.items():
            if has_any_vertex(term, [slot]):
                swapped = Poly({term: scalars.ONE}).rename({slot: other}).terms
                yield from (
                    (scalars.to_expression(weight), scalars.to_expression(terms[t]))
                    for t in swapped
                    if t in terms
                )


def _apply_rotation(poly: Poly, first: FreeVertex, second: FreeVertex, a: Expr, b: Expr) -> Poly:
    """Return `poly` in the coordinates where `a` `first` + `b` `second` lies along the first axis."""
    norm = sqrt(scalars.simplify_scalar(a**2 + b**2))

    def combine_noises(of_first: Expr, of_second: Expr, sites: Sequence[int]) -> Poly:
        parts = (of_first, first), (of_second, second)
        return Poly.sum(Poly.scalar(weight / norm) * Poly.entry(noise, *sites) for weight, noise in parts)

    values = {
        first: lambda *sites: combine_noises(a, -b, sites),
        second: lambda *sites: combine_noises(b, a, sites),
    }
    return substitute_entries(poly, values).reduce()
