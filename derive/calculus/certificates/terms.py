"""Substitution that cannot capture, and the conditions under which an expression is defined."""

from collections.abc import Iterable, Iterator, Mapping

import sympy
from sympy import Basic, Expr, S, Symbol
from sympy.core.function import AppliedUndef

from derive.calculus.certificates.goals import Inequality, require
from derive.calculus.domain.extrema import has_extremum
from derive.expressions import (
    Bounded,
    Bracket,
    Call,
    Copy,
    Entry,
    Expect,
    Index,
    Node,
    ParameterEntry,
    SiteSum,
    binds_source,
    find_free_sources,
    find_instances,
    get_bounds,
)
from derive.expressions.computed import Computed
from derive.expressions.extrema import Extremum
from derive.priors import AnyPrior

# Defined for all real arguments.
_TOTAL = (sympy.exp, sympy.sinh, sympy.cosh, sympy.tanh, sympy.sech, sympy.sin, sympy.cos, sympy.atan,
          sympy.asinh, sympy.erf, sympy.erfc, sympy.Abs, sympy.sign, sympy.Max, sympy.Min, sympy.floor,
          sympy.KroneckerDelta, AppliedUndef, sympy.Add, sympy.Mul)  # fmt: skip
_DISCONTINUOUS = (sympy.Piecewise, sympy.sign, sympy.floor, sympy.ceiling, sympy.frac, sympy.Mod,
                  sympy.Heaviside, Computed, Extremum)  # fmt: skip


def is_transparent(expr: Basic) -> bool:
    """Whether `expr` is an operation that evaluates each of its arguments where it stands."""
    return isinstance(expr, (*_TOTAL, sympy.Pow, sympy.log))


def is_capped_extremum(expr: Expr) -> bool:
    """Whether `expr` is a `Max` or `Min` that may be finite although an extremum in it is not."""
    return isinstance(expr, sympy.Max | sympy.Min) and has_extremum(expr)


def is_real_valued(expr: Expr) -> bool:
    """False if evaluation has left an infinity, an undefined value or the imaginary unit in `expr`."""
    if is_transparent(expr):
        return all(map(is_real_valued, expr.args))
    is_exact = isinstance(expr, Expr) and not isinstance(expr, sympy.AccumBounds | sympy.Float)
    return is_exact and not expr.is_infinite and expr not in (S.NaN, S.ImaginaryUnit)


def iterate_partial_parts(expr: Expr) -> Iterator[Expr]:
    """The logarithms, powers and opaque parts of `expr` that may be undefined, innermost first."""
    if is_capped_extremum(expr):
        yield expr
        return
    if is_transparent(expr):
        for argument in expr.args:
            yield from iterate_partial_parts(argument)
    is_polynomial = expr.is_Pow and expr.exp.is_integer and expr.exp.is_nonnegative
    if not (expr.is_Atom or is_polynomial or isinstance(expr, _TOTAL)):
        yield expr


def list_presuppositions(expr: Basic) -> list[sympy.Tuple]:
    """What `expr` assumes to exist: each site past the first that it names, and each prior with moments."""
    families = {entry: entry.array for entry in find_instances(expr, ParameterEntry)}
    families |= {
        entry: getattr(entry.source, "signal", entry.source) for entry in find_instances(expr, Entry)
    }
    sites = [
        sympy.Tuple(family, position, site)
        for entry, family in families.items()
        for position, site in enumerate(entry.sites)
        if site != 1 and not isinstance(site, Index)
    ]
    priors = (
        prior for prior in find_instances(expr, AnyPrior) if prior.moment(2) is not None or prior.moment(1)
    )
    return [*sites, *map(sympy.Tuple, priors)]


def list_size_conditions(expr: Basic) -> list[Inequality]:
    """n >= 2 if `expr` names the site 2 of a signal of size n, and so on."""
    entries = (entry for entry in find_instances(expr, Entry) if isinstance(entry.source, Copy))
    pairs = (pair for entry in entries for pair in zip(entry.sites, entry.source.signal.shape, strict=False))
    return [
        Inequality(size - site) for site, size in pairs if site.is_Integer and site > 1 and size.free_symbols
    ]


