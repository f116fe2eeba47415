"""Pasted Unicode in its ASCII form."""

import re
import unicodedata
from collections.abc import Sequence

# `≥` and `·` stay, for the grammar tells them from `>=` and `*`. Spaces keep `⟩=` from reading as `>=`.
_SIGNS = {
    "⟨〈〈‹": " < ", "⟩〉〉›": " > ", "−–—‐‑‒": "-", "≤⩽≦": " <= ", "≥⩾≧": "≥", "·⋅∙•": "·", "×∗": "*",
    "÷∕⁄": "/", "′’ʹ": "'", "″": "''", "‴": "'''", "∼˜": "~", "∞": " oo ", "∈": " in ", "∑": " sum ",
    "∣": "|", "ˆ": "^", "≔": "=", "≠": " != ", "…": "..",
}  # fmt: skip
_ASCII = {sign: replacement for signs, replacement in _SIGNS.items() for sign in signs}
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻"
_PIECES = re.compile(rf"[\x00-\x7f]+|[{_SUPERSCRIPTS}]+|.", re.DOTALL)
_GREEK = re.compile(r"GREEK (SMALL|CAPITAL) LETTER (?:FINAL )?([A-Z]+)")


def transliterate(text: str) -> tuple[str, Sequence[int]]:
    """The ASCII form of `text`, and the offset in `text` of each of its characters."""
    if text.isascii():
        return text, range(len(text))
    pieces: list[str] = []
    offsets: list[int] = []
    for match in _PIECES.finditer(text):
        start, end = match.span()
        if match[0].isascii():
            pieces.append(match[0])
            offsets += range(start, end)
        elif piece := _transliterate_piece(match[0], text[start - 1 : start], text[end : end + 1]):
            pieces.append(piece)
            offsets += [start] * (len(piece) - 1) + [end - 1]
    return "".join(pieces), offsets


def _transliterate_piece(piece: str, before: str, after: str) -> str:
    if piece[0] in _SUPERSCRIPTS:
        # A superscript 1 is the label of a replica, not an exponent.
        power = unicodedata.normalize("NFKC", piece).replace("−", "-")
        return piece if power == "1" else f"^({power})"
    if unicodedata.category(piece) == "Cf":  # byte-order marks, zero-width spaces
        return ""
    normalized = unicodedata.normalize("NFKC", piece)
    is_script = unicodedata.decomposition(piece).startswith(("<super>", "<sub>"))
    if piece in _ASCII or len(normalized) != 1 or (is_script and not normalized.isdigit()):
        return _ASCII.get(piece, piece)
    if greek := _GREEK.fullmatch(unicodedata.name(normalized, "")):
        name = greek[2].lower().replace("lamda", "lambda")
        name = name if greek[1] == "SMALL" else name.capitalize()
        return " " * before.isalpha() + name + " " * after.isalpha()  # λt is a product, λ1 a name
    return _ASCII.get(normalized, normalized)
