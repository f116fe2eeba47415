"""AMP and PCA on samples, compared with their limits."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from derive.asymptotics import SpikedCovariance, SpikedModel, SpikedWigner, SpikedWishart
from derive.asymptotics.estimation_errors import EstimatorAccuracy, compute_product_error
from derive.asymptotics.row_pca import compute_row_product_error
from derive.asymptotics.state_evolution import EvolutionStep
from derive.errors import InputError
from derive.flint_precision import synchronized
from derive.scalar_channel.input_validation import ExactInput, validate_integer
from derive.simulation.algorithms import AmpRun, estimate_with_pca, predict_pca, run_matrix_amp
from derive.simulation.discretized_prior import Vector
from derive.simulation.measured_errors import compute_matrix_error, compute_overlap, compute_tensor_error
from derive.simulation.mixed_model import MixedSample, run_mixed_amp, sample_mixed
from derive.simulation.row_algorithms import estimate_rows_with_pca, run_row_amp
from derive.simulation.row_samples import RowSample, sample_rows
from derive.simulation.samples import (
    Sample,
    Seed,
    create_generator,
    sample_covariance,
    sample_wigner,
    sample_wishart,
)
from derive.simulation.tensor_model import TensorSample, run_tensor_amp, sample_tensor

MAX_ITERATIONS = 1000
MAX_RUNS = 10_000

type _Observation = Sample | RowSample | TensorSample
type AnySample = _Observation | MixedSample
type _Row = dict[str, float]  # the quantities of one estimator, by name


class MeasuredQuantity(NamedTuple):
    """A mean over the runs, its standard `error` (None for a single run), and its limit for large n."""

    measured: float
    error: float | None
    predicted: float


@dataclass(frozen=True)
class Simulation:
    """Each row has `overlap` and `mse`; with two signals `overlap_u`, `overlap_v`, `mse`, `mse_u`, `mse_v`.

    An overlap is |<estimate, signal>| divided by the length. `mse` is the error on X X^T, the tensor or U
    V^T, and `mse_u` that on U U^T. The row of PCA also has the top `eigenvalue` or `singular_value` of
    Y/sqrt(n). With k columns, an overlap is the trace of the overlap matrix at the best rotation.
    """

    pca: Mapping[str, MeasuredQuantity] | None  # None for a tensor
    amp: tuple[Mapping[str, MeasuredQuantity], ...]  # for t = 0, 1, ...
    start: str


def sampler(
    model: object, n: int, snr: ExactInput, alpha: ExactInput = None, gamma: ExactInput = 0
) -> Callable[[Seed], AnySample]:
    """Return a function from a seed to a sample of a `SpikedWigner`, `SpikedWishart` or
    `SpikedCovariance`.
    """
    if gamma != 0 and not isinstance(model, SpikedWishart):
        raise InputError(f"{model} has no gamma")
    if isinstance(model, SpikedModel) and model.rows:
        if gamma != 0:
            raise InputError("the mixed model can be simulated for scalar priors only: leave out gamma")
        return partial(sample_rows, [rows.prior for rows in model.rows.signals], snr, alpha, n)
    match model:
        case SpikedWigner(order=2):
            return partial(sample_wigner, model.prior, snr, n)
        case SpikedWigner():
            return partial(sample_tensor, model.prior, model.order, snr, n)
        case SpikedWishart() if gamma == 0:
            return partial(sample_wishart, model.prior_u, model.prior_v, snr, alpha, n)
        case SpikedWishart():
            return partial(sample_mixed, model.prior_u, model.prior_v, snr, alpha, gamma, n)
        case SpikedCovariance():
            return partial(sample_covariance, model.prior, snr, alpha, n)
    raise InputError("only the wigner, wishart and covariance models can be simulated")


def simulate(
    draw: Callable[[np.random.Generator], AnySample], *, iterations: int = 20, runs: int = 1, seed: Seed = 0
) -> Simulation:
    """Run PCA, and AMP from t = 0 to `iterations`, on `runs` samples from `draw`."""
    round_count = validate_integer(iterations, "the number of iterations", 0, MAX_ITERATIONS) + 1
    rng, measured_runs = create_generator(seed), []
    for run_index in range(validate_integer(runs, "the number of runs", 1, MAX_RUNS)):
        sample, amp_run = _start_amp(draw(rng))
        if run_index == 0:
            start_kind, predicted_rows = (
                amp_run.start_kind,
                _predict_rows(sample, amp_run.evolution, round_count),
            )
        measured_runs.append(_measure_rows(sample, amp_run.estimates, round_count))
        del sample, amp_run  # frees the matrix before the next one is drawn
    rows = [
        frozendict(
            {
                name: _summarize_runs([run[index][name] for run in measured_runs], limit)
                for name, limit in limits.items()
            }
        )
        for index, limits in enumerate(predicted_rows)
    ]
    return Simulation(rows[0] if len(rows) > round_count else None, tuple(rows[-round_count:]), start_kind)


def _start_amp(sample: AnySample) -> tuple[_Observation, AmpRun]:
    """Return the observation that holds all the signals, and the run of AMP."""
    if isinstance(sample, MixedSample):
        return sample.wishart, run_mixed_amp(sample)
    if isinstance(sample, RowSample):
        return sample, run_row_amp(sample)
    return sample, run_tensor_amp(sample) if isinstance(sample, TensorSample) else run_matrix_amp(sample)


def _build_row(
    sample: _Observation, overlaps: Sequence[float], compute_error: Callable[[list[int]], float]
) -> _Row:
    """Name the `overlaps` and the errors. `compute_error` takes the index of the signal in each factor."""
    if len(overlaps) == 1:
        order = sample.order if isinstance(sample, TensorSample) else 2
        return {"overlap": overlaps[0], "mse": compute_error([0] * order)}
    errors = {"mse": compute_error([0, 1]), "mse_u": compute_error([0, 0]), "mse_v": compute_error([1, 1])}
    return {"overlap_u": overlaps[0], "overlap_v": overlaps[1], **errors}


def _measure_rows(sample: _Observation, amp_estimates: Iterator[Vector], round_count: int) -> list[_Row]:
    """Measure PCA, if `sample` is a matrix, and then `round_count` rounds of AMP."""
    signals: Sequence[Vector] = sample.signals

    def measure_row(estimates: Sequence[Vector]) -> _Row:
        compute_error = compute_matrix_error if isinstance(sample, RowSample) else compute_tensor_error
        return _build_row(
            sample,
            list(map(compute_overlap, signals, estimates, strict=True)),
            lambda sides: compute_error([signals[k] for k in sides], [estimates[k] for k in sides]),
        )

    rows = []
    if isinstance(sample, Sample):
        rows.append(
            measure_row(estimate_with_pca(sample))
            | {_get_top_value_name(sample): sample.leading_eigenpair.value}
        )
    elif isinstance(sample, RowSample):
        rows.append(
            measure_row(estimate_rows_with_pca(sample))
            | {_get_top_value_name(sample): sample.leading_subspace.value}
        )
    return rows + [measure_row(list(islice(amp_estimates, len(signals)))) for _ in range(round_count)]


@synchronized
def _predict_rows(sample: _Observation, evolution: Iterator[EvolutionStep], round_count: int) -> list[_Row]:
    """Return the limits of `_measure_rows`. The errors come from the MMSE, since E[X^2] - q would cancel."""
    if isinstance(sample, RowSample):
        return _predict_rank_k_rows(sample, evolution, round_count)

    def predict_row(accuracies: Sequence[EstimatorAccuracy]) -> _Row:
        overlaps = [float(accuracy.overlap) for accuracy in accuracies]
        return _build_row(
            sample, overlaps, lambda sides: float(compute_product_error(*(accuracies[k] for k in sides)))
        )

    signal_count = len(sample.signals)
    steps = np.array(list(islice(evolution, round_count * signal_count)), float)
    columns = []
    for side, distribution in enumerate(sample.distributions):
        snr, overlap = steps[side::signal_count].T
        columns.append(
            map(EstimatorAccuracy, overlap, distribution.channel_input.evaluate_floats(snr).mmse, strict=True)
        )
    rows = []
    if isinstance(sample, Sample):
        rows.append(
            predict_row(predict_pca(sample)) | {_get_top_value_name(sample): _predict_top_value(sample)}
        )
    return rows + [predict_row(accuracies) for accuracies in zip(*columns, strict=True)]


def _predict_rank_k_rows(
    sample: RowSample, evolution: Iterator[EvolutionStep], round_count: int
) -> list[_Row]:
    def predict_row(accuracies: Sequence[EstimatorAccuracy]) -> _Row:
        overlaps = [float(np.trace(accuracy.overlap)) for accuracy in accuracies]
        return _build_row(
            sample, overlaps, lambda sides: compute_row_product_error(*(accuracies[k] for k in sides))
        )

    pca_row = predict_row([sample.components.get_accuracy(side) for side in range(len(sample.signals))])
    rows = [pca_row | {_get_top_value_name(sample): _predict_top_value(sample)}]
    for _ in range(round_count):
        steps = zip(sample.denoisers, evolution, strict=False)
        rows.append(
            predict_row(
                [
                    EstimatorAccuracy(step.overlap, denoiser.rows.evaluate_floats(step.snr).mmse)
                    for denoiser, step in steps
                ]
            )
        )
    return rows


def _get_top_value_name(sample: Sample | RowSample) -> str:
    return "eigenvalue" if len(sample.signals) == 1 else "singular_value"


def _predict_top_value(sample: Sample | RowSample) -> float:
    """Return the limit of the top singular value, which for alpha = 1 is also the Wigner eigenvalue."""
    snr = max(sample.normalized_snr, 1 / math.sqrt(sample.alpha))  # below the threshold: the edge of the bulk
    return math.sqrt((1 + snr) * (1 + sample.alpha * snr) / snr)


def _summarize_runs(values: list[float], limit: float) -> MeasuredQuantity:
    standard_error = float(np.std(values, ddof=1)) / math.sqrt(len(values)) if len(values) > 1 else None
    return MeasuredQuantity(float(np.mean(values)), standard_error, limit)
