"""Notes and measurements as text with inline formulas."""

import re
from decimal import Context, Decimal

from derive.claims import Measurement
from derive.output.typesetting.displays import InlineMath, Note
from derive.output.typesetting.escape import GREEK
from derive.output.typesetting.notation import add_scripts, format_default_symbol

_MIN_DIGITS, _DIGITS_PAST_AGREEMENT, _AGREEING_SIDE_DIGITS = 6, 3, 16
_MAX_FUNCTION_LENGTH = 40  # characters
_GREEK_PATTERN = "|".join(sorted(GREEK.values(), key=len, reverse=True))
_SCRIPT_PATTERN = rf"\{{[\w+, -]+\}}|\([\w+/-]+\)|(?:{_GREEK_PATTERN}|[A-Za-z]|\d+)(?![A-Za-z0-9])"
_FORMULA_PATTERN = re.compile(
    r"`[^`]*`|\b[a-z]+-[A-Z0-9][\w./-]*|\b\w(?:\.\w)+\b|\de-?\d"  # not formulas: code, ids, i.i.d., 1e-8
    r"|sqrt\((?P<root>(?:[\w +/-]|_\{[\w+-]+\}|\([\w +-]+\))+)\)"
    rf"|(?<![A-Za-z_'])(?P<base>{_GREEK_PATTERN}|M?MSE(?=[_^])|[A-Za-z]\d?)(?P<primes>'*)"
    rf"(?:_(?P<below>{_SCRIPT_PATTERN}))?(?:\^(?P<above>{_SCRIPT_PATTERN}))?(?P<last_primes>'*)(?![\w'])"
    rf"|(?<=[)\]|\d])\^(?P<power>{_SCRIPT_PATTERN})"
)
_UNICODE_OPERATORS = frozendict({"<=": "≤", ">=": "≥", "!=": "≠", "->": "→", " - ": " − "})


def typeset_prose(prose: str) -> Note:
    """`prose` with names such as lambda_c and K^2 typeset as formulas."""
    prose = re.sub(r"E<([^<>]+)>", r"E⟨\1⟩", prose)
    pieces, offset = [], 0
    for match in _FORMULA_PATTERN.finditer(prose):
        if tex := _typeset_match(match):
            pieces += [_replace_operators(prose[offset : match.start()]), InlineMath(tex)]
            offset = match.end()
    return (*pieces, _replace_operators(prose[offset:]))


def _typeset_match(match: re.Match[str]) -> str:
    if match["root"]:
        return rf"\sqrt{{{_typeset_names(match['root'])}}}"
    if match["power"]:
        return add_scripts("{}", above=_typeset_script(match["power"]))
    if not match["base"] or match[0] in ("a", "A", "I"):
        return ""
    symbol = r"\mathbb{E}" if match["base"] == "E" else format_default_symbol(match["base"])
    primes = len(match["primes"] + match["last_primes"])
    return add_scripts(symbol, _typeset_script(match["below"]), _typeset_script(match["above"]), primes)


def _replace_operators(prose: str) -> str:
    return re.sub("|".join(_UNICODE_OPERATORS), lambda sign: _UNICODE_OPERATORS[sign[0]], prose)


def _typeset_script(source: str | None) -> str:
    return _typeset_names((source or "").strip("{}"))


def _typeset_names(source: str) -> str:
    return re.sub(r"[A-Za-z]{2,}|[A-Za-z]\d", lambda word: f"{{{format_default_symbol(word[0])}}}", source)


def typeset_measurement(measurement: Measurement, prefix: str = "", sides_agree: bool = False) -> list[Note]:
    """The instance after `prefix`, then both sides. With `sides_agree`, their difference need not show."""
    values, functions = split_instance_values(measurement)
    pieces = [
        piece
        for name, value in values.items()
        for piece in (", ", _typeset_symbol(name), " = " + _format_value(value))
    ]
    if functions:
        pieces += ["; ", "test function" + "s" * (len(functions) > 1) + " "]
        pieces += [piece for name in functions for piece in (", ", _typeset_symbol(name))][1:]
        pieces.append(" (see derive show)")
    left, right = map(_format_value, round_sides(measurement, sides_agree))
    return [
        (prefix, *pieces[1:]),
        (f"left = {left}, right = {right} (error {measurement.error}, {measurement.method})",),
    ]


def split_instance_values(measurement: Measurement) -> tuple[dict[str, str], list[str]]:
    """The printable values by name, and the names of the test functions longer than _MAX_FUNCTION_LENGTH."""
    values = {**measurement.sizes, **measurement.parameters, **measurement.priors}
    long_names = [
        name for name, value in values.items() if name[-1:] == ")" and len(value) > _MAX_FUNCTION_LENGTH
    ]
    return {name: value for name, value in values.items() if name not in long_names}, [
        name.rpartition("(")[0] for name in long_names
    ]


def round_sides(measurement: Measurement, sides_agree: bool = False) -> tuple[str, str]:
    """Both values, rounded to a few digits past the first that differs."""
    if (sides := measurement.decimal_sides) is None:
        return measurement.left, measurement.right
    left, right = sides
    shared_digits = max(abs(left), abs(right)).adjusted() - (left - right).adjusted() if left != right else 0
    digits = (
        _AGREEING_SIDE_DIGITS if sides_agree else max(_MIN_DIGITS, shared_digits + _DIGITS_PAST_AGREEMENT)
    )

    def round_side(original: str, value: Decimal) -> str:
        return original if len(value.as_tuple().digits) <= digits else f"{Context(digits).plus(value):g}"

    return round_side(measurement.left, left), round_side(measurement.right, right)


def _typeset_symbol(name: str) -> InlineMath:
    """A name, with the sites of an entry below it, or the arguments of a function after it."""
    if entry := re.fullmatch(r"(.+)\[([\d,]+)\]", name):
        replica = re.fullmatch(r"([a-z]+)(\d)", entry[1])
        above = f"({replica[2]})" if replica else ""
        return InlineMath(
            add_scripts(format_default_symbol(replica[1] if replica else entry[1]), entry[2], above)
        )
    if call := re.fullmatch(r"([\w']+)\(([a-z0-9, +-]+)\)", name):
        return InlineMath(f"{format_default_symbol(call[1])}({_typeset_script(call[2])})")
    return InlineMath(format_default_symbol(name))


def _format_value(source: str) -> str:
    source = re.sub(r"\*?sqrt\((\d+)\)", r"√\1", source.replace("delta(", "δ("))
    return re.sub(r"(?<!\de)-", "−", source)
