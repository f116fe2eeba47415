"""Instances that random draws miss: near roots, poles and kinks, near range ends, and far in the tails."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from gmpy2 import mpq
from sympy import Expr, Symbol

from derive.errors import Unsupported
from derive.expressions import (
    Bracket,
    Call,
    Entry,
    Expect,
    LogZ,
    Node,
    Overlap,
    ParameterEntry,
    SiteSum,
    find_instances,
)
from derive.numeric.float_functions import convert_to_rational
from derive.numeric.instances import Instance
from derive.verify import tuning
from derive.verify.comparator import NumericComparator
from derive.verify.differences import Sides
from derive.verify.expression_analysis import find_critical_values
from derive.verify.instance_selection import Batch, select_affordable
from derive.verify.instance_space import InstanceSpace
from derive.verify.parameter_ranges import Number, convert_to_sympy, get_range

# The cost model holds for these nodes at any parameters. Extrema, flows and routines may not terminate.
_PREDICTABLE_NODES = (Bracket, Call, Entry, Expect, LogZ, Overlap, ParameterEntry, SiteSum)


def generate_special_batches(comparator: NumericComparator, sides: Sides) -> Iterator[Batch]:
    """The typical instance, with one parameter at a time moved to each of its special values.

    Moderate values come first, since they give a more readable witness.
    """
    space = comparator.space
    with suppress(Unsupported):
        typical = space.get_typical_instance(space.base_sizes)
        is_predictable = all(
            isinstance(node, _PREDICTABLE_NODES) for node in find_instances(space.root, Node)
        )
        # A difference quotient in float64 has no digits near a pole or at a huge argument.
        allows_extremes = is_predictable and not comparator.compile_base_program(sides).derivative_order
        for is_extreme in (False, True) if allows_extremes else (False,):
            instances = [
                replace(typical, parameters=tuple((typical.values | {symbol: value}).items()))
                for symbol in space.parameters
                if not symbol.is_Dummy
                for value in _list_special_values(space, typical, symbol, is_extreme)
            ]
            inside = list(filter(space.is_inside, instances))
            if batch := select_affordable(comparator, sides, inside, tuning.SPECIAL_VALUE_BUDGET / 2):
                yield batch


def get_exact_values(instance: Instance) -> dict[Symbol, Expr]:
    """The sizes, free indices and parameters of `instance`, as SymPy numbers."""
    return convert_to_sympy(dict(instance.sizes) | instance.values)


def list_critical_values(space: InstanceSpace, instance: Instance, symbol: Symbol) -> list[Expr]:
    """The critical values of `symbol`, where the other symbols have their values in `instance`."""
    others = {other: value for other, value in get_exact_values(instance).items() if other != symbol}
    expressions = [expression.xreplace(space.numbered_entries) for expression in space.expressions]
    return sorted(find_critical_values([*expressions, *space.given], symbol, others), key=float)


def _list_special_values(
    space: InstanceSpace, instance: Instance, symbol: Symbol, is_extreme: bool
) -> list[Number]:
    interval = get_range(symbol, dict(instance.sizes) | instance.values)
    roots = list(map(convert_to_rational, list_critical_values(space, instance, symbol)))
    if is_extreme:
        ends = [end for end in interval if abs(end) != math.inf]
        width = min(ends[1] - ends[0], 1) if len(ends) == 2 else 1
        values = [
            center + sign * (abs(center) or width) / mpq(10) ** exponent
            for exponent in tuning.SPECIAL_VALUE_OFFSETS
            for center in (*roots, *ends, 0, 1)
            for sign in (1, -1)
        ]
        values += [
            sign * mpq(10) ** (k * e) for e in tuning.TAIL_EXPONENTS for k in (1, -1) for sign in (1, -1)
        ]
    else:
        values = [
            root * factor for root in roots for factor in (mpq(1, 2), 2, mpq(9999, 10000), mpq(10001, 10000))
        ]
    return [value for value in dict.fromkeys(values) if interval.has_value(value)]
