"""Section 4.4: the error on U U^T, through a model that also observes U U^T, and its convex duality."""

from typing import Any

from sympy import Expr, Integral, Min, Rational, atan, log, oo, root, sqrt

from derive.claims import (
    Chain,
    at_least,
    at_most,
    chain,
    claim,
    definition,
    equal,
    erratum,
    stays_bounded,
    tends_to,
)
from derive.expressions import (
    Channel,
    Definition,
    E,
    Model,
    argmax,
    inf,
    parameter,
    parameters,
    sup,
    total,
)
from derive.expressions.flows import Flow
from derive.formulas import adaptive, contextual, scalar, wishart
from derive.formulas.contextual import D, path, r
from derive.formulas.symbols import P_U, P_V, Z, Z_prime, alpha, column, gamma, i, j, lam, n, q_u, q_v, t
from derive.priors import Mixture, finite, gaussian, rademacher
from derive.quantities import posterior, solved

from ._convex import make_parabola, make_smooth, q1, q2
from ._theorems import (
    CASES_NOTE,
    FREE_ENERGY_NOTE,
    SAMPLING_NOTE,
    WISHART_ABOVE,
    WISHART_BELOW,
    WISHART_SKEWED,
    sample_at,
)

signals = wishart.signals()
(U, u), (V, v) = (signal.copies() for signal in signals)
uU, vV = adaptive.overlaps()
rho_u, rho_v = scalar.moment(P_U, 2, "u"), scalar.moment(P_V, 2, "v")
Y, (Y_above, Y_diagonal) = wishart.channel(), contextual.square_channels()
contextual_model, wishart_model = contextual.model(), wishart.model()

F_n = Definition("F_n", (lam, gamma), contextual.free_energy)
MMSE_u = Definition("MMSE^(u)", (lam, gamma), contextual.finite_mmse, r"\mathrm{MMSE}_n^{(u)}")
wishart_mmse_u = total((i, j), E((U[i] * U[j] - wishart_model.bracket(u[i] * u[j])) ** 2)) / n**2
size_remainder = (E(U[1] ** 4) - rho_u**2) / n


def build_diagonal_term(gibbs: Model) -> Expr:
    """What the entries i = j of Y' add to a derivative in its strength."""
    return total(i, gibbs.E(u[i] ** 2 * U[i] ** 2)) / n**2


def build_printed_free_energy(divisor: Any) -> Expr:
    """The display under (4.4.1), which prints the divisor 2."""
    exponent = (
        total(i < j, sqrt(gamma / n) * Y_above[i, j] * u[i] * u[j] - gamma * u[i] ** 2 * u[j] ** 2 / divisor)
        + total(i, sqrt(gamma / n) * Y_diagonal[i] * u[i] ** 2 - gamma * u[i] ** 4 / divisor)
        + total(
            (i, column),
            sqrt(lam / n) * Y[i, column] * u[i] * v[column] - lam * u[i] ** 2 * v[column] ** 2 / (2 * n),
        )
    )
    return E(Model(signals, exponent).log_z) / n


# What (4.4.2) maximises when V is standard Gaussian, so that the best q_v is explicit.
overlap_u, overlap_v, small_gamma, fraction = parameters("q_u q_v gamma s", 0, 1)
best_q_v = lam * overlap_u / (1 + lam * overlap_u)
gaussian_potential = (
    gamma * overlap_u**2 / 4
    + alpha * lam * overlap_u * overlap_v / 2
    + (overlap_u + log(1 - overlap_u)) / 2
    + alpha * (overlap_v + log(1 - overlap_v)) / 2
)
supercritical_alpha = parameter("alpha", 1 / lam**2, oo)
gaussian_profile = gaussian_potential.subs({overlap_v: best_q_v, alpha: supercritical_alpha})
gaussian_f = Definition("f", [gamma], sup(gaussian_profile, overlap_u))
on_gamma = solved.wishart(gaussian, gaussian, lam, supercritical_alpha)  # the maximiser over Gamma
GAUSSIAN_NOTE = (
    "For standard Gaussian priors above their threshold, in the form of lem-4.4.1/gaussian-potential."
)

# With a Rademacher U, the guess 0 is beaten where some q_u gives this a positive value.
rademacher_profile = contextual.potential_for(rademacher, gaussian).subs(
    {q_u: overlap_u, q_v: best_q_v, gamma: small_gamma}
)

