"""Priors as finite sums: atoms exactly, continuous parts by quadrature."""

import math
import random
from collections import defaultdict
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache, reduce
from itertools import accumulate, pairwise
from operator import mul
from typing import NamedTuple

import numpy as np

from derive.numeric.caches import MEBIBYTE, BoundedCache, create_cache
from derive.numeric.pass_scope import Method, RuleFamily, Scope
from derive.numeric.quadrature import (
    SECONDARY_OFFSET,
    QuadratureRule,
    create_range,
    estimate_grid_size,
    get_interval_rule,
    get_normal_rule,
)
from derive.numeric.resolution import NodeAxis
from derive.numeric.terms import Term, Variable
from derive.numeric.tracked_array import Array, TrackedArray, get_common_ulps

_LAYOUT_CACHE_BYTES = 32 * MEBIBYTE
_MIN_LAYOUT_BYTES = MEBIBYTE // 16


class CompiledComponent(NamedTuple):
    """A Gaussian component of a mixture, or an atom if `variance` is None."""

    weight: Term
    mean: Term
    variance: Term | None


class CompiledDensity(NamedTuple):
    value: Term
    variable: Variable
    lower: Term
    upper: Term


@dataclass(frozen=True, eq=False)
class DiscretizedPrior:
    """A mixture of `components`, or a `density`.

    If `is_correlated`, the joint weights of the entries are multiplied by fixed pseudorandom factors.
    A finite law of a row has the law of each column in `columns`, with the atoms of one row at one index.
    Each of those `is_column`, and `components` are those of the first.
    """

    components: tuple[CompiledComponent, ...] = ()
    density: CompiledDensity | None = None
    is_correlated: bool = False
    columns: tuple[DiscretizedPrior, ...] = ()
    is_column: bool = False

    @cached_property
    def free(self) -> frozenset[Variable]:
        terms = [term for component in self.components for term in component if term is not None]
        bound = {self.density.variable} if self.density else set()
        parts = [*terms, *(self.density or ()), *self.columns]
        return frozenset().union(*(part.free for part in parts)) - bound

    def get_marginal(self, variable: Variable) -> DiscretizedPrior:
        """Return the law of the one entry `variable`."""
        return self.columns[variable.data.sites[-1] - 1] if self.columns else self

    @cached_property
    def is_finite(self) -> bool:
        return self.density is None and all(component.variance is None for component in self.components)

    def __call__(self, order: int) -> int:
        """Return the number of nodes at the quadrature order `order`."""
        if self.is_finite:
            return len(self.components)
        if self.density:
            return order
        return sum(1 if part.variance is None else estimate_grid_size(1, order) for part in self.components)

    def create_rule(self, scope: Scope, axis: int) -> QuadratureRule:
        """Return nodes and weights along `axis` of `scope`, whose parent binds the prior's parameters."""
        if self.density:
            lower, upper = scope.evaluate(self.density.lower), scope.evaluate(self.density.upper)
            nodes, weights = create_interval_nodes(scope, lower, upper, axis, scope.method.order)
            inner = Scope(scope.method, {self.density.variable: nodes}, scope)
            return QuadratureRule(nodes, weights * inner.evaluate(self.density.value))
        arithmetic, start = scope.arithmetic, 0
        all_nodes, all_weights = [], []
        for weight, mean, variance in self.components:
            nodes, weights = scope.evaluate(mean), scope.evaluate(weight)
            if variance is not None:
                normal = get_normal_rule(scope.method.order, arithmetic, scope.method.family)
                deviation = arithmetic.apply_power(scope.evaluate(variance), Fraction(1, 2))
                nodes = nodes + deviation * normal.nodes.to_axis(axis)
                weights = weights * normal.weights.to_axis(axis)
                scope.node_axes += (NodeAxis(axis, normal.nodes.float64, start=start),)
            start += 1 if variance is None else normal.nodes.size
            all_nodes.append(nodes)
            all_weights.append(weights)
        return QuadratureRule(concatenate_arrays(all_nodes, axis), concatenate_arrays(all_weights, axis))


class Draw(NamedTuple):
    """Entries of one signal or replica that are averaged over `prior`."""

    prior: DiscretizedPrior
    variables: tuple[Variable, ...]

    @property
    def groups(self) -> list[list[Variable]]:
        """The variables that share an axis: the entries of each row, or else each entry alone."""
        by_name: dict[str, list[Variable]] = defaultdict(list)
        for variable in self.variables:
            by_name[get_draw_name(variable, self.prior)].append(variable)
        return list(by_name.values())


def get_draw_name(variable: Variable, law: DiscretizedPrior) -> str:
    """Return a name that the entries of one row share if they are drawn jointly from `law`."""
    is_joint = law.columns or law.is_column
    return f"{variable.source}[{variable.data.sites[0]}]" if is_joint else variable.name


class _Layout(NamedTuple):
    template: Scope
    weights: TrackedArray


type Draws = tuple[Draw, ...]
# Priors are compared by identity in every cache key, so equal ones should be one object.
intern_prior = lru_cache(maxsize=1 << 12)(DiscretizedPrior)
_layout_cache: BoundedCache[_Layout] = create_cache(
    _LAYOUT_CACHE_BYTES, lambda layout: max(layout.weights.byte_count, _MIN_LAYOUT_BYTES)
)


