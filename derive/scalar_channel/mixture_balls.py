"""The channel of a centred mixture to any number of digits.

At moderate snr one trapezoid pass is fastest, since the exponentials on a uniform grid follow by
recurrence. At high snr or many digits, graded Gauss-Legendre panels need fewer nodes.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from flint import arb, arb_mat, ctx

from derive.errors import PrecisionError
from derive.scalar_channel import panels, separated_atoms
from derive.scalar_channel.balls import (
    LOG_10,
    Array,
    compute_powers,
    to_ball_array,
    to_object_array,
    use_digits,
    widen_ball,
)
from derive.scalar_channel.input_distribution import ChannelFunctions
from derive.scalar_channel.mixture_floats import MixtureArrays

type BallComponents = list[tuple[arb, arb, arb]]  # weight, mean, variance
_SINGLE_PRIOR = np.zeros(1, int)


class _UniformGrid(NamedTuple):
    """The nodes (first + n) step, for n below size."""

    step: float
    first: int
    size: int
    lost_nats: float  # accuracy lost to cancellation and rounding
    widest: int  # index of the component of maximum variance, which may extend beyond the grid


def evaluate_channel(
    arrays: MixtureArrays,
    components: Callable[[], BallComponents],
    snr: arb,
    digits: int,
    with_psi_second: bool,
) -> ChannelFunctions:
    """Evaluate the channel to `digits` digits by the cheapest applicable method.

    `components()` returns the centred components at the working precision; `arrays` holds them as floats.
    """
    float_snr, nats = float(snr), (digits + 0.6) * LOG_10
    if snr * (1000 * arrays.power.max()) < arb(10) ** -digits:  # only the leading order in snr is significant
        variance = sum(w * (m * m + v) for w, m, v in components())
        gain = snr * variance
        values = ChannelFunctions(
            gain * gain / 4, gain * variance, variance, gain / 2, variance * variance / 2
        )
    elif not 1e-200 < float_snr < 1e200:
        raise PrecisionError(
            f"an effective snr of {snr.str(3, radius=False)} is outside the supported range, 1e-200 to 1e200"
        )
    elif arrays.is_discrete[0] and separated_atoms.is_well_separated(
        float_snr * float(arrays.gap[0]) ** 2, arrays.max_surprisal[0], nats
    ):
        with use_digits(digits + 8 + math.log10(float_snr) + math.log10(arrays.power.max())):
            values = separated_atoms.evaluate_channel(components(), snr, nats)
    elif grid := _plan_grid(arrays, float_snr, nats):
        with use_digits(digits + 0.5 + grid.lost_nats / LOG_10):
            values = _integrate_trapezoid(components(), snr, grid, with_psi_second)
    else:
        cancellation_nats = (
            2 * max(0, -math.log(float_snr * arrays.total_variance[0])) + arrays.max_surprisal[0]
        )
        nats += cancellation_nats
        with use_digits(nats / LOG_10 + 8 + math.log10(1 + float_snr * arrays.power.max())):
            values = _integrate_panels(arrays, components(), snr, nats)
    error = arb(1, arb(10) ** -digits / 4)
    return ChannelFunctions(*(x if x is None else x * error for x in values))


def evaluate_gaussian_channel(variance: arb, snr: arb) -> ChannelFunctions:
    """Evaluate the closed forms of Example 1.3.1 for a centred Gaussian of any `variance`."""
    gain = snr * variance
    with use_digits(ctx.dps + max(0, -float(gain.log()) / LOG_10)):
        mmse, information = variance / (1 + gain), gain.mid().log1p() / 2
        psi = widen_ball(gain.mid() / 2 - information, 3 * gain.rad() / gain)
        return ChannelFunctions(psi, gain * mmse, mmse, gain.log1p() / 2, mmse * mmse / 2)


def _plan_grid(arrays: MixtureArrays, snr: float, nats: float) -> _UniformGrid | None:
    """Return a uniform grid for a relative error of exp(-`nats`), or None if panels are cheaper."""
    count, is_discrete = arrays.weight.shape[1], bool(arrays.is_discrete[0])
    spread, centre = 1 + snr * arrays.variance[0], math.sqrt(snr) * arrays.mean[0]
    gap, contrast = snr * arrays.gap[0] ** 2, 2 * math.log1p(snr * arrays.power.max())
    cancellation_nats = arrays.max_surprisal[0] + is_discrete * gap / 8  # approximately -log MMSE
    if cancellation_nats > min(1.5 * nats, 500):
        return None

    # Outside the window only the widest Gaussian contributes, and its integrals have closed forms.
    order = np.argsort(arrays.variance[0])
    outputs = list(zip(spread[order].tolist(), centre[order].tolist(), strict=True))

    def find_window(lost: float) -> tuple[float, float]:
        cut = math.sqrt(2 * (nats + lost + 2))
        reaches = [
            (location, cut * math.sqrt(width))
            for width, location in (outputs if is_discrete else outputs[:-1])
        ]
        return min(location - reach for location, reach in reaches), max(
            location + reach for location, reach in reaches
        )

    lower, upper = find_window(cancellation_nats + contrast + 2 * math.log1p(1 / gap))
    slopes = ([(location - y) / width for width, location in outputs] for y in (lower, upper))
    max_slope_spread = min(
        max(max(slope) - min(slope) for slope in slopes),
        2 * math.sqrt(2 * (nats + cancellation_nats + contrast)),
    )
    probe_count = int((upper - lower) * max(1, max_slope_spread))
    if probe_count * count > 3000 * nats:
        return None
    spacing = (upper - lower) / probe_count
    log_density, variance = _estimate_posterior(
        arrays.weight[0], centre, snr * arrays.variance[0], lower + spacing * np.arange(probe_count + 1)
    )
    error = np.exp(log_density) * variance
    normalized_snr = snr * arrays.total_variance[0]
    psi_lower_bound = (normalized_snr / (3 + normalized_snr)) ** 2
    smallest = min(psi_lower_bound, spacing * error.sum(), spacing * (error @ variance))
    if not smallest > 1e-280:
        return None
    cancellation_nats = -math.log(smallest)

    # The density of Y at y + ib is a characteristic function of the posterior given y. That has no zero for
    # b below pi / (2 sqrt(snr) deviation) (Mandelstam and Tamm), which gives the width of the strip at y.
    required_nats = np.maximum(log_density + 2 * np.log1p(variance) + (nats + 7 + cancellation_nats), 1)
    inverse_strip_width = np.sqrt(np.maximum(variance / (0.46 * math.pi) ** 2, 0.5 / required_nats))
    frequency = max(
        (required_nats * inverse_strip_width + 0.5 / inverse_strip_width).max(),
        math.sqrt(2 * (nats + cancellation_nats + contrast + 8)),
    )
    step = float(np.float32(2 * math.pi / frequency))  # few bits, so that every node is exact

    lower, upper = find_window(cancellation_nats + contrast)
    first, last = math.floor(lower / step), math.ceil(upper / step)
    lost = cancellation_nats + (contrast / 2 if is_discrete else contrast + 4) + math.log(8 * (last - first))
    max_node_count = nats * count * (15 if is_discrete else 22)  # break-even with panels
    return (
        _UniformGrid(step, first, last - first + 1, lost, order[-1])
        if last - first < max_node_count
        else None
    )


def _estimate_posterior(weight: Array, centre: Array, gain: Array, y: Array) -> tuple[Array, Array]:
    """Estimate log p(y) and snr Var(X|y) in float64. `gain` is the snr times each component's variance."""
    weight, centre, gain = weight[:, None], centre[:, None], gain[:, None]
    level = np.log(weight / np.sqrt(1 + gain)) - (y - centre) ** 2 / (2 + 2 * gain)
    score = (centre + gain * y) / (1 + gain)
    top = level.argmax(axis=0), np.arange(len(y))
    mass, score = np.exp(level - level[top]), score - score[top]
    total = mass.sum(axis=0)
    score -= (mass * score).sum(axis=0) / total
    return level[top] + np.log(total), (mass * (score * score + gain / (1 + gain))).sum(axis=0) / total


