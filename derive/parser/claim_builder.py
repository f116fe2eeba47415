"""The statements `check`, `show` and `given`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count, pairwise

import sympy
from lark import Token
from sympy import Basic, Expr, S

from derive.claims import NAMED_INEQUALITIES, Chain, Claim, DomainCondition, claim, show
from derive.claims.claim import NUMERICS, resolve_justification
from derive.errors import InputError
from derive.expressions import Index, find_free_sources
from derive.parser.builder import ExpressionBuilder
from derive.parser.definitions import expand_abbreviations
from derive.parser.operators import mask_nodes
from derive.parser.scoped_builder import BuildContext
from derive.parser.source import SyntaxNode, suggest_name
from derive.parser.tokens import RELATIONS

_MAX_COMMAS_IN_ID = 8


class ClaimBuilder:
    """Builds claims in the order of the file, so that a lemma is always an earlier claim."""

    def __init__(
        self,
        builder: ExpressionBuilder,
        abbreviations: tuple[Expr, ...],
        titles: Iterable[tuple[str, SyntaxNode]],
    ) -> None:
        self.claims: dict[str, Claim] = {}
        self._builder, self._source, self._abbreviations = builder, builder.source, abbreviations
        self._hypotheses: list[Basic] = []
        self._hypothesis_conditions: list[DomainCondition] = []
        self._counters = {"check": count(1), "show": count(1)}
        self._claims_by_key: dict[str, Claim] = {}
        self._attempted: list[str] = []  # the titles so far, those of dropped statements included
        self._titles: dict[str, SyntaxNode] = {}
        for title, tree in titles:
            if self._titles.setdefault(title, tree) is not tree:
                line = self._source.get_line(self._titles[title])
                raise self._source.make_error(tree, f"the name {title} is already that of line {line}")

    def add_hypotheses(self, tree: SyntaxNode) -> None:
        """Adds the hypotheses of a `given` statement to all later claims."""
        with self._builder.collect_conditions() as conditions:
            self._hypotheses += build_hypotheses(self._builder, tree)
        self._hypothesis_conditions += conditions

    def add_claim(self, tree: SyntaxNode, title: str, by: Sequence[Token]) -> None:
        default_ids = (f"{tree.data}-{number}" for number in self._counters[tree.data])
        title = title or next(name for name in default_ids if name not in self._titles)
        self._attempted.append(title if title in self._titles else "")
        hypotheses = list(self._hypotheses)
        builder, (body, over, *given) = self._builder, tree.children
        builder.context = BuildContext()
        index_range = builder.build_range(over)
        indices = index_range.indices
        with builder.collect_conditions() as conditions:
            hypotheses += index_range.relations
            hypotheses += build_hypotheses(builder, given[0], indices) if given and given[0] else ()
            if tree.data == "show":
                built = show(
                    title, builder.build(body, indices, free_replicas=False, relations=tuple(hypotheses))
                )
            else:
                chain = self._build_chain(body, indices, tuple(hypotheses))
                justifications = list(self._resolve_by_clause(by))
                with self._source.locate_errors(body):
                    built = claim(title, chain, by=justifications)
        self.claims[title] = self._claims_by_key[_normalize_id(title)] = replace(
            built,
            given=tuple(dict.fromkeys(hypotheses)),
            abbreviations=self._abbreviations,
            place=f"{self._source.name}:{self._source.get_line(tree)}",
            domain_conditions=tuple(dict.fromkeys(conditions + self._hypothesis_conditions)),
        )

    def _build_chain(
        self, tree: SyntaxNode, indices: tuple[Index, ...], hypotheses: tuple[Basic, ...]
    ) -> Chain:
        if unequal := [token for token in tree.children[1::2] if token.type == "UNEQUAL"]:
            raise self._source.make_error(
                unequal[0], "a check states equalities and inequalities, and no `!=`"
            )
        members = (
            self._builder.build(
                member, indices, free_replicas=False, allows_remainders=True, relations=hypotheses
            )
            for member in tree.children[::2]
        )
        return Chain(tuple(members), tuple(RELATIONS[token.type] for token in tree.children[1::2]))

    def _resolve_by_clause(self, entries: Sequence[Token]) -> Iterator[str | Claim]:
        """The id of an earlier check takes precedence over a keyword. An id may itself hold commas."""
        start = 0
        while start < len(entries):
            ends = range(min(len(entries), start + 1 + _MAX_COMMAS_IN_ID), start, -1)
            matches = ((end, self._claims_by_key.get(",".join(entries[start:end]))) for end in ends)
            end, lemma = next((match for match in matches if match[1]), (start + 1, None))
            if lemma is None:
                yield self._resolve_keyword(entries[start])
            else:
                with self._source.locate_errors(entries[start]):
                    resolved = resolve_justification(lemma)
                yield resolved
            start = end

    def _resolve_keyword(self, entry: Token) -> str | Claim:
        try:
            return resolve_justification(str(entry))
        except InputError:
            keywords = (NUMERICS, *NAMED_INEQUALITIES)
        if entry in self._attempted[:-1]:
            cause = f"on line {self._source.get_line(self._titles[entry])} could not be read"
        elif entry in self._titles:
            line = self._source.get_line(self._titles[entry])
            cause = f"is defined on line {line}, and a lemma must come before the check that uses it"
        elif "given" in entry.split():
            cause = "holds `given`, which comes before `by`"
        else:
            hint = suggest_name(entry, [*self.claims, *keywords]) or f"; they are {', '.join(keywords)}"
            cause = f"is neither the id of an earlier check nor a name that `by` takes{hint}"
        raise self._source.make_error(entry, f"`{self._source.quote(entry)}` {cause}")


def build_hypotheses(
    builder: ExpressionBuilder, tree: SyntaxNode, indices: tuple[Index, ...] = ()
) -> list[Basic]:
    """The relations after `given`, in which `indices` are free."""
    relations: list[Basic] = []
    for chain in tree.children:
        members = [
            expand_abbreviations(builder.build(member, indices, free_replicas=False))
            for member in chain.children[::2]
        ]
        with builder.source.locate_errors(chain):
            for (left, right), token in zip(pairwise(members), chain.children[1::2], strict=True):
                relations += _convert_hypothesis(left, RELATIONS[token.type], right)
    return relations


def _normalize_id(title: str) -> str:
    return ",".join(part.strip() for part in title.split(","))


def _convert_hypothesis(left: Expr, relation: str, right: Expr) -> Iterator[Basic]:
    """The SymPy inequalities for one comparison, without those that the declarations already imply."""
    if find_free_sources(left) or find_free_sources(right):
        raise InputError("a hypothesis compares parameters and sizes, and this one is random")
    if relation == "=" and not (left - right).is_integer:
        raise InputError("only a size can be fixed by `given`; for a parameter, write at(f, t = VALUE)")
    if relation == "!=" and not (isinstance(left, Index) or isinstance(right, Index)):
        raise InputError("`!=` compares an index with a site; for a parameter or a size, write `<` or `>`")
    for operator in ("<=", ">=") if relation == "=" else (relation,):
        truth = sympy.Rel(mask_nodes(left - right), 0, operator)
        if truth is S.false:
            raise InputError("the declarations exclude this hypothesis, so the claim would be vacuous")
        if truth is not S.true:
            yield sympy.Rel(left, right, operator, evaluate=False)
