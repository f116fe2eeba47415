"""The owner of all memory that the calculus keeps between calls: bounded caches and weak intern tables."""

from collections.abc import Callable, Hashable
from functools import _lru_cache_wrapper, lru_cache
from threading import RLock
from weakref import WeakSet, WeakValueDictionary

SMALL_CACHE_SIZE = 1 << 12  # for results per head, prior or expression
LARGE_CACHE_SIZE = 1 << 17  # for results per monomial or coefficient

_caches: WeakSet[_lru_cache_wrapper[object]] = WeakSet()


def bounded_cache[T](max_size: int = SMALL_CACHE_SIZE) -> Callable[[Callable[..., T]], _lru_cache_wrapper[T]]:
    """Return an `lru_cache` decorator whose cache `clear_caches` empties."""

    def decorate(function: Callable[..., T]) -> _lru_cache_wrapper[T]:
        cached = lru_cache(maxsize=max_size)(function)
        _caches.add(cached)
        return cached

    return decorate


def clear_caches() -> None:
    """Empty every cache of the calculus. Existing polynomials and proofs stay valid."""
    for cache in list(_caches):
        cache.cache_clear()


class _Anchor[T]:
    """A weakly referenceable proxy for `value`, which as an `int` subclass cannot be referenced weakly."""

    def __init__(self, value: T) -> None:
        self.value = value
        vars(value)["_anchor"] = self  # a cycle, so that both are collected together


class InternTable[T]:
    """One value per key, for as long as that value is referenced anywhere.

    An LRU policy would be unsound here: after an eviction, one signal could have two vertices, which the
    rules would treat as independent draws.
    """

    def __init__(self) -> None:
        self._anchors: WeakValueDictionary[Hashable, _Anchor[T]] = WeakValueDictionary()
        self._lock = RLock()

    def intern(self, key: Hashable, create: Callable[[], T]) -> T:
        """Return the live value for `key`, or the result of `create()` if there is none."""
        with self._lock:
            if (anchor := self._anchors.get(key)) is None:
                anchor = self._anchors[key] = _Anchor(create())
            return anchor.value

    def __len__(self) -> int:
        return len(self._anchors)
