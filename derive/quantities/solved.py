"""The replica-symmetric solution of each model, its thresholds and its state evolution, to any precision."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice
from operator import attrgetter

import sympy
from sympy import Expr

from derive.errors import InputError
from derive.exact import to_exact
from derive.expressions.computed import Routine
from derive.formulas import symbols
from derive.priors import Prior
lazy from derive import asymptotics
lazy from derive.asymptotics.state_evolution import EvolutionStep, iterate_wigner, iterate_wishart
lazy from derive.scalar_channel import ScalarChannel

_MAX_STEPS = 10_000
_STEP_GUARD_DIGITS = 5
# The plain-text name and the LaTeX name of each attribute of a `Solution`.
_FIELDS = {
    "free_energy": ("F_limit", r"F_{\infty}"),
    "mutual_information": ("I_limit", r"I_{\infty}"),
    **{f"q{s}": (f"q{s}_star", f"q{s}^{{*}}") for s in ("", "_u", "_v")},
    **{f"amp.q{s}": (f"q{s}_amp", rf"q{s}^{{\mathrm{{AMP}}}}") for s in ("", "_u", "_v")},
    **{
        f"{field}{s}": (f"{name}{s}", tex + s)
        for s in ("", "_u", "_v")
        for field, name, tex in [
            ("mmse", "MMSE", r"\mathrm{MMSE}"),
            ("amp_mse", "MSE_AMP", r"\mathrm{MSE}^{\mathrm{AMP}}"),
            ("pca_mse", "MSE_PCA", r"\mathrm{MSE}^{\mathrm{PCA}}"),
        ]
    },
}
_THRESHOLDS = ("information", "instability", "dynamic", "jump", "algorithmic")


@dataclass(frozen=True)
class SolvedModel:
    """A model of `derive.asymptotics` at symbolic parameters. It has the fields of a `Solution`."""

    model: str
    priors: tuple[Prior, ...]
    parameters: Mapping[str, Expr]

    def __getattr__(self, field: str) -> Expr:
        path = field.replace("amp_q", "amp.q")
        if path not in _FIELDS:
            raise AttributeError(f"a solution has no field {field!r}")
        return self._build_quantity(_evaluate_field, *_FIELDS[path], path)

    def threshold(self, kind: str, varied: str = "lam") -> Expr:
        """Return the least threshold of `kind` in the parameter `varied`: "lam", "alpha" or "gamma"."""
        if kind not in _THRESHOLDS or varied not in self.parameters:
            raise InputError(f"kind must be one of {_THRESHOLDS}, and varied one of {tuple(self.parameters)}")
        fixed = {name: value for name, value in self.parameters.items() if name != varied}
        letter = "lambda" if varied == "lam" else varied
        names = f"{letter}_{kind}", rf"\{letter}_{{\mathrm{{{kind}}}}}"
        return SolvedModel(self.model, self.priors, fixed)._build_quantity(_evaluate_threshold, *names, kind)

    def count(self, what: str) -> Expr:
        """Return the number of "maximisers", of "fixed_points", or of "stable" or "unstable" fixed points."""
        if what not in ("maximisers", "fixed_points", "stable", "unstable"):
            raise InputError(f"only maximisers and fixed points can be counted, not {what!r}")
        return self._build_quantity(
            _count_points, f"number_{what}", rf"\#\mathrm{{{what.replace('_', '~')}}}", what
        )

    def _build_quantity(self, function: Callable[..., object], name: str, tex: str, detail: str) -> Expr:
        settings = detail, self.model, tuple(self.parameters)
        routine = Routine(function, name, tex, settings, is_nonnegative=True)
        return routine(*self.priors, *self.parameters.values())


def wigner(prior: Prior = symbols.P_0, lam: Expr = symbols.lam) -> SolvedModel:
    """Return the solution of the spiked Wigner model."""
    return SolvedModel("SpikedWigner", (prior,), {"lam": lam})


def wishart(
    prior_u: Prior = symbols.P_U,
    prior_v: Prior = symbols.P_V,
    lam: Expr = symbols.lam,
    alpha: Expr = symbols.alpha,
    gamma: Expr = None,
) -> SolvedModel:
    """Return the solution of the spiked Wishart model or, with `gamma`, of the mixed model of Proposition
    4.4.1.
    """
    mixed = {} if gamma is None else {"gamma": gamma}
    return SolvedModel("SpikedWishart", (prior_u, prior_v), {"lam": lam, "alpha": alpha} | mixed)


def covariance(
    prior: Prior = symbols.P_U, lam: Expr = symbols.lam, alpha: Expr = symbols.alpha
) -> SolvedModel:
    """Return the solution of the spiked covariance model."""
    return SolvedModel("SpikedCovariance", (prior,), {"lam": lam, "alpha": alpha})


def needle(lam: Expr = symbols.lam) -> SolvedModel:
    """Return the solution of the needle in a haystack."""
    return SolvedModel("NeedleInHaystack", (), {"lam": lam})


def channel(field: str, prior: Prior, snr: Expr) -> Expr:
    """Return a `field` of `ScalarChannel.at`, such as "psi" or "overlap", which is fast to evaluate at any
    `snr`.
    """
    if field not in ("psi", "overlap", "mmse", "mutual_information", "psi_second"):
        raise InputError(f"the scalar channel has no quantity {field!r}")
    tex = {"psi": r"\psi", "psi_second": r"\psi''", "mutual_information": "I"}.get(
        field, rf"\mathrm{{{field}}}"
    )
    return Routine(_evaluate_channel, field, tex, (field,))(prior, snr)


def wigner_iterate(prior: Prior, lam: Expr, steps: Expr, start: Expr) -> Expr:
    """q_t of (3.2.2) at t = `steps`, from q_0 = `start`."""
    return Routine(_evaluate_wigner_iterate, "q_SE", r"q^{\mathrm{SE}}")(prior, lam, steps, start)


def wishart_iterates(
    prior_u: Prior, prior_v: Prior, lam: Expr, alpha: Expr, steps: Expr, start: Expr
) -> tuple[Expr, Expr]:
    """q_u^t and q_v^t of (4.2.2) at t = `steps`, from q_v^0 = `start`."""
    q_u, q_v = (
        Routine(_evaluate_wishart_iterate, f"q_{s}_SE", rf"q_{s}^{{\mathrm{{SE}}}}", (s,))(
            prior_u, prior_v, lam, alpha, steps, start
        )
        for s in "uv"
    )
    return q_u, q_v


@lru_cache(maxsize=64)
def _get_model(name: str, *priors: Prior) -> asymptotics.SpikedModel | asymptotics.NeedleInHaystack:
    constructors: dict[str, Callable[..., asymptotics.SpikedModel | asymptotics.NeedleInHaystack]] = {
        "SpikedWigner": asymptotics.SpikedWigner,
        "SpikedWishart": asymptotics.SpikedWishart,
        "SpikedCovariance": asymptotics.SpikedCovariance,
        "NeedleInHaystack": asymptotics.NeedleInHaystack,
    }
    return constructors[name](*priors)


@lru_cache(maxsize=64)
def _get_channel(prior: Prior) -> ScalarChannel:
    return ScalarChannel(prior)


def _bind_arguments(
    model: str, names: tuple[str, ...], arguments: tuple[Expr, ...]
) -> tuple[asymptotics.SpikedModel | asymptotics.NeedleInHaystack, dict[str, Expr]]:
    """Split `arguments` into the priors of `model` and the values of the parameters `names`."""
    prior_count = len(arguments) - len(names)
    return _get_model(model, *arguments[:prior_count]), dict(zip(names, arguments[prior_count:], strict=True))


@lru_cache(maxsize=1 << 10)
def _solve_model(
    model: str, names: tuple[str, ...], arguments: tuple[Expr, ...], digits: int
) -> asymptotics.Solution:
    instance, parameters = _bind_arguments(model, names, arguments)
    return instance.solve(**parameters, digits=digits)


@lru_cache(maxsize=1 << 8)
def _find_thresholds(
    model: str, names: tuple[str, ...], arguments: tuple[Expr, ...], digits: int
) -> asymptotics.Thresholds:
    instance, parameters = _bind_arguments(model, names, arguments)
    return instance.thresholds(**parameters, digits=digits)


def _evaluate_field(path: str, model: str, names: tuple[str, ...], *arguments: Expr, digits: int) -> object:
    """Return the attribute `path` of the solution, or NaN if the model does not define it."""
    solution = _solve_model(model, names, arguments, digits)
    value = None if path.startswith("amp.") and solution.amp is None else attrgetter(path)(solution)
    return sympy.nan if value is None else value


def _evaluate_threshold(
    kind: str, model: str, names: tuple[str, ...], *arguments: Expr, digits: int
) -> object:
    return min(_find_thresholds(model, names, arguments, digits).values(kind), default=sympy.nan)


def _count_points(category: str, model: str, names: tuple[str, ...], *arguments: Expr, digits: int) -> int:
    if category == "maximisers":  # with fewer digits than `arguments` have, so that a computed jump is a tie
        return len(_solve_model(model, names, arguments, digits * 2 // 3).maximisers)
    points = _solve_model(model, names, arguments, digits).fixed_points
    return len([point for point in points if category in ("fixed_points", point.stability)])


def _evaluate_channel(field: str, prior: Prior, snr: Expr, *, digits: int) -> Expr:
    return to_exact(getattr(_get_channel(prior).at(snr, digits=digits), field))


@lru_cache(maxsize=1 << 14)
def _evaluate_overlap(prior: Prior, digits: int, snr: Expr) -> Expr:
    return _evaluate_channel("overlap", prior, snr, digits=digits + _STEP_GUARD_DIGITS)


def _validate_steps(steps: Expr) -> int:
    if not (steps.is_Integer and 0 <= steps <= _MAX_STEPS):
        raise InputError(f"the number of steps must be an integer from 0 to {_MAX_STEPS}, not {steps}")
    return int(steps)


def _get_overlap_after(evolution: Iterator[EvolutionStep], step_count: int, start: Expr) -> Expr:
    return next(islice(evolution, step_count - 1, None)).overlap if step_count else start


def _evaluate_wigner_iterate(prior: Prior, lam: Expr, steps: Expr, q: Expr, *, digits: int) -> Expr:
    evolution = iterate_wigner(partial(_evaluate_overlap, prior, digits), lam, q)
    return _get_overlap_after(evolution, _validate_steps(steps), q)


def _evaluate_wishart_iterate(
    side: str, prior_u: Prior, prior_v: Prior, lam: Expr, alpha: Expr, steps: Expr, q_v: Expr, *, digits: int
) -> Expr:
    get_overlap_u, get_overlap_v = (partial(_evaluate_overlap, prior, digits) for prior in (prior_u, prior_v))
    evolution = iterate_wishart(get_overlap_u, get_overlap_v, lam, alpha, q_v)
    return _get_overlap_after(evolution, 2 * _validate_steps(steps) + (side == "u"), q_v)
