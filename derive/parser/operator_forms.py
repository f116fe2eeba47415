"""The operators E, Var, Cov, at, integral, sup, inf, series, delta, O and o."""

from collections.abc import Callable, Sequence

from sympy import Expr, KroneckerDelta, Symbol

from derive.expressions import Cov, E, O, Observation, Var, at, get_bounds, inf, integral, o, series, sup
from derive.expressions.averages import DisorderFamily
from derive.parser.complexity import MAX_ORDER
from derive.parser.condition_scopes import bind_interval, bind_point
from derive.parser.index_inference import get_binders
from derive.parser.scoped_builder import ScopedBuilder
from derive.parser.source import SyntaxNode
from derive.parser.syntax import get_arguments

_MOMENTS: frozendict[str, tuple[int, Callable[..., Expr]]] = frozendict(E=(1, E), Var=(1, Var), Cov=(2, Cov))


def build_moment(builder: ScopedBuilder, tree: SyntaxNode) -> Expr:
    """E, Var or Cov, each with an optional list of families that are held fixed."""
    name, arguments = tree.children[0], get_arguments(tree)
    operand_count, construct = _MOMENTS[name]
    held_fixed = _resolve_families(builder, arguments.pop()) if arguments[-1].data == "held_fixed" else ()
    builder.check_argument_count(tree, len(arguments), operand_count)
    with builder.enter_scope(in_expectation=True), builder.source.locate_errors(tree):
        return construct(*map(builder.evaluate, arguments), given=held_fixed)


def _resolve_families(builder: ScopedBuilder, tree: SyntaxNode) -> tuple[DisorderFamily, ...]:
    families = []
    for name in tree.children:
        entry, _ = builder.resolve_name(name)
        if entry.kind not in ("planted value", "noise") and not isinstance(entry.value, Observation):
            hint = "; the mean given the observations is the bracket <f>" * (entry.kind == "observation")
            cause = f"only a planted value or a noise can be held fixed, and `{name}` is neither{hint}"
            raise builder.source.make_error(name, cause)
        families.append((entry.signal or entry).value)
    return tuple(families)


def build_substitution(
    builder: ScopedBuilder, tree: SyntaxNode, arguments: Sequence[SyntaxNode] = ()
) -> Expr:
    """at(f, t = VALUE, ...). `arguments` default to those of the call `tree`."""
    body_tree, *assignments = arguments or get_arguments(tree)
    if not assignments or any(assignment.data != "assignment" for assignment in assignments):
        raise builder.source.make_error(tree, "a substitution is written at(EXPRESSION, t = VALUE)")
    point: dict[Symbol, Expr] = {}
    with builder.enter_scope():
        for name, value_tree in (assignment.children for assignment in assignments):
            variable = builder.context.bound_symbols.get(name)
            if variable is None:
                entry, variable = builder.resolve_name(name)
                if entry.kind != "parameter":
                    raise builder.source.make_error(name, f"`at` sets a parameter, and `{name}` is none")
            if variable in point:
                raise builder.source.make_error(name, f"`{name}` is set twice")
            point[variable] = builder.evaluate(value_tree)
        with builder.collect_conditions() as conditions:
            body = builder.evaluate(body_tree)
    with builder.source.locate_errors(assignments[0] if len(assignments) == 1 else tree):
        result = at(body, point)
        builder.conditions += bind_point(conditions, point)
    return result


def build_interval_operator(builder: ScopedBuilder, tree: SyntaxNode) -> Expr:
    """integral, sup or inf: over the range of a parameter, or between two limits."""
    name, arguments = tree.children[0], get_arguments(tree)
    if len(arguments) not in (2, 4) or arguments[1].data != "name":
        cause = f"{name} is written {name}(EXPRESSION, t) or {name}(EXPRESSION, t, LOWER, UPPER)"
        raise builder.source.make_error(tree, cause)
    body_tree, variable_tree, *limit_trees = arguments
    undeclared = [Symbol(str(token), real=True) for token in get_binders(tree, builder.symbols)]
    with builder.enter_scope():
        variable = undeclared[0] if undeclared else builder.evaluate(variable_tree)
        limits = [builder.evaluate_limit(limit, builder.symbols) for limit in limit_trees]
    with builder.enter_scope(undeclared), builder.collect_conditions() as conditions:
        body = builder.evaluate(body_tree)
    with builder.source.locate_errors(variable_tree):
        result = {"integral": integral, "sup": sup, "inf": inf}[name](body, variable, *limits)
        builder.conditions += bind_interval(conditions, variable, *(limits or get_bounds(variable)))
    return result


def build_series(builder: ScopedBuilder, tree: SyntaxNode) -> Expr:
    """series(f, s, POINT, ORDER)."""
    arguments = builder.require_arguments(tree)
    if len(arguments) != 4:
        raise builder.source.make_error(tree, "a series is written series(EXPRESSION, s, POINT, ORDER)")
    with builder.enter_scope():
        variable, point, order = map(builder.evaluate, arguments[1:])
        with builder.collect_conditions() as conditions:
            body = builder.evaluate(arguments[0])
    if not (order.is_Integer and 1 <= order <= MAX_ORDER):
        cause = f"the order of a series is a whole number from 1 to the limit of {MAX_ORDER}"
        raise builder.source.make_error(arguments[3], cause)
    with builder.source.locate_errors(arguments[1]):
        result = series(body, variable, point, order)
        builder.conditions += bind_point(conditions, {variable: point})
    return result


def build_delta(builder: ScopedBuilder, tree: SyntaxNode) -> Expr:
    """delta(a, b): 1 if a equals b, and otherwise 0."""
    with builder.enter_scope():
        return KroneckerDelta(*map(builder.evaluate, builder.require_arguments(tree, 2)))


def build_remainder(builder: ScopedBuilder, tree: SyntaxNode) -> Expr:
    """O(SCALE) or o(SCALE), optionally followed by the variables of the limit."""
    name = tree.children[0]
    if not builder.context.allows_remainders:
        cause = f"{name}(...) can only be added to a member of a check, outside every function and average"
        raise builder.source.make_error(tree, cause)
    with builder.enter_scope(), builder.source.locate_errors(tree):
        return (O if name == "O" else o)(*map(builder.evaluate, get_arguments(tree)))


BUILDERS: frozendict[str, Callable[[ScopedBuilder, SyntaxNode], Expr]] = frozendict(
    E=build_moment,
    Var=build_moment,
    Cov=build_moment,
    at=build_substitution,
    integral=build_interval_operator,
    sup=build_interval_operator,
    inf=build_interval_operator,
    series=build_series,
    delta=build_delta,
    KroneckerDelta=build_delta,
    O=build_remainder,
    o=build_remainder,
)
