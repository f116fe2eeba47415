"""From the syntax trees of a file's statements to one model and a list of claims."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from lark import Token
from sympy import Basic, Expr

from derive.claims import Claim
from derive.expressions import (
    Channel,
    Model,
    Observation,
    Signal,
    counting_measure,
    describe_partition_function,
)
from derive.output.text import format_observation, text
from derive.parser.builder import ExpressionBuilder, find_free_replicas
from derive.parser.claim_builder import ClaimBuilder, build_hypotheses
from derive.parser.declarations import DECLARATIONS, Declarations
from derive.parser.definitions import build_let, build_observation
from derive.parser.index_inference import IndexInference
from derive.parser.macros import MacroExpander
from derive.parser.recovery import ErrorRecovery
from derive.parser.scoped_builder import UnresolvedDependencyError
from derive.parser.source import LocatedError, Location, SyntaxNode
from derive.parser.symbol_table import SymbolTable


@dataclass(frozen=True)
class Derivation:
    """What a file says. `understood` restates its declarations, Hamiltonian and Z in plain lines."""

    claims: list[Claim]
    model: Model
    understood: list[str]


class ParsedStatement(NamedTuple):
    """A statement as a front end delivers it. `by` has one token for each comma-separated entry."""

    tree: SyntaxNode
    title: str = ""
    by: tuple[Token, ...] = ()


def assemble_derivation(
    declarations: Declarations, statements: Sequence[ParsedStatement], recovery: ErrorRecovery
) -> Derivation:
    """The derivation of `statements`. Every name that they introduce must be in `declarations` already."""
    symbols, inference = declarations.symbols, IndexInference(declarations.symbols)
    expander, expanded = MacroExpander(inference), []
    for statement in statements:
        if statement.tree.data in DECLARATIONS:
            expanded.append(statement)
            continue
        with _guard(statement.tree, recovery, symbols):
            if (tree := expander.expand_statement(statement.tree)) is not None:
                inference.analyze_statement(tree)
                expanded.append(statement._replace(tree=tree))
    return _Assembler(declarations, ExpressionBuilder(inference), expanded, recovery).assemble()


def _guard(tree: SyntaxNode, recovery: ErrorRecovery, symbols: SymbolTable) -> AbstractContextManager[None]:
    return recovery.guard_statement(
        tree.data, tree, symbols.declared[tree.children[0]] if tree.data == "let" else None
    )


class _Assembler:
    """Builds constants first, then signals, then the model, and last whatever holds a bracket."""

    def __init__(
        self,
        declarations: Declarations,
        builder: ExpressionBuilder,
        statements: list[ParsedStatement],
        recovery: ErrorRecovery,
    ) -> None:
        self.source, self.declarations, self.statements = declarations.source, declarations, statements
        self.builder, self.recovery = builder, recovery
        self.abbreviations: dict[str, Expr | None] = {}

    def assemble(self) -> Derivation:
        model = self._build_model(self._build_signals())
        is_complete = "hamiltonian" not in self.recovery.dropped_keywords
        self.builder.model = model if is_complete else None
        for tree in self._select("let"):
            self._try_build_let(tree)
        claims = self._build_claims()
        if not claims and self.recovery.on_error is None:
            raise self.source.make_error(
                len(self.source.text.rstrip()), "there is nothing to `check` or `show`"
            )
        understood = list(self.declarations.understood)
        understood += (f"observe {format_observation(each)}" for each in self.builder.observations.values())
        if model.signals and is_complete:
            understood.append(f"hamiltonian {text(model.hamiltonian)}")
            understood.append(describe_partition_function(model, self.declarations.counted_signals))
        return Derivation(claims, model, understood)

    def _select(self, *kinds: str) -> Iterator[SyntaxNode]:
        return (statement.tree for statement in self.statements if statement.tree.data in kinds)

    def _try_build_let(self, tree: SyntaxNode) -> None:
        """Builds an abbreviation unless it is built already or depends on something that is not."""
        name, symbols = tree.children[0], self.builder.symbols
        if name not in self.abbreviations and not symbols.declared[name].is_unreadable:
            with _guard(tree, self.recovery, symbols), suppress(UnresolvedDependencyError):
                self.abbreviations[name] = build_let(self.builder, tree)

    def _build_signals(self) -> list[Signal]:
        try:
            for tree in self._select("param", "let"):
                (self._try_build_let if tree.data == "let" else self.declarations.build_parameters)(tree)
            for tree in self._select("let"):
                self._try_build_let(tree)
            self.declarations.build_noises()
            return self.declarations.build_signals()
        except UnresolvedDependencyError as error:
            cause = "is no constant defined before this, so it cannot stand in a range or a prior"
            raise self._make_dependency_error(error, cause) from None

    def _build_model(self, signals: list[Signal]) -> Model:
        terms: list[Channel | Observation | Expr] = list(
            map(counting_measure, self.declarations.counted_signals)
        )
        location: Location = 0
        for tree in self._select("let", "observe", "hamiltonian"):
            if tree.data == "let":
                self._try_build_let(tree)
                continue
            with self._guard_dependencies(
                tree, "depends on the whole Hamiltonian, so it cannot be a part of it"
            ):
                with self.builder.collect_conditions() as conditions:
                    terms.append(self._build_term(tree))
                self.builder.model_conditions += conditions
            location = tree if isinstance(terms and terms[-1], Observation) else location
        with self.source.locate_errors(location):
            return Model(signals, *terms)

    def _build_term(self, tree: SyntaxNode) -> Channel | Observation | Expr:
        if tree.data == "hamiltonian":
            return _build_hamiltonian_term(self.builder, tree)
        return build_observation(
            self.builder, tree, self._build_common_hypotheses() if tree.children[2] == "~" else ()
        )

    def _build_common_hypotheses(self) -> list[Basic]:
        """The hypotheses before the first claim, except those that depend on the model."""
        trees = takewhile(lambda tree: tree.data == "given", self._select("given", "check", "show"))
        relations: list[Basic] = []
        for tree in trees:
            with suppress(UnresolvedDependencyError), self.builder.collect_conditions():
                relations += build_hypotheses(self.builder, tree.children[0])
        return relations

    @contextmanager
    def _guard_dependencies(self, tree: SyntaxNode, cause: str) -> Iterator[None]:
        """Guards the statement `tree`, and reports a part that is not built yet with `cause`."""
        with _guard(tree, self.recovery, self.builder.symbols):
            try:
                yield
            except UnresolvedDependencyError as error:
                raise self._make_dependency_error(error, cause) from None

    def _make_dependency_error(self, error: UnresolvedDependencyError, cause: str) -> LocatedError:
        return self.source.make_error(error.location, f"`{self.source.quote(error.location)}` {cause}")

    def _build_claims(self) -> list[Claim]:
        abbreviations = tuple(expr for expr in self.abbreviations.values() if expr is not None)
        titles = [(statement.title, statement.tree) for statement in self.statements if statement.title]
        claim_builder = ClaimBuilder(self.builder, abbreviations, titles)
        for tree, title, by in self.statements:
            with self._guard_dependencies(tree, "depends on the Hamiltonian, which could not be read"):
                if tree.data == "given":
                    claim_builder.add_hypotheses(tree.children[0])
                elif tree.data in ("check", "show"):
                    claim_builder.add_claim(tree, title, by)
        return list(claim_builder.claims.values())


def _build_hamiltonian_term(builder: ExpressionBuilder, statement: SyntaxNode) -> Expr:
    [tree] = statement.children
    term = builder.build(tree)
    if others := sorted(str(copy) for copy in find_free_replicas(term) if copy.label > 1):
        cause = f"a Hamiltonian is a function of one replica, but this holds {others[0]}"
        raise builder.source.make_error(tree, cause)
    return term
