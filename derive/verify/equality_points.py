"""Refutes a strict inequality at a point where its sides are exactly equal."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import combinations, islice

import sympy
from sympy import Basic, Expr, S, Symbol
lazy from scipy import optimize

from derive.calculus import Comparison
from derive.claims import Measurement
from derive.errors import InputError, Unsupported
from derive.expressions import Node
from derive.numeric.float_functions import compile_float_function, convert_to_rational
from derive.numeric.instances import Instance
from derive.numeric.precision import FLOAT64
from derive.verify import tuning
from derive.verify.comparator import NumericComparator
from derive.verify.differences import NumericDifference, Sides
from derive.verify.instance_selection import select_affordable
from derive.verify.instance_space import InstanceSpace
from derive.verify.measurements import describe_difference
from derive.verify.parameter_ranges import get_range
from derive.verify.special_values import get_exact_values, list_critical_values

type Point = dict[Symbol, Expr]
_SIMPLE_VALUES = (S.One, S.Zero, S.NegativeOne, S.Half, S(2))


def find_equality_point(
    comparator: NumericComparator, sides: Sides, differences: Sequence[NumericDifference]
) -> Measurement | None:
    """A witness at which float64 finds a tie and the calculus proves it. `differences` are the search's."""
    ties = (each.instance for each in differences if _is_tie(each))
    # Ties of the search are mostly underflow at extreme parameters, so the simplest come first.
    candidates = [
        *_find_simple_ties(comparator, sides, differences),
        *((instance, get_exact_values(instance)) for instance in islice(ties, 1)),
    ]
    for instance, point in candidates[: tuning.MAX_EQUALITY_POINTS]:
        with suppress(Unsupported, InputError):
            if witness := _prove_tie(comparator, sides, instance, point):
                return witness
    return None


def _is_tie(difference: NumericDifference) -> bool:
    is_zero = difference.is_finite and abs(difference.value) <= difference.error < 1e-12
    return not difference.is_significant and (difference.digits >= tuning.INSTANCE_DIGITS or is_zero)


def _find_simple_ties(
    comparator: NumericComparator, sides: Sides, differences: Sequence[NumericDifference]
) -> Iterator[tuple[Instance, Point]]:
    space = comparator.space
    positive = (difference for difference in differences if difference.slack > 0)
    closest = min(positive, key=lambda difference: difference.slack, default=None)
    starts = [space.get_typical_instance(space.base_sizes), *([closest.instance] if closest else [])]
    ties = [difference.instance for difference in differences if _is_tie(difference)]
    starts += {instance.shape: instance for instance in reversed(ties)}.values()
    for start in starts[: tuning.MAX_EQUALITY_POINTS]:
        points = {_build_instance(start, point): point for point in _generate_points(space, sides, start)}
        batch = select_affordable(
            comparator, sides, list(filter(space.is_inside, points)), tuning.SPECIAL_VALUE_BUDGET
        )
        with suppress(Unsupported):
            measured = comparator.measure_differences(
                sides, batch, FLOAT64, tuning.SEARCH_BATCH_DIGITS, 4 * tuning.SPECIAL_VALUE_BUDGET
            )
            yield from ((each.instance, points[each.instance]) for each in measured if _is_tie(each))


def _build_instance(start: Instance, point: Point) -> Instance:
    values = {symbol: convert_to_rational(value) for symbol, value in point.items()}
    return replace(start, parameters=tuple((symbol, values[symbol]) for symbol, _ in start.parameters))


def _generate_points(space: InstanceSpace, sides: Sides, start: Instance) -> Iterator[Point]:
    """`start` with parameters at simple values, at roots, equal to each other, or at a local minimum."""
    values = get_exact_values(start)
    parameters = [symbol for symbol in space.parameters if not symbol.is_Dummy]
    yield from (values | dict.fromkeys(parameters, value) for value in _SIMPLE_VALUES)
    for symbol in parameters:
        for value in (*_SIMPLE_VALUES, *list_critical_values(space, start, symbol)):
            yield values | {symbol: value}
    yield from (values | {first: values[second]} for first, second in combinations(parameters, 2))
    if parameters and not space.root.has(Node) and not space.functions:
        groups = [[symbol] for symbol in parameters] + [parameters] * (len(parameters) > 1)
        yield from (_find_minimizer(sides[0] - sides[1], group, values) for group in groups)


