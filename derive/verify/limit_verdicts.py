"""The verdict on a limit or a bounded sequence, from its trend: never more than `evidence`."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from sympy import Expr, S

from derive.claims import Claim, Finding, Verdict
from derive.claims.limit_statements import StaysBounded, TendsTo
from derive.errors import Unsupported
from derive.verify import trends, tuning
from derive.verify.hypotheses import apply_domain_report
from derive.verify.sequences import LimitPath, MeasuredSequence


class _Decision(NamedTuple):
    verdict: Verdict
    reason: str


def judge_limit(statement: TendsTo, claim: Claim) -> Finding:
    return _judge_cases(statement, statement.limit, claim, partial(_decide_limit, statement.relation))


def judge_boundedness(statement: StaysBounded, claim: Claim) -> Finding:
    return _judge_cases(statement, S.Zero, claim, _decide_boundedness)


def _judge_cases(
    statement: TendsTo | StaysBounded,
    limit: Expr,
    claim: Claim,
    decide: Callable[[MeasuredSequence, float | None], _Decision],
) -> Finding:
    """The first refuted case, or else the first undecided one, or else the evidence of every case."""
    parts, approach, findings = statement.display(), statement.approach, []
    try:
        for case in approach.cases:
            path = LimitPath(statement.expr, limit, approach, claim.given, case)
            violation = path.find_domain_violation()
            for sequence in path.measure_sequences():
                verdict, reason = decide(sequence, float(approach.rate or 0) or None)
                finding = Finding(verdict, parts, reason, measurements=sequence.measurements)
                if verdict is Verdict.REFUTED:
                    return replace(finding, witness=sequence.measurements[-1])
                findings.append(apply_domain_report(finding, violation) if violation else finding)
    except Unsupported as error:
        findings.append(Finding(Verdict.UNDECIDED, parts, f"it cannot be computed: {error}"))
    if undecided := [finding for finding in findings if finding.verdict.fails]:
        return undecided[0]
    measurements = tuple(measurement for finding in findings for measurement in finding.measurements)
    reason = "; ".join(finding.reason for finding in findings)
    return Finding(Verdict.EVIDENCE, parts, reason, measurements=measurements)


def _decide_limit(relation: str, sequence: MeasuredSequence, rate: float | None) -> _Decision:
    points, limit, last = sequence.points, sequence.limit.value, sequence.points[-1]
    allowed_side = {"=": 0, "<=": -1, ">=": 1}[relation]  # of the limit, on which the values may end
    values, can_refute = _format_values(sequence), last.distance <= tuning.MAX_REFUTING_DISTANCE
    if direction := trends.detect_divergence(points):
        reason = f"{values} {'grow' if direction > 0 else 'fall'} without slowing"
        if direction == allowed_side or limit == direction * math.inf:
            return _Decision(Verdict.EVIDENCE, reason)
        return _Decision(Verdict.REFUTED if can_refute else Verdict.UNDECIDED, reason)
    if (forecast := trends.forecast_limit(points, rate)) is None:
        return _Decision(Verdict.UNDECIDED, f"{values} do not settle")
    radius, excess = forecast.radius + 2 * sequence.limit.error, forecast.center - limit
    trend = f"{values} lead to {forecast.center:.9g} ± {radius:.2g}"
    if excess * allowed_side > radius:
        return _Decision(Verdict.EVIDENCE, f"{trend}, which is {abs(excess):.2g} inside the bound")
    if abs(excess) <= radius:
        if radius > max(tuning.MAX_RELATIVE_RADIUS * max(abs(point.value) for point in points), 1e-12):
            return _Decision(
                Verdict.UNDECIDED, f"{trend}, which is too wide to tell {limit:.6g} from a wrong limit"
            )
        return _Decision(
            Verdict.EVIDENCE, f"{trend}, so a limit off by {radius + abs(excess):.2g} would have failed"
        )
    if can_refute and abs(excess) > 2 * radius and _has_converged_elsewhere(sequence, rate):
        reason = f"{trend}, not to {limit:.9g}"
        if trends.is_noisy([last]):
            reason += f", {abs(last.value - limit) / last.standard_error:.0f} standard errors from the last"
        return _Decision(Verdict.REFUTED, reason)
    return _Decision(Verdict.UNDECIDED, f"{trend}, not to {limit:.9g}, but have not settled")


def _has_converged_elsewhere(sequence: MeasuredSequence, rate: float | None) -> bool:
    """Whether the last value differs from the limit, and at the rate of its last step would for long.

    Noisy values cannot reveal their rate. If the statement gives their `rate`, half of it is relied on.
    """
    previous, last = sequence.points[-2:]
    deviation = abs(last.value - sequence.limit.value) - 2 * sequence.limit.error
    slope = abs(trends.compute_step(previous, last)) / math.log(previous.distance / last.distance)
    # A remainder of 1/log(n) moves by its own size over log(n) e-folds, which must not count as converged.
    remaining_change = slope * max(tuning.SETTLED_FACTOR, -2 * math.log(last.distance))
    if rate and trends.is_noisy(sequence.points):
        remaining_change = abs(last.value - previous.value) / (
            (previous.distance / last.distance) ** (rate / 2) - 1
        )
    if math.isinf(deviation):
        return remaining_change < abs(last.value)
    return deviation > last.compute_margin(tuning.DIFFERENCE_STANDARD_ERRORS) + remaining_change


def _decide_boundedness(sequence: MeasuredSequence, rate: float | None) -> _Decision:
    points, values = sequence.points, _format_values(sequence)
    if trends.detect_divergence(points) * points[-1].value > 0:
        can_refute = points[-1].distance <= tuning.MAX_REFUTING_DISTANCE
        return _Decision(
            Verdict.REFUTED if can_refute else Verdict.UNDECIDED, f"{values} grow without slowing"
        )
    power = trends.bound_growth_power(points)
    if trends.is_noisy(points):
        if power < tuning.MAX_BOUNDED_GROWTH:
            return _Decision(
                Verdict.EVIDENCE, f"{values} rule out growth by a power above {max(power, 0):.2g}"
            )
    elif power <= 0 and abs(points[-1].value) <= abs(points[-2].value):
        return _Decision(Verdict.EVIDENCE, f"{values} do not grow")
    elif forecast := trends.forecast_limit(points, rate):
        reason = f"{values} level off near {forecast.center:.3g}, as no power or logarithm does"
        return _Decision(Verdict.EVIDENCE, reason)
    return _Decision(Verdict.UNDECIDED, f"{values} neither level off nor clearly grow")


def _format_values(sequence: MeasuredSequence) -> str:
    return "the values " + ", ".join(f"{point.value:.4g}" for point in sequence.points[-3:])
