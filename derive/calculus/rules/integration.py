"""A residual with an integral up to a parameter is zero if it solves a linear equation from a zero value."""

from collections.abc import Iterator

from sympy import Expr, Symbol

from derive.calculus.ir import functions
from derive.calculus.ir.derivatives import Integration, differentiate_in_parameter, substitute_parameter
from derive.calculus.ir.polynomial import Poly
from derive.calculus.ir.scalars import is_at_most
from derive.calculus.ir.templates import collect_symbols
from derive.expressions import get_bounds


def differentiate_residual(residual: Poly) -> Iterator[tuple[Poly, Poly]]:
    """Yield the derivative of `residual` in the upper limit of an integral, and its initial value."""
    for start, parameter in _iterate_limits(residual, residual):
        yield (
            differentiate_in_parameter(residual, parameter),
            substitute_parameter(residual, parameter, start),
        )


def apply_integrating_factor(residual: Poly) -> Iterator[tuple[Poly, Poly]]:
    """For exp(G) in the residual r, with an integral in G: yield r' - G' r, and r at its lower limit.

    If both vanish, r exp(-G) is constant and zero.
    """
    for factor in dict.fromkeys(residual.factors):
        if factor.vertices or (exponent := functions.get_argument(factor, functions.EXP)) is None:
            continue
        for start, parameter in _iterate_limits(exponent, residual):
            slope, rate = (differentiate_in_parameter(poly, parameter) for poly in (residual, exponent))
            yield slope - rate * residual, substitute_parameter(residual, parameter, start)


def _iterate_limits(poly: Poly, residual: Poly) -> Iterator[tuple[Expr, Symbol]]:
    """Yield the limits of each integral in `poly` whose upper limit can move to the lower one."""
    integrals = (head for head, _, _ in poly.factors if isinstance(head, Integration))
    for start, end in dict.fromkeys(head.limits for head in integrals):
        if end.is_Symbol and _is_path_in_domain(residual, start, end):
            yield start, end


def _is_path_in_domain(residual: Poly, start: Expr, parameter: Symbol) -> bool:
    """Return whether all values from `parameter` to `start` are in the ranges that the rules assume."""
    if parameter.is_integer or parameter in start.free_symbols:
        return False
    if any(limit.has(parameter) for symbol in collect_symbols(residual) for limit in get_bounds(symbol)):
        return False
    lower, upper = get_bounds(parameter)
    return is_at_most(lower, start) and is_at_most(start, upper)
