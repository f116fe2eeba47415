"""Quantities inside the proofs of Sections 3.3 and 4.3, by Gibbs sampling. Valid only in limit statements."""

from dataclasses import replace
from functools import lru_cache

from sympy import Expr

from derive.expressions.computed import Routine
from derive.formulas import symbols
from derive.formulas.symbols import ExprLike
from derive.priors import Prior
from derive.quantities.posterior import DEFAULT_RUNS, create_model
from derive.quantities.simulated import SIZES_PER_LIMIT
lazy from derive.simulation import free_energy, gibbs_cavity
lazy from derive.simulation.discretized_prior import Vector

# The time and the weight of each stage of the classical Runge-Kutta method.
_STAGES = (0, 1 / 6), (1 / 2, 1 / 3), (1 / 2, 1 / 3), (1, 1 / 6)


def cavity_terms(prior: Prior, lam: ExprLike, epsilon: ExprLike, n: Expr = symbols.n) -> tuple[Expr, Expr]:
    """Return E log U and E log <exp(y)>, whose difference is A_{n,epsilon} of (3.3.12)."""
    names = ("ElogU", r"\mathbb{E}\log U"), ("Elog<exp(y)>", r"\mathbb{E}\log\langle e^{y} \rangle")
    new_site, bulk = (
        Routine(_measure_cavity_term, name, tex, (index,), is_random=True)(prior, lam, epsilon, n)
        for index, (name, tex) in enumerate(names)
    )
    return new_site, bulk


def adaptive_path_end(
    prior_u: Prior, prior_v: Prior, alpha: ExprLike, r: ExprLike, n: Expr = symbols.n
) -> Expr:
    """Return q2(1) for the flow (4.3.11) from the origin, with R1 = `r` and R2 = Q.

    It takes one Runge-Kutta step, whose error the standard error omits, so Q must vary slowly along the path.
    """
    return Routine(_measure_path_end, "q2(1)", "q_{2}(1)", is_random=True)(prior_u, prior_v, alpha, r, n)


@lru_cache(maxsize=SIZES_PER_LIMIT)
def _sample_cavity_terms(prior: Prior, lam: Expr, epsilon: Expr, n: Expr) -> gibbs_cavity.CavityTerms:
    model = create_model(prior_u=prior, gamma=lam * n / (n + 1), n=n, epsilon=epsilon)
    return gibbs_cavity.sample_cavity_terms(model, float(lam), DEFAULT_RUNS, seed=model.n)


def _measure_cavity_term(index: int, *arguments: Expr) -> Vector:
    return _sample_cavity_terms(*arguments)[index]


def _measure_path_end(prior_u: Prior, prior_v: Prior, alpha: Expr, r: Expr, n: Expr) -> Vector:
    start = create_model(prior_u=prior_u, prior_v=prior_v, alpha=alpha, n=n)
    mean_slope, increments = 0.0, []
    for stage, (t, weight) in enumerate(_STAGES):
        model = replace(start, lam=1 - t, side_u=float(alpha * r) * t, side_v=max(mean_slope, 0) * t)
        sample = free_energy.sample_posterior(model, DEFAULT_RUNS, seed=len(_STAGES) * model.n + stage)
        slopes = sample.estimate_mean(sample.overlaps.planted[0])
        mean_slope = float(slopes.mean())
        increments.append(weight * slopes)
    return sum(increments[1:], increments[0])
