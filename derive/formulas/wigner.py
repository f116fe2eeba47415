"""The spiked Wigner model of Chapter 3. `q_star` is the maximiser of the potential over q >= 0."""

from sympy import Expr, Piecewise, sqrt

from derive.exact import to_exact
from derive.expressions import Channel, E, Model, Signal, total
from derive.formulas import scalar
from derive.formulas.closed_form import make_closed_form
from derive.formulas.symbols import P_0, ExprLike, Z, Z_prime, i, j, lam, n, p, q, q_star, t
from derive.priors import Prior


def signal(prior: Prior = P_0) -> Signal:
    return Signal("x", n, prior)


def channel(prior: Prior = P_0) -> Channel:
    """The observation (3.0.1)."""
    X = signal(prior).planted
    return Channel("Y", sqrt(lam / n) * X[i] * X[j], Z[i, j], over=i < j)


def model(prior: Prior = P_0) -> Model:
    """The posterior (3.1.2), with the Hamiltonian (3.1.1)."""
    return Model(signal(prior), _build_pair_terms(prior, lam), label=[n])


def interpolation(prior: Prior = P_0) -> Model:
    """Guerra's interpolation H_{n,t}, from the proof of Proposition 3.3.1."""
    X, x = signal(prior).copies()
    snr = (1 - t) * lam * q
    sites = total(i, sqrt(snr) * Z_prime[i] * x[i] + snr * x[i] * X[i] - snr / 2 * x[i] ** 2)
    return Model(signal(prior), _build_pair_terms(prior, lam * t), sites, label=[n, t])


def _build_pair_terms(prior: Prior, snr: Expr) -> Expr:
    X, x = signal(prior).copies()
    return total(
        i < j,
        sqrt(snr / n) * x[i] * x[j] * Z[i, j]
        + snr / n * X[i] * X[j] * x[i] * x[j]
        - snr / (2 * n) * x[i] ** 2 * x[j] ** 2,
    )


def free_energy_for(prior: Prior = P_0) -> Expr:
    """F_n(lambda)."""
    return E(model(prior).log_z) / n


def interpolating_free_energy_for(prior: Prior = P_0) -> Expr:
    """The function of t whose derivative is (3.3.2)."""
    return E(interpolation(prior).log_z) / n


def finite_mmse_for(prior: Prior = P_0) -> Expr:
    """MMSE_n(lambda), the error on the entries X_i X_j at size n."""
    X, x = signal(prior).copies()
    return 2 / (n * (n - 1)) * total(i < j, E((X[i] * X[j] - model(prior).bracket(x[i] * x[j])) ** 2))


def dummy_mse_for(prior: Prior = P_0) -> Expr:
    """DMSE, the error of an estimator that ignores the data."""
    return scalar.moment(prior, 2) ** 2 - scalar.moment(prior, 1) ** 4


def potential_for(prior: Prior = P_0, overlap: ExprLike = q, order: ExprLike = 2) -> Expr:
    """The replica-symmetric potential (3.1.3), or that of the spiked tensor of a higher order."""
    q, p = to_exact(overlap), to_exact(order)
    return scalar.psi(prior, lam * q ** (p - 1)) - lam * (p - 1) * q**p / (2 * p)


def state_evolution_for(prior: Prior = P_0, overlap: ExprLike = q) -> Expr:
    """The map (3.2.2) from q_t to q_{t+1}. `q_star` is one of its fixed points."""
    return scalar.overlap(prior, lam * to_exact(overlap))


def mutual_information_for(prior: Prior = P_0, maximiser: ExprLike = q_star) -> Expr:
    """The limit of I(X; Y)/n, Corollary 3.1.1."""
    return lam * scalar.moment(prior, 2) ** 2 / 4 - potential_for(prior, maximiser)


def mmse_for(prior: Prior = P_0, maximiser: ExprLike = q_star) -> Expr:
    """The limit (3.1.5) of MMSE_n."""
    return scalar.moment(prior, 2) ** 2 - to_exact(maximiser) ** 2


hamiltonian = model().hamiltonian
free_energy = free_energy_for()
finite_mmse = finite_mmse_for()
dummy_mse = dummy_mse_for()
interpolating_hamiltonian = interpolation().hamiltonian
interpolating_free_energy = interpolating_free_energy_for()
potential = potential_for()
tensor_potential = potential_for(order=p)
state_evolution = state_evolution_for()
mutual_information = mutual_information_for()
mmse = mmse_for()

# Section 3.2.2, for the prior N(0, 1). Below the threshold the paper prints an MMSE of 0.
gaussian_q_star = make_closed_form(Piecewise((1 - 1 / lam, lam >= 1), (0, True)))
gaussian_mmse = make_closed_form(Piecewise(((2 - 1 / lam) / lam, lam >= 1), (1, True)))
