"""The short form of a derivation: one chain from the left side to the right, with one line for each rule.

Each side is reduced until the two agree, and the steps of the right side are then read backwards.
Identities that hold for each value of the random variables get no line of their own: each line is written
in its shortest form under them.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby

import sympy
from sympy import Add, Expr, Symbol, Tuple

from derive.calculus.ir import scalars
from derive.calculus.ir.derivatives import PendingDerivative, substitute_parameter
from derive.calculus.ir.lowering import Lowering
from derive.calculus.ir.pointwise import simplify_pointwise
from derive.calculus.ir.polynomial import Poly
from derive.calculus.ir.templates import collect_symbols
from derive.calculus.ir.vertices import ORDERED, Monomial
from derive.calculus.presentation.abbreviations import list_named_quantities, present_polynomial
from derive.calculus.presentation.free_energy_derivative import differentiate_free_energy
from derive.calculus.presentation.gathering import gather_averages
from derive.calculus.presentation.ordered_sums import restore_ordered_sums
from derive.calculus.presentation.paths import (
    MAX_COMPARED_TERMS,
    POINTWISE_RULES,
    Edge,
    IndexPairs,
    count_terms,
    find_meeting,
    list_edges,
)
from derive.calculus.presentation.step_labels import (
    DERIVATIVE_RULE_NAMES,
    RuleUse,
    build_step,
    describe_support,
)
from derive.calculus.presentation.traces import has_auxiliary_noise
from derive.calculus.proofs import Reduction, reduce_expression, reduce_polynomial
from derive.calculus.rules import registry
from derive.calculus.rules.rule_types import LoweringRule
from derive.calculus.search.strategies import NORMALIZING
from derive.claims import Step, Trace
from derive.errors import Unsupported
from derive.expressions import Definition, Model, SiteSum, find_free_sources, find_instances

MAX_RULE_LINES = 8  # a longer chain has one line for each order of a derivative
MAX_LINE_TERMS = 10  # of an intermediate line; a longer one is merged with the next step
MAX_LINE_NODES = 400  # of the tree of an intermediate line, whose few terms may each be long
MAX_CONVERTED_TERMS = 40  # of a polynomial that is converted to a line; abbreviations may shorten it


class ChainBuilder:
    """Builds chains between the expressions in `sides`, in their names and those of `abbreviations`."""

    def __init__(self, sides: Sequence[Expr], lowering: Lowering, abbreviations: Iterable[Expr]) -> None:
        self._source, self._lowering = Tuple(*sides), lowering
        self._abbreviations = list(dict.fromkeys([*abbreviations, *list_named_quantities(self._source)]))

    def connect_sides(
        self, left: Reduction, right: Reduction, closing_rules: Sequence[str], increasing: IndexPairs = ()
    ) -> Trace:
        """The chain from `left.source` to `right.source`.

        `closing_rules` equate their normal forms, given i < j for each pair in `increasing`.
        """
        if chain_rule := self._connect_by_chain_rule(left, right):
            return chain_rule
        left_path, right_path = (list_edges(side, self._lowering, increasing) for side in (left, right))
        if meeting := find_meeting(left_path, right_path):
            left_path, right_path = left_path[: meeting[0] + 1], right_path[: meeting[1] + 1]
        else:
            closing_uses = tuple(map(RuleUse, closing_rules or [registry.ALGEBRA.name]))
            left_path.append(Edge(closing_uses, right_path[-1].poly))
        backwards = [
            Edge(right_path[index].uses, right_path[index - 1].poly, is_reversed=True)
            for index in range(len(right_path) - 1, 0, -1)
        ]
        rules = dict.fromkeys(left.rules + right.rules)
        closed_form_uses = [RuleUse(rule.name) for rule in rules if isinstance(rule, LoweringRule)]
        return self._build_trace(left.source, [*left_path[1:], *backwards], right.source, closed_form_uses)

    def connect_result(self, reduction: Reduction, result: Expr) -> Trace:
        """The chain from `reduction.source` to `result`, which is its normal form in any notation."""
        return self.connect_sides(reduction, reduce_expression(result, NORMALIZING, self._lowering), ())

    def reduce_side(self, reduction: Reduction) -> Trace:
        """The chain from `reduction.source` to its normal form; empty if that takes only algebra."""
        if len(list_edges(reduction, self._lowering)) == 1 or len(reduction.poly.terms) > MAX_CONVERTED_TERMS:
            return Trace(reduction.source, ())
        names = [name for name in self._abbreviations if name != reduction.source]
        result = present_polynomial(reduction.poly, reduction.source, names)
        return self.connect_result(reduction, result)

    def _connect_by_chain_rule(self, left: Reduction, right: Reduction) -> Trace | None:
        """One step, if both sides are derivatives that differentiation alone shows to be equal."""
        if not all(registry.DIFFERENTIATE in side.rules for side in (left, right)):
            return None
        if any(count_terms(step.poly) > MAX_CONVERTED_TERMS for step in left.steps + right.steps):
            return None
        with suppress(Unsupported):
            first, second = (
                reduce_expression(side.source, [registry.DIFFERENTIATE], self._lowering)
                for side in (left, right)
            )
            if not simplify_pointwise(first.poly - second.poly):
                uses = [RuleUse(step.rule.name, step.detail) for step in first.steps[:1]]
                return Trace(left.source, (build_step(uses, left.source, right.source),))
        return None

    def _build_trace(
        self, start: Expr, edges: Sequence[Edge], end: Expr, closed_form_uses: Sequence[RuleUse]
    ) -> Trace:
        """One step for each run of `edges` with the same rule. `closed_form_uses` join the first step."""
        runs = [list(run) for _, run in groupby(edges, lambda edge: edge.rule_name)]
        steps: list[Step] = []
        uses = list(closed_form_uses)
        previous = start
        for index, run in enumerate(runs):
            uses += (use for edge in run for use in edge.uses)
            if run is runs[-1]:
                if not self._is_rearranged(run[-1].poly, end):
                    break
            elif len(runs) > MAX_RULE_LINES and not _is_between_derivatives(run[-1], runs[index + 1][0]):
                continue
            line = self._present_derivative(start, run[-1].poly) if run is runs[0] else None
            line = self._present_line(run[-1].poly) if line is None else line
            if line == previous:
                uses = [] if steps else list(closed_form_uses)
            elif line is not None and line != end:
                steps.append(self._build_step(uses, previous, line))
                uses, previous = [], line
        if previous != end:
            steps.append(self._build_step(uses or self._list_pointwise_uses(previous, end), previous, end))
        return Trace(start, tuple(steps))

    def _build_step(self, uses: Sequence[RuleUse], previous: Expr, result: Expr) -> Step:
        """The identity for the values of an entry joins the detail, so that the label keeps its variables."""
        uses = [use for use in uses if use.name != registry.ALGEBRA.name] or uses
        other_uses = [use for use in uses if use.name != registry.FINITE_SUPPORT.name]
        if len(other_uses) == len(uses):
            return build_step(uses, previous, result)
        step = build_step(other_uses or [RuleUse(registry.ALGEBRA.name)], previous, result)
        return replace(step, detail="; ".join(filter(None, [step.detail, describe_support(self._source)])))

    def _list_pointwise_uses(self, previous: Expr, result: Expr) -> list[RuleUse]:
        difference = (self._lowering(previous) - self._lowering(result)).reduce()
        names = reduce_polynomial(difference, POINTWISE_RULES).rule_names
        sums = find_instances(Tuple(previous, result), SiteSum)
        indices = max((node.indices for node in sums), key=len, default=())
        symmetry = RuleUse("symmetry", ", ".join(index.name for index in indices))
        uses = [symmetry if name == registry.ORDERED_SUMS.name else RuleUse(name) for name in names]
        return uses or [RuleUse(registry.ALGEBRA.name)]

    def _is_rearranged(self, poly: Poly, end: Expr) -> bool:
        """Whether `end` differs from `poly` by enough algebra to need a step of its own."""
        if count_terms(poly) > MAX_LINE_TERMS:
            return False
        if _has_shifted_product(end) and not _has_shifted_product(self._source[0]):
            return True
        return _has_ordered_sum(self._shorten(poly)) and not _has_ordered_sum(self._lowering(end))

    def _shorten(self, poly: Poly) -> Poly:
        return restore_ordered_sums(simplify_pointwise(_substitute_points(poly)), self._source)

    def _present_derivative(self, start: Expr, poly: Poly) -> Expr | None:
        """`poly` as c E<dH/dt>, if it is that derivative of the free energy in `start`."""
        line = differentiate_free_energy(start)
        return None if line is None or simplify_pointwise(self._lowering(line) - poly) else line

    def _present_line(self, poly: Poly) -> Expr | None:
        """`poly` in its shortest form; None if that has over MAX_LINE_TERMS terms, or no notation."""
        if (
            count_terms(poly) > MAX_COMPARED_TERMS
            or count_terms(poly := self._shorten(poly)) > MAX_CONVERTED_TERMS
        ):
            return None
        try:
            line = self._present_polynomial(poly)
        except Unsupported:
            return None
        is_too_long = _count_printed_terms(line) > MAX_LINE_TERMS or _count_nodes(line) > MAX_LINE_NODES
        derived_models = set(find_instances(line, Model)) - set(find_instances(self._source, Model))
        has_unnamed_model = any(not model.label and model.hamiltonian != 0 for model in derived_models)
        if is_too_long or has_unnamed_model or has_auxiliary_noise(line, self._source):
            return None
        return gather_averages(line)

    def _present_polynomial(self, poly: Poly) -> Expr:
        rest, derivatives = Poly(), []
        for monomial, weight in poly.terms.items():
            match monomial.factors:
                case [(PendingDerivative() as head, (), 1)]:
                    coefficient = scalars.factor_scalar(scalars.to_expression(weight))
                    derivatives.append(coefficient * self._present_pending_derivative(head))
                case _:
                    rest.add_term(monomial, weight)
        return Add(*derivatives, present_polynomial(rest, self._source, self._abbreviations, rules=()))

    def _present_pending_derivative(self, head: PendingDerivative) -> Expr:
        """The engine primes the variable of a definition. It is unprimed where that is unambiguous."""
        (variable, order, point), body = head.label, self._shorten(head.args[0])
        visible_symbols = collect_symbols(body) | point.free_symbols
        for stated in find_instances(self._source, Symbol):
            if stated.name == variable.name.rstrip("'") and stated not in visible_symbols:
                with suppress(Unsupported):
                    body, variable = substitute_parameter(body, variable, stated), stated
                break
        return Definition("", [variable], self._present_polynomial(body)).derivative(order)(point)


def _is_between_derivatives(before: Edge, after: Edge) -> bool:
    """Whether the line between two edges is one that the engine went on to differentiate."""
    edge = before if before.is_reversed else after
    return edge.rule_name in DERIVATIVE_RULE_NAMES and edge.is_reversed == before.is_reversed


def _substitute_points(poly: Poly) -> Poly:
    """`poly` with each finished derivative evaluated at its point, unless a term is singular there."""

    def substitute(monomial: Monomial) -> Poly:
        match monomial.factors:
            case [(PendingDerivative() as head, (), 1)] if head.label.order == 0:
                with suppress(Unsupported):
                    return substitute_parameter(head.args[0], head.label.variable, head.label.point)
        return Poly({monomial: scalars.ONE})

    return poly.map_terms(substitute)


def _count_printed_terms(expr: Expr) -> int:
    """The terms of the sum `expr`, with those under its derivatives."""
    definitions = (d for d in find_instances(expr, Definition) if not d.name)
    return len(Add.make_args(expr)) + sum(len(Add.make_args(d.body)) - 1 for d in definitions)


def _count_nodes(expr: Expr) -> int:
    return sum(1 for _ in sympy.preorder_traversal(expr))


def _has_ordered_sum(poly: Poly) -> bool:
    return any(head == ORDERED for head, _, _ in poly.factors)


def _has_shifted_product(expr: Expr) -> bool:
    """Whether `expr` has a product like (R - q)^2, whose factors are random quantities plus constants."""
    products = (sympy.Mul.make_args(part) for part in find_instances(expr, sympy.Pow | sympy.Mul))
    power_lists = ([factor.as_base_exp() for factor in factors] for factors in products)
    return any(
        sum(power for base, power in powers if power.is_Integer and _is_shifted(base)) > 1
        for powers in power_lists
    )


def _is_shifted(expr: Expr) -> bool:
    return bool(expr.is_Add) and len({bool(find_free_sources(term)) for term in expr.args}) == 2
