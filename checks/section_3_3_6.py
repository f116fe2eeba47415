"""Section 3.3.6: the proof of Proposition 3.3.2."""

from sympy import Abs, Expr, Max, Rational, exp, log, oo, sqrt

from derive.claims import Chain, at_least, at_most, chain, claim, definition, equal, tends_to
from derive.expressions import E, diff, function, overlap, parameter, parameters, total
from derive.formulas import scalar
from derive.formulas.cavity import Z_0, Cavity, potential_for, y
from derive.formulas.pinning import epsilon
from derive.formulas.symbols import P_0, Z_prime, i, lam, n

from ._cavity import (
    ANY_MEASURE_NOTE,
    CORRECTED_Y_NOTE,
    LARGE_SIZES_NOTE,
    MEAN_Q_NOTE,
    ONE_EPSILON_NOTE,
    RATIO_NOTE,
    K,
    bounded_cavity,
    general_cavity,
    large_sizes,
    mean_log_exp_y,
    mean_log_U,
    mean_Q,
    state_limit,
    wigner_cavity,
)
from .section_3_3_4 import concentration

t = parameter("t", -oo, oo)
u, v = (function(name)(scalar.signal().planted) for name in "UV")
ANY_PAIR_NOTE = "Stated for any two positive random variables U and V."


def E_Z(body: Expr) -> Expr:
    return E(body, over=Z_prime)


def build_cross_term(c: Cavity) -> Expr:
    return c.bracket(c.g(c.overlap_with_mean, overlap(c.x1, c.X), c.Q))


# U and V are close to log-normal, so that their squares can be sampled only where lambda is small.
SMALL_SNR_OPTIONS = {"snr": Rational(1, 4), "along": (1, 3, 6), "samples": 8192}

c = general_cavity
X, x1, x2, X_new, Q, U, V = c.X, c.x1, c.x2, c.X_new, c.Q, c.U, c.V
s1, s2 = c.sigma_bar(1), c.sigma_bar(2)
sigma1, sigma2 = c.spin.replica(1), c.spin.replica(2)
two_exponents = s1 * c.z(x1) + s1**2 * c.s(x1) + s2 * c.z(x2) + s2**2 * c.s(x2)
averaged = lam * s1 * s2 * overlap(x1, x2) + lam * X_new * (s1 * overlap(x1, X) + s2 * overlap(x2, X))
two_copies = c.f(c.z(x1), c.s(x1)) * c.f(c.z(x2), c.s(x2), 2)

# The bounds, for x and sigma in [-K, K].
B = bounded_cavity
point, other_point = (parameters(names, -(K**2), K**2) for names in ("s r_1 r_2", "s' r_1' r_2'"))
gradient_norm = sqrt(sum(diff(B.g(*point), variable) ** 2 for variable in point))
distance = sqrt(sum((a - b) ** 2 for a, b in zip(point, other_point, strict=True)))
M_printed = 3 * lam * K**4 * exp(3 * lam * K**4)
M = sqrt(3) * lam * K**2 * exp(3 * lam * K**4)
overlaps = overlap(B.x1, B.x2), overlap(B.x1, B.X), overlap(B.x2, B.X)
overlap_deviation = B.bracket(sqrt(sum((R - B.Q) ** 2 for R in overlaps)))
s_bar, mean_z, mean_s = B.sigma_bar(), B.bracket(B.z(B.x1)), B.bracket(B.s(B.x1))
C_0, C_1 = exp(3 * lam * K**4), exp(5 * lam * K**4)
FINITE_N_NOTE = "Not in the paper: a bound at every n, which vanishes when the overlaps concentrate. "
CONSTANT_NOTE = "M is sqrt(3) lambda K^2 exp(3 lambda K^4), which serves for every K. "
mean_overlap = B.bracket(overlap(B.x1, B.X))
field_exponent, u_exponent = -2 * s_bar * B.mean_field, -2 * s_bar * mean_z - 2 * s_bar**2 * mean_s
v_exponent = field_exponent + lam * B.Q * s_bar * (s_bar - 2 * B.X_new)


