"""Averages over exchangeable entries with finite priors, summed by occupation numbers.

If an expression depends on n independent entries only through symmetric sums, configurations with the same
number of sites in each state have the same value. With k states, the k**n configurations then collapse to
C(n + k - 1, k - 1) classes with multinomial multiplicities.
"""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property, reduce
from itertools import chain, combinations, combinations_with_replacement, product
from operator import add
from typing import NamedTuple

import numpy as np
import sympy

from derive.errors import Unsupported
from derive.expressions import Copy
from derive.numeric.binders import Binder, LinearAxis
from derive.numeric.discretized_priors import CompiledComponent, DiscretizedPrior
from derive.numeric.gibbs_weights import GibbsWeights
from derive.numeric.pass_scope import Scope
from derive.numeric.quadrature import create_range
from derive.numeric.terms import (
    AxisLength,
    Constant,
    Function,
    Term,
    Variable,
    VariableId,
    build_product,
    build_sum,
    find_descendants,
)
from derive.numeric.tracked_array import Array, TrackedArray

_MAX_STATES = 64


class GroupLayout(NamedTuple):
    """The variables for `size` sites: one count per state, and one indicator per state and named site."""

    size: int
    counts: tuple[Variable, ...]
    indicators: tuple[tuple[Variable, ...], ...]

    @property
    def blocks(self) -> list[int]:
        """The sizes of the independently enumerated sets of sites: each named site, then the rest."""
        return [1] * len(self.indicators) + [self.size - len(self.indicators)]

    @property
    def class_count(self) -> int:
        return math.prod(math.comb(size + len(self.counts) - 1, size) for size in self.blocks)


class OccupationLayout(NamedTuple):
    groups: tuple[GroupLayout, ...]
    log_multiplicity: Variable

    @property
    def class_count(self) -> int:
        return math.prod(group.class_count for group in self.groups)


