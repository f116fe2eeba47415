"""PCA and AMP on seeded samples of size n.

These have a standard error, so they are valid only in limit statements.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from sympy import Expr

from derive.errors import InputError
from derive.expressions.computed import Routine
from derive.formulas import symbols
from derive.priors import Prior, gaussian
lazy from derive import simulation
lazy from derive.simulation.discretized_prior import Vector

DEFAULT_RUNS = 16
SIZES_PER_LIMIT = 3  # the number of values of n at which one limit statement is evaluated
MEASURES = ("overlap", "squared_overlap", "cosine", "norm", "mse")


@dataclass(frozen=True)
class SimulatedModel:
    """The mean over `runs` samples of a model. With two signals, `side` 0 is U and 1 is V.

    For an estimate a of X, `measure` is the "overlap" |a.X|/n, the "squared_overlap", the "cosine" in
    absolute value, the "norm" |a|/sqrt(n), or the "mse" |X X^T - a a^T|^2/n^2.
    """

    arguments: tuple[Expr, ...]  # the priors, lambda, alpha if there are two priors, and n
    runs: int

    @property
    def top_value(self) -> Expr:
        """The top eigenvalue or singular value of Y/sqrt(n)."""
        return self._build_quantity("top_value", r"\sigma_{1}", "top", "", 0)

    def top_vector(self, measure: str, side: int = 0) -> Expr:
        """Return `measure` for the top eigenvector or singular vector, scaled to a squared norm equal to its
        length.
        """
        return self._build_measure("top_vector", r"\varphi_{1}", measure, side)

    def pca(self, measure: str, side: int = 0) -> Expr:
        """Return `measure` for the top vector, scaled for the minimum error."""
        return self._build_measure("PCA", r"\mathrm{PCA}", measure, side)

    def amp(self, measure: str, step: Expr, side: int = 0) -> Expr:
        """Return `measure` for AMP's estimate f_t(x^t) at t = `step`, from the spectral start; its overlap
        tends to q_{t+1}.
        """
        return self._build_measure("AMP", r"\mathrm{AMP}", measure, side, step)

    def _build_measure(self, method: str, tex: str, measure: str, side: int, *step: Expr) -> Expr:
        if measure not in MEASURES or side not in range(len(self.arguments) // 2):
            raise InputError(
                f"measure must be one of {', '.join(MEASURES)}, and side must be the index of a signal"
            )
        name = f"{measure}_{method}" + "_v" * side
        tex = rf"\mathrm{{{measure.replace('_', '~')}}}^{{{tex}}}" + "_v" * side
        return self._build_quantity(name, tex, method, measure, side, *step)

    def _build_quantity(self, name: str, tex: str, method: str, measure: str, side: int, *step: Expr) -> Expr:
        routine = Routine(_measure_runs, name, tex, (method, measure, side, self.runs), is_random=True)
        return routine(*self.arguments, *step)


def wigner(
    prior: Prior = symbols.P_0, lam: Expr = symbols.lam, n: Expr = symbols.n, runs: int = DEFAULT_RUNS
) -> SimulatedModel:
    """Return the measurements on the spiked Wigner model."""
    return SimulatedModel((prior, lam, n), runs)


def wishart(
    prior_u: Prior = symbols.P_U,
    prior_v: Prior = symbols.P_V,
    lam: Expr = symbols.lam,
    alpha: Expr = symbols.alpha,
    n: Expr = symbols.n,
    runs: int = DEFAULT_RUNS,
) -> SimulatedModel:
    """Return the measurements on the spiked Wishart model."""
    return SimulatedModel((prior_u, prior_v, lam, alpha, n), runs)


def covariance(
    prior: Prior = symbols.P_U,
    lam: Expr = symbols.lam,
    alpha: Expr = symbols.alpha,
    n: Expr = symbols.n,
    runs: int = DEFAULT_RUNS,
) -> SimulatedModel:
    """Return the measurements on the spiked covariance model."""
    return wishart(prior, gaussian, lam, alpha, n, runs)


@lru_cache(maxsize=SIZES_PER_LIMIT)
def draw_samples(runs: int, *arguments: Expr) -> tuple[simulation.Sample, ...]:
    """Draw `runs` independent seeded samples. They are cached, with their leading vectors."""

    *model, n = arguments
    draw: Callable[..., simulation.Sample] = (
        simulation.sample_wigner if len(model) == 2 else simulation.sample_wishart
    )
    return tuple(draw(*model, int(n), int(n) * runs + run) for run in range(runs))


def measure_estimate(measure: str, signal: Vector, estimate: Vector) -> float:
    """Return `measure`, one of MEASURES, for `estimate` as an estimate of `signal`."""
    overlap, norm = abs(estimate @ signal) / len(signal), (estimate @ estimate / len(signal)) ** 0.5
    values = {
        "overlap": overlap,
        "squared_overlap": overlap**2,
        "cosine": overlap and overlap / norm / (signal @ signal / len(signal)) ** 0.5,
        "norm": norm,
        "mse": simulation.compute_tensor_error([signal, signal], [estimate, estimate]),
    }
    return float(values[measure])


def _measure_runs(method: str, measure: str, side: int, runs: int, *arguments: Expr) -> list[float]:
    """Return `measure` for `method` on each run. For AMP, the last of `arguments` is the step."""

    def compute_estimate(sample: simulation.Sample) -> Vector:
        if method == "AMP":
            index = int(arguments[-1]) * len(sample.signals) + side
            return next(islice(simulation.amp(sample, simulation.spectral_start(sample)), index, None))
        vector = sample.leading_eigenpair.vectors[side]
        return (
            simulation.estimate_with_pca(sample)[side] if method == "PCA" else math.sqrt(len(vector)) * vector
        )

    samples = draw_samples(runs, *arguments[: -1 if method == "AMP" else None])
    if method == "top":
        return [sample.leading_eigenpair.value for sample in samples]
    return [measure_estimate(measure, sample.signals[side], compute_estimate(sample)) for sample in samples]
