"""Checks a certificate against a goal, rule by rule, on top of the equality calculus."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import sympy
from sympy import Basic, Expr, S, Symbol

from derive.calculus.certificates import average_rules, function_rules, named_rules, order_rules
from derive.calculus.certificates.goals import (
    Certificate,
    CertificateError,
    Context,
    Goal,
    Inequality,
    InferenceRule,
    Lemma,
    require,
    to_inequalities,
)
from derive.calculus.certificates.terms import (
    get_domain_condition,
    is_capped_extremum,
    is_real_valued,
    iterate_partial_parts,
    list_presuppositions,
    list_size_conditions,
)
from derive.calculus.domain import analyze_domain
from derive.calculus.domain.extrema import has_extremum
from derive.calculus.ir.rational_functions import cancel_fraction
from derive.calculus.proofs import Proof
from derive.expressions import Copy, Entry, Index, Node, Overlap, find_instances, get_bounds

RULES: Mapping[str, InferenceRule] = frozendict({
    "sum": order_rules.add_terms,
    "product": order_rules.multiply_factors,
    "square": order_rules.square_term,
    "power": order_rules.raise_to_power,
    "cancel": order_rules.cancel_factor,
    "root": order_rules.compare_powers,
    "hypothesis": order_rules.use_hypothesis,
    "cases": order_rules.split_cases,
    "contradiction": order_rules.refute_hypothesis,
    "branch": order_rules.select_branch,
    "sign": order_rules.use_scalar_sign,
    "range": order_rules.use_range,
    "triangle": order_rules.use_triangle_inequality,
    "enclosure": order_rules.use_enclosure,
    "average": average_rules.average_body,
    "hoelder": average_rules.use_hoelder,
    "jensen": average_rules.use_jensen,
    "monotone": function_rules.use_monotonicity,
    "generalize": function_rules.generalize_terms,
    "lemma": function_rules.use_lemma,
    "attain": function_rules.attain_extremum,
    "extremum": function_rules.bound_extremum,
    "poincare": named_rules.use_poincare,
    "efron-stein": named_rules.use_efron_stein,
    "pinsker": named_rules.use_pinsker,
    "conditioning": named_rules.use_conditioning,
})  # fmt: skip

# Seeks a proof that an expression is 0, given pairs of free indices i < j. Only the proof is trusted.
type ZeroProver = Callable[[Expr, tuple[tuple[Index, Index], ...]], Proof | None]


class CheckedStep(NamedTuple):
    """One verified use of a rule. `equality` shows that its conclusion is the goal, unless algebra does."""

    certificate: Certificate
    goal: Goal
    conclusion: Expr
    equality: Proof | None
    premises: tuple[CheckedStep, ...]

    def iterate_steps(self) -> Iterator[CheckedStep]:
        yield self
        for premise in self.premises:
            yield from premise.iterate_steps()


def make_goal(
    larger: Expr, smaller: Expr, is_strict: bool, given: Iterable[Basic], lemmas: Sequence[Lemma]
) -> Goal:
    """larger >= smaller under the conditions `given`. The caller has shown that both sides are defined."""
    hypotheses, context = to_inequalities(given), Context(lemmas=tuple(lemmas))

    def declare_symbols(context: Context, symbols: set[Symbol]) -> Context:
        for symbol in sorted(symbols, key=str):
            ends = symbol.size if isinstance(symbol, Index) else sympy.Tuple(*get_bounds(symbol))
            context = declare_symbols(context, ends.free_symbols)
            context = context if symbol in context.symbols else context.declare(symbol)
        return context

    whole = sympy.Tuple(larger, smaller, *(hypothesis.expr for hypothesis in hypotheses))
    sizes = sympy.Tuple(
        *(size for source in find_instances(whole, Copy) for size in source.signal.shape),
        *(i.size for i in find_instances(whole, Index)),
    )
    context = declare_symbols(context, whole.free_symbols | sizes.free_symbols)
    context = context.assume(*hypotheses, *list_size_conditions(whole))
    # The caller accepts an infinite extremum under `Max` or `tanh`, so each is analysed again when used.
    parts = (part for side in (larger, smaller) for part in iterate_partial_parts(side))
    finite_parts = (part for part in parts if not has_extremum(part) or is_capped_extremum(part))
    context = context.mark_defined([*finite_parts, *list_presuppositions(whole)])
    return Goal(larger - smaller, is_strict, context)


def _require_defined(expr: Expr, context: Context) -> tuple[Context, list[Goal]]:
    """`context` with the parts of `expr` known to be defined, and the side conditions that this needs."""
    if not is_real_valued(expr):  # not `require`, whose message would be formatted at every step
        raise CertificateError(f"{expr} is not real")
    context.require_in_scope(expr)
    conditions, opaque_parts = [], []
    for part in iterate_partial_parts(expr):
        if part in context.defined:
            continue
        if not context.defined.issuperset(list_presuppositions(part)):
            raise CertificateError(f"{part} names a site or a prior that may not exist")
        if condition := get_domain_condition(part):
            conditions.append(Goal(*condition, context))
        elif not isinstance(part, Entry | Overlap):
            opaque_parts.append(part)
        context = context.mark_defined([part])
    if opaque_parts:
        scalars = (hypothesis for hypothesis in context.hypotheses if not hypothesis.expr.has(Node))
        given = [(sympy.Gt if is_strict else sympy.Ge)(gap, 0) for gap, is_strict in scalars]
        report = analyze_domain(tuple(opaque_parts), tuple(c for c in given if c is not sympy.true))
        require(report.is_defined, report.reason)
        conditions += [Goal(*condition, context) for condition in to_inequalities(report.size_conditions)]
    return context, conditions


def apply_rule(goal: Goal, certificate: Certificate) -> tuple[Expr, list[Goal]]:
    """The conclusion of the outermost rule of `certificate`, and its premises followed by side conditions."""
    inference = RULES[certificate.rule](goal, *certificate.arguments)
    require(inference.is_strict or not goal.is_strict, f"the rule {certificate.rule} is not strict")
    premises, conditions = [], []
    for operand in (*inference.operands, goal.replace_expr(inference.conclusion)):
        conditions += _require_defined(operand.expr, operand.context)[1]
    for premise in inference.premises:
        context, own_conditions = _require_defined(premise.expr, premise.context)
        premises.append(premise._replace(context=context))
        conditions += own_conditions
    return inference.conclusion, [*premises, *dict.fromkeys(conditions)]


def require_equal(goal: Goal, conclusion: Expr, prove_zero: ZeroProver) -> Proof | None:
    """The proof that `conclusion` is the expression of `goal`; None if they are one rational function."""
    difference = goal.expr - conclusion
    if difference == 0 or cancel_fraction(difference)[0] == 0:
        return None
    indices = [symbol for symbol in goal.context.symbols if isinstance(symbol, Index)]
    increasing = tuple(
        (i, j) for i in indices for j in indices if Inequality(j - i, True) in goal.context.hypotheses
    )
    proof = prove_zero(difference, increasing)
    if not isinstance(proof, Proof) or (proof.left, proof.right) != (difference, S.Zero):
        raise CertificateError("the conclusion is not the goal")
    require(set(proof.increasing) <= set(increasing), "the equality assumes an order of indices")
    return proof


def check_certificate(goal: Goal, certificate: Certificate | None, prove_zero: ZeroProver) -> CheckedStep:
    """The verified proof of `goal`. Any defect raises `Unsupported` or its subclass `CertificateError`."""
    if certificate is None or certificate.rule not in RULES:
        raise CertificateError("a premise has no certificate")
    conclusion, premises = apply_rule(goal, certificate)
    require(len(premises) == len(certificate.premises), f"{certificate.rule} has {len(premises)} premises")
    equality = require_equal(goal, conclusion, prove_zero)
    pairs = zip(premises, certificate.premises, strict=True)
    checked = tuple(check_certificate(*pair, prove_zero) for pair in pairs)
    return CheckedStep(certificate, goal, conclusion, equality, checked)
