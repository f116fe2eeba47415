"""Rules that decompose measures. They close residuals, and their results are never displayed."""

from collections.abc import Callable, Mapping
from functools import partial
from math import prod
from typing import NamedTuple

from derive.calculus.ir import functions
from derive.calculus.ir.caches import bounded_cache
from derive.calculus.ir.functions import EXP
from derive.calculus.ir.measures import Gibbs, GibbsMeasure, LogPartition, get_gibbs, make_measure
from derive.calculus.ir.monomials import find_components, list_vertices
from derive.calculus.ir.partitions import Partition, sum_over_partitions
from derive.calculus.ir.polynomial import IDENTITY, Poly, has_any_vertex, replace_factor, unbind_vertices
from derive.calculus.ir.rewriting import Rewrite, Rewriter
from derive.calculus.ir.templates import Template, map_factors
from derive.calculus.ir.vertices import (
    ENTRY,
    Factor,
    Family,
    FreeVertex,
    Monomial,
    SiteRange,
    get_family,
    get_free_vertex,
    get_site_range,
)


@Rewriter
def tilt_measure(monomial: Monomial) -> Rewrite | None:
    """<f exp(G)> is exp(log Z' - log Z) <f>', where the primed Hamiltonian is H + G."""
    factors, bound = unbind_vertices(monomial)
    exponentials = [(f, inside) for f in factors if (inside := functions.get_argument(f, EXP)) is not None]
    if len(exponentials) != 1 or exponentials[0][0][2] != 1:
        return None
    factor, exponent = exponentials[0]
    disorder: set[int] = {v for head, vs, _ in factors if get_gibbs(head) for v in vs[head.spin_count :]}
    disorder |= {v for head, vs, _ in exponent.factors if get_gibbs(head) for v in vs[head.spin_count :]}
    spins = [v for v in factor.vertices if v in bound and v not in disorder and _is_signal(v)]
    weights = [f for f in factors if set(f.vertices[: f.head.spin_count]) & set(spins)]
    if not spins:
        return None
    old_log_z = Poly()
    for head, vertices, _ in weights:
        assert isinstance(head, Gibbs)
        spins += [v for v in vertices[: head.spin_count] if v not in spins]
        exponent = exponent + head.hamiltonian.rename(head.map_slots(vertices))
        old_log_z.add(Poly.factor(head.log_z, *vertices[head.spin_count :]))
    if disorder & set(spins):
        return None
    tilted = make_measure(exponent, spins)
    rest = Poly.product(f for f in factors if f is not factor and f not in weights)
    return Rewrite((rest * tilted.weight * functions.make_exp(tilted.log_z - old_log_z)).bind(bound))


def _is_signal(vertex: FreeVertex) -> bool:
    return isinstance(vertex.kind, Family) and vertex.kind.is_signal


@Rewriter
def factorize_measure(monomial: Monomial) -> Rewrite | None:
    """A Hamiltonian that is a sum over uncoupled signals, or over single sites, gives a product measure."""
    for position, (head, vertices, _) in enumerate(monomial.factors):
        if not isinstance(head, Template) or (gibbs := get_gibbs(head)) is None:
            continue
        if len(parts := _split_uncoupled(gibbs)) > 1:
            combined = (
                prod((p.weight for p in parts), start=IDENTITY)
                if head is gibbs
                else Poly.sum(p.log_z for p in parts)
            )
            return Rewrite(replace_factor(monomial, position, combined, head.map_slots(vertices)))
        if (single := _match_single_site(gibbs)) is None:
            continue
        if isinstance(head, LogPartition):
            site_sum = single.measure.log_z.bind([single.site])
            return Rewrite(replace_factor(monomial, position, site_sum, head.map_slots(vertices)))
        if (result := _split_replica_by_site(monomial, position, gibbs, single)) is not None:
            return Rewrite(result)
    return None


