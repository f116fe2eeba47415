"""Sign requirements on operands, and the reasons that are reported where one is not met."""

from contextlib import suppress
from itertools import islice, product

import sympy
from sympy import Basic, Expr, Rational, S, Symbol

from derive.calculus.domain.context import Context
from derive.calculus.domain.intervals import (
    NEGATIVE,
    NONNEGATIVE,
    NONZERO,
    POSITIVE,
    ZERO,
    Signs,
    multiply_signs,
)
from derive.calculus.domain.values import DomainError, DomainStatus, quote_expression
from derive.calculus.domain.variables import BoundVariable, DependentValues, find_varying, get_prior
from derive.expressions import Entry, Index, Node, ParameterArray, find_instances, get_bounds
from derive.expressions.computed import Computed
from derive.priors import AnyPrior, Density

MAX_SAMPLE_POINTS = 200
MAX_SOLVED_DEGREE = 8
_SAMPLE_VALUES = tuple(map(Rational, ("0", "1", "-1", "2", "1/2", "3", "1/100", "100", "-100")))
_RELATIONS = frozendict(
    {POSITIVE: ">", NONNEGATIVE: ">=", NONZERO: "!=", NEGATIVE: "<", NEGATIVE | ZERO: "<="}
)


def require_sign(operand: Expr, signs: Signs, subject: Basic | str, context: Context) -> None:
    """Raise `DomainError` unless the sign of `operand` is in `signs` almost everywhere.

    `subject` is the operation that needs it; in a string, {} stands for `operand`.
    """
    if context.has_sign(operand, signs):
        return
    if context.has_sign(operand, signs | ZERO) and context.bound_reciprocal(operand).is_known:
        return
    if is_computed_constant(operand):
        return
    name = (
        subject.replace("{}", quote_expression(operand))
        if isinstance(subject, str)
        else quote_expression(subject)
    )
    condition = describe_condition(operand, signs, context)
    if (sign := find_counterexample(operand, signs, context)) is None:
        raise DomainError(f"{name} is defined only for {condition}, which could not be shown", operand)
    failure = f"{quote_expression(operand)} can be {'negative' if sign else '0'}"
    raise DomainError(f"{failure}: {name} is defined only for {condition}", operand, DomainStatus.VIOLATED)


def require_convergence(quantity: Expr, node: Expr, is_necessary: bool, context: Context) -> None:
    """Raise `DomainError` unless `quantity` is uniformly positive, which makes the integral `node` finite."""
    if context.has_sign(quantity, POSITIVE) and context.bound_reciprocal(quantity).is_polynomial:
        return
    name, condition = quote_expression(node), describe_condition(quantity, POSITIVE, context)
    sign = find_counterexample(quantity, POSITIVE, context)
    if sign is None or not is_necessary:
        reason = (
            "could not be shown to be finite"
            if quantity.is_number
            else f"is known to be finite only for {condition}"
        )
        raise DomainError(f"{name} {reason}", quantity)
    reason = "is infinite" if context.has_sign(-quantity, NONNEGATIVE) else f"is finite only for {condition}"
    raise DomainError(f"{name} {reason}", quantity, DomainStatus.VIOLATED)


def is_computed_constant(expression: Expr) -> bool:
    """Whether `expression` is one number that involves a solver: the evaluator then reports if it has no
    value.
    """
    is_closed = not (expression.free_symbols or find_varying(expression))
    return (
        is_closed
        and bool(find_instances(expression, Computed))
        and not find_instances(expression, (AnyPrior, sympy.core.function.AppliedUndef, ParameterArray))
    )


def describe_condition(expression: Expr, signs: Signs, context: Context) -> str:
    """The condition that the sign of `expression` is in `signs`, without factors of known sign,
    and solved.
    """
    if not expression.has(Node) and expression.free_symbols:
        remaining, reduced_signs = [], signs
        for factor in sympy.Mul.make_args(sympy.factor(expression)):
            known = NONZERO
            with suppress(DomainError):
                known = context.find_signs(factor)
            if known in (POSITIVE, NEGATIVE):
                reduced_signs = multiply_signs(reduced_signs, known)
            else:
                remaining.append(factor)
        if remaining:
            expression, signs = sympy.Mul(*remaining), reduced_signs
        if solved := _solve_condition(expression, signs):
            return solved
    return f"{quote_expression(expression)} {_RELATIONS[signs]} 0"


