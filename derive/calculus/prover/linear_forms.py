"""Normal forms as vectors: one row for each average, with an elementary coefficient."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import NamedTuple

import sympy
from sympy import Expr, Mul, S

from derive.calculus.certificates.goals import Goal
from derive.calculus.ir.functions import Apply, apply_function
from derive.calculus.ir.lowering import Lowering
from derive.calculus.ir.measures import LogPartition
from derive.calculus.ir.polynomial import Poly, unbind_vertices
from derive.calculus.ir.rational_functions import to_sympy_rational
from derive.calculus.ir.scalars import ONE
from derive.calculus.ir.templates import map_factors, substitute_entries
from derive.calculus.ir.vertices import ENTRY, UNIT, Factor, Monomial
from derive.calculus.presentation.to_expression import ExpressionBuilder
from derive.calculus.proofs import reduce_polynomial
from derive.calculus.prover.positivity import Part
from derive.calculus.rules import registry
from derive.calculus.search.strategies import DEFAULT_STRATEGY, NORMALIZING
from derive.errors import Unsupported
from derive.expressions import Node

# The closing stages that factorize a measure and sum over its atoms.
_DECOMPOSING_STAGES = tuple(
    tactic
    for tactic in DEFAULT_STRATEGY.tactics
    if isinstance(tactic, tuple) and {registry.PRODUCT_POSTERIOR, registry.ENUMERATE_ATOMS} & set(tactic)
)
_PARTIAL_STAGES = (
    tuple(
        rule for rule in NORMALIZING if rule not in (registry.ORDERED_SUMS, registry.DIFFERENTIATE_CHANNEL)
    ),
    (registry.ALGEBRA, registry.DIFFERENTIATE),
)


class Row(NamedTuple):
    """A monomial times `nodes`, the extrema and other opaque numbers of its coefficient."""

    monomial: Monomial
    nodes: Expr


CONSTANT = Row(UNIT, S.One)
type Vector = Mapping[Row, Expr]


class Fact(NamedTuple):
    """A candidate for a non-negative quantity. `build` gives it as an expression, with a plan.

    Of two combinations that are equally good, the one with the lower `cost` is taken.
    """

    poly: Poly
    build: Callable[[], Part]
    cost: float = 1


def get_polynomial_key(poly: Poly) -> frozenset[object]:
    return frozenset((monomial, frozenset(weight.items())) for monomial, weight in poly.terms.items())


def has_function(monomial: Monomial) -> bool:
    return any(isinstance(head, Apply | LogPartition) for head, _, _ in monomial.factors)


def _rewrite_hyperbolic(poly: Poly) -> Poly:
    def rewrite_factor(factor: Factor) -> Poly | None:
        head, vertices, _ = factor
        if not isinstance(head, Apply):
            return None
        label = head.label.replace(sympy.tanh, lambda a: sympy.sinh(a) / sympy.cosh(a))
        arguments = [_rewrite_hyperbolic(argument.rename(head.map_slots(vertices))) for argument in head.args]
        return apply_function(label.rewrite([sympy.cosh, sympy.sinh], sympy.exp), arguments)

    return poly.map_terms(lambda monomial: map_factors(monomial, rewrite_factor))


def _symmetrize_noise(monomial: Monomial) -> Poly:
    """One form for E f(Z) and E f(-Z), where f is explicit and Z its only averaged variable."""
    poly = Poly({monomial: ONE})
    is_explicit = all(isinstance(head, Apply) or head == ENTRY for head, _, _ in monomial.factors)
    if not (
        is_explicit
        and has_function(monomial)
        and [kind.is_gaussian_noise for kind in monomial.kinds] == [True]
    ):
        return poly
    factors, [noise] = unbind_vertices(monomial)
    flipped = substitute_entries(
        Poly.product(factors), {noise: lambda *sites: Poly.entry(noise, *sites).scale(-1)}
    )
    return (poly + flipped.bind([noise])).scale(1, 2)


@lru_cache(maxsize=1 << 11)
def _decompose_monomial(monomial: Monomial) -> Poly:
    """One form for a log Z of independent sites and for the explicit average that it equals."""
    poly = Poly({monomial: ONE})
    with suppress(Unsupported):
        for rules in _DECOMPOSING_STAGES if has_function(monomial) else ():
            poly = reduce_polynomial(_rewrite_hyperbolic(poly), rules).poly
        poly = poly.map_terms(_symmetrize_noise)
    return poly


@lru_cache(maxsize=1 << 13)
def _normalize_monomial(monomial: Monomial) -> Poly:
    return reduce_polynomial(Poly({monomial: ONE}), NORMALIZING).poly


def normalize_polynomial(poly: Poly) -> Poly:
    """The normal form, from that of each monomial: the facts of one goal share most of theirs."""
    return poly.map_terms(_normalize_monomial).reduce()


def to_vector(poly: Poly) -> dict[Row, Expr]:
    """The rows of the normal form `poly`, after decomposing its functions."""
    vector: dict[Row, Expr] = {}
    for monomial, coefficient in poly.map_terms(_decompose_monomial).reduce().terms.items():
        for product, weight in coefficient.items():
            nodes = Mul(*(factor for factor in Mul.make_args(product) if factor.has(Node)))
            row = Row(monomial, nodes)
            vector[row] = vector.get(row, S.Zero) + to_sympy_rational(weight) * product / nodes
    return vector


class LinearSpace:
    """Converts between the expressions and the normal forms of one goal and its lemmas."""

    def __init__(self, goal: Goal) -> None:
        self.goal = goal
        self._source = sympy.Tuple(
            goal.expr,
            *(h.expr for h in goal.context.hypotheses),
            *(lemma.inequality.expr for lemma in goal.context.lemmas),
        )
        self.lowering = Lowering.of(self._source)
        self.poly = self.normalize(goal.expr)

    @cached_property
    def builder(self) -> ExpressionBuilder:
        return ExpressionBuilder(self._source, self.lowering)

    def normalize(self, expr: Expr) -> Poly:
        return normalize_polynomial(self.lowering(expr))

    def iterate_partial_forms(self) -> Iterator[Poly]:
        """The goal with its sums left ordered, and with its noise left in place, where that differs."""
        seen = [self.poly.terms]
        for rules in _PARTIAL_STAGES:
            if (poly := reduce_polynomial(self.lowering(self.goal.expr), rules).poly).terms not in seen:
                seen.append(poly.terms)
                yield poly

    def make_fact(self, part: Part, cost: float = 1) -> Fact | None:
        """None if the calculus has no normal form for the expression of `part`."""
        with suppress(Unsupported):
            return Fact(self.normalize(part[0]), lambda: part, cost)
        return None

    def to_expression(self, monomial: Monomial) -> Expr | None:
        with suppress(Unsupported):
            return self.builder(Poly({monomial: ONE}))
        return None
