"""Elementary formulas on arrays of floats, with a running bound on the rounding error."""

from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np
import sympy
from numpy.typing import NDArray
from sympy import Basic, Symbol

type Array = NDArray[np.floating]


class Estimate(NamedTuple):
    """Values and first-order bounds on their absolute errors. An error of NaN or infinity is no bound."""

    value: Array
    error: Array


class FloatEvaluator:
    """Evaluates at the exact `point`, in the arithmetic of `dtype`. Call it under `np.errstate`."""

    def __init__(self, point: Mapping[Symbol, Array], dtype: type[np.floating]) -> None:
        self._point, self._dtype, self._limits = point, dtype, np.finfo(dtype)

    def evaluate(self, expr: Basic) -> Estimate:
        """`expr` at the point. An operation that has no rule here gets an infinite error."""
        match expr:
            case Symbol():
                return self._make_exact(self._point[expr])
            case sympy.Integer() if abs(expr) < 2**53:
                return self._make_exact(int(expr))
            case sympy.Rational():
                return self._round(np.asarray(self._dtype(str(expr.p)) / self._dtype(str(expr.q))), 0)
            case sympy.Add():
                return reduce(self._add, map(self.evaluate, expr.args))
            case sympy.Mul():
                return reduce(self._multiply, map(self.evaluate, expr.args))
            case sympy.Pow() if expr.exp.is_Rational:
                base, exponent = self.evaluate(expr.base), self.evaluate(expr.exp).value
                value = base.value**exponent
                relative_error = np.where(base.error == 0, 0, base.error / abs(base.value))
                return self._round(value, abs(exponent * value) * relative_error)
            case sympy.log():
                has_unit_term = expr.args[0].as_coeff_Add()[0] == 1
                argument = self.evaluate(expr.args[0] - int(has_unit_term))
                value = (np.log1p if has_unit_term else np.log)(argument.value)
                return self._round(value, argument.error / abs(argument.value + has_unit_term))
            case sympy.Max() if len(expr.args) == 2:
                first, second = expr.args
                return self._select(
                    self.evaluate(first - second), self.evaluate(first), self.evaluate(second)
                )
            case sympy.Piecewise() if len(expr.args) == 2 and expr.args[1].cond == sympy.true:
                (first, condition), (second, _) = expr.args
                margin = self.evaluate(condition.gts - condition.lts)
                return self._select(margin, self.evaluate(first), self.evaluate(second))
        return Estimate(np.asarray(np.nan), np.asarray(np.inf))

    def _make_exact(self, number: Array | int) -> Estimate:
        value = np.asarray(number, dtype=self._dtype)
        return Estimate(value, np.zeros_like(value))

    def _round(self, value: Array, propagated_error: Array | int) -> Estimate:
        return Estimate(value, propagated_error + self._limits.eps * abs(value))

    def _add(self, left: Estimate, right: Estimate) -> Estimate:
        return self._round(left.value + right.value, left.error + right.error)

    def _multiply(self, left: Estimate, right: Estimate) -> Estimate:
        value = left.value * right.value
        error = abs(left.value) * right.error + abs(right.value) * left.error
        underflows = (abs(value) < self._limits.tiny) & (left.value != 0) & (right.value != 0)
        return self._round(value, np.where(underflows, np.inf, error))

    @staticmethod
    def _select(margin: Estimate, if_nonnegative: Estimate, if_negative: Estimate) -> Estimate:
        is_certain = (abs(margin.value) > margin.error) | np.isinf(margin.value)
        value, error = (
            np.select([margin.value >= 0, margin.value < 0], [first, second], np.nan)
            for first, second in zip(if_nonnegative, if_negative, strict=True)
        )
        return Estimate(value, np.where(is_certain, error, np.inf))
