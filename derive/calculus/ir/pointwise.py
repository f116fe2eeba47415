"""Identities for each value of the random variables, which also put Hamiltonians in canonical form."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise, permutations, product
from math import factorial
from typing import cast

import sympy
from sympy import Expr

from derive.calculus.ir import functions
from derive.calculus.ir.caches import bounded_cache
from derive.calculus.ir.functions import EXP, Apply
from derive.calculus.ir.monomials import canonicalize_monomial, find_components, list_vertices
from derive.calculus.ir.partitions import make_distinct_indicator
from derive.calculus.ir.polynomial import IDENTITY, Poly, replace_factor, unbind_vertices
from derive.calculus.ir.rewriting import Rewrite, Rewriter
from derive.calculus.ir.scalars import ONE
from derive.calculus.ir.templates import Template, map_factors
from derive.calculus.ir.vertices import (
    DELTA,
    ENTRY,
    ORDERED,
    Factor,
    Family,
    FreeVertex,
    Monomial,
    SiteRange,
    get_free_vertex,
    is_constant_site,
)
from derive.priors import OneHot, Prior

_MAX_CHAIN_LENGTH = 6


@Rewriter
def rewrite_ordered_sums(monomial: Monomial) -> Rewrite | None:
    """Write a sum over i < j < ... through unrestricted sums, where the whole summand allows it."""
    if ORDERED not in [head for head, _, _ in monomial.factors]:
        return None
    for position, (head, sites, _) in enumerate(monomial.factors):
        if head != ORDERED:
            continue
        if any(map(_is_named_site, sites)):
            return Rewrite(map_factors(monomial, _expand_numbered_order))
        if (
            min(sites) >= 0
            and len(sites) <= _MAX_CHAIN_LENGTH
            and (result := _symmetrize_sum(monomial, position)) is not None
        ):
            return Rewrite(result)
    if counted := _count_ordered_terms(monomial):
        return counted
    split = _split_into_chains(monomial)
    return None if monomial in split.terms else Rewrite(split)


def _symmetrize_sum(monomial: Monomial, position: int) -> Poly | None:
    """Solve for the chain at `position`: the sum over its permutations is the sum over distinct sites."""
    sites, rest = monomial.factors[position].vertices, monomial.drop_factor(position)
    orderings = Counter(
        canonical[0]
        for order in permutations(sites)
        if (canonical := canonicalize_monomial(Monomial(monomial.kinds, (*rest, Factor(ORDERED, order, 1)))))
    )
    if orderings[monomial] < factorial(len(sites)):
        on_sites = list_vertices(factor for factor in rest if set(factor.vertices) & set(sites))
        has_noise = any(isinstance(k := monomial.kind(v), Family) and not k.is_signal for v in on_sites)
        if (
            has_noise
            or any(h == ORDERED and set(vs) & set(sites) for h, vs, _ in rest)
            or monomial < max(orderings)
        ):
            return None
    placeholders = [get_free_vertex(monomial.kinds[v], ("ordered", k)) for k, v in enumerate(sites)]
    result = Poly()
    result.add_product(
        monomial.kinds,
        rest,
        _get_distinct_indicator(*placeholders),
        dict(zip(placeholders, sites, strict=True)),
    )
    for other, count in orderings.items():
        if other != monomial:
            result.add(Poly.product(other.factors, other.kinds).scale(-count))
    return result.scale(1, orderings[monomial])


@bounded_cache()
def _get_distinct_indicator(*sites: FreeVertex) -> Poly:
    return make_distinct_indicator(sites)


def _is_last_site(site: int) -> bool:
    return isinstance(site, FreeVertex) and site.name == site.site_range.size


def _is_named_site(site: int) -> bool:
    return is_constant_site(site) or _is_last_site(site)


def _expand_numbered_order(factor: Factor[FreeVertex]) -> Poly | None:
    sites = factor.vertices
    if factor.head != ORDERED or not any(map(_is_named_site, sites)):
        return None
    result = IDENTITY
    for first, second in pairwise(sites):
        result = result * _make_less_indicator(first, second)
    return result


def _make_less_indicator(first: FreeVertex, second: FreeVertex) -> Poly:
    def make_prefix_indicator(site: FreeVertex, count: int) -> Poly:
        return Poly.sum(
            Poly.factor(DELTA, site, get_free_vertex(site.kind, sympy.Integer(k + 1))) for k in range(count)
        )

    if _is_last_site(first):
        return Poly()
    if _is_last_site(second):
        return IDENTITY - Poly.factor(DELTA, first, second)
    first_number, second_number = cast(Expr, first.name), cast(Expr, second.name)
    if first.is_constant and second.is_constant:
        return IDENTITY if first_number < second_number else Poly()
    if first.is_constant:
        return IDENTITY - make_prefix_indicator(second, int(first_number))
    if second.is_constant:
        return make_prefix_indicator(first, int(second_number) - 1)
    return Poly.factor(ORDERED, first, second)


def iterate_weak_orders[V: int](sites: Sequence[V], chains: Sequence[Factor[V]]) -> Iterator[list[list[V]]]:
    """Yield each order with ties of `sites` that satisfies `chains`, as blocks of equal sites."""
    pairs = [(sites.index(a), sites.index(b)) for _, chain, _ in chains for a, b in combinations(chain, 2)]
    for ranks in product(range(len(sites)), repeat=len(sites)):
        if len(set(ranks)) == max(ranks) + 1 and all(ranks[a] < ranks[b] for a, b in pairs):
            yield [
                [site for site, r in zip(sites, ranks, strict=True) if r == k] for k in range(max(ranks) + 1)
            ]


def _count_ordered_terms(monomial: Monomial) -> Rewrite | None:
    """Count the terms of a sum whose summand is only its order constraints."""
    for group in find_components(monomial.factors, lambda v: v >= 0):
        sites = list_vertices(group)
        if (
            all(head == ORDERED for head, _, _ in group)
            and min(sites) >= 0
            and len(sites) <= _MAX_CHAIN_LENGTH
        ):
            size = cast(SiteRange, monomial.kind(sites[0])).size
            levels = Counter(map(len, iterate_weak_orders(sites, group)))
            count = sum(
                order_count * sympy.ff(size, k).expand(func=True) / factorial(k)
                for k, order_count in levels.items()
            )
            rest = Poly.product([f for f in monomial.factors if f not in group], monomial.kinds)
            return Rewrite(rest * Poly.scalar(count / size ** len(sites)))
    return None


def _split_into_chains(monomial: Monomial) -> Poly:
    """Split constraints that share a site, such as i < j and i < k, into a sum over single chains."""
    for chains in find_components(
        (factor for factor in monomial.factors if factor.head == ORDERED), lambda _: True
    ):
        if len(chains) > 1 and min(sites := list_vertices(chains)) >= 0 and len(sites) <= _MAX_CHAIN_LENGTH:
            rest, result = [factor for factor in monomial.factors if factor not in chains], Poly()
            for blocks in iterate_weak_orders(sites, chains):
                ties = [(DELTA, (block[0], site), 1) for block in blocks for site in block[1:]]
                chain = ORDERED, tuple(block[0] for block in blocks), 1
                result.add(Poly.product([*rest, *ties, chain], monomial.kinds))
            return result.map_terms(_split_into_chains)
    return Poly({monomial: ONE})


@Rewriter
def reduce_finite_support(monomial: Monomial) -> Rewrite | None:
    """On k atoms, the powers of an entry from the k-th on are polynomials of lower degree."""
    for position, (head, vertices, power) in enumerate(monomial.factors):
        family = monomial.get_family(vertices[0]) if head == ENTRY else None
        if family and (lower := _reduce_power(family.prior, power)) is not None:
            result = Poly()
            for degree, weight in enumerate(lower):
                entry = [(ENTRY, vertices, degree)] if degree else []
                result.add(Poly.product([*monomial.drop_factor(position), *entry], monomial.kinds) * weight)
            return Rewrite(result, str(family.prior))
    return None


@Rewriter
def reduce_one_hot_rows(monomial: Monomial) -> Rewrite | None:
    """In a row with one entry 1 and the others 0, x_a x_b is delta(a, b) x_a, and the entries sum to 1."""
    factors, rows = monomial.factors, dict[tuple[int, ...], int]()
    for position, (head, vertices, power) in enumerate(factors):
        if head != ENTRY or not isinstance(prior := monomial.get_family(vertices[0]).prior, OneHot):
            continue
        row, column, rest = vertices[:-1], vertices[-1], monomial.drop_factor(position)
        if power > 1:
            return Rewrite(Poly.product([*rest, (ENTRY, vertices, 1)], monomial.kinds), str(prior))
        if row in rows:
            return Rewrite(Poly.product([*rest, (DELTA, (rows[row], column), 1)], monomial.kinds), str(prior))
        if column >= 0 and column not in (*row, *list_vertices(rest)):
            return Rewrite(Poly.product(rest, monomial.kinds) * Poly.scalar(1 / prior.dimension), str(prior))
        rows[row] = column
    return None


@bounded_cache()
def _reduce_power(prior: Prior, power: int) -> list[Poly] | None:
    """Return the coefficients of x^`power` modulo the polynomial that vanishes on the support of `prior`."""
    if prior.support is None or power < len(prior.support):
        return None
    x = sympy.Dummy()
    remainder = sympy.rem(x**power, sympy.expand(sympy.Mul(*(x - atom for atom in prior.support))), x)
    return [Poly.scalar(weight) for weight in reversed(sympy.Poly(remainder, x).all_coeffs())]


@Rewriter
def simplify_algebra(monomial: Monomial) -> Rewrite | None:
    """Merge exponentials, reduce powers of roots, and rebuild a factor with repeated vertices."""
    exponentials = [f for f in monomial.factors if isinstance(f.head, Apply) and f.head.label == EXP]
    if sum(power for _, _, power in exponentials) > 1:
        factors, bound = unbind_vertices(monomial)
        arguments = [functions.get_argument(factor, EXP) for factor in factors]
        pairs = list(zip(factors, arguments, strict=True))
        exponent = Poly.sum(
            argument.scale(factor.power) for factor, argument in pairs if argument is not None
        )
        rest = Poly.product(factor for factor, argument in pairs if argument is None)
        return Rewrite((rest * functions.make_exp(exponent)).bind(bound))
    for position, (head, vertices, power) in enumerate(monomial.factors):
        if isinstance(head, Template) and len(set(vertices)) < len(vertices):
            placeholders = {v: FreeVertex(monomial.kind(v)) for v in vertices}
            rebuilt = head.rebuild(lambda arg: arg, [placeholders[v] for v in vertices])
            return Rewrite(
                replace_factor(monomial, position, rebuilt, {new: v for v, new in placeholders.items()})
            )
        if isinstance(head, Apply) and isinstance(head.label, sympy.Abs) and power > 1:
            result = Poly()
            result.add_product(
                monomial.kinds, monomial.drop_factor(position, 2), head.args[0] ** 2, head.map_slots(vertices)
            )
            return Rewrite(result)
        if isinstance(head, Apply) and (inverse := _find_reciprocal_root(monomial, head, vertices)):
            lowered = Monomial(monomial.kinds, tuple(monomial.drop_factor(position, 1)))
            remaining = lowered.drop_factor(lowered.factors.index(inverse), 1)
            return Rewrite(Poly.product(remaining, monomial.kinds))
        if isinstance(head, Apply) and head.label.is_Pow and power >= (degree := head.label.exp.q) > 1:
            result, integer_power = Poly(), functions.make_power(head.args[0], head.label.exp * degree)
            result.add_product(
                monomial.kinds,
                monomial.drop_factor(position, degree),
                integer_power,
                head.map_slots(vertices),
            )
            return Rewrite(result)
    return None


def _find_reciprocal_root(monomial: Monomial, root: Apply, vertices: tuple[int, ...]) -> Factor | None:
    """Return the factor of `monomial` that is a power of 1/`root`, if `root` is a fractional power."""
    for factor in monomial.factors if root.label.is_Pow and root.label.exp > 0 else ():
        head = factor.head
        is_candidate = (
            isinstance(head, Apply) and factor.vertices == vertices and head.label * root.label == 1
        )
        if is_candidate and not (cast(Apply, head).args[0] - root.args[0]).reduce():
            return factor
    return None


def simplify_pointwise(poly: Poly) -> Poly:
    """Apply the rules of this module to `poly` until none applies."""
    rewriters = simplify_algebra, reduce_finite_support, reduce_one_hot_rows, rewrite_ordered_sums
    while rewrite := next(filter(None, (rewriter(poly) for rewriter in rewriters)), None):
        poly = rewrite.result
    return poly.reduce()
