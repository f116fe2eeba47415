"""Free energies, errors and overlaps at sizes too large to enumerate, by Gibbs sampling.

They are random, so they are valid only in limit statements. Each is a mean over `runs` independent runs.
The Wishart model has m = alpha n columns. It takes the further snrs `gamma`, of U U^T as in (4.4.1), and
`side_u` and `side_v`, of scalar channels on U and V.
"""

import math
from functools import lru_cache

from sympy import Expr

from derive.errors import InputError
from derive.expressions.computed import Routine
from derive.formulas import symbols
from derive.formulas.symbols import ExprLike
from derive.priors import Prior
lazy from derive.scalar_channel.input_validation import validate_integer, validate_nonnegative
lazy from derive.simulation import free_energy
lazy from derive.simulation.discretized_prior import Vector
lazy from derive.simulation.gibbs import PlantedModel
lazy from derive.simulation.samples import MAX_SIDE_LENGTH, validate_shape

DEFAULT_RUNS = 16
_CACHED_MODEL_COUNT = 64  # about a megabyte each
_SIDES = frozendict(uv=(0, -1), u=(0, 0), v=(-1, -1))  # the signal in each factor of a matrix

type _Arguments = dict[str, Prior | ExprLike]


def wigner_free_energy(
    prior: Prior = symbols.P_0,
    lam: ExprLike = symbols.lam,
    n: Expr = symbols.n,
    runs: int = DEFAULT_RUNS,
    *,
    epsilon: ExprLike = 0,
) -> Expr:
    """Return F_n of Chapter 3, with each entry of the signal revealed with probability `epsilon`."""
    return _build_quantity("F_n", "F_{n}", "free_energy", runs, _name_wigner(prior, lam, n, epsilon))


def wigner_mmse(
    prior: Prior = symbols.P_0, lam: ExprLike = symbols.lam, n: Expr = symbols.n, runs: int = DEFAULT_RUNS
) -> Expr:
    """Return MMSE_n of Chapter 3."""
    return _build_quantity("MMSE_n", r"\mathrm{MMSE}_{n}", "u", runs, _name_wigner(prior, lam, n, 0))


def wigner_overlap(
    power: int = 1,
    prior: Prior = symbols.P_0,
    lam: ExprLike = symbols.lam,
    n: Expr = symbols.n,
    runs: int = DEFAULT_RUNS,
    *,
    epsilon: ExprLike = 0,
) -> Expr:
    """Return E<(x.X)^`power`>."""
    return _build_overlap({"x": power}, runs, _name_wigner(prior, lam, n, epsilon))


def wishart_free_energy(
    prior_u: Prior = symbols.P_U,
    prior_v: Prior = symbols.P_V,
    lam: ExprLike = symbols.lam,
    alpha: ExprLike = symbols.alpha,
    n: Expr = symbols.n,
    runs: int = DEFAULT_RUNS,
    **snrs: ExprLike,
) -> Expr:
    """Return F_n of Chapter 4."""
    arguments = _name_wishart(prior_u, prior_v, lam, alpha, n, snrs)
    return _build_quantity("F_n", "F_{n}", "free_energy", runs, arguments)


def wishart_mmse(
    of: str = "uv",
    prior_u: Prior = symbols.P_U,
    prior_v: Prior = symbols.P_V,
    lam: ExprLike = symbols.lam,
    alpha: ExprLike = symbols.alpha,
    n: Expr = symbols.n,
    runs: int = DEFAULT_RUNS,
    **snrs: ExprLike,
) -> Expr:
    """Return MMSE_n of Chapter 4: on U V^T, U U^T or V V^T if `of` is "uv", "u" or "v"."""
    if of not in _SIDES:
        raise InputError(f"`of` must be one of {', '.join(_SIDES)}, not {of!r}")
    suffix, superscript = ("", "") if of == "uv" else (f"_{of}", f"^{{({of})}}")
    arguments = _name_wishart(prior_u, prior_v, lam, alpha, n, snrs)
    return _build_quantity(f"MMSE_n{suffix}", r"\mathrm{MMSE}_{n}" + superscript, of, runs, arguments)


