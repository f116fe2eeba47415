"""The five functions of `ScalarChannel` for a prior on rows. The overlap is a matrix, and the others are sums
over the columns.
"""

import mpmath
import numpy as np
import sympy

from derive.scalar_channel.balls import Array, Real, round_to_mpf, to_ball, use_digits
from derive.scalar_channel.input_distribution import FLOAT64_DIGITS, ChannelFunctions
from derive.scalar_channel.input_validation import DEFAULT_DIGITS
from derive.scalar_channel.matrices import create_exchangeable_matrix, create_sector_matrix
from derive.scalar_channel.result_display import convert_to_mpf
from derive.scalar_channel.row_input import RowInput
from derive.scalar_channel.row_quadrature import (
    DEFAULT_LATTICE_DIGITS,
    LATTICE_SWEEP_DIGITS,
    QuadratureAccuracy,
    refine_until_agreement,
)

_GUARD_DIGITS = 5


class RowChannel:
    """Evaluates the channel of `rows`. A number as the snr stands for that multiple of the identity."""

    def __init__(self, rows: RowInput) -> None:
        self.rows = rows
        self._per_direction = direction = rows.simplex if rows.is_one_hot else rows.entry
        self.default_digits = DEFAULT_DIGITS if direction else DEFAULT_LATTICE_DIGITS
        self.sweep_digits = FLOAT64_DIGITS if direction else LATTICE_SWEEP_DIGITS

    def evaluate_precisely(self, snr: sympy.Expr, digits: int) -> ChannelFunctions:
        """Evaluate the channel at one exact `snr`, to `digits` digits."""
        if self._per_direction is None:
            return self.evaluate_at_matrix(float(snr) * np.eye(self.rows.dimension), digits)
        functions = self._per_direction.evaluate_precisely(snr, digits, with_psi_second=True)
        with use_digits(digits + 2 * _GUARD_DIGITS), mpmath.workdps(digits + _GUARD_DIGITS):
            mean = self.rows.entry.mean if self.rows.entry else sympy.S.Zero
            snr_value, mean_value = (round_to_mpf(to_ball(x), digits) for x in (snr, mean))
            return self._sum_directions(functions, snr_value, mean_value, mpmath.mpf(1))

    def evaluate_sweep(self, snr: Array) -> ChannelFunctions:
        """Evaluate the channel at each entry of `snr`, in float64, to `sweep_digits` digits."""
        if self._per_direction is not None:
            columns = (
                column.reshape(snr.shape) for column in self._per_direction.evaluate_floats(snr.ravel())
            )
            return self._sum_directions(ChannelFunctions(*columns), snr, self.rows.mean[0], 1.0)
        identity = np.eye(self.rows.dimension)
        results = [self._integrate(value * identity, self.sweep_digits) for value in snr.ravel()]
        shapes = ((), identity.shape, (), (), ())
        return ChannelFunctions(
            *(np.reshape([x[k] for x in results], snr.shape + shape) for k, shape in enumerate(shapes))
        )

    def evaluate_at_matrix(self, snr: Array, digits: int) -> ChannelFunctions:
        """Evaluate the channel at the matrix `snr` by quadrature, to `digits` digits."""
        return ChannelFunctions(*map(convert_to_mpf, self._integrate(snr, digits)))

    def _integrate(self, snr: Array, digits: int) -> ChannelFunctions:
        def compute(log_accuracy: float, perturbation: float) -> tuple[ChannelFunctions, dict[str, Real]]:
            accuracy = QuadratureAccuracy(log_accuracy, is_relative=True)
            psi, overlap, mmse, information, jacobian = self.rows.integrate(snr * perturbation, accuracy)
            identity = np.eye(len(snr)).ravel()
            values = ChannelFunctions(
                psi, overlap, np.trace(mmse), information, identity @ jacobian @ identity / 2
            )
            return values, values._asdict()

        return refine_until_agreement(compute, digits, f"the channel of {self.rows.prior}")

    def _sum_directions(self, values: ChannelFunctions, snr: Real, mean: Real, one: Real) -> ChannelFunctions:
        """Combine the `values` per direction. `mean` is that of an i.i.d. entry, and `one` fixes the type."""
        dimension = self.rows.dimension
        if self.rows.is_one_hot:
            direction_count, psi_of_mean = dimension - 1, snr / (2 * dimension)
            overlap = create_sector_matrix(values.overlap, one / dimension, dimension)
        else:
            direction_count, psi_of_mean = dimension, 0
            overlap = create_exchangeable_matrix(values.overlap, 0 * values.overlap + mean * mean, dimension)
        psi, _, mmse, information, psi_second = (direction_count * x for x in values)
        return ChannelFunctions(psi + psi_of_mean, overlap, mmse, information, psi_second)
