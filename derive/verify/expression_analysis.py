"""What the form of an expression says about its cost and its special points, before it is compiled."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import sympy
from sympy import Add, Expr, Symbol
from sympy.core.function import AppliedUndef

from derive.expressions import Call, Node, Overlap, SiteSum, find_instances, walk_expression
from derive.numeric.float_functions import compile_float_function
from derive.priors import IID, AnyPrior, FiniteRows, OneHot, Prior
from derive.verify import tuning
from derive.verify.instance_space import Atoms, InstanceSpace, Sizes

_MAX_ROW_COUNT = 1e6  # its power MAX_ENUMERATED_SIZE is within the range of float64


def count_states(space: InstanceSpace, sizes: Sizes, atoms: Atoms) -> float:
    """The states of the largest signal: a lower bound on the work of enumerating it."""
    if space.root.has(Node) and max(sizes.values(), default=1) > tuning.MAX_ENUMERATED_SIZE:
        return math.inf
    state_count = 1.0
    for signal in space.signals:
        row_count = _count_atoms(signal.assumed, sizes, len(atoms[0]))
        state_count = max(state_count, min(row_count, _MAX_ROW_COUNT) ** sizes.get(signal.size, 1))
    return state_count


def _count_atoms(prior: Prior, sizes: Sizes, example_count: int) -> float:
    """The atoms of one entry or row. An unspecified prior has `example_count`, and a continuous one 2."""
    if isinstance(prior, AnyPrior):
        return float(example_count)
    if isinstance(prior, FiniteRows):
        return float(len(prior.atoms_with_weights))
    if isinstance(prior, IID | OneHot):
        dimension = float(compile_float_function(prior.dimension)(sizes))
        return (
            _count_atoms(prior.entry, sizes, example_count) ** dimension
            if isinstance(prior, IID)
            else dimension
        )
    return float(len(prior.support or (0, 1)))


def count_summands(sides: Sequence[Expr], sizes: Sizes) -> int:
    """The terms of `sides` with every sum over sites written out."""
    largest = max(sizes.values(), default=1)
    return int(sum(largest ** count_indices(term) for side in sides for term in Add.make_args(side)))


def count_compiled_summands(space: InstanceSpace, sizes: Sizes) -> int:
    """The terms of the most deeply nested sum over sites, Hamiltonians included. Powers are not expanded."""

    def count_nested_indices(node: SiteSum) -> int:
        return len(node.indices) + max(
            map(count_nested_indices, find_instances(node.body, SiteSum)), default=0
        )

    depth = max(map(count_nested_indices, find_instances(space.root, SiteSum)), default=1)
    return int(max(sizes.values(), default=1) ** depth)


@lru_cache(maxsize=1 << 14)
def count_indices(expression: Expr) -> int:
    """The most sites that one term of `expression` involves. A derivative adds those of one more sum."""
    if isinstance(expression, Overlap):
        return 1
    if isinstance(expression, Call):
        counts = [len(part.indices) for part in walk_expression(expression) if isinstance(part, SiteSum)]
        return count_indices(expression.definition.body) + sum(expression.orders) * max(counts, default=0)
    counts = [count_indices(argument) for argument in expression.args if argument.has(Node)]
    if expression.is_Pow and expression.exp.is_Integer:
        return abs(int(expression.exp)) * sum(counts)
    own_count = len(expression.indices) if isinstance(expression, SiteSum) else 0
    return own_count + (sum(counts) if expression.is_Mul else max(counts, default=0))


def find_critical_values(
    expressions: Iterable[Expr], symbol: Symbol, other_values: Mapping[Symbol, Expr] = frozendict()
) -> set[Expr]:
    """The real values of `symbol` at which a rational part of `expressions` vanishes or changes its case.

    Parts that hold a symbol outside `other_values` are skipped.
    """
    parts = (part for expression in expressions for part in _list_switching_parts(expression))
    symbols = {symbol, *other_values}
    relevant = (part for part in parts if symbol in part.free_symbols and part.free_symbols <= symbols)
    return {root for part in relevant for root in _find_real_roots(part.xreplace(dict(other_values)), symbol)}


def find_last_critical_size(expressions: Iterable[Expr], size: Symbol) -> int:
    """The largest critical value of `size`, rounded down; at least 0."""
    return int(sympy.floor(max([0, *find_critical_values(expressions, size)])))


@lru_cache(maxsize=1 << 10)
def _list_switching_parts(expression: Expr) -> frozenset[Expr]:
    """The deterministic sums in `expression`, and the differences whose sign selects a case."""
    parts = [part for part in walk_expression(expression) if isinstance(part, sympy.Basic)]
    found = [part.lhs - part.rhs for part in parts if isinstance(part, sympy.Rel)]
    found += [a - b for p in parts if isinstance(p, sympy.Max | sympy.Min) for a in p.args for b in p.args]
    found += [part for part in parts if part.is_Add]
    return frozenset(part for part in found if not part.has(Node, AppliedUndef, sympy.Integral))


@lru_cache(maxsize=1 << 12)
def _find_real_roots(expression: Expr, symbol: Symbol) -> tuple[Expr, ...]:
    exponents = (abs(power.exp) for power in expression.atoms(sympy.Pow) if power.exp.is_Integer)
    if not expression.is_rational_function(symbol) or max(exponents, default=1) > tuning.MAX_ROOT_DEGREE:
        return ()
    numerator = sympy.together(expression).as_numer_denom()[0].as_poly(symbol)
    if numerator is None or numerator.degree() < 1:
        return ()
    if numerator.degree() == 1:
        root = -numerator.nth(0) / numerator.nth(1)
        return (root,) if root.is_real else ()
    return tuple(numerator.real_roots()) if numerator.domain.is_ZZ or numerator.domain.is_QQ else ()
