"""What a pass observes besides the values: evidence that its error estimate needs a correction."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import Flag, auto
from typing import NamedTuple, Protocol

import numpy as np
from sympy import Basic

from derive.numeric.tracked_array import Array

NOISE_AXIS, SAMPLE_AXIS = 0, 1  # counted from the last: the noise is the longest axis, so it is innermost
ALL_SAMPLES = -1


class Direction(Flag):
    """The directions in which a true value may lie outside the computed error interval."""

    NONE = 0
    HIGHER = auto()
    LOWER = auto()
    BOTH = HIGHER | LOWER

    def reverse(self) -> Direction:
        return self if self in (Direction.NONE, Direction.BOTH) else ~self


class _CompiledKink(Protocol):
    @property
    def data(self) -> Basic: ...


class KinkSide(NamedTuple):
    """The test `test_index` of the term `kink` took the sign `sign`, or was 0, at some node."""

    kink: _CompiledKink
    test_index: int
    sign: int


@dataclass
class PassDiagnostics:
    """Shared by all scopes of one pass.

    `unresolved_samples` holds the indices of the instances whose integrand has mass beyond or between the
    nodes. `has_possible_pole` is set if a denominator changes sign or nearly vanishes at a limit of
    integration. `uncertified_extrema` holds the extrema that were only scanned.
    """

    unresolved_samples: set[int] = field(default_factory=set)
    has_possible_pole: bool = False
    kink_sides: set[KinkSide] = field(default_factory=set)
    uncertified_extrema: dict[Hashable, Direction] = field(default_factory=dict)

    @property
    def is_resolved(self) -> bool:
        return not self.unresolved_samples and not self.has_possible_pole

    def mark_unresolved(self, mask: Array) -> None:
        """Record the samples at which the boolean array `mask` has a true element."""
        mask = np.atleast_2d(mask).astype(bool)
        if mask.any():
            by_sample = (
                np.moveaxis(mask, -1 - SAMPLE_AXIS, 0).reshape(mask.shape[-1 - SAMPLE_AXIS], -1).any(1)
            )
            indices = np.flatnonzero(by_sample).tolist() if len(by_sample) > 1 else [ALL_SAMPLES]
            self.unresolved_samples.update(indices)

    def mark_uncertified(self, extremum: Hashable, direction: Direction) -> None:
        self.uncertified_extrema[extremum] = (
            self.uncertified_extrema.get(extremum, Direction.NONE) | direction
        )
