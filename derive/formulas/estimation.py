"""Section 1.1 from first principles: the likelihood of (1.1.1), Bayes' rule, errors and information.

None of these is built on the Hamiltonian's bracket, so they serve as references for `vector` and `scalar`.
"""

from collections.abc import Callable

from sympy import Expr, exp, log, sqrt

from derive.expressions import E, Model, total
from derive.formulas import scalar, vector
from derive.formulas.symbols import P_0, P_X, ExprLike, Z, i, lam
from derive.priors import Prior

_X, _x = vector.signal().copies()
_Y = vector.channel()


def squared_norm(entry: Expr) -> Expr:
    """|v|^2, from the entry of v at the index i."""
    return total(i, entry**2)


def prior_mean(body: ExprLike) -> Expr:
    """The integral of `body`, a function of the replica x, against dP_X(x)."""
    return Model(vector.signal(P_X)).bracket(body)


def likelihood(entry: Expr) -> Expr:
    """The density of Y, up to a constant, given the signal whose entry at i is `entry`."""
    return exp(-squared_norm(_Y[i] - sqrt(lam) * entry) / 2)


def bayes_mean(body: ExprLike) -> Expr:
    """E[f(X) | Y] by Bayes' rule, where `body` is f(x)."""
    return prior_mean(body * likelihood(_x[i])) / prior_mean(likelihood(_x[i]))


def mse(estimate: ExprLike) -> Expr:
    """The mean squared error of the estimator whose entry at i is `estimate`."""
    return E(squared_norm(_X[i] - estimate))


def density_ratio(entry: Expr) -> Expr:
    """dP_(X,Y) / d(P_X x P_Y), at Y and the signal whose entry at i is `entry`."""
    return likelihood(entry) / prior_mean(likelihood(_x[i]))


def scalar_divergence(prior: Prior = P_0) -> Expr:
    """I(X; Y) of the scalar channel (1.3.2), as a Kullback-Leibler divergence."""
    signal, Y = scalar.signal(prior), scalar.channel(prior).scalar
    planted_likelihood, replica_likelihood = (
        exp(-((Y - sqrt(lam) * value) ** 2) / 2) for value in signal.copies()
    )
    return E(log(planted_likelihood / Model(signal).bracket(replica_likelihood)))


def image_model(transform: Callable[[Expr], Expr], name: str) -> Model:
    """The posterior (1.1.2) for the signal with entries transform(X_i), as a measure on X labelled `name`."""
    X, x = transform(_X[i]), transform(_x[i])
    H = sqrt(lam) * total(i, x * Z[i]) + lam * total(i, x * X) - lam / 2 * squared_norm(x)
    return Model(vector.signal(), H, label=[lam, name])


partition_function = prior_mean(exp(vector.hamiltonian))
prior_variance = mse(E(_X[i]))
divergence = E(log(density_ratio(_X[i])))  # I(X; Y), by its definition
