"""Quadrature rules, and a model of their accuracy.

Each of the `ORDERS` must give a finer rule than the previous one, since their difference estimates the error.

| domain | primary family | secondary family |
|---|---|---|
| Gaussian, low order | Gauss-Hermite | asymmetric quasi-Gauss |
| Gaussian, high order | trapezoid | shifted trapezoid |
| interval, low order | Gauss-Legendre | asymmetric quasi-Gauss |
| interval, high order | Gauss-Legendre panels | tanh-sinh |
| sparse grid | Smolyak, rotated | Smolyak, with another rotation |
"""

import math
import random
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache, partial, reduce
from operator import add, mul
from typing import Literal, NamedTuple

import gmpy2
import mpmath
import numpy as np

from derive.numeric.caches import MEBIBYTE, BoundedCache, create_cache
from derive.numeric.floating_point import FloatArithmetic, to_mpfr
from derive.numeric.pass_scope import RuleFamily
from derive.numeric.resolution import MAX_GAUSS_ORDER
from derive.numeric.tracked_array import Array, TrackedArray

ORDERS = (2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 17, 20, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 1024, 2048,
          4096, 8192, 16384, 32768, 65536, 131072, 262144, 524288)  # fmt: skip
SECONDARY_OFFSET = Fraction(382, 1001)  # of a step, in the equally spaced rules of the secondary family
_RULE_CACHE_BYTES = 16 * MEBIBYTE
_GRID_CACHE_BYTES = 32 * MEBIBYTE
_MIN_AMPLITUDE, _MAX_AMPLITUDE = 1e-150, 1e150  # their squares are within the range of float64

type _WeightFunction = Literal["hermite", "legendre"]
type _SparsePoint = tuple[tuple[int, Array], ...]  # the (axis, coordinate) pairs with a nonzero coordinate


class QuadratureRule(NamedTuple):
    """Increasing nodes, and weights that add up to 1."""

    nodes: TrackedArray
    weights: TrackedArray


class QuadratureGrid(NamedTuple):
    coordinates: list[TrackedArray]
    weights: TrackedArray


_rule_cache: BoundedCache[QuadratureRule] = create_cache(
    _RULE_CACHE_BYTES, lambda rule: 2 * rule.nodes.byte_count
)
_grid_cache: BoundedCache[QuadratureGrid] = create_cache(
    _GRID_CACHE_BYTES, lambda grid: (len(grid.coordinates) + 1) * grid.weights.byte_count
)


@lru_cache(maxsize=256)
def _compute_gauss_rule(
    weight_function: _WeightFunction, order: int, bits: int, family: RuleFamily
) -> tuple[Array, Array]:
    """Return nodes and weights: the eigenvalues of the Jacobi matrix, refined by Newton's method.

    The secondary family perturbs the last diagonal entry, which moves every node and loses one degree.
    """
    with gmpy2.context(precision=bits + 32):
        degrees = to_mpfr(np.arange(order + 1, dtype=float))
        squares = degrees if weight_function == "hermite" else degrees**2 / (4 * degrees**2 - 1)
        off_diagonal = np.array([gmpy2.sqrt(abs(square)) for square in squares], dtype=object)
        diagonal = np.zeros(order)
        diagonal[-1] = 0 if family is RuleFamily.PRIMARY else float(off_diagonal[-1] * SECONDARY_OFFSET)
        jacobi = np.diag(diagonal) + np.diag(off_diagonal[1:-1].astype(float), -1)
        nodes = to_mpfr(np.linalg.eigvalsh(jacobi))
        for _ in range(math.ceil(math.log2(bits / 40)) + 2):
            previous = previous_slope = slope = squared_norm = 0 * nodes
            current = previous + 1
            for degree in range(order):
                squared_norm = squared_norm + current * current
                shifted, lower, upper = nodes - diagonal[degree], *off_diagonal[degree : degree + 2]
                previous_slope, slope = slope, (current + shifted * slope - previous_slope * lower) / upper
                previous, current = current, (shifted * current - previous * lower) / upper
            nodes = nodes - current / slope
        weights = 1 / squared_norm
        if family is RuleFamily.SECONDARY:
            return nodes, weights
        # Exactly symmetric, so that odd powers of a small amplitude cancel.
        return (nodes - nodes[::-1]) / 2, (weights + weights[::-1]) / 2


def _create_gauss_rule(
    weight_function: _WeightFunction, order: int, arithmetic: FloatArithmetic, family: RuleFamily
) -> QuadratureRule:
    bits = max(256, 1 << (arithmetic.bits + 16).bit_length())  # rounded up, so that rules are reused
    return QuadratureRule(
        *map(arithmetic.create_vector, _compute_gauss_rule(weight_function, order, bits, family))
    )


def create_range(start: int, stop: int, arithmetic: FloatArithmetic) -> TrackedArray:
    """Return the integers from `start` to `stop - 1` as a vector."""
    integers = np.arange(start, stop, dtype=float)
    return arithmetic.track(integers if arithmetic.is_float else to_mpfr(integers))


