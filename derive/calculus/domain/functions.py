"""Values of elementary, piecewise and unspecified functions."""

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
    choose_growth,
    join_growths,
)
from derive.calculus.domain.intervals import (
    NONNEGATIVE,
    POSITIVE,
    REAL_LINE,
    UNIT_INTERVAL,
    Interval,
    Signs,
    enclose_number,
    make_closed_interval,
)
from derive.calculus.domain.one_sided import bound_above
from derive.calculus.domain.requirements import require_sign
from derive.calculus.domain.values import DomainError, Kink, KinkKind, Value, quote_expression
from derive.calculus.domain.variables import find_unbounded
from derive.expressions import Index

UNSPECIFIED_DEGREE = 64  # stands for the degree of a polynomial bound that is not tracked
_POSITIVE_LINE = REAL_LINE.restrict_signs(POSITIVE)


def analyze_exponential(node: sympy.exp, context: Context) -> Value:
    value = context.analyze(argument := node.args[0])
    return Value(
        value.interval.apply_increasing(sympy.exp).intersect(_POSITIVE_LINE),
        bound_above(argument, context).take_exponential(),
        bound_reciprocal=lambda: bound_above(-argument, context).take_exponential(),
    ).inherit(value)


def analyze_logarithm(node: Expr, argument: Expr, context: Context) -> Value:
    """`node` is log(argument)."""
    value = context.analyze(argument)
    require_sign(argument, POSITIVE, node, context)
    return Value(
        value.interval.restrict_signs(POSITIVE).apply_increasing(sympy.log),
        (value.growth | context.bound_reciprocal(argument)).take_logarithm(),
        lambda: context.find_signs(argument - 1),
        lambda: context.bound_reciprocal(argument - 1) * value.growth,
    ).inherit(value, kinks=context.find_kinks(node, argument, KinkKind.ROOT))


def analyze_odd_function(node: Expr, context: Context) -> Value:
    """tanh, erf, atan, asinh or sinh: strictly increasing, odd, and with a positive slope at 0."""
    value = context.analyze(argument := node.args[0])
    interval = value.interval.apply_increasing(node.func)
    growth = (
        value.growth.take_exponential() if isinstance(node, sympy.sinh) else value.growth.take_logarithm()
    )
    margin = UNKNOWN
    if isinstance(node, sympy.tanh | sympy.erf):
        interval = interval.intersect(Interval(Fraction(-1), Fraction(1)))
        if value.interval == REAL_LINE:
            margin = (value.growth ** Fraction(1 if isinstance(node, sympy.tanh) else 2)).take_exponential()
    return Value(
        interval,
        growth,
        lambda: context.find_signs(argument),
        lambda: context.bound_reciprocal(argument),
        margin,
    ).inherit(value)


def analyze_hyperbolic_cosine(node: sympy.cosh, context: Context) -> Value:
    value = context.analyze(node.args[0])
    return Value(
        value.interval.take_absolute_value().apply_increasing(sympy.cosh), value.growth.take_exponential()
    ).inherit(value)


def analyze_sinusoid(node: Expr, context: Context) -> Value:
    value = context.analyze(argument := node.args[0])
    shifted = argument if isinstance(node, sympy.sin) else argument + S.Pi / 2
    interval, half_period = make_closed_interval(-1, 1), enclose_number(S.Pi).lower
    if node.is_number:
        interval = interval.intersect(enclose_number(node))
    elif (phase := context.analyze(shifted).interval).lower >= 0 and phase.upper < half_period:
        interval = interval.restrict_signs(phase.signs)
    return Value(interval, BOUNDED).inherit(value)


def analyze_inverse_function(node: Expr, context: Context) -> Value:
    """asin, acos, acosh or atanh."""
    value = context.analyze(argument := node.args[0])
    distances = [argument - 1] if isinstance(node, sympy.acosh) else [1 - argument, 1 + argument]
    for distance in distances:
        require_sign(distance, POSITIVE if isinstance(node, sympy.atanh) else NONNEGATIVE, node, context)
    if isinstance(node, sympy.atanh):
        growth = join_growths(map(context.bound_reciprocal, distances)).take_logarithm()
        result = Value(
            REAL_LINE,
            growth,
            lambda: context.find_signs(argument),
            lambda: context.bound_reciprocal(argument),
        )
    elif isinstance(node, sympy.asin):
        result = Value(make_closed_interval(-2, 2), BOUNDED, lambda: context.find_signs(argument))
    else:
        result = Value(
            REAL_LINE.restrict_signs(NONNEGATIVE),
            value.growth.take_logarithm(),
            lambda: frozenset(map(abs, context.find_signs(distances[0]))),
        )
    kinks = (kink for distance in distances for kink in context.find_kinks(node, distance, KinkKind.ROOT))
    return result.inherit(value, kinks=kinks)


def analyze_gamma(node: Expr, context: Context) -> Value:
    """factorial or gamma, on the positive axis."""
    argument = node.args[0] + int(isinstance(node, sympy.factorial))
    require_sign(argument, POSITIVE, node, context)
    growth = (context.analyze(argument).growth ** Fraction(2)).take_exponential() * context.bound_reciprocal(
        argument
    )
    return Value(Interval(Fraction(1, 2), inf), growth).inherit(context.analyze(argument))


