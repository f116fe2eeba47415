"""The interface between a prior and the solvers: its moments, and its scalar channel in float64 and
in balls.
"""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np
import sympy
from flint import arb

from derive.errors import PrecisionError
from derive.priors import Prior
from derive.scalar_channel.balls import (
    EXTRA_DIGITS,
    INITIAL_GUARD_DIGITS,
    Array,
    InsufficientPrecisionError,
    Real,
    count_accurate_digits,
    refine_until_certain,
    round_to_mpf,
    to_ball,
    use_digits,
)
from derive.scalar_channel.interpolation import LogChebyshevInterpolant

FLOAT64_DIGITS = 12  # relative accuracy of the channel on an array
_FLOAT_DIGITS = 16
_MAX_ATTEMPTS = 4


class ChannelFunctions(NamedTuple):
    """The functions of the channel Y = sqrt(snr) X + Z, as numbers or as arrays."""

    psi: Array | arb
    overlap: Array | arb
    mmse: Array | arb
    mutual_information: Array | arb
    psi_second: Array | arb

    def add_mean(self, snr: Real, mean: Real) -> ChannelFunctions:
        """Convert the values for X - E X at `snr` to those for X, where E X = `mean`."""
        square = mean * mean
        return ChannelFunctions(self.psi + snr * square / 2, self.overlap + square, *self[2:])


class SnrScales(NamedTuple):
    """For each prior, the snr below which its channel is linear, and the snr above which it is saturated."""

    linear_below: Array
    saturated_above: Array
    step: Array  # in log snr: a lower bound on the width of any feature


