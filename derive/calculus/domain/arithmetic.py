"""Values of numbers, symbols, sums, products and powers."""

from dataclasses import replace
from fractions import Fraction
from functools import reduce
from math import inf

import sympy
from sympy import Expr, S

from derive.calculus.domain.context import Context
from derive.calculus.domain.growth import (
    BOUNDED,
    UNKNOWN,
    Growth,
    Pole,
    choose_growth,
    join_growths,
    make_power_growth,
)
from derive.calculus.domain.intervals import (
    ANY_SIGN,
    NONNEGATIVE,
    NONPOSITIVE,
    NONZERO,
    POSITIVE,
    REAL_LINE,
    UNIT_INTERVAL,
    Interval,
    Signs,
    add_signs,
    enclose_number,
    multiply_signs,
)
from derive.calculus.domain.laws import has_bounded_density
from derive.calculus.domain.requirements import require_sign
from derive.calculus.domain.values import DomainError, DomainStatus, KinkKind, Value, quote_expression
from derive.calculus.domain.variables import BoundVariable, Role, find_varying
from derive.expressions import Entry, Index, ParameterEntry, get_bounds

MAX_FACTORED_DEGREE = 8


def analyze_number(number: Expr, context: Context) -> Value:
    if not (number.is_finite and number.is_real):
        raise DomainError(
            f"{quote_expression(number)} is not a finite real number", number, DomainStatus.VIOLATED
        )
    return Value(enclose_number(number), BOUNDED)


def analyze_symbol(symbol: sympy.Symbol, context: Context) -> Value:
    if isinstance(symbol, BoundVariable):
        return _analyze_bound_variable(symbol, context)
    if symbol.is_integer and symbol.is_positive:
        return Value(Interval(Fraction(1), inf, False), BOUNDED)
    lower, upper = get_bounds(symbol)
    interval = _enclose_range(lower, upper, replace(context, conditions=()))
    can_vanish = symbol.is_zero is None and (symbol.is_nonnegative or symbol.is_nonpositive)
    return Value(interval.take_closure() if can_vanish else interval, BOUNDED)


def analyze_parameter_entry(entry: ParameterEntry, context: Context) -> Value:
    return Value(_enclose_range(*entry.array.bounds, replace(context, conditions=())), BOUNDED)


def _enclose_range(lower: Expr, upper: Expr, context: Context) -> Interval:
    """An open interval that contains the open range (lower, upper)."""
    return Interval(
        -inf if lower.is_infinite else context.analyze(lower).interval.lower,
        inf if upper.is_infinite else context.analyze(upper).interval.upper,
    )


def _analyze_bound_variable(variable: BoundVariable, context: Context) -> Value:
    growth = make_power_growth([variable] if variable.is_unbounded else [])
    if variable.role is Role.ARGUMENT:
        return Value(
            context.analyze(variable.anchor).interval,
            growth,
            lambda: context.find_signs(variable.anchor),
            lambda: BOUNDED if context.bound_reciprocal(variable.anchor) == BOUNDED else UNKNOWN,
        )
    interval = _enclose_range(variable.lower, variable.upper, context)
    is_closed = variable.role is Role.NEIGHBORHOOD or interval.lower == interval.upper
    return Value(
        interval.take_closure() if is_closed else interval,
        growth,
        bound_reciprocal=lambda: find_poles(variable, context),
    )


def analyze_sum(node: sympy.Add, context: Context) -> Value:
    terms = [context.analyze(term) for term in node.args]

    def find_signs() -> Signs:
        return add_signs(*map(context.find_signs, node.args))

    def bound_reciprocal() -> Growth:
        growth = (
            choose_growth(map(context.bound_reciprocal, node.args)) if find_signs() != ANY_SIGN else UNKNOWN
        )
        return growth if growth.is_known else find_poles(node, context)

    interval = reduce(Interval.add, (term.interval for term in terms))
    return Value(interval, join_growths(term.growth for term in terms), find_signs, bound_reciprocal).inherit(
        *terms
    )


def analyze_product(node: sympy.Mul, context: Context) -> Value:
    factors = [context.analyze(factor) for factor in node.args]
    return Value(
        reduce(Interval.multiply, (factor.interval for factor in factors)),
        reduce(Growth.__mul__, (factor.growth for factor in factors)).cancel_poles(
            _find_zeros(node, context) if any(factor.growth.poles for factor in factors) else {}
        ),
        lambda: multiply_signs(*map(context.find_signs, node.args)),
        lambda: reduce(Growth.__mul__, map(context.bound_reciprocal, node.args)),
    ).inherit(*factors)


def _find_zeros(node: sympy.Mul, context: Context) -> dict[tuple[Expr, Expr], Fraction]:
    """The orders of the factors of `node` that are positive powers of one variable, by (variable, root)."""
    powers = (factor.as_base_exp() for factor in node.args)
    return {
        (base, S.Zero): Fraction(k.p, k.q)
        for base, k in powers
        if k.is_Rational and k > 0 and isinstance(base, Entry | BoundVariable) and not base.atoms(Index)
    }


