"""Section 3.2.2: examples of phase transitions, and Figures 3.1 to 3.3."""

from sympy import Expr, Max, Piecewise, Rational, log, sqrt

from derive.claims import at_least, at_most, chain, claim, definition, equal, erratum
from derive.expressions import Definition, E, argmax, named, parameter
from derive.formulas import pca, scalar, wigner
from derive.formulas.symbols import P_0, lam, q, rho
from derive.priors import AnyPrior, Prior, gaussian, two_point
from derive.quantities import solved

gaussian_q_star = argmax(wigner.potential_for(gaussian), q)
gaussian_mmse = wigner.mmse_for(gaussian, wigner.gaussian_q_star)
pca_mse = pca.wigner_mse.subs(rho, 1)

p = parameter("p", 0, 1)
X = scalar.signal(two_point(p)).planted
p_star = Rational(1, 2) - 1 / (2 * sqrt(3))

# Figures 3.1 and 3.2. As s runs over (0, 1), each of the three values of lambda runs over one phase.
prior, s = two_point("0.05"), parameter("s", 0, 1)
lambda_c = named("lambda_c", solved.wigner(prior).threshold("information"))
lam_impossible, lam_hard, lam_easy = s * lambda_c, lambda_c + s * (1 - lambda_c), 1 / s
solution, impossible_solution, hard_solution, easy_solution = (
    solved.wigner(prior, at) for at in (lam, lam_impossible, lam_hard, lam_easy)
)


def differentiate_at_origin(law: Prior, order: int) -> Expr:
    """A derivative of the potential in q, at q = 0."""
    return wigner.potential_for(law).diff(q, order).subs(q, 0)


# Figure 3.3: the prior (3.2.5) with p on either side of p*, and anywhere.
below_p_star, above_p_star, at_any_p = (
    solved.wigner(two_point(parameter(name, lower, upper)))
    for name, lower, upper in [("p_1", "0.01", p_star), ("p_2", p_star, "1/2"), ("p", "0.01", "1/2")]
)
F = Definition("F", [lam, q], wigner.potential_for(prior), r"\mathcal{F}")
standardized_prior = AnyPrior("P_0", moments={1: 0, 2: 1})

claims = [
    claim("sec-3.2.2/gaussian-psi", equal(scalar.psi_definition(gaussian)(q), (q - log(1 + q)) / 2)),
    claim(
        "sec-3.2.2/gaussian-qstar",
        equal(gaussian_q_star, Max(1 - 1 / lam, 0), wigner.gaussian_q_star),
    ),
    erratum(
        claim(
            "sec-3.2.2/gaussian-mmse",
            equal(gaussian_mmse, Piecewise((0, lam <= 1), ((2 - 1 / lam) / lam, True))),
            note="The limit is taken from Corollary 3.1.2, with the q* above.",
        ),
        equal(gaussian_mmse, wigner.gaussian_mmse),
        effect="For lambda <= 1 the limit is 1, not 0, as in (3.0.2). No theorem is affected.",
        origin="either",
    ),
    claim("sec-3.2.2/pca-optimal", equal(pca_mse, solved.wigner(gaussian).mmse), by="numerics"),
    definition("eq-3.2.5", two_point(p)),
    claim("eq-3.2.5/moments", equal(E(X), 0), equal(E(X**2) - E(X) ** 2, 1)),
    claim(
        "fig-3.1",
        at_most(solution.mmse, solution.amp_mse, pca_mse),
        equal(solution.threshold("jump"), lambda_c),
        equal(solution.threshold("algorithmic"), 1),
        by="numerics",
        note="The order of the three curves, and where the MMSE and the error of AMP jump. The transcription "
        "has no images, so each figure is recomputed and compared with what the text says of it.",
    ),
    claim(
        "sec-3.2.2/lambda-c",
        at_most(abs(lambda_c - Rational(3, 5)), Rational(1, 200)),
        equal(impossible_solution.mmse, 1),
        by="numerics",
        note="'About 0.6' is read as within 0.005.",
    ),
    claim(
        "sec-3.2.2/amp-easy-phase",
        chain(pca_mse.subs(lam, lam_easy), "<", 1),
        chain(easy_solution.amp_mse, "<", 1),
        equal(easy_solution.amp_mse, easy_solution.mmse),
        by="numerics",
    ),
    claim(
        "sec-3.2.2/hard-phase",
        chain(hard_solution.mmse, "<", 1),
        equal(hard_solution.amp_mse, 1),
        equal(pca_mse.subs(lam, lam_hard), 1),
        by="numerics",
    ),
    claim(
        "fig-3.2",
        at_least(-F(lam_impossible, q), -F(lam_impossible, 0)),
        chain(-F(lam_hard, hard_solution.q), "<", -F(lam_hard, 0)),
        equal(hard_solution.count("stable"), 2),
        equal(hard_solution.count("unstable"), 1),
        equal(easy_solution.count("stable"), 1),
        by="numerics",
        note="The least value of -F is at 0 in the impossible phase. In the hard phase there are two local "
        "minima with a barrier between them, and the informative one is lower. In the easy phase there is "
        "one.",
    ),
    claim(
        "sec-3.2.2/landscape",
        equal(differentiate_at_origin(P_0, 1), lam * scalar.moment(P_0, 1) ** 2 / 2),
        equal(differentiate_at_origin(standardized_prior, 2), lam * (lam - 1) / 2),
        note="The slope is for any prior, and the curvature for any centred one of unit variance. Then q = 0 "
        "is a local maximum of -F for lambda > 1, which is the easy phase, and a local minimum for "
        "lambda < 1, which is the hard phase if q* > 0.",
    ),
    claim(
        "fig-3.3",
        chain(below_p_star.threshold("information"), "<", 1),
        equal(above_p_star.threshold("information"), 1),
        equal(at_any_p.threshold("instability"), 1),
        by="numerics",
        note="For 0.01 < p_1 < p* < p_2 < 1/2: the easy phase starts at lambda = 1, with a hard one below it "
        "for p_1 only. The text is read for p <= 1/2, since p and 1 - p give the same model.",
    ),
    claim(
        "sec-3.2.2/p-star",
        equal(
            differentiate_at_origin(two_point(p), 3).subs(lam, 1),
            3 * (p_star - p) * (1 - p_star - p) / (p * (1 - p)),
        ),
        note="At lambda = 1 the potential starts as a cubic. Where that is positive, q* > 0 already below "
        "lambda = 1. The claim on Figure 3.3 checks the thresholds themselves.",
    ),
]
