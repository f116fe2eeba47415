"""From the syntax tree of an expression to the objects of the Python API."""

from collections.abc import Sequence
from typing import Any

from lark import Token, Tree
from sympy import Expr, Integer, Symbol

from derive.claims import DomainCondition
from derive.expressions import (
    PLANTED,
    Channel,
    Copy,
    Definition,
    Index,
    IndexRange,
    Model,
    Noise,
    Observation,
    SiteChain,
    build_range,
    diff,
    find_free_sources,
    overlap,
    total,
)
from derive.expressions.substitution import validate_point
from derive.parser import ambiguity, operator_forms
from derive.parser.complexity import MAX_ORDER
from derive.parser.condition_scopes import bind_point, rename_indices, restrict_to_ranges
from derive.parser.index_inference import IndexInference
from derive.parser.observed_sites import (
    describe_observed_range,
    is_always_observed,
    is_never_observed,
    require_own_noise,
)
from derive.parser.operators import ParsedFactor, parse_positive_integer
from derive.parser.range_syntax import read_range
from derive.parser.scoped_builder import BuildContext, ScopedBuilder, UnresolvedDependencyError
from derive.parser.source import SyntaxNode, are_adjacent, get_span
from derive.parser.symbol_table import ObservedEntry, SymbolEntry
from derive.parser.syntax import get_arguments
from derive.parser.tokens import SUM_FORMS

_POINT = Symbol("_point", positive=True)


def find_free_replicas(expr: Expr) -> list[Copy]:
    """The replicas that no bracket in `expr` binds."""
    return [
        source for source in find_free_sources(expr) if isinstance(source, Copy) and source.label != PLANTED
    ]