def _find_minimizer(difference: Expr, parameters: list[Symbol], values: Point) -> Point:
    """`values`, with `parameters` at a local minimum of |`difference`| if it has a recognized exact form."""
    evaluate, start = (
        compile_float_function(difference),
        {symbol: float(value) for symbol, value in values.items()},
    )
    ranges = {symbol: get_range(symbol, values) for symbol in parameters}

    def compute_objective(coordinates: Sequence[float]) -> float:
        moved = dict(zip(parameters, map(float, coordinates), strict=True))
        is_inside = all(ranges[symbol].has_value(value) for symbol, value in moved.items())
        result = abs(evaluate(start | moved)) if is_inside else math.nan
        return result if math.isfinite(result) else 1e300

    options = {"xatol": 1e-9, "fatol": 1e-30, "maxfev": 200 * len(parameters)}
    initial = [start[symbol] for symbol in parameters]
    minimum = optimize.minimize(compute_objective, initial, method="Nelder-Mead", options=options)
    recognized = {s: _recognize_number(float(x)) for s, x in zip(parameters, minimum.x, strict=True)}
    return values if None in recognized.values() else values | recognized


def _recognize_number(value: float) -> Expr | None:
    """The simplest of r, r pi, r e, sqrt(r), log(r) and exp(r), for a short fraction r, near `value`."""
    forms = [(value, S), (value / math.pi, lambda r: r * S.Pi), (value / math.e, lambda r: r * S.Exp1)]
    if 0 < value < 100:
        forms += [(value**2, sympy.sqrt), (math.exp(value), sympy.log), (math.log(value), sympy.exp)]
    matches = []
    for argument, build in forms:
        fraction = Fraction(argument).limit_denominator(tuning.MAX_POINT_DENOMINATOR)
        if abs(fraction - argument) <= tuning.POINT_TOLERANCE * max(abs(argument), 1e-2):
            matches.append((abs(fraction.numerator) + fraction.denominator, build(sympy.Rational(fraction))))
    return min(matches, key=lambda match: match[0])[1] if matches else None


def _prove_tie(
    comparator: NumericComparator, sides: Sides, instance: Instance, point: Point
) -> Measurement | None:
    """The measurement on `instance`, if it is a tie at the best affordable precision and has a proof."""
    space, digits = comparator.space, tuning.WITNESS_DIGITS
    is_strong = space.get_amplitude(instance) > tuning.MAX_FLOAT_AMPLITUDE
    if space.functions or is_strong or space.is_excluded_exactly(instance):
        return None
    is_precise = comparator.costs.estimate_work(sides, instance, digits, digits) <= tuning.TIE_BUDGET
    precision = digits if is_precise else FLOAT64
    measured = comparator.measure_differences(sides, [instance], precision, digits, 2 * tuning.TIE_BUDGET)
    if not measured or not _is_tie(measured[0]):
        return None
    examples: dict[Basic, Basic] = {**dict(instance.priors), **space.numbered_entries}
    left, right = (side.xreplace(examples).subs(point, simultaneous=True) for side in sides)
    if sympy.Tuple(left, right).has(S.NaN, S.ComplexInfinity, S.Infinity, S.NegativeInfinity):
        return None
    if sympy.expand(left - right) != 0:
        comparison = Comparison(left, right)
        # The closing rules are slow to fail, and a float64 tie is often only a small difference.
        if comparison.difference and not (is_precise and comparison.is_zero):
            return None
    measurement = describe_difference(measured[0])
    irrational = {str(symbol): str(value) for symbol, value in point.items() if not value.is_Rational}
    return replace(measurement, parameters=frozendict({**measurement.parameters, **irrational}))
