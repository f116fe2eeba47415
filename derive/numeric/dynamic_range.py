"""Checks on multiple-precision passes whose intermediate values leave the range of float64.

The running error estimate is kept in float64, so it overflows or underflows together with those values.
"""

import math
from collections.abc import Iterator
from functools import reduce

import gmpy2
import numpy as np

from derive.numeric.gibbs_weights import GibbsWeights
from derive.numeric.pass_scope import Evaluable, Scope
from derive.numeric.terms import Function, Sum, Term
from derive.numeric.tracked_array import Array, TrackedArray

_MIN_MAGNITUDE = 1e-290
_MAX_EXPONENT = 700  # of exp, within the range of float64
_SATURATION_THRESHOLDS = {
    "tanh": _MAX_EXPONENT,
    "coth": _MAX_EXPONENT,
    "exp": _MAX_EXPONENT,
    "erf": 26,
    "erfc": 26,
}


def has_reliable_error(array: TrackedArray) -> Array:
    """Return a mask of the elements whose error estimate neither overflowed nor underflowed."""
    return (array.error > _MIN_MAGNITUDE) & (array.error < math.inf)


def _is_out_of_range(array: TrackedArray) -> Array:
    """Return a mask of the finite nonzero elements that float64 cannot represent."""
    magnitude = abs(array.float64)
    mask = ~((magnitude > _MIN_MAGNITUDE) & (magnitude < math.inf))
    return mask & (array.value != 0) & (abs(array.value) < math.inf) if np.any(mask) else mask


def measure_cancellation(term: Term, scope: Scope, mask: Array = True) -> tuple[gmpy2.mpfr, gmpy2.mpfr]:
    """Return the largest ratio of a summand to the sum `term`, and the largest summand, within `mask`."""
    summands = reduce(np.maximum, (abs(scope.evaluate(child).value) for child in term.children))
    summands, totals, mask = np.broadcast_arrays(summands, abs(scope.evaluate(term).value), mask)
    pairs = [pair for pair in zip(summands[mask], totals[mask], strict=True) if 0 < pair[0] < math.inf]
    ratio = max((gmpy2.div(summand, total) for summand, total in pairs), default=gmpy2.mpfr(1))
    return ratio, max((summand for summand, _ in pairs), default=gmpy2.mpfr(0))


def estimate_untracked_error(result: gmpy2.mpfr, terms: set[Term], scope: Scope) -> gmpy2.mpfr:
    """Estimate the rounding error of `result` from the sums in `terms` whose summands are out of range."""
    unit, error = gmpy2.exp2(-scope.arithmetic.bits), gmpy2.mpfr(0)
    for owner, term in _find_evaluated_terms(scope):
        if isinstance(term, Sum) and term in terms:
            mask = reduce(np.logical_or, (_is_out_of_range(owner.evaluate(child)) for child in term.children))
            if np.any(mask):
                ratio, summand = measure_cancellation(term, owner, mask)
                is_total_loss = ratio * unit >= 1
                error = max(
                    error, max(abs(result), summand * unit) if is_total_loss else abs(result) * ratio * unit
                )
    return error


def has_extreme_values(scope: Scope) -> bool:
    """Whether the pass in `scope` left the range of float64, so that a tiny result may have rounded to 0."""
    for owner, term in _find_evaluated_terms(scope):
        if np.any(_is_out_of_range(owner.evaluate(term))):
            return True
        if isinstance(term, Function) and (threshold := _SATURATION_THRESHOLDS.get(term.data)):
            argument = abs(owner.evaluate(term.children[0]).float64)
            if np.any((argument > threshold) & (argument < math.inf)):
                return True
    states = (owner.state for owner in scope.walk())
    return any(isinstance(state, GibbsWeights) and state.max_energy > _MAX_EXPONENT for state in states)


def _find_evaluated_terms(scope: Scope) -> Iterator[tuple[Scope, Evaluable]]:
    return ((owner, term) for owner in list(scope.walk()) for term in list(owner.values))
