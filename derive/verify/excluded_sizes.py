"""The small sizes that a proof leaves out. A claim that is defined and false at one of them is refuted."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from sympy import Basic, S, Symbol, Tuple

from derive.calculus.domain import analyze_domain
from derive.claims import Finding, Link, Measurement, Verdict
from derive.errors import DeriveError
from derive.expressions import find_instances
from derive.verify.comparator import NumericComparator
from derive.verify.counterexample_search import Inequality, run_short_search

MAX_SIZE_COUNT = 6  # tried at each end of the excluded range


def refute_at_excluded_sizes(
    link: Link, given: Sequence[Basic], size_conditions: Iterable[Basic]
) -> Finding | None:
    """A witness against `link` at a size that one of `size_conditions`, such as n >= 8, excludes."""
    for condition in size_conditions:
        size, excluded = condition.gts, range(1, int(condition.lts))
        for value in dict.fromkeys([*excluded[:MAX_SIZE_COUNT], *excluded[-MAX_SIZE_COUNT:]]):
            with suppress(DeriveError):
                at_value = (*given, size >= value, size <= value)
                if _is_defined_at(link, given, size, value) and (witness := _find_witness(link, at_value)):
                    return Finding(
                        Verdict.REFUTED, link, f"it holds for {condition}, but not below", witness=witness
                    )
    return None


def _is_defined_at(link: Link, given: Sequence[Basic], size: Symbol, value: int) -> bool:
    """The evaluator cannot tell: it takes an empty sum for 0, even over a divisor that vanishes."""
    sides = Tuple(link.left, link.right).xreplace({size: S(value)})
    conditions = tuple(c for condition in given if (c := condition.xreplace({size: S(value)})) is not S.true)
    if S.false in conditions or find_instances(sides, (type(S.NaN), type(S.ComplexInfinity))):
        return False
    report = analyze_domain(tuple(sides), conditions)
    return report.is_defined and not report.size_conditions


def _find_witness(link: Link, given: Sequence[Basic]) -> Measurement | None:
    comparator = NumericComparator([link.left, link.right], [c for c in given if c is not S.true])
    relations = ("<=", ">=") if link.relation == "=" else (link.relation,)
    results = (run_short_search(Inequality(link._replace(relation=each), comparator)) for each in relations)
    return next((result.witness for result in results if result.witness), None)
