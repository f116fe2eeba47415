"""Section 4.2: the spiked covariance model, with the errors of PCA and AMP, and Figure 4.1."""

from sympy import KroneckerDelta, Max, Piecewise, Rational, log, sqrt

from derive.claims import chain, claim, definition, equal, erratum, tends_to
from derive.expressions import Definition, E, Index, argmin, diff, inf, named, parameter, size, sup
from derive.formulas import contextual, covariance, pca, scalar, symbols, theorems, wishart
from derive.formulas.symbols import P_U, Z, alpha, gamma, i, k, lam, m, n, q, q_u, q_u_star, q_v, rho
from derive.formulas.symbols import column as j
from derive.formulas.theorems import delta, scaled_error
from derive.priors import gaussian, sparse_gaussian
from derive.quantities import posterior, simulated, solved

from ._theorems import (
    CASES_NOTE,
    SAMPLING_NOTE,
    SIZES,
    THREE_ATOMS,
    TWO_ATOMS,
    WISHART_ABOVE,
    WISHART_BELOW,
    LimitOptions,
    sample_at,
    split_at_threshold,
)
from .section_4_1 import theorem_4_1_2

# Corollary 4.2.1.
q_v_unit, q_v_best = parameter("q", 0, 1), parameter("q^*", 0, 1)
covariance_potential = covariance.potential_for(P_U, q_v_unit)
Y, b = wishart.channel(P_U, gaussian), Index("l", m)
given_U = wishart.signals(P_U, gaussian)[1], Z
psi_gaussian = scalar.psi_definition(gaussian, "v")
q_v_from_q_u = 2 * psi_gaussian.derivative(1)(lam * q_u_star)
F = wishart.potential_for(P_U, gaussian).subs(q_v, q_v_unit)
psi_U = scalar.psi(P_U, lam * alpha * q_v_unit, "u")  # the term of F without q_u
q_star = Definition("q^*", [lam, alpha], theorems.covariance_maximiser)(lam, alpha)
q_gaussian = covariance.gaussian_q_star
q_u_unit = parameter("q_u", 0, 1)
conjugate_form = contextual.potential_for(gaussian, gaussian).subs({gamma: 0, q_u: q_u_unit, q_v: q_v_unit})
explicit_form = (
    alpha * lam * q_u_unit * q_v_unit + q_u_unit + log(1 - q_u_unit) + alpha * (q_v_unit + log(1 - q_v_unit))
) / 2

# PCA, as printed.
is_above = lam**2 * alpha >= 1
fraction = (lam**2 * alpha - 1) / (lam * (lam * alpha + 1))
loss = (1 + lam) / (lam * (lam * alpha + 1))
printed_overlap = Piecewise((fraction, is_above), (0, True))
printed_value = Piecewise((sqrt((1 + lam) * (1 / alpha + lam) / lam), is_above), (1 + 1 / sqrt(alpha), True))
printed_mse = Piecewise((loss * (2 - loss), is_above), (1, True))

pca_error = scaled_error(pca.covariance_overlap)
spectral_threshold = 1 / (lam * rho) ** 2  # in alpha, where rho is E[U^2]
simulation = simulated.covariance()
squared_overlap = simulation.top_vector("squared_overlap")
skewed_case = {P_U: THREE_ATOMS, rho: THREE_ATOMS.moment(2), lam: "3/2", alpha: 2}
supercritical: LimitOptions = {"at": skewed_case, "along": SIZES}
subcritical: LimitOptions = {"at": {P_U: gaussian, rho: 1, lam: "1/5", alpha: 2}, "along": SIZES}
UNIT_MOMENT_EFFECT = (
    "The formula needs E[U^2] = 1, while the section assumes only that this moment is finite. The prior of "
    "Figure 4.1 has E[U^2] = 1, and no theorem is affected."
)

# State evolution.
t = size("t")
solution = solved.covariance()
q_u_t, q_v_t = solved.wishart_iterates(P_U, gaussian, lam, alpha, t, 0)
perturbed_q_u_t, _ = solved.wishart_iterates(P_U, gaussian, lam, alpha, t, "1/100")
pca_overlap_v = named("q_v^0", covariance.gaussian_q_star.subs(lam, lam * rho))
spectral_q_u_2, _ = solved.wishart_iterates(P_U, gaussian, lam, alpha, 2, pca_overlap_v)

# Figure 4.1, at one alpha in each of its regions and at the edges of those.
sparse, any_sparse = sparse_gaussian("3/20"), sparse_gaussian(parameter("s", 0, 1))
figure = solved.covariance(sparse, 1)
pca_curve = pca.covariance_mse.subs({lam: 1, rho: 1})
alpha_IT, alpha_Alg = figure.threshold("information", "alpha"), figure.threshold("algorithmic", "alpha")
step = Rational(1, 1000)
impossible, first_hard, last_hard, first_suboptimal, last_suboptimal, first_easy, easy = (
    solved.covariance(sparse, 1, ratio)
    for ratio in (alpha_IT - step, alpha_IT + step, 1 - step, 1 + step, alpha_Alg - step, alpha_Alg + step, 2)
)
figure_case = {P_U: sparse, lam: 1, alpha: "3/2"}
INTERVAL_ENDS_NOTE = "Tried 1/1000 from the ends of each interval. AMP starts from a small positive overlap."

