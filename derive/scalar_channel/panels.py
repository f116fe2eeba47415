"""Gauss-Legendre panels for a mixture at any snr: narrow where two components cross, wide elsewhere.

The density of Y is a sum of Gaussians. A panel is bisected until, on its Bernstein ellipse, that sum has no
zero and each Gaussian is bounded relative to the rule's convergence rate. This gives an a priori error bound.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from flint import arb, ctx

from derive.errors import PrecisionError
from derive.scalar_channel.balls import Array, Real, to_object_array

NATS_PER_NODE = 2 * math.log(4)  # the ellipse whose semi-axes add up to 4
_SEMI_MAJOR, _SEMI_MINOR = 2.125, 1.875
_MAX_PHASE_SPREAD = 0.85 * math.pi / _SEMI_MINOR  # terms whose phases span less than pi cannot cancel


class OutputComponents(NamedTuple):
    """The components of Y, with shape (rows, components)."""

    log_weight: Array
    centre: Array
    variance: Array


class PanelPlan(NamedTuple):
    """Arrays with one entry per panel. `row` is the index of the snr that the panel belongs to."""

    row: Array
    centre: Array
    radius: Array
    order: Array  # component indices: the dominant one first, the negligible ones last
    significant_count: Array  # the number of components that are not negligible
    depth: Array  # log of the ratio of the smallest result to the integrand on the panel


def count_nodes(nats: float) -> int:
    """Return the number of Gauss-Legendre nodes per panel for a relative error of exp(-`nats`)."""
    return math.ceil(1.55 * nats / NATS_PER_NODE)


def plan_panels(
    outputs: OutputComponents, nats: float, log_bound: Array, log_mixing_bound: Array
) -> PanelPlan:
    """Return panels on which `count_nodes(nats)` nodes give a relative error of exp(-`nats`).

    exp(`log_bound`) is a lower bound on the results to which a single component contributes, and
    exp(`log_mixing_bound`) on those that need two components, such as the MMSE of atoms.
    """
    reach = np.sqrt(2 * (nats - log_bound[:, None]) * outputs.variance)
    extent = (np.abs(outputs.centre) + reach).max(axis=1)
    row = np.repeat(np.arange(len(extent)), 4)
    radius = 2 ** np.ceil(np.log2(extent))[row] / 4
    centre = radius * np.tile([-3, -1, 1, 3], len(extent))
    # Components go along axis 0, over which NumPy reduces fastest.
    columns = np.array([outputs.log_weight - np.log(outputs.variance) / 2, *outputs[1:]]).transpose(0, 2, 1)
    accepted_panels = []
    while len(row):
        if (radius < 1e-14 * np.abs(centre)).any():
            raise PrecisionError(
                "the effective snr is too large: snr times the squared spread of a prior may reach 1e13"
            )
        height, output_mean, variance = np.take(columns, row, axis=2)
        offset, half_precision = centre - output_mean, 0.5 / variance
        level = height - offset * offset * half_precision
        slope, curvature = offset * half_precision * (-2 * radius), radius * radius * half_precision
        dominant = level.argmax(axis=0), np.arange(len(row))

        log_bounds = np.tile(log_mixing_bound[row], (len(level), 1))
        log_bounds[dominant] = log_bound[row]
        log_bounds -= np.log(np.maximum(radius, 1))
        peak = height - np.maximum(np.abs(offset) - radius, 0) ** 2 * half_precision
        is_present = peak > log_bounds - nats
        # On the ellipse, a Gaussian is largest at this cosine of the angle.
        rise, fall = np.abs(slope) * _SEMI_MAJOR, curvature * (_SEMI_MAJOR**2 + _SEMI_MINOR**2)
        cosine = np.minimum(rise / (2 * fall), 1)
        highest = level + (rise - fall * cosine) * cosine + curvature * _SEMI_MINOR**2
        is_bounded = (highest < np.maximum(log_bounds, peak) + 0.5 * nats).all(axis=0)

        log_ratio, slope_difference, curvature_difference = (
            level - level[dominant],
            slope - slope[dominant],
            np.abs(curvature - curvature[dominant]),
        )
        competitor = log_ratio + _SEMI_MAJOR * np.abs(
            slope_difference
        ) + _SEMI_MAJOR**2 * curvature_difference > -1 - math.log(len(level))
        spread = (competitor * (slope_difference + 2 * curvature_difference)).max(axis=0) - (
            competitor * (slope_difference - 2 * curvature_difference)
        ).min(axis=0)
        is_significant, is_converged = is_present.any(axis=0), is_bounded & (spread < _MAX_PHASE_SPREAD)

        keep, split = is_significant & is_converged, is_significant & ~is_converged
        rank = 2 - is_present.view(np.int8)
        rank[dominant] = 0
        depth = np.maximum((log_bounds - highest).min(axis=0), -nats)
        accepted_panels.append([x[..., keep] for x in (row, centre, radius, rank, depth)])
        row, radius = np.repeat(row[split], 2), np.repeat(radius[split], 2) / 2
        centre = np.repeat(centre[split], 2)
        centre[::2] -= radius[::2]
        centre[1::2] += radius[::2]
    row, centre, radius, rank, depth = (
        np.concatenate(x, axis=-1) for x in zip(*accepted_panels, strict=True)
    )
    return PanelPlan(row, centre, radius, np.argsort(rank.T, axis=1), (rank < 2).sum(axis=0), depth)


def get_legendre_rule(count: int) -> tuple[Array, Array]:
    """Return the nodes and weights of the Gauss-Legendre rule at the working precision, for an even
    `count`.
    """
    return _compute_legendre_rule(count, ctx.prec)


@lru_cache(maxsize=64)
def _compute_legendre_rule(count: int, precision: int) -> tuple[Array, Array]:
    half = [arb.legendre_p_root(count, k, weight=True) for k in range(count // 2)]
    nodes, weights = map(to_object_array, zip(*half, strict=True))
    return np.concatenate([nodes, -nodes]), np.concatenate([weights, weights])


def evaluate_integrands(offset: Array, log_weight: Array, gap: Array, variance: Array, snr: Real) -> Array:
    """Return sqrt(2 pi) times the integrands of I(component; Y), the MMSE and 2 psi''.

    Components lie along axis 0, with the dominant one first. `offset` is y minus the component's centre, and
    `gap` is its mean minus that of the first. Factoring out the first avoids cancellation against it.
    """
    spread = 1 + snr * variance
    level = offset * offset * (-1 / (2 * spread)) - np.log(spread) / 2
    log_ratio = level[1:] - level[0]
    competitor = np.exp(log_ratio + (log_weight[1:] - log_weight[0]))
    gap, within_variance, dominant_variance = gap[1:], variance[1:] / spread[1:], variance[0] / spread[0]
    zero = offset[0] * 0
    square = zero
    if variance.any():
        gap = (
            gap
            + offset[1:] * (np.sqrt(snr) * within_variance)
            - offset[0] * (np.sqrt(snr) * dominant_variance)
        )
        square = (competitor * within_variance).sum(axis=0) + dominant_variance
    competitor_mass, weighted_gap = zero + competitor.sum(axis=0), competitor * gap
    total, first = 1 + competitor_mass, weighted_gap.sum(axis=0)
    error = square + (weighted_gap * gap).sum(axis=0) - first * first / total
    information = (competitor * log_ratio).sum(axis=0) - total * (np.log1p(competitor_mass) + log_weight[0])
    return np.array([information, error, error * error / total]) * np.exp(level[0] + log_weight[0])
