"""Introduction: the two spiked models, the spectral transition, and special priors."""

from typing import Any

from sympy import KroneckerDelta, Rational, sqrt

from derive.claims import chain, claim, definition, equal, tends_to
from derive.expressions import Definition, E, Index, parameter
from derive.formulas import pca, wigner, wishart
from derive.formulas.symbols import P_0, P_U, Z, column, i, j, k, lam, m, n, rho
from derive.priors import gaussian, rademacher, two_point
from derive.quantities import simulated

X = wigner.signal().planted
p = parameter("p", 0, 1)

spectrum = simulated.wigner(runs=32)
eigenvalue, squared_overlap = spectrum.top_value, spectrum.top_vector("squared_overlap")
subcritical: dict[str, Any] = {"at": {P_0: two_point("1/4"), lam: Rational(1, 4)}, "along": [50, 150, 400]}
supercritical: dict[str, Any] = {"at": {P_0: two_point("1/4"), lam: 3}, "along": [100, 200, 400]}
SIMULATION_NOTE = (
    "The mean over seeded samples, for one skewed prior and one lambda, not almost sure convergence. The "
    "samples have a zero diagonal, as in (3.0.1)."
)

U, V = wishart.signals(P_U, gaussian)
Y, other_column = wishart.channel(P_U, gaussian), Index("l", m)
spiked_covariance = KroneckerDelta(i, k) + lam / n * U.planted[i] * U.planted[k]

claims = [
    definition(
        "eq-0.0.1",
        Definition("Y", [i, j], sqrt(lam / n) * X[i] * X[j] + Z[i, j]),
        wigner.signal(),
        note="For i <= j; Y is symmetric.",
    ),
    definition("eq-0.0.2", wishart.channel(), *wishart.signals()),
    claim(
        "sec-0/bbp-subcritical",
        tends_to(eigenvalue, 2, n, rate=Rational(2, 3), **subcritical),
        tends_to(squared_overlap, 0, n, **subcritical),
        given=[lam <= 1],
        note=SIMULATION_NOTE,
    ),
    claim(
        "sec-0/bbp-supercritical",
        tends_to(eigenvalue, sqrt(lam) + 1 / sqrt(lam), n, **supercritical),
        tends_to(squared_overlap, 1 - 1 / lam, n, **supercritical),
        given=[lam > 1],
        note=SIMULATION_NOTE,
    ),
    claim("sec-0/outlier", chain(pca.wigner_eigenvalue.subs(rho, 1), ">", 2), given=[lam > 1]),
    claim(
        "sec-0/spiked-covariance",
        equal(E(Y[i, column], over=(V, Z)), 0),
        equal(
            E(Y[i, column] * Y[k, other_column], over=(V, Z)),
            KroneckerDelta(column, other_column) * spiked_covariance,
        ),
        note="For any P_U. Given U, Y is linear in the Gaussians V and Z, so these moments fix its law.",
    ),
    definition("sec-0/two-point-prior", two_point(p)),
    definition("sec-0/rademacher-prior", rademacher),
]