# N(0, 1) has the least psi for its second moment (rem-1.3.1), so its profile is a lower bound in closed form.
rademacher_lower_bound = gaussian_potential.subs({overlap_v: best_q_v, gamma: small_gamma})

rescaled_U, rescaled_V = root(gamma, 4) * U[i], sqrt(lam) / root(gamma, 4) * V[column]
rescaled = Model(
    signals,
    Channel("Y", rescaled_U * rescaled_V / sqrt(n), Z[i, column], over=(i, column)),
    Channel("Y'", rescaled_U * rescaled_U.subs(i, j) / sqrt(n), Z_prime[i, j], over=i < j),
    Channel("Y'_d", rescaled_U**2 / sqrt(n), D[i], over=i),
)

L_n = contextual.side_free_energy()
path_model, point_model = contextual.interpolation(), contextual.interpolation(side=r)
f_n = Definition("f_n", [t], E(path_model.log_z) / n)
f_linear_path = Definition("f_n", [t], E(contextual.interpolation(side=r * t).log_z) / n)
r_prime = path(t).diff(t)
first, last = parameters("a b", 0, 1)
linear_r_prime = rho_u * (first * (1 - t) + last * t)  # a speed r'(t) between 0 and rho_u
start = adaptive.epsilon[0] * adaptive.perturbation

# Gaussian priors that differ in mean and variance.
prior_u, prior_v = Mixture([(1, Rational(1, 2), 2)]), Mixture([(1, Rational(1, 3), Rational(3, 4))])
normal_case = {alpha: Rational(3, 2), lam: 1, gamma: 1}
L = contextual.side_limit(prior_u, prior_v).subs(normal_case)
normal_limit = solved.wishart(prior_u, prior_v, 1, normal_case[alpha], 1).free_energy
any_L, rho = make_smooth("L"), parameter("rho_u")
NORMAL_PRIORS_NOTE = "at P_U = N(1/2, 2), P_V = N(1/3, 3/4) and alpha = 3/2"

# Lemma 4.4.3, for parabolas flat enough that its suprema are finite.
curvature_g = parameter("w_g", 0, 1)
f, g = make_parabola("f", parameter("w_f", 0, 1 / curvature_g - 1)), make_parabola("g", curvature_g)
shifted = g._replace(function=Definition("g_r", [q2], g(q2 + r)))
saddle = sup(inf(f(q1) + g(r + q2) - q1 * q2, q2), q1)
duals = q1 * q2 - f.star(q2) - g.star(q1)
ARCTAN_NOTE = "The suprema are compared through arctan, so that they need not be shown to be finite."
PARABOLA_NOTE = (
    "For convex parabolas f and g with six parameters, and their conjugates in closed form. " + ARCTAN_NOTE
)

# The threshold of the centred cases is 4 gamma + 2 lambda^2 = 1.
unit_case = {
    P_U: finite({0: "1/2", "3/2": "1/2"}),
    P_V: finite({0: "1/4", 2: "3/4"}),
    alpha: Rational(1, 2),
    lam: 1,
    gamma: 1,
}
at_unit_snrs = sample_at(unit_case)
with_gamma = unit_case, WISHART_ABOVE | {lam: 2, gamma: "3/2"}, WISHART_BELOW | {gamma: "1/20"}
without_gamma = sample_at(WISHART_SKEWED, WISHART_ABOVE, WISHART_BELOW)
solution, wishart_solution = solved.wishart(gamma=gamma), solved.wishart()
unit_F_n, unit_limit = (
    posterior.wishart_free_energy(lam=1, gamma=1),
    solved.wishart(lam=1, gamma=1).free_energy,
)
squared_uU, squared_vV = posterior.wishart_overlap(2, 0), posterior.wishart_overlap(0, 2)
mean_overlap, mean_square = (posterior.wishart_overlap(k, lam=1, gamma=1 - t, side_u=r) for k in (1, 2))
OVERLAP_NOTE = f"{SAMPLING_NOTE} {CASES_NOTE}"
DUALITY_NOTE = f"The supremum over r is evaluated as f(1, 1), by prop-4.4.1/duality. {FREE_ENERGY_NOTE}"


def state_extended_equality(*members: Expr) -> Chain:
    """Equality in the extended real line, which arctan maps one to one onto a bounded interval."""
    return equal(*map(atan, members))


