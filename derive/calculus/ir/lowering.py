"""Conversion of SymPy trees to polynomials, by unfolding definitions."""

from functools import singledispatch
from typing import NamedTuple

import sympy
from sympy import Basic, Expr, S, Symbol

from derive.calculus.ir import derivatives, functions
from derive.calculus.ir.caches import bounded_cache
from derive.calculus.ir.measures import GibbsMeasure, make_measure
from derive.calculus.ir.observations import make_likelihood
from derive.calculus.ir.polynomial import IDENTITY, Poly
from derive.calculus.ir.templates import collect_prior_symbols, collect_symbols, iterate_nested
from derive.calculus.ir.vertices import (
    DELTA,
    ORDERED,
    FreeVertex,
    get_family,
    get_free_vertex,
    get_parameter_power,
    get_site_range,
)
from derive.errors import Unsupported
from derive.expressions import (
    Bracket,
    Call,
    Copy,
    Definition,
    Entry,
    EntryDerivative,
    Expect,
    Index,
    LogZ,
    Model,
    Node,
    Noise,
    Observation,
    Overlap,
    ParameterArray,
    ParameterEntry,
    SiteSum,
    Source,
    binds_source,
    diff,
    find_free_sources,
    find_instances,
    get_bounds,
    parameter,
    total,
)
from derive.expressions.symbols import create_fresh_symbol
from derive.priors import IID, AnyPrior, Prior, finite

_MAX_UNROLLED = 6
_ANY_VALUES = AnyPrior("parameter", correlated=True)  # the family of an indexed parameter has no law


class Lowering(NamedTuple):
    """Lowers the parts of one expression, which must agree on the sizes that index each noise."""

    shapes: frozenset[tuple[tuple[Noise, int], tuple[Expr, ...]]]  # Z, Z[i] and Z[i,j] are different noises
    unrolls_sums: bool = False  # whether sums of a small fixed size are expanded term by term

    @staticmethod
    def of(expr: Basic) -> Lowering:
        sizes: dict[tuple[Noise, int], list[set[Expr]]] = {}
        for entry in find_instances(expr, Entry):
            if isinstance(entry.source, Noise):
                known = sizes.setdefault((entry.source, len(entry.sites)), [set() for _ in entry.sites])
                for seen, site in zip(known, entry.sites, strict=True):
                    if isinstance(site, Index) or site.is_Symbol:  # an index, or the last site
                        seen.add(_split_size(site.size if isinstance(site, Index) else site)[0])
        if conflicts := [
            noise for (noise, _), known in sizes.items() if any(len(seen) > 1 for seen in known)
        ]:
            raise Unsupported(f"one index of the noise {conflicts[0]} runs over two sizes")
        shapes = {z: tuple(next(iter(seen), S.Infinity) for seen in known) for z, known in sizes.items()}
        return Lowering(frozenset(shapes.items()))

    def __call__(self, expr: Expr) -> Poly:
        return _lower_expression(self, expr)

    def draw(self, source: Source | ParameterArray, indices: int = 0) -> FreeVertex:
        match source:
            case Noise():
                family = get_family(
                    source, source.law, dict(self.shapes)[source, indices], source.is_gaussian
                )
            case Observation():
                uniform = finite(dict.fromkeys(source.values, sympy.Rational(1, len(source.values))))
                family = get_family(source, uniform, source.shape, False)
            case ParameterArray():
                family = get_family(source, _ANY_VALUES, source.shape, False)
            case _:
                family = get_family(source.signal, get_family_prior(source.prior), source.signal.shape, False)
        return get_free_vertex(family, source)

    def likelihood(self, observation: Observation) -> Poly:
        """Return the weight that the draw of `observation` carries under an expectation."""
        return _lower_likelihood(self, observation)

    @staticmethod
    def site(index: Index) -> FreeVertex:
        return _lower_site(index, index.size)

    def spins(self, model: Model, label: int = 1) -> list[FreeVertex]:
        return [self.draw(Copy.from_parts(signal, label)) for signal in model.signals]

    def measure(self, model: Model) -> GibbsMeasure:
        return _lower_model(self, model)


