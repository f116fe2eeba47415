"""Differentiation, integration by parts and Nishimori in one step, for long derivatives of a channel.

For k replicas of a Bayes-optimal Gaussian channel with the kernel C(a, b) = sum of f(x_a) f(x_b),

    d E<g> = E<g (sum over a < b <= k of C'(a, b) - (k - 1) sum over a <= k of C'(a, k + 1)
                  + k (k - 1)/2 C'(k + 1, k + 2))>.

The three rules give the same through about ten times as many terms.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations

from sympy import Symbol

from derive.calculus.ir.caches import bounded_cache
from derive.calculus.ir.derivatives import (
    PendingDerivative,
    differentiate_coefficients,
    differentiate_in_parameter,
    make_pending_derivative,
)
from derive.calculus.ir.labelling import Renumbering, find_automorphisms, label_packed
from derive.calculus.ir.measures import Gibbs
from derive.calculus.ir.monomials import list_vertices
from derive.calculus.ir.overlaps import PackedMonomial, PackedOverlap, pack_overlaps, renumber_overlaps
from derive.calculus.ir.pointwise import simplify_pointwise
from derive.calculus.ir.polynomial import Poly, check_size, has_any_vertex, replace_factor
from derive.calculus.ir.rewriting import Rewrite
from derive.calculus.ir.scalars import Coefficient, add_coefficients, multiply_coefficients, scale_coefficient
from derive.calculus.ir.templates import Template, collect_prior_symbols
from derive.calculus.ir.vertices import Factor, FreeVertex, Monomial, get_free_vertex
from derive.calculus.rules.bayes import diagnose_optimality
from derive.calculus.rules.gaussian import compute_covariance
from derive.errors import Unsupported

ReplicaPair = tuple[tuple[int, ...], ...]  # of replicas, each with a vertex for every spin
MAX_REPLICAS = 30  # on an infinite support, each further pair of replicas doubles the time
_MIN_TERMS = 6  # terms; a shorter derivative uses the separate rules, for readable steps
_MIN_EXTRAPOLATION_TERMS = 1000  # from here on, the growth per order is about constant


def differentiate_channel(monomial: Monomial) -> Rewrite | None:
    for position, (head, vertices, _) in enumerate(monomial.factors):
        if not isinstance(head, PendingDerivative):
            continue
        [body], (variable, order, point) = head.args, head.label
        simple, others = body.split(_is_one_posterior)
        if order and len(simple.terms) >= _MIN_TERMS and variable not in collect_prior_symbols(body):
            _check_replica_count(simple, variable, order)
            slope = _differentiate_averages(simple, variable) + differentiate_in_parameter(others, variable)
            if (
                len(slope.terms) > _MIN_EXTRAPOLATION_TERMS
            ):  # fail early if the last order would exceed the limit
                check_size(int(len(slope.terms) * (len(slope.terms) / len(body.terms)) ** (order - 1)))
            remaining = make_pending_derivative(slope, variable, order - 1, point)
            return Rewrite(
                replace_factor(monomial, position, remaining, head.map_slots(vertices)), str(variable)
            )
    return None


def _check_replica_count(poly: Poly, variable: Symbol, order: int) -> None:
    """Raise `Unsupported` if `order` more derivatives, which add two replicas each, would exceed a limit."""
    for term in poly.terms:
        weights = [
            head for head, _, _ in term.factors if isinstance(head, Gibbs) and variable in head.symbols
        ]
        if len(weights) < 2:
            continue
        check_size(vertices=len(term.kinds) + 2 * order * weights[0].spin_count)
        replica_count = len(weights) + 2 * order
        if replica_count > MAX_REPLICAS and not all(spin.family.prior.support for spin in weights[0].spins):
            raise Unsupported(
                f"this derivative in {variable} needs {replica_count} replicas, more than {MAX_REPLICAS = }"
            )


def _is_one_posterior(term: Monomial) -> bool:
    """Return whether `term` is E<a product of entries of replicas>, for one Bayes-optimal measure."""
    measures = {(h, vs[h.spin_count :]) for h, vs, _ in term.factors if isinstance(h, Template)}
    if len(measures) != 1:
        return False
    [(gibbs, disorder)] = measures
    if not isinstance(gibbs, Gibbs) or not diagnose_optimality(gibbs).is_optimal:
        return False
    plain = list_vertices(factor for factor in term.factors if factor.head != gibbs)
    return min(disorder) >= 0 and len(set(disorder)) == len(disorder) and set(disorder).isdisjoint(plain)


def _differentiate_averages(poly: Poly, variable: Symbol) -> Poly:
    slope = differentiate_coefficients(poly, variable)
    # Each product of overlaps occurs several times, so they are collected while still packed.
    products: dict[PackedMonomial, Coefficient] = {}
    for term, weight in poly.terms.items():
        gibbs = next(head for head, _, _ in term.factors if isinstance(head, Gibbs))
        of_overlaps, rest = _differentiate_kernel(gibbs, variable)
        weights = [multiply_coefficients(weight, part) for _, part in of_overlaps]
        for extended, pairs in _iterate_kernel_positions(term, gibbs):
            kinds, factors, overlaps = pack_overlaps(*extended)
            for renaming, multiple in pairs:
                if rest:
                    slope.add_product(*extended, rest, renaming, scale_coefficient(weight, multiple))
                for (part, _), part_weight in zip(of_overlaps, weights, strict=True):
                    product = label_packed(
                        PackedMonomial(kinds, factors, (*overlaps, *renumber_overlaps(part, renaming)))
                    )
                    products[product] = add_coefficients(
                        products.get(product, {}), scale_coefficient(part_weight, multiple)
                    )
            check_size(len(products), len(extended.kinds))
    for product, weight in products.items():
        slope.add_term(product.unpack(), weight)
    return slope


def _iterate_kernel_positions(
    term: Monomial, gibbs: Gibbs
) -> Iterator[tuple[Monomial, list[tuple[dict[int, int], int]]]]:
    """Yield `term` with 0, 1 and 2 new replicas, and each renaming of the kernel with its multiplier."""
    width, automorphisms = gibbs.spin_count, find_automorphisms(pack_overlaps(*term))
    weights = [vertices for head, vertices, _ in term.factors if head.spin_count]
    replicas, disorder, k = [vertices[:width] for vertices in weights], weights[0][width:], len(weights)
    first, second = (tuple(range(len(term.kinds) + j, len(term.kinds) + j + width)) for j in (0, width))
    slots: list[int] = [*gibbs.slots, *_get_second_spins(gibbs)]
    for new, pairs, multiple in (
        ([], list(combinations(replicas, 2)), 1),
        ([first], [(a, first) for a in replicas], 1 - k),
        ([first, second], [(first, second)], k * (k - 1) // 2),
    ):
        kinds = (*term.kinds, *(spin.kind for _ in new for spin in gibbs.spins))
        extended = Monomial(
            kinds, (*term.factors, *(Factor(gibbs, (*replica, *disorder), 1) for replica in new))
        )
        orbits = _find_orbits(pairs, automorphisms) if multiple else []
        positions = [
            (dict(zip(slots, (*a, *disorder, *b), strict=True)), multiple * n) for (a, b), n in orbits
        ]
        yield extended, positions


def _find_orbits(
    pairs: Sequence[ReplicaPair], automorphisms: list[Renumbering]
) -> list[tuple[ReplicaPair, int]]:
    """Return one of `pairs` per orbit under `automorphisms`, with the orbit's size. Pairs are unordered."""
    orbits, unvisited = [], set(pairs)
    for start in pairs:
        if start in unvisited:
            unvisited.remove(start)
            orbit = [start]
            for pair in orbit:
                for automorphism in automorphisms:
                    a, b = [tuple(map(automorphism.get, replica, replica, strict=False)) for replica in pair]
                    orbit += (new := unvisited & {(a, b), (b, a)})
                    unvisited -= new
            orbits.append((start, len(orbit)))
    return orbits


