"""The values of variables during one pass. Each integral binds its variables along new array axes."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol

from derive.numeric.diagnostics import NOISE_AXIS, SAMPLE_AXIS, PassDiagnostics
from derive.numeric.floating_point import FloatArithmetic
from derive.numeric.precision import FLOAT64, Precision
from derive.numeric.resolution import NodeAxis
from derive.numeric.tracked_array import TrackedArray

_MAX_RETAINED_SIZE = 20_000


class RuleFamily(Enum):
    """Two families of quadrature rules with no node in common. The secondary one has no symmetry."""

    PRIMARY = auto()
    SECONDARY = auto()


class Method(NamedTuple):
    """The settings of one pass. Finite differences use a relative step of 2**-`step_bits`."""

    arithmetic: FloatArithmetic
    order: int
    step_bits: int
    family: RuleFamily = RuleFamily.PRIMARY
    precision: Precision = FLOAT64


class Evaluable(Protocol):
    """What a scope needs of a term."""

    parent_count: int

    @property
    def free(self) -> frozenset[Evaluable]: ...

    def evaluate(self, scope: Scope) -> TrackedArray: ...


class Scope:
    def __init__(
        self, method: Method, bindings: Mapping[Evaluable, TrackedArray], parent: Scope | None = None
    ) -> None:
        self.method, self.arithmetic, self.parent = method, method.arithmetic, parent
        self.bindings = dict(bindings)
        self.axes: list[int] = []
        self.used_axes: set[int] = {SAMPLE_AXIS} if parent is None else set(parent.used_axes)
        self.node_axes: tuple[NodeAxis, ...] = () if parent is None else parent.node_axes
        self.diagnostics: PassDiagnostics = PassDiagnostics() if parent is None else parent.diagnostics
        self.state: Any = None  # the result of the initializer that `get_child` ran, such as the weights
        self.values: dict[Evaluable, TrackedArray] = dict(bindings.items())
        self._children: dict[Hashable, Scope] = {}

    def evaluate(self, term: Evaluable) -> TrackedArray:
        """Evaluate `term` once, in the outermost scope that binds all of its variables."""
        scope = self
        while scope.parent is not None and term.free.isdisjoint(scope.bindings):
            scope = scope.parent
        if (value := scope.values.get(term)) is None:
            value = term.evaluate(scope)
            # A large float64 array that only one parent reads is freed as soon as that parent is done.
            is_transient = term.parent_count == 1 and scope is self and value.size > _MAX_RETAINED_SIZE
            if not (is_transient and self.arithmetic.is_float):
                scope.values[term] = value
        return value

    def get_child[State](self, key: Hashable, initialize: Callable[[Scope], State]) -> tuple[Scope, State]:
        """Return the nested scope identified by `key`, and what `initialize` returned on its creation."""
        if (child := self._children.get(key)) is None:
            child = Scope(self.method, {}, self)
            child.state = initialize(child)
            self._children[key] = child
        return child, child.state

    def allocate_axis(self, is_noise: bool = False) -> int:
        axis = NOISE_AXIS if is_noise and NOISE_AXIS not in self.used_axes else max(self.used_axes) + 1
        self.used_axes.add(axis)
        self.axes.append(axis)
        return axis

    def bind(self, variable: Evaluable, value: TrackedArray, key: Hashable = None) -> None:
        """Bind `variable` to `value`. Dependent results are cached only if `key` identifies `value`."""
        bound = value.with_scale(None)
        bound.key = key
        self.bindings[variable] = self.values[variable] = bound

    def copy_layout(self, template: Scope) -> None:
        """Take the axes and bindings of `template`, whose parent used the same axes as this scope's."""
        self.axes, self.used_axes = list(template.axes), set(template.used_axes)
        self.node_axes += template.node_axes
        self.bindings.update(template.bindings)
        self.values.update(template.bindings.items())

    def walk(self) -> Iterator[Scope]:
        """Yield this scope and all nested scopes."""
        yield self
        for child in self._children.values():
            yield from child.walk()

    def release(self) -> None:
        """Free the arrays now: scopes form reference cycles, which would wait for the garbage collector."""
        for child in self._children.values():
            child.release()
        self.state = None
        self.values.clear()
        self._children.clear()
