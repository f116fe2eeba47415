"""`run`, with judges that fail on purpose. No assertion depends on how fast the machine is."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info

from derive import InputError, Result, Verdict, claim, equal, erratum
from derive.running import memory, run, worker
from derive.running.lemmas import group_by_lemmas
from derive.running.scheduling import WorkStealingQueue
from derive.running.start_method import choose_start_method

LONG_TIMEOUT = 500  # seconds; only a hang reaches it
MEMORY_LIMIT = 7 * 10**7


def make_claims(*ids):
    return [claim(claim_id, equal(1, 1)) for claim_id in ids]


def make_judge():
    """A local function, which cloudpickle serializes by value: a worker cannot import this test module."""
    cache = []

    def judge(entry, extend_deadline):
        match entry.id:
            case "hangs":
                time.sleep(2 * LONG_TIMEOUT)
            case "times-out":
                extend_deadline(1e-4)
                time.sleep(2 * LONG_TIMEOUT)
            case "raises":
                raise ZeroDivisionError("oops")
            case "raises-system-exit":
                sys.exit(0)
            case "exits":
                os._exit(0)
            case "is-killed":
                os.kill(os.getpid(), signal.SIGKILL)
            case "fails-to-allocate":
                bytearray(2**60)
            case "exceeds-memory":
                cache.append(b"x" * 10**8)
                time.sleep(2 * LONG_TIMEOUT)
            case "caches":
                cache.append(b"x" * (4 * 10**7))
            case "recurses":
                judge(entry, extend_deadline)
        return Result(entry, Verdict.PROVED, reason=str(os.getpid()))

    return judge


@pytest.mark.parametrize(
    ("claim_id", "reason"),
    [
        ("times-out", "timed out after 0.05 s"),
        ("raises", "ZeroDivisionError: oops"),
        ("raises-system-exit", "SystemExit"),
        ("exits", "died (exit status 0)"),
        ("is-killed", "perhaps out of memory"),
        ("fails-to-allocate", "out of memory"),
        ("exceeds-memory", "out of memory: it passed its worker's 0.07 GB"),
        ("recurses", "nested too deeply"),
    ],
)
def test_failure_leaves_one_claim_undecided(claim_id, reason, monkeypatch):
    monkeypatch.setattr(memory, "MAX_WORKER_BYTES", MEMORY_LIMIT)
    results = list(
        run(make_claims("before", claim_id, "after"), jobs=1, timeout=LONG_TIMEOUT, judge=make_judge())
    )
    assert [result.verdict for result in results] == ["proved", "undecided", "proved"]
    assert reason in results[1].reason
    assert not multiprocessing.active_children()


def test_timeout_applies_without_deadline_request():
    [result] = run(make_claims("hangs"), timeout=0.05, judge=make_judge())
    assert result.reason == "timed out after 0.05 s"


def test_worker_restarts_when_caches_fill_half_its_memory(monkeypatch):
    monkeypatch.setattr(memory, "MAX_WORKER_BYTES", MEMORY_LIMIT)
    results = list(run(make_claims("caches", "caches", "caches"), jobs=1, judge=make_judge()))
    assert [result.verdict for result in results] == ["proved"] * 3
    assert len({result.reason for result in results}) == 3


def test_judge_can_extend_deadline(monkeypatch, tmp_path):
    marker, clock_reads = tmp_path / "extended", []

    def judge(entry, extend_deadline):
        extend_deadline(1e9)
        marker.touch()
        while marker.exists():
            time.sleep(0.01)
        return Result(entry, Verdict.PROVED)

    def read_clock():
        """Advances by ten timeouts on each read after the extension, and releases the judge after five."""
        if marker.exists():
            clock_reads.append(None)
            if len(clock_reads) == 5:
                marker.unlink()
        return 10.0 * len(clock_reads)

    monkeypatch.setattr(worker, "monotonic", read_clock)
    [result] = run(make_claims("a"), timeout=1, judge=judge)
    assert (result.verdict, len(clock_reads)) == ("proved", 5)


def test_results_keep_order_and_refer_to_original_claims():
    claims, finished = make_claims(*"abcdefg"), []
    results = list(run(claims, jobs=2, timeout=None, judge=make_judge(), on_finish=finished.append))
    assert all(result.claim is entry for result, entry in zip(results, claims, strict=True))
    assert len(finished) == len(claims)
    assert len({result.reason for result in results}) == 2


def test_corrected_result_refers_to_original_correction():
    entry = erratum(claim("typo", equal(1, 2)), equal(2, 2), effect="none")

    def judge(entry, extend_deadline):
        return Result(entry, Verdict.ERRATUM, corrected=Result(entry.corrected, Verdict.PROVED))

    [result] = run([entry], judge=judge)
    assert result.corrected.claim is entry.corrected


def test_claim_runs_on_worker_of_its_lemma():
    first, second = make_claims("first", "second")
    users = [claim(f"uses-{lemma.id}", equal(1, 1), by=lemma) for lemma in (first, second)]
    claims = [replace(first, place="a.py"), second, *users]
    assert group_by_lemmas(claims, max_size=2) == [[0, 2], [1, 3]]
    assert group_by_lemmas(claims, max_size=1) == [[0], [1], [2], [3]]
    pids = [result.reason for result in run(claims, jobs=2, judge=make_judge())]
    assert pids[:2] == pids[2:]


def test_closing_generator_stops_workers():
    results = run(make_claims("first", "hangs", "hangs"), jobs=3, judge=make_judge())
    next(results)
    results.close()
    assert not multiprocessing.active_children()


def test_worker_has_one_blas_thread():
    def judge(entry, extend_deadline):
        import numpy  # noqa: F401

        return Result(entry, Verdict.PROVED, reason=str({pool["num_threads"] for pool in threadpool_info()}))

    assert next(run(make_claims("a"), judge=judge)).reason == "{1}"


@pytest.mark.parametrize("options", [{"jobs": 0}, {"jobs": 10**6}, {"timeout": 0}, {"timeout": float("nan")}])
def test_invalid_options_are_rejected(options):
    with pytest.raises(InputError):
        list(run(make_claims("a"), judge=make_judge(), **options))


@given(st.lists(st.integers(1, 3), max_size=30), st.integers(1, 5), st.randoms())
def test_queue_yields_each_index_once_and_keeps_batches_together(sizes, worker_count, random):
    batches = [[(number, index) for index in range(size)] for number, size in enumerate(sizes)]
    queue, active, assigned = WorkStealingQueue(batches, worker_count), list(range(worker_count)), []
    while active:
        number = random.choice(active)
        if (index := queue.pop_index(number)) is None:
            active.remove(number)
        else:
            assigned.append((index, number))
    assert sorted(index for index, _ in assigned) == [index for batch in batches for index in batch]
    assert len({(index[0], number) for index, number in assigned}) == len(batches)


def test_stolen_ranges_are_contiguous():
    queue = WorkStealingQueue([[index] for index in range(400)], 2)
    indices = [queue.pop_index(1) for _ in range(400)]
    assert sum(second != first + 1 for first, second in pairwise(indices)) <= 8


def test_multithreaded_process_does_not_fork(monkeypatch):
    monkeypatch.setattr(multiprocessing, "get_start_method", lambda allow_none: None)
    release = threading.Event()
    threading.Thread(target=release.wait).start()
    try:
        assert choose_start_method() != "fork"
    finally:
        release.set()


SCRIPT = """
import multiprocessing, os, signal, sys, time
from derive import Result, Verdict, claim, equal
from derive.running import run
from derive.running.start_method import choose_start_method

