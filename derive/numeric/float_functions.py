"""Plain SymPy expressions as float64 functions of their symbols, and short rationals from floats."""

import math
import sys
import zlib
from collections.abc import Callable, Mapping
from functools import lru_cache

import sympy
from gmpy2 import mpq
from sympy import Dummy, Expr, Symbol


def create_auxiliary_symbol(name: str, owner: object) -> Dummy:
    """Return a positive dummy symbol that is equal for equal arguments, even after a cache eviction."""
    return Dummy(name, dummy_index=zlib.crc32(sympy.srepr(owner).encode()), positive=True)


def round_to_three_digits(number: float) -> mpq:
    """Round `number` to a rational with three significant digits. An infinite one is clamped to float64."""
    return mpq(f"{min(max(number, -sys.float_info.max), sys.float_info.max):.2e}")


@lru_cache(maxsize=1 << 12)
def compile_float_function(expr: Expr) -> Callable[[Mapping[Symbol, float | mpq]], float]:
    """Compile a plain expression or condition to a function that is NaN where it has no real value."""
    symbols = list(expr.free_symbols)
    # Python refuses to print an integer with thousands of digits, or to divide by one in float64.
    huge = {n: sympy.Float(n) for n in expr.atoms(sympy.Rational) if max(abs(n.p), n.q) > sys.float_info.max}
    compiled = sympy.lambdify(symbols, expr.xreplace(huge), "math", dummify=True, docstring_limit=0)

    def compute_value(values: Mapping[Symbol, float | mpq]) -> float:
        try:
            result: float = compiled(*[float(values.get(symbol, 1)) for symbol in symbols])
        except ArithmeticError, ValueError, TypeError:
            return math.nan
        return math.nan if isinstance(result, complex) else result

    return compute_value


def convert_to_rational(value: Expr) -> mpq:
    """Return `value` exactly if it is rational, and otherwise to 40 digits."""
    return mpq(value.p, value.q) if value.is_Rational else mpq(str(value.evalf(40)))


def evaluate_range_end(end: Expr, values: Mapping[Symbol, float | mpq]) -> mpq | float:
    """Return `end` as a rational where its symbols take `values`; as a float if it is not finite."""
    if end.is_number:
        return float(end) if end.is_infinite else convert_to_rational(end)
    value = float(compile_float_function(end)(values))
    return mpq(repr(value)) if math.isfinite(value) else value
