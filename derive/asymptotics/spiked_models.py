"""The spiked models in the limit of large size."""

import dataclasses
from functools import cached_property, lru_cache, partial
from itertools import islice

import numpy as np
import sympy

from derive.asymptotics.estimation_errors import predict_wigner_pca, predict_wishart_pca
from derive.asymptotics.solutions import SWEEP_DIGITS, Solution
from derive.asymptotics.solver import Solver
from derive.asymptotics.state_evolution import iterate_wigner, iterate_wishart
from derive.asymptotics.thresholds import Thresholds
from derive.asymptotics.wigner_equations import WignerEquations
from derive.asymptotics.wishart_equations import WishartEquations
from derive.errors import InputError
from derive.flint_precision import synchronized
from derive.priors import Prior, RowPrior, gaussian, iid
from derive.scalar_channel.balls import Array
from derive.scalar_channel.input_distribution import InputDistribution
from derive.scalar_channel.input_factory import create_input_distribution
from derive.scalar_channel.input_validation import (
    ExactInput,
    SweepInput,
    is_sweep,
    validate_digits,
    validate_integer,
    validate_nonnegative,
    validate_nonnegative_array,
)
from derive.scalar_channel.mixture_input import subtract_log1p
lazy from derive.asymptotics.row_model import RowModel

MAX_TENSOR_ORDER = 50
MAX_STEPS = 100_000
_SWEEP_FALLBACK_DIGITS = SWEEP_DIGITS + 3  # for the points of a sweep that float64 cannot solve
_SOLVER_CACHE_SIZE = 8


class SpikedWigner:
    """Y = sqrt(lambda/n) X X^T + Z (Theorem 3.1.1), or the spiked tensor of a higher `order`.

    With a prior on rows, X has k columns and overlaps are k by k matrices; `rows` is then not None.
    """

    def __init__(self, prior: Prior, order: int = 2) -> None:
        self.prior, self.order = prior, validate_integer(order, "order", 2, MAX_TENSOR_ORDER)
        if isinstance(prior, RowPrior) and self.order > 2:
            raise InputError(f"a tensor of order {self.order} needs a scalar prior, not {prior}")

    def __repr__(self) -> str:
        return f"SpikedWigner({self.prior}{f', order={self.order}' * (self.order > 2)})"

    def __reduce__(self) -> tuple[type[SpikedWigner], tuple[Prior, int]]:
        return SpikedWigner, (self.prior, self.order)

    def _build_equations(self, distribution: InputDistribution) -> WignerEquations:
        return WignerEquations(distribution, self.order)

    @cached_property
    def _input(self) -> InputDistribution:
        return create_input_distribution(self.prior)

    @cached_property
    def rows(self) -> RowModel | None:
        return RowModel(SpikedWigner, [self.prior]) if isinstance(self.prior, RowPrior) else None

    @cached_property
    def _solver(self) -> Solver:
        return Solver(self._build_equations(self._input))

    @synchronized
    def solve(self, lam: SweepInput, *, digits: int | None = None) -> Solution:
        """Return the limits at an exact `lam` to `digits` digits (default 15), or at an array in float64."""
        if self.rows:
            return self.rows.solver.solve([lam], digits)
        if is_sweep(lam):
            parameters = {"lambda": validate_nonnegative_array(lam, "lambda", digits)}
            return self._solver.sweep(lam, partial(self.solve, digits=_SWEEP_FALLBACK_DIGITS), parameters)
        exact_lam = validate_nonnegative(lam, "lambda")
        return self._solver.solve(exact_lam, validate_digits(digits), {"lambda": exact_lam})

    @synchronized
    def thresholds(self, *, digits: int | None = None) -> Thresholds:
        """Return every threshold in lambda, to `digits` digits (default 15)."""
        if self.rows:
            return self.rows.solver.thresholds([], digits)
        return self._solver.find_thresholds(validate_digits(digits))

    @synchronized
    def potential(self, lam: SweepInput, q: SweepInput) -> Array:
        """Evaluate the potential (3.1.3) in float64. `lam` and `q` broadcast."""
        if self.rows:
            return self.rows.evaluate_wigner_potential(_to_floats(lam, "lambda"), q)
        snr, overlap, order = _to_floats(lam, "lambda"), _to_floats(q, "q"), self.order
        penalty = snr * (order - 1) * overlap**order / (2 * order)
        return _evaluate_psi(self._input, snr * overlap ** (order - 1)) - penalty

    @synchronized
    def state_evolution(self, lam: ExactInput, steps: int, *, start: SweepInput | None = None) -> Array:
        """Return q_0, ..., q_steps of (3.2.2) in float64. q_0 is `start`, or PCA's overlap (0 for a
        tensor).
        """
        snr = _to_float(lam, "lambda")
        if self.rows:
            return self.rows.evolve_overlaps(snr, 1, 0, _validate_steps(steps), start)
        if start is None:
            start = (
                predict_wigner_pca(float(self._input.second_moment), snr).overlap if self.order == 2 else 0
            )
        q_start = _to_float(start, "start")
        iterates = iterate_wigner(self._input.evaluate_overlap, snr, q_start, self.order)
        return np.array([q_start, *(step.overlap for step in islice(iterates, _validate_steps(steps)))])


