"""Context-dependent token types: keywords, functions, index lists, strict relations and paired brackets."""

from collections.abc import Iterable, Iterator
from itertools import pairwise, takewhile
from typing import Literal

import sympy
from lark import Token

from derive.parser.source import LocatedError, SourceText, are_adjacent, suggest_name

type StartSymbol = Literal["statement", "expression", "prior"]

KEYWORDS = frozendict({
    "signal": "_SIGNAL", "spins": "_SPINS", "assume": "_ASSUME", "param": "_PARAM", "function": "_FUNCTIONS",
    "noise": "_NOISE", "observe": "_OBSERVE", "hamiltonian": "_HAMILTONIAN", "let": "_LET", "check": "_CHECK",
    "show": "_SHOW", "given": "_GIVEN", "size": "_SIZE",
})  # fmt: skip
_SAME_IN_SYMPY = (
    "sqrt exp log sin cos tan sinh cosh tanh coth sech asin acos atan asinh acosh atanh erf erfc sign"
)
FUNCTIONS = frozendict({name: getattr(sympy, name) for name in _SAME_IN_SYMPY.split()} | {
    "√": sympy.sqrt, "ln": sympy.log, "abs": sympy.Abs, "max": sympy.Max, "min": sympy.Min,
    "arctan": sympy.atan, "arctanh": sympy.atanh,
})  # fmt: skip
OPERATORS = ("E", "sum", "diff")
DELTA_NAMES = ("delta", "KroneckerDelta")
# These are operators only before an opening parenthesis, and only if the file gives them no other meaning.
CONTEXTUAL_OPERATORS = ("Var", "Cov", "at", "integral", "sup", "inf", "O", "o", "series", *DELTA_NAMES)
LAWS = ("delta", "N", "bernoulli", "two_point", "sparse_gaussian", "uniform", "one_hot", "iid")
RELATIONS = frozendict(
    {"EQUALS": "=", "AT_MOST": "<=", "AT_LEAST": ">=", "BELOW": "<", "ABOVE": ">", "UNEQUAL": "!="}
)
ANGLE_BRACKET_HINT = "`<` and `>` enclose a Gibbs bracket, or compare two members of a check"

_CLOSERS = frozendict({"(": ")", "[": "]", "<": ">", "|": "|"})
_OPERAND_ENDS = ("NAME", "NUMBER", "RPAR", "RSQB", "MORETHAN", "_CLOSE_BAR")
_TAKES_ASSIGNMENTS = ("at", "any")
_COMPARISONS = ("<", "<=", ">", ">=", "≥", "!=")
SUM_FORMS = (
    "a sum is written sum(i, ...), sum(i, j, ...), sum(i<j, ...), sum(i in 1..n, ...) "
    "or sum(j for j != i, ...)"
)


class NameResolver:
    """What the declarations say about a name. This base class has no declarations."""

    def is_declared(self, name: str) -> bool:
        return False

    def is_function(self, name: str) -> bool:
        return False

    def takes_arguments(self, name: str) -> bool:
        return False

    def is_vector(self, name: str) -> bool:
        return False


