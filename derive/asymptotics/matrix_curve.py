"""Pseudo-arclength continuation of the matrix fixed points, in the coordinates (log S, log t).

A little side information, S = G + epsilon I, rounds each bifurcation at the boundary of the positive
semi-definite cone, so that one smooth curve runs from t = 0 to infinity. The curve only supplies brackets and
initial values: results are computed without side information. It does not depend on the digits requested.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from derive.asymptotics.curve_scan import find_near_zero_minima
from derive.asymptotics.matrix_equations import MatrixEquations
from derive.errors import PrecisionError
from derive.scalar_channel.balls import Array
from derive.scalar_channel.matrices import apply_to_eigenvalues
from derive.scalar_channel.row_quadrature import QuadratureAccuracy

SIDE_INFORMATION = 1e-9  # epsilon, relative to the snr scale
_ROUNDING_ALLOWANCE = 1e-12  # times tr G: added to epsilon, so that it exceeds the rounding error of G
_BASE_LOG_ACCURACY = 10.0
_MAX_STEP = 0.6  # in arclength
_MIN_REFINED_STEP = 0.01  # where two turning points could lie between samples
_MIN_STEP = 1e-4
_MAX_SAMPLE_COUNT = 3000
_MAX_CORRECTIONS = 5
_CORRECTION_TOLERANCE = 3e-3
_MIN_TANGENT_COSINE = 0.95
_INITIAL_FRACTION = 0.03  # of the parameter scale
_FINAL_GAIN = 0.3
_RESOLVED_SNR = 3.0  # a direction in which snr times overlap is larger has no further transition


class CurveSample(NamedTuple):
    """A point of the curve."""

    arclength: float
    position: Array  # the coordinates of log S, then log t
    tangent: Array  # of unit length
    gain: float
    is_saturated: bool  # whether no transition can follow


def trace_curve(equations: MatrixEquations) -> list[CurveSample]:
    """Return samples from a t at which the fixed point is unique to one beyond the last transition."""
    samples, step = [_find_first_sample(equations)], _MAX_STEP
    max_step, refined_until = _MAX_STEP, 0.0
    while not samples[-1].is_saturated:
        last = samples[-1]
        if step < _MIN_STEP or len(samples) > _MAX_SAMPLE_COUNT:
            raise PrecisionError(
                f"the continuation of the matrix fixed points failed at {equations.varied} = "
                f"{math.exp(last.position[-1]):.6g}"
            )
        prediction = last.position + step * last.tangent
        if len(samples) > 1:
            curvature = (last.tangent - samples[-2].tangent) / (last.arclength - samples[-2].arclength)
            prediction += curvature * step**2 / 2
        margin = max(abs(last.tangent[-1]), math.sqrt(SIDE_INFORMATION))
        sample = _correct_position(
            equations, prediction, last.tangent, _BASE_LOG_ACCURACY - math.log(margin), step
        )
        if sample is None or sample.tangent @ last.tangent < _MIN_TANGENT_COSINE:
            step /= 2
            continue
        distance = float(np.linalg.norm(sample.position - last.position))
        samples.append(sample._replace(arclength=last.arclength + distance))
        if _may_skip_turning_points(samples[-3:]):
            if max_step < _MIN_REFINED_STEP:
                raise PrecisionError(
                    "the model is too close to a critical point to determine whether it has a jump"
                )
            max_step, refined_until = max_step / 3, samples[-1].arclength
            del samples[-2:]
        elif samples[-1].arclength > refined_until + _MAX_STEP:
            max_step = _MAX_STEP
        step = min(1.5 * step, max_step)
    return samples


def _may_skip_turning_points(samples: list[CurveSample]) -> bool:
    """Whether the slope of t has one sign at three `samples`, but may reach 0 between them."""
    arclength, slope = np.array([(sample.arclength, sample.tangent[-1]) for sample in samples]).T
    has_one_sign = len(samples) == 3 and (slope * slope[0] > 0).all()
    return bool(has_one_sign and len(find_near_zero_minima(0 * arclength, arclength, slope)))


def _find_first_sample(equations: MatrixEquations) -> CurveSample:
    t, accuracy = _INITIAL_FRACTION * equations.parameter_scale, QuadratureAccuracy(2 * _BASE_LOG_ACCURACY)
    snr = np.zeros((equations.dimension, equations.dimension))
    for _ in range(2 * equations.dimension + 2):
        snr = _add_side_information(equations, equations.evaluate_state(snr, t, accuracy).image)
    position = np.append(equations.to_coordinates(apply_to_eigenvalues(np.log, snr)), math.log(t))
    sample = _correct_position(equations, position, np.eye(len(position))[-1], accuracy.log_accuracy, 1.0)
    if sample is None:
        raise PrecisionError(
            f"the continuation of the matrix fixed points failed at {equations.varied} = {t:.6g}"
        )
    return sample


def _add_side_information(equations: MatrixEquations, image: Array) -> Array:
    matrix = equations.to_matrix(image)
    epsilon = SIDE_INFORMATION * equations.snr_scale + _ROUNDING_ALLOWANCE * np.trace(matrix)
    return matrix + epsilon * np.eye(equations.dimension)


def _correct_position(
    equations: MatrixEquations, position: Array, normal: Array, log_accuracy: float, max_correction: float
) -> CurveSample | None:
    """Run Newton's method in the hyperplane through `position` with `normal`; return None if it fails."""
    identity = np.eye(len(position) - 1)
    trace = equations.to_coordinates(np.eye(equations.dimension))
    for _ in range(_MAX_CORRECTIONS):
        snr, exp_derivative = _differentiate_function(
            equations, np.exp, np.exp, equations.to_matrix(position[:-1])
        )
        state = equations.evaluate_state(snr, math.exp(position[-1]), QuadratureAccuracy(log_accuracy))
        image = _add_side_information(equations, state.image)
        log_image, log_derivative = _differentiate_function(equations, np.log, np.reciprocal, image)
        log_derivative = log_derivative @ (identity + _ROUNDING_ALLOWANCE * np.outer(trace, trace))
        columns = log_derivative @ state.jacobian @ exp_derivative - identity, log_derivative @ state.drift
        system = np.vstack([np.column_stack(columns), normal])
        residual = np.append(position[:-1] - equations.to_coordinates(log_image), 0)
        correction, tangent = np.linalg.solve(
            system, np.column_stack([residual, np.eye(len(position))[-1]])
        ).T
        size = np.linalg.norm(correction)
        if not size < max_correction:
            return None
        position, tangent = position + correction, tangent / np.linalg.norm(tangent)
        if size < _CORRECTION_TOLERANCE:
            overlaps = [channel.overlap for channel in state.channels]
            is_saturated = state.gain < _FINAL_GAIN and _is_resolved(equations, state.t, overlaps)
            return CurveSample(0.0, position, tangent, state.gain, is_saturated)
    return None


