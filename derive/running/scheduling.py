"""Distributing claims among worker processes."""

import math
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from typing import Literal

from derive.errors import InputError
lazy from derive.claims import Claim, Result
lazy from derive.running.judging import ClaimJudge
lazy from derive.running.lemmas import group_by_lemmas
lazy from derive.running.messages import Judge, Workload
lazy from derive.running.worker import Worker

DEFAULT_TIMEOUT = 120.0  # seconds per claim
MAX_JOBS = 256


def run(
    claims: Iterable[Claim],
    *,
    jobs: int | None = None,
    timeout: float | None = DEFAULT_TIMEOUT,
    steps: bool | Literal["long"] = False,
    mutate: bool = False,
    on_finish: Callable[[Result], None] | None = None,
    judge: Judge | None = None,
) -> Generator[Result]:
    """Yield a result for each of `claims`, in order, from `jobs` processes (by default, one per CPU).

    A claim that exceeds `timeout` seconds, exhausts the memory or crashes its worker is undecided.
    `on_finish` receives each result as soon as it is known. `judge` replaces the verifier.
    """
    claims = list(claims)
    worker_count = min(resolve_job_count(jobs), len(claims))
    with closing(WorkerPool(worker_count, timeout)) as pool:
        # Constructing ClaimJudge imports the engines here, so that forked workers inherit them.
        yield from pool.judge_claims(claims, judge or ClaimJudge(steps, mutate), on_finish)


def resolve_job_count(jobs: int | None) -> int:
    """`jobs`, validated, or by default the number of CPUs that this process may use."""
    if jobs is not None and not 1 <= jobs <= MAX_JOBS:
        raise InputError(f"the number of jobs must be from 1 to {MAX_JOBS}, not {jobs}")
    return jobs or min(os.process_cpu_count() or 1, MAX_JOBS)


class WorkerPool:
    """Workers whose processes, and so their caches, persist between calls of `judge_claims`."""

    def __init__(self, worker_count: int, timeout: float | None, allow_fork: bool = True) -> None:
        seconds = math.inf if timeout is None else timeout
        self._workers = [Worker(seconds, worker_count, allow_fork) for _ in range(worker_count)]

    def judge_claims(
        self,
        claims: Sequence[Claim],
        judge: Judge,
        on_finish: Callable[[Result], None] | None = None,
        is_cancelled: Callable[[], bool] = lambda: False,
    ) -> Generator[Result]:
        """Yield the results of `claims` in order. Stop early once `is_cancelled()` is true."""
        if not claims:
            return
        workload, worker_count = Workload(claims, judge), min(len(self._workers), len(claims))
        batches = group_by_lemmas(claims, max_size=math.ceil(len(claims) / worker_count))
        queue = WorkStealingQueue(batches, worker_count)
        results: dict[int, Result] = {}

        def submit_claims() -> None:
            for number, worker in enumerate(self._workers[:worker_count]):
                if worker.claim_index is None and (index := queue.pop_index(number)) is not None:
                    worker.submit_claim(workload, index)

        try:
            submit_claims()
            for next_index in range(len(claims)):
                while next_index not in results:
                    if is_cancelled():
                        return
                    Worker.wait_for_any(self._busy_workers)
                    for worker in self._workers:
                        if (index := worker.claim_index) is not None and (result := worker.poll_result()):
                            results[index] = result
                            if on_finish:
                                on_finish(result)
                    submit_claims()
                yield results.pop(next_index)
        finally:
            for worker in self._busy_workers:
                worker.stop_process()

    def close(self) -> None:
        """Stop every worker process."""
        for worker in self._workers:
            worker.stop_process()

    @property
    def _busy_workers(self) -> list[Worker]:
        return [worker for worker in self._workers if worker.claim_index is not None]


class WorkStealingQueue:
    """Assigns each worker a contiguous range of `batches`, because adjacent claims share cached integrals.

    A batch of claim indices stays on one worker. An idle worker steals the last half of the longest range.
    """

    def __init__(self, batches: Sequence[Sequence[int]], worker_count: int) -> None:
        count = len(batches)
        self._ranges = [
            batches[count * number // worker_count : count * (number + 1) // worker_count]
            for number in range(worker_count)
        ]
        self._current_batches = [deque[int]() for _ in range(worker_count)]

    def pop_index(self, worker_number: int) -> int | None:
        """The next claim index for worker `worker_number`, or None if no work is left for it."""
        ranges, batch = self._ranges, self._current_batches[worker_number]
        if not batch and not ranges[worker_number]:
            longest = max(range(len(ranges)), key=lambda number: len(ranges[number]))
            half = len(ranges[longest]) // 2
            ranges[longest], ranges[worker_number] = ranges[longest][:half], ranges[longest][half:]
        if not batch and ranges[worker_number]:
            batch.extend(ranges[worker_number][0])
            ranges[worker_number] = ranges[worker_number][1:]
        return batch.popleft() if batch else None
