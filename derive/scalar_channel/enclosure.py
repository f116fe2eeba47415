"""Proved bounds on the channel of a mixture, by Arb's rigorous integrator and explicit bounds on the tails.

Floating point only chooses where to split the integrals, so it does not affect the validity of a bound.
"""

import math
from collections.abc import Callable

import numpy as np
import sympy
from flint import acb, arb

from derive.scalar_channel import panels
from derive.scalar_channel.balls import (
    LOG_10,
    Array,
    InsufficientPrecisionError,
    count_accurate_digits,
    refine_until_certain,
    to_ball,
)
from derive.scalar_channel.input_distribution import ChannelFunctions
from derive.scalar_channel.mixture_balls import BallComponents
from derive.scalar_channel.mixture_input import MixtureInput


def enclose_channel(distribution: MixtureInput, snr: sympy.Expr, digits: int) -> ChannelFunctions:
    """Return balls that contain the channel's values at `snr`, each accurate to `digits` digits."""

    def compute_at_precision(working_digits: int, last_dominant: bool) -> ChannelFunctions:
        gain, components = to_ball(snr), distribution.get_ball_components()
        variance = to_ball(distribution.variance)
        if snr == 0 or distribution.variance == 0:
            return distribution.evaluate_balls(gain, working_digits)  # exact formulas
        information, mmse, square = _enclose_integrals(distribution, components, gain, working_digits)
        values = ChannelFunctions(
            gain * variance / 2 - information, variance - mmse, mmse, information, square / 2
        )
        values = values.add_mean(gain, to_ball(distribution.mean))
        if min(map(count_accurate_digits, values)) < digits:
            raise InsufficientPrecisionError
        return values

    return refine_until_certain(compute_at_precision, digits, f"an enclosure for {distribution.prior}")


def _enclose_integrals(
    distribution: MixtureInput, components: BallComponents, snr: arb, digits: int
) -> list[arb]:
    """Enclose I(X; Y), the MMSE and E Var(X|Y)^2."""
    float_snr, prior_index, nats = np.array([float(snr)]), np.zeros(1, int), digits * LOG_10
    outputs, log_bounds = (
        distribution.arrays.get_output_components(float_snr, prior_index),
        distribution.arrays.estimate_log_lower_bounds(float_snr, prior_index),
    )
    plan = panels.plan_panels(outputs, nats, *log_bounds)
    power = math.log(distribution.arrays.power.max())
    sizes = [arb(log_bounds[0][0]).exp(), *(arb(log_bounds[1][0] + k * power).exp() for k in (1, 2))]
    # The bounds on the tails are square roots of probabilities: hence twice the nats.
    cut = math.sqrt(4 * (nats + 10 - log_bounds[1][0]))
    cutoff = float((np.abs(outputs.centre) + cut * np.sqrt(outputs.variance)).max())
    ends = plan.centre - plan.radius, plan.centre + plan.radius
    planned = sorted(
        zip(*(np.clip(end, -cutoff, cutoff).tolist() for end in ends), plan.order[:, 0], strict=True)
    )

    tolerance, totals, covered = arb(10) ** -digits, np.array([arb(0)] * 3), -cutoff
    for lower, upper, dominant in planned:
        totals += _bound_interval(components, outputs, snr, covered, lower)
        middle = (arb(lower) + upper) / 2
        for k, size in enumerate(sizes):
            evaluate_integrand, tolerances = (
                _build_integrand(components, dominant, snr, middle, k),
                {"rel_tol": tolerance, "abs_tol": tolerance * size},
            )
            totals[k] += acb.integral(evaluate_integrand, lower - middle, upper - middle, **tolerances).real
        covered = upper
    totals += _bound_interval(components, outputs, snr, covered, cutoff)

    # Beyond the cutoff, the posterior's entropy is at most log K, and Var(X|Y)^j at most E[X^2j | Y].
    outside = sum(
        w * ((cutoff - abs(snr.sqrt() * m)) / (2 + 2 * snr * v).sqrt()).erfc() for w, m, v in components
    )
    fourth, eighth = (
        sum(w * 2 ** (2 * j - 1) * (abs(m).abs_upper() ** (2 * j) + c * v**j) for w, m, v in components)
        for j, c in ((2, 3), (4, 105))
    )
    tails = outside * arb(len(components)).log(), arb(outside * fourth).sqrt(), arb(outside * eighth).sqrt()
    integrals = [
        total / (2 * arb.pi()).sqrt() + arb(0, tail.abs_upper())
        for total, tail in zip(totals, tails, strict=True)
    ]
    integrals[0] += sum(w * ((snr * v).log1p() / 2 - w.log()) for w, _, v in components)
    return integrals


