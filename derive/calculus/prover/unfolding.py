"""Views of an expression that expose its terms and binders."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product

import sympy
from sympy import Add, Expr, Mul, S, Symbol
from sympy.core.function import AppliedUndef

from derive.calculus.certificates.binders import Binder, split_binder
from derive.calculus.certificates.goals import Context
from derive.calculus.certificates.terms import is_transparent, substitute_symbols
from derive.calculus.prover.samples import is_elementary
from derive.errors import Unsupported
from derive.expressions import Call, Index, LogZ, Node, SiteSum
from derive.expressions.symbols import create_fresh_symbol

MAX_EXPANDED_TERMS = 200


def iterate_outer_parts(expr: Expr) -> Iterator[Expr]:
    """`expr` and its parts outside every binder, outermost first."""
    yield expr
    for argument in expr.args if is_transparent(expr) else ():
        yield from iterate_outer_parts(argument)


def list_atoms(expr: Expr) -> list[Expr]:
    """The largest parts of `expr` that are neither elementary nor elementary functions of other parts."""
    if is_elementary(expr):
        return []
    if not is_transparent(expr) or isinstance(expr, AppliedUndef | sympy.KroneckerDelta):
        return [expr]
    return list(dict.fromkeys(atom for argument in expr.args for atom in list_atoms(argument)))


def _differentiate_inside(expr: Expr, variable: Symbol) -> Expr:
    """The derivative, taken under binders. `Unsupported` where a measure depends on `variable`."""
    if variable not in expr.free_symbols:
        return S.Zero
    if (parts := split_binder(expr)) and variable not in sympy.Tuple(*parts[0].arguments).free_symbols:
        return parts[0](_differentiate_inside(unfold(parts[1]), variable))
    atoms = {atom: sympy.Dummy(real=True) for atom in list_atoms(expr) if isinstance(atom, Node)}
    if expr in atoms:
        raise Unsupported(f"a measure depends on {variable}")
    outer = expr.xreplace(atoms)
    terms = (outer.diff(value) * _differentiate_inside(atom, variable) for atom, value in atoms.items())
    return Add(outer.diff(variable), *terms).xreplace({value: atom for atom, value in atoms.items()})


def _unfold_call(call: Call) -> Expr:
    body, values = call.definition.body, dict(zip(call.definition.variables, call.arguments, strict=True))
    try:
        for variable, order in zip(values, call.orders, strict=True):
            for _ in range(order):
                body = _differentiate_inside(body, variable)
    except Unsupported:
        return call
    body = body.xreplace({old: new for old, new in values.items() if isinstance(old, Index)})
    try:
        return substitute_symbols(
            body, {old: new for old, new in values.items() if not isinstance(old, Index)}
        )
    except Unsupported:
        return call


def is_averaged_function(expr: Expr) -> bool:
    """Whether `expr` calls a function of continuous parameters that is defined by an average, as psi is."""
    if not isinstance(expr, Call) or all(
        isinstance(variable, Index) for variable in expr.definition.variables
    ):
        return False
    return any(
        split_binder(atom) or isinstance(atom, LogZ) for atom in list_atoms(unfold(expr.definition.body))
    )


@lru_cache(maxsize=1 << 12)
def unfold(expr: Expr, unfolds_functions: bool = False, enters_binders: bool = False) -> Expr:
    """`expr` with its outer abbreviations written out; on request, averaged functions and inner ones too."""
    if isinstance(expr, Call) and (unfolds_functions or not is_averaged_function(expr)):
        body = _unfold_call(expr)
        return expr if body == expr else unfold(body, unfolds_functions, enters_binders)
    if enters_binders and (parts := split_binder(expr)):
        return parts[0](unfold(parts[1], unfolds_functions, True))
    if not (is_transparent(expr) and expr.has(Call)):
        return expr
    arguments = [unfold(argument, unfolds_functions, enters_binders) for argument in expr.args]
    result = expr.func(*arguments)
    # SymPy turns |2 f| into 2 |f|, which the calculus does not identify with it.
    is_rescaled = (
        isinstance(expr, sympy.Abs) and not isinstance(result, sympy.Abs) and not is_elementary(result)
    )
    return expr if is_rescaled and not enters_binders else result


def remove_factor(term: Expr, factor: Expr) -> Expr:
    """`term` over `factor`. SymPy's quotient does not cancel the exponential of a sum."""
    factors = Mul.make_args(term)
    if factor in factors:
        return Mul(*(other for other in factors if other != factor))
    return S.One if term == factor else term / factor


