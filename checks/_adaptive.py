"""The setting of Section 4.3: lambda = 1, and both priors supported in [-K, K]."""

from sympy import Max, Rational, sqrt

from derive.expressions import Definition, named, parameter
from derive.formulas import adaptive, scalar, wishart
from derive.formulas.symbols import alpha, lam, m, n, t
from derive.priors import AnyPrior, finite
from derive.quantities import posterior, solved

from ._theorems import FREE_ENERGY_NOTE, sample_at

K = parameter("K")
P_U, P_V = priors = AnyPrior("P_U", bound=K), AnyPrior("P_V", bound=K)
signal_u, signal_v = signals = wishart.signals(*priors)
(U, u), (V, v) = signal_u.copies(), signal_v.copies()
uU, vV = adaptive.overlaps(*priors)
psi_U, psi_V = scalar.psi_definition(P_U, "u"), scalar.psi_definition(P_V, "v")

F_n = wishart.free_energy_for(*priors).subs(lam, 1)
f_n = Definition("f_n", [t], wishart.interpolating_free_energy_for(*priors))
path_model = wishart.interpolation(*priors)  # at (q1(t), q2(t))
point_model = adaptive.model(*priors)  # at (r1, r2)

s_n = parameter("s_n", 0, 1)  # any size of perturbation, where its rate plays no part
half = Rational(1, 2)

# The constants that the proofs of Lemmas 4.3.3 and 4.3.4 give, with m/n where the paper has its limit alpha.
C_noise = named("C_1", sqrt(Max(m / n * K**4, (alpha + m / n) * K**2)))
C_signal = named("C_2", K**2 * sqrt(Max(m / n * K**2, alpha) ** 2 + m / n * Max(K**2, 1) ** 2))

# Where limits in n are sampled: alpha = 1/2, and priors that are skewed, not centred and not normalised.
skewed_priors = finite({-half: Rational(1, 4), 1: Rational(3, 4)}), finite({half: half, 3 * half: half})
sampled_case = {P_U: skewed_priors[0], P_V: skewed_priors[1], K: 3 * half, alpha: half, m: n / 2}
SAMPLED_SIZES = 2, 4, 6
# For the free energy. With `sampled_case`, the priors' means alone would give nearly the right limit.
strong_signal_case = sampled_case | {
    P_U: finite({-1: "1/3", 2: "2/3"}),
    P_V: finite({-half: half, 2: half}),
    K: 2,
}
strong_signal = sample_at(strong_signal_case)

sampled_F_n = posterior.wishart_free_energy(*priors, 1)
limit = solved.wishart(*priors, 1, alpha).free_energy
LIMIT_NOTE = f"The sup-inf is taken from the solver; thm-4.1.1/sup-inf compares the two. {FREE_ENERGY_NOTE}"
