"""Section 3.1: the replica-symmetric formula of the spiked Wigner model, and the limit of its MMSE."""

from sympy import Rational, exp, log, sqrt

from derive.claims import at_least, at_most, chain, claim, definition, equal, tends_to, untested
from derive.expressions import Definition, E, Model, diff, total
from derive.formulas import scalar, theorems, wigner
from derive.formulas.symbols import P_0, Z, i, j, lam, n, q
from derive.priors import two_point
from derive.quantities import posterior, solved

from . import section_3_3_1, section_3_3_5, section_3_3_7
from ._lemmas import get_lemmas
from ._theorems import (
    BAYES_RULE_NOTE,
    CASES_NOTE,
    CENTRED,
    FREE_ENERGY_NOTE,
    SAMPLING_NOTE,
    THREE_ATOMS,
    WIGNER_ABOVE,
    WIGNER_BELOW,
    WIGNER_SKEWED,
    LimitOptions,
    f,
    s,
    sample_at,
)

X, x = wigner.signal().copies()
Y = wigner.channel()
gibbs = wigner.model()
prior_mean = Model(wigner.signal()).bracket  # against the prior
likelihood = theorems.wigner_likelihood(x)
exponent = total(i < j, x[i] * x[j] * sqrt(lam / n) * Y[i, j] - lam / (2 * n) * x[i] ** 2 * x[j] ** 2)
test_function = f(x[1], x[2])

X_0, x_0 = scalar.signal().copies()
scalar_exponent = sqrt(lam * q) * Z.scalar * x_0 + lam * q * x_0 * X_0 - lam / 2 * q * x_0**2
d_psi = scalar.psi_definition().derivative(1)
second_moment = scalar.moment(P_0, 2)

F_n, F = wigner.free_energy, wigner.potential
limit = theorems.wigner_limit
q_star = Definition("q^*", [lam], theorems.wigner_maximiser)(lam)
every_case = sample_at(WIGNER_SKEWED, WIGNER_ABOVE, WIGNER_BELOW)
sampled_F_n, sampled_mmse = posterior.wigner_free_energy(), posterior.wigner_mmse()
signal_energy = lam * (n - 1) / (4 * n) * second_moment**2

# A first-order transition: at lambda_c the potential has two maximisers.
first_order_prior = two_point("1/20")
lam_c = solved.wigner(first_order_prior).threshold("information")
at_jump, after_jump, before_jump = (solved.wigner(first_order_prior, lam_c + shift) for shift in (0, s, -s))
right_slope = (after_jump.free_energy - at_jump.free_energy) / s
left_slope = (at_jump.free_energy - before_jump.free_energy) / s
shrinking_steps: LimitOptions = {"along": ("1/100", "1/1000", "1/10000")}

before_lam_c, after_lam_c = Rational(595, 1000), Rational(605, 1000)
first_order_maximiser = theorems.wigner_maximiser_for(first_order_prior)

theorem_3_1_1 = claim(
    "thm-3.1.1",
    tends_to(sampled_F_n, limit, n, **every_case),
    by=[
        *get_lemmas(section_3_3_1, "prop-3.3.1"),
        *get_lemmas(section_3_3_5, "sec-3.3.5/upper-bound"),
        *get_lemmas(section_3_3_7, "sec-3.3.7/conclusion"),
    ],
    also="eq-3.1.4",
    note=f"{FREE_ENERGY_NOTE} {CASES_NOTE}",
)
finite_information = claim(
    "cor-3.1.1/finite-n",
    equal(theorems.wigner_information / n, signal_energy - F_n),
    note="What (1.1.3) gives at size n. I(X; Y) is the Kullback-Leibler divergence that defines it.",
)
proposition_3_1_1 = claim(
    "prop-3.1.1",
    equal(diff(limit, lam), q_star**2 / 4),
    note="The formula for f'. What happens off D is prop-3.1.1/envelope; that D misses only a "
    "countable set is not tested.",
)
convexity = claim("cor-3.1.2/convex", at_least(diff(F_n, lam, 2), 0), by="numerics")
i_mmse = claim("eq-3.1.6", equal((n - 1) / (4 * n) * (second_moment**2 - wigner.finite_mmse), diff(F_n, lam)))
derivative_limit = claim(
    "eq-3.1.6/limit",
    tends_to((n - 1) / (4 * n) * (second_moment**2 - sampled_mmse), q_star**2 / 4, n, **every_case),
    by=[theorem_3_1_1, proposition_3_1_1, convexity, i_mmse],
    note=f"F_n' is evaluated by (3.1.6). {SAMPLING_NOTE} {CASES_NOTE}",
)

