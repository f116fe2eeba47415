"""Section 3.2.1: approximate message passing, for a prior with E[X^2] = 1."""

from typing import Any

from sympy import Expr, Rational, sqrt

from derive.claims import at_least, at_most, claim, definition, equal, erratum, tends_to
from derive.expressions import E, diff, parameter, size
from derive.formulas import amp, pca, scalar, wigner
from derive.formulas.amp import q_t
from derive.formulas.symbols import Z, lam, n, q, rho
from derive.priors import AnyPrior, finite, rademacher, two_point
from derive.quantities import simulated, solved

P_0 = AnyPrior("P_0", moments={2: 1})
X, t = scalar.signal(P_0).planted, size("t")
f_t, psi_prime = amp.denoiser(P_0), scalar.psi_definition(P_0).derivative(1)
lam_above_one = parameter("lambda", 1)


def build_iterate_law(overlap: Expr) -> Expr:
    """The law of an entry of x^t that (3.2.3) assumes."""
    return sqrt(lam) * overlap * X + sqrt(overlap) * Z.scalar


def get_iterated_overlap(step: Expr) -> Expr:
    return solved.wigner_iterate(P_0, lam, step, amp.first_overlap)


start_power = E(build_iterate_law(1 - 1 / lam) ** 2).subs(lam, lam_above_one)
simulation, solution = simulated.wigner(P_0, runs=64), solved.wigner(P_0)
cosine, norm, error = (simulation.amp(measure, t) for measure in ("cosine", "norm", "mse"))
first_step_options: dict[str, Any] = {
    "at": {P_0: finite({"1/5": "1/2", "7/5": "1/2"}), lam: "1.5", t: 1},
    "along": [100, 200, 400],
}
SIMULATION_NOTE = (
    "Simulated at t = 1, from the corrected x^0 with f_{-1}(x^{-1}) = x^0/sqrt(lambda). In the denoiser, q_t "
    "is replaced by the squared norm of the last estimate over n, which has the same limit."
)
FINITE_T_CHANGE = (
    "Theorem 3.2.1 and (3.2.4) change at finite t: q_{t+1} replaces q_t, the norm is divided by sqrt(n), and "
    "AMP starts from sqrt(n (lambda - 1)) phi_1. The error in the limit of large t is unchanged."
)
convergence_options: dict[str, Any] = {
    "at": [{P_0: rademacher, lam: 2}, {P_0: two_point("1/20"), lam: "1.2"}],
    "along": [4, 8, 16, 32],
}
potential, at_q_star = (wigner.potential_for(P_0, overlap) for overlap in (q, solution.q))

claims = [
    definition("eq-3.2.1", *amp.recursion(P_0)),
    erratum(
        claim(
            "sec-3.2.1/init",
            equal(sqrt(n * (lam_above_one**2 - 1)) ** 2 / n, start_power),
            note="The squared norm of x^0 over n, against the second moment that the denoiser f_0 assumes.",
        ),
        equal(amp.start_norm.subs(lam, lam_above_one) ** 2 / n, start_power),
        effect="The start should be sqrt(n (lambda - 1)) phi_1, for lambda > 1; with the printed one, "
        "Theorem 3.2.1 fails at finite t. The text also leaves open f_{-1}(x^{-1}), which must be "
        "x^0/sqrt(lambda), and the sign of phi_1, which matters for an asymmetric prior.",
        affects=FINITE_T_CHANGE,
    ),
    claim("eq-3.2.2", equal(wigner.state_evolution_for(P_0, q_t), 1 - scalar.mmse(P_0, lam * q_t))),
    claim(
        "eq-3.2.2/start",
        equal(amp.first_overlap, pca.wigner_overlap.subs(rho, 1)),
        note="q_0 is the squared overlap of the leading eigenvector.",
    ),
    definition("sec-3.2.1/denoiser-g", amp.posterior_mean(P_0)),
    definition("eq-3.2.3", f_t),
    claim(
        "eq-3.2.3/next-overlap",
        equal(
            E(X * f_t(build_iterate_law(q_t))),
            E(f_t(build_iterate_law(q_t)) ** 2),
            wigner.state_evolution_for(P_0, q_t),
        ),
        note="Not in the text. The estimate f_t(x^t) has overlap q_{t+1}, which explains the next two "
        "errata.",
    ),
    erratum(
        claim(
            "thm-3.2.1",
            tends_to(cosine, sqrt(get_iterated_overlap(t)), n, **first_step_options),
            note=SIMULATION_NOTE,
        ),
        tends_to(cosine, sqrt(get_iterated_overlap(t + 1)), n, **first_step_options),
        effect="The limit is sqrt(q_{t+1}), not sqrt(q_t). The limit of large t is unchanged.",
        affects=FINITE_T_CHANGE,
    ),
    erratum(
        claim(
            "thm-3.2.1/norm",
            tends_to(sqrt(n) * norm, sqrt(get_iterated_overlap(t)), n, **first_step_options),
            note=SIMULATION_NOTE,
        ),
        tends_to(norm, sqrt(get_iterated_overlap(t + 1)), n, **first_step_options),
        effect="The norm of the estimate must be divided by sqrt(n), and then tends to sqrt(q_{t+1}). "
        "Nothing else depends on it.",
        origin="either",
        affects=FINITE_T_CHANGE,
    ),
    erratum(
        claim(
            "eq-3.2.4",
            tends_to(error, 1 - get_iterated_overlap(t) ** 2, n, **first_step_options),
            note=SIMULATION_NOTE,
        ),
        tends_to(error, 1 - get_iterated_overlap(t + 1) ** 2, n, **first_step_options),
        effect="The error after t iterations is 1 - q_{t+1}^2. The limit of large t is unchanged.",
        affects=FINITE_T_CHANGE,
    ),
    claim(
        "sec-3.2.1/slope-increasing-and-bounded",
        at_least(diff(psi_prime(lam), lam), 0),
        at_most(psi_prime(lam), Rational(1, 2)),
    ),
    claim(
        "sec-3.2.1/se-converges",
        tends_to(get_iterated_overlap(t), solution.amp_q, t, **convergence_options),
        tends_to(
            get_iterated_overlap(t) - wigner.state_evolution_for(P_0, get_iterated_overlap(t)),
            0,
            t,
            **convergence_options,
        ),
        note="q_infinity is the fixed point that the solver finds without iterating.",
    ),
    claim(
        "sec-3.2.1/critical-point",
        equal(diff(potential, q), lam / 2 * (wigner.state_evolution_for(P_0) - q)),
        note="So a fixed point of (3.2.2) is a critical point of the potential.",
    ),
    erratum(
        claim("sec-3.2.1/amp-optimal", at_most(at_q_star, potential), by="numerics"),
        at_least(at_q_star, potential),
        effect="q* is the global maximiser of the potential, not its minimiser. Only the word is wrong.",
    ),
    claim(
        "sec-3.2.1/amp-reaches-mmse",
        tends_to(1 - get_iterated_overlap(t) ** 2, solution.mmse, t, **convergence_options),
        note="At two points where q_infinity = q*.",
    ),
]
