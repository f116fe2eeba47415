"""Errata that repeat one slip are counted once."""

from derive import Result, Verdict, claim, equal, erratum
from derive.output.report.slips import describe_slips


def test_errata_with_one_effect_are_one_slip():
    errata = [
        Result(erratum(claim(name, equal(1, 2)), equal(2, 2), effect=effect), Verdict.ERRATUM)
        for name, effect in [("a", "sign"), ("b", "sign"), ("c", "factor")]
    ]
    assert describe_slips(errata, None) == "Distinct slips among the 3 errata: 2 in the document."
    assert describe_slips(errata[1:], None) == ""
