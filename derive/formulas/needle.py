"""The needle in a haystack of Section 1.4: X is one of the 2^n basis vectors, seen through Gaussian noise.

For a general n the sites are relabelled: `Z_needle` is the noise at sigma_0, and Z[sigma] that at the others.
"""

from sympy import Add, Expr, Mul, Piecewise, Rational, exp, log, sqrt

from derive.expressions import Definition, E, Index, Model, Noise, Signal, parameter, total
from derive.formulas.symbols import ExprLike, Z, lam, n
from derive.priors import finite

threshold = 2 * log(2)
amplitude = sqrt(lam * n)
Z_needle = Noise("Z_0").scalar
_other, _any = Index("sigma", 2**n - 1), Index("sigma", 2**n)

needle_term = exp(amplitude * Z_needle + lam * n / 2) / 2**n
partition_function = needle_term + total(_other, exp(amplitude * Z[_other] - lam * n / 2)) / 2**n
free_energy = E(log(partition_function)) / n
rem_free_energy = E(log(total(_any, exp(amplitude * Z[_any]) / 2**n))) / n
limiting_free_energy = Piecewise((0, lam <= threshold), (lam / 2 - log(2), True))


class Haystack:
    """The model at one size n, with sigma_0 as the signal. Vectors are lists of 2^n entries."""

    def __init__(self, n: int) -> None:
        self.n, self.snr, self.sites = n, lam * n, range(1, 2**n + 1)
        self.signal = Signal("sigma", None, finite(dict.fromkeys(self.sites, Rational(1, 2**n))))
        self.sigma_0, self.sigma = self.signal.copies()
        self.X = self.e(self.sigma_0)
        self.Z = [Z[site] for site in self.sites]
        self.Y = [sqrt(self.snr) * x + z for x, z in zip(self.X, self.Z, strict=True)]

    def e(self, site: ExprLike) -> list[Expr]:
        """The basis vector of `site`. Each entry is a polynomial: 1 at one site, 0 at the rest."""
        s = parameter("s")
        bodies = {k: Mul(*((s - j) / (k - j) for j in self.sites if j != k)) for k in self.sites}
        return [Definition(f"e_{k}", [s], body)(site) for k, body in bodies.items()]

    def log_likelihood(self, site: ExprLike) -> Expr:
        """Of Y, were the needle at `site`, up to a constant."""
        residual = [y - sqrt(self.snr) * x for y, x in zip(self.Y, self.e(site), strict=True)]
        return -dot(residual, residual) / 2

    def hamiltonian(self, site: ExprLike) -> Expr:
        return (
            sqrt(self.snr) * dot(self.e(site), self.Z) + self.snr * dot(self.e(site), self.X) - self.snr / 2
        )

    @property
    def model(self) -> Model:
        return Model(self.signal, self.hamiltonian(self.sigma), label=[self.n])

    @property
    def partition_function(self) -> Expr:
        return Add(*(exp(self.hamiltonian(site)) for site in self.sites)) / 2**self.n

    @property
    def free_energy(self) -> Expr:
        return E(self.model.log_z) / self.n

    @property
    def mmse(self) -> Expr:
        error = [X - self.model.bracket(x) for X, x in zip(self.X, self.e(self.sigma), strict=True)]
        return E(dot(error, error))


def dot(first: list[Expr], second: list[Expr]) -> Expr:
    return Add(*(a * b for a, b in zip(first, second, strict=True)))
