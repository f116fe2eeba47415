"""Appendix A.1: the MMSE decreases, by comparison with a noisier copy of the observation."""

from sympy import sqrt

from derive.claims import chain, claim, definition, equal
from derive.expressions import Definition, Model, Noise, parameter, total
from derive.formulas import vector
from derive.formulas.estimation import mse, prior_variance
from derive.formulas.symbols import i, j, lam, n

from ._channel import MMSE, X, Y, lam_1, x

lam_2 = parameter("lambda_2", 0, lam_1)
D1, D2 = 1 / lam_1, 1 / lam_2
Z1, Z2 = Noise("Z_1"), Noise("Z_2")
Y1 = Definition("Y_1", [i], X[i] + sqrt(D1) * Z1[i])
Y2 = Definition("Y_2", [i], X[i] + sqrt(D1) * Z1[i] + sqrt(D2 - D1) * Z2[i])

# Each Hamiltonian is the Gaussian log-density of what is given, up to terms without x.
given_Y1 = Model(vector.signal(), total(j, x[j] * Y1[j] - x[j] ** 2 / 2) / D1, label=["Y_1"])
given_Y2 = Model(vector.signal(), total(j, x[j] * Y2[j] - x[j] ** 2 / 2) / D2, label=["Y_2"])
a, b = Y1[j] - x[j], Y2[j] - x[j]
given_Y1_Z2 = Model(vector.signal(), -total(j, a**2 / D1 + Z2[j] ** 2) / 2, label=["Y_1", "Z_2"])
given_Y1_Y2 = Model(
    vector.signal(),
    -total(j, D2 * a**2 - 2 * D1 * a * b + D1 * b**2) / (2 * D1 * (D2 - D1)),
    label=["Y_1", "Y_2"],
)
error_1, error_2 = mse(given_Y1.bracket(x[i])), mse(given_Y2.bracket(x[i]))

claims = [
    definition("prop-1.1.1/degraded-channel", Y1, Y2),
    claim(
        "prop-1.1.1/monotone-chain",
        equal(given_Y1.bracket(x[i]), given_Y1_Z2.bracket(x[i]), given_Y1_Y2.bracket(x[i])),
        chain(MMSE(lam_1), "=", error_1, "<=", error_2, "=", MMSE(lam_2)),
        note="The second and third equalities are stated for the posterior means, not just their errors.",
    ),
    claim("eq-A.1", chain(MMSE(lam_1), "=", error_1, "<=", prior_variance, "=", MMSE(0))),
    claim(
        "prop-1.1.1/large-snr",
        chain(0, "<=", MMSE(lam), "<=", mse(Y[i] / sqrt(lam)), "=", n / lam),
        note="The limit is prop-1.1.1/vanishing.",
    ),
]
