"""Thread-safe access to python-flint's working precision, which is one setting for the whole process."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps

from flint import ctx

_PRECISION_LOCK = threading.RLock()


@contextmanager
def working_precision(bits: int) -> Iterator[None]:
    """Set `flint.ctx.prec` to `bits` and hold the precision lock; restore the previous value on exit."""
    with _PRECISION_LOCK:
        previous_bits, ctx.prec = ctx.prec, bits
        try:
            yield
        finally:
            ctx.prec = previous_bits


def synchronized[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Hold the re-entrant precision lock during each call of `function`.

    The lock also serializes access to the caches that `function` fills, and to mpmath's global precision,
    which SymPy's `evalf` changes temporarily.
    """

    @wraps(function)
    def call_with_lock(*arguments: P.args, **keywords: P.kwargs) -> T:
        with _PRECISION_LOCK:
            return function(*arguments, **keywords)

    return call_with_lock