def analyze_absolute_value(node: sympy.Abs, context: Context) -> Value:
    value = context.analyze(argument := node.args[0])
    return Value(
        value.interval.take_absolute_value(),
        value.growth,
        lambda: frozenset(map(abs, context.find_signs(argument))),
        lambda: context.bound_reciprocal(argument),
    ).inherit(value, kinks=context.find_kinks(node, argument, KinkKind.CORNER))


def analyze_maximum(node: sympy.Max | sympy.Min, context: Context) -> Value:
    values, orientation = (
        [context.analyze(argument) for argument in node.args],
        1 if isinstance(node, sympy.Max) else -1,
    )
    intervals = (value.interval if orientation > 0 else value.interval.negate() for value in values)
    interval = reduce(Interval.take_maximum, intervals)

    def find_signs() -> Signs:
        choose = max if orientation > 0 else min
        return reduce(
            lambda a, b: frozenset(choose(x, y) for x in a for y in b), map(context.find_signs, node.args)
        )

    def bound_reciprocal() -> Growth:
        dominant = (a for a in node.args if context.has_sign(orientation * a, NONNEGATIVE))
        return choose_growth(
            [*map(context.bound_reciprocal, dominant), join_growths(map(context.bound_reciprocal, node.args))]
        )

    switches = (a - b for index, a in enumerate(node.args) for b in node.args[:index])
    return Value(
        interval if orientation > 0 else interval.negate(),
        join_growths(v.growth for v in values),
        find_signs,
        bound_reciprocal,
    ).inherit(
        *values,
        kinks=(kink for switch in switches for kink in context.find_kinks(node, switch, KinkKind.CORNER)),
    )


def analyze_step(node: Expr, context: Context) -> Value:
    """sign, Heaviside or KroneckerDelta."""
    values = [context.analyze(argument) for argument in node.args]
    switch = node.args[0] - node.args[1] if isinstance(node, sympy.KroneckerDelta) else node.args[0]
    compares_sites = isinstance(node, sympy.KroneckerDelta) and any(isinstance(a, Index) for a in node.args)
    is_constant = compares_sites and all(argument.is_integer for argument in node.args)
    kinks = [] if is_constant else context.find_kinks(node, switch, KinkKind.JUMP)
    if not isinstance(node, sympy.sign):
        return Value(
            UNIT_INTERVAL.join(values[-1].interval) if isinstance(node, sympy.Heaviside) else UNIT_INTERVAL,
            BOUNDED,
        ).inherit(*values, kinks=kinks)
    return Value(
        make_closed_interval(-1, 1),
        BOUNDED,
        lambda: context.find_signs(switch),
        lambda: BOUNDED if context.bound_reciprocal(switch).is_known else UNKNOWN,
    ).inherit(*values, kinks=kinks)


def analyze_rounding(node: Expr, context: Context) -> Value:
    """floor or ceiling."""
    value = context.analyze(node.args[0])
    round_end = sympy.floor if isinstance(node, sympy.floor) else sympy.ceiling
    kink = Kink(node, node.args[0], KinkKind.OPAQUE, frozenset(node.free_symbols))
    return Value(value.interval.take_closure().apply_increasing(round_end), value.growth).inherit(
        value, kinks=[kink]
    )


def analyze_piecewise(node: sympy.Piecewise, context: Context) -> Value:
    if node.args[-1].cond is not S.true:
        raise DomainError(f"{quote_expression(node)} has no branch for the remaining case", node)
    branches, switches, kinks, remaining = [], [], [], context
    for body, condition in node.args:
        for relation in condition.atoms(sympy.Rel):
            switches.append(remaining.analyze(relation.lhs - relation.rhs))
            kinks += remaining.find_kinks(node, relation.lhs - relation.rhs, KinkKind.JUMP)
        if remaining.is_satisfiable(condition):
            branches.append((body, remaining.assume(condition)))
        if not remaining.is_satisfiable(sympy.Not(condition)) and branches:
            break
        remaining = remaining.assume(sympy.Not(condition))
    values = [branch.analyze(body) for body, branch in branches]
    return Value(
        reduce(Interval.join, (value.interval for value in values)),
        join_growths(value.growth for value in values),
        lambda: frozenset[int]().union(*(branch.find_signs(body) for body, branch in branches)),
        lambda: join_growths(branch.bound_reciprocal(body) for body, branch in branches),
    ).inherit(*values, *switches, kinks=kinks)


def analyze_unspecified(node: Expr, call: Expr, context: Context) -> Value:
    """`node` is `call`, of an unspecified smooth function, or one of its derivatives."""
    values = [context.analyze(argument) for argument in call.args]
    arguments = join_growths(value.growth for value in values)
    growth = arguments ** Fraction(UNSPECIFIED_DEGREE) if arguments.is_locally_bounded else UNKNOWN
    is_positive = node is call and call.is_positive
    subject = (
        f"{call.func}, its reciprocal and its derivatives"
        if call.is_positive
        else f"{call.func} and its derivatives"
    )
    hypotheses = (
        [f"{subject} have polynomial growth"] if arguments != BOUNDED and find_unbounded(call) else []
    )
    return Value(
        _POSITIVE_LINE if is_positive else REAL_LINE,
        growth,
        bound_reciprocal=lambda: growth if is_positive else UNKNOWN,
    ).inherit(*values, hypotheses=hypotheses)
