"""The spiked Wishart model of Chapter 4.

(`q_u_star`, `q_v_star`) is the fixed point of the state evolution (4.1.3) with the greatest potential.
"""

from sympy import Expr, sqrt

from derive.exact import to_exact
from derive.expressions import Channel, Copy, E, Model, Signal, total
from derive.formulas import scalar
from derive.formulas.symbols import (
    P_U,
    P_V,
    ExprLike,
    Z,
    Z_u,
    Z_v,
    alpha,
    i,
    lam,
    m,
    n,
    q1,
    q2,
    q_u,
    q_u_star,
    q_v,
    q_v_star,
    t,
)
from derive.formulas.symbols import column as j
from derive.priors import Prior


def signals(prior_u: Prior = P_U, prior_v: Prior = P_V) -> tuple[Signal, Signal]:
    return Signal("u", n, prior_u), Signal("v", m, prior_v)


def channel(prior_u: Prior = P_U, prior_v: Prior = P_V) -> Channel:
    """The observation (4.0.1)."""
    U, _, V, _ = _get_copies(prior_u, prior_v)
    return Channel("Y", sqrt(lam / n) * U[i] * V[j], Z[i, j], over=(i, j))


def model(prior_u: Prior = P_U, prior_v: Prior = P_V) -> Model:
    """The posterior (4.1.2), with the Hamiltonian (4.1.1)."""
    return Model(signals(prior_u, prior_v), _build_matrix_terms(prior_u, prior_v, lam), label=[n])


def interpolation(
    prior_u: Prior = P_U, prior_v: Prior = P_V, r1: ExprLike | None = None, r2: ExprLike | None = None
) -> Model:
    """The adaptive interpolation H_{n,t}(u, v; r1, r2) of Section 4.3.2, by default at (q1(t), q2(t))."""
    a, b = q1(t) if r1 is None else to_exact(r1), q2(t) if r2 is None else to_exact(r2)
    U, u, V, v = _get_copies(prior_u, prior_v)
    return Model(
        signals(prior_u, prior_v),
        _build_matrix_terms(prior_u, prior_v, 1 - t),
        total(i, sqrt(alpha * a) * u[i] * Z_u[i] + alpha * a * u[i] * U[i] - alpha * a / 2 * u[i] ** 2),
        total(j, sqrt(b) * v[j] * Z_v[j] + b * v[j] * V[j] - b / 2 * v[j] ** 2),
        label=[n, t],
    )


def _get_copies(prior_u: Prior, prior_v: Prior) -> tuple[Copy, ...]:
    return tuple(copy for signal in signals(prior_u, prior_v) for copy in signal.copies())


def _build_matrix_terms(prior_u: Prior, prior_v: Prior, snr: Expr) -> Expr:
    U, u, V, v = _get_copies(prior_u, prior_v)
    return total(
        (i, j),
        sqrt(snr / n) * u[i] * v[j] * Z[i, j]
        + snr / n * u[i] * U[i] * v[j] * V[j]
        - snr / (2 * n) * u[i] ** 2 * v[j] ** 2,
    )


def free_energy_for(prior_u: Prior = P_U, prior_v: Prior = P_V) -> Expr:
    """F_n(lambda)."""
    return E(model(prior_u, prior_v).log_z) / n


def interpolating_free_energy_for(prior_u: Prior = P_U, prior_v: Prior = P_V) -> Expr:
    """f_n(t) of (4.3.8)."""
    return E(interpolation(prior_u, prior_v).log_z) / n


def finite_mmse_for(prior_u: Prior = P_U, prior_v: Prior = P_V) -> Expr:
    """MMSE_n(lambda), the error on the entries U_i V_j at sizes n and m."""
    U, u, V, v = _get_copies(prior_u, prior_v)
    return total((i, j), E((U[i] * V[j] - model(prior_u, prior_v).bracket(u[i] * v[j])) ** 2)) / (n * m)


def dummy_mse_for(prior_u: Prior = P_U, prior_v: Prior = P_V) -> Expr:
    """DMSE, the error of an estimator that ignores the data."""
    return _multiply_moments(prior_u, prior_v, 2) - _multiply_moments(prior_u, prior_v, 1) ** 2


def _multiply_moments(prior_u: Prior, prior_v: Prior, order: int) -> Expr:
    return scalar.moment(prior_u, order, "u") * scalar.moment(prior_v, order, "v")


def potential_for(prior_u: Prior = P_U, prior_v: Prior = P_V) -> Expr:
    """The replica-symmetric potential (4.1.4), in q_u and q_v."""
    return (
        scalar.psi(prior_u, lam * alpha * q_v, "u")
        + alpha * scalar.psi(prior_v, lam * q_u, "v")
        - lam * alpha / 2 * q_u * q_v
    )


def state_evolution_for(prior_u: Prior = P_U, prior_v: Prior = P_V) -> tuple[Expr, Expr]:
    """The right-hand sides of (4.1.3): q_u from q_v, and q_v from q_u."""
    return scalar.overlap(prior_u, lam * alpha * q_v, "u"), scalar.overlap(prior_v, lam * q_u, "v")


def mmse_for(prior_u: Prior = P_U, prior_v: Prior = P_V) -> Expr:
    """The limit (4.1.6) of MMSE_n."""
    return _multiply_moments(prior_u, prior_v, 2) - q_u_star * q_v_star


def mmse_u_for(prior_u: Prior = P_U) -> Expr:
    """The limit of the error on U U^T, Theorem 4.1.2."""
    return scalar.moment(prior_u, 2, "u") ** 2 - q_u_star**2


def mmse_v_for(prior_v: Prior = P_V) -> Expr:
    """The limit of the error on V V^T, Theorem 4.1.2."""
    return scalar.moment(prior_v, 2, "v") ** 2 - q_v_star**2


hamiltonian = model().hamiltonian
free_energy = free_energy_for()
finite_mmse = finite_mmse_for()
dummy_mse = dummy_mse_for()
interpolating_hamiltonian = interpolation().hamiltonian
interpolating_free_energy = interpolating_free_energy_for()
potential = potential_for()
state_evolution_u, state_evolution_v = state_evolution_for()
mmse = mmse_for()
mmse_u = mmse_u_for()
mmse_v = mmse_v_for()
