"""Domain conditions as they leave the scope of an index, a substitution, an integral or an extremum."""

from collections.abc import Collection, Iterable, Mapping

import sympy
from sympy import Add, Basic, Expr, Symbol, Tuple

from derive.claims import DomainCondition
from derive.expressions import Bounded, Index, Node, build_range, get_bounds
from derive.expressions.substitution import may_be_endpoint
from derive.expressions.symbols import create_fresh_symbol
from derive.parser.operators import is_satisfied


def rename_indices(
    conditions: Iterable[DomainCondition], sites: Mapping[Symbol, Expr], reserved_names: Collection[str]
) -> list[DomainCondition]:
    """`conditions` with `sites` substituted, and other indices renamed where they would be captured."""
    names = {*reserved_names, *(site.name for site in sites.values() if isinstance(site, Symbol))}
    if not names and not sites:
        return list(conditions)
    renamed = []
    for condition in conditions:
        symbols, replacements = _get_symbols(condition), dict(sites)
        taken = symbols | set(map(Symbol, names))
        for index in sorted(symbols - sites.keys(), key=str):
            if isinstance(index, Index) and index.name in names:
                replacements[index] = create_fresh_symbol(index, taken)
                taken.add(replacements[index])
        renamed.append(condition.substitute(replacements))
    return renamed


def restrict_to_ranges(conditions: Iterable[DomainCondition], over: object) -> list[DomainCondition]:
    """`conditions`, required only at the indices of the range `over`."""
    order = build_range(over).relations
    return [condition._replace(given=condition.given + order) for condition in conditions]


def bind_point(conditions: Iterable[DomainCondition], point: Mapping[Symbol, Expr]) -> list[DomainCondition]:
    """The conditions for evaluation at `point`, which must lie in the closed ranges of its parameters.

    At the end of a range the value is a limit, so a condition that fails there is required inside the range.
    """
    bound = [
        DomainCondition(distance, "nonnegative")
        for variable, value in point.items()
        if not (isinstance(value, Symbol) and get_bounds(value) == get_bounds(variable))
        for distance in (value - get_bounds(variable)[0], get_bounds(variable)[1] - value)
        if not distance.is_infinite
    ]
    endpoints = [variable for variable, value in point.items() if may_be_endpoint(variable, value)]
    for condition in conditions:
        if endpoints and not _is_satisfied_at(condition, point):
            taken = _get_symbols(condition) | Tuple(*point, *point.values()).free_symbols
            bound.append(
                condition.substitute({**point, **{v: create_fresh_symbol(v, taken) for v in endpoints}})
            )
        elif not endpoints:
            bound.append(condition.substitute(point))
    return [condition for condition in bound if not is_satisfied(condition)]


def bind_interval(
    conditions: Iterable[DomainCondition], variable: Symbol, first: Expr, second: Expr
) -> list[DomainCondition]:
    """The conditions for `variable` between the limits `first` and `second`, given in either order."""
    lower, upper = (second, first) if (second - first).is_extended_negative else (first, second)
    finite_limits = [limit for limit in (lower, upper) if not limit.is_infinite]
    bound = [condition for limit in finite_limits for condition in bind_point((), {variable: limit})]
    for condition in conditions:
        inner = create_fresh_symbol(
            variable, _get_symbols(condition) | Tuple(variable, lower, upper).free_symbols
        )
        interval: tuple[Basic, ...] = ()
        if lower.is_number and upper.is_number and lower != upper:
            inner = Bounded(inner.name, lower, upper)
        elif (upper - lower).is_extended_positive:
            pairs = (pair for pair in ((lower, inner), (inner, upper)) if not Add(*pair).is_infinite)
            interval = tuple(sympy.Lt(*pair, evaluate=False) for pair in pairs)
        condition = condition.substitute({variable: inner})
        bound.append(condition._replace(given=condition.given + interval))
    return [condition for condition in bound if not is_satisfied(condition)]


def _is_satisfied_at(condition: DomainCondition, point: Mapping[Symbol, Expr]) -> bool:
    """Whether `condition`, on parameters alone, evidently holds at `point` itself."""
    return not condition.expression.has(Node) and is_satisfied(condition.substitute(point))


def _get_symbols(condition: DomainCondition) -> set[Symbol]:
    return set(Tuple(condition.expression, *condition.given).free_symbols)
