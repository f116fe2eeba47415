"""The owner of the caches whose keys are built by hand or whose entries differ in size.

The caches are not synchronized: `Program` holds the precision lock while it compiles or runs a pass.
A cache hit never changes a result.
"""

from collections.abc import Callable, Hashable

from cachetools import LRUCache

from derive.flint_precision import synchronized

MEBIBYTE = 1 << 20


class BoundedCache[V](LRUCache[Hashable, V]):
    """An LRU cache whose entries have a total size of at most `maxsize`."""

    def store(self, key: Hashable, entry: V) -> V:
        """Insert `entry` unless it alone exceeds `maxsize`, and return it."""
        if self.getsizeof(entry) <= self.maxsize:
            self[key] = entry
        return entry

    def get_or_create(self, key: Hashable, create: Callable[[], V]) -> V:
        entry = self.get(key)
        return self.store(key, create()) if entry is None else entry


_clear_callbacks: list[Callable[[], None]] = []


def create_cache[V](max_size: int, get_size: Callable[[V], int] | None = None) -> BoundedCache[V]:
    """Create a cache that `clear_caches` empties. Without `get_size`, each entry has size 1."""
    cache = BoundedCache[V](max_size, get_size)
    _clear_callbacks.append(cache.clear)
    return cache


@synchronized
def clear_caches() -> None:
    """Release all cached grids, Gibbs weights, integrals and extrema."""
    for clear in _clear_callbacks:
        clear()
