"""`derive check --watch`."""

import json
import os
import subprocess
import sys
from contextlib import closing

import pytest

from derive import Result, Verdict
from derive.running import load_claim_files
from derive.running.scheduling import WorkerPool
from derive.running.watching import IncrementalJudge, InputWatcher

SOURCE = """signal x ~ rademacher
param s in (0, 1)
noise Z
observe Y = sqrt(s) X + Z
check overlap: E<x X> = E[<x>^2]
check variance: E[Z^2] = 1
"""


@pytest.fixture
def judge_path():
    """A function that judges a path incrementally, and returns the results and how many were not reused."""

    def judge(entry, extend_deadline):
        return Result(entry, Verdict.PROVED, reason=str(os.getpid()))

    with closing(WorkerPool(1, None)) as pool:
        incremental = IncrementalJudge(pool, judge)
        yield lambda path: (
            list(incremental.judge_files(load_claim_files(path), bool)),
            incremental.judged_count,
        )


@pytest.mark.parametrize(
    ("original", "replacement", "expected_ids"),
    [
        ("signal", "# a comment\nsignal", []),
        ("= 1\n", "= 2\n", ["variance"]),
        ("rademacher", "gaussian", ["overlap"]),
        ("(0, 1)", "(0, 2)", ["overlap"]),
        ("sqrt(s) X", "s X", ["overlap"]),
    ],
)
def test_only_changed_claims_are_judged_again(tmp_path, judge_path, original, replacement, expected_ids):
    path = tmp_path / "a.derive"
    path.write_text(SOURCE)
    before, _ = judge_path(path)
    path.write_text(SOURCE.replace(original, replacement))
    after, judged_count = judge_path(path)
    assert judged_count == len(expected_ids)
    assert [
        new.claim.id for old, new in zip(before, after, strict=True) if old.seconds != new.seconds
    ] == expected_ids
    assert [result.claim for result in after] == list(load_claim_files(path)[0].claims)
    assert len({result.reason for result in before + after}) == 1  # the worker persists


def test_change_to_imported_module_invalidates_python_claims(tmp_path, judge_path):
    (tmp_path / "model.py").write_text("value = 1")
    (tmp_path / "a.py").write_text("import derive, model\nclaims = [derive.claim('a', derive.equal(1, 1))]")
    assert [judge_path(tmp_path / "a.py")[1] for _ in range(2)] == [1, 0]
    (tmp_path / "model.py").write_text("value = 10")
    assert judge_path(tmp_path / "a.py")[1] == 1


def test_watcher_detects_new_inputs_and_dependencies_only(tmp_path):
    (tmp_path / "root/nested").mkdir(parents=True)
    watcher = InputWatcher([tmp_path / "root"])
    watcher.dependencies = frozenset([tmp_path / "included.tex"])
    for name, expected in ("root/report.html", False), ("root/nested/a.derive", True), ("included.tex", True):
        watcher.record_snapshot()
        (tmp_path / name).touch()
        assert watcher.has_changed() is expected


def test_watch_survives_invalid_and_replaced_file(tmp_path):
    def save_file(content):
        (tmp_path / "swap").write_text(content)
        (tmp_path / "swap").replace(tmp_path / "a.derive")

    save_file("check one: 1 + 1 = 2\ncheck two: 2 + 2 = 4")
    command = [sys.executable, "-m", "derive", "check", "a.derive", "--watch", "--json", "--jobs", "1"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        try:
            assert json.loads(process.stdout.readline())["holds"]
            save_file("check one: 1 +")
            assert "a.derive:1" in json.loads(process.stdout.readline())["error"]
            save_file("check one: 1 + 1 = 2\ncheck two: 2 + 2 = 5")
            record = json.loads(process.stdout.readline())
            assert (record["holds"], record["judged"]) == (False, 1)
        finally:
            process.kill()
