"""Inequalities of many models, random ones, and how their proofs read."""

from pathlib import Path

import pytest
from prover_hunt import run_seed
from verdict_helpers import get_finding

from derive import check
from derive.calculus.domain import analyze_domain
from derive.calculus.prover.strategy import prove_goal
from derive.claims import Chain
from derive.parser import parse_file
from derive.verify.goal_screening import is_goal_violated
from derive.verify.inequality_proofs import build_goal, build_prover_options

DIRECTORY = Path(__file__).parent / "inequalities"
CLAIMS = {
    f"{path.stem}/{c.id}": c for path in sorted(DIRECTORY.glob("*.derive")) for c in parse_file(path).claims
}
TRUE_NAMES = [
    name
    for name, claim in CLAIMS.items()
    if not claim.id.startswith(("wrong", "false", "true")) and isinstance(claim.statements[0], Chain)
]
# Judging every claim takes a minute, which tests/benchmarks/prover_examples.py does.
JUDGED_NAMES = ["spin-glass/guerra", "wigner/lower-bound", "wigner/wrong-any-atoms", "scalar/wrong-reversed"]
SCALAR = "param K, s\nsignal x ~ any(bound = K)\nnoise Z\nobserve Y = sqrt(s) X + Z\n"


@pytest.mark.parametrize("name", TRUE_NAMES[::4])
def test_true_inequality_has_a_checked_certificate(name):
    claim = CLAIMS[name]
    options = build_prover_options(claim, claim.lemmas)
    for link in (link for link in claim.statements[0].links if link.relation != "="):
        sizes = analyze_domain((link.left, link.right), claim.given).size_conditions
        assert prove_goal(build_goal(link, (*claim.given, *sizes), options), is_goal_violated) is not None


@pytest.mark.parametrize("name", JUDGED_NAMES)
def test_example_has_expected_verdict(name):
    assert check(CLAIMS[name]).verdict == ("refuted" if "wrong" in name else "proved")


def test_brute_force_contradicts_no_random_inequality_that_is_proved():
    outcomes = {run_seed(seed) for seed in range(12)}
    assert (True, True) not in outcomes
    assert {(True, False), (False, True)} <= outcomes


@pytest.mark.parametrize(
    ("statement", "justification"),
    [
        ("E[logZ] <= log(E[exp(logZ)])", "Jensen, for log"),
        ("<exp(x)> >= exp(<x>) by jensen", "Jensen, for exp"),
        ("E[X^2] >= 2 s E[X] - s^2", "squares are non-negative"),
        ("E[X^3]^2 <= E[X^2] E[X^4]", "Cauchy-Schwarz"),
    ],
)
def test_proof_names_its_argument(statement, justification):
    assert justification in [step.justification for step in get_finding(SCALAR, statement).proof]


def test_missing_proof_names_the_terms_of_unknown_sign():
    finding = get_finding("param a\n", "sin(a) + cos(a) <= 3/2 by numerics")
    assert finding.verdict == "evidence"
    assert "no known sign" in finding.hints[0]
