"""Decides whether expressions are finite and real on their whole domain: one rule for each kind of node."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import permutations

import sympy
from sympy import Basic, Expr, Symbol
from sympy.codegen.cfunctions import expm1, log1p
from sympy.core.function import AppliedUndef

from derive.calculus.domain import arithmetic, averages, calls, extrema, functions, integrals
from derive.calculus.domain.context import Context
from derive.calculus.domain.intervals import NONNEGATIVE, NONZERO, POSITIVE
from derive.calculus.domain.laws import analyze_entry
from derive.calculus.domain.requirements import require_sign
from derive.calculus.domain.values import DomainError, DomainStatus, Value, quote_expression
from derive.claims import DomainCondition
from derive.errors import InputError
from derive.expressions import (
    Bracket,
    Call,
    Entry,
    Expect,
    Index,
    LogZ,
    Overlap,
    ParameterEntry,
    SiteSum,
    find_instances,
)
from derive.expressions.computed import Computed
from derive.expressions.extrema import Extremum
from derive.expressions.flows import Trajectory

MAX_EXCLUDED_SIZE = 8
_REQUIREMENTS = frozendict(
    nonzero=(NONZERO, "a quotient by {}"),
    positive=(POSITIVE, "log({})"),
    nonnegative=(NONNEGATIVE, "a root of {}"),
)


@dataclass(frozen=True)
class DomainReport:
    """The result of `analyze_domain`. Unless `status` is DEFINED, only `reason` is meaningful."""

    status: DomainStatus
    reason: str = ""
    size_conditions: tuple[Basic, ...] = ()  # such as n >= 2; the expressions are defined under them
    assumptions: tuple[str, ...] = ()  # on unspecified priors and functions, and on optimisers
    kinks: tuple[Expr, ...] = ()  # the nodes that may fail to be analytic somewhere in the domain

    @property
    def is_defined(self) -> bool:
        return self.status is DomainStatus.DEFINED

    @property
    def is_analytic(self) -> bool:
        return self.is_defined and not self.kinks

    @property
    def hypotheses(self) -> tuple[str, ...]:
        """`size_conditions` as text, and `assumptions`."""
        return *map(str, self.size_conditions), *self.assumptions


def analyze_domain(
    expressions: Iterable[Expr], given: Iterable[Basic] = (), conditions: Iterable[DomainCondition] = ()
) -> DomainReport:
    """Whether `expressions` are finite and real for all sizes, parameters, priors and functions under
    `given`.

    Free random variables count almost surely. `conditions` are further requirements, of operations that SymPy
    cancelled. DEFINED is reported only with a proof; it may exclude sizes up to MAX_EXCLUDED_SIZE.
    """
    return _analyze_domain(tuple(expressions), tuple(given), tuple(conditions))


@lru_cache(maxsize=1024)
def _analyze_domain(
    expressions: tuple[Expr, ...], given: tuple[Basic, ...], conditions: tuple[DomainCondition, ...]
) -> DomainReport:
    def attempt(min_sizes: dict[Symbol, int]) -> DomainReport | DomainError:
        merged = site_sizes | {size: max(value, site_sizes.get(size, 1)) for size, value in min_sizes.items()}
        size_conditions = tuple(size >= minimum for size, minimum in merged.items() if minimum > 1)
        try:
            value = _analyze_all(
                expressions, conditions, Context(apply_rule).assume(*given, *size_conditions)
            )
        except DomainError as error:
            return error
        except RecursionError:
            return DomainError("an expression is nested too deeply for the domain analysis", sympy.S.Zero)
        except (InputError, ValueError, TypeError) as error:  # SymPy or a prior refuses a substituted value
            return DomainError(f"an expression has no value at an argument: {error}", sympy.S.Zero)
        kinks = sorted({kink.node for kink in value.kinks if kink.is_attained}, key=hash)
        return DomainReport(
            DomainStatus.DEFINED, "", size_conditions, tuple(sorted(value.hypotheses)), tuple(kinks)
        )

    site_sizes = _find_site_sizes(expressions)
    min_sizes: dict[Symbol, int] = {}
    while isinstance(result := attempt(min_sizes), DomainError):
        new_sizes = sorted(result.sizes - min_sizes.keys(), key=str)
        if not new_sizes or not _admits_large_sizes(new_sizes, given):
            error = attempt({}) if min_sizes and result.sizes else result
            assert isinstance(error, DomainError)
            return DomainReport(error.status, error.reason)
        min_sizes |= dict.fromkeys(new_sizes, MAX_EXCLUDED_SIZE + 1)
    for size in min_sizes:
        for minimum in range(1, min_sizes[size]):
            if isinstance(smaller := attempt(min_sizes | {size: minimum}), DomainReport):
                min_sizes[size], result = minimum, smaller
                break
    return result


def _find_site_sizes(expressions: tuple[Expr, ...]) -> dict[Symbol, int]:
    """The least sizes at which the sites of delta(i, 3) and delta(i, n - 1) exist. Proofs assume them."""
    min_sizes: dict[Symbol, int] = {}
    for delta in find_instances(sympy.Tuple(*expressions), sympy.KroneckerDelta):
        for index, site in permutations(delta.args):
            if isinstance(index, Index) and index.size.is_Symbol:
                minimum = site if site.is_Integer else index.size - site + 1
                if minimum.is_Integer:
                    min_sizes[index.size] = max(int(minimum), min_sizes.get(index.size, 1))
    return dict(sorted(min_sizes.items(), key=str))


def _admits_large_sizes(sizes: list[Symbol], given: tuple[Basic, ...]) -> bool:
    """Whether `given` allows each of `sizes` to be large, so that excluding small values leaves some."""
    large = dict.fromkeys(sizes, sympy.Integer(10**30))
    return all(
        condition.xreplace(large) is not sympy.false
        for condition in given
        if len(condition.free_symbols) == 1
    )


def _analyze_all(
    expressions: tuple[Expr, ...], conditions: tuple[DomainCondition, ...], context: Context
) -> Value:
    values = [context.analyze(expression) for expression in expressions]
    for expression, requirement, given in conditions:
        inner = context.assume(*given)
        inner.analyze(expression)
        if requirement in _REQUIREMENTS:
            signs, operation = _REQUIREMENTS[requirement]
            require_sign(expression, signs, operation, inner)
    return Value().inherit(*values)


def apply_rule(node: Expr, context: Context) -> Value:
    match node:
        case sympy.Symbol():
            return arithmetic.analyze_symbol(node, context)
        case _ if node.is_Atom and node.is_number:
            return arithmetic.analyze_number(node, context)
        case sympy.Add():
            return arithmetic.analyze_sum(node, context)
        case sympy.Mul():
            return arithmetic.analyze_product(node, context)
        case sympy.Pow():
            return arithmetic.analyze_power(node, context)
        case Entry():
            return analyze_entry(node, context)
        case ParameterEntry():
            return arithmetic.analyze_parameter_entry(node, context)
        case Overlap():
            return averages.analyze_overlap(node, context)
        case SiteSum():
            return averages.analyze_site_sum(node, context)
        case Expect():
            return averages.analyze_expectation(node, context)
        case Bracket():
            return averages.analyze_bracket(node, context)
        case LogZ():
            return averages.analyze_log_partition(node, context)
        case Call():
            return calls.analyze_call(node, context)
        case Computed():
            return calls.analyze_computed(node, context)
        case Extremum():
            return extrema.analyze_extremum(node, context)
        case sympy.Max() | sympy.Min() if extrema.has_extremum(node):
            return extrema.analyze_extremum(node, context)
        case sympy.atan() | sympy.tanh() if extrema.has_extremum(node.args[0]):
            return extrema.analyze_compressed(node, context)
        case Trajectory():
            return integrals.analyze_trajectory(node, context)
        case sympy.Integral():
            return integrals.analyze_integral(node, context)
        case sympy.Sum():
            return integrals.analyze_finite_sum(node, context)
    return _apply_function_rule(node, context)


def _apply_function_rule(node: Expr, context: Context) -> Value:
    match node:
        case AppliedUndef():
            return functions.analyze_unspecified(node, node, context)
        case sympy.Derivative(expr=AppliedUndef() as call):
            return functions.analyze_unspecified(node, call, context)
        case sympy.Subs(expr=sympy.Derivative(expr=AppliedUndef() as call)):
            return functions.analyze_unspecified(
                node, call.xreplace(dict(zip(node.variables, node.point, strict=True))), context
            )
        case sympy.exp():
            return functions.analyze_exponential(node, context)
        case sympy.log():
            return functions.analyze_logarithm(node, node.args[0], context)
        case log1p():
            return functions.analyze_logarithm(node, 1 + node.args[0], context)
        case sympy.tanh() | sympy.erf() | sympy.atan() | sympy.asinh() | sympy.sinh():
            return functions.analyze_odd_function(node, context)
        case sympy.cosh():
            return functions.analyze_hyperbolic_cosine(node, context)
        case sympy.sin() | sympy.cos():
            return functions.analyze_sinusoid(node, context)
        case sympy.asin() | sympy.acos() | sympy.acosh() | sympy.atanh():
            return functions.analyze_inverse_function(node, context)
        case sympy.factorial() | sympy.gamma():
            return functions.analyze_gamma(node, context)
        case sympy.Abs():
            return functions.analyze_absolute_value(node, context)
        case sympy.Max() | sympy.Min():
            return functions.analyze_maximum(node, context)
        case sympy.sign() | sympy.Heaviside() | sympy.KroneckerDelta():
            return functions.analyze_step(node, context)
        case sympy.floor() | sympy.ceiling():
            return functions.analyze_rounding(node, context)
        case sympy.Piecewise():
            return functions.analyze_piecewise(node, context)
    if (equivalent := _rewrite_function(node)) is None:
        raise DomainError(f"the domain analysis has no rule for {quote_expression(node)}", sympy.S.Zero)
    return replace(
        context.analyze(equivalent),
        find_signs=lambda: context.find_signs(equivalent),
        bound_reciprocal=lambda: context.bound_reciprocal(equivalent),
    )


def _rewrite_function(node: Expr) -> Expr | None:
    """`node` in functions that have a rule."""
    match node:
        case sympy.tan(args=[x]):
            return sympy.sin(x) / sympy.cos(x)
        case sympy.cot(args=[x]):
            return sympy.cos(x) / sympy.sin(x)
        case sympy.coth(args=[x]):
            return 1 / sympy.tanh(x)
        case sympy.sech(args=[x]):
            return 1 / sympy.cosh(x)
        case sympy.erfc(args=[x]):
            return 1 - sympy.erf(x)
        case expm1(args=[x]):
            return sympy.exp(x) - 1
    return None
