"""An array with a running estimate of its rounding error."""

from collections.abc import Callable, Hashable, Sequence
from operator import add, mul
from typing import Any

import gmpy2
import numpy as np

# A NumPy array of float64 or MPFR numbers, or one such number. NumPy's stubs cannot express the latter.
type Array = Any

_FLOAT64_BYTES = 8
_MPFR_OVERHEAD_BYTES = 72  # the pointer, the Python object and the allocator's header


class TrackedArray:
    """`value` at the working precision, its copy `float64`, and `error` in units in the last place of 1.

    Where no cancellation can have occurred, as in a product of weights, `error` is `ulps` times the absolute
    value and is computed on demand. `scale` is the integral of the absolute integrand, if `value` is an
    integral. `key` identifies the value of a variable across passes, for caching.
    """

    __slots__ = ("_error", "float64", "key", "scale", "ulps", "value")

    def __init__(
        self, value: Array, float64: Array, error: Array = None, scale: Array = None, ulps: Array = None
    ) -> None:
        self.value, self.float64, self._error, self.scale, self.ulps = value, float64, error, scale, ulps
        self.key: Hashable = None

    @property
    def error(self) -> Array:
        if self._error is None:
            self._error = self.ulps * abs(self.float64)
        return self._error

    @property
    def size(self) -> int:
        return self.float64.size  # type: ignore[no-any-return]

    @property
    def byte_count(self) -> int:
        """The approximate memory use, including the error array."""
        element_bytes = 2 * _FLOAT64_BYTES
        if self.value is not self.float64:
            bits = getattr(np.asarray(self.value).flat[0], "precision", gmpy2.get_context().precision)
            element_bytes += _MPFR_OVERHEAD_BYTES + bits // 8
        return self.size * element_bytes

    @property
    def magnitude(self) -> Array:
        return abs(self.float64) if self.scale is None else self.scale

    def with_scale(self, scale: Array) -> TrackedArray:
        return TrackedArray(self.value, self.float64, self._error, scale, self.ulps)

    def _combine(
        self,
        other: TrackedArray,
        operation: Callable[[Array, Array], Array],
        error: Array,
        ulps: Array = None,
    ) -> TrackedArray:
        float64 = operation(self.float64, other.float64)
        is_float = self.value is self.float64 and other.value is other.float64
        value = float64 if is_float else operation(self.value, other.value)
        has_scale = self.scale is not None or other.scale is not None
        scale = operation(self.magnitude, other.magnitude) if has_scale else None
        return TrackedArray(value, float64, error, scale, ulps)

    def __add__(self, other: TrackedArray) -> TrackedArray:
        return self._combine(other, add, self.error + other.error)

    def __mul__(self, other: TrackedArray) -> TrackedArray:
        if self.ulps is not None and other.ulps is not None:
            return self._combine(other, mul, None, self.ulps + other.ulps)
        if self.ulps is not None or other.ulps is not None:
            relative, absolute = (other, self) if self.ulps is None else (self, other)
            error = abs(relative.float64) * (absolute.error + relative.ulps * abs(absolute.float64))
            return self._combine(other, mul, error)
        if other.float64.size > self.float64.size:  # most operations below are on `other`
            self, other = other, self
        # The float64 copy of a small difference may have cancelled to 0, hence the second-order term.
        second_order, absolute_value = 1e-16 * other.error, abs(other.float64)
        if self.value is not self.float64:  # in multiple precision, an error of many ulps is still tiny
            second_order = np.minimum(second_order, 1e-15 * (1 + absolute_value))
        error = self.error * (absolute_value + second_order) + abs(self.float64) * other.error
        return self._combine(other, mul, error)

    def __neg__(self) -> TrackedArray:
        float64 = -self.float64
        value = float64 if self.value is self.float64 else -self.value
        return TrackedArray(value, float64, self._error, self.scale, self.ulps)

    def __sub__(self, other: TrackedArray) -> TrackedArray:
        return self + -other

    def __pow__(self, exponent: int) -> TrackedArray:
        half = self if exponent < 4 else self ** (exponent // 2)
        return self if exponent == 1 else half * half * self if exponent % 2 else half * half

    def rearrange(self, transform: Callable[[Array], Array]) -> TrackedArray:
        """Apply `transform`, which selects or reshapes, to each component array."""
        return self._map_components(transform, get_common_ulps([self]))

    def accumulate(self, reduction: Callable[[Array], Array]) -> TrackedArray:
        """Apply `reduction`, a sum, to each component array. Values may cancel, while their errors add."""
        return self._map_components(reduction, None)

    def _map_components(self, transform: Callable[[Array], Array], ulps: float | None) -> TrackedArray:
        float64 = transform(self.float64)
        value = float64 if self.value is self.float64 else transform(self.value)
        scale = None if self.scale is None else transform(self.scale)
        return TrackedArray(value, float64, None if ulps else transform(self.error), scale, ulps)

    def sum(self, axes: Sequence[int]) -> TrackedArray:
        """Sum over those of `axes`, counted from the last, that the array spans."""
        shape = self.float64.shape
        if not _get_spanned_axes(axes, shape):
            return self
        return self.accumulate(
            lambda array: sum_axes(array if array.shape == shape else np.broadcast_to(array, shape), axes)
        )

    def take(self, indices: Array) -> TrackedArray:
        """Select `indices` along the first axis."""
        return self.rearrange(lambda array: array[indices])

    def to_axis(self, axis: int) -> TrackedArray:
        """Reshape a one-dimensional array so that it spans `axis`, counted from the last."""
        return self.rearrange(lambda array: np.asarray(array).reshape((-1,) + (1,) * axis))

    def where(self, condition: Array, other: TrackedArray) -> TrackedArray:
        """Select this array where `condition` holds, and `other` elsewhere."""
        value = np.where(condition, self.value, other.value)
        float64 = value if self.value is self.float64 else np.where(condition, self.float64, other.float64)
        if ulps := get_common_ulps([self, other]):
            return TrackedArray(value, float64, ulps=ulps)
        return TrackedArray(value, float64, np.where(condition, self.error, other.error))


def get_common_ulps(arrays: Sequence[TrackedArray]) -> float | None:
    """Return one relative error for all elements of `arrays`, or None unless each has a scalar `ulps`."""
    ulps = [array.ulps for array in arrays]
    return max(ulps) if all(isinstance(each, int | float) for each in ulps) else None


def sum_axes(array: Array, axes: Sequence[int]) -> Array:
    """Sum a plain `array` over `axes`, counted from the last, and keep its dimensions."""
    return np.add.reduce(array, _get_spanned_axes(axes, array.shape), keepdims=True)


def _get_spanned_axes(axes: Sequence[int], shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple([-1 - axis for axis in axes if axis < len(shape) and shape[-1 - axis] > 1])
