"""A search for parameters and signal values at which the weights of an observation are no probabilities.

The search only refutes. A proof that the weights lie in [0, 1] is part of the domain analysis of each claim.
"""

import itertools
import random
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress

import sympy
from sympy import Add, Basic, Expr, Integer, Rational, S, Symbol
from sympy.core.function import AppliedUndef

from derive.errors import InputError, Unsupported
from derive.expressions.calls import Call
from derive.expressions.node import Node, format_for_message
from derive.expressions.parameter_arrays import ParameterEntry
from derive.expressions.sums import SiteSum, total
from derive.expressions.symbols import Index, get_bounds
from derive.expressions.variables import Copy, Entry, Noise, ObservedFamily, Overlap
from derive.priors import IID, AnyPrior, Density, Prior, RowPrior
from derive.priors.rows import get_entry_law

_SAMPLE_COUNT = 200
_SIZES = (1, 2, 2, 3, 3, 4, 10, 100, 10_000)
_MAX_SUMMED_SIZE = 4
_MAX_REPORTED_VALUES = 8
_FRACTIONS = tuple(map(Rational, ("1/1000", "1/1000", "1/4", "1/2", "3/4", "999/1000", "999/1000")))
_DISTANCES = tuple(map(Rational, ("1/1000", "1/2", "1", "3", "100")))  # from the end of an infinite range
_EXPONENTIALS = (sympy.Pow, sympy.exp, sympy.sinh, sympy.cosh)
_MAX_EXPONENT = 1000
_TOLERANCE = 1e-12  # of the floating-point value of a weight


def validate_weights(observation: ObservedFamily, given: Sequence[Basic]) -> None:
    """Raises `InputError` if a weight leaves [0, 1] at a sampled point where the relations `given` hold."""
    generator = random.Random(0)
    for _ in range(_SAMPLE_COUNT):
        point = _Point(generator)
        with suppress(Unsupported):
            sites = {index: point.choose_site(index) for index in observation.indices}
            if not all(
                point.evaluate(test, sites) is S.true for test in (*observation.range.relations, *given)
            ):
                continue
            for value, weight in zip(observation.values, observation.weights, strict=True):
                number = point.evaluate(weight, sites).evalf(20)
                if not (number.is_real and -_TOLERANCE <= number <= 1 + _TOLERANCE):
                    event = f"{format_for_message(observation[tuple(sites.values())])} = {value}"
                    raise InputError(
                        f"the probability of {event} is {_format_number(number)}{point.describe()}, outside "
                        "[0, 1]; narrow a range, as in `param p in (0, 1/2)`, bound the prior, or state "
                        "a hypothesis with `given`"
                    )


