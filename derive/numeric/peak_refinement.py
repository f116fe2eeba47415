"""Derivative-free refinement of a local maximum, for many functions at once.

Arrays have a row for each point and a column for each function, in float64 or MPFR. A point bounds a maximum
only if it is lower by more than the rounding errors of both, so rounding cannot lose the peak.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from derive.numeric.floating_point import sqrt
from derive.numeric.tracked_array import Array

# The drop from a maximum to its neighbors, in units of their rounding error.
_TARGET_DROP, _ACCEPTED_DROP = 8, 64
_SUBDIVISION_POINTS = 15


class Samples(NamedTuple):
    """Function values `f` at `x`. Where a function is undefined, `f` is -inf and `error` is 1."""

    x: Array
    f: Array
    error: Array

    def select_columns(self, columns: Array) -> Samples:
        return Samples(*(part[..., columns] for part in self))

    def select_rows(self, rows: Array) -> Samples:
        """Select a different row, or different rows, from each column."""
        return self.take(self.get_flat_indices(rows))

    def get_flat_indices(self, rows: Array) -> Array:
        """NumPy indexes much faster by flat indices than by (row, column) pairs."""
        return rows * self.x.shape[1] + np.arange(self.x.shape[1])

    def take(self, flat_indices: Array) -> Samples:
        return Samples(self.x.take(flat_indices), self.f.take(flat_indices), self.error.take(flat_indices))

    def concatenate(self, other: Samples) -> Samples:
        return Samples(*map(np.concatenate, zip(self, other, strict=True)))

    @property
    def is_undefined(self) -> Array:
        return (self.f == -np.inf) & (self.error > 0)


type Sampler = Callable[[Array, Array], Samples]  # of the points, and the columns to which they belong


class PeakSide:
    """On one side of `best`: the two nearest points that are clearly lower, and the farthest tied point.

    The side `is_open` if no point is lower, `is_wall` if the nearest one is -inf, and else `is_slope`.
    """

    def __init__(self, samples: Samples, best: Samples, is_lower: Array, direction: int) -> None:
        self.direction = direction
        offsets = samples.x - best.x if direction > 0 else best.x - samples.x
        distances = np.where(is_lower & (offsets > 0), offsets, np.inf)
        near_index = samples.get_flat_indices(distances.argmin(0))
        self.near, self.width = samples.take(near_index), distances.take(near_index)
        far_distances = np.where(distances > self.width, distances, np.inf)
        far_index = samples.get_flat_indices(far_distances.argmin(0))
        self.far, self.far_width = samples.take(far_index), far_distances.take(far_index)
        tied_offsets = np.where(~is_lower & (offsets < self.width), offsets, -np.inf)
        tie_index = samples.get_flat_indices(tied_offsets.argmax(0))
        self.tie_width, self.indices = tied_offsets.take(tie_index), [near_index, far_index, tie_index]
        self.is_open = self.width == np.inf
        self.is_wall = ~self.is_open & (self.near.f == -np.inf)
        self.is_slope = ~self.is_open & ~self.is_wall
        self.drop = np.where(self.is_slope, best.f - self.near.f, 0 * best.error)
        self.extent = np.where(self.is_open, self.tie_width, self.width)

    @cached_property
    def slope(self) -> Array:
        return self.drop / self.width

    @cached_property
    def far_slope(self) -> Array:
        return (self.near.f - self.far.f) / (self.far_width - self.width)

    @cached_property
    def curvature(self) -> Array:
        """The second divided difference on this side, or 0 if there are too few points."""
        curvature = (self.far_slope - self.slope) / self.far_width
        return np.where(abs(curvature) < np.inf, curvature, 0 * self.drop)


class _Center(NamedTuple):
    """The most central point that ties with the best one, and whether the tied points form a plateau."""

    flat_index: Array
    is_plateau: Array


class _PeakPrediction(NamedTuple):
    """The offset of the predicted maximizer, and its distances to the ends of the next interval."""

    offset: Array
    left_margin: Array
    right_margin: Array


class PeakInterval:
    """The best point of each column of `samples`, and the interval around it that contains a maximum."""

    def __init__(self, samples: Samples) -> None:
        self.samples = samples = Samples(*map(np.ascontiguousarray, samples))
        self._best_index = samples.get_flat_indices((samples.f - samples.error).argmax(0))
        self.best = best = samples.take(self._best_index)
        self._is_lower = samples.f + samples.error < best.f - best.error
        self.left, self.right = self.sides = [
            PeakSide(samples, best, self._is_lower, sign) for sign in (-1, 1)
        ]
        self.width = self.left.extent + self.right.extent
        self.rounding_error = np.maximum.reduce(
            [best.error, *(np.where(side.is_slope, side.near.error, best.error) for side in self.sides)]
        )

    @cached_property
    def _center(self) -> _Center:
        tie_width = self.left.tie_width + self.right.tie_width
        midpoint = self.best.x + (self.right.tie_width - self.left.tie_width) / 2
        distances = np.where(self._is_lower, np.inf, abs(self.samples.x - midpoint))
        index = self.samples.get_flat_indices(distances.argmin(0))
        return _Center(index, (distances.take(index) < 0.49 * tie_width) & (tie_width > self.width / 4))

    @cached_property
    def truncation_error(self) -> Array:
        """The amount by which the maximum may exceed the best value."""
        error = np.maximum(self.left.drop, self.right.drop)
        for wall, other in (self.sides, self.sides[::-1]):
            if wall.is_wall.any():
                rise = np.where(other.is_slope, other.slope * wall.width, np.inf)
                error = np.where(wall.is_wall, np.maximum(error, rise), error)
        return np.where(self._center.is_plateau, np.minimum(error, _TARGET_DROP * self.rounding_error), error)

    @property
    def tie_error(self) -> Array:
        """The amount by which a tied point in the interval may exceed the best value, given its rounding."""
        samples, offsets = self.samples, self.samples.x - self.best.x
        is_tied = (offsets > -self.left.width) & (offsets < self.right.width) & ~self._is_lower
        return np.where(is_tied, samples.f + samples.error - self.best.f, self.best.error).max(0)

    def select_defining_samples(self) -> Samples:
        indices = [self._best_index, self._center.flat_index, *self.left.indices, *self.right.indices]
        return self.samples.take(np.array(indices))

    def _predict_peak(self, length_scale: Array, rounding_error: Array) -> _PeakPrediction:
        left, right, target_drop = self.left, self.right, _TARGET_DROP * rounding_error
        curvature = (left.slope + right.slope) / self.width
        offset = (left.slope - curvature * left.width) / (2 * curvature)
        min_margins = [sqrt(target_drop / curvature)] * 2
        for linear, other in (self.sides, self.sides[::-1]):
            # At a corner, the best point is collinear with one side, whose line intersects that of the other.
            is_corner = (abs(linear.curvature) < curvature / 8) & (
                abs(linear.curvature) <= abs(other.curvature)
            )
            if not is_corner.any():
                continue
            intersection = (other.far_slope * other.width - other.drop) / (linear.slope + other.far_slope)
            is_corner &= (
                (intersection > -linear.width / 2) & (intersection < other.width) & (other.far_slope > 0)
            )
            offset = np.where(is_corner, intersection * other.direction, offset)
            slopes = (linear.slope, other.far_slope)[:: other.direction]
            min_margins = [
                np.where(is_corner, target_drop / slope, margin)
                for slope, margin in zip(slopes, min_margins, strict=True)
            ]
        margin = np.minimum(
            self.width / 8, (left.width * right.width + abs(offset) * self.width) / length_scale
        )
        return _PeakPrediction(offset, np.maximum(margin, min_margins[0]), np.maximum(margin, min_margins[1]))

    def choose_offsets(
        self, length_scale: Array, rounding_error: Array, is_stalled: Array, is_cheap: bool
    ) -> Array:
        """Choose the next points by interpolation, or by subdivision at a wall or where `is_stalled`."""
        center, left_margin, right_margin = self._predict_peak(length_scale, rounding_error)
        rows: Array = [center, center - left_margin, center + right_margin]
        rows += [center - left_margin / 16, center + right_margin / 16] if is_cheap else []
        for end, side in (self.sides, self.sides[::-1]):
            if (is_at_end := end.is_open & (end.tie_width < side.width / 4)).any():
                target_drop = _TARGET_DROP * rounding_error
                steps = [target_drop / side.slope, sqrt(target_drop / abs(side.curvature)), side.width / 8]
                steps += [side.width / 128, side.width / 2]
                rows = [
                    np.where(is_at_end, step * side.direction, row)
                    for row, step in zip(rows, steps, strict=False)
                ]
        has_wall = self.left.is_wall | self.right.is_wall
        count = _SUBDIVISION_POINTS if (is_stalled | has_wall).any() else len(rows)
        uniform = np.arange(1, count + 1)[:, None] * self.width / (count + 1) - self.left.extent
        rows = np.concatenate([rows, uniform[len(rows) :]])
        is_inside = (rows > -self.left.extent) & (rows < self.right.extent)
        rows = np.where(is_inside & ~is_stalled & ~has_wall, rows, uniform)
        for wall in self.sides if has_wall.any() else ():  # the wall may be the end of the range itself
            rows[0] = np.where(wall.is_wall, wall.direction * wall.width * (1 - 2.0**-24), rows[0])
            rows[-1] = np.where(wall.is_wall, -wall.direction * wall.width, rows[-1])
        return np.minimum(np.maximum(rows, -self.left.extent), self.right.extent)


def refine_peaks(
    sample: Sampler,
    start: PeakInterval,
    columns: Array,
    length_scale: Array,
    epsilon: Array,
    max_iterations: int,
) -> PeakInterval:
    """Shrink the intervals `start` of `columns` until rounding error dominates.

    The functions are smooth over `length_scale`, and `epsilon` is the unit in the last place of 1.
    """
    result, active, interval = start.select_defining_samples(), np.arange(len(columns)), start
    min_error = epsilon * np.maximum(start.left.drop, start.right.drop)  # an exact 0 has no rounding error
    previous_widths = np.full((2, len(columns)), np.inf, dtype=result.x.dtype)
    for _ in range(max_iterations):
        error = interval.rounding_error
        error = np.maximum(error, np.where(interval.best.error == 0, min_error[active], error))
        is_active = interval.truncation_error > _ACCEPTED_DROP * error
        is_active &= interval.width > 16 * epsilon * abs(interval.best.x)
        if not is_active.any():
            break
        is_stalled = is_active & (interval.width > previous_widths[0, active] / 8)
        previous_widths[:, active] = previous_widths[1, active], interval.width
        offsets = interval.choose_offsets(
            length_scale[active], error, is_stalled, is_cheap=result.x.dtype != object
        )
        active = active[is_active]
        new_samples = sample((interval.best.x + offsets)[:, is_active], columns[active])
        interval = PeakInterval(result.select_columns(active).concatenate(new_samples))
        for target, source in zip(result, interval.select_defining_samples(), strict=True):
            target[:, active] = source
    return PeakInterval(result)
