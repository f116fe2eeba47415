"""Section 4.3.4: the sum rule along the adaptive path, and the two bounds that follow from it."""

from sympy import Expr, Integral, Max, sqrt

from derive.claims import Statement, at_least, at_most, chain, claim, definition, equal, erratum
from derive.claims.limit_statements import tends_to
from derive.expressions import Definition, E, diff, function, named, parameter, parameters, total
from derive.expressions.extrema import inf
from derive.formulas import adaptive, scalar
from derive.formulas.symbols import alpha, i, m, n, q, q1, q2, q_u, q_v, r1, r2, t
from derive.quantities import proof_steps

from . import section_4_3_3
from ._adaptive import (
    LIMIT_NOTE,
    P_U,
    F_n,
    K,
    U,
    f_n,
    half,
    limit,
    path_model,
    point_model,
    priors,
    psi_U,
    psi_V,
    s_n,
    sampled_F_n,
    strong_signal,
    strong_signal_case,
    u,
    uU,
    vV,
)
from ._lemmas import get_lemmas
from ._theorems import FREE_ENERGY_NOTE, sample_at

Q = adaptive.mean_overlap(*priors)
F = adaptive.potential(*priors)
squared_error = total(i, E((U[i] - point_model.bracket(u[i])) ** 2))

epsilon1, epsilon2 = adaptive.epsilon
start = s_n * epsilon1, s_n * epsilon2
r = parameter("r")
R2 = function("R2")(t, r1, r2)
adaptive_flow = adaptive.flow([r, Q(t, r1, r2)])
path = adaptive_flow(t, start)

# At one time, a path enters only through its values r1, r2 and its slopes, here q1' = r and q2' = Q.
free_energy = adaptive.free_energy(*priors)
d_t, d_1, d_2 = (free_energy.derivative(*orders)(t, r1, r2) for orders in [(1, 0, 0), (0, 1, 0), (0, 0, 1)])
slope = d_t + r * d_1 + Q(t, r1, r2) * d_2
fluctuation = point_model.E((uU - point_model.E(uU)) * (m / n * vV - alpha * r))

dq1, dq2 = q1(t).diff(t), q2(t).diff(t)
end_point = psi_U(alpha * q1(1)) + alpha * psi_V(q2(1))
df_n = Definition("f_n'", [t], f_n.derivative(1)(t))

# Paths given by their starting values and their slopes.
a1, a2 = parameters("a1 a2")
p1, p2 = function("p1")(t), function("p2")(t)
increment1, increment2 = Integral(p1, (t, 0, 1)), Integral(p2, (t, 0, 1))
linear_remainder = named("o(1)", psi_U(alpha * (a1 + r)) - psi_U(alpha * r) + alpha / 2 * r * a2)
along_linear_path = psi_U(alpha * r) + alpha * psi_V(a2 + increment2) - alpha / 2 * r * (a2 + increment2)
shifts = alpha * K**2 / 2 * (a1 + a2)
optimal_slope = 2 * psi_V.derivative(1)(q)  # at q2' = q
d, tau = parameters("d tau")
entry = scalar.signal(P_U, "u")
scalar_overlap = Definition("q_U", [r1], scalar.model(P_U, r1, "u").E(entry.planted * entry.replica()))

# The right side of Proposition 4.3.2 for R1 = r, where the integrand is r q2' and s_n has reached 0.
path_end = proof_steps.adaptive_path_end(*priors, alpha, r)
sum_rule = psi_U(alpha * r) + alpha * psi_V(path_end) - alpha / 2 * r * path_end

ORDER_NOTE = (
    f"{LIMIT_NOTE} Here the supremum is in q_v and the infimum in q_u, the other way round from (4.3.4); "
    "Proposition B.4 gives both the same value."
)


def state_infimum_at_q(q1_slope: Expr) -> Statement:
    varying_part = (F.body - psi_U(alpha * q_v)).subs(q_v, q1_slope)
    return at_most(varying_part.subs(q_u, q), varying_part)


