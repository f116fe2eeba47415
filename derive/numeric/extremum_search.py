"""The search for a global extremum: a scan in float64, then each peak at the working precision."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from derive.numeric.binders import Binder, LinearAxis, ParameterBinder, count_derivatives
from derive.numeric.diagnostics import SAMPLE_AXIS
from derive.numeric.floating_point import FloatArithmetic, to_mpfr
from derive.numeric.pass_scope import Method, Scope
from derive.numeric.peak_refinement import PeakInterval, Samples, refine_peaks
from derive.numeric.terms import AxisLength, Constant, Term, Variable, sort_variables
from derive.numeric.tracked_array import Array, TrackedArray

MAX_SMALL_BATCH = 64  # up to this many columns, a search costs little more than for one
_MAX_PEAKS = 8
_FAR_DISTANCE = 2.0**20  # growth that has not slowed by this distance is classified as unbounded
_SAFETY_FACTOR = 2.0**20  # on the error of a float64 peak, before it is ruled out
_SMALL_EXPONENTS = (-40, -24, -16, -12, -9, -7, -6, -5)
_LARGE_EXPONENTS = (5, 6, 7, 9, 12, 16, 22, 30, 42, 64, 128, 256)
_MAX_EXPONENT_BY_DEPTH = (256, 64, 42, 30)


class Objective(NamedTuple):
    """Maximize `sign` times the body over `variable`. If `is_argument`, the result is the maximizer."""

    variable: Variable
    sign: int
    is_argument: bool
    is_unbounded: tuple[bool, bool]  # below and above


class ExtremumTerm(ParameterBinder[Objective]):
    """The structure of an extremum of the first child between the second and the third."""

    is_pure = False

    @property
    def axis_lengths(self) -> tuple[AxisLength, ...]:
        # Function values locate a maximizer to half their digits, so it needs the precision of a derivative.
        return (LinearAxis(24, derivative_order=int(self.data.is_argument)),)

    @cached_property
    def infinite_parts(self) -> list[Term]:
        """The parts of the body that can be infinite. Any other infinity is an overflow."""
        return list(dict.fromkeys(_find_infinite_parts(self.children[0])))

    @cached_property
    def max_exponent(self) -> int:
        """Log2 of the farthest scanned point. An inner search must scan farther than an outer one."""
        return _MAX_EXPONENT_BY_DEPTH[
            min(_get_nesting_depth(self.children[0]), len(_MAX_EXPONENT_BY_DEPTH) - 1)
        ]

    @cached_property
    def inputs(self) -> list[Term]:
        """The terms that do not depend on the variable, which the enclosing scope evaluates once."""
        parts = [*_find_invariant_parts(self.children[0], self.data.variable), *self.infinite_parts]
        invariant = [part for part in parts if self.data.variable not in part.free]
        return list(dict.fromkeys([*sort_variables(self.free), *self.children[1:], *invariant]))


def _find_infinite_parts(term: Term) -> Iterator[Term]:
    if isinstance(term, ExtremumTerm) or (isinstance(term, Constant) and term.data.is_infinite):
        yield term
    elif not isinstance(term, Binder):
        for child in term.children:
            yield from _find_infinite_parts(child)


@lru_cache(maxsize=1 << 12)
def _get_nesting_depth(term: Term) -> int:
    return isinstance(term, ExtremumTerm) + max(map(_get_nesting_depth, term.children), default=0)


def _find_invariant_parts(term: Term, variable: Variable) -> Iterator[Term]:
    if variable not in term.free:
        yield term
    elif not isinstance(term, Binder):
        for child in term.children:
            yield from _find_invariant_parts(child, variable)


@lru_cache(maxsize=64)
def _get_scan_grid(is_unbounded: tuple[bool, bool], density: int, order: int, max_exponent: int) -> Array:
    """Return fractions of a finite range, or distances from its finite end. Each `order` has other points."""
    shift = (order * 0.618034) % 1 * 0.8 + 0.1
    if not any(is_unbounded):
        near_end = 2.0 ** np.array(_SMALL_EXPONENTS[:6]) / density
        return np.sort(
            [0, *near_end, *(np.arange(16 * density) + shift) / (16 * density), *1 - near_end[1::2], 1]
        )
    central = np.arange(-8 * density, 8 * density) / (2 * density)
    exponents = np.array([*_SMALL_EXPONENTS, *central, *(k for k in _LARGE_EXPONENTS if k <= max_exponent)])
    distances = 2.0 ** (exponents + shift / (2 * density))
    return np.array(
        [*(-distances[::-1] if is_unbounded[0] else []), 0, *(distances if is_unbounded[1] else [])]
    )


class Peaks(NamedTuple):
    """For each column: a local maximum of the signed body and its position, each with an absolute error."""

    value: Array
    error: Array
    point: Array
    point_error: Array


class _Candidate(NamedTuple):
    """The refined `interval` around one peak in each of `columns`, and its width before refinement."""

    columns: Array
    interval: PeakInterval
    initial_width: Array


class SearchResult(NamedTuple):
    """The extremum or its position, with its `error` in ulps of 1, and the highest peak `best`."""

    value: Array
    error: Array
    best: Peaks


class ExtremumSearch:
    """Maximizes the signed body of `term` for each of `column_count` values of its `inputs`.

    `extra_points` are scanned in addition to the grid.
    """

    def __init__(
        self,
        term: ExtremumTerm,
        method: Method,
        inputs: Mapping[Term, TrackedArray],
        column_count: int,
        extra_points: Sequence[float] = (),
    ) -> None:
        self._term, self._objective, self._method, self._inputs = term, term.data, method, inputs
        self._column_count, self._extra_points, self._arithmetic = (
            column_count,
            extra_points,
            method.arithmetic,
        )
        self._epsilon = self._convert(2.0) ** -self._arithmetic.bits
        is_cheap = column_count <= MAX_SMALL_BATCH and not term.children[0].loop_nests
        self._grid = _get_scan_grid(
            term.data.is_unbounded, 8 if is_cheap else 1, method.order, term.max_exponent
        )

    def _convert(self, floats: Array) -> Array:
        return floats if self._arithmetic.is_float else to_mpfr(floats)

    def _get_input(self, term: Term, columns: Array) -> TrackedArray:
        array = self._inputs[term]
        return array.take(columns) if array.size > 1 else array

    def _get_limits(self, columns: Array) -> list[Array]:
        return [self._get_input(limit, columns).value for limit in self._term.children[1:]]

    def open_scope(self, points: Array, columns: Array) -> Scope:
        """Return a scope of its own, with the variable at `points` and the inputs of `columns`."""
        outer = Scope(self._method, {})
        for term in self._inputs:
            outer.bind(term, self._get_input(term, columns).to_axis(SAMPLE_AXIS))
        outer.allocate_axis()
        inner = Scope(self._method, {}, outer)
        inner.bind(self._objective.variable, self._arithmetic.track(points[..., None]))
        return inner

    def _sample(self, points: Array, columns: Array) -> Samples:
        scope, shape = self.open_scope(points, columns), (len(points), len(columns))

        def to_table(array: Array) -> Array:
            return np.full((*shape, 1), array)[..., 0]

        body = scope.evaluate(self._term.children[0])
        f, ulps = to_table(body.value) * self._objective.sign, to_table(body.error)
        is_finite = (abs(f) < np.inf) & np.isfinite(ulps)
        is_infinite = np.zeros(shape, dtype=bool)
        for part in self._term.infinite_parts:
            is_infinite |= to_table(abs(scope.evaluate(part).value) == np.inf)
        is_infinite &= abs(f) == np.inf
        error = np.where(is_finite, self._convert(2 * ulps) * self._epsilon, self._convert(1.0 - is_infinite))
        f = np.where(is_finite | is_infinite, f, self._convert(-np.inf))
        scope.release()
        scope.parent.release()  # type: ignore[union-attr]
        return Samples(np.broadcast_to(points, shape), f, error)

    def get_scan_points(self, columns: Array) -> Array:
        (lower, upper), grid = self._get_limits(columns), self._convert(self._grid)[:, None]
        below, above = self._objective.is_unbounded
        if below or above:
            points = grid + (0 if below and above else upper if below else lower)
        else:
            points = lower * (1 - grid) + upper * grid
        if not self._extra_points:
            return points
        extra = np.minimum(np.maximum(self._convert(np.array(self._extra_points))[:, None], lower), upper)
        return np.sort(
            np.concatenate([points, np.broadcast_to(extra, (len(extra), points.shape[1]))]), axis=0
        )

    def _scan(self, columns: Array) -> Samples:
        return self._sample(self.get_scan_points(columns), columns)

    def _find_candidates(self) -> tuple[list[_Candidate], Array]:
        """Return the first, second, ... peak of the scan, and a mask of the columns with too many peaks."""
        all_columns = np.arange(self._column_count)
        scan = self._scan(all_columns)
        low, high = scan.f - scan.error, scan.f + scan.error
        is_peak = np.ones(low.shape, dtype=bool)
        is_peak[1:] &= low[1:] > high[:-1]
        is_peak[:-1] &= high[:-1] >= low[1:]
        is_peak &= abs(scan.f) < np.inf
        candidates, columns, samples = [], all_columns, scan
        for _ in range(_MAX_PEAKS):
            interval = PeakInterval(samples)
            candidates.append(
                _Candidate(columns, self._refine(interval, columns, interval.width), interval.width)
            )
            offsets = scan.x[:, columns] - interval.best.x
            is_peak[:, columns] &= abs(offsets) > np.where(
                offsets < 0, interval.left.extent, interval.right.extent
            )
            if not (columns := all_columns[is_peak.any(0)]).size:
                break
            highest = np.where(is_peak, low, -np.inf)[:, columns].argmax(0)
            is_peak[highest, columns] = False
            samples = scan.select_columns(columns).select_rows(
                np.clip(highest + np.c_[-1:2], 0, len(low) - 1)
            )
        return candidates, is_peak.any(0)

    def _find_open_tails(self, interval: PeakInterval) -> list[Array]:
        """Return, for each side, a mask of the columns with an unbounded range and no decrease."""
        return [
            (side.is_open | (side.near.is_undefined & (abs(interval.best.x) > _FAR_DISTANCE))) & is_unbounded
            for side, is_unbounded in zip(interval.sides, self._objective.is_unbounded, strict=True)
        ]

    def _refine(self, interval: PeakInterval, columns: Array, length_scale: Array) -> PeakInterval:
        is_skipped = (abs(interval.best.f) == np.inf) | np.logical_or(*self._find_open_tails(interval))
        if is_skipped.all():
            return interval
        active = np.flatnonzero(~is_skipped)
        start = PeakInterval(interval.samples.select_columns(active)) if is_skipped.any() else interval
        refined = refine_peaks(
            self._sample, start, columns[active], length_scale[active], self._epsilon, self._arithmetic.bits
        )
        if not is_skipped.any():
            return refined
        # The skipped columns keep their whole scan, from which their tails are classified.
        merged = Samples(*map(np.array, interval.samples.concatenate(interval.select_defining_samples())))
        for target, source in zip(merged, refined.samples, strict=True):
            target[:, active] = source[np.arange(len(target)) % len(source)]
        return PeakInterval(merged)

    def _summarize(self, interval: PeakInterval, columns: Array) -> Peaks:
        best, samples, nan = interval.best, interval.samples, self._convert(np.nan)
        value, error, point = best.f, np.maximum(interval.truncation_error, interval.tie_error), best.x
        tails, limits = self._find_open_tails(interval), self._get_limits(columns)
        for side, other, is_tail, limit in zip(
            interval.sides, interval.sides[::-1], tails, limits, strict=True
        ):
            # A rise up to an overflow, or to an undefined point, is a maximum only at an end of the range.
            is_interior = abs(side.near.x - limit) > _SAFETY_FACTOR * self._epsilon * abs(side.near.x)
            value = np.where(side.is_wall & side.near.is_undefined & is_interior, nan, value)
            if is_tail.any():
                is_beyond = ((samples.x - best.x) * side.direction > 0) & ~samples.is_undefined
                tail_change = np.where(is_beyond, abs(samples.f - best.f) + samples.error, np.inf).min(0)
                is_growing = (tail_change > other.drop / 4) & (
                    other.drop > 0.9 * (other.near.f - other.far.f)
                )
                is_growing &= other.is_slope & (abs(best.x) > _FAR_DISTANCE)
                value = np.where(is_tail, np.where(is_growing, self._convert(np.inf), best.f), value)
                error = np.where(is_tail, np.minimum(tail_change, other.drop), error)
                point = np.where(is_tail, nan, point)
        value = np.where(best.f == np.inf, best.f, np.where(best.is_undefined, nan, value))
        is_finite = abs(value) < np.inf
        error = np.where(is_finite, error + best.error, 0 * self._epsilon)
        return Peaks(value, error, np.where(is_finite, point, nan), interval.width)

    def to_float64(self) -> ExtremumSearch:
        """Return the same search in float64."""
        inputs = {
            term: TrackedArray(array.float64, array.float64, array.error)
            for term, array in self._inputs.items()
        }
        step_bits = 50 // (count_derivatives(self._term.loop_nests) + 2) - 2
        method = Method(FloatArithmetic(), self._method.order, step_bits, self._method.family)
        return ExtremumSearch(self._term, method, inputs, self._column_count, self._extra_points)

    def _polish_peaks(
        self, candidates: list[_Candidate], peaks: list[Peaks]
    ) -> Iterator[tuple[Array, Peaks]]:
        """Refine, at the working precision, each of the float64 `peaks` that may be the highest."""
        threshold = np.full(self._column_count, -np.inf)
        for candidate, peak in zip(candidates, peaks, strict=True):
            threshold[candidate.columns] = np.fmax(
                threshold[candidate.columns], peak.value - _SAFETY_FACTOR * peak.error
            )
        for candidate, peak in zip(candidates, peaks, strict=True):
            columns, is_infinite = candidate.columns, np.isinf(peak.value)
            if is_infinite.any():
                yield columns[is_infinite], Peaks(*(self._convert(part[is_infinite]) for part in peak))
            is_relevant = ~is_infinite & ~(peak.value + _SAFETY_FACTOR * peak.error < threshold[columns])
            if is_relevant.any():
                yield columns[is_relevant], self._polish_candidate(candidate, is_relevant)

    def _polish_candidate(self, candidate: _Candidate, mask: Array) -> Peaks:
        """Continue from a float64 interval, or from a new scan if more digits show that it has no maximum."""
        columns, coarse = candidate.columns[mask], candidate.interval
        lower, upper = limits = self._get_limits(columns)
        ends = [
            np.where(side.is_open[mask] & (not is_unbounded), limit, self._convert(side.near.x[mask]))
            for side, limit, is_unbounded in zip(
                coarse.sides, limits, self._objective.is_unbounded, strict=True
            )
        ]
        points = np.minimum(np.maximum(np.array([self._convert(coarse.best.x[mask]), *ends]), lower), upper)
        interval = PeakInterval(self._sample(points, columns))
        needs_scan = ~interval.left.is_slope & (points.min(0) > lower)
        needs_scan |= ~interval.right.is_slope & (points.max(0) < upper)
        if needs_scan.any():
            interval = PeakInterval(interval.samples.concatenate(self._scan(columns)))
        length_scale = self._convert(candidate.initial_width[mask])
        return self._summarize(self._refine(interval, columns, length_scale), columns)

    def run(self) -> SearchResult:
        coarse = self if self._arithmetic.is_float else self.to_float64()
        candidates, has_too_many_peaks = coarse._find_candidates()
        peaks = [coarse._summarize(candidate.interval, candidate.columns) for candidate in candidates]
        if self._arithmetic.is_float:
            results = [(candidate.columns, peak) for candidate, peak in zip(candidates, peaks, strict=True)]
        else:
            results = list(self._polish_peaks(candidates, peaks))
        shape, all_columns = (len(results), self._column_count), np.arange(self._column_count)
        tables = Peaks(*(self._convert(np.full(shape, fill)) for fill in (-math.inf, 0.0, 0.0, 0.0)))
        for row, (columns, peak) in enumerate(results):
            for table, part in zip(tables, peak, strict=True):
                table[row, columns] = part
        is_nan = tables.value != tables.value
        best_index = np.where(is_nan, -np.inf, tables.value).argmax(0), all_columns
        best = Peaks(*(table[best_index] for table in tables))
        is_tied = tables.value + tables.error >= best.value - best.error
        if self._objective.is_argument:
            value = best.point
            error = np.where(is_tied, abs(tables.point - best.point) + best.point_error, 0).max(0)
        else:
            value, error = best.value * self._objective.sign, np.where(is_tied, tables.error, 0).max(0)
        ulps = np.asarray(error / self._epsilon).astype(float)
        lower, upper = self._get_limits(all_columns)
        is_undefined = is_nan.any(0) | has_too_many_peaks | ~np.isfinite(ulps) | ~(lower <= upper)
        return SearchResult(np.where(is_undefined, self._convert(np.nan), value), ulps, best)
