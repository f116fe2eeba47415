"""The memory limit of a worker.

The parent process enforces it: `setrlimit` is missing on Windows and ignored on macOS, and GMP aborts when
an allocation fails.
"""

import psutil

MIN_WORKER_BYTES = 10**9
MAX_WORKER_BYTES = 8 * 10**9


def compute_memory_limit(worker_count: int) -> int:
    """Half the machine's memory divided by `worker_count`, clamped to the two bounds, in bytes."""
    share = int(psutil.virtual_memory().total) // (2 * worker_count)
    return min(max(share, MIN_WORKER_BYTES), MAX_WORKER_BYTES)


def get_resident_bytes(pid: int) -> int:
    """The resident set size of process `pid`; 0 if it has exited."""
    try:
        return int(psutil.Process(pid).memory_info().rss)
    except psutil.Error:
        return 0
