"""The fixed-point equations of the spiked Wigner and spiked tensor models."""

from functools import cached_property
from typing import override

import sympy

from derive.asymptotics.equations import (
    CurvePoint,
    FixedPointEquations,
    FixedPointState,
    build_log_grids,
    compute_elasticity,
)
from derive.asymptotics.estimation_errors import EstimatorAccuracy, compute_product_error, predict_wigner_pca
from derive.scalar_channel.balls import Array
from derive.scalar_channel.input_distribution import InputDistribution
from derive.scalar_channel.number_backends import Float64Backend


class WignerEquations(FixedPointEquations):
    """G = lambda q^(order - 1), where q is the overlap at snr g, and t = lambda."""

    varied, depends_on_parameter = "lambda", True

    def __init__(self, distribution: InputDistribution, order: int) -> None:
        self.distribution, self.order = distribution, order
        self.origin = None
        if distribution.is_centred and not distribution.is_zero:
            self.origin = 1 / distribution.second_moment**2 if order == 2 else sympy.oo

    @cached_property
    @override
    def initial_stability_slope(self) -> sympy.Expr:
        if self.origin is None or self.order > 2:
            return sympy.S.Zero
        return -self.distribution.overlap_curvature

    @override
    def evaluate_state(
        self, backend: Float64Backend, g: Array, t: Array, prior_index: Array
    ) -> FixedPointState:
        channel, order = backend.evaluate_channel(self.distribution, g, prior_index), self.order
        q = channel.overlap
        rate = q**order / (2 * order)
        return FixedPointState(
            image=t * q ** (order - 1),
            gain=t * (order - 1) * q ** (order - 2) * 2 * channel.psi_second,
            free_energy=channel.psi - g * q / 2 + t * rate,
            rate=rate,
            energy=t * rate,
            u=channel,
            v=channel,
        )

    @override
    def evaluate_curve(self, backend: Float64Backend, g: Array, prior_index: Array) -> CurvePoint:
        channel, exponent = backend.evaluate_channel(self.distribution, g, prior_index), self.order - 1
        return CurvePoint(g / channel.overlap**exponent, 1 - exponent * compute_elasticity(g, channel))

    @override
    def build_scan_grids(self) -> list[Array]:
        return build_log_grids(self.distribution, self.order - 1, self.order - 1)

    @override
    def is_constant(self, t: sympy.Expr) -> bool:
        return bool(t == 0 or self.distribution.variance == 0)

    @override
    def get_overlaps(self, state: FixedPointState) -> dict[str, Array]:
        return {"q": state.u.overlap}

    @override
    def compute_errors(
        self, backend: Float64Backend, t: Array, best: FixedPointState, amp: FixedPointState
    ) -> dict[str, Array]:
        second_moment, order, channel = (
            backend.convert_number(self.distribution.second_moment),
            self.order,
            best.u,
        )
        accuracies = {
            "mmse": EstimatorAccuracy.from_channel(channel),
            "amp_mse": EstimatorAccuracy.from_channel(amp.u),
        }
        if order == 2:
            accuracies["pca_mse"] = predict_wigner_pca(second_moment, t)
        # The information is a sum of non-negative terms: the remainder has a double root at q = E[X^2].
        remainder = sum(
            (j + 1) * channel.overlap**j * second_moment ** (order - 2 - j) for j in range(order - 1)
        )
        information = channel.mutual_information + t * channel.mmse * channel.mmse * remainder / (2 * order)
        errors = {name: compute_product_error(*[accuracy] * order) for name, accuracy in accuracies.items()}
        return {"mutual_information": information, **errors}
