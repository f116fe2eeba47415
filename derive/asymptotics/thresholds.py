"""The thresholds of a model, computed from the branches of its curve of fixed points.

Every comparison that decides whether a threshold exists goes through `backend.compare`, which raises on
overlapping balls. A low working precision therefore causes a retry, and never changes the list of kinds.
"""

from collections.abc import Iterable
from functools import cmp_to_key
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from derive.asymptotics.branches import Branches
from derive.scalar_channel.balls import Array, InsufficientPrecisionError, Real
from derive.scalar_channel.number_backends import BallBackend
from derive.scalar_channel.result_display import ResultValue, format_decimal, format_html_table
from derive.scalar_channel.root_finding import find_roots

THRESHOLD_KINDS = ("dynamic", "information", "jump", "instability", "algorithmic")

type _Crossings = dict[tuple[int, int], Real]  # keyed by the indices of the lower and the higher branch


class Threshold(NamedTuple):
    """A transition: one of THRESHOLD_KINDS, and the value of the varied parameter at which it occurs."""

    kind: str
    value: ResultValue


class Thresholds(tuple[Threshold, ...]):
    """The thresholds of one model in increasing order. A kind may be absent or repeated."""

    _parameter: str
    _digits: int

    def __new__(cls, thresholds: Iterable[Threshold], parameter: str, digits: int) -> Self:
        instance = super().__new__(cls, thresholds)
        instance._parameter, instance._digits = parameter, digits
        return instance

    def __reduce__(self) -> tuple[type[Self], tuple[tuple[Threshold, ...], str, int]]:
        return type(self), (tuple(self), self.parameter, self.digits)

    @property
    def parameter(self) -> str:
        """The name of the varied parameter."""
        return self._parameter

    @property
    def digits(self) -> int:
        """The number of accurate digits in each value."""
        return self._digits

    def values(self, kind: str) -> list[ResultValue]:
        """Return the values of the thresholds of `kind`, in increasing order."""
        return [threshold.value for threshold in self if threshold.kind == kind]

    def _format_cells(self) -> list[list[str]]:
        return [[kind, format_decimal(value, self.digits)] for kind, value in self]

    def __repr__(self) -> str:
        return f"Thresholds({', '.join(f'{kind}={text}' for kind, text in self._format_cells())})"

    def _repr_html_(self) -> str:
        return format_html_table(["threshold", self.parameter], self._format_cells())


def find_thresholds(branches: Branches) -> list[list[Threshold]]:
    """Return the sorted thresholds of each prior, in the number type of `branches.backend`."""
    stable_by_prior: list[list[int]] = [[] for _ in branches.origin]
    for index in np.flatnonzero(branches.direction > 0).tolist():
        if branches.backend.compare(branches.t_end[index], 0) > 0:
            stable_by_prior[branches.prior_index[index]].append(index)
    crossings = _find_crossings(branches, stable_by_prior)
    return [
        _sort_thresholds(branches, _list_thresholds(branches, origin, stable, crossings))
        for origin, stable in zip(branches.origin, stable_by_prior, strict=True)
    ]


def _list_thresholds(
    branches: Branches, origin: Real, stable: list[int], crossings: _Crossings
) -> list[Threshold]:
    """List the thresholds of one prior, whose stable branches have the indices `stable`."""
    compare = branches.backend.compare
    sort_key = cmp_to_key(compare)
    candidates = [Threshold("instability", origin)]
    candidates += [Threshold("dynamic", branches.t_start[k]) for k in stable if branches.position[k]]

    amp_branch = stable[0]  # AMP stays on the lowest stable branch that exists
    for k in stable[1:]:
        if compare(branches.t_end[k], branches.t_end[amp_branch]) > 0:
            candidates.append(Threshold("algorithmic", branches.t_end[amp_branch]))
            amp_branch = k

    # The free energy grows faster on a higher branch, so each pair of branches crosses at most once.
    best_branch, jumps = stable[0], []
    while successors := [k for k in stable if (best_branch, k) in crossings]:
        next_branch = min(reversed(successors), key=lambda k: sort_key(crossings[best_branch, k]))
        jumps.append(crossings[best_branch, next_branch])
        best_branch = next_branch
    candidates += [Threshold("jump", value) for value in jumps]

    zero = branches.backend.convert_array([0])[0]
    information = max(zero, min([origin, *jumps[:1]], key=sort_key), key=sort_key)
    in_range = [entry for entry in candidates if compare(entry.value, 0) > 0 > compare(entry.value, np.inf)]
    return [*in_range, Threshold("information", information)]


