"""Priors and numbers as typed on the command line or after `~`."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from sympy import Dummy, Expr, Mul, S

from derive import priors
from derive.errors import InputError, Unsupported
from derive.exact import to_exact
from derive.parser.complexity import MAX_ROW_LENGTH
from derive.parser.operators import ArithmeticBuilder
from derive.parser.source import SourceText, SyntaxNode, suggest_name
from derive.parser.syntax import get_arguments, parse_tokens, tokenize
from derive.parser.tokens import LAWS, NameResolver
from derive.priors import AnyPrior, AnyRowPrior, FiniteRows, Mixture, Prior, RowPrior, WeightedRow

NAMED_PRIORS = {"gaussian": priors.gaussian, "rademacher": priors.rademacher}
_FAMILIES: dict[str, tuple[int, Callable[..., Prior]]] = {
    "N": (2, lambda mean, variance: Mixture([(1, mean, variance)])),
    "bernoulli": (1, priors.bernoulli),
    "two_point": (1, priors.two_point),
    "sparse_gaussian": (1, priors.sparse_gaussian),
    "uniform": (2, priors.uniform),
    "one_hot": (1, priors.one_hot),
}
_PRIOR_LIST = (
    "the priors are gaussian, rademacher, bernoulli(p), two_point(p), sparse_gaussian(s), uniform(a, b), "
    "and weighted sums of delta(a) and N(mean, variance); on rows, one_hot(k), iid(PRIOR, k) "
    "and weighted sums of delta(a, b, ...)"
)
_NOT_LINEAR = f"each term of a prior is a weight times one law; {_PRIOR_LIST}"
_ANY_PROPERTIES = (
    ("assignment", "bound"), ("assignment", "mean"), ("assignment", "variance"), ("name", "symmetric"),
)  # fmt: skip
_ANY_FORM = "the form is any(bound = K, mean = 0, variance = 1, symmetric)"


def parse_prior(text: str, values: Mapping[str, Any] = frozendict()) -> Prior:
    """The prior written in `text`, such as `two_point(1/20)` or `0.9 delta(0) + 0.1 N(1, 4)`.

    `values` gives names a value, as in `parse_prior("one_hot(k)", {"k": 3})`.
    """
    source = SourceText(text, "<prior>")
    tree = parse_tokens(source, tokenize(source, 0, source.ascii_text), NameResolver(), "prior")
    constants = {name: to_exact(value, f"the value of {name}") for name, value in values.items()}
    return PriorBuilder(source, lambda name: constants.get(name.children[0])).build_prior(tree)


def parse_number(text: str) -> Expr:
    """The exact real number written in `text`, such as `0.05`, `1e-9`, `7/3` or `sqrt(2)`."""
    source = SourceText(text, "<number>")
    tree = parse_tokens(source, tokenize(source, 0, source.ascii_text), NameResolver(), "expression")
    with source.locate_errors(tree):
        return ArithmeticBuilder(source).evaluate(tree)


class PriorBuilder(ArithmeticBuilder):
    """Builds a prior as an expression that is linear in its laws. `resolve_constant` looks up names."""

    def __init__(
        self, source: SourceText, resolve_constant: Callable[[SyntaxNode], Expr | None] = lambda name: None
    ) -> None:
        super().__init__(source)
        self._resolve_constant = resolve_constant
        self._laws: dict[Dummy, Prior] = {}
        self._class_name = ""  # empty where no class of priors can stand

    def build_prior(self, tree: SyntaxNode) -> Prior:
        with self.source.locate_errors(tree):
            total = self.evaluate(tree)
            if total in self._laws:
                return self._laws[total]
            weights = sorted(self._extract_weights(total, tree), key=lambda pair: pair[0].dummy_index)
            terms = [(weight, self._laws[law]) for law, weight in weights]
            if any(isinstance(prior, RowPrior) for _, prior in terms):
                atoms = [(weight, atom) for weight, prior in terms for atom in _list_rows(prior)]
                return FiniteRows((weight * share, row) for weight, (share, row) in atoms)
            rows = []
            for weight, prior in terms:
                if not isinstance(prior, Mixture):
                    raise InputError(f"{prior} cannot be weighted, or be part of a sum")
                rows += [(weight * share, mean, variance) for share, mean, variance in prior.components]
            return Mixture(rows)

    def build_class_or_prior(self, tree: SyntaxNode, name: str, row_length: Expr | None = None) -> Prior:
        """A prior, or a class of priors called `name`. A signal with a `row_length` has priors on rows."""
        self._class_name = name
        is_class = tree.data in ("name", "call") and tree.children[0] == "any"
        if not is_class or (tree.data == "name" and self._resolve_constant(tree) is not None):
            return self.build_prior(tree)
        return self._build_any_prior(tree, name, row_length)

    def _build_any_prior(self, tree: SyntaxNode, name: str, row_length: Expr | None) -> Prior:
        """any(bound = K, mean = 0, variance = 1, symmetric), with each property optional."""
        properties: dict[str, Any] = {}
        for argument in get_arguments(tree) if tree.data == "call" else ():
            key = argument.children[0]
            if (argument.data, key) not in _ANY_PROPERTIES:
                raise self.source.make_error(
                    argument, f"`{self.source.quote(argument)}` is no property; {_ANY_FORM}"
                )
            if key in properties:
                raise self.source.make_error(argument, f"`{key}` stands here twice")
            with self.source.locate_errors(argument):
                properties[str(key)] = argument.data == "name" or self.evaluate(argument.children[1])
        with self.source.locate_errors(tree):
            if self._laws:
                raise InputError(f"a property is a number or a parameter; {_ANY_FORM}")
            if row_length is None:
                return AnyPrior(name, **properties)
            if properties.keys() & {"mean", "variance"}:
                hint = f"for independent entries, write iid({self.source.quote(tree)}, {row_length})"
                raise InputError(f"a class of priors on rows takes only `bound` and `symmetric`; {hint}")
            return AnyRowPrior(name, row_length, **properties)

    def _extract_weights(self, total: Expr, tree: SyntaxNode) -> Iterator[tuple[Dummy, Expr]]:
        law_factors = [factor for factor in Mul.make_args(total) if factor.has(Dummy)]
        if total in self._laws:
            yield total, S.One
        elif total.is_Add:
            for term in total.args:
                yield from self._extract_weights(term, tree)
        elif total.is_Mul and len(law_factors) == 1:
            scale = Mul(*(factor for factor in total.args if factor is not law_factors[0]))
            yield from ((law, scale * weight) for law, weight in self._extract_weights(law_factors[0], tree))
        else:
            raise self.source.make_error(tree, _NOT_LINEAR)

    def evaluate(self, tree: SyntaxNode) -> Expr:
        law_count = len(self._laws)
        result = super().evaluate(tree)
        is_law = tree.data == "name" or (tree.data == "call" and tree.children[0] in LAWS)
        if (
            not is_law
            and tree.data not in ("terms", "signed", "product", "group")
            and len(self._laws) > law_count
        ):
            raise self.source.make_error(tree, _NOT_LINEAR)
        return result

    def _register_law(self, prior: Prior) -> Dummy:
        placeholder = Dummy("law")
        self._laws[placeholder] = prior
        return placeholder

    def _build_name(self, tree: SyntaxNode) -> Expr:
        name = tree.children[0]
        if name in NAMED_PRIORS:
            return self._register_law(NAMED_PRIORS[name])
        if (constant := self._resolve_constant(tree)) is not None:
            return constant
        if name == "pi":
            return S.Pi
        if name in LAWS:
            raise self.source.make_error(name, f"{name} needs its arguments in parentheses; {_PRIOR_LIST}")
        hint = suggest_name(name, [*NAMED_PRIORS, *LAWS]) or f"; {_PRIOR_LIST}"
        raise self.source.make_error(
            name, f"`{self.source.quote(name)}` is neither a prior nor a parameter{hint}"
        )

    def _check_adjacent_factors(
        self, before: str, left: SyntaxNode, operator: str, right: SyntaxNode
    ) -> None:
        if (
            left.data == "name"
            and left.children[0] in NAMED_PRIORS
            and not operator
            and right.data == "group"
        ):
            raise self.source.make_error(right, f"{left.children[0]} takes no arguments; {_PRIOR_LIST}")
        if right.data != "call" or right.children[0] not in LAWS:  # nothing is divided by a law
            super()._check_adjacent_factors(before, left, operator, right)

    def _build_call(self, tree: SyntaxNode) -> Expr:
        if tree.children[0] == "any":
            raise self.source.make_error(tree, "any(...) is a class of priors: it stands alone, in a file")
        if tree.children[0] not in LAWS:
            return super()._build_call(tree)
        with self.source.locate_errors(tree):
            return self._register_law(self._build_law(tree))

    def _build_law(self, tree: SyntaxNode) -> Prior:
        name = tree.children[0]
        if name == "iid":
            entry_tree, length_tree = self.require_arguments(tree, 2)
            inner = PriorBuilder(self.source, self._resolve_constant)
            inner.conditions = self.conditions
            entry = (
                inner.build_class_or_prior(entry_tree, self._class_name)
                if self._class_name
                else inner.build_prior(entry_tree)
            )
            return priors.iid(entry, self.evaluate(length_tree))
        count, construct = (None, _build_point_mass) if name == "delta" else _FAMILIES[name]
        values = [self.evaluate(argument) for argument in self.require_arguments(tree, count)]
        if any(value.has(Dummy) for value in values):
            raise InputError(_NOT_LINEAR)
        return construct(*values)


def _build_point_mass(*atom: Expr) -> Prior:
    return Mixture([(1, atom[0], 0)]) if len(atom) == 1 else FiniteRows([(1, atom)])


def _list_rows(prior: Prior) -> tuple[WeightedRow, ...]:
    """The atoms of one term of a sum of priors on rows. A scalar prior has rows of length 1."""
    if isinstance(prior, Mixture) and prior.support is not None:
        return tuple(WeightedRow(weight, (atom,)) for weight, atom, _ in prior.components)
    if isinstance(prior, RowPrior) and prior.dimension.is_Integer:
        if prior.dimension > MAX_ROW_LENGTH and not isinstance(prior, FiniteRows):
            raise InputError(f"in a sum, {prior} is past the limit of {MAX_ROW_LENGTH} columns")
        with suppress(Unsupported):
            if prior.atoms_with_weights is not None:
                return prior.atoms_with_weights
    raise InputError(f"{prior} cannot be weighted, or be part of a sum of rows")