@bounded_cache()
def _split_uncoupled(gibbs: Gibbs) -> list[GibbsMeasure]:
    """Return the measures of the groups of spins that no term of the Hamiltonian couples."""
    couplings = [
        Factor(gibbs, tuple(v for v in gibbs.spins if has_any_vertex(term, [v])), 1)
        for term in gibbs.hamiltonian.terms
    ]
    groups = map(list_vertices, find_components(couplings, lambda _: True))
    return [
        make_measure(gibbs.hamiltonian.split(partial(has_any_vertex, vertices=spins))[0], spins)
        for spins in groups
    ]


class _SingleSiteMeasure(NamedTuple):
    """The `measure` of the scalar `spins` that replace the entries at the placeholder `site`."""

    measure: GibbsMeasure
    site: FreeVertex
    spins: list[FreeVertex]


@bounded_cache()
def _match_single_site(gibbs: Gibbs) -> _SingleSiteMeasure | None:
    """Return the measure of the spins at one site, if H is a sum of single-site terms."""
    kinds = {spin.family for spin in gibbs.spins}
    shapes = {kind.shape[:1] for kind in kinds}
    if len(shapes) > 1 or not all(map(_has_separable_rows, kinds)):
        return None
    site, site_terms = get_free_vertex(get_site_range(next(iter(shapes))[0]), "product"), Poly()
    for term, weight in gibbs.hamiltonian.terms.items():
        factors, bound = unbind_vertices(term)
        involved = {
            v for _, vs, _ in factors if set(vs) & set(gibbs.spins) for v in vs if v.kind == site.kind
        }
        if len(involved) != 1 or (summed := involved.pop()) not in bound:
            return None
        site_terms.add(
            Poly.product(factors).rename({summed: site}).bind([v for v in bound if v != summed]), weight
        )
    scalars = {spin: FreeVertex(_get_scalar_family(spin.family)) for spin in gibbs.spins}
    try:
        hamiltonian = _replace_entries(
            site_terms, {(spin, site): replacements for spin, replacements in scalars.items()}
        )
    except _NotLocalError:
        return None
    scalar_spins = list(scalars.values())
    return _SingleSiteMeasure(make_measure(hamiltonian, scalar_spins), site, scalar_spins)


def _has_separable_rows(kind: Family) -> bool:
    """Return whether the rows are independent, and their range is that of no other index."""
    return kind.has_independent_rows and kind.shape[0] not in kind.shape[1:]


def _get_scalar_family(kind: Family) -> Family:
    """Return the family of one row, which for a vector is a scalar."""
    return get_family(None, kind.prior, kind.shape[1:], kind.is_gaussian_noise)


def _split_replica_by_site(
    monomial: Monomial, position: int, gibbs: Gibbs, single: _SingleSiteMeasure
) -> Poly | None:
    factors, bound = unbind_vertices(monomial)
    vertices = factors.pop(position).vertices

    def make_weight(site: FreeVertex, scalars: list[FreeVertex]) -> Poly:
        renaming = (
            gibbs.map_slots(vertices) | {single.site: site} | dict(zip(single.spins, scalars, strict=True))
        )
        return single.measure.weight.rename(renaming)

    return _split_by_site(factors, bound, list(vertices[: gibbs.spin_count]), make_weight)


@Rewriter
def split_independent_sites(monomial: Monomial) -> Rewrite | None:
    """The entries of an averaged vector at distinct sites are independent scalars."""
    factors, bound = unbind_vertices(monomial)
    replicas = {v for head, vertices, _ in factors for v in vertices[: head.spin_count]}
    draws = [v for v in bound if isinstance(v.kind, Family) and v not in replicas]
    vectors = [v for v in draws if _has_separable_rows(v.family)]
    for chosen in (vectors, *([v] for v in vectors if len(vectors) > 1)):
        if (
            len({v.family.shape[0] for v in chosen}) == 1
            and (result := _split_by_site(factors, bound, chosen)) is not None
        ):
            return Rewrite(result)
    return None