def classify_tokens(
    tokens: list[Token], source: SourceText, resolver: NameResolver, start: StartSymbol
) -> None:
    """Sets the type of each token that the lexer cannot determine."""
    keyword = str(tokens[0]) if start == "statement" else ""
    if keyword:
        if keyword not in KEYWORDS:
            hint = suggest_name(keyword, KEYWORDS) or "; indent a line to continue the one above"
            raise source.make_error(tokens[0], f"no statement starts with `{source.quote(tokens[0])}`{hint}")
        tokens[0].type = KEYWORDS[keyword]
    in_expression, in_prior = keyword in ("", "hamiltonian", "check", "show", "given"), start == "prior"
    local_names = {str(name) for name, after in pairwise(tokens) if after in ",])" or after.type == "ORDER"}
    for index, token in enumerate(tokens):
        after = tokens[index + 1] if index + 1 < len(tokens) else None
        if token.type == "NAME" and token in ("for", "in"):
            token.type = f"_{token.upper()}"
        elif token.type == "NAME" and in_expression:
            is_available = bool(keyword) and token not in local_names and not resolver.is_declared(token)
            opener = "" if after is None else after.value
            if in_prior:
                # In the law of an observation, a declared `delta` before a space is a factor.
                is_factor = (
                    after is not None and resolver.is_declared(token) and not are_adjacent(token, after)
                )
                is_builtin = opener == "(" and (
                    (token in LAWS and not is_factor) or (token == "any" and _is_any_prior(tokens, index))
                )
            else:
                is_builtin = is_available and token in CONTEXTUAL_OPERATORS and opener in ("(", "[")
            if is_builtin or _is_function(token, after, resolver):
                token.type = "FUNCTION"
            elif is_available and token == "given":
                token.type = "_GIVEN"
        elif (
            token.value == "[" and index and tokens[index - 1].type == "NAME" and _is_site_list(tokens, index)
        ):
            token.type = "_OPEN_SITES"
        elif token.value == "·" and index and after is not None:
            is_indexed = index + 2 < len(tokens) and tokens[index + 2].value == "["
            if resolver.is_vector(tokens[index - 1]) and resolver.is_vector(after) and not is_indexed:
                token.type = "_DOT"
        in_prior |= token.value == "~"
        in_expression |= token.type in ("EQUALS", "TILDE", "_IN")
    _classify_assignments(tokens)
    if keyword in ("check", "given"):
        _classify_strict_relations(tokens)
    _classify_ranges(tokens, source, resolver)


def _classify_ranges(tokens: list[Token], source: SourceText, resolver: NameResolver) -> None:
    """Marks the range of each sum, which ends at its last comma, and that after a statement's `for`."""
    opened: list[list[int]] = []  # for each open parenthesis, its index and those of its commas
    for index, token in enumerate(tokens):
        if token.value in ("(", "["):
            opened.append([index])
        elif token.value == "," and opened:
            opened[-1].append(index)
        elif token.value in (")", "]") and opened:
            start, *commas = opened.pop()
            name = tokens[start - 1]
            if start and (name.type, name.value) == ("FUNCTION", "sum") and not _is_callable(name, resolver):
                header = tokens[start + 1 : commas[-1]] if commas else []
                if not header or any(part.value in ("(", "[", "{", "=") for part in header):
                    raise source.make_error(name, SUM_FORMS)
                tokens[start].type, tokens[commas[-1]].type = "_OPEN_RANGE", "_CLOSE_RANGE"
                _mark_range(header)
        elif token.type == "_FOR" and not opened:
            _mark_range(takewhile(lambda later: later.type != "_GIVEN", tokens[index:]))


def _mark_range(tokens: Iterable[Token]) -> None:
    for token in tokens:
        token.type = (
            "ORDER" if token.value in _COMPARISONS else "NAME" if token.type == "FUNCTION" else token.type
        )


def _is_callable(name: Token, resolver: NameResolver) -> bool:
    return resolver.is_function(name) or resolver.takes_arguments(name)


def _is_function(name: Token, after: Token | None, resolver: NameResolver) -> bool:
    if resolver.takes_arguments(name):
        return after is not None and (after.value == "(" or after.type == "PRIMES")
    if name not in FUNCTIONS and name not in OPERATORS:
        return resolver.is_function(name)
    if not resolver.is_declared(name) or resolver.is_function(name):
        return True
    # After `let diff = ...`, diff(F, t) is still a derivative.
    return after is not None and are_adjacent(name, after) and after.value in ("[<" if name == "E" else "(")


def _is_any_prior(tokens: list[Token], index: int) -> bool:
    """Whether `any(` at `index` opens a list of properties, not a factor after a parameter named any."""
    following = [token.value for token in tokens[index + 2 : index + 4]]
    return "=" in following or following in (["symmetric", ")"], ["symmetric", ","])


