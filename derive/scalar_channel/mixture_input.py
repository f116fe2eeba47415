"""Mixtures of atoms and Gaussians as channel inputs: one prior, or a family evaluated in one pass."""

import copy
import math
from functools import cached_property

import numpy as np
import sympy
from cachetools import LRUCache
from flint import arb, ctx

from derive.errors import InputError
from derive.priors import Mixture
from derive.scalar_channel import mixture_balls
from derive.scalar_channel.balls import Array, to_ball, use_digits
from derive.scalar_channel.input_distribution import ChannelFunctions, InputDistribution, SnrScales
from derive.scalar_channel.mixture_floats import MixtureArrays

MAX_COMPONENTS = 500
_MIN_WEIGHT = 1e-100
_MIN_SCALE, _MAX_SCALE = 1e-50, 1e50  # of the gaps between atoms, and of the standard deviations
_PRECISION_CACHE_SIZE = 8
_LOG1P_SERIES = tuple((-1) ** n / n for n in range(12, 1, -1))


def subtract_log1p(x: Array) -> Array:
    """Return x - log(1 + x) in float64, without cancellation near x = 0."""
    is_small = np.abs(x) < 0.03
    small_x = np.where(is_small, x, 0)
    return np.where(is_small, np.polyval(_LOG1P_SERIES, small_x) * small_x**2, x - np.log1p(x))


class MixtureInput(InputDistribution):
    """One mixture of atoms and Gaussians."""

    prior: Mixture

    def __init__(self, prior: Mixture) -> None:
        if len(prior.components) > MAX_COMPONENTS:
            raise InputError(f"a prior has {len(prior.components)} components; the limit is {MAX_COMPONENTS}")
        super().__init__(prior)
        self._components_by_precision: LRUCache[int, mixture_balls.BallComponents] = LRUCache(
            _PRECISION_CACHE_SIZE
        )

    def _compute_moment(self, order: int) -> sympy.Expr:
        return self.prior.sum_component_moments(order)

    def get_ball_components(self) -> mixture_balls.BallComponents:
        """Return the components of X - E X at the working precision."""
        if ctx.prec not in self._components_by_precision:
            self._components_by_precision[ctx.prec] = [
                (to_ball(w), to_ball(m), to_ball(v)) for w, m, v in self._centred_components
            ]
        return self._components_by_precision[ctx.prec]

    @cached_property
    def _centred_components(self) -> list[tuple[sympy.Expr, sympy.Expr, sympy.Expr]]:
        return [(w, m - self.mean, v) for w, m, v in self.prior.components]

    @cached_property
    def arrays(self) -> MixtureArrays:
        """The components of X - E X as floats."""
        with use_digits(60):
            weight, mean, variance = zip(*self.get_ball_components(), strict=True)
            precise = [np.longdouble(float(m)) + float(m - float(m)) for m in mean]
        arrays = MixtureArrays(np.array([weight], float), np.array([precise]), np.array([variance], float))
        if not self.is_deterministic and not (
            arrays.max_surprisal[0] < -math.log(_MIN_WEIGHT)
            and arrays.gap[0] > _MIN_SCALE
            and arrays.power.max() < _MAX_SCALE**2
        ):
            raise InputError("a prior needs weights above 1e-100, and gaps and spreads from 1e-50 to 1e50")
        return arrays

    @property
    def scales(self) -> SnrScales:
        return SnrScales(*np.ones((3, 1))) if self.is_deterministic else self.arrays.scales

    @property
    def is_deterministic(self) -> bool:
        return len(self.prior.components) == 1 and self.prior.components[0].variance == 0

    @property
    def entropy(self) -> float:
        if self.is_deterministic:
            return 0.0
        return float(self.arrays.weight_entropy[0]) if self.arrays.is_discrete[0] else math.inf

    def _integrate_floats(self, snr: Array, prior_index: Array) -> Array:
        if self.arrays.weight.shape[1] > 1:
            return self.arrays.evaluate_channel(snr, prior_index)
        variance = self.arrays.variance[prior_index, 0]
        gain, mmse = snr * variance, variance / (1 + snr * variance)
        return np.array([subtract_log1p(gain) / 2, gain * mmse, mmse, np.log1p(gain) / 2, mmse**2 / 2])

    def _integrate_balls(self, snr: arb, digits: int, with_psi_second: bool) -> ChannelFunctions:
        if len(self.prior.components) == 1:
            return mixture_balls.evaluate_gaussian_channel(to_ball(self.variance), snr)
        return mixture_balls.evaluate_channel(
            self.arrays, self.get_ball_components, snr, digits, with_psi_second
        )


class MixtureFamilyInput(MixtureInput):
    """A mixture with one free `symbol`, at an array of `values`. The exact moments depend on `symbol`."""

    def __init__(self, prior: Mixture, symbol: sympy.Symbol, values: Array) -> None:
        super().__init__(prior)
        self._symbol, self._values = symbol, values
        entries = [entry for component in prior.components for entry in component]
        self._columns = sympy.lambdify([symbol], [*entries, self.mean], [np])
        self._set_values(values)

    def _set_values(self, values: Array) -> None:
        self.size, self._values = len(values), values
        with np.errstate(all="ignore"):
            *columns, mean = np.broadcast_arrays(values, *self._columns(values.astype(np.longdouble)))[1:]
            weight, means, variance = (
                np.array(columns, np.longdouble).reshape(-1, 3, self.size).transpose(1, 2, 0)
            )
            self.arrays = MixtureArrays(weight.astype(float), means - mean[:, None], variance.astype(float))
        self.float_moments = mean.astype(float), self.arrays.total_variance

    def select_members(self, rows: Array) -> MixtureFamilyInput:
        """Return the same family at the values with the indices `rows`."""
        subfamily = copy.copy(self)
        subfamily._set_values(self._values[rows])
        return subfamily

    @property
    def is_regular(self) -> Array:
        """Whether each value gives a generic member: no weight, gap or mean vanishes at that value only."""
        arrays, (mean, variance) = self.arrays, self.float_moments
        with np.errstate(all="ignore"):
            is_valid = (self._values > 0) & (arrays.variance >= 0).all(axis=1) & (arrays.max_surprisal < 200)
            return (
                is_valid
                & (arrays.gap**2 > 1e-12 * variance)
                & (self.is_centred | (mean**2 > 1e-12 * variance))
            )

    @cached_property
    def mean(self) -> sympy.Expr:
        """The mean; exactly 0 if its terms cancel to 50 digits at three values, since `simplify` is slow and
        fails.
        """
        mean = self._compute_moment(1)
        for value in np.quantile(self._values, [0.31, 0.53, 0.79]):
            substitution = {self._symbol: sympy.Float(value, 80)}
            terms = [term.xreplace(substitution).evalf(80) for term in sympy.Add.make_args(mean)]
            total = sympy.Add(*terms)
            if not total.is_real or abs(total) * 10**50 > sum(map(abs, terms)):
                return mean
        return sympy.S.Zero

    def evaluate_expression(self, value: sympy.Expr) -> Array:
        if not value.free_symbols:
            return np.full(self.size, float(value))
        function = sympy.lambdify([self._symbol], value, [np])
        return np.array(function(self._values.astype(np.longdouble)), float)

    def get_member(self, index: int) -> InputDistribution:
        value = sympy.Rational(float(self._values[index]))
        return MixtureInput(self.prior.xreplace({self._symbol: value}))
