"""Statements that introduce names: parameters, functions, noises, and signals with their priors."""

from itertools import combinations, islice, product
from typing import NamedTuple

from lark import Token
from sympy import Expr, Rational, S, Symbol

from derive.errors import InputError
from derive.expressions import (
    Noise,
    Signal,
    find_free_sources,
    find_instances,
    function,
    get_bounds,
    parameter,
    size,
)
from derive.expressions.variables import require_matching_prior
from derive.output.text import text
from derive.parser.complexity import MAX_SPIN_VALUES
from derive.parser.definitions import expand_abbreviations
from derive.parser.operators import ArithmeticBuilder, parse_positive_integer
from derive.parser.prior_builder import PriorBuilder
from derive.parser.scoped_builder import UnresolvedDependencyError
from derive.parser.source import SyntaxNode
from derive.parser.symbol_table import SymbolEntry, SymbolTable
from derive.priors import IID, AnyPrior, AnyRowPrior, Density, Prior, finite, iid, rademacher
from derive.priors.rows import get_entry_law

DECLARATIONS = ("signal", "spins", "assume", "param", "function", "noise", "size")
_MAX_CORNERS = 64  # of the box of the parameters' ranges, at which a prior is validated
_CORNER_MARGIN = Rational(1, 10**6)  # from a finite end of a range
_CORNER_DISTANCE = 10**6  # stands for an infinite end


class _SignalDeclaration(NamedTuple):
    name: str
    entry: SymbolEntry
    law: SyntaxNode | None  # a prior, or the values of a counting measure
    is_planted: bool

    @property
    def is_counted(self) -> bool:
        return self.law is not None and self.law.data == "spin_values"