class SpikedWishart:
    """Y = sqrt(lambda/n) U V^T + Z, of shape n by alpha n (Theorems 4.1.1 and 4.1.2).

    With gamma > 0, sqrt(gamma/n) U U^T + Z' is observed too: the mixed model of Proposition 4.4.1.
    With priors on rows, U and V have k columns and overlaps are k by k matrices; `rows` is then not None.
    """

    def __init__(self, prior_u: Prior, prior_v: Prior) -> None:
        self.prior_u, self.prior_v = prior_u, prior_v
        self._get_solver = lru_cache(maxsize=_SOLVER_CACHE_SIZE)(self._create_solver)

    def __repr__(self) -> str:
        return f"SpikedWishart({self.prior_u}, {self.prior_v})"

    def __reduce__(self) -> tuple[type[SpikedWishart], tuple[Prior, Prior]]:
        return SpikedWishart, (self.prior_u, self.prior_v)

    @cached_property
    def _input(self) -> InputDistribution:
        return create_input_distribution(self.prior_u)

    @cached_property
    def rows(self) -> RowModel | None:
        priors = self.prior_u, self.prior_v
        return RowModel(SpikedWishart, priors) if any(isinstance(x, RowPrior) for x in priors) else None

    @cached_property
    def _input_v(self) -> InputDistribution:
        return create_input_distribution(self.prior_v)

    def _build_equations(
        self,
        distribution: InputDistribution,
        lam: ExactInput | None = None,
        alpha: ExactInput | None = None,
        gamma: ExactInput | None = None,
    ) -> WishartEquations:
        """Build the equations in the parameter that is None. `gamma` is 0 if `lam` or `alpha` is None too."""
        _require_varied_parameter(lam, alpha, gamma)
        if gamma is None and None in (lam, alpha):
            gamma = 0
        parameters = {"lambda": lam, "alpha": alpha, "gamma": gamma}
        fixed = {name: validate_nonnegative(x, name) for name, x in parameters.items() if x is not None}
        return WishartEquations(distribution, self._input_v, fixed)

    def _create_solver(
        self, lam: sympy.Expr | None, alpha: sympy.Expr | None, gamma: sympy.Expr | None
    ) -> Solver:
        return Solver(self._build_equations(self._input, lam, alpha, gamma))

    @synchronized
    def solve(
        self, lam: SweepInput, alpha: SweepInput, gamma: SweepInput = 0, *, digits: int | None = None
    ) -> Solution:
        """Return the limits to `digits` digits (default 15), or in float64 if one parameter is an array."""
        return self._solve({"lambda": lam, "alpha": alpha, "gamma": gamma}, digits)

    def _solve(self, parameters: dict[str, SweepInput], digits: int | None) -> Solution:
        swept_names = [name for name, value in parameters.items() if is_sweep(value)]
        if len(swept_names) > 1:
            raise InputError(f"only one parameter can be swept at a time, not {' and '.join(swept_names)}")
        if self.rows:
            return self.rows.solver.solve(list(parameters.values()), digits)
        fixed: dict[str, sympy.Expr] = {
            name: None if name in swept_names else validate_nonnegative(value, name)
            for name, value in parameters.items()
        }
        if not swept_names:  # the curve in gamma is explicit, and exists for every lambda and alpha
            solver = self._get_solver(fixed["lambda"], fixed["alpha"], None)
            return solver.solve(fixed["gamma"], validate_digits(digits), fixed)
        [name] = swept_names
        values = validate_nonnegative_array(parameters[name], name, digits)
        return self._get_solver(*fixed.values()).sweep(
            parameters[name],
            lambda value: self._solve(fixed | {name: value}, _SWEEP_FALLBACK_DIGITS),
            fixed | {name: values},
        )

    @synchronized
    def thresholds(
        self,
        lam: ExactInput | None = None,
        alpha: ExactInput | None = None,
        gamma: ExactInput | None = None,
        *,
        digits: int | None = None,
    ) -> Thresholds:
        """Return every threshold in whichever of `lam` and `alpha` is None, or in gamma if both are given."""
        if self.rows:
            _require_varied_parameter(lam, alpha, gamma)
            return self.rows.solver.thresholds([lam, alpha, gamma], digits)
        return Solver(self._build_equations(self._input, lam, alpha, gamma)).find_thresholds(
            validate_digits(digits)
        )

    @synchronized
    def potential(
        self, lam: SweepInput, alpha: SweepInput, q_u: SweepInput, q_v: SweepInput, gamma: SweepInput = 0
    ) -> Array:
        """Evaluate the potential (4.1.4) in float64. The arguments broadcast."""
        snr, ratio, snr_uu = _to_floats(lam, "lambda"), _to_floats(alpha, "alpha"), _to_floats(gamma, "gamma")
        if self.rows:
            return self.rows.evaluate_wishart_potential(snr, ratio, snr_uu, q_u, q_v)
        overlap_u, overlap_v = _to_floats(q_u, "q_u"), _to_floats(q_v, "q_v")
        psi_u = _evaluate_psi(self._input, snr * ratio * overlap_v + snr_uu * overlap_u)
        psi_v = _evaluate_psi(self._input_v, snr * overlap_u)
        return psi_u + ratio * psi_v - snr * ratio * overlap_u * overlap_v / 2 - snr_uu * overlap_u**2 / 4

    @synchronized
    def state_evolution(
        self,
        lam: ExactInput,
        alpha: ExactInput,
        steps: int,
        *,
        gamma: ExactInput = 0,
        start: SweepInput | None = None,
    ) -> tuple[Array, Array]:
        """Return q_u^t and q_v^t of (4.2.2) for t = 0, ..., `steps`, in float64.

        q_v^0 is `start`, by default the overlap of PCA. With `gamma` > 0, the effective snr of q_u^t includes
        gamma q_u^(t-1), and `start` may be the pair (q_u^-1, q_v^0).
        """
        snr, ratio, snr_uu = _to_float(lam, "lambda"), _to_float(alpha, "alpha"), _to_float(gamma, "gamma")
        if self.rows:
            overlaps = self.rows.evolve_overlaps(snr, ratio, snr_uu, 2 * _validate_steps(steps) + 1, start)
            return overlaps[1::2], overlaps[::2]
        if start is None:
            moment_u, moment_v = float(self._input.second_moment), float(self._input_v.second_moment)
            pca_u, pca_v = predict_wishart_pca(moment_u, moment_v, snr, ratio)
            start = max(pca_u.overlap, predict_wigner_pca(moment_u, snr_uu).overlap), pca_v.overlap
        start_pair: Array = start if is_sweep(start) else (0, start)
        q_u, q_v = (_to_float(value, "start") for value in start_pair)
        iterates = iterate_wishart(
            self._input.evaluate_overlap, self._input_v.evaluate_overlap, snr, ratio, q_v, snr_uu, q_u
        )
        overlaps = np.array(
            [q_v, *(step.overlap for step in islice(iterates, 2 * _validate_steps(steps) + 1))]
        )
        return overlaps[1::2], overlaps[::2]


