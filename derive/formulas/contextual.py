"""The model of Section 4.4: U V^T observed at strength lambda, and U U^T at strength gamma.

The diagonal of the symmetric noise Z' is a family of its own, D.
"""

from sympy import Expr, sqrt

from derive.exact import to_exact
from derive.expressions import (
    Channel,
    Definition,
    E,
    Model,
    Noise,
    conjugate,
    function,
    inf,
    parameter,
    sup,
    total,
)
from derive.formulas import scalar, wishart
from derive.formulas.symbols import P_U, P_V, ExprLike, Z_prime, alpha, gamma, i, j, lam, n, q, q_u, q_v, t
from derive.priors import Prior

D, Z_second = Noise("D"), Noise("Z''")
r, path = parameter("r"), function("r")


def square_channels(prior_u: Prior = P_U, snr: ExprLike = gamma) -> tuple[Channel, Channel]:
    """Y' of (4.4.1), above its diagonal and on it."""
    U, amplitude = wishart.signals(prior_u)[0].planted, sqrt(to_exact(snr) / n)
    return (
        Channel("Y'", amplitude * U[i] * U[j], Z_prime[i, j], over=i < j),
        Channel("Y'_d", amplitude * U[i] ** 2, D[i], over=i),
    )


def side_channel(prior_u: Prior = P_U, snr: ExprLike = r) -> Channel:
    """Y'' of (4.4.8)."""
    return Channel("Y''", sqrt(to_exact(snr)) * wishart.signals(prior_u)[0].planted[i], Z_second[i], over=i)


def model(prior_u: Prior = P_U, prior_v: Prior = P_V) -> Model:
    """The posterior given both observations of (4.4.1)."""
    channels = wishart.channel(prior_u, prior_v), *square_channels(prior_u)
    return Model(wishart.signals(prior_u, prior_v), *channels, label=[lam, gamma])


def _build_unit_snr_model(prior_u: Prior, prior_v: Prior, *channels: Channel, label: Expr) -> Model:
    matrix = wishart.model(prior_u, prior_v).at({lam: 1})
    return Model(matrix.signals, matrix.hamiltonian, *channels, label=[n, label])


def interpolation(prior_u: Prior = P_U, prior_v: Prior = P_V, side: ExprLike | None = None) -> Model:
    """The posterior of (4.4.8). `side` is the strength of Y'', by default r(t)."""
    channels = *square_channels(prior_u, 1 - t), side_channel(prior_u, path(t) if side is None else side)
    return _build_unit_snr_model(prior_u, prior_v, *channels, label=t)


def free_energy_for(prior_u: Prior = P_U, prior_v: Prior = P_V) -> Expr:
    """F_n(lambda, gamma). The paper's display lacks the 1/n of the last term in gamma."""
    return E(model(prior_u, prior_v).log_z) / n


def finite_mmse_for(prior_u: Prior = P_U, prior_v: Prior = P_V) -> Expr:
    """MMSE_n^(u)(lambda, gamma), the error on U U^T."""
    U, u = wishart.signals(prior_u)[0].copies()
    return total((i, j), E((U[i] * U[j] - model(prior_u, prior_v).bracket(u[i] * u[j])) ** 2)) / n**2


def side_free_energy(prior_u: Prior = P_U, prior_v: Prior = P_V) -> Definition:
    """L_n(r)."""
    gibbs = _build_unit_snr_model(prior_u, prior_v, side_channel(prior_u), label=r)
    return Definition("L_n", [r], E(gibbs.log_z) / n)


def side_limit(prior_u: Prior = P_U, prior_v: Prior = P_V) -> Definition:
    """L(r), the limit (4.4.6)."""
    body = scalar.psi(prior_u, alpha * q_v + r, "u") + alpha * scalar.psi(prior_v, q_u, "v")
    return Definition("L", [r], sup(inf(body - alpha * q_u * q_v / 2, q_v), q_u))


def potential_for(prior_u: Prior = P_U, prior_v: Prior = P_V) -> Expr:
    """The function of q_u and q_v whose supremum is (4.4.2)."""
    conjugate_u, conjugate_v = (
        conjugate(Definition(f"psi_P_{name.upper()}", [q], scalar.psi(prior, q, name)))
        for prior, name in ((prior_u, "u"), (prior_v, "v"))
    )
    return (
        gamma * q_u**2 / 4 + alpha * lam * q_u * q_v / 2 - conjugate_u(q_u / 2) - alpha * conjugate_v(q_v / 2)
    )


def limit_for(prior_u: Prior = P_U, prior_v: Prior = P_V) -> Expr:
    """f(lambda, gamma) of (4.4.2)."""
    return sup(potential_for(prior_u, prior_v), (q_u, q_v))


free_energy = free_energy_for()
finite_mmse = finite_mmse_for()
potential = potential_for()
limit = limit_for()