class Declarations(ArithmeticBuilder):
    """`declare` takes the names. Ranges and priors are built later, since they may use constants."""

    def __init__(self, symbols: SymbolTable) -> None:
        super().__init__(symbols.source)
        self.symbols = symbols
        self.understood: list[str] = []
        self._signals: list[_SignalDeclaration] = []
        self._assumptions: list[SyntaxNode] = []
        self._noise_laws: list[tuple[SymbolEntry, SyntaxNode]] = []

    @property
    def counted_signals(self) -> list[Signal]:
        """The spins that have the counting measure."""
        return [declaration.entry.value for declaration in self._signals if declaration.is_counted]

    def declare(self, statement: SyntaxNode) -> None:
        if statement.data == "assume":
            self._assumptions.append(statement)
            return
        for item in statement.children:
            if statement.data == "size":
                self._declare_size(item)
                self.understood.append(f"size {item}: any positive whole number")
                continue
            name = item.children[0]
            if statement.data == "param":
                shape = self._declare_shape(item.children[1])
                entry = SymbolEntry("parameter array" if shape else "parameter", name, shape=shape)
                self.symbols.declare(str(name), entry)
            elif statement.data == "function":
                entry = SymbolEntry("function", name, function(str(name)), arity=len(item.children) - 1)
                self.symbols.declare(str(name), entry)
                self.understood.append(f"function {self.source.quote(item)}: any positive smooth function")
            elif item.children[2] is None and statement.children[-1].children[2] is not None:
                cause = f"is the prior that of {name} too? Give each a line of its own"
                raise self.source.make_error(item, cause)
            elif statement.data == "noise":
                self._declare_noise(item)
            else:
                self._declare_signal(item, is_planted=statement.data == "signal")

    def _declare_noise(self, item: SyntaxNode) -> None:
        name, shape, law = item.children
        entry = SymbolEntry("noise", name, None if law else Noise(str(name)), self._declare_shape(shape))
        self.symbols.declare(str(name), entry)
        if law:
            self._noise_laws.append((entry, law))

    def _declare_signal(self, item: SyntaxNode, is_planted: bool) -> None:
        token, sizes, law = item.children
        # `signal X` declares the signal x, by the name of its planted value.
        name = token[0].lower() + token[1:] if is_planted else str(token)
        if sizes and len(sizes.children) > 2:
            raise self.source.make_error(
                sizes.children[2], "a signal is a vector or a matrix, with one size or two"
            )
        shape = self._declare_shape(sizes)
        entry = self.symbols.declare(name, SymbolEntry("signal", token, shape=shape))
        self._signals.append(_SignalDeclaration(name, entry, law, is_planted))
        if is_planted and self._signals[-1].is_counted:
            cause = "a planted signal is drawn from a prior; write `~ PRIOR`, or declare it with `spins`"
            raise self.source.make_error(law, cause)
        if is_planted:
            planted = SymbolEntry("planted value", token, shape=shape, signal=entry)
            self.symbols.declare(name[0].upper() + name[1:], planted)

    def _declare_shape(self, sizes: SyntaxNode | None) -> tuple[Expr, ...]:
        return tuple(map(self._declare_size, sizes.children if sizes else ()))

    def _declare_size(self, token: Token) -> Expr:
        if token.type == "NUMBER":
            return parse_positive_integer(self.source, token, "a size")
        if not self.symbols.is_size(token):
            self.symbols.declare(str(token), SymbolEntry("size", token, size(str(token))))
        return self.symbols.declared[token].value

    def resolve_constant(self, tree: SyntaxNode) -> Expr | None:
        """The value of a name in a range or a prior, or None if the file does not declare it."""
        entry = self.symbols.find(tree.children[0])
        if entry is None:
            return None
        if entry.kind in ("parameter", "size", "abbreviation") and entry.value is not None:
            value = entry.value if isinstance(entry.value, Expr) else entry.value.body
            if not find_free_sources(value):
                self.conditions += entry.conditions
                return self.require_real(expand_abbreviations(value), tree)
        raise UnresolvedDependencyError(tree)

    def _build_name(self, tree: SyntaxNode) -> Expr:
        value = self.resolve_constant(tree)
        if value is None and tree.children[0] != "pi":
            raise self.symbols.make_undeclared_error(tree.children[0])
        return S.Pi if value is None else value

    def build_parameters(self, statement: SyntaxNode) -> None:
        """In `param a, b in (0, 1)` the range is that of both, as in print."""
        pending: list[SymbolEntry] = []
        for item in statement.children:
            name, _, *limit_trees = item.children
            pending.append(self.symbols.declared[name])
            if limit_trees[0] is None and item is not statement.children[-1]:
                continue
            with self.source.locate_errors(item):
                limits = [self.evaluate_limit(tree, self.symbols) for tree in limit_trees if tree is not None]
                lower, upper = limits or (S.Zero, S.Infinity)
                for entry in pending:
                    entry.value = parameter(str(entry.token), lower, upper, shape=entry.shape)
            names = ", ".join(entry.token + _format_shape(entry.shape) for entry in pending)
            self.understood.append(f"param {names} in ({text(lower)}, {text(upper)})")
            pending = []

    def build_signals(self) -> list[Signal]:
        assumed = self._build_assumed_priors()
        descriptions = []
        for declaration in self._signals:
            name, entry, law, is_planted = declaration
            if law is None:
                prior = None
            elif declaration.is_counted:
                prior = self._build_uniform_prior(law)
                prior = iid(prior, entry.shape[1]) if len(entry.shape) == 2 else prior
            else:
                prior = self._build_prior(law, entry, f"P_{name}")
            with self.source.locate_errors(law or entry.token):
                entry.value = Signal(name, entry.shape, prior, assumed=assumed.get(name), planted=is_planted)
            descriptions.append(_describe_signal(entry.value, declaration.is_counted))
        self.understood[:0] = descriptions
        return [declaration.entry.value for declaration in self._signals]

    def build_noises(self) -> None:
        """Builds the noises that have a law."""
        for entry, law in self._noise_laws:
            with self.source.locate_errors(law):
                entry.value = Noise(str(entry.token), self._build_prior(law, entry, f"P_{entry.token}"))
            self.understood.append(f"noise {entry.token} ~ {_describe_prior(entry.value.law)}")

    def _build_assumed_priors(self) -> dict[str, Prior]:
        assumed: dict[str, Prior] = {}
        for name, tree in (statement.children for statement in self._assumptions):
            entry = self.symbols.declared.get(name)
            if entry is None:
                raise self.symbols.make_undeclared_error(name)
            signal = next((each for each in self._signals if each.entry is (entry.signal or entry)), None)
            if signal is None:
                raise self.source.make_error(name, f"`{name}` is no signal")
            if signal.name in assumed or signal.is_counted:
                cause = "the counting measure" if signal.is_counted else "an assumed prior"
                raise self.source.make_error(name, f"`{name}` has {cause} already")
            assumed[signal.name] = self._build_prior(tree, signal.entry, f"Q_{signal.name}")
            with self.source.locate_errors(tree):
                require_matching_prior(signal.name, signal.entry.shape, assumed[signal.name])
        return assumed

    def _build_uniform_prior(self, tree: SyntaxNode) -> Prior:
        if len(tree.children) > MAX_SPIN_VALUES:
            raise self.source.make_error(tree, f"this is past the limit of {MAX_SPIN_VALUES} values")
        with self.source.locate_errors(tree):
            values = [self.evaluate(child) for child in tree.children]
            if not all((first - second).is_nonzero for first, second in combinations(values, 2)):
                raise InputError("the values of a spin must be distinct, for all values of the parameters")
            weight = Rational(1, len(values))
            return rademacher if set(values) == {-1, 1} else finite(dict.fromkeys(values, weight))

    def _build_prior(self, tree: SyntaxNode, entry: SymbolEntry, name: str) -> Prior:
        """The prior in `tree`, whose domain conditions go to `entry`. `name` is for any(...)."""
        builder = PriorBuilder(self.source, self.resolve_constant)
        row_length = entry.shape[1] if entry.kind == "signal" and len(entry.shape) == 2 else None
        with self.collect_conditions() as conditions:
            prior = builder.build_class_or_prior(tree, name, row_length)
        entry.conditions += (*conditions, *builder.conditions)
        symbols = sorted((symbol for symbol in prior.free_symbols if not symbol.is_integer), key=str)
        for corner in islice(product(*map(_list_extreme_values, symbols)), _MAX_CORNERS if symbols else 0):
            point = dict(zip(symbols, corner, strict=True))
            try:
                densities = find_instances(prior.xreplace(point), Density)
                if any((density.limits[1] - density.limits[0]).is_negative for density in densities):
                    raise InputError("its ends are in the wrong order")
            except InputError as error:
                values = ", ".join(
                    f"{s} = {value.evalf(7):g}" for s, value in point.items() if value.is_number
                )
                cause = f"this is no prior at {values}: {error}; narrow the range, as in `param p in (0, 1)`"
                raise self.source.make_error(tree, cause) from None
        return prior


