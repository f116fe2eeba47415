"""Appendix A.2: the MMSE is continuous, by a bound on the moments of the error."""

from sympy import factorial, sqrt

from derive.claims import at_most, chain, claim, equal, tends_to
from derive.expressions import Definition, E, parameter, total
from derive.formulas.estimation import bayes_mean, prior_variance, squared_norm
from derive.formulas.symbols import Z, i, j, lam, n, p

from ._channel import MMSE, SMALL_SNR_VALUES, X, Y, bracket, g, x

error = squared_norm(X[i] - bracket(x[i]))
noise = Y[i] - sqrt(lam) * x[i]  # what Z_i is, given Y, if the signal is x
noise_mean = Definition("E[Z|Y]", [i], bracket(noise), r"\mathbb{E}[Z|Y]")
noise_moment = E(squared_norm(Z[i]) ** p)
lam_0 = parameter("lambda_0", 0, lam)

INTEGER_P_NOTE = "For whole numbers p."

claims = [
    claim(
        "prop-1.1.2/posterior-mean-limit",
        equal(bracket(x[i]), bayes_mean(x[i])),
        tends_to(bayes_mean(x[i]), E(X[i]), lam, 0, along=SMALL_SNR_VALUES),
    ),
    claim(
        "prop-1.1.2/fatou",
        tends_to(error, squared_norm(X[i] - E(X[i])), lam, 0, along=SMALL_SNR_VALUES, at={n: 2}),
        tends_to(MMSE(lam), prior_variance, lam, 0, at={n: 2}),
        note="The liminf under E is a limit, and so is that of the MMSE, as the next line concludes. "
        "For n = 2.",
    ),
    claim(
        "lem-A.1",
        at_most(E(error**p), 2**p * factorial(2 * p) / (lam**p * factorial(p)) * n ** (p + 1)),
        by="numerics",
        note=f"(2p!) is read as (2p)!, which the last line of the proof prints. {INTEGER_P_NOTE}",
    ),
    claim(
        "lem-A.1/error-as-noise",
        equal(
            sqrt(lam) * (X[i] - bracket(x[i])),
            sqrt(lam) * X[i] - bracket(sqrt(lam) * x[i]),
            Y[i] - Z[i] - bracket(Y[i] - noise),
            noise_mean[i] - Z[i],
        ),
        equal(E(g(Y[j]) * noise_mean[i]), E(g(Y[j]) * Z[i])),
        note="The second statement confirms the expression used for E[Z|Y].",
    ),
    claim(
        "lem-A.1/moment-chain",
        chain(
            E(error**p),
            "=", E(squared_norm(noise_mean[i] - Z[i]) ** p) / lam**p,
            "<=", 2 ** (2 * p - 1) / lam**p * E(squared_norm(noise_mean[i]) ** p + squared_norm(Z[i]) ** p),
            "<=", 2 ** (2 * p) / lam**p * noise_moment,
        ),
        by="numerics",
        note=INTEGER_P_NOTE,
    ),
    claim(
        "lem-A.1/gaussian-moment",
        chain(
            noise_moment,
            "<=", n**p * E(total(i, Z[i] ** (2 * p))),
            "=", n ** (p + 1) * factorial(2 * p) / (2**p * factorial(p)),
        ),
        by="numerics",
        note=INTEGER_P_NOTE,
    ),
    claim(
        "prop-1.1.2/l2-bounded",
        at_most(E(error**2), 48 * n**3 / lam_0**2),
        by="numerics",
        note="With the bound that Lemma A.1 gives at p = 2.",
    ),
]  # fmt: skip
