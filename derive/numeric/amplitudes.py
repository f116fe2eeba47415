"""The multipliers of the noise in non-polynomial subexpressions, which set the quadrature order."""

from functools import lru_cache, singledispatch
from itertools import product
from typing import NamedTuple

import sympy
from sympy import Basic, Dummy, Expr, S
from sympy.core.function import AppliedUndef, UndefinedFunction

from derive.expressions import (
    Bracket,
    Call,
    Entry,
    Expect,
    LogZ,
    Node,
    Noise,
    Observation,
    Overlap,
    ParameterEntry,
    SiteSum,
    Source,
    find_instances,
)
from derive.numeric.array_values import get_representative_symbol
from derive.numeric.float_functions import create_auxiliary_symbol
from derive.priors import IID, Density, FiniteRows, Mixture, OneHot, Prior

_MAX_SUMMANDS = 64


class _Summand(NamedTuple):
    """The magnitude of one term of an expanded expression, and its degree in the quadrature variables."""

    magnitude: Expr
    degree: int


_UNIT = frozenset([_Summand(S.One, 0)])


@lru_cache(maxsize=256)
def get_prior_radius(prior: Prior) -> Expr:
    """Return the magnitude of a typical large entry, or a symbol for it if `prior` is arbitrary."""
    if isinstance(prior, IID):
        return get_prior_radius(prior.entry)
    if isinstance(prior, OneHot):
        return S.One
    if isinstance(prior, FiniteRows):
        return sympy.Max(
            *(abs(entry) for _, row in prior.atoms_with_weights for entry in row), evaluate=False
        )
    if isinstance(prior, Mixture):
        return sympy.Max(
            *(abs(mean) + sympy.sqrt(variance) for _, mean, variance in prior.components), evaluate=False
        )
    if isinstance(prior, Density):
        return S.One if any(limit.is_infinite for limit in prior.limits) else sum(map(abs, prior.limits))
    return create_auxiliary_symbol("radius", prior)


@lru_cache(maxsize=256)
def get_frequency_symbol(function: UndefinedFunction) -> Dummy:
    """Return the parameter that sets the frequency of the test function for `function`."""
    return create_auxiliary_symbol(f"rate of {function}", function)


@lru_cache(maxsize=1 << 14)
def _estimate_summands(expr: Basic) -> frozenset[_Summand]:
    """Return the terms of the expansion of `expr`, with random factors replaced by their magnitudes."""
    if not expr.has(Node, sympy.KroneckerDelta):
        return frozenset([_Summand(expr.replace(sympy.Integral, _apply_midpoint_rule), 0)])
    if isinstance(expr, Entry | Overlap):
        sources = [expr.source] if isinstance(expr, Entry) else expr.args
        return _multiply_summands([frozenset([_estimate_entry(source)]) for source in sources])
    if isinstance(expr, Expect) and not expr.over:
        return frozenset(_Summand(summand.magnitude, 0) for summand in _estimate_summands(expr.body))
    if isinstance(expr, SiteSum | Bracket | Expect):
        return _estimate_summands(expr.body)
    if isinstance(expr, Call):
        return _estimate_summands(inline_call(expr))
    if expr.is_Add:
        return frozenset().union(*map(_estimate_summands, expr.args))
    if expr.is_Mul:
        return _multiply_summands([_estimate_summands(arg) for arg in expr.args])
    if expr.is_Pow and expr.exp.is_Integer and expr.exp > 0:
        summands = _estimate_summands(expr.base)
        return frozenset(_Summand(each.magnitude**expr.exp, each.degree * int(expr.exp)) for each in summands)
    plain = expr.xreplace({entry: get_representative_symbol(entry) for entry in expr.atoms(ParameterEntry)})
    is_deterministic = not plain.has(Node, sympy.KroneckerDelta, S.NaN, S.ComplexInfinity)
    return _estimate_summands(plain) if is_deterministic else _UNIT


def _apply_midpoint_rule(integrand: Expr, *limits: sympy.Tuple) -> Expr:
    for variable, lower, upper in limits:
        is_finite = not (lower.is_infinite or upper.is_infinite)
        integrand = integrand.subs(variable, (lower + upper) / 2) * (upper - lower) if is_finite else S.One
    return integrand


def _estimate_entry(source: Source) -> _Summand:
    if isinstance(source, Observation):
        return _Summand(max(map(abs, source.values)), 0)
    if isinstance(source, Noise) and source.is_gaussian:
        return _Summand(S.One, 1)
    prior = source.law if isinstance(source, Noise) else source.prior
    prior = prior.entry if isinstance(prior, IID) else prior
    is_continuous = prior.support is None and isinstance(prior, Mixture | Density)
    return _Summand(get_prior_radius(prior), int(is_continuous))


