"""An expression at concrete sizes, as a directed acyclic graph of interned terms."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property, reduce
from itertools import groupby
from operator import add, mul
from typing import Any, ClassVar, Literal, NamedTuple, Self
from weakref import WeakValueDictionary

import numpy as np
import sympy

from derive.expressions import ParameterArray, Source
from derive.numeric.pass_scope import Scope
from derive.numeric.resolution import check_denominator, check_function_argument
from derive.numeric.tracked_array import TrackedArray

type AxisLength = Callable[[int], int]  # of the quadrature order
# The axis lengths of each nest of integrals, with the variables on which the nest depends.
type LoopNests = dict[tuple[AxisLength, ...], frozenset[Variable]]

_COMPARISONS: dict[str, np.ufunc] = {">": np.greater, ">=": np.greater_equal, "==": np.equal}


class Term[Data = Any]:
    """A node with `children` terms and a hashable record `data`. Equal terms are one object."""

    _interned: ClassVar[WeakValueDictionary[Hashable, Any]] = WeakValueDictionary()
    children: tuple[Term, ...]
    data: Data
    free: frozenset[Variable]
    parent_count = 0  # an upper bound: it includes parents that no longer exist

    def __new__(cls, data: Data, *children: Term) -> Self:
        key = (cls, data, *map(id, children))
        if (term := cls._interned.get(key)) is None:
            term = super().__new__(cls)
            term.data, term.children = data, children
            term.free = term.find_free_variables()
            for child in children:
                child.parent_count += 1
            cls._interned[key] = term
        return term

    def find_free_variables(self) -> frozenset[Variable]:
        free = frozenset().union(*(child.free for child in self.children))
        # Most terms have the variables of one child: share that set, to save memory.
        return next((child.free for child in self.children if len(child.free) == len(free)), free)

    def evaluate(self, scope: Scope) -> TrackedArray:
        raise NotImplementedError

    @cached_property
    def loop_nests(self) -> LoopNests:
        return merge_loop_nests(child.loop_nests for child in self.children)

    @cached_property
    def is_pure(self) -> bool:
        """Whether the term contains no kink, extremum or Gaussian tail, which a pass must always visit."""
        return all(child.is_pure for child in self.children)

    def rename_variables(self, mapping: Mapping[Variable, Variable]) -> Term | None:
        """Replace free variables by `mapping`. Return None if one of them occurs under a binder."""
        if self.free.isdisjoint(mapping):
            return self
        children = [child.rename_variables(mapping) for child in self.children]
        return None if None in children else type(self)(self.data, *children)  # type: ignore[arg-type]


def merge_loop_nests(parts: Iterable[LoopNests]) -> LoopNests:
    merged: LoopNests = {}
    for part in parts:
        for lengths, variables in part.items():
            merged[lengths] = merged[lengths] | variables if lengths in merged else variables
    return merged


class VariableId(NamedTuple):
    """A parameter, the entry `sites` of a random family or an array, or the name of a bound variable."""

    source: sympy.Symbol | Source | ParameterArray | str
    sites: tuple[int, ...] = ()


class Variable(Term[VariableId]):
    def find_free_variables(self) -> frozenset[Variable]:
        return frozenset([self])

    def rename_variables(self, mapping: Mapping[Variable, Variable]) -> Term:
        return mapping.get(self, self)

    @property
    def source(self) -> Any:
        return self.data.source

    @cached_property
    def name(self) -> str:
        source, sites = self.data
        return f"{source}[{','.join(map(str, sites))}]" if sites else str(source)


def sort_variables(variables: Iterable[Variable]) -> tuple[Variable, ...]:
    return tuple(sorted(variables, key=lambda variable: variable.name))


class Constant(Term[sympy.Expr]):
    def evaluate(self, scope: Scope) -> TrackedArray:
        return scope.arithmetic.create_scalar(self.data)


class Sum(Term[None]):
    def evaluate(self, scope: Scope) -> TrackedArray:
        return add_arrays(map(scope.evaluate, self.children))


def add_arrays(arrays: Iterable[TrackedArray]) -> TrackedArray:
    """Add equal shapes first and then one axis at a time, so that few additions are of full size."""
    by_shape: dict[tuple[int, ...], TrackedArray] = {}
    for array in arrays:
        shape = array.float64.shape
        by_shape[shape] = by_shape[shape] + array if shape in by_shape else array
    if len(by_shape) < 4:  # the usual case, in which grouping costs more than it saves
        return reduce(add, sorted(by_shape.values(), key=lambda array: array.size))
    groups = groupby(sorted(by_shape, key=lambda shape: (_classify_shape(shape), shape)), _classify_shape)
    return reduce(add, (reduce(add, [by_shape[shape] for shape in shapes]) for _, shapes in groups))


def _classify_shape(shape: tuple[int, ...]) -> tuple[bool, int]:
    """Return whether `shape` spans the noise axis, which is the longest, and its number of axes."""
    return shape[-1:] > (1,), len(shape)


def flatten_sum(term: Term) -> list[Term]:
    if not isinstance(term, Sum):
        return [term]
    return [summand for child in term.children for summand in flatten_sum(child)]


class Product(Term[None]):
    def evaluate(self, scope: Scope) -> TrackedArray:
        return reduce(mul, sorted(map(scope.evaluate, self.children), key=lambda array: array.size))


class Power(Term[Fraction]):
    """The child to the power `data`."""

    def evaluate(self, scope: Scope) -> TrackedArray:
        base = scope.evaluate(self.children[0])
        if scope.node_axes and self.data.numerator < 0:
            check_denominator(base.float64, self.data, scope.node_axes, scope.diagnostics)
        return scope.arithmetic.apply_power(base, self.data)


class Function(Term[str]):
    """The SymPy function called `data`, of the child."""

    def evaluate(self, scope: Scope) -> TrackedArray:
        argument = scope.evaluate(self.children[0])
        if scope.node_axes:
            check_function_argument(argument.float64, self.data, scope.node_axes, scope.diagnostics)
        return scope.arithmetic.apply_function(self.data, argument)


class Choice(Term[Literal[">", ">=", "=="]]):
    """The second child where the first stands in the relation `data` to 0, and the third elsewhere."""

    def evaluate(self, scope: Scope) -> TrackedArray:
        test, if_true, if_false = map(scope.evaluate, self.children)
        selected = if_true.where(np.asarray(_COMPARISONS[self.data](test.value, 0), dtype=bool), if_false)
        return test.where(np.asarray(test.value != test.value, dtype=bool), selected)


ZERO, ONE, MINUS_ONE = map(Constant, (sympy.S.Zero, sympy.S.One, sympy.S.NegativeOne))


def build_sum(terms: Iterable[Term]) -> Term:
    summands = [term for term in terms if term is not ZERO]
    return Sum(None, *summands) if len(summands) > 1 else summands[0] if summands else ZERO


def build_product(terms: Iterable[Term]) -> Term:
    factors = [term for term in terms if term is not ONE]
    if ZERO in factors:
        return ZERO
    return Product(None, *factors) if len(factors) > 1 else factors[0] if factors else ONE


def build_difference(minuend: Term, subtrahend: Term) -> Term:
    return build_sum([minuend, build_product([MINUS_ONE, subtrahend])])


def build_power(base: Term, exponent: Fraction | int) -> Term:
    return ONE if exponent == 0 else base if exponent == 1 else Power(Fraction(exponent), base)


def match_min_max(term: Term) -> int:
    """Return 1 if `term` is the maximum of its two branches, -1 if it is their minimum, and 0 otherwise."""
    if not isinstance(term, Choice) or term.data == "==":
        return 0
    test, if_true, if_false = term.children
    return (
        1 if test is build_difference(if_true, if_false) else -(test is build_difference(if_false, if_true))
    )


def find_descendants(terms: Sequence[Term], stop_at: type | tuple[()] = ()) -> set[Term]:
    """Return `terms` and all terms below them, without descending into instances of `stop_at`."""
    visited, pending = set(terms), list(terms)
    while pending:
        if not isinstance(term := pending.pop(), stop_at):
            unvisited = set(term.children) - visited
            visited |= unvisited
            pending += unvisited
    return visited
