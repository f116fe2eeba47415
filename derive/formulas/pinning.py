"""The erasure channel of Sections 2.1 and 3.3.2, which reveals each X_i with probability epsilon.

The posterior given Y and Y' is the law of xbar under the Hamiltonian H(xbar). So the paper's <f(x)>_{n,eps}
is `perturbed(model).bracket(pinned(f, model))`, or `bracket(model, f)` for short.
"""

from typing import NamedTuple

from sympy import Basic, Expr

from derive.errors import InputError
from derive.exact import to_exact
from derive.expressions import (
    PLANTED,
    Copy,
    Definition,
    DerivedForm,
    E,
    Entry,
    Index,
    Model,
    Overlap,
    Signal,
    find_free_sources,
    parameter,
    total,
)
from derive.expressions.copy_replacement import map_children
from derive.formulas import wigner
from derive.formulas.symbols import P_0, ExprLike, n
from derive.priors import AnyPrior, Prior, bernoulli

epsilon = parameter("epsilon", 0, 1)


def mask(signal: Signal, probability: ExprLike = epsilon) -> Signal:
    """The variables L_i, which are 1 where X_i is revealed. They are quenched: use `.planted`."""
    return Signal("l", signal.size, bernoulli(probability))


def masked(entry: Entry, probability: ExprLike = epsilon) -> Expr:
    """xbar_i = L_i X_i + (1 - L_i) x_i, (2.1.2), for the entry x_i of a replica."""
    assert isinstance(entry.source, Copy)
    signal = entry.source.signal
    L, X = (Entry(Copy.from_parts(s, PLANTED), *entry.sites) for s in (mask(signal, probability), signal))
    return L * X + (1 - L) * entry


def pinned(expr: ExprLike, of: Model | Signal, probability: ExprLike = epsilon) -> Expr:
    """`expr` with xbar for each free replica x of a signal, or of the first signal of a model."""
    signal = of.signals[0] if isinstance(of, Model) else of
    if isinstance(signal.prior, AnyPrior) and signal.prior.is_correlated:
        raise InputError(f"pinning {signal} gives its posterior only if its entries are independent")

    def is_replica(source: Basic) -> bool:
        return isinstance(source, Copy) and source.signal == signal and source.label != PLANTED

    def replace_replicas(part: Basic) -> Basic:
        if not any(map(is_replica, find_free_sources(part))):
            return part
        if isinstance(part, Entry):
            return masked(part, probability)
        if isinstance(part, Overlap):
            site = Index("k", part.size)
            return total(site, replace_replicas(part.args[0][site] * part.args[1][site])) / part.size
        if isinstance(part, Definition) and not isinstance(part, DerivedForm):
            return Definition(f"{part.name}bar", part.variables, replace_replicas(part.body))
        return map_children(part, replace_replicas)

    return replace_replicas(to_exact(expr))


def perturbed(model: Model, probability: ExprLike = epsilon) -> Model:
    """The measure with Hamiltonian H(xbar). Its partition function is Z_{n,eps}."""
    label = [*model.label, probability]
    return Model(model.signals, pinned(model.hamiltonian, model, probability), label=label)


def bracket(model: Model, body: ExprLike, probability: ExprLike = epsilon) -> Expr:
    """<body>_{n,eps}: the mean under the posterior of `model`, given the erasure channel as well."""
    return perturbed(model, probability).bracket(pinned(body, model, probability))


class Pinned(NamedTuple):
    """The posterior given the observations of `model` and the erasure channel."""

    model: Model
    probability: ExprLike = epsilon

    def bracket(self, body: ExprLike) -> Expr:
        return bracket(self.model, body, self.probability)

    def E(self, body: ExprLike) -> Expr:
        return E(self.bracket(body))


def free_energy_for(prior: Prior = P_0, probability: ExprLike = epsilon) -> Expr:
    """F_{n,eps} of the spiked Wigner model."""
    return E(perturbed(wigner.model(prior), probability).log_z) / n


free_energy = free_energy_for()