def exit_with_sigint_state():
    sys.exit(signal.SIGINT in signal.pthread_sigmask(signal.SIG_BLOCK, []))

def main():
    def judge(entry, extend_deadline):  # a local function, which pickle cannot serialize
        if entry.id == "hangs":
            os.write(2, b"%d\\n" % os.getpid())
            time.sleep(1000)
        os.write(1, b"noise ")
        return Result(entry, Verdict.PROVED)

    if sys.argv[1] != "default":
        multiprocessing.set_start_method(sys.argv[1])
    claims = [claim(name, equal(1, 1)) for name in sys.argv[2:]]
    print(choose_start_method(), *(result.verdict for result in run(claims, jobs=2, judge=judge)))
    child = multiprocessing.get_context(choose_start_method()).Process(target=exit_with_sigint_state)
    child.start()
    child.join()
    print("SIGINT is blocked" if child.exitcode else "SIGINT is unblocked")

if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
"""


@pytest.fixture
def script_command(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    return [sys.executable, tmp_path / "script.py"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.parametrize("method", ["default", "forkserver", "spawn"])
def test_start_method_keeps_stdout_and_signal_mask_clean(script_command, method):
    process = subprocess.run(
        [*script_command, method, "a"], capture_output=True, text=True, timeout=LONG_TIMEOUT
    )
    assert process.stdout == f"{method.replace('default', 'fork')} proved\nSIGINT is unblocked\n"
    assert process.stderr == "noise "


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork and process groups")
@pytest.mark.parametrize(
    "terminate", [lambda parent: os.killpg(parent.pid, signal.SIGINT), subprocess.Popen.kill]
)
def test_no_worker_outlives_its_parent(script_command, terminate):
    def restore_sigint():  # a background job inherits an ignored SIGINT
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = [*script_command, "fork", "hangs", "hangs"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, start_new_session=True, preexec_fn=restore_sigint
    ) as parent:
        assert int(parent.stderr.readline()) != int(parent.stderr.readline())
        terminate(parent)
        # The pipe closes only after every process that holds it has exited.
        assert parent.communicate(timeout=LONG_TIMEOUT)[1] == b""
