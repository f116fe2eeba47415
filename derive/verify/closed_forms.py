"""Searches an inequality at any size, where the calculus removes every sum over sites from it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import sympy
from sympy import Expr, S, Symbol

from derive.calculus import Comparison
from derive.errors import Unsupported
from derive.expressions import Entry, Model, Observation, Overlap, ParameterEntry, SiteSum, find_instances
from derive.expressions.computed import Computed
from derive.numeric.instances import GENERIC_ATOMS, Instance
from derive.priors import Prior
from derive.verify import tuning
from derive.verify.comparator import NumericComparator
from derive.verify.differences import Sides
from derive.verify.expression_analysis import find_critical_values
from derive.verify.instance_selection import PRIOR_CATALOGUE, Batch, generate_batches, list_size_groups
from derive.verify.instance_space import InstanceSpace, Sizes


class ClosedForm(NamedTuple):
    """`sides` equal `stated` at every size, and their cost does not depend on the size."""

    stated: Sides
    sides: Sides
    is_residual: bool  # whether they are left minus right and 0


def find_closed_form(space: InstanceSpace, stated: Sides, comparison: Comparison | None) -> ClosedForm | None:
    """The closed form of the left and right sides `stated`; failing that, of their difference."""
    if not space.sizes or space.indices or any(prior.is_correlated for prior in space.priors):
        return None
    if all(map(_has_constant_cost, stated)):
        return ClosedForm(stated, stated, False)
    if comparison is None or comparison.max_site_count:
        return None
    with suppress(Unsupported):
        if len(comparison.difference.terms) <= tuning.MAX_CLOSED_FORM_TERMS and _has_constant_cost(
            residual := comparison.get_residual()
        ):
            left, right = (side.to_expression() for side in comparison.sides)
            if _has_constant_cost(left) and _has_constant_cost(right):
                return ClosedForm(stated, (left, right), False)
            return ClosedForm((stated[0] - stated[1], S.Zero), (residual, S.Zero), True)
    return None


def _has_constant_cost(expression: Expr) -> bool:
    signals = (signal for model in find_instances(expression, Model) for signal in model.signals)
    has_vector_model = any(signal.size is not None and signal.size.free_symbols for signal in signals)
    entries = find_instances(expression, Entry | ParameterEntry)
    has_symbolic_site = any(not site.is_Integer for entry in entries for site in entry.sites)
    laws = find_instances(expression, Prior | Observation)
    has_varying_law = any(symbol.is_integer for law in laws for symbol in law.free_symbols)
    has_sum = find_instances(expression, SiteSum | Overlap | Computed)
    return not (has_vector_model or has_symbolic_site or has_varying_law or has_sum)


def freeze_vector_lengths(expression: Expr, space: InstanceSpace) -> Expr:
    """`expression` with its vectors at the base sizes, which does not change the law of a numbered entry."""
    sizes = {n: S(size) for n, size in space.base_sizes.items()}
    return expression.xreplace({entry: entry.xreplace(sizes) for entry in find_instances(expression, Entry)})


def generate_closed_form_batches(comparator: NumericComparator, sides: Sides) -> Iterator[Batch]:
    """Batches at every small size, next to each critical size, and up to 1e100; alone and together."""
    space = comparator.space
    candidates = [
        space.base_sizes | dict.fromkeys(group, size)
        for group in list_size_groups(space)
        for size in _list_sizes(space, group)
    ]
    for seed, sizes in enumerate(sorted(filter(space.is_allowed, candidates), key=lambda s: sum(s.values()))):
        atoms = PRIOR_CATALOGUE[seed // 2 % len(PRIOR_CATALOGUE)] if seed % 2 else GENERIC_ATOMS
        budget, draw_count = tuning.EXTRA_SIZE_BUDGET / 10, tuning.DRAWS_PER_EXTRA_SIZE
        yield from generate_batches(comparator, sides, sizes, atoms, seed % 4, budget, draw_count)


def _list_sizes(space: InstanceSpace, group: list[Symbol]) -> list[int]:
    roots = (root for n in group for root in find_critical_values([*space.expressions, *space.given], n))
    sizes = {
        *tuning.CLOSED_FORM_SIZES,
        *(int(sympy.floor(root)) + k for root in roots for k in (-1, 0, 1, 2)),
    }
    sizes |= {size + 1 for size in tuning.CLOSED_FORM_SIZES[-12:-6]}  # both parities
    # The evaluator expands a sum, and computes a power or a factorial of integers exactly.
    growing = [power.exp for power in find_instances(space.root, sympy.Pow)]
    growing += find_instances(space.root, sympy.factorial | sympy.factorial2 | sympy.binomial | sympy.gamma)
    max_size = max(tuning.CLOSED_FORM_SIZES)
    if any(part.has(*group) for part in growing):
        max_size = tuning.MAX_EXPONENT_SIZE
    if any(part.has(*group) for part in find_instances(space.root, sympy.Sum | sympy.Product)):
        max_size = tuning.MAX_SUM_LIMIT_SIZE
    return sorted(size for size in sizes if 1 <= size <= max_size)


def reduce_violating_sizes(
    comparator: NumericComparator, sides: Sides, instance: Instance, min_sizes: Sizes
) -> Instance:
    """Bisect for smaller sizes at which the first side is still below the second, all else being equal."""
    space, violating = comparator.space, instance
    sizes = dict(instance.sizes)
    lower, upper = 0, max(sizes.values(), default=0)
    while upper - lower > max(1, upper // 1000):
        middle = (lower + upper) // 2
        smaller = {n: max(min(size, middle), min_sizes.get(n, 1)) for n, size in sizes.items()}
        candidate = replace(instance, sizes=tuple(smaller.items()))
        differences = []
        if space.is_allowed(smaller) and space.is_inside(candidate):
            digits = tuning.WITNESS_DIGITS
            differences = comparator.measure_differences(
                sides, [candidate], digits, digits, tuning.TIE_BUDGET
            )
        if differences and differences[0].slack < 0:
            upper, violating = middle, candidate
        else:
            lower = middle
    return violating
