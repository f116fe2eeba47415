"""Section 1.3: the I-MMSE relation and the scalar channel."""

from sympy import Symbol, log, sqrt, tanh

from derive.claims import at_least, at_most, chain, claim, definition, equal, tends_to
from derive.expressions import Definition, E, diff
from derive.formulas import scalar
from derive.formulas.estimation import scalar_divergence
from derive.formulas.symbols import Z, lam, n
from derive.priors import AnyPrior, gaussian, rademacher

from ._channel import (
    MMSE,
    POSITIVE_VARIANCE_NOTE,
    F,
    ddF,
    dF,
    exclude_point_mass,
    information,
    mean_overlap,
    signal_power,
)

unit_power_prior = AnyPrior("P_0", moments={2: 1})
X_unit, Y_unit = scalar.signal(unit_power_prior).planted, scalar.channel(unit_power_prior).scalar
X_gauss, x_gauss = scalar.signal(gaussian).copies()
Y_gauss = scalar.channel(gaussian).scalar
X_sign, x_sign = scalar.signal(rademacher).copies()

psi, mmse = scalar.psi_definition, scalar.mmse_definition
mmse_normal = Definition("MMSE_N", [lam], mmse(gaussian)(lam), r"\mathrm{MMSE}_{\mathcal{N}(0,1)}")
psi_normal = Definition("psi_N", [lam], psi(gaussian)(lam), r"\psi_{\mathcal{N}(0,1)}")
field = sqrt(lam) * Z.scalar + lam
u = Symbol("u", real=True)
tanh_prime = Definition("tanh", [u], tanh(u), r"\tanh").derivative(1)

GAUSSIAN_NOTE, RADEMACHER_NOTE = "P_0 is N(0, 1).", "P_0 is the Rademacher prior."

claims = [
    claim(
        "prop-1.3.1",
        at_most(0, dF(lam), signal_power / 2),
        at_least(ddF(lam), 0),
        exclude_point_mass(chain(ddF(lam), ">", 0)),
        by="numerics",
        note="Monotonicity, the Lipschitz constant and strict convexity, as bounds on F' and F''. "
        + POSITIVE_VARIANCE_NOTE,
    ),
    claim(
        "eq-1.3.1",
        equal(diff(information(lam), lam), MMSE(lam) / 2),
        equal(dF(lam), mean_overlap / 2, (signal_power - MMSE(lam)) / 2),
        note="For lambda > 0; the end point is eq-1.3.1/at-zero.",
    ),
    claim(
        "eq-1.3.1/at-zero",
        tends_to((F(lam) - F(0)) / lam, (signal_power - MMSE(0)) / 2, lam, 0, at={n: 2}),
        note="For n = 2.",
    ),
    definition("eq-1.3.2", scalar.channel().observation, scalar.model()),
    definition("eq-1.3.3", psi(), mmse()),
    claim(
        "ex-1.3.1/posterior-mean",
        equal(
            scalar.model(gaussian).bracket(x_gauss),
            E(X_gauss * Y_gauss) / E(Y_gauss**2) * Y_gauss,
            sqrt(lam) / (1 + lam) * Y_gauss,
        ),
        note=GAUSSIAN_NOTE,
    ),
    claim(
        "ex-1.3.1",
        equal(mmse(gaussian)(lam), scalar.gaussian_mmse),
        equal(scalar.mutual_information_definition(gaussian)(lam), scalar.gaussian_mutual_information),
        equal(psi(gaussian)(lam), scalar.gaussian_psi),
        note=f"{GAUSSIAN_NOTE} I(X; Y) is taken from (1.1.3).",
    ),
    linear_estimator := claim(
        "rem-1.3.1/linear-estimator",
        chain(
            mmse(unit_power_prior)(lam),
            "<=",
            E((X_unit - sqrt(lam) / (1 + lam) * Y_unit) ** 2),
            "=",
            1 / (1 + lam),
        ),
        note="P_0 has a unit second moment.",
    ),
    claim(
        "rem-1.3.1",
        chain(mmse(unit_power_prior)(lam), "<=", 1 / (1 + lam), "=", mmse_normal(lam)),
        chain(psi(unit_power_prior)(lam), ">=", (lam - log(1 + lam)) / 2, "=", psi_normal(lam)),
        by=linear_estimator,
        note="Each extremum is stated as a bound for every P_0 of unit second moment, which N = N(0, 1) "
        "attains.",
    ),
    claim(
        "ex-1.3.2",
        equal(psi(rademacher)(lam), scalar.rademacher_psi),
        equal(scalar_divergence(rademacher), scalar.rademacher_mutual_information),
        equal(mmse(rademacher)(lam), scalar.rademacher_mmse),
        note=RADEMACHER_NOTE,
    ),
    claim(
        "ex-1.3.2/derivative-chain",
        equal(
            mmse(rademacher)(lam) / 2,
            diff(scalar.rademacher_mutual_information, lam),
            1 - E((Z.scalar / (2 * sqrt(lam)) + 1) * tanh(field)),
            1 - E(tanh(field)) - E(tanh_prime(field)) / 2,
            (1 - 2 * E(tanh(field)) + E(tanh(field) ** 2)) / 2,
        ),
        note=RADEMACHER_NOTE,
    ),
    claim(
        "ex-1.3.2/nishimori-tanh",
        equal(
            E(tanh(field)),
            scalar.model(rademacher).E(x_sign * X_sign),
            E(scalar.model(rademacher).bracket(x_sign) ** 2),
            E(tanh(field) ** 2),
        ),
        note=RADEMACHER_NOTE,
    ),
]
