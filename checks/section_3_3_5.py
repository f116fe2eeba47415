"""Section 3.3.5: the main estimate, and the upper bound on the free energy."""

from sympy import Abs, Expr, Integral, Rational

from derive.claims import at_most, claim, definition, tends_to
from derive.expressions import function, parameter
from derive.expressions.information import prior_entropy
from derive.formulas import cavity, pinning, scalar, wigner
from derive.formulas.cavity import epsilon_0
from derive.formulas.pinning import epsilon
from derive.formulas.symbols import P_0, lam, n
from derive.quantities import posterior, solved

from . import section_3_3_3, section_3_3_6
from ._cavity import (
    ANY_MEASURE_NOTE,
    CORRECTED_Y_NOTE,
    LARGE_SIZES_NOTE,
    MEAN_Q_NOTE,
    P_K,
    RATIO_NOTE,
    K,
    bounded_cavity,
    large_sizes,
    mean_Q,
    sampled_A,
)
from ._lemmas import get_lemmas
from ._theorems import FREE_ENERGY_NOTE, WIGNER_SKEWED, sample_at

q = parameter("q", 0, K**2)
F, F_eps = wigner.potential_for(P_K, q), cavity.potential_for(P_K, q)
F_n, H, mean_potential = wigner.free_energy, prior_entropy(P_0), cavity.potential_for(P_0, mean_Q)
sampled_F_n = posterior.wigner_free_energy()
C = lam * K**2 * scalar.moment(P_K, 2)
CONSTANT_NOTE = "With C = lambda K^2 E[X^2]. "
Q = K**2 / (1 + function("w")(epsilon))  # any value in (0, K^2), which may vary with epsilon


def integrate_over_epsilon(body: Expr) -> Expr:
    return Integral(body, (epsilon, 0, epsilon_0))


proposition_3_3_2 = claim(
    "prop-3.3.2",
    tends_to(sampled_A / mean_potential, 1, n, **large_sizes),
    by=get_lemmas(section_3_3_6, "lem-3.3.1", "lem-3.3.2"),
    note=CORRECTED_Y_NOTE + LARGE_SIZES_NOTE + MEAN_Q_NOTE + RATIO_NOTE,
)
integrated_perturbation = claim(
    "sec-3.3.5/integrated-perturbation",
    at_most(epsilon_0 * F_n, integrate_over_epsilon(pinning.free_energy) + H * epsilon_0**2 / 2),
    by="numerics",
)
limsup_bound = claim(
    "eq-3.3.11",
    tends_to(sampled_F_n / (sampled_A + H * epsilon), 1, n, relation="<=", **large_sizes),
    tends_to((sampled_A + H * epsilon) / (mean_potential + H * epsilon), 1, n, relation="<=", **large_sizes),
    by=[integrated_perturbation, *get_lemmas(section_3_3_3, "eq-3.3.8"), proposition_3_3_2],
    note=CORRECTED_Y_NOTE + LARGE_SIZES_NOTE + MEAN_Q_NOTE + RATIO_NOTE,
)
integrated_bound = claim(
    "sec-3.3.5/integrated-bound",
    at_most(
        integrate_over_epsilon(F_eps.subs(q, Q)),
        integrate_over_epsilon(F.subs(q, Q)) + C * epsilon_0**2 / 2,
    ),
    by="numerics",
    note=CONSTANT_NOTE + "Stated for each value of Q at each epsilon, before F(lambda, Q) is bounded by its "
    "supremum. The factor 1/2 comes from the bound C epsilon of sec-3.3.5/f-eps-close, not from the "
    "C epsilon_0 just before it.",
)

claims = [
    definition("sec-3.3.5/f-eps", cavity.potential),
    proposition_3_3_2,
    integrated_perturbation,
    limsup_bound,
    claim(
        "sec-3.3.5/f-eps-close",
        at_most(
            Abs(F_eps - F),
            epsilon * (lam * q / 2 * scalar.moment(P_K, 2) + Abs(scalar.psi(P_K, lam * q))),
            C * epsilon,
        ),
        note=CONSTANT_NOTE + "Stated for each q in [0, K^2], which gives the suprema.",
    ),
    claim(
        "sec-3.3.5/q-range",
        at_most(0, bounded_cavity.Q, K**2),
        at_most(Abs(F_eps - F), C * epsilon_0),
        given=[epsilon <= epsilon_0],
        note=CONSTANT_NOTE + "The last bound is stated for each value q of Q. " + ANY_MEASURE_NOTE,
    ),
    integrated_bound,
    claim(
        "sec-3.3.5/upper-bound",
        tends_to(
            sampled_F_n,
            solved.wigner().free_energy + H * epsilon_0 / 2 + C.subs(P_K, P_0) * epsilon_0 / 2,
            n,
            relation="<=",
            **sample_at(WIGNER_SKEWED | {K: Rational(3, 2), epsilon_0: Rational(1, 1000)}),
        ),
        by=[limsup_bound, integrated_bound],
        note=f"{CONSTANT_NOTE}{FREE_ENERGY_NOTE} epsilon_0 is 1/1000.",
    ),
]
