"""Section 1.2: the Nishimori identity."""

from sympy import exp, oo, sqrt

from derive.claims import claim, equal
from derive.expressions import Channel, E, Model, function, parameter
from derive.formulas import scalar
from derive.formulas.symbols import Z, i, j, lam

from . import _channel as vector
from ._channel import f, g

signal = scalar.signal()
X, x1, x2, x3 = signal.copies(3)

channel = Channel("Y", sqrt(lam) * g(X), Z.scalar)
Y, posterior = channel.scalar, Model(signal, channel)

# Any observation with a positive density exp(l(y, X)) at y, against any reference measure.
y, log_density = parameter("y", -oo, oo), function("l", positive=False)
density, given_y = exp(log_density(y, X)), Model(signal, log_density(y, x1), label=[y])

claims = [
    claim(
        "prop-1.2.1",
        equal(posterior.E(f(Y, x1)), E(f(Y, X))),
        equal(posterior.E(f(Y, x1, x2)), posterior.E(f(Y, x1, X))),
        equal(posterior.E(f(Y, x1, x2, x3)), posterior.E(f(Y, x1, x2, X))),
        equal(
            vector.posterior.E(f(vector.Y[i], vector.x[i], vector.x2[j])),
            vector.posterior.E(f(vector.Y[i], vector.x[i], vector.X[j])),
        ),
        note="For k = 1, 2, 3 with a scalar X seen through any function in Gaussian noise, and for k = 2 at "
        "any two sites of (1.1.1). Other observations are in prop-1.2.1/equal-in-law.",
    ),
    claim(
        "prop-1.2.1/equal-in-law",
        equal(E(density * given_y.bracket(f(y, x1))), E(density * f(y, X))),
        equal(E(density * given_y.bracket(f(y, x1, x2))), E(density * given_y.bracket(f(y, x1, X)))),
        equal(E(density * given_y.bracket(f(y, x1, x2, x3))), E(density * given_y.bracket(f(y, x1, x2, X)))),
        note="The laws agree at each value of Y, for k = 1, 2, 3, a scalar X and any positive likelihood.",
    ),
]