def _bound_interval(
    components: BallComponents, outputs: panels.OutputComponents, snr: arb, lower: float, upper: float
) -> Array:
    """Return balls centred at 0 that contain the three integrals over (`lower`, `upper`), which has
    no panel.
    """
    if lower == upper:
        return np.array([arb(0)] * 3)
    middle, y = (lower + upper) / 2, arb(lower).union(arb(upper))
    offsets = np.array([[lower], [upper]]) - outputs.centre
    dominant, last_dominant = (
        outputs.log_weight - (np.log(outputs.variance) + offsets**2 / outputs.variance) / 2
    ).argmax(axis=1)
    if dominant != last_dominant and lower < middle < upper:
        return _bound_interval(components, outputs, snr, lower, middle) + _bound_interval(
            components, outputs, snr, middle, upper
        )

    masses, means, within_variances = [], [], []
    for weight, mean, variance in components:
        centre, spread = snr.sqrt() * mean, 1 + snr * variance
        distance = max(arb(0), (lower - centre).lower(), (centre - upper).lower())
        masses.append(
            (arb(upper) - lower) * weight / spread.sqrt() * (-distance * distance / (2 * spread)).exp()
        )
        means.append(mean + snr.sqrt() * variance / spread * (y - centre))
        within_variances.append(variance / spread)
    # Var(X|y) is at most the posterior's mean square distance from the dominant component's mean.
    squares = [
        within_variance + (0 if k == dominant else abs(mean - means[dominant]).abs_upper() ** 2)
        for k, (mean, within_variance) in enumerate(zip(means, within_variances, strict=True))
    ]
    error = sum(mass * square for mass, square in zip(masses, squares, strict=True))
    limits = sum(masses) * arb(len(components)).log(), error, error * sum(squares)
    return np.array([arb(0, arb(limit).abs_upper()) for limit in limits])


def _build_integrand(
    components: BallComponents, dominant: int, snr: arb, middle: arb, kind: int
) -> Callable[[acb, bool], acb]:
    """Return sqrt(2 pi) p(y) times -H(component | y), Var(X|y) or Var(X|y)^2, for `kind` 0, 1 or 2.

    The integrand's argument is y - `middle`, since polynomials about a distant origin inflate every radius.
    `dominant` is the index of the component that is factored out.
    """
    root, terms = snr.sqrt(), []
    for weight, mean, variance in components:
        spread, offset = 1 + snr * variance, middle - root * mean
        height, within_variance = (
            weight.log() - (spread.log() + offset * offset / spread) / 2,
            variance / spread,
        )
        terms.append(
            (
                height,
                -offset / spread,
                -1 / (2 * spread),
                mean + root * within_variance * offset,
                root * within_variance,
                within_variance,
            )
        )
    first = terms.pop(dominant)
    competitors = [(*(a - b for a, b in zip(term[:5], first, strict=False)), term[5]) for term in terms]

    def evaluate_integrand(y: acb, analytic: bool) -> acb:
        total, weighted_exponent, mean, square = acb(1), acb(0), acb(0), acb(first[5])
        for c0, c1, c2, m0, m1, within_variance in competitors:
            exponent, gap = c0 + y * (c1 + y * c2), m0 + y * m1
            ratio = exponent.exp()
            total += ratio
            weighted_exponent += ratio * exponent
            mean += ratio * gap
            square += ratio * (gap * gap + within_variance)
        dominant_density = (first[0] + y * (first[1] + y * first[2])).exp()
        if kind == 0:
            return dominant_density * (weighted_exponent - total * total.log(analytic=analytic))
        error = square - mean * mean / total
        return dominant_density * (error if kind == 1 else error * error / total)

    return evaluate_integrand
