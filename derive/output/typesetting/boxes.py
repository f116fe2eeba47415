r"""Reads LaTeX mathematics into measured boxes, between any two of which a line can end.

`\left` and `\right` become delimiters of a fixed size, which need not be on one line. A fraction or a root
that is wider than a line is rewritten with parentheses.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from derive.errors import InputError
from derive.output.typesetting import font_metrics
from derive.output.typesetting.font_metrics import AtomClass

DISPLAY, TEXT, SCRIPT = 0, 1, 2
_SCRIPT_SCALE = 0.82  # the 7pt fonts are wider than 7/10 of the 10pt ones
_SIZES = ("", r"\big", r"\Big", r"\bigg", r"\Bigg")
_UNBREAKABLE = len(_SIZES)  # taller than any fixed delimiter

_TOKEN = re.compile(r"\\(?:begin|end)\{[a-zA-Z*]+\}|\\[a-zA-Z]+|\\.|.", re.DOTALL)
_UPRIGHT = {r"\text", r"\mathrm", r"\operatorname", r"\textrm", r"\mathsf"}
_FONTS = {r"\mathbf": 1.15, r"\boldsymbol": 1.2, r"\mathcal": 1.1, r"\mathbb": 0.9, r"\mathfrak": 1.1}
_ACCENTS = {r"\hat", r"\widehat", r"\bar", r"\overline", r"\tilde", r"\widetilde", r"\dot", r"\vec"}


@dataclass(frozen=True, slots=True)
class Box:
    tex: str
    width: float
    kind: AtomClass = AtomClass.ORDINARY
    height: int = 0  # the size of the delimiters that it needs
    depth: int = 0  # the number of delimiters around it
    delimiter: str = ""


# Breaks a row into lines of at most the given width, for use inside a column: (LaTeX, width) of each.
type LineBreaker = Callable[[list[Box], float], list[tuple[str, float]]]


def compute_gaps(boxes: list[Box], style: int = DISPLAY) -> list[float]:
    """The space that TeX puts before each box."""
    widths_before, previous = [], None
    for box in boxes:
        kinds = {previous, box.kind}
        if previous is None or box.kind in (AtomClass.SPACE, AtomClass.TIMES):
            gap = 0.0
        elif style < SCRIPT and AtomClass.RELATION in kinds:
            gap = 0.28
        elif style < SCRIPT and AtomClass.BINARY in kinds:
            gap = 0.23
        elif (
            AtomClass.OPERATOR in kinds and previous is not AtomClass.OPEN and box.kind is not AtomClass.OPEN
        ):
            gap = 0.17
        else:
            gap = 0.17 if previous is AtomClass.PUNCTUATION and style < SCRIPT else 0.0
        widths_before.append(gap)
        previous = previous if box.kind in (AtomClass.SPACE, AtomClass.TIMES) else box.kind
    return widths_before


def compute_width(boxes: list[Box], style: int = DISPLAY) -> float:
    return sum(box.width for box in boxes) + sum(compute_gaps(boxes, style))


def join_boxes(boxes: list[Box]) -> str:
    """The LaTeX of a row."""
    pieces = [""]
    for box in boxes:
        if box.tex[:1].isalpha() and re.search(r"\\[a-zA-Z]+$", pieces[-1][-24:]):
            pieces.append(" ")
        if box.tex != " " or not pieces[-1].endswith(" "):
            pieces.append(box.tex)
    text = "".join(pieces).strip()
    return text + " " if boxes and text.endswith("\\") else text


def _get_max_height(boxes: list[Box]) -> int:
    return max((box.height for box in boxes), default=0)


def _add_delimiters(
    left: str, inside: list[Box], right: str, style: int, max_width: float = math.inf
) -> list[Box]:
    size = _get_max_height(inside)
    if size >= _UNBREAKABLE and compute_width(inside, style) + 2 > max_width:
        size = _UNBREAKABLE - 1  # delimiters that are a little short, so that lines can end between them
    if size >= _UNBREAKABLE or (size and style >= SCRIPT):
        tex = rf"\left{left} {join_boxes(inside)} \right{right}"
        return [Box(tex, compute_width(inside, style) + 2, height=size)]
    # One size up from plain inner delimiters, and from larger ones of the same shape.
    inner = [box for box in inside if box.kind is AtomClass.OPEN and box.height == size]
    if style < SCRIPT and size < 3 and any(not size or box.delimiter == left for box in inner):
        size += 1

    def make_delimiter(delimiter: str, kind: AtomClass) -> Box:
        command = _SIZES[size] + ("l" if kind is AtomClass.OPEN else "r") if size else ""
        tex = "" if delimiter == "." else command + delimiter
        return Box(
            tex, font_metrics.compute_delimiter_width(delimiter, size), kind, size, delimiter=delimiter
        )

    return [
        make_delimiter(left, AtomClass.OPEN),
        *(replace(b, depth=b.depth + 1) for b in inside),
        make_delimiter(right, AtomClass.CLOSE),
    ]


class BoxReader:
    """One pass over `tex`. No box is wider than `max_width`, unless it is a single name."""

    def __init__(self, tex: str, max_width: float, break_lines: LineBreaker) -> None:
        self._tex, self._max_width, self._break_lines = tex, max_width, break_lines
        self._tokens: list[str] = _TOKEN.findall(tex)
        self._position = 0

    def read_boxes(self) -> list[Box]:
        return self._read_row(DISPLAY, "")

    def _peek_token(self) -> str:
        return self._tokens[self._position] if self._position < len(self._tokens) else ""

    def _read_token(self) -> str:
        """The next token that is not blank."""
        while self._peek_token().isspace():
            self._position += 1
        if not (token := self._peek_token()):
            raise InputError(f"the LaTeX {self._tex[:80]} ends in the middle of a group")
        self._position += 1
        return token

    def _read_row(self, style: int, *ends: str) -> list[Box]:
        """The boxes up to one of `ends`, which is left unread."""
        boxes: list[Box] = []
        previous = AtomClass.OPEN
        while (token := self._peek_token()) not in ends:
            if token.isspace():
                self._position += 1
                boxes.append(Box(" ", 0, AtomClass.SPACE))
                continue
            item = [Box("", 0)] if token in ("^", "_") else self._read_item(style)
            item[-1] = self._read_scripts(item[-1], style)
            if item[0].kind is AtomClass.BINARY and previous not in (AtomClass.ORDINARY, AtomClass.CLOSE):
                item[0] = replace(item[0], kind=AtomClass.ORDINARY)  # a sign, not a subtraction
            previous = previous if item[-1].kind in (AtomClass.SPACE, AtomClass.TIMES) else item[-1].kind
            boxes += item
        return boxes

    def _read_argument(self, style: int) -> list[Box]:
        if self._read_token() != "{":
            self._position -= 1
            return self._read_item(style)
        boxes = self._read_row(style, "}")
        self._position += 1
        return boxes

    def _read_verbatim(self) -> str:
        pieces, depth = [self._read_token()], 1
        if pieces != ["{"]:
            return pieces[0]
        while depth:
            pieces.append(self._peek_token() or self._read_token())
            self._position += 1
            depth += {"{": 1, "}": -1}.get(pieces[-1], 0)
        return "".join(pieces[1:-1])

    def _read_item(self, style: int) -> list[Box]:
        token = self._read_token()
        if token in ("}", r"\right") or token.startswith(r"\end{"):
            raise InputError(f"the LaTeX {self._tex[:80]} has a {token} that closes nothing")
        if token == r"\left":
            left, inside = self._read_token(), self._read_row(style, r"\right")
            self._position += 1
            return _add_delimiters(left, inside, self._read_token(), style, self._max_width)
        if token in (r"\frac", r"\binom"):
            return self._read_fraction(token, style)
        if token == r"\sqrt":
            return self._read_root(style)
        if token.startswith(r"\begin{"):
            return [self._read_table(token, style)]
        if token in _UPRIGHT:
            name = token + (self._read_token() if self._peek_token() == "*" else "")
            text = self._read_verbatim()
            kind = AtomClass.OPERATOR if token == r"\operatorname" else AtomClass.ORDINARY
            return [Box(f"{name}{{{text}}}", font_metrics.compute_text_width(text) + 0.05, kind)]
        if token == "{" or token in _FONTS or token in _ACCENTS:
            self._position -= token == "{"
            inside = self._read_argument(style)
            tex = f"{token.rstrip('{')}{{{join_boxes(inside)}}}"
            return [
                Box(tex, compute_width(inside, style) * _FONTS.get(token, 1), height=_get_max_height(inside))
            ]
        if token in font_metrics.LARGE_OPERATORS:
            return [
                Box(
                    token,
                    font_metrics.LARGE_OPERATORS[token],
                    AtomClass.OPERATOR,
                    2 if style == DISPLAY else 0,
                )
            ]
        kind, width = font_metrics.get_symbol_metrics(token)
        return [Box(" " if kind is AtomClass.TIMES else token, width, kind)]

    def _peek_script_mark(self) -> str:
        """The next token, past a blank that only stands before a script."""
        if self._peek_token() == " " and self._tokens[self._position + 1 : self._position + 2] in (
            ["_"],
            ["^"],
        ):
            self._position += 1
        return self._peek_token()

    def _read_scripts(self, base: Box, style: int) -> Box:
        tex, primes, widths = base.tex, 0.0, {"_": 0.0, "^": 0.0}
        while (mark := self._peek_script_mark()) in ("_", "^", "'"):
            self._position += 1
            if mark == "'":
                tex, primes = tex + mark, primes + 0.3
                continue
            inside = self._read_argument(SCRIPT)
            script, width = join_boxes(inside), compute_width(inside, SCRIPT)
            if (
                available_width := (self._max_width - base.width) / _SCRIPT_SCALE
            ) < width and available_width > 5:
                lines = self._break_lines(inside, available_width)
                script = r"\substack{" + r" \\ ".join(line for line, _ in lines) + "}"
                width = min(width, max(width for _, width in lines))
            is_bare = (
                len(script) == 1 and (script.isalnum() or script == "*") and not self._peek_token().isalnum()
            )
            tex += mark + (script if is_bare else f"{{{script}}}")
            widths[mark] = width * (_SCRIPT_SCALE if style < SCRIPT else 0.9) + 0.05
        if tex == base.tex:
            return base
        script_width = max(widths["_"], widths["^"] + primes)
        is_stacked = style == DISPLAY and base.tex in font_metrics.LIMIT_OPERATORS
        return replace(
            base, tex=tex, width=max(base.width, script_width) if is_stacked else base.width + script_width
        )

    def _read_fraction(self, command: str, style: int) -> list[Box]:
        start = self._position
        above, below = self._read_argument(style + 1), self._read_argument(style + 1)
        scale = _SCRIPT_SCALE if style == TEXT else 1
        top, bottom = (scale * compute_width(part, style + 1) + 0.24 for part in (above, below))
        if max(top, bottom) <= self._max_width or command == r"\binom":
            height = (2 if style == DISPLAY else 1) + min(_get_max_height(above + below), 1)
            width = max(top, bottom) + (1.5 if command == r"\binom" else 0)
            return [Box(f"{command}{{{join_boxes(above)}}}{{{join_boxes(below)}}}", width, height=height)]
        # Only the outermost fraction is read again, so that nesting does not double the work at each level.
        if style == DISPLAY:
            self._position = start
            above = self._read_argument(style)
            below = self._read_argument(style if bottom > self._max_width else style + 1)
        numerator = _add_delimiters("(", above, ")", style, self._max_width) if len(above) > 1 else above
        times = Box(" ", 0, AtomClass.TIMES)
        if bottom <= self._max_width:
            return [
                Box(rf"\frac{{1}}{{{join_boxes(below)}}}", max(bottom, 0.75), height=2),
                times,
                *numerator,
            ]
        inverse = _add_exponent(_add_delimiters("(", below, ")", style, self._max_width), "-1")
        return inverse if join_boxes(above) == "1" else [*numerator, times, *inverse]

    def _read_root(self, style: int) -> list[Box]:
        degree = ""
        if self._peek_token() == "[":
            self._position += 1
            degree = join_boxes(self._read_row(SCRIPT, "]"))
            self._position += 1
        inside = self._read_argument(style)
        width, height = compute_width(inside, style) + 1, _get_max_height(inside)
        if width > self._max_width:
            return _add_exponent(
                _add_delimiters("(", inside, ")", style, self._max_width), f"1/{degree or 2}"
            )
        tex = rf"\sqrt{f'[{degree}]' if degree else ''}{{{join_boxes(inside)}}}"
        return [Box(tex, width + 0.5 * len(degree), height=min(height + 1, 3) if height else 0)]

    def _read_table(self, begin: str, style: int) -> Box:
        """Cases or a matrix. In cases that are too wide, values are cut and conditions go below them."""
        end = begin.replace("begin", "end", 1)
        rows: list[list[list[Box]]] = [[]]
        while True:
            rows[-1].append(self._read_row(max(style, TEXT), "&", "\\\\", end))
            if (token := self._read_token()) == end:
                break
            rows += [[]] if token == "\\\\" else []
        columns = range(max(map(len, rows)))
        width = 1 + sum(1 + max(compute_width(row[k]) for row in rows if k < len(row)) for k in columns)
        lines = [" & ".join(map(join_boxes, row)) for row in rows]
        if width > self._max_width and begin == r"\begin{cases}":
            broken = [
                (r"\qquad " * column + line, 2 * column + width)
                for row in rows
                for column, cell in enumerate(row)
                for line, width in self._break_lines(cell, self._max_width - 2 - 2 * column)
            ]
            lines, width = [line for line, _ in broken], 2 + max(width for _, width in broken)
        return Box(f"{begin} " + r" \\ ".join(lines) + f" {end}", width, height=_UNBREAKABLE)


def _add_exponent(boxes: list[Box], power: str) -> list[Box]:
    last = boxes[-1]
    return [*boxes[:-1], replace(last, tex=f"{last.tex}^{{{power}}}", width=last.width + 1.3)]
