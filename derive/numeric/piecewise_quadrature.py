"""The mean over one noise of an integrand with kinks, computed on each interval between them.

A single rule across a kink converges only as a power of its order.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import product

import numpy as np
import sympy

from derive.numeric.binders import Disorder, Expectation, GaussianAxis, LinearAxis
from derive.numeric.discretized_priors import bind_draws, concatenate_arrays, create_interval_nodes
from derive.numeric.kinks import Kink
from derive.numeric.pass_scope import Scope
from derive.numeric.quadrature import get_cutoff_radius
from derive.numeric.terms import (
    MINUS_ONE,
    ONE,
    ZERO,
    AxisLength,
    Choice,
    Function,
    Product,
    Sum,
    Term,
    Variable,
    build_product,
    build_sum,
)
from derive.numeric.tracked_array import TrackedArray

_MAX_LINEAR_FORMS = 6
_STEP_VALUES: dict[str, list[Term]] = {"sign": [ONE, MINUS_ONE], "Heaviside": [ONE, ZERO]}


def build_expectation(disorder: Disorder, body: Term) -> Term:
    """Return the mean of `body` over `disorder`, split at each kink whose position can be computed."""
    forms = _find_kink_forms(body, disorder.noises[0]) if len(disorder.noises) == 1 else []
    return (_PiecewiseExpectation if forms else Expectation)(disorder, body, *forms)


def _find_kink_forms(body: Term, noise: Variable) -> list[Term]:
    """Return terms `a + b * noise` whose roots include the kinks of `body`. Extra roots are harmless."""
    forms: dict[Term, None] = {}
    visited, pending = {body}, [body]
    for term in pending:
        for test in term.tests if isinstance(term, Kink) else ():
            if test.free <= body.free:
                forms |= dict.fromkeys(
                    form for form in _list_linear_branches(test, noise) if noise in form.free
                )
        unvisited = [child for child in term.children if noise in child.free and child not in visited]
        pending += unvisited
        visited.update(unvisited)
    return list(forms) if len(forms) <= _MAX_LINEAR_FORMS else []


def _list_linear_branches(term: Term, noise: Variable) -> list[Term]:
    """Return the linear forms of `term` between its own kinks, or [] if it is nonlinear in `noise`."""
    if noise not in term.free or term is noise:
        return [term]
    if isinstance(term, Kink):
        return _list_linear_branches(term.children[0], noise)
    if isinstance(term, Choice):
        return [form for branch in term.children[1:] for form in _list_linear_branches(branch, noise)]
    if isinstance(term, Function) and term.data == "Abs":
        forms = _list_linear_branches(term.children[0], noise)
        return [build_product([sign, form]) for form in forms for sign in (ONE, MINUS_ONE)]
    if isinstance(term, Function):
        return _STEP_VALUES.get(term.data, [])
    if not isinstance(term, Sum | Product):
        return []
    branches = [_list_linear_branches(child, noise) for child in term.children]
    combinations = product(*branches) if math.prod(map(len, branches)) <= _MAX_LINEAR_FORMS else ()
    if isinstance(term, Sum):
        return list(map(build_sum, combinations))
    return [build_product(factors) for factors in combinations if sum(noise in f.free for f in factors) <= 1]


def _count_interval_nodes(order: int) -> int:
    """The Gaussian density is part of the integrand here, so even the lowest `order` needs many nodes."""
    return 2 * order + 24


@dataclass(frozen=True)
class _IntervalAxis(GaussianAxis):
    def __call__(self, order: int) -> int:
        return _count_interval_nodes(order)


class _PiecewiseExpectation(Expectation):
    """The children after the first are linear in the noise, and their roots delimit the intervals."""

    @property
    def body_count(self) -> int:
        return len(self.children)

    @property
    def axis_lengths(self) -> tuple[AxisLength, ...]:
        return (*super().axis_lengths[:-1], LinearAxis(len(self.children)), _IntervalAxis(1))

    @property
    def scope_key(self) -> Hashable:
        return self.data, self.children[1:]

    def _bind_nodes(self, scope: Scope) -> TrackedArray:
        [noise], arithmetic, order = (
            self.data.noises,
            scope.arithmetic,
            _count_interval_nodes(scope.method.order),
        )
        draw_weights = bind_draws(scope, self.data.draws)
        cutoff = arithmetic.create_scalar(sympy.Rational(round(64 * get_cutoff_radius(order)), 64))
        roots: list[TrackedArray] = []
        for form in self.children[1:]:
            roots = _insert_sorted(roots, _find_root(form, noise, scope, cutoff))
        axis = scope.allocate_axis()
        lower, upper = concatenate_arrays([-cutoff, *roots], axis), concatenate_arrays([*roots, cutoff], axis)
        nodes, weights = create_interval_nodes(scope, lower, upper, scope.allocate_axis(is_noise=True), order)
        scope.bind(noise, nodes)
        density = arithmetic.apply_function("exp", nodes * nodes * arithmetic.create_scalar(-sympy.S.Half))
        return draw_weights * weights * (density * arithmetic.create_scalar(1 / sympy.sqrt(2 * sympy.pi)))


def _find_root(form: Term, noise: Variable, scope: Scope, cutoff: TrackedArray) -> TrackedArray:
    """Return the root of `form` if it is within `cutoff` of 0, and otherwise `cutoff`: an empty interval."""
    arithmetic = scope.arithmetic
    at_0, at_1 = (
        Scope(scope.method, {noise: arithmetic.create_scalar(z)}, scope).evaluate(form) for z in (0, 1)
    )
    root = at_0 * arithmetic.apply_power(at_0 - at_1, -1)
    root = arithmetic.track(root.value, root.error)
    return root.where(abs(root.float64) < cutoff.float64, cutoff)


def _insert_sorted(arrays: list[TrackedArray], new: TrackedArray) -> list[TrackedArray]:
    """Insert `new` into the elementwise increasing `arrays`."""
    result = []
    for array in arrays:
        is_less = np.asarray(new.value < array.value, dtype=bool)
        result.append(new.where(is_less, array))
        new = array.where(is_less, new)
    return [*result, new]