# The proof of Proposition 4.4.1.
scaling = claim(
    "prop-4.4.1/scaling",
    equal(contextual.free_energy, E(rescaled.log_z) / n),
    note="The model at gamma = lambda = 1 for gamma^(1/4) U and lambda^(1/2) gamma^(-1/4) V.",
)
side_limit = claim(
    "eq-4.4.6",
    tends_to(
        posterior.wishart_free_energy(lam=1, side_u=r),
        contextual.side_limit()(r),
        n,
        **sample_at(unit_case | {r: 1}),
    ),
    note=FREE_ENERGY_NOTE,
)
derivative = claim(
    "eq-4.4.9",
    equal(
        f_n.derivative(1)(t),
        -path_model.E((uU - r_prime) ** 2) / 4 + r_prime**2 / 4 - build_diagonal_term(path_model) / 4,
    ),
    note="The o(1) comes from the diagonal of Y'.",
)
lower_bound = claim(
    "lem-4.4.2/lower-bound",
    equal(
        F_n(1, 1),
        f_linear_path(0),
        f_linear_path(1) - Integral(f_linear_path.derivative(1)(t), (t, 0, 1)),
    ),
    at_least(F_n(1, 1), L_n(r) - r**2 / 4),
    by="numerics",
)
liminf = claim(
    "lem-4.4.2/liminf",
    tends_to(unit_F_n, unit_limit, n, relation=">=", **at_unit_snrs),
    by=[side_limit, lower_bound],
    note=DUALITY_NOTE,
)
concentration = claim(
    "lem-4.4.2/concentration",
    stays_bounded(
        n ** Rational(1, 8) * (mean_square - mean_overlap**2),
        n,
        **sample_at(unit_case | {t: Rational(1, 2), r: Rational(1, 2)}),
    ),
    note=f"Weaker than printed: the variance at t = r = 1/2, not its mean along the flow. {SAMPLING_NOTE}",
)
upper_chain = claim(
    "lem-4.4.2/upper-chain",
    at_most(
        L_n(Integral(linear_r_prime, (t, 0, 1))) - Integral(linear_r_prime**2 / 4, (t, 0, 1)),
        Integral(L_n(linear_r_prime) - linear_r_prime**2 / 4, (t, 0, 1)),
        sup(L_n(r) - r**2 / 4, r, 0, rho_u),
    ),
    by="numerics",
    note="The two inequalities, for paths from r(0) = 0 whose speed is linear in t and at most rho_u. "
    "The equalities before them are eq-4.4.9 with lem-4.4.2/concentration.",
)
limsup = claim(
    "lem-4.4.2/limsup",
    tends_to(unit_F_n, unit_limit, n, relation="<=", **at_unit_snrs),
    by=[side_limit, derivative, concentration, upper_chain],
    note=f"Against the last member; the second link is lem-4.4.2/wider-range. {DUALITY_NOTE}",
)
lemma_4_4_2 = claim(
    "lem-4.4.2",
    tends_to(unit_F_n, unit_limit, n, **at_unit_snrs),
    by=[liminf, limsup],
    also="eq-4.4.7",
    note=DUALITY_NOTE,
)
lemma_4_4_3 = claim(
    "lem-4.4.3",
    state_extended_equality(sup(saddle - r**2 / 2, r), sup(q1**2 / 2 + duals, (q1, q2))),
    note=PARABOLA_NOTE,
)
proposition_4_4_1 = claim(
    "prop-4.4.1",
    tends_to(posterior.wishart_free_energy(gamma=gamma), solution.free_energy, n, **sample_at(*with_gamma)),
    by=[scaling, lemma_4_4_2, lemma_4_4_3],
    also="eq-4.4.2",
    note=f"{FREE_ENERGY_NOTE} {CASES_NOTE} The solver's f is compared with (4.4.2) in prop-4.4.1/duality. "
    "For heavy tails see thm-4.1.2/fourth-moment.",
)

