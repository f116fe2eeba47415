"""Appendix B: limits of convex functions, the monotone conjugate, and a supremum formula."""

from sympy import Abs, Integral, Max, Min, Piecewise, exp, log, oo

from derive.claims import at_least, at_most, chain, claim, definition, equal, erratum, tends_to
from derive.expressions import Definition, argmax, conjugate, diff, function, inf, parameter, parameters, sup
from derive.formulas.symbols import n

from ._convex import (
    BOTH_FAMILIES_NOTE,
    MIXED_PAIR_NOTE,
    ConvexPair,
    differentiate_from_left,
    differentiate_from_right,
    get_max_slope,
    make_hinge,
    make_smooth,
    mixed_pair,
    q1,
    q2,
    x,
    y,
)

# Proposition B.1: smooth f_n whose limit has a corner at 0.
h, slope_jump, weight, M = parameters("h b p M")
s, linear_coefficient = parameters("s a", -oo, oo)
power = parameter("k", -oo, oo)
f_n = Definition(
    "f_n", [s], linear_coefficient * s + s**2 + log(1 + weight * n**power * exp(n * slope_jump * s)) / n
)
f_limit = Definition("f", [s], linear_coefficient * s + s**2 + Max(0, slope_jump * s))
# As n grows, f_n'(0) tends to f'(0-) if k < 0, to f'(0+) if k > 0, and to a value between them if k = 0.
corner_cases = [{linear_coefficient: "1/3", slope_jump: 2, weight: 3, power: k} for k in (-1, 0, 1)]
CORNER_NOTE = "For a smooth family with four parameters, whose limit has a corner at t = 0."

# Any strictly convex and increasing function with a smooth second derivative w, up to a constant.
tau, curvature = parameter("tau"), function("w")
any_convex = Definition("f", [y], parameter("a") * y + Integral((y - tau) * curvature(tau), (tau, 0, y)))
any_slope = any_convex.derivative(1)
ANY_CONVEX_NOTE = "For every smooth, increasing and strictly convex function."

f_smooth, f_hinge = make_smooth("f"), make_hinge("f")
families = f_smooth, f_hinge
a_f, L_f, w_f = f_hinge.a, f_hinge.L, f_hinge.w
z, z_prime = parameters("z z'", 0, L_f)
y_interior, y_below_slopes, x_above_slopes = (
    parameter("y", a_f, L_f),
    parameter("y_0", 0, a_f),
    parameter("x", L_f, oo),
)
fraction = parameter("u", 0, 1)
x_of_y = w_f * (y_interior - a_f) / (L_f - y_interior)  # the derivative of the smooth f* at y

f, g = mixed_pair
phi, psi, sup_psi = mixed_pair.phi, mixed_pair.psi, mixed_pair.sup(mixed_pair.psi())
u, u_prime = parameters("q1 q1'", 0, g.L)
strictly_convex_pair = ConvexPair(f_smooth, g)
linear_pair = ConvexPair(make_hinge("f", w=0), make_hinge("g", w=0))

# The maximiser (q1*, q2*) of psi: for f and g, and for a strictly convex f.
q1_star, q2_star = mixed_pair.maximiser
q1_strict, q2_strict = strictly_convex_pair.maximiser

corner_pair = ConvexPair(make_hinge("f", w=g.slope(y_interior)), g)  # (w_f, y) lies in its Gamma
# Zero slopes at 0, and f''(0) g''(0) < 1: the maximiser is the origin.
zero_slope_pair = ConvexPair(
    make_smooth("f", a=0), make_smooth("g", a=0, w=parameter("w_g", L_f * get_max_slope("g") / w_f, oo))
)
SMOOTH_PAIR_NOTE = "For smooth, strictly convex f and g, each from a family with four parameters."
ZERO_SLOPE_NOTE = (
    "For smooth f and g with f'(0) = g'(0) = 0 and f''(0) g''(0) < 1, from a family with six parameters."
)

