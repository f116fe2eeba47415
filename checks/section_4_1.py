"""Section 4.1: the replica-symmetric formula of the spiked Wishart model, and the limits of its errors."""

from sympy import Integral, Rational, exp, log, sqrt

from derive.claims import at_least, at_most, claim, definition, equal, erratum, stays_bounded, tends_to
from derive.exact import to_exact
from derive.expressions import E, Model, argmax, argmin, diff, inf, named, parameter, total
from derive.formulas import scalar, theorems, wishart
from derive.formulas.symbols import P_U, alpha, i, lam, m, n, q_u, q_u_star, q_v, q_v_star
from derive.priors import Mixture, bernoulli, gaussian, two_point
from derive.quantities import posterior, solved

from . import section_4_3_2, section_4_4
from ._lemmas import get_lemmas
from ._theorems import (
    BAYES_RULE_NOTE,
    CASES_NOTE,
    CENTRED,
    FREE_ENERGY_NOTE,
    SAMPLING_NOTE,
    WISHART_ABOVE,
    WISHART_BELOW,
    WISHART_SKEWED,
    f,
    sample_at,
)

(U, u), (V, v) = (signal.copies() for signal in wishart.signals())
prior_mean = Model(wishart.signals()).bracket  # against the priors
likelihood, weight = theorems.wishart_likelihood(u, v), exp(wishart.hamiltonian)
test_function = f(u[1], v[1])

F_n, F = wishart.free_energy, wishart.potential
next_u, next_v = wishart.state_evolution_u, wishart.state_evolution_v

maximiser = solved.wishart()  # the point of Gamma with the greatest potential
at_maximiser = {q_u_star: maximiser.q_u, q_v_star: maximiser.q_v}
every_case = sample_at(WISHART_SKEWED, WISHART_ABOVE, WISHART_BELOW)
sampled_mmse = posterior.wishart_mmse()

three_point_priors = Mixture([(1, "1/20", 2)]), two_point("1/50")
point = solved.wishart(*three_point_priors, "3/10", "3/2")
point_u, point_v = named("q_u^*", point.q_u), named("q_v^*", point.q_v)
three_point_case = {lam: to_exact("3/10"), alpha: to_exact("3/2")}
F_three_point = wishart.potential_for(*three_point_priors).subs(three_point_case)
THREE_POINT_NOTE = (
    "For N(1/20, 2) and two_point(1/50) at lambda = 3/10 and alpha = 3/2: Gamma has three points."
)

first_order_prior = two_point("1/50")
lam_c = solved.wishart(first_order_prior, gaussian, alpha=2).threshold("information")
before_lam_c, after_lam_c = Rational(436, 1000), Rational(445, 1000)
first_order_maximiser = theorems.covariance_maximiser_for(first_order_prior).subs(alpha, 2)

# The terms i = j of MMSE^(u), which involve the fourth moment of P_U.
diagonal = total(i, E((U[i] ** 2 - wishart.model().bracket(u[i] ** 2)) ** 2)) / n**2
second_moment, fourth_moment = scalar.moment(P_U, 2, "u"), scalar.moment(P_U, 4, "u")
y, K = parameter("y"), parameter("K", 1)
heavy_second, heavy_fourth = (Integral(y**order * 3 / y**4, (y, 1, K)) for order in (2, 4))

theorem_4_1_1 = claim(
    "thm-4.1.1",
    tends_to(posterior.wishart_free_energy(), maximiser.free_energy, n, **every_case),
    by=get_lemmas(section_4_3_2, "sec-4.3.2/lambda-scaling", "eq-4.3.4"),
    also="eq-4.1.5",
    note="The limit is the supremum over Gamma; its other form is thm-4.1.1/sup-inf. "
    f"{FREE_ENERGY_NOTE} {CASES_NOTE}",
)
proposition_4_1_1 = claim(
    "prop-4.1.1",
    tends_to(sampled_mmse, wishart.mmse.subs(at_maximiser), n, **every_case),
    by=theorem_4_1_1,
    also="eq-4.1.6",
    note=f"{SAMPLING_NOTE} {CASES_NOTE} That D_alpha misses only a countable set is not tested.",
)
theorem_4_1_2 = claim(
    "thm-4.1.2",
    tends_to(posterior.wishart_mmse("u"), wishart.mmse_u.subs(at_maximiser), n, **every_case),
    tends_to(posterior.wishart_mmse("v"), wishart.mmse_v.subs(at_maximiser), n, **every_case),
    by=[proposition_4_1_1, *get_lemmas(section_4_4, "thm-4.1.2/mmse-overlap", "thm-4.1.2/overlap-limit")],
    note=f"{SAMPLING_NOTE} {CASES_NOTE} For heavy tails see thm-4.1.2/fourth-moment.",
)

