"""Detection of poles and narrow peaks that fall between quadrature nodes.

The values of an integrand can look smooth at every order while such a feature hides between two nodes. The
argument of the function that produces the feature reveals it, so the arguments are what is examined.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from derive.numeric.diagnostics import PassDiagnostics
from derive.numeric.tracked_array import Array

MAX_GAUSS_ORDER = 24  # higher orders use panels, the trapezoid rule or the tanh-sinh rule
_MAX_ARGUMENT_STEP = 16  # between adjacent nodes, where the argument of a function is closest to 0
_MAX_CURVATURE_RATIO = 3  # a parabola with a double root between two nodes reaches at least 4
_MAX_ENDPOINT_RATIO = 3  # of a denominator at the two outermost nodes; a root at the limit gives 3.7 or more
_MAX_INTERIOR_ROOT_RATIO = 10  # the same, for a root between them; a double root at the limit gives 13
_MIN_RELATIVE_STEP = 1e-12  # a smaller one may be rounding error
_SCALE_FREE_FUNCTIONS = frozenset({"Abs", "sign", "Heaviside", "floor", "ceiling", "log", "loggamma"})


class NodeAxis(NamedTuple):
    """Quadrature nodes that occupy `axis` from the index `start`.

    `coordinates` are increasing, or None for a multidimensional grid. `has_limits` is false for a Gaussian.
    """

    axis: int
    coordinates: Array
    has_limits: bool = False
    has_infinite_limit: bool = False
    start: int = 0


def has_unit_scale(function_name: str) -> bool:
    """Whether the function varies over distances of order 1 near 0, as `exp` and `tanh` do."""
    return function_name not in _SCALE_FREE_FUNCTIONS


def check_function_argument(
    argument: Array, name: str, node_axes: Sequence[NodeAxis], diagnostics: PassDiagnostics
) -> None:
    """Mark the samples at which the nodes step over the region where the function `name` varies."""
    if not has_unit_scale(name) or argument.size < 2 or abs(argument).max() < _MAX_ARGUMENT_STEP / 2:
        return
    for nodes, values in _slice_axes(argument, node_axes):
        if nodes.coordinates is not None:
            mask = find_narrow_features(values)
            _mark_unresolved(mask if nodes.has_limits else mask[1:-1], nodes, diagnostics)
        if nodes.has_infinite_limit:
            _mark_unresolved(_find_distant_features(values), nodes, diagnostics)


def check_denominator(
    base: Array, exponent: Fraction, node_axes: Sequence[NodeAxis], diagnostics: PassDiagnostics
) -> None:
    """Record the roots and near roots of `base`, which is raised to the negative power `exponent`."""
    for nodes, values in _slice_axes(base, node_axes):
        # The singularity may be removable, so a sign change only requests the secondary rule.
        if ((values.min(0) < 0) & (values.max(0) > 0)).any():
            diagnostics.has_possible_pole = True
        if nodes.coordinates is None:
            continue
        mask = find_near_roots(values, nodes.coordinates)
        _mark_unresolved(mask if nodes.has_limits else mask[1:-1], nodes, diagnostics)
        if nodes.has_limits and exponent <= -1:
            mask = abs(values[[1, -2]]) > _MAX_ENDPOINT_RATIO * abs(values[[0, -1]])
            diagnostics.has_possible_pole |= bool(mask.any())
            if len(values) <= MAX_GAUSS_ORDER:  # only the tanh-sinh rule has nodes close enough to the limit
                _mark_unresolved(mask, nodes, diagnostics)


def find_narrow_features(arguments: Array) -> Array:
    """Return a mask of the nodes (rows) beside which `arguments` may pass 0 in a small part of a step."""
    padded = np.concatenate([arguments[:1], arguments, arguments[-1:]])
    steps, distances = abs(np.diff(padded, axis=0)), abs(padded)
    step, distance = np.maximum(steps[:-1], steps[1:]), distances[1:-1]
    if len(arguments) > 2:  # a feature halfway between the two outermost nodes shows only in the next step
        step[[0, -1]] = step[[1, -2]]
    is_minimum = (distance <= distances[:-2]) & (distance <= distances[2:])
    return is_minimum & (step > _MAX_ARGUMENT_STEP) & (distance < 4 * step)


def _find_distant_features(arguments: Array) -> Array:
    """Return a mask of the two ends at which `arguments` may reach 0 beyond the last node."""
    last, second, third = (abs(arguments[[index, -1 - index]]) for index in range(3))
    step = second - last
    is_approaching = (last > _MAX_ARGUMENT_STEP / 4) & (step > _MIN_RELATIVE_STEP * last)
    return is_approaching & ((step > third - second) | (step * len(arguments) > last))


def find_near_roots(values: Array, coordinates: Array) -> Array:
    """Return a mask of the nodes (rows) at which `values` has a minimum narrower than the spacing."""
    spacing = np.diff(coordinates).reshape((-1,) + (1,) * (values.ndim - 1))
    distances = abs(values)
    slopes = np.diff(distances, axis=0) / spacing
    curvature = np.diff(slopes, axis=0) / (spacing[:-1] + spacing[1:])
    rise = curvature * np.maximum(spacing[:-1], spacing[1:]) ** 2
    is_minimum = (slopes[:-1] <= 0) & (slopes[1:] >= 0) & (values[:-2] * values[2:] > 0)
    mask = np.zeros(values.shape, dtype=bool)
    mask[1:-1] = is_minimum & (rise > _MAX_CURVATURE_RATIO * distances[1:-1])
    for end, neighbor in ((0, 1), (-1, -2)) if len(values) > 2 else ():
        # The parabola through the three outermost nodes has its vertex between the outer two.
        end_rise, step = curvature[end] * spacing[end] ** 2, distances[neighbor] - distances[end]
        has_vertex = (
            (step >= 0) & (step < end_rise) & (step < (_MAX_INTERIOR_ROOT_RATIO - 1) * distances[end])
        )
        mask[end] = (
            has_vertex
            & (end_rise > _MAX_CURVATURE_RATIO * distances[end])
            & (values[end] * values[neighbor] > 0)
        )
    return mask


def _slice_axes(array: Array, node_axes: Sequence[NodeAxis]) -> Iterator[tuple[NodeAxis, Array]]:
    """Yield each of `node_axes` that `array` spans, and the values on its nodes with that axis first."""
    for nodes in node_axes:
        if nodes.axis < array.ndim and array.shape[-1 - nodes.axis] > 1:
            stop = None if nodes.coordinates is None else nodes.start + len(nodes.coordinates)
            yield nodes, np.moveaxis(array, -1 - nodes.axis, 0)[nodes.start : stop]


def _mark_unresolved(mask: Array, nodes: NodeAxis, diagnostics: PassDiagnostics) -> None:
    if mask.any():
        diagnostics.mark_unresolved(np.moveaxis(mask, 0, -1 - nodes.axis))
