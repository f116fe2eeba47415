"""The channel Y = snr^(1/2) X + Z of a mixture in R^d with a matrix snr, by the trapezoid rule in Y."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from derive.errors import PrecisionError
from derive.scalar_channel.balls import LOG_10, Array, Real
from derive.scalar_channel.mixture_input import subtract_log1p
from derive.scalar_channel.row_mixture import RowMixture

MAX_LATTICE_DIGITS = 12
DEFAULT_LATTICE_DIGITS = 10
LATTICE_SWEEP_DIGITS = 6
MAX_LATTICE_WORK = 4e8  # nodes times components, in one integral
MAX_LOG_ACCURACY = 46.0
_LOG_ACCURACY_STEP = 4.0  # between the two rules that are compared
_POLYNOMIAL_MARGIN = 6.0  # the integrands are a Gaussian times a factor that grows like a polynomial
_BLOCK_SIZE = 2**15  # nodes times components per pass
_MAX_AMPLITUDE = 1e5  # of Y: the log likelihood has a rounding error of 1e-16 times its square
_MAX_DECAY_EXPONENT = 600  # of the MMSE, within the range of float64


class QuadratureAccuracy(NamedTuple):
    """An error of about exp(-`log_accuracy`), relative to the MMSE if `is_relative`, else to the variance."""

    log_accuracy: float
    is_relative: bool = False


class _Lattice(NamedTuple):
    axes: list[Array]  # the nodes along each axis; one node where the snr is 0
    steps: Array
    log_cutoff: float  # a node of lower density is dropped


class RowChannelFunctions(NamedTuple):
    """The channel at one matrix snr."""

    psi: float
    overlap: Array  # E[<x> <x>^T]
    mmse: Array  # E Cov(X|Y)
    mutual_information: float
    jacobian: (
        Array  # E[Cov(X|Y) kron Cov(X|Y)], the derivative of the flattened overlap; None if not computed
    )


def evaluate_gaussian_rows(covariance: Array, eigenvalues: Array, with_jacobian: bool) -> RowChannelFunctions:
    """Return the channel of N(0, `covariance`) at the diagonal snr `eigenvalues`, in closed form."""
    mmse = np.linalg.solve(np.eye(len(eigenvalues)) + covariance * eigenvalues, covariance)
    gains = np.linalg.eigvalsh(covariance * np.sqrt(np.outer(eigenvalues, eigenvalues))).clip(0)
    return RowChannelFunctions(
        float(subtract_log1p(gains).sum()) / 2,
        (covariance * eigenvalues) @ mmse,
        mmse,
        float(np.log1p(gains).sum()) / 2,
        np.kron(mmse, mmse) if with_jacobian else None,
    )


def integrate_rows(
    mixture: RowMixture, eigenvalues: Array, accuracy: QuadratureAccuracy
) -> RowChannelFunctions:
    """Return the channel of the centred `mixture` at the diagonal snr `eigenvalues`."""
    dimension, is_active = len(eigenvalues), eigenvalues > 0
    amplitudes = np.sqrt(eigenvalues)
    axes, steps, log_cutoff = _plan_lattice(mixture, amplitudes, accuracy)
    psi, overlap, mmse = 0.0, np.zeros((dimension, dimension)), np.zeros((dimension, dimension))
    products = np.zeros((dimension**2, dimension**2))
    volume = float(np.prod(steps[is_active] / math.sqrt(2 * math.pi)))
    for nodes in _iterate_blocks(axes, max(256, _BLOCK_SIZE // len(mixture.weights))):
        posterior = mixture.compute_posterior(amplitudes[:, None] * nodes, np.diag(eigenvalues))
        log_noise_density = -(nodes * nodes).sum(axis=0) / 2
        is_kept = log_noise_density + posterior.log_partition.clip(0) > log_cutoff
        if not is_kept.any():
            continue
        posterior, log_noise_density = posterior.select_columns(is_kept), log_noise_density[is_kept]
        log_ratio = posterior.log_partition
        density = np.exp(log_noise_density + log_ratio)
        # psi is the mean of r log r - r + 1 over the noise, for the likelihood ratio r: no term is negative.
        near_one = density * (log_ratio + np.expm1(-log_ratio.clip(-1)))
        psi += np.where(log_ratio > -1, near_one, np.exp(log_noise_density) + density * (log_ratio - 1)).sum()
        means = posterior.compute_means()
        covariances = posterior.compute_covariances(means).reshape(dimension**2, -1)
        overlap += (means * density) @ means.T
        mmse += (covariances @ density).reshape(dimension, dimension)
        products += (covariances * density) @ covariances.T
    jacobian = products.reshape((dimension,) * 4).swapaxes(1, 2).reshape(products.shape)
    variances = mixture.weights @ (mixture.means**2 + np.diagonal(mixture.covariances, axis1=1, axis2=2))
    psi, overlap = (volume * psi, volume * overlap) if is_active.any() else (0.0, 0 * overlap)
    information = float(variances @ eigenvalues) / 2 - psi
    return RowChannelFunctions(float(psi), overlap, volume * mmse, information, volume * jacobian)


def _plan_lattice(mixture: RowMixture, amplitudes: Array, accuracy: QuadratureAccuracy) -> _Lattice:
    """Choose the nodes, which surround the components and the boundaries that contribute to the MMSE.

    The density of Y has complex zeros at the distance pi/gap from the boundary between two components.
    """
    centres = mixture.means * amplitudes
    variances = np.diagonal(mixture.covariances, axis1=1, axis2=2) * amplitudes**2
    surprisal = -math.log(mixture.weights.min())
    first, second = np.triu_indices(len(centres), 1)
    gaps = np.abs(centres[first] - centres[second])
    if mixture.is_discrete:
        decay = (gaps**2).sum(axis=1) / 8  # two atoms are confused with a probability of exp(-decay)
        least_decay = float(decay.min()) if accuracy.is_relative else 0.0
        pair_accuracy = (accuracy.log_accuracy + least_decay - decay).clip(0)[:, None]
    else:
        widest = variances.max(axis=0)
        gaps = gaps + np.sqrt(2 * (surprisal + np.log1p(widest) + math.pi) * widest / (1 + widest))
        least_decay, pair_accuracy = 0.0, np.full((len(gaps), 1), accuracy.log_accuracy)
    log_tail = accuracy.log_accuracy + _POLYNOMIAL_MARGIN + surprisal
    gaussian_frequency = math.sqrt(2 * (accuracy.log_accuracy + _POLYNOMIAL_MARGIN))
    strips = math.pi / gaps.clip(math.pi / gaussian_frequency)
    frequencies = (pair_accuracy / strips + strips / 2).max(axis=0).clip(gaussian_frequency)
    steps, radii = 2 * math.pi / frequencies, np.sqrt(2 * log_tail * (1 + variances.max(axis=0)))
    midpoints = ((centres[first] + centres[second]) / 2)[pair_accuracy[:, 0] > 0]
    points = np.vstack([0 * amplitudes, centres, midpoints])  # psi also integrates the noise alone
    intervals = [
        _merge_intervals(coordinates / step, radius / step) if amplitude else [range(1)]
        for coordinates, step, radius, amplitude in zip(points.T, steps, radii, amplitudes, strict=True)
    ]
    node_count = math.prod(sum(x.stop - x.start for x in axis) for axis in intervals)
    is_representable = least_decay < _MAX_DECAY_EXPONENT and np.abs(points).max() < _MAX_AMPLITUDE
    if node_count * len(centres) > MAX_LATTICE_WORK or not is_representable:
        raise PrecisionError(
            f"an effective snr of {amplitudes.max() ** 2:.3g} is too large for the quadrature of a "
            f"prior on rows with {len(centres)} components in {len(amplitudes)} dimensions; "
            "request fewer digits or a lower snr"
        )
    axes = [
        step * np.concatenate([np.arange(x.start, x.stop) for x in axis])
        for axis, step in zip(intervals, steps, strict=True)
    ]
    return _Lattice(axes, steps, -log_tail - least_decay - float(np.log1p(variances).sum(axis=1).max()))


def _merge_intervals(centres: Array, radius: float) -> list[range]:
    """Return disjoint ranges that hold the integers within `radius` of any of `centres`."""
    ordered = np.sort(centres)
    groups = np.split(ordered, 1 + np.flatnonzero(np.diff(ordered) > 2 * radius + 3))
    return [range(math.floor(group[0] - radius), math.ceil(group[-1] + radius) + 1) for group in groups]


def _iterate_blocks(axes: list[Array], block_size: int) -> Iterator[Array]:
    """Yield the product of `axes` in arrays of shape (dimension, at most `block_size`)."""
    shape = tuple(map(len, axes))
    node_count = math.prod(shape)
    for start in range(0, node_count, block_size):
        indices = np.unravel_index(np.arange(start, min(start + block_size, node_count)), shape)
        yield np.array([axis[index] for axis, index in zip(axes, indices, strict=True)])


def refine_until_agreement[T](
    compute: Callable[[float, float], tuple[T, Mapping[str, Real]]], digits: int, description: str
) -> T:
    """Call `compute(log_accuracy, perturbation)` on finer lattices until two results agree to `digits`.

    `compute` returns a result, and the numbers or matrices in it by name. It multiplies its input by
    `perturbation`, so that the comparison also detects sensitivity to the rounding of that input.
    """
    if digits > MAX_LATTICE_DIGITS:
        raise PrecisionError(
            f"{description} has at most {MAX_LATTICE_DIGITS} digits for a general prior on rows, not {digits}"
        )
    tolerance, previous = 0.5 * 10.0**-digits, None
    for level, log_accuracy in enumerate(
        np.arange(digits * LOG_10 + 3, MAX_LOG_ACCURACY, _LOG_ACCURACY_STEP)
    ):
        try:
            with np.errstate(over="raise", invalid="raise", divide="raise"):
                result, values = compute(float(log_accuracy), 1 + (-1) ** level * 2 * math.ulp(1))
        except (np.linalg.LinAlgError, FloatingPointError, OverflowError) as error:
            raise PrecisionError(f"could not compute {description} in float64: {error}") from error
        if (
            previous is not None
            and previous.keys() == values.keys()
            and all(
                np.max(np.abs(x - previous[name])) <= tolerance * np.max(np.abs(x))
                for name, x in values.items()
            )
        ):
            return result
        previous = values
    raise PrecisionError(f"could not reach {digits} digits of {description} in float64; request fewer digits")
