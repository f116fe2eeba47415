"""The channel of a centred mixture in float64, for many snr and many priors at once."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from derive.scalar_channel import panels
from derive.scalar_channel.balls import Array
from derive.scalar_channel.input_distribution import SnrScales

NATS = 35.0
_CHUNK_SIZE = 30_000  # array elements per pass, to fit in the CPU cache
_LEGENDRE = np.polynomial.legendre.leggauss(panels.count_nodes(NATS))
_ENTROPY_SERIES = [(n - 1) / math.factorial(n) for n in range(10, 1, -1)]
_ROOT_TWO_PI = math.sqrt(2 * math.pi)
# The largest |y| at which the likelihood ratio is in range, and the node count at which panels are cheaper.
_MAX_OUTPUT, _MAX_NODES = 36, 800
_MAX_EXTENDED_OUTPUT, _MAX_EXTENDED_NODES = 0.9 * math.sqrt(2 * np.log(np.finfo(np.longdouble).max)), 30_000


class MixtureArrays:
    """Centred mixtures as arrays of shape (priors, components). `precise_mean` is in extended precision."""

    def __init__(self, weight: Array, precise_mean: Array, variance: Array) -> None:
        self.weight, self.precise_mean, self.variance = weight, precise_mean, variance
        self.mean = precise_mean.astype(float)
        self.power = self.mean**2 + variance
        self.total_variance = (weight * self.power).sum(axis=1)
        self.max_surprisal = -np.log(weight.min(axis=1))
        self.is_discrete = ~variance.any(axis=1)

    @cached_property
    def gap(self) -> Array:
        """The smallest scale: the minimum distance between atoms, or the minimum deviation of a Gaussian
        component.
        """
        steps = np.diff(np.sort(self.precise_mean), axis=1).astype(float).min(axis=1, initial=np.inf)
        min_deviation = np.sqrt(np.where(self.variance > 0, self.variance, np.inf).min(axis=1))
        return np.where(self.is_discrete, steps, min_deviation)

    @cached_property
    def scales(self) -> SnrScales:
        """The range of snr in which the channel of each prior is neither linear nor saturated."""
        # E Var(X|Y)^2 <= 48/snr^2 by Lemma A.1, and the MMSE of atoms decays exponentially.
        resolved = np.where(self.is_discrete, 8 * (self.max_surprisal + 6) / self.gap**2, np.inf)
        strong = np.minimum(resolved, 50 / self.total_variance)
        return SnrScales(
            1 / self.power.max(axis=1), strong, np.minimum(0.3, 0.7 / np.sqrt(self.max_surprisal + 1))
        )

    def estimate_log_lower_bounds(self, snr: Array, prior_index: Array) -> tuple[Array, Array]:
        """Return the two logarithmic lower bounds of `panels.plan_panels`, relative to the integrands'
        largest factors.
        """
        gap, is_discrete = self.gap[prior_index], self.is_discrete[prior_index]
        resolution = np.where(is_discrete, gap**2, gap**2 / (1 + snr * gap**2))
        contrast = np.log(4 * self.power.max(axis=1)[prior_index] / resolution)
        floor = -self.max_surprisal[prior_index] - 5
        return floor, floor - 2 * contrast - np.where(
            is_discrete, snr * gap**2 / 8 + np.log1p(snr * gap**2), 0
        )

    def get_output_components(self, snr: Array, prior_index: Array) -> panels.OutputComponents:
        """Return the Gaussian components of Y at each `snr`."""
        snr = snr[:, None]
        return panels.OutputComponents(
            np.log(self.weight[prior_index]),
            np.sqrt(snr) * self.mean[prior_index],
            1 + snr * self.variance[prior_index],
        )

    def evaluate_channel(self, snr: Array, prior_index: Array) -> Array:
        """Return the five functions at each `snr`, with NaN where float64 would lose accuracy."""
        lower, upper, spread_bound = self._find_window(snr, prior_index)
        # Assume that only neighbouring atoms share posterior mass; retry if `observed_spread` is larger.
        neighbours = np.maximum(
            np.maximum(2.6, 1.15 * np.sqrt(snr) * self._max_atom_spacing[prior_index]), spread_bound / 20
        )
        spread = np.where(self.is_discrete[prior_index], np.minimum(spread_bound, neighbours), spread_bound)
        table, pending = np.full((5, len(snr)), np.nan), np.maximum(upper, -lower) < _MAX_OUTPUT
        # The MMSE of well-separated atoms is below the rounding error of the trapezoid rule.
        separation = np.where(self.is_discrete[prior_index], snr * self.gap[prior_index] ** 2, 0)
        pending &= separation < 300
        while (
            pending := pending & ((node_counts := _count_trapezoid_nodes(upper - lower, spread)) < _MAX_NODES)
        ).any():
            observed_spread = np.zeros(len(snr))
            for rows, count in _batch_rows(np.flatnonzero(pending), node_counts, self.weight.shape[1]):
                table[:, rows], observed_spread[rows] = self._integrate_trapezoid(
                    snr[rows], prior_index[rows], lower[rows], upper[rows], count
                )
            pending &= (observed_spread > spread) & (spread < spread_bound)
            table[:, pending], spread = np.nan, np.minimum(spread_bound, 1.1 * observed_spread)
        is_separated = separation > 8000  # the MMSE underflows
        entropy, variance = self.weight_entropy[prior_index], self.total_variance[prior_index]
        table[:, is_separated] = np.array(
            [snr * variance / 2 - entropy, variance, 0 * snr, entropy, 0 * snr]
        )[:, is_separated]
        for rows in _split_rows(np.flatnonzero(np.isnan(table[0])), self.weight.shape[1] ** 2 // 2):
            table[:, rows] = self._integrate_panels(snr[rows], prior_index[rows])
        # A very sparse prior needs a wide window while psi is still small enough to cancel on panels.
        if len(
            rows := np.flatnonzero(np.isnan(table[0]) & (np.maximum(upper, -lower) < _MAX_EXTENDED_OUTPUT))
        ):
            node_counts = _count_trapezoid_nodes(upper - lower, spread_bound)
            rows = rows[node_counts[rows] < _MAX_EXTENDED_NODES]
            for batch, count in _batch_rows(rows, node_counts, self.weight.shape[1]):
                long_snr, long_lower, long_upper = (
                    x[batch].astype(np.longdouble) for x in (snr, lower, upper)
                )
                table[:, batch], _ = self._integrate_trapezoid(
                    long_snr, prior_index[batch], long_lower, long_upper, count
                )
        return table

    @cached_property
    def weight_entropy(self) -> Array:
        """The entropy of the component's index, in nats."""
        return -(self.weight * self._log_weight).sum(axis=1)

    @cached_property
    def _max_atom_spacing(self) -> Array:
        return np.diff(np.sort(self.mean), axis=1).max(axis=1)

    @cached_property
    def _log_weight(self) -> Array:
        """The logarithms of the weights, with relative accuracy also for a weight near 1."""
        others = np.where(self.weight > 0.6, 0, self.weight).sum(axis=1, keepdims=True)
        return np.where(self.weight > 0.6, np.log1p(-np.minimum(others, 0.5)), np.log(self.weight))

    def _find_window(self, snr: Array, prior_index: Array) -> tuple[Array, Array, Array]:
        """Return the ends of a uniform grid, and a bound on the range of the slopes of the log densities on
        it.
        """
        _, centre, variance = self.get_output_components(snr, prior_index)
        cut = np.sqrt(2 * (NATS + 5 + self.max_surprisal[prior_index]))[:, None]
        lower, upper = np.sort(centre - cut * np.sqrt(variance)), np.sort(centre + cut * np.sqrt(variance))
        spreads = [np.ptp((centre - y[:, None]) / variance, axis=1) for y in (lower[:, 1], upper[:, -2])]
        return lower[:, 0], upper[:, -1], np.maximum(*spreads)

    def _integrate_trapezoid(
        self, snr: Array, prior_index: Array, lower: Array, upper: Array, count: int
    ) -> tuple[Array, Array]:
        """Integrate on `count` nodes, using the likelihood ratio L and L - 1 to avoid cancellation at small
        snr.

        Also return twice the maximum posterior deviation of sqrt(snr) X, an estimate of the range of the
        slopes.
        """
        w, m, v = (x[prior_index].T[:, :, None] for x in (self.weight, self.mean, self.variance))
        step = (upper - lower) / (count - 1)
        y = lower[:, None] + step[:, None] * np.arange(count)
        s, root = snr[:, None], np.sqrt(snr)[:, None]
        is_discrete = not v.any()
        variance, power = self.total_variance[prior_index], self.power[prior_index].max(axis=1)
        spread = 1 + s * v
        exponent = (root * m if is_discrete else root * m / spread + s * v / (2 * spread) * y) * y
        exponent -= (np.log1p(s * v) + s * m * m / spread) / 2
        mass = np.exp(exponent)
        mass *= w
        ratio, mean = mass.sum(axis=0), _sum_products(m, mass)
        log_ratio = np.log(ratio)
        divergence = ratio * log_ratio - (ratio - 1)
        # Rounding L matters only if psi is small, or if a rare component makes the information small.
        if len(weak := np.flatnonzero((snr * variance < 0.15) | (self.max_surprisal[prior_index] > 5.5))):
            part = slice(weak[0], weak[-1] + 1)
            excess = w[:, part] * np.expm1(exponent[:, part])
            log_ratio[part], divergence[part] = _compute_divergence(ratio[part], excess.sum(axis=0))
            # The same sum, since E X = 0.
            np.copyto(mean[part], _sum_products(m[:, part], excess), where=ratio[part] > 0.5)
        if is_discrete:
            mean /= ratio
            residual = m - mean
        else:
            residual = root * v / spread * (y - root * m)
            mean = (mean + _sum_products(mass, residual)) / ratio
            residual += m
            residual -= mean
        residual *= residual
        error = _sum_products(mass, residual if is_discrete else residual + v / spread)
        noise, posterior_variance = np.exp(y * y / -2), error / ratio
        psi, overlap, mmse, square = (
            np.einsum("ij,ij->i", noise, f) * step / _ROOT_TWO_PI
            for f in (divergence, ratio * mean * mean, error, error * posterior_variance)
        )
        # At tiny snr the first order of L - 1 cancels, so psi is integrated from the overlap.
        is_tiny_snr = snr * power < 1e-5
        psi = np.where(is_tiny_snr, snr * overlap / 4 + snr**2 * (variance**2 - square) / 24, psi)
        information = snr * variance / 2 - psi
        if (strong := psi > information).any():  # that difference would magnify the error of psi
            exponent -= log_ratio
            component_information = (_sum_products(mass, exponent) * noise).sum(axis=1) * step / _ROOT_TWO_PI
            information = np.where(
                strong, component_information + (w * np.log1p(s * v)).sum(axis=0)[:, 0] / 2, information
            )
        is_rounding_dominated = mmse < np.minimum(1e-16 * power, 1e-6 * variance)
        table = np.array([psi, overlap, mmse, information, square / 2])
        return np.where(is_rounding_dominated, np.nan, table), 2 * np.sqrt(
            snr * posterior_variance.max(axis=1)
        )

    def _integrate_panels(self, snr: Array, prior_index: Array) -> Array:
        """Integrate on Gauss-Legendre panels; return NaN where psi or the overlap would cancel."""
        floor, log_mixing_bound = self.estimate_log_lower_bounds(snr, prior_index)
        plan = panels.plan_panels(
            self.get_output_components(snr, prior_index), NATS, floor, np.maximum(log_mixing_bound, -800)
        )
        nodes, weights = _LEGENDRE
        sums = np.empty((3, len(plan.row)))
        roots = np.sqrt(snr.astype(np.longdouble))
        for count in np.unique(plan.significant_count):
            for part in _split_rows(np.flatnonzero(plan.significant_count == count), 2 * count * len(nodes)):
                row, radius = plan.row[part], plan.radius[part]
                flat_indices = prior_index[row] * self.weight.shape[1] + plan.order[part, :count].T.copy()
                mean = self.precise_mean.take(flat_indices)
                offset = (plan.centre[part] - roots[row] * mean).astype(float)
                log_weight, variance = (
                    x.take(flat_indices)[:, None] for x in (self._log_weight, self.variance)
                )
                gap = (mean - mean[0]).astype(float)[:, None]
                # Panels go along the last axis: NumPy is slow on short inner loops.
                offset = offset[:, None] + nodes[:, None] * radius
                values = panels.evaluate_integrands(offset, log_weight, gap, variance, snr[row])
                sums[:, part] = weights @ values * radius / _ROOT_TWO_PI
        information, mmse, square = (np.bincount(plan.row, x, len(snr)) for x in sums)
        information += (self.weight[prior_index] * np.log1p(snr[:, None] * self.variance[prior_index])).sum(
            axis=1
        ) / 2
        variance = self.total_variance[prior_index]
        psi, overlap = snr * variance / 2 - information, variance - mmse
        # The rounding error of a mean is amplified in the exponent of the MMSE.
        gap = self.gap[prior_index]
        rounding_sensitivity = (
            np.minimum(snr * gap**2, 6000) * np.abs(self.mean[prior_index]).max(axis=1) / gap
        )
        is_inaccurate = (
            (information > 300 * psi)
            | (mmse > 300 * overlap)
            | (rounding_sensitivity * np.finfo(np.longdouble).eps > 1e-12)
        )
        return np.where(is_inaccurate, np.nan, [psi, overlap, mmse, information, square / 2])


