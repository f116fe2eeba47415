"""Evaluation at a point, and integration, within the closed range of a parameter."""

from collections.abc import Mapping
from typing import Any

import sympy
from sympy import Expr, Symbol

from derive.errors import InputError
from derive.exact import to_exact
from derive.expressions.averages import find_free_sources
from derive.expressions.calls import Call, Definition
from derive.expressions.extrema import ArgMax, ArgMin
from derive.expressions.node import find_instances, require_no_prior_bound
from derive.expressions.symbols import get_bounds

_JUMPS = (
    sympy.sign, sympy.Heaviside, sympy.floor, sympy.ceiling, sympy.Piecewise, sympy.KroneckerDelta, ArgMax,
    ArgMin,
)  # fmt: skip
_KINKS = (sympy.Abs, sympy.Max, sympy.Min)


def at(body: Any, point: Mapping[Symbol, Any]) -> Expr:
    """`body` with the parameters at the values in `point`; at the end of a range, its limit."""
    body = to_exact(body)
    values = {variable: to_exact(value, f"the value of {variable}") for variable, value in point.items()}
    validate_point(body, values)
    return Definition("", values, body)(*values.values())


def integral(body: Any, variable: Symbol, lower: Any = None, upper: Any = None) -> Expr:
    """The integral of `body` in the parameter `variable`, by default over its whole range."""
    _require_parameter(variable)
    require_no_prior_bound(to_exact(body), variable)
    limits = [
        default if limit is None else to_exact(limit, "a limit of integration")
        for limit, default in zip((lower, upper), get_bounds(variable), strict=True)
    ]
    for limit in limits:
        _require_in_range(variable, limit)
    return sympy.Integral(to_exact(body), (variable, *limits))


def validate_point(body: Expr, point: Mapping[Symbol, Expr], is_differentiated: bool = False) -> None:
    """Raises `InputError` if `point` is out of range, or at an end where substitution may miss the limit."""
    for variable, value in point.items():
        _require_parameter(variable)
        _require_in_range(variable, value)
        if value != variable:
            require_no_prior_bound(body, variable)
        if value.is_infinite:
            raise InputError(f"the value of {variable} must be finite; state a limit with tends_to")
        if not may_be_endpoint(variable, value):
            continue
        has_derivative = is_differentiated or any(any(call.orders) for call in find_instances(body, Call))
        for part in find_instances(body, _JUMPS + _KINKS if has_derivative else _JUMPS):
            if variable in part.free_symbols:
                raise InputError(
                    f"{part} may jump at {variable} = {value}, the end of the range of {variable}"
                )


def may_be_endpoint(variable: Symbol, value: Expr) -> bool:
    """Whether `value` is, or may be, a finite end of the range of `variable`."""
    if isinstance(value, Symbol) and get_bounds(value) == get_bounds(variable):
        return False
    return any(not end.is_infinite and (value - end).is_zero is not False for end in get_bounds(variable))


def _require_parameter(variable: object) -> None:
    if not isinstance(variable, Symbol) or variable.is_integer:
        raise InputError(f"a continuous parameter is needed here, and {variable} is none")


def _require_in_range(variable: Symbol, value: Expr) -> None:
    """SymPy has already simplified expressions by the sign of `variable`, so its range is binding."""
    if find_free_sources(value):
        raise InputError(f"{variable} is a parameter, so it cannot take the random value {value}")
    lower, upper = get_bounds(variable)
    if (value - lower).is_extended_negative or (upper - value).is_extended_negative:
        raise InputError(f"{variable} lies between {lower} and {upper}, so it cannot be {value}")
