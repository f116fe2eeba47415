"""Compilation of calls: a definition, or one of its derivatives, at a point."""

from functools import lru_cache

from sympy import Basic, S, Symbol

from derive.expressions import (
    Call,
    EntryDerivative,
    Node,
    ParameterEntry,
    Source,
    find_instances,
    get_bounds,
    get_derived_form,
)
from derive.numeric.binders import SubstitutedVariable, Substitution
from derive.numeric.compiler import CompileContext, compile_node
from derive.numeric.endpoint_limits import Approach, EndpointLimit, is_singular_at
from derive.numeric.finite_differences import DifferentiationVariable, FiniteDifference
from derive.numeric.kinks import KINKED_FUNCTIONS, require_differentiable
from derive.numeric.terms import ZERO, Constant, Term, Variable, build_product


@compile_node.register(Call)
def _compile_call(call: Call, context: CompileContext) -> Term:
    form = get_derived_form(call)
    if isinstance(form, EntryDerivative) and form.order and form.entry.free_symbols <= call.free_symbols:
        return _compile_entry_derivative(form, context)
    return _bind_arguments(call, 0, context, context)


def _compile_entry_derivative(form: EntryDerivative, context: CompileContext) -> Term:
    """Rebind the entry itself, so that the shifted body, which the calculus reads, is cross-checked too."""
    variable, operand = context.compile(form.entry), context.compile(form.operand)
    assert isinstance(variable, Variable)
    if variable not in operand.free:
        return ZERO
    bounds = form.entry.array.bounds if isinstance(form.entry, ParameterEntry) else (-S.Infinity, S.Infinity)
    derivative = FiniteDifference(
        DifferentiationVariable(variable, form.order), operand, variable, *map(context.compile, bounds)
    )
    if _has_kink(form.operand):
        require_differentiable(derivative, context.compiler.get_law)
    return build_product([derivative, context.compile(form.scale**-form.order)])


def _bind_arguments(call: Call, index: int, outer: CompileContext, inner: CompileContext) -> Term:
    """Compile the body of `call` in `inner`, with its arguments from `index` on compiled in `outer`."""
    body = call.definition.body
    if index == len(call.arguments):
        return inner.compile(body)
    symbol, order = call.definition.variables[index], call.orders[index]
    point = outer.compile(call.arguments[index])

    def compile_at(point: Term, context: CompileContext) -> Term:
        is_random = any(isinstance(variable.source, Source) for variable in point.free)
        if not order and not (is_random and body.has(Node)):
            is_integer = isinstance(point, Constant) and point.data.is_Integer and symbol.is_integer
            context = context.with_values({symbol: int(point.data) if is_integer else point})
            return _bind_arguments(call, index + 1, outer, context)
        context, variable = context.bind_symbol(symbol)
        term = _bind_arguments(call, index + 1, outer, context)
        if not order:
            return Substitution(SubstitutedVariable(variable), term, point)
        limits = map(outer.compile, get_bounds(symbol))
        derivative = FiniteDifference(DifferentiationVariable(variable, order), term, point, *limits)
        if _has_kink(call):
            require_differentiable(derivative, outer.compiler.get_law)
        return derivative

    if side := _find_singular_endpoint(call, symbol, point, outer):
        context, variable = inner.bind_symbol(symbol)
        return EndpointLimit(Approach(variable, side), compile_at(variable, context), point)
    return compile_at(point, inner)


def _find_singular_endpoint(call: Call, symbol: Symbol, point: Term, context: CompileContext) -> int:
    """Return 1 or -1 if `point` is the lower or upper end of `symbol` and needs a limit, and otherwise 0."""
    if not symbol.is_integer:
        for side, endpoint in zip((1, -1), get_bounds(symbol), strict=True):
            if not endpoint.is_infinite and point is context.compile(endpoint):
                return side * is_singular_at(call.definition.body, symbol, endpoint, any(call.orders))
    return 0


@lru_cache(maxsize=1 << 12)
def _has_kink(expr: Basic) -> bool:
    return bool(find_instances(expr, KINKED_FUNCTIONS))