def _normalize_weights(weights: TrackedArray, arithmetic: FloatArithmetic) -> TrackedArray:
    return weights * arithmetic.apply_power(weights.sum([0]), -1)


def get_normal_rule(
    order: int, arithmetic: FloatArithmetic, family: RuleFamily = RuleFamily.PRIMARY
) -> QuadratureRule:
    """Return the rule for the mean over one standard Gaussian."""
    key = order, arithmetic, family
    return _rule_cache.get_or_create(("normal", *key), partial(_create_normal_rule, *key))


def _create_normal_rule(order: int, arithmetic: FloatArithmetic, family: RuleFamily) -> QuadratureRule:
    if order <= MAX_GAUSS_ORDER:
        return _create_gauss_rule("hermite", order, arithmetic, family)
    # Near a pole, the trapezoid rule converges much faster than Gauss-Hermite.
    indices = create_range(-order // 2, order // 2 + 1, arithmetic)
    if family is RuleFamily.SECONDARY:
        indices = indices + arithmetic.create_scalar(SECONDARY_OFFSET)
    nodes = indices * arithmetic.create_scalar(Fraction(get_cutoff_radius(order) / order * 2))
    density = arithmetic.apply_function("exp", nodes * nodes * arithmetic.create_scalar(Fraction(-1, 2)))
    return QuadratureRule(nodes, _normalize_weights(density, arithmetic))


def get_interval_rule(
    order: int, arithmetic: FloatArithmetic, family: RuleFamily = RuleFamily.PRIMARY
) -> QuadratureRule:
    """Return the rule for the mean over (-1, 1)."""
    key = order, arithmetic, family
    return _rule_cache.get_or_create(("interval", *key), partial(_create_interval_rule, *key))


def _create_interval_rule(order: int, arithmetic: FloatArithmetic, family: RuleFamily) -> QuadratureRule:
    if family is RuleFamily.SECONDARY and order > MAX_GAUSS_ORDER:
        return _create_tanh_sinh_rule(order, arithmetic)
    panel_count = math.ceil(order / MAX_GAUSS_ORDER)
    nodes, weights = _create_gauss_rule("legendre", math.ceil(order / panel_count), arithmetic, family)
    width = arithmetic.apply_power(arithmetic.create_scalar(panel_count), -1)
    centers = arithmetic.create_vector(range(1 - panel_count, panel_count, 2)).to_axis(1)
    ones = arithmetic.create_vector([1] * panel_count).to_axis(1)
    return QuadratureRule(
        ((centers + nodes) * width).rearrange(np.ravel), (ones * weights * width).rearrange(np.ravel)
    )


def _create_tanh_sinh_rule(order: int, arithmetic: FloatArithmetic) -> QuadratureRule:
    """The outermost nodes stay a few units in the last place inside (-1, 1)."""
    cutoff = min(math.log(order), math.asinh((arithmetic.bits - 3) * math.log(2) / math.pi))
    offset = arithmetic.create_scalar(SECONDARY_OFFSET - Fraction(order, 2))
    times = (create_range(0, order, arithmetic) + offset) * arithmetic.create_scalar(
        Fraction(2 * cutoff / order)
    )
    angles = arithmetic.apply_function("sinh", times) * arithmetic.create_scalar(Fraction(11, 7))
    weights = arithmetic.apply_function("cosh", times) * arithmetic.apply_function("sech", angles) ** 2
    nodes = arithmetic.apply_function("tanh", angles)
    return QuadratureRule(arithmetic.track(nodes.value), _normalize_weights(weights, arithmetic))


@lru_cache(maxsize=1 << 12)
def estimate_grid_size(dimension: int, order: int) -> int:
    """Estimate the number of points of `get_normal_grid`."""
    if order <= MAX_GAUSS_ORDER:
        return int(min(order**dimension, _bound_sparse_size(dimension, order)))
    if dimension >= 9:
        return 1 << 62
    return int((order + 1) ** dimension * (math.pi / 4) ** (dimension / 2) / math.gamma(dimension / 2 + 1))


def _bound_sparse_size(dimension: int, order: int) -> int:
    """The rule of order k + 1 adds k + 1 nodes, less its center if it has one."""
    new_nodes = np.array([1.0] + [k + 1 - (k % 2 == 0) for k in range(1, order)])
    convolution = sum(count * np.eye(order, k=k) for k, count in enumerate(new_nodes))
    with np.errstate(all="ignore"):
        return int(np.fmin(np.linalg.matrix_power(convolution, dimension)[0].sum(), 1e18))


def get_normal_grid(
    dimension: int, order: int, arithmetic: FloatArithmetic, family: RuleFamily = RuleFamily.PRIMARY
) -> QuadratureGrid:
    """Return the grid for independent standard Gaussians: a product rule, or Smolyak's if that is smaller."""
    key = dimension, order, arithmetic, family
    return _grid_cache.get_or_create(key, partial(_create_normal_grid, *key))


def _create_normal_grid(
    dimension: int, order: int, arithmetic: FloatArithmetic, family: RuleFamily
) -> QuadratureGrid:
    if order <= MAX_GAUSS_ORDER and _bound_sparse_size(dimension, order) < order**dimension:
        coordinates, weights = _create_sparse_grid(dimension, order, arithmetic)
        seed = order if family is RuleFamily.PRIMARY else order + ORDERS[-1]
        return QuadratureGrid(_rotate_grid(coordinates, seed, arithmetic), weights)
    nodes, weights = get_normal_rule(order, arithmetic, family)
    indices = np.indices((nodes.size,) * dimension).reshape(dimension, -1)
    if order > MAX_GAUSS_ORDER:
        indices = indices[:, ((indices - order // 2) ** 2).sum(0) <= (order // 2) ** 2]
    return QuadratureGrid(
        [nodes.take(row) for row in indices], reduce(mul, (weights.take(row) for row in indices))
    )


def _create_sparse_grid(dimension: int, order: int, arithmetic: FloatArithmetic) -> QuadratureGrid:
    rules = {level: get_normal_rule(level + 1, arithmetic) for level in range(1, order)}
    weight_by_point: dict[_SparsePoint, Array] = defaultdict(int)
    for levels in _enumerate_levels(dimension, order - 1):
        deficit = order - 1 - sum(level for _, level in levels)
        points: list[tuple[_SparsePoint, Array]] = [((), (-1) ** deficit * math.comb(dimension - 1, deficit))]
        for axis, level in levels:
            pairs = list(zip(rules[level].nodes.value, rules[level].weights.value, strict=True))
            points = [
                ((*point, (axis, node)) if node else point, weight * node_weight)
                for point, weight in points
                for node, node_weight in pairs
            ]
        for point, weight in points:
            weight_by_point[point] += weight
    zero = arithmetic.create_scalar(0).value
    table = np.full((dimension, len(weight_by_point)), zero, dtype=float if arithmetic.is_float else object)
    for column, point in enumerate(weight_by_point):
        for axis, node in point:
            table[axis, column] = node
    weights = np.array([zero + weight for weight in weight_by_point.values()], dtype=table.dtype)
    return QuadratureGrid([arithmetic.track(row) for row in table], arithmetic.track(weights))


def _enumerate_levels(
    dimension: int, max_total: int, start: int = 0
) -> Iterator[tuple[tuple[int, int], ...]]:
    """Yield the (axis, level) pairs of each sparse multi-index whose levels add up to at most `max_total`."""
    yield ()
    for axis in range(start, dimension):
        for level in range(1, max_total + 1):
            for rest in (
                _enumerate_levels(dimension, max_total - level, axis + 1) if level < max_total else [()]
            ):
                yield ((axis, level), *rest)


def _rotate_grid(
    coordinates: list[TrackedArray], seed: int, arithmetic: FloatArithmetic
) -> list[TrackedArray]:
    """Apply two random reflections: on the axes, a product of many noises is 0 at every order."""
    generator, scalar = random.Random(seed), arithmetic.create_scalar
    for _ in range(2):
        normal = [generator.choice((-1, 1)) * generator.randint(3, 20) for _ in coordinates]
        projection = reduce(add, (x * scalar(v) for x, v in zip(coordinates, normal, strict=True)))
        projection = projection * arithmetic.apply_power(scalar(sum(v * v for v in normal)), -1)
        coordinates = [x + projection * scalar(-2 * v) for x, v in zip(coordinates, normal, strict=True)]
    return coordinates


def get_cutoff_radius(order: int) -> float:
    """Return the last node of the trapezoid rule. It grows with `order`: tiny integrals lie in the tails."""
    return 3.3 * math.pow(order, 0.25)


def estimate_tail_mass(order: int) -> mpmath.mpf:
    """Estimate the Gaussian mass beyond the trapezoid rule, which no difference between orders reveals."""
    return mpmath.exp(-(get_cutoff_radius(order) ** 2) / 2) if order > MAX_GAUSS_ORDER else 0


@lru_cache(maxsize=1 << 12)
def predict_order(amplitude: float, digits: float) -> int:
    """Return the lowest order that is expected to reach `digits` at the noise amplitude `amplitude`."""
    return next((order for order in ORDERS if _predict_digits(amplitude, order) >= digits), ORDERS[-1] + 1)


def _predict_digits(amplitude: float, order: int) -> float:
    """Model the error by a Taylor term for Gauss-Hermite, and by the nearest pole for the trapezoid rule."""
    if amplitude == 0:
        return math.inf
    amplitude = min(max(amplitude, _MIN_AMPLITUDE), _MAX_AMPLITUDE)
    if order > MAX_GAUSS_ORDER:
        radius = get_cutoff_radius(order)
        return min(radius**2 / 2, math.pi**2 / amplitude * order / (2 * radius)) / math.log(10)
    x = order * (amplitude * 0.55) ** 2
    return 1.8 * order * math.asinh(1 / math.sqrt(x)) / math.log(10) / (1 + math.pow(x, 0.25) / 2)
