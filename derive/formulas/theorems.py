"""The quantities in the theorems of Sections 3.1, 4.1 and 4.2: errors, likelihoods and extrema."""

from sympy import Expr, KroneckerDelta, exp, log, sqrt

from derive.expressions import Copy, E, Index, Model, argmax, inf, parameter, sup, total
from derive.formulas import covariance, wigner, wishart
from derive.formulas.closed_form import unwrap_closed_forms
from derive.formulas.symbols import P_0, P_U, P_V, ExprLike, column, i, j, lam, m, n, q, q_u, q_v, rho
from derive.priors import Prior

delta = parameter("delta")


def scaled_error(squared_overlap: ExprLike) -> Expr:
    """The error of delta a a^T on X X^T, where |a|^2 = n, |X|^2 = rho n and (a.X)^2 = `squared_overlap`."""
    return rho**2 - 2 * delta * unwrap_closed_forms(squared_overlap) + delta**2


def wigner_error(estimate: ExprLike) -> Expr:
    """The mean squared error of the estimator whose entry at i < j is `estimate`."""
    X = wigner.signal().planted
    return 2 / (n * (n - 1)) * total(i < j, E((X[i] * X[j] - estimate) ** 2))


def wigner_likelihood(signal: Copy) -> Expr:
    """The density of the Y of (3.0.1), up to a constant, given the vector `signal`."""
    return exp(-total(i < j, (wigner.channel()[i, j] - sqrt(lam / n) * signal[i] * signal[j]) ** 2) / 2)


def wigner_limit_for(prior: Prior = P_0) -> Expr:
    """f(lambda), the right side of (3.1.4)."""
    return sup(wigner.potential_for(prior), q)


def wigner_maximiser_for(prior: Prior = P_0) -> Expr:
    """q*(lambda). It has a value exactly on the set D."""
    return argmax(wigner.potential_for(prior), q)


def wishart_error(estimate: ExprLike) -> Expr:
    """The mean squared error of the estimator whose entry at (i, `column`) is `estimate`."""
    U, V = (signal.planted for signal in wishart.signals())
    return total((i, column), E((U[i] * V[column] - estimate) ** 2)) / (n * m)


def wishart_likelihood(left: Copy, right: Copy) -> Expr:
    """The density of the Y of (4.0.1), up to a constant, given the two vectors."""
    residual = wishart.channel()[i, column] - sqrt(lam / n) * left[i] * right[column]
    return exp(-total((i, column), residual**2) / 2)


def wishart_limit_for(prior_u: Prior = P_U, prior_v: Prior = P_V) -> Expr:
    """The last member of (4.1.5)."""
    return sup(inf(wishart.potential_for(prior_u, prior_v), q_v), q_u)


def factor_mmse(posterior: Model, side: int = 0) -> Expr:
    """MMSE_n^(u), the least error on U U^T, or with `side` 1 MMSE_n^(v)."""
    signal = posterior.signals[side]
    (X, x), a, b = signal.copies(), Index("i", signal.size), Index("j", signal.size)
    return E(total((a, b), (X[a] * X[b] - posterior.bracket(x[a] * x[b])) ** 2)) / a.size**2


def spiked_covariance(row: ExprLike, other: ExprLike) -> Expr:
    """An entry of the matrix Sigma of (4.2.1)."""
    U = wishart.signals()[0].planted
    return KroneckerDelta(row, other) + lam / n * U[row] * U[other]


def covariance_maximiser_for(prior: Prior = P_U) -> Expr:
    """The q* of Corollary 4.2.1."""
    return argmax(covariance.potential_for(prior), q, 0, 1)


_X, _x = wigner.signal().copies()
wigner_information = E(log(wigner_likelihood(_X) / Model(wigner.signal()).bracket(wigner_likelihood(_x))))
wigner_limit = wigner_limit_for()
wigner_maximiser = wigner_maximiser_for()
wishart_limit = wishart_limit_for()
finite_mmse_u = factor_mmse(wishart.model())
finite_mmse_v = factor_mmse(wishart.model(), 1)
covariance_maximiser = covariance_maximiser_for()
