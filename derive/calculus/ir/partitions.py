"""Möbius inversion over the set partitions of sites into blocks of equal ones."""

from collections.abc import Callable, Iterator, Sequence
from math import factorial, prod

from sympy.utilities.iterables import multiset_partitions

from derive.calculus.ir.polynomial import Poly
from derive.calculus.ir.scalars import make_rational
from derive.calculus.ir.vertices import DELTA, Factor, FreeVertex
from derive.errors import Unsupported

MAX_SITES = 8  # the work grows as the square of a Bell number
type Partition = list[list[FreeVertex]]
type SiteTuple = tuple[FreeVertex, ...]
type TuplePartition = list[list[SiteTuple]]


def iterate_partitions[T](items: Sequence[T]) -> Iterator[list[list[T]]]:
    if len(items) > MAX_SITES:
        raise Unsupported(f"the partitions of {len(items)} indices exceed the limit {MAX_SITES = }")
    for blocks in multiset_partitions(len(items)) if items else [[]]:
        yield [[items[k] for k in block] for block in blocks]


def make_distinct_indicator(sites: Sequence[FreeVertex]) -> Poly:
    """Return the indicator that the free `sites` are distinct, as a sum of products of deltas."""
    return _make_distinct_indicator([(site,) for site in sites])


def sum_over_partitions(sites: Sequence[FreeVertex], value: Callable[[Partition], Poly]) -> Poly:
    """Return the function of `sites` that is `value(blocks)` where exactly each block's sites coincide."""
    return sum_over_tuple_partitions(
        [(site,) for site in sites], lambda blocks: value([[site for (site,) in block] for block in blocks])
    )


def sum_over_tuple_partitions(tuples: Sequence[SiteTuple], value: Callable[[TuplePartition], Poly]) -> Poly:
    """As `sum_over_partitions`, for `tuples` of one length, which coincide if all their vertices do."""
    result = Poly()
    for blocks in iterate_partitions(tuples):
        if equal := Poly.product(_make_deltas(blocks)):
            result.add(equal * _make_distinct_indicator([block[0] for block in blocks]) * value(blocks))
    return result


def _make_distinct_indicator(tuples: Sequence[SiteTuple]) -> Poly:
    result = Poly()
    for blocks in iterate_partitions(tuples):
        weight = prod((-1) ** (len(block) - 1) * factorial(len(block) - 1) for block in blocks)
        result.add_raw((), _make_deltas(blocks), make_rational(weight))
    return result


def _make_deltas(blocks: TuplePartition) -> list[Factor]:
    return [
        Factor(DELTA, pair, 1)
        for first, *others in blocks
        for other in others
        for pair in zip(first, other, strict=True)
    ]
