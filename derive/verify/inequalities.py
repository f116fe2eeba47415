"""The verdict on an inequality that has no proof, from the result of the search for a counterexample."""

import mpmath

from derive.claims import Finding, Verdict
from derive.verify import tuning
from derive.verify.counterexample_search import Inequality, SearchResult
from derive.verify.differences import NumericDifference
from derive.verify.equality_points import find_equality_point
from derive.verify.witnesses import explain_undefined_instance, explain_unreached_kinks, find_witness


def judge_search_result(inequality: Inequality, result: SearchResult) -> Finding:
    """`checked` if nothing is free and the margin is confirmed; otherwise at best `evidence`."""
    link, comparator, sides = inequality.link, inequality.comparator, inequality.sides
    if result.witness:
        return Finding(Verdict.REFUTED, link, witness=result.witness)
    if inequality.is_strict and (witness := find_equality_point(comparator, sides, result.differences)):
        return Finding(Verdict.REFUTED, link, "the two sides are equal at this point", witness=witness)
    positive = [each for each in result.differences if each.slack > 0]
    ties = [each for each in result.differences if is_precise_tie(each)]
    reasons = [
        *result.inconclusive_reasons,
        explain_undefined_instance(comparator, sides, result.differences),
    ]
    if ties and inequality.is_strict:
        reasons.append(f"the sides of a strict inequality agree to {ties[0].digits} digits")
    if not positive and not ties:
        reasons.append("no instance could be computed well enough to compare the sides")
    if reason := next(filter(None, reasons), ""):
        return Finding(Verdict.UNDECIDED, link, reason)
    closest = min(ties + positive, key=lambda each: (each.instance.is_degenerate, each.slack))
    space = comparator.space
    if not (ties or space.sizes or space.parameters or space.priors or closest.program.is_random):
        return _judge_closed_comparison(inequality, closest)
    reason = f"no counterexample among {len(positive) + len(ties)} instances"
    if overflow_count := sum(not each.is_finite for each in result.differences):
        reason += f" (float64 gave no value on {overflow_count} more)"
    return _build_finding(
        inequality, closest, Verdict.EVIDENCE, reason, explain_unreached_kinks(positive + ties)
    )


def is_precise_tie(difference: NumericDifference) -> bool:
    return not difference.is_significant and difference.digits >= tuning.TIE_DIGITS


def _judge_closed_comparison(inequality: Inequality, difference: NumericDifference) -> Finding:
    """The margin needs what a witness needs, and an order of quadrature that resolves the integrand."""
    comparator, instance = inequality.comparator, difference.instance
    confirmed, reason = find_witness(comparator, inequality.sides, instance)
    if confirmed is None:
        if difference.has_certain_sign:
            return Finding(Verdict.UNDECIDED, inequality.link, reason or "the margin could not be confirmed")
        return _build_finding(
            inequality, difference, Verdict.EVIDENCE, "it holds for the extrema that a scan found"
        )
    if confirmed.value < 0:
        return Finding(Verdict.REFUTED, inequality.link, witness=inequality.describe_difference(confirmed))
    required_order = comparator.costs.choose_first_order(instance, 2)
    if not confirmed.program.is_exact and confirmed.method.order < required_order:
        reason = "it holds by quadrature, at an order too low to resolve every feature of the integrand"
        return _build_finding(inequality, confirmed, Verdict.EVIDENCE, reason)
    return _build_finding(
        inequality, confirmed, Verdict.CHECKED, "nothing is free, and two rules confirm the margin"
    )


def _build_finding(
    inequality: Inequality, closest: NumericDifference, verdict: Verdict, *reasons: str
) -> Finding:
    return Finding(
        verdict,
        inequality.link,
        "; ".join(filter(None, reasons)),
        slack=format_slack(closest),
        measurements=(inequality.describe_difference(closest),),
        needs_acceptance=verdict is Verdict.EVIDENCE,
    )


def format_slack(difference: NumericDifference) -> str:
    return str(mpmath.nstr(mpmath.mpf(difference.slack), 3))
