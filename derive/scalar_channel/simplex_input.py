"""The channel of `one_hot(k)` in the k - 1 directions orthogonal to its mean, by one-dimensional integrals.

The posterior weights are proportional to w_j = exp(sqrt(snr) Z_j + snr [j = 1]), which are independent.
Adding Gumbel variables to their logarithms turns log sum w_j into a maximum, whose law is a product. With

    A_n(s) = E[u^n exp(-u)],  u = exp(s + sqrt(snr) Z),  B_n(s) = A_n(s + snr) = exp(-s - snr/2) A_(n+1)(s),

    H(X|Y)            = int B_0 (1 - A_0^(k-1)) ds
    E tr Cov(X|Y)     = (k - 1) int B_0 A_1 A_0^(k-2) ds
    E |Cov(X|Y)|^2    = (k - 1) int B_1 (A_2 A_0 + (k - 2) A_1^2/2) A_0^(k-3) ds.

Both integrals use the trapezoid rule on one lattice, so the inner one is a convolution.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, override

import numpy as np
import sympy
from flint import arb, arb_poly
from numpy.polynomial import Chebyshev, legendre
from sympy.core.symbol import Str

from derive.errors import PrecisionError
from derive.priors import Mixture, Prior
from derive.scalar_channel.balls import (
    LOG_10,
    Array,
    Real,
    to_ball_array,
    to_object_array,
    use_digits,
    widen_ball,
)
from derive.scalar_channel.input_distribution import ChannelFunctions, InputDistribution, SnrScales
from derive.scalar_channel.mixture_input import MixtureInput

MAX_NODE_COUNT = 400_000  # evaluations of exp(-u) in one integral
_STRIP_WIDTH = 1.4  # exp(-exp(t)) is bounded for |Im t| < pi/2
_STRIP_LOG_GROWTH = 8  # of the integrands at the edge of that strip
_FLOAT_LOG_ACCURACY = 37
_LOW_SNR_DEGREE = 48
_TAYLOR_REMAINDER_FACTOR = 100  # times snr^2: a bound on the relative error of the first-order expansion


class _Lattice(NamedTuple):
    """The nodes s = i `stride` `step` for i in `outer`, and sqrt(snr) Z = j `step` for j in `inner`."""

    step: float
    stride: int
    outer: range
    inner: range
    max_exponent: float  # exp(-u) is negligible where log u exceeds it


class _Integrals(NamedTuple):
    entropy: Real  # H(X|Y)
    mmse: Real  # per direction
    psi_second: Real  # per direction


class CentredSimplex(Prior):
    """`one_hot(k)` minus its mean, for k >= 3. Only `create_input_distribution` interprets it."""


def create_centred_simplex(class_count: int) -> Prior:
    """Return the prior per direction of `one_hot(class_count)`. With two classes there is one direction."""
    if class_count == 2:
        return Mixture((sympy.S.Half, sign / sympy.sqrt(2), 0) for sign in (-1, 1))
    return CentredSimplex.from_parts(Str("one_hot"), sympy.Tuple(class_count))


class SimplexInput(InputDistribution):
    """A uniform vertex of the centred simplex with `class_count` vertices, under an isotropic snr.

    Every function and moment is per direction: the total divided by `class_count` - 1. The equations of rank
    one then hold unchanged on the permutation-symmetric branch.
    """

    def __init__(self, prior: CentredSimplex) -> None:
        super().__init__(prior)
        self.class_count = int(prior.arguments[0])
        edge = create_centred_simplex(2)
        assert isinstance(edge, Mixture)
        self._edge = MixtureInput(edge)
        self._low_snr_limit = math.log(self.class_count)

    @override
    def _compute_moment(self, order: int) -> sympy.Expr:
        return {1: sympy.S.Zero, 2: sympy.Rational(1, self.class_count)}[order]

    @cached_property
    @override
    def overlap_curvature(self) -> sympy.Expr:
        return sympy.Rational(self.class_count - 4, 2 * self.class_count)

    @property
    @override
    def scales(self) -> SnrScales:
        surprisal = math.log(self.class_count)
        return SnrScales(*np.array([[1], [4 * (surprisal + 6)], [min(0.3, 0.7 / math.sqrt(surprisal + 1))]]))

    @property
    @override
    def entropy(self) -> float:
        return math.log(self.class_count) / (self.class_count - 1)

    def _is_pairwise(self, snr: float, log_accuracy: float) -> bool:
        """Whether confusions of three classes, of order exp(-snr/3), are negligible beside exp(-snr/4)."""
        return snr / 12 > log_accuracy + math.log(self.class_count * (1 + snr))

    def _complete_functions(self, snr: Real, integrals: _Integrals, class_count: Real) -> ChannelFunctions:
        """Derive the five functions from `integrals`. psi and the overlap lose digits at low `snr`."""
        information = (np.log(class_count) - integrals.entropy) / (class_count - 1)
        psi, overlap = snr / (2 * class_count) - information, 1 / class_count - integrals.mmse
        return ChannelFunctions(psi, overlap, integrals.mmse, information, integrals.psi_second)

    @override
    def _integrate_floats(self, snr: Array, prior_index: Array) -> Array:
        table, is_low = np.empty((5, len(snr))), snr < self._low_snr_limit
        if is_low.any():
            table[:, is_low] = self._integrate_psi_second(snr[is_low])
        is_pairwise = np.array([self._is_pairwise(value, _FLOAT_LOG_ACCURACY) for value in snr])
        if is_pairwise.any():
            edge = self._edge.evaluate_floats(snr[is_pairwise])
            integrals = _Integrals(0 * edge.mmse, edge.mmse, edge.psi_second)
            table[:, is_pairwise] = self._complete_functions(snr[is_pairwise], integrals, self.class_count)
        for row in np.flatnonzero(~is_low & ~is_pairwise):
            integrals = self._integrate_float(snr[row])
            table[:, row] = self._complete_functions(snr[row], integrals, self.class_count)
        return table

    def _integrate_float(self, snr: float) -> _Integrals:
        lattice = _plan_lattice(snr, self.class_count, _FLOAT_LOG_ACCURACY)
        return _integrate_lattice(snr, self.class_count, lattice, _to_float_array, _correlate_floats)

    @cached_property
    def _low_snr_psi_second(self) -> Chebyshev:
        return Chebyshev.interpolate(
            lambda nodes: np.array([self._integrate_float(snr).psi_second for snr in nodes]),
            _LOW_SNR_DEGREE,
            (0, self._low_snr_limit),
        )

    def _integrate_psi_second(self, snr: Array) -> ChannelFunctions:
        """Return the channel at low `snr` from integrals of psi'', which involve no cancellation."""
        nodes, weights = legendre.leggauss(_LOW_SNR_DEGREE // 2 + 2)
        values = self._low_snr_psi_second(np.outer(snr, (1 + nodes) / 2))
        overlap, psi = snr * (values @ weights), snr**2 * (values @ (weights * (1 - nodes))) / 4
        variance = 1 / self.class_count
        return ChannelFunctions(
            psi, overlap, variance - overlap, snr * variance / 2 - psi, self._low_snr_psi_second(snr)
        )

    @override
    def _integrate_balls(self, snr: arb, digits: int, with_psi_second: bool) -> ChannelFunctions:
        class_count, tolerance = arb(self.class_count), arb(10) ** -(digits + 1)
        if _TAYLOR_REMAINDER_FACTOR * snr * snr < tolerance:
            slope, correction = 1 / class_count**2, snr * (class_count - 4) / (2 * class_count)
            psi = widen_ball(slope * snr * snr * (1 + 2 * correction / 3) / 4, tolerance)
            overlap = widen_ball(slope * snr * (1 + correction), tolerance)
            psi_second = widen_ball(slope * (1 + 2 * correction) / 2, tolerance)
            information = snr / (2 * class_count) - psi
            return ChannelFunctions(psi, overlap, 1 / class_count - overlap, information, psi_second)
        if self._is_pairwise(float(snr), (digits + 1) * LOG_10):
            edge = self._edge.evaluate_balls(snr, digits + 1)
            integrals = _Integrals(
                arb(0, tolerance), widen_ball(edge.mmse, tolerance), widen_ball(edge.psi_second, tolerance)
            )
            return self._complete_functions(snr, integrals, class_count)
        cancelled_digits = math.log10(1 + 40 * self.class_count / float(snr) ** 2)
        working_digits = digits + 1 + math.ceil(cancelled_digits)
        lattice = _plan_lattice(float(snr), self.class_count, working_digits * LOG_10)
        with use_digits(working_digits + 8):
            sums = _integrate_lattice(snr, self.class_count, lattice, to_ball_array, _correlate_balls)
            error = arb(10) ** -working_digits
            integrals = _Integrals(
                sums.entropy + arb(0, error), widen_ball(sums.mmse, error), widen_ball(sums.psi_second, error)
            )
            return self._complete_functions(snr, integrals, class_count)


def _plan_lattice(snr: float, class_count: int, log_accuracy: float) -> _Lattice:
    """Choose the nodes for a relative error of exp(-`log_accuracy`). The MMSE is of order exp(-snr/4)."""
    deviation = math.sqrt(snr)
    log_resolution = log_accuracy + math.log(class_count) + _STRIP_LOG_GROWTH
    strip = min(_STRIP_WIDTH, deviation * math.sqrt(2 * log_resolution))
    step = 2 * math.pi * strip / (log_resolution + strip**2 / (2 * snr))
    stride = max(1, math.floor(2 * math.pi * _STRIP_WIDTH / log_resolution / step))
    log_tail = log_resolution + snr / 4
    radius, max_exponent = deviation * math.sqrt(2 * log_tail), math.log(log_tail) + 1
    first, last = -log_tail - snr / 2, max_exponent + radius - snr
    outer = range(math.floor(first / (stride * step)), math.ceil(last / (stride * step)) + 1)
    inner = range(-math.ceil(radius / step), math.ceil((radius + snr) / step) + 1)
    if len(outer) * min(stride, len(inner)) + len(inner) > MAX_NODE_COUNT:
        raise PrecisionError(
            f"one_hot({class_count}) at snr {snr:.3g} needs more than {MAX_NODE_COUNT} quadrature nodes for "
            f"{log_accuracy / LOG_10:.0f} working digits; request fewer digits"
        )
    return _Lattice(step, stride, outer, inner, max_exponent)


def _integrate_lattice(
    snr: Real,
    class_count: int,
    lattice: _Lattice,
    convert: Callable[[Array], Array],
    correlate: Callable[[Array, Array], Array],
) -> _Integrals:
    """Evaluate the three integrals in the number type that `convert` produces."""
    step, stride, outer, inner, max_exponent = lattice
    [step] = convert(np.array([step]))
    offsets = convert(np.arange(inner.start, inner.stop)) * step
    weights = np.exp(-offsets * offsets / (2 * snr))
    weights = weights / weights.sum()
    outer_step, node_count = step * stride, len(outer) + (len(inner) - 1) // stride
    nodes = convert(np.arange(outer.start, outer.start + node_count)) * outer_step
    significant_count = np.searchsorted(nodes.astype(float), max_exponent - float(offsets[0]))
    exponentials = np.exp(nodes[:significant_count] + offsets[0])
    complement = first = second = 0  # 1 - A_0, A_1 and A_2
    for phase in range(min(stride, len(inner))):
        phase_weights = weights[phase::stride]
        length = len(outer) + len(phase_weights) - 1
        u = exponentials[:length] * np.exp(step * phase)
        decay, padding = np.exp(-u), convert(np.zeros(length - len(u)))
        complement += correlate(np.concatenate([-np.expm1(-u), padding + 1]), phase_weights)
        first += correlate(np.concatenate([u * decay, padding]), phase_weights)
        second += correlate(np.concatenate([u * u * decay, padding]), phase_weights)
    tilt = np.exp(-nodes[: len(outer)] - snr / 2) * outer_step
    zeroth = 1 - complement
    power, power_complement = _compute_power(complement, class_count - 3)
    entropy_factor = power_complement + power * complement * (1 + zeroth)  # 1 - A_0^(k-1)
    pair_factor = second * zeroth + first * first * (class_count - 2) / 2
    return _Integrals(
        (tilt * first * entropy_factor).sum(),
        (tilt * first * first * zeroth * power).sum(),
        (tilt * second * pair_factor * power).sum() / 2,
    )


def _compute_power(complement: Array, exponent: int) -> tuple[Array, Array]:
    """Return (1 - `complement`)^`exponent`, and 1 minus that power."""
    if complement.dtype == object:
        power = (1 - complement) ** exponent
        return power, 1 - power
    logarithm = exponent * np.log1p(-np.minimum(complement, np.nextafter(1, 0)))
    return np.exp(logarithm), -np.expm1(logarithm)


def _to_float_array(values: Array) -> Array:
    return values.astype(float)


def _correlate_floats(values: Array, weights: Array) -> Array:
    return np.correlate(values, weights, "valid")


def _correlate_balls(values: Array, weights: Array) -> Array:
    product = arb_poly(values.tolist()) * arb_poly(weights[::-1].tolist())
    return to_object_array(product[index] for index in range(len(weights) - 1, len(values)))