def find_poles(expression: Expr, context: Context) -> Growth:
    """A bound on 1/|expression|, if it is a polynomial in a variable with a bounded density."""
    for variable in sorted(expression.atoms(Entry, BoundVariable), key=str):
        source = variable.source if isinstance(variable, Entry) else variable
        if not has_bounded_density(source, context) or (form := _hide_variable(expression, variable)) is None:
            continue
        polynomial, x = form
        if (slope := polynomial.diff(x)).has(x):
            factors = _factor_polynomial(polynomial, x)
            if factors and factors != [(polynomial, 1)]:
                return reduce(
                    Growth.__mul__,
                    (context.bound_reciprocal(f.xreplace({x: variable})) ** Fraction(k) for f, k in factors),
                )
        elif slope != 0 and (scale := context.bound_reciprocal(slope)).is_locally_bounded:
            root = -polynomial.xreplace({x: S.Zero}) / slope
            return scale * Growth(
                poles=frozendict({Pole(variable, root, source, find_varying(root)): Fraction(1)})
            )
    return UNKNOWN


def _hide_variable(expression: Expr, variable: Expr) -> tuple[Expr, sympy.Dummy] | None:
    """`expression` with a symbol for `variable`, if it is a polynomial in it and nothing else shares its
    source.
    """
    x, source = sympy.Dummy(real=True), variable.source if isinstance(variable, Entry) else variable

    def hide(part: Expr) -> Expr | None:
        if part == variable or source not in find_varying(part):
            return x if part == variable else part
        if part.is_Add or part.is_Mul or (part.is_Pow and part.exp.is_Integer and part.exp > 0):
            arguments = [hide(argument) for argument in part.args]
            return None if None in arguments else part.func(*arguments)
        return None

    return None if (hidden := hide(expression)) is None else (hidden, x)


def _factor_polynomial(polynomial: Expr, x: sympy.Dummy) -> list[tuple[Expr, int]]:
    if (
        polynomial.free_symbols != {x}
        or find_varying(polynomial)
        or sympy.degree(polynomial, x) > MAX_FACTORED_DEGREE
    ):
        return []
    factors = sympy.factor_list(polynomial, x)[1]
    return list(factors) if len(factors) > 1 or (factors and factors[0][1] > 1) else []


def analyze_power(node: sympy.Pow, context: Context) -> Value:
    base, exponent = node.args
    value, power = context.analyze(base), context.analyze(exponent)
    if not exponent.is_integer:
        require_sign(base, NONNEGATIVE, node, context)
    if not context.has_sign(exponent, NONNEGATIVE):
        require_sign(base, NONZERO, node, context)
    is_polynomial = exponent.is_integer and context.has_sign(exponent, NONNEGATIVE)
    kinks = [] if is_polynomial else context.find_kinks(node, base, KinkKind.ROOT)
    interval = value.interval if exponent.is_integer else value.interval.restrict_signs(NONNEGATIVE)
    if not exponent.is_Rational:
        return _analyze_symbolic_power(node, interval, context).inherit(value, power, kinks=kinks)
    degree = abs(Fraction(exponent.p, exponent.q))

    def find_signs() -> Signs:
        signs = context.find_signs(base)
        return signs if exponent.is_odd else frozenset(map(abs, signs))

    if exponent > 0:
        result = Value(
            interval.raise_to(exponent),
            value.growth**degree,
            find_signs,
            lambda: context.bound_reciprocal(base) ** degree,
        )
    else:
        interval = interval.restrict_signs(context.find_signs(base)).raise_to(exponent)
        result = Value(
            interval,
            context.bound_reciprocal(base) ** degree,
            lambda: find_signs() & NONZERO,
            lambda: value.growth**degree,
        )
    return result.inherit(value, kinks=kinks)


def _analyze_symbolic_power(node: sympy.Pow, base_interval: Interval, context: Context) -> Value:
    base, exponent = node.args
    power, growth = context.analyze(exponent), context.analyze(base).growth
    signs = ANY_SIGN
    if exponent.is_even or not exponent.is_integer or context.has_sign(base, NONNEGATIVE):
        signs = POSITIVE if context.has_sign(base, NONZERO) else NONNEGATIVE
    interval = REAL_LINE.restrict_signs(signs)
    if base_interval.lower >= 1 and power.interval.upper <= 0:
        interval = interval.intersect(UNIT_INTERVAL)
    elif base_interval.lower >= 1 and power.interval.lower >= 0:
        is_whole = power.interval.lower >= 1
        interval = Interval(base_interval.lower if is_whole else Fraction(1), inf, False)
    elif base_interval.lower >= 0 and base_interval.upper <= 1 and power.interval.lower >= 0:
        interval = interval.intersect(UNIT_INTERVAL)

    def bound_power(sign: int) -> Growth:
        """A bound on |base|^(sign * exponent)."""
        magnitude = BOUNDED if context.has_sign(sign * exponent, NONPOSITIVE) else growth
        if not context.has_sign(sign * exponent, NONNEGATIVE):
            magnitude |= context.bound_reciprocal(base)
        if (
            power.interval.is_bounded
            and (largest := power.interval.take_absolute_value().upper) > 0
            and power.growth == BOUNDED
        ):
            return magnitude ** Fraction(largest)
        return (magnitude.take_logarithm() * power.growth).take_exponential()

    return Value(interval, bound_power(1), bound_reciprocal=lambda: bound_power(-1))
