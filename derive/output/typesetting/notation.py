"""The LaTeX of names: the field's conventions, overridden by the user's notation file."""

import os
import re
import tomllib
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from derive.errors import InputError
from derive.output.typesetting.escape import GREEK, escape_text
from derive.output.typesetting.line_breaking import measure_boxes, render_line

NotationSource = Mapping[str, object] | str | os.PathLike[str] | None

_DECORATIONS = {"hat": r"\hat{%s}", "bar": r"\bar{%s}", "tilde": r"\tilde{%s}"}
_SUPERSCRIPT_SUFFIXES = {"star": "*", "prime": "'"}
_MAX_SUBSCRIPT_DEPTH = 2
_MAX_MACRO_WIDTH = 22  # em; the argument of a macro cannot be broken into lines


class Notation:
    """A map from names to LaTeX, which is trusted. `#1`, `#2` in a value stand for arguments."""

    def __init__(self, source: NotationSource = None) -> None:
        if source is None or isinstance(source, Mapping):
            self._names = _validate_entries(source or {}, "notation")
        else:
            self._names = _validate_entries(_read_toml(Path(source)), os.fspath(source))

    def get(self, name: str) -> str | None:
        """The user's symbol for `name`."""
        value = self._names.get(name)
        return None if value is None or _find_placeholders(value) else value

    def get_symbol(self, name: str) -> str:
        return self.get(name) or format_default_symbol(name)

    def expand_macro(self, name: str, *arguments: str) -> str | None:
        """The user's macro for `name` with its arguments filled in, if it has one and they fit on a line."""
        value = self._names.get(name, "")
        if not (placeholders := _find_placeholders(value)):
            return None
        if max(placeholders) > len(arguments):
            raise InputError(
                f"the notation for {name} uses #{max(placeholders)}, but {name} has {len(arguments)} here"
            )
        expanded = re.sub(r"(?<!\\)#([1-9])", lambda match: arguments[int(match[1]) - 1], value)
        return expanded if render_line(expanded).width <= _MAX_MACRO_WIDTH else None


def _find_placeholders(value: str) -> list[int]:
    return [int(digit) for digit in re.findall(r"(?<!\\)#([1-9])", value)]


def _read_toml(path: Path) -> dict[str, object]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: {error}. LaTeX goes in single quotes, as in beta = '\\beta'") from None


def _validate_entries(table: Mapping[str, object], location: str) -> dict[str, str]:
    """The entries of `table`, and those of the tables that only group them."""
    names: dict[str, str] = {}
    for name, value in table.items():
        if isinstance(value, Mapping):
            if name not in ("symbols", "macros", "names", "notation"):
                raise InputError(
                    f"{location}: [{name}] is neither [symbols] nor [macros]; "
                    "a name with a dot goes in quotes"
                )
            names |= _validate_entries(value, location)
            continue
        if not isinstance(value, str) or not value.strip():
            raise InputError(f"{location}: {name} must be LaTeX in quotes, not {value!r}")
        if not value.isprintable():  # TOML read the \b of "\beta" as a backspace
            raise InputError(f"{location}: put the LaTeX for {name} in single quotes, which keep backslashes")
        names[name] = value.strip().removeprefix("$").removesuffix("$")
        try:
            render_line(names[name])
        except InputError as error:
            raise InputError(f"{location}: for {name}, {error}") from None
    return names


@lru_cache(maxsize=4096)
def format_default_symbol(name: str, depth: int = 0) -> str:
    """The LaTeX of a `name` such as `lambda`, `q1`, `q_u^*`, `x_hat` or `Z'`. Any other is escaped."""
    match = re.fullmatch(r"\\?([^\W\d_]+)(\d*)('*)(?:_([^^']+))?(?:\^([^^']+))?('*)", name)
    if not match or depth > _MAX_SUBSCRIPT_DEPTH:
        return name if re.fullmatch(r"[0-9*+-]+|\([a-zA-Z0-9]\)", name) else format_upright(name)
    letters, digits, primes, below, above, more_primes = match.groups("")
    letters = GREEK.get(letters, letters)
    if letters in GREEK.values():
        symbol = "\\" + letters
    else:
        symbol = letters if len(letters) == 1 and letters.isascii() else format_upright(letters)
    stem, _, suffix = below.rpartition("_")
    if suffix in _DECORATIONS:
        symbol, below = _DECORATIONS[suffix] % symbol, stem
    elif suffix in _SUPERSCRIPT_SUFFIXES and not above:
        above, below = _SUPERSCRIPT_SUFFIXES[suffix], stem
    if above == "'":
        primes, above = primes + above, ""
    scripts = [format_default_symbol(part, depth + 1) if part else "" for part in (below, above)]
    return add_scripts(
        symbol + primes + more_primes, ",".join(filter(None, (digits, scripts[0]))), scripts[1]
    )


def format_upright(text: str) -> str:
    """A word inside a formula."""
    command = r"\mathrm" if re.fullmatch(r"[A-Za-z0-9_]+", text) else r"\text"
    return f"{command}{{{escape_text(text)}}}"


@lru_cache(maxsize=4096)
def _split_scripts(symbol: str) -> tuple[str, str, str]:
    """A symbol's base, primes included, and its subscript and superscript."""
    depth, marks = 0, []
    for match in re.finditer(r"\\.|[{}_^]", symbol):
        depth += {"{": 1, "}": -1}.get(match[0], 0)
        marks += [match.start()] if match[0] in "_^" and not depth else []
    parts = {symbol[a]: symbol[a + 1 : b].strip() for a, b in zip(marks, [*marks[1:], None], strict=False)}
    if len(parts) < len(marks) or not all(re.fullmatch(r"\{.*\}|\\[a-zA-Z]+|.", p) for p in parts.values()):
        return rf"\left({symbol}\right)", "", ""
    below, above = (re.sub(r"^\{(.*)\}$", r"\1", parts.get(mark, "")) for mark in "_^")
    return symbol[: marks[0]] if marks else symbol, below, above


def add_scripts(symbol: str, below: str = "", above: str = "", primes: int = 0) -> str:
    """`symbol` with further scripts, which join those that it has."""
    if not (below or above or primes):
        return symbol
    base, old_below, old_above = _split_scripts(symbol)
    if primes and old_above:
        base, old_below, old_above = rf"\left({symbol}\right)", "", ""
    base += "'" * primes
    below, above = ",".join(filter(None, (old_below, below))), old_above + above
    if above and base.endswith("'") and below:  # a prime is a superscript, which a subscript would cut in two
        stem = base.rstrip("'")
        base, above = stem, r"\prime" * (len(base) - len(stem)) + " " + above
    return base + (f"_{{{below}}}" if below else "") + (f"^{{{above}}}" if above else "")


@lru_cache(maxsize=4096)
def can_take_exponent(symbol: str) -> bool:
    """Whether a power can follow `symbol` with no parentheses."""
    base, _, above = _split_scripts(symbol)
    boxes = measure_boxes(base)
    return len(boxes) == 1 and not (above or boxes[0].height or base.endswith("'"))


def format_bold(symbol: str) -> str:
    """The vector whose entries are `symbol`."""
    base, below, above = _split_scripts(symbol)
    stem = base.rstrip("'")
    command = r"\mathbf" if re.fullmatch("[A-Za-z]", stem) else r"\boldsymbol"
    return add_scripts(f"{command}{{{stem}}}{base[len(stem) :]}", below, above)
