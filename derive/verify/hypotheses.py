"""The domain on which a finding holds, and the hypotheses that it lists."""

from collections.abc import Iterable
from dataclasses import replace

from derive.calculus.domain import DomainReport
from derive.claims import Finding, Verdict
from derive.verify.instance_space import InstanceSpace


def list_hypotheses(space: InstanceSpace, assumptions: Iterable[str]) -> tuple[str, ...]:
    """What a proof on `space` assumes. `assumptions` are those of its rules."""
    hypotheses = [
        f"{prior} is any {'law of the vector' if prior.is_correlated else 'prior'} of bounded support"
        for prior in space.priors
    ]
    hypotheses += [f"{n} >= {size}" for n, size in space.min_sizes.items() if size > 1]
    hypotheses += [f"{function} is smooth" for function in space.functions]
    return tuple(dict.fromkeys([*hypotheses, *map(str, space.given), *assumptions]))


def apply_domain_report(finding: Finding, report: DomainReport) -> Finding:
    """A finding passes only if its sides are finite and real on the whole domain, less some small sizes."""
    if report.is_defined:
        if finding.verdict.fails:
            return finding
        return replace(finding, hypotheses=tuple(dict.fromkeys([*finding.hypotheses, *report.hypotheses])))
    if finding.verdict is Verdict.REFUTED:
        return replace(finding, hints=(*finding.hints, f"Also, {report.reason}."))
    return Finding(
        Verdict.UNDECIDED, finding.parts, report.reason, residual=finding.residual, traces=finding.traces
    )
