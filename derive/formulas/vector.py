"""The channel Y = sqrt(lambda) X + Z of (1.1.1), by default for any law of the whole vector X."""

from sympy import Expr, sqrt

from derive.expressions import Channel, E, Model, Signal, total
from derive.formulas.symbols import P_X, Z, i, lam, n
from derive.priors import Prior


def signal(prior: Prior = P_X) -> Signal:
    return Signal("x", n, prior)


def channel(prior: Prior = P_X) -> Channel:
    """The observation (1.1.1)."""
    return Channel("Y", sqrt(lam) * signal(prior).planted[i], Z[i], over=i)


def model(prior: Prior = P_X) -> Model:
    """The posterior (1.1.2)."""
    X, x = signal(prior).copies()
    H = sqrt(lam) * total(i, x[i] * Z[i]) + lam * total(i, x[i] * X[i]) - lam / 2 * total(i, x[i] ** 2)
    return Model(signal(prior), H, label=[lam])


def free_energy_for(prior: Prior = P_X) -> Expr:
    """F(lambda) of Definition 1.1.2."""
    return E(model(prior).log_z)


def mmse_for(prior: Prior = P_X) -> Expr:
    """MMSE(lambda) = E ||X - <x>||^2."""
    X, x = signal(prior).copies()
    return E(total(i, (X[i] - model(prior).bracket(x[i])) ** 2))


def mutual_information_for(prior: Prior = P_X) -> Expr:
    """I(X; Y), by (1.1.3)."""
    return lam / 2 * E(total(i, signal(prior).planted[i] ** 2)) - free_energy_for(prior)


hamiltonian = model().hamiltonian
free_energy = free_energy_for()
mmse = mmse_for()
mutual_information = mutual_information_for()
