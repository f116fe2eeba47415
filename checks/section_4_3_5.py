"""Section 4.3.5: the perturbed free energy concentrates, in the noise and then in the signals.

The paper's constants are unspecified. Those here are the ones that its proofs give, with m/n where it
writes the limit alpha.
"""

from sympy import Expr, KroneckerDelta, sqrt

from derive.claims import at_most, chain, claim, erratum
from derive.claims.limit_statements import stays_bounded
from derive.expressions import Definition, E, Model, Noise, Signal, parameter, total
from derive.formulas import adaptive, wishart
from derive.formulas.symbols import Z, Z_u, Z_v, alpha, i, m, n, r1, r2, t
from derive.formulas.symbols import column as j

from ._adaptive import P_U, P_V, C_noise, C_signal, K, U, V, half, priors, s_n, signals, skewed_priors, u, v

B = parameter("B")
in_box = r1 <= B, r2 <= B
phi = adaptive.phi(s_n, *priors)
gibbs = wishart.interpolation(*priors, s_n * r1, s_n * r2)
noises = Z, Z_u, Z_v
E_z_phi = E(phi, over=noises)
rate = 1 / (sqrt(n) * s_n)


def substitute_in_phi(entries: dict[Expr, Expr], label: str) -> Expr:
    """phi, with other values for some entries of the noises or the signals."""
    return Model(signals, gibbs.hamiltonian.xreplace(entries), label=[label]).log_z / (n * s_n)


# For standard Gaussian W, the mean square of the derivative in the direction W is the squared gradient.
h = parameter("h", -1, 1)
W, W_u, W_v = directions = Noise("W"), Noise("W^(u)"), Noise("W^(v)")
shifted_noises = {Z[i, j]: Z[i, j] + h * W[i, j], Z_u[i]: Z_u[i] + h * W_u[i], Z_v[j]: Z_v[j] + h * W_v[j]}
gradient = E(
    Definition("f", [h], substitute_in_phi(shifted_noises, "h")).derivative(1)(0) ** 2, over=directions
)
squared_gradient_terms = (
    (1 - t) / n * total((i, j), gibbs.bracket(u[i] * v[j]) ** 2)
    + alpha * s_n * r1 * total(i, gibbs.bracket(u[i]) ** 2)
    + s_n * r2 * total(j, gibbs.bracket(v[j]) ** 2)
)

# The first entry of U, or of V, drawn anew.
new_U, new_V = Signal("u'", None, P_U).planted, Signal("v'", None, P_V).planted
other_U = E(substitute_in_phi({U[i]: U[i] + KroneckerDelta(i, 1) * (new_U - U[1])}, "U'"), over=noises)
other_V = E(substitute_in_phi({V[j]: V[j] + KroneckerDelta(j, 1) * (new_V - V[1])}, "V'"), over=noises)

# The printed rates fail as r1 = B grows, already at t = 1.
boundary_case = {
    t: 1,
    r1: B,
    r2: 0,
    n: 1,
    m: 1,
    alpha: 1,
    s_n: half,
    P_U: skewed_priors[0],
    P_V: skewed_priors[1],
    K: 2,
}
LARGE_B_VALUES = 16, 64, 256
EXPLICIT_CONSTANT_NOTE = "With the constant that the proof gives."
deviation = E_z_phi - E(phi)
sum_of_squared_differences = (
    K**4 * rate**2 * ((m / n * K**2 + alpha * B * s_n) ** 2 + m / n * (K**2 + B * s_n) ** 2)
)

claims = [
    claim(
        "lem-4.3.3/gradient",
        chain(
            gradient,
            "=",
            squared_gradient_terms / (n * s_n) ** 2,
            "<=",
            C_noise**2 / (n * s_n**2) * (1 + B * s_n),
        ),
        given=in_box,
        note=f"{EXPLICIT_CONSTANT_NOTE} The middle member, which the text leaves to the reader, is added.",
    ),
    noise_variance := claim(
        "lem-4.3.3/poincare",
        at_most(E((phi - E_z_phi) ** 2, over=noises), C_noise**2 / (n * s_n**2) * (1 + B * s_n)),
        by="poincare",
        given=in_box,
        note=EXPLICIT_CONSTANT_NOTE,
    ),
    noise_concentration := claim(
        "lem-4.3.3",
        at_most(E(abs(phi - E_z_phi), over=noises), C_noise * rate * sqrt(1 + B * s_n)),
        given=in_box,
        by=noise_variance,
        note=f"{EXPLICIT_CONSTANT_NOTE} Stated for each U and V, as in the proof; the lemma is its mean.",
    ),
    claim(
        "lem-4.3.4/bounded-differences",
        at_most(abs(other_U - E_z_phi), 2 * K**2 * (m / n * K**2 + alpha * B * s_n) / (n * s_n)),
        at_most(abs(other_V - E_z_phi), 2 * K**2 * (K**2 + B * s_n) / (n * s_n)),
        by="numerics",
        given=in_box,
        note="With explicit bounds, in the first entry of each signal; the others follow by symmetry.",
    ),
    summed_differences := claim(
        "lem-4.3.4/summed-differences",
        at_most(E(deviation**2), sum_of_squared_differences),
        given=in_box,
        by="efron-stein",
        note="What the inequality of Efron and Stein gives, before the terms are collected.",
    ),
    signal_constant := claim(
        "lem-4.3.4/constant", at_most(sum_of_squared_differences, C_signal**2 * rate**2 * (1 + B * s_n) ** 2)
    ),
    variance_bound := erratum(
        claim(
            "lem-4.3.4/efron-stein",
            stays_bounded(
                E(deviation**2) / (rate**2 * (1 + B * s_n)), B, at=boundary_case, along=LARGE_B_VALUES
            ),
            by="numerics",
        ),
        at_most(E(deviation**2), C_signal**2 * rate**2 * (1 + B * s_n) ** 2),
        given=in_box,
        by=[summed_differences, signal_constant],
        effect="The differences grow as 1 + B s_n, so the variance grows as its square. "
        "No theorem is affected.",
    ),
    signal_concentration := erratum(
        claim(
            "lem-4.3.4",
            stays_bounded(
                E(abs(deviation)) / (rate * sqrt(1 + B * s_n)), B, at=boundary_case, along=LARGE_B_VALUES
            ),
            by="numerics",
        ),
        at_most(E(abs(deviation)), C_signal * rate * (1 + B * s_n)),
        given=in_box,
        by=variance_bound,
        effect="The bound grows as 1 + B s_n, not as its square root, because E_z phi holds a term "
        "alpha r1 |U|^2/(2n). The lemma is used only at B s_n = M, so no theorem is affected. "
        "The transcription garbles this line and the one in its proof with a stray last term, which is left "
        "out.",
        origin="either",
        affects="Lemma 4.3.4 holds with 1 + B s_n in place of its square root, which is enough for its use.",
    ),
]
