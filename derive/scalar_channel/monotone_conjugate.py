"""The monotone conjugate of psi (Definition B.1).

The supremum of slope snr - psi(snr) is attained where the overlap is 2 slope, that is, where the MMSE is
E[X^2] - 2 slope.
"""

import mpmath
import numpy as np
import sympy

from derive.scalar_channel.balls import Array, refine_until_certain, round_to_mpf, to_ball, to_object_array
from derive.scalar_channel.input_distribution import InputDistribution
from derive.scalar_channel.input_validation import (
    DEFAULT_DIGITS,
    SweepInput,
    is_sweep,
    validate_digits,
    validate_nonnegative,
    validate_nonnegative_array,
)
from derive.scalar_channel.number_backends import BallBackend, Float64Backend
from derive.scalar_channel.root_finding import find_roots

_MIN_END_DISTANCE = 1e-3  # relative: a slope nearer to an end of the finite range is evaluated in balls
_MAX_CANCELLATION = 10  # likewise for the ratio of the subtracted terms to the result


def compute_conjugate(
    distribution: InputDistribution, slope: SweepInput, digits: int | None
) -> mpmath.mpf | Array:
    """Return the conjugate at `slope`: 0 up to (E X)^2/2, the entropy of X at E[X^2]/2, and
    infinite beyond.
    """
    if not is_sweep(slope):
        return _compute_precisely(
            distribution, validate_nonnegative(slope, "the slope"), validate_digits(digits)
        )
    slopes = validate_nonnegative_array(slope, "the slope", digits)
    values, exact_slopes = _compute_in_float64(distribution, slopes.ravel()), np.array(slope, object).ravel()
    for row in np.flatnonzero(np.isnan(values)):
        exact_slope = validate_nonnegative(exact_slopes[row], "the slope")
        values[row] = float(_compute_precisely(distribution, exact_slope, DEFAULT_DIGITS))
    return values.reshape(slopes.shape)


def _compute_in_float64(distribution: InputDistribution, slopes: Array) -> Array:
    """Return the conjugate at the flat array `slopes`, with NaN where float64 would lose accuracy."""
    second_moment = float(distribution.second_moment)
    overlap_gain, target_mmse = 2 * slopes - float(distribution.mean**2), second_moment - 2 * slopes
    lower_margin, upper_margin = _MIN_END_DISTANCE * 2 * slopes, _MIN_END_DISTANCE * second_moment
    values = np.select([overlap_gain <= -lower_margin, target_mmse < -upper_margin], [0, np.inf], np.nan)
    rows = np.flatnonzero((overlap_gain > lower_margin) & (target_mmse > upper_margin))
    if len(rows):
        snr = _find_maximizing_snr(distribution, Float64Backend(), overlap_gain[rows], target_mmse[rows])
        channel = distribution.evaluate_floats(snr)
        # The two forms are equal; the one with the smaller terms cancels less.
        minuend = np.minimum(snr * slopes[rows], channel.mutual_information)
        subtrahend = np.where(minuend < channel.mutual_information, channel.psi, snr * target_mmse[rows] / 2)
        values[rows] = np.where(
            minuend < _MAX_CANCELLATION * (minuend - subtrahend), minuend - subtrahend, np.nan
        )
    return values


def _compute_precisely(distribution: InputDistribution, slope: sympy.Expr, digits: int) -> mpmath.mpf:
    overlap_gain = sympy.expand(2 * slope - distribution.mean**2)
    target_mmse = sympy.expand(distribution.second_moment - 2 * slope)
    if overlap_gain <= 0:
        return mpmath.mpf(0)
    if target_mmse < 0 or (target_mmse == 0 and distribution.prior.support is None):
        return mpmath.inf

    def compute_at_precision(working_digits: int, is_last_attempt: bool) -> mpmath.mpf:
        if target_mmse == 0:
            weights = [to_ball(weight) for weight, _, _ in distribution.prior.parts[2]]
            return round_to_mpf(-sum(weight * weight.log() for weight in weights), digits)
        gain_balls, mmse_balls = (to_object_array([to_ball(value)]) for value in (overlap_gain, target_mmse))
        [snr] = _find_maximizing_snr(distribution, BallBackend(working_digits), gain_balls, mmse_balls)
        information = distribution.evaluate_balls(snr, working_digits).mutual_information
        return round_to_mpf(information - snr * mmse_balls[0] / 2, digits)

    return refine_until_certain(compute_at_precision, digits, "the conjugate")


def _find_maximizing_snr(
    distribution: InputDistribution, backend: Float64Backend, overlap_gain: Array, target_mmse: Array
) -> Array:
    """Find each snr at which the overlap exceeds (E X)^2 by `overlap_gain`, and the MMSE is `target_mmse`."""
    squared_mean, target_odds = backend.convert_number(distribution.mean**2), overlap_gain / target_mmse

    def compute_residual(snr: Array, rows: Array) -> tuple[Array, Array]:
        """Return the log ratio of the overlap's gain to the MMSE, relative to its target, and its
        derivative.
        """
        channel = backend.evaluate_channel(distribution, snr, 0 * rows)
        gain = channel.overlap - squared_mean
        return np.log(gain / channel.mmse / target_odds[rows]), 2 * channel.psi_second * (
            1 / gain + 1 / channel.mmse
        )

    guess = np.minimum(target_odds.astype(float), 10) / float(distribution.variance)
    lower, upper = (backend.convert_array(np.full(len(guess), end)) for end in (0, np.inf))
    return find_roots(backend, compute_residual, lower, upper, backend.convert_array(guess))
