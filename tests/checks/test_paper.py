"""The suite of the paper: each claim is a test, and the suite is compared with the list of statements."""

import csv
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from sympy import Rational

from derive.formulas.symbols import P_0, P_U, gamma
from derive.priors import gaussian
from derive.running import load
from derive.suite import read_manifest
from derive.verify import mutate
from derive.verify.limit_verdicts import judge_limit

CLAIMS = {claim.id: claim for claim in load()}
with (Path(__file__).parent / "statements.tsv").open() as file:  # ids and kinds, model-labelled
    KINDS = {row["id"]: row["kind"] for row in csv.DictReader(file, delimiter="\t")}
CORE_STEP_IDS = ["eq-1.3.1", "ex-1.3.1", "ex-1.3.2/derivative-chain", "lem-A.3/ibp", "eq-A.3",
                 "eq-3.3.3", "lem-4.3.1", "cor-4.2.1/qu-from-qv"]  # fmt: skip


@pytest.fixture(scope="module")
def results_by_id(paper_results):
    return {name: result for result in paper_results for name in result.claim.ids}


@pytest.mark.parametrize("name", CLAIMS)
def test_claim_passes(name, judged):
    result = judged(CLAIMS[name])
    assert result.passed, result.reason


def test_every_statement_has_exactly_one_claim():
    counts = Counter(name for claim in load() for name in claim.ids)
    assert set(KINDS) <= set(counts)
    assert max(counts.values()) == 1
    defined = {name for claim in load() if claim.kind == "definition" for name in claim.ids}
    assert {KINDS.get(name, "definition") for name in defined} == {"definition"}


def test_core_steps_are_proved(results_by_id):
    assert {name: results_by_id[name].verdict for name in CORE_STEP_IDS} == dict.fromkeys(
        CORE_STEP_IDS, "proved"
    )
    assert (
        results_by_id["prop-2.2.1/mean-u"].verdict,
        results_by_id["prop-2.2.1/mean-u"].effective_verdict,
    ) == (
        "erratum",
        "proved",
    )


def test_coverage_meets_minimum_counts(results_by_id):
    equalities = [results_by_id[name] for name, kind in KINDS.items() if kind in ("identity", "derivative")]
    inequalities = [results_by_id[name] for name, kind in KINDS.items() if kind == "inequality"]
    assert (
        sum(result.effective_verdict.is_verified and (result.digits or 0) >= 20 for result in equalities)
        >= 120
    )
    assert sum(result.effective_verdict == "proved" for result in equalities) >= 125
    assert sum(result.passed and result.verdict != "untested" for result in inequalities) == len(inequalities)
    assert sum(result.verdict == "untested" for result in results_by_id.values()) <= 10


def test_manifest_and_errata_page_describe_every_erratum():
    root = Path(__file__).parents[2]
    occurrences = [each for slip in read_manifest(root / "checks").slips for each in slip.occurrences]
    assert {each.id for each in occurrences} == {name for name, c in CLAIMS.items() if c.kind == "erratum"}
    assert all(each.location and each.printed != each.corrected for each in occurrences)
    page = " ".join((root / "docs/errata.md").read_text(encoding="utf-8").split())
    assert re.findall(r"\*\* \((\S+)\)\. ", page) == [each.id for each in occurrences]


def test_main_theorems_rest_on_their_proofs():
    expected = {
        "thm-3.1.1": {"prop-3.3.1", "prop-3.3.2", "lem-3.3.1", "lem-3.3.2"},
        "thm-4.1.1": {"prop-4.3.3", "prop-4.3.4"},
        "cor-4.2.1": {"thm-4.1.2", "thm-4.1.1", "prop-4.4.1", "lem-4.4.2", "lem-4.4.3"},
    }
    for name, lemmas in expected.items():
        assert lemmas <= {lemma.id for lemma in CLAIMS[name].list_dependencies()}


@pytest.mark.parametrize("name", ["thm-3.1.1", "thm-4.1.1", "thm-4.1.2", "cor-4.2.1", "prop-4.4.1"])
def test_main_limit_is_refuted_if_five_percent_off(name):
    statement = CLAIMS[name].statements[0]
    for factor in (Rational(95, 100), Rational(105, 100)):
        wrong = replace(statement, limit=factor * statement.limit)
        assert judge_limit(wrong, CLAIMS[name]).verdict == "refuted"


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("thm-3.1.1", P_0, gaussian), ("thm-4.1.1", P_U, gaussian), ("prop-4.4.1", gamma, gamma / 2)],
)
def test_limit_of_another_model_is_refuted(name, old, new):
    [statement] = CLAIMS[name].statements
    wrong = replace(statement, limit=statement.limit.xreplace({old: new}))
    assert judge_limit(wrong, CLAIMS[name]).verdict == "refuted"


@pytest.mark.parametrize("name", CORE_STEP_IDS)
def test_core_steps_catch_their_mutants(name):
    mutants = mutate(next(claim for claim in CLAIMS.values() if name in claim.ids))
    assert mutants.caught == mutants.tried > 0