def _get_second_spins(gibbs: Gibbs) -> list[FreeVertex]:
    return [get_free_vertex(spin.kind, ("second", k)) for k, spin in enumerate(gibbs.spins)]


@bounded_cache()
def _differentiate_kernel(
    gibbs: Gibbs, variable: Symbol
) -> tuple[list[tuple[tuple[PackedOverlap, ...], Coefficient]], Poly]:
    """Return C' between the spins and the second spins: its products of overlaps, and its other terms."""
    noises = list(diagnose_optimality(gibbs).noises)
    noisy, _ = gibbs.hamiltonian.split(lambda term: has_any_vertex(term, noises))
    second = noisy.rename(dict(zip(gibbs.spins, _get_second_spins(gibbs), strict=True)))
    slope = simplify_pointwise(
        differentiate_in_parameter(compute_covariance(noisy, second, noises), variable)
    )

    def is_product(term: Monomial) -> bool:
        """A term without one of the replicas, as after x^2 = 1, needs full canonicalization."""
        return (
            not pack_overlaps(*term).factors
            and has_any_vertex(term, gibbs.spins)
            and has_any_vertex(term, _get_second_spins(gibbs))
        )

    products, rest = slope.split(is_product)
    return [(pack_overlaps(*term).overlaps, weight) for term, weight in products.terms.items()], rest
