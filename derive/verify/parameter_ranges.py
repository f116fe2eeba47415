"""The range of a parameter, and the map between its values and positions (log-odds within the range)."""

import math
import random
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple

import sympy
from gmpy2 import mpq
from sympy import Expr, Symbol

from derive.errors import Unsupported
from derive.expressions import Index, get_bounds
from derive.numeric.float_functions import evaluate_range_end, round_to_three_digits
from derive.verify import tuning

type Number = mpq | Expr | float
type Values = Mapping[Symbol, Number]
type Rounding = Callable[[float], Number]


class ParameterRange(NamedTuple):
    """An open interval. Each end is an exact rational, or an infinite float."""

    lower: Number
    upper: Number

    def has_value(self, value: Number) -> bool:
        """Whether `value` is inside the range, and small enough for float64."""
        return bool(self.lower < value < self.upper and abs(value) <= tuning.MAX_PARAMETER_MAGNITUDE)

    @property
    def sampled_ends(self) -> tuple[Number, Number]:
        """The ends, with infinity for the far ends of a range wider than MAX_LINEAR_RANGE_WIDTH."""
        lower, upper = self
        if math.inf not in (-lower, upper) and upper - lower <= tuning.MAX_LINEAR_RANGE_WIDTH:
            return lower, upper
        if min(-lower, upper) > tuning.MAX_LINEAR_RANGE_WIDTH:
            return -math.inf, math.inf
        return (lower, math.inf) if abs(lower) <= abs(upper) else (-math.inf, upper)

    def get_value(self, position: float, rounding: Rounding = round_to_three_digits) -> Number | None:
        """The middle, or 1 from the only end, at `position` 0; it nears an end as exp(-|position|)."""
        lower, upper = self.sampled_ends
        if lower == -math.inf and upper == math.inf:
            value = rounding(2 * math.sinh(position))
        elif upper == math.inf:
            value = lower + rounding(math.exp(position))
        elif lower == -math.inf:
            value = upper - rounding(math.exp(-position))
        else:
            distance = rounding(1 / (1 + math.exp(abs(position)))) * (upper - lower)
            value = upper - distance if position > 0 else lower + distance
        return value if self.has_value(value) else None

    def get_position(self, value: Number) -> float:
        """The inverse of `get_value`, for a `value` inside the range."""
        lower, upper = self.sampled_ends
        if lower == -math.inf and upper == math.inf:
            return math.asinh(float(value) / 2)
        distances = (1 if abs(end) == math.inf else abs(value - end) for end in (lower, upper))
        below, above = (math.log(max(float(distance), 1e-300)) for distance in distances)
        return below - above


def get_range(symbol: Symbol, values: Values) -> ParameterRange:
    """The range of `symbol`, where the symbols in its ends take `values`."""
    return get_fixed_range(symbol) or ParameterRange(
        *(evaluate_range_end(end, values) for end in get_bounds(symbol))
    )


@lru_cache(maxsize=1 << 10)
def get_fixed_range(symbol: Symbol) -> ParameterRange | None:
    """The range of `symbol`; None if an end depends on another symbol."""
    if not all(end.is_number for end in get_bounds(symbol)):
        return None
    interval = ParameterRange(*(evaluate_range_end(end, {}) for end in get_bounds(symbol)))
    if max(interval.lower, -interval.upper) >= tuning.MAX_PARAMETER_MAGNITUDE:
        raise Unsupported(f"every value of {symbol} exceeds 1e300 in magnitude, the limit of the evaluator")
    if max(map(abs, interval)) <= mpq(1, tuning.MAX_PARAMETER_MAGNITUDE):
        raise Unsupported(f"every value of {symbol} is below 1e-300 in magnitude, the limit of the evaluator")
    return interval


def place_parameter(symbol: Symbol, position: float, values: Values, rounding: Rounding) -> Number | None:
    """The value of `symbol` at `position`; None if its range has no such value."""
    if get_fixed_range(symbol):
        return _place_in_fixed_range(symbol, position, rounding)
    interval = get_range(symbol, values)
    return interval.get_value(position, rounding) if interval.lower < interval.upper else None


@lru_cache(maxsize=1 << 16)
def _place_in_fixed_range(symbol: Symbol, position: float, rounding: Rounding) -> Number | None:
    return get_range(symbol, {}).get_value(position, rounding)


def convert_to_sympy(values: Values) -> dict[Symbol, Expr]:
    """`values` as exact SymPy numbers. `sympify` would round an mpq to a float."""
    return {
        symbol: sympy.Rational(int(v.numerator), int(v.denominator)) if isinstance(v, mpq) else sympy.S(v)
        for symbol, v in values.items()
    }


@lru_cache(maxsize=1 << 16)
def draw_position(name: str, seed: int) -> float:
    """Uniform on (-1, 1), seeded by `name` so that the claims of one model share their instances."""
    return random.Random(f"{name} {seed}").uniform(-1, 1)


def sort_by_dependency(symbols: set[Symbol]) -> list[Symbol]:
    """`symbols` in order of name, each preceded by the symbols that its range mentions."""
    ordered: dict[Symbol, None] = {}
    for symbol in sorted(symbols, key=str):
        extent = symbol.size if isinstance(symbol, Index) else sympy.Tuple(*get_bounds(symbol))
        ordered |= dict.fromkeys([*sort_by_dependency(extent.free_symbols), symbol])
    return list(ordered)
