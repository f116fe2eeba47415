"""Derivatives in a parameter, and in one entry of a noise, an observation or an array of parameters."""

from functools import cache
from typing import Any

from sympy import Basic, Expr, KroneckerDelta, Mul, S, Symbol, Tuple

from derive.errors import InputError
from derive.exact import to_exact
from derive.expressions.averages import Expect, binds_source, find_free_sources
from derive.expressions.calls import Call, Definition, DerivedForm, differentiate_in_parameter
from derive.expressions.copy_replacement import map_children
from derive.expressions.models import ChannelOutput
from derive.expressions.node import find_instances, format_for_message
from derive.expressions.observations import Observation
from derive.expressions.parameter_arrays import ParameterEntry
from derive.expressions.symbols import Index, create_fresh_symbol
from derive.expressions.variables import Entry, Noise


class EntryDerivative(DerivedForm):
    """The derivative of `operand` in `target`: that in the noise or parameter `entry`, over `scale`^`order`.

    The body adds t to that one entry, and differentiates in t at 0.
    """

    @property
    def operand(self) -> Expr:
        return self.parts[4]

    @property
    def target(self) -> Expr:
        return self.parts[5]

    @property
    def order(self) -> int:
        return int(self.parts[6])

    @property
    def entry(self) -> Entry | ParameterEntry:
        return _resolve_target(self.target)[0]

    @property
    def scale(self) -> Expr:
        return _resolve_target(self.target)[1]


def diff(body: Any, symbol: Any, order: int = 1) -> Expr:
    """The derivative of `body`, unevaluated: each engine takes it independently.

    `symbol` is a parameter, or one entry of an array of parameters, a noise or a Gaussian observation.
    """
    if not isinstance(symbol, Entry | ParameterEntry | Call):
        return differentiate_in_parameter(body, symbol, order)
    if order < 0:
        raise InputError(f"the order of a derivative cannot be {order}")
    body, (entry, scale) = to_exact(body), _resolve_target(symbol)
    taken = set(find_instances(Tuple(body, symbol), Symbol))
    step = create_fresh_symbol(Symbol("h", real=True), taken)
    # A site that is an index enters under a new name, so that no sum in `body` captures it.
    placeholders: dict[Expr, Expr] = {}
    for index in (site for site in entry.sites if isinstance(site, Index)):
        placeholders[index] = create_fresh_symbol(index, taken | set(placeholders.values()))
    shifted = _shift_entry(body, entry.xreplace(placeholders), step)
    shifted = shifted.xreplace({new: old for old, new in placeholders.items()})
    derivative = Definition("", (step,), shifted).derivative(order)(S.Zero)
    return EntryDerivative.create((), derivative / scale**order, body, symbol, S(order))()


def _resolve_target(target: Expr) -> tuple[Entry | ParameterEntry, Expr]:
    """The entry through which `target` varies, and the derivative of `target` in that entry."""
    if isinstance(target, Call) and isinstance(output := target.definition, ChannelOutput):
        sites = dict(zip(output.variables, target.arguments, strict=True))
        return output.noise.xreplace(sites), output.amplitude.xreplace(sites)
    if isinstance(target, ParameterEntry) or (isinstance(target, Entry) and isinstance(target.source, Noise)):
        return target, S.One
    raise InputError(
        "a derivative is taken in a continuous parameter, a noise or a Gaussian observation, "
        f"and {format_for_message(target)} is none"
    )


def _shift_entry(body: Expr, entry: Entry | ParameterEntry, step: Symbol) -> Expr:
    """`body` with `entry + step` in place of `entry`. An observation that is not averaged keeps its law."""
    family = entry.args[0]

    @cache
    def shift(expr: Basic, averaged: frozenset[Observation]) -> Basic:
        if isinstance(expr, Observation):
            return (
                expr.from_parts(*expr.parts[:-1], shift(expr.parts[-1], averaged))
                if expr in averaged
                else expr
            )
        if isinstance(expr, Entry | ParameterEntry) and expr.args[0] == family:
            is_same_family = len(expr.sites) == len(entry.sites)  # Z[i] and Z[i,j] are different noises
            return (
                expr + step * Mul(*map(KroneckerDelta, expr.sites, entry.sites, strict=True))
                if is_same_family
                else expr
            )
        if family not in (
            find_free_sources(expr) if isinstance(family, Noise) else find_instances(expr, type(family))
        ):
            return expr
        if isinstance(expr, Expect):
            observations = (
                source for source in find_free_sources(expr.body) if isinstance(source, Observation)
            )
            averaged = averaged.union(source for source in observations if binds_source(expr, source))
        return map_children(expr, lambda child: shift(child, averaged))

    return shift(body, frozenset())
