"""The values of an expression along the approach to a limit."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

import sympy
from sympy import Basic, Expr, S

from derive.calculus.domain import DomainReport, DomainStatus, analyze_domain
from derive.claims import Measurement
from derive.claims.limit_statements import MIN_POINTS, Approach, Case
from derive.errors import InputError, Unsupported
from derive.expressions import Copy, Definition, Node, find_instances
from derive.expressions.computed import Computed
from derive.numeric.array_values import is_auxiliary
from derive.numeric.instances import GENERIC_ATOMS, TWO_ATOMS, Instance
from derive.numeric.passes import Program
from derive.numeric.precision import FLOAT64, Precision
from derive.numeric.quadrature import predict_order
from derive.numeric.sampling import SampledProgram
from derive.verify import tuning
from derive.verify.instance_space import InstanceSpace
from derive.verify.trends import Point, compute_step

_POWERS_OF_FOUR = tuple(sympy.Integer(4) ** k for k in range(1, 9))
_CACHED_POINT_COUNT = 1 << 10  # claims, their lemmas and their mutants measure the same sequences


@dataclass(frozen=True)
class MeasuredSequence:
    """The values on one instance, with the claimed limit there."""

    points: tuple[Point, ...]
    limit: Point
    measurements: tuple[Measurement, ...]


class LimitPath:
    """The values that the variable of `approach` takes in one `case`, and the evaluation at them."""

    def __init__(self, expression: Expr, limit: Expr, approach: Approach, given: Sequence[Basic], case: Case):
        self._approach, self._case, self._variable = approach, case, approach.variable
        substitution = dict(case)
        self._expression, self._limit, self._target = (
            part.xreplace(substitution) for part in (expression, limit, approach.to)
        )
        sizes = (copy.signal.size for copy in find_instances(self._expression, Copy))
        self._has_vectors = any(size is not None and size.has(self._variable) for size in sizes)
        self._is_simulated = any(
            node.routine.is_random for node in find_instances(self._expression, Computed)
        )
        default_count = tuning.SEQUENCE_DRAWS if self._has_vectors else 0
        self._draw_count = default_count if approach.samples is None else approach.samples
        self._is_sampled = self._is_simulated or self._draw_count > 0
        self._conditions = [condition.xreplace(substitution) for condition in given]
        self._arguments = [
            argument
            for argument in [each.xreplace(substitution) for each in approach.along]
            or self._list_default_arguments()
            if all(condition.subs(self._variable, argument) is not S.false for condition in self._conditions)
        ]
        if len(self._arguments) < MIN_POINTS:
            raise Unsupported("the conditions of the claim exclude the points of the limit")
        conditions = {
            c.subs(self._variable, argument) for c in self._conditions for argument in self._arguments
        }
        expressions = [self._substitute_argument(self._arguments[-1]), self._limit, self._target]
        self._space = InstanceSpace(expressions, sorted(conditions - {S.true}, key=str))

    def find_domain_violation(self) -> DomainReport | None:
        """The report, if the expression or a finite limit is undefined between the last point and the target.

        A trend is evidence on the measured instances only, where every value was finite. So an inconclusive
        analysis of an average is no violation, and neither is the unknown sign of a computed quantity.
        """
        variable, last, target = self._variable, self._arguments[-1], self._target
        is_rising = target is S.Infinity or (self._approach.from_below and not target.is_infinite)
        tail = [variable > last, variable < target] if is_rising else [variable < last, variable > target]
        conditions = tuple(c for c in (*self._conditions, *tail) if isinstance(c, sympy.Rel))
        report = analyze_domain(
            (self._expression, *[self._limit] * (not self._limit.is_infinite)), conditions
        )
        is_violated = report.status is DomainStatus.VIOLATED and not find_instances(
            self._space.root, Computed
        )
        is_elementary = not self._space.root.has(Node)
        return report if is_violated or (is_elementary and not report.is_defined) else None

    def measure_sequences(self) -> Iterator[MeasuredSequence]:
        """One for a stated case; otherwise two, at default values, if anything is left free."""
        first = self._select_instance(0)
        yield self._measure_sequence(first)
        if not self._case and not self._is_sampled and (first.priors or first.parameters):
            yield self._measure_sequence(self._select_instance(1))

    def _list_default_arguments(self) -> Sequence[Expr]:
        if self._variable.is_integer:
            if self._is_simulated:
                return list(map(S, tuning.SIMULATED_SIZES))
            if self._has_vectors:
                return list(map(S, tuning.ENUMERATED_SIZES if self._draw_count else tuning.QUADRATURE_SIZES))
            # Exact powers would hide an oscillation such as (-1)^n.
            return [power + k for k, power in enumerate(_POWERS_OF_FOUR)]
        if self._target.is_infinite:
            return [sympy.sign(self._target) * power for power in _POWERS_OF_FOUR]
        return [self._target + (-1 if self._approach.from_below else 1) / power for power in _POWERS_OF_FOUR]

    def _substitute_argument(self, argument: Expr) -> Expr:
        """A size stays symbolic, since the instance gives its value."""
        if self._variable.is_integer:
            return self._expression
        return Definition("", [self._variable], self._expression)(argument)

    def _select_instance(self, seed: int) -> Instance:
        atoms = TWO_ATOMS if self._has_vectors else GENERIC_ATOMS
        return self._space.get_typical_instance(
            self._space.base_sizes, atoms[seed:] + atoms[:seed], seed=seed
        )

    def _measure_sequence(self, instance: Instance) -> MeasuredSequence:
        limit = (
            Point(0, float(self._limit), 0)
            if self._limit.is_infinite
            else _evaluate_point(self._limit, instance)
        )
        points: list[Point] = []
        measurements = []
        for argument in self._arguments:
            sizes = dict(instance.sizes) | (
                {self._variable: int(argument)} if self._variable.is_integer else {}
            )
            resized = replace(instance, sizes=tuple(sizes.items()))
            try:
                point = self._measure_point(argument, resized)
            except Unsupported:
                if len(points) < MIN_POINTS:
                    raise
                break
            points.append(point)
            measurements.append(self._describe_point(argument, resized, point, limit))
        if not all(0 < near.distance < far.distance for far, near in pairwise(points)):
            raise InputError(f"the points {self._arguments} do not approach {self._target}")
        return MeasuredSequence(tuple(points), limit, tuple(measurements))

    def _measure_point(self, argument: Expr, instance: Instance) -> Point:
        offset = 1 / argument if self._target.is_infinite else argument - self._target
        distance = abs(float(offset) if offset.is_number else _evaluate_point(offset, instance).value)
        expression = self._substitute_argument(argument)
        if self._is_sampled:
            return _sample_point(expression, instance, self._draw_count)._replace(distance=distance)
        return _evaluate_point(expression, instance)._replace(distance=distance)

    def _describe_point(self, argument: Expr, instance: Instance, point: Point, limit: Point) -> Measurement:
        stated = [(name, value.subs(self._variable, argument)) for name, value in self._case]
        values = dict([*stated, *instance.sizes, *instance.parameters, (self._variable, argument)])
        symbols = {
            name: str(value) for name, value in values.items() if name.is_Symbol and not is_auxiliary(name)
        }
        priors = [*instance.priors, *((name, value) for name, value in stated if not name.is_Symbol)]
        sampling = (
            "simulation" if self._is_simulated else f"enumeration, {self._draw_count} draws of the disorder"
        )
        return Measurement(
            sizes=frozendict({str(name): value for name, value in symbols.items() if name.is_integer}),
            priors=frozendict({name.name: str(value) for name, value in priors}),
            parameters=frozendict(
                {name.name: value for name, value in symbols.items() if not name.is_integer}
            ),
            left=f"{point.value:.{4 if self._is_sampled else 9}g}",
            right=f"{limit.value:.9g}",
            error=f"{point.error + point.standard_error:.2g}",
            method=f"{sampling}; one standard error" if self._is_sampled else "quadrature",
        )


@lru_cache(maxsize=_CACHED_POINT_COUNT)
def _sample_point(expression: Expr, instance: Instance, draw_count: int) -> Point:
    [(value, standard_error, error)] = SampledProgram([expression], instance, draw_count).compute_estimates()
    return Point(0, value, error, standard_error)


@lru_cache(maxsize=_CACHED_POINT_COUNT)
def _evaluate_point(expression: Expr, instance: Instance) -> Point:
    """In float64, or in multiple precision if that overflows or cancels."""
    program, best = Program([expression], instance), None
    first_order = predict_order(InstanceSpace([expression]).get_amplitude(instance), tuning.ROUGH_DIGITS)
    precisions: tuple[Precision, ...] = FLOAT64, tuning.SEQUENCE_DIGITS
    for precision in precisions:
        for _, [[reading]] in program.generate_readings(
            [instance], precision, first_order, tuning.SEQUENCE_POINT_BUDGET
        ):
            if not reading.is_finite:
                break
            point = Point(0, float(reading.value), float(reading.error))
            if best is None or point.error < best.error or compute_step(best, point):
                best = point
            if reading.error <= tuning.SEQUENCE_TOLERANCE * abs(reading.value):
                return _require_finite(best)
            if reading.error < tuning.ROUNDING_FLOOR_MARGIN * reading.rounding:
                break
        else:
            break  # the budget is spent, and more digits would cost more
    return _require_finite(best)


def _require_finite(point: Point | None) -> Point:
    if point is None or math.isinf(point.value):
        raise Unsupported("a value is not finite, or is beyond the reach of quadrature")
    return point
