"""Rules for a mask L of zeros and ones that reveals some entries: xbar = L X + (1 - L) x."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import permutations
from typing import cast

import sympy

from derive.calculus.ir import functions
from derive.calculus.ir.caches import bounded_cache
from derive.calculus.ir.functions import Apply
from derive.calculus.ir.lowering import Lowering
from derive.calculus.ir.measures import Gibbs, get_gibbs, make_measure
from derive.calculus.ir.monomials import list_vertices
from derive.calculus.ir.pointwise import simplify_pointwise
from derive.calculus.ir.polynomial import IDENTITY, Poly, unbind_vertices
from derive.calculus.ir.rewriting import Rewrite, Rewriter
from derive.calculus.ir.templates import map_factors, substitute_entries
from derive.calculus.ir.vertices import ENTRY, Factor, Family, FreeVertex, Kind, Monomial, get_site_range
from derive.calculus.rules.bayes import NotObservableError, diagnose_optimality
from derive.expressions import Signal
from derive.expressions.information import mass
from derive.priors import AnyPrior, Prior

_EQUALS = sympy.KroneckerDelta(functions.get_placeholder(0), functions.get_placeholder(1))


def _is_mask(kind: Kind) -> bool:
    return isinstance(kind, Family) and set(kind.prior.support or [None]) <= {0, 1}


def _make_masked_entry(replica: FreeVertex, planted: FreeVertex, mask: FreeVertex) -> Callable[..., Poly]:
    def entry(*site: FreeVertex) -> Poly:
        revealed = Poly.entry(mask, *site)
        return revealed * Poly.entry(planted, *site) + (IDENTITY - revealed) * Poly.entry(replica, *site)

    return entry


@Rewriter
def substitute_mask_entry(monomial: Monomial) -> Rewrite | None:
    """L_i f(L_i) = L_i f(1)."""
    for position, (head, vertices, _) in enumerate(monomial.factors):
        if head != ENTRY or not _is_mask(monomial.kind(vertices[0])):
            continue
        if any(isinstance(other, Apply) and set(vertices) <= set(at) for other, at, _ in monomial.factors):
            factors, bound = unbind_vertices(monomial)
            entry = factors.pop(position)
            result = (Poly.product([entry]) * _set_entry_to_one(Poly.product(factors), entry[1])).bind(bound)
            if monomial not in result.terms:
                return Rewrite(result)
    return None


def _set_entry_to_one(poly: Poly, entry: tuple[int, ...]) -> Poly:
    def transform(factor: Factor[FreeVertex]) -> Poly | None:
        head, vertices, _ = factor
        if isinstance(head, Apply) and set(entry) <= set(vertices):
            return head.rebuild(lambda arg: _set_entry_to_one(arg, entry), vertices)
        return IDENTITY if (head, vertices) == (ENTRY, entry) else None

    return poly.map_terms(lambda monomial: map_factors(monomial, transform))


@Rewriter
def sift_masked_indicator(monomial: Monomial) -> Rewrite | None:
    """Over x with i.i.d. entries, 1(x_i = X_i where L_i = 1) F(x) averages as prod P(X_i)^L_i F(xbar)."""
    if not _has_indicator(monomial):
        return None
    factors, bound = unbind_vertices(monomial)
    for factor in factors:
        for replica, planted, mask in _match_agreement_indicator(factor):
            if replica not in bound:
                continue
            masked_entry = {replica: _make_masked_entry(replica, planted, mask)}
            result = _make_revealed_mass(planted, mask)
            for other in factors:
                if replica in other.vertices[: other.head.spin_count]:
                    result = result * _reweight_replica(other, masked_entry)
                elif other is not factor:
                    result = result * substitute_entries(Poly.product([other]), masked_entry)
            return Rewrite(result.bind(bound))
    return None


def _match_agreement_indicator(factor: Factor[FreeVertex]) -> list[tuple[FreeVertex, ...]]:
    """Return each (x, X, L) for which `factor` is the indicator of sum_i L_i (x_i - X_i)^2 = 0."""
    head, vertices, _ = factor
    if not isinstance(head, Apply) or head.label != _EQUALS or len(set(vertices)) != 3 or all(head.args):
        return []
    kinds = [v.kind for v in vertices if isinstance(v.kind, Family) and len(v.family.shape) == 1]
    if len(kinds) < len(vertices) or len({kind.shape for kind in kinds}) > 1:
        return []
    distance = (head.args[0] + head.args[1]).rename(head.map_slots(vertices))
    site = FreeVertex(get_site_range(kinds[0].shape[0]))
    matches: list[tuple[FreeVertex, ...]] = []
    for replica, planted, mask in permutations(vertices):
        if (
            replica.family.is_independent
            and _has_same_finite_support(replica, planted)
            and _is_mask(mask.kind)
        ):
            difference = Poly.entry(replica, site) - Poly.entry(planted, site)
            if not simplify_pointwise(distance - (Poly.entry(mask, site) * difference**2).bind([site])):
                matches.append((replica, planted, mask))
    return matches


def _make_revealed_mass(planted: FreeVertex, mask: FreeVertex) -> Poly:
    site = FreeVertex(get_site_range(planted.family.shape[0]))
    return functions.make_exp(
        (Poly.entry(mask, site) * functions.make_log(_make_entry_mass(planted, site))).bind([site])
    )


def _make_entry_mass(draw: FreeVertex, *site: FreeVertex) -> Poly:
    weight, value = _lower_mass_function(draw.family.prior)
    return substitute_entries(weight, {value: lambda: Poly.entry(draw, *site)})


@bounded_cache()
def _lower_mass_function(prior: Prior) -> tuple[Poly, FreeVertex]:
    expr = mass(prior)(Signal("value", None, prior).planted)
    weight = Lowering.of(expr)(expr)
    return weight, weight.free[0]


def _reweight_replica(
    factor: Factor[FreeVertex], masked_entry: dict[FreeVertex, Callable[..., Poly]]
) -> Poly:
    """Return the Gibbs weight exp(H - log Z) with xbar for x, as a multiple of the weight of H(xbar)."""
    gibbs, vertices, power = factor
    assert isinstance(gibbs, Gibbs)
    hamiltonian = gibbs.hamiltonian.rename(gibbs.map_slots(vertices))
    pinned = make_measure(substitute_entries(hamiltonian, masked_entry), vertices[: gibbs.spin_count])
    log_z = Poly.factor(gibbs.log_z, *vertices[gibbs.spin_count :])
    return (pinned.weight * functions.make_exp(pinned.log_z - log_z)) ** power


@Rewriter
def sum_over_support(monomial: Monomial) -> Rewrite | None:
    """Over the support, 1(u = x_i) F(u) sums to F(x_i). A sum is represented as a mean times 1/P(u)."""
    if not _has_indicator(monomial):
        return None
    factors, bound = unbind_vertices(monomial)
    replicas = {vertex for head, vertices, _ in factors for vertex in vertices[: head.spin_count]}
    for factor in factors:
        for value, entry in _match_equality_indicator(factor):
            if value not in bound or value in replicas:
                continue
            counting = functions.make_power(_make_entry_mass(value), sympy.S.NegativeOne).terms
            rest = [f for f in factors if f is not factor and Poly.product([f]).terms != counting]
            if len(rest) == len(factors) - 2:
                values = {value: partial(Poly.entry, *entry)}
                return Rewrite(substitute_entries(Poly.product(rest), values).bind(bound))
    return None


def _match_equality_indicator(factor: Factor[FreeVertex]) -> list[tuple[FreeVertex, tuple[FreeVertex, ...]]]:
    """Return each (u, entry) where `factor` equates a scalar draw u to an entry with the same prior."""
    head, vertices, _ = factor
    if not isinstance(head, Apply) or head.label != _EQUALS:
        return []
    entries: list[tuple[FreeVertex, ...]] = []
    for arg in head.args:
        side = arg.rename(head.map_slots(vertices))
        entries += [
            cast(tuple[FreeVertex, ...], at)
            for kind, at, _ in side.factors
            if kind == ENTRY and max(at) < 0 and not side - Poly.entry(*at)
        ]
    return [
        (value[0], entry)
        for value, entry in permutations(entries, 2)
        if len(value) == 1 and value[0] != entry[0] and _has_same_finite_support(value[0], entry[0])
    ]


def _has_same_finite_support(first: FreeVertex, second: FreeVertex) -> bool:
    """For an `AnyPrior`, finite support is an assumption, which the registry attaches to these rules."""
    prior = first.family.prior
    return prior == second.family.prior and (prior.support is not None or isinstance(prior, AnyPrior))


def _has_indicator(monomial: Monomial) -> bool:
    return any(isinstance(head, Apply) and head.label == _EQUALS for head, _, _ in monomial.factors)


@Rewriter
def apply_pinned_nishimori(monomial: Monomial) -> Rewrite | None:
    """Given Y and the revealed entries, X has the law of xbar for a new replica x."""
    if not any(_is_mask(monomial.kind(vertex)) for vertex in list_vertices(monomial.factors)):
        return None
    factors, bound = unbind_vertices(monomial)
    for gibbs, disorder in _iterate_measures(factors):
        if (slots := _match_pinned_measure(gibbs)) is None or len(set(disorder)) < len(disorder):
            continue
        mask, planted, *noises = (disorder[gibbs.disorder.index(slot)] for slot in slots)
        if not {planted, *noises} <= set(bound):
            continue
        replica = FreeVertex(gibbs.spins[0].kind)
        masked_entry = _make_masked_entry(replica, planted, mask)
        try:
            moved = _resample_unrevealed(
                Poly.product(factors), (gibbs, disorder), planted, set(noises), masked_entry
            )
        except NotObservableError:
            continue
        result = simplify_pointwise((moved * Poly.factor(gibbs, replica, *disorder)).bind([*bound, replica]))
        return Rewrite(
            simplify_pointwise(substitute_mask_entry.apply_repeatedly(result)),
            "X and a replica, where X is not revealed",
        )
    return None


def _iterate_measures(factors: Sequence[Factor]) -> Iterator[tuple[Gibbs, tuple[FreeVertex, ...]]]:
    """Yield each measure in `factors`, at any depth of functions, whose disorder is not bound in them."""
    for head, vertices, _ in factors:
        if (gibbs := get_gibbs(head)) and all(vertex < 0 for vertex in vertices[head.spin_count :]):
            yield gibbs, cast(tuple[FreeVertex, ...], vertices[head.spin_count :])
        elif isinstance(head, Apply) and all(vertex < 0 for vertex in vertices):
            for arg in head.args:
                yield from _iterate_measures(arg.rename(head.map_slots(vertices)).factors)


@bounded_cache()
def _match_pinned_measure(gibbs: Gibbs) -> tuple[FreeVertex, ...] | None:
    """Return the slots (L, X, *noises), if the Hamiltonian is H(xbar) for a Bayes-optimal i.i.d. model."""
    spin = gibbs.spins[0]
    for mask in gibbs.disorder if len(gibbs.spins) == 1 and spin.family.is_independent else ():
        if not _is_mask(mask.kind) or mask.family.shape != spin.family.shape:
            continue
        unpinned = make_measure(substitute_entries(gibbs.hamiltonian, {mask: lambda *site: Poly()}), [spin])
        if unpinned.head is None or not (diagnosis := diagnose_optimality(unpinned.head)).is_optimal:
            continue
        renaming = unpinned.head.map_slots(unpinned.vertices)
        planted, *noises = (renaming[slot] for slot in (*diagnosis.planted, *diagnosis.noises))
        hamiltonian = unpinned.head.hamiltonian.rename(renaming)
        pinned = make_measure(
            substitute_entries(hamiltonian, {spin: _make_masked_entry(spin, planted, mask)}), [spin]
        )
        if not (pinned.weight - Poly.factor(gibbs, *gibbs.slots)).reduce():
            return mask, planted, *noises
    return None


def _resample_unrevealed(
    poly: Poly,
    own_measure: tuple[Gibbs, tuple[int, ...]],
    planted: FreeVertex,
    noises: set[FreeVertex],
    masked_entry: Callable[..., Poly],
) -> Poly:
    """Substitute `masked_entry` for the entries of `planted`, except in the observable `own_measure`."""

    def transform(factor: Factor[FreeVertex]) -> Poly | None:
        head, vertices, _ = factor
        if (get_gibbs(head), vertices[head.spin_count :]) == own_measure or {planted, *noises}.isdisjoint(
            vertices
        ):
            return None
        if head == ENTRY and vertices[0] == planted:
            return masked_entry(*vertices[1:])
        if not isinstance(head, Apply):
            raise NotObservableError
        return head.rebuild(
            lambda arg: _resample_unrevealed(arg, own_measure, planted, noises, masked_entry), vertices
        )

    return poly.map_terms(lambda monomial: map_factors(monomial, transform))
