"""Floating-point samples of a context. They steer the search, and never decide a verdict."""

import zlib
from collections.abc import Iterator, Mapping
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np
import sympy
from numpy.typing import NDArray
from sympy import Basic, Expr, Symbol
lazy import scipy.special

from derive.calculus.certificates.goals import Context, Inequality

type Values = NDArray[np.floating]

SAMPLE_COUNTS = (300, 5000)  # candidates; the second number serves where the hypotheses reject most
MIN_SAMPLE_COUNT, MAX_SAMPLE_COUNT = 40, 300
ABSOLUTE_TOLERANCE = 1e-13

_UFUNCS: Mapping[type, np.ufunc] = frozendict({
    sympy.exp: np.exp, sympy.log: np.log, sympy.sinh: np.sinh, sympy.cosh: np.cosh, sympy.tanh: np.tanh,
    sympy.sin: np.sin, sympy.cos: np.cos, sympy.tan: np.tan, sympy.atan: np.arctan, sympy.asinh: np.arcsinh,
    sympy.atanh: np.arctanh, sympy.Abs: np.abs, sympy.sign: np.sign, sympy.floor: np.floor,
    sympy.Pow: np.power,
    sympy.Add: np.add, sympy.Mul: np.multiply, sympy.Max: np.maximum, sympy.Min: np.minimum,
    sympy.Lt: np.less, sympy.Le: np.less_equal, sympy.Gt: np.greater, sympy.Ge: np.greater_equal,
    sympy.And: np.logical_and,
})  # fmt: skip
_OTHER_FUNCTIONS = (
    sympy.erf,
    sympy.erfc,
    sympy.sech,
    sympy.Piecewise,
    sympy.functions.elementary.piecewise.ExprCondPair,
)


@lru_cache(maxsize=1 << 14)
def is_elementary(expr: Basic) -> bool:
    """Whether `expr` is built from numbers, symbols and functions that the samples can evaluate."""
    if expr.is_Symbol or expr.is_Number or expr.is_NumberSymbol or expr is sympy.true:
        return True
    return (type(expr) in _UFUNCS or isinstance(expr, _OTHER_FUNCTIONS)) and all(
        map(is_elementary, expr.args)
    )


class LinearBound(NamedTuple):
    """`hypothesis` says that a symbol is above `end` if `sign` is 1, and below it if -1."""

    end: Expr
    sign: int
    hypothesis: Inequality


@lru_cache(maxsize=1 << 12)
def split_linear(expr: Expr, symbol: Symbol) -> tuple[Expr, Expr] | None:
    """(a, b) with `expr` = a `symbol` + b, if `expr` is elementary and has degree 1."""
    if symbol not in expr.free_symbols or not is_elementary(expr) or not expr.is_polynomial(symbol):
        return None
    slope = expr.diff(symbol)
    return None if symbol in slope.free_symbols else (slope, expr.xreplace({symbol: sympy.S.Zero}))


