"""The opening of Chapter 4: the spiked Wishart model and its MMSE."""

from derive.claims import at_most, claim, definition, equal
from derive.expressions import E, Index, total
from derive.formulas import wishart
from derive.formulas.symbols import column as j
from derive.formulas.symbols import i, k, m, n
from derive.formulas.theorems import wishart_error

from ._theorems import ESTIMATOR_NOTE, theta

(U, u), (V, v) = (signal.copies() for signal in wishart.signals())
Y = wishart.channel()
b = Index("l", m)
estimate = theta(Y[i, j], total((k, b), Y[k, b]))
posterior_mean = wishart.model().bracket(u[i] * v[j])

claims = [
    definition("eq-4.0.1", Y.observation),
    claim(
        "sec-4.0/mmse-def",
        equal(
            wishart_error(estimate) - total((i, j), E((estimate - posterior_mean) ** 2)) / (n * m),
            wishart.finite_mmse,
        ),
        note=ESTIMATOR_NOTE,
    ),
    claim("sec-4.0/dmse", equal(wishart_error(E(U[i] * V[j])), wishart.dummy_mse)),
    claim("sec-4.0/dummy-bound", at_most(wishart.finite_mmse, wishart.dummy_mse)),
]