def _multiply_summands(factors: list[frozenset[_Summand]]) -> frozenset[_Summand]:
    result = _UNIT
    for factor in factors:
        summands = set()
        for first, second in product(result, factor):
            coefficient, rest = (first.magnitude * second.magnitude).as_coeff_Mul()
            summands.add(_Summand(rest * abs(coefficient), first.degree + second.degree))
        if len(summands) > _MAX_SUMMANDS:
            by_degree = sorted(
                summands, key=lambda each: (-each.degree, sympy.default_sort_key(each.magnitude))
            )
            summands = set(by_degree[:_MAX_SUMMANDS])
        result = frozenset(summands)
    return result


@lru_cache(maxsize=1 << 12)
def inline_call(call: Call) -> Expr:
    """Return the body of the definition at the arguments of `call`, ignoring all derivatives."""
    body, values = call.definition.body, dict(zip(call.definition.variables, call.arguments, strict=True))
    body = body.replace(lambda part: isinstance(part, sympy.Derivative), lambda part: part.expr)
    integrated = {variable for integral in body.atoms(sympy.Integral) for variable in integral.variables}
    substitutions = {old: new for old, new in values.items() if old != new and old not in integrated}
    inlined = body.xreplace(substitutions)
    if inlined.has(
        S.NaN, S.ComplexInfinity
    ):  # a singular endpoint, which the evaluator approaches as a limit
        return body.xreplace({old: S.Half if new.is_number else new for old, new in substitutions.items()})
    return inlined


def _find_argument_amplitudes(argument: Basic, gain: Expr = S.One) -> frozenset[Expr]:
    return find_amplitudes(argument) | {
        gain * each.magnitude for each in _estimate_summands(argument) if each.degree
    }


@lru_cache(maxsize=1 << 14)
def find_amplitudes(expr: Basic) -> frozenset[Expr]:
    """Return the multipliers of the noise in every Hamiltonian and function argument of `expr`."""
    return find_node_amplitudes(expr) if expr.has(Node, sympy.Integral) else frozenset()


@singledispatch
def find_node_amplitudes(expr: Basic) -> frozenset[Expr]:
    """A node type that binds a parameter registers here, and eliminates it with `substitute_points`."""
    if isinstance(expr, Bracket | LogZ):
        return _find_argument_amplitudes(expr.model.hamiltonian).union(*map(find_amplitudes, expr.args[:-1]))
    if isinstance(expr, Entry) and isinstance(expr.source, Observation):
        return frozenset().union(*map(find_amplitudes, expr.source.weights))
    if isinstance(expr, Call):
        return find_amplitudes(inline_call(expr)).union(*map(find_amplitudes, expr.arguments))
    if isinstance(expr, sympy.Integral):
        result = find_amplitudes(expr.function) | {
            get_frequency_symbol(use.func) / 4 for use in find_instances(expr, AppliedUndef)
        }
        for variable, *limits in expr.limits:
            finite_limits = [limit for limit in limits if not limit.is_infinite]
            result = substitute_points(result, variable, finite_limits or [S.One])
        return result
    is_polynomial = expr.is_Pow and expr.exp.is_integer and expr.exp.is_positive
    if isinstance(expr, sympy.Function | sympy.Max | sympy.Min | sympy.Pow) and not is_polynomial:
        gain = get_frequency_symbol(expr.func) if isinstance(expr, AppliedUndef) else S.One
        return frozenset().union(
            *(
                _find_argument_amplitudes(arg, gain) if isinstance(arg, Expr) else find_amplitudes(arg)
                for arg in expr.args
            )
        )
    return frozenset().union(*map(find_amplitudes, expr.args))


def substitute_points(exprs: frozenset[Expr], variable: Expr, points: list[Expr]) -> frozenset[Expr]:
    """Return the values of `exprs` at each of `points` for `variable`, omitting the undefined ones."""
    values = {expr.subs(variable, point) for expr in exprs for point in points}
    return frozenset(value for value in values if not value.has(S.ComplexInfinity, S.NaN, Node))


@lru_cache(maxsize=1 << 14)
def estimate_degree(expr: Basic) -> int:
    """Return the highest degree in the quadrature variables of `expr` or of an average inside it."""
    own_degree = (
        max((each.degree for each in _estimate_summands(expr)), default=0) if isinstance(expr, Expr) else 0
    )
    parts = [inline_call(expr)] if isinstance(expr, Call) else [arg for arg in expr.args if arg.has(Node)]
    return max([own_degree, *map(estimate_degree, parts)])