class Samples:
    """Points that meet the elementary hypotheses of a context. Any other part takes arbitrary values."""

    def __init__(self, symbols: tuple[Symbol, ...], hypotheses: tuple[Inequality, ...]) -> None:
        self.hypotheses = [hypothesis for hypothesis in hypotheses if is_elementary(hypothesis.expr)]
        for count in SAMPLE_COUNTS:
            with np.errstate(all="ignore"):
                self._draw_points(symbols, count)
            if self.count >= MIN_SAMPLE_COUNT:
                break

    def _draw_points(self, symbols: tuple[Symbol, ...], count: int) -> None:
        self.count, self._cache = count, dict[tuple[Basic, type], Values]()
        self._points = dict[Symbol, Values]()
        spread = np.resize([0.5, 1.0, 2.0, 4.0], count)
        for index, symbol in enumerate(symbols):
            generator = np.random.default_rng(index)
            step = np.exp(np.clip(spread * generator.standard_normal(count), -9, 9))
            lower, upper = np.full(count, -np.inf), np.full(count, np.inf)
            for hypothesis in self.hypotheses:
                is_ready = hypothesis.expr.free_symbols <= {*self._points, symbol}
                if is_ready and (line := split_linear(hypothesis.expr, symbol)):
                    slope, offset = (self._evaluate(part, np.float64) for part in line)
                    lower = np.where(slope > 0, np.fmax(lower, -offset / slope), lower)
                    upper = np.where(slope < 0, np.fmin(upper, -offset / slope), upper)
            free = np.where(np.isfinite(upper), upper - step, step * generator.choice([-1, 1], count))
            above = np.where(
                np.isfinite(upper),
                (lower + upper * step) / (1 + step),
                lower + step * (3 if symbol.is_integer else 1),
            )
            values = np.where(np.isfinite(lower), above, free)
            self._points[symbol] = np.round(values - 0.3) if symbol.is_integer else values
        is_kept = np.ones(count, dtype=bool)
        for expr, is_strict in self.hypotheses:
            values = self._evaluate(expr, np.float64)
            is_kept &= values > 0 if is_strict else values >= 0
        self._points = {symbol: values[is_kept][:MAX_SAMPLE_COUNT] for symbol, values in self._points.items()}
        self.count, self._cache = min(int(is_kept.sum()), MAX_SAMPLE_COUNT), {}

    def _evaluate(self, expr: Basic, dtype: type) -> Values:
        if (expr, dtype) not in self._cache:
            self._cache[expr, dtype] = np.broadcast_to(
                np.asarray(self._compute(expr, dtype), dtype), self.count
            )
        return self._cache[expr, dtype]

    def _compute(self, expr: Basic, dtype: type) -> object:
        if expr in self._points:
            return self._points[expr]
        if expr.is_Number or expr.is_NumberSymbol or expr is sympy.true:
            return (
                1
                if expr is sympy.true
                else dtype(str(expr.evalf(22)).replace("oo", "inf"))
                if not expr.is_Integer or abs(expr) > 2**53
                else int(expr)
            )
        if isinstance(expr, sympy.Piecewise):
            values, conditions = ([self._evaluate(pair[k], dtype) for pair in expr.args] for k in (0, 1))
            return np.select([condition > 0 for condition in conditions], values, np.nan)
        if isinstance(expr, sympy.erf | sympy.erfc):
            return getattr(scipy.special, type(expr).__name__)(
                self._evaluate(expr.args[0], dtype).astype(float)
            )
        if isinstance(expr, sympy.sech):
            return 1 / np.cosh(self._evaluate(expr.args[0], dtype))
        if (function := _UFUNCS.get(type(expr))) is None:
            return np.random.default_rng(zlib.crc32(str(expr).encode())).uniform(0.3, 2, self.count)
        arguments = [self._evaluate(argument, dtype) for argument in expr.args]
        return function(*arguments) if function.nin == 1 else reduce(function, arguments)

    def evaluate(self, expr: Expr) -> Values:
        """`expr` at each point; 0 where rounding could explain the value, and NaN where it overflows."""
        with np.errstate(all="ignore"):
            coarse, fine = self._evaluate(expr, np.float64), self._evaluate(expr, np.longdouble)
            is_zero = np.abs(fine) <= 100 * np.abs(fine - coarse) + ABSOLUTE_TOLERANCE
            return np.where(np.isfinite(coarse), np.where(is_zero, 0.0, coarse), np.nan)

    def evaluate_at(self, expr: Expr, index: int) -> float:
        with np.errstate(all="ignore"):
            return float(expr) if expr.is_Rational else float(self._evaluate(expr, np.float64)[index])

    def get_sign(self, expr: Expr) -> int:
        """1 if no sample of `expr` is negative, else -1 if none is positive, else 0."""
        values = self.evaluate(expr)
        return 1 if not (values < 0).any() else -1 if not (values > 0).any() else 0

    def is_zero(self, expr: Expr) -> bool:
        return self.get_sign(expr) == self.get_sign(-expr) == 1

    def iterate_bounds(self, symbol: Symbol) -> Iterator[LinearBound]:
        """The bounds that the hypotheses put on `symbol`, the most recent first."""
        for hypothesis in reversed(self.hypotheses):
            if (line := split_linear(hypothesis.expr, symbol)) and (sign := self.get_sign(line[0])):
                yield LinearBound(-line[1] / line[0], sign, hypothesis)


_draw_samples = lru_cache(maxsize=128)(Samples)


def get_samples(context: Context) -> Samples:
    return _draw_samples(context.symbols, context.hypotheses)
