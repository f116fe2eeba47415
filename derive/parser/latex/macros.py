"""The author's definitions of macros and environments, with TeX's grouping."""

from collections.abc import Callable, Mapping

from derive.parser.latex.expansion import Macro, Tokens, TokenStream
from derive.parser.latex.tokens import TexToken, collect_words, join_tokens

# A macro that can produce one of these is expanded outside displays too.
_STRUCTURAL_COMMANDS = collect_words(
    r"\begin \end \[ \] $$ \input \include \subfile \equation \endequation \iffalse \fi"
)


class MacroTable:
    """Macros by name. The environment `eq` has the two entries `\\begin{eq}` and `\\end{eq}`."""

    def __init__(self) -> None:
        self.macros: dict[str, Macro] = {}
        self.is_conditional = False  # inside a conditional whose branch is unknown
        self._groups: list[dict[str, Macro | None]] = []  # for each open group, the meanings to restore
        self._structural: dict[str, bool] = {}

    def find(self, token: TexToken) -> Macro | None:
        return None if token.is_primitive else self.macros.get(token.text)

    def open_group(self) -> None:
        self._groups.append({})

    def close_group(self) -> None:
        for name, macro in (self._groups.pop() if self._groups else {}).items():
            self._structural.clear()
            if macro is None:
                del self.macros[name]
            else:
                self.macros[name] = macro

    def define(self, name: str, macro: Macro, is_global: bool = False) -> None:
        previous = self.macros.get(name)
        if self.is_conditional and previous and previous.signature != macro.signature:
            macro = Macro(defect="has a definition that depends on a TeX conditional, which is not evaluated")
        if is_global:
            for group in self._groups:
                group.pop(name, None)
        elif self._groups:
            self._groups[-1].setdefault(name, previous)
        self.macros[name] = macro
        self._structural.clear()

    def is_structural(self, name: str) -> bool:
        """Whether the macro `name` can open a display, read a file, define a macro or hide its argument."""
        if name not in self._structural:
            macro, reached, pending = self.macros[name], {name}, [name]
            while pending:
                found = {token.text for token in self.macros[pending.pop()].body} - reached
                reached |= found
                pending += [text for text in found if text in self.macros]
            hides_argument = bool(macro.delimiters) and not macro.body
            self._structural[name] = not macro.defect and (
                hides_argument or not reached.isdisjoint(_STRUCTURAL_COMMANDS | DEFINERS.keys())
            )
        return self._structural[name]


def _read_name(stream: TokenStream, command: TexToken) -> str:
    return join_tokens(stream.read_argument(command))


def _read_body(stream: TokenStream, command: TexToken) -> Tokens:
    """The next argument, with `#` and a digit joined, and `##` reduced to `#`."""
    body: list[TexToken] = []
    tokens = iter(stream.read_argument(command))
    for token in tokens:
        following = next(tokens, token).text if token.text == "#" else "#"
        body.append(token if following == "#" else token.with_text(f"#{following}"))
    return tuple(body)


def _read_signature(stream: TokenStream, command: TexToken) -> Macro:
    """`[COUNT][DEFAULT]`, both optional."""
    count = join_tokens(stream.read_optional(command) or ()) or "0"
    default = stream.read_optional(command)
    if count not in tuple("0123456789"):
        return Macro(defect="is defined with an invalid number of arguments")
    return Macro(delimiters=((),) * int(count), default=default)


def _define_command(table: MacroTable, stream: TokenStream, command: TexToken) -> None:
    stream.accept("*")
    name = _read_name(stream, command)
    macro = _read_signature(stream, command)._replace(body=_read_body(stream, command))
    if command.text != r"\providecommand" or name not in table.macros:
        table.define(name, macro)


def _define_document_command(table: MacroTable, stream: TokenStream, command: TexToken) -> None:
    name, specification = _read_name(stream, command), _read_name(stream, command).replace(" ", "")
    macro = Macro(_read_body(stream, command), ((),) * len(specification))
    unsupported = Macro(defect="is defined with argument types other than `m`, which are not supported")
    table.define(name, unsupported if specification.strip("m") else macro)


def _define_environment(table: MacroTable, stream: TokenStream, command: TexToken) -> None:
    stream.accept("*")
    name = _read_name(stream, command)
    table.define(
        rf"\begin{{{name}}}", _read_signature(stream, command)._replace(body=_read_body(stream, command))
    )
    table.define(rf"\end{{{name}}}", Macro(_read_body(stream, command)))


def _define_primitively(table: MacroTable, stream: TokenStream, command: TexToken) -> None:
    name = stream.require_token(command).text
    parts: list[list[str]] = [[]]
    parameter_text = iter(stream.read_until(("{",), command))
    for token in parameter_text:
        if token.text == "#":
            next(parameter_text, None)
            parts.append([])
        else:
            parts[-1].append(token.text)
    stream.push_tokens([command.with_text("{")])
    macro = Macro(_read_body(stream, command), tuple(map(tuple, parts[1:])), prefix=tuple(parts[0]))
    if command.text in (r"\edef", r"\xdef") and any(map(table.find, macro.body)):
        macro = Macro(defect=f"is defined by `{command.text}` from other macros, which is not supported")
    table.define(name, macro, is_global=command.text in (r"\gdef", r"\xdef"))


def _define_alias(table: MacroTable, stream: TokenStream, command: TexToken) -> None:
    name = stream.require_token(command).text
    stream.accept("=")
    target = stream.require_token(command)
    table.define(name, table.find(target) or Macro((target._replace(is_primitive=True),)))


def _define_operator(table: MacroTable, stream: TokenStream, command: TexToken) -> None:
    stream.accept("*")
    name, body = _read_name(stream, command), _read_body(stream, command)
    head, opener, closer = map(command.with_text, (r"\operatorname", "{", "}"))
    table.define(name, Macro((head, opener, *body, closer)))


def _define_paired_delimiter(table: MacroTable, stream: TokenStream, command: TexToken) -> None:
    name, has_body = _read_name(stream, command), command.text.endswith("X")
    macro = _read_signature(stream, command) if has_body else Macro(delimiters=((),))
    opener, closer = stream.read_argument(command), stream.read_argument(command)
    content = _read_body(stream, command) if has_body else (command.with_text("#1"),)
    body = (command.with_text(r"\left"), *opener, *content, command.with_text(r"\right"), *closer)
    table.define(name, macro._replace(body=body, is_paired_delimiter=True))


DEFINERS: Mapping[str, Callable[[MacroTable, TokenStream, TexToken], None]] = frozendict({
    name: definer
    for names, definer in (
        (r"\newcommand \renewcommand \providecommand \DeclareRobustCommand", _define_command),
        (r"\NewDocumentCommand \RenewDocumentCommand \DeclareDocumentCommand", _define_document_command),
        (r"\newenvironment \renewenvironment", _define_environment),
        (r"\def \gdef \edef \xdef", _define_primitively),
        (r"\let", _define_alias),
        (r"\DeclareMathOperator", _define_operator),
        (r"\DeclarePairedDelimiter \DeclarePairedDelimiterX", _define_paired_delimiter),
    )
    for name in names.split()
})  # fmt: skip
