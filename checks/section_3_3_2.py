"""Section 3.3.2: the erasure channel of Section 2.1, added to the spiked Wigner model."""

from derive.claims import at_most, claim, definition
from derive.expressions import named
from derive.expressions.information import prior_entropy
from derive.formulas import pinning, wigner
from derive.formulas.pinning import epsilon
from derive.formulas.symbols import P_0, i

X, x = wigner.signal().copies()
mask = pinning.mask(wigner.signal())
F_n, F_eps = named("F_n", wigner.free_energy), named("F_{n,eps}", pinning.free_energy, r"F_{n,\epsilon}")

claims = [
    definition("eq-3.3.4", mask.planted[i] * X[i], mask.prior, note="* is written as 0."),
    definition("sec-3.3.2/perturbed-free-energy", pinning.free_energy),
    definition("eq-3.3.5", pinning.masked(x[i])),
    claim(
        "sec-3.3.2/perturbation-bound",
        at_most(abs(F_eps - F_n), prior_entropy(P_0) * epsilon),
        by="numerics",
    ),
]