def _is_site_list(tokens: list[Token], opening_index: int) -> bool:
    for index in range(opening_index + 1, len(tokens) - 1, 2):
        if tokens[index].type not in ("NAME", "NUMBER") or tokens[index + 1].value not in (",", "]"):
            return False
        if tokens[index + 1].value == "]":
            return True
    return False


def _classify_assignments(tokens: list[Token]) -> None:
    """Marks the `=` of `at(f, t = 0)` and `any(mean = 0)`, which is no relation."""
    accepts_assignments = [False]  # for each open parenthesis
    for previous, token in pairwise(tokens):
        if token.value in ("(", "["):
            accepts_assignments.append(previous.type == "FUNCTION" and previous in _TAKES_ASSIGNMENTS)
        elif token.value in (")", "]") and len(accepts_assignments) > 1:
            accepts_assignments.pop()
        elif token.type == "EQUALS" and accepts_assignments[-1] and previous.type in ("NAME", "FUNCTION"):
            previous.type, token.type = "NAME", "_ASSIGN"


def _classify_strict_relations(tokens: list[Token]) -> None:
    """Outside parentheses, a `<` or `>` that pairs with nothing is a relation. Pairs are Gibbs brackets."""
    depth = 0
    unclosed: list[tuple[Token, Token]] = []  # each `<`, after the token before it

    def end_member() -> None:
        for previous, token in unclosed:
            if previous.type in _OPERAND_ENDS or previous.value == "|":
                token.type = "BELOW"
        unclosed.clear()

    for previous, token in pairwise(tokens):
        depth += (token.value in ("(", "[")) - (token.value in (")", "]"))
        if depth:
            continue
        if token.type == "ORDER":
            token.type = "BELOW"
        elif token.value == "<":
            unclosed.append((previous, token))
        elif token.value.startswith(">") and unclosed:
            unclosed.pop()
        elif token.value == ">":
            token.type = "ABOVE"
        if token.type in (*RELATIONS, "_GIVEN", "_FOR", "COMMA"):
            end_member()
    end_member()


def pair_brackets(tokens: list[Token], source: SourceText) -> Iterator[Token]:
    """Yields `tokens`, with the `>=` of `<x>=` split and each bar marked as opening or closing."""
    opened: list[Token] = []
    for index, token in enumerate(tokens):
        innermost = opened[-1].value if opened else ""
        if token.type in ("ORDER", "BELOW", "ABOVE"):
            pass
        elif token.value.startswith(">=") and innermost == "<":
            if not are_adjacent(tokens[index - 1], token):
                cause = "a bracket is still open at this `>=`; write `> =` or `> >=` to close it"
                raise source.make_error(token, cause)
            opened.pop()
            yield Token.new_borrow_pos("MORETHAN", ">", token)
            token = Token.new_borrow_pos("EQUALS", "=", token)
        elif token.value == "|" and innermost == "|" and tokens[index - 1].type in _OPERAND_ENDS:
            token.type = "_CLOSE_BAR"
            opened.pop()
        elif token.value in _CLOSERS:
            opened.append(token)
        elif token.value in _CLOSERS.values():
            if token.value != _CLOSERS.get(innermost):
                raise _make_unpaired_error(source, opened, token)
            opened.pop()
        if token.type in RELATIONS and opened:
            if token.type == "UNEQUAL":
                raise source.make_error(token, "`!=` compares sites, in the range of a sum or after `given`")
            raise _make_unpaired_error(source, opened, None)
        yield token
    if opened:
        raise _make_unpaired_error(source, opened, None)


def _make_unpaired_error(source: SourceText, opened: list[Token], closer: Token | None) -> LocatedError:
    if closer is not None and (not opened or closer.value == ">"):
        hint = f": {ANGLE_BRACKET_HINT}" if closer.value == ">" else ""
        return source.make_error(closer, f"this `{closer}` closes nothing{hint}")
    opener = opened[-1]
    hint = f": {ANGLE_BRACKET_HINT}" if opener.value == "<" else ""
    return source.make_error(opener, f"this `{opener}` is not closed by a `{_CLOSERS[opener.value]}`{hint}")
