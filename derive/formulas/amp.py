"""Approximate message passing for the spiked Wigner model (Section 3.2.1), where E[X^2] = 1."""

from sympy import Max, S, sqrt

from derive.expressions import Definition, Model, function, parameter, total
from derive.formulas import scalar
from derive.formulas.closed_form import make_closed_form
from derive.formulas.symbols import P_0, gamma, i, j, lam, n
from derive.priors import Prior

q_t = parameter("q_t")
_y = parameter("y", -S.Infinity)

first_overlap = make_closed_form(Max(1 - 1 / lam, 0))  # q_0 of (3.2.2)
start_norm = sqrt(n * (lam - 1))  # of x^0, for lambda > 1. The paper prints lambda^2 for lambda.


def posterior_mean(prior: Prior = P_0) -> Definition:
    """g(y, gamma) = E[X_0 | sqrt(gamma) X_0 + Z_0 = y]."""
    signal = scalar.signal(prior)
    x = signal.replica()
    posterior = Model(signal, sqrt(gamma) * _y * x - gamma * x**2 / 2, label=[_y, gamma])
    return Definition("g", [_y, gamma], posterior.bracket(x))


def denoiser(prior: Prior = P_0) -> Definition:
    """f_t of (3.2.3)."""
    return Definition("f_t", [_y], posterior_mean(prior)(_y / sqrt(q_t), lam * q_t))


def recursion(prior: Prior = P_0) -> tuple[Definition, Definition]:
    """b_t and x^{t+1} of (3.2.1), with Y, x^t and m = f_{t-1}(x^{t-1}) as functions of their sites."""
    Y, iterate, previous_estimate = (function(name, positive=False) for name in ("Y", "x^t", "m"))
    f = denoiser(prior)
    onsager = Definition("b_t", [], total(j, f.derivative(1)(iterate(j))) / n)
    product = total(j, Y(i, j) * f(iterate(j))) / sqrt(n)
    return onsager, Definition("x^(t+1)", [i], product - onsager() * previous_estimate(i), "x^{t+1}")