representation = claim(
    "cor-4.2.1/representation",
    equal(E(Y[i, j], over=given_U), 0),
    equal(E(Y[i, j] * Y[k, b], over=given_U), KroneckerDelta(j, b) * theorems.spiked_covariance(i, k)),
    note="Given U the matrix is linear in Gaussian variables, so its mean and covariance fix its law.",
)
elimination = claim(
    "cor-4.2.1/eliminate-qu",
    equal(conjugate_form, explicit_form),
    equal(sup(explicit_form, q_u_unit), covariance.potential_for(gaussian, q_v_unit)),
    equal(psi_U + inf(F - psi_U, q_u), covariance_potential),
    note="The supremum in q_u is that of the conjugate form of Proposition B.4, here for a Gaussian U. For "
    "every P_U, the same function is the infimum in q_u of the potential (4.1.4).",
)
q_u_from_q_v = claim(
    "cor-4.2.1/qu-from-qv",
    equal(q_u_star, covariance.overlap_u_for(q_v_from_q_u)),
    note="q_v* is written out as the function of q_u* that Gamma makes it.",
)

claims = [
    definition("eq-4.2.1", theorems.spiked_covariance(i, k)),
    claim(
        "cor-4.2.1",
        tends_to(
            posterior.wishart_mmse("u", P_U, gaussian),
            covariance.mmse_for(P_U, q_star),
            n,
            **sample_at({P_U: TWO_ATOMS, lam: "3/2", alpha: "1/2"}, WISHART_ABOVE, WISHART_BELOW),
        ),
        by=[theorem_4_1_2, representation, elimination, q_u_from_q_v],
        note=f"{SAMPLING_NOTE} {CASES_NOTE} That the maximiser is unique for almost all lambda is not "
        "tested. For heavy tails see thm-4.1.2/fourth-moment.",
    ),
    claim(
        "cor-4.2.1/stationarity",
        equal(
            diff(covariance.potential_for(P_U, q_v_best), q_v_best),
            -lam * alpha / 2 * covariance.stationarity.subs(symbols.q_star, q_v_best),
        ),
        note="The equation for q* in derive.formulas is that of a stationary point.",
    ),
    claim(
        "cor-4.2.1/gaussian-prior",
        *split_at_threshold(
            equal(theorems.covariance_maximiser_for(gaussian), q_gaussian), alpha, 1 / lam**2
        ),
        *split_at_threshold(
            equal(covariance.overlap_u_for(q_gaussian), covariance.gaussian_overlap_u),
            alpha,
            1 / lam**2,
        ),
        *split_at_threshold(
            equal(covariance.mmse_for(gaussian, q_gaussian), covariance.gaussian_mmse),
            alpha,
            1 / lam**2,
        ),
        note="The corollary solved for P_U = N(0, 1), which the paper does not print.",
    ),
    representation,
    claim("cor-4.2.1/gaussian-psi", equal(psi_gaussian(q), (q - log(1 + q)) / 2)),
    elimination,
    claim(
        "cor-4.2.1/free-energy",
        equal(
            solved.covariance(THREE_ATOMS, "2/5", 2).free_energy,
            sup(covariance.potential_for(THREE_ATOMS, q_v_unit), q_v_unit).subs(
                {lam: Rational(2, 5), alpha: 2}
            ),
        ),
        by="numerics",
        note="The displayed supremum is the limit (4.1.5), for three atoms at lambda = 2/5 and alpha = 2.",
    ),
    claim("cor-4.2.1/qv-from-qu", equal(q_v_from_q_u, lam * q_u_star / (1 + lam * q_u_star))),
    q_u_from_q_v,
    claim(
        "fig-4.1",
        equal(impossible.mmse, 1),
        equal(first_easy.amp_mse, first_easy.mmse),
        chain(easy.mmse, "=", easy.amp_mse, "<", pca_curve.subs(alpha, 2)),
        note="The transcription has no image, so the curves are recomputed; `derive plot` draws them. Here "
        "are the regions outside the hard ones: just below alpha_IT, just above alpha_Alg, and at alpha = 2.",
    ),
    erratum(
        claim("sec-4.2/pca-overlap", tends_to(squared_overlap, printed_overlap, n, **supercritical)),
        tends_to(squared_overlap, pca.covariance_overlap, n, **supercritical),
        # Taken from rho, which gives a limit of 0 a scale.
        tends_to(rho - squared_overlap, rho - pca.covariance_overlap, n, **subcritical),
        effect=UNIT_MOMENT_EFFECT,
    ),
    erratum(
        claim("sec-4.2/pca-singular-value", tends_to(simulation.top_value, printed_value, n, **subcritical)),
        tends_to(simulation.top_value, pca.covariance_singular_value, n, **subcritical),
        tends_to(simulation.top_value, pca.covariance_singular_value, n, **supercritical),
        effect="The printed limits are those of Y/sqrt(m), for E[U^2] = 1; for Y/sqrt(n) they are "
        "multiplied by sqrt(alpha). No theorem is affected.",
    ),
    erratum(
        claim("sec-4.2/pca-optimal-delta", equal(argmin(pca_error, delta), Max(fraction, 0))),
        *split_at_threshold(
            equal(argmin(pca_error, delta), rho * Max(fraction.subs(lam, lam * rho), 0)),
            alpha,
            spectral_threshold,
        ),
        effect=UNIT_MOMENT_EFFECT,
    ),
    erratum(
        claim("sec-4.2/pca-mse", tends_to(simulation.pca("mse"), printed_mse, n, **supercritical)),
        tends_to(simulation.pca("mse"), pca.covariance_mse, n, **supercritical),
        effect=UNIT_MOMENT_EFFECT,
    ),
    claim(
        "sec-4.2/pca-mse/minimum",
        *split_at_threshold(equal(inf(pca_error, delta), pca.covariance_mse), alpha, spectral_threshold),
        note="The corrected limit is the least error over delta, on each side of the threshold.",
    ),
    claim(
        "sec-4.2/pca-mse/unit-moment",
        *split_at_threshold(equal(inf(pca_error.subs(rho, 1), delta), printed_mse), alpha, 1 / lam**2),
        note="For E[U^2] = 1 it is the printed one.",
    ),
    erratum(
        claim(
            "sec-4.2/amp-mse",
            tends_to(simulation.amp("mse", 2), 1 - spectral_q_u_2**2, n, **supercritical),
            note="At t = 2, too coarsely to tell q_u^t from q_u^(t+1). The algorithm and the recursion both "
            "start from PCA: see eq-4.2.2/init.",
        ),
        tends_to(simulation.amp("mse", 2), rho**2 - spectral_q_u_2**2, n, **supercritical),
        effect=UNIT_MOMENT_EFFECT,
    ),
    definition("eq-4.2.2", wishart.state_evolution_u, wishart.state_evolution_v),
    erratum(
        claim(
            "eq-4.2.2/init",
            tends_to(1 - q_u_t**2, solution.amp_mse, t, at=figure_case, along=(25, 50, 100)),
            note="The recursion should lead to the error of AMP in Figure 4.1, here at alpha = 3/2.",
        ),
        tends_to(1 - perturbed_q_u_t**2, solution.amp_mse, t, at=figure_case, along=(15, 30, 60)),
        effect="For centred priors, those of Figure 4.1 among them, (0, 0) is a fixed point, and the error "
        "stays 1 for every alpha. The recursion must start from a small positive overlap. No theorem is "
        "affected.",
    ),
    claim(
        "eq-4.2.2/convergence",
        tends_to(q_u_t, solution.q_u, t, at=skewed_case, along=(4, 8, 16)),
        tends_to(q_v_t, solution.q_v, t, at=skewed_case, along=(4, 8, 16)),
        tends_to(rho**2 - q_u_t**2, solution.mmse, t, at=skewed_case, along=(4, 8, 16)),
        note="From the printed start, for a prior with a non-zero mean, where the limit is the maximiser.",
    ),
    definition("eq-4.2.3", any_sparse),
    claim("eq-4.2.3/second-moment", equal(E(scalar.signal(any_sparse, "u").planted ** 2), 1)),
    claim(
        "sec-4.2/amp-threshold",
        equal(pca_curve.subs(alpha, 1 - step), 1),
        chain(pca_curve.subs(alpha, 1 + step), "<", 1),
        equal(figure.threshold("instability", "alpha"), 1),
        equal(last_hard.amp_mse, 1),
        chain(first_suboptimal.amp_mse, "<", 1),
        note=INTERVAL_ENDS_NOTE,
    ),
    claim(
        "sec-4.2/alpha-it",
        chain(alpha_IT, "<", 1),
        chain(first_hard.mmse, "<", first_hard.amp_mse, "=", 1),
        chain(last_hard.mmse, "<", 1),
        note=INTERVAL_ENDS_NOTE,
    ),
    claim(
        "sec-4.2/alpha-alg",
        chain(1, "<", alpha_Alg),
        chain(first_suboptimal.mmse, "<", first_suboptimal.amp_mse),
        chain(last_suboptimal.mmse, "<", last_suboptimal.amp_mse, "<", 1),
        note=INTERVAL_ENDS_NOTE,
    ),
]
