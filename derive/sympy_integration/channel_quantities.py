"""Recognizes the functions of the scalar channel, which has its own method for any snr and precision."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

import mpmath
import numpy as np
from numpy.typing import NDArray
from sympy import Basic, Expr, Rational, Symbol, cosh, oo, tanh

from derive.expressions import Call, Definition, Expect, Signal, find_free_sources, find_instances
from derive.expressions.extrema import Sup
from derive.formulas import scalar
from derive.formulas.closed_form import ClosedForm
from derive.formulas.symbols import Z
from derive.priors import Density, Mixture, Prior, gaussian, rademacher
lazy from derive.scalar_channel import ScalarChannel

type FloatArray = NDArray[np.float64]

_SNR_GUARD_DIGITS = 15  # for an irrational snr, whose relative error the MMSE amplifies

# For each function, its derivatives of order 0, 1, ... as (attribute of the channel's values, factor).
_DERIVATIVES = frozendict(
    psi=(("psi", 1.0), ("overlap", 0.5), ("psi_second", 1.0)),
    overlap=(("overlap", 1.0), ("psi_second", 2.0)),
    mmse=(("mmse", 1.0), ("psi_second", -2.0)),
    mutual_information=(("mutual_information", 1.0), ("mmse", 0.5), ("psi_second", -1.0)),
)


class ChannelQuantity(NamedTuple):
    """`factor` times the `attribute` of the scalar channel of `prior`. `factor` is a signed power of 2.

    For the attribute "conjugate", the argument is a slope of psi in place of an snr.
    """

    prior: Prior
    attribute: str
    factor: float

    def substitute(self, values: Mapping[Symbol, Expr]) -> ChannelQuantity:
        """The same quantity with `values` for the parameters of the prior."""
        return self._replace(prior=self.prior.xreplace(values))

    def evaluate(self, snr: Expr, digits: int) -> mpmath.mpf:
        """The value at `snr`, an expression with no free symbol, to `digits` significant digits."""
        point = snr if snr.is_Rational else snr.evalf(digits + _SNR_GUARD_DIGITS)
        if self.attribute == "conjugate":
            return _get_channel(self.prior).conjugate(point, digits)
        value = getattr(_get_channel(self.prior).at(point, digits=digits), self.attribute)
        return mpmath.fmul(value, self.factor, exact=True)

    def evaluate_float64(self, snr: FloatArray) -> FloatArray:
        """The value at each entry of `snr`."""
        if self.attribute == "conjugate":
            return np.asarray(_get_channel(self.prior).conjugate(snr))
        values: FloatArray = getattr(_get_channel(self.prior).evaluate_float64(snr), self.attribute)
        return self.factor * values

    def has_correction_below(self, snr: Expr, digits: int) -> bool:
        """Whether the quantity differs from its asymptote at snr 0 or infinity by less than 10^-`digits`."""
        mmse = ChannelQuantity(self.prior, "mmse", 1.0).evaluate(snr, 3)
        return any(0 < value < Rational(1, 10**digits) for value in (snr.evalf(3), mmse))


def match_channel_quantity(node: Basic) -> ChannelQuantity | None:
    """The quantity of which `node` is the value at its only argument, or None."""
    if not isinstance(node, Call) or len(node.orders) != 1:
        return None
    return _match_definition(node.definition, node.orders[0])


def rewrite_rademacher_expectation(expectation: Expect) -> Expr:
    """E tanh(sqrt(snr) Z + snr), or the same with log cosh, in terms of psi; any other one unchanged."""
    psi = scalar.psi_definition(rademacher)
    for function in find_instances(expectation, tanh | cosh):
        snr = function.args[0].xreplace({Z.scalar: 0})
        if not find_free_sources(snr) and expectation == scalar.overlap(rademacher, snr).doit():
            return 2 * psi.derivative(1)(snr)
        if not find_free_sources(snr) and expectation == (scalar.psi(rademacher, snr) + snr / 2).doit():
            return psi(snr) + snr / 2
    return expectation


@lru_cache(maxsize=256)
def _match_definition(definition: Definition, order: int) -> ChannelQuantity | None:
    if isinstance(definition.body, Sup):
        return None if order else _match_conjugate(definition)
    for prior, function, candidate in _generate_candidates(definition):
        body = candidate.body.xreplace({candidate.variables[0]: definition.variables[0]})
        is_same = body == definition.body and definition.variables[0] not in prior.free_symbols
        if is_same and order < len(_DERIVATIVES[function]):
            return ChannelQuantity(prior, *_DERIVATIVES[function][order])
    return None


def _match_conjugate(definition: Definition) -> ChannelQuantity | None:
    """The conjugate of psi, if `definition` is the supremum over y >= 0 of x y - psi(y)."""
    (slope,), supremum = definition.variables, definition.body
    snr = supremum.variable
    function = slope * snr - supremum.body
    while isinstance(function, Call) and function.arguments == (snr,) and not any(function.orders):
        if quantity := match_channel_quantity(function):
            is_conjugate = quantity.attribute == "psi" and supremum.limits == (0, oo)
            is_prior_constant = not {slope, snr} & quantity.prior.free_symbols
            return quantity._replace(attribute="conjugate") if is_conjugate and is_prior_constant else None
        function = function.definition.body.xreplace({function.definition.variables[0]: snr})
    return None


def _generate_candidates(definition: Definition) -> Iterator[tuple[Prior, str, Definition]]:
    """The channel functions that `definition` may be, each with its prior and its key in `_DERIVATIVES`."""
    signals = find_instances(definition, Signal)
    if not signals:
        for prior in (rademacher, gaussian):
            for function in _DERIVATIVES:
                if isinstance(formula := getattr(scalar, function)(prior), ClosedForm):
                    yield prior, function, formula.definition
    elif len(signals) == 1 and isinstance(prior := signals[0].prior, Mixture | Density):
        yield prior, "psi", scalar.psi_definition(prior, signals[0].name)
        yield prior, "mmse", scalar.mmse_definition(prior, signals[0].name)
        yield prior, "mutual_information", scalar.mutual_information_definition(prior, signals[0].name)


@lru_cache(maxsize=64)
def _get_channel(prior: Prior) -> ScalarChannel:
    return ScalarChannel(prior)
