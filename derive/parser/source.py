"""Source text: its statements, and errors located in it."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import accumulate
from typing import Any, Protocol

from lark import Token
from sympy import PolynomialError

from derive.errors import InputError
from derive.parser.complexity import MAX_CHARACTERS
from derive.parser.transliteration import transliterate

_CONTEXT_WIDTH = 70  # characters on each side of the caret
_MAX_SUGGESTION_LENGTH = 80


class SyntaxNode(Protocol):
    """A Lark tree. The grammar, not the type checker, says which children are tokens and which are trees."""

    data: str
    children: list[Any]


type Location = SyntaxNode | Token | int  # an int is an offset into `SourceText.text`


class LocatedError(InputError):
    """Bad input at a line and a column, both counted from 1."""

    line: int
    column: int
    cause: str


class SourceText:
    """`ascii_text` is the transliteration of `text`; `offsets` maps its offsets to those of `text`."""

    def __init__(self, text: str, name: str) -> None:
        self.name, self.text = name, text[:MAX_CHARACTERS].removeprefix("\ufeff")
        self._lines = self.text.splitlines(keepends=True) or [""]
        self._line_offsets = [0, *accumulate(map(len, self._lines[:-1]))]
        if len(text) > MAX_CHARACTERS:
            raise self.make_error(0, f"the text is longer than the limit of {MAX_CHARACTERS} characters")
        self.ascii_text, self.offsets = transliterate(self.text)

    def split_statements(self) -> Iterator[tuple[int, str]]:
        """(offset in `ascii_text`, statement with its continuation lines and with comments blanked)."""
        lines = self.ascii_text.splitlines(keepends=True)
        codes = [line.partition("#")[0].rstrip() for line in lines]
        indents = [len(code) - len(code.lstrip()) for code in codes]
        margin = min((indent for indent, code in zip(indents, codes, strict=True) if code), default=0)
        start, offset = 0, 0
        pending: list[str] = []
        for line, code, indent in zip(lines, codes, indents, strict=True):
            if code and (indent == margin or not pending):
                if pending:
                    yield start, "".join(pending).rstrip()
                start, pending = offset, []
            if code or pending:
                pending.append(code.ljust(len(line) - 1) + "\n" * (len(line) > len(code)))
            offset += len(line)
        if pending:
            yield start, "".join(pending).rstrip()

    def get_line(self, location: Location) -> int:
        return bisect_right(self._line_offsets, get_span(location)[0])

    def quote(self, first: Location, last: Location | None = None) -> str:
        """The text from `first` to `last`, shortened for an error message."""
        start, end = get_span(first)[0], get_span(first if last is None else last)[1]
        typed, half = " ".join(self.text[start:end].split()), _CONTEXT_WIDTH // 2
        return typed if len(typed) <= _CONTEXT_WIDTH else f"{typed[:half]} ... {typed[-half:]}"

    def make_error(self, location: Location, cause: str) -> LocatedError:
        line = self.get_line(location)
        column = get_span(location)[0] - self._line_offsets[line - 1]
        left = max(0, column - _CONTEXT_WIDTH)
        excerpt = self._lines[line - 1][left : column + _CONTEXT_WIDTH]
        excerpt = "".join(character if character.isprintable() else " " for character in excerpt).rstrip()
        caret = " " * (column - left) + "^"
        error = LocatedError(f"{self.name}:{line}:{column + 1}: {cause}\n    {excerpt}\n    {caret}")
        error.line, error.column, error.cause = line, column + 1, cause
        return error

    @contextmanager
    def locate_errors(self, location: Location) -> Iterator[None]:
        """Re-raises an `InputError` of the Python API as a `LocatedError` at `location`."""
        try:
            yield
        except LocatedError:
            raise
        except InputError as error:
            raise self.make_error(location, str(error)) from None
        except RecursionError, PolynomialError:
            cause = "SymPy fails to build this expression; write it in another form"
            raise self.make_error(location, cause) from None


def get_span(location: Location) -> tuple[int, int]:
    """The start and end offsets of `location`."""
    if isinstance(location, int):
        return location, location
    position: Any = getattr(location, "meta", location)
    return position.start_pos, position.end_pos


def are_adjacent(first: Location, second: Location) -> bool:
    """Whether no whitespace separates `first` from `second`."""
    return get_span(first)[1] >= get_span(second)[0]


def suggest_name(word: str, known: Iterable[str]) -> str:
    """A suffix for an error message with the closest match of `word` in `known`; empty if there is none."""
    known = sorted(known)
    matches = [other for other in known if other.lower() == word.lower()]
    matches = matches or get_close_matches(word[:_MAX_SUGGESTION_LENGTH], known, 1)
    return f"; did you mean `{matches[0]}`?" if matches else ""
