"""Extrapolates a few values. A claimed limit is no input here, so it cannot bias the result."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from derive.verify import tuning

_GEOMETRIC_SIZES = sorted({round(1.1**k) for k in range(300)})


class Point(NamedTuple):
    """A value at `distance` from the limit point: 1/n, or the distance of a parameter."""

    distance: float
    value: float
    error: float  # of quadrature and rounding
    standard_error: float = 0.0

    def compute_margin(self, standard_errors: float = 0) -> float:
        return 2 * self.error + 1e-14 * abs(self.value) + standard_errors * self.standard_error


class Forecast(NamedTuple):
    """The limit is expected within `radius` of `center`."""

    center: float
    radius: float


def is_noisy(points: Sequence[Point]) -> bool:
    return any(point.standard_error > point.compute_margin() for point in points)


def compute_step(
    first: Point, second: Point, standard_errors: float = tuning.AGREEMENT_STANDARD_ERRORS
) -> float:
    """The change from `first` to `second`, or 0 if their errors could explain it."""
    change = second.value - first.value
    margin = math.hypot(first.compute_margin(standard_errors), second.compute_margin(standard_errors))
    return change if abs(change) > margin else 0.0


def _compute_log_slope(first: Point, second: Point, log_change: float) -> float:
    """The power of 1/distance that changes a logarithm by `log_change` from `first` to `second`."""
    return log_change / math.log(first.distance / second.distance)


def fit_rate(points: Sequence[Point]) -> float:
    """The p of a + b distance^p through three monotone points; 0 if their steps shrink too slowly for one."""
    first, second, third = points
    ratio = (third.value - second.value) / (second.value - first.value)
    rates = np.geomspace(tuning.MIN_FITTED_RATE, tuning.MAX_FITTED_RATE, 4000)
    near, far = ((point.distance / first.distance) ** rates for point in (second, third))
    return float(np.interp(-ratio, (far - near) / (1 - near), rates, left=0.0))


def forecast_limit(points: Sequence[Point], rate: float | None = None) -> Forecast | None:
    """Extrapolate in distance^rate, allowing half of the distance extrapolated. None without convergence.

    Unless it is given, `rate` comes from the last three values, or is 1 if they are noisy.
    """
    last, max_rate = points[-1], tuning.MAX_POWER_LAW_RATE
    if is_noisy(points):
        return _extrapolate_points(points, rate or 1, 1 if (rate or 1) >= max_rate else 1 / 2)
    previous_step, last_step = compute_step(points[-3], points[-2]), compute_step(points[-2], last)
    if not last_step:
        return Forecast(last.value, last.compute_margin() + points[-2].compute_margin())
    if previous_step * last_step <= 0:
        is_damped = abs(last_step) < abs(previous_step) / 2
        return Forecast(last.value, abs(last_step) + last.compute_margin()) if is_damped else None
    if (fitted := fit_rate(points[-3:])) < tuning.MIN_CONVERGENCE_RATE and not (rate and fitted > rate / 2):
        return None
    is_accelerating = (
        len(points) > 3
        and compute_step(points[-4], points[-3]) * last_step > 0
        and fitted > 1.25 * fit_rate(points[-4:-1])
    )
    may_overshoot = (rate or fitted) >= max_rate or (is_accelerating and not rate)
    return _extrapolate_points(points[-2:], rate or min(fitted, max_rate), 1 if may_overshoot else 1 / 2)


def _extrapolate_points(points: Sequence[Point], rate: float, allowance: float) -> Forecast:
    last = points[-1]
    margins = np.array([point.compute_margin(tuning.AGREEMENT_STANDARD_ERRORS) for point in points])
    weights = 1 / np.maximum(margins / (margins.max() or 1), 1e-3)
    design = np.array([[1, (point.distance / points[0].distance) ** rate] for point in points])
    influence = np.linalg.pinv(design * weights[:, None])[0] * weights
    shift = float(influence @ [point.value - last.value for point in points])
    return Forecast(last.value + shift, allowance * abs(shift) + float(np.linalg.norm(influence * margins)))


def detect_divergence(points: Sequence[Point]) -> int:
    """1 or -1 if the last values move one way, by significant steps that shrink no faster than a log's."""
    tail = points[-4:]
    steps = [compute_step(*pair, tuning.DIFFERENCE_STANDARD_ERRORS) for pair in pairwise(tail)]
    if not (min(steps) > 0 or max(steps) < 0):
        return 0
    is_steady = all(fit_rate(tail[k : k + 3]) == 0 for k in range(len(tail) - 2))
    return int(math.copysign(1, steps[-1])) if is_steady else 0


def bound_growth_power(points: Sequence[Point]) -> float:
    """The largest p for which |value| could grow as distance^-p, from the middle point to the last."""
    first, last = points[(len(points) - 1) // 2], points[-1]
    start = abs(first.value) - first.compute_margin(tuning.AGREEMENT_STANDARD_ERRORS / 2)
    end = abs(last.value) + last.compute_margin(tuning.AGREEMENT_STANDARD_ERRORS / 2)
    return _compute_log_slope(first, last, math.log(end / start)) if min(start, end) > 0 else math.inf


def predict_power_crossing(log_ratios: Sequence[Point]) -> int | None:
    """The size at which a ratio passes 1, if it grows as a power. `log_ratios` are at three sizes."""
    (early, near), (late, far) = (
        (_compute_log_slope(a, b, b.value - a.value), (a.distance * b.distance) ** -0.5)
        for a, b in pairwise(log_ratios)
    )
    _, middle, last = log_ratios
    uncertainty = _compute_log_slope(middle, last, math.hypot(middle.standard_error, last.standard_error))
    # The asymptotic power, without its own correction in 1/n.
    power = min(late, (late * far - early * near) / (far - near)) - uncertainty
    if power <= tuning.MIN_GROWTH_POWER:
        return None
    size = round(1 / last.distance)
    return max(size + 1, math.ceil(size * math.exp(min(-last.value / power, 20))))


def predict_limit_crossing(log_ratios: Sequence[Point]) -> int | None:
    """The size at which a ratio passes 1, if it tends to more than 1 with a correction in 1/n."""
    previous, last = log_ratios[-2:]
    middle, size, ratio = 1 / previous.distance, round(1 / last.distance), math.exp(last.value)
    remaining = (ratio - math.exp(previous.value)) * middle / (size - middle)
    uncertainty = math.hypot(previous.standard_error, last.standard_error) * size / (size - middle)
    if ratio + remaining * 3 / 4 <= 1 + 1.5 * uncertainty:
        return None
    return max(size + 1, math.ceil(size * remaining / (ratio + remaining - 1)))


def predict_sign_change(sizes: Sequence[int], values: Sequence[float]) -> int | None:
    """The size at which `values` turn negative, if a polynomial in 1/n through three predicts the fourth."""
    inverses = 1 / np.array(sizes, dtype=float)
    for power in (0, 1, 2, -1, -2):
        scaled = np.array(values) * inverses**power
        fits = [np.polynomial.Polynomial.fit(inverses[k:], scaled[k:], 3 - k) for k in (0, 1)]
        limits = [fit(0) for fit in fits]
        if max(limits) < -1e-3 * scaled[-1] and abs(limits[0] - limits[1]) < 0.05 * abs(limits[0]):
            return next(
                (size for size in _GEOMETRIC_SIZES if size > sizes[-1] and fits[0](1 / size) < 0), None
            )
    return None