def _integrate_trapezoid(
    components: BallComponents, snr: arb, grid: _UniformGrid, with_psi_second: bool
) -> ChannelFunctions:
    """Integrate psi = int phi L log L and the overlap int phi L <x>^2 on `grid`, with L = p/phi."""
    root, step, count = snr.sqrt(), arb(grid.step), grid.size
    start, moments = step * grid.first, 3 if with_psi_second else 2
    atoms = [row for row in components if row[2].is_zero()]
    gaussians = [row for k, row in enumerate(components) if k != grid.widest and not row[2].is_zero()]
    gaussians += [] if components[grid.widest][2].is_zero() else [components[grid.widest]]
    noise = _evaluate_gaussian_on_grid(arb(0), arb(0), -arb(0.5), start, step, count)
    sums = _sum_atom_terms(atoms, root, start, step, count, moments) if atoms else None
    outside = [arb(0)] * 3
    if gaussians:
        terms = [_GaussianTerm.create(*row, snr) for row in gaussians]
        ratios = [_evaluate_gaussian_on_grid(*term.exponent, start, step, count) for term in terms]
        y = np.add.accumulate(to_object_array([start] + [step] * (count - 1)))
        extra = _sum_gaussian_terms(terms, ratios, y, moments)
        sums = extra if sums is None else [a + b for a, b in zip(sums, extra, strict=True)]
        outside = terms[-1].integrate_outside_grid(ratios[-1] * noise, y, step)
    assert sums is not None
    ratio, first = sums[:2]
    square = first / ratio * first
    totals = [(ratio * noise) @ to_object_array(map(arb.log, ratio)), square @ noise]
    if with_psi_second:
        error = sums[2] - square
        totals.append((error / ratio * error) @ noise)
    scale = step / (2 * arb.pi()).sqrt()
    psi, overlap, *rest = (total * scale + tail for total, tail in zip(totals, outside, strict=False))
    variance = sum(w * (m * m + v) for w, m, v in components)
    return ChannelFunctions(
        psi, overlap, variance - overlap, snr * variance / 2 - psi, rest[0] / 2 if rest else None
    )


