"""Cuts the atoms of a display into statements. A row break alone never ends one."""

import re
from dataclasses import dataclass, field
from typing import Literal

from derive.parser.latex.atoms import (
    ALL_RELATIONS,
    PHRASE,
    SIGNS,
    UPRIGHT,
    Atom,
    Atoms,
    split_atoms,
)
from derive.parser.latex.fragments import quote_atoms
from derive.parser.latex.layout import ROW_BREAK, WIDE_SPACE

type Role = Literal["statement", "condition", "auxiliary"]

_CONNECTIVES = (*SIGNS, r"\cdot", r"\times", "/", *ALL_RELATIONS)
_PHRASES: tuple[tuple[re.Pattern[str], Role], ...] = (
    (re.compile(r"(and|while|then|(and )?(so|hence|thus|therefore)|so that)?"), "statement"),
    (re.compile(r"a\.s|almost surely"), "statement"),
    (re.compile(r"for( (all|any|every|each))?|if|when|whenever|provided( that)?"), "condition"),
    (re.compile(r"(and )?(where|with)"), "auxiliary"),
)  # fmt: skip
_JUSTIFICATION = re.compile(r"\(?(by|using|from) [^$]*|\([A-Za-z][^$]{3,}\)")


@dataclass
class Piece:
    """A statement, or the condition after `for`, or the definition after `where`."""

    role: Role = "statement"
    atoms: list[Atom] = field(default_factory=list)
    starts_row: bool = False
    follows_word: bool = False  # such as `and`

    @property
    def has_relation(self) -> bool:
        return any(atom.text in ALL_RELATIONS for atom in self.atoms)

    @property
    def is_open(self) -> bool:
        """Whether an operand must follow."""
        return not self.atoms or self.atoms[-1].text in _CONNECTIVES


def split_display(atoms: Atoms, environment: str) -> list[Piece]:
    """The pieces of a display, each without its alignment marks and punctuation."""
    pieces = [Piece()]
    for row in split_atoms(atoms, [ROW_BREAK]):
        if content := [atom for atom in row if atom.text not in ("&", WIDE_SPACE)]:
            _start_row(pieces, row, content, environment)
            pieces[-1].starts_row |= not pieces[-1].atoms
            _add_row(pieces, row)
    return [piece for piece in pieces if piece.atoms]


def _end_piece(pieces: list[Piece], role: Role = "statement") -> None:
    if pieces[-1].atoms:
        pieces.append(Piece(role))
    elif role != "statement":
        pieces[-1].role = role


def _start_row(pieces: list[Piece], row: Atoms, content: list[Atom], environment: str) -> None:
    """Decides whether `row` continues the last piece."""
    first, piece = content[0], pieces[-1]
    has_relation = any(atom.text in ALL_RELATIONS for atom in split_atoms(tuple(content), ",;")[0])
    continues = first.text in _CONNECTIVES and not (first.text == "-" and has_relation)
    if not piece.atoms and continues and len(pieces) > 1 and piece.role == "statement":
        pieces.pop()  # the row above ended in a comma or a remark
    is_aside = len(pieces) > 1 and bool(pieces[-1].atoms) and not pieces[-1].starts_row
    if continues and is_aside:
        raise first.make_error("it is unclear which statement of the row above this row continues")
    if continues or piece.is_open or not has_relation:
        return
    if not piece.has_relation:
        if environment != "multline" and row[0].text not in ("&", WIDE_SPACE):
            raise first.make_error(
                "it is unclear whether this row continues the one above; start it with an operator"
            )
    elif environment == "multline" or (first.text == "-" and not _has_aligned_relation(row)):
        cause = "it is unclear whether this row continues the one above or starts a new statement"
        raise first.make_error(f"{cause}; end that row with a comma, or with its operator")
    else:
        _end_piece(pieces)


def _has_aligned_relation(row: Atoms) -> bool:
    """Whether `row` has the form `LEFT &= RIGHT`, with a left side of its own."""
    left, *rest = split_atoms(row, "&")
    return any(atom.text != WIDE_SPACE for atom in left) and bool(rest) and any(
        atom.text in ALL_RELATIONS for atom in (*left[-1:], *rest[0][:1])
    )  # fmt: skip


def _add_row(pieces: list[Piece], row: Atoms) -> None:
    is_started = False
    for index, atom in enumerate(row):
        following = row[index + 1 :] if atom.text in ("&", WIDE_SPACE, ".", PHRASE) else ()
        if atom.text in ("&", WIDE_SPACE):
            if is_started:
                _split_at_gap(pieces, following)
            continue
        is_started = True
        is_decimal_point = atom.text == "." and bool(following) and following[0].is_digit
        if atom.text in (",", ";", ".", ":") and not is_decimal_point:
            if atom.has_scripts or (
                atom.text == "." and following and following[0].text not in ("&", WIDE_SPACE, PHRASE)
            ):
                raise atom.make_error(
                    rf"{quote_atoms(atom)} has no meaning here; a product is written with `\cdot`"
                )
            _end_piece(pieces)
        elif atom.text == r"\forall":
            _end_piece(pieces, "condition")
        elif (role := _classify_phrase(atom, following)) is not None:
            _end_piece(pieces, role)
            pieces[-1].follows_word |= any(map(str.isalpha, atom.token.text))
        else:
            pieces[-1].atoms.append(atom)


def _split_at_gap(pieces: list[Piece], following: Atoms) -> None:
    """A wide space or an `&` ends a statement, unless an operator stands on either side."""
    content = [atom for atom in following if atom.text not in ("&", WIDE_SPACE)]
    if pieces[-1].is_open or not content:
        return
    if (
        content[0].text == "-"
        and pieces[-1].has_relation
        and any(atom.text in ALL_RELATIONS for atom in content)
    ):
        raise content[0].make_error(
            "it is unclear whether this starts a new statement; put a comma before it"
        )
    if content[0].text not in _CONNECTIVES:
        _end_piece(pieces)


def _classify_phrase(atom: Atom, following: Atoms) -> Role | None:
    """The role of the piece after the words `atom`; None if `atom` is mathematics."""
    if atom.has_scripts or not (atom.text == PHRASE or atom.font == UPRIGHT):
        return None
    phrase = (atom.token.text if atom.text == PHRASE else atom.text).strip(" ,.:;")
    for pattern, role in _PHRASES:
        if pattern.fullmatch(phrase):
            return role
    if atom.text != PHRASE:
        return None
    if _JUSTIFICATION.fullmatch(phrase) and all(
        part.text in (",", ".", "&", WIDE_SPACE) for part in following
    ):
        return "statement"
    raise atom.make_error(f"the words `{phrase[:40]}` are not read; move them out of the display")