# From Proposition 4.4.1 to Theorem 4.1.2.
i_mmse = erratum(
    claim(
        "eq-4.4.3",
        equal(wishart_mmse_u, MMSE_u(lam, 0), rho_u - 4 * F_n.derivative(0, 1)(lam, 0)),
        note="The correction is stated for every gamma > 0, and both of its sides are continuous at 0.",
    ),
    equal(wishart_mmse_u, MMSE_u(lam, 0)),
    equal(
        MMSE_u(lam, gamma),
        rho_u**2
        - 4 * F_n.derivative(0, 1)(lam, gamma)
        + size_remainder
        + build_diagonal_term(contextual_model),
    ),
    effect="E[U^2] should be squared, as it is in the lines that follow, and the identity has a "
    "remainder of order 1/n. Theorem 4.1.2 is not affected.",
)
lemma_4_4_1 = claim(
    "lem-4.4.1",
    equal(gaussian_f.derivative(1)(0), on_gamma.q_u**2 / 4),
    by="numerics",
    note=GAUSSIAN_NOTE,
)
derivative_bound = claim(
    "eq-4.4.4",
    tends_to(squared_uU / 4, wishart_solution.q_u**2 / 4, n, relation="<=", **without_gamma),
    by=[proposition_4_4_1, lemma_4_4_1],
    note="The two derivatives are evaluated by eq-4.4.3, without its term of order 1/n, and by lem-4.4.1. "
    + OVERLAP_NOTE,
)
overlap_bounds = claim(
    "eq-4.4.5",
    tends_to(squared_uU, wishart_solution.q_u**2, n, relation="<=", **without_gamma),
    tends_to(squared_vV, wishart_solution.q_v**2, n, relation="<=", **without_gamma),
    by=[i_mmse, derivative_bound],
    note=OVERLAP_NOTE,
)
mmse_product = claim(
    "thm-4.1.2/mmse-product",
    equal(rho_u * rho_v - wishart_model.E(uU * vV), wishart.finite_mmse),
    note="Its limit is thm-4.1.2/product-limit.",
)
product_limit = claim(
    "thm-4.1.2/product-limit",
    tends_to(
        posterior.wishart_overlap(1, 1), wishart_solution.q_u * wishart_solution.q_v, n, **without_gamma
    ),
    by=mmse_product,
    note=OVERLAP_NOTE,
)
cauchy_schwarz = claim(
    "thm-4.1.2/cauchy-schwarz",
    at_most(wishart_model.E(uU * vV) ** 2, wishart_model.E(uU**2) * wishart_model.E(vV**2)),
)
liminf_product = claim(
    "thm-4.1.2/liminf-product",
    tends_to(
        squared_uU * squared_vV,
        (wishart_solution.q_u * wishart_solution.q_v) ** 2,
        n,
        relation=">=",
        **sample_at(WISHART_SKEWED, WISHART_ABOVE),
    ),
    by=[product_limit, cauchy_schwarz],
    note="Both factors converge, by thm-4.1.2/overlap-limit, so this is the product of their liminfs. The "
    "line before gives it with a limsup in one factor, which is enough beside (4.4.5). " + SAMPLING_NOTE,
)