class ExpressionBuilder(ScopedBuilder):
    """`inference` has analysed each tree first, so its names are declared and its indices are bound."""

    def __init__(self, inference: IndexInference) -> None:
        super().__init__(inference.symbols)
        self.inference = inference
        self.model: Model | None = None
        self.model_conditions: list[DomainCondition] = []
        self.observations: dict[str, Channel | Observation] = {}
        self.open_entries: list[ObservedEntry] = []  # of the `let` that is being built

    def build(
        self,
        tree: SyntaxNode,
        indices: tuple[Index, ...] = (),
        free_replicas: bool = True,
        allows_remainders: bool = False,
        **context: Any,
    ) -> Expr:
        """The expression `tree`, with `indices` in scope. `context` sets further fields of `BuildContext`."""
        bound_symbols = frozendict({index.name: index for index in indices})
        self.context = BuildContext(bound_symbols, free_replicas, allows_remainders, **context)
        with self.source.locate_errors(tree):
            return self.evaluate(tree)

    def _require_bracket(self, result: Expr, tree: SyntaxNode) -> Expr:
        if not self.context.allows_replicas and find_free_replicas(result):
            typed = self.source.quote(tree)
            cause = f"`{typed}` holds a replica outside every bracket; write <{typed}>"
            raise self.source.make_error(tree, cause)
        return result

    def _use_model(self, tree: SyntaxNode) -> Model:
        """The model. Its domain conditions become those of the expression."""
        if self.model is None:
            raise UnresolvedDependencyError(tree)
        if not self.model.signals:
            raise self.source.make_error(tree, "brackets and logZ need a `signal` or `spins` statement")
        self._add_conditions(self.model_conditions)
        return self.model

    def _add_conditions(
        self, conditions: Sequence[DomainCondition], sites: dict[Symbol, Expr] | None = None
    ) -> None:
        """Adds the `conditions` of another statement, with its free indices at `sites`."""
        self.conditions += rename_indices(conditions, sites or {}, self.context.bound_symbols)

    def _index_family(
        self, entry: SymbolEntry, family: Any, sites: Sequence[Expr], location: SyntaxNode
    ) -> Expr:
        """The entry at `sites` of a copy, a noise, an observation or an indexed abbreviation."""
        if isinstance(family, Definition | Observation):
            indices = family.indices if isinstance(family, Observation) else family.variables
            values = dict(zip(indices, sites, strict=True))
            self._add_conditions(entry.conditions, values)
            for name, inner_sites in entry.open_entries:
                self._require_observed(name, [values.get(site, site) for site in inner_sites], location)
        return family[sites[0] if len(sites) == 1 else tuple(sites)]

    def _build_name(self, tree: SyntaxNode) -> Expr:
        name, bound_symbols = tree.children[0], self.context.bound_symbols
        if name == "logZ":
            return self._use_model(tree).log_z
        if name in bound_symbols:
            return bound_symbols[name]
        if name == "pi" and not self.symbols.is_declared(name):
            return super()._build_name(tree)
        entry, value = self.resolve_name(name)
        if isinstance(value, Noise | Observation):
            return value.scalar
        if entry.takes_arguments:
            self._add_conditions(entry.conditions)
            value = value(*value.variables)
        elif isinstance(value, Definition):
            sites = [bound_symbols[index] for index in self.inference.free_indices[name]]
            value = self._index_family(entry, value, sites, tree)
        elif entry.kind == "abbreviation":
            self._add_conditions(entry.conditions)
        return self._require_bracket(value, tree)

    def _build_number(self, tree: SyntaxNode) -> Expr:
        mantissa, letter, power = tree.children[0].partition("e" if "e" in tree.children[0] else "E")
        if letter and power[0] in "+-" and self.symbols.is_declared(letter):
            readings = f"{mantissa} * 10^({power})", f"{mantissa} {letter} {power[0]} {power[1:]}"
            raise ambiguity.make_ambiguity_error(self.source, tree, tree, *readings)
        return super()._build_number(tree)

    def _build_entry(self, tree: SyntaxNode) -> Expr:
        name, tokens = tree.children[0], tree.children[1].children
        entry, family = self.resolve_name(name)
        sites = [self._build_site(token) for token in tokens]
        for token, site, size in zip(tokens, sites, self.inference.get_shape(name, len(sites)), strict=True):
            if site.is_Integer and size is not None and size.is_Integer and site > size:
                cause = (
                    f"has only {size} sites" if len(sites) == 1 else f"has only {size} values of this index"
                )
                raise self.source.make_error(token, f"{name} {cause}")
        if name in self.observations:
            if is_never_observed(self.observations[name], sites):
                raise self.source.make_error(tree, describe_observed_range(self.observations[name]))
            self._require_observed(name, sites, tree)
        return self._require_bracket(self._index_family(entry, family, sites, tree), tree)

    def _require_observed(self, name: str, sites: Sequence[Expr], location: SyntaxNode) -> None:
        """Requires the entry `sites` of the observation `name` to lie in its range, for all bound indices.

        Under plain sums, a channel also has entries outside its range: its formula, with further noise.
        """
        observation, context = self.observations[name], self.context
        indices = {site for site in sites if isinstance(site, Index)}
        if indices and indices <= context.open_indices:
            self.open_entries.append((name, tuple(sites)))
        elif isinstance(observation, Channel) and not context.is_restricted:
            return
        elif not is_always_observed(observation, sites, context.relations):
            cause = f"`{self.source.quote(location)}` can lie outside that; restrict the range of the sum"
            raise self.source.make_error(location, f"{describe_observed_range(observation)}, and {cause}")

    def _build_site(self, token: Token) -> Expr:
        if token.type == "NUMBER":
            return parse_positive_integer(self.source, token, "a site")
        return (
            self.symbols.declared[token].value
            if self.symbols.is_size(token)
            else self.context.bound_symbols[token]
        )

    def build_range(self, tree: SyntaxNode | None, indices: Sequence[Index] | None = None) -> IndexRange:
        """The range in `tree`. With `indices`, it binds nothing, and holds those that `tree` omits too."""
        syntax = read_range(tree, self.symbols)
        if indices is None:
            indices = [self.inference.get_bound_index(token) for token in syntax.iterate_binders()]
        listed = {site for chain in syntax.chains for site in chain.sites}
        with self.enter_scope(indices), self.source.locate_errors(tree or 0):
            chains, conditions = (
                [SiteChain(tuple(map(self._build_site, chain.sites)), chain.operators) for chain in part]
                for part in (syntax.chains, syntax.conditions)
            )
            return build_range([chains, [index for index in indices if index.name not in listed]], conditions)

    def _build_overlap(self, tree: SyntaxNode) -> Expr:
        (first_entry, first), (second_entry, second) = map(self.resolve_name, tree.children)
        if first_entry.is_copy and second_entry.is_copy:
            with self.source.locate_errors(tree):
                return self._require_bracket(overlap(first, second), tree)
        site = Index("i", self.inference.get_size(tree.children[0]))
        with self.collect_conditions() as conditions:
            product = self._index_family(first_entry, first, [site], tree)
            product *= self._index_family(second_entry, second, [site], tree)
        self._add_conditions(conditions)
        return self._require_bracket(total(site, product) / site.size, tree)

    def _build_bracket(self, tree: SyntaxNode) -> Expr:
        model = self._use_model(tree)
        with self.enter_scope(allows_replicas=True):
            return model.bracket(self.evaluate(tree.children[0]))

    def _build_argument(self, tree: SyntaxNode) -> Expr:
        """The argument of a macro, at its position in the macro's body."""
        return self.evaluate(tree.children[0])

    def _build_substitution(self, tree: SyntaxNode) -> Expr:
        return operator_forms.build_substitution(self, tree, tree.children)

    def _build_call(self, tree: SyntaxNode) -> Expr:
        name, primes, _ = tree.children
        if self.symbols.is_callable(name):
            with self.enter_scope():
                return self._build_declared_call(tree)
        if name in operator_forms.BUILDERS and not primes:
            return operator_forms.BUILDERS[name](self, tree)
        with self.enter_scope():
            if name == "sum" and not primes:
                raise self.source.make_error(tree, SUM_FORMS)
            if name == "diff" and not primes:
                return self._build_derivative(tree)
            first = get_arguments(tree)[0]
            is_log_z = name in ("log", "ln") and first.data == "name" and first.children[0] == "Z"
            if is_log_z and (entry := self.symbols.find("Z")) and entry.kind == "noise":
                raise self.source.make_error(
                    tree, "Z is a noise, which has no logarithm; did you mean `logZ`?"
                )
            return super()._build_call(tree)

    def _build_declared_call(self, tree: SyntaxNode) -> Expr:
        """A call of an unspecified function, or of an abbreviation whose arguments are parameters."""
        name, primes, _ = tree.children
        entry, function = self.resolve_name(name)
        if tree.children[-1].data != "group":
            raise self.source.make_error(tree, f"the function {name} needs its argument in parentheses")
        values = [self.evaluate(argument) for argument in self.require_arguments(tree, entry.arity)]
        order = len(primes or "")
        if order and entry.arity > 1:
            raise self.source.make_error(primes, f"{name} has several arguments; write diff({name}(...), t)")
        if order > MAX_ORDER:
            raise self.source.make_error(primes, f"this derivative is past the limit of order {MAX_ORDER}")
        if not entry.takes_arguments:
            return (
                function(_POINT).diff(_POINT, order).subs(_POINT, values[0]) if order else function(*values)
            )
        point = dict(zip(function.variables, values, strict=True))
        with self.source.locate_errors(tree):
            validate_point(function.body, point, is_differentiated=order > 0)
            self._add_conditions(bind_point(entry.conditions, point))
        return self._require_bracket(function.derivative(*[order] * entry.arity)(*values), tree)

    def _build_sum(self, tree: SyntaxNode) -> Expr:
        _, range_tree, body = tree.children
        index_range = self.build_range(range_tree)
        indices, outer = index_range.indices, self.context
        scope = self.enter_scope(
            indices,
            relations=(
                *(known for known in outer.relations if not known.has(*indices)),
                *index_range.relations,
            ),
            is_restricted=outer.is_restricted or not index_range.is_increasing,
            open_indices=outer.open_indices.difference(indices),
        )
        with self.collect_conditions() as conditions, scope:
            summand = self.evaluate(body)
        shadowed = {index.name for index in indices}.intersection(self.context.bound_symbols)
        self.conditions += rename_indices(restrict_to_ranges(conditions, index_range), {}, shadowed)
        with self.source.locate_errors(range_tree):
            return total(index_range, summand)

    def _build_derivative(self, tree: SyntaxNode) -> Expr:
        body, *rest = get_arguments(tree)
        if not rest:
            cause = "a derivative is written diff(EXPRESSION, t) or diff(EXPRESSION, t, 2)"
            raise self.source.make_error(tree, cause)
        result, pending = self.evaluate(body), [(part, self.evaluate(part)) for part in reversed(rest)]
        while pending:
            location, symbol = pending.pop()
            has_order = pending and pending[-1][1].is_number
            order_location, order = pending.pop() if has_order else (location, Integer(1))
            if not order.is_Integer or not 0 <= order <= MAX_ORDER - self.measure(result).order:
                cause = (
                    f"the order of a derivative is a whole number from 0 to the limit of {MAX_ORDER} in all"
                )
                raise self.source.make_error(order_location, cause)
            with self.source.locate_errors(location):
                require_own_noise(symbol, self.observations)
                result = diff(result, symbol, int(order))
        return result

    def _check_adjacent_factors(
        self, before: str, left: SyntaxNode, operator: str, right: SyntaxNode
    ) -> None:
        """Also rejects F(t) and q(t) where no function is declared: as products they would mislead."""
        group = right.children[0] if right.data == "power" else right
        if left.data == "name" and not operator and group.data == "group" and are_adjacent(left, right):
            name, entry = left.children[0], self.symbols.find(left.children[0])
            is_single = not any(isinstance(child, Tree) for child in group.children[0].children)
            if is_single or name == "logZ" or (entry and entry.kind == "abbreviation"):
                opener = self.source.text[get_span(group)[0]]
                cause = "takes no index" if opener == "[" else "is no declared function"
                hint = f"for a product, write `{name} * {opener}...`"
                raise self.source.make_error(left, f"`{name}` {cause}; {hint}")
        super()._check_adjacent_factors(before, left, operator, right)

    def _multiply(self, factors: list[ParsedFactor]) -> Expr:
        """Also rejects E<f> <g>, which in print often means E[<f> <g>]."""
        average = None
        for operator, tree, value in () if self.context.in_expectation else factors:
            is_random = len(find_free_sources(value)) > len(find_free_replicas(value))
            if average is not None and operator != "/" and is_random:
                typed, rest = self.source.quote(average), self.source.quote(tree)
                readings = f"E[{typed[1:].strip()} {rest}]", f"({typed}) {rest}"
                raise ambiguity.make_ambiguity_error(self.source, average, tree, *readings)
            average = tree if ambiguity.is_average(tree) else average
        return super()._multiply(factors)
