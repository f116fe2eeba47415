"""Statements about the limit as a size grows, or as a parameter tends to a point."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from sympy import Basic, Expr, S, Symbol

from derive.claims.statements import Statement
from derive.errors import InputError
from derive.exact import to_exact
from derive.expressions import Index, get_bounds
from derive.priors import AnyPrior, Prior

Case = tuple[tuple[Basic, Basic], ...]
Cases = Mapping[Any, Any] | Iterable[Mapping[Any, Any]]
MIN_POINTS = 3
MIN_SAMPLES, MAX_SAMPLES = 16, 10**6
_OPERATORS = frozendict({"=": "lim", "<=": "limsup", ">=": "liminf"})


@dataclass(frozen=True)
class Approach:
    """`variable` tends to `to`. The fields from `along` on only select the instances that are evaluated."""

    variable: Symbol
    to: Expr
    from_below: bool
    along: tuple[Expr, ...]
    cases: tuple[Case, ...]
    samples: int | None
    rate: Expr | None

    def display(self) -> tuple[Expr | str, ...]:
        side = [] if self.to.is_infinite else ["from below" if self.from_below else "from above"]
        return "as", self.variable, "tends to", self.to, *side


@dataclass(frozen=True)
class TendsTo(Statement):
    """`limit` is the limit of `expr`; with "<=" it bounds its limsup, and with ">=" its liminf."""

    expr: Expr
    relation: str
    limit: Expr
    approach: Approach

    def display(self) -> tuple[Expr | str, ...]:
        return _OPERATORS[self.relation], self.expr, self.relation, self.limit, *self.approach.display()

    def map_expressions(self, transform: Callable[[Expr], Expr]) -> TendsTo:
        return replace(self, expr=transform(self.expr), limit=transform(self.limit))


@dataclass(frozen=True)
class StaysBounded(Statement):
    """|expr| is at most some constant."""

    expr: Expr
    approach: Approach

    def display(self) -> tuple[Expr | str, ...]:
        return self.expr, "stays bounded", *self.approach.display()

    def map_expressions(self, transform: Callable[[Expr], Expr]) -> StaysBounded:
        return replace(self, expr=transform(self.expr))


def tends_to(
    expr: Any, limit: Any, variable: Symbol, to: Any = S.Infinity, *, relation: str = "=", **options: Any
) -> TendsTo:
    """`expr` tends to `limit`, finite or not, as `variable` tends to `to`.

    `options` are those of `build_approach`.
    """
    if relation not in _OPERATORS:
        raise InputError(f"the relation of a limit is one of {', '.join(_OPERATORS)}, not {relation!r}")
    limit_approach, limit = build_approach(variable, to, **options), to_exact(limit, "a limit")
    if any(variable in limit.xreplace(dict(case)).free_symbols for case in limit_approach.cases):
        raise InputError(f"a limit in {variable} cannot depend on {variable}: let the difference tend to 0")
    return TendsTo(to_exact(expr), relation, limit, limit_approach)


def stays_bounded(expr: Any, variable: Symbol, to: Any = S.Infinity, **options: Any) -> StaysBounded:
    """Some constant bounds |expr| as `variable` tends to `to`. `options` are as in `build_approach`."""
    return StaysBounded(to_exact(expr), build_approach(variable, to, **options))


def build_approach(
    variable: Symbol,
    to: Any = S.Infinity,
    *,
    from_below: bool = False,
    along: Iterable[Any] = (),
    at: Cases = (),
    samples: int | None = None,
    rate: Any = None,
) -> Approach:
    """How a limit is taken, and tested.

    `along` lists values of the variable, in the order of approach. `at` gives values to priors,
    parameters and other sizes: one mapping, or one for each case. `samples` is the number of draws of the
    disorder, or 0 for quadrature. `rate` is the power of 1/n, or of the distance to `to`, in the leading
    correction.
    """
    if not isinstance(variable, Symbol) or isinstance(variable, Index):
        raise InputError(f"a limit is taken in a size or a parameter, and {variable} is neither")
    to, points = (
        to_exact(to, "the end of a limit"),
        tuple(to_exact(point, "a point of `along`") for point in along),
    )
    if variable.is_integer and to is not S.Infinity:
        raise InputError(f"the size {variable} can only tend to infinity")
    if variable.is_integer and not all(point.is_Integer and point > 0 for point in points):
        raise InputError(f"the size {variable} takes positive whole numbers, not {list(points)}")
    if 0 < len(points) < MIN_POINTS:
        raise InputError(f"a trend needs at least {MIN_POINTS} points, not {len(points)}")
    if samples is not None and samples != 0 and not MIN_SAMPLES <= samples <= MAX_SAMPLES:
        raise InputError(f"samples must be 0, or from {MIN_SAMPLES} to {MAX_SAMPLES}, not {samples}")
    if rate is not None and not to_exact(rate, "a rate").is_positive:
        raise InputError(f"a rate must be positive, not {rate}")
    cases = tuple(_build_case(case, variable) for case in ([at] if isinstance(at, Mapping) else at)) or ((),)
    from_below = from_below or to == get_bounds(variable)[1]
    return Approach(
        variable, to, from_below, points, cases, samples, None if rate is None else to_exact(rate)
    )


def _build_case(values: Mapping[Any, Any], variable: Symbol) -> Case:
    for name in values:
        if not isinstance(name, Symbol | Prior) or name == variable:
            raise InputError(
                f"`at` gives values to priors and to symbols other than {variable}, not to {name}"
            )
    case = {name: to_exact(value, f"the value of {name}") for name, value in values.items()}
    for name, value in case.items():
        if not _is_admissible(value, name, case):
            raise InputError(f"`at` gives {name} the value {value}, which its declaration excludes")
    return tuple(case.items())


def _is_admissible(value: Any, name: Symbol | Prior, case: Mapping[Basic, Basic]) -> bool:
    """False only if `value` provably violates the declaration of `name`."""
    if isinstance(name, Prior) != isinstance(value, Prior):
        return False
    if isinstance(name, Prior):
        fixed = {k: name.moment(k) for k in (1, 2, 3) if isinstance(name, AnyPrior)}
        pairs = ((moment, value.moment(k)) for k, moment in fixed.items() if moment is not None)
        return not any(
            actual is not None and (actual - moment).xreplace(case).is_nonzero for moment, actual in pairs
        )
    lower, upper = (end.xreplace(case) for end in get_bounds(name))
    return not ((value - lower).is_extended_negative or (upper - value).is_extended_negative)
