"""The front end for derivation files: from text to the statements that `assembly` turns into claims."""

import re
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from lark import Token

from derive.errors import InputError
from derive.parser.assembly import Derivation, ParsedStatement, assemble_derivation
from derive.parser.complexity import MAX_CHARACTERS
from derive.parser.declarations import DECLARATIONS, Declarations
from derive.parser.recovery import ErrorHandler, ErrorRecovery
from derive.parser.source import SourceText, SyntaxNode
from derive.parser.symbol_table import SymbolEntry, SymbolTable
from derive.parser.syntax import parse_tokens, tokenize
from derive.parser.tokens import NameResolver

_CLAIM_KEYWORD = re.compile(r"\s*(?P<keyword>check|show)\b(?:(?P<title>[^:=≥\n]*):)?")
_BY_OR_PARENTHESIS = re.compile(r"\bby\b|[][()]")


class _TokenizedStatement(NamedTuple):
    tokens: list[Token]
    title: str = ""
    by: tuple[Token, ...] = ()
    tree: SyntaxNode | None = None  # of a declaration


def parse(text: str, name: str = "<text>") -> Derivation:
    """The derivation written in `text`. `name` stands for the file in errors and in the claims' locations."""
    return parse_source(SourceText(text, name))


def parse_source(source: SourceText, on_error: ErrorHandler | None = None) -> Derivation:
    """The derivation in `source`.

    With `on_error`, a `check`, `show`, `let` or `hamiltonian` that has an error is reported and dropped, and
    so is each statement that depends on it.
    """
    declarations, recovery = Declarations(SymbolTable(source)), ErrorRecovery(on_error)
    return assemble_derivation(declarations, _parse_statements(declarations, recovery), recovery)


def declare_names(source: SourceText) -> SymbolTable:
    """The names that `source` declares, with their kinds and shapes. Most have no value yet."""
    declarations = Declarations(SymbolTable(source))
    _declare_statements(declarations, ErrorRecovery())
    return declarations.symbols


def parse_file(path: str | PathLike[str]) -> Derivation:
    """The derivation in the UTF-8 file at `path`."""
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not UTF-8 text ({error.reason}); save it as UTF-8") from None
    return parse(text, str(path))


def _parse_statements(declarations: Declarations, recovery: ErrorRecovery) -> list[ParsedStatement]:
    """Declares every name first, since the type of a token depends on what the file declares."""
    source, symbols = declarations.source, declarations.symbols
    tokenized = _declare_statements(declarations, recovery)
    for offset, text in source.split_statements():
        if header := _CLAIM_KEYWORD.match(text):
            with recovery.guard_statement(
                header["keyword"], source.offsets[offset + header.start("keyword")]
            ):
                tokenized[offset] = _tokenize_claim(symbols, offset, text, header)
    statements = []
    for _, (tokens, title, by, tree) in sorted(tokenized.items()):
        defined = symbols.declared[tokens[1]] if tokens[0] == "let" and _defines_name(tokens) else None
        with recovery.guard_statement(tokens[0], tokens[0], defined):
            statements.append(ParsedStatement(tree or parse_tokens(source, tokens, symbols), title, by))
    return statements


def _declare_statements(
    declarations: Declarations, recovery: ErrorRecovery
) -> dict[int, _TokenizedStatement]:
    """Declares the names of each statement. Returns those other than claims, by their offsets."""
    source, symbols = declarations.source, declarations.symbols
    tokenized: dict[int, _TokenizedStatement] = {}
    for offset, text in source.split_statements():
        tokens: list[Token] = []
        if not _CLAIM_KEYWORD.match(text) and (words := text.split(maxsplit=1)):
            with recovery.guard_statement(words[0], source.offsets[offset + text.index(words[0])]):
                tokens = tokenize(source, offset, text)
        if not tokens:
            continue
        tree = parse_tokens(source, tokens, NameResolver()) if tokens[0] in DECLARATIONS else None
        tokenized[offset] = _TokenizedStatement(tokens, tree=tree)
        if tree is not None:
            declarations.declare(tree)
        elif _defines_name(tokens):
            entry = SymbolEntry("abbreviation" if tokens[0] == "let" else "observation", tokens[1])
            entry.takes_arguments = tokens[0] == "let" and tokens[2:3] == ["("]
            symbols.declare(str(tokens[1]), entry)
    symbols.reject_replica_names()
    return tokenized


def _defines_name(tokens: list[Token]) -> bool:
    return tokens[0] in ("let", "observe") and len(tokens) > 1 and tokens[1].type == "NAME"


def _tokenize_claim(
    symbols: SymbolTable, offset: int, text: str, header: re.Match[str]
) -> _TokenizedStatement:
    """Separates the title and the `by` clause, which hold ids, from the expressions."""
    title = " ".join((header["title"] or "").split())
    text = text[: header.end("keyword")].ljust(header.end()) + text[header.end() :]
    by: tuple[Token, ...] = ()
    if header["keyword"] == "check" and not symbols.is_declared("by") and (keyword := _find_by(text)):
        by = _split_by_clause(symbols.source, offset + keyword.end(), text[keyword.end() :])
        text = text[: keyword.start()].rstrip()
    return _TokenizedStatement(tokenize(symbols.source, offset, text), title, by)


def _find_by(text: str) -> re.Match[str] | None:
    """The first `by` outside parentheses."""
    depth = 0
    for match in _BY_OR_PARENTHESIS.finditer(text):
        if match[0] == "by" and depth == 0:
            return match
        depth += (match[0] in "([") - (match[0] in ")]")
    return None


def _split_by_clause(source: SourceText, offset: int, text: str) -> tuple[Token, ...]:
    """The comma-separated entries of `text`, which starts at `offset` of `source.ascii_text`."""
    entries = []
    for part in text.split(","):
        if not part.strip():
            cause = "`by` needs `numerics`, the id of an earlier check or the name of an inequality here"
            raise source.make_error(source.offsets[offset - 1] + 1, cause)
        start = source.offsets[offset + len(part) - len(part.lstrip())]
        end = source.offsets[offset + len(part.rstrip()) - 1] + 1
        entries.append(Token("ID", " ".join(part.split()), start_pos=start, end_pos=end))
        offset += len(part) + 1
    return tuple(entries)
