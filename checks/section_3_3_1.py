"""Section 3.3.1: the lower bound, by Guerra's interpolation."""

from sympy import Expr, Integral, exp, log, sqrt

from derive.claims import at_least, at_most, chain, claim, definition, equal, erratum, tends_to
from derive.expressions import Channel, Definition, E, Model, Signal, named, overlap, total
from derive.expressions.extrema import sup
from derive.expressions.information import positive_product
from derive.formulas import scalar, wigner
from derive.formulas.symbols import P_0, Z, Z_prime, i, j, lam, n, q, t
from derive.quantities import posterior

from ._theorems import FREE_ENERGY_NOTE, WIGNER_SKEWED, sample_at

X, x, x2 = wigner.signal().copies(2)
gibbs, prior = wigner.interpolation(), Model(wigner.signal())
psi = Definition("psi", [t], wigner.interpolating_free_energy, r"\psi")
psi_prime = psi.derivative(1)
F_n = Definition("F_n", [lam], wigner.free_energy)(lam)
potential = Definition("calF", [lam, q], wigner.potential, r"\mathcal{F}")(lam, q)

Y = Channel("Y", sqrt(lam * t / n) * X[i] * X[j], Z[i, j], over=i < j)
Y_prime = Channel("Y'", sqrt((1 - t) * lam * q) * X[i], Z_prime[i], over=i)
likelihood = exp(
    -total(i < j, (Y[i, j] - sqrt(lam * t / n) * x[i] * x[j]) ** 2) / 2
    - total(i, (Y_prime[i] - sqrt((1 - t) * lam * q) * x[i]) ** 2) / 2
)
one_spin = Signal("sigma", None, P_0, planted=False)


def build_site_term(spin: Expr) -> Expr:
    return sqrt(lam * q) * Z_prime[i] * spin + lam * q * spin * X[i] - lam * q / 2 * spin**2


R = overlap(x, X)
remainder = named("o_n(1)", -lam / (4 * n**2) * total(i, gibbs.E(x[i] ** 2 * X[i] ** 2)), "o_n(1)")
remainder_bound = lam * scalar.moment(P_0, 4) / (4 * n)  # on its size, for every t
REMAINDER_NOTE = "The o_n(1) is -lambda/(4 n^2) sum_i E<x_i^2 X_i^2>."

claims = [
    definition("prop-3.3.1/hamiltonian", wigner.interpolating_hamiltonian),
    definition("prop-3.3.1/gibbs", gibbs),
    claim(
        "prop-3.3.1/channel",
        equal(exp(gibbs.hamiltonian - gibbs.log_z), likelihood / prior.bracket(likelihood)),
        note="Both sides are densities at x with respect to the prior; the right one is Bayes' rule.",
    ),
    definition("prop-3.3.1/psi-def", psi),
    claim("prop-3.3.1/psi-at-1", equal(psi(1), F_n)),
    claim(
        "prop-3.3.1/psi-at-0",
        equal(
            psi(0),
            E(log(prior.bracket(exp(total(i, build_site_term(x[i])))))) / n,
            E(log(positive_product(i, Model(one_spin).bracket(exp(build_site_term(one_spin.replica()))))))
            / n,
            potential + lam * q**2 / 4,
        ),
    ),
    claim(
        "eq-3.3.2",
        equal(
            psi_prime(t),
            gibbs.E(
                total(
                    i < j,
                    sqrt(lam) / (2 * sqrt(n * t)) * Z[i, j] * x[i] * x[j]
                    + lam / n * x[i] * x[j] * X[i] * X[j]
                    - lam / (2 * n) * x[i] ** 2 * x[j] ** 2,
                )
                + total(
                    i,
                    -sqrt(lam * q) / (2 * sqrt(1 - t)) * Z_prime[i] * x[i]
                    - lam * q * x[i] * X[i]
                    + lam * q / 2 * x[i] ** 2,
                )
            )
            / n,
        ),
        note="The sums are printed without parentheses; each term is read with its own sign.",
    ),
    claim(
        "prop-3.3.1/ibp-pair",
        equal(
            E(Z[i, j] * gibbs.bracket(sqrt(lam) / (2 * sqrt(n * t)) * x[i] * x[j])),
            lam / (2 * n) * (gibbs.E(x[i] ** 2 * x[j] ** 2) - E(gibbs.bracket(x[i] * x[j]) ** 2)),
            lam / (2 * n) * (gibbs.E(x[i] ** 2 * x[j] ** 2) - gibbs.E(x[i] * x[j] * x2[i] * x2[j])),
            lam / (2 * n) * (gibbs.E(x[i] ** 2 * x[j] ** 2) - gibbs.E(x[i] * x[j] * X[i] * X[j])),
        ),
        given=[i < j],
    ),
    claim(
        "prop-3.3.1/ibp-single",
        equal(
            gibbs.E(sqrt(lam * q) / (2 * sqrt(1 - t)) * Z_prime[i] * x[i]),
            lam * q / 2 * (gibbs.E(x[i] ** 2) - gibbs.E(x[i] * X[i])),
        ),
    ),
    sum_rule := claim(
        "eq-3.3.3",
        equal(
            psi_prime(t),
            gibbs.E(
                total(i < j, lam / (2 * n) * x[i] * x[j] * X[i] * X[j]) - total(i, lam * q / 2 * x[i] * X[i])
            )
            / n,
            lam / 4 * gibbs.E(R**2 - 2 * q * R) + remainder,
            lam / 4 * gibbs.E((R - q) ** 2) - lam * q**2 / 4 + remainder,
        ),
        note=REMAINDER_NOTE,
    ),
    square_dropped := claim(
        "eq-3.3.3/lower-bound",
        at_least(lam / 4 * gibbs.E((R - q) ** 2) - lam * q**2 / 4 + remainder, -lam * q**2 / 4 + remainder),
        note=REMAINDER_NOTE,
    ),
    uniform_remainder := claim(
        "eq-3.3.3/uniform-remainder",
        at_most(abs(remainder), remainder_bound),
        note=f"{REMAINDER_NOTE} It vanishes uniformly in t, because this bound does not depend on t.",
    ),
    integrated := claim(
        "prop-3.3.1/integrate",
        chain(
            F_n - potential - lam / 4 * q**2,
            "=",
            psi(1) - psi(0),
            "=",
            Integral(psi_prime(t), (t, 0, 1)),
            ">=",
            -lam / 4 * q**2 - remainder_bound,
        ),
        by=[sum_rule, square_dropped, uniform_remainder],
        note="The o_n(1) is taken as -lambda E[X^4]/(4n).",
    ),
    lower_bound := claim(
        "prop-3.3.1",
        at_least(F_n + remainder_bound, potential),
        by=integrated,
        also="eq-3.3.1",
        note="In the finite-n form that the proof gives, for every q: the limit follows as n grows.",
    ),
    erratum(
        claim("prop-3.3.1/finite-n-bound", at_least(F_n, potential)),
        at_least(F_n, potential - remainder_bound),
        by=integrated,
        effect="At finite n the bound needs the term of order 1/n, or a limit inferior as in the next line. "
        "Proposition 3.3.1 is unaffected.",
        origin="transcription",
    ),
    claim(
        "prop-3.3.1/liminf",
        tends_to(
            posterior.wigner_free_energy(), sup(potential, q), n, relation=">=", **sample_at(WIGNER_SKEWED)
        ),
        by=lower_bound,
        note=f"The limit itself, for a skewed prior of two atoms. {FREE_ENERGY_NOTE}",
    ),
]
