"""The code that runs inside a worker process."""

import ctypes
import errno
import gc
import multiprocessing
import os
import platform
import signal
import threading
from multiprocessing.connection import Connection
from typing import NoReturn

from threadpoolctl import threadpool_limits

from derive.claims import Claim
from derive.running import memory
from derive.running.messages import (
    ClaimStarted,
    DeadlineRequest,
    Judge,
    JudgeFailure,
    Workload,
    describe_exception,
    serialize_result,
)

_THREAD_VARIABLES = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"
_GC_THRESHOLDS = 200_000, 20, 20
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
_IS_GLIBC = platform.libc_ver()[0] == "glibc"
_MAX_UNTRIMMED_BYTES = 48 << 20
_MALLOC_OPTIONS = (_M_TRIM_THRESHOLD, 256 << 20), (_M_MMAP_THRESHOLD, 32 << 20)


def serve_requests(connection: Connection, workload: Workload) -> NoReturn:
    """Serve `connection` until it closes. A request is a claim's index, or a replacement for `workload`."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C, and stops its workers
    _configure_memory()
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    os.dup2(2, 1)  # standard output may be reserved for JSON
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))  # for libraries that are not loaded yet
    threadpool_limits(1)
    baseline_bytes = trimmed_bytes = memory.get_resident_bytes(os.getpid())
    try:
        while True:
            request = connection.recv()
            if isinstance(request, Workload):
                workload = request
            else:
                connection.send(ClaimStarted(baseline_bytes))
                _judge_claim(connection, workload.judge, workload.claims[request])
                trimmed_bytes = _trim_heap(trimmed_bytes)
    except EOFError, OSError:
        os._exit(0)


def _judge_claim(connection: Connection, judge: Judge, claim: Claim) -> None:
    try:
        result = judge(claim, lambda timeout_count: connection.send(DeadlineRequest(timeout_count)))
        data = serialize_result(result, claim)
    except MemoryError:
        os._exit(errno.ENOMEM)  # sending a message would need memory too
    except BaseException as error:
        connection.send(JudgeFailure(describe_exception(error)))
    else:
        connection.send_bytes(data)


def _configure_memory() -> None:
    """Reduce garbage collection of the engines' caches, and page faults for each new array."""
    gc.freeze()
    gc.set_threshold(*_GC_THRESHOLDS)
    if _IS_GLIBC:
        for option, size in _MALLOC_OPTIONS:
            ctypes.CDLL(None).mallopt(option, size)


def _trim_heap(trimmed_bytes: int) -> int:
    """Release free pages if the process has outgrown `trimmed_bytes`, its size after the last trim."""
    if _IS_GLIBC and memory.get_resident_bytes(os.getpid()) > trimmed_bytes + _MAX_UNTRIMMED_BYTES:
        ctypes.CDLL(None).malloc_trim(0)
        return memory.get_resident_bytes(os.getpid())
    return trimmed_bytes


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