def split_coefficient(term: Expr) -> tuple[Expr, Expr]:
    """The elementary factors of `term`, and the others."""
    factors = Mul.make_args(term)
    return Mul(*filter(is_elementary, factors)), Mul(
        *(factor for factor in factors if not is_elementary(factor))
    )


@lru_cache(maxsize=1 << 12)
def collect_terms(expr: Expr) -> frozendict[Expr, Expr]:
    """{product of other parts: elementary coefficient}. Products are distributed, and powers are kept."""
    if expr.is_Add and not is_elementary(expr):
        pairs = [pair for term in expr.args for pair in collect_terms(term).items()]
    elif expr.is_Mul and not is_elementary(expr):
        choices = [list(collect_terms(factor).items()) for factor in expr.args]
        is_short = sympy.prod(map(len, choices)) <= MAX_EXPANDED_TERMS
        pairs = [
            (Mul(*(part for part, _ in choice)), Mul(*(weight for _, weight in choice)))
            for choice in (product(*choices) if is_short else [[split_coefficient(expr)[::-1]]])
        ]
    else:
        pairs = [split_coefficient(expr)[::-1]]
    terms: dict[Expr, Expr] = {}
    for part, weight in pairs:
        terms[part] = terms.get(part, S.Zero) + weight
    return frozendict({part: weight for part, weight in terms.items() if weight != 0})


def make_fresh(symbol: Symbol, context: Context, *exprs: Expr) -> Symbol:
    """A symbol with the range of `symbol`, whose name occurs neither in `context` nor free in `exprs`."""
    return create_fresh_symbol(symbol, set(context.symbols).union(*(expr.free_symbols for expr in exprs)))


def rebind(binder: Binder, body: Expr, variables: tuple[Symbol, ...]) -> tuple[Binder, Expr]:
    """The same average of the same body, in other `variables`."""
    renaming = dict(zip(binder.variables, variables, strict=True))
    if binder.kind is sympy.Integral:
        return Binder(binder.kind, (sympy.Tuple(*variables, *binder.arguments[0][1:]),)), body.xreplace(
            renaming
        )
    if binder.kind is SiteSum:
        return Binder(binder.kind, (sympy.Tuple(*variables), binder.arguments[1])), body.xreplace(renaming)
    return binder, body


def open_binder(expr: Expr, context: Context) -> tuple[Binder, Expr] | None:
    """The outermost binder of `expr` and its body, in variables that are new to `context`."""
    if (parts := split_binder(expr)) is None:
        return None
    variables: list[Symbol] = []
    for variable in parts[0].variables:
        variables.append(make_fresh(variable, context, expr, *variables))
    return rebind(*parts, tuple(variables))


def get_body(expr: Expr, binder: Binder) -> Expr | None:
    """The body of `expr`, if `expr` is `binder` applied to it up to the names of the variables."""
    parts = split_binder(expr)
    if parts is None or parts[0].kind is not binder.kind or len(parts[0].variables) != len(binder.variables):
        return None
    own, body = rebind(*parts, binder.variables)
    return body if own == binder and expr.free_symbols.isdisjoint(binder.variables) else None


def iterate_merged_bodies(expr: Expr, binder: Binder) -> Iterator[Expr]:
    """Each f for which `expr` is `binder`(f), by linearity. A product of two averages gives two choices."""
    choices = []
    for term, weight in collect_terms(unfold(expr, True)).items():
        factors = Mul.make_args(term)
        bodies = [(factor, body) for factor in factors if (body := get_body(factor, binder)) is not None]
        options = [(weight * term / factor, body) for factor, body in bodies] or [
            (weight * term, 1 / binder.mass)
        ]
        choices.append([outside * body for outside, body in options if not binder.binds(outside)])
    return (Add(*choice) for choice in product(*choices))


def list_binders(expr: Expr, context: Context) -> list[Binder]:
    """The distinct binders of the factors of the terms of `expr`."""
    binders: list[Binder] = []
    for factor in (factor for term in collect_terms(unfold(expr, True)) for factor in Mul.make_args(term)):
        if (parts := open_binder(factor, context)) and all(
            get_body(factor, known) is None for known in binders
        ):
            binders.append(parts[0])
    return binders
