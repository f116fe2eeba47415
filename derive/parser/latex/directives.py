"""The `% derive:` comments, and the grouping of comments and displays into models."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from derive.parser.latex.atoms import build_atoms
from derive.parser.latex.displays import DisplayKind
from derive.parser.latex.expansion import Macro
from derive.parser.latex.layout import normalize_layout
from derive.parser.latex.patterns import ReadRule
from derive.parser.latex.scanner import Display, Scanner
from derive.parser.latex.tokens import TexToken
from derive.parser.source import SourceText, suggest_name
from derive.parser.tokens import KEYWORDS

_FORMS = frozendict(
    include="include FILE.derive", read="read TEX as EXPR", replicas="replicas superscript",
    dot="dot overlap` or `% derive: dot sum", define="define", skip="skip", off="off", on="on",
    next="next given HYPOTHESES by LEMMAS", reset="reset",
)  # fmt: skip
_READ = re.compile(r"read\s+(?P<pattern>.+)\s+as\s+(?P<template>\S.*)")
_NEXT = re.compile(r"next(?:\s+given\s+(?P<given>.+?))?(?:\s+by\s+(?P<by>.+))?")
_COMMENT = re.compile(r"\s*[#%].*")


class FileStatement(NamedTuple):
    """A statement of the file language. Its character k is at `source.text[offsets[k]]`."""

    text: str
    source: SourceText
    offsets: tuple[int, ...] | range

    @property
    def token(self) -> TexToken:
        return TexToken("%", self.source, self.offsets[0])


class Convention(NamedTuple):
    """`dot overlap`, `dot sum` or `replicas superscript`."""

    name: str
    value: str


@dataclass
class DisplayRequest:
    """A display, with what the comments before it ask for."""

    display: Display | None = None
    kind: DisplayKind = "claim"
    is_skipped: bool = False
    given: str = ""
    by: str = ""
    comment: TexToken | None = None  # the last of those comments


type ModelItem = FileStatement | Convention | ReadRule | DisplayRequest


@dataclass
class ModelSection:
    """The items between two `reset` comments, and the macros that its displays use."""

    items: list[ModelItem] = field(default_factory=list)
    macros: dict[str, Macro] = field(default_factory=dict)


class SectionCollector:
    """Consumes the events of `scanner`."""

    def __init__(self, scanner: Scanner) -> None:
        self.sections = [ModelSection()]
        self.leading_displays: list[Display] = []  # before the first comment
        self.has_comment = False
        self.skipped_count = 0
        self._scanner, self._request, self._is_off = scanner, DisplayRequest(), False
        self._unexpanded_rules: list[tuple[int, TexToken]] = []
        self._skipped_include_count = 0

    def collect(self) -> None:
        scanner = self._scanner
        for event in scanner.scan():
            if scanner.skipped_include_count > self._skipped_include_count and self._request.is_skipped:
                self._request = DisplayRequest()  # the file that is missing has used up the `skip`
            self._skipped_include_count = scanner.skipped_include_count
            if isinstance(event, Display):
                self._add_display(event)
            else:
                self.has_comment = True
                self._add_comment(event)
            scanner.tolerates_missing_file = self._is_off or self._request.is_skipped
        self._end_section()

    def _end_section(self) -> None:
        self._expand_rules()
        if self._request.comment and not self._request.is_skipped:
            raise self._request.comment.make_error("no display follows this comment")

    def _add_display(self, display: Display) -> None:
        request, self._request = self._request, DisplayRequest()
        used, self._scanner.used_macros = self._scanner.used_macros, {}
        if not self.has_comment:
            self.leading_displays.append(display)
        elif request.is_skipped or (self._is_off and request.kind == "claim"):
            self.skipped_count += 1
        else:
            self._expand_rules()
            request.display = display
            self.sections[-1].items.append(request)
            macros = self._scanner.table.macros
            self.sections[-1].macros |= {name: macros[name] for name in used if name in macros}

    def _add_comment(self, comment: TexToken) -> None:
        typed, items = comment.text[1:], self.sections[-1].items
        text = typed if typed.startswith("read") else _COMMENT.sub("", typed)
        match text.split():
            case ["read", *_] if _READ.fullmatch(text):
                self._unexpanded_rules.append((len(items), comment))
            case ["replicas", "superscript"] | ["dot", "overlap" | "sum"] as words:
                items.append(Convention(*words))
            case ["include", _, *_]:
                items += self._include_statements(text.split(maxsplit=1)[1], comment)
            case ["off" | "on" as word]:
                self._is_off = word == "off"
            case ["reset"]:
                self._end_section()
                self.sections.append(ModelSection())
            case ["hamiltonian" | "define" | "skip" as word]:
                self._mark_next_display(word, comment)
            case ["next", _, *_] if clauses := _NEXT.fullmatch(text):
                request = self._request
                request.given = ", ".join(filter(None, [request.given, clauses["given"]]))
                request.by, request.comment = ", ".join(filter(None, [request.by, clauses["by"]])), comment
            case [keyword, *_] if keyword in _FORMS:
                raise comment.make_error(f"the form of this comment is `% derive: {_FORMS[keyword]}`")
            case [keyword, *_] if (
                keyword.isalpha()
                and (hint := suggest_name(keyword, [*_FORMS, *KEYWORDS]))
                and keyword not in KEYWORDS
            ):
                raise comment.make_error(f"no statement starts with `{keyword}`{hint}")
            case []:
                raise comment.make_error("this `% derive:` comment is empty")
            case _:
                items.append(
                    FileStatement(text, comment.source, range(comment.offset, comment.offset + len(text)))
                )

    def _mark_next_display(self, word: str, comment: TexToken) -> None:
        request = self._request
        earlier = "skip" if request.is_skipped else request.kind
        if earlier not in ("claim", word):
            raise comment.make_error(f"the next display is already marked `{earlier}`")
        request.comment, request.is_skipped = comment, word == "skip"
        request.kind = "hamiltonian" if word == "hamiltonian" else "define" if word == "define" else "claim"

    def _include_statements(self, name: str, comment: TexToken) -> Iterator[FileStatement]:
        source = self._scanner.load_file(name, comment)
        for offset, text in source.split_statements():
            start = offset + len(text) - len(text.lstrip())
            flat = text.lstrip().replace("\n", " ")
            yield FileStatement(flat, source, tuple(source.offsets[start : start + len(flat)]))

    def _expand_rules(self) -> None:
        """Patterns are expanded at the next display, so a comment may precede the macros that it uses."""
        for index, comment in reversed(self._unexpanded_rules):
            match = _READ.fullmatch(comment.text[1:])
            assert match is not None
            start, end = (comment.offset + position for position in match.span("pattern"))
            tokens = normalize_layout(self._scanner.expand_text(comment.source, start, end)).tokens
            template = re.sub(r"\s*(#(?![1-9])|%).*", "", match["template"])
            rule = ReadRule(build_atoms(tokens), template, comment, match["pattern"].strip())
            rule.validate()
            self.sections[-1].items.insert(index, rule)
        self._unexpanded_rules.clear()
