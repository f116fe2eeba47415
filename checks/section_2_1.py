"""Section 2.1: the pinning lemma.

Y is an arbitrary channel with a finite alphabet. Given L, the vector (L_i X_i) carries the same information
as Y', and stands for it.
"""

from sympy import Expr, Integral, Max, S, exp, log, sqrt

from derive.claims import at_most, chain, claim, definition, equal, erratum
from derive.expressions import Definition, E, Model, Signal, find_instances, named, overlap, parameter, total
from derive.expressions import information as info
from derive.formulas import observation, pinning
from derive.formulas.observation import Observed
from derive.formulas.pinning import epsilon
from derive.formulas.symbols import P_X, i, j, n
from derive.priors import AnyPrior

K = parameter("K")
epsilon_0 = parameter("epsilon_0", 0, 1)
P = AnyPrior("P_0", bound=K)

signal = observation.signal(P)
X, x, x2 = signal.copies(2)
L = pinning.mask(signal).planted
point = Signal("s", n, P).planted  # an arbitrary point of S^n

prior, given_y, given_y_and_erasure = Model(signal), Observed(P), Observed(P, epsilon)
gibbs = observation.at_fixed_y(P)
H_n = named("H_n(x)", gibbs.hamiltonian, "H_n(x)")
H_bar = named("H_n(xbar)", pinning.pinned(gibbs.hamiltonian, signal), r"H_n(\bar{x})")
P0, H_P0 = info.mass(P), info.prior_entropy(P)

matches_revealed = named(
    "1(x = Y' where L = 1)",
    info.indicator(L[i] * x[i], L[i] * X[i], over=i),
    r"\mathbf{1}(x_i = Y'_i \text{ where } L_i = 1)",
)
weight = (
    matches_revealed * info.positive_product(i, P0(x[i]) ** (1 - L[i])) * exp(H_n)
)  # the numerator of (2.1.1)
Z_n = named("Z_n", exp(gibbs.log_z), r"\mathcal{Z}_n")
Z_eps = named("Z_{n,eps}", info.sum_over_configurations(signal, weight), r"\mathcal{Z}_{n,\epsilon}")
is_point = info.indicator(x[i], point[i], over=i)

F_n = named("F_n", given_y.free_energy)
F_eps = named("F_{n,eps}", given_y_and_erasure.free_energy, r"F_{n,\epsilon}")
P_given_L = named("P(Y'|L)", info.likelihood(prior, L[i] * x[i], over=i), r"P(Y' \mid L)")
P_given_YL = named("P(Y'|Y,L)", info.likelihood(gibbs, L[i] * x[i], over=i), r"P(Y' \mid Y, L)")
H_given_L = named("H(Y'|L)", info.entropy(prior, L[i] * x[i], over=i), r"H(Y' \mid L)")
H_given_YL = named("H(Y'|Y,L)", info.entropy(given_y, L[i] * x[i], over=i), r"H(Y' \mid Y, L)")
I_ij = Definition("I", [i, j], info.mutual_information(given_y_and_erasure, x[i], x[j]))

R = overlap(x, x2)
variance = Integral(given_y_and_erasure.E((R - given_y_and_erasure.bracket(R)) ** 2), (epsilon, 0, epsilon_0))
information = Integral(total((i, j), I_ij[i, j]) / n**2, (epsilon, 0, epsilon_0))


def remove_observation(side: Expr) -> Expr:
    """The case H_n = 0, whose witnesses need no test function."""
    return side.xreplace(dict.fromkeys(find_instances(side, observation.g), S.Zero))


def build_divergence(posterior: Model, first: Expr, second: Expr) -> Expr:
    """D_KL of the joint law of two entries from the product of their laws."""
    marginals = info.law(posterior, first), info.law(posterior, second)
    return info.relative_entropy(posterior, [first, second], info.independent(*marginals))


# Given Y and Y', the law of X is some measure on S^n, so the steps that hold pointwise take an arbitrary one.
ANY_MEASURE_NOTE = "For an arbitrary measure on S^n in place of the posterior given Y and Y'."
mean = gibbs.bracket
P_ij, P_i, P_j = info.law(gibbs, x[i], x[j]), info.law(gibbs, x[i]), info.law(gibbs, x[j])
covariance = info.sum_over_support(P, lambda v, w: v * w * P_ij(v, w) - v * w * P_i(v) * P_j(w), count=2)
D_TV = named("D_TV", info.total_variation(P, P_ij, info.independent(P_i, P_j)), r"\mathcal{D}_{\mathrm{TV}}")
D_KL = named("D_KL", build_divergence(gibbs, x[i], x[j]), r"\mathcal{D}_{\mathrm{KL}}")
P_11, P_1 = info.law(prior, x[1], x[1]), info.law(prior, x[1])
prior_covariance = prior.bracket(x[1] ** 2) - prior.bracket(x[1]) ** 2
prior_D_TV = info.total_variation(P, P_11, info.independent(P_1, P_1))

any_law = Model(observation.signal(P_X))  # with X drawn from that measure too
replica = observation.signal(P_X).replica()

FINITE_ALPHABET_NOTE = "For every observation Y of finite alphabet."
INFORMATION_NOTE = f"I[i,j] is I(X_i; X_j | Y, Y'). {FINITE_ALPHABET_NOTE}"

