"""How worker processes start."""

import multiprocessing
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import forkserver, resource_tracker

# The fork server imports these once, so that a worker starts without importing SymPy and the engines.
_PRELOADED_MODULES = ("__main__", "derive.running.worker_process", "derive.running.judging")


def choose_start_method(allow_fork: bool = True) -> str:
    """The program's own start method; otherwise `fork` where it is safe, or the platform's default.

    A forked worker inherits the loaded engines and claims. Forking is unsafe on macOS, and when another
    thread may hold a lock. A caller that runs native threads passes `allow_fork=False`.
    """
    if method := multiprocessing.get_start_method(allow_none=True):
        return method
    # Unlike `threading.active_count`, this includes threads that `threading` did not start.
    is_single_threaded = len(sys._current_frames()) == 1
    if allow_fork and sys.platform == "linux" and is_single_threaded:
        return "fork"
    return multiprocessing.get_all_start_methods()[0]


@contextmanager
def worker_startup(method: str) -> Iterator[None]:
    """Defer SIGINT while a worker starts by `method`: until it is recorded, nothing would stop it."""
    if sys.platform == "win32":
        yield
        return
    # Helper processes start before the signal is blocked. The fork server would pass its signal mask to
    # every later child of the caller, and starting the resource tracker unblocks SIGINT.
    if method == "forkserver":
        multiprocessing.set_forkserver_preload(list(_PRELOADED_MODULES))
        forkserver.ensure_running()
    if method != "fork":
        resource_tracker.ensure_running()
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)