def state_mean_bound(weight: Expr, exponent: Expr) -> Chain:
    return chain(
        E(weight**-2), "<=", E(B.over_sigma(exp(exponent))), "=", B.over_sigma(E(exp(exponent))), "<=", C_1
    )


claims = [
    definition(
        "lem-3.3.1/u-v-def", wigner_cavity.f(*parameters("z s", -oo, oo)), wigner_cavity.U, wigner_cavity.V
    ),
    lemma_3_3_3 := claim(
        "lem-3.3.3",
        state_limit(E((wigner_cavity.U - wigner_cavity.V) ** 2), 0, **SMALL_SNR_OPTIONS),
        note=ONE_EPSILON_NOTE,
    ),
    claim(
        "lem-3.3.3/reduction",
        at_most(E((u - v) ** 2), Abs(E(u**2) - E(v**2)) + 2 * Abs(E(u * v) - E(v**2))),
        note="The bound by which the two limits suffice. " + ANY_PAIR_NOTE,
    ),
    claim(
        "eq-3.3.13",
        equal(
            E_Z(V**2),
            E_Z(
                c.over_sigma(
                    exp(
                        (s1 + s2) * c.mean_field + lam * Q * X_new * (s1 + s2) - lam * Q / 2 * (s1**2 + s2**2)
                    )
                )
            ),
            c.over_sigma(
                exp(
                    (s1 + s2) ** 2 * lam / 2 * Q + lam * Q * X_new * (s1 + s2) - lam * Q / 2 * (s1**2 + s2**2)
                )
            ),
            c.over_sigma(exp(s1 * s2 * lam * Q + lam * Q * X_new * (s1 + s2))),
        ),
        note=ANY_MEASURE_NOTE,
    ),
    claim(
        "lem-3.3.3/u-squared-replicas",
        equal(
            E_Z(U**2),
            E_Z(c.bracket(two_copies)),
            c.bracket(E_Z(two_copies)),
            c.bracket(c.over_sigma(E_Z(exp(two_exponents)))),
        ),
        note=ANY_MEASURE_NOTE,
    ),
    claim("lem-3.3.4/gaussian-mgf", equal(E(exp(t * Z_0.scalar)), exp(t**2 / 2))),
    claim(
        "lem-3.3.4",
        equal(
            E_Z(
                exp(
                    sigma1 * sqrt(lam / n) * total(i, x1[i] * Z_prime[i])
                    + sigma2 * sqrt(lam / n) * total(i, x2[i] * Z_prime[i])
                )
            ),
            exp(
                lam * sigma1 * sigma2 * overlap(x1, x2)
                + lam * sigma1**2 / (2 * n) * total(i, x1[i] ** 2)
                + lam * sigma2**2 / (2 * n) * total(i, x2[i] ** 2)
            ),
        ),
    ),
    claim("lem-3.3.3/exponent-average", equal(E_Z(exp(two_exponents)), exp(averaged))),
    claim(
        "lem-3.3.3/u-squared", equal(E_Z(U**2), c.bracket(c.over_sigma(exp(averaged)))), note=ANY_MEASURE_NOTE
    ),
    definition("lem-3.3.3/g-def", wigner_cavity.g(*point)),
    claim(
        "lem-3.3.3/g-forms",
        equal(E_Z(U**2), c.bracket(c.g(overlap(x1, x2), overlap(x1, X), overlap(x2, X)))),
        equal(E_Z(V**2), c.g(Q, Q, Q)),
        note=ANY_MEASURE_NOTE,
    ),
    claim(
        "lem-3.3.5",
        at_most(Abs(B.g(*point) - B.g(*other_point)), M * distance),
        by="numerics",
        note=CONSTANT_NOTE.strip(),
    ),
    claim(
        "lem-3.3.5/gradient-bound",
        at_most(gradient_norm, M, M_printed),
        given=[K >= 1],
        by="numerics",
        note="K only has to bound the support, so it is taken to be at least 1. The middle member is added.",
    ),
    claim(
        "lem-3.3.3/lipschitz-step",
        at_most(B.bracket(Abs(B.g(*overlaps) - B.g(B.Q, B.Q, B.Q))), M * overlap_deviation),
        by="numerics",
        note=CONSTANT_NOTE + ANY_MEASURE_NOTE,
    ),
    claim(
        "lem-3.3.3/integrated-step",
        at_most(E(Abs(E_Z(B.U**2) - E_Z(B.V**2))), M * E(overlap_deviation)),
        by="numerics",
        note="For each epsilon, before the integral. " + CONSTANT_NOTE + ANY_MEASURE_NOTE,
    ),
    claim(
        "lem-3.3.3/cross-term",
        state_limit(
            E(
                build_cross_term(wigner_cavity)
                - wigner_cavity.g(wigner_cavity.Q, wigner_cavity.Q, wigner_cavity.Q)
            ),
            0,
            **SMALL_SNR_OPTIONS,
        ),
        note=ONE_EPSILON_NOTE + "Z' is averaged exactly, by lem-3.3.3/cross-term-formula and (3.3.13).",
    ),
    claim(
        "lem-3.3.3/cross-term-formula",
        equal(E_Z(U * V), build_cross_term(c)),
        note="The step that the paper omits as similar. " + ANY_MEASURE_NOTE,
    ),
    claim(
        "lem-3.3.1/log-lipschitz",
        at_most(Abs(log(u) - log(v)), Max(1 / u, 1 / v) * Abs(u - v)),
        note=ANY_PAIR_NOTE,
    ),
    cauchy_schwarz := claim(
        "lem-3.3.1/cauchy-schwarz",
        at_most(E(Abs(log(u) - log(v))), sqrt(E(u**-2) + E(v**-2)) * sqrt(E((u - v) ** 2))),
        note=ANY_PAIR_NOTE,
    ),
    claim("lem-3.3.6/jensen", at_least(B.U, B.f(mean_z, mean_s)), note=ANY_MEASURE_NOTE),
    inverse_square := claim(
        "lem-3.3.6/inverse-square",
        at_most(
            B.U**-2,
            B.f(mean_z, mean_s) ** -2,
            B.over_sigma(exp(u_exponent)),
        ),
        note=ANY_MEASURE_NOTE,
    ),
    exponent_bound := claim(
        "lem-3.3.6/exponent-bound",
        chain(
            u_exponent,
            "=",
            field_exponent
            + lam * s_bar * (s_bar * B.bracket(overlap(B.x1, B.x1)) - 2 * B.X_new * mean_overlap),
            "<=",
            field_exponent + 3 * lam * K**4,
        ),
        note="A step that the paper leaves implicit. " + ANY_MEASURE_NOTE,
    ),
    mgf_bound := claim(
        "lem-3.3.6/mgf-bound",
        at_most(E(exp(u_exponent)), C_0 * E(exp(field_exponent))),
        equal(C_0 * E(exp(field_exponent)), C_0 * E(exp(2 * lam * B.Q * s_bar**2))),
        at_most(C_0 * E(exp(2 * lam * B.Q * s_bar**2)), C_1),
        by=exponent_bound,
        note="With C_0 = exp(3 lambda K^4) and C_1 = exp(5 lambda K^4). " + ANY_MEASURE_NOTE,
    ),
    u_bound := claim(
        "lem-3.3.6/u-bound",
        state_mean_bound(B.U, u_exponent),
        by=[inverse_square, mgf_bound],
        note=ANY_MEASURE_NOTE,
    ),
    v_mgf_bound := claim(
        "lem-3.3.6/v-mgf-bound",
        at_most(B.V**-2, B.over_sigma(exp(v_exponent))),
        at_most(E(exp(v_exponent)), C_0 * E(exp(field_exponent))),
        note="The steps for V, which the paper omits as similar. " + ANY_MEASURE_NOTE,
    ),
    v_bound := claim(
        "lem-3.3.6/v-bound",
        state_mean_bound(B.V, v_exponent),
        by=[v_mgf_bound, mgf_bound],
        note=ANY_MEASURE_NOTE,
    ),
    lemma_3_3_6 := claim(
        "lem-3.3.6",
        at_most(E(B.U**-2) + E(B.V**-2), 2 * C_1),
        by=[u_bound, v_bound],
        note="With C = 2 exp(5 lambda K^4), which the proof gives. " + ANY_MEASURE_NOTE,
    ),
    claim(
        "lem-3.3.1/log-u-log-v",
        state_limit(
            E(Abs(log(wigner_cavity.U) - log(wigner_cavity.V))),
            0,
            snr=1,
            along=(1, 3, 8),
            samples=2048,
            rate=Rational(1, 2),
        ),
        note=ONE_EPSILON_NOTE,
    ),
    lemma_3_3_7 := claim(
        "lem-3.3.7", equal(E(log(V)), c.mean_log_weight(c.mean_field)), note=ANY_MEASURE_NOTE
    ),
    claim(
        "lem-3.3.7/revealed",
        equal(
            log(c.weight(c.mean_field, c.sigma_bar(revealed=1))),
            log(exp(X_new * c.mean_field + lam * Q * X_new**2 - lam * X_new**2 / 2 * Q), evaluate=False),
            X_new * c.mean_field + lam * X_new**2 / 2 * Q,
        ),
        note="The first member is log V at L_{n+1} = 1. " + ANY_MEASURE_NOTE,
    ),
    claim(
        "lem-3.3.7/revealed-mean",
        equal(E(c.L_new * log(V)), epsilon * E(X_new**2) * lam / 2 * E(Q)),
        note=ANY_MEASURE_NOTE,
    ),
    claim(
        "lem-3.3.1/gaussian-in-law",
        equal(E_Z(exp(t / sqrt(n) * total(i, c.b[i] * Z_prime[i]))), E(exp(t * sqrt(Q) * Z_0.scalar), Z_0)),
        note="Given X' and Q, the two sides have one moment-generating function. " + ANY_MEASURE_NOTE,
    ),
    mean_log_v := claim(
        "lem-3.3.1/e-log-v", equal(E(log(V)), c.mean_log_weight(c.scalar_field)), note=ANY_MEASURE_NOTE
    ),
    squared_bound := claim(
        "lem-3.3.3/finite-n",
        at_most(E((B.U - B.V) ** 2), 3 * M * E(overlap_deviation)),
        by="numerics",
        note=FINITE_N_NOTE + CONSTANT_NOTE + ANY_MEASURE_NOTE,
    ),
    claim(
        "lem-3.3.1",
        tends_to(mean_log_U / (potential_for(P_0, mean_Q) + lam / 4 * mean_Q**2), 1, n, **large_sizes),
        by=[lemma_3_3_3, squared_bound, cauchy_schwarz, lemma_3_3_6, lemma_3_3_7, mean_log_v],
        also=["lem-3.3.1/conclusion"],
        note=LARGE_SIZES_NOTE + MEAN_Q_NOTE + RATIO_NOTE,
    ),
    bulk_bound := claim(
        "lem-3.3.2/finite-n",
        at_most(
            Abs(E(log(B.bracket(exp(y(B.X, B.x1))))) - lam / 4 * B.Q**2),
            lam / 4 * exp(5 * lam * K**4 / 4) * B.bracket(Abs(overlaps[0] ** 2 - B.Q**2)),
        ),
        by="numerics",
        note=FINITE_N_NOTE + "It comes from interpolating y, and Jensen's inequality. " + ANY_MEASURE_NOTE,
    ),
    claim(
        "lem-3.3.2",
        tends_to(mean_log_exp_y / (lam / 4 * mean_Q**2), 1, n, **large_sizes),
        by=[bulk_bound, concentration],
        note=CORRECTED_Y_NOTE + LARGE_SIZES_NOTE + MEAN_Q_NOTE + RATIO_NOTE,
    ),
]