claims = [
    definition("eq-4.3.13", Q),
    claim("sec-4.3.4/q-bounds", at_most(0, Q(t, r1, r2), K**2)),
    erratum(
        claim("sec-4.3.4/q-mmse", equal(E(U[1] ** 2) - Q(t, r1, r2), squared_error)),
        equal(E(U[1] ** 2) - Q(t, r1, r2), squared_error / n),
        effect="The squared error of the whole vector lacks a factor 1/n. Only its monotonicity is used, "
        "so no theorem is affected.",
        origin="either",
    ),
    claim(
        "sec-4.3.4/q-monotone",
        at_least(Q.derivative(0, 1, 0)(t, r1, r2), 0),
        at_least(Q.derivative(0, 0, 1)(t, r1, r2), 0),
    ),
    claim(
        "prop-4.3.2/ode",
        equal(adaptive_flow.velocity(t, start)[1], point_model.at({r1: path[0], r2: path[1]}).E(uU)),
        note="For a constant R1. The middle member, Q along the path, is the last by (4.3.13).",
    ),
    derivative := claim(
        "prop-4.3.2/derivative",
        equal(slope, alpha / 2 * r * Q(t, r1, r2) - half * fluctuation),
        note="By the chain rule, at any point (r1, r2) of a path with q1' = r and q2' = Q. "
        "The o(1) is prop-4.3.2/derivative-remainder.",
    ),
    remainder_bound := claim(
        "prop-4.3.2/derivative-remainder",
        at_most(
            abs(fluctuation),
            (m / n * K**2 + alpha * r) * sqrt(adaptive.overlap_variance(*priors)(t, r1, r2)),
        ),
        note="Proposition 4.3.1 makes this bound small on average over epsilon, which is all that the proof "
        "needs. It does not give the uniformity in epsilon that the text states.",
    ),
    claim(
        "prop-4.3.2/endpoints",
        equal(f_n(1), end_point + (m / n - alpha) * psi_V(q2(1))),
        note="With the exact o(1). The value at t = 0 is prop-4.3.2/start.",
    ),
    start_bound := claim(
        "prop-4.3.2/start",
        at_most(abs(free_energy(0, *start) - F_n), K**2 * (alpha + m / n) * s_n),
        by="numerics",
        note="With an explicit constant in the O(s_n).",
    ),
    exact_sum_rule := claim(
        "prop-4.3.2/sum-rule",
        equal(
            f_n(1) - Integral(df_n(t), (t, 0, 1)),
            Integral(end_point - alpha / 2 * dq1 * dq2, (t, 0, 1))
            + (m / n - alpha) * psi_V(q2(1))
            + Integral(half * path_model.E((uU - dq2) * (m / n * vV - alpha * dq1)), (t, 0, 1)),
        ),
        note="For every path, so for each epsilon, with the exact o(1). The two links before it are "
        "prop-4.3.2/start and sec-4.3.2/fundamental-theorem.",
    ),
    claim(
        "prop-4.3.3/linear-path",
        equal(adaptive.flow([r, R2])(t, start)[0], epsilon1 * s_n + r * t),
        note="For every R2, of which Q is one.",
    ),
    lower_chain := claim(
        "prop-4.3.3/chain",
        chain(
            Integral(psi_U(alpha * (a1 + r)) + alpha * psi_V(a2 + increment2), (t, 0, 1))
            - Integral(alpha / 2 * r * p2, (t, 0, 1)),
            "=",
            along_linear_path + linear_remainder,
            ">=",
            Max(inf(F(q, r), q), along_linear_path - 1),
        ),
        note="For each epsilon and every increasing q2, with the exact o(1), which is non-negative. "
        "The first equality is prop-4.3.2 along prop-4.3.3/linear-path. The infimum is -oo for large r, "
        "so it is given a floor that is below the middle member.",
    ),
    claim("prop-4.3.3/lipschitz", at_most(abs(psi_U(r1) - psi_U(r2)), K**2 / 2 * abs(r1 - r2))),
    choice_of_r1 := erratum(
        claim(
            "prop-4.3.4/choice-r1",
            equal(F.derivative(1, 0)(q, alpha * optimal_slope), 0),
            note="What the choice is for, at q2' = q. The printed R1 is admissible all the same: "
            "see prop-4.3.4/r1-conditions.",
        ),
        equal(F.derivative(1, 0)(q, optimal_slope), 0),
        effect="R1 is chosen so that q2' is a critical point of F(., q1'). That needs R1 = 2 psi_V'(Q), "
        "without the factor alpha. With it removed, Proposition 4.3.4 and Theorem 4.1.1 stand.",
        affects="The proof of Proposition 4.3.4, which is the upper bound in Theorem 4.1.1, fails as written "
        "unless alpha = 1. It holds with R1 = 2 psi_V'(Q), and both statements stand.",
    ),
    claim(
        "prop-4.3.4/r1-conditions",
        at_most(0, alpha * optimal_slope, alpha * K**2),
        at_least(diff(alpha * optimal_slope, q), 0),
        note="R1 is a bounded, non-negative and non-decreasing function of Q, with or without the factor "
        "alpha. With sec-4.3.4/q-monotone, these are the conditions of Proposition 4.3.1.",
    ),
    claim(
        "prop-4.3.4/shift",
        equal(
            psi_U(alpha * (a1 + d)),
            psi_U(alpha * d) + alpha / 2 * Integral(scalar_overlap(alpha * (tau + d)), (tau, 0, a1)),
        ),
        note="With q1(0) = a1 and q1(1) = a1 + d, and the exact o(1). Its bound is in prop-4.3.4/jensen-u.",
    ),
    jensen_u := claim(
        "prop-4.3.4/jensen-u",
        at_most(
            psi_U(alpha * (a1 + increment1)),
            psi_U(alpha * increment1) + alpha * K**2 / 2 * a1,
            Integral(psi_U(alpha * p1), (t, 0, 1)) + alpha * K**2 / 2 * a1,
        ),
        note="For every increasing q1, with the explicit bound on the o(1).",
    ),
    jensen_v := claim(
        "prop-4.3.4/jensen-v",
        at_most(
            psi_V(a2 + increment2),
            psi_V(increment2) + K**2 / 2 * a2,
            Integral(psi_V(p2), (t, 0, 1)) + K**2 / 2 * a2,
        ),
        note="For every increasing q2, with the explicit bound on the o(1).",
    ),
    upper_chain := claim(
        "eq-4.3.14",
        chain(
            psi_U(alpha * (a1 + increment1))
            + alpha * psi_V(a2 + increment2)
            - alpha / 2 * Integral(p1 * p2, (t, 0, 1)),
            "<=",
            Integral(psi_U(alpha * p1) + alpha * psi_V(p2) - alpha / 2 * p1 * p2, (t, 0, 1)) + shifts,
            "=",
            Integral(F(p2, p1), (t, 0, 1)) + shifts,
        ),
        by=[jensen_u, jensen_v],
        note="The first member is the value of F_n by Proposition 4.3.2, for each epsilon.",
    ),
    infimum_attained := erratum(
        claim(
            "prop-4.3.4/inf-attained",
            state_infimum_at_q(alpha * optimal_slope),
            note="The value at q2' = q is at most that at every q_u, without the term psi_U(alpha q1') "
            "that both share. That the infimum lies below its supremum in q1 needs no check.",
        ),
        state_infimum_at_q(optimal_slope),
        effect="With q1' = 2 alpha psi_V'(q2'), the infimum is not attained at q2' unless alpha = 1. It is "
        "with q1' = 2 psi_V'(q2'). With that choice of R1, Proposition 4.3.4 and Theorem 4.1.1 stand.",
    ),
    proposition_4_3_2 := claim(
        "prop-4.3.2",
        tends_to(sampled_F_n / sum_rule, 1, n, **sample_at(strong_signal_case | {r: 1})),
        by=[
            *get_lemmas(section_4_3_3, "prop-4.3.1"),
            derivative,
            remainder_bound,
            start_bound,
            exact_sum_rule,
        ],
        note="For R1 = 1, from the start 0, which epsilon s_n tends to. The priors have non-zero means, so "
        f"the overlap concentrates without the perturbation. Q is sampled along the path. {FREE_ENERGY_NOTE}",
    ),
    claim(
        "prop-4.3.3",
        tends_to(sampled_F_n, limit, n, relation=">=", **strong_signal),
        by=[proposition_4_3_2, lower_chain],
        note=ORDER_NOTE,
    ),
    claim(
        "prop-4.3.4",
        tends_to(sampled_F_n, limit, n, relation="<=", **strong_signal),
        by=[proposition_4_3_2, choice_of_r1, upper_chain, infimum_attained],
        note=ORDER_NOTE,
    ),
]
