"""Finds the `% derive:` comments and the displays of a manuscript, in order, through its included files."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from derive.errors import InputError
from derive.parser.latex.expansion import Tokens, TokenStream
from derive.parser.latex.limits import MAX_INCLUDE_DEPTH, MAX_INCLUDES, MAX_TOTAL_CHARACTERS
from derive.parser.latex.macros import DEFINERS, MacroTable
from derive.parser.latex.tokens import TexToken, Tokenizer, collect_words, join_tokens, read_source
from derive.parser.source import LocatedError, SourceText

_DISPLAY_ENVIRONMENTS = collect_words(
    """equation align alignat flalign xalignat gather multline eqnarray IEEEeqnarray displaymath dmath
    empheq"""
)
_VERBATIM_ENVIRONMENTS = collect_words("verbatim Verbatim lstlisting minted comment filecontents")
_DISPLAY_DELIMITERS = frozendict({r"\[": r"\]", "$$": "$$", r"\equation": r"\endequation"})
_INCLUDE_COMMANDS = (r"\input", r"\include", r"\subfile")
_PRIMITIVE_CONDITIONALS = r"\if \ifx \ifnum \ifdim \ifodd \ifcase \ifcat \ifdefined \ifcsname \ifmmode \ifpdf"
_PROSE_TOKEN = re.compile(r"\\[A-Za-z]+|\\.|%|\$\$?|[{}]|\n[ \t]*\n", re.DOTALL)
_ACTIVE_PREFIXES = tuple(
    collect_words(
        r"""% $$ \[ \begin \end \equation \input \include \subfile \usepackage \RequirePackage \verb \url
        \href \bgroup \egroup \newif \if \else \fi"""
    )
)
_FILE_NAME = re.compile(r"[^\s\\%{}]*")


class Display(NamedTuple):
    """A display with its macros expanded. `error` is set if that failed, and `tokens` are then incomplete."""

    opener: TexToken
    environment: str
    tokens: Tokens
    error: LocatedError | None = None


class Scanner:
    """`scan` yields comments as tokens. Prose is skipped without tokenizing it."""

    def __init__(self, source: SourceText, directory: Path) -> None:
        self.table = MacroTable()
        self.dependencies: list[Path] = []
        self.used_macros: dict[str, None] = {}  # in displays, in order of first use
        self.tolerates_missing_file = False  # set by the consumer, under `skip` and `off`
        self.skipped_include_count = 0
        self._directory, self._stream = directory, TokenStream(Tokenizer(source))
        self._character_count = len(source.text)
        self._conditions: dict[str, bool | None] = dict.fromkeys(_PRIMITIVE_CONDITIONALS.split())
        self._conditions |= {r"\iftrue": True, r"\iffalse": False}
        self._open_conditions: list[bool | None] = []
        self._is_inline_math = False

    def scan(self) -> Iterator[TexToken | Display]:
        while (token := self._read_prose_token()) is not None:
            if token.is_directive:
                yield token
            elif macro := self.table.find(token):
                if self.table.is_structural(token.text):
                    self._stream.expand_macro(token, macro)
            elif token.text in (r"\begin", r"\end"):
                yield from self._scan_environment(token)
            elif token.text in _DISPLAY_DELIMITERS and not (self._is_inline_math and token.text == "$$"):
                yield self._read_display(token, "", _DISPLAY_DELIMITERS[token.text])
            else:
                self._execute_command(token)

    def expand_text(self, source: SourceText, start: int, end: int) -> Tokens:
        """The tokens of `source.text[start:end]`, with the current macros expanded."""
        stream, tokens = TokenStream(Tokenizer(source, start, end)), []
        while (token := stream.read_token()) is not None:
            if macro := self.table.find(token):
                stream.expand_macro(token, macro)
            else:
                tokens.append(token)
        return tuple(tokens)

    def load_file(self, name: str, command: TexToken, suffix: str = "") -> SourceText:
        """The file `name`, relative to the manuscript's directory, which it must not leave."""
        candidates = [self._directory / f"{name}{suffix}", self._directory / name]
        hint = "; `% derive: skip` before it leaves it out" if command.is_command else ""
        try:
            path = next((path for path in candidates if path.is_file()), candidates[name.endswith(suffix)])
            is_inside, exists = path.resolve().is_relative_to(self._directory.resolve()), path.is_file()
        except OSError, ValueError:
            raise command.make_error(f"`{name}` is no valid file name{hint}") from None
        if not is_inside:
            raise command.make_error(
                f"`{name}` is outside the manuscript's directory, so it is not read{hint}"
            )
        self.dependencies.append(path)
        if not exists:
            raise command.make_error(f"the file {path} does not exist{hint}")
        source = read_source(path)
        self._character_count += len(source.text)
        if len(self.dependencies) > MAX_INCLUDES or self._character_count > MAX_TOTAL_CHARACTERS:
            cause = f"this is past the limit of {MAX_INCLUDES} files or {MAX_TOTAL_CHARACTERS} characters"
            raise InputError(str(command.make_error(cause)))
        return source

    def _read_prose_token(self) -> TexToken | None:
        stream = self._stream
        while stream.files:
            if stream.pending:
                return stream.pending.pop()
            stream.reset_budget()
            file = stream.files[-1]
            file.position = self._skip_prose(file.source.text, file.position)
            if (token := file.read_token()) is not None:
                return token
            stream.files.pop()
        return None

    def _skip_prose(self, text: str, position: int) -> int:
        """The offset of the next token that `scan` acts on. Groups and inline math are tracked on the way."""
        table = self.table
        for match in _PROSE_TOKEN.finditer(text, position):
            found = match[0]
            if found == "{":
                table.open_group()
            elif found == "}":
                table.close_group()
            elif found == "$" or found[0] == "\n":
                self._is_inline_math = found == "$" and not self._is_inline_math
            elif found in table.macros:
                if table.is_structural(found):
                    return match.start()
            elif found in DEFINERS or found.startswith(_ACTIVE_PREFIXES) or found.endswith(("true", "false")):
                return match.start()
        return len(text)

    def _execute_command(self, token: TexToken) -> None:
        text, stream = token.text, self._stream
        if text in ("{", r"\begingroup", r"\bgroup"):
            self.table.open_group()
        elif text in ("}", r"\endgroup", r"\egroup"):
            self.table.close_group()
        elif text == "$":
            self._is_inline_math = not self._is_inline_math
        elif text in DEFINERS:
            with suppress(LocatedError):  # the macro stays undefined, so a display that uses it is unreadable
                DEFINERS[text](self.table, stream, token)
        elif text in _INCLUDE_COMMANDS:
            self._include_file(token)
        elif text in (r"\usepackage", r"\RequirePackage"):
            self._include_packages(token)
        elif text == r"\endinput" and not self.table.is_conditional:
            stream.files[-1].position = len(stream.files[-1].source.text)
        elif text == r"\verb" and not stream.pending:
            stream.accept("*")
            if delimiter := stream.read_token():
                self._skip_past(delimiter.text)
        elif text in (r"\url", r"\href") and not stream.pending:
            self._skip_past("}")
        elif token.is_command:
            self._execute_conditional(token)

    def _execute_conditional(self, token: TexToken) -> None:
        text, conditions = token.text, self._open_conditions
        if text == r"\newif":
            self._conditions[self._stream.require_token(token).text] = False
        elif (
            switch := re.fullmatch(r"\\(\w+)(true|false)", text)
        ) and rf"\if{switch[1]}" in self._conditions:
            self._conditions[rf"\if{switch[1]}"] = None if self.table.is_conditional else switch[2] == "true"
        elif text in self._conditions:
            if self._conditions[text] is not False or self._skip_branch(token) == r"\else":
                conditions.append(None if self._conditions[text] is None else True)
        elif text == r"\else" and conditions and conditions[-1]:
            self._skip_branch(token)
            conditions.pop()
        elif text == r"\fi" and conditions:
            conditions.pop()
        else:
            return
        self.table.is_conditional = None in conditions

    def _skip_branch(self, opener: TexToken) -> str:
        """Skips to the matching `\\else` or `\\fi`, and returns that."""
        depth = 0
        while (token := self._stream.read_token()) is not None:
            if not depth and token.text in (r"\else", r"\fi"):
                return token.text
            depth += (token.text in self._conditions) - (token.text == r"\fi")
        raise opener.make_error(rf"no `\fi` ends this `{opener.text}`")

    def _skip_past(self, terminator: str) -> None:
        file = self._stream.files[-1]
        end = file.source.text.find(terminator, file.position)
        file.position = len(file.source.text) if end < 0 else end + len(terminator)

    def _include_file(self, command: TexToken) -> None:
        stream = self._stream
        if (
            not stream.pending
            and (bare := _FILE_NAME.match(command.source.text, stream.files[-1].position))
            and bare[0]
        ):
            name, stream.files[-1].position = bare[0], bare.end()
        else:
            parts = stream.read_argument(command)
            name = "".join(join_tokens(m.body if (m := self.table.find(t)) else [t]) or "" for t in parts)
            name = join_tokens(parts) if not any(map(self.table.find, parts)) else name
        try:
            source = self.load_file(name, command, ".tex")
        except LocatedError:
            if not self.tolerates_missing_file:
                raise
            self.skipped_include_count += 1
        else:
            self._push_file(source, command)

    def _include_packages(self, command: TexToken) -> None:
        """Reads the packages that lie beside the manuscript, since they hold the author's macros."""
        self._stream.read_optional(command)
        for name in reversed(join_tokens(self._stream.read_argument(command)).split(",")):
            file_name = f"{name.strip()}.sty"
            is_loaded = self._directory / file_name in self.dependencies
            if not is_loaded and (self._directory / file_name).is_file():
                with suppress(LocatedError):  # outside the directory
                    self._push_file(self.load_file(file_name, command), command)

    def _push_file(self, source: SourceText, command: TexToken) -> None:
        files = self._stream.files
        if len(files) > MAX_INCLUDE_DEPTH or any(file.source.name == source.name for file in files):
            cause = f"{source.name} includes itself, or is nested past the limit of {MAX_INCLUDE_DEPTH} files"
            raise InputError(str(command.make_error(cause)))
        files.append(Tokenizer(source))

    def _scan_environment(self, command: TexToken) -> Iterator[Display]:
        try:
            name = join_tokens(self._stream.read_argument(command))
        except LocatedError:
            return
        if macro := self.table.macros.get(f"{command.text}{{{name}}}"):
            opener, closer = [command.with_text("{")], [command.with_text("}")]
            self._stream.push_tokens(closer if command.text == r"\end" else [])
            self._stream.expand_macro(command, macro)
            self._stream.push_tokens(opener if command.text == r"\begin" else [])
        elif name == "document":
            if command.text == r"\end":
                self._stream.pending.clear()
                self._stream.files.pop()
        elif command.text == r"\end":
            self.table.close_group()
        elif name.rstrip("*") in _DISPLAY_ENVIRONMENTS:
            yield self._read_display(command, name.rstrip("*"), rf"\end{{{name}}}")
        elif name.rstrip("*") in _VERBATIM_ENVIRONMENTS:
            self._skip_past(rf"\end{{{name}}}")
        else:
            self.table.open_group()

    def _read_display(self, opener: TexToken, environment: str, closer: str) -> Display:
        """Reads to `closer`. After an error it goes on to there, so that the rest is still scanned."""
        stream, error = self._stream, None
        tokens: list[TexToken] = []
        self._is_inline_math = False
        stream.reset_budget()
        while (token := stream.read_token()) is not None:
            macro, name = self.table.find(token), ""
            try:
                if token.text in (r"\begin", r"\end") and not macro:
                    name = join_tokens(stream.read_argument(token))
                    token = token.with_text(f"{token.text}{{{name}}}")
                    macro = self.table.find(token)
                if (
                    macro
                    and token.text != closer
                    and not (error and not self.table.is_structural(token.text))
                ):
                    self.used_macros[token.text] = None
                    stream.expand_macro(token, macro)
                    continue
            except LocatedError as failure:
                error = error or failure
                stream.reset_budget()
                continue
            if token.text == closer:
                return Display(opener, environment, tuple(tokens), error)
            if name.rstrip("*") in _DISPLAY_ENVIRONMENTS or name == "document":
                stream.push_tokens(
                    [token.with_text(text) for text in (token.text.partition("{")[0], "{", name, "}")]
                )
                break
            if token.is_directive:
                error = error or token.make_error(
                    "a `% derive:` comment must stand before its display, not inside it"
                )
            tokens.append(token)
        return Display(
            opener, environment, tuple(tokens), opener.make_error(f"no `{closer}` ends this display")
        )
