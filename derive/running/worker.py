"""The parent's handle on one worker process, which enforces the timeout and the memory limit.

A standard process pool assigns a task to any idle worker, so adjacent claims would not share their caches.
"""

import errno
import math
import multiprocessing
import signal
from collections.abc import Sequence
from dataclasses import replace
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from time import monotonic

from derive.claims import Claim, Result, Verdict
from derive.errors import DeriveError, InputError
from derive.running import memory
from derive.running.messages import (
    ClaimStarted,
    DeadlineRequest,
    JudgeFailure,
    Workload,
    describe_exception,
    deserialize_message,
)
from derive.running.start_method import choose_start_method, worker_startup
from derive.running.worker_process import serve_requests

_POLL_INTERVAL = 0.2  # seconds between memory checks
_EXIT_TIMEOUT = 30.0  # seconds to wait for the exit code of a process that closed its connection
_SIGKILL_EXIT_CODE = -9


class Worker:
    """Judges one claim at a time in a child process, which starts on first use and after each failure."""

    _workload: Workload  # the one that the process holds
    _connection: Connection

    def __init__(self, timeout: float, worker_count: int = 1, allow_fork: bool = True) -> None:
        if not timeout > 0:
            raise InputError(f"the timeout must be a positive number of seconds, not {timeout:g}")
        self._timeout, self._allow_fork = timeout, allow_fork
        self._memory_limit = memory.compute_memory_limit(worker_count)
        self._process: BaseProcess | None = None
        self._baseline_bytes: int | None = None
        self._start_time: float | None = None
        self._time_limit = self._deadline = math.inf
        self.claim_index: int | None = None  # of the claim in progress

    def submit_claim(self, workload: Workload, index: int) -> None:
        """Start to judge `workload.claims[index]`."""
        is_alive = self._process is not None and self._process.is_alive()
        # Restart if the caches of earlier claims leave this one less than half of the memory limit.
        if not is_alive or self._measure_memory() > self._memory_limit / 2:
            self.stop_process()
            self._start_process(workload)
        self.claim_index = index
        # The timer starts at ClaimStarted, so that process startup does not count against the claim.
        self._start_time, self._time_limit, self._deadline = None, math.inf, math.inf
        try:
            if workload is not self._workload:
                self._workload = workload
                self._connection.send(workload)
            self._connection.send(index)
        except OSError:
            return  # the process has just exited, which `poll_result` reports

    def poll_result(self) -> Result | None:
        """The result of the claim in progress, or None while it is running."""
        assert self._process is not None
        # Both are read before the connection, so that every message sent until now takes effect first.
        now, is_alive = monotonic(), self._process.is_alive()
        try:
            while self._connection.poll():
                match deserialize_message(self._connection.recv_bytes(), self._claim):
                    case ClaimStarted(baseline_bytes):
                        self._baseline_bytes, self._start_time = baseline_bytes, monotonic()
                        self._set_deadline(1)
                    case DeadlineRequest(timeout_count):
                        self._set_deadline(timeout_count)
                    case JudgeFailure(reason):
                        return self._abort_claim(reason)
                    case Result() as result:
                        return self._finish_claim(result)
        except EOFError, OSError:
            is_alive = False
        except Exception as error:
            return self._abort_claim(describe_exception(error))
        if not is_alive:
            return self._abort_claim(self._describe_exit())
        if now >= self._deadline:
            return self._abort_claim(f"timed out after {self._time_limit:g} s")
        if self._measure_memory() > self._memory_limit:
            return self._abort_claim(
                f"out of memory: it passed its worker's {self._memory_limit / 1e9:.2g} GB"
            )
        return None

    def judge_claim(self, workload: Workload, index: int) -> Result:
        """Judge `workload.claims[index]`, and block until its result arrives."""
        try:
            self.submit_claim(workload, index)
            while (result := self.poll_result()) is None:
                Worker.wait_for_any([self])
        except BaseException:
            self.stop_process()  # otherwise the next call would receive this claim's result
            raise
        return result

    def stop_process(self) -> None:
        """Kill the process, and discard the claim in progress."""
        process, self._process = self._process, None
        self._baseline_bytes = self.claim_index = None
        if process is not None:
            process.kill()
            process.join()
            self._connection.close()

    @staticmethod
    def wait_for_any(workers: Sequence[Worker]) -> None:
        """Block until one of `workers` sends a message, exits or times out, or for _POLL_INTERVAL."""
        remaining = min(worker._deadline for worker in workers) - monotonic()
        connections = [worker._connection for worker in workers]
        sentinels = [worker._process.sentinel for worker in workers if worker._process]
        wait([*connections, *sentinels], min(max(remaining, 0), _POLL_INTERVAL))

    @property
    def _claim(self) -> Claim:
        assert self.claim_index is not None
        return self._workload.claims[self.claim_index]

    def _start_process(self, workload: Workload) -> None:
        method = choose_start_method(self._allow_fork)
        self._workload = workload
        self._connection, child_connection = multiprocessing.Pipe()
        process = multiprocessing.get_context(method).Process(  # type: ignore[attr-defined]
            target=serve_requests, args=(child_connection, workload), daemon=True
        )
        with child_connection, worker_startup(method):
            process.start()
            self._process = process

    def _measure_memory(self) -> int:
        """The bytes that the process has allocated for claims, without what it inherited or imported."""
        if self._process is None or self._process.pid is None or self._baseline_bytes is None:
            return 0
        return memory.get_resident_bytes(self._process.pid) - self._baseline_bytes

    def _set_deadline(self, timeout_count: float) -> None:
        self._time_limit = timeout_count * self._timeout
        self._deadline = monotonic() + self._time_limit

    def _describe_exit(self) -> str:
        assert self._process is not None
        self._process.join(_EXIT_TIMEOUT)
        exit_code = self._process.exitcode or 0
        if exit_code == errno.ENOMEM:
            return describe_exception(MemoryError())
        cause = signal.strsignal(-exit_code) if exit_code < 0 else f"exit status {exit_code}"
        if self._baseline_bytes is None and exit_code > 0:
            raise DeriveError(
                f"a worker process could not start ({cause}); a script that runs claims "
                'must do so under `if __name__ == "__main__":`'
            )
        hint = ", perhaps out of memory" if exit_code == _SIGKILL_EXIT_CODE else ""
        return f"its worker process died ({cause}){hint}"

    def _abort_claim(self, reason: str) -> Result:
        result = self._finish_claim(Result(self._claim, Verdict.UNDECIDED, reason=reason))
        self.stop_process()  # its caches may be inconsistent, or fill the memory
        return result

    def _finish_claim(self, result: Result) -> Result:
        self.claim_index = None
        return replace(result, seconds=0.0 if self._start_time is None else monotonic() - self._start_time)
