"""A claim is proved only if all that it rests on is."""

import json
import subprocess
import sys

import pytest

from derive import check, parse
from derive.verify.inequality_proofs import build_prover_options

SOURCE = """param a
check square: a^2 + 1 >= 2 a
check doubled: 2 a^2 + 2 >= 4 a by square
check tripled: 3 a^2 + 3 >= 6 a by doubled
check refuted: a^2 >= a
check on-refuted: a^2 + 1 >= a by refuted
check indirect: a^2 + 2 >= a by on-refuted
check accepted: sin(a) + cos(a) <= 3/2 by numerics
check unaccepted: sin(a) + cos(a) <= 3/2
check on-accepted: a + 1 >= 0 by accepted
check on-unaccepted: a + 1 >= 0 by unaccepted
check conditional: a^2 <= a given a <= 1
check unconditional: a^2 <= a by conditional
"""
CLAIMS = {claim.id: claim for claim in parse(SOURCE).claims}


@pytest.mark.parametrize(
    ("name", "verdict", "passed"),
    [
        ("tripled", "proved", True),
        ("on-refuted", "undecided", False),
        ("indirect", "undecided", False),
        ("on-accepted", "evidence", False),
        ("on-unaccepted", "undecided", False),
        ("unconditional", "refuted", False),
    ],
)
def test_verdict_follows_the_lemmas(name, verdict, passed):
    result = check(CLAIMS[name])
    assert (result.verdict, result.passed) == (verdict, passed), result.reason


def test_lemma_keeps_the_range_of_a_symbol_that_cancels():
    [lemma] = parse("param b\nparam a in (1, b)\ncheck a + b >= a + 1").claims
    [instance] = build_prover_options(lemma, [lemma]).lemmas
    assert len(instance.conditions) == 2


def test_only_judges_the_lemmas_of_the_selected_claim(tmp_path):
    (path := tmp_path / "lemmas.derive").write_text(SOURCE, encoding="utf-8")
    command = [sys.executable, "-m", "derive", "check", path, "--only", "indirect", "--json", "--jobs", "1"]
    completed = subprocess.run(command, capture_output=True, text=True)
    verdicts = {claim["id"]: claim["verdict"] for claim in json.loads(completed.stdout)["claims"]}
    assert (completed.returncode, verdicts["indirect"]) == (1, "undecided")
