"""Section 2.2: a noisy Gaussian side channel makes the overlap concentrate.

Given Y, the law P_0^n exp(H_n)/Z_n of X is an arbitrary one. The statements are checked for such a law, which
settles those that are linear in E. The others are thereby checked only for an H_n that is not random.
A printed statement that is false is refuted at H_n = 0.
"""

from sympy import Expr, Integral, Max, Rational, S, exp, oo, sqrt

from derive.claims import Chain, at_least, at_most, chain, claim, definition, equal, erratum
from derive.expressions import Definition, E, Model, diff, named, overlap, parameter, parameters, total
from derive.expressions.extrema import sup
from derive.formulas import side_channel
from derive.formulas.side_channel import a, s_n
from derive.formulas.symbols import Z, i, n
from derive.priors import AnyPrior, Prior, rademacher
from derive.quantities import solved

K, A, b = parameter("K"), parameter("A", 2), parameter("b", 0, S.Half)
P = AnyPrior("P_X", correlated=True, bound=K)

X, x, x2, x3, x4 = side_channel.signal(P).copies(4)
gibbs, prior = side_channel.model(P), Model(side_channel.signal(P))
phi, U = side_channel.phi_for(P), named("U", side_channel.u_for(P))
phi_1, phi_2 = phi.derivative(1), phi.derivative(2)
G = Definition("G", [a], E(phi(a)), r"\mathbb{E}\phi")
G_1 = G.derivative(1)

R, RX = overlap(x, x2), overlap(x, X)
overlap_variance = gibbs.E((R - gibbs.E(R)) ** 2)
U_deviation = gibbs.E(abs(U - gibbs.E(U)))
thermal_variance = gibbs.bracket((U - gibbs.bracket(U)) ** 2)
slope_deviation = E(abs(phi_1(a) - E(phi_1(a))))
likelihood = exp(-total(i, (side_channel.channel(P)[i] - a * sqrt(s_n) * x[i]) ** 2) / 2)


def integrate_over_a(integrand: Expr) -> Expr:
    return Integral(integrand, (a, 1, A))


v = side_channel.fluctuation_for(P, A + 1)
C = Max(11 * K**2, 3)  # the constant of (2.2.6) that its proof gives
C_lemma = sqrt(8) * K + 4 * C

GIVEN_Y_NOTE = "Stated given Y, where X has an arbitrary law; the printed form is its mean over Y."
FIXED_Y_NOTE = "Checked only for an H_n that is not random."
OMITTED_Z_NOTE = (
    "The law given Y stands for P_0^n exp(H_n), so phi lacks the paper's term log Z_n(Y)/(n s_n)."
)
ENDPOINT_NOTE = f"{FIXED_Y_NOTE} v_n is replaced by the value at a = A + 1, which is no larger."
SLACK_NOTE = (
    "With so large a constant the bound is far from tight at the sizes searched; its steps are sharper."
)
FACTOR_EFFECT = (
    "The factor is a, not 2a: integration by parts leaves a E<x1.x2>. Only the unspecified constant of "
    "Proposition 2.2.1 changes."
)


def remove_observation(statement: Chain) -> Chain:
    """The case H_n = 0, in which a witness is an instance of the paper's setting as it stands."""
    return statement.map_expressions(lambda side: side.xreplace({P: AnyPrior("P_0", bound=K)}))


strength = parameter("a'")
# If every X_i is the same sign +-1, the overlap is +-1 too, and the model is one scalar channel at any n.
real_n = parameter("n", 1)
sign_variance = 1 - solved.channel("overlap", rademacher, real_n * s_n) ** 2


def v_n(law: Prior) -> Expr:
    return sup(side_channel.fluctuation_for(law, strength), strength, S.Half, A + 1)


# Two convex functions, as smoothed kinks. Adding one affine function to both changes nothing.
point, center_f, center_g, linear_coefficient, shift = parameters("a m_f m_g c_1 c_0", -oo)
step, scale_f, scale_g, width_f, width_g = parameters("b k_f k_g w_f w_g")
f = Definition(
    "f", [point], scale_f * sqrt((point - center_f) ** 2 + width_f**2) + linear_coefficient * point + shift
)
g = Definition("g", [point], scale_g * sqrt((point - center_g) ** 2 + width_g**2))
d = sum(abs(f(at) - g(at)) for at in (point + step, point - step, point))

# All that Lemma 2.2.2 reads of any two convex functions, in the ranges that their tangents allow.
f_0, g_0, df_0, dg_0 = (parameter(name, -oo) for name in ("f(a)", "g(a)", "f'(a)", "g'(a)"))
f_up, f_down = parameter("f(a+b)", f_0 + step * df_0), parameter("f(a-b)", f_0 - step * df_0)
g_up, g_down = parameter("g(a+b)", g_0 + step * dg_0), parameter("g(a-b)", g_0 - step * dg_0)
dg_up, dg_down = parameter("g'(a+b)", (g_up - g_0) / step), parameter("g'(a-b)", -oo, (g_0 - g_down) / step)
d_any = abs(f_up - g_up) + abs(f_down - g_down) + abs(f_0 - g_0)