def get_family_prior(prior: Prior) -> Prior:
    """Return the `Family.prior` of a signal with this `prior`: for independent columns, that of an entry."""
    return prior.entry if isinstance(prior, IID) else prior


class _RandomArgument(sympy.Dummy):  # type: ignore[misc]
    """The placeholder for a random argument of a definition in its body."""

    poly: Poly


@bounded_cache()
def _lower_expression(lowering: Lowering, expr: Expr) -> Poly:
    return functions.interpret_tree(expr, lambda part: _lower_leaf(lowering, part))


@bounded_cache()
def _lower_model(lowering: Lowering, model: Model) -> GibbsMeasure:
    return make_measure(lowering(model.hamiltonian), lowering.spins(model))


@bounded_cache()
def _lower_likelihood(lowering: Lowering, observation: Observation) -> Poly:
    if any(_split_size(size)[1] for size in observation.shape):
        raise Unsupported(f"the observation {observation} has a size of the form n + k")
    indices = observation.indices
    observed = lowering(total(observation.range, Entry(observation, *indices)))
    weights = [lowering(weight) for weight in observation.weights]
    law = list(zip(observation.values, weights, strict=True))
    return make_likelihood(lowering.draw(observation), list(map(lowering.site, indices)), observed, law)


def _lower_leaf(lowering: Lowering, expr: Expr) -> Poly | None:
    if isinstance(expr, _RandomArgument):
        return expr.poly
    if isinstance(expr, Index):
        raise Unsupported(f"the index {expr} is used as a number")
    if isinstance(expr, sympy.Integral):
        return _lower_integral(lowering, expr)
    if not expr.has(Node, _RandomArgument, Index, sympy.Integral):
        return Poly.scalar(expr)
    match expr:
        case Entry():
            return Poly.entry(*_lower_entry_vertices(lowering, expr))
        case ParameterEntry():
            head = get_parameter_power(S.One, bool(expr.is_positive))
            return Poly.factor(head, *_lower_entry_vertices(lowering, expr))
        case Overlap():
            i = Index("i", expr.size)
            return lowering(SiteSum(expr.args[0][i] * expr.args[1][i], sympy.Tuple(i), expr.size) / expr.size)
        case SiteSum():
            return _lower_sum(lowering, expr)
        case Expect():
            return _lower_expectation(lowering, expr)
        case Bracket():
            return _lower_bracket(lowering, expr)
        case LogZ():
            return lowering.measure(expr.model).log_z
        case Call(definition=EntryDerivative() as definition):
            return _lower_entry_derivative(lowering, definition)
        case Call():
            return _lower_call(lowering, expr)
        case sympy.Derivative() | sympy.Subs():
            return _lower_sympy_derivative(lowering, expr)
        case sympy.KroneckerDelta() if sizes := {s.size for s in expr.args if isinstance(s, Index)}:
            return Poly.factor(DELTA, *(_lower_site(site, next(iter(sizes))) for site in expr.args))
        case Node():
            return lower_node(expr, lowering)
        case sympy.Piecewise() if not find_free_sources(expr) and not expr.has(Index, _RandomArgument):
            return Poly.scalar(expr)
    return None


@singledispatch
def lower_node(node: Node, lowering: Lowering) -> Poly:
    """Lower a node of a type that registers here. Any other non-random node becomes an opaque scalar."""
    if find_free_sources(node) or any(isinstance(s, Index | _RandomArgument) for s in node.free_symbols):
        raise Unsupported(f"the calculus has no rule for {type(node).__name__}")
    return Poly.scalar(node)


