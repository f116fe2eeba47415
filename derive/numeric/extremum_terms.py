"""Evaluation of suprema, infima and their positions: a search, certified where the body is elementary."""

import math
from collections.abc import Mapping
from functools import cached_property, reduce
from operator import or_
from typing import NamedTuple

import gmpy2
import numpy as np
from sympy import Expr, S

from derive.expressions.extrema import Extremum
from derive.numeric.amplitudes import find_amplitudes, find_node_amplitudes, substitute_points
from derive.numeric.branch_and_bound import Enclosure, check_upper_bound, is_eventually_decreasing
from derive.numeric.caches import BoundedCache, create_cache
from derive.numeric.compiler import CompileContext, compile_node
from derive.numeric.diagnostics import Direction
from derive.numeric.extremum_search import (
    MAX_SMALL_BATCH,
    ExtremumSearch,
    ExtremumTerm,
    Objective,
    SearchResult,
)
from derive.numeric.interval_jets import Jet, JetEvaluator, is_elementary
from derive.numeric.intervals import Interval, IntervalArithmetic
from derive.numeric.pass_scope import Method, RuleFamily, Scope
from derive.numeric.resolution import find_narrow_features, find_near_roots, has_unit_scale
from derive.numeric.terms import Function, Power, Term, find_descendants
from derive.numeric.tracked_array import Array, TrackedArray

_MAX_CERTIFIED_COLUMNS = 6
_MAX_RESTARTS = 6  # of the search, each from a point that exceeded its previous result
_MAX_FEATURE_REFINEMENTS, _MAX_FEATURES, _FEATURE_SUBDIVISIONS = 12, 8, 16
_GUARD_BITS = 32
_ERROR_FACTOR = 4  # the certified bound exceeds the scanned maximum by this multiple of its error

type _Inputs = Mapping[Term, TrackedArray]


class _Extrema(NamedTuple):
    """A `value` and its `error` in ulps for each column, and the `direction` in which one may be wrong."""

    value: Array
    error: Array
    direction: Direction


_search_cache: BoundedCache[_Extrema] = create_cache(
    2048
)  # the links of a chain, and their mutants, repeat small searches


