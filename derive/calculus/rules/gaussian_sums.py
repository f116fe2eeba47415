"""A weighted sum of independent Gaussians is one Gaussian."""

from functools import partial

from sympy import S

from derive.calculus.ir import functions
from derive.calculus.ir.measures import LogPartition, make_measure
from derive.calculus.ir.monomials import find_components
from derive.calculus.ir.polynomial import Poly, has_any_vertex, unbind_vertices
from derive.calculus.ir.rewriting import Rewrite, Rewriter
from derive.calculus.ir.vertices import Family, FreeVertex, Monomial, get_noise_family
from derive.calculus.rules.gaussian import compute_covariance, format_noise, get_degree


@Rewriter
def merge_gaussian_sum(monomial: Monomial) -> Rewrite | None:
    """In law, the sum of a_i Z_i is |a| times a scalar noise, if Z occurs only so, in one log Z."""
    factors, bound = unbind_vertices(monomial)
    for noise in (
        v for v in bound if isinstance(v.kind, Family) and v.kind.is_gaussian_noise and v.kind.shape
    ):
        [(head, vertices, power), *others] = own = [factor for factor in factors if noise in factor.vertices]
        if others or not isinstance(head, LogPartition):
            continue
        hamiltonian, spins = head.instantiate_hamiltonian(vertices)
        noisy, rest = hamiltonian.split(partial(has_any_vertex, vertices=[noise]))
        if (factored := _factor_common_field(noisy, noise)) is None or set(factored[0].free) & set(spins):
            continue
        field, cofactor = factored
        scalar = FreeVertex(get_noise_family(None, ()))
        deviation = functions.make_power(compute_covariance(field, field, [noise]), S.Half)
        log_z = make_measure(rest + cofactor * deviation * Poly.entry(scalar), spins).log_z
        result = Poly.product(factor for factor in factors if factor not in own) * log_z**power
        return Rewrite(result.bind([*bound, scalar]), format_noise(noise.family))
    return None


def _factor_common_field(noisy: Poly, noise: FreeVertex) -> tuple[Poly, Poly] | None:
    """Factor `noisy` into one monomial that is linear in `noise` and a polynomial without it."""
    fields, cofactor = set(), Poly()
    for term, weight in noisy.terms.items():
        if get_degree(term, noise) != 1:
            return None
        factors, bound = unbind_vertices(term)
        [field] = [
            g for g in find_components(factors, bound.__contains__) if any(noise in f.vertices for f in g)
        ]
        inside = [v for v in bound if any(v in factor.vertices for factor in field)]
        outside = Poly.product(factor for factor in factors if factor not in field)
        cofactor.add(outside.bind([v for v in bound if v not in inside]), weight)
        field_poly = Poly.product(field).bind(inside)
        fields.add(frozenset(field_poly.terms))
    return (field_poly, cofactor) if len(fields) == 1 else None