def find_counterexample(expression: Expr, signs: Signs, context: Context) -> int | None:
    """A sign outside `signs` that `expression` takes at a sample point of the domain."""
    variables: list[Expr] = [*sorted(expression.atoms(Entry), key=str)]
    hidden = {entry: sympy.Dummy() for entry in variables}
    conditions = [condition.expression.xreplace(hidden) for condition in context.conditions]
    whole = sympy.Tuple(expression.xreplace(hidden), *conditions)
    if any(isinstance(get_prior(entry.source), DependentValues) for entry in variables):
        return None  # a combination of their values may have probability 0
    if whole.has(Node, sympy.Integral, sympy.core.function.AppliedUndef):
        return None
    limits: dict[Expr, tuple[Expr, Expr]] = {}
    pending = whole.free_symbols - set(hidden.values())
    while pending:
        symbol = pending.pop()
        limits[symbol] = _get_limits(symbol)
        pending |= sympy.Tuple(*limits[symbol]).free_symbols - limits.keys()
    candidates = {hidden[entry]: _list_entry_values(entry, whole[0], hidden[entry]) for entry in variables}
    for symbol in sorted(limits, key=str):
        lower, upper = limits[symbol]
        inner = (
            [(lower + k * upper) / (k + 1) for k in (1, 99, Rational(1, 99))]
            if (upper - lower).is_number
            else []
        )
        samples = [*_find_roots(whole[0], symbol), *_SAMPLE_VALUES, *(v for v in inner if v.is_finite)]
        candidates[symbol] = [
            v for v in samples if (v.is_integer or not symbol.is_integer) and not _is_outside(v, lower, upper)
        ]
    for point in islice(product(*candidates.values()), MAX_SAMPLE_POINTS):
        values = dict(zip(candidates, point, strict=True))
        inside = [
            (values[s] - a.xreplace(values), b.xreplace(values) - values[s]) for s, (a, b) in limits.items()
        ]
        if not all(distance.is_extended_positive for pair in inside for distance in pair):
            continue
        with suppress(ValueError):  # from Max and Min of a number that is not real
            sign, *others = (sympy.sign(part.xreplace(values)) for part in whole)
            if (
                sign.is_Integer
                and sign not in signs
                and all(s in c.signs for s, c in zip(others, context.conditions, strict=True))
            ):
                return int(sign)
    return None


def _is_outside(value: Expr, lower: Expr, upper: Expr) -> bool:
    return bool((value - lower).is_extended_nonpositive or (upper - value).is_extended_nonpositive)


def _get_limits(symbol: Symbol) -> tuple[Expr, Expr]:
    if isinstance(symbol, BoundVariable):
        return symbol.lower, symbol.upper
    return (S.Zero, symbol.size + 1) if isinstance(symbol, Index) else get_bounds(symbol)


def _list_entry_values(entry: Entry, expression: Expr, symbol: Symbol) -> list[Expr]:
    """Values near which `entry` lies with positive probability, for some admissible prior."""
    prior = get_prior(entry.source)
    if prior.support is not None:
        return list(prior.support)
    if isinstance(prior, AnyPrior):
        return [*_find_roots(expression, symbol), *_SAMPLE_VALUES] if prior.bound is None else [S.Zero]
    # An exact zero of a continuous variable has probability 0, so the sample points avoid simple numbers.
    limits = prior.limits if isinstance(prior, Density) else (S.NegativeInfinity, S.Infinity)
    shifted = (value + Rational(1, 1009) for value in _SAMPLE_VALUES)
    atoms = [mean for _, mean, variance in getattr(prior, "components", ()) if variance == 0]
    return [
        *atoms,
        *(
            v
            for v in shifted
            if (v - limits[0]).is_extended_positive and (limits[1] - v).is_extended_positive
        ),
    ]


def _find_roots(expression: Expr, symbol: Symbol) -> list[Expr]:
    """The real roots of a polynomial in `symbol` with rational coefficients."""
    polynomial = expression.as_poly(symbol) if expression.free_symbols == {symbol} else None
    if polynomial is None or not (polynomial.domain.is_QQ or polynomial.domain.is_ZZ):
        return []
    return list(dict.fromkeys(polynomial.real_roots())) if polynomial.degree() <= MAX_SOLVED_DEGREE else []


def _solve_condition(expression: Expr, signs: Signs) -> str:
    """A bound on one symbol that is equivalent to the condition, or the empty string."""
    for symbol in sorted(expression.free_symbols, key=str):
        if (slope := expression.diff(symbol)).is_Rational and slope != 0:
            relation = _RELATIONS[multiply_signs(signs, POSITIVE if slope > 0 else NEGATIVE)]
            root = sympy.expand(symbol - expression / slope)
            return f"{quote_expression(symbol)} {relation} {quote_expression(root)}"
        roots = [
            root for root in _find_roots(expression, symbol) if not _is_outside(root, *_get_limits(symbol))
        ]
        if len(roots) == 1 and (slope := slope.xreplace({symbol: roots[0]})).is_nonzero:
            relation = _RELATIONS[multiply_signs(signs, POSITIVE if slope > 0 else NEGATIVE)]
            return f"{quote_expression(symbol)} {relation} {quote_expression(roots[0])}"
    return ""