def _split_size(size: Expr) -> tuple[Expr, int]:
    """Split n + k into (n, k). The last k sites are constants, so sums to n and n + k can be compared."""
    extra, base = size.as_coeff_Add()
    return (base, int(extra)) if base != 0 and extra.is_Integer and 0 < extra <= _MAX_UNROLLED else (size, 0)


def _lower_site(site: Expr, size: Expr) -> FreeVertex:
    base, _ = _split_size(size)
    if isinstance(site, Index) and site.size == base:
        return get_free_vertex(get_site_range(base), site)
    if site.is_Integer and not (base.is_Integer and site > base):
        return get_free_vertex(get_site_range(base), site)
    if not isinstance(site, Index) and (site - base).is_Integer and site - base > 0:
        return get_free_vertex(get_site_range(base, True), site - base)
    if not isinstance(site, Index) and (site - base).is_Integer and not base.is_Integer:
        return get_free_vertex(get_site_range(base), site)  # counted from the end: it may equal any number
    raise Unsupported(f"the site {site} is not known to lie between 1 and {size}")


def _lower_entry_vertices(lowering: Lowering, entry: Entry | ParameterEntry) -> list[FreeVertex]:
    """Return the draw of `entry`, then its sites."""
    source = entry.source if isinstance(entry, Entry) else entry.array
    draw = lowering.draw(source, len(entry.sites))
    if len(entry.sites) != len(draw.family.shape):
        raise Unsupported(f"{source} has the wrong number of indices")
    return [draw, *map(_lower_site, entry.sites, draw.family.shape, strict=True)]


def _lower_expectation(lowering: Lowering, node: Expect) -> Poly:
    body = lowering(node.body)
    for source in [vertex.name for vertex in body.free if isinstance(vertex.name, Observation)]:
        if binds_source(node, source):
            body = body * lowering.likelihood(source)
        elif any(binds_source(node, parent) for parent in source.parents):
            raise Unsupported(f"an average over the signal of {source}, with {source} held fixed")
    return body.bind([v for v in body.free if isinstance(v.name, Source) and binds_source(node, v.name)])


def _lower_entry_derivative(lowering: Lowering, definition: EntryDerivative) -> Poly:
    result, entry = lowering(definition.operand), definition.entry
    if isinstance(entry, Entry) and (entry.source, len(entry.sites)) not in dict(lowering.shapes):
        return Poly() if definition.order else result
    draw, *sites = _lower_entry_vertices(lowering, entry)
    products = (
        term for inner in iterate_nested(result) for weight in inner.terms.values() for term in weight
    )
    if any(draw.name in find_instances(product, ParameterArray) for product in products):
        raise Unsupported(f"a derivative in {entry} of a quantity that the calculus leaves opaque")
    for _ in range(definition.order):
        result = derivatives.differentiate_in_entry(result, draw, sites)
    return result * lowering(definition.scale**-definition.order)


def has_entry_derivative(expr: Basic) -> bool:
    return bool(find_instances(expr, EntryDerivative))


def _lower_sum(lowering: Lowering, node: SiteSum) -> Poly:
    base, extra = _split_size(node.size)
    if not node.indices:
        return lowering(node.body)
    if extra or (lowering.unrolls_sums and base.is_Integer and base <= _MAX_UNROLLED):
        if node.size == 0:
            return Poly()
        used_symbols = node.body.free_symbols | set(node.indices)
        inner = {
            index: create_fresh_symbol(Index(index.name, node.size - 1), used_symbols)
            for index in node.indices
        }
        *first, last = node.indices
        first_terms = SiteSum(node.body.xreplace(inner), sympy.Tuple(*inner.values()), node.size - 1)
        body = node.body.xreplace(inner | {last: node.size})
        last_terms = SiteSum(body, sympy.Tuple(*map(inner.get, first)), node.size - 1)
        return lowering(first_terms) + lowering(last_terms)
    vertices = [_lower_site(index, node.size) for index in node.indices]
    order = Poly.factor(ORDERED, *vertices) if len(vertices) > 1 else IDENTITY
    return (lowering(node.body) * order).bind(vertices)