# D_KL and I are never negative. Under a root they are written max(., 0), since that is not proved here.
claims = [
    definition("sec-2.1/erasure-channel", L[i] * X[i], pinning.mask(signal).prior, note="* is written as 0."),
    claim(
        "eq-2.1.1",
        equal(
            gibbs.bracket(is_point * matches_revealed) / gibbs.bracket(matches_revealed),
            info.sum_over_configurations(signal, is_point * weight) / Z_eps,
            pinning.bracket(gibbs, is_point),
        ),
        note="At any point S. The first member conditions the posterior given Y on Y'. The last, which is "
        "added, is the law of xbar under H_n(xbar): the form that the other checks use.",
    ),
    definition("eq-2.1.2", pinning.masked(x[i])),
    claim(
        "sec-2.1/perturbed-free-energy",
        equal(
            log(Z_eps) / n,
            log(info.sum_over_configurations(signal, info.product_mass(x) * exp(H_bar))) / n,
        ),
        note="For each value of X, Y and L, before the expectation is taken.",
    ),
    claim("prop-2.1.1", at_most(abs(F_eps - F_n), H_P0 * epsilon), by="numerics", note=FINITE_ALPHABET_NOTE),
    claim(
        "prop-2.1.1/likelihood-ratio",
        equal(
            P_given_YL,
            info.sum_over_configurations(signal, matches_revealed * exp(H_n) * info.product_mass(x)) / Z_n,
            Z_eps / Z_n * info.positive_product(i, P0(X[i]) ** L[i]),
            Z_eps / Z_n * P_given_L,
        ),
    ),
    claim(
        "prop-2.1.1/entropy-difference",
        equal(n * F_eps - n * F_n, H_given_L - H_given_YL),
        note=FINITE_ALPHABET_NOTE,
    ),
    claim(
        "prop-2.1.1/entropy-bounds",
        chain(0, "<=", H_given_YL, "<=", H_given_L, "=", n * epsilon * H_P0),
        by="numerics",
        note=FINITE_ALPHABET_NOTE,
    ),
    claim("lem-2.1.1", at_most(information, 2 / n * H_P0), by="numerics", note=INFORMATION_NOTE),
    claim(
        "prop-2.1.2",
        at_most(variance, 4 * K**4 * sqrt(2 * H_P0) * sqrt(epsilon_0 / n)),
        by="numerics",
        note=f"With the constant C = 4 K^4 sqrt(2 H(P_0)) of the corrected proof. {FINITE_ALPHABET_NOTE}",
    ),
    claim(
        "prop-2.1.2/variance-expansion",
        equal(
            mean((R - mean(R)) ** 2),
            mean(R**2) - mean(R) ** 2,
            total((i, j), mean(x[i] * x2[i] * x[j] * x2[j]) - mean(x[i] * x2[i]) * mean(x[j] * x2[j])) / n**2,
            total((i, j), mean(x[i] * x[j]) ** 2 - mean(x[i]) ** 2 * mean(x[j]) ** 2) / n**2,
        ),
        note=ANY_MEASURE_NOTE,
    ),
    claim(
        "prop-2.1.2/difference-of-squares",
        chain(
            mean(x[i] * x[j]) ** 2 - mean(x[i]) ** 2 * mean(x[j]) ** 2,
            "<=",
            2 * K**2 * abs(mean(x[i] * x[j]) - mean(x[i]) * mean(x[j])),
            "=",
            2 * K**2 * abs(covariance),
        ),
        note=ANY_MEASURE_NOTE,
    ),
    erratum(
        claim(
            "prop-2.1.2/total-variation",
            at_most(2 * K**2 * abs(prior_covariance), 4 * K**2 * prior_D_TV),
            note=f"Refuted at i = j, with nothing observed. The correction: {ANY_MEASURE_NOTE}",
        ),
        at_most(2 * K**2 * abs(covariance), 4 * K**4 * D_TV),
        effect="The factor x_i x_j is as large as K^2, so 4K^2 should be 4K^4; the printed bound needs "
        "K <= 1. Proposition 2.1.2 stands, with another constant.",
    ),
    claim(
        "prop-2.1.2/pinsker",
        at_most(4 * K**2 * D_TV, 4 * K**2 * sqrt(Max(D_KL, 0))),
        by="pinsker",
        note=ANY_MEASURE_NOTE,
    ),
    claim(
        "prop-2.1.2/mi-as-kl",
        equal(
            info.mutual_information(any_law, replica[i], replica[j]),
            E(build_divergence(any_law, replica[i], replica[j])),
        ),
        note=f"{ANY_MEASURE_NOTE} The mutual information is H(X_i) + H(X_j) - H(X_i, X_j).",
    ),
    erratum(
        claim(
            "prop-2.1.2/final-chain",
            at_most(
                variance,
                4 * K**2 * sqrt(epsilon_0 * Max(information, 0)),
                4 * K**2 * sqrt(2 * epsilon_0 * H_P0 / n),
            ).map_expressions(remove_observation),
            by="numerics",
            note=INFORMATION_NOTE,
        ),
        at_most(
            variance,
            4 * K**4 * sqrt(epsilon_0 * Max(information, 0)),
            4 * K**4 * sqrt(2 * epsilon_0 * H_P0 / n),
        ),
        effect="The first bound inherits 4K^2 for 4K^4, and fails for large K: its left side grows as K^4. "
        "Proposition 2.1.2 stands, with another constant.",
    ),
]
