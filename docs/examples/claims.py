"""Claims written in Python: run them with `derive check docs/examples/claims.py`."""

from sympy import sqrt

from derive import (
    Channel,
    E,
    Model,
    Noise,
    Signal,
    at_most,
    claim,
    diff,
    equal,
    indices,
    overlap,
    parameter,
    size,
)

n, snr = size("n"), parameter("s")
(i,) = indices("i", n)
signal = Signal("x", n)
X, x = signal.copies()
model = Model(signal, Channel("Y", sqrt(snr) * X[i], Noise("Z")[i], over=i))

claims = [
    claim("i-mmse", equal(diff(E(model.log_z), snr), n / 2 * model.E(overlap(x, X)))),
    claim("overlap-bound", at_most(0, model.E(overlap(x, X)), E(X[1] ** 2)), by="numerics"),
]
