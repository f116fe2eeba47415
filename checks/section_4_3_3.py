"""Section 4.3.3: the overlap u.U concentrates, on average over the start of the interpolation path."""

from sympy import Expr, Integral, Max, Rational, exp, sqrt

from derive.claims import at_least, at_most, chain, claim, definition, equal
from derive.claims.limit_statements import stays_bounded, tends_to
from derive.expressions import E, diff, function, parameter, parameters
from derive.expressions.extrema import sup
from derive.formulas import adaptive
from derive.formulas.symbols import alpha, n, r1, r2, t
from derive.quantities import posterior

from ._adaptive import SAMPLED_SIZES, C_noise, C_signal, half, priors, s_n, sampled_case
from ._theorems import SAMPLING_NOTE, sample_at
from .section_4_3_5 import noise_concentration, signal_concentration

epsilon = epsilon1, epsilon2 = adaptive.epsilon
square = (epsilon1, 1, 2), (epsilon2, 1, 2)
start = s_n * epsilon1, s_n * epsilon2
s = parameter("s", 0, 1)

# Any smooth fields.
Q = adaptive.flow([function(name)(t, r1, r2) for name in ("R1", "R2")])
R1, R2 = Q.fields
dR1, dR2 = R1.derivative(0, 1, 0), R2.derivative(0, 0, 1)

# Coupled fields that meet the hypotheses: increasing in r1 and r2, with the suprema A1 and A2.
A1, A2, b, c = parameters("A1 A2 b c")
monotone_flow = adaptive.flow([A1 - A1 / (1 + b * r1 + t * r2), A2 - A2 / (1 + t * r1 + c * r2)])
MONOTONE_FIELDS_NOTE = "For R1 = A1 - A1/(1 + b q1 + t q2) and R2 = A2 - A2/(1 + t q1 + c q2)."
q1, q2 = monotone_flow(t, start)
M_of_fields = Max(A1, A2) + 2


def J(path: tuple[Expr, ...]) -> Expr:
    """The Jacobian of epsilon -> (q1, q2)."""
    (a11, a12), (a21, a22) = ([diff(q, e) for e in epsilon] for q in path)
    return a11 * a22 - a12 * a21


variance = adaptive.overlap_variance(*priors)
V = function("V")  # stands for the variance where only its sign is used
phi = adaptive.phi(s_n, *priors)
phi_deviation = E(abs(phi - E(phi)))

M, A = parameter("M", 2), parameter("A", 1)  # A is sqrt(M/s_n)
a, C, C_prime, C_v, v_n = parameters("a C C' C_v v_n")  # C_v is the constant of Lemma 4.3.2
rate = 1 / sqrt(n * s_n) + sqrt(v_n)
real_n = parameter("n", 1)  # so that the search reaches large n
final_bound = (2 * (M / s_n) ** 2 * C * rate).subs(v_n, C_v / (sqrt(n) * s_n))
on_path = {
    "side_u": alpha * (adaptive.perturbation * epsilon1 + t / 2),
    "side_v": adaptive.perturbation * epsilon2 + t / 3,
}
mean_overlap, mean_square = (posterior.wishart_overlap(k, 0, *priors, 1 - t, **on_path) for k in (1, 2))
variance_on_path = mean_square - mean_overlap**2
centre = sampled_case | {t: half, epsilon1: 3 * half, epsilon2: 3 * half}

