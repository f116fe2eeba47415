"""Appendix A.3: the proof of the I-MMSE relation, and of strict convexity."""

from sympy import Expr, Integral, Piecewise, Symbol, exp, log, oo, pi, sqrt

from derive.claims import at_least, at_most, chain, claim, definition, equal, erratum, tends_to
from derive.expressions import Definition, E, Noise, diff, parameter, size, total
from derive.formulas import scalar
from derive.formulas.estimation import image_model, prior_mean, squared_norm
from derive.formulas.symbols import Z, gamma, i, j, k, lam, n

from ._channel import (
    MMSE,
    POSITIVE_VARIANCE_NOTE,
    SMALL_SNR_VALUES,
    F,
    X,
    Y,
    bracket,
    ddF,
    dF,
    exclude_point_mass,
    lam_1,
    mean_overlap,
    posterior,
    signal_power,
    x,
    x2,
)

lam_2, s = parameter("lambda_2"), parameter("s")
t = parameter("t", s, oo)

squared_residual = squared_norm(sqrt(lam) * X[i] - sqrt(lam) * x[i] + Z[i])
marginal = prior_mean(exp(-squared_residual / 2))
completed_square = prior_mean(exp(-squared_norm(Y[i] - sqrt(lam) * x[i]) / 2 + squared_norm(Y[i]) / 2))

log_z_derivative = bracket(
    total(i, x[i] * Z[i]) / (2 * sqrt(lam)) + total(i, x[i] * X[i]) - squared_norm(x[i]) / 2
)

# Adding z to Z_i adds sqrt(lambda) z x_i to the Hamiltonian, so d/dZ_i is d/dz at z = 0.
z = Symbol("z", real=True)
shift = exp(sqrt(lam) * z * x[i])
noise_derivative = Definition("", [z], bracket(x[i] * shift) / bracket(shift)).derivative(1)(0)

covariance = Definition("Cov", [i, j], bracket(x[i] * x[j]) - bracket(x[i]) * bracket(x[j]))
trace = total(k, covariance[k, k])
G = Noise("G")
M = Definition("M", [i, j], total(k, G[i, k] * G[j, k]))

N = size("N")
u, v = Symbol("u", real=True), Symbol("v", real=True)
truncated = Definition("truncated", [u], Piecewise((u, abs(u) <= N), (0, True)))  # u^(N)


def average_truncated_gaussian(body: Expr, value: Symbol) -> Expr:
    """The mean of `body` when `value` is N(0, 1) truncated at N, which moves both tails to 0."""
    at_zero, density = body.subs(value, 0), exp(-(value**2) / 2) / sqrt(2 * pi)
    return at_zero + Integral((body - at_zero) * density, (value, -N, N))


weight = exp(sqrt(lam) * v * Z.scalar + lam * v * u - lam * v**2 / 2)  # of the replica v, if the signal is u
gaussian_Z = average_truncated_gaussian(weight, v)
gaussian_error = E((u - average_truncated_gaussian(v * weight, v) / gaussian_Z) ** 2)
F_N = Definition("F^(N)", [lam], average_truncated_gaussian(E(log(gaussian_Z)), u), "F^{(N)}")
MMSE_N = Definition("MMSE^(N)", [lam], average_truncated_gaussian(gaussian_error, u), r"\mathrm{MMSE}^{(N)}")

BOUNDED_SUPPORT_NOTE = "Stated for every law of bounded support, which the truncated laws are."

