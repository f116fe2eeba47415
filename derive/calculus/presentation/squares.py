"""Completion of squares and products under an average."""

from collections.abc import Iterator
from typing import NamedTuple

import sympy
from sympy import Add, Expr, Mul, S

from derive.calculus.ir.scalars import factor_scalar, simplify_scalar
from derive.expressions import Bracket, Expect, Node

MAX_TERMS = 12  # of a sum whose squares are completed


class _Completion(NamedTuple):
    """The averages in `replaced` equal `scale` * (`average` - `offset`)."""

    replaced: set[Expr]
    scale: Expr
    average: Expr
    offset: Expr


def complete_squares(expr: Expr) -> Expr:
    """Write E<R^2> - 2 q E<R> as E<(R - q)^2> - q^2, and E<A B> - b E<A> - a E<B> likewise.

    A shift that is only a number is used only if no constant term remains.
    """
    if not expr.is_Add or len(expr.args) > MAX_TERMS:
        return expr
    coefficients: dict[Expr, Expr] = {}
    for term in expr.args:
        coefficient, quantity = term.as_independent(Node, as_Add=False)
        coefficients[quantity] = coefficients.get(quantity, S.Zero) + coefficient
    for completion in _iterate_completions(coefficients):
        constant = simplify_scalar(coefficients.get(S.One, S.Zero) - completion.scale * completion.offset)
        if constant != 0 and completion.offset.is_number:
            continue
        rest = {key: value for key, value in coefficients.items() if key not in completion.replaced}
        rest |= {S.One: constant, completion.average: completion.scale}
        result = Add(*(_factor_coefficient(value) * key for key, value in rest.items()))
        return _extract_scale(complete_squares(result), completion.scale)
    return expr


def _iterate_completions(coefficients: dict[Expr, Expr]) -> Iterator[_Completion]:
    for average, scale in coefficients.items():
        if (body := _get_innermost_body(average)) is None:
            continue
        factors = [body.base] * 2 if body.is_Pow and body.exp == 2 else Mul.make_args(body)
        if len(factors) != 2 or any(factor.is_Add for factor in factors):
            continue
        means = [_replace_innermost_body(average, factor) for factor in factors]
        if not all(mean in coefficients for mean in means):
            continue
        multiplicity = 2 if factors[0] == factors[1] else 1
        shifts = [factor_scalar(simplify_scalar(coefficients[m] / scale / multiplicity)) for m in means[::-1]]
        fractions = [_split_symbolic_denominator(shift) for shift in shifts]
        if any(denominator.has(Add) for _, denominator in fractions):
            continue
        product = Mul(*(below * f + above for f, (above, below) in zip(factors, fractions, strict=True)))
        yield _Completion(
            {average, *means},
            scale / (fractions[0][1] * fractions[1][1]),
            _replace_innermost_body(average, product),
            fractions[0][0] * fractions[1][0],
        )


def _split_symbolic_denominator(expr: Expr) -> tuple[Expr, Expr]:
    number, rest = expr.as_coeff_Mul()
    numerator, denominator = sympy.fraction(rest)
    return number * numerator, denominator


def _get_innermost_body(average: Expr) -> Expr | None:
    """Return f for E<f>, E[f] or <f>, and None for any other expression."""
    if type(average) not in (Expect, Bracket):
        return None
    return average.body.body if type(average) is Expect and type(average.body) is Bracket else average.body


def _replace_innermost_body(average: Expr, body: Expr) -> Expr:
    if type(average) is Expect and type(average.body) is Bracket:
        body = Bracket(body, average.body.model)
    return average.func(body, *average.args[1:])


def _factor_coefficient(coefficient: Expr) -> Expr:
    """Factor `coefficient`, with (1 - q)^2 rather than (q - 1)^2."""
    return factor_scalar(coefficient).replace(
        lambda part: (
            part.is_Pow and part.exp.is_even and part.base.is_Add and part.base.as_coeff_Add()[0] < 0
        ),
        lambda power: (-power.base) ** power.exp,
    )


def _extract_scale(expr: Expr, scale: Expr) -> Expr:
    """Factor the magnitude of `scale` out of the sum `expr`, if each of its symbols divides every term."""
    scale = -scale if scale.could_extract_minus_sign() else scale
    quotients = [term / scale for term in Add.make_args(expr)]
    numerator, denominator = sympy.fraction(scale)
    is_common = denominator.is_number and not any(
        sympy.fraction(quotient)[1].has(*numerator.free_symbols) for quotient in quotients
    )
    return scale * Add(*quotients) if is_common and not numerator.is_number else expr