def create_interval_nodes(
    scope: Scope, lower: TrackedArray, upper: TrackedArray, axis: int, order: int
) -> QuadratureRule:
    """Return nodes and weights along `axis` for an integral over a possibly infinite interval."""
    arithmetic, family = scope.arithmetic, scope.method.family
    is_infinite = [bool(np.all(abs(limit.value) == math.inf)) for limit in (lower, upper)]
    if not any(is_infinite):
        rule = get_interval_rule(order, arithmetic, family)
        scope.node_axes += (NodeAxis(axis, rule.nodes.float64, has_limits=True),)
        nodes, weights = (part.to_axis(axis) for part in rule)
        half = arithmetic.create_scalar(Fraction(1, 2))
        return QuadratureRule(
            (lower + upper) * half + (upper - lower) * half * nodes, (upper - lower) * weights
        )
    # A double-exponential map, with the trapezoid rule.
    apply = arithmetic.apply_function
    step = arithmetic.create_scalar(Fraction(int(1000 * np.log(order * 4)), 4000 * order))
    indices = create_range(-4 * order, 4 * order + 1, arithmetic)
    if family is RuleFamily.SECONDARY:
        indices = indices + arithmetic.create_scalar(SECONDARY_OFFSET)
    scope.node_axes += (NodeAxis(axis, indices.float64, has_limits=True, has_infinite_limit=True),)
    times = indices.to_axis(axis) * step
    if all(is_infinite):
        nodes, weights = apply("sinh", times), apply("cosh", times) * step
    else:
        distances = apply("exp", times - apply("exp", -times))
        weights = distances * (arithmetic.create_scalar(1) + apply("exp", -times)) * step
        finite_limit, infinite_limit = (upper, lower) if is_infinite[0] else (lower, upper)
        nodes = finite_limit + distances if np.all(infinite_limit.value > 0) else finite_limit - distances
    return QuadratureRule(nodes, weights if np.all(lower.value < upper.value) else -weights)


def concatenate_arrays(arrays: list[TrackedArray], axis: int) -> TrackedArray:
    """Broadcast `arrays` and concatenate them along `axis`, which is their highest axis."""
    shapes = [(1,) * (axis + 1 - array.float64.ndim) + array.float64.shape for array in arrays]
    stops = list(accumulate(shape[0] for shape in shapes))
    result_shape = stops[-1], *np.broadcast_shapes(*{shape[1:] for shape in shapes})

    def concatenate(parts: list[Array], dtype: type = float) -> Array:
        result: Array = np.empty(result_shape, dtype)
        for part, (start, stop) in zip(parts, pairwise([0, *stops]), strict=True):
            result[start:stop] = part
        return result

    float64 = concatenate([array.float64 for array in arrays])
    is_float = arrays[0].value is arrays[0].float64
    value = float64 if is_float else concatenate([array.value for array in arrays], object)
    if ulps := get_common_ulps(arrays):
        return TrackedArray(value, float64, ulps=ulps)
    return TrackedArray(value, float64, concatenate([array.error for array in arrays]))


def bind_draws(scope: Scope, draws: Draws) -> TrackedArray:
    """Bind each variable of `draws` along a new axis of `scope`, and return their joint weights."""
    if any(draw.prior.free for draw in draws):
        return _bind_draws(scope, draws)
    # Atoms are the same at every quadrature order.
    is_finite = all(draw.prior.is_finite for draw in draws)
    method = Method(scope.arithmetic, 0, 0) if is_finite else scope.method
    key = draws, method, frozenset(scope.used_axes)
    if (layout := _layout_cache.get(key)) is None:
        template = Scope(method, {}, Scope(method, {}))
        template.used_axes = set(scope.used_axes)
        layout = _Layout(template, _bind_draws(template, draws))
        if not template.diagnostics.is_resolved:  # the density itself has a narrow feature
            return _bind_draws(scope, draws)
        _layout_cache.store(key, layout)
    scope.copy_layout(layout.template)
    return layout.weights


def _bind_draws(scope: Scope, draws: Draws) -> TrackedArray:
    joint_weights = scope.arithmetic.create_scalar(1)
    for draw in draws:
        prior, variables = draw
        entry_weights, axes, node_count = [], [], prior(scope.method.order)
        parameter_keys = tuple(scope.evaluate(variable).key for variable in sorted(prior.free, key=id))
        for group in draw.groups:
            axis = scope.allocate_axis() if node_count > 1 else max(scope.used_axes) + 1
            for variable in group:
                marginal = prior.get_marginal(variable)
                nodes, weights = marginal.create_rule(scope, axis)
                if node_count == 1:
                    nodes, weights = nodes.take(0), weights.take(0)
                scope.bind(
                    variable, nodes, None if None in parameter_keys else (marginal, axis, parameter_keys)
                )
            entry_weights.append(weights)
            axes.append(axis)
        weights = reduce(mul, entry_weights)
        if prior.is_correlated and len(variables) > 1 and node_count > 1:
            weights = weights * _create_coupling_factors(scope, node_count, axes)
            weights = weights * scope.arithmetic.apply_power(weights.sum(axes), -1)
        joint_weights = joint_weights * weights
    return joint_weights


def _create_coupling_factors(scope: Scope, node_count: int, axes: list[int]) -> TrackedArray:
    generator = random.Random(0)
    factors = scope.arithmetic.create_vector(
        [generator.randint(1, 12) for _ in range(node_count ** len(axes))]
    )
    return factors.rearrange(lambda array: array.reshape((node_count,) * len(axes) + (1,) * axes[0]))