claims = [
    definition("eq-4.1.1", wishart.hamiltonian),
    claim(
        "eq-4.1.2",
        equal(
            prior_mean(test_function * likelihood) / prior_mean(likelihood),
            prior_mean(test_function * weight) / prior_mean(weight),
            wishart.model().bracket(test_function),
        ),
        note=BAYES_RULE_NOTE,
    ),
    definition("sec-4.1/free-energy-def", F_n),
    claim("sec-4.1/free-energy-integral", equal(F_n, E(log(prior_mean(weight))) / n)),
    definition("def-4.1.1", next_u, next_v, also="eq-4.1.3", note="Gamma is where these equal q_u and q_v."),
    claim(
        "def-4.1.1/nonempty",
        at_most(0, next_u, second_moment),
        note="The first coordinate of the map stays in its interval, for every prior; the second is the same "
        "function of another prior. thm-4.1.1/same-couples exhibits a fixed point.",
    ),
    definition("eq-4.1.4", F),
    claim(
        "eq-4.1.4/stationary",
        equal(diff(F, q_v), lam * alpha / 2 * (next_u - q_u)),
        equal(diff(F, q_u), lam * alpha / 2 * (next_v - q_v)),
        note="Gamma is the set of stationary points of the potential.",
    ),
    theorem_4_1_1,
    claim(
        "thm-4.1.1/sup-inf",
        equal(point.count("fixed_points"), 3),
        equal(point.free_energy, theorems.wishart_limit_for(*three_point_priors).subs(three_point_case)),
        by="numerics",
        note=THREE_POINT_NOTE,
    ),
    claim(
        "thm-4.1.1/same-couples",
        equal(point_u, argmax(inf(F_three_point, q_v), q_u)),
        equal(point_v, argmin(F_three_point.subs(q_u, point_u), q_v)),
        by="numerics",
        note=THREE_POINT_NOTE,
    ),
    proposition_4_1_1,
    definition("eq-4.1.7", maximiser.threshold("information")),
    claim(
        "sec-4.1/threshold-dichotomy",
        equal(solved.wishart(CENTRED, gaussian, alpha="1/2").threshold("information"), 1 / sqrt(2)),
        tends_to(sampled_mmse, wishart.dummy_mse, n, **sample_at(WISHART_BELOW)),
        tends_to(sampled_mmse, wishart.dummy_mse / 2, n, relation="<=", **sample_at(WISHART_ABOVE)),
        at_most(before_lam_c, lam_c, after_lam_c),
        at_most(first_order_maximiser.subs(lam, before_lam_c), Rational(1, 10**6)),
        at_least(first_order_maximiser.subs(lam, after_lam_c), Rational(1, 10)),
        by="numerics",
        note="MMSE_n is sampled on each side of a continuous transition. At a jump, for two_point(1/50), a "
        "Gaussian V and alpha = 2, the maximiser of Corollary 4.2.1 is searched for 1% from the solver's "
        "lambda_c on each side.",
    ),
    definition("sec-4.1/mmse-u-v-def", theorems.finite_mmse_u, theorems.finite_mmse_v),
    theorem_4_1_2,
    claim(
        "thm-4.1.2/diagonal",
        at_least(
            theorems.factor_mmse(wishart.model(P_U, bernoulli("1/2"))),
            (fourth_moment - second_moment**2) / (2**m * n),
        ),
        by="numerics",
        note="Not in the paper. With probability 2^-m this V is 0, and Y says nothing of U_i^2.",
    ),
    erratum(
        claim(
            "thm-4.1.2/fourth-moment",
            stays_bounded((heavy_fourth - heavy_second**2) / (2**m * n), K),
            note="A consequence of the theorem, not a printed line: for the density 3/y^4 on y > 1, whose "
            "second moment is 3, the lower bound thm-4.1.2/diagonal must be finite. Its integrals are cut at "
            "K. The correction bounds the terms i = j.",
        ),
        at_most(diagonal, fourth_moment / n),
        effect="These results assume only second moments, but their errors include the terms i = j, which "
        "can be infinite at every n when the fourth moment is. With finite fourth moments these terms are "
        "O(1/n), and the statements stand as printed. The other cases are argued, not computed: with a "
        "Gaussian V, Y fixes a large U_i only up to a factor; and the F_n of Proposition 4.4.1 has the terms "
        "i = j of Y', whose mean holds gamma E[U^4]/(2n).",
        affects="Theorem 4.1.2, Corollary 4.2.1 and Proposition 4.4.1 with its corollary need one more "
        "hypothesis: finite fourth moments.",
    ),
]