def _differentiate_function(
    equations: MatrixEquations,
    function: Callable[[Array], Array],
    derivative: Callable[[Array], Array],
    matrix: Array,
) -> tuple[Array, Array]:
    """Return `function` of the symmetric `matrix`, and its derivative by the Daleckii-Krein formula."""
    values, vectors = np.linalg.eigh(matrix)
    images, gaps = function(values), np.subtract.outer(values, values)
    is_distinct = np.abs(gaps) > 1e-6 * np.abs(values)
    slopes = np.where(
        is_distinct, np.subtract.outer(images, images) / np.where(is_distinct, gaps, 1), derivative(values)
    )
    rotated_basis = equations.basis @ np.kron(vectors, vectors)
    return (vectors * images) @ vectors.T, (rotated_basis * slopes.ravel()) @ rotated_basis.T


def _is_resolved(equations: MatrixEquations, t: float, overlaps: list[Array]) -> bool:
    """Whether each signal whose snr grows with t is well estimated in every direction that is observed."""
    lam, alpha = equations.get_parameters(t)
    for index, signal in enumerate(equations.signals[: 1 if equations.varied == "alpha" else None]):
        snr, other = lam * (1 if index else alpha) * overlaps[-1 - index], equations.signals[-1 - index]
        observed = other.second_moment if equations.varied == "lambda" else snr
        couplings = np.abs(np.linalg.eigvals(observed @ signal.covariance))
        centred_overlap = overlaps[index] - np.outer(signal.mean, signal.mean)
        resolved_count = (np.abs(np.linalg.eigvals(snr @ centred_overlap)) > _RESOLVED_SNR).sum()
        observed_count = (couplings > 1e-12 * couplings.max()).sum()
        if resolved_count < observed_count and not signal.centred_mixture.is_separated(snr):
            return False
    return True
