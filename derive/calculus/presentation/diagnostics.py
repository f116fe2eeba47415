"""Explanations of why the Nishimori identity does not apply to a model."""

from itertools import product

from sympy import Expr, Mul

from derive.calculus.ir.lowering import Lowering
from derive.calculus.ir.pointwise import simplify_pointwise
from derive.calculus.ir.polynomial import Poly, has_any_vertex
from derive.calculus.ir.rewriting import Rewrite, Rewriter, iterate_rewrites
from derive.calculus.ir.scalars import simplify_scalar
from derive.calculus.ir.vertices import Monomial
from derive.calculus.presentation.abbreviations import find_contained_multiple
from derive.calculus.presentation.to_expression import ExpressionBuilder
from derive.calculus.rules import registry
from derive.calculus.rules.bayes import attach_likelihoods, diagnose_optimality, exchange_planted_signal
from derive.calculus.search.strategies import NORMALIZING
from derive.errors import Unsupported
from derive.expressions import Call, Model, SiteSum, find_free_sources, find_instances
from derive.expressions.node import format_for_message


@Rewriter
def assume_nishimori(monomial: Monomial) -> Rewrite | None:
    """Apply Nishimori whether or not the model is Bayes-optimal.

    This is unsound. It is not a `Rule`, so the proof kernel rejects it.
    """
    return exchange_planted_signal(monomial, is_eligible=lambda diagnosis: bool(diagnosis.planted))


def is_bayes_optimal(model: Model) -> bool:
    """Return whether `model` is the posterior given the observations that its disorder defines."""
    return obstacle(model) is None


def obstacle(model: Model) -> str | None:
    """Return the reason why `model` is not a Bayes-optimal posterior, or None if it is one."""
    lowering = Lowering.of(model)
    measure = lowering.measure(model)
    if measure.head is None:
        mismatched = [s for s in model.signals if not s.is_planted or s.prior != s.assumed]
        return f"{mismatched[0]} is not drawn from the prior of a planted signal" if mismatched else None
    laws = [factor for source in model.observations for factor in lowering.likelihood(source).factors]
    disorder = measure.vertices[measure.head.spin_count :]
    likelihoods, parents = attach_likelihoods(measure.head, disorder, laws)
    diagnosis = diagnose_optimality(measure.head, likelihoods)
    if diagnosis.obstacle or not diagnosis.excess:
        return diagnosis.obstacle or None
    excess, corrections = diagnosis.excess.rename(parents | measure.head.map_slots(measure.vertices)), []
    spins = lowering.spins(model)
    for term in _list_hamiltonian_terms(model.hamiltonian):
        spin_part, _ = simplify_pointwise(lowering(term)).split(lambda part: has_any_vertex(part, spins))
        if (multiple := find_contained_multiple(excess, spin_part)) is not None:
            excess = (excess - spin_part * Poly.scalar(multiple)).reduce()
            corrected = _scale_term(term, 1 - multiple)
            replacement = format_for_message(corrected) if corrected != 0 else "absent"
            corrections.append(f"the term {format_for_message(term)} would have to be {replacement}")
    if excess:
        corrections.append(
            f"it lacks the term {format_for_message(ExpressionBuilder(model, lowering)(excess.scale(-1)))}"
        )
    return f"for the Hamiltonian to match its own noise, {' and '.join(corrections)}"


def _list_hamiltonian_terms(expr: Expr) -> list[Expr]:
    """Return the terms of `expr`, with products distributed over random sums."""
    if isinstance(expr, SiteSum):
        return [SiteSum(term, *expr.args[1:]) for term in _list_hamiltonian_terms(expr.body)]
    if isinstance(expr, Call) and not any(expr.orders) and find_free_sources(expr):
        arguments = dict(zip(expr.definition.variables, expr.arguments, strict=True))
        return _list_hamiltonian_terms(expr.definition.body.xreplace(arguments))
    if expr.is_Mul:
        choices = (
            _list_hamiltonian_terms(factor) if find_free_sources(factor) else [factor] for factor in expr.args
        )
        return [Mul(*choice) for choice in product(*choices)]
    return [part for term in expr.args for part in _list_hamiltonian_terms(term)] if expr.is_Add else [expr]


def _scale_term(term: Expr, factor: Expr) -> Expr:
    if factor != 0 and isinstance(term, SiteSum):
        return SiteSum(_scale_term(term.body, factor), *term.args[1:])
    return simplify_scalar(factor) * term


def explain_missing_nishimori(difference: Expr) -> list[str]:
    """Return the obstacles of the models in `difference`, if it would be zero by the Nishimori identity."""
    try:
        reasons = {
            model: reason for model in find_instances(difference, Model) if (reason := obstacle(model))
        }
        if not reasons:
            return []
        residual = _normalize_assuming_nishimori(difference)
    except Unsupported:
        return []
    # With no planted signal to exchange, the author may have dropped or added a replica.
    has_spins = any(not signal.is_planted for model in reasons for signal in model.signals)
    replica_counts = {sum(bool(head.spin_count) for head, _, _ in term.factors) for term in residual.terms}
    differs_by_replica = has_spins and len(residual.terms) == len(replica_counts - {0}) == 2
    return list(dict.fromkeys(reasons.values())) if not residual or differs_by_replica else []


def _normalize_assuming_nishimori(expr: Expr) -> Poly:
    rewriters = [assume_nishimori if rule is registry.NISHIMORI else rule.rewriter for rule in NORMALIZING]
    poly = Lowering.of(expr)(expr)
    for _, rewrite in iterate_rewrites(poly, rewriters):
        poly = rewrite.result
    return poly.reduce()
