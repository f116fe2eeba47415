"""Certification of a scanned maximum by interval branch and bound."""

import heapq
import math
from collections.abc import Callable
from itertools import count, pairwise
from typing import NamedTuple

import gmpy2
from gmpy2 import mpfr

from derive.numeric.interval_jets import Jet
from derive.numeric.intervals import Interval, IntervalArithmetic

MAX_INTERVALS = 600
_MAX_SPLIT_EXPONENT = 1100  # log2 of the farthest point at which an unbounded interval is split
_DISTANT_EXPONENTS = tuple(1 << k for k in range(9, 21))

type Enclosure = Callable[[Interval], Jet]


class BoundCheck(NamedTuple):
    """`is_certified` if the bound holds on the whole domain. Otherwise `counterexample` may violate it."""

    is_certified: bool
    counterexample: tuple[mpfr, mpfr, mpfr] | None = None  # a point, between the ends of its interval


def check_upper_bound(
    enclose: Enclosure, domain: Interval, bound: mpfr, peak: Interval, arithmetic: IntervalArithmetic
) -> BoundCheck:
    """Prove that a function is at most `bound` on `domain`, or find a point at which it exceeds `bound`.

    `peak` is a small interval about the best known point, or NaN.
    At most MAX_INTERVALS subintervals are examined.
    """
    counter, is_complete = count(), True
    # Cutting out `peak` at once saves one bisection for each bit of the position of a corner.
    cuts = [domain.lower, *(end for end in peak if domain.lower < end < domain.upper), domain.upper]
    queue = [(0, next(counter), Interval(*ends)) for ends in pairwise(cuts)]
    maximizer = (peak.lower + peak.upper) / 2
    for _ in range(MAX_INTERVALS):
        if not queue:
            return BoundCheck(is_complete)
        *_, interval = heapq.heappop(queue)
        jet = enclose(interval)
        if jet.value.upper <= bound:
            continue
        # A monotone or convex function is largest at an end, provided that it is continuous there.
        ends = _find_dominant_ends(interval, jet)
        if ends and all(enclose(Interval(end, end)).value.upper <= bound for end in ends):
            continue
        split = _choose_split_point(interval)
        if split is None:
            is_complete = False
            continue
        touches_peak = interval.lower <= peak.upper and peak.lower <= interval.upper
        center = min(max(maximizer, interval.lower), interval.upper) if touches_peak else split
        at_center = enclose(Interval(center, center))
        if at_center.value.lower > bound:
            return BoundCheck(False, (interval.lower, center, interval.upper))
        if _bound_by_taylor(interval, center, at_center, jet, arithmetic) <= bound:
            continue
        for half in Interval(interval.lower, split), Interval(split, interval.upper):
            # Breadth first, and distant intervals last: their enclosures are often too wide to be useful.
            distance = max(half.lower, -half.upper, 1)
            heapq.heappush(queue, (gmpy2.get_exp(mpfr(distance)) // 8, next(counter), half))
    return BoundCheck(False)


def is_eventually_decreasing(enclose: Enclosure, domain: Interval) -> bool:
    """Whether the function decreases outward at some point far beyond the scan, on an unbounded `domain`."""
    for side, end in zip((-1, 1), domain, strict=True):
        for exponent in _DISTANT_EXPONENTS if abs(end) == math.inf else ():
            slope = enclose(Interval.from_point(side * gmpy2.exp2(exponent))).slope
            if all(side * limit < 0 for limit in slope):
                return True
    return False


def _find_dominant_ends(interval: Interval, jet: Jet) -> list[mpfr]:
    """Return the ends of `interval` at which the maximum must lie, or [] if it may lie elsewhere."""
    if jet.slope.lower >= 0:
        ends = [interval.upper]
    elif jet.slope.upper <= 0:
        ends = [interval.lower]
    else:
        ends = list(interval) if jet.curvature.lower >= 0 else []
    return ends if all(map(gmpy2.is_finite, ends)) else []


def _choose_split_point(interval: Interval) -> mpfr | None:
    """Bisect `interval`, geometrically if it is wide. Return None if no further split is possible."""
    lower, upper = interval
    if lower == -math.inf and upper == math.inf:
        return mpfr(0)
    if lower == -math.inf or upper == math.inf:
        side, end = (1, lower) if upper == math.inf else (-1, upper)
        distance = mpfr(max(2 * abs(end), end * end, 1) if side * end >= 0 else 0)
        return side * distance if gmpy2.get_exp(distance) <= _MAX_SPLIT_EXPONENT else None
    is_wide = 0 < 16 * lower < upper or lower < 16 * upper < 0
    split = gmpy2.sign(upper) * gmpy2.sqrt(lower * upper) if is_wide else (lower + upper) / 2
    return split if lower < split < upper else None


def _bound_by_taylor(
    interval: Interval, center: mpfr, at_center: Jet, jet: Jet, arithmetic: IntervalArithmetic
) -> mpfr:
    """Return an upper bound on `interval` from the expansions of first and second order about `center`."""
    add, multiply, power = arithmetic.add, arithmetic.multiply, arithmetic.power
    offset = arithmetic.subtract(interval, Interval(center, center))
    half_curvature = multiply(jet.curvature, Interval.from_point(0.5))
    increments = [
        multiply(jet.slope, offset),
        add(multiply(at_center.slope, offset), multiply(half_curvature, power(offset, 2))),
    ]
    if jet.curvature.upper < 0:  # the vertex of a concave parabola
        denominator = multiply(Interval.from_point(jet.curvature.upper), Interval.from_point(-2))
        increments.append(multiply(power(at_center.slope, 2), arithmetic.reciprocal(denominator)))
    return min(add(at_center.value, increment).upper for increment in increments)