def wishart_overlap(
    power_u: int = 1,
    power_v: int = 0,
    prior_u: Prior = symbols.P_U,
    prior_v: Prior = symbols.P_V,
    lam: ExprLike = symbols.lam,
    alpha: ExprLike = symbols.alpha,
    n: Expr = symbols.n,
    runs: int = DEFAULT_RUNS,
    **snrs: ExprLike,
) -> Expr:
    """Return E<(u.U)^`power_u` (v.V)^`power_v`>."""
    arguments = _name_wishart(prior_u, prior_v, lam, alpha, n, snrs)
    return _build_overlap({"u": power_u, "v": power_v}, runs, arguments)


def _name_wigner(prior: Prior, lam: ExprLike, n: Expr, epsilon: ExprLike) -> _Arguments:
    return {"prior_u": prior, "gamma": lam, "n": n} | ({} if epsilon == 0 else {"epsilon": epsilon})


def _name_wishart(
    prior_u: Prior, prior_v: Prior, lam: ExprLike, alpha: ExprLike, n: Expr, snrs: dict[str, ExprLike]
) -> _Arguments:
    if unknown := snrs.keys() - {"gamma", "side_u", "side_v"}:
        raise InputError(f"the further snrs are gamma, side_u and side_v, not {', '.join(sorted(unknown))}")
    return {"prior_u": prior_u, "prior_v": prior_v, "lam": lam, "alpha": alpha, "n": n} | snrs


def _build_overlap(powers: dict[str, int], runs: int, arguments: _Arguments) -> Expr:
    if not all(isinstance(power, int) and power >= 0 for power in powers.values()):
        raise InputError(f"the power of an overlap must be a non-negative integer, not {powers}")
    factors = [
        (letter, letter.upper(), f"^{power}" * (power > 1)) for letter, power in powers.items() if power
    ]
    name = " ".join(f"({draw}.{signal}){power}" for draw, signal, power in factors)
    tex = " ".join(rf"({draw} \cdot {signal}){power}" for draw, signal, power in factors)
    names = f"E<{name}>", rf"\mathbb{{E}}\langle {tex} \rangle"
    return _build_quantity(*names, tuple(powers.values()), runs, arguments)


def _build_quantity(
    name: str, tex: str, measure: str | tuple[int, ...], runs: int, arguments: _Arguments
) -> Expr:
    routine = Routine(_measure_runs, name, tex, (measure, runs, tuple(arguments)), is_random=True)
    return routine(*arguments.values())


def create_model(**arguments: Expr) -> PlantedModel:
    """Validate exact `arguments`, named as the fields of the model, with `alpha` in place of m."""
    prior_u, prior_v = arguments.pop("prior_u"), arguments.pop("prior_v", None)
    n, m = validate_integer(int(arguments.pop("n")), "n", 2, MAX_SIDE_LENGTH), 0
    if prior_v is not None:
        n, m = validate_shape(n, arguments.pop("alpha"))
    snrs = {name: float(validate_nonnegative(value, name)) for name, value in arguments.items()}
    if snrs.get("epsilon", 0) > 1:
        raise InputError(f"the probability epsilon must be at most 1, not {arguments['epsilon']}")
    return PlantedModel(prior_u, n, prior_v, m, has_diagonal=m > 0 and snrs.get("gamma", 0) > 0, **snrs)


@lru_cache(maxsize=_CACHED_MODEL_COUNT)
def _sample_posterior(model: PlantedModel, runs: int) -> free_energy.PosteriorSample:
    return free_energy.sample_posterior(model, runs, seed=model.n)


@lru_cache(maxsize=_CACHED_MODEL_COUNT)
def _sample_free_energy(model: PlantedModel, runs: int) -> Vector:
    return free_energy.sample_free_energy(model, runs, seed=model.n)


def _measure_runs(measure: str | tuple[int, ...], runs: int, names: tuple[str, ...], *values: Expr) -> Vector:
    """Return an estimate from each run. `measure` is "free_energy", a key of `_SIDES`, or overlap powers."""
    model = create_model(**dict(zip(names, values, strict=True)))
    if measure == "free_energy":
        return _sample_free_energy(model, runs)
    sample = _sample_posterior(model, runs)
    overlaps = sample.overlaps
    if isinstance(measure, tuple):
        return sample.estimate_mean(math.prod(map(pow, overlaps.planted, measure, strict=True)))
    error = free_energy.compute_matrix_error(overlaps, *_SIDES[measure])
    if model.prior_v is None:  # the Wigner MMSE excludes the diagonal
        error = (model.n * error - overlaps.diagonal_error[0] / 2) / (model.n - 1)
    return sample.estimate_mean(error)