def _lower_bracket(lowering: Lowering, node: Bracket) -> Poly:
    result, weight = lowering(node.body), lowering.measure(node.model).weight
    labels = {v.name.label for v in result.free if isinstance(v.name, Copy) and binds_source(node, v.name)}
    for label in sorted(labels):
        replica = dict(zip(lowering.spins(node.model), lowering.spins(node.model, label), strict=True))
        result = (result * weight.rename(replica)).bind(list(replica.values()))
    return result


def _lower_call(lowering: Lowering, call: Call) -> Poly:
    definition = call.definition
    body, values = definition.body, {}
    derivative_specs: list[tuple[Symbol, int, Expr]] = []
    hidden_vertices: dict[FreeVertex, FreeVertex] = {}
    used_symbols = definition.free_symbols | call.free_symbols | set(definition.variables)
    is_plain = not body.has(Node)
    for variable, order, argument in zip(definition.variables, call.orders, call.arguments, strict=True):
        if order and is_plain:
            body, order = derivatives.differentiate_smooth(body, variable, order), 0
        value = argument if isinstance(variable, Index) else lowering(argument).as_scalar
        if value is None and order:
            raise Unsupported("a derivative at a random point")
        if value is None:
            values[variable] = _wrap_random_argument(lowering(argument), variable, hidden_vertices)
        elif order:
            is_identity_call = argument == variable and len(call.arguments) == 1
            values[variable] = (
                variable if is_identity_call else _make_derivative_variable(variable, value, used_symbols)
            )
            used_symbols.add(values[variable])
            derivative_specs.append((values[variable], order, value))
        else:
            values[variable] = argument if not argument.has(Node) else value
    result = lowering(_substitute_arguments(body, values))
    if any(
        isinstance(symbol, _RandomArgument)
        for symbol in collect_symbols(result) | collect_prior_symbols(result)
    ):
        raise Unsupported("a random quantity as the parameter of a prior")
    for variable, order, point in reversed(derivative_specs):
        result = derivatives.make_pending_derivative(result, variable, order, point)
    return result.rename({new: old for old, new in hidden_vertices.items()}) if hidden_vertices else result


def _make_derivative_variable(variable: Symbol, point: Expr, used_symbols: set[Symbol]) -> Symbol:
    """Return a copy of `variable` with a name not in `taken`, whose range reaches `point`."""
    copy, limits = create_fresh_symbol(variable, used_symbols), derivatives.extend_range(variable, [point])
    return copy if limits == get_bounds(variable) else parameter(copy.name, *limits)


def _substitute_arguments(body: Expr, values: dict[Symbol, Expr]) -> Expr:
    """Apply `xreplace` to `body`, without replacing the variables of derivatives and integrals."""
    changed = {old: new for old, new in values.items() if old != new}
    has_binder = body.has(sympy.Derivative, sympy.Integral, sympy.Subs)
    # An observation that `body` does not average is held fixed, so its law keeps the outer parameters.
    observations = (source for source in find_free_sources(body) if isinstance(source, Observation))
    held_fixed = {source: source for source in observations if source.free_symbols & changed.keys()}
    for source in held_fixed:
        means = find_instances(body, Expect)
        if has_binder or any(source in find_free_sources(m.body) - find_free_sources(m) for m in means):
            raise Unsupported(f"a substitution in the law of {source}, which is held fixed elsewhere")
    if not has_binder:
        return body.xreplace(changed | held_fixed)
    used_symbols = sympy.Tuple(body, *changed.values()).atoms(Symbol)
    placeholders: dict[Symbol, Symbol] = {}
    for old in (old for old in changed if not isinstance(old, Index)):
        placeholders[old] = create_fresh_symbol(old, used_symbols | set(placeholders.values()))
    body = body.xreplace({old: new for old, new in changed.items() if old not in placeholders})
    return body.subs(list(placeholders.items())).subs(
        [(placeholders[old], changed[old]) for old in placeholders]
    )


