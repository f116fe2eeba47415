"""Section 4.3.2: the interpolating model, and the derivative of its free energy."""

from sympy import Integral, exp, sqrt

from derive.claims import at_most, claim, definition, equal
from derive.claims.limit_statements import tends_to
from derive.expressions import Channel, Definition, E, Model, diff, total
from derive.formulas import adaptive, scalar, wishart
from derive.formulas.symbols import Z, Z_u, Z_v, alpha, i, lam, m, n, q1, q2, q_u, q_v, r1, t
from derive.formulas.symbols import column as j

from . import section_4_3_4
from ._adaptive import (
    LIMIT_NOTE,
    P_U,
    F_n,
    U,
    V,
    f_n,
    half,
    limit,
    path_model,
    priors,
    psi_U,
    psi_V,
    sampled_F_n,
    signals,
    strong_signal,
    u,
    uU,
    v,
    vV,
)
from ._lemmas import get_lemmas

# The model at lambda = 1 whose first signal is sqrt(lambda) U.
rescaled_Y = Channel("Y", sqrt(1 / n) * (sqrt(lam) * U[i]) * V[j], Z[i, j], over=(i, j))
rescaled = Model(signals, rescaled_Y, label=["rescaled"])
entry = scalar.signal(P_U, "u")
rescaled_entry = Model(entry, Channel("Y", sqrt(r1) * (sqrt(lam) * entry.planted), Z.scalar))
rescaled_psi_U = Definition("psi_rescaled", [r1], E(rescaled_entry.log_z), r"\psi_{\sqrt{\lambda} U}")

Y = Channel("Y_t", sqrt((1 - t) / n) * U[i] * V[j], Z[i, j], over=(i, j))
Y_u = Channel("Y^(u)", sqrt(alpha * q1(t)) * U[i], Z_u[i], over=i)
Y_v = Channel("Y^(v)", sqrt(q2(t)) * V[j], Z_v[j], over=j)
likelihood = exp(
    -half * total((i, j), (Y[i, j] - sqrt((1 - t) / n) * u[i] * v[j]) ** 2)
    - half * total(i, (Y_u[i] - sqrt(alpha * q1(t)) * u[i]) ** 2)
    - half * total(j, (Y_v[j] - sqrt(q2(t)) * v[j]) ** 2)
)
H = path_model.hamiltonian
dq1, dq2 = q1(t).diff(t), q2(t).diff(t)

claims = [
    claim(
        "sec-4.3.2/lambda-scaling",
        equal(wishart.free_energy_for(*priors), E(rescaled.log_z) / n),
        equal(
            wishart.potential_for(*priors),
            rescaled_psi_U(alpha * q_v) + alpha * psi_V(lam * q_u) - alpha / 2 * (lam * q_u) * q_v,
        ),
        note="The free energy and the potential are those at lambda = 1 for the law of sqrt(lambda) U, "
        "with lambda q_u for q_u.",
    ),
    claim(
        "eq-4.3.4",
        tends_to(sampled_F_n, limit, n, **strong_signal),
        by=get_lemmas(section_4_3_4, "prop-4.3.3", "prop-4.3.4"),
        note=LIMIT_NOTE,
    ),
    definition("eq-4.3.5", Y.observation, Y_u.observation, Y_v.observation),
    definition("sec-4.3.2/hamiltonian", adaptive.model(*priors)),
    claim(
        "eq-4.3.6",
        equal(likelihood / Model(signals).bracket(likelihood), exp(H - path_model.log_z)),
        note="The density of the posterior against the prior, by Bayes' rule for the channel (4.3.5).",
    ),
    definition("eq-4.3.7", path_model),
    definition("eq-4.3.8", f_n),
    claim(
        "eq-4.3.9",
        equal(adaptive.free_energy(*priors)(0, 0, 0), F_n),
        equal(f_n(1), psi_U(alpha * q1(1)) + m / n * psi_V(q2(1))),
        note="The first line at q1(0) = q2(0) = 0; its O(q1(0) + q2(0)) is eq-4.3.9/start.",
    ),
    claim(
        "eq-4.3.9/start",
        at_most(F_n, f_n(0), F_n + (alpha * E(U[1] ** 2) * q1(0) + m / n * E(V[1] ** 2) * q2(0)) / 2),
        by="numerics",
        note="With the explicit constant of the O(q1(0) + q2(0)).",
    ),
    claim(
        "lem-4.3.1",
        equal(
            f_n.derivative(1)(t),
            alpha / 2 * dq1 * dq2 - half * path_model.E((uU - dq2) * (m / n * vV - alpha * dq1)),
        ),
        also="eq-4.3.10",
    ),
    claim("lem-4.3.1/dh", equal(f_n.derivative(1)(t), path_model.E(diff(H, t)) / n)),
    claim(
        "lem-4.3.1/ibp",
        equal(
            path_model.E(diff(H, t)) / n,
            half * alpha * dq1 * path_model.E(uU)
            + half * dq2 * path_model.E(m / n * vV)
            - half * path_model.E(uU * (m / n * vV)),
        ),
    ),
    claim(
        "sec-4.3.2/fundamental-theorem",
        equal(f_n(0), f_n(1) - Integral(f_n.derivative(1)(t), (t, 0, 1))),
        note="The approximation of F_n by f_n(0) is eq-4.3.9/start.",
    ),
]
