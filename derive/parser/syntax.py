"""From the text of a derivation file to syntax trees, with located syntax errors."""

import unicodedata
from functools import lru_cache
from itertools import takewhile
from pathlib import Path

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from derive.parser.complexity import MAX_NESTING
from derive.parser.source import LocatedError, SourceText, SyntaxNode, get_span
from derive.parser.tokens import (
    ANGLE_BRACKET_HINT,
    KEYWORDS,
    SUM_FORMS,
    NameResolver,
    StartSymbol,
    classify_tokens,
    pair_brackets,
)

_STATEMENT_FORMS = frozendict(
    signal="signal x[n] ~ PRIOR",
    spins="spins x[n] ~ PRIOR` or `spins x[n] in {-1, 1}",
    assume="assume x ~ PRIOR",
    param="param a, b` or, with an open range, `param t in (0, 1)",
    function="function r(t), s(t)",
    size="size m",
    noise="noise Z, W` or `noise J ~ PRIOR",
    observe="observe Y[i,j] = SIGNAL + Z[i,j] for i < j` or `observe G[i,j] ~ LAW for i < j",
    let="let NAME = EXPRESSION",
    check="check NAME: A = B >= C given HYPOTHESES by LEMMAS",
    given="given n >= 2, q < 1",
    show="show EXPRESSION",
    hamiltonian="hamiltonian EXPRESSION",
)
_CHARACTER_HINTS = frozendict({
    "\\": "write names without a backslash, and indent a line to continue the one above",
    "!": "there is no factorial",
    ":": "a colon ends the name of a check, and a statement starts its line with no indent",
    ";": "write one statement a line",
    "¹": "replicas are written x1, x2",
})  # fmt: skip
_NESTING_RULES = ("group", "bracket", "absolute", "signed", "power", "sum")
_TOO_DEEP = f"this is nested deeper than the limit of {MAX_NESTING}"
# Only nesting grows the parser's stack, by at most a dozen entries a level.
_MAX_STACK_SIZE = 20 * MAX_NESTING


@lru_cache(maxsize=1)
def _load_parser() -> Lark:
    grammar = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    starts = ["statement", "expression"]
    return Lark(grammar, parser="lalr", lexer="basic", start=starts, propagate_positions=True)


def tokenize(source: SourceText, offset: int, text: str) -> list[Token]:
    """The tokens of `text`, which starts at `offset` of `source.ascii_text`, located in `source.text`."""
    try:
        tokens = list(_load_parser().parse_interactive(text, "statement").lexer_thread.lex(None))  # type: ignore[no-untyped-call]
    except UnexpectedCharacters as error:
        location = source.offsets[offset + (error.pos_in_stream or 0)]
        character = source.text[location]
        quoted = f"`{character}`" if character.isprintable() else f"U+{ord(character):04X}"
        name = "" if character.isascii() else f" ({unicodedata.name(character, 'unnamed').lower()})"
        hint = f"; {_CHARACTER_HINTS[character]}" if character in _CHARACTER_HINTS else ""
        raise source.make_error(location, f"the character {quoted}{name} has no meaning here{hint}") from None
    for token in tokens:
        start, end = get_span(token)
        token.start_pos, token.end_pos = source.offsets[offset + start], source.offsets[offset + end - 1] + 1
    return tokens


def parse_tokens(
    source: SourceText, tokens: list[Token], resolver: NameResolver, start: StartSymbol = "statement"
) -> SyntaxNode:
    """The tree of a statement, an expression or a prior."""
    if not tokens:
        raise source.make_error(0, "there is nothing to read")
    classify_tokens(tokens, source, resolver, start)
    parser = _load_parser().parse_interactive("", "statement" if start == "statement" else "expression")
    previous = tokens[0]
    try:
        for token in tokens if _has_no_bracket(tokens) else pair_brackets(tokens, source):
            parser.feed_token(token)
            previous = token
            if len(parser.parser_state.value_stack) > _MAX_STACK_SIZE:
                raise source.make_error(token, _TOO_DEEP)
        tree: SyntaxNode = parser.feed_eof(previous)  # type: ignore[no-untyped-call]
    except UnexpectedToken as error:
        raise _make_syntax_error(source, error.token, previous, tokens) from None
    limit_nesting(source, tree)
    return tree


def get_arguments(call: SyntaxNode) -> list[SyntaxNode]:
    argument = call.children[-1]
    return list(argument.children) if argument.data == "group" else [argument]


def _has_no_bracket(tokens: list[Token]) -> bool:
    """For `param a > 0`, the form of the statement is a better message than an unpaired `>`."""
    return tokens[0].type == "_PARAM" and all(token.value != "|" for token in tokens)


def _make_syntax_error(
    source: SourceText, token: Token, previous: Token, tokens: list[Token]
) -> LocatedError:
    at_end, first = token.type == "$END", tokens[0]
    cause = (
        f"this ends too early, after `{previous}`" if at_end else f"`{source.quote(token)}` cannot stand here"
    )
    if token.value == "{" and first.value != "spins":
        cause += "; group with ( )"
    elif previous.type == "FUNCTION":
        cause = f"`{previous}` needs its argument next, as in {previous}(...); a power goes after that"
    elif token.type == "PRIMES":
        cause = "only a declared function takes a prime; write diff(EXPRESSION, t)"
    elif _is_in_sum_range(token, tokens):
        cause += f"; {SUM_FORMS}"
    elif token.type == "ORDER" and first.value == "check":
        cause += f": {ANGLE_BRACKET_HINT}"
    elif token.value in KEYWORDS and token.type == "NAME":
        cause += "; a statement starts a line, with no indent"
    elif first.type in KEYWORDS.values():
        cause += f"; the form is `{_STATEMENT_FORMS[first]}`"
        if at_end and any(other.type == "MORETHAN" for other in tokens):
            cause += ", and a `<` with a later `>` encloses a Gibbs bracket"
    return source.make_error(get_span(previous)[1] if at_end else token, cause)


def _is_in_sum_range(token: Token, tokens: list[Token]) -> bool:
    """Whether `token` stands in the range of a sum, or is a `for` that belongs there."""
    earlier = [other.type for other in takewhile(lambda other: other is not token, tokens)]
    return earlier.count("_OPEN_RANGE") > (0 if token.type == "_FOR" else earlier.count("_CLOSE_RANGE"))


def limit_nesting(source: SourceText, tree: SyntaxNode) -> None:
    """Raises a `LocatedError` if `tree` is nested deeper than MAX_NESTING."""
    pending = [(tree, 0)]
    while pending:
        node, depth = pending.pop()
        if depth > MAX_NESTING:
            raise source.make_error(node, _TOO_DEEP)
        depth += node.data in _NESTING_RULES or (node.data == "call" and node.children[-1].data == "call")
        pending += [(child, depth) for child in node.children if isinstance(child, Tree)]
