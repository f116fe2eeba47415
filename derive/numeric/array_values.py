"""Example values for arrays of parameters, at any size.

An entry that a claim numbers, such as s[1], is a parameter of its own. The others scatter pseudorandomly
around the parameter `level`, by a factor of up to 1 + `spread`.
"""

import random
from collections.abc import Mapping
from functools import lru_cache

from gmpy2 import mpq
from sympy import Dummy, Expr, Symbol

from derive.errors import Unsupported
from derive.expressions import ParameterArray, ParameterEntry, parameter
from derive.numeric.float_functions import create_auxiliary_symbol, evaluate_range_end

_LEVEL_SUFFIX = "[*]"


@lru_cache(maxsize=256)
def get_level_symbol(array: ParameterArray) -> Symbol:
    return parameter(array.name + _LEVEL_SUFFIX, *array.bounds)


@lru_cache(maxsize=256)
def get_spread_symbol(array: ParameterArray) -> Dummy:
    return create_auxiliary_symbol(f"spread of {array.name}", array)


@lru_cache(maxsize=1 << 12)
def get_entry_symbol(array: ParameterArray, sites: tuple[int, ...]) -> Symbol:
    return parameter(f"{array.name}[{','.join(map(str, sites))}]", *array.bounds)


def get_representative_symbol(entry: ParameterEntry) -> Symbol:
    """Return the parameter of `entry` if its sites are numbers, and otherwise the level of its array."""
    if all(site.is_Integer for site in entry.sites):
        return get_entry_symbol(entry.array, tuple(map(int, entry.sites)))
    return get_level_symbol(entry.array)


def is_auxiliary(symbol: Symbol) -> bool:
    """Whether `symbol` only generates an example, so that it means nothing to the author of a claim."""
    return bool(symbol.is_Dummy or symbol.name.endswith(_LEVEL_SUFFIX))


def compute_entry_value(
    array: ParameterArray, sites: tuple[int, ...], values: Mapping[Symbol, mpq], seed: int
) -> mpq:
    """Return the entry `sites` of `array`, strictly inside its range, where the symbols take `values`."""
    if (value := values.get(get_entry_symbol(array, sites))) is not None:
        return value
    level, spread = values.get(get_level_symbol(array)), values.get(get_spread_symbol(array))
    if level is None or spread is None:
        raise Unsupported(f"{array} has no value")
    offset = _draw_offset(array.name, sites, seed)
    factor = mpq(f"{(1 + float(spread)) ** -abs(offset):.2e}")
    ends = [evaluate_range_end(end, values) for end in array.bounds]
    end, opposite_end = reversed(ends) if offset > 0 else ends
    if isinstance(end, mpq):
        return end + (level - end) * factor
    distance = abs(level - opposite_end) if isinstance(opposite_end, mpq) else max(abs(level), 1)
    return level + (1 if offset > 0 else -1) * distance * (mpq(f"{float(1 / factor):.2e}") - 1)


@lru_cache(maxsize=1 << 14)
def _draw_offset(name: str, sites: tuple[int, ...], seed: int) -> float:
    return random.Random(f"{name} {sites} {seed}").uniform(-1, 1)


def list_extreme_values(array: ParameterArray) -> list[Expr]:
    """Return estimates of the smallest and the largest entry of `array`, for the choice of a quadrature."""
    level, spread = get_level_symbol(array), get_spread_symbol(array)
    lower, upper = array.bounds
    if not upper.is_infinite:
        return [level]
    if lower.is_infinite:
        return [abs(level) + spread]
    return [lower + (level - lower) * (1 + spread) ** sign for sign in (1, -1)]
