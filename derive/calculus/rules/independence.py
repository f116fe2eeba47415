"""Averages over a draw with independent rows or entries, and over an observation given its parents."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from math import prod

import sympy

from derive.calculus.ir.caches import bounded_cache
from derive.calculus.ir.entries import list_local_entries, substitute_local_entries
from derive.calculus.ir.measures import get_gibbs
from derive.calculus.ir.monomials import list_vertices
from derive.calculus.ir.observations import Likelihood
from derive.calculus.ir.partitions import SiteTuple, TuplePartition, sum_over_tuple_partitions
from derive.calculus.ir.polynomial import IDENTITY, Poly, unbind_vertices
from derive.calculus.ir.rewriting import Rewrite, Rewriter
from derive.calculus.ir.templates import iterate_nested
from derive.calculus.ir.vertices import (
    DELTA,
    ENTRY,
    Factor,
    Family,
    FreeVertex,
    Monomial,
    get_family,
    get_free_vertex,
    get_moment_head,
)
from derive.priors import OneHot, Prior, RowPrior

MAX_SUMMED_ENTRIES = 6  # of one observation in one term


@Rewriter
def average_prior_moments(monomial: Monomial) -> Rewrite | None:
    """Average a draw that occurs in no measure and no function to moments of its prior, row by row."""
    nested_draws = set(list_vertices(factor for factor in monomial.factors if factor.head != ENTRY))
    for draw, kind in enumerate(monomial.kinds):
        if (
            isinstance(kind, Family)
            and not kind.is_gaussian_noise
            and draw not in nested_draws
            and _has_moments(kind)
        ):
            return Rewrite(_average_draw(monomial, draw, kind), str(kind.prior))
    return None


def _has_moments(family: Family) -> bool:
    """A single row of an unspecified law stands for its own joint moments."""
    prior = family.prior
    is_explicit = isinstance(prior, OneHot) or (
        isinstance(prior, RowPrior) and bool(prior.atoms_with_weights)
    )
    return family.is_independent or family.has_independent_rows or is_explicit


def _average_draw(monomial: Monomial, draw: int, family: Family) -> Poly:
    factors, bound = unbind_vertices(monomial)
    powers = {vertices[1:]: power for _, vertices, power in factors if vertices[:1] == (bound[draw],)}
    rest = Poly.product(factor for factor in factors if factor.vertices[:1] != (bound[draw],))
    row_length = len(family.shape) - isinstance(family.prior, RowPrior)

    def average_row(rows: list[SiteTuple]) -> Poly:
        row_powers: Counter[SiteTuple] = Counter()
        for sites, power in powers.items():
            if sites[:row_length] in rows:
                row_powers[sites[row_length:]] += power
        if () in row_powers:
            return _get_moment(family.prior, row_powers[()])
        return _get_joint_moment(family, {column: power for (column,), power in row_powers.items()})

    rows = list(dict.fromkeys(sites[:row_length] for sites in powers))
    moments = sum_over_tuple_partitions(rows, lambda blocks: prod(map(average_row, blocks), start=IDENTITY))
    return (rest * moments).bind(bound)


@bounded_cache()
def _get_moment(prior: Prior, order: int) -> Poly:
    value = prior.moment(order)
    return Poly.factor(get_moment_head(prior, order)) if value is None else Poly.scalar(value)


def _get_joint_moment(family: Family, powers: Mapping[FreeVertex, int]) -> Poly:
    """Return the mean of the product of the entries of one row to `powers`, which maps each column."""
    prior, (first, *others) = family.prior, powers
    assert isinstance(prior, RowPrior)
    if isinstance(prior, OneHot):
        return Poly.product((DELTA, (first, other), 1) for other in others) * Poly.scalar(1 / prior.dimension)
    if not prior.atoms_with_weights:
        row = FreeVertex(get_family(family.source, prior, family.shape[-1:], False))
        return Poly.product((ENTRY, (row, column), power) for column, power in powers.items()).bind([row])
    numbered = [get_free_vertex(first.kind, sympy.Integer(k + 1)) for k in range(int(prior.dimension))]
    result = Poly()
    for weight, atom in prior.atoms_with_weights:
        term = Poly.scalar(weight)
        for column, power in powers.items():
            term = term * Poly.sum(
                Poly.factor(DELTA, column, number) * Poly.scalar(value**power)
                for number, value in zip(numbered, atom, strict=True)
            )
        result.add(term)
    return result


@Rewriter
def sum_out_observation(monomial: Monomial) -> Rewrite | None:
    """Sum the entries of an observation that occurs in no measure against their likelihood."""
    return _sum_out(monomial, is_eligible=lambda factors: not any(map(_has_measure, factors)))


@Rewriter
def sum_out_measured_observation(monomial: Monomial) -> Rewrite | None:
    """As `sum_out_observation`, also inside the measures that depend on a few of its entries."""
    return _sum_out(monomial, is_eligible=lambda factors: True)


def _has_measure(factor: Factor[FreeVertex]) -> bool:
    nested = iterate_nested(Poly.product([factor]))
    return any(get_gibbs(head) for poly in nested for head, _, _ in poly.factors)


def _sum_out(monomial: Monomial, is_eligible: Callable[[list[Factor[FreeVertex]]], bool]) -> Rewrite | None:
    for position, (head, vertices, _) in enumerate(monomial.factors):
        if not isinstance(head, Likelihood) or vertices[0] < 0:
            continue
        factors, bound = unbind_vertices(monomial)
        slot_values = factors.pop(position).vertices
        involved = [factor for factor in factors if slot_values[0] in factor.vertices]
        entries = list_local_entries(involved, slot_values[0]) if is_eligible(involved) else None
        if entries and len(entries) <= MAX_SUMMED_ENTRIES:
            average = partial(_average_entries, Poly.product(involved), head, slot_values)
            averaged = sum_over_tuple_partitions([entry[1:] for entry in entries], average)
            rest = Poly.product(factor for factor in factors if factor not in involved)
            return Rewrite((rest * averaged).bind(bound), str(slot_values[0].family.source))
    return None


def _average_entries(
    poly: Poly, likelihood: Likelihood, slot_values: tuple[FreeVertex, ...], blocks: TuplePartition
) -> Poly:
    """Given the parents, the entries in different `blocks` are independent."""
    renaming = likelihood.map_slots(slot_values)
    for block in blocks:
        entries, averaged = [(slot_values[0], *sites) for sites in block], Poly()
        sites = likelihood.create_sites()  # `block` may hold slots of an enclosing head
        site_values = dict(zip(sites, block[0], strict=True))
        for value, weight in zip(likelihood.label, likelihood.list_weights(sites), strict=True):
            if weight:
                at_value = substitute_local_entries(poly, dict.fromkeys(entries, Poly.scalar(value)))
                averaged.add(weight.rename(renaming | site_values) * at_value)
        poly = averaged
    return poly
