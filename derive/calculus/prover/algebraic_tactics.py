"""Tactics that serve goals with and without averages: branches, factors and roots."""

from collections.abc import Callable, Iterator
from itertools import product
from math import prod

import sympy
from sympy import Add, Expr, Mul, S

from derive.calculus.certificates.goals import Certificate, Goal, Inequality
from derive.calculus.certificates.ranges import list_branches
from derive.calculus.certificates.terms import is_capped_extremum
from derive.calculus.ir.rational_functions import cancel_fraction, list_irreducible_factors
from derive.calculus.prover.positivity import estimate_sign, plan_positivity, plan_product, plan_sum
from derive.calculus.prover.samples import get_samples, is_elementary
from derive.calculus.prover.search import ProofSearch
from derive.calculus.prover.unfolding import iterate_outer_parts

MAX_FACTORS_OF_UNKNOWN_SIGN = 2
MAX_RADICALS_TO_REMOVE = 4  # each squares the number of terms
_PIECEWISE = (sympy.Abs, sympy.Max, sympy.Min, sympy.sign, sympy.Piecewise)


def plan_cases(expr: Expr, is_strict: bool = False) -> Certificate:
    """A split on the sign of `expr`."""
    return Certificate("cases", (Inequality(expr, is_strict),))


def find_piecewise_part(expr: Expr, admits: Callable[[Expr], bool] = lambda part: True) -> Expr | None:
    """An innermost piecewise function of `expr`, among those that `admits` accepts."""
    parts = [part for part in iterate_outer_parts(expr) if isinstance(part, _PIECEWISE)]
    parts = [part for part in parts if admits(part) and not is_capped_extremum(part)]
    innermost = [part for part in parts if not any(other != part and part.has(other) for other in parts)]
    subtracted = (term for term in Add.make_args(expr) if term.could_extract_minus_sign())
    factors = {factor for term in subtracted for factor in Mul.make_args(term)}

    def rank_part(part: Expr) -> tuple[bool, bool]:
        """A polynomial condition is the easiest to use, and a subtracted part always needs its cases."""
        return not is_elementary(part) or not part.has(sympy.log, sympy.exp, sympy.tanh), part in factors

    return max(reversed(innermost), key=rank_part, default=None)


def plan_branches(search: ProofSearch, goal: Goal, part: Expr) -> Iterator[Certificate]:
    """Select the branch of `part` that the hypotheses decide, or split on an open condition."""
    open_conditions = []
    for index, (_, conditions) in enumerate(list_branches(part)):
        signs = [estimate_sign(condition.expr, goal.context) for condition in conditions]
        if all(sign == 1 for sign in signs):
            yield Certificate("branch", (part, index))
            # The estimate does not tell > from >=, so a strict condition may still be open.
            open_conditions = [c for c in conditions if c.is_strict and c not in goal.context.hypotheses]
            break
        if -1 not in signs:
            open_conditions += [c for c, sign in zip(conditions, signs, strict=True) if sign == 0]
    search.depth += 1  # a split is no choice
    for expr, is_strict in open_conditions[:1]:
        numerator, denominator = cancel_fraction(expr) if is_elementary(expr) else (expr, S.One)
        yield plan_cases(
            numerator if denominator.free_symbols and denominator.is_positive else expr, is_strict
        )


def plan_factors(search: ProofSearch, goal: Goal) -> Iterator[Certificate]:
    """The goal as a product of factors of one sign each, after a split on any that changes sign."""
    (constant, _), *factors = list_irreducible_factors(goal.expr)
    if not factors or (len(factors) == 1 and (factors[0][1] == 1 or not factors[0][1].is_Integer)):
        return
    choices = []
    for base, exponent in factors:
        sign = estimate_sign(base, goal.context) if exponent.is_Integer else 1
        if not sign and exponent.is_odd and is_elementary(base):
            yield plan_cases(base)
            return
        choices.append([sign] if sign else [1] if exponent.is_even else [1, -1])
    if sum(len(choice) - 1 for choice in choices) > MAX_FACTORS_OF_UNKNOWN_SIGN:
        return
    for signs in product(*choices):
        odd_signs = (sign for sign, (_, exponent) in zip(signs, factors, strict=True) if exponent.is_odd)
        if constant * prod(odd_signs) > 0:
            parts = []
            for sign, (base, exponent) in zip(signs, factors, strict=True):
                power = (sign * base) ** exponent
                is_evident = exponent == 1 or plan_positivity(power, goal.is_strict, goal.context)
                parts.append((power, None if is_evident else Certificate("power", (sign * base, exponent))))
            yield plan_product((abs(constant), None), *parts)
    unknown = [base for (base, _), choice in zip(factors, choices, strict=True) if len(choice) > 1]
    if len(unknown) == MAX_FACTORS_OF_UNKNOWN_SIGN:
        yield plan_cases(unknown[0])


def list_radicals(expr: Expr) -> list[Expr]:
    """The fractional powers among the factors of the terms of `expr`."""
    if expr.is_Add or expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer):
        return list(dict.fromkeys(radical for argument in expr.args for radical in list_radicals(argument)))
    return [expr] if expr.is_Pow and expr.exp.is_Rational and not expr.is_number else []


def plan_roots(search: ProofSearch, goal: Goal, radical: Expr) -> Iterator[Certificate]:
    """Put the terms with `radical` on one side, and raise both sides to the power that removes it."""
    if sum(not other.base.is_Symbol for other in list_radicals(goal.expr)) > MAX_RADICALS_TO_REMOVE:
        return
    terms = Add.make_args(goal.expr)
    if not all(radical in Mul.make_args(term) or not term.has(radical) for term in terms):
        numerator, denominator = cancel_fraction(goal.expr)
        terms = Add.make_args(numerator / denominator if denominator.is_number else S.Zero)
    weight = Add(*(term / radical for term in terms if radical in Mul.make_args(term)))
    rest = Add(*(term for term in terms if radical not in Mul.make_args(term)))
    if weight == 0 or weight.has(radical) or rest.has(radical):
        return
    own_sign, other_sign = (estimate_sign(part, goal.context) for part in (weight, rest))
    if own_sign == other_sign == 1:
        yield plan_sum((rest, None), (weight * radical, None))
    elif is_elementary(goal.expr) and not own_sign * other_sign:
        is_dominated = own_sign == get_samples(goal.context).get_sign((weight * radical) ** 2 - rest**2) == 1
        if not is_dominated:
            yield plan_cases(rest if own_sign else weight)
            return
    sides = (weight * radical, -rest) if own_sign == 1 else (rest, -weight * radical)
    yield Certificate("root", (*sides, int(radical.exp.q)))
