"""Section 3.3.7: reduction to priors of finite support."""

from sympy import Abs, Expr, Max, Piecewise, sqrt

from derive.claims import at_most, chain, claim, definition, equal, erratum, tends_to
from derive.expressions import E, diff, named, parameter, total
from derive.expressions.extrema import sup
from derive.formulas import quantisation, scalar, wigner
from derive.formulas.quantisation import K, bar
from derive.formulas.symbols import P_0, i, j, lam, m, n, q
from derive.priors import Mixture, finite
from derive.quantities import posterior, solved

from ._theorems import FREE_ENERGY_NOTE, TWO_ATOMS, WIGNER_SKEWED, sample_at

X = wigner.signal().planted
X_1 = scalar.signal().planted
x, any_epsilon = parameter("x", -K, K), parameter("epsilon", 0, 1)
rho, rho_bar, error = E(X_1**2), E(bar(X_1) ** 2), E((X_1 - bar(X_1)) ** 2)

# Every bound grows with epsilon, so it is tested at the least epsilon that K and m allow.
tail = E(Piecewise((X_1**2, Abs(X_1) >= K), (0, True)))
epsilon = named("epsilon", Max(K / m, sqrt(tail)))
MIN_EPSILON_NOTE = "epsilon is the least that K and m allow, and priors have finite support. "


def restrict_to_small_epsilon(left: Expr) -> Expr:
    """The side to be bounded where epsilon <= 1, and otherwise 0."""
    return Piecewise((left, epsilon <= 1), (0, True))


matrix_error = total(i < j, E((X[i] * X[j] - bar(X[i]) * bar(X[j])) ** 2))
split_matrix_error = 2 * total(
    i < j, E(X[i] ** 2 * (X[j] - bar(X[j])) ** 2 + bar(X[j]) ** 2 * (X[i] - bar(X[i])) ** 2)
)

# The constants that Proposition A.1 gives, with |Xbar| <= |X| + 1 and the two corrections below.
moments = rho + (sqrt(rho) + 1) ** 2
C = named("C", moments * sqrt(moments) / 2)
C_prime = named("C'", moments * (2 * sqrt(rho) + 1) / sqrt(2))
CONSTANT_NOTE = "The constant is the one that Proposition A.1 gives."

F, F_bar = wigner.potential, quantisation.potential
slope = lam * scalar.psi_definition().derivative(1)(lam * q) - lam * q / 2
q_max = rho + rho_bar
grid = {K: 2, m: 5}
rounded_prior = finite({bar(atom).doit().subs(grid): weight for weight, atom, _ in TWO_ATOMS.components})

claims = [
    definition("sec-3.3.7/quantiser", bar),
    claim(
        "sec-3.3.7/quantiser-bracket",
        chain(bar(x), "<=", x, "<", bar(x) + K / m, "<=", bar(x) + any_epsilon),
        given=[K / m <= any_epsilon],
    ),
    rounded_limit := claim(
        "eq-3.3.14",
        tends_to(
            posterior.wigner_free_energy(rounded_prior), sup(F_bar, q), n, **sample_at(WIGNER_SKEWED | grid)
        ),
        note=f"{FREE_ENERGY_NOTE} K is 2 and m is 5.",
    ),
    erratum(
        claim(
            "sec-3.3.7/quantisation-error",
            at_most(restrict_to_small_epsilon(error), epsilon**2),
            note=MIN_EPSILON_NOTE.strip(),
        ),
        at_most(error, (K / m) ** 2 + tail, 2 * epsilon**2),
        effect="Rounding and truncation each cost up to epsilon^2. Only unspecified constants change, "
        "so no theorem is affected.",
    ),
    erratum(
        claim(
            "sec-3.3.7/matrix-quantisation-error",
            at_most(restrict_to_small_epsilon(matrix_error), 2 * (n - 1) * n * rho * epsilon**2),
            note=MIN_EPSILON_NOTE.strip(),
        ),
        chain(matrix_error, "<=", split_matrix_error, "=", n * (n - 1) * (rho + rho_bar) * error),
        given=[n >= 2],
        effect="Rounding down can make |Xbar| larger than |X|, so E[Xbar^2] enters beside E[X^2]. "
        "Only unspecified constants change, so no theorem is affected.",
    ),
    free_energies_close := claim(
        "eq-3.3.15",
        at_most(
            restrict_to_small_epsilon(Abs(wigner.free_energy - quantisation.free_energy)), lam * C * epsilon
        ),
        by="numerics",
        note=MIN_EPSILON_NOTE + CONSTANT_NOTE,
    ),
    limits_close := claim(
        "lem-3.3.8",
        at_most(restrict_to_small_epsilon(Abs(sup(F, q) - sup(F_bar, q))), lam * C_prime * epsilon),
        by="numerics",
        note=MIN_EPSILON_NOTE + CONSTANT_NOTE,
    ),
    claim("lem-3.3.8/dq", equal(diff(F, q), slope)),
    claim(
        "lem-3.3.8/dq-bound",
        at_most(slope, lam / 2 * (rho - q)),
        note="So the supremum is attained in [0, E[X^2]].",
    ),
    claim(
        "lem-3.3.8/pointwise",
        at_most(
            restrict_to_small_epsilon(Piecewise((Abs(F - F_bar), q <= q_max), (0, True))),
            lam * C_prime * epsilon,
        ),
        by="numerics",
        note=MIN_EPSILON_NOTE + CONSTANT_NOTE,
    ),
    triangle := claim(
        "sec-3.3.7/triangle",
        at_most(
            restrict_to_small_epsilon(Abs(wigner.free_energy - sup(F, q))),
            Abs(quantisation.free_energy - sup(F_bar, q)) + lam * (C + C_prime) * epsilon,
        ),
        by="numerics",
        note="The bound of the conclusion at every n, before (3.3.14) is used. "
        + MIN_EPSILON_NOTE
        + CONSTANT_NOTE,
    ),
    claim(
        "sec-3.3.7/conclusion",
        tends_to(
            posterior.wigner_free_energy(),
            solved.wigner().free_energy,
            n,
            **sample_at({P_0: Mixture([(1, "3/4", "1/2")]), lam: 2}),
        ),
        by=[rounded_limit, free_energies_close, limits_close, triangle],
        note="What the bound gives as epsilon tends to 0, for N(3/4, 1/2), whose support is not finite. "
        + FREE_ENERGY_NOTE,
    ),
]
