"""The derivation file that is generated for one model. Its errors are located in the author's files."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from derive.parser.latex.directives import FileStatement
from derive.parser.latex.displays import TranslatedStatement
from derive.parser.latex.tokens import TexToken
from derive.parser.source import LocatedError, Location, SourceText, get_span

_NAME = re.compile(r"[A-Za-z]\w*")


class GeneratedLine(NamedTuple):
    text: str
    origin: FileStatement | TranslatedStatement


class GeneratedSource(SourceText):
    """One statement a line."""

    def __init__(self, lines: Sequence[GeneratedLine], name: str) -> None:
        self._generated = lines
        self._starts = [0, *accumulate(len(line.text) + 1 for line in lines)]
        super().__init__("\n".join(line.text for line in lines), name)

    def get_index(self, location: Location) -> int:
        """The index of the generated line that holds `location`."""
        return min(bisect_right(self._starts, get_span(location)[0]), len(self._generated)) - 1

    def locate(self, location: Location) -> TexToken:
        """In a display: the first use of the name at `location`, or else the start of the statement."""
        index = self.get_index(location)
        (text, origin), column = self._generated[index], get_span(location)[0] - self._starts[index]
        if isinstance(origin, FileStatement):
            return TexToken("%", origin.source, origin.offsets[min(column, len(origin.offsets) - 1)])
        name = _NAME.match(text, column)
        return origin.locations.get(name[0] if name else "", origin.start).token

    def get_line(self, location: Location) -> int:
        return self.locate(location).line

    def make_error(self, location: Location, cause: str) -> LocatedError:
        return self.locate(location).make_error(cause)
