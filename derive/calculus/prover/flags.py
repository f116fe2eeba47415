"""Averaged squares, found as in flag algebras.

A monomial is a graph. Labelling some of its vertices splits it into a product of two flags F G, which is
then averaged over the labels. So the average of (F - G)^2 bounds it, and the coefficients of the goal say
which longer squares to try.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, combinations, islice, permutations, product
from typing import NamedTuple

import sympy
from sympy import Expr, Mul, S

from derive.calculus.ir.lowering import Lowering
from derive.calculus.ir.monomials import find_components, list_vertices, rename_vertices
from derive.calculus.ir.polynomial import IDENTITY, Poly, unbind_vertices
from derive.calculus.ir.scalars import factor_scalar, simplify_scalar, to_expression
from derive.calculus.ir.vertices import (
    ENTRY,
    ORDERED,
    Factor,
    Family,
    FreeVertex,
    Head,
    MomentHead,
    Monomial,
    SiteRange,
    get_free_vertex,
)
from derive.calculus.prover.linear_forms import Fact, LinearSpace, get_polynomial_key, normalize_polynomial
from derive.calculus.prover.positivity import Part
from derive.calculus.prover.samples import get_samples
from derive.errors import Unsupported
from derive.expressions import (
    PLANTED,
    Bracket,
    Copy,
    E,
    Index,
    Noise,
    Observation,
    Signal,
    find_instances,
    increasing,
    total,
)

MAX_LABELLED_SITES = 2
MAX_SPLITS = 120  # of one monomial
MAX_COMPONENTS = 8

type FlagKey = tuple[Monomial, ...]


def _count_sites(vertices: Sequence[FreeVertex]) -> Expr:
    """The number of values of those of `vertices` that are sites."""
    return Mul(*(vertex.kind.size for vertex in vertices if isinstance(vertex.kind, SiteRange)))


class FlagType(NamedTuple):
    """The labelled vertices: `disorder` under E, `replicas` of `gibbs` at `environment`, and `sites`."""

    disorder: tuple[FreeVertex, ...] = ()
    gibbs: Head | None = None
    environment: tuple[FreeVertex, ...] = ()
    replicas: tuple[tuple[FreeVertex, ...], ...] = ()
    sites: tuple[FreeVertex, ...] = ()
    runs: tuple[tuple[FreeVertex, ...], ...] = ()  # of `sites` that increase
    likelihoods: tuple[Factor[FreeVertex], ...] = ()  # of the observations in `disorder`

    def average(self, poly: Poly) -> Poly:
        order = Poly.product(Factor(ORDERED, run, 1) for run in self.runs)
        poly = (poly * order).bind(self.sites) * Poly.scalar(1 / _count_sites(self.sites))
        if self.gibbs is not None:
            for replica in self.replicas:
                poly = (poly * Poly.factor(self.gibbs, *replica, *self.environment)).bind(replica)
        return (poly * Poly.product(self.likelihoods)).bind(self.disorder) if self.disorder else poly

    def list_partial_averages(self) -> list[FlagType]:
        """The labels that can be averaged out while the others are kept."""
        inner = self._replace(disorder=())
        options = [self._replace(sites=(), runs=()), inner._replace(sites=(), runs=())]
        options += [] if self.runs else [self, inner, inner._replace(replicas=())]
        return [
            option for option in dict.fromkeys(options) if option.disorder or option.replicas or option.sites
        ]


class Split(NamedTuple):
    """The monomial, with each summed site divided by its size, is the average of `first` times `second`."""

    type: FlagType
    first: Poly
    second: Poly


def _open_monomial(
    monomial: Monomial, space: LinearSpace
) -> tuple[list[Factor[FreeVertex]], list[FreeVertex]]:
    """As `unbind_vertices`, with each moment of a prior written as an average of an entry."""
    factors, bound = unbind_vertices(monomial)
    signals = {signal.prior: signal for signal in reversed(space.builder.signals) if signal.is_planted}
    opened = []
    for factor in factors:
        head, _, power = factor
        if not isinstance(head, MomentHead) or head.prior not in signals:
            opened.append(factor)
            continue
        family = space.lowering.draw(Copy.from_parts(signals[head.prior], PLANTED)).family
        sites = [get_free_vertex(Lowering.site(Index("i", size)).kind, S.One) for size in family.shape]
        for _ in range(power):
            bound.append(draw := FreeVertex(family))
            opened.append(Factor(ENTRY, (draw, *sites), head.order))
    return opened, bound


def _name_draw(draw: FreeVertex, label: int) -> FreeVertex:
    source = draw.family.source
    return get_free_vertex(
        draw.kind, Copy.from_parts(source, label) if isinstance(source, Signal) else source
    )


def _iterate_labellings(
    factors: list[Factor[FreeVertex]], bound: list[FreeVertex], space: LinearSpace
) -> Iterator[tuple[FlagType, dict[FreeVertex, FreeVertex]]]:
    """Each choice of labelled vertices, with their names."""
    weights = [
        factor
        for factor in factors
        if factor[0].spin_count and set(factor[1][: factor[0].spin_count]) <= set(bound)
    ]
    spins = {spin for head, vertices, _ in weights for spin in vertices[: head.spin_count]}
    draws = [v for v in bound if isinstance(v.kind, Family) and v not in spins]
    free = set(space.poly.free)
    has_free_replica = any(isinstance(v.name, Copy) and v.name.label != PLANTED for v in free)
    taken = {symbol.name for symbol in space.goal.context.symbols}
    site_names = [name for name in "ijklpr" if name not in taken]
    sites = [v for v in bound if isinstance(v.kind, SiteRange) and v.kind.size.is_finite]
    site_choices = [
        choice for count in range(MAX_LABELLED_SITES + 1) for choice in permutations(sites, count)
    ]
    site_choices[1:1] = [tuple(sites)] if MAX_LABELLED_SITES < len(sites) <= len(site_names) else []
    groups = find_components(factors, lambda v: v in draws or v in spins)
    for sample in dict.fromkeys(
        [(), *(tuple(v for v in draws if v in list_vertices(group)) for group in groups)]
    ):
        names = {draw: _name_draw(draw, PLANTED) for draw in sample}
        sources = [draw.family.source for draw in sample]
        is_nameable = all(source is not None and getattr(source, "is_planted", True) for source in sources)
        if not is_nameable or len(set(names.values()) - free) < len(sample):
            continue
        own = [
            f
            for f in weights
            if not has_free_replica and set(f[1][f[0].spin_count :]).isdisjoint(set(bound) - set(sample))
        ]
        own = [f for f in own if f[0] == own[0][0]]
        counts = range(len(own) + 1) if len(own) <= 4 else (0, 1, 2, len(own))
        replica_choices = [c for k in counts for c in (permutations if k <= 2 else combinations)(own, k)]
        for chosen, labelled_sites in product(replica_choices, site_choices):
            if chosen and labelled_sites and len(chosen) < len(own):
                continue
            replicas = [vertices[: head.spin_count] for head, vertices, _ in chosen]
            named = {
                spin: _name_draw(spin, label) for label, replica in enumerate(replicas, 1) for spin in replica
            }
            named |= names | {
                v: Lowering.site(Index(name, v.site_range.size))
                for v, name in zip(labelled_sites, site_names, strict=False)
            }
            gibbs, vertices, _ = chosen[0] if chosen else (None, (), 1)
            yield (
                FlagType(
                    tuple(sorted(names.values())),
                    gibbs,
                    tuple(named.get(v, v) for v in vertices[gibbs.spin_count :]) if gibbs else (),
                    tuple(tuple(named[spin] for spin in replica) for replica in replicas),
                    tuple(named[site] for site in labelled_sites),
                ),
                named,
            )


def _make_flag(factors: Sequence[Factor[FreeVertex]], bound: Sequence[FreeVertex]) -> Poly:
    own = [vertex for vertex in list_vertices(factors) if vertex in bound]
    return Poly.product(factors).bind(own) * Poly.scalar(1 / _count_sites(own))


def _iterate_splits(monomial: Monomial, space: LinearSpace, labels_all_sites: bool) -> Iterator[Split]:
    factors, bound = _open_monomial(monomial, space)
    seen = set()
    for flag_type, names in _iterate_labellings(factors, bound, space):
        if labels_all_sites and (
            flag_type.replicas or any(isinstance(v.kind, SiteRange) and v not in names for v in bound)
        ):
            continue
        labelled_spins = {spin for replica in flag_type.replicas for spin in replica}
        renamed = [Factor(head, tuple(names.get(v, v) for v in own), power) for head, own, power in factors]
        rest = [f for f in renamed if not (f.head.spin_count and f.vertices[0] in labelled_spins)]
        orders = [f for f in rest if f[0] == ORDERED and not set(f[1]).isdisjoint(flag_type.sites)]
        ordered_sites = [site for _, run, _ in orders for site in run]
        if ordered_sites != [site for site in flag_type.sites if site in ordered_sites]:
            continue
        likelihoods = tuple(f for f in rest if f[0].weighted_count and f[1][0] in flag_type.disorder)
        flag_type = flag_type._replace(runs=tuple(run for _, run, _ in orders), likelihoods=likelihoods)
        rest = [factor for factor in rest if factor not in (*orders, *likelihoods)]
        parts: dict[FlagKey, list[Poly]] = defaultdict(list)
        for group in find_components(rest, bound.__contains__):
            (head, vertices, power), is_labelled = group[0], set(list_vertices(group)).isdisjoint(bound)
            for flag in [Poly.factor(head, *vertices)] * power if is_labelled else [_make_flag(group, bound)]:
                parts[tuple(flag.terms)].append(flag)
        key = flag_type, frozenset((key, len(copies)) for key, copies in parts.items())
        if key in seen or not 0 < sum(map(len, parts.values())) <= MAX_COMPONENTS:
            continue
        seen.add(key)
        sizes = [len(copies) for copies in parts.values()]
        for counts in product(*(range(size + 1) for size in sizes)):
            others = tuple(size - count for size, count in zip(sizes, counts, strict=True))
            if counts >= others:
                first, second = IDENTITY, IDENTITY
                for copies, count in zip(parts.values(), counts, strict=True):
                    first, second = first * copies[0] ** count, second * copies[0] ** (len(copies) - count)
                yield Split(flag_type, first, second)


@lru_cache(maxsize=1 << 10)
def _divide(numerator: Expr, denominator: Expr) -> Expr:
    return factor_scalar(simplify_scalar(numerator / denominator))


class SquareGenerator:
    """The squares that may account for the terms of the normal form `poly`."""

    def __init__(self, space: LinearSpace, poly: Poly, labels_all_sites: bool = False) -> None:
        self._space, self._seen = space, set[tuple[FlagType, object]]()
        self._splits = [
            (
                split,
                monomial,
                to_expression(weight) * Mul(*(k.size for k in monomial.kinds if isinstance(k, SiteRange))),
            )
            for monomial, weight in poly.terms.items()
            for split in islice(_iterate_splits(monomial, space, labels_all_sites), MAX_SPLITS)
        ]

    def iterate_term_squares(self) -> Iterator[Fact]:
        """The terms that are squares as they stand."""
        return (
            self._make_fact(split.type, split.first)
            for split, _, _ in self._splits
            if split.first.terms == split.second.terms
        )

    def iterate_completed_squares(self) -> Iterator[Fact]:
        """For each term that is a square, the squares that also absorb its mixed terms."""
        samples = get_samples(self._space.goal.context)
        for pivot, _, leading in self._splits:
            if pivot.first.terms != pivot.second.terms or samples.get_sign(leading) == -1:
                continue
            partners: dict[Monomial, list[Poly]] = defaultdict(list)
            for split, monomial, weight in self._splits:
                for own, other in ((split.first, split.second), (split.second, split.first)):
                    if split.type == pivot.type and own.terms == pivot.first.terms != other.terms:
                        partners[monomial].append(other * Poly.scalar(_divide(weight, 2 * leading)))
            shares = [Poly.sum(others).scale(1, len(others)) for others in partners.values()]
            for rest in [Poly(), *shares, *([Poly.sum(shares)] if len(shares) > 1 else [])]:
                yield from self._iterate_variants(pivot.type, (pivot.first + rest).reduce())

    def iterate_pair_squares(self) -> Iterator[Fact]:
        """(F - G)^2 and (F + G)^2 for each split F G."""
        for split, _, _ in self._splits:
            for sign in (-1, 1) if split.first.terms != split.second.terms else ():
                if not self._is_repeated(split.type, base := split.first + split.second.scale(sign)):
                    yield self._make_fact(split.type, base, cost=2)

    def _is_repeated(self, flag_type: FlagType, base: Poly) -> bool:
        """Whether this square, or one that differs by the order of two labels, was already met."""
        swaps = [
            {},
            *(dict(zip((*a, *b), (*b, *a), strict=True)) for a, b in combinations(flag_type.replicas[:2], 2)),
        ]
        swaps += [
            {a: b, b: a}
            for a, b in combinations(flag_type.sites[:2], 2)
            if a.kind == b.kind and not flag_type.runs
        ]
        keys = [(flag_type, get_polynomial_key(base.rename(swap))) for swap in swaps]
        is_repeated = keys[0] in self._seen
        self._seen.update(keys)
        return is_repeated

    def _iterate_variants(self, flag_type: FlagType, base: Poly) -> Iterator[Fact]:
        if self._is_repeated(flag_type, base):
            return
        yield self._make_fact(flag_type, base)
        for labels in flag_type.list_partial_averages():
            yield self._make_fact(flag_type, base - labels.average(base), cost=1.2)
        if (
            len(flag_type.sites) == 2
            and not flag_type.runs
            and flag_type.sites[0].kind == flag_type.sites[1].kind
        ):
            on_diagonal = flag_type._replace(sites=flag_type.sites[:1])
            diagonal = base.rename({flag_type.sites[1]: flag_type.sites[0]})
            size = Poly.scalar(1 / flag_type.sites[0].site_range.size)
            poly = flag_type.average(base * base) - on_diagonal.average(diagonal * diagonal) * size
            yield Fact(normalize_polynomial(poly), lambda: self._build_square(flag_type, base, True), 1.5)
            yield from self._iterate_variants(on_diagonal, diagonal)

    def _make_fact(self, flag_type: FlagType, base: Poly, cost: float = 1) -> Fact:
        poly = normalize_polynomial(flag_type.average(base * base))
        return Fact(poly, lambda: self._build_square(flag_type, base), cost + len(flag_type.sites) / 10)

    def _build_flag(self, poly: Poly, taken: set[str]) -> Expr:
        """Where a flag joins a labelled replica to an averaged one, its sums go outside the brackets."""
        terms = []
        for monomial, weight in poly.reduce().terms.items():
            try:
                terms.append(self._space.builder(Poly({monomial: weight})))
            except Unsupported:
                factors, bound = unbind_vertices(monomial)
                names = (
                    name
                    for name in chain("ijklpr", (f"i{k}" for k in range(len(bound))))
                    if name not in taken
                )
                indices = {v: Index(next(names), v.kind.size) for v in bound if isinstance(v.kind, SiteRange)}
                body = Poly.product(
                    rename_vertices(factors, {v: Lowering.site(index) for v, index in indices.items()})
                )
                inner = self._space.builder(body.bind([v for v in bound if v not in indices]))
                terms.append(to_expression(weight) * total(tuple(indices.values()), inner))
        return sympy.Add(*terms)

    def _build_square(self, flag_type: FlagType, base: Poly, omits_diagonal: bool = False) -> Part:
        names = {site: site.name for site in flag_type.sites if isinstance(site.name, Index)}
        indices = tuple(names.values())
        taken = {symbol.name for symbol in (*indices, *self._space.goal.context.symbols)}
        expr = self._build_flag(base, taken) ** 2
        runs = [increasing(*(names[site] for site in run)) for run in flag_type.runs]
        ranges = [*runs, *(index for index in indices if all(index not in run for run in runs))]
        expr = total(ranges, expr * (1 - sympy.KroneckerDelta(*indices)) if omits_diagonal else expr)
        if flag_type.replicas:
            spin = flag_type.replicas[0][0]
            entry = Poly.entry(spin, *(Lowering.site(Index("i", size)) for size in spin.family.shape))
            mean = FlagType(
                replicas=flag_type.replicas[:1], gibbs=flag_type.gibbs, environment=flag_type.environment
            )
            expr = find_instances(self._space.builder(mean.average(entry)), Bracket)[0].model.bracket(expr)
        if flag_type.disorder:
            is_partial = any(vertex.kind.is_random for vertex in self._space.poly.free)
            sources = (draw.family.source for draw in flag_type.disorder if is_partial)
            expr = E(expr, [source for source in sources if isinstance(source, Signal | Noise | Observation)])
        return expr / Mul(*(index.size for index in indices)), None
