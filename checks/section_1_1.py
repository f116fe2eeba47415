"""Section 1.1: the Gaussian channel, its posterior, free energy and MMSE."""

from sympy import exp, log, sqrt

from derive.claims import at_least, claim, definition, equal, tends_to
from derive.expressions import E, function, parameter, total
from derive.formulas import estimation, vector
from derive.formulas.estimation import bayes_mean, density_ratio, mse, prior_mean, squared_norm
from derive.formulas.symbols import i, j, lam, n

from ._channel import MMSE, F, X, Y, bracket, f, g, h, information, lam_1, posterior, signal_power, x

theta = function("theta", positive=False)
estimate = theta(Y[i], total(j, h(Y[j])))
H = sqrt(lam) * total(i, x[i] * Y[i]) - lam / 2 * squared_norm(x[i])
lam_2 = parameter("lambda_2", 0, lam_1)

ESTIMATOR_NOTE = "The estimator's entry i is any function of Y_i and of any additive statistic of Y."
TEST_FUNCTION_NOTE = "The test functions are any functions of the entries at given sites."

claims = [
    definition("eq-1.1.1", Y.observation, vector.signal().prior),
    definition("sec-1.1/mse", mse(estimate)),
    claim(
        "sec-1.1/mmse",
        equal(mse(estimate), MMSE(lam) + E(squared_norm(estimate - bracket(x[i])))),
        equal(MMSE(lam), mse(bayes_mean(x[i]))),
        note="The minimum is stated through its exact excess, which vanishes at E[X|Y]. " + ESTIMATOR_NOTE,
    ),
    claim(
        "eq-1.1.2",
        equal(bayes_mean(f(x[j])), prior_mean(f(x[j]) * exp(H)) / prior_mean(exp(H)), bracket(f(x[j]))),
        note=TEST_FUNCTION_NOTE,
    ),
    claim("eq-1.1.2/hamiltonian", equal(H, vector.hamiltonian)),
    definition("def-1.1.1", vector.hamiltonian, estimation.partition_function),
    claim("def-1.1.1/log-partition", equal(log(estimation.partition_function), posterior.log_z)),
    definition("sec-1.1/gibbs-bracket", bracket(f(x[i]))),
    claim(
        "sec-1.1/conditional-expectation",
        equal(E(g(Y[j]) * bracket(f(x[i]))), E(g(Y[j]) * f(X[i]))),
        note="The bracket has the property that defines E[f(X)|Y]. " + TEST_FUNCTION_NOTE,
    ),
    definition("def-1.1.2", F),
    claim(
        "eq-1.1.3",
        equal(F(lam), lam / 2 * signal_power - information(lam)),
        equal(vector.mutual_information, information(lam)),
        note="I(lambda) is I(X; Y), as the Kullback-Leibler divergence that defines it.",
    ),
    claim(
        "eq-1.1.3/radon-nikodym",
        equal(E(prior_mean(density_ratio(x[i]) * f(x[j], Y[j]))), E(f(X[j], Y[j]))),
        note="Weighted by the printed ratio, an independent pair (x, Y) has the law of (X, Y). "
        + TEST_FUNCTION_NOTE,
    ),
    claim(
        "eq-1.1.3/mi-chain",
        equal(
            estimation.divergence,
            -E(log(prior_mean(exp(H - sqrt(lam) * total(i, X[i] * Y[i]) + lam / 2 * squared_norm(X[i]))))),
            -F(lam) + lam / 2 * signal_power,
        ),
    ),
    claim(
        "prop-1.1.1",
        at_least(MMSE(lam_2), MMSE(lam_1)),
        equal(MMSE(0), estimation.prior_variance),
        note="The limit is prop-1.1.1/vanishing.",
    ),
    claim("prop-1.1.1/vanishing", tends_to(MMSE(lam), 0, lam, along=(1, 4, 16, 64, 256))),
    claim(
        "prop-1.1.2",
        tends_to(MMSE(lam), MMSE(0), lam, 0, at={n: 2}),
        tends_to(MMSE(lam), MMSE(lam_1), lam, lam_1, at={n: 2, lam_1: 1}),
        tends_to(MMSE(lam), MMSE(lam_1), lam, lam_1, from_below=True, at={n: 2, lam_1: 1}),
        note="For n = 2, at lambda = 0 and from both sides at lambda = 1.",
    ),
]