claims = [
    claim(
        "eq-A.2/expansion",
        equal(MMSE(lam), signal_power + E(squared_norm(bracket(x[i]))) - 2 * mean_overlap),
    ),
    claim(
        "eq-A.2/nishimori",
        equal(E(squared_norm(bracket(x[i]))), posterior.E(total(i, x[i] * x2[i])), mean_overlap),
    ),
    claim("eq-A.2", equal(MMSE(lam), signal_power - mean_overlap)),
    claim("lem-A.2", tends_to(F(lam), F(0), lam, 0, at={n: 2}), note="For n = 2."),
    erratum(
        claim(
            "lem-A.2/rewrite",
            equal(F(lam), E(log(completed_square)), E(log(marginal)) + lam * signal_power + n),
        ),
        equal(F(lam), E(log(completed_square)), E(log(marginal)) + (lam * signal_power + n) / 2),
        effect="The last two terms are E|Y|^2 / 2, so each lacks a factor 1/2. They are continuous in lambda "
        "either way: Lemma A.2 stands, and no theorem is affected.",
    ),
    claim(
        "lem-A.2/pointwise-limit",
        tends_to(marginal, exp(-squared_norm(Z[i]) / 2), lam, 0, along=SMALL_SNR_VALUES, at={n: 2}),
        note="For n = 2.",
    ),
    claim(
        "lem-A.2/domination",
        chain(
            abs(log(marginal)),
            "<=", -log(marginal),
            "<=", prior_mean(squared_residual) / 2,
            "<=", 3 * prior_mean(total(i, X[i] ** 2 + x[i] ** 2 + Z[i] ** 2)) / 2,
            "=", 3 * (squared_norm(X[i]) + signal_power + squared_norm(Z[i])) / 2,
        ),
        given=[lam <= 1],
        note="The first link is printed as an equality, to which it is equivalent.",
    ),
    claim("lem-A.3", equal(F(lam) - F(0), Integral(mean_overlap.subs(lam, gamma), (gamma, 0, lam)) / 2)),
    claim("lem-A.3/log-z-derivative", equal(diff(posterior.log_z, lam), log_z_derivative)),
    claim("lem-A.3/fubini", equal(F(lam_2) - F(lam_1), Integral(E(log_z_derivative), (lam, lam_1, lam_2)))),
    claim(
        "lem-A.3/ibp",
        equal(
            E(Z[i] * bracket(x[i])),
            E(noise_derivative),
            E(bracket(sqrt(lam) * x[i] ** 2) - sqrt(lam) * bracket(x[i]) ** 2),
            sqrt(lam) * E(bracket(x[i] ** 2) - bracket(x[i] * X[i])),
        ),
    ),
    claim("lem-A.3/increment", equal(F(lam_2) - F(lam_1), Integral(mean_overlap, (lam, lam_1, lam_2)) / 2)),
    definition("prop-1.3.1/truncation", truncated, image_model(truncated, "N")),
    claim(
        "eq-A.3",
        equal(ddF(lam), E(total((i, j), covariance[i, j] * covariance[j, i])) / 2),
        note=BOUNDED_SUPPORT_NOTE,
    ),
    claim(
        "prop-1.3.1/trace-cauchy-schwarz",
        at_most(total(i, M[i, i]) ** 2, n * total((i, j), M[i, j] * M[j, i])),
        note="M is G G^T for any square matrix G.",
    ),
    claim(
        "prop-1.3.1/curvature-bound",
        chain(
            ddF(lam),
            ">=", E(trace**2) / (2 * n),
            ">=", E(trace) ** 2 / (2 * n),
            "=", MMSE(lam) ** 2 / (2 * n),
        ),
        note=BOUNDED_SUPPORT_NOTE,
    ),
    claim(
        "eq-A.4",
        at_least(dF(t) - dF(s), Integral(MMSE(lam) ** 2, (lam, s, t)) / (2 * n)),
        note=BOUNDED_SUPPORT_NOTE,
    ),
    claim(
        "prop-1.3.1/truncation-limit",
        tends_to(F_N(lam), scalar.gaussian_psi, N, along=(3, 4, 5), at={lam: "1/9"}),
        tends_to(diff(F_N(lam), lam), diff(scalar.gaussian_psi, lam), N, along=(3, 4, 5), at={lam: "1/9"}),
        tends_to(MMSE_N(lam), scalar.gaussian_mmse, N, along=(3, 4, 5), at={lam: "1/9"}),
        note="For n = 1, lambda = 1/9 and the prior N(0, 1); a bounded prior would soon be left unchanged.",
    ),
    claim(
        "prop-1.3.1/strict-convexity",
        chain(
            dF(t) - dF(s),
            ">=", Integral(MMSE(lam) ** 2, (lam, s, t)) / (2 * n),
            ">=", (t - s) * MMSE(t) ** 2 / (2 * n),
        ),
        exclude_point_mass(chain((t - s) * MMSE(t) ** 2 / (2 * n), ">", 0)),
        by="numerics",
        note=f"{POSITIVE_VARIANCE_NOTE} The P_0 of the closing sentence is read as P_X.",
    ),
]  # fmt: skip
