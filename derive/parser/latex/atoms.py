"""A formula as TeX sets it: a row of atoms, each a nucleus with scripts."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from derive.parser.latex.layout import DEFINES, ROW_BREAK, THIN_SPACE, WIDE_SPACE
from derive.parser.latex.limits import MAX_GROUP_DEPTH
from derive.parser.latex.tokens import TexToken, collect_words, join_tokens
from derive.parser.source import LocatedError

type Atoms = tuple[Atom, ...]

BOLD, UPRIGHT, BLACKBOARD, PHRASE = "bold", "rm", "bb", r"\text"
CLOSERS = frozendict({
    "(": ")", "[": "]", r"\{": r"\}", r"\langle": r"\rangle", r"\lvert": r"\rvert", r"\lVert": r"\rVert",
    r"\lfloor": r"\rfloor", r"\lceil": r"\rceil", r"\llbracket": r"\rrbracket", "{": "}",
})  # fmt: skip
SIGNS = ("+", "-")
RELATIONS = frozendict({"=": "=", r"\le": "<=", r"\ge": ">=", "<": "<", ">": ">"})
UNCHECKABLE_RELATIONS = collect_words(
    r"""\approx \simeq \sim \propto \to \longrightarrow \xrightarrow \ne \ll \gg \lesssim \gtrsim \asymp
    \cong \doteq \nleq \ngeq \nless \ngtr \lneq \gneq \lessapprox \gtrapprox \not
    \in \preceq \succeq \prec \succ \subset \subseteq \implies \Rightarrow
    \Longrightarrow \iff \Leftrightarrow \Longleftrightarrow \leftarrow \gets \equiv"""
)
ALL_RELATIONS = frozenset({*RELATIONS, *UNCHECKABLE_RELATIONS, DEFINES, "=:"})
SEPARATORS = (ROW_BREAK, "&", WIDE_SPACE)
GREEK_LETTERS = collect_words(
    r"""\alpha \beta \gamma \delta \epsilon \zeta \eta \theta \vartheta \iota \kappa \varkappa \lambda \mu
    \nu \xi \pi \varpi \rho \varrho \sigma \varsigma \tau \upsilon \phi \varphi \chi \psi \omega
    \Gamma \Delta \Theta \Lambda \Xi \Pi \Sigma \Upsilon \Phi \Psi \Omega \ell"""
)
ACCENTS = (r"\hat", r"\bar", r"\tilde", r"\check", r"\dot", r"\ddot")
FUNCTION_COMMANDS = collect_words(r"\log \exp \sin \cos \tan \sinh \cosh \tanh \coth \arcsin \arccos \arctan")

_FONTS = frozendict({
    command: font
    for font, commands in (
        (BOLD, r"\mathbf \boldsymbol \bm \pmb \vec \underline \textbf \mathbfit \symbf \bold"),
        (UPRIGHT, r"\mathrm \operatorname \mathsf \mathtt \mathup"),
        (BLACKBOARD, r"\mathbb \mathds \mathbbm \Bbb"),
        ("cal", r"\mathcal"), ("scr", r"\mathscr"), ("frak", r"\mathfrak"), ("", r"\mathit \mathnormal"),
    )
    for command in commands.split()
})  # fmt: skip
_FONT_SWITCHES = frozendict({r"\bf": BOLD, r"\rm": UPRIGHT, r"\sf": UPRIGHT, r"\cal": "cal", r"\it": ""})
_TEXT_COMMANDS = collect_words(r"\text \textrm \textnormal \textup \textit \textsf \textsc \mbox \hbox")
_ARGUMENT_COUNTS = frozendict({r"\frac": 2, r"\binom": 2, r"\sqrt": 1} | dict.fromkeys(ACCENTS, 1))
_BAR_OPENERS = frozendict({"|": r"\lvert", r"\|": r"\lVert"})
_TERM_BOUNDARIES = frozenset({*SIGNS, *ALL_RELATIONS, *SEPARATORS, ",", ".", ";"})
# Over a relation, a step's tag or a justification leaves its meaning alone.
_STEP_TAG = re.compile(
    r"\(([a-z]|[ivx]+|[\d.]+|\*+|\\dagger)\)|.*\\(eq|c|C|auto)?ref\{.*|[A-Za-z][A-Za-z.\d\s-]+"
)
_MODE_OF_EQUALITY = re.compile(
    r"\b(law|dist|prob|w\.?h\.?p|asympt|approx|large|small|leading|lim|order|heuristic)", re.IGNORECASE
)


class Atom(NamedTuple):
    """`text` is a character, a command, an upright word, or the opener of the group `arguments[0]`."""

    text: str
    token: TexToken
    font: str = ""
    arguments: tuple[Atoms, ...] = ()
    subscript: Atoms = ()
    superscript: Atoms = ()
    primes: int = 0
    position: int = 0  # the index of its first token in the display

    @property
    def content(self) -> Atoms:
        return self.arguments[0]

    @property
    def has_scripts(self) -> bool:
        return bool(self.subscript or self.superscript or self.primes)

    @property
    def is_letter(self) -> bool:
        """Whether the nucleus is a Latin or Greek letter, or an upright word."""
        return (self.text.isascii() and self.text.isalpha()) or self.text in GREEK_LETTERS

    @property
    def is_symbol(self) -> bool:
        """Whether the nucleus is a letter, with any accents."""
        if self.text in ACCENTS:
            return len(self.content) == 1 and self.content[0].is_symbol
        return self.is_letter

    @property
    def is_digit(self) -> bool:
        return self.text.isascii() and self.text.isdigit()

    @property
    def nucleus(self) -> Atom:
        return self._replace(subscript=(), superscript=(), primes=0)

    def make_error(self, cause: str) -> LocatedError:
        return self.token.make_error(cause)


def build_atoms(tokens: Sequence[TexToken]) -> Atoms:
    """The atoms of `tokens`, which `normalize_layout` returned. Row breaks remain at the top level only."""
    return _AtomBuilder(tokens).read_row(None, "")


def format_atoms(atoms: Sequence[Atom]) -> str:
    """LaTeX for `atoms`. It does not depend on the typed braces, spacing or order of scripts."""
    return re.sub(r"(?<=[A-Za-z])\0(?=[A-Za-z])", " ", "".join(map(_format_atom, atoms))).replace("\0", "")


def _format_atom(atom: Atom) -> str:
    text = atom.text + "\0" * atom.text.startswith("\\")
    if atom.font:
        command = {BOLD: "mathbf" if atom.text.isalpha() else "boldsymbol"}.get(atom.font, f"math{atom.font}")
        text = rf"\{command}{{{atom.text}}}"
    if atom.text == PHRASE:
        text = rf"\text{{{atom.token.text}}}"
    elif atom.text in CLOSERS and atom.arguments:
        text += format_atoms(atom.content) + CLOSERS[atom.text] + "\0" * (len(atom.text) > 2)
    else:
        text += "".join(f"{{{format_atoms(argument)}}}" for argument in atom.arguments)
    text += "'" * atom.primes
    for mark, script in ("_", atom.subscript), ("^", atom.superscript):
        body = format_atoms(script)
        text += "" if not script else f"{mark}{body}" if len(body) == 1 else f"{mark}{{{body}}}"
    return text


def split_atoms(atoms: Atoms, separators: Collection[str] = (",",)) -> list[Atoms]:
    """The runs of `atoms` between `separators`."""
    runs: list[list[Atom]] = [[]]
    for atom in atoms:
        if atom.text in separators:
            runs.append([])
        else:
            runs[-1].append(atom)
    return [tuple(run) for run in runs]


def split_script(script: Atoms) -> list[Atoms]:
    """The elements of a script: `i,j` and `ij` both have two."""
    if any(atom.text in ",;" for atom in script):
        return split_atoms(script, ",;")
    return [(atom,) for atom in script]


def walk_atoms(atoms: Sequence[Atom]) -> Iterator[Atom]:
    """`atoms`, and every atom in their arguments and scripts."""
    for atom in atoms:
        yield atom
        for part in (*atom.arguments, atom.subscript, atom.superscript):
            yield from walk_atoms(part) if part else ()


def is_sum(atoms: Atoms) -> bool:
    """Whether `atoms` have several terms."""
    return any(atom.text in SIGNS for atom in atoms[1:])


class _AtomBuilder:
    def __init__(self, tokens: Sequence[TexToken]) -> None:
        self._tokens, self._position, self._depth = tokens, 0, 0
        self._step_tags: set[str] = set()

    def read_row(self, opener: TexToken | None, font: str, keeps_rows: bool = False) -> Atoms:
        """The atoms up to the closer of `opener`, or up to the end."""
        self._enter_group(opener)
        row: list[Atom] = []
        closer = opener and CLOSERS[opener.text]
        while (token := self._read_token()) is not None and token.text != closer:
            text = token.text
            if text in _FONT_SWITCHES:
                font = _FONT_SWITCHES[text]
            elif text in ("_", "^", "'"):
                self._attach_script(row, token)
            elif text in SEPARATORS and opener and not (keeps_rows and text == ROW_BREAK):
                continue
            elif text == THIN_SPACE:
                if row and (row[-1].is_digit or row[-1].font == UPRIGHT):  # it ends a number or a word
                    row.append(Atom(THIN_SPACE, token))
            elif text == r"\rvert" and self._peek_text() == "_":
                row.append(Atom("|", token))
            elif text in CLOSERS.values():
                if (opener and opener.text == "(" and text == "]") or (
                    opener and opener.text == "[" and text == ")"
                ):
                    return self._read_half_open(opener, row)
                raise (
                    opener.make_error(f"this `{opener.text}` is closed by `{text}`")
                    if opener and opener.text != "{"
                    else token.make_error(f"this `{text}` closes nothing")
                )
            else:
                self._append_nucleus(row, token, font)
        if opener and token is None:
            raise opener.make_error(f"this `{opener.text}` is not closed by `{closer}`")
        self._depth -= 1
        return _finish_row(row)

    def _read_half_open(self, opener: TexToken, row: list[Atom]) -> Atoms:
        """The content of an interval such as (0, 1]."""
        if sum(atom.text == "," for atom in row) != 1:
            raise opener.make_error(f"this `{opener.text}` is not closed by `{CLOSERS[opener.text]}`")
        self._depth -= 1
        return (*_finish_row(row), Atom(r"\half", opener))

    def _enter_group(self, token: TexToken | None) -> None:
        self._depth += 1
        if token and self._depth > MAX_GROUP_DEPTH:
            raise token.make_error(f"this is nested deeper than the limit of {MAX_GROUP_DEPTH}")

    def _read_token(self) -> TexToken | None:
        self._position += 1
        return self._tokens[self._position - 1] if self._position <= len(self._tokens) else None

    def _peek_text(self) -> str:
        return self._tokens[self._position].text if self._position < len(self._tokens) else ""

    def _read_argument(self, owner: TexToken, font: str, keeps_rows: bool = False) -> Atoms:
        token = self._read_token()
        if token is None or token.text in ("_", "^", "}", *SEPARATORS):
            raise owner.make_error(f"`{owner.text}` lacks an argument")
        if token.text == "{":
            return self.read_row(token, font, keeps_rows)
        if token.text in CLOSERS or token.text in CLOSERS.values():
            raise token.make_error(f"only this `{token.text}` is the argument of `{owner.text}`; add braces")
        self._enter_group(token)
        row: list[Atom] = []
        self._append_nucleus(row, token, font)
        self._depth -= 1
        return _finish_row(row)

    def _read_raw_argument(self, owner: TexToken) -> str:
        start, depth = self._position, 0
        while (token := self._read_token()) is not None:
            if not (depth := depth + (token.text == "{") - (token.text == "}")):
                text = join_tokens(self._tokens[start : self._position])
                return text[1:-1] if token.text == "}" else text
        raise owner.make_error(f"`{owner.text}` lacks an argument")

    def _append_nucleus(self, row: list[Atom], token: TexToken, font: str) -> None:
        text, atom = token.text, Atom(token.text, token, position=self._position - 1)
        if text in CLOSERS:
            atom = atom._replace(arguments=(self.read_row(token, font),))
        elif text in _FONTS:
            self._position += text == r"\operatorname" and self._peek_text() == "*"
            inner = font if _FONTS[text] == BOLD and font not in ("", UPRIGHT) else _FONTS[text]
            atom = atom._replace(text="{", arguments=(self._read_argument(token, inner),))
        elif text in _TEXT_COMMANDS:
            phrase = _strip_text_commands(self._read_raw_argument(token))
            is_word = phrase.isascii() and phrase.isalpha()
            atom = atom._replace(
                text=phrase if is_word else PHRASE,
                font=UPRIGHT * is_word,
                token=token.with_text(phrase or " "),
            )
            row += [Atom(THIN_SPACE, token)] * is_word
            if not phrase:
                return
        elif text in (r"\overset", r"\underset"):
            atom = self._read_annotated_relation(atom)
        elif text == r"\substack":
            rows = self._read_argument(token, font, keeps_rows=True)
            atom = atom._replace(
                text="{", arguments=(tuple(a._replace(text=",") if a.text == ROW_BREAK else a for a in rows),)
            )
        elif text in _ARGUMENT_COUNTS:
            atom = self._read_command(atom, font)
        elif atom.is_letter or (atom.is_digit and font in (BLACKBOARD, BOLD)):
            atom = atom._replace(font="" if font == UPRIGHT and text in GREEK_LETTERS else font)
        elif text == "#" and self._peek_text().isdigit():
            atom = atom._replace(text=f"#{self._peek_text()}")
            self._position += 1
        if token.text not in _TEXT_COMMANDS and atom.font == UPRIGHT and row and _is_open_word(row[-1]):
            atom = row[-1]._replace(text=row.pop().text + atom.text)
        row.append(atom)

    def _read_command(self, atom: Atom, font: str) -> Atom:
        degree: tuple[Atoms, ...] = ()
        if atom.text == r"\sqrt" and self._peek_text() == "[":
            degree = (self.read_row(self._read_token(), font),)
        arguments = tuple(self._read_argument(atom.token, font) for _ in range(_ARGUMENT_COUNTS[atom.text]))
        if atom.text in ACCENTS and len(arguments[0]) == 1 and not (inner := arguments[0][0]).superscript:
            return atom._replace(arguments=((inner._replace(subscript=()),),), subscript=inner.subscript)
        return atom._replace(arguments=arguments + degree)

    def _read_annotated_relation(self, atom: Atom) -> Atom:
        note = _strip_text_commands(self._read_raw_argument(atom.token))
        relation = self._read_argument(atom.token, "")
        if len(relation) != 1 or relation[0].text not in ALL_RELATIONS:
            raise atom.make_error(f"`{atom.text}` is read only over a relation")
        text = relation[0].text
        if text == "=" and note.lower().strip("().") in ("def", "df", r"\delta", r"\triangle"):
            return atom._replace(text=DEFINES)
        is_in_law = ("ref{" not in note and _MODE_OF_EQUALITY.search(note)) or (
            note == "(d)" and "(c)" not in self._step_tags
        )
        if text in RELATIONS and (is_in_law or not _STEP_TAG.fullmatch(note)):
            raise atom.make_error(f"the note `{note}` may change the meaning of this relation")
        self._step_tags.add(note)
        return atom._replace(text=text)

    def _attach_script(self, row: list[Atom], mark: TexToken) -> None:
        if not row or row[-1].text in (*SEPARATORS, THIN_SPACE):
            raise mark.make_error(f"nothing stands before this `{mark.text}`")
        base = row.pop()
        if base.text == "{" and not base.content and row:  # x_i{}^2
            base = row.pop()
        script = () if mark.text == "'" else self._read_argument(mark, "")
        prime_count = (
            1
            if mark.text == "'"
            else next((i for i, a in enumerate(script) if a.text != r"\prime"), len(script))
        )
        if mark.text != "_":
            base, script = base._replace(primes=base.primes + prime_count), script[prime_count:]
        if script and (base.subscript if mark.text == "_" else base.superscript):
            raise mark.make_error(f"this is a second `{mark.text}` on one symbol")
        if script:
            base = base._replace(subscript=script) if mark.text == "_" else base._replace(superscript=script)
        row.append(base)


def _strip_text_commands(text: str) -> str:
    text = re.sub(r"\\(text\w*|math(rm|sf|it)|mbox|rm|it|tiny|scriptsize|scriptstyle|quad)\b|\\,", " ", text)
    return " ".join((text if "ref" in text else re.sub("[{}]", "", text)).split())


def _is_open_word(atom: Atom) -> bool:
    return atom.font == UPRIGHT and not atom.has_scripts and atom.token.text == atom.text[0]


def _finish_row(row: list[Atom]) -> Atoms:
    """Resolves braces, thin spaces, bars and `\\over`, which need the neighbours of each atom."""
    atoms: list[Atom] = []
    for index, atom in enumerate(row):
        if atom.text == "{":
            atoms += _open_braces(atom, atoms[-1] if atoms else None, row[index + 1 : index + 2])
        elif atom.text != THIN_SPACE or (
            atoms and atoms[-1].is_digit and row[index + 1 : index + 2] and row[index + 1].is_digit
        ):
            atoms.append(atom)
    texts = [atom.text for atom in atoms]
    if texts.count(r"\over") == 1:
        index = texts.index(r"\over")
        parts = _finish_row(atoms[:index]), _finish_row(atoms[index + 1 :])
        return (atoms[index]._replace(text=r"\frac", arguments=parts),)
    return _pair_bars(atoms) if "|" in texts or r"\|" in texts else tuple(atoms)


def _open_braces(group: Atom, previous: Atom | None, following: list[Atom]) -> Sequence[Atom]:
    """What a group in braces contributes to its row. Braces print nothing, so they are no parentheses."""
    content = group.content
    if len(content) == 1:
        [inner] = content
        if (inner.subscript and group.subscript) or (
            inner.superscript and (group.superscript or group.primes)
        ):
            return [group]
        subscript, superscript = inner.subscript or group.subscript, inner.superscript or group.superscript
        return [
            inner._replace(subscript=subscript, superscript=superscript, primes=inner.primes + group.primes)
        ]
    starts_term = (
        previous is None
        or previous.text in _TERM_BOUNDARIES - {"-"}
        or (content and content[0].text in SIGNS)
    )
    following = list(following[0].content[:1]) if following and following[0].text == "{" else following
    ends_term = not following or following[0].text in _TERM_BOUNDARIES
    if (group.has_scripts and content) or (is_sum(content) and not (starts_term and ends_term)):
        raise group.make_error(
            "these braces print nothing, so it is unclear what they group; add parentheses"
        )
    if group.has_scripts:
        raise group.make_error("nothing stands before this script")
    is_argument = previous is not None and (previous.text in FUNCTION_COMMANDS or previous.text == "/")
    return [group] if is_argument and content else content


def _pair_bars(atoms: list[Atom]) -> Atoms:
    """Pairs plain bars. One with no partner stays: it conditions, or it evaluates."""
    rows: list[list[Atom]] = [[]]  # each but the first starts with its opening bar
    for atom in atoms:
        row = rows[-1]
        if atom.text in ALL_RELATIONS:
            rows = [[part for each in rows for part in each]] if len(rows) > 1 else rows
            rows[0].append(atom)
        elif atom.text not in _BAR_OPENERS or any(part.text == "=" for part in atom.subscript):
            row.append(atom)
        elif len(rows) > 1 and row[0].text == atom.text and len(row) > 1 and row[-1].text not in SIGNS:
            rows.pop()
            content = tuple(part for part in row[1:] if part.text not in SEPARATORS)
            rows[-1].append(
                atom._replace(text=_BAR_OPENERS[atom.text], token=row[0].token, arguments=(content,))
            )
        elif atom.has_scripts or len(rows) > MAX_GROUP_DEPTH:
            row.append(atom)
        else:
            rows.append([atom])
    return tuple(part for row in rows for part in row)
