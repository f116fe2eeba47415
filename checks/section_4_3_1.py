"""Section 4.3.1: why Guerra's interpolation does not carry over to the non-symmetric model."""

from derive.claims import at_least, claim, definition, equal
from derive.claims.limit_statements import tends_to
from derive.expressions import E, diff, named, overlap, parameter
from derive.formulas import adaptive, scalar, vector, wishart
from derive.formulas.symbols import P_U, P_V, P_X, alpha, lam, m, n, q, q_u, q_v, t
from derive.quantities import posterior, solved

from ._theorems import SAMPLING_NOTE, WISHART_SKEWED, sample_at

X, x = vector.signal(P_X).copies()
uU, vV = adaptive.overlaps()
linear_path_model = wishart.interpolation(r1=q_v * t, r2=q_u * t).at({alpha: m / n})
remainder = named("R", linear_path_model.E((uU - q_u) * (vV - q_v)))

psi_U_prime = scalar.psi_definition(P_U, "u").derivative(1)
value = parameter("a")  # a value of the overlap v.V

solution = solved.wishart()
tap_overlap_u = solved.channel("overlap", P_U, lam * alpha * solution.q_v)  # 2 psi'
tap_overlap_v = solved.channel("overlap", P_V, lam * solution.q_u)

claims = [
    claim(
        "eq-4.3.1",
        at_least(vector.model(P_X).E((overlap(x, X) - q) ** 2), 0),
        note="The observations are those of the Gaussian channel (1.1.2), for any law of X.",
    ),
    definition("eq-4.3.2", remainder),
    claim(
        "eq-4.3.2/remainder",
        equal(diff(E(linear_path_model.log_z) / n, t), m / (2 * n) * (q_u * q_v - remainder)),
        note="(4.3.2) is what a linear interpolation leaves over, here with lambda = 1 and alpha = m/n.",
    ),
    claim(
        "sec-4.3.1/tap",
        tends_to(posterior.wishart_overlap(1, 0), tap_overlap_u, n, **sample_at(WISHART_SKEWED)),
        tends_to(posterior.wishart_overlap(0, 1), tap_overlap_v, n, **sample_at(WISHART_SKEWED)),
        note="In the mean, each overlap on the right being replaced by its limit. The priors have non-zero "
        "means: with symmetric ones an overlap takes both signs, and the equations hold only for its size. "
        + SAMPLING_NOTE,
    ),
    claim(
        "eq-4.3.3",
        at_least(
            (2 * psi_U_prime(lam * alpha * value) - 2 * psi_U_prime(lam * alpha * q_v)) * (value - q_v), 0
        ),
        note="The inequality, for each positive value a of v.V: psi has no value at a negative one. "
        "The approximation before it is sec-4.3.1/tap.",
    ),
]
