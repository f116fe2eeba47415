"""Eviction from the evaluator's caches."""

from derive.numeric.caches import clear_caches, create_cache


def test_cache_evicts_least_recently_used_entry():
    created, cache = [], create_cache(6, lambda entry: max(len(entry), 2))
    for key in "aaa", "b", "aaa", "cc", "aaa", "b":
        assert cache.get_or_create(key, lambda key=key: created.append(key) or key) == key
    assert created == ["aaa", "b", "cc", "b"]
    clear_caches()
    assert not cache


def test_oversized_entry_is_returned_but_not_stored():
    cache = create_cache(2, len)
    assert cache.get_or_create("key", lambda: "large") == "large"
    assert not cache