def _split_by_site(
    factors: list[Factor[FreeVertex]],
    bound: list[FreeVertex],
    draws: list[FreeVertex],
    weight: Callable[[FreeVertex, list[FreeVertex]], Poly] = lambda site, scalars: IDENTITY,
) -> Poly | None:
    """Give each distinct site its own scalar draws, in place of the vectors `draws`."""
    involved = [factor for factor in factors if set(factor.vertices) & set(draws)]
    columns = {get_site_range(size) for draw in draws for size in draw.family.shape[1:]}
    sites = [v for v in list_vertices(involved) if isinstance(v.kind, SiteRange) and v.kind not in columns]
    if not sites:
        return None

    def split_blocks(blocks: Partition) -> Poly:
        scalars = [[FreeVertex(_get_scalar_family(draw.family)) for draw in draws] for _ in blocks]
        pairs = list(zip(blocks, scalars, strict=True))
        merged = Poly.product(involved).rename({site: block[0] for block in blocks for site in block})
        result = _replace_entries(
            merged,
            {(d, b[0]): s for b, replacements in pairs for d, s in zip(draws, replacements, strict=True)},
        )
        for block, replacements in pairs:
            result = result * weight(block[0], replacements)
        return result.bind([scalar for replacements in scalars for scalar in replacements])

    try:
        return (
            Poly.product(f for f in factors if f not in involved) * sum_over_partitions(sites, split_blocks)
        ).bind(bound)
    except _NotLocalError:
        return None


class _NotLocalError(Exception):
    """A vector is used at a site that is summed inside a function or a Hamiltonian."""


def _replace_entries(poly: Poly, scalars: Mapping[tuple[FreeVertex, ...], FreeVertex]) -> Poly:
    """Substitute the draw `scalars[vector, site]` for each entry or row of those vectors in `poly`."""
    vectors = {entry[0] for entry in scalars}

    def transform(factor: Factor[FreeVertex]) -> Poly | None:
        head, vertices, _ = factor
        if vectors.isdisjoint(vertices):
            return None
        if isinstance(head, Template) and vectors.isdisjoint(vertices[: head.spin_count]):
            return head.rebuild(lambda arg: _replace_entries(arg, scalars), vertices)
        if head != ENTRY or vertices[:2] not in scalars:
            raise _NotLocalError
        return Poly.entry(scalars[vertices[:2]], *vertices[2:])

    return poly.map_terms(lambda monomial: map_factors(monomial, transform))


@Rewriter
def anonymize_draws(monomial: Monomial) -> Rewrite | None:
    """Remove the names of averaged draws, since an average depends only on their laws."""
    for position, (head, vertices, _) in enumerate(monomial.factors):
        if isinstance(head, LogPartition) and any(spin.family.source for spin in head.label.spins):
            hamiltonian, spins = head.instantiate_hamiltonian(head.slots)
            replacements = {spin: FreeVertex(_get_anonymous_family(spin.family)) for spin in spins}
            log_z = make_measure(
                _change_families(hamiltonian, replacements), list(replacements.values())
            ).log_z
            return Rewrite(replace_factor(monomial, position, log_z, head.map_slots(vertices)))
    factors, bound = unbind_vertices(monomial)
    replacements = {
        v: FreeVertex(_get_anonymous_family(v.family))
        for v in bound
        if isinstance(v.kind, Family) and v.kind.source and not v.kind.is_observation
    }
    return (
        Rewrite(
            _change_families(Poly.product(factors), replacements).bind(
                [replacements.get(v, v) for v in bound]
            )
        )
        if replacements
        else None
    )


def _get_anonymous_family(kind: Family) -> Family:
    return get_family(None, kind.prior, kind.shape, kind.is_gaussian_noise)


def _change_families(poly: Poly, replacements: Mapping[FreeVertex, FreeVertex]) -> Poly:
    """Rename free draws to `replacements` of another family, and rebuild the heads that contain them."""

    def transform(factor: Factor[FreeVertex]) -> Poly | None:
        head, vertices, _ = factor
        if replacements.keys().isdisjoint(vertices):
            return None
        renamed_vertices = [replacements.get(v, v) for v in vertices]
        if isinstance(head, LogPartition):
            return head.rebuild(lambda arg: _change_families(arg, replacements), vertices)
        if isinstance(head, Template):
            args = [_change_families(arg.rename(head.map_slots(vertices)), replacements) for arg in head.args]
            return head.build(args, renamed_vertices)
        return Poly.factor(head, *renamed_vertices)

    return poly.map_terms(lambda monomial: map_factors(monomial, transform))
