"""Expectations, Gibbs brackets, the log partition function, and the random variables that they leave free."""

from functools import lru_cache
from typing import Any

from sympy import Basic, Expr, Tuple
from sympy.core.symbol import Str
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.printer import Printer

from derive.errors import InputError
from derive.exact import to_exact
from derive.expressions.calls import Definition
from derive.expressions.node import Node
from derive.expressions.variables import PLANTED, Copy, Entry, Noise, ObservedFamily, Signal
from derive.opaque_atom import OpaqueAtom

Source = Copy | Noise | ObservedFamily
type DisorderFamily = Signal | Noise | ObservedFamily
type Family = DisorderFamily | Copy | Entry
type Families = Family | tuple[Family, ...] | list[Family]


class GibbsMeasureParts(OpaqueAtom):
    """The stored parts of a `Model`: all that a bracket needs of it."""

    @property
    def signals(self) -> tuple[Signal, ...]:
        return tuple(self.parts[0])

    @property
    def hamiltonian(self) -> Expr:
        return self.parts[1]

    @property
    def label(self) -> tuple[Expr | Str, ...]:
        return tuple(self.parts[2])


class Expect(Node):
    """`Expect(body, over)` averages the families of disorder in `over`, or all if it is empty."""

    precedence = PRECEDENCE["Pow"] - 1  # so that SymPy prints (E<f>)**2, never E<f>**2

    @property
    def body(self) -> Expr:
        return self.args[0]

    @property
    def over(self) -> tuple[DisorderFamily, ...]:
        return tuple(self.args[1])

    @property
    def held_fixed(self) -> tuple[Source, ...]:
        """The planted values, noises and observations of the body that are not averaged."""
        sources = (source for source in find_free_sources(self) if get_disorder_family(source))
        return tuple(sorted(sources, key=str))

    def format_given(self, printer: Printer) -> str:
        """The clause ` given X, Z` of a derivation file; empty if nothing is held fixed."""
        return f" given {', '.join(map(printer._print, self.held_fixed))}" if self.held_fixed else ""


class ConditionalExpect(Expect):
    """An `Expect` that prints the families that it holds fixed, not those that it averages."""

    def _derive_text(self, printer: Printer) -> str:
        return f"E[{printer._print(self.body)}{self.format_given(printer)}]"


class Bracket(Node):
    """`Bracket(body, model)` averages each replica of the model's signals that no inner bracket binds."""

    @property
    def body(self) -> Expr:
        return self.args[0]

    @property
    def model(self) -> GibbsMeasureParts:
        return self.args[1]  # type: ignore[no-any-return]


class LogZ(Node):
    """`LogZ(model)` is the log of the integral of exp(H) against the assumed prior."""

    @property
    def model(self) -> GibbsMeasureParts:
        return self.args[0]  # type: ignore[no-any-return]


@lru_cache(maxsize=1 << 16)
def find_free_sources(expr: Basic) -> frozenset[Source]:
    """The random families that no average inside `expr` binds. An observation brings its parents."""
    if isinstance(expr, Copy | Noise):
        return frozenset([expr])
    if isinstance(expr, ObservedFamily):
        return find_free_sources(Tuple(*expr.weights)) | {expr}
    if isinstance(expr, Definition):
        return find_free_sources(expr.body)
    if isinstance(expr, Expect):
        return frozenset(source for source in find_free_sources(expr.body) if not binds_source(expr, source))
    if isinstance(expr, Bracket | LogZ):
        inside = find_free_sources(expr.model.hamiltonian)
        if isinstance(expr, Bracket):
            inside |= find_free_sources(expr.body)
        return frozenset(source for source in inside if not binds_source(expr, source))
    return frozenset().union(*map(find_free_sources, expr.args))


def binds_source(node: Expect | Bracket | LogZ, source: Source) -> bool:
    """Whether `node` is the kind of average that binds `source`."""
    is_replica = isinstance(source, Copy) and source.label != PLANTED
    family = source.signal if isinstance(source, Copy) else source
    if isinstance(node, Expect):
        return not is_replica and (not node.over or family in node.over)
    return is_replica and family in node.model.signals


def get_disorder_family(source: Source) -> DisorderFamily | None:
    """The signal of a planted value, or a noise or an observation itself; None for a replica."""
    if not isinstance(source, Copy):
        return source
    return source.signal if source.label == PLANTED else None


def E(body: Any, over: Families = (), *, given: Families = ()) -> Expr:
    """The expectation of `body` over the planted signals, noises and observations.

    With `over`, it is over those alone; with `given`, over all but those.
    """
    body, averaged, held_fixed = to_exact(body), _resolve_families(over), _resolve_families(given)
    if averaged and held_fixed:
        raise InputError("an expectation takes `over` or `given`, not both")
    sources = find_free_sources(body) if held_fixed else ()
    families = {family for source in sources if (family := get_disorder_family(source)) is not None}
    if families.isdisjoint(held_fixed):
        return _require_averaged_observations(Expect(body, Tuple(*averaged)))
    remaining = sorted(families.difference(held_fixed), key=lambda family: family.name)
    return _require_averaged_observations(ConditionalExpect(body, Tuple(*remaining))) if remaining else body


def _require_averaged_observations(mean: Expect) -> Expect:
    """A parent of an observation that is held fixed would have its posterior law, which E does not give."""
    for source in mean.held_fixed if mean.over else ():
        parents = find_free_sources(source) - {source}
        if averaged := sorted(str(parent) for parent in parents if binds_source(mean, parent)):
            hint = f"hold {averaged[0]} fixed too, or write the posterior mean as a bracket"
            raise InputError(f"the law of {source} depends on {averaged[0]}, which is averaged here; {hint}")
    return mean


def _resolve_families(families: Families) -> tuple[DisorderFamily, ...]:
    """The signals and noises that `families` names, directly or by a planted value or a scalar entry."""
    resolved = []
    listed: Any = families if isinstance(families, tuple | list) else (families,)
    for family in listed:
        source = family.source if isinstance(family, Entry) and not family.sites else family
        source = get_disorder_family(source) if isinstance(source, Copy) else source
        if not isinstance(source, Signal | Noise | ObservedFamily):
            raise InputError(f"`over` and `given` take planted signals and noises, and {family} is neither")
        resolved.append(source)
    return tuple(resolved)
