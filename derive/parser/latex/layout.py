"""Removes what only affects the look of a display, and gives each sign one spelling."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from derive.parser.latex.expansion import Tokens, TokenStream
from derive.parser.latex.tokens import TexToken, Tokenizer, collect_words, join_tokens

ROW_BREAK, WIDE_SPACE, THIN_SPACE, DEFINES, DEFINED_BY = "\\\\", r"\quad", r"\,", ":=", "=:"

_SPELLINGS = frozendict({
    spelling: names.split()[0]
    for names in (
        r"\le \leq \leqslant \leqq ≤ ⩽", r"\ge \geq \geqslant \geqq ≥ ⩾", r"\ne \neq ≠", r"< \lt", r"> \gt",
        r":= \coloneqq \coloneq \colonequals \triangleq ≔ ≜", r"=: \eqqcolon \eqcolon",
        r": \colon \vcentcolon",
        r"[ \lbrack", r"] \rbrack", r"\{ \lbrace", r"\} \rbrace", r"( \lparen", r") \rparen",
        r"\langle ⟨ 〈", r"\rangle ⟩ 〉", r"| \vert", r"\| \Vert \parallel ‖", r"- − –", r"* \ast \star ∗ ⋆",
        r"\cdot \cdotp \centerdot \bullet · ⋅", r"\times ×", r"\frac \dfrac \tfrac \cfrac \nicefrac \sfrac",
        r"\binom \dbinom \tbinom", r"\dots \ldots \cdots \dotsc \dotsb …", r"\top \intercal", r"\log \ln",
        r"\epsilon \varepsilon", r"\hat \widehat", r"\tilde \widetilde", r"\bar \overline",
        r"\to \rightarrow →",
        r"\sum ∑", r"\int ∫", r"\partial ∂", r"\infty ∞", r"\in ∈", r"' ′", r"^ \sp", r"_ \sb", r"\forall ∀",
        r"\quad \qquad", r"\\ \cr \newline", r"\overset \stackrel", r"\, \: \; \> ~ \thinspace \enspace",
    )
    for spelling in names.split()
} | {"\\ ": THIN_SPACE})  # fmt: skip
_IGNORED = collect_words(
    r"""\! \nonumber \notag \qedhere \qed \displaystyle \textstyle \scriptstyle \limits \nolimits
    \allowbreak \nobreak \relax \xspace \protect \IEEEnonumber \IEEEyesnumber \IEEEyessubnumber
    \IEEEeqnarraynumspace \negthinspace \negmedspace \hfill \small \footnotesize \normalsize
    \mathstrut \strut \delimsize \ensuremath \mathop \mathrel \mathbin \mathord \mathopen \mathclose
    \mathinner \boxed \lefteqn \mathclap \mathllap \mathrlap \smash \shoveleft \shoveright \noindent"""
)
_IGNORED_WITH_ARGUMENT = collect_words(
    r"\tag \vspace \phantom \hphantom \vphantom \color \textcolor \noalign \index \mspace"
)
_IGNORED_WITH_OPTION = collect_words(r"\MoveEqLeft \displaybreak \pagebreak")
_SIZE = re.compile(r"\\(?:[bB]igg?([lrm]?)|m?(l)eft|m?(r)ight|(m)iddle)")
_INNER_ENVIRONMENT = re.compile(
    r"\\(begin|end)\{(split|aligned|alignedat|gathered|multlined|array|d?cases)\}"
)
_DIMENSION = re.compile(r"-?[\d.]+(pt|em|ex|mm|cm|in|mu)|[-\d.]*\\(jot|\w+skip(amount)?)")
_SIDED_BARS = frozendict(
    {("l", "|"): r"\lvert", ("r", "|"): r"\rvert", ("l", r"\|"): r"\lVert", ("r", r"\|"): r"\rVert"}
)
_COMPOUND_SIGNS = frozendict(
    {(":", "="): DEFINES, ("=", ":"): DEFINED_BY, (r"\not", "="): r"\ne", ("|", "|"): r"\|"}
)
_ENVIRONMENTS_WITH_ARGUMENT = ("alignat", "xalignat", "IEEEeqnarray", "empheq")
_GREEK_NAME = re.compile(r"GREEK (SMALL|CAPITAL) LETTER ([A-Z]+)")


class Label(NamedTuple):
    """A `\\label`. `position` is the index of a token of the statement that it names."""

    name: str
    position: int


class Layout(NamedTuple):
    tokens: Tokens
    labels: tuple[Label, ...]


def find_labels(tokens: Sequence[TexToken]) -> list[str]:
    """The labels in `tokens`, which need not be well formed."""
    return re.findall(r"\\label\s*\{\s*([^{}]*?)\s*\}", join_tokens(tokens))


def normalize_layout(tokens: Sequence[TexToken], environment: str = "") -> Layout:
    """`tokens` without sizes, numbering, colours and inner alignment environments."""
    return _Normalizer(tokens).normalize(environment) if tokens else Layout((), ())


class _Normalizer:
    def __init__(self, tokens: Sequence[TexToken]) -> None:
        self._stream = TokenStream(Tokenizer(tokens[0].source, 0, 0))
        self._stream.push_tokens(tokens)
        self._output: list[TexToken] = []
        self._labels: list[Label] = []
        self._open_lefts: list[int | None] = []  # for each \left., its index in the output

    def normalize(self, environment: str) -> Layout:
        stream = self._stream
        if environment in _ENVIRONMENTS_WITH_ARGUMENT:
            stream.read_optional(owner := stream.pending[-1])
            stream.read_argument(owner)
        while stream.pending:
            token = _respell(stream.pending.pop())
            if not (token.is_command and self._remove_command(token)):
                self._append_token(token)
        return Layout(tuple(self._output), tuple(map(self._move_into_row, self._labels)))

    def _move_into_row(self, label: Label) -> Label:
        """A label at the start of a row belongs to the first statement of that row."""
        output, position = self._output, label.position
        if position < 0 or output[position].text == ROW_BREAK:
            while position + 1 < len(output) and output[position + 1].text not in (
                ROW_BREAK,
                "=",
                "<",
                ">",
                r"\le",
                r"\ge",
            ):
                position += 1
        return label._replace(position=position)

    def _append_token(self, token: TexToken) -> None:
        output = self._output
        if (
            output
            and not (token.text == "|" and token.is_spaced)
            and (compound := _COMPOUND_SIGNS.get((output[-1].text, token.text)))
        ):
            output[-1] = output[-1].with_text(compound)
        elif (
            token.text == "}"
            and len(output) > 1
            and output[-2].text == "{"
            and output[-1].text in _BRACED_SIGNS
        ):
            sign = output.pop()
            output.pop()
            self._append_token(sign)
        else:
            output.append(token)

    def _remove_command(self, token: TexToken) -> bool:
        """Consumes `token` with its arguments if it is a layout command."""
        text, stream = token.text, self._stream
        if text in _IGNORED_WITH_ARGUMENT:
            stream.accept("*")
            stream.read_optional(token)
            stream.read_argument(token)
        elif text in _IGNORED_WITH_OPTION:
            self._remove_dimension(token, r"[\d.]+")
        elif text == r"\hspace":
            stream.accept("*")
            is_negative = join_tokens(stream.read_argument(token)).startswith("-")
            self._output += [] if is_negative else [token.with_text(WIDE_SPACE)]
        elif text == r"\label":
            self._labels.append(Label(join_tokens(stream.read_argument(token)), len(self._output) - 1))
        elif text in (r"\underbrace", r"\overbrace"):
            content = stream.read_argument(token)
            if stream.accept("_" if text == r"\underbrace" else "^"):
                self._remove_annotation(token)
            stream.push_tokens([token.with_text("{"), *content, token.with_text("}")])
        elif text in (ROW_BREAK, r"\intertext", r"\shortintertext"):
            self._break_row(token)
        elif size := _SIZE.fullmatch(text):
            self._convert_delimiter(
                token, "".join(size.groups("")), has_partner=text.endswith(("eft", "ight"))
            )
        elif inner := _INNER_ENVIRONMENT.fullmatch(text):
            return self._remove_environment(token, is_start=inner[1] == "begin", name=inner[2])
        else:
            return text in _IGNORED
        return True

    def _remove_annotation(self, owner: TexToken) -> None:
        first = self._stream.read_argument(owner)
        if len(first) == 1 and first[0].text in (r"\text", r"\textrm", r"\mathrm", r"\mathclap"):
            self._stream.read_argument(owner)

    def _remove_dimension(self, owner: TexToken, pattern: str | re.Pattern[str]) -> None:
        """Consumes an option such as `[2pt]`. Other square brackets belong to the formula."""
        pending = self._stream.pending
        if match := re.match(r"\[([^]]*)\]", "".join(token.text for token in pending[:-12:-1])):  # noqa: SIM102
            if re.fullmatch(pattern, match[1]):
                self._stream.read_optional(owner)

    def _break_row(self, token: TexToken) -> None:
        if token.text == ROW_BREAK:
            self._stream.accept("*")
            self._remove_dimension(token, _DIMENSION)
        else:
            self._stream.read_argument(token)
        self._output.append(token.with_text(ROW_BREAK))

    def _remove_environment(self, token: TexToken, is_start: bool, name: str) -> bool:
        if is_start and name in ("array", "cases", "dcases") and self._output:  # a matrix, or a list of cases
            return False
        if is_start:
            self._remove_dimension(token, "[tbc]")
            if name in ("alignedat", "array"):
                self._stream.read_argument(token)
        return True

    def _convert_delimiter(self, size: TexToken, side: str, has_partner: bool) -> None:
        """Drops `size`, after using it to tell an opening bar from a closing one."""
        argument = self._stream.read_argument(size)
        if len(argument) != 1:
            raise size.make_error(f"`{size.text}` needs a delimiter")
        token, output = _respell(argument[0]), self._output
        null_start = self._open_lefts.pop() if has_partner and side == "r" and self._open_lefts else None
        if has_partner and side == "l":
            self._open_lefts.append(len(output) if token.text == "." else None)
        pending = self._stream.pending
        is_evaluation = token.text in ("|", r"\rvert") and bool(pending) and pending[-1].text == "_"
        if is_evaluation and null_start is not None:  # \left. ... \right|_{t=0}
            output.insert(null_start, token.with_text("("))
            output += [token.with_text(")"), token.with_text("|")]
        elif side == "m" and token.text == "|":
            output.append(token.with_text(r"\mid"))
        elif token.text != ".":
            angle = {"<": r"\langle", ">": r"\rangle"}.get(token.text, token.text)
            self._append_token(token.with_text(_SIDED_BARS.get((side, angle), angle)))


_BRACED_SIGNS = collect_words(
    r"( ) [ ] \{ \} \langle \rangle | \| \lvert \rvert \lVert \rVert = : := < > \le \ge"
)


def _respell(token: TexToken) -> TexToken:
    if token.text in _SPELLINGS:
        return token.with_text(_SPELLINGS[token.text])
    if (
        not token.text.isascii()
        and len(token.text) == 1
        and (greek := _GREEK_NAME.fullmatch(unicodedata.name(token.text, "")))
    ):
        name = greek[2].lower().replace("lamda", "lambda")
        return token.with_text("\\" + (name if greek[1] == "SMALL" else name.capitalize()))
    return token
