"""The fixed-point equations of the spiked Wishart model and of the mixed model."""

from functools import cached_property
from typing import NamedTuple, override

import numpy as np
import sympy

from derive.asymptotics.equations import (
    CurvePoint,
    FixedPointEquations,
    FixedPointState,
    build_log_grids,
    compute_elasticity,
)
from derive.asymptotics.estimation_errors import EstimatorAccuracy, compute_product_error, predict_wishart_pca
from derive.scalar_channel.balls import Array, Real
from derive.scalar_channel.input_distribution import InputDistribution
from derive.scalar_channel.number_backends import Float64Backend
from derive.scalar_channel.root_finding import find_roots

_SATURATION_FACTOR = 30  # the elasticity of one channel can compensate for the saturation of the other
_EXTENSION_DECADES = 24
_MIN_SCAN_SNR = 1e-150


class _Parameters(NamedTuple):
    lam: Real
    alpha: Real
    gamma: Real


class WishartEquations(FixedPointEquations):
    """G = lambda alpha q_v + gamma q_u, where q_u is the overlap at snr g and q_v that at snr lambda q_u.

    `fixed` holds two of "lambda", "alpha" and "gamma"; the third is t.
    """

    def __init__(
        self, distribution: InputDistribution, distribution_v: InputDistribution, fixed: dict[str, sympy.Expr]
    ) -> None:
        self.distribution, self.distribution_v, self.fixed = distribution, distribution_v, fixed
        [self.varied] = {"lambda", "alpha", "gamma"} - set(fixed)
        self._is_coupled = not distribution_v.is_zero and 0 not in (fixed.get("lambda"), fixed.get("alpha"))
        self.depends_on_parameter = not distribution.is_zero and (self._is_coupled or self.varied == "gamma")
        is_centred = distribution.is_centred and (distribution_v.is_centred or not self._is_coupled)
        self.origin = self._solve_instability() if self.depends_on_parameter and is_centred else None

    def _solve_instability(self) -> sympy.Expr:
        """Solve E[U^2]^2 (gamma + lambda^2 alpha E[V^2]^2) = 1 for t."""
        margin = sympy.expand(1 / self.distribution.second_moment**2 - self.fixed.get("gamma", 0))
        squared_moment_v = self.distribution_v.second_moment**2
        if self.varied == "gamma":
            return sympy.expand(margin - self.fixed["lambda"] ** 2 * self.fixed["alpha"] * squared_moment_v)
        if self.varied == "alpha":
            return margin / (self.fixed["lambda"] ** 2 * squared_moment_v)
        return sympy.sign(margin) * sympy.sqrt(abs(margin) / (self.fixed["alpha"] * squared_moment_v))

    def _convert_parameters(self, backend: Float64Backend, t: Real = np.nan) -> _Parameters:
        """Return lambda, alpha and gamma in the number type of `backend`, with `t` for the varied one."""
        values = {name: backend.convert_number(value) for name, value in self.fixed.items()}
        return _Parameters(values.get("lambda", t), values.get("alpha", t), values.get("gamma", t))

    @property
    @override
    def distributions(self) -> tuple[InputDistribution, ...]:
        return self.distribution, self.distribution_v

    @property
    @override
    def fixed_parameters(self) -> tuple[sympy.Expr, ...]:
        return tuple(self.fixed.values())

    @cached_property
    @override
    def initial_stability_slope(self) -> sympy.Expr:
        if self.origin is None or self.origin.is_negative:
            return sympy.S.Zero
        lam, alpha = (self.fixed.get(name, self.origin) for name in ("lambda", "alpha"))
        weight = lam**3 * alpha * self.distribution.second_moment**4 * self.distribution_v.second_moment**2
        curvature_v = weight * self.distribution_v.overlap_curvature if weight != 0 else 0
        return -self.distribution.overlap_curvature - curvature_v

    @override
    def evaluate_state(
        self, backend: Float64Backend, g: Array, t: Array, prior_index: Array
    ) -> FixedPointState:
        lam, alpha, gamma = self._convert_parameters(backend, t)
        u = backend.evaluate_channel(self.distribution, g, prior_index)
        v = backend.evaluate_channel(self.distribution_v, u.overlap * lam, prior_index)
        square, product = u.overlap * u.overlap / 4, u.overlap * v.overlap / 2
        return FixedPointState(
            image=v.overlap * lam * alpha + u.overlap * gamma,
            gain=2 * u.psi_second * (2 * v.psi_second * lam * lam * alpha + gamma),
            free_energy=u.psi - g * u.overlap / 2 + v.psi * alpha + square * gamma,
            rate={"lambda": product * alpha, "alpha": v.psi, "gamma": square}[self.varied],
            energy=product * lam * alpha + square * gamma,
            u=u,
            v=v,
        )

    @override
    def evaluate_curve(self, backend: Float64Backend, g: Array, prior_index: Array) -> CurvePoint:
        lam, alpha, gamma = self._convert_parameters(backend)
        u = backend.evaluate_channel(self.distribution, g, prior_index)
        if not self._is_coupled:
            return CurvePoint(g / u.overlap, 1 - compute_elasticity(g, u))
        snr_v = self._find_snr_of_v(backend, g, u.overlap, prior_index)
        v = backend.evaluate_channel(self.distribution_v, snr_v, prior_index)
        if self.varied == "gamma":
            snr_from_v = v.overlap * lam * alpha
            t = (g - snr_from_v) / u.overlap
        else:
            snr_from_v = g - u.overlap * gamma
            t = snr_from_v / v.overlap / (lam if self.varied == "alpha" else alpha)
        # Clipping acts only where t < 0, and removes the turning points there at large g.
        fraction, zero = snr_from_v / g, backend.convert_array(np.zeros(len(g)))
        fraction = np.where(fraction < 0, zero, np.where(fraction > 1, zero + 1, fraction))
        gain = compute_elasticity(g, u) * (1 + fraction * (compute_elasticity(snr_v, v) - 1))
        return CurvePoint(t, 1 - gain)

    def _find_snr_of_v(self, backend: Float64Backend, g: Array, q_u: Array, prior_index: Array) -> Array:
        """Return h = lambda q_u on the curve. If lambda is varied, h q_v(h) = (g - gamma q_u) q_u / alpha."""
        lam, alpha, gamma = self._convert_parameters(backend)
        if self.varied != "lambda":
            return q_u * lam
        target = np.abs(g - q_u * gamma) * q_u / alpha
        target = np.where(target == 0, 1e-17 * g * q_u, target)

        def compute_residual(h: Array, rows: Array) -> tuple[Array, Array]:
            v = backend.evaluate_channel(self.distribution_v, h, prior_index[rows])
            return h * v.overlap / target[rows] - 1, (v.overlap + 2 * h * v.psi_second) / target[rows]

        second_moment = backend.convert_number(self.distribution_v.second_moment)
        gaussian_root = (target + np.sqrt(target * (target + 4))) / (2 * second_moment)  # an upper bound
        return find_roots(backend, compute_residual, gaussian_root * 0, 2 * gaussian_root, gaussian_root)

    @override
    def build_scan_grids(self) -> list[Array]:
        if not self._is_coupled or self.distribution_v.variance == 0:
            return build_log_grids(self.distribution, 1)
        [grid_v] = build_log_grids(self.distribution_v, _SATURATION_FACTOR)
        grids_u = build_log_grids(self.distribution, _SATURATION_FACTOR)
        return [self._merge_grids(grid_u, grid_v, prior_index) for prior_index, grid_u in enumerate(grids_u)]

    def _merge_grids(self, grid_u: Array, grid_v: Array, prior_index: int) -> Array:
        """Add to `grid_u` the values of g at which the snr of V passes a point of `grid_v`."""

        def find_snr_of_v(g: Array) -> Array:
            rows = np.full(len(g), prior_index)
            return self._find_snr_of_v(
                Float64Backend(), g, self.distribution.evaluate_floats(g, rows).overlap, rows
            )

        lower_factors = np.logspace(-_EXTENSION_DECADES, -1, _EXTENSION_DECADES)
        g = np.concatenate([grid_u[0] * lower_factors, grid_u, grid_u[-1] * np.logspace(0.5, 3, 6)])
        snr_v = find_snr_of_v(g)
        while grid_v[0] < snr_v[0] < 0.9 * snr_v[1] and g[0] > _MIN_SCAN_SNR:  # V is much sparser than U
            lower_g = g[0] * lower_factors
            g, snr_v = np.concatenate([lower_g, g]), np.concatenate([find_snr_of_v(lower_g), snr_v])
        position_v = np.interp(np.log(snr_v), np.log(grid_v), np.arange(len(grid_v)))
        arc_length = np.concatenate([[0], np.cumsum(np.abs(np.diff(position_v)))])
        added = np.exp(np.interp(np.arange(0.5, arc_length[-1]), arc_length, np.log(g)))
        return np.unique(np.concatenate([grid_u, added]))

    @override
    def is_constant(self, t: sympy.Expr) -> bool:
        lam, alpha, gamma = (self.fixed.get(name, t) for name in ("lambda", "alpha", "gamma"))
        is_v_constant = 0 in (lam, alpha, self.distribution_v.variance)
        return bool(self.distribution.variance == 0 or (gamma == 0 and is_v_constant))

    @override
    def get_overlaps(self, state: FixedPointState) -> dict[str, Array]:
        return {"q_u": state.u.overlap, "q_v": state.v.overlap}

    @override
    def compute_errors(
        self, backend: Float64Backend, t: Array, best: FixedPointState, amp: FixedPointState
    ) -> dict[str, Array]:
        lam, alpha, gamma = self._convert_parameters(backend, t)
        u, v = best.u, best.v
        coupling = u.mmse * (v.mmse * lam * alpha / 2 + u.mmse * gamma / 4)
        errors = {"mutual_information": u.mutual_information + v.mutual_information * alpha + coupling}
        moment_u, moment_v = (backend.convert_number(signal.second_moment) for signal in self.distributions)
        accuracies = {
            "mmse": (EstimatorAccuracy.from_channel(u), EstimatorAccuracy.from_channel(v)),
            "amp_mse": (EstimatorAccuracy.from_channel(amp.u), EstimatorAccuracy.from_channel(amp.v)),
            "pca_mse": predict_wishart_pca(moment_u, moment_v, t * 0 + lam, alpha),
        }
        for name, (accuracy_u, accuracy_v) in accuracies.items():
            errors[name] = compute_product_error(accuracy_u, accuracy_v)
            errors[f"{name}_u"] = compute_product_error(accuracy_u, accuracy_u)
            errors[f"{name}_v"] = compute_product_error(accuracy_v, accuracy_v)
        return errors