class SpikedCovariance:
    """alpha n samples of N(0, I + (lambda/n) U U^T) (Corollary 4.2.1): the Wishart model with V Gaussian.

    `mmse`, `amp_mse` and `pca_mse` are errors on the spike U U^T.
    """

    def __init__(self, prior: Prior) -> None:
        prior_v = iid(gaussian, prior.dimension) if isinstance(prior, RowPrior) else gaussian
        self.prior, self.wishart = prior, SpikedWishart(prior, prior_v)

    def __repr__(self) -> str:
        return f"SpikedCovariance({self.prior})"

    def _build_equations(
        self, distribution: InputDistribution, lam: ExactInput | None = None, alpha: ExactInput | None = None
    ) -> WishartEquations:
        _reject_two_parameters(lam, alpha)
        return self.wishart._build_equations(distribution, lam, alpha)

    @property
    def rows(self) -> RowModel | None:
        return self.wishart.rows

    @property
    def _input(self) -> InputDistribution:
        return self.wishart._input

    def solve(self, lam: SweepInput, alpha: SweepInput, *, digits: int | None = None) -> Solution:
        """Return the limits, as `SpikedWishart.solve` does. The corollary's q* is `q_v`."""
        solution = self.wishart.solve(lam, alpha, digits=digits)
        return dataclasses.replace(
            solution,
            mmse=solution.mmse_u,
            amp_mse=solution.amp_mse_u,
            pca_mse=solution.pca_mse_u,
            parameters=frozendict({name: solution.parameters[name] for name in ("lambda", "alpha")}),
        )

    @synchronized
    def thresholds(
        self, lam: ExactInput | None = None, alpha: ExactInput | None = None, *, digits: int | None = None
    ) -> Thresholds:
        """Return every threshold in whichever of `lam` and `alpha` is None."""
        _reject_two_parameters(lam, alpha)
        return self.wishart.thresholds(lam, alpha, digits=digits)

    @synchronized
    def potential(self, lam: SweepInput, alpha: SweepInput, q: SweepInput) -> Array:
        """Evaluate in float64 the function that Corollary 4.2.1 maximises over `q` in [0, 1). Broadcasts."""
        snr, ratio = _to_floats(lam, "lambda"), _to_floats(alpha, "alpha")
        if self.rows:
            return self.rows.evaluate_covariance_potential(snr, ratio, q)
        overlap = _to_floats(q, "q")
        if (overlap >= 1).any():
            raise InputError(f"q must be below 1, not {overlap.max()}")
        return _evaluate_psi(self._input, snr * ratio * overlap) - ratio * subtract_log1p(-overlap) / 2

    def state_evolution(
        self, lam: ExactInput, alpha: ExactInput, steps: int, *, start: ExactInput | None = None
    ) -> tuple[Array, Array]:
        """Return q_u^t and q_v^t, as `SpikedWishart.state_evolution` does."""
        return self.wishart.state_evolution(lam, alpha, steps, start=start)


SpikedModel = SpikedWigner | SpikedWishart | SpikedCovariance


def _require_varied_parameter(
    lam: ExactInput | None, alpha: ExactInput | None, gamma: ExactInput | None
) -> None:
    if lam is None and alpha is None:
        raise InputError("give lambda or alpha: the thresholds are in the other one")
    if None not in (lam, alpha, gamma):
        raise InputError("leave out one of lambda, alpha and gamma: the thresholds are in that one")


def _reject_two_parameters(lam: ExactInput | None, alpha: ExactInput | None) -> None:
    if lam is not None and alpha is not None:
        raise InputError("leave out one of lambda and alpha: the thresholds are in that one")


def _evaluate_psi(distribution: InputDistribution, snr: Array) -> Array:
    return np.reshape(distribution.evaluate_floats(np.ravel(snr)).psi, np.shape(snr))


def _to_float(value: ExactInput, name: str) -> float:
    return float(validate_nonnegative(value, name))


def _to_floats(value: SweepInput, name: str) -> Array:
    return validate_nonnegative_array(value, name) if is_sweep(value) else np.array(_to_float(value, name))


def _validate_steps(steps: int) -> int:
    return validate_integer(steps, "steps", 0, MAX_STEPS)
