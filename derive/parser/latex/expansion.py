"""The stream of tokens through nested files, and the expansion of the author's macros."""

from collections.abc import Sequence
from typing import NamedTuple

from derive.errors import InputError
from derive.parser.latex.limits import MAX_DISPLAY_TOKENS, MAX_EXPANDED_TOKENS, MAX_MACRO_DEPTH
from derive.parser.latex.tokens import TexToken, Tokenizer, join_tokens

type Tokens = tuple[TexToken, ...]


class Macro(NamedTuple):
    """A definition. In `body`, a parameter is one token, `#1` to `#9`."""

    body: Tokens = ()
    delimiters: tuple[tuple[str, ...], ...] = ()  # for each parameter, the tokens that end it, if any
    default: Tokens | None = None  # of an optional first argument
    prefix: tuple[str, ...] = ()  # tokens that must follow the name
    is_paired_delimiter: bool = False  # takes a star or a size before its arguments
    defect: str = ""  # why it cannot be expanded

    @property
    def signature(self) -> tuple[object, ...]:
        """Equal for two definitions with the same meaning."""
        return join_tokens(self.body), self.delimiters, self.default and join_tokens(self.default)


class TokenStream:
    """Tokens from a stack of files, after those that an expansion has put back."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.files = [tokenizer]
        self.pending: list[TexToken] = []  # in reverse order
        self._budget = MAX_DISPLAY_TOKENS
        self._total_budget = MAX_EXPANDED_TOKENS

    def read_token(self) -> TexToken | None:
        """The next token, unexpanded. None at the end of the innermost file."""
        return self.pending.pop() if self.pending else self.files[-1].read_token()

    def push_tokens(self, tokens: Sequence[TexToken]) -> None:
        self.pending += reversed(tokens)

    def accept(self, text: str) -> bool:
        """Consumes the next token if it is `text`."""
        token = self.read_token()
        if token is not None and token.text != text:
            self.pending.append(token)
        return token is not None and token.text == text

    def require_token(self, owner: TexToken) -> TexToken:
        if (token := self.read_token()) is None:
            raise owner.make_error(f"the file ends inside the arguments of `{owner.text}`")
        return token

    def read_argument(self, owner: TexToken) -> Tokens:
        """One token, or the content of one group in braces."""
        token = self.require_token(owner)
        if token.text == "}":
            self.pending.append(token)
            raise owner.make_error(f"`{owner.text}` lacks an argument")
        return self.read_until(("}",), owner) if token.text == "{" else (token,)

    def read_optional(self, owner: TexToken) -> Tokens | None:
        """The content of an argument in square brackets, if one follows."""
        return self.read_until(("]",), owner) if self.accept("[") else None

    def read_until(self, delimiter: tuple[str, ...], owner: TexToken) -> Tokens:
        """The tokens before the first `delimiter` outside braces. They are put back if there is none."""
        tokens: list[TexToken] = []
        depth = 0
        while len(tokens) < MAX_DISPLAY_TOKENS and (token := self.read_token()) is not None:
            tokens.append(token)
            is_end = not depth and token.text == delimiter[-1]
            if is_end and tuple(last.text for last in tokens[-len(delimiter) :]) == delimiter:
                return tuple(tokens[: -len(delimiter)])
            depth += (token.text == "{") - (token.text == "}")
        self.push_tokens(tokens)
        self._charge_total(len(tokens), owner)
        raise owner.make_error(f"no `{''.join(delimiter)}` ends the argument of `{owner.text}`")

    def reset_budget(self) -> None:
        """Starts a new display, or a new macro call outside displays."""
        self._budget = MAX_DISPLAY_TOKENS

    def expand_macro(self, call: TexToken, macro: Macro) -> None:
        """Replaces `call` and its arguments by the body of `macro`."""
        if macro.defect:
            raise call.make_error(f"`{call.text}` {macro.defect}")
        if call.depth >= MAX_MACRO_DEPTH:
            cause = f"is recursive, or nested past the limit of {MAX_MACRO_DEPTH} expansions"
            raise call.make_error(f"the macro `{call.text}` {cause}")
        if self._budget < 0:
            raise call.make_error(
                f"with macros expanded, this is past the limit of {MAX_DISPLAY_TOKENS} tokens"
            )
        arguments = self._read_arguments(call, macro)
        expansion: list[TexToken] = []
        for token in macro.body:
            if token.text in arguments:
                expansion += arguments[token.text]
                self._charge_total(len(arguments[token.text]), call)
            else:
                text, _, _, is_spaced, _, is_primitive = token
                expansion.append(
                    TexToken(text, call.source, call.offset, is_spaced, call.depth + 1, is_primitive)
                )
        self._charge_total(1 + len(macro.body), call)
        self._budget -= 1 + len(expansion)
        self.push_tokens(expansion)

    def _charge_total(self, token_count: int, call: TexToken) -> None:
        self._total_budget -= token_count
        if self._total_budget < 0:  # not a LocatedError, which would end only one display
            cause = f"the macros of the manuscript expand past the limit of {MAX_EXPANDED_TOKENS} tokens"
            raise InputError(str(call.make_error(cause)))

    def _read_arguments(self, call: TexToken, macro: Macro) -> dict[str, Tokens]:
        if not all(map(self.accept, macro.prefix)):
            raise call.make_error(f"`{call.text}` must be followed by `{''.join(macro.prefix)}`")
        if macro.is_paired_delimiter and not self.accept("*"):
            self.read_optional(call)
        arguments: list[Tokens] = []
        if macro.default is not None:
            given = self.read_optional(call)
            located = tuple(call._replace(text=token.text, depth=call.depth + 1) for token in macro.default)
            arguments.append(located if given is None else given)
        for delimiter in macro.delimiters[len(arguments) :]:
            arguments.append(self.read_until(delimiter, call) if delimiter else self.read_argument(call))
        return {f"#{number}": argument for number, argument in enumerate(arguments, 1)}
