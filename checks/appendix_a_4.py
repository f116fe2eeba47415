"""Appendix A.4: the free energy is pseudo-Lipschitz in the prior, for the Wasserstein distance."""

from sympy import sqrt

from derive.claims import at_most, chain, claim, definition, equal
from derive.expressions import Definition, E, parameter, total
from derive.formulas import coupling
from derive.formulas.coupling import g_1, g_2, interpolation
from derive.formulas.estimation import squared_norm
from derive.formulas.symbols import i, lam, t

from ._channel import X, x

X_1, X_2, x_1, x_2 = g_1(X[i]), g_2(X[i]), g_1(x[i]), g_2(x[i])
F_1 = Definition("F_P_1", [lam], coupling.free_energy_1, "F_{P_1}")
F_2 = Definition("F_P_2", [lam], coupling.free_energy_2, "F_{P_2}")
f = Definition("f", [t], coupling.interpolating_free_energy)
df = f.derivative(1)
power_1, power_2 = E(squared_norm(X_1)), E(squared_norm(X_2))
regrouped = interpolation.E(total(i, X_1 * (x_1 - x_2) - (X_2 - X_1) * x_2))
cost, margin = coupling.cost, parameter("delta")

COUPLING_NOTE = (
    "(X_1, X_2) is (g_1(X), g_2(X)), entry by entry; every coupling of finite support has this form."
)

claims = [
    definition("sec-A.4/free-energy", F_1, F_2),
    definition("prop-A.1/coupling", X_1, X_2, cost, note=COUPLING_NOTE),
    definition("prop-A.1/observation-model", coupling.Y_1.observation, coupling.Y_2.observation),
    definition("prop-A.1/interpolation", f, interpolation),
    endpoints := claim("prop-A.1/endpoints", equal(f(0), F_2(lam)), equal(f(1), F_1(lam))),
    claim("prop-A.1/derivative", equal(df(t), lam / 2 * interpolation.E(total(i, X_1 * x_1 - X_2 * x_2)))),
    slope_bound := claim(
        "prop-A.1/cauchy-schwarz",
        equal(2 / lam * df(t), regrouped),
        chain(
            abs(regrouped),
            "<=", sqrt(power_1 * interpolation.E(squared_norm(x_1 - x_2)))
            + sqrt(interpolation.E(squared_norm(x_2)) * E(squared_norm(X_2 - X_1))),
            "=", sqrt(power_1 * E(squared_norm(X_1 - X_2))) + sqrt(power_2 * E(squared_norm(X_2 - X_1))),
            "<=", (sqrt(power_1) + sqrt(power_2)) * cost,
            "<=", (sqrt(power_1) + sqrt(power_2)) * (cost + margin),
        ),
        note="The first equality is stated without its absolute values. By the choice of Q, W_2 + epsilon is "
        "the cost of Q plus some margin.",
    ),
    claim(
        "prop-A.1",
        at_most(abs(F_1(lam) - F_2(lam)), lam / 2 * (sqrt(power_1) + sqrt(power_2)) * cost),
        by=[endpoints, slope_bound],
        note="Stated with the cost of every coupling in place of W_2, which is the infimum of those costs. "
        + COUPLING_NOTE,
    ),
]  # fmt: skip
