"""Tactics for an elementary goal that is a polynomial in one symbol."""

from collections.abc import Iterator
from math import comb

import sympy
from sympy import Add, Expr, S, Symbol

from derive.calculus.certificates.goals import Certificate, Goal
from derive.calculus.ir.rational_functions import cancel_fraction
from derive.calculus.prover.positivity import plan_product, plan_sum
from derive.calculus.prover.samples import LinearBound, get_samples

MAX_DEGREE = 80
MAX_BERNSTEIN_DEGREE = 12


def list_coefficients(expr: Expr, symbol: Symbol) -> list[Expr]:
    """The coefficients of `expr` as a polynomial in `symbol`, from degree 0; empty if it is none."""
    numerator, denominator = cancel_fraction(expr)
    coefficients: dict[int, Expr] = {}
    for term in Add.make_args(numerator):
        weight, power = term.as_independent(symbol, as_Add=False)
        base, degree = power.as_base_exp() if power != 1 else (symbol, S.Zero)
        if (
            base != symbol
            or not degree.is_Integer
            or degree > MAX_DEGREE
            or symbol in denominator.free_symbols
        ):
            return []
        coefficients[int(degree)] = coefficients.get(int(degree), S.Zero) + weight
    return [coefficients.get(degree, S.Zero) / denominator for degree in range(max(coefficients) + 1)]


def cancel_expression(expr: Expr) -> Expr:
    numerator, denominator = cancel_fraction(expr)
    return numerator / denominator


def _shift_coefficients(coefficients: list[Expr], bound: LinearBound) -> list[Expr]:
    """The coefficients in powers of the distance from the end of `bound`."""
    return [
        bound.sign**k
        * Add(*(comb(j, k) * c * bound.end ** (j - k) for j, c in enumerate(coefficients) if j >= k))
        for k in range(len(coefficients))
    ]


def _plan_combination(goal: Goal, terms: list[tuple[Expr, list[tuple[Expr, int]]]]) -> Iterator[Certificate]:
    """The goal as a sum of weights times powers of distances, if no sample of a weight is negative."""
    samples = get_samples(goal.context)
    if any(samples.get_sign(weight) != 1 for weight, _ in terms):
        return
    parts = []
    for weight, powers in terms:
        if (weight := cancel_expression(weight)) != 0:
            factors = [(d**k, Certificate("power", (d, S(k))) if k > 1 else None) for d, k in powers if k]
            parts.append(
                (weight * sympy.prod(factor for factor, _ in factors), plan_product((weight, None), *factors))
            )
    for first in range(min(len(parts), 2 if goal.is_strict else 1)):
        yield plan_sum(parts[first], *parts[:first], *parts[first + 1 :])


def plan_coefficients(goal: Goal, symbol: Symbol, coefficients: list[Expr]) -> Iterator[Certificate]:
    """Each coefficient of a positive `symbol` by itself, which unlike an expansion adds no term."""
    if symbol.is_positive and sum(coefficient != 0 for coefficient in coefficients) > 1:
        yield from _plan_combination(goal, [(weight, [(symbol, k)]) for k, weight in enumerate(coefficients)])


def plan_expansions(goal: Goal, symbol: Symbol, coefficients: list[Expr]) -> Iterator[Certificate]:
    """Taylor's expansion at one bound of `symbol`."""
    for bound in get_samples(goal.context).iterate_bounds(symbol):
        distance = bound.sign * (symbol - bound.end)
        if distance != goal.expr and bound.hypothesis.expr != goal.expr:
            weights = _shift_coefficients(coefficients, bound)
            plans = _plan_combination(goal, [(weight, [(distance, k)]) for k, weight in enumerate(weights)])
            yield from plans
        elif distance != bound.hypothesis.expr:
            yield plan_product(
                (cancel_expression(goal.expr / bound.hypothesis.expr), None), (bound.hypothesis.expr, None)
            )


def plan_bernstein(goal: Goal, symbol: Symbol, coefficients: list[Expr]) -> Iterator[Certificate]:
    """Bernstein's expansion between two bounds of `symbol`."""
    degree = len(coefficients) - 1
    bounds = list(get_samples(goal.context).iterate_bounds(symbol)) if degree <= MAX_BERNSTEIN_DEGREE else []
    for lower, upper in ((a, b) for a in bounds for b in bounds if a.sign > b.sign):
        width, weights = upper.end - lower.end, _shift_coefficients(coefficients, lower)
        terms = [
            (
                Add(*(comb(degree - j, k - j) * weights[j] * width**j for j in range(k + 1))) / width**degree,
                [(symbol - lower.end, k), (upper.end - symbol, degree - k)],
            )
            for k in range(degree + 1)
        ]
        yield from _plan_combination(goal, terms) if width != 0 else ()


def plan_square(goal: Goal, symbol: Symbol, coefficients: list[Expr]) -> Iterator[Certificate]:
    """Complete the square in a power of `symbol`; with no mixed term, bound each even power by itself."""
    samples, (half, parity) = get_samples(goal.context), divmod(len(coefficients) - 1, 2)
    if parity or not half or samples.get_sign(leading := coefficients[-1]) != 1:
        return
    root = symbol**half
    for step in range(half + 1):
        rest = cancel_expression(goal.expr - leading * root**2)
        if samples.get_sign(rest) == 1:
            square = (
                leading * root**2,
                plan_product((leading, None), (root**2, Certificate("square", (root,)))),
            )
            yield plan_sum((rest, None), square)
        remaining = list_coefficients(rest, symbol)
        if step < half and len(remaining) > (degree := 2 * half - step - 1):
            root += cancel_expression(remaining[degree] / (2 * leading)) * symbol ** (degree - half)


def plan_divisions(goal: Goal, symbol: Symbol, coefficients: list[Expr]) -> Iterator[Certificate]:
    """Subtract the multiple of a hypothesis that removes the highest power of `symbol`, or half of it."""
    samples = get_samples(goal.context)
    for hypothesis in samples.hypotheses[::-1]:
        if symbol in hypothesis.expr.free_symbols and hypothesis.expr.count_ops() > 1:
            divisor = list_coefficients(hypothesis.expr, symbol)
            if 1 < len(divisor) <= len(coefficients):
                multiple = coefficients[-1] / divisor[-1] * symbol ** (len(coefficients) - len(divisor))
                for share in (multiple, multiple / 2) if len(coefficients) == 2 else (multiple,):
                    terms = [(goal.expr - share * hypothesis.expr, []), (share, [(hypothesis.expr, 1)])]
                    yield from _plan_combination(goal, terms)
