"""The goal as a non-negative combination of facts plus an elementary rest.

A linear program at one sample of the parameters selects the facts. Their weights are then solved for exactly,
as functions of the parameters, and the sign of each is a goal of its own.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

import numpy as np
from sympy import Add, Expr, S, Tuple

from derive.calculus.certificates.goals import Certificate, Goal
from derive.calculus.ir.polynomial import Poly
from derive.calculus.ir.rational_functions import list_irreducible_factors
from derive.calculus.ir.scalars import ONE
from derive.calculus.ir.vertices import UNIT, Monomial, SiteRange
from derive.calculus.prover import lemma_facts, local_facts
from derive.calculus.prover.algebraic_tactics import plan_cases
from derive.calculus.prover.flags import SquareGenerator
from derive.calculus.prover.information_facts import iterate_information_facts
from derive.calculus.prover.interaction_facts import iterate_interaction_facts
from derive.calculus.prover.linear_forms import (
    CONSTANT,
    Fact,
    LinearSpace,
    Vector,
    get_polynomial_key,
    has_function,
    to_vector,
)
from derive.calculus.prover.linear_programs import (
    compute_rest,
    find_typical_sample,
    select_vectors,
    solve_exactly,
)
from derive.calculus.prover.positivity import Part, plan_product, plan_sum
from derive.calculus.prover.samples import get_samples, is_elementary
from derive.calculus.prover.search import ProofSearch
from derive.errors import Unsupported

MAX_ROWS = 40  # terms of the goal
MAX_ATTEMPTS = 6  # linear programs for one set of facts
FACTS_PER_STEP, TERMS_PER_STEP = 2, 8


def _has_several_sums(monomial: Monomial) -> bool:
    """Whether `monomial` is a polynomial in the entries, with two or more summed sites."""
    return not has_function(monomial) and sum(isinstance(kind, SiteRange) for kind in monomial.kinds) > 1


def _iterate_named_facts(name: str, goal: Goal, positions: list[local_facts.Position]) -> Iterable[Part]:
    """The instances of the inequality that `name`, a hint of the claim, stands for."""
    match name:
        case "jensen":
            return chain.from_iterable(map(local_facts.iterate_jensen_facts, positions))
        case "cauchy-schwarz" | "hoelder":
            return chain(
                local_facts.iterate_root_facts(positions), local_facts.iterate_square_facts(positions)
            )
        case "triangle" | "fenchel-young":
            return chain.from_iterable(map(local_facts.iterate_function_facts, positions))
        case "poincare" | "efron-stein":
            return lemma_facts.iterate_variance_facts(goal)
    return iterate_information_facts(goal)


class CombinationTactic:
    """Collects facts about one goal in rounds of rising cost, and seeks a combination after each."""

    def __init__(self, search: ProofSearch, goal: Goal) -> None:
        self._search, self._goal, self._samples = search, goal, get_samples(goal.context)
        self.space = LinearSpace(goal)
        search.count_steps(len(self.space.poly.terms) // TERMS_PER_STEP)
        if len(self.space.poly.terms) > MAX_ROWS:
            raise Unsupported(f"the goal has more than MAX_ROWS = {MAX_ROWS} terms")
        self.target = to_vector(self.space.poly)
        self._facts: list[tuple[Fact, Vector]] = []
        self._seen: set[frozenset[object]] = set()
        self._bounded_rows: set[Monomial] = {UNIT}
        self._related = Poly()  # the monomials of facts other than squares
        self._open_conditions: list[Expr] = []
        self._squares: list[SquareGenerator] = []
        self._solved_fact_count, self._allows_negative_rest = 0, False

    def iterate_direct_plans(self) -> Iterator[Certificate]:
        """From lemmas, hypotheses, signs, bounds, Jensen's inequality and completed squares."""
        goal = self._goal
        if self.target.keys() <= {CONSTANT}:
            yield plan_sum((self.target.get(CONSTANT, S.Zero), None))
            return
        positions = local_facts.list_positions(goal.expr, goal.context)
        hypotheses = ((h.expr, None) for h in goal.context.hypotheses if not is_elementary(h.expr))
        lemmas = [
            *lemma_facts.iterate_lemma_instances(goal),
            *lemma_facts.iterate_lemma_averages(goal, positions),
        ]
        self._add_parts(chain(hypotheses, lemmas), cost=0.1)
        for instance, _ in lemmas:
            self._add_parts(local_facts.iterate_absolute_value_facts(instance, goal.context), cost=0.2)
        instances = Tuple(*(instance for instance, _ in lemmas))
        self._add_parts(local_facts.iterate_triangle_facts(positions, instances), cost=0.2)
        for name in self._search.hints:
            self._add_parts(_iterate_named_facts(name, goal, positions), cost=0.2)
        yield from self._iterate_plans()
        self._add_parts(chain.from_iterable(map(local_facts.iterate_bounds, positions)), cost=0.5)
        self._add_row_bounds(self.space.poly)
        for poly in chain([self.space.poly], islice(self.space.iterate_partial_forms(), 1)):
            self._add_facts(SquareGenerator(self.space, poly, labels_all_sites=True).iterate_term_squares())
            yield from self._iterate_plans()
        self._add_function_facts(positions)
        if lemmas:  # a tighter bound than theirs would leave a harder rest
            yield from self._iterate_plans()
        self._add_parts(chain(lemma_facts.iterate_variance_facts(goal), iterate_information_facts(goal)))
        if any(map(_has_several_sums, chain(self.space.poly.terms, self._related.terms))):
            self._add_facts(filter(None, map(self.space.make_fact, iterate_interaction_facts(goal))))
        self._add_row_bounds(self._related)
        self._squares = [SquareGenerator(self.space, self.space.poly)]
        self._add_facts(self._squares[0].iterate_completed_squares())
        yield from self._iterate_plans()

    def iterate_square_plans(self) -> Iterator[Certificate]:
        """From squares that only a partial normal form shows, and from the squares of two terms."""
        for poly in self.space.iterate_partial_forms() if self._squares else ():
            if len(poly.terms) <= MAX_ROWS:
                self._squares.append(SquareGenerator(self.space, poly))
                self._add_facts(self._squares[-1].iterate_completed_squares())
                yield from self._iterate_plans()
        for squares in self._squares[:2]:
            self._add_facts(squares.iterate_pair_squares())
            yield from self._iterate_plans()

    def iterate_lower_bounds(self) -> Iterator[Expr]:
        """Elementary lower bounds on the goal, of either sign, from the facts of the direct plans."""
        self._allows_negative_rest = True
        for plan in self.iterate_direct_plans():
            yield Add(*(term for term in plan.arguments if is_elementary(term)))

    def iterate_further_plans(self) -> Iterator[Certificate]:
        """From facts about the terms that the first facts have brought in; then a split on a weight."""
        if self.target.keys() <= {CONSTANT}:
            return
        related, _ = self._related.split(lambda monomial: monomial not in self.space.poly.terms)
        for monomial in [*self.space.poly.terms, *related.terms][:MAX_ROWS]:
            if (expr := self.space.to_expression(monomial)) is not None:
                self._add_function_facts(local_facts.list_positions(expr, self._goal.context))
        squares = SquareGenerator(self.space, Poly(dict(list(related.terms.items())[: MAX_ROWS // 5])))
        self._add_facts(chain(squares.iterate_completed_squares(), squares.iterate_pair_squares()))
        self._add_row_bounds(self._related)
        yield from self._iterate_plans()
        yield from map(plan_cases, self._open_conditions[:1])

    def _add_function_facts(self, positions: list[local_facts.Position]) -> None:
        for position in positions:
            self._add_parts(
                local_facts.iterate_jensen_facts(position), cost=1.3 if position.part.is_Pow else 0.8
            )
            self._add_parts(local_facts.iterate_function_facts(position))
        self._add_parts(local_facts.iterate_square_facts(positions))
        self._add_parts(local_facts.iterate_root_facts(positions))
        self._add_parts(local_facts.iterate_summand_facts(positions, self._goal.expr))

    def _add_row_bounds(self, poly: Poly) -> None:
        new_rows = [monomial for monomial in poly.terms if monomial not in self._bounded_rows]
        for monomial in new_rows[:MAX_ROWS]:
            self._bounded_rows.add(monomial)
            if (expr := self.space.to_expression(monomial)) is not None:
                positions = local_facts.list_positions(expr, self._goal.context)
                self._add_parts(chain.from_iterable(map(local_facts.iterate_bounds, positions)))

    def _add_parts(self, parts: Iterable[Part], cost: float = 1) -> None:
        count = len(self._facts)
        self._add_facts(filter(None, (self.space.make_fact(part, cost) for part in parts)))
        for fact, _ in self._facts[count:]:
            self._related.terms |= dict.fromkeys(fact.poly.terms, ONE)

    def _add_facts(self, facts: Iterable[Fact]) -> None:
        with suppress(Unsupported):
            for count, fact in enumerate(facts):
                self._search.count_steps(
                    (count % FACTS_PER_STEP == 0) + len(fact.poly.terms) // TERMS_PER_STEP
                )
                key = get_polynomial_key(fact.poly)
                if key not in self._seen and (vector := to_vector(fact.poly)).keys() - {CONSTANT}:
                    self._seen.add(key)
                    self._facts.append((fact, vector))

    def _iterate_plans(self) -> Iterator[Certificate]:
        if self._solved_fact_count == len(self._seen):
            return
        self._solved_fact_count, sample_index = len(self._seen), find_typical_sample(self._goal.context)
        for _ in range(MAX_ATTEMPTS):
            selected = None if sample_index is None else self._select_facts(sample_index)
            vectors = [vector for _, vector in selected or ()]
            if selected is None or (weights := solve_exactly(vectors, self.target)) is None:
                return
            rest = compute_rest(vectors, weights, self.target)
            signed = weights if self._allows_negative_rest else [*weights, rest]
            if failing := [e for e in signed if is_elementary(e) and self._samples.get_sign(e) != 1]:
                factors = (base for base, _ in list_irreducible_factors(failing[0]))
                self._open_conditions += [
                    base for base in factors if not self._samples.get_sign(base) and failing[0] != rest
                ]
                following = int(np.argmax(self._samples.evaluate(failing[0]) < 0))
                sample_index = None if following == sample_index else following
            elif (terms := self._prove_terms(selected, weights)) is not None:
                terms += [(rest, None)] if rest != 0 else []
                for first in range(len(terms))[::-1] if self._goal.is_strict else [0]:
                    yield plan_sum(*terms[first : first + 1], *terms[:first], *terms[first + 1 :])
                if not selected:
                    return
                costliest = max((fact for fact, _ in selected), key=lambda fact: fact.cost)
                self._facts = [candidate for candidate in self._facts if candidate[0] is not costliest]

    def _prove_terms(self, selected: list[tuple[Fact, Vector]], weights: list[Expr]) -> list[Part] | None:
        """Each fact with its weight. A fact that has no proof is dropped from the candidates."""
        terms: list[Part] = []
        for (fact, _), weight in zip(selected, weights, strict=True):
            certificate = None
            with suppress(Unsupported):
                expr, plan = fact.build()
                certificate = self._search.prove(Goal(expr, False, self._goal.context), plan)
            if certificate is None:
                self._facts = [candidate for candidate in self._facts if candidate[0] is not fact]
                return None
            proof = plan if self._goal.is_strict else certificate
            terms.append(
                (expr, proof) if weight == 1 else (weight * expr, plan_product((weight, None), (expr, proof)))
            )
        return terms

    def _select_facts(self, sample_index: int) -> list[tuple[Fact, Vector]] | None:
        vectors, costs = [vector for _, vector in self._facts], [fact.cost for fact, _ in self._facts]
        selection = select_vectors(vectors, costs, self.target, self._samples, sample_index)
        if selection is None or not (selection[1] or self._allows_negative_rest):
            return None
        return [self._facts[index] for index in selection[0]]