def _sum_products(first: Array, second: Array) -> Array:
    """Return the sum over components of `first * second`, without storing the product."""
    return np.asarray(np.einsum("kij,kij->ij", first, second))


def _compute_divergence(ratio: Array, ratio_minus_one: Array) -> tuple[Array, Array]:
    """Return log L and L log L - (L - 1), for L = `ratio`, with relative accuracy also near L = 1."""
    log_ratio = np.log1p(np.maximum(ratio_minus_one, -1 + 1e-16))  # where L is tiny, so is L log L
    series = np.polyval(_ENTROPY_SERIES, log_ratio) * log_ratio * log_ratio
    return log_ratio, np.where(np.abs(log_ratio) < 0.1, series, ratio * log_ratio - ratio_minus_one)


def _batch_rows(rows: Array, node_counts: Array, components: int) -> Iterator[tuple[Array, int]]:
    """Group `rows` with similar `node_counts`; yield each group with its maximum count."""
    rows = rows[np.argsort(node_counts[rows])]
    while len(rows):
        counts = np.ceil(node_counts[rows[: _CHUNK_SIZE // 20]])
        cost = counts * (components + 4)
        padded = cost * np.arange(1, len(cost) + 1)
        fits = (padded <= 1.5 * _CHUNK_SIZE) & (padded - cost.cumsum() <= _CHUNK_SIZE / 2)
        length = max(1, int(fits.sum()))
        yield rows[:length], int(counts[length - 1])
        rows = rows[length:]


def _count_trapezoid_nodes(length: Array, spread: Array) -> Array:
    """Return the node count for a window of `length`.

    At y + ib the terms of the density have the phases b slope, so it has no zero until b `spread` reaches pi.
    """
    strip = np.minimum(0.92 * np.pi / spread, math.sqrt(2 * NATS))
    return length * (NATS + 3 + 2 * np.log1p(strip**2) + strip**2 / 2) / (2 * np.pi * strip) + 1


def _split_rows(rows: Array, cost: int) -> list[Array]:
    """Split `rows` into chunks of at most _CHUNK_SIZE elements, at `cost` elements per row."""
    length = max(1, _CHUNK_SIZE // cost)
    return [rows[start : start + length] for start in range(0, len(rows), length)]
