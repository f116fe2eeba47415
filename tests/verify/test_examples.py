"""The example files. The first word of a claim's name gives its expected verdict; by default, `proved`."""

from pathlib import Path

import pytest

from derive import check
from derive.parser import parse_file

TESTS = Path(__file__).parent
DIRECTORIES = TESTS.parents[1] / "docs/examples", TESTS / "soundness", TESTS / "models"
FILES = sorted(path for directory in DIRECTORIES for path in directory.rglob("*.derive"))
CLAIMS = {f"{path.parent.name}/{path.stem}/{c.id}": c for path in FILES for c in parse_file(path).claims}
EXPECTED_VERDICTS = {
    "wrong": {"refuted"},
    "false": {"refuted", "undecided", "evidence"},
    "true": {"proved", "checked", "evidence", "undecided"},
    "holds": {"proved", "checked"},
}


@pytest.mark.parametrize("name", CLAIMS)
def test_example_has_expected_verdict(name):
    claim = CLAIMS[name]
    prefix, result = claim.id.split("-")[0], check(claim)
    if claim.accepts_evidence:
        assert result.passed, result.reason
    else:
        assert result.verdict in EXPECTED_VERDICTS.get(prefix, {"proved"}), result.reason
        assert result.passed == result.verdict.is_verified
    if result.verdict == "proved" and result.digits is not None:
        assert result.digits >= 20
    if prefix == "wrong" and getattr(result.broken.parts, "relation", "") not in ("<", ">"):
        assert result.broken.witness.left != result.broken.witness.right