claims = [
    definition("eq-4.4.1", Y.observation, Y_above.observation, Y_diagonal.observation),
    erratum(
        claim("sec-4.4/free-energy-def", equal(build_printed_free_energy(2), contextual.free_energy)),
        equal(build_printed_free_energy(2 * n), contextual.free_energy),
        effect="The last term in gamma lacks a factor 1/n, in a display that the transcription garbles. "
        "Proposition 4.4.1 is about the true free energy.",
        origin="transcription",
    ),
    proposition_4_4_1,
    claim(
        "cor-4.4.1",
        tends_to(
            posterior.wishart_mmse("u", gamma=gamma),
            rho_u**2 - solution.q_u**2,
            n,
            **sample_at(unit_case, WISHART_SKEWED | {gamma: "1/4"}),
        ),
        by=[proposition_4_4_1, i_mmse],
        note=f"{SAMPLING_NOTE} That the maximiser is unique for almost all gamma is not tested.",
    ),
    erratum(
        claim(
            "sec-4.4/contextual-threshold",
            at_most(rademacher_lower_bound.subs(alpha, (1 - small_gamma**2) / lam**2), 0),
            by="numerics",
            note="The 'only if': no q_u may give (4.4.2) a positive value, with q_v at its optimum. It is "
            "refuted on the printed boundary through the smaller value for a Gaussian U (rem-1.3.1). The "
            "correction is tested everywhere below the true boundary.",
        ),
        at_most(rademacher_profile.subs(alpha, fraction * (1 - small_gamma) / lam**2), 0),
        effect="With the amplitude sqrt(gamma/n) of (4.4.1) the threshold is gamma + alpha lambda^2 = 1, and "
        "not gamma^2 + alpha lambda^2 = 1. The remark quotes another work, and no theorem uses it.",
    ),
    claim(
        "sec-4.4/contextual-threshold/above",
        chain(solved.wishart(rademacher, gaussian, gamma=gamma).q_u, ">", 0),
        given=[gamma + alpha * lam**2 > 1],
        by="numerics",
        note="The 'if'. The printed condition implies this one, which is the correct threshold.",
    ),
    i_mmse,
    derivative_bound,
    lemma_4_4_1,
    claim(
        "lem-4.4.1/gaussian-potential",
        equal(
            contextual.potential_for(gaussian, gaussian).subs({q_u: overlap_u, q_v: overlap_v}),
            gaussian_potential,
        ),
        equal(argmax(gaussian_potential, overlap_v), best_q_v),
        note="Not in the paper: (4.4.2) for standard Gaussian priors, where it is finite, and its best q_v.",
    ),
    claim(
        "lem-4.4.1/same-maximisers",
        equal(argmax(gaussian_profile.subs(gamma, 0), overlap_u), on_gamma.q_u),
        equal(best_q_v.subs(overlap_u, on_gamma.q_u), on_gamma.q_v),
        by="numerics",
        note=GAUSSIAN_NOTE,
    ),
    claim(
        "thm-4.1.2/mmse-lower",
        tends_to(
            posterior.wishart_mmse("u"), rho_u**2 - wishart_solution.q_u**2, n, relation=">=", **without_gamma
        ),
        by=[i_mmse, derivative_bound],
        note=OVERLAP_NOTE,
    ),
    claim(
        "thm-4.1.2/mmse-overlap",
        equal(wishart_mmse_u, rho_u**2 - wishart_model.E(uU**2) + size_remainder),
        note="The o(1) is Var(U^2)/n.",
    ),
    overlap_bounds,
    mmse_product,
    product_limit,
    cauchy_schwarz,
    liminf_product,
    claim(
        "thm-4.1.2/overlap-limit",
        tends_to(squared_uU, wishart_solution.q_u**2, n, **without_gamma),
        by=[overlap_bounds, liminf_product],
        note=OVERLAP_NOTE,
    ),
    scaling,
    definition("prop-4.4.1/ln-def", L_n),
    side_limit,
    definition("prop-4.4.1/l-def", contextual.side_limit()),
    lemma_4_4_2,
    definition("eq-4.4.8", path_model),
    derivative,
    lower_bound,
    liminf,
    definition("lem-4.4.2/ode", *Flow("r", (t, r), [point_model.E(uU)])(t, [start])),
    concentration,
    upper_chain,
    claim(
        "lem-4.4.2/ln-convex",
        at_least(L_n.derivative(1)(r), 0),
        at_least(L_n.derivative(2)(r), 0),
        at_most(L(0), L(1), (2 * L(0) + L(3)) / 3),
        by="numerics",
        note=f"L is tested on r = 0, 1 and 3, {NORMAL_PRIORS_NOTE}. The uniformity of the limit is not "
        "tested.",
    ),
    limsup,
    claim(
        "lem-4.4.2/wider-range",
        at_most(sup(any_L(r) - r**2 / 4, r, 0, rho), sup(any_L(r) - r**2 / 4, r)),
        note="For any rho_u, with L from a family of convex functions with four parameters.",
    ),
    claim(
        "prop-4.4.1/duality",
        equal(
            sup(L(r) - r**2 / 4, r),
            Min(contextual.limit_for(prior_u, prior_v).subs(normal_case), normal_limit + 1),
            normal_limit,
        ),
        by="numerics",
        note=f"Only {NORMAL_PRIORS_NOTE}. The last member is the value that the solver gives; the cap "
        "above it keeps "
        "the second member finite.",
    ),
    lemma_4_4_3,
    claim(
        "lem-4.4.3/fixed-r",
        state_extended_equality(
            saddle,
            sup(q1 * q2 - f.star(q2) - shifted.conjugate(q1), (q1, q2)),
            sup(g(r + q2) - f.star(q2), q2),
            sup(q1 * (q2 + r) - f.star(q2) - g.star(q1), (q1, q2)),
        ),
        note=PARABOLA_NOTE,
    ),
    claim(
        "lem-4.4.3/sup-over-r",
        state_extended_equality(
            sup(saddle - r**2 / 2, r),
            sup(sup(q1 * r - r**2 / 2, r) + duals, (q1, q2)),
            sup(q1**2 / 2 + duals, (q1, q2)),
        ),
        note=PARABOLA_NOTE,
    ),
]