claims = [
    definition("eq-4.3.11", *Q(t, start)),
    liouville := claim(
        "eq-4.3.12",
        equal(
            J(Q(t, start)),
            s_n**2
            * exp(Integral(dR1(s, *Q(s, start)), (s, 0, t)) + Integral(dR2(s, *Q(s, start)), (s, 0, t))),
        ),
    ),
    claim("eq-4.3.12/lower-bound", at_least(J((q1, q2)), s_n**2), by="numerics", note=MONOTONE_FIELDS_NOTE),
    claim(
        "prop-4.3.1/omega-range",
        at_most(1, q1 / s_n, M_of_fields / s_n),
        at_most(1, q2 / s_n, M_of_fields / s_n),
        by="numerics",
        note=MONOTONE_FIELDS_NOTE,
    ),
    claim(
        "prop-4.3.1/change-of-variables",
        at_most(
            Integral(V(q1, q2), *square),
            Integral(V(q1, q2) * J((q1, q2)) / s_n**2, *square),
            Integral(V(s_n * r1, s_n * r2), (r1, 1, M_of_fields / s_n), (r2, 1, M_of_fields / s_n)),
        ),
        by="numerics",
        note=f"{MONOTONE_FIELDS_NOTE} V is any positive function. The middle member is its integral "
        "over Omega, "
        "pulled back to the square; the printed one, with 1/J, pulls back to the first. The text has "
        "q1(t, epsilon_1) and q2(t, epsilon_2), but each depends on the whole of epsilon.",
    ),
    claim(
        "prop-4.3.1/square-substitution",
        chain(
            Integral(V(s_n * r1, s_n * r2), (r1, 1, A**2)),
            "=",
            Integral(V(s_n * a**2, s_n * r2) * 2 * a, (a, 1, A)),
            "<=",
            2 * A * Integral(V(s_n * a**2, s_n * r2), (a, 1, A)),
        ),
        note="For any positive function V, with M/s_n = A^2.",
    ),
    claim(
        "prop-4.3.1/apply-concentration",
        stays_bounded(
            Integral(variance(t, s_n * a**2, s_n * r2), (a, 1, A)) / (A - 1) * sqrt(n * s_n),
            n,
            at=sampled_case | {t: half, s_n: half, A: 2, r2: 2},
            along=SAMPLED_SIZES,
            samples=256,
        ),
        note="At a fixed s_n, and without the term sqrt(v_n), which only enlarges the bound.",
    ),
    definition(
        "prop-4.3.1/vn-def",
        phi,
        sup(sup(phi_deviation, (r1, r2), 0, M / s_n), t),
        note="Proposition 2.2.1 takes its supremum a little further, to r1 = (sqrt(M/s_n) + 1)^2. "
        "Lemma 4.3.2 with 4M for M covers that.",
    ),
    combined := claim(
        "prop-4.3.1/combined",
        at_most(
            (M / s_n - 1) * 2 * sqrt(M / s_n) * (sqrt(M / s_n) - 1) * C * rate, 2 * M**2 * C / s_n**2 * rate
        ),
        note="The first member is the bound on the integral that the three steps before give. The paper's C' "
        "is 2 M^2 C.",
    ),
    lemma_4_3_2 := claim(
        "lem-4.3.2",
        at_most(phi_deviation, (C_noise * sqrt(1 + M) + C_signal * (1 + M)) / (sqrt(n) * s_n)),
        given=[r1 <= M / s_n, r2 <= M / s_n],
        by=[noise_concentration, signal_concentration],
        note="At each point of the supremum, with the constant of Lemma 4.3.3 and the corrected Lemma 4.3.4.",
    ),
    exponent := claim(
        "prop-4.3.1/exponent",
        at_most(
            final_bound.subs(s_n, adaptive.perturbation).subs(n, real_n),
            2 * M**2 * C * (1 + sqrt(C_v)) / real_n ** Rational(1, 8),
            2 * C_prime / real_n ** Rational(1, 8),
        ),
        given=[C_prime >= 2 * M**2 * C, C_prime >= 2 * M**2 * C * sqrt(C_v)],
        note="The first member is prop-4.3.1/combined with Lemma 4.3.2, whose constant is C_v. "
        "The unspecified C' is taken large enough to absorb sqrt(C_v).",
    ),
    claim(
        "prop-4.3.1",
        stays_bounded(n ** Rational(1, 8) * variance_on_path, n, **sample_at(centre)),
        tends_to(variance_on_path, 0, n, **sample_at(centre)),
        by=[liouville, combined, lemma_4_3_2, exponent],
        note="For the constant fields 1/2 and 1/3, with the integrand at the centre of the square. "
        f"{SAMPLING_NOTE}",
    ),
]
