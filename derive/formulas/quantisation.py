"""Section 3.3.7: a prior rounded down to the grid of step K/m on [-K, K], and set to 0 outside."""

from sympy import Abs, Expr, Piecewise, floor, oo

from derive.exact import to_exact
from derive.expressions import Copy, Definition, E, Entry, Model, find_instances, parameter
from derive.formulas import scalar, wigner
from derive.formulas.symbols import P_0, ExprLike, lam, m, n, q
from derive.priors import Prior

K = parameter("K")
_x = parameter("x", -oo, oo)
bar = Definition("bar", [_x], Piecewise((K / m * floor(_x * m / K), Abs(_x) <= K), (0, True)))


def quantised(model: Model) -> Model:
    """`model` for the image of its prior under `bar`: the signal and its replicas enter only rounded."""
    entries = [entry for entry in find_instances(model.hamiltonian, Entry) if isinstance(entry.source, Copy)]
    hamiltonian = model.hamiltonian.replace(lambda part: part in entries, bar)
    return Model(model.signals, hamiltonian, label=[*model.label, K, m])


def free_energy_for(prior: Prior = P_0) -> Expr:
    """F_n(lambda) for the rounded prior."""
    return E(quantised(wigner.model(prior)).log_z) / n


def potential_for(prior: Prior = P_0, overlap: ExprLike = q) -> Expr:
    """The potential (3.1.3) for the rounded prior."""
    q = to_exact(overlap)
    return E(quantised(scalar.model(prior, lam * q)).log_z) - lam * q**2 / 4


free_energy = free_energy_for()
potential = potential_for()