def _sort_thresholds(branches: Branches, thresholds: list[Threshold]) -> list[Threshold]:
    """Sort by value, then by kind. Values that the highest precision cannot separate count as equal."""
    backend = branches.backend

    def compare_thresholds(first: Threshold, second: Threshold) -> int:
        kind_order = THRESHOLD_KINDS.index(first.kind) - THRESHOLD_KINDS.index(second.kind)
        try:
            return backend.compare(first.value, second.value) or kind_order
        except InsufficientPrecisionError:
            if isinstance(backend, BallBackend) and backend.is_last_attempt:
                return kind_order
            raise

    return sorted(thresholds, key=cmp_to_key(compare_thresholds))


def _find_crossings(branches: Branches, stable_by_prior: list[list[int]]) -> _Crossings:
    """For each pair of coexisting stable branches, find the t above which the higher has more free energy."""
    backend = branches.backend
    sort_key, zero = cmp_to_key(backend.compare), backend.convert_array([0])[0]
    intervals = {
        (low, high): (max(zero, branches.t_start[high], key=sort_key), branches.t_end[low])
        for stable in stable_by_prior
        for low, high in combinations(stable, 2)
    }
    intervals = {pair: ends for pair, ends in intervals.items() if backend.compare(*ends) <= 0}
    pairs = np.array(list(intervals), int).reshape(-1, 2)
    lower, upper = np.array(list(intervals.values()), branches.t_end.dtype).reshape(-1, 2).T
    is_bounded = upper < np.inf
    last_fixed_points = backend.convert_array(np.zeros(pairs.shape))
    has_guess = np.zeros(len(pairs), bool)

    def compute_advantage(t: Array, rows: Array) -> tuple[Array, Array]:
        """Return the higher branch's excess free energy and its slope in `t`, scaled to be dimensionless."""
        indices, repeated_t = pairs[rows].ravel(), np.repeat(t, 2)
        guess = last_fixed_points[rows].ravel() if has_guess[rows].all() else None
        g = branches.find_fixed_points(indices, repeated_t, guess)
        last_fixed_points[rows], has_guess[rows] = g.reshape(-1, 2), True
        state = branches.equations.evaluate_state(backend, g, repeated_t, branches.prior_index[indices])
        excess, slope = (x[1::2] - x[::2] for x in (state.free_energy, state.rate))
        scale = backend.get_midpoints(np.where(t > 0, t * slope, 1 + t))
        return excess / scale, slope / scale

    # The two stable branches of a single S-shaped curve always cross. Other pairs may not; their crossing
    # is then the end of the common interval that is nearer to it.
    crossings, is_interior = lower.copy(), np.ones(len(pairs), bool)
    may_not_cross = (pairs[:, 1] - pairs[:, 0] > 2) | ~(lower > 0)
    may_not_cross |= np.array([len(stable_by_prior[k]) > 2 for k in branches.prior_index[pairs[:, 0]]], bool)
    for end, exterior_sign, is_finite in ((lower, 1, np.True_), (upper, -1, is_bounded)):
        rows = np.flatnonzero(may_not_cross & is_interior & is_finite)
        has_guess[:] = False
        advantages = compute_advantage(end[rows], rows)[0]
        rows = rows[np.array([backend.compare(value, 0) == exterior_sign for value in advantages], bool)]
        crossings[rows], is_interior[rows] = end[rows], False

    interior = np.flatnonzero(is_interior)
    has_guess[:] = False
    lower, upper = lower[interior], upper[interior]
    guess = np.where(is_bounded[interior] & (upper < 2 * lower), lower + (upper - lower) / 6, lower * 1.1)
    crossings[interior] = find_roots(
        backend, lambda t, rows: compute_advantage(t, interior[rows]), lower, upper, guess
    )
    return dict(zip(intervals, crossings, strict=True))
