"""Hypothesis strategies for priors, and comparison to a number of digits, for the channel and
solver tests.
"""

from fractions import Fraction

import mpmath
from hypothesis import strategies as st

from derive.priors import Mixture


def is_accurate(actual, expected, digits):
    with mpmath.workdps(digits + 20):
        return (
            abs(mpmath.mpf(actual) - mpmath.mpf(expected))
            <= abs(mpmath.mpf(expected)) * mpmath.mpf(10) ** -digits
        )


@st.composite
def generate_components(draw, maximum=4, centred=False):
    """(weight, mean, variance) rows: weights down to 1e-6, and sometimes far from the origin."""
    means = draw(st.lists(st.integers(-30, 30), min_size=2, max_size=maximum, unique=True))
    weights = [Fraction(draw(st.integers(1, 9)), 10 ** draw(st.sampled_from([0, 0, 1, 2, 5]))) for _ in means]
    weights = [weight / sum(weights) for weight in weights]
    variances = [Fraction(draw(st.sampled_from([0, 0, 0, 1, 12, 300])), 10) for _ in means]
    mean = sum(w * m for w, m in zip(weights, means, strict=True))
    shift = -mean if centred else draw(st.sampled_from([0, 0, 1000]))
    return [(w, Fraction(m + shift, 10), v) for w, m, v in zip(weights, means, variances, strict=True)]


def generate_priors(maximum=3):
    return st.booleans().flatmap(lambda centred: generate_components(maximum, centred)).map(Mixture)


def generate_magnitudes(minimum, maximum):
    return st.builds(lambda a, k: a * Fraction(10) ** k, st.integers(1, 9), st.integers(minimum, maximum))