any_v = parameter("v_n")
cost = Definition("c", [step], step + any_v / step)

claims = [
    definition("eq-2.2.1", side_channel.channel(P).observation),
    claim(
        "sec-2.2/perturbed-posterior",
        equal(likelihood / prior.bracket(likelihood), exp(gibbs.hamiltonian - gibbs.log_z)),
        note="Both sides are densities at x with respect to the law given Y; the left one is Bayes' rule.",
    ),
    definition("sec-2.2/phi", phi, note=OMITTED_Z_NOTE),
    definition(
        "sec-2.2/v-n",
        v_n(P),
        note=f"{OMITTED_Z_NOTE} The printed square brackets are read as an absolute value.",
    ),
    claim(
        "prop-2.2.1",
        at_most(
            integrate_over_a(overlap_variance) / (A - 1),
            K**2 * integrate_over_a(U_deviation) / (A - 1),
            K**2 * C_lemma * (1 / sqrt(n * s_n) + sqrt(v)),
        ),
        at_most(sign_variance, C_lemma.subs(K, 1) / sqrt(real_n * s_n)),
        by="numerics",
        note="With C = K^2 times the constant of Lemma 2.2.1, as the corrected proof gives. That is far from "
        "tight at small n, so the proof's middle member is added, and so is a case that reaches any n: X is "
        f"(1, ..., 1) or its negative, at a = 1, where its variance is largest. {ENDPOINT_NOTE}",
    ),
    claim(
        "sec-2.2/u-definition",
        equal(diff(gibbs.hamiltonian, a) / (n * s_n), side_channel.u_for(P)),
        note="A stray factor X_i in the last term is taken for damage in the transcription.",
    ),
    claim(
        "lem-2.2.1",
        at_most(integrate_over_a(U_deviation) / (A - 1), C_lemma * (1 / sqrt(n * s_n) + sqrt(v))),
        by="numerics",
        note=f"With C = sqrt(8) K + 4 max(11 K^2, 3), which the proof gives once v_n < 1/4. {ENDPOINT_NOTE} "
        + SLACK_NOTE,
    ),
    claim("prop-2.2.1/overlap-bound", at_most(abs(R), K**2)),
    covariance_bound := claim(
        "eq-2.2.2",
        at_most(abs(gibbs.E(U * R) - gibbs.E(R) * gibbs.E(U)), K**2 * U_deviation),
        note=FIXED_Y_NOTE,
    ),
    erratum(
        claim(
            "prop-2.2.1/mean-u", remove_observation(equal(gibbs.E(U), 2 * a * gibbs.E(R))), note=GIVEN_Y_NOTE
        ),
        equal(gibbs.E(U), a * gibbs.E(R)),
        effect=FACTOR_EFFECT,
    ),
    erratum(
        claim(
            "prop-2.2.1/product-of-means",
            remove_observation(equal(gibbs.E(R) * gibbs.E(U), 2 * a * gibbs.E(R) ** 2)),
            note=f"{FIXED_Y_NOTE} For a random one, the correction follows from that of prop-2.2.1/mean-u.",
        ),
        equal(gibbs.E(R) * gibbs.E(U), a * gibbs.E(R) ** 2),
        effect=FACTOR_EFFECT,
    ),
    claim(
        "prop-2.2.1/u-overlap-ibp",
        equal(
            gibbs.E(U * R),
            2 * a * gibbs.E(RX * R)
            + total(i, E(Z[i] * gibbs.bracket(x[i] * R))) / (n * sqrt(s_n))
            - a / n * total(i, gibbs.E(x[i] ** 2 * R)),
            by_parts := 2 * a * gibbs.E(RX * R)
            + a * gibbs.E(R**2)
            - a * gibbs.E((overlap(x, x3) + overlap(x, x4)) * R),
        ),
        note=GIVEN_Y_NOTE,
    ),
    erratum(
        claim(
            "prop-2.2.1/u-overlap",
            remove_observation(equal(gibbs.E(U * R), by_parts, 2 * a * gibbs.E(R**2))),
            note=GIVEN_Y_NOTE,
        ),
        equal(gibbs.E(U * R), by_parts, a * gibbs.E(R**2)),
        effect="By the Nishimori identity the first and last terms cancel, which leaves a, not 2a. Only the "
        "unspecified constant of Proposition 2.2.1 changes.",
    ),
    erratum(
        claim(
            "prop-2.2.1/variance-bound",
            remove_observation(at_most(overlap_variance, K**2 / 2 * U_deviation)),
            given=[a >= 1],
            note=FIXED_Y_NOTE,
        ),
        at_most(overlap_variance, K**2 * U_deviation),
        by=covariance_bound,
        effect="With a in place of 2a above, the factor is K^2/a, which is at most K^2. Only the unspecified "
        "constant of Proposition 2.2.1 changes.",
    ),
    claim("eq-2.2.3", equal(phi_1(a), gibbs.bracket(U))),
    claim(
        "eq-2.2.4",
        equal(
            phi_2(a),
            n * s_n * (gibbs.bracket(U**2) - gibbs.bracket(U) ** 2)
            + total(i, gibbs.bracket(2 * x[i] * X[i] - x[i] ** 2)) / n,
        ),
    ),
    erratum(
        claim(
            "lem-2.2.1/thermal-variance",
            remove_observation(at_most(thermal_variance, (phi_2(a) + 2 * K**2) / (n * s_n))),
        ),
        at_most(thermal_variance, (phi_2(a) + 3 * K**2) / (n * s_n)),
        effect="x^2 - 2xX reaches 3K^2 at x = -X = K. The next line takes the expectation, under which 2K^2 "
        "suffices, so Lemma 2.2.1 is unaffected.",
    ),
    claim(
        "lem-2.2.1/integrated-variance",
        at_most(
            integrate_over_a(E(thermal_variance)),
            (E(phi_1(A)) - E(phi_1(1)) + 2 * K**2 * (A - 1)) / (n * s_n),
            4 * K**2 * A / (n * s_n),
        ),
        note=f"With C = 4K^2, which the proof gives. {GIVEN_Y_NOTE}",
    ),
    erratum(
        claim(
            "lem-2.2.1/mean-phi-prime",
            remove_observation(equal(E(phi_1(a)), 2 * a * gibbs.E(RX))),
            note=GIVEN_Y_NOTE,
        ),
        equal(E(phi_1(a)), a * gibbs.E(RX)),
        effect=FACTOR_EFFECT,
    ),
    claim(
        "lem-2.2.2",
        at_most(abs(df_0 - dg_0), dg_up - dg_down + d_any / step),
        note="For all values and slopes that two convex functions can have at a - b, a and a + b.",
    ),
    claim(
        "lem-2.2.2/smoothed-kinks",
        at_most(
            abs(f.derivative(1)(point) - g.derivative(1)(point)),
            g.derivative(1)(point + step) - g.derivative(1)(point - step) + d / step,
        ),
        by="numerics",
        note="For f and g of the form k sqrt((a - m)^2 + w^2), with an affine function added to f.",
    ),
    claim(
        "lem-2.2.1/convexification",
        at_least(diff(phi(a) + Rational(3, 2) * K**2 * a**2, a, 2), 0),
        at_least(diff(E(phi(a)) + Rational(3, 2) * K**2 * a**2, a, 2), 0),
    ),
    claim(
        "eq-2.2.5",
        at_most(slope_deviation, E(phi_1(a + b)) - E(phi_1(a - b)) + 6 * K**2 * b + 3 * v / b),
        given=[a >= 1, a <= A],
        by="numerics",
        note=f"For a in [1, A], the range of the integral that follows. {ENDPOINT_NOTE}",
    ),
    erratum(
        claim(
            "lem-2.2.1/phi-prime-bound",
            remove_observation(chain(abs(E(phi_1(a))), "=", abs(2 * a * gibbs.E(RX)), "<=", 2 * a * K**2)),
            note=FIXED_Y_NOTE,
        ),
        chain(abs(E(phi_1(a))), "=", abs(a * gibbs.E(RX)), "<=", 2 * a * K**2),
        effect="The factor in the middle is a, not 2a. The bound, which is all that is used, stays true.",
    ),
    claim(
        "lem-2.2.1/telescoping",
        chain(
            integrate_over_a(G_1(a + b) - G_1(a - b)),
            "=",
            (G(b + A) - G(b + 1)) - (G(A - b) - G(1 - b)),
            "<=",
            4 * K**2 * b * (A + 2),
        ),
        note=f"G is E phi. The two printed groupings of its four values make one member. {GIVEN_Y_NOTE}",
    ),
    claim(
        "eq-2.2.6",
        at_most(integrate_over_a(slope_deviation), C * A * (b + v / b)),
        by="numerics",
        note=f"With C = max(11 K^2, 3), which the proof gives. {ENDPOINT_NOTE}",
    ),
    claim(
        "lem-2.2.1/optimal-b",
        equal(cost(step) - cost(sqrt(any_v)), (step - sqrt(any_v)) ** 2 / step),
        note="c(b) is b + v_n/b. Its excess over c(sqrt(v_n)) is a square divided by b.",
    ),
    claim(
        "lem-2.2.1/disorder-bound",
        equal(abs(gibbs.bracket(U) - gibbs.E(U)), abs(phi_1(a) - E(phi_1(a)))),
        at_most(integrate_over_a(slope_deviation), 2 * C * A * sqrt(v)),
        by="numerics",
        note="The equality is that of the two integrands. The bound has the C of (2.2.6), and is checked "
        f"without the restriction to v_n < 1/4. {ENDPOINT_NOTE}",
    ),
]
