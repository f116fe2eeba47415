"""The scalar channel Y = sqrt(lambda) X + Z of (1.3.2), for any prior.

`name` is the letter of the signal, which only shows in print: psi_{P_U} for "u".
"""

from collections.abc import Callable
from typing import NamedTuple

from sympy import Expr, Symbol, cosh, log, sqrt, tanh

from derive.exact import to_exact
from derive.expressions import Channel, Definition, E, Model, Signal
from derive.expressions.symbols import create_fresh_symbol
from derive.formulas.closed_form import make_closed_form
from derive.formulas.symbols import P_0, ExprLike, Z, lam
from derive.priors import AnyPrior, Mixture, Prior, gaussian, rademacher


def signal(prior: Prior = P_0, name: str = "x") -> Signal:
    return Signal(name, None, prior)


def channel(prior: Prior = P_0, snr: ExprLike = lam, name: str = "x") -> Channel:
    """The observation (1.3.2)."""
    return Channel("Y", sqrt(to_exact(snr)) * signal(prior, name).planted, Z.scalar)


def model(prior: Prior = P_0, snr: ExprLike = lam, name: str = "x") -> Model:
    """The posterior of X given Y."""
    snr, scalar_signal = to_exact(snr), signal(prior, name)
    X, x = scalar_signal.copies()
    return Model(scalar_signal, sqrt(snr) * Z.scalar * x + snr * x * X - snr / 2 * x**2, label=[snr])


def moment(prior: Prior, order: int, name: str = "x") -> Expr:
    """E[X^order]: its value where the prior gives one, and otherwise the expectation itself."""
    value = prior.moment(order)
    return E(signal(prior, name).planted ** order) if value is None else value


def psi_definition(prior: Prior = P_0, name: str = "x") -> Definition:
    """The free energy (1.3.3) as defined, even where a closed form exists. psi' is `.derivative(1)`."""
    return _define_quantity("psi", prior, name, lambda posterior, X, x, snr: E(posterior.log_z))


def mmse_definition(prior: Prior = P_0, name: str = "x") -> Definition:
    """The MMSE (1.3.3) as defined, even where a closed form exists."""
    return _define_quantity(
        "MMSE", prior, name, lambda posterior, X, x, snr: E((X - posterior.bracket(x)) ** 2)
    )


def mutual_information_definition(prior: Prior = P_0, name: str = "x") -> Definition:
    """I(X; Y) by (1.1.3), even where a closed form exists."""
    return _define_quantity(
        "I", prior, name, lambda posterior, X, x, snr: snr / 2 * E(X**2) - E(posterior.log_z)
    )


def psi(prior: Prior = P_0, snr: ExprLike = lam, name: str = "x") -> Expr:
    """The free energy, in closed form for a Gaussian or the Rademacher prior."""
    closed_forms = _build_closed_forms(prior, to_exact(snr))
    return closed_forms.psi if closed_forms else psi_definition(prior, name)(snr)


def overlap(prior: Prior = P_0, snr: ExprLike = lam, name: str = "x") -> Expr:
    """2 psi'(snr), which is E<x X> by (1.3.1)."""
    closed_forms = _build_closed_forms(prior, to_exact(snr))
    return closed_forms.overlap if closed_forms else 2 * psi_definition(prior, name).derivative(1)(snr)


def mmse(prior: Prior = P_0, snr: ExprLike = lam, name: str = "x") -> Expr:
    """E[(X - E[X|Y])^2], in closed form for a Gaussian or the Rademacher prior."""
    closed_forms = _build_closed_forms(prior, to_exact(snr))
    return closed_forms.mmse if closed_forms else mmse_definition(prior, name)(snr)


def mutual_information(prior: Prior = P_0, snr: ExprLike = lam, name: str = "x") -> Expr:
    """I(X; Y) in nats, in closed form for a Gaussian or the Rademacher prior."""
    closed_forms = _build_closed_forms(prior, to_exact(snr))
    return (
        closed_forms.mutual_information if closed_forms else mutual_information_definition(prior, name)(snr)
    )


def _define_quantity(
    quantity: str, prior: Prior, name: str, body: Callable[[Model, Expr, Expr, Symbol], Expr]
) -> Definition:
    snr = create_fresh_symbol(lam, prior.free_symbols)  # a prior's own lambda is not the argument
    prior_name = prior.name if isinstance(prior, AnyPrior) else "P_0" if name == "x" else f"P_{name.upper()}"
    X, x = signal(prior, name).copies()
    return Definition(f"{quantity}_{prior_name}", [snr], body(model(prior, snr, name), X, x, snr))


class _ClosedForms(NamedTuple):
    psi: Expr
    overlap: Expr
    mmse: Expr
    mutual_information: Expr


_field = sqrt(lam) * Z.scalar + lam
_RADEMACHER_FORMS = tuple(
    map(
        make_closed_form,
        _ClosedForms(
            psi=E(log(cosh(_field))) - lam / 2,
            overlap=E(tanh(_field)),
            mmse=1 - E(tanh(_field)),
            mutual_information=lam - E(log(cosh(_field))),
        ),
    )
)
_GAUSSIAN_PSI = make_closed_form((lam - log(1 + lam)) / 2)
_GAUSSIAN_INFORMATION = make_closed_form(log(1 + lam) / 2)


def _build_closed_forms(prior: Prior, snr: Expr) -> _ClosedForms | None:
    """Example 1.3.1, for any mean and variance, and Example 1.3.2. None for any other `prior`."""
    if not isinstance(prior, Mixture):
        return None
    if len(prior.components) == 1:
        _, mean, variance = prior.components[0]
        centred_snr = snr * variance
        return _ClosedForms(
            psi=snr * mean**2 / 2 + _GAUSSIAN_PSI.substitute(centred_snr),
            overlap=mean**2 + snr * variance**2 / (1 + centred_snr),
            mmse=variance / (1 + centred_snr),
            mutual_information=_GAUSSIAN_INFORMATION.substitute(centred_snr),
        )
    if set(prior.components) == set(rademacher.components):
        return _ClosedForms(*(form.substitute(snr) for form in _RADEMACHER_FORMS))
    return None


hamiltonian = model().hamiltonian

gaussian_psi = psi(gaussian)
gaussian_mmse = mmse(gaussian)
gaussian_mutual_information = mutual_information(gaussian)

rademacher_psi = psi(rademacher)
rademacher_mmse = mmse(rademacher)
rademacher_mutual_information = mutual_information(rademacher)
