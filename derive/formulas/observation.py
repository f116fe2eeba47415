"""The arbitrary observation Y of Chapter 2, for a finite alphabet.

Y has the law Q(y) exp(H_n(X, y)) given X, and H_n is an unspecified function up to its normalisation. The
form g(sum_i f(c_i, x_i), y) is fully general: the labels c_i are arbitrary constants, and on a finite support
f can then make the sum determine x.
"""

from typing import NamedTuple

from sympy import Expr, exp

from derive.exact import to_exact
from derive.expressions import Copy, E, Model, Noise, Signal, find_free_sources, function, total
from derive.expressions.information import outcome
from derive.formulas import pinning
from derive.formulas.symbols import P_0, ExprLike, i, n
from derive.priors import AnyPrior, Prior

f, g = function("f", positive=False), function("g", positive=False)
alphabet = Signal("y", None, AnyPrior("Q"))
labels = Noise("c")  # never averaged, so that a claim must hold for all of their values


def signal(prior: Prior = P_0) -> Signal:
    return Signal("x", n, prior)


def _build_energy(prior: Prior, y: ExprLike) -> Expr:
    return g(total(i, f(labels[i], signal(prior).replica()[i])), y)


def model(prior: Prior = P_0) -> Model:
    """The posterior (2.0.1)."""
    Y, y = alphabet.copies()
    return Model(
        signal(prior), _build_energy(prior, Y) - Model(alphabet, _build_energy(prior, y)).log_z, label=[n]
    )


def at_fixed_y(prior: Prior = P_0) -> Model:
    """The posterior (2.0.1) for one value of Y, where H_n is any function of x."""
    return Model(signal(prior), _build_energy(prior, 0), label=[n])


class Observed(NamedTuple):
    """The posterior given Y; with an `epsilon`, given the erasure channel as well."""

    prior: Prior = P_0
    epsilon: ExprLike | None = None

    def bracket(self, body: ExprLike) -> Expr:
        if self.epsilon is None:
            return model(self.prior).bracket(body)
        return pinning.bracket(model(self.prior), body, self.epsilon)

    def E(self, body: ExprLike) -> Expr:
        """The mean of `body` under the joint law of X and Y. Under `derive.E`, they are independent."""
        has_replica = any(
            isinstance(source, Copy) and source.label for source in find_free_sources(to_exact(body))
        )
        weighted = exp(outcome(model(self.prior).hamiltonian)) * (self.bracket(body) if has_replica else body)
        signals = {source.signal for source in find_free_sources(weighted) if isinstance(source, Copy)}
        return E(weighted, over=tuple(sorted(signals, key=str)))

    @property
    def log_z(self) -> Expr:
        """log Z_n, or log Z_{n,eps} written as a sum over x of exp(H_n(xbar))."""
        unperturbed = model(self.prior)
        return (unperturbed if self.epsilon is None else pinning.perturbed(unperturbed, self.epsilon)).log_z

    @property
    def free_energy(self) -> Expr:
        """F_n, or F_{n,eps}."""
        return self.E(self.log_z) / n


hamiltonian = model().hamiltonian
free_energy = Observed().free_energy
