"""Terms that bind variables: expectations, Gibbs averages, substitutions and integrals."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple, Protocol, cast

import numpy as np

from derive.numeric.discretized_priors import (
    DiscretizedPrior,
    Draws,
    bind_draws,
    concatenate_arrays,
    create_interval_nodes,
)
from derive.numeric.gibbs_weights import GibbsWeights, get_shared_weights
from derive.numeric.pass_scope import RuleFamily, Scope
from derive.numeric.quadrature import QuadratureGrid, estimate_grid_size, get_normal_grid, get_normal_rule
from derive.numeric.resolution import MAX_GAUSS_ORDER, NodeAxis
from derive.numeric.terms import (
    AxisLength,
    LoopNests,
    Power,
    Term,
    Variable,
    find_descendants,
    merge_loop_nests,
    sort_variables,
)
from derive.numeric.tracked_array import Array, TrackedArray, sum_axes

_MIN_PROBE_ORDER = 5
_MIN_TAIL_CHECK_ORDER = 8
_TAIL_SQUARED_RADIUS = 0.8  # relative to the outermost node
_MAX_GAUSS_TAIL_SHARE, _MAX_TRAPEZOID_TAIL_SHARE = 0.3, 0.01


@dataclass(frozen=True)
class GaussianAxis:
    """The length of the axis that holds a grid for `dimension` standard Gaussians."""

    dimension: int

    def __call__(self, order: int) -> int:
        return estimate_grid_size(self.dimension, order)


@dataclass(frozen=True)
class LinearAxis:
    """An axis of `constant + per_order * order` points, which holds a stencil if `derivative_order` > 0."""

    constant: int
    per_order: int = 0
    derivative_order: int = 0

    def __call__(self, order: int) -> int:
        return self.constant + self.per_order * order


def count_derivatives(loop_nests: LoopNests) -> int:
    """Return the highest total order of the nested finite differences in `loop_nests`."""
    totals = (
        sum(axis.derivative_order for axis in nest if isinstance(axis, LinearAxis)) for nest in loop_nests
    )
    return max(totals, default=0)


class Binder[Data = Any](Term[Data]):
    """Evaluates its first `body_count` children with the variables `bound` along axes of `axis_lengths`."""

    @property
    def body_count(self) -> int:
        return 1

    @property
    def bound(self) -> frozenset[Variable]:
        raise NotImplementedError

    @property
    def axis_lengths(self) -> tuple[AxisLength, ...]:
        raise NotImplementedError

    def find_free_variables(self) -> frozenset[Variable]:
        bodies, others = self.children[: self.body_count], self.children[self.body_count :]
        in_bodies = frozenset().union(*(body.free for body in bodies)) - self.bound
        in_priors = (length.free for length in self.axis_lengths if isinstance(length, DiscretizedPrior))
        return in_bodies.union(*(child.free for child in others), *in_priors)

    @cached_property
    def loop_nests(self) -> LoopNests:
        bodies, others = self.children[: self.body_count], self.children[self.body_count :]
        nests = [{self.axis_lengths: self.free}, *(child.loop_nests for child in others)]
        for lengths, variables in merge_loop_nests(body.loop_nests for body in bodies).items():
            is_invariant = variables.isdisjoint(self.bound)
            nests.append({lengths: variables} if is_invariant else {self.axis_lengths + lengths: self.free})
        return merge_loop_nests(nests)

    def rename_variables(self, mapping: Mapping[Variable, Variable]) -> Term | None:
        return self if self.free.isdisjoint(mapping) else None


def _list_variables(draws: Draws) -> list[Variable]:
    return [variable for draw in draws for variable in draw.variables]


def _list_axis_lengths(draws: Draws) -> tuple[AxisLength, ...]:
    return tuple(draw.prior for draw in draws for _ in draw.groups)


def integrate_array(integrand: TrackedArray, weights: TrackedArray, axes: list[int]) -> TrackedArray:
    """Return the weighted sum over `axes`, with the integral of the absolute integrand as its scale."""
    # Sparse grids have negative weights, whose absolute values would inflate the scale.
    result = (integrand.with_scale(integrand.magnitude) * weights.with_scale(weights.float64)).sum(axes)
    return result.with_scale(np.maximum(abs(result.scale), abs(result.float64)))


class Disorder(NamedTuple):
    """The variables of a mean. `noises` are standard Gaussians. `sample_count` is 0 unless sampled."""

    draws: Draws
    noises: tuple[Variable, ...]
    sample_count: int = 0


class Expectation(Binder[Disorder]):
    """The mean of the child. It integrates in the noise: in Y, Nishimori would hold by construction."""

    is_pure = False

    @cached_property
    def bound(self) -> frozenset[Variable]:
        return frozenset([*_list_variables(self.data.draws), *self.data.noises])

    @property
    def axis_lengths(self) -> tuple[AxisLength, ...]:
        noise_axes = [GaussianAxis(len(self.data.noises))] if self.data.noises else []
        return (*_list_axis_lengths(self.data.draws), *noise_axes)

    @property
    def scope_key(self) -> Hashable:
        """Expectations with equal keys share their nodes, and all values computed on them."""
        return self.data, self._needs_probe_lines

    @cached_property
    def _needs_probe_lines(self) -> bool:
        """Whether the grid is multidimensional and the integrand has a denominator that depends on it."""
        noises = self.data.noises
        return len(noises) > 1 and any(
            isinstance(term, Power) and term.data < 0 and not term.free.isdisjoint(noises)
            for term in find_descendants(self.children)
        )

    def evaluate(self, scope: Scope) -> TrackedArray:
        inner, weights = scope.get_child(self.scope_key, self._bind_nodes)
        integrand = inner.evaluate(self.children[0])
        if self.data.noises and scope.method.order >= _MIN_TAIL_CHECK_ORDER:
            self._check_tail(integrand, weights, inner)
        return integrate_array(integrand, weights, inner.axes)

    def _check_tail(self, integrand: TrackedArray, weights: TrackedArray, scope: Scope) -> None:
        """Mark samples with mass on the outermost nodes: two orders that both truncate it can agree."""
        if (weights.float64 < 0).any():  # a sparse grid, which is used only where the noise is weak
            return
        order = scope.method.order
        squared_radius: Array = sum(scope.bindings[noise].float64 ** 2 for noise in self.data.noises)
        mass = abs(integrand.float64) * weights.float64
        if (
            not scope.arithmetic.is_float
            and order > MAX_GAUSS_ORDER
            and not np.all((mass > 0) & (mass < np.inf))
        ):
            mass = abs(integrand.value) * weights.value  # the float64 copies are out of range
        axes = scope.axes[-1:] if mass.dtype == object else scope.axes
        tail = sum_axes(mass * (squared_radius > _TAIL_SQUARED_RADIUS * squared_radius.max()), axes)
        max_share = _MAX_GAUSS_TAIL_SHARE if order < MAX_GAUSS_ORDER else _MAX_TRAPEZOID_TAIL_SHARE
        scope.diagnostics.mark_unresolved(tail > max_share * sum_axes(mass, axes))

    def _bind_nodes(self, scope: Scope) -> TrackedArray:
        weights, noises = bind_draws(scope, self.data.draws), self.data.noises
        if not noises:
            return weights
        axis, method = scope.allocate_axis(is_noise=True), scope.method
        grid = get_normal_grid(len(noises), method.order, scope.arithmetic, method.family)
        scope.node_axes += (NodeAxis(axis, grid.coordinates[0].float64 if len(noises) == 1 else None),)
        if self._needs_probe_lines:
            grid = _append_probe_lines(grid, scope, axis)
        for index, (noise, nodes) in enumerate(zip(noises, grid.coordinates, strict=True)):
            scope.bind(noise, nodes.to_axis(axis), (index, len(noises), axis, self._needs_probe_lines))
        return weights * grid.weights.to_axis(axis)


def _append_probe_lines(grid: QuadratureGrid, scope: Scope, axis: int) -> QuadratureGrid:
    """Add nodes of weight 0 along two generic lines: a near pole is detected only between ordered nodes."""
    arithmetic, dimension = scope.arithmetic, len(grid.coordinates)
    nodes = get_normal_rule(max(scope.method.order, _MIN_PROBE_ORDER), arithmetic, RuleFamily.SECONDARY).nodes
    for sign in 1, -1:
        direction = sign ** np.arange(dimension) / np.sqrt(np.arange(dimension) + 1.3)
        direction /= np.linalg.norm(direction)
        scope.node_axes += (NodeAxis(axis, nodes.float64, start=grid.weights.size),)
        *coordinates, weights = (
            concatenate_arrays([array, nodes * arithmetic.create_scalar(Fraction(factor))], 0)
            for array, factor in zip([*grid.coordinates, grid.weights], [*direction, 0], strict=True)
        )
        grid = QuadratureGrid(coordinates, weights)
    return grid


class GibbsAverage(Binder[Draws]):
    """The mean of the second child under the first as Hamiltonian, or log Z if there is no second child."""

    @property
    def body_count(self) -> int:
        return 2

    @cached_property
    def bound(self) -> frozenset[Variable]:
        return frozenset(_list_variables(self.data))

    @property
    def axis_lengths(self) -> tuple[AxisLength, ...]:
        return _list_axis_lengths(self.data)

    def evaluate(self, scope: Scope) -> TrackedArray:
        inner, weights = scope.get_child((self.data, self.children[0]), self._get_weights)
        if len(self.children) == 1:
            return weights.log_z
        observable = self.children[1]
        if (mean := weights.cached_means.get(observable)) is None:
            mean = weights.compute_mean(inner.evaluate(observable))
            if observable.free <= self.bound and observable.is_pure and scope.diagnostics.is_resolved:
                weights.cached_means[observable] = mean
        return mean

    def _get_weights(self, scope: Scope) -> GibbsWeights:
        hamiltonian, prior_weights = self.children[0], bind_draws(scope, self.data)
        keys = tuple(
            scope.evaluate(variable).key for variable in sort_variables(hamiltonian.free | self.bound)
        )
        if None in keys or not hamiltonian.is_pure:
            return GibbsWeights(scope, hamiltonian, prior_weights)
        return get_shared_weights(
            (hamiltonian, self.data, scope.method, keys), scope, hamiltonian, prior_weights
        )


class _HasVariable(Protocol):
    @property
    def variable(self) -> Variable: ...


class ParameterBinder[Data: _HasVariable](Binder[Data]):
    """Binds `data.variable` in its first child."""

    @property
    def bound(self) -> frozenset[Variable]:
        return frozenset([self.data.variable])

    def get_value_key(self, scope: Scope) -> Hashable:
        """Return a key that identifies the values of the bound variable, or None if an input has no key."""
        inputs = sort_variables(frozenset().union(*(child.free for child in self.children[1:])))
        keys = tuple(scope.evaluate(variable).key for variable in inputs)
        key = type(self), self.data, self.children[1:], keys, max(scope.used_axes)
        return None if None in keys else cast("Hashable", key)


class SubstitutedVariable(NamedTuple):
    variable: Variable


class Substitution(ParameterBinder[SubstitutedVariable]):
    """The first child, with the second for the variable."""

    axis_lengths = ()

    def evaluate(self, scope: Scope) -> TrackedArray:
        point = scope.evaluate(self.children[1])
        inner, _ = scope.get_child(
            (Substitution, self.data, self.children[1]), lambda child: child.bind(self.data.variable, point)
        )
        return inner.evaluate(self.children[0])


class IntegrationVariable(NamedTuple):
    variable: Variable
    has_infinite_limit: bool


class Integral(ParameterBinder[IntegrationVariable]):
    """The integral of the first child from the second to the third."""

    @property
    def axis_lengths(self) -> tuple[AxisLength, ...]:
        return (LinearAxis(17, 8) if self.data.has_infinite_limit else LinearAxis(2, 1),)

    def evaluate(self, scope: Scope) -> TrackedArray:
        def bind_nodes(child: Scope) -> TrackedArray:
            lower, upper = map(scope.evaluate, self.children[1:])
            rule = create_interval_nodes(child, lower, upper, child.allocate_axis(), scope.method.order + 2)
            child.bind(self.data.variable, rule.nodes, self.get_value_key(scope))
            return rule.weights

        inner, weights = scope.get_child((Integral, self.data, self.children[1:]), bind_nodes)
        return integrate_array(inner.evaluate(self.children[0]), weights, inner.axes)
