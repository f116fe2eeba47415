"""TeX tokens with their positions in the author's files, and errors located at them."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from pylatexenc.latexwalker import LatexWalker, LatexWalkerEndOfStream
from pylatexenc.macrospec import LatexContextDb

from derive.errors import InputError
from derive.parser.complexity import MAX_CHARACTERS
from derive.parser.source import LocatedError, SourceText

_DIRECTIVE = re.compile(r"%+[^\S\n]*derive[^\S\n]*:[^\S\n]*")


class TexToken(NamedTuple):
    """A command, a character, or a `% derive:` comment. A token of a macro's body is located at the call."""

    text: str
    source: SourceText
    offset: int
    is_spaced: bool = False  # whitespace precedes it
    depth: int = 0  # of the macro expansion that produced it
    is_primitive: bool = False  # captured by \let, so a later definition of its name does not apply

    @property
    def is_command(self) -> bool:
        return self.text[0] == "\\"

    @property
    def is_directive(self) -> bool:
        """Whether this is a `% derive:` comment. `text` is then `%` and the statement, found at `offset`."""
        return self.text[0] == "%"

    @property
    def line(self) -> int:
        return self.source.get_line(self.offset)

    @property
    def place(self) -> str:
        return f"{self.source.name}:{self.line}"

    def with_text(self, text: str) -> TexToken:
        return TexToken(text, *self[1:])

    def make_error(self, cause: str) -> LocatedError:
        return self.source.make_error(self.offset, cause)


class Tokenizer:
    """Reads the tokens of `source.text[start:end]` one at a time. Ordinary comments are dropped."""

    def __init__(self, source: SourceText, start: int = 0, end: int | None = None) -> None:
        self.source, self.position, self._start = source, start, start
        self._walker = LatexWalker(source.text[start:end], latex_context=LatexContextDb())
        self._state = self._walker.make_parsing_state()

    def read_token(self) -> TexToken | None:
        """The next token, or None at the end."""
        while True:
            try:
                raw = self._walker.get_token(
                    self.position - self._start, environments=False, parsing_state=self._state
                )
            except LatexWalkerEndOfStream:
                return None
            offset, text = raw.pos + self._start, self.source.text
            self.position = offset + raw.len
            if raw.tok == "comment":
                if match := _DIRECTIVE.match(text, offset):
                    statement = text[match.end() : offset + 1 + len(raw.arg)].rstrip().replace("\xa0", " ")
                    return TexToken(f"%{statement}", self.source, match.end())
            elif raw.tok == "macro" or not raw.arg.isspace():
                name = "\\" * (raw.tok == "macro") + (" " if raw.arg.isspace() else raw.arg)
                return TexToken(name, self.source, offset, text[offset - 1 : offset].isspace())

    def __iter__(self) -> Iterator[TexToken]:
        return iter(self.read_token, None)


def collect_words(text: str) -> frozenset[str]:
    """The whitespace-separated commands or names in `text`."""
    return frozenset(text.split())


def join_tokens(tokens: Iterable[TexToken]) -> str:
    """The text of a label, a file name or a phrase."""
    return "".join(" " * token.is_spaced + token.text for token in tokens).strip()


def read_source(path: Path) -> SourceText:
    """The file at `path`. A byte that is not UTF-8 is harmless in prose, and makes a display unreadable."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    if "\0" in text:
        raise InputError(f"{path}: is not UTF-8 text (it holds a null byte); save it as UTF-8")
    return SourceText(text, str(path))
