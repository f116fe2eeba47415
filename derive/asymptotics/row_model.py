"""The spiked models with priors on rows: the choice of a solver, state evolution and the potential."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from derive.asymptotics.row_pca import predict_row_pca
from derive.asymptotics.sector_model import ModelFactory, SectorModel, has_sectors
from derive.asymptotics.state_evolution import EvolutionStep, iterate_wigner, iterate_wishart
from derive.errors import InputError
from derive.priors import Prior, RowPrior
from derive.scalar_channel.balls import Array
from derive.scalar_channel.input_validation import SweepInput
from derive.scalar_channel.matrices import compute_inner_product, validate_matrices
from derive.scalar_channel.mixture_input import subtract_log1p
from derive.scalar_channel.row_input import RowInput
lazy from derive.asymptotics.matrix_model import MatrixModel

MAX_EVOLUTION_ENTRIES = 10**8  # steps times k^2


def create_row_inputs(priors: Sequence[Prior]) -> tuple[RowInput, ...]:
    """Return the channel inputs of `priors`, which must all be priors on rows of one length."""
    signals = tuple(RowInput(prior) for prior in priors if isinstance(prior, RowPrior))
    if len(signals) < len(priors):
        raise InputError(
            f"the priors {priors[0]} and {priors[-1]} must both be on rows; "
            "iid(PRIOR, k) has k independent entries"
        )
    if signals[0].dimension != signals[-1].dimension:
        raise InputError(
            f"U and V need rows of one length, but {priors[0]} has {signals[0].dimension} columns and "
            f"{priors[-1]} has {signals[-1].dimension}"
        )
    return signals


def iterate_rows(
    signals: Sequence[RowInput], lam: float, alpha: float, start: Array, gamma: float = 0, start_u: Array = 0
) -> Iterator[EvolutionStep]:
    """Yield the steps of state evolution from the overlap matrix `start` of the last signal."""
    get_overlap_u, *get_overlap_v = (
        lambda snr, signal=signal: signal.evaluate_floats(snr).overlap for signal in signals
    )
    if get_overlap_v:
        return iterate_wishart(get_overlap_u, get_overlap_v[0], lam, alpha, start, gamma, start_u)
    return iterate_wigner(get_overlap_u, lam, start)


class RowModel:
    """The model that `create_model` makes of scalar priors, with `priors` on rows instead."""

    def __init__(self, create_model: ModelFactory, priors: Sequence[Prior]) -> None:
        self._create_model, self.signals = create_model, create_row_inputs(priors)
        self.dimension, self.has_sectors = self.signals[0].dimension, has_sectors(self.signals)

    @cached_property
    def solver(self) -> SectorModel | MatrixModel:
        """The solver with scalar overlaps in ball arithmetic if symmetry allows, or else the general one."""
        return (
            SectorModel(self._create_model, self.signals) if self.has_sectors else MatrixModel(self.signals)
        )

    def evolve_overlaps(
        self, lam: float, alpha: float, gamma: float, step_count: int, start: SweepInput | None
    ) -> Array:
        """Return the last signal's overlap `start`, by default PCA's, and those of `step_count` steps."""
        if step_count * self.dimension**2 > MAX_EVOLUTION_ENTRIES:
            raise InputError(f"steps times k^2 exceeds the limit of {MAX_EVOLUTION_ENTRIES:,} entries")
        start_u = 0
        if start is None:
            components = predict_row_pca(self.signals, lam, alpha)
            start = components.get_accuracy(-1).overlap
            candidates = components, predict_row_pca(self.signals[:1], gamma)
            start_u = max((candidate.get_accuracy(0).overlap for candidate in candidates), key=np.trace)
        overlap = validate_matrices(start, "start", self.dimension)
        if overlap.ndim != 2:
            raise InputError(f"start must be one matrix, not an array of shape {overlap.shape}")
        steps = iterate_rows(self.signals, lam, alpha, overlap, gamma, start_u)
        return np.array([overlap, *(step.overlap for step in islice(steps, step_count))])

    def evaluate_wigner_potential(self, lam: Array, q: SweepInput) -> Array:
        """Return psi(lambda Q) - lambda |Q|^2/4."""

        def evaluate(snr: float, overlap: Array) -> float:
            return self._evaluate_psi(0, snr * overlap) - snr * compute_inner_product(overlap, overlap) / 4

        return self._broadcast(evaluate, [lam], {"q": q})

    def evaluate_wishart_potential(
        self, lam: Array, alpha: Array, gamma: Array, q_u: SweepInput, q_v: SweepInput
    ) -> Array:
        """Return the potential (4.1.4) with inner products of matrices."""

        def evaluate(snr: float, ratio: float, snr_uu: float, overlap_u: Array, overlap_v: Array) -> float:
            psi_u = self._evaluate_psi(0, snr * ratio * overlap_v + snr_uu * overlap_u)
            penalty = compute_inner_product(overlap_u, snr * ratio * overlap_v / 2 + snr_uu * overlap_u / 4)
            return psi_u + ratio * self._evaluate_psi(1, snr * overlap_u) - penalty

        return self._broadcast(evaluate, [lam, alpha, gamma], {"q_u": q_u, "q_v": q_v})

    def evaluate_covariance_potential(self, lam: Array, alpha: Array, q: SweepInput) -> Array:
        """Return psi(lambda alpha Q) + alpha (tr Q + log det(I - Q))/2."""

        def evaluate(snr: float, ratio: float, overlap: Array) -> float:
            eigenvalues = np.linalg.eigvalsh(overlap)
            if eigenvalues[-1] >= 1:
                raise InputError(f"the eigenvalues of q must be below 1, not {eigenvalues[-1]}")
            return (
                self._evaluate_psi(0, snr * ratio * overlap)
                - ratio * float(subtract_log1p(-eigenvalues).sum()) / 2
            )

        return self._broadcast(evaluate, [lam, alpha], {"q": q})

    def _evaluate_psi(self, signal_index: int, snr: Array) -> float:
        return self.signals[signal_index].evaluate_floats(snr).psi

    def _broadcast(
        self, function: Callable[..., float], numbers: list[Array], matrices: dict[str, SweepInput]
    ) -> Array:
        signature = ",".join(["()"] * len(numbers) + ["(k,k)"] * len(matrices)) + "->()"
        arrays = (validate_matrices(values, name, self.dimension) for name, values in matrices.items())
        return np.vectorize(function, [float], signature=signature)(*numbers, *arrays)
