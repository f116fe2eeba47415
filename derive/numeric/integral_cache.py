"""A cache of outermost integrals, which consecutive links of a chain and neighboring claims repeat."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from derive.numeric.binders import Binder
from derive.numeric.caches import BoundedCache, create_cache
from derive.numeric.diagnostics import Direction
from derive.numeric.dynamic_range import has_reliable_error
from derive.numeric.pass_scope import Scope
from derive.numeric.terms import Term, find_descendants, sort_variables
from derive.numeric.tracked_array import TrackedArray

_MAX_ENTRIES = 2048  # each holds one number per instance


class _Entry(NamedTuple):
    value: TrackedArray
    uncertified_extrema: tuple[tuple[Hashable, Direction], ...]


_cache: BoundedCache[_Entry] = create_cache(_MAX_ENTRIES)


def find_outermost_integrals(terms: Sequence[Term]) -> list[Term]:
    return [term for term in find_descendants(terms, stop_at=Binder) if isinstance(term, Binder)]


def evaluate_with_cache(terms: Sequence[Term], integrals: Sequence[Term], scope: Scope) -> list[TrackedArray]:
    """Evaluate `terms`, whose outermost integrals are `integrals`, in `scope`."""
    diagnostics, missing_keys = scope.diagnostics, {}
    for integral in integrals:
        variable_keys = [scope.evaluate(variable).key for variable in sort_variables(integral.free)]
        if None in variable_keys:
            continue
        key = integral, scope.method, *variable_keys
        if (entry := _cache.get(key)) is None:
            missing_keys[integral] = key
            continue
        scope.values[integral] = entry.value
        for extremum, direction in entry.uncertified_extrema:
            diagnostics.mark_uncertified(extremum, direction)
    values = list(map(scope.evaluate, terms))
    # A cache hit repeats neither these diagnostics nor the intermediate values.
    is_repeatable = scope.arithmetic.is_float or all(np.all(has_reliable_error(value)) for value in values)
    if is_repeatable and diagnostics.is_resolved and not diagnostics.kink_sides:
        for integral, key in missing_keys.items():
            inside = find_descendants([integral]) if diagnostics.uncertified_extrema else set()
            extrema = tuple(item for item in diagnostics.uncertified_extrema.items() if item[0] in inside)
            _cache[key] = _Entry(scope.evaluate(integral), extrema)
    return values
