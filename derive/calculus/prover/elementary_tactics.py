"""Tactics for goals without averages. The samples rule out nearly every plan that would fail."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import combinations, product
from math import lcm

import numpy as np
import sympy
from sympy import Add, Expr, Rational, S, Symbol

from derive.calculus.certificates.goals import Certificate, Goal, Inequality, list_range_bounds
from derive.calculus.certificates.ranges import list_range_inequalities
from derive.calculus.certificates.terms import is_real_valued, substitute_symbols
from derive.calculus.ir.rational_functions import list_irreducible_factors
from derive.calculus.prover.algebraic_tactics import (
    find_piecewise_part,
    list_radicals,
    plan_branches,
    plan_cases,
    plan_factors,
    plan_roots,
)
from derive.calculus.prover.lemma_facts import iterate_lemma_instances
from derive.calculus.prover.linear_arithmetic import plan_linear_arithmetic
from derive.calculus.prover.polynomial_tactics import (
    cancel_expression,
    list_coefficients,
    plan_bernstein,
    plan_coefficients,
    plan_divisions,
    plan_expansions,
    plan_square,
)
from derive.calculus.prover.positivity import plan_product, plan_sum
from derive.calculus.prover.samples import Samples, get_samples, is_elementary, split_linear
from derive.calculus.prover.search import ProofSearch, count_nodes
from derive.calculus.prover.unfolding import iterate_outer_parts, make_fresh, unfold
from derive.errors import Unsupported

MAX_MULTIPLIER_SIZE = 16
MAX_ROOT_ORDER, MAX_RADICALS = 4, 3
MAX_SYMBOLS_TO_ORDER = 4
MIN_BISECTION_MARGIN = 1e-4
_POLYNOMIAL_STAGES = (
    (plan_coefficients,),
    (plan_expansions, plan_divisions),
    (plan_bernstein,),
    (plan_square,),
)


def plan_elementary(search: ProofSearch, goal: Goal) -> Iterator[Certificate]:
    """Every plan for an elementary goal, the most direct first."""
    samples = get_samples(goal.context)
    if not samples.count:
        yield from (
            Certificate("contradiction", (hypothesis,)) for hypothesis in samples.hypotheses[::-1][:2]
        )
    yield from _plan_lemmas(goal)
    yield from plan_linear_arithmetic(goal)
    yield from _plan_maxima(goal)
    yield from _plan_common_argument(goal)
    if part := find_piecewise_part(goal.expr):
        yield from plan_branches(search, goal, part)
        return
    if samples.is_zero(goal.expr):
        yield plan_sum()
    yield from plan_factors(search, goal)
    if radicals := list_radicals(goal.expr):
        is_short = len(Add.make_args(goal.expr)) == 2 and radicals[0].exp.q <= MAX_ROOT_ORDER
        if is_short or not any(radical.base.is_Symbol for radical in radicals):
            yield from plan_roots(search, goal, radicals[0])
        yield from _plan_root_symbols(goal, radicals)
    symbols = [symbol for symbol in goal.context.symbols[::-1] if symbol in goal.expr.free_symbols]
    polynomials = {symbol: terms for symbol in symbols if (terms := list_coefficients(goal.expr, symbol))}
    if len(radicals) > MAX_RADICALS and not all(radical.base.is_Symbol for radical in radicals):
        return
    for tactics in _POLYNOMIAL_STAGES:
        for (symbol, coefficients), tactic in product(polynomials.items(), tactics):
            yield from tactic(goal, symbol, coefficients)
    yield from _plan_function_values(goal)
    for symbol in sorted(symbols, key=polynomials.__contains__):
        yield from _plan_monotonicity(goal, symbol)
    stationary = (
        s - point for s in symbols for point in _iterate_stationary_points(goal.expr, s, symbols, samples)
    )
    yield from (
        plan_cases(gap)
        for gap in dict.fromkeys(stationary)
        if is_real_valued(gap) and not samples.get_sign(gap)
    )
    yield from _plan_exponential_forms(goal)
    yield from _plan_splits(goal, symbols)


def _plan_lemmas(goal: Goal) -> Iterator[Certificate]:
    """The goal as a multiple of a lemma, or as a lemma plus a non-negative rest."""
    for instance, plan in iterate_lemma_instances(goal):
        if is_elementary(unfolded := unfold(instance)) and unfolded != 0:
            if count_nodes(ratio := cancel_expression(goal.expr / unfolded)) <= MAX_MULTIPLIER_SIZE:
                yield plan_product((ratio, None), (instance, plan))
            elif get_samples(goal.context).get_sign(goal.expr - unfolded) == 1:
                yield plan_sum((instance, plan), (cancel_expression(goal.expr - unfolded), None))


def _plan_common_argument(goal: Goal) -> Iterator[Certificate]:
    """Put a symbol for the argument of a function, if its symbols occur in no other form."""
    functions = (part for part in iterate_outer_parts(goal.expr) if part.is_Function and len(part.args) == 1)
    arguments = (part.args[0] for part in functions if not isinstance(part, sympy.Abs))
    for argument in dict.fromkeys(argument for argument in arguments if len(argument.free_symbols) > 1):
        symbol = make_signed_symbol("y", goal, int(bool(argument.is_positive)), True)
        if (template := goal.expr.xreplace({argument: symbol})).free_symbols.isdisjoint(
            argument.free_symbols
        ):
            yield Certificate("generalize", (template, (), ((symbol, argument),)))


def _plan_maxima(goal: Goal) -> Iterator[Certificate]:
    """Use of several maxima only that each is at least its arguments."""
    parts = [part for part in dict.fromkeys(iterate_outer_parts(goal.expr)) if isinstance(part, sympy.Max)]
    if len(parts) > 1:
        values: dict[Expr, Symbol] = {}
        for part in parts:
            values[part] = make_signed_symbol("y", goal, int(bool(part.is_positive)), True, *values.values())
        conditions = tuple(Inequality(values[part] - argument) for part in parts for argument in part.args)
        substitution = tuple((symbol, part) for part, symbol in values.items())
        yield Certificate("generalize", (goal.expr.xreplace(values), conditions, substitution))


def make_signed_symbol(name: str, goal: Goal, sign: int, is_strict: bool, *taken: Expr) -> Symbol:
    """A new symbol for a value of the given `sign`, which is 0 if unknown."""
    weak, strict = {1: ("nonnegative", "positive"), -1: ("nonpositive", "negative"), 0: ("real", "real")}[
        sign
    ]
    assumption = strict if is_strict else weak
    return make_fresh(Symbol(name, **{assumption: True}), goal.context, goal.expr, *taken)


def _plan_root_symbols(goal: Goal, radicals: list[Expr]) -> Iterator[Certificate]:
    """Make a symbol with fractional powers the whole power of a new one."""
    samples = get_samples(goal.context)
    for base in [
        radical.base for radical in radicals if radical.base.is_Symbol and radical.base.is_nonnegative
    ][:1]:
        order = lcm(*(radical.exp.q for radical in radicals if radical.base == base))
        root = make_signed_symbol("w", goal, 1, bool(base.is_positive))
        conditions = [
            Inequality(bound.sign * (root - bound.end ** Rational(1, order)), bound.hypothesis.is_strict)
            for bound in samples.iterate_bounds(base)
            if bound.end.is_number and bound.end > 0
        ]
        related = [
            h for h in samples.hypotheses if base in h.expr.free_symbols and len(h.expr.free_symbols) > 1
        ]
        conditions += [
            Inequality(expr.xreplace({base: root**order}), is_strict) for expr, is_strict in related
        ]
        template = goal.expr.xreplace({base: root**order})
        yield Certificate("generalize", (template, tuple(conditions), ((root, base ** Rational(1, order)),)))


def _plan_function_values(goal: Goal) -> Iterator[Certificate]:
    """Use only the signs and ranges of the values of the outermost functions."""
    samples, values, conditions = get_samples(goal.context), dict[Expr, Symbol](), list[Inequality]()
    for part in iterate_outer_parts(goal.expr):
        is_function = part.is_Function or (part.is_Pow and not part.exp.is_Integer)
        if is_function and not any(outer.has(part) for outer in values):
            sign = samples.get_sign(part)
            values[part] = make_signed_symbol(
                "y", goal, sign, bool((sign * part).is_positive), *values.values()
            )
            conditions += list_range_inequalities(part)
            if isinstance(part, sympy.exp) and (sign := samples.get_sign(part - 1)):
                conditions.append(Inequality(sign * (part - 1)))
    template = goal.expr.xreplace(values)
    if values and len(template.free_symbols) + template.count_ops() > 1 + isinstance(
        next(iter(values)), sympy.exp
    ):
        abstracted = tuple(Inequality(expr.xreplace(values), is_strict) for expr, is_strict in conditions)
        yield Certificate(
            "generalize", (template, abstracted, tuple((s, part) for part, s in values.items()))
        )


def plan_path(goal: Goal, symbol: Symbol, anchor: Expr, sign: int) -> Certificate:
    """The goal as its value at `anchor` plus its increase from there, upwards if `sign` is 1."""
    is_inside = not symbol.is_integer and all(
        get_samples(goal.context).get_sign(gap) == 1 for gap, _ in list_range_bounds(symbol, anchor)
    )
    wider = Symbol(
        symbol.name, **{"positive" if symbol.is_positive and anchor.is_nonnegative else "real": True}
    )
    variable = make_fresh(symbol if is_inside else wider, goal.context)
    path, start = (substitute_symbols(goal.expr, {symbol: point}) for point in (variable, anchor))
    increase = goal.expr - start, Certificate("monotone", (sign * path, variable, *(anchor, symbol)[::sign]))
    starts_positive = goal.is_strict and is_elementary(start) and not get_samples(goal.context).is_zero(start)
    return (
        plan_sum((start, None), increase)
        if starts_positive or not goal.is_strict
        else plan_sum(increase, (start, None))
    )


def _evaluate_at(expr: Expr, symbol: Symbol, point: Expr) -> Expr | None:
    value = expr.xreplace({symbol: point})
    return value if is_real_valued(value) else None


def _plan_monotonicity(goal: Goal, symbol: Symbol) -> Iterator[Certificate]:
    """The goal holds at one bound of `symbol`, and increases from there."""
    samples, slope = get_samples(goal.context), goal.expr.diff(symbol)
    for end, sign, _ in samples.iterate_bounds(symbol):
        start = _evaluate_at(goal.expr, symbol, end)
        if start is not None and samples.get_sign(start) == samples.get_sign(sign * slope) == 1:
            with suppress(Unsupported):
                yield plan_path(goal, symbol, end, sign)
    for part in dict.fromkeys(iterate_outer_parts(goal.expr)):  # one derivative removes a lone logarithm
        if isinstance(part, sympy.log | sympy.atan) and symbol in part.free_symbols:
            value = sympy.Dummy()
            line = split_linear(goal.expr.xreplace({part: value}), value)
            if line and symbol in line[0].free_symbols and (sign := samples.get_sign(line[0])):
                yield plan_product((sign * line[0], None), (sign * (part + line[1] / line[0]), None))


def _plan_exponential_forms(goal: Goal) -> Iterator[Certificate]:
    """Remove a lone logarithm by taking exponentials; or write hyperbolic functions through exponentials."""
    for term in Add.make_args(goal.expr):
        weight, function = term.as_coeff_Mul()
        if isinstance(function, sympy.log) and weight.is_Rational:
            other = sympy.exp(sympy.expand((term - goal.expr) / weight))
            if not other.has(sympy.log):
                yield plan_ordered_arguments(goal, weight, sympy.log, function.args[0], other)
    if (rewritten := goal.expr.rewrite([sympy.cosh, sympy.sinh, sympy.tanh], sympy.exp)) != goal.expr:
        yield plan_sum((rewritten, None))


def plan_ordered_arguments(
    goal: Goal, weight: Expr, function: Callable[[Expr], Expr], first: Expr, second: Expr
) -> Certificate:
    """weight (function(first) - function(second)), from the order of the arguments of a monotone function."""
    sample = function(sympy.Dummy())
    is_decreasing = bool(sample.is_Pow and sample.exp.is_negative)
    is_strict = isinstance(sample, sympy.log) or bool(sample.is_Pow and not sample.exp.is_positive)
    assumed_sign = int(sample.is_Pow or isinstance(sample, sympy.log | sympy.cosh))
    a, b = (make_signed_symbol(name, goal, assumed_sign, is_strict) for name in ("a", "b"))
    sign = get_samples(goal.context).get_sign(-weight if is_decreasing else weight)
    order = Inequality(sign * (a - b), goal.is_strict)
    return Certificate(
        "generalize", (weight * (function(a) - function(b)), (order,), ((a, first), (b, second)))
    )


def _iterate_stationary_points(
    expr: Expr, symbol: Symbol, symbols: list[Symbol], samples: Samples
) -> Iterator[Expr]:
    slope, value = expr.diff(symbol), sympy.Dummy(real=True)
    inverses = ((symbol, value), (sympy.exp(symbol), sympy.log(value)), (sympy.log(symbol), sympy.exp(value)))
    for base, _ in list_irreducible_factors(slope)[1:]:
        for function, inverse in inverses:
            abstracted = base.xreplace({function: value})
            if symbol not in abstracted.free_symbols and (line := split_linear(abstracted, value)):
                yield inverse.xreplace({value: -line[1] / line[0]})
    for point in (S.Zero, S.One, *(other for other in symbols if other != symbol)):
        if (at_point := _evaluate_at(slope, symbol, point)) is not None and samples.is_zero(at_point):
            yield point


def _plan_splits(goal: Goal, symbols: list[Symbol]) -> Iterator[Certificate]:
    """Enclose the goal on a box, bisect the box, or order two symbols."""
    samples = get_samples(goal.context)
    box = []
    for symbol in symbols:
        bounds = [bound for bound in samples.iterate_bounds(symbol) if bound.end.is_Rational]
        lower, upper = ([bound.end for bound in bounds if bound.sign == sign] for sign in (1, -1))
        box.append((symbol, max(lower, default=-S.Infinity), min(upper, default=S.Infinity)))
    if all(lower.is_finite and upper.is_finite for _, lower, upper in box):
        yield Certificate("enclosure", (tuple(box),))
        if box and np.nanmin(samples.evaluate(goal.expr), initial=1) > MIN_BISECTION_MARGIN:
            symbol, lower, upper = max(box, key=lambda row: row[2] - row[1])
            yield plan_cases(symbol - (lower + upper) / 2)
    elif len(box) == 1:
        symbol, lower, upper = box[0]
        threshold = 2 * abs(lower) + 1 if lower.is_finite else -2 * abs(upper) - 1 if upper.is_finite else 0
        yield plan_cases(symbol - threshold)
    if len(symbols) <= MAX_SYMBOLS_TO_ORDER and goal.expr.is_polynomial():
        yield from [plan_cases(a - b) for a, b in combinations(symbols, 2) if not samples.get_sign(a - b)][:1]
