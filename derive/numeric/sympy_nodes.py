"""Compilation of SymPy's own nodes: arithmetic, functions, conditions, sums, derivatives and integrals."""

from fractions import Fraction
from functools import lru_cache, reduce

import sympy
from sympy import Basic, Expr, S, Symbol
from sympy.core.function import AppliedUndef

from derive.errors import Unsupported
from derive.expressions import Definition, diff
from derive.numeric.binders import Integral, IntegrationVariable
from derive.numeric.compiler import MAX_TERMS, CompileContext, compile_node
from derive.numeric.kinks import KINKED_FUNCTIONS, Kink
from derive.numeric.terms import (
    ONE,
    ZERO,
    Choice,
    Constant,
    Function,
    Product,
    Sum,
    Term,
    Variable,
    VariableId,
    build_difference,
    build_power,
    build_product,
    build_sum,
)


@compile_node.register(Symbol)
def _compile_symbol(symbol: Symbol, context: CompileContext) -> Term:
    # `CompileContext.compile` turns a symbol with an integer value into a constant before it gets here.
    value = context.values.get(symbol)
    return value if isinstance(value, Term) else Variable(VariableId(symbol))


@compile_node.register(sympy.Add)
def _compile_add(expr: Expr, context: CompileContext) -> Term:
    return build_sum(map(context.compile, expr.args))


@compile_node.register(sympy.Mul)
def _compile_mul(expr: Expr, context: CompileContext) -> Term:
    # At a site that a condition excludes from a sum, the other factors need not be defined.
    conditions = (factor for factor in expr.args if _is_site_condition(factor))
    if any(context.compile(condition) is ZERO for condition in conditions):
        return ZERO
    return build_product(map(context.compile, expr.args))


@lru_cache(maxsize=1 << 14)
def _is_site_condition(expr: Expr) -> bool:
    summands = (summand.as_coeff_Mul()[1] for summand in sympy.Add.make_args(expr))
    return not expr.is_number and all(
        each == 1 or isinstance(each, sympy.KroneckerDelta) for each in summands
    )


@compile_node.register(sympy.Pow)
def _compile_pow(expr: Expr, context: CompileContext) -> Term:
    base, exponent = map(context.compile, expr.args)
    if isinstance(exponent, Constant) and exponent.data.is_Rational:
        # A root would amplify the rounding error of a base such as 1 - t at t = 1.
        if exponent.data.q > 1 and exponent.data > 0 and _compute_exactly(base) == 0:
            return ZERO
        return build_power(base, Fraction(exponent.data.p, exponent.data.q))
    return Function("exp", build_product([exponent, Function("log", base)]))


def _compute_exactly(term: Term) -> Expr:
    """Return the value of `term` if it consists of sums and products of constants, and otherwise NaN."""
    if isinstance(term, Constant):
        return term.data
    if term.free or not isinstance(term, Sum | Product):
        return S.NaN
    return (sympy.Add if isinstance(term, Sum) else sympy.Mul)(*map(_compute_exactly, term.children))


@compile_node.register(sympy.Function)
def _compile_function(expr: Expr, context: CompileContext) -> Term:
    if isinstance(expr, AppliedUndef):
        test_function = context.compiler.functions.get(expr.func)
        if test_function is None:
            raise Unsupported(f"the function {expr.func} has no value")
        arguments = dict(zip(test_function.variables, map(context.compile, expr.args), strict=True))
        return context.with_values(arguments).compile(test_function.expr)
    if len(expr.args) != 1 and not isinstance(expr, sympy.Heaviside):
        raise Unsupported(f"the function {expr.func} cannot be evaluated")
    argument = context.compile(expr.args[0])
    result = Function(expr.func.__name__, argument)
    return Kink(expr, result, argument) if isinstance(expr, KINKED_FUNCTIONS) else result


@compile_node.register(sympy.Max)
@compile_node.register(sympy.Min)
def _compile_min_max(expr: Expr, context: CompileContext) -> Term:
    def select(first: Term, second: Term) -> Term:
        branches = (first, second) if isinstance(expr, sympy.Max) else (second, first)
        return Choice(">", build_difference(first, second), *branches)

    first, *others = map(context.compile, expr.args)
    return Kink(expr, reduce(select, others, first), *(build_difference(first, other) for other in others))


@compile_node.register(sympy.Piecewise)
def _compile_piecewise(expr: Expr, context: CompileContext) -> Term:
    result: Term = Constant(S.NaN)
    for value, condition in reversed(expr.args):
        result = _compile_condition(condition, context.compile(value), result, context)
    relations = (relation for _, condition in expr.args for relation in condition.atoms(sympy.Rel))
    return Kink(expr, result, *(context.compile(relation.lhs - relation.rhs) for relation in relations))


@compile_node.register(sympy.KroneckerDelta)
def _compile_kronecker_delta(expr: Expr, context: CompileContext) -> Term:
    return Choice("==", build_difference(*map(context.compile, expr.args[:2])), ONE, ZERO)


def _compile_condition(condition: Basic, if_true: Term, if_false: Term, context: CompileContext) -> Term:
    if condition in (S.true, S.false):
        return if_true if condition else if_false
    if isinstance(condition, sympy.And):
        return reduce(
            lambda rest, part: _compile_condition(part, rest, if_false, context), condition.args, if_true
        )
    if isinstance(condition, sympy.Or):
        return reduce(
            lambda rest, part: _compile_condition(part, if_true, rest, context), condition.args, if_false
        )
    if isinstance(condition, sympy.Eq | sympy.Ne):
        branches = (if_true, if_false) if isinstance(condition, sympy.Eq) else (if_false, if_true)
        return Choice("==", build_difference(*map(context.compile, condition.args)), *branches)
    if not hasattr(condition, "gts"):
        raise Unsupported(f"the condition {condition} cannot be evaluated")
    difference = build_difference(context.compile(condition.gts), context.compile(condition.lts))
    return Choice(">=" if "=" in condition.rel_op else ">", difference, if_true, if_false)


@compile_node.register(sympy.Sum)
def _compile_sum(node: Expr, context: CompileContext) -> Term:
    *inner_limits, (index, first, last) = node.limits
    body = sympy.Sum(node.function, *inner_limits) if inner_limits else node.function
    start, stop = context.compile_integer(first), context.compile_integer(last) + 1
    if stop - start > MAX_TERMS:
        raise Unsupported(f"a sum has too many terms at this size (more than {MAX_TERMS})")
    return build_sum(context.with_values({index: value}).compile(body) for value in range(start, stop))


@compile_node.register(sympy.Derivative)
def _compile_derivative(node: Expr, context: CompileContext) -> Term:
    body = node.expr
    for variable, order in node.variable_count:
        if not variable.is_Symbol:
            raise Unsupported(f"a derivative in {variable}")
        body = diff(body, variable, int(order))
    return context.compile(body)


@compile_node.register(sympy.Subs)
def _compile_subs(node: Expr, context: CompileContext) -> Term:
    return context.compile(Definition("", node.variables, node.expr)(*node.point))


@compile_node.register(sympy.Integral)
def _compile_integral(node: Expr, context: CompileContext) -> Term:
    *inner_limits, outer_limit = node.limits
    if len(outer_limit) != 3:
        raise Unsupported("an integral without limits")
    symbol, *limits = outer_limit
    inner, variable = context.bind_symbol(symbol)
    body = inner.compile(sympy.Integral(node.function, *inner_limits) if inner_limits else node.function)
    has_infinite_limit = any(limit.is_infinite for limit in limits)
    return Integral(IntegrationVariable(variable, has_infinite_limit), body, *map(context.compile, limits))
