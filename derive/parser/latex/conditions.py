"""Ranges and hypotheses that stand beside a formula, such as `\\quad i < j` or `\\text{for } t \\le 1`."""

from itertools import pairwise
from typing import NamedTuple

from derive.parser.latex.atoms import (
    RELATIONS,
    Atom,
    Atoms,
    format_atoms,
    split_atoms,
    walk_atoms,
)
from derive.parser.latex.fragments import quote_atoms
from derive.parser.latex.intervals import translate_interval
from derive.parser.latex.splitting import Piece
from derive.parser.latex.sums import IndexRange
from derive.parser.latex.translator import StatedBound, Translator
from derive.parser.latex.vocabulary import Vocabulary, get_base_name, get_script_suffix

_RANGE_SIGNS = frozenset({*RELATIONS, r"\ne", r"\in", r"\dots", "-", "."})


class Conditions(NamedTuple):
    hypotheses: list[str]
    index_limits: dict[str, str]  # the size of each index that the conditions name; empty if none is stated


def is_condition(piece: Piece, vocabulary: Vocabulary, previous: Piece | None) -> bool:
    """Whether `piece` restricts bare indices, sizes or parameters, and so claims nothing."""
    if piece.role == "condition":
        return True
    atoms = tuple(piece.atoms)
    if previous is None or (not piece.has_relation and previous.role != "condition"):
        return False
    bare, *_ = split_atoms(atoms, [r"\in"])
    kinds = [
        _get_bare_kind(atom, vocabulary)
        for atom in bare
        if not atom.is_digit and atom.text not in _RANGE_SIGNS
    ]
    is_equality = any(atom.text == "=" for atom in atoms)
    if not piece.has_relation:
        return all(kinds)
    is_detached = piece.starts_row or (piece.follows_word and previous.role != "condition")
    if is_detached and "index" not in kinds:
        return False
    return (
        bool(kinds)
        and all(kinds)
        and not (is_equality and "parameter" in kinds)
        and len(kinds) <= 1 + sum(atom.text in _RANGE_SIGNS - {"-", "."} for atom in bare)
    )


def _get_bare_kind(atom: Atom, vocabulary: Vocabulary) -> str:
    """ "parameter", "size" or "index" for a plain symbol; otherwise empty."""
    name = get_base_name(atom)
    if not name or atom.superscript or name in vocabulary.definitions:
        return ""
    kind = vocabulary.get_kind(name + get_script_suffix(atom.subscript)) or vocabulary.get_kind(name)
    if not kind:
        return "" if atom.font or atom.text in vocabulary.rules else "index"
    return kind if kind in ("parameter", "size") and not vocabulary.get_shape(name) else ""


def translate_conditions(translator: Translator, pieces: list[Piece]) -> Conditions:
    """The hypotheses that `pieces` state. `translator` has read the formula to which they belong."""
    hypotheses: list[str] = []
    index_atoms: list[Atom] = []
    pending: list[Atoms] = []  # the s of `s, t > 0`
    for piece in pieces:
        atoms = tuple(piece.atoms)
        kinds = {_get_bare_kind(atom, translator.vocabulary) for atom in walk_atoms(atoms) if atom.is_symbol}
        if "index" in kinds or (index_atoms and not piece.has_relation and "parameter" not in kinds):
            index_atoms += [atoms[0]._replace(text=",")] * bool(index_atoms) + list(atoms)
        elif not piece.has_relation:
            translator.translate_scalar(atoms, atoms[0])
            pending.append(atoms)
        else:
            subject, *_ = split_atoms(atoms, _RANGE_SIGNS)
            if pending and not (len(subject) == 1 and subject[0].is_symbol):
                raise atoms[0].make_error(
                    f"it is unclear whether this condition applies to {quote_atoms(*pending[0])}"
                )
            for other in [*pending, subject]:
                hypotheses += _translate_hypothesis(translator, other + atoms[len(subject) :])
            pending = []
    if not index_atoms:
        return Conditions(hypotheses, {})
    index_range = IndexRange(translator, index_atoms[0])
    index_range.add_conditions(tuple(index_atoms))
    if unused := [name for name in index_range.names if name not in translator.free_indices]:
        raise index_atoms[0].make_error(f"`{unused[0]}` is not declared, and is no free index of the formula")
    return Conditions([*hypotheses, *map(" ".join, index_range.orders)], index_range.upper_limits)


def _translate_hypothesis(translator: Translator, atoms: Atoms) -> list[str]:
    subject, *interval = split_atoms(atoms, [r"\in"])
    if len(interval) == 1:
        variable = translator.translate_scalar(subject, atoms[0]).text
        if format_atoms(interval[0]) == r"\mathbb{N}" and translator.vocabulary.get_kind(variable) == "size":
            return []
        lower, upper = translate_interval(translator, interval[0], atoms[0])
        translator.stated_bounds.append(StatedBound(variable, lower, upper, atoms[0]))
        group = interval[0][0]
        is_half_open = bool(group.arguments) and group.content[-1].text == r"\half"
        is_left_closed = group.text == "["
        bounds = (
            (">=" if is_left_closed else ">", lower),
            ("<=" if is_left_closed != is_half_open else "<", upper),
        )
        return [f"{variable} {relation} {limit}" for relation, limit in bounds if limit not in ("oo", "-oo")]
    members = [translator.translate_scalar(member, atoms[0]).text for member in split_atoms(atoms, RELATIONS)]
    relations = [RELATIONS[atom.text] for atom in atoms if atom.text in RELATIONS]
    for (left, right), relation in zip(pairwise(members), relations, strict=True):
        low, high = (left, right) if "<" in relation else (right, left)
        translator.stated_bounds += [
            StatedBound(high, low, "", atoms[0]),
            StatedBound(low, "", high, atoms[0]),
        ]
    return [
        members[0]
        + "".join(f" {relation} {member}" for relation, member in zip(relations, members[1:], strict=True))
    ]
