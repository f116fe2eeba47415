"""Observations with a finite law whose weights depend on the planted signal."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import sympy
from sympy import Add, Basic, Expr, Mul, Symbol, Tuple
from sympy.core.symbol import Str

from derive.errors import InputError
from derive.exact import to_exact
from derive.expressions.averages import find_free_sources
from derive.expressions.copy_replacement import replace_copies
from derive.expressions.ranges import build_range
from derive.expressions.sums import expand_sum
from derive.expressions.symbols import Index, rename_capturing_symbols
from derive.expressions.variables import PLANTED, Copy, Entry, Noise, ObservedFamily, Signal
from derive.expressions.weight_validation import validate_weights
from derive.priors import Mixture, Prior


class Observation(ObservedFamily):
    """`name[indices] ~ law`, once for each site of the range `over`, which defaults to all sites.

    `law` has finitely many rational values, and its weights may hold planted signals and noises. Given those
    `parents`, the entries are independent. The weights must lie in [0, 1] where the relations `given` hold.
    """

    def __new__(
        cls, name: str, indices: Any, law: Prior, over: Any = None, *, given: Iterable[Basic] = ()
    ) -> Observation:
        indices = tuple(indices) if isinstance(indices, tuple | list) else (indices,)
        index_range = build_range(indices if over is None else over)
        if set(index_range.indices) != set(indices) or len(set(indices)) < len(indices):
            raise InputError(f"the range of {name} must hold each of its indices once, and no other")
        if not isinstance(law, Mixture) or law.support is None:
            raise InputError(
                f"the law of {name} must be on finitely many values, each a number, unlike {law}"
            )
        if symbolic := [value for value in law.support if not value.is_Rational]:
            cause = "only the weights may depend on the signal"
            raise InputError(f"a value of {name} must be a rational number, not {symbolic[0]}; {cause}")
        weights = Tuple(*(component.weight for component in law.components))
        for source in sorted(find_free_sources(weights), key=str):
            if not (source.label == PLANTED if isinstance(source, Copy) else isinstance(source, Noise)):
                raise InputError(f"the law of {name} holds planted values and noises only, not {source}")
        if unbound := sorted(str(s) for s in weights.free_symbols - set(indices) if isinstance(s, Index)):
            raise InputError(f"the law of {name} holds {unbound[0]}, which is not an index of {name}")
        parts = Tuple(*indices), index_range.encode(), Tuple(*law.support), weights
        observation = cls.from_parts(Str(name), *parts)
        validate_weights(observation, tuple(given))
        return observation

    @cached_property
    def parents(self) -> frozenset[Copy | Noise]:
        """The planted values and noises on which the weights depend."""
        return frozenset(s for s in find_free_sources(self.parts[4]) if isinstance(s, Copy | Noise))

    def weights_at(self, sites: Sequence[Any]) -> tuple[Expr, ...]:
        """The probability of each of `values`, at the entry `sites`."""
        return tuple(self.parts[4].xreplace(dict(zip(self.indices, map(to_exact, sites), strict=True))))

    def likelihood(self, sites: Sequence[Any]) -> Expr:
        """The probability of the entry at `sites` given the parents, as a polynomial in that entry."""
        entry, terms = Entry(self, *map(to_exact, sites)), []
        for value, weight in zip(self.values, self.weights_at(sites), strict=True):
            factors = ((entry - other) / (value - other) for other in self.values if other != value)
            terms.append(Mul(*factors) * weight)
        return Add(*terms)

    def log_likelihood(self, unknown: Iterable[Signal]) -> Expr:
        """The term that this observation adds to the Hamiltonian of the `unknown` signals."""
        replicas = {Copy.from_parts(s, PLANTED): Copy.from_parts(s, 1) for s in unknown}
        return expand_sum(self.range, sympy.log(replace_copies(self.likelihood(self.indices), replicas)))

    @cached_property
    def _symbols(self) -> frozenset[Symbol]:
        return frozenset(Tuple(*self.weights, *self.shape).free_symbols - set(self.indices))

    def _xreplace(self, rule: Mapping[Basic, Basic]) -> tuple[Basic, bool]:
        if renamed := rename_capturing_symbols(self.indices, self.free_symbols, rule):
            return self.from_parts(*(part.xreplace(renamed) for part in self.parts))._xreplace(rule)[0], True
        return super()._xreplace(rule)