claims = [
    definition("eq-3.1.1", wigner.hamiltonian),
    claim(
        "eq-3.1.2",
        equal(
            prior_mean(test_function * likelihood) / prior_mean(likelihood),
            prior_mean(test_function * exp(exponent)) / exp(gibbs.log_z),
            prior_mean(test_function * exp(wigner.hamiltonian)) / exp(gibbs.log_z),
            gibbs.bracket(test_function),
        ),
        note=BAYES_RULE_NOTE,
    ),
    definition("sec-3.1/free-energy-def", F_n),
    claim("sec-3.1/free-energy-integral", equal(E(log(prior_mean(exp(wigner.hamiltonian)))) / n, F_n)),
    definition("eq-3.1.3", F),
    claim(
        "eq-3.1.3/integral",
        equal(F, E(log(Model(scalar.signal()).bracket(exp(scalar_exponent)))) - lam / 4 * q**2),
    ),
    theorem_3_1_1,
    finite_information,
    claim(
        "cor-3.1.1",
        tends_to(signal_energy - sampled_F_n, wigner.mutual_information_for(P_0, q_star), n, **every_case),
        by=[theorem_3_1_1, finite_information],
        note=f"The supremum is the potential at its maximiser. {FREE_ENERGY_NOTE} {CASES_NOTE}",
    ),
    definition("sec-3.1/set-D", q_star.definition, note="D is where this maximiser has a value."),
    proposition_3_1_1,
    claim("prop-3.1.1/dq", equal(diff(F, q), lam * d_psi(lam * q) - lam * q / 2)),
    claim(
        "prop-3.1.1/dq-bound",
        at_most(lam * d_psi(lam * q) - lam * q / 2, lam / 2 * (second_moment - q)),
    ),
    claim(
        "prop-3.1.1/maximiser-range",
        at_most(wigner.potential_for(P_0, second_moment + s), wigner.potential_for(P_0, second_moment)),
        by="numerics",
        note="No point beyond E[X^2] does better than E[X^2].",
    ),
    claim("prop-3.1.1/stationarity", equal(q_star, wigner.state_evolution_for(P_0, q_star)), by="numerics"),
    claim(
        "prop-3.1.1/dlambda",
        equal(diff(F, lam), q * d_psi(lam * q) - q**2 / 4, q**2 / 4 + q / lam * diff(F, q)),
        note="For every q, with the exact remainder, which vanishes at a maximiser.",
    ),
    claim(
        "prop-3.1.1/envelope",
        equal(at_jump.count("maximisers"), 2),
        tends_to(right_slope - after_jump.q**2 / 4, 0, s, 0, **shrinking_steps),
        tends_to(left_slope - before_jump.q**2 / 4, 0, s, 0, **shrinking_steps),
        tends_to(right_slope - left_slope, "1/20", s, 0, relation=">=", **shrinking_steps),
        note="At lambda_c of two_point(1/20), each side of f has the slope of its own maximiser, and the "
        "two differ. For a single maximiser, see prop-3.1.1.",
    ),
    claim(
        "cor-3.1.2",
        tends_to(sampled_mmse, wigner.mmse_for(P_0, q_star), n, **every_case),
        by=[i_mmse, derivative_limit],
        also="eq-3.1.5",
        note=f"{SAMPLING_NOTE} {CASES_NOTE}",
    ),
    convexity,
    i_mmse,
    derivative_limit,
    definition("eq-3.1.7", solved.wigner().threshold("information")),
    claim(
        "sec-3.1/threshold-dichotomy",
        equal(solved.wigner(CENTRED).threshold("information"), Rational(1, 4)),
        tends_to(sampled_mmse, wigner.dummy_mse, n, **sample_at(WIGNER_BELOW)),
        tends_to(sampled_mmse, wigner.dummy_mse / 4, n, relation="<=", **sample_at(WIGNER_ABOVE)),
        at_most(before_lam_c, lam_c, after_lam_c),
        at_most(first_order_maximiser.subs(lam, before_lam_c), Rational(1, 10**6)),
        at_least(first_order_maximiser.subs(lam, after_lam_c), Rational(1, 2)),
        chain(
            wigner.mmse_for(THREE_ATOMS, theorems.wigner_maximiser_for(THREE_ATOMS)),
            "<",
            wigner.dummy_mse_for(THREE_ATOMS),
        ),
        by="numerics",
        note="For a prior that is not a point mass, as Chapter 4 assumes outright. MMSE_n is sampled on each "
        "side of a continuous transition. At a jump, the maximiser of (3.1.3) is searched for 1% from the "
        "solver's lambda_c on each side. A non-zero mean gives lambda_c = 0.",
    ),
    untested(
        "sec-3.1/contiguity",
        "A cited result on all tests that tell two sequences of laws apart, which no finite size can show.",
    ),
]
