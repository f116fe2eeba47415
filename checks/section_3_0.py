"""The opening of Chapter 3: the spiked Wigner model, its MMSE, and the error of PCA."""

from derive.claims import at_most, claim, definition, equal, tends_to
from derive.expressions import E, argmin, indices, inf, overlap, total
from derive.formulas import pca, scalar, theorems, wigner
from derive.formulas.symbols import P_0, i, j, lam, n, rho
from derive.formulas.theorems import delta, scaled_error, wigner_error
from derive.priors import gaussian
from derive.quantities import simulated

from ._theorems import ESTIMATOR_NOTE, SIZES, THREE_ATOMS, LimitOptions, s, split_at_threshold, theta

X, x = wigner.signal().copies()
Y = wigner.channel()
a, b = indices("k l", n)
estimate = theta(Y[i, j], total(a < b, Y[a, b]))
posterior_mean = wigner.model().bracket(x[i] * x[j])

lam_above, lam_below = (1 + s) / rho**2, 1 / ((1 + s) * rho**2)
pca_error = scaled_error(pca.wigner_overlap)
gaussian_mmse = wigner.mmse_for(gaussian, theorems.wigner_maximiser_for(gaussian))

simulation = simulated.wigner(P_0, lam, n)
skewed_case = {P_0: THREE_ATOMS, rho: THREE_ATOMS.moment(2)}
supercritical: LimitOptions = {"at": skewed_case | {lam: "9/10"}, "along": SIZES}
subcritical: LimitOptions = {"at": skewed_case | {lam: "1/10"}, "along": SIZES}

claims = [
    definition("eq-3.0.1", Y.observation),
    claim(
        "sec-3.0/mmse-def",
        equal(
            wigner_error(estimate) - 2 / (n * (n - 1)) * total(i < j, E((estimate - posterior_mean) ** 2)),
            wigner.finite_mmse,
        ),
        note=ESTIMATOR_NOTE,
    ),
    claim(
        "sec-3.0/dmse-bound",
        at_most(wigner.finite_mmse, wigner.dummy_mse),
        equal(wigner_error(scalar.moment(P_0, 1) ** 2), wigner.dummy_mse),
    ),
    claim(
        "sec-3.0/pca-error",
        equal(
            total((i, j), (X[i] * X[j] - delta * x[i] * x[j]) ** 2) / n**2,
            scaled_error(overlap(x, X) ** 2).subs(rho, overlap(X, X)) + delta**2 * (overlap(x, x) ** 2 - 1),
        ),
        note="The error as a function of delta, for any vector x; the last term vanishes when |x|^2 = n. The "
        "diagonal, of weight 1/n, is included.",
    ),
    claim(
        "sec-3.0/pca-spectrum",
        tends_to(simulation.top_value, pca.wigner_eigenvalue, n, **supercritical),
        tends_to(simulation.top_vector("squared_overlap"), pca.wigner_overlap, n, **supercritical),
        tends_to(simulation.top_value, pca.wigner_eigenvalue, n, **subcritical),
        # Taken from rho, which gives a limit of 0 a scale.
        tends_to(rho - simulation.top_vector("squared_overlap"), rho - pca.wigner_overlap, n, **subcritical),
        note="The results of the introduction that are used here, for a second moment rho other than 1.",
    ),
    claim(
        "sec-3.0/pca-optimal-delta",
        equal(argmin(pca_error.subs(lam, lam_below), delta), 0),
        equal(argmin(pca_error.subs(lam, lam_above), delta), rho - 1 / (lam_above * rho)),
        note="rho is E[X^2]. The two sides of the threshold are lambda rho^2 = 1/(1 + s) and 1 + s.",
    ),
    claim(
        "eq-3.0.2",
        tends_to(simulation.pca("mse"), pca.wigner_mse, n, **subcritical),
        tends_to(simulation.pca("mse"), pca.wigner_mse, n, **supercritical),
        note="The simulated error includes the diagonal, of weight 1/n.",
    ),
    claim(
        "eq-3.0.2/minimum",
        *split_at_threshold(equal(inf(pca_error, delta), pca.wigner_mse), lam, 1 / rho**2),
        note="The limit is the least error over delta, on each side of the threshold.",
    ),
    claim(
        "sec-3.0/pca-optimal-gaussian",
        *split_at_threshold(equal(pca.wigner_mse.subs(rho, 1), gaussian_mmse), lam, 1),
        note="The two limits are those of (3.0.2) and (3.1.5), on each side of lambda = 1.",
    ),
]
