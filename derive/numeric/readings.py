"""A value with its error estimate, derived from passes at consecutive quadrature orders."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import mpmath

from derive.numeric.diagnostics import Direction

type Real = float | mpmath.mpf

# Across a kink, two or three orders often agree by chance. The error is then the largest of the last few
# changes, each reduced at the convergence rate of a corner, unless the last is too small to be a coincidence.
ERRATIC_HISTORY_LENGTH = 4
ERRATIC_CONVERGENCE_RATE = 1.5
_COINCIDENCE_THRESHOLD = 1e-6
_UNRESOLVED_ERROR_FACTOR = 1000  # times the scale


class PassValue(NamedTuple):
    """One expression at one instance in one pass. `rule_difference` is to the other family of rules."""

    value: Real
    scale: Real
    rounding: Real
    magnitude: Real
    is_unresolved: bool = False
    direction: Direction = Direction.NONE
    rule_difference: Real = 0


class Reading(NamedTuple):
    """A value and its error estimate, as floats or mpmath numbers.

    `scale` is the integral of the absolute integrand, `rounding` the part of `error` that is due to the
    precision, and `magnitude` that of the summands. If an extremum was only scanned, the true value may lie
    outside `value +- error`: above if `may_be_higher`, and below if `may_be_lower`.
    """

    value: Real
    error: Real
    scale: Real
    rounding: Real
    magnitude: Real
    may_be_higher: bool = False
    may_be_lower: bool = False

    @property
    def is_converged(self) -> bool:
        """Whether `value` has one or two correct digits, without which `error` is unreliable."""
        return bool(self.error <= max(self.scale / 50, 10 * self.rounding))

    @property
    def is_finite(self) -> bool:
        return bool(abs(self.value) < math.inf and self.error < math.inf)


def create_reading(
    history: Sequence[PassValue], decay_factors: Sequence[float], relative_tail: Real, absolute_tail: Real
) -> Reading:
    """Combine the last passes, of which there are more than two only across a kink.

    `decay_factors` scale each change in `history` to the last order. The tails are what no change can reveal.
    """
    last = history[-1]
    change, scale = abs(last.value - history[-2].value), max(last.scale, abs(last.value))
    if len(history) > 2:
        steps = zip(pairwise(history), decay_factors, strict=True)
        envelope = max(abs(after.value - before.value) * factor for (before, after), factor in steps)
        change = max(change, envelope) if change > _COINCIDENCE_THRESHOLD * envelope else change
    change += relative_tail * scale + absolute_tail + last.rule_difference
    if last.is_unresolved:
        # If the integrand is 0 on every node, its scale says nothing about the mass between the nodes.
        change += _UNRESOLVED_ERROR_FACTOR * max(scale, 1)
    is_higher, is_lower = (side in last.direction for side in (Direction.HIGHER, Direction.LOWER))
    return Reading(
        last.value, change + last.rounding, scale, last.rounding, last.magnitude, is_higher, is_lower
    )