def get_domain_condition(part: Expr) -> Inequality | None:
    """When the logarithm or power `part` is defined. None for an opaque part."""
    if isinstance(part, sympy.log):
        return Inequality(part.args[0], True)
    if not part.is_Pow:
        return None
    if part.exp.is_integer:
        return Inequality(part.base**2, True)
    return Inequality(part.base, not part.exp.is_positive)


def may_jump(expr: Expr) -> bool:
    """Whether `expr` holds a function that is discontinuous in some continuous parameter."""
    deltas = find_instances(expr, sympy.KroneckerDelta)
    has_step = any(step.free_symbols for step in find_instances(expr, _DISCONTINUOUS))
    return has_step or any(not symbol.is_integer for delta in deltas for symbol in delta.free_symbols)


def is_deterministic(expr: Expr) -> bool:
    """Whether no average or sum can bind anything in `expr`."""
    return not find_free_sources(expr) and not any(isinstance(symbol, Index) for symbol in expr.free_symbols)


def _admits_value(part: Expr, symbol: Symbol, value: Expr) -> bool:
    """Whether the node `part` keeps its meaning with the random `value` in place of `symbol`."""
    if isinstance(part, Expect | Bracket):
        captures = any(binds_source(part, source) for source in find_free_sources(value))
        return not captures and symbol not in part.args[1].free_symbols
    if isinstance(part, Call):
        return symbol not in part.definition.free_symbols and not any(part.orders)
    return isinstance(part, SiteSum)  # which renames its indices


def substitute_symbols(expr: Expr, values: Mapping[Symbol, Expr]) -> Expr:
    """`expr` with all `values` at once. `CertificateError` where a binder or a range would be affected."""
    values = {old: new for old, new in values.items() if old != new and old in expr.free_symbols}
    if not values:
        return expr
    sources = sympy.Tuple(*find_free_sources(expr))
    require(sources.free_symbols.isdisjoint(values), "the law of a free random variable would change")
    incoming = set().union(*(value.free_symbols for value in values.values()))
    random_symbols = {symbol for symbol, value in values.items() if not is_deterministic(value)}
    for part in find_instances(expr, Node | sympy.Integral | sympy.Sum | sympy.Derivative | sympy.Subs):
        for symbol in random_symbols & part.free_symbols:
            require(
                _admits_value(part, symbol, values[symbol]), f"a binder would capture the value of {symbol}"
            )
        if isinstance(part, sympy.Integral | sympy.Sum | sympy.Subs) and values.keys() & part.free_symbols:
            require(
                (incoming | values.keys()).isdisjoint(part.variables),
                "an integral binds a substituted symbol",
            )
    for symbol in find_instances(expr, Bounded):
        range_symbols = sympy.Tuple(*get_bounds(symbol)).free_symbols
        require(symbol in values or range_symbols.isdisjoint(values), f"the range of {symbol} would change")
    has_derivative = bool(find_instances(expr, sympy.Derivative))
    require(not has_derivative or incoming.isdisjoint(values) or len(values) == 1, "the values are coupled")
    result = expr.subs(list(values.items())) if has_derivative else expr.xreplace(values)
    require(is_real_valued(result), f"an expression is not a real number at a value of {list(values)}")
    return result


def list_parts_at(expr: Expr, variable: Symbol, points: Iterable[Expr]) -> list[Expr]:
    """The partial parts of `expr` at each of `points`. Substituting in the whole could cancel a pole."""
    parts = [part for part in dict.fromkeys(iterate_partial_parts(expr)) if variable in part.free_symbols]
    return [substitute_symbols(part, {variable: point}) for point in points for part in parts]


def replace_outer_parts(expr: Expr, values: Mapping[Expr, Expr]) -> Expr:
    """`expr` with `values` for those of its parts that stand outside every binder."""
    if expr in values or not is_transparent(expr):
        return values.get(expr, expr)
    return expr.func(*(replace_outer_parts(part, values) for part in expr.args))