class InputDistribution(ABC):
    """The channel input X, for a prior without free symbols. Subclasses integrate the channel of X - E X.

    Instances cache intermediate results, so callers hold the precision lock.
    """

    size = 1  # the number of priors; a family evaluates several in one pass

    def __init__(self, prior: Prior) -> None:
        self.prior = prior
        self._interpolant = LogChebyshevInterpolant(self._evaluate_without_interpolation)

    @abstractmethod
    def _integrate_floats(self, snr: Array, prior_index: Array) -> Array:
        """Return the centred channel at `snr` > 0, with shape (5, len(snr)). NaN columns fall back
        to balls.
        """

    @abstractmethod
    def _integrate_balls(self, snr: arb, digits: int, with_psi_second: bool) -> ChannelFunctions:
        """Return the centred channel at `snr` > 0 to about `digits` digits.

        Without `with_psi_second`, psi'' may be None.
        """

    @abstractmethod
    def _compute_moment(self, order: int) -> sympy.Expr:
        """Return E[X^order] exactly."""

    @property
    @abstractmethod
    def scales(self) -> SnrScales:
        """The range of snr in which the channel is neither linear nor saturated."""

    @property
    def entropy(self) -> float:
        """The entropy of X in nats; infinite unless X is discrete."""
        return math.inf

    @cached_property
    def max_elasticity(self) -> float:
        """An upper bound on |d log value / d log snr|, excluding the exponential decay of the MMSE."""
        return 2 / float(self.scales.step[0]) ** 2

    @cached_property
    def mean(self) -> sympy.Expr:
        mean = self._compute_moment(1)
        return mean if mean.is_Rational or mean.is_nonzero else sympy.simplify(mean)

    @cached_property
    def second_moment(self) -> sympy.Expr:
        return self._compute_moment(2)

    @cached_property
    def variance(self) -> sympy.Expr:
        return sympy.expand(self.second_moment - self.mean**2)

    @cached_property
    def overlap_curvature(self) -> sympy.Expr:
        """The c in the expansion E[X^2]^2 snr (1 + c snr + ...) of the overlap of a centred prior."""
        return self._compute_moment(3) ** 2 / (2 * self.second_moment**2) - self.second_moment

    @property
    def is_centred(self) -> bool:
        return bool(self.mean == 0)

    @property
    def is_deterministic(self) -> bool:
        """Whether X is a single atom."""
        return False

    @property
    def is_zero(self) -> bool:
        return bool(self.second_moment == 0)

    @cached_property
    def float_moments(self) -> tuple[Array, Array]:
        """The mean and the variance of each prior."""
        return np.array([float(self.mean)]), np.array([float(self.variance)])

    def evaluate_floats(self, snr: Array, prior_index: Array | None = None) -> ChannelFunctions:
        """Evaluate the channel at the flat array `snr`.

        For a family, `prior_index` selects the prior of each entry.
        """
        if self.size == 1:
            return ChannelFunctions(*self._interpolant(snr))
        return ChannelFunctions(*self._evaluate_without_interpolation(snr, prior_index))

    def _evaluate_without_interpolation(self, snr: Array, prior_index: Array | None = None) -> Array:
        prior_index = np.zeros(len(snr), int) if prior_index is None else prior_index
        mean, variance = (moment[prior_index] for moment in self.float_moments)
        table = np.array(_evaluate_at_zero_snr(variance, 0 * snr))
        has_signal = (snr > 0) & (variance > 0)
        if has_signal.any():
            with np.errstate(all="ignore"):
                table[:, has_signal] = self._integrate_floats(snr[has_signal], prior_index[has_signal])
        table = np.array(ChannelFunctions(*table).add_mean(snr, mean))
        for row in np.flatnonzero(~np.isfinite(table).all(axis=0)):
            with use_digits(_FLOAT_DIGITS + 6):
                balls = self.get_member(prior_index[row]).evaluate_balls(arb(snr[row]), _FLOAT_DIGITS)
                table[:, row] = [float(ball) for ball in balls]
        return table

    def evaluate_overlap(self, snr: float) -> float:
        """Return the overlap at one `snr`, in float64."""
        return float(self.evaluate_floats(np.array([snr])).overlap[0])

    def evaluate_at_infinite_snr(self) -> ChannelFunctions:
        """Return the limits of the channel as snr tends to infinity, in float64."""
        return ChannelFunctions(
            0.0 if self.is_zero else math.inf, float(self.second_moment), 0.0, self.entropy, 0.0
        )

    def evaluate_expression(self, value: sympy.Expr) -> Array:
        """Evaluate `value`, an expression in the exact moments, as a float for each prior."""
        return np.array([float(value)])

    def get_member(self, index: int) -> InputDistribution:
        """Return the prior at `index` of a family, as a distribution of size 1."""
        return self

    def evaluate_precisely(self, snr: sympy.Expr, digits: int, with_psi_second: bool) -> ChannelFunctions:
        """Evaluate the channel at the exact `snr`, as mpmath numbers with `digits` digits."""

        def compute_at_precision(working_digits: int, is_last_attempt: bool) -> ChannelFunctions:
            target_digits = working_digits - INITIAL_GUARD_DIGITS + EXTRA_DIGITS
            balls = self.evaluate_balls(to_ball(snr), target_digits, with_psi_second)
            return ChannelFunctions(*(None if ball is None else round_to_mpf(ball, digits) for ball in balls))

        return refine_until_certain(compute_at_precision, digits, lambda: f"the channel of {self.prior}")

    def evaluate_balls(self, snr: arb, digits: int, with_psi_second: bool = True) -> ChannelFunctions:
        """Evaluate the channel to `digits` digits at the midpoint of `snr`, and widen it to cover
        the radius.
        """
        centre, snr_error = snr.mid(), 2 * snr.rad()
        if self.is_deterministic or snr.is_zero():
            return _evaluate_at_zero_snr(to_ball(self.variance), arb(0)).add_mean(snr, to_ball(self.mean))
        if not snr > 0:
            raise InsufficientPrecisionError
        values = self._integrate_to_digits(centre, digits, with_psi_second)
        if not snr_error.is_zero():
            # Bound the elasticity of each value. The MMSE and psi'' of atoms also decay exponentially.
            power = self.max_elasticity
            decay = 2 * abs((values.mmse / (values.mmse + values.overlap)).log())
            power_law_error, exponential_error = (
                arb(1, (p * snr_error / centre).abs_upper()) for p in (power, power + decay)
            )
            factors = power_law_error, power_law_error, exponential_error, power_law_error, exponential_error
            values = ChannelFunctions(
                *(x if x is None else x * f for x, f in zip(values, factors, strict=True))
            )
        return values.add_mean(snr, to_ball(self.mean))

    def _integrate_to_digits(self, snr: arb, digits: int, with_psi_second: bool) -> ChannelFunctions:
        """Integrate at increasing precision until every value has `digits` accurate digits."""
        target_digits = digits
        for _ in range(_MAX_ATTEMPTS):
            with use_digits(target_digits + 6):
                values = self._integrate_balls(snr, target_digits, with_psi_second)
            accurate_digits = min(count_accurate_digits(x) for x in values if x is not None)
            if accurate_digits >= digits:
                return values
            target_digits += math.ceil(min(digits - accurate_digits, digits + 20)) + 3
        raise PrecisionError(f"could not reach {digits} digits for {self.prior} at snr {snr.str(5)}")


def _evaluate_at_zero_snr(variance: Real, zero: Real) -> ChannelFunctions:
    return ChannelFunctions(zero, zero, variance, zero, variance * variance / 2)
