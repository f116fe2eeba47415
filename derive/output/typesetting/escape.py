r"""Users' text as LaTeX that stays text, and that pdflatex accepts with no package."""

import re
import unicodedata

_GREEK_NAMES = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon "
    "varphi chi psi omega epsilon vartheta phi Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega ell"
)
GREEK = dict(zip("αβγδεζηθικλμνξπρστυφχψωϵϑϕΓΔΘΛΞΠΣΥΦΨΩℓ", _GREEK_NAMES.split(), strict=True))

_SIGN_NAMES = "le ge ne approx pm times cdot to leftrightarrow infty langle rangle in partial sum surd"
_SIGNS = dict(zip("≤≥≠≈±×·→↔∞⟨⟩∈∂∑√", _SIGN_NAMES.split(), strict=True))
_COMBINING = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
_ACCENTS = dict(zip(_COMBINING, "`'^~=u.\"rHvc", strict=True))
_LETTERS = dict(zip("ßæÆœŒøØłŁı§", ["ss", "ae", "AE", "oe", "OE", "o", "O", "l", "L", "i", "S"], strict=True))

_COMMANDS = {
    **{character: "\\" + character for character in "#$%&_{}"},
    **{character: rf"\ensuremath{{\{name}}}" for character, name in (GREEK | _SIGNS).items()},
    **{character: rf"\{name}{{}}" for character, name in _LETTERS.items()},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\`{}",
    "−": r"\ensuremath{-}",
    "–": r"\textendash{}",
    "—": r"\textemdash{}",
    "…": r"\dots{}",
    "‘": r"\textquoteleft{}",
    "’": r"\textquoteright{}",
    "“": r"\textquotedblleft{}",
    "”": r"\textquotedblright{}",
}
_CHARACTERS = {command: character for character, command in _COMMANDS.items()}
_MARKS = {accent: mark for mark, accent in _ACCENTS.items()}
_ESCAPED = re.compile(
    "|".join(map(re.escape, _CHARACTERS)) + r"|\\(.)\{([A-Za-z])\}|\{\[U\+([0-9A-F]+)\]\}|\{\}"
)


def escape_text(text: str) -> str:
    """`text` for LaTeX's text mode. A character that pdflatex lacks is written as its code point."""
    escaped = "".join(map(_escape_character, unicodedata.normalize("NFC", text)))
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)  # no ligature turns --only into a dash


def unescape_text(escaped: str) -> str:
    """The text that `escape` was given, for output that has all of Unicode."""

    def restore_character(match: re.Match[str]) -> str:
        accent, letter, code = match.groups()
        if accent in _MARKS:
            return unicodedata.normalize("NFC", letter + _MARKS[accent])
        return chr(int(code, 16)) if code else _CHARACTERS.get(match[0], letter or "")

    return _ESCAPED.sub(restore_character, escaped)


def _escape_character(character: str) -> str:
    if character in _COMMANDS:
        return _COMMANDS[character]
    if character.isspace():
        return " "
    if character.isascii() and character.isprintable():
        return character
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return rf"\{_ACCENTS[marks[0]]}{{{letter}}}"
    return f"{{[U+{ord(character):04X}]}}"