class _EvaluatedExtremum(ExtremumTerm):
    @cached_property
    def _is_elementary(self) -> bool:
        return is_elementary(self.children[0], self.data.variable)

    @cached_property
    def _nested_extrema(self) -> list[ExtremumTerm]:
        """The extrema in the body that depend on the variable. They are searched in batches, uncertified."""
        descendants = find_descendants(self.children[:1])
        return [term for term in descendants if isinstance(term, ExtremumTerm) and not term.free <= self.free]

    @cached_property
    def _nonlinear_terms(self) -> list[Term]:
        """The functions and denominators in the body whose arguments need no quadrature."""
        return [
            term
            for term in find_descendants(self.children[:1])
            if (isinstance(term, Function) and has_unit_scale(term.data))
            or (isinstance(term, Power) and term.data < 0)
            if term.free - self.free == self.bound and not term.loop_nests
        ]

    def evaluate(self, scope: Scope) -> TrackedArray:
        arrays = {term: scope.evaluate(term) for term in self.inputs}
        shape = np.broadcast_shapes(*(np.shape(array.float64) for array in arrays.values()))
        inputs = {term: _flatten_array(array, shape) for term, array in arrays.items()}
        method, column_count = scope.method, math.prod(shape)
        if column_count > MAX_SMALL_BATCH:
            result = self._search(method, inputs, column_count)
        else:
            key = self, method, column_count, *((*array.value, *array.error) for array in inputs.values())
            result = _search_cache.get_or_create(key, lambda: self._search(method, inputs, column_count))
        if result.direction:
            scope.diagnostics.mark_uncertified(self, result.direction)
            for nested in self._nested_extrema:
                scope.diagnostics.mark_uncertified(nested, _get_scan_direction(nested.data))
        return scope.arithmetic.track(result.value.reshape(shape), result.error.reshape(shape))

    def _search(self, method: Method, inputs: _Inputs, column_count: int) -> _Extrema:
        is_screening = method.arithmetic.is_float and method.family is RuleFamily.PRIMARY and self.free
        if (
            is_screening
            or column_count > _MAX_CERTIFIED_COLUMNS
            or not (self._is_elementary or self._nonlinear_terms)
        ):
            result = ExtremumSearch(self, method, inputs, column_count).run()
            return self._label_scan(result)
        search_column = self._search_elementary if self._is_elementary else self._search_with_features
        columns = [
            search_column(
                method,
                {term: array.take([index]) if array.size > 1 else array for term, array in inputs.items()},
            )
            for index in range(column_count)
        ]
        values, errors, directions = zip(*columns, strict=True)
        return _Extrema(np.concatenate(values), np.concatenate(errors), reduce(or_, directions))

    def _label_scan(self, result: SearchResult) -> _Extrema:
        """An infinite result is an extrapolation of the scan, so it is not a one-sided bound."""
        has_infinite_value = np.any(abs(result.value) == math.inf)
        return _Extrema(
            result.value,
            result.error,
            Direction.BOTH if has_infinite_value else _get_scan_direction(self.data),
        )

    def _search_elementary(self, method: Method, inputs: _Inputs) -> _Extrema:
        """Search one column, and restart from each higher point that branch and bound finds."""
        arithmetic = IntervalArithmetic(method.arithmetic.bits + _GUARD_BITS)
        points = {term: Interval.from_point(array.value[0]) for term, array in inputs.items()}
        domain = Interval(points[self.children[1]].lower, points[self.children[2]].upper)
        enclose = self._create_enclosure(points, arithmetic)
        extra_points: list[float] = []
        for _ in range(_MAX_RESTARTS):
            value, error, best = ExtremumSearch(self, method, inputs, 1, extra_points).run()
            maximum, maximum_error, point, point_error = (gmpy2.mpfr(part[0]) for part in best)
            if maximum == math.inf:
                if is_eventually_decreasing(enclose, domain):
                    break
                return _Extrema(value, error, Direction.NONE)
            if not abs(maximum) < math.inf or not domain.lower <= domain.upper:
                return _Extrema(value, error, _get_scan_direction(self.data))
            bound = maximum + _ERROR_FACTOR * maximum_error
            peak = Interval(point - point_error, point + point_error)
            check = check_upper_bound(enclose, domain, bound, peak, arithmetic)
            if check.counterexample is None:
                return _Extrema(
                    value, error, Direction.NONE if check.is_certified else _get_scan_direction(self.data)
                )
            extra_points += filter(math.isfinite, map(float, check.counterexample))
        return _Extrema(value * math.nan, error, Direction.BOTH)

    def _create_enclosure(self, inputs: Mapping[Term, Interval], arithmetic: IntervalArithmetic) -> Enclosure:
        """Return the enclosure of the signed body."""
        evaluator = JetEvaluator(self.data.variable, inputs, arithmetic)

        def enclose(domain: Interval) -> Jet:
            jet = evaluator.evaluate(self.children[0], domain)
            return jet if self.data.sign > 0 else Jet(*map(arithmetic.negate, jet))

        return enclose

    def _search_with_features(self, method: Method, inputs: _Inputs) -> _Extrema:
        """Search one column, with more points wherever the scan does not resolve a nonlinear term."""
        search, column = ExtremumSearch(self, method, inputs, 1).to_float64(), np.arange(1)
        grid = points = np.unique(search.get_scan_points(column))
        for _ in range(_MAX_FEATURE_REFINEMENTS if len(grid) > 2 else 0):
            scope, is_unresolved = (
                search.open_scope(points[:, None], column),
                np.zeros(len(points), dtype=bool),
            )
            for term in self._nonlinear_terms:
                values = scope.evaluate(term.children[0]).float64.ravel()
                is_unresolved |= (
                    find_near_roots(values, points)
                    if isinstance(term, Power)
                    else find_narrow_features(values)
                )
            indices = 1 + np.flatnonzero(is_unresolved[1:-1])[:_MAX_FEATURES]
            if not indices.size:
                break
            points = np.union1d(
                points, np.linspace(points[indices - 1], points[indices + 1], _FEATURE_SUBDIVISIONS)
            )
        result = ExtremumSearch(self, method, inputs, 1, np.setdiff1d(points, grid).tolist()).run()
        return self._label_scan(result)


def _get_scan_direction(objective: Objective) -> Direction:
    """A scan gives a lower bound on a supremum, an upper bound on an infimum, and no bound on a position."""
    if objective.is_argument:
        return Direction.BOTH
    return Direction.HIGHER if objective.sign > 0 else Direction.LOWER


def _flatten_array(array: TrackedArray, shape: tuple[int, ...]) -> TrackedArray:
    target_shape = shape if array.size > 1 else np.shape(array.float64)
    return array.rearrange(lambda component: np.broadcast_to(component, target_shape).ravel())


@compile_node.register(Extremum)
def _compile_extremum(node: Extremum, context: CompileContext) -> Term:
    inner, variable = context.bind_symbol(node.variable)
    lower, upper = node.limits
    objective = Objective(
        variable, node.sign, node.is_point, (bool(lower.is_infinite), bool(upper.is_infinite))
    )
    return _EvaluatedExtremum(
        objective, inner.compile(node.body), context.compile(lower), context.compile(upper)
    )


@find_node_amplitudes.register(Extremum)
def _find_extremum_amplitudes(node: Extremum) -> frozenset[Expr]:
    points = [S.One if limit.is_infinite else limit for limit in node.limits]
    return substitute_points(find_amplitudes(node.body), node.variable, points).union(
        *map(find_amplitudes, node.limits)
    )
