"""From one display to statements in the language of derivation files."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from derive.parser.latex.atoms import (
    ALL_RELATIONS,
    RELATIONS,
    UNCHECKABLE_RELATIONS,
    Atom,
    Atoms,
    build_atoms,
    split_atoms,
)
from derive.parser.latex.conditions import is_condition, translate_conditions
from derive.parser.latex.definitions import (
    Head,
    invalidate_head,
    is_declared_head,
    parse_head,
    rewrite_mapping,
    translate_definition,
)
from derive.parser.latex.fragments import SITE, Fragment, quote_atoms
from derive.parser.latex.layout import DEFINED_BY, DEFINES, Layout, normalize_layout
from derive.parser.latex.scanner import Display
from derive.parser.latex.splitting import Piece, split_display
from derive.parser.latex.translation import RowTranslator
from derive.parser.latex.translator import StatedBound, Translator
from derive.parser.latex.vocabulary import Vocabulary
from derive.parser.source import LocatedError

type DisplayKind = Literal["claim", "define", "hamiltonian"]

_MAX_HEAD_TOKENS = 30
_RELATION_TOKENS = ALL_RELATIONS | {
    r"\mapsto",
    r"\leftrightarrow",
    r"\xlongequal",
    r"\leadsto",
    r"\rightsquigarrow",
}


class TranslatedStatement(NamedTuple):
    """`text` lacks the keyword if it is a check. `relations` are those of its links."""

    keyword: Literal["check", "let", "hamiltonian"]
    text: str
    start: Atom
    locations: dict[str, Atom]
    bracket_parameters: dict[str, Atom]
    relations: tuple[Atom, ...] = ()
    stated_bounds: tuple[StatedBound, ...] = ()
    is_optional: bool = False  # a failure matters only where its name is used


@dataclass
class _Statement:
    """The members and relations of a piece, with the conditions that belong to it."""

    members: list[Atoms]
    relations: list[Atom]
    is_auxiliary: bool
    conditions: list[Piece] = field(default_factory=list)


def prepare_layout(display: Display) -> Layout:
    if display.error:
        raise display.error
    return normalize_layout(display.tokens, display.environment)


def has_relation(layout: Layout) -> bool:
    """Whether a relation stands outside the scripts of `layout`, which need not be well formed."""
    script_depth, previous = 0, ""
    for token in layout.tokens:
        if token.text == "{" and (script_depth or previous in ("_", "^")):
            script_depth += 1
        elif token.text == "}" and script_depth:
            script_depth -= 1
        elif token.text in _RELATION_TOKENS and not script_depth:
            return True
        previous = token.text
    return script_depth > 0


class DisplayTranslator:
    """Translates one display. If that fails, every symbol that it defines becomes unreadable."""

    def __init__(self, vocabulary: Vocabulary, kind: DisplayKind, given: str = "") -> None:
        self._vocabulary, self._kind, self._given = vocabulary, kind, given
        self._translated: list[TranslatedStatement] = []

    def translate(self, layout: Layout, environment: str) -> list[TranslatedStatement]:
        try:
            statements = self._group_pieces(
                split_display(rewrite_mapping(build_atoms(layout.tokens)), environment)
            )
            for index, statement in sorted(
                enumerate(statements), key=lambda entry: not entry[1].is_auxiliary
            ):
                if self._kind == "hamiltonian" and index == 0:
                    self._translate_hamiltonian(statement)
                else:
                    self._translate_statement(statement)
        except LocatedError:
            self._invalidate_definitions(layout)
            raise
        return self._translated

    def _invalidate_definitions(self, layout: Layout) -> None:
        """Finds the heads in the tokens, since the display may have no well-formed atoms."""
        tokens, marks = layout.tokens, (DEFINES, "=", r"\equiv") if self._kind != "claim" else (DEFINES,)
        for end in (index for index, token in enumerate(tokens) if token.text in (*marks, DEFINED_BY)):
            is_reversed = tokens[end].text == DEFINED_BY
            for length in range(_MAX_HEAD_TOKENS, 0, -1):
                run = (
                    tokens[end + 1 : end + 1 + length] if is_reversed else tokens[max(end - length, 0) : end]
                )
                try:
                    head = parse_head(tuple(atom for atom in build_atoms(run) if atom.text != "&"))
                except LocatedError:
                    continue
                if head:
                    invalidate_head(self._vocabulary, head)
                    break

    def _group_pieces(self, pieces: list[Piece]) -> list[_Statement]:
        """A condition belongs to the statement before it, or else to the first."""
        statements: list[_Statement] = []
        leading: list[Piece] = []
        for previous, piece in zip([None, *pieces], pieces, strict=False):
            _unwrap_condition(piece)
            if is_condition(piece, self._vocabulary, previous):
                piece.role = "condition"
                (statements[-1].conditions if statements else leading).append(piece)
                continue
            relations = [atom for atom in piece.atoms if atom.text in ALL_RELATIONS]
            if not relations:
                raise piece.atoms[0].make_error(
                    f"{quote_atoms(*piece.atoms)} stands apart, and holds no relation"
                )
            members = split_atoms(tuple(piece.atoms), ALL_RELATIONS)
            is_auxiliary = bool(statements) and (piece.role == "auxiliary" or statements[-1].is_auxiliary)
            statements.append(_Statement(members, relations, is_auxiliary, [] if statements else leading))
        if not statements:
            raise leading[0].atoms[0].make_error("this display holds only conditions")
        return statements

    def _add_statement(self, translator: Translator, statement: TranslatedStatement) -> None:
        self._translated.append(
            statement._replace(
                locations=translator.locations,
                bracket_parameters=translator.bracket_parameters,
                stated_bounds=tuple(translator.stated_bounds),
            )
        )

    def _create_translator(self, statement: _Statement) -> Translator:
        return RowTranslator(self._vocabulary, tuple(atom for member in statement.members for atom in member))

    def _translate_hamiltonian(self, statement: _Statement) -> None:
        (left, right, *_), (relation, *others) = statement.members, statement.relations
        if others or relation.text not in ("=", DEFINES, r"\equiv"):
            raise (others or [relation])[0].make_error(
                "the display of a Hamiltonian is one equation, H = ..."
            )
        translator = self._create_translator(statement)
        value = translator.translate_scalar(right, relation)
        if translator.free_indices:
            name, atom = next(iter(translator.free_indices.items()))
            raise atom.make_error(f"no sum binds the index {name} of the Hamiltonian")
        if observed := sorted(self._vocabulary.observed_noises.intersection(translator.locations)):
            cause = f"an `observe` comment already adds the channel of {observed[0]} to the Hamiltonian"
            raise translator.locations[observed[0]].make_error(f"{cause}; keep only one of the two")
        self._reject_conditions(statement, translator)
        self._add_statement(
            translator, TranslatedStatement("hamiltonian", f"hamiltonian {value.text}", right[0], {}, {})
        )
        is_negated = bool(left) and left[0].text == "-"
        if head := parse_head(left[is_negated:]):
            try:
                self._define_symbol(statement, head, right, relation, "-" * is_negated)
                self._translated[-1] = self._translated[-1]._replace(is_optional=True)
            except LocatedError:
                return  # the left side is then no usable name, and only the right side was asked for

    def _reject_conditions(self, statement: _Statement, translator: Translator) -> None:
        """A definition holds on the whole domain. Only the plain range of its indices may accompany it."""
        if statement.conditions and translate_conditions(translator, statement.conditions).hypotheses:
            raise (
                statement.conditions[0]
                .atoms[0]
                .make_error("a definition takes no condition; state it with `param` or `observe`")
            )

    def _define_symbol(
        self, statement: _Statement, head: Head, body: Atoms, relation: Atom, sign: str = ""
    ) -> None:
        translator = self._create_translator(statement)
        text = translate_definition(translator, head, body, relation, sign)
        self._reject_conditions(statement, translator)
        self._add_statement(translator, TranslatedStatement("let", text, head.symbol, {}, {}))

    def _translate_statement(self, statement: _Statement) -> None:
        relations = statement.relations
        if unchecked := [
            r for r in relations if r.text in UNCHECKABLE_RELATIONS - {r"\equiv"} or r.has_scripts
        ]:
            raise unchecked[0].make_error(f"{quote_atoms(unchecked[0])} states nothing that can be checked")
        first = relations[0].text
        is_requested = (self._kind != "claim" or statement.is_auxiliary) and first in ("=", r"\equiv")
        is_reversed = relations[-1].text == DEFINED_BY
        if first == DEFINES or is_requested:
            self._take_definition(statement, is_reversed=False)
        elif not is_reversed and (self._kind == "define" or statement.is_auxiliary):
            cause = f"a definition is an equation, and this has {quote_atoms(relations[0])}"
            raise relations[0].make_error(cause)
        if is_reversed:
            self._take_definition(statement, is_reversed=True)
        if relations:
            self._translate_chain(statement)

    def _take_definition(self, statement: _Statement, is_reversed: bool) -> None:
        """Defines the first member by the second, or the last by the one before, and removes that link.

        If a comment already defines the symbol, the link stays as an equality to check.
        """
        members, relations = statement.members, statement.relations
        end, neighbour = (-1, -2) if is_reversed else (0, 1)
        if (head := parse_head(members[end])) is None:
            cause = "only a symbol can be defined; other notation needs `% derive: read`"
            raise (members[end] or (relations[end],))[0].make_error(cause)
        relations[end] = relations[end]._replace(text="=")
        if not is_declared_head(self._vocabulary, head):
            self._define_symbol(statement, head, members[neighbour], relations[end])
            del members[end], relations[end]

    def _translate_chain(self, statement: _Statement) -> None:
        relations, translator = statement.relations, self._create_translator(statement)
        for relation in relations:
            if relation.text not in RELATIONS:
                hint = "; write `% derive: define` before the display" * (relation.text == r"\equiv")
                raise relation.make_error(
                    f"{quote_atoms(relation)} defines a symbol only at an end of a chain{hint}"
                )
        signs = [RELATIONS[relation.text] for relation in relations]
        if "<" in signs and ">" in signs:
            raise relations[signs.index("<")].make_error(
                r"a Gibbs bracket is written with `\langle` and `\rangle`"
            )
        members = [
            translator.translate_member(member, owner)
            for member, owner in zip(statement.members, [relations[0], *relations], strict=True)
        ]
        for name, atom in translator.free_limits.items():
            if name not in translator.sites:
                raise atom.make_error(
                    f"the limit {name} is no size of the model; write `% derive: size {name}`"
                )
        texts = _take_entries(translator, members, statement)
        hypotheses, limits = translate_conditions(translator, statement.conditions)
        has_several_sizes = len(self._vocabulary.list_sizes()) > 1
        indices = [
            f"{name} in 1..{limits[name]}" if has_several_sizes and limits.get(name) else name
            for name in translator.free_indices
        ]
        text = texts[0] + "".join(f" {sign} {member}" for sign, member in zip(signs, texts[1:], strict=True))
        text += f" for {', '.join(indices)}" if indices else ""
        given = ", ".join(filter(None, [*hypotheses, self._given]))
        text += f" given {given}" if given else ""
        self._add_statement(
            translator, TranslatedStatement("check", text, statement.members[0][0], {}, {}, tuple(relations))
        )


def _unwrap_condition(piece: Piece) -> None:
    """Removes the parentheses of a piece such as `(i < j)`."""
    [group, *rest] = piece.atoms
    if not rest and group.text == "(" and not group.has_scripts and group.content:
        piece.atoms = list(group.content)


def _take_entries(translator: Translator, members: list[Fragment], statement: _Statement) -> list[str]:
    """The texts of `members`. An equation between vectors is one between their entries."""
    if not any(member.is_vector for member in members):
        return [member.text for member in members]
    is_equation = all(relation.text == "=" for relation in statement.relations)
    if not is_equation or not all((m.is_vector and not m.is_transposed) or m.text == "0" for m in members):
        vector = next(
            atoms for atoms, member in zip(statement.members, members, strict=True) if member.is_vector
        )
        raise vector[0].make_error("this side is a vector; give it an index, or take a dot product")
    index = translator.create_index()
    translator.free_indices[index] = statement.members[0][0]
    return [member.text.replace(SITE, index) for member in members]