def _list_extreme_values(symbol: Symbol) -> tuple[Expr, ...]:
    """A value near each end of the range of `symbol`, or `symbol` itself if the range is symbolic."""
    lower, upper = get_bounds(symbol)
    if not (lower.is_number and upper.is_number):
        return (symbol,)
    margin = _CORNER_MARGIN * min(upper - lower, S.One)
    low = lower + margin if lower.is_finite else min(upper, S.Zero) - _CORNER_DISTANCE
    return low, upper - margin if upper.is_finite else max(lower, S.Zero) + _CORNER_DISTANCE


def _format_shape(shape: tuple[Expr, ...]) -> str:
    return f"[{','.join(map(str, shape))}]" if shape else ""


def _describe_signal(signal: Signal, is_counted: bool) -> str:
    name = signal.name
    shape = _format_shape(signal.shape)
    if is_counted:
        values = ", ".join(map(text, get_entry_law(signal.prior).support or ()))
        return f"spins {name}{shape} in {{{values}}}, with no planted value"
    true, assumed = _describe_prior(signal.prior), _describe_prior(signal.assumed)
    if not signal.is_planted:
        return f"spins {name}{shape} ~ {assumed}, with no planted value"
    mismatch = "" if signal.assumed == signal.prior else f"; the posterior assumes {assumed}"
    return f"signal {name}{shape} ~ {true}, planted as {name[0].upper()}{name[1:]}{mismatch}"


def _describe_prior(prior: Prior) -> str:
    if isinstance(prior, IID):
        return f"iid({_describe_prior(prior.entry)}, {prior.dimension})"
    if not isinstance(prior, AnyPrior):
        return str(prior)
    bound, mean, second_moment = prior.bound, prior.moment(1), prior.moment(2)
    support = "of bounded support" if bound is None else f"on [{text(-bound)}, {text(bound)}]"
    properties = [] if mean is None or prior.is_symmetric else [f"mean {text(mean)}"]
    if mean is not None and second_moment is not None:
        properties.append(f"variance {text(second_moment - mean**2)}")
    moments = f" with {' and '.join(properties)}" if properties else ""
    subject = "law of a row, with entries" if isinstance(prior, AnyRowPrior) else "prior"
    return f"any {'symmetric ' * prior.is_symmetric}{subject} {support}{moments}"