class _Point:
    """Values of sizes, parameters and entries, each drawn from its range on first use."""

    def __init__(self, generator: random.Random) -> None:
        self._generator = generator
        self._values: dict[Expr, Expr] = {}
        self._rows: dict[Hashable, tuple[Expr, ...]] = {}

    def describe(self) -> str:
        pairs = sorted((format_for_message(name), value) for name, value in self._values.items())
        assignments = [f"{name} = {_format_number(value)}" for name, value in pairs[:_MAX_REPORTED_VALUES]]
        return f" at {', '.join(assignments)}{', ...' * (len(pairs) > len(assignments))}" if pairs else ""

    def choose_site(self, index: Index) -> Expr:
        return Integer(self._generator.randint(1, min(int(self.evaluate(index.size, {})), _MAX_SUMMED_SIZE)))

    def evaluate(self, expr: Basic, bound: Mapping[Symbol, Expr]) -> Expr:
        """The exact value of `expr`, where the symbols in `bound` have those values."""
        match expr:
            case Symbol() if expr in bound:
                return bound[expr]
            case Symbol() if expr.is_integer:
                return self._get_value(expr, lambda: Integer(self._generator.choice(_SIZES)))
            case Symbol():
                return self._get_value(expr, lambda: self._draw_between(*get_bounds(expr)))
            case Entry() | ParameterEntry():
                entry = expr.func(expr.args[0], *(self.evaluate(site, bound) for site in expr.sites))
                return self._get_value(entry, lambda: self._draw_entry(entry))
            case Overlap():
                site = Index("i", expr.size)
                return self.evaluate(total(site, expr.args[0][site] * expr.args[1][site]) / expr.size, bound)
            case SiteSum() if (size := self.evaluate(expr.size, bound)) <= _MAX_SUMMED_SIZE:
                runs = itertools.combinations(map(Integer, range(1, size + 1)), len(expr.indices))
                scopes = ({**bound, **dict(zip(expr.indices, run, strict=True))} for run in runs)
                return Add(*(self.evaluate(expr.body, scope) for scope in scopes))
            case Call() if not any(expr.orders):
                values = (self.evaluate(argument, bound) for argument in expr.arguments)
                point = dict(zip(expr.definition.variables, values, strict=True))
                return self.evaluate(expr.definition.body, {**bound, **point})
            case Node() | AppliedUndef() | sympy.Integral() | sympy.Derivative() | sympy.Subs():
                raise Unsupported(f"the search does not evaluate {type(expr).__name__}")
        arguments = [self.evaluate(argument, bound) for argument in expr.args]
        if isinstance(expr, _EXPONENTIALS) and (
            arguments[-1].is_finite and abs(arguments[-1]) > _MAX_EXPONENT
        ):
            raise Unsupported(f"the search evaluates exponents up to _MAX_EXPONENT = {_MAX_EXPONENT}")
        try:
            return expr.func(*arguments) if arguments else expr
        except TypeError, ValueError:
            raise Unsupported("an undefined value has no order") from None

    def _get_value(self, key: Expr, draw: Callable[[], Expr]) -> Expr:
        if key not in self._values:
            self._values[key] = draw()
        return self._values[key]

    def _draw_between(self, lower: Expr, upper: Expr) -> Expr:
        lower, upper = self.evaluate(lower, {}), self.evaluate(upper, {})
        if lower.is_finite and upper.is_finite:
            return lower + (upper - lower) * self._generator.choice(_FRACTIONS)
        distance = self._generator.choice(_DISTANCES)
        if lower.is_finite or upper.is_finite:
            return lower + distance if lower.is_finite else upper - distance
        return distance * self._generator.choice((-1, 1))

    def _draw_entry(self, entry: Entry | ParameterEntry) -> Expr:
        if isinstance(entry, ParameterEntry):
            return self._draw_between(*entry.array.bounds)
        if isinstance(entry.source, Noise):
            return self._draw_value(entry.source.law)
        if not isinstance(entry.source, Copy):
            raise Unsupported("the search does not draw an observation")
        signal = entry.source.signal
        prior = self._generator.choice((signal.prior, signal.assumed))  # the Hamiltonian takes a replica
        if not isinstance(prior, RowPrior) or isinstance(prior, IID | AnyPrior):
            return self._draw_value(get_entry_law(prior))
        if (dimension := self.evaluate(prior.dimension, {})) > _MAX_SUMMED_SIZE or entry.sites[1] > dimension:
            raise Unsupported("the search draws short rows only")
        atoms = prior.xreplace(
            {prior.dimension: dimension} if prior.dimension.is_Symbol else {}
        ).atoms_with_weights
        row = self._rows.setdefault((signal, entry.sites[0]), self._generator.choice(atoms).row)
        return self.evaluate(row[entry.sites[1] - 1], {})

    def _draw_value(self, prior: Prior) -> Expr:
        if prior.support is not None:
            return self.evaluate(self._generator.choice(prior.support), {})
        if isinstance(prior, Density):
            return self._draw_between(*prior.limits)
        if isinstance(prior, AnyPrior) and prior.bound is not None:
            return self._draw_between(-prior.bound, prior.bound)
        return self._draw_between(-S.Infinity, S.Infinity)


def _format_number(value: Expr) -> str:
    return f"{float(value):.6g}" if value.is_real else "undefined"
