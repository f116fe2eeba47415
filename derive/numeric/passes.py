"""Evaluation of compiled expressions at increasing quadrature orders."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import mpmath
import numpy as np
from gmpy2 import mpq
from sympy import Basic, Expr
from sympy.core.function import AppliedUndef

from derive.expressions import ParameterArray, find_instances
from derive.flint_precision import synchronized
from derive.numeric.amplitudes import estimate_degree
from derive.numeric.binders import GaussianAxis, count_derivatives
from derive.numeric.compiler import Compiler
from derive.numeric.diagnostics import ALL_SAMPLES, KinkSide
from derive.numeric.dynamic_range import estimate_untracked_error, has_extreme_values, has_reliable_error
from derive.numeric.error_direction import propagate_direction
from derive.numeric.floating_point import FloatArithmetic, to_mpf
from derive.numeric.free_variables import bind_input, describe_input, get_number, is_random, list_inputs
from derive.numeric.instances import Instance, create_test_function
from derive.numeric.integral_cache import evaluate_with_cache, find_outermost_integrals
from derive.numeric.kinks import IntegratedKinks, find_integrated_kinks
from derive.numeric.pass_scope import Method, RuleFamily, Scope
from derive.numeric.precision import FLOAT64, Precision
from derive.numeric.quadrature import ORDERS, estimate_tail_mass
from derive.numeric.readings import (
    ERRATIC_CONVERGENCE_RATE,
    ERRATIC_HISTORY_LENGTH,
    PassValue,
    create_reading,
)
from derive.numeric.readings import Reading as Reading
from derive.numeric.terms import Term, find_descendants, merge_loop_nests, sort_variables
from derive.numeric.tracked_array import Array, TrackedArray

_MAX_FLOAT64_ELEMENTS = 6_000_000  # in one array
_MAX_MPFR_COST = 36_000_000  # of one operation on one array
_MPFR_RELATIVE_COST = 25  # of an operation at up to 60 digits, against one in float64
_UNDERFLOW_ERROR = 1e-300
_ROUNDING_SAFETY_FACTOR = 4
_MAX_CONFIRMATION_READINGS = 12
_CONFIRMATION_MARGIN = 1e5  # of the spread of the values over their total error, at which `confirm` stops


class PassResult(NamedTuple):
    order: int
    rows: list[list[PassValue]]  # by instance, then by expression
    has_unreached_threshold: bool  # whether a branch of some integrand lies beyond all nodes
    has_possible_pole: bool


class Program:
    """Expressions compiled for the sizes and priors of `instance`, to be run at any parameter values."""

    @synchronized
    def __init__(self, exprs: Sequence[Expr], instance: Instance, compiler: Compiler | None = None) -> None:
        self.compiler = compiler or create_compiler(exprs, instance)
        self.terms = self._compile(exprs)
        self.free = list_inputs(frozenset().union(*(term.free for term in self.terms)), self.compiler)
        self.loop_nests = merge_loop_nests(term.loop_nests for term in self.terms) or {(): frozenset()}
        self.degree = max(map(estimate_degree, exprs))
        self.has_possible_pole = False  # in any pass so far
        self._kink_sides: set[KinkSide] = set()
        self._work_cache: dict[tuple[int, Precision], float] = {}

    def _compile(self, exprs: Sequence[Expr]) -> list[Term]:
        return [self.compiler.context.compile(expr) for expr in exprs]

    @cached_property
    def dimension(self) -> int:
        """The largest number of Gaussian noises that are integrated jointly."""
        return max(
            sum(axis.dimension for axis in nest if isinstance(axis, GaussianAxis)) for nest in self.loop_nests
        )

    @cached_property
    def derivative_order(self) -> int:
        """The highest total order of nested derivatives."""
        return count_derivatives(self.loop_nests)

    @cached_property
    def is_exact(self) -> bool:
        """Whether there is no quadrature, so that the order has no effect."""
        is_constant = all(axis(2) == axis(3) for nest in self.loop_nests for axis in nest)
        return is_constant and self.count_elements(ORDERS[0]) == self.count_elements(ORDERS[-1])

    @cached_property
    def is_random(self) -> bool:
        """Whether a signal, a replica, a noise or an observation is free."""
        return any(map(is_random, self.free))

    @cached_property
    @synchronized
    def kinks(self) -> IntegratedKinks:
        return find_integrated_kinks(self.terms, frozenset(self.free), self.compiler.get_law)

    @property
    def cases(self) -> set[tuple[Basic, int]]:
        """The (kink, sign of a test) pairs that the passes so far have reached."""
        return _get_cases(self._kink_sides)

    @property
    def unreached_kinks(self) -> frozenset[Basic]:
        """The kinks in a continuous integration variable of which the passes so far reached one side only."""
        return self.kinks.find_unreached(self._kink_sides)

    @cached_property
    def _outermost_integrals(self) -> list[Term]:
        return find_outermost_integrals(self.terms)

    @cached_property
    def _cost_per_element(self) -> float:
        return 1 + len(find_descendants(self.terms)) / 150

    def count_elements(self, order: int) -> int:
        """Return the size of the largest array at the quadrature order `order`."""
        return max(math.prod(axis(order) for axis in nest) for nest in self.loop_nests)

    def estimate_cost(self, order: int, precision: Precision) -> float:
        """Estimate the cost of one pass, in units of about 0.1 microseconds, without measuring any time."""
        if (cost := self._work_cache.get((order, precision))) is None:
            axes = (axis for nest in self.loop_nests for axis in nest if isinstance(axis, GaussianAxis))
            element_count = max(
                [self.count_elements(order), *(axis(order) * axis.dimension for axis in axes)]
            )
            factor, limit = 1.0, _MAX_FLOAT64_ELEMENTS
            if isinstance(precision, int):
                factor, limit = _MPFR_RELATIVE_COST * max(1, precision / 60), _MAX_MPFR_COST
            # `element_count` may exceed the range of float64, so it is compared before it is multiplied.
            cost = (
                math.inf
                if element_count > limit / factor
                else element_count * factor * self._cost_per_element
            )
            self._work_cache[order, precision] = cost
        return cost

    def generate_readings(
        self,
        instances: Sequence[Instance],
        precision: Precision,
        first_order: int,
        budget: float,
        family: RuleFamily = RuleFamily.PRIMARY,
    ) -> Iterator[tuple[Method, list[list[Reading]]]]:
        """Yield readings, by instance and expression, at each order after `first_order` within `budget`."""
        min_order = max(first_order, self.degree // 2 + 1)
        orders = [order for order in ORDERS if order >= min_order][: 3 if self.is_exact else None]
        history_length = ERRATIC_HISTORY_LENGTH if self.kinks.is_erratic and not self.is_exact else 1
        lower_orders = [order for order in ORDERS if self.degree // 2 < order < min_order][::-1][
            : history_length - 1
        ]
        is_order_independent = self.is_exact and not isinstance(precision, int) and not self.derivative_order
        history: deque[PassResult] = deque(maxlen=history_length + 1)
        for index, order in enumerate(orders):
            budget -= self.estimate_cost(order, precision) * len(instances)
            reserve = (
                self.estimate_cost(orders[1], precision) * len(instances)
                if index == 0 and len(orders) > 1
                else 0
            )
            if not budget >= reserve:
                return
            for lower_order in reversed(lower_orders) if index == 0 else ():
                history.append(self.run_pass(instances, self.get_method(lower_order, precision, family)))
            method = self.get_method(order, precision, family)
            is_repeat = index > 0 and is_order_independent
            result = history[-1]._replace(order=order) if is_repeat else self.run_pass(instances, method)
            history.append(self._compare_families(result, instances, method) if index else result)
            if index > 0:
                yield method, self._create_readings(history, method)

    def confirm(self, instance: Instance, method: Method, budget: float) -> list[Reading] | None:
        """Repeat a reading that `method` gave with the secondary rules, certifying extrema where possible.

        The order rises until the values are clearly apart. Return None if `budget` does not cover two passes.
        """
        first_order = ORDERS[max(ORDERS.index(method.order) - 1, 0)]
        candidates = self.generate_readings(
            [instance], method.precision, first_order, budget, RuleFamily.SECONDARY
        )
        row = None
        for _, [row] in islice(candidates, _MAX_CONFIRMATION_READINGS):
            values, error = [reading.value for reading in row], sum(reading.error for reading in row)
            spread = max(values) - min(values) if len(row) > 1 else abs(values[0])
            is_apart = spread > _CONFIRMATION_MARGIN * error and all(reading.is_converged for reading in row)
            if is_apart or not error > 10 * sum(reading.rounding for reading in row):
                break
        return row

    def _compare_families(
        self, result: PassResult, instances: Sequence[Instance], method: Method
    ) -> PassResult:
        """Add the difference between families: symmetric nodes give a principal value at every order."""
        if not result.has_possible_pole or method.family is RuleFamily.SECONDARY:
            return result
        other = self.run_pass(instances, method._replace(family=RuleFamily.SECONDARY))
        rows = [
            [
                own._replace(rule_difference=abs(own.value - value.value))
                for own, value in zip(*pair, strict=True)
            ]
            for pair in zip(result.rows, other.rows, strict=True)
        ]
        return result._replace(rows=rows)

    def _create_readings(self, history: Sequence[PassResult], method: Method) -> list[list[Reading]]:
        order, to_number = method.order, float if method.arithmetic.is_float else mpmath.mpf
        tail_mass = estimate_tail_mass(order) if self.dimension else 0
        absolute_tail = to_number(
            (tail_mass or mpmath.exp(-order)) if history[-1].has_unreached_threshold else 0
        )
        relative_tail = to_number(tail_mass + self.kinks.estimate_hidden_share(order, self.cases))
        decay_factors = [(result.order / order) ** ERRATIC_CONVERGENCE_RATE for result in history][1:]
        return [
            [
                create_reading(values, decay_factors, relative_tail, absolute_tail)
                for values in zip(*rows, strict=True)
            ]
            for rows in zip(*(result.rows for result in history), strict=True)
        ]

    def get_method(self, order: int, precision: Precision, family: RuleFamily = RuleFamily.PRIMARY) -> Method:
        """Consecutive orders also differ in precision and step, to reveal those errors too."""
        parity, precision_factor = ORDERS.index(order) % 2, self.derivative_order + 2
        if not isinstance(precision, int):
            return Method(FloatArithmetic(), order, 50 // precision_factor - 2 - parity, family)
        step_bits = math.ceil((precision + 6) * math.log2(10) / 2) + parity
        # MPFR is fastest just below a multiple of the limb size.
        bits = 32 * math.ceil(((step_bits + 12) * precision_factor + 2) / 32) - 2 + parity
        return Method(FloatArithmetic(bits), order, step_bits, family, precision)

    @synchronized
    def run_pass(self, instances: Sequence[Instance], method: Method) -> PassResult:
        with self._open_scope(instances, method) as scope:
            arrays = evaluate_with_cache(self.terms, self._outermost_integrals, scope)
            pairs = zip(self.terms, arrays, strict=True)
            columns = [_create_column(term, array, len(instances), scope) for term, array in pairs]
        diagnostics, cases = scope.diagnostics, _get_cases(scope.diagnostics.kink_sides)
        self._kink_sides |= diagnostics.kink_sides
        self.has_possible_pole |= diagnostics.has_possible_pole
        has_unreached = any(not {(kink, 1), (kink, -1)} <= cases for kink in self.kinks.noise_thresholds)
        rows = list(map(list, zip(*columns, strict=True)))
        return PassResult(method.order, rows, has_unreached, diagnostics.has_possible_pole)

    @synchronized
    def has_extreme_values(self, instance: Instance, method: Method) -> bool:
        """Whether a pass with `method` at `instance` has intermediate values beyond the range of float64."""
        with self._open_scope([instance], method) as scope:
            for term in self.terms:
                scope.evaluate(term)
            return has_extreme_values(scope)

    @contextmanager
    def _open_scope(self, instances: Sequence[Instance], method: Method) -> Iterator[Scope]:
        scope = Scope(method, {})
        with method.arithmetic.activate():
            try:
                for variable in self.free:
                    bind_input(scope, variable, self.compiler, instances)
                yield scope
            finally:
                scope.release()

    @synchronized
    def format_random_values(self, instance: Instance) -> dict[str, str]:
        """Format the values that `instance` gives to the free random variables."""
        if not self.is_random:
            return {}
        with self._open_scope([instance], self.get_method(ORDERS[0], FLOAT64)) as scope:
            variables = sort_variables(filter(is_random, self.free))
            return {variable.name: describe_input(scope, variable, self.compiler) for variable in variables}

    def get_array_values(self, instance: Instance) -> dict[str, mpq]:
        """Return the entries of the arrays of parameters that the expressions read."""
        entries = (variable for variable in self.free if isinstance(variable.source, ParameterArray))
        return {variable.name: get_number(variable, instance) for variable in entries}


def create_compiler(exprs: Sequence[Expr], instance: Instance) -> Compiler:
    """Create a compiler for `instance`, with a test function for each unspecified function in `exprs`."""
    uses = [use for expr in exprs for use in find_instances(expr, AppliedUndef)]
    functions = {use.func: create_test_function(use.func, len(use.args)) for use in uses}
    return Compiler(dict(instance.sizes), dict(instance.priors), functions)


def _get_cases(sides: set[KinkSide]) -> set[tuple[Basic, int]]:
    return {(side.kink.data, side.sign) for side in sides}


def _create_column(term: Term, array: TrackedArray, count: int, scope: Scope) -> list[PassValue]:
    """Split `array`, the value of `term` in `scope`, into one record for each of `count` instances."""
    values, scales, errors = (
        np.full(count, np.ravel(part)) for part in (array.value, array.magnitude, array.error)
    )
    bits, diagnostics = scope.arithmetic.bits, scope.diagnostics
    roundings: Array
    if scope.arithmetic.is_float:
        roundings = np.ldexp(_ROUNDING_SAFETY_FACTOR * errors, -bits) + np.where(
            errors > 0, _UNDERFLOW_ERROR, 0
        )
        fields = [part.tolist() for part in (values, scales, roundings, errors)]
    else:
        scales, errors = (np.where(np.isfinite(part), part, 0.0) for part in (scales, errors))
        roundings = [mpmath.ldexp(_ROUNDING_SAFETY_FACTOR * to_mpf(error), -bits) for error in errors]
        for index in np.flatnonzero(~np.full(count, np.ravel(has_reliable_error(array)))).tolist():
            untracked_error = estimate_untracked_error(values[index], find_descendants([term]), scope)
            roundings[index] += _ROUNDING_SAFETY_FACTOR * to_mpf(untracked_error)
        fields = [list(map(to_mpf, values)), list(map(to_mpf, scales)), roundings, list(map(to_mpf, errors))]
    direction, unresolved = (
        propagate_direction(term, diagnostics.uncertified_extrema),
        diagnostics.unresolved_samples,
    )
    return [
        PassValue(
            value, scale, rounding, magnitude, not unresolved.isdisjoint({index, ALL_SAMPLES}), direction
        )
        for index, (value, scale, rounding, magnitude) in enumerate(zip(*fields, strict=True))
    ]
