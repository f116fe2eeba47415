"""Pieces of text in the language of derivation files, combined with the parentheses that they need."""

import re
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from derive.parser.latex.atoms import Atom, Atoms, format_atoms
from derive.parser.source import LocatedError

SITE = "§"  # in the text of a vector, the index of its entries
_MAX_QUOTE_LENGTH = 60
_NAME = re.compile(r"[A-Za-z]\w*")


class Precedence(IntEnum):
    SUM = 0
    PRODUCT = 1
    POWER = 2
    ATOM = 3


class Fragment(NamedTuple):
    """A scalar, or a vector whose `text` is its entry at SITE."""

    text: str
    precedence: Precedence = Precedence.ATOM
    length: str = ""  # of a vector, if it is known
    is_transposed: bool = False
    open_average: int | None = None  # if `text` ends in E<f>, which no factor may follow: the length of <f>

    @property
    def is_vector(self) -> bool:
        return SITE in self.text

    @property
    def vector_name(self) -> str:
        """The name of a vector that is a single symbol; otherwise empty."""
        name = self.text.removesuffix(f"[{SITE}]")
        return name if self.is_vector and _NAME.fullmatch(name) else ""

    def enclose(self, precedence: Precedence) -> str:
        """`text`, in parentheses if it binds less tightly than `precedence`."""
        return self.text if self.precedence >= precedence else f"({self.text})"

    def wrap(self, template: str, precedence: Precedence = Precedence.ATOM) -> Fragment:
        """A linear operator applied to this fragment, whose text replaces `{}` in `template`."""
        return self._replace(text=template.replace("{}", self.text), precedence=precedence, open_average=None)


class Cursor:
    """A position in a row of atoms."""

    def __init__(self, atoms: Atoms) -> None:
        self.atoms, self.position = atoms, 0

    def peek(self, offset: int = 0) -> Atom | None:
        index = self.position + offset
        return self.atoms[index] if 0 <= index < len(self.atoms) else None

    def peek_text(self, offset: int = 0) -> str:
        atom = self.peek(offset)
        return atom.text if atom else ""

    def advance(self) -> Atom:
        self.position += 1
        return self.atoms[self.position - 1]


def find_names(text: str) -> set[str]:
    return set(_NAME.findall(text))


def is_name(text: str) -> bool:
    return bool(_NAME.fullmatch(text))


def quote_atoms(*atoms: Atom) -> str:
    text = format_atoms(atoms)
    return f"`{text}`" if len(text) <= _MAX_QUOTE_LENGTH else f"`{text[:_MAX_QUOTE_LENGTH]} ...`"


def make_read_error(atoms: Sequence[Atom], cause: str, example: str = "...") -> LocatedError:
    """An error at `atoms` that proposes a `read` comment for them."""
    typed = format_atoms(atoms)
    typed = typed if len(typed) <= _MAX_QUOTE_LENGTH else "TEX"
    return atoms[0].make_error(f"{quote_atoms(*atoms)} {cause}; write `% derive: read {typed} as {example}`")


def require_scalar(fragment: Fragment, location: Atom) -> Fragment:
    if fragment.is_vector:
        cause = "a number is needed here, and this is a vector; give it an index, or take a dot product"
        raise location.make_error(cause)
    return fragment


def multiply_fragments(factors: Sequence[tuple[str, Fragment]]) -> Fragment:
    """The product of `factors`, each after its operator: "/" or "". At most one of them is a vector."""
    if len(factors) == 1:
        return factors[0][1]
    text = ""
    for index, (operator, factor) in enumerate(factors):
        if operator == "/":
            text += f"/{factor.enclose(Precedence.POWER)}"
            continue
        piece = factor.enclose(Precedence.PRODUCT)
        if factor.open_average is not None and index + 1 < len(factors):
            split = len(piece) - factor.open_average
            piece = f"{piece[:split]}[{piece[split:]}]"
        text += piece if not text else f" * {piece}" if piece[0].isdigit() else f" {piece}"
    vector = next((factor for _, factor in factors if factor.is_vector), Fragment(""))
    operator, last = factors[-1]
    open_average = None if operator == "/" else last.open_average
    return vector._replace(text=text, precedence=Precedence.PRODUCT, open_average=open_average)


def raise_fragment(base: Fragment, exponent: Fragment) -> Fragment:
    is_plain = exponent.text.isdigit() or is_name(exponent.text)
    power = exponent.text if is_plain else f"({exponent.text})"
    return Fragment(f"{base.enclose(Precedence.ATOM)}^{power}", Precedence.POWER)