class OccupationAverage(Binder[OccupationLayout]):
    """The mean of the second child with the first as log weight, or log Z if there is no second child."""

    @property
    def body_count(self) -> int:
        return 2

    @cached_property
    def bound(self) -> frozenset[Variable]:
        variables = (chain(group.counts, *group.indicators) for group in self.data.groups)
        return frozenset([self.data.log_multiplicity]).union(*variables)

    @property
    def axis_lengths(self) -> tuple[AxisLength, ...]:
        # Each state needs a full-size array of counts, and the cost model allows for about four arrays.
        array_factor = max(1, max(len(group.counts) for group in self.data.groups) // 4)
        return (LinearAxis(self.data.class_count * array_factor),)

    def evaluate(self, scope: Scope) -> TrackedArray:
        inner, weights = scope.get_child((self.data, self.children[0]), self._bind_classes)
        if len(self.children) == 1:
            return weights.log_z
        observable = inner.evaluate(self.children[1])
        return weights.compute_mean(observable.with_scale(observable.magnitude))

    def _bind_classes(self, scope: Scope) -> GibbsWeights:
        arithmetic, log_multiplicities = scope.arithmetic, []
        for group in self.data.groups:
            integers = create_range(0, group.size + 2, arithmetic)
            log_factorials = arithmetic.apply_function("loggamma", integers.take(slice(1, None)))
            block_counts = []
            for size in group.blocks:
                axis, compositions = scope.allocate_axis(), _enumerate_compositions(size, len(group.counts))
                block_counts.append([integers.take(row).to_axis(axis) for row in compositions])
                denominator = reduce(add, map(log_factorials.take, compositions))
                log_multiplicities.append((log_factorials.take(size) - denominator).to_axis(axis))
            for variables, arrays in zip(group.indicators, block_counts, strict=False):
                for variable, array in zip(variables, arrays, strict=True):
                    scope.bind(variable, array)
            for variable, summands in zip(group.counts, zip(*block_counts, strict=True), strict=True):
                scope.bind(variable, reduce(add, summands))
        scope.bind(self.data.log_multiplicity, reduce(add, log_multiplicities))
        return GibbsWeights(scope, self.children[0], arithmetic.create_scalar(1))


def _enumerate_compositions(total: int, part_count: int) -> Array:
    """Return the ways to write `total` as an ordered sum of `part_count` nonnegative integers, as columns."""
    slot_count, count = total + part_count - 1, math.comb(total + part_count - 1, total)
    bars = np.fromiter(chain.from_iterable(combinations(range(slot_count), part_count - 1)), dtype=int)
    return np.diff(bars.reshape(count, part_count - 1), prepend=-1, append=slot_count).T - 1


class SiteStateId(NamedTuple):
    group_name: str
    state_index: int


class SiteState(Term[SiteStateId]):
    """The value of a summation index that ranges over the sites in one state. It has no numerical value."""


class SiteGroup:
    """Vectors of length `size` with the given `priors`, whose entries at one site form a joint state."""

    def __init__(self, name: str, size: int, priors: Mapping[Copy, DiscretizedPrior]) -> None:
        self.name, self.size = name, size
        if math.prod(len(prior.components) for prior in priors.values()) > _MAX_STATES:
            raise Unsupported(f"a site has more than {_MAX_STATES} joint states")
        states = product(*(prior.components for prior in priors.values()))
        self._states: list[dict[Copy, CompiledComponent]] = [
            dict(zip(priors, atoms, strict=True)) for atoms in states
        ]
        self._counts = self._create_variables(name)
        self._indicators: dict[int, tuple[Variable, ...]] = {}

    def _create_variables(self, name: str) -> tuple[Variable, ...]:
        return tuple(Variable(VariableId(name, (index,))) for index in range(len(self._states)))

    @property
    def layout(self) -> GroupLayout:
        return GroupLayout(self.size, self._counts, tuple(self._indicators.values()))

    @property
    def log_prior_weight(self) -> Term:
        return build_sum(
            build_product([count, Function("log", build_product(atom.weight for atom in state.values()))])
            for count, state in zip(self._counts, self._states, strict=True)
        )

    def build_entry(self, copy: Copy, site: int | SiteState) -> Term:
        """Return the entry of `copy` at a named site, or at any site in a given state."""
        if isinstance(site, SiteState):
            if site.data.group_name != self.name:
                raise Unsupported(f"{copy} shares an index with a vector of another group")
            return self._states[site.data.state_index][copy].mean
        if site not in self._indicators:
            self._indicators[site] = self._create_variables(f"{self.name}.{len(self._indicators)}")
        pairs = zip(self._indicators[site], self._states, strict=True)
        return build_sum(build_product([indicator, state[copy].mean]) for indicator, state in pairs)

    def enumerate_subsets(self, subset_size: int) -> Iterator[tuple[list[SiteState], Term]]:
        """Yield each multiset of `subset_size` states, with the number of matching subsets of sites."""
        for indices in combinations_with_replacement(range(len(self._states)), subset_size):
            binomial_factors = [
                factor
                for index, multiplicity in Counter(indices).items()
                for k in range(multiplicity)
                for factor in (
                    build_sum([self._counts[index], Constant(sympy.Integer(-k))]),
                    Constant(sympy.Rational(1, k + 1)),
                )
            ]
            yield (
                [SiteState(SiteStateId(self.name, index)) for index in indices],
                build_product(binomial_factors),
            )


class OccupationPlan:
    """The state of one attempt to compile an average, at binder depth `depth`, by occupation numbers.

    `partition` lists the (size, priors) of each group of vectors.
    """

    def __init__(self, depth: int, partition: Sequence[tuple[int, Mapping[Copy, DiscretizedPrior]]]) -> None:
        self._log_multiplicity = Variable(VariableId(f"#{depth}"))
        self._groups = [SiteGroup(f"#{depth}.{index}", *part) for index, part in enumerate(partition)]
        self.group_by_copy = {
            copy: group for group, (_, priors) in zip(self._groups, partition, strict=True) for copy in priors
        }
        self.term_cache: dict[Hashable, Term] = {}

    def build_average(self, hamiltonian: Term, *observable: Term) -> OccupationAverage:
        """Return the mean of `observable`, or log Z. Raise `Unsupported` unless sites are exchangeable."""
        for term in find_descendants([hamiltonian, *observable]):
            if isinstance(term, SiteState):
                raise Unsupported("a summation index is used as a number")
        log_priors = (group.log_prior_weight for group in self._groups)
        layout = OccupationLayout(tuple(group.layout for group in self._groups), self._log_multiplicity)
        average = OccupationAverage(
            layout, build_sum([hamiltonian, self._log_multiplicity, *log_priors]), *observable
        )
        if any(variable.source in self.group_by_copy for variable in average.free):
            raise Unsupported("an inner average depends on individual entries")
        return average
