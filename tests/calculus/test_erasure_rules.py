"""The rules for masks: where they prove an identity, and where they must not apply."""

import pytest
from sympy import Rational, exp, sqrt, tanh

from derive.calculus import Comparison
from derive.claims import Verdict, claim, equal
from derive.expressions import Channel, E, Model, Signal, overlap, total
from derive.expressions import information as info
from derive.formulas import pinning
from derive.formulas.symbols import P_0, P_X, Z, i, lam, n
from derive.priors import AnyPrior, finite
from derive.verify import check

SIGNAL = Signal("x", n, P_0)
X, x, x2 = SIGNAL.copies(2)
L = pinning.mask(SIGNAL).planted
TERNARY = Signal("m", n, finite({0: Rational(1, 2), 1: Rational(1, 4), 2: Rational(1, 4)})).planted


def make_coupled_model(signal):
    """One noise couples all sites, so that the posterior is no product."""
    return Model(signal, Channel("Y", sqrt(lam) * total(i, signal.planted[i]) ** 2, Z.scalar))


MODEL = make_coupled_model(SIGNAL)
PINNED = pinning.Pinned(MODEL)


def make_nishimori_sides(model, transform=lambda R: R):
    truth, first, second = model.signals[0].copies(2)
    posterior = pinning.Pinned(model)
    return posterior.E(transform(overlap(first, truth))), posterior.E(transform(overlap(first, second)))


def make_sifting_sides(signal, mask, other=None):
    truth, replica = signal.copies()
    truth = other or truth
    agrees = info.indicator(mask[i] * replica[i], mask[i] * truth[i], over=i)
    masked = mask[i] * truth[i] + (1 - mask[i]) * replica[i]
    mass = info.positive_product(i, info.mass(signal.prior)(truth[i]) ** mask[i])
    prior = Model(signal)
    return prior.bracket(agrees * tanh(total(i, replica[i]))), mass * prior.bracket(tanh(total(i, masked)))


def make_support_sum_sides(prior):
    return info.sum_over_support(prior, lambda u: u**2 * info.indicator(u, X[i])), X[i] ** 2


TRUE = {
    "Nishimori": make_nishimori_sides(MODEL),
    "Nishimori in a function": make_nishimori_sides(MODEL, tanh),
    "Nishimori with an observable": (
        E(X[i] * exp(PINNED.bracket(x[i]))),
        E(PINNED.bracket(x[i]) * exp(PINNED.bracket(x[i]))),
    ),
    "zero or one": (L[i] * tanh(pinning.masked(x[i])), L[i] * tanh(X[i])),
    "sifting": make_sifting_sides(SIGNAL, L),
    "sum over the support": make_support_sum_sides(P_0),
}
FALSE = {
    "a mismatched prior": make_nishimori_sides(
        make_coupled_model(Signal("x", n, P_0, assumed=AnyPrior("Q")))
    ),
    "a tempered Hamiltonian": make_nishimori_sides(Model(SIGNAL, 2 * MODEL.hamiltonian)),
    "a mask that is ignored in part": make_nishimori_sides(
        Model(SIGNAL, MODEL.hamiltonian + total(i, L[i] * x[i]) * total(i, x[i]))
    ),
    "x in place of xbar": tuple(pinning.perturbed(MODEL).E(overlap(x, other) ** 2) for other in (X, x2)),
    "another measure": tuple(E(PINNED.bracket(a[i]) * MODEL.at({lam: 2 * lam}).log_z) for a in (X, x)),
    "a signal that is held fixed": tuple(E(PINNED.bracket(a[i]), over=(Z, L.signal)) for a in (X, x)),
    "a factor with three values": (TERNARY[i] * tanh(TERNARY[i]), TERNARY[i] * tanh(1)),
    "another site": (L[1] * tanh(L[1] + L[2]), L[1] * tanh(2)),
    "sifting with three values": make_sifting_sides(SIGNAL, TERNARY),
    "sifting correlated entries": make_sifting_sides(Signal("x", n, P_X), L),
    "a sum over another support": make_support_sum_sides(AnyPrior("Q")),
}


@pytest.mark.parametrize("name", TRUE)
def test_true_identities_are_proved(name):
    assert check(claim(name, equal(*TRUE[name]))).verdict is Verdict.PROVED


@pytest.mark.parametrize("name", FALSE)
def test_false_identities_are_refuted_and_not_proved(name):
    assert not Comparison(*FALSE[name]).is_zero
    assert check(claim(name, equal(*FALSE[name]))).verdict is Verdict.REFUTED