# Gamma holds the origin, and at most one couple on each linear piece of f and one at its corner.
q2_at_corner = g.w * (w_f - g.a) / (g.L - w_f)
gamma_candidates = (
    (g.slope(a_f), a_f, g.slope(a_f) <= w_f),
    (g.slope(L_f), L_f, g.slope(L_f) >= w_f),
    (w_f, q2_at_corner, (g.slope(a_f) < w_f) & (w_f < g.slope(L_f))),
)
sup_phi_over_gamma = Max(
    *(Piecewise((phi(*couple), is_in), (phi(0, 0), True)) for *couple, is_in in gamma_candidates), phi(0, 0)
)

any_f = Definition("f", [y], function("f", positive=False)(y))
MONOTONICITY_NOTE = "f and g are non-decreasing, as Definition B.1 requires of a function with a conjugate."
COMPACTNESS_EFFECT = (
    "The conjugate can be finite at the Lipschitz constant, as it is for the free energy of a finite prior. "
    "Proposition B.4 stands: psi is upper semi-continuous on the closed rectangle, so it has a maximum there."
)

claims = [
    claim(
        "prop-B.1",
        tends_to(
            f_n.derivative(1)(0), differentiate_from_left(f_limit, 0), n, relation=">=", at=corner_cases
        ),
        tends_to(
            f_n.derivative(1)(0), differentiate_from_right(f_limit, 0), n, relation="<=", at=corner_cases
        ),
        note=f"{CORNER_NOTE} Each bound is attained in one of the cases.",
    ),
    claim(
        "prop-B.1/smooth-point",
        tends_to(f_n.derivative(1)(s), f_limit.derivative(1)(s), n, at=corner_cases[0] | {s: "1/50"}),
        note=f"{CORNER_NOTE} Off the corner the two bounds meet.",
    ),
    claim(
        "prop-B.1/difference-quotient",
        at_most(any_slope(x), (any_convex(x + h) - any_convex(x)) / h),
        note=f"{ANY_CONVEX_NOTE} The two limits are prop-B.1/quotient-limits.",
    ),
    claim(
        "prop-B.1/quotient-limits",
        tends_to((f_n(h) - f_n(0)) / h, (f_limit(h) - f_limit(0)) / h, n, at=corner_cases[1] | {h: "1/2"}),
        tends_to((f_limit(h) - f_limit(0)) / h, differentiate_from_right(f_limit, 0), h, 0),
        note=CORNER_NOTE,
    ),
    definition("eq-B.1", conjugate(any_f), also="def-B.1"),
    claim(
        "eq-B.1/families",
        *(equal(f.conjugate(z), f.star.body.subs(x, z)) for f in families),
        note="Not in the paper: the conjugates that the claims on nested suprema use in closed form.",
    ),
    claim(
        "prop-B.2",
        *(at_most(f.conjugate(fraction * z), f.conjugate(z)) for f in families),
        *(
            at_most(f.conjugate((z + z_prime) / 2), (f.conjugate(z) + f.conjugate(z_prime)) / 2)
            for f in families
        ),
        *(equal(sup(x * y - f.star(x), x, 0, L_f), f(y)) for f in families),
        note="f* is non-decreasing and convex, and f** = f. Semi-continuity is not tested. "
        f"{BOTH_FAMILIES_NOTE}",
    ),
    claim(
        "prop-B.3",
        equal(f_smooth(x) + f_smooth.conjugate(f_smooth.slope(x)), x * f_smooth.slope(x)),
        equal(diff(f_smooth.conjugate(y_interior), y_interior), x_of_y),
        equal(f_smooth(x_of_y) + f_smooth.conjugate(y_interior), x_of_y * y_interior),
        equal(f_smooth.slope(x_of_y), y_interior),
        equal(f_hinge(w_f) + f_hinge.conjugate(y_interior), w_f * y_interior),
        equal(f_hinge(0) + f_hinge.conjugate(y_below_slopes), 0),
        *(
            chain(f_hinge(point) + f_hinge.conjugate(y_interior), ">", point * y_interior)
            for point in (fraction * w_f, w_f + h)
        ),
        by="numerics",
        note="The equality where y is a subgradient of f at x, or x one of f* at y: at a smooth point, at a "
        f"corner and at 0. On either side of the corner it fails. {BOTH_FAMILIES_NOTE}",
    ),
    claim(
        "prop-B.3/tangent",
        at_most(y * any_slope(x) - any_convex(y), x * any_slope(x) - any_convex(x)),
        by="numerics",
        note=f"x attains the supremum (B.1) at f'(x), so f(x) + f*(f'(x)) = x f'(x). {ANY_CONVEX_NOTE}",
    ),
    claim(
        "prop-B.3/biconjugate-step",
        equal(
            sup(x_of_y * x - f_smooth.star(x), x, 0, L_f),
            x_of_y * y_interior - f_smooth.conjugate(y_interior),
        ),
        equal(f_smooth.conjugate(y_interior), x_of_y * y_interior - f_smooth(x_of_y)),
        equal(argmax(x * y_interior - f_smooth(x), x), x_of_y),
        note="For a smooth family with four parameters, where the subgradient of f* at y is its derivative.",
    ),
    claim(
        "prop-B.4",
        equal(f(q1_star) + g(q2_star) - q1_star * q2_star, psi(q1_star, q2_star)),
        equal(q2_strict, f_smooth.slope(q1_strict)),
        equal(q1_strict, g.slope(q2_strict)),
        by="numerics",
        note="At the maximiser of psi, phi = psi: so it lies in Gamma and, by eq-B.2, attains the first "
        f"supremum too. With strict convexity it solves (B.3). {MONOTONICITY_NOTE} {MIXED_PAIR_NOTE} The "
        "last part takes a smooth f.",
    ),
    claim(
        "eq-B.2",
        equal(sup_phi_over_gamma, sup_psi, sup(inf(f(q1) + g(q2) - q1 * q2, q2), q1)),
        by="numerics",
        note=f"{MONOTONICITY_NOTE} {MIXED_PAIR_NOTE}",
    ),
    definition(
        "eq-B.3",
        q2 - any_f.derivative(1)(q1),
        q1 - function("g", positive=False)(q2).diff(q2),
        note="The set on which both vanish.",
    ),
    claim(
        "prop-B.4/conjugate-domain",
        *(equal(Min(f.conjugate(x_above_slopes), M), M) for f in families),
        by="numerics",
        note=f"An infinite value exceeds every M. {BOTH_FAMILIES_NOTE}",
    ),
    erratum(
        claim(
            "prop-B.4/conjugate-blowup",
            at_least(f_hinge.conjugate(L_f), M),
            by="numerics",
            note="f* is non-decreasing, so an infinite limit would put f*(L_f) above every M. For a "
            "piecewise linear family, where the limit is f*(L_f). The sentence's g(x) is read as g*(x), and "
            "its Proposition B.3 as B.2.",
        ),
        at_most(Abs(f_hinge.conjugate(L_f) - f_hinge.conjugate(z)), w_f * (L_f - z)),
        effect=COMPACTNESS_EFFECT,
    ),
    claim(
        "prop-B.4/psi-continuous",
        at_most(
            Abs(psi(u, z) - psi(u_prime, z_prime)),
            (g.L + w_f) * Abs(z - z_prime) + (L_f + g.w * g.L / (g.L - Max(u, u_prime))) * Abs(u - u_prime),
        ),
        by="numerics",
        note=f"With an explicit local Lipschitz constant. {MIXED_PAIR_NOTE}",
    ),
    erratum(
        claim(
            "prop-B.4/border",
            at_most(psi(u, L_f), -M),
            by="numerics",
            note="By semi-continuity an infinite limit would put psi below every -M on the border. "
            f"{MIXED_PAIR_NOTE} "
            "What holds is that psi is infinite beyond the border.",
        ),
        equal(Max(u * x_above_slopes - f.conjugate(x_above_slopes) - g.conjugate(u), -M), -M),
        effect=COMPACTNESS_EFFECT,
    ),
    erratum(
        claim(
            "prop-B.4/interior-maximiser",
            chain(linear_pair.maximiser[0], "<", g.L),
            by="numerics",
            note="Refuted for linear f and g. The correction is a maximum on the closed rectangle. "
            f"{MIXED_PAIR_NOTE}",
        ),
        equal(psi(q1_star, q2_star), sup_psi),
        effect=COMPACTNESS_EFFECT,
    ),
    claim(
        "prop-B.4/maximiser-in-gamma",
        equal(q1_star, g.slope(q2_star)),
        equal(q2_star, f.slope(q1_star)),
        by="numerics",
        note=f"{MIXED_PAIR_NOTE} No maximiser lies at the corner of f, so the subgradients are derivatives.",
    ),
    claim(
        "prop-B.4/sup-le",
        at_most(psi(u, z), sup_phi_over_gamma),
        by="numerics",
        note=f"For each couple at which psi is finite. {MIXED_PAIR_NOTE}",
    ),
    claim(
        "prop-B.4/fenchel-young",
        at_least(f(q1) + f.conjugate(z), q1 * z),
        at_least(g(q2) + g.conjugate(u), u * q2),
        note=f"Where the conjugates are finite. {MIXED_PAIR_NOTE}",
    ),
    claim(
        "prop-B.4/phi-ge-psi",
        at_least(phi(u, z), psi(u, z)),
        equal(corner_pair.phi(corner_pair.f.w, y_interior), corner_pair.psi(corner_pair.f.w, y_interior)),
        by="numerics",
        note=f"With equality at a couple of Gamma; prop-B.3 has the converse. {MIXED_PAIR_NOTE}",
    ),
    claim(
        "prop-B.4/sup-ge",
        equal(sup_psi, sup_phi_over_gamma),
        by="numerics",
        note=f"Tested as the equality that it is. {MIXED_PAIR_NOTE}",
    ),
    claim(
        "prop-B.4/sup-inf",
        equal(sup(inf(phi(), q2), q1), sup(f(q1) - g.conjugate(q1), q1), sup_psi),
        by="numerics",
        note=MIXED_PAIR_NOTE,
    ),
    claim(
        "prop-B.4/boundary-case",
        equal(zero_slope_pair.maximiser[0], 0),
        equal(zero_slope_pair.maximiser[1], 0),
        equal(
            zero_slope_pair.sup(zero_slope_pair.psi()),
            zero_slope_pair.phi(0, 0),
            zero_slope_pair.f(0) + zero_slope_pair.g(0),
        ),
        note=ZERO_SLOPE_NOTE,
    ),
    claim(
        "prop-B.4/conjugate-at-slope",
        equal(f_smooth.conjugate(f_smooth.slope(0)), -f_smooth(0)),
        note="For a smooth family with four parameters, which serves for f and for g.",
    ),
    claim(
        "eq-B.4",
        equal(zero_slope_pair.f(0) + zero_slope_pair.g(0), zero_slope_pair.sup(zero_slope_pair.psi())),
        chain(
            strictly_convex_pair.maximum,
            ">=",
            strictly_convex_pair.psi(g.slope(0), f_smooth.slope(0)),
            "=",
            f_smooth(0) + g(0) + f_smooth.slope(0) * g.slope(0),
            ">=",
            f_smooth(0) + g(0),
        ),
        note=f"The first link needs a maximiser at the origin. {ZERO_SLOPE_NOTE} The other links: "
        f"{SMOOTH_PAIR_NOTE}",
    ),
    claim(
        "prop-B.4/zero-slopes",
        chain(ConvexPair(f_smooth, make_smooth("g", a=0)).maximum, ">", f_smooth(0) + g(0)),
        by="numerics",
        note="The contrapositive: if f'(0) > 0, even with g'(0) = 0, the origin is no maximiser. "
        f"{SMOOTH_PAIR_NOTE}",
    ),
]