def _stack_rows(components: list[Array]) -> arb_mat:
    return arb_mat(len(components), len(components[0]), np.concatenate(components).tolist())


def _evaluate_gaussian_on_grid(c0: arb, c1: arb, c2: arb, start: arb, step: arb, count: int) -> Array:
    """Return exp(c0 + c1 y + c2 y^2) at y = `start` + n `step` for n < `count`, by two recurrences."""
    with use_digits(ctx.dps + 10):  # the second recurrence accumulates the errors of the first
        factors = compute_powers(
            (step * (c1 + c2 * (2 * start - step))).exp(), (2 * c2 * step * step).exp(), count
        )
        factors[0] = (c0 + start * (c1 + start * c2)).exp()
    return np.multiply.accumulate(factors)


def _sum_atom_terms(
    atoms: BallComponents, root: arb, start: arb, step: arb, count: int, moments: int
) -> list[Array]:
    """Return the sums of w x^j exp(root x y - snr x^2/2) for j < `moments`, by a baby-step giant-step
    product.
    """
    width = math.isqrt(moments * count) + 1
    height = -(-count // width)
    short, long = [], []
    for weight, atom, _ in atoms:
        slope = root * atom
        ratio = (slope * step).exp()
        short.append(compute_powers(arb(1), ratio, width))
        column = [compute_powers(weight * (slope * (start - slope / 2)).exp(), short[-1][-1] * ratio, height)]
        for _ in range(1, moments):
            column.append(column[-1] * atom)
        long.append(np.concatenate(column))
    product = to_object_array((_stack_rows(long).transpose() * _stack_rows(short)).entries())
    return list(product.reshape(moments, -1)[:, :count])


class _GaussianTerm(NamedTuple):
    """One Gaussian component, as coefficients of polynomials in y."""

    exponent: tuple[arb, arb, arb]  # of its term in L
    mean: tuple[arb, arb]  # of X, given y and the component
    within_variance: arb  # of X, given y and the component
    moments: tuple[arb, arb, arb]  # of y, times the weight

    @classmethod
    def create(cls, weight: arb, mean: arb, variance: arb, snr: arb) -> _GaussianTerm:
        spread, centre = 1 + snr * variance, snr.sqrt() * mean
        constant = weight.log() - (spread.log() + centre * centre / spread) / 2
        return cls(
            (constant, centre / spread, snr * variance / (2 * spread)),
            (mean / spread, snr.sqrt() * variance / spread),
            variance / spread,
            (weight, weight * centre, weight * (centre * centre + spread)),
        )

    def integrate_outside_grid(self, density: Array, y: Array, step: arb) -> list[arb]:
        """Return this component's part of the three integrals outside the grid, where it is the only one."""
        first = density * y
        grid_moments = density.sum(), first.sum(), first @ y
        tail_moments = [
            a - b * step / (2 * arb.pi()).sqrt() for a, b in zip(self.moments, grid_moments, strict=True)
        ]
        a, b = self.mean
        polynomials = (
            self.exponent,
            (a * a, 2 * a * b, b * b),
            (self.within_variance * self.within_variance, 0, 0),
        )
        return [
            sum(c * m for c, m in zip(polynomial, tail_moments, strict=True)) for polynomial in polynomials
        ]


def _sum_gaussian_terms(
    terms: list[_GaussianTerm], ratios: list[Array], y: Array, moments: int
) -> list[Array]:
    """Return the contributions of the Gaussian components to L, L <x> and L <x^2>."""
    if len(terms) == 1:
        mean = terms[0].mean[0] + y * terms[0].mean[1]
        first = ratios[0] * mean
        return [ratios[0], first] + (
            [first * mean + ratios[0] * terms[0].within_variance] if moments > 2 else []
        )
    coefficients = [
        [arb(1), a, b, a * a + within_variance, 2 * a * b, b * b][: 3 * moments - 3]
        for _, (a, b), within_variance, _ in terms
    ]
    c = to_object_array((arb_mat(coefficients).transpose() * _stack_rows(ratios)).entries()).reshape(
        -1, len(y)
    )
    return [c[0], c[1] + y * c[2]] + ([c[3] + y * (c[4] + y * c[5])] if moments > 2 else [])


def _integrate_panels(
    arrays: MixtureArrays, components: BallComponents, snr: arb, nats: float
) -> ChannelFunctions:
    """Integrate on Gauss-Legendre panels to a relative error of exp(-`nats`)."""
    float_snr = np.array([float(snr)])
    plan = panels.plan_panels(
        arrays.get_output_components(float_snr, _SINGLE_PRIOR),
        nats + 4,
        *arrays.estimate_log_lower_bounds(float_snr, _SINGLE_PRIOR),
    )
    weight, mean, variance = (to_object_array(column) for column in zip(*components, strict=True))
    centres, max_nodes = mean * snr.sqrt(), panels.count_nodes(nats + 4)
    totals = to_ball_array(np.zeros(3))
    log_weight = np.log(weight)
    for _, centre, radius, order, count, depth in zip(*plan, strict=True):
        kept = order[:count]
        node_fraction = min(1, math.ceil(4 * (nats + 4 - depth) / panels.NATS_PER_NODE / max_nodes) / 4)
        nodes, weights = panels.get_legendre_rule(2 * math.ceil(max_nodes * max(node_fraction, 0.25) / 2))
        middle, steps = arb(centre) - centres[kept], nodes * arb(radius)
        gap = mean[kept] - mean[kept[0]]
        if count == 2 and all(v.is_zero() for v in variance[kept]):
            sums = _integrate_two_atoms(middle[0] + steps, weights, log_weight[kept], gap[1], snr)
        else:
            offset = middle[:, None] + steps
            values = panels.evaluate_integrands(
                offset, log_weight[kept, None], gap[:, None], variance[kept, None], snr
            )
            sums = values @ weights
        totals += sums * arb(radius)
    information, mmse, square = totals / (2 * arb.pi()).sqrt()
    information += weight @ np.log1p(variance * snr) / 2
    total = weight @ (mean * mean + variance)
    return ChannelFunctions(snr * total / 2 - information, total - mmse, mmse, information, square / 2)


def _integrate_two_atoms(offset: Array, weights: Array, log_weight: Array, gap: arb, snr: arb) -> Array:
    """Return `panels.evaluate_integrands` times `weights` for two atoms, in half the operations."""
    distance, odds = snr.sqrt() * gap, log_weight[1] - log_weight[0]
    log_ratio = (offset - distance / 2) * distance
    mass_ratio = np.exp(log_ratio + odds)
    total = mass_ratio + arb(1)
    posterior_weight = mass_ratio / total
    density = np.exp(offset * offset * arb(-0.5)) * weights
    information = (mass_ratio * log_ratio - total * (np.log1p(mass_ratio) + log_weight[0])) @ density
    error = posterior_weight * density
    sums = to_object_array([information, gap**2 * error.sum(), gap**4 * (error @ (posterior_weight / total))])
    return sums * log_weight[0].exp()
