"""The interface between a model and the solver: fixed-point equations in one effective snr g.

With all parameters but one fixed, state evolution is a map g -> G(g, t) that increases in g and in the
remaining parameter t. Each g is then a fixed point for exactly one t, which defines the model's *curve*.
The solver handles any model whose fixed points reduce to such a curve.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np
import sympy

from derive.scalar_channel.balls import Array, InsufficientPrecisionError, refine_until_certain, to_ball
from derive.scalar_channel.input_distribution import ChannelFunctions, InputDistribution
from derive.scalar_channel.number_backends import Float64Backend

_COARSE_LOG_STEP = 1.2
_SLOPE_ZERO_DIGITS = 1300  # an initial slope whose terms cancel to this many digits is 0


class FixedPointState(NamedTuple):
    """State evolution and the potential at arrays of g and t."""

    image: Array  # G(g, t)
    gain: Array  # dG/dg; a fixed point is stable where this is below 1
    free_energy: Array
    rate: Array  # d free_energy / dt
    energy: Array  # d free_energy / d log c, when every snr is multiplied by c
    u: ChannelFunctions
    v: ChannelFunctions  # equal to `u` in a model with one signal

    def select_rows(self, rows: Array) -> FixedPointState:
        """Return the state at the indices `rows`."""
        u, v = (ChannelFunctions(*(column[rows] for column in channel)) for channel in (self.u, self.v))
        return FixedPointState._make([*(column[rows] for column in self[:5]), u, v])


class CurvePoint(NamedTuple):
    """The curve of fixed points at an array of g."""

    parameter: Array  # the t at which g is a fixed point
    stability: Array  # 1 - dG/dg; t increases with g where this is positive


class FixedPointEquations(ABC):
    """The equations of one model. In each method, `prior_index` selects the prior of a family for each g."""

    distribution: InputDistribution  # of the signal whose effective snr is g
    varied: str  # the name of t
    origin: sympy.Expr | None  # the t at which g = 0 becomes unstable; None if g = 0 is not a fixed point
    depends_on_parameter: bool  # whether G depends on t

    @property
    def distributions(self) -> tuple[InputDistribution, ...]:
        """The distributions of all the signals."""
        return (self.distribution,)

    @property
    def fixed_parameters(self) -> tuple[sympy.Expr, ...]:
        """The values of the parameters other than t."""
        return ()

    @property
    @abstractmethod
    def initial_stability_slope(self) -> sympy.Expr:
        """The exact derivative of the stability in g at g = 0, or 0 if it is unknown."""

    @cached_property
    def initial_stability_sign(self) -> int:
        """The sign of `initial_stability_slope`, determined independently of the digits requested."""

        def compute_at_precision(working_digits: int, is_last_attempt: bool) -> int:
            slope = to_ball(self.initial_stability_slope)
            if not (slope > 0 or slope < 0 or slope.is_zero() or is_last_attempt):
                raise InsufficientPrecisionError
            return int(slope > 0) - int(slope < 0)

        return refine_until_certain(compute_at_precision, 1, "the initial slope", _SLOPE_ZERO_DIGITS)

    @abstractmethod
    def evaluate_state(
        self, backend: Float64Backend, g: Array, t: Array, prior_index: Array
    ) -> FixedPointState:
        """Evaluate state evolution and the potential at each pair of `g` and `t`."""

    @abstractmethod
    def evaluate_curve(self, backend: Float64Backend, g: Array, prior_index: Array) -> CurvePoint:
        """Evaluate the curve of fixed points at each `g`."""

    @abstractmethod
    def build_scan_grids(self) -> list[Array]:
        """Return, for each prior, a grid in g that is dense enough to bracket every turning point."""

    @abstractmethod
    def is_constant(self, t: sympy.Expr) -> bool:
        """Whether G(g, `t`) is independent of g."""

    @abstractmethod
    def compute_errors(
        self, backend: Float64Backend, t: Array, best: FixedPointState, amp: FixedPointState
    ) -> dict[str, Array]:
        """Return the mutual information and the errors, given the maximiser `best` and AMP's fixed point
        `amp`.
        """

    @abstractmethod
    def get_overlaps(self, state: FixedPointState) -> dict[str, Array]:
        """Return the overlaps of `state`, keyed by their names in a `Solution`."""


def build_log_grids(
    distribution: InputDistribution, saturation_factor: float, refinement: float = 1
) -> list[Array]:
    """Return a logarithmic grid in snr for each prior, up to `saturation_factor` times its saturation snr.

    The grid is coarse where the channel is nearly linear; `refinement` divides the snr at which that ends.
    """
    grids = []
    for linear_below, saturated_above, step, mean, variance in zip(
        *distribution.scales, *distribution.float_moments, strict=True
    ):
        fine_start = min(0.03 * linear_below / refinement, saturated_above)
        mean_dominates_below = (mean / variance) ** 2 if mean and variance else np.inf
        coarse_start = min(1e-5 * linear_below, 1e-3 * mean_dominates_below / refinement)
        coarse = np.arange(np.log(fine_start), np.log(coarse_start), -_COARSE_LOG_STEP)[:0:-1]
        fine = np.arange(np.log(fine_start), np.log(saturation_factor * saturated_above) + step, step)
        grids.append(np.exp(np.concatenate([coarse, fine])))
    return grids


def compute_elasticity(snr: Array, channel: ChannelFunctions) -> Array:
    """Return d log overlap / d log snr."""
    return 2 * snr * channel.psi_second / channel.overlap
