"""The Gaussian side channel Y' = a sqrt(s_n) X + Z of Section 2.2, added to any law of the vector X."""

from sympy import Expr, sqrt

from derive.exact import to_exact
from derive.expressions import Channel, Definition, E, Model, Signal, parameter, total
from derive.formulas.symbols import P_X, ExprLike, Z, i, n
from derive.priors import Prior

a, s_n = parameter("a"), parameter("s_n", 0, 1)


def signal(prior: Prior = P_X) -> Signal:
    return Signal("x", n, prior)


def channel(prior: Prior = P_X) -> Channel:
    """The observation (2.2.1)."""
    return Channel("Y'", a * sqrt(s_n) * signal(prior).planted[i], Z[i], over=i)


def model(prior: Prior = P_X, strength: ExprLike = a) -> Model:
    """The measure <.>_{n,a}, whose Hamiltonian is h_{n,a}. The prior takes the place of P_0^n exp(H_n)."""
    (X, x), a = signal(prior).copies(), to_exact(strength)
    h = total(i, a * sqrt(s_n) * Z[i] * x[i] + a**2 * s_n * x[i] * X[i] - a**2 * s_n * x[i] ** 2 / 2)
    return Model(signal(prior), h, label=[n, a])


def phi_for(prior: Prior = P_X) -> Definition:
    """The random free energy phi(a)."""
    return Definition("phi", [a], model(prior).log_z / (n * s_n), r"\phi")


def u_for(prior: Prior = P_X, strength: ExprLike = a) -> Expr:
    """U(x), a function of the first replica."""
    (X, x), a = signal(prior).copies(), to_exact(strength)
    return total(i, Z[i] * x[i] / sqrt(s_n) + 2 * a * x[i] * X[i] - a * x[i] ** 2) / n


def fluctuation_for(prior: Prior = P_X, strength: ExprLike = a) -> Expr:
    """E|phi(a) - E phi(a)|. Its supremum over 1/2 <= a <= A + 1 is v_n(s_n)."""
    value = phi_for(prior)(strength)
    return E(abs(value - E(value)))


hamiltonian = model().hamiltonian
u = u_for()
fluctuation = fluctuation_for()
