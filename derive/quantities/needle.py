"""The needle in a haystack of Section 1.4 at any n up to 512, although it has 2^n noise variables.

The partition function is a sum of independent terms, so its Laplace transform is a product. The free energy
and the MMSE are single integrals of that transform, here in the logarithm u of its argument.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from sympy import Expr
lazy from scipy.special import log_ndtr

from derive.errors import InputError
from derive.expressions.computed import Routine
from derive.formulas import symbols

_MAX_SIZE = 512  # 2^-n times a weight of that size must be a float
_MIN_TOTAL_SNR, _MAX_TOTAL_SNR = 1e-4, 1e4  # of lambda n
_TAIL_NATS = 36  # terms below exp(-36) are truncated


def free_energy(n: Expr = symbols.n, lam: Expr = symbols.lam) -> Expr:
    """F_n(lambda), to 11 decimal places."""
    return Routine(_evaluate_quantity, "F_needle", "F", ("free_energy",), digits=11)(n, lam)


def mmse(n: Expr = symbols.n, lam: Expr = symbols.lam) -> Expr:
    """MMSE_n(lambda), to 11 decimal places: the posterior mass of the wrong sites."""
    return Routine(_evaluate_quantity, "MMSE_needle", r"\mathrm{MMSE}", ("mmse",), digits=11)(n, lam)


def recovery(n: Expr = symbols.n, lam: Expr = symbols.lam) -> Expr:
    """The probability E[Phi(Z + sqrt(lambda n))^(2^n - 1)] that Y is largest at the needle, to 11 decimal
    places.
    """
    return Routine(
        _evaluate_quantity, "P_recovery", r"\mathbb{P}_{\mathrm{recovery}}", ("recovery",), digits=11
    )(n, lam)


def _evaluate_quantity(name: str, n: Expr, lam: Expr, *, digits: int) -> float:
    if not (n.is_Integer and 1 <= n <= _MAX_SIZE and _MIN_TOTAL_SNR <= lam * n <= _MAX_TOTAL_SNR):
        raise InputError(f"the needle needs n up to {_MAX_SIZE}, and lambda n from 1e-4 to 1e4")
    return (
        _compute_recovery_probability(int(n), float(lam * n))
        if name == "recovery"
        else _integrate_laplace_transform(int(n), float(lam * n))[name]
    )


def _compute_recovery_probability(n: int, snr: float) -> float:

    z = np.linspace(-9, 9, 4001)  # the power falls from 1 to 0 over a width of 1/sqrt(2 n log 2)
    all_below = np.exp((2.0**n - 1) * log_ndtr(z + math.sqrt(snr)))
    return float(np.average(all_below, weights=np.exp(-(z**2) / 2)))


@lru_cache(maxsize=256)
def _integrate_laplace_transform(n: int, snr: float) -> frozendict[str, float]:
    """Return the free energy and the MMSE for the total signal-to-noise ratio `snr` = lambda n."""
    amplitude, entropy = math.sqrt(snr), n * math.log(2)
    step = min(1 / 4, amplitude / 2)

    def build_grid(radius: float) -> NDArray[np.float64]:
        return step * np.arange(-math.ceil(radius / step), math.ceil(radius / step) + 1)

    fields = build_grid(amplitude * math.sqrt(2 * (entropy + _TAIL_NATS)))
    weights = np.exp(-(fields**2) / (2 * snr))
    weights /= weights.sum()
    u = build_grid(snr / 2 + 9 * amplitude + _TAIL_NATS)
    extended_grid = u[0] + fields[0] + step * np.arange(len(u) + len(fields) - 1)

    def evaluate_scaled_term(mean: float) -> NDArray[np.float64]:
        """Return e^u times one term of the partition function, at each sum of u and a field."""
        return np.asarray(np.exp(np.minimum(extended_grid + mean - entropy, 6)))

    def average_over_fields(values: NDArray[np.float64]) -> NDArray[np.float64]:
        # Direct summation: an FFT would lose the values near 2^-n, which are later multiplied by 2^n.
        # Rescaling avoids subnormal products, which are 100 times slower.
        rescaled = values * 2.0**n
        windows = np.lib.stride_tricks.sliding_window_view(
            np.where(rescaled < 1e-16, 0, rescaled), len(weights)
        )
        return np.asarray(np.einsum("ij,j->i", windows, weights) / 2.0**n)

    with np.errstate(divide="ignore", under="ignore", over="ignore"):
        transform_complement = np.minimum(average_over_fields(-np.expm1(-evaluate_scaled_term(-snr / 2))), 1)
        haystack, needle = (
            np.exp((2.0**n - 1) * np.log1p(-transform_complement)),
            evaluate_scaled_term(snr / 2),
        )
        log_z = np.exp(-np.exp(u)) - average_over_fields(np.exp(-needle)) * haystack
        needle_mass = average_over_fields(needle * np.exp(-needle)) * haystack
    # Both integrals have an absolute error, which must not make a non-negative quantity negative.
    free_energy, mmse = step * math.fsum(log_z) / n, 1 - step * math.fsum(needle_mass)
    return frozendict(free_energy=max(free_energy, 0.0), mmse=max(mmse, 0.0))
