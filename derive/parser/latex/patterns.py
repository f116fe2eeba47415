"""The patterns of `% derive: read TEX as EXPR`, and their matching against atoms."""

import re
from collections.abc import Callable
from typing import NamedTuple

from derive.parser.latex.atoms import BOLD, Atom, Atoms, format_atoms, split_script, walk_atoms
from derive.parser.latex.fragments import is_name
from derive.parser.latex.tokens import TexToken

type Bindings = dict[str, Atoms]

PLACEHOLDER = re.compile(r"#[1-9]")


class Match(NamedTuple):
    """`length` atoms matched. `rest` is the last of them, with only the scripts that the pattern lacks."""

    rule: ReadRule
    bindings: Bindings
    length: int
    rest: Atom


class ReadRule(NamedTuple):
    pattern: Atoms
    template: str  # in the language of derivation files, with #1, #2, ...
    comment: TexToken
    typed: str  # the pattern before macro expansion

    @property
    def is_renaming(self) -> bool:
        """Whether one symbol is read as one name, so that it can still take indices and arguments."""
        return len(self.pattern) == 1 and is_name(PLACEHOLDER.sub("1", self.template))

    @property
    def specificity(self) -> tuple[int, int]:
        """Of two rules that match, the one with the greater value applies."""
        return len(self.pattern), sum(not _is_placeholder(atom) for atom in walk_atoms(self.pattern))

    def validate(self) -> None:
        if not self.pattern or _is_placeholder(self.pattern[0]):
            raise self.comment.make_error("the pattern of `read` must start with a symbol or a delimiter")
        bound = {atom.text for atom in walk_atoms(self.pattern)}
        if unbound := sorted(set(PLACEHOLDER.findall(self.template)) - bound):
            raise self.comment.make_error(f"{unbound[0]} stands after `as` but not before it")


def match_rule(
    rule: ReadRule, atoms: Atoms, start: int, ignores_bold: Callable[[Atom], bool]
) -> Match | None:
    """Matches `rule` at `atoms[start]`. `ignores_bold` says for which letters bold face is ignored."""
    pattern, candidates = rule.pattern, atoms[start : start + len(rule.pattern)]
    if len(candidates) < len(pattern):
        return None
    last, rest = candidates[-1], candidates[-1].nucleus
    if len(pattern) == 1 or (pattern[-1].arguments and pattern[0].is_symbol):
        if rule.is_renaming and not pattern[-1].subscript:
            last, rest = last._replace(subscript=()), rest._replace(subscript=last.subscript)
        if rule.is_renaming and not pattern[-1].primes:
            last, rest = last._replace(primes=0), rest._replace(primes=last.primes)
        if not pattern[-1].superscript:
            last, rest = last._replace(superscript=()), rest._replace(superscript=last.superscript)
    matcher = _Matcher(ignores_bold)
    is_matched = all(map(matcher.match_atom, pattern, (*candidates[:-1], last), strict=True))
    return Match(rule, matcher.bindings, len(pattern), rest) if is_matched else None


def _is_placeholder(atom: Atom) -> bool:
    return atom.text[0] == "#"


class _Matcher:
    def __init__(self, ignores_bold: Callable[[Atom], bool]) -> None:
        self.bindings: Bindings = {}
        self._ignores_bold = ignores_bold

    def match_atom(self, pattern: Atom, atom: Atom) -> bool:
        if _is_placeholder(pattern) and not pattern.has_scripts:
            return self._bind(pattern.text, (atom,))
        if _is_placeholder(pattern):
            is_same_nucleus = self._bind(pattern.text, (atom.nucleus,))
        else:
            is_same_font = pattern.font == atom.font or (
                {pattern.font, atom.font} == {BOLD, ""} and self._ignores_bold(atom)
            )
            is_same_nucleus = (
                (pattern.text, len(pattern.arguments)) == (atom.text, len(atom.arguments))
                and is_same_font
                and (atom.text != r"\text" or pattern.token.text == atom.token.text)
                and all(map(self._match_row, pattern.arguments, atom.arguments, strict=True))
            )
        return (
            is_same_nucleus
            and pattern.primes == atom.primes
            and self._match_script(pattern.subscript, atom.subscript)
            and self._match_script(pattern.superscript, atom.superscript)
        )

    def _match_script(self, pattern: Atoms, script: Atoms) -> bool:
        if not pattern or not script:
            return not pattern and not script
        if len(pattern) == 1 and _is_placeholder(pattern[0]):
            return self._match_row(pattern, script)
        expected, actual = split_script(pattern), split_script(script)
        return len(expected) == len(actual) and all(map(self._match_row, expected, actual, strict=True))

    def _match_row(self, pattern: Atoms, atoms: Atoms) -> bool:
        """A placeholder takes the atoms up to the next literal, and never a comma."""
        position = 0
        for index, expected in enumerate(pattern):
            end = position + 1
            following = pattern[index + 1] if index + 1 < len(pattern) else None
            if (
                _is_placeholder(expected)
                and not expected.has_scripts
                and not (following and _is_placeholder(following))
            ):
                stops = (",", following.text) if following else (",",)
                end = next((k for k in range(position, len(atoms)) if atoms[k].text in stops), len(atoms))
                if end == position or not self._bind(expected.text, atoms[position:end]):
                    return False
            elif position >= len(atoms) or not self.match_atom(expected, atoms[position]):
                return False
            position = end
        return position == len(atoms)

    def _bind(self, placeholder: str, atoms: Atoms) -> bool:
        bound = self.bindings.setdefault(placeholder, atoms)
        return bound is atoms or format_atoms(bound) == format_atoms(atoms)