def _wrap_random_argument(
    argument: Poly, variable: Symbol, hidden_vertices: dict[FreeVertex, FreeVertex]
) -> _RandomArgument:
    """Rename the free vertices of `argument`, so that no average or sum in the body binds them."""
    for vertex in argument.free:
        if not vertex.is_constant:
            hidden_vertices.setdefault(vertex, FreeVertex(vertex.kind))
    placeholder = _RandomArgument(variable.name, **variable.assumptions0)
    placeholder.poly = argument.rename(hidden_vertices)
    return placeholder


def _lower_sympy_derivative(lowering: Lowering, expr: Expr) -> Poly:
    if isinstance(expr, sympy.Subs):
        if not expr.has(_RandomArgument) and all(
            lowering(node).as_scalar == node for node in expr.atoms(Node)
        ):
            return Poly.scalar(expr)
        return lowering(Definition("", expr.variables, expr.expr)(*expr.point))
    if all(isinstance(v, _RandomArgument) for v in expr.variables) and len(expr.expr.args) == 1:
        [inside] = expr.expr.args
        return functions.apply_function(
            expr.xreplace({inside: functions.get_placeholder(0)}), [lowering(inside)]
        )
    body = expr.expr
    for variable, order in expr.variable_count:
        body = diff(body, variable, int(order))
    return lowering(body)


def _lower_integral(lowering: Lowering, integral: Expr) -> Poly:
    *inner, limits = integral.limits
    if len(limits) != 3 or any(limit.is_infinite for limit in limits[1:]):
        raise Unsupported("the calculus integrates between finite limits only")
    variable, start, end = limits
    ends = [lowering(limit).as_scalar for limit in (start, end)]
    if None in ends:
        raise Unsupported("an integral with a random limit")
    body = sympy.Integral(integral.function, *inner) if inner else integral.function
    result, rest = Poly(), S.Zero
    for term in sympy.Add.make_args(sympy.expand_mul(body, deep=False)):
        if (primitive := _find_antiderivative(term, variable)) is None:
            rest += term
        else:
            result.add(lowering(primitive.xreplace({variable: end}) - primitive.xreplace({variable: start})))
    depth = len(find_instances(rest, sympy.Integral))
    bound_variable = derivatives.get_integration_variable(variable, ends, depth, integral.free_symbols)
    return result + derivatives.make_integral(
        lowering(_substitute_arguments(rest, {variable: bound_variable})), bound_variable, *ends
    )


def has_integrated_derivative(expr: Basic) -> bool:
    """Return whether `expr` has a derivative under an integral, which lowering may integrate."""
    calls = (
        call
        for integral in find_instances(expr, sympy.Integral)
        for call in find_instances(integral.function, Call)
    )
    return any(any(call.orders) for call in calls)


def _find_antiderivative(term: Expr, variable: Symbol) -> Expr | None:
    """Return F, if `term` is a multiple of a derivative F' whose argument is linear in `variable`."""
    constant, call = term.as_independent(variable, as_Add=False)
    if not isinstance(call, Call) or variable in call.definition.free_symbols | constant.free_symbols:
        return None
    dependent = [
        position for position, argument in enumerate(call.arguments) if variable in argument.free_symbols
    ]
    if len(dependent) != 1 or not call.orders[dependent[0]]:
        return None
    if find_instances(call.definition, derivatives.JUMP_FUNCTIONS):
        return None
    slope = call.arguments[dependent[0]].diff(variable)
    if variable in slope.free_symbols:
        return None
    orders = [order - (position == dependent[0]) for position, order in enumerate(call.orders)]
    return constant / slope * call.definition.derivative(*orders)(*call.arguments)
