"""Wrong versions of limits and of bounded sequences."""

from collections.abc import Iterator
from dataclasses import replace

import sympy
from sympy import Expr, Rational, S

from derive.claims import Finding
from derive.claims.limit_statements import Approach, StaysBounded, TendsTo
from derive.expressions import find_instances
from derive.priors import AnyPrior, gaussian, rademacher

LIMIT_ERROR = Rational(1, 20)  # relative
# The directions in which a wrong limit can contradict each relation.
_WRONG_DIRECTIONS = frozendict({"=": (1, -1), "<=": (-1,), ">=": (1,)})


def list_measured_limits(finding: Finding) -> list[float]:
    """The value of the claimed limit at each measurement, without the rounding errors of a zero."""
    return [round(float(measurement.right), 12) for measurement in finding.measurements]


def mutate_limit(statement: TendsTo, finding: Finding) -> Iterator[tuple[str, TendsTo]]:
    """The wrong versions of `statement`, on which `finding` is the verdict."""
    values = [Rational(measurement.left) for measurement in finding.measurements]
    if not values:
        return
    if statement.limit.is_infinite:
        yield "limit made finite", replace(statement, limit=values[0])
        return
    for description, limit in _change_limit(statement, values, any(list_measured_limits(finding))):
        if limit != statement.limit and not limit.has(S.NaN, S.ComplexInfinity):
            yield description, replace(statement, limit=limit)
    # A limit must exclude the first value. A bound must exclude an error as large as the values.
    spread = max(map(abs, values))
    constant = {"=": values[0], "<=": max(values) + spread, ">=": min(values) - spread}[statement.relation]
    yield f"subject replaced by the constant {float(constant):.4g}", replace(statement, expr=constant)


def _change_limit(statement: TendsTo, values: list[Rational], has_scale: bool) -> Iterator[tuple[str, Expr]]:
    limit = statement.limit
    # A limit of 0 has no scale of its own.
    error = LIMIT_ERROR * abs(limit) if has_scale else max(map(abs, values)) / 2 or LIMIT_ERROR
    amount = f"{LIMIT_ERROR * 100}%" if has_scale else f"{float(error):.2g}"
    for direction in _WRONG_DIRECTIONS[statement.relation]:
        yield f"limit {'raised' if direction > 0 else 'lowered'} by {amount}", limit + direction * error
    if statement.relation != "=":  # another prior or parameter may only loosen a bound
        return
    cases = [dict(case) for case in statement.approach.cases]
    for prior in sorted(find_instances(limit, AnyPrior), key=str):
        other = gaussian if cases[0].get(prior) == rademacher else rademacher
        yield f"{prior} swapped for {other} in the limit", limit.xreplace({prior: other})
    for symbol in sorted(limit.free_symbols, key=str):
        if not symbol.is_integer and not any(symbol in prior.free_symbols for prior in limit.atoms(AnyPrior)):
            can_drop = symbol.is_positive and not hasattr(symbol, "details") and cases[0].get(symbol) != 1
            change, value = ("dropped from", S.One) if can_drop else ("halved in", symbol / 2)
            yield f"{symbol} {change} the limit", limit.subs(symbol, value)


def mutate_boundedness(statement: StaysBounded) -> Iterator[tuple[str, StaysBounded]]:
    """The rate of `statement` is tightened by two powers, since a true rate is often not sharp."""
    factor = _get_inverse_distance(statement.approach) ** 2
    yield f"multiplied by {sympy.sstr(factor)}", replace(statement, expr=statement.expr * factor)


def _get_inverse_distance(approach: Approach) -> Expr:
    return approach.variable if approach.to.is_infinite else 1 / (approach.variable - approach.to)
