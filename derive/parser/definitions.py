"""The statements `let` and `observe`."""

from collections.abc import Sequence
from functools import lru_cache

from lark import Tree
from sympy import Add, Basic, Dummy, Expr, expand_mul

from derive.claims import DomainCondition
from derive.expressions import (
    Call,
    Channel,
    Copy,
    Definition,
    Entry,
    Index,
    Noise,
    Observation,
    SiteSum,
    Source,
    find_free_sources,
    find_instances,
    named,
    replace_copies,
)
from derive.parser.builder import ExpressionBuilder, find_free_replicas
from derive.parser.condition_scopes import restrict_to_ranges
from derive.parser.operators import is_constant
from derive.parser.prior_builder import NAMED_PRIORS, PriorBuilder
from derive.parser.source import SyntaxNode
from derive.parser.tokens import LAWS


@lru_cache(maxsize=1 << 12)
def expand_abbreviations(expr: Basic) -> Basic:
    """`expr` with the bodies of its abbreviations and observations in place of their names."""
    if isinstance(expr, Call) and expr.definition.name and not any(expr.orders):
        point = dict(zip(expr.definition.variables, map(expand_abbreviations, expr.arguments), strict=True))
        return expand_abbreviations(expr.definition.body).subs(point, simultaneous=True)
    arguments = tuple(map(expand_abbreviations, expr.args))
    return expr if arguments == expr.args else expr.func(*arguments)


def build_let(builder: ExpressionBuilder, statement: SyntaxNode) -> Expr | None:
    """Defines the name, and returns the abbreviation; None for a constant, which is substituted instead."""
    name, signature, _, tree = statement.children
    entry = builder.symbols.declared[name]
    indices = tuple(map(builder.inference.get_index, builder.inference.free_indices[name].values()))
    parameters = [builder.resolve_name(t)[1] for t in signature.children] if entry.takes_arguments else []
    with builder.collect_conditions() as conditions:
        builder.open_entries = []
        body = builder.build(tree, indices, open_indices=frozenset(indices))
    entry.open_entries = tuple(dict.fromkeys(builder.open_entries))
    entry.conditions, entry.arity = tuple(dict.fromkeys(conditions)), len(parameters)
    if variables := indices or parameters:
        entry.value = Definition(str(name), variables, body)
        return entry.value(*variables)
    entry.value = body if is_constant(body) else named(str(name), body)
    return None if is_constant(body) else entry.value


def build_observation(
    builder: ExpressionBuilder, statement: SyntaxNode, given: Sequence[Basic] = ()
) -> Channel | Observation:
    """Defines the observation. The weights of a finite law must be probabilities where `given` holds."""
    name, _, relation, tree, over = statement.children
    indices = tuple(map(builder.inference.get_index, builder.inference.free_indices[name].values()))
    index_range = builder.build_range(over, indices)
    observation: Channel | Observation
    with builder.collect_conditions() as conditions, builder.source.locate_errors(tree):
        if relation == "~":
            law = _LawBuilder(builder, indices).build_prior(tree)
            observation = Observation(str(name), indices, law, index_range, given=given)
        else:
            # Expanded, because the Hamiltonian holds each abbreviation twice: of X, and of the replica.
            observed = expand_abbreviations(builder.build(tree, indices, relations=index_range.relations))
            signal, noise, amplitude = _split_observation(builder, builder.require_real(observed, tree), tree)
            builder.add_condition(amplitude, "nonzero")
            observation = Channel(str(name), signal, noise, index_range, amplitude, indices=indices)
    entry = builder.symbols.declared[name]
    entry.value = observation.observation if isinstance(observation, Channel) else observation
    entry.conditions, builder.observations[name] = tuple(conditions), observation
    builder.conditions += restrict_to_ranges(
        [*conditions, *map(_convert_to_replica, conditions)], index_range
    )
    return observation


class _LawBuilder(PriorBuilder):
    """Builds the law of an observation. `builder` builds its weights, which may hold `indices`."""

    def __init__(self, builder: ExpressionBuilder, indices: tuple[Index, ...]) -> None:
        super().__init__(builder.source)
        self._builder, self._indices, self.conditions = builder, indices, builder.conditions

    def evaluate(self, tree: SyntaxNode) -> Expr:
        if self._holds_law(tree):
            return super().evaluate(tree)
        weight = expand_abbreviations(self._builder.build(tree, self._indices))
        _reject_replicas(self._builder, weight, tree)
        return weight

    def _holds_law(self, tree: SyntaxNode) -> bool:
        head = tree.children[0]
        if tree.data == "name":
            return head in NAMED_PRIORS and not self._builder.symbols.is_declared(head)
        subtrees = (child for child in tree.children if isinstance(child, Tree))
        return (tree.data == "call" and head in LAWS) or any(map(self._holds_law, subtrees))


def _reject_replicas(builder: ExpressionBuilder, expr: Expr, tree: SyntaxNode) -> None:
    if find_free_replicas(expr):
        cause = "an observation holds planted values, such as X, and no replica, such as x"
        raise builder.source.make_error(tree, cause)


def _split_observation(
    builder: ExpressionBuilder, observed: Expr, tree: SyntaxNode
) -> tuple[Expr, Entry, Expr]:
    """(signal, noise, amplitude), such that `observed` is signal + amplitude * noise."""
    _reject_replicas(builder, observed, tree)
    outside_sums = observed.xreplace({part: Dummy() for part in find_instances(observed, SiteSum)})
    noises = [entry for entry in outside_sums.atoms(Entry) if isinstance(entry.source, Noise)]
    if len(noises) > 1:  # a noise that multiplies the signal is a known design
        terms = Add.make_args(expand_mul(observed, deep=False))
        noises = [z for z in noises if any(t.has(z) and find_free_sources(t) == {z.source} for t in terms)]
    if len(noises) != 1 or noises[0].source not in find_free_sources(observed):
        cause = f"an observation needs exactly one noise term, and this has {len(noises)}"
        raise builder.source.make_error(tree, cause)
    placeholder = Dummy("noise", real=True)
    linear = observed.xreplace({noises[0]: placeholder})
    amplitude = linear.diff(placeholder)
    if placeholder in amplitude.free_symbols:
        cause = f"an observation is SIGNAL + AMPLITUDE {noises[0]}, linear in its noise"
        raise builder.source.make_error(tree, cause)
    return linear.xreplace({placeholder: 0}), noises[0], amplitude


def _convert_to_replica(condition: DomainCondition) -> DomainCondition:
    """`condition` with replicas in place of planted values, as in the Hamiltonian of a channel."""
    planted = (source for source in find_free_sources(condition.expression) if isinstance(source, Copy))
    replicas: dict[Source, Source] = {copy: Copy.from_parts(copy.signal, 1) for copy in planted}
    return condition._replace(expression=replace_copies(condition.expression, replicas))
