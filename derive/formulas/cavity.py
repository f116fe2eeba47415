"""The cavity computation of Sections 3.3.3 to 3.3.6: the effect of adding site n + 1 to the first n."""

from sympy import Expr, exp, log, sqrt

from derive.exact import to_exact
from derive.expressions import (
    Copy,
    Definition,
    E,
    Model,
    Noise,
    Signal,
    named,
    overlap,
    parameter,
    total,
)
from derive.formulas import pinning, scalar, wigner
from derive.formulas.pinning import epsilon
from derive.formulas.symbols import P_0, ExprLike, Z, Z_prime, i, j, lam, n, q
from derive.priors import Prior, bernoulli

Z_tilde, Z_second, Z_0 = Noise("Z_tilde"), Noise("Z''"), Noise("Z_0")
epsilon_0 = parameter("epsilon_0", 0, 1)
_DIAGONAL = sqrt(lam) / (sqrt(2) * n)  # the coefficient of Z'' in y; the paper prints sqrt(lambda / (2 n))


def reduced_hamiltonian(X: Copy, x: Copy) -> Expr:
    """H'_n: the terms of H_{n+1} among the first n sites."""
    return total(
        i < j,
        sqrt(lam / (n + 1)) * Z[i, j] * x[i] * x[j]
        + lam / (n + 1) * X[i] * X[j] * x[i] * x[j]
        - lam / (2 * (n + 1)) * x[i] ** 2 * x[j] ** 2,
    )


def z_0(X: Copy, x: Copy, X_new: Expr, noise: Expr = Z_prime[i]) -> Expr:
    """The coefficient of sigma in H_{n+1}. `noise` is that of the pair (i, n + 1)."""
    return total(i, sqrt(lam / (n + 1)) * noise * x[i] + lam / (n + 1) * X[i] * X_new * x[i])


def s_0(x: Copy) -> Expr:
    """The coefficient of sigma^2 in H_{n+1}."""
    return -lam / (2 * (n + 1)) * total(i, x[i] ** 2)


def y_0(X: Copy, x: Copy) -> Expr:
    """The term y_0 for which H'_n + y_0 has the law of H_n."""
    return total(
        i < j,
        sqrt(lam) / sqrt(n * (n + 1)) * Z_tilde[i, j] * x[i] * x[j]
        + lam / (n * (n + 1)) * X[i] * X[j] * x[i] * x[j]
        - lam / (2 * (n + 1) * n) * x[i] ** 2 * x[j] ** 2,
    )


def y(X: Copy, x: Copy, diagonal: Expr = _DIAGONAL) -> Expr:
    """The simplified y_0."""
    noise = diagonal * total(i, Z_second[i] * x[i] ** 2)
    noise += sqrt(lam) / n * total(i < j, x[i] * x[j] * Z_tilde[i, j])
    return noise + lam / 2 * (overlap(x, X) ** 2 - overlap(x, x) ** 2 / 2)


def reduced_model(prior: Prior = P_0) -> Model:
    """The measure with Hamiltonian H'_n. With the erasure channel it is (3.3.7)."""
    signal = wigner.signal(prior)
    return Model(signal, reduced_hamiltonian(*signal.copies()), label=[n])


def potential_for(prior: Prior = P_0, overlap: ExprLike = q) -> Expr:
    """The perturbed potential of Section 3.3.5."""
    q = to_exact(overlap)
    revealed = scalar.moment(prior, 2) * lam * q / 2
    return -lam / 4 * q**2 + epsilon * revealed + (1 - epsilon) * scalar.psi(prior, lam * q)


class Cavity:
    """A new spin sigma of law `prior`, revealed with probability epsilon, beside the Gibbs measure `bulk`.

    The measure is seen through the erasure channel if `is_pinned`. `Cavity.of_wigner` is the paper's case.
    """

    def __init__(self, bulk: Model, prior: Prior = P_0, is_pinned: bool = False) -> None:
        self.bulk, self.prior, self.is_pinned = bulk, prior, is_pinned
        self.X, self.x1, self.x2 = bulk.signals[0].copies(2)
        self.spin = Signal("sigma", None, prior)
        self.X_new = named("X'", self.spin.planted)
        self.L_new = Signal("l'", None, bernoulli(epsilon)).planted
        self.Q = named("Q", self.bracket(overlap(self.x1, self.x2)))
        self.b = Definition("b", [i], self.bracket(self.x1[i]))
        self.overlap_with_mean = total(i, self.x1[i] * self.b[i]) / n
        self.scalar_field = sqrt(lam * self.Q) * Z_0.scalar  # has the law of `mean_field`
        self.mean_field = sqrt(lam / n) * total(i, self.b[i] * Z_prime[i])
        self.U = named("U", self.bracket(self.f(self.z(self.x1), self.s(self.x1))))
        self.V = named("V", self.weight(self.mean_field, self.sigma_bar()))

    @classmethod
    def of_wigner(cls, prior: Prior = P_0) -> Cavity:
        return cls(reduced_model(prior), prior, is_pinned=True)

    def bracket(self, body: ExprLike) -> Expr:
        """The Gibbs bracket of the first n sites."""
        return pinning.bracket(self.bulk, body) if self.is_pinned else self.bulk.bracket(body)

    def over_sigma(self, body: ExprLike) -> Expr:
        """The sum over sigma, or over sigma_1 and sigma_2, against the prior."""
        return Model(self.spin).bracket(body)

    def sigma_bar(self, label: int = 1, revealed: ExprLike | None = None) -> Expr:
        """The new spin after the erasure channel; `revealed` is a value for L_{n+1}."""
        L = self.L_new if revealed is None else to_exact(revealed)
        value = (1 - L) * self.spin.replica(label) + L * self.X_new
        return named(f"sigmabar_{label}", value, rf"\bar{{\sigma}}_{label}")

    def z(self, x: Copy) -> Expr:
        return sqrt(lam / n) * total(i, x[i] * Z_prime[i]) + lam * overlap(x, self.X) * self.X_new

    def s(self, x: Copy) -> Expr:
        return -lam / 2 * overlap(x, x)

    def f(self, z: Expr, s: Expr, label: int = 1) -> Expr:
        sigma = self.sigma_bar(label)
        return self.over_sigma(exp(sigma * z + sigma**2 * s))

    def g(self, s: Expr, r1: Expr, r2: Expr) -> Expr:
        first, second = self.sigma_bar(1), self.sigma_bar(2)
        return self.over_sigma(exp(lam * first * second * s + lam * self.X_new * (first * r1 + second * r2)))

    def weight(self, field: Expr, sigma: Expr) -> Expr:
        """The partition function of the spin `sigma` in a scalar channel of strength lambda Q."""
        snr = lam * self.Q
        return self.over_sigma(exp(sigma * field + snr * self.X_new * sigma - snr / 2 * sigma**2))

    def mean_log_weight(self, field: Expr) -> Expr:
        """The right side of Lemma 3.3.7 for `mean_field`, and the limit in Lemma 3.3.1 for `scalar_field`."""
        revealed = E(self.X_new**2) * E(lam * self.Q / 2)
        return epsilon * revealed + (1 - epsilon) * E(log(self.weight(field, self.spin.replica())))

    def increment(self, y: Expr) -> Expr:
        """A_{n,eps} of (3.3.12), with this y."""
        return E(log(self.U)) - E(log(self.bracket(exp(y))))


hamiltonian = reduced_model().hamiltonian
potential = potential_for()
