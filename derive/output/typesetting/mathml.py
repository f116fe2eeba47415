"""The same LaTeX as MathML, for pages that work offline."""

import html
import re
from functools import lru_cache
from xml.etree.ElementTree import Element, tostring

from latex2mathml.converter import convert_to_element

from derive.output.typesetting.escape import unescape_text

# Users' text bypasses the converter, which handles few of LaTeX's escapes and none of HTML's.
_TEXT_COMMAND = re.compile(r"\\(text|mathrm)\{((?:\\.|[^\\{}]|\{(?:\\.|[^\\{}])*\})*)\}")
_PLACEHOLDER = re.compile(r"word(\d+)")
_LIMIT_OPERATORS = ("lim", "limsup", "liminf", "sup", "inf", "max", "min")
_OPERATORS = ("log", "exp", "tanh", "cosh", "sinh", "arg", *_LIMIT_OPERATORS)
_DELIMITER = re.compile(r"[][(){}|‖⟨⟩⌊⌋⌈⌉/]")
# The converter leaves these as they are after \big.
_DELIMITER_CHARACTERS = {
    r"\langle": "⟨", r"\rangle": "⟩", r"\lvert": "|", r"\rvert": "|", r"\{": "{", r"\}": "}", r"\|": "‖",
    r"\lVert": "‖", r"\rVert": "‖", r"\lfloor": "⌊", r"\rfloor": "⌋", r"\lceil": "⌈", r"\rceil": "⌉",
}  # fmt: skip


@lru_cache(maxsize=1 << 14)
def convert_to_mathml(tex: str, display: bool = True) -> str:
    """A `math` element in which every piece of text is escaped."""
    words: list[tuple[str, str]] = []

    def replace_by_placeholder(match: re.Match[str]) -> str:
        words.append(
            (match[1], unescape_text(match[2].replace("~", " ") if match[1] == "mathrm" else match[2]))
        )
        return rf"\text{{word{len(words) - 1}}}"

    root = convert_to_element(
        _TEXT_COMMAND.sub(replace_by_placeholder, tex), display="block" if display else "inline"
    )
    root.attrib = {"displaystyle": "true"} if display else {}
    for element in root.iter():
        _postprocess_element(element, words)
    for element in [
        descendant for descendant in root.iter() if descendant.tag.startswith(("msub", "msup", "munder"))
    ]:
        _postprocess_scripts(element)
    return tostring(root, encoding="unicode", short_empty_elements=False)


def _postprocess_element(element: Element, words: list[tuple[str, str]]) -> None:
    """Replace a placeholder by its entry of `words`, and space delimiters and operators as TeX does."""
    text = html.unescape(element.text or "")
    text = element.text = _DELIMITER_CHARACTERS.get(text, text)
    if element.tag == "mtext" and (match := _PLACEHOLDER.fullmatch(text)):
        command, word = words[int(match[1])]
        element.text = word.replace(" ", "\N{NO-BREAK SPACE}")
        if command == "mathrm":
            element.tag, element.attrib = "mi", {"mathvariant": "normal"}
    elif _DELIMITER.fullmatch(text):
        is_sized = {"minsize", "fence"} & set(element.attrib)
        element.tag = "mo"
        element.attrib |= {"stretchy": "true" if is_sized else "false", "lspace": "0", "rspace": "0"}
        element.attrib |= {"symmetric": "true"} if is_sized else {}
    elif text == "*":
        element.text = "\N{ASTERISK OPERATOR}"
    elif text == "~" and element.get("stretchy") is None:  # a relation, and no accent
        element.tag, element.text = "mo", "\N{TILDE OPERATOR}"
    elif text in ("′", "″", "‴"):
        element.set("class", "prime")
    elif (name := text.removeprefix("\\")) in _OPERATORS and element.tag != "mtext":
        element.tag, element.text, element.attrib = "mo", name, {"lspace": "0.17em", "rspace": "0.1em"}


def _postprocess_scripts(scripted: Element) -> None:
    base, *scripts = scripted
    if scripted.tag == "msub" and base.tag == "mo" and re.sub(r"\s", "", base.text or "") in _LIMIT_OPERATORS:
        scripted.tag = "munder"
        base.set("movablelimits", "true")
    if "minsize" in base.attrib:  # Chromium stretches a delimiter with scripts only in a row of its own
        scripted[0] = Element("mrow")
        scripted[0].extend([Element("mi"), base])
    for operator in (descendant for script in scripts for descendant in script.iter("mo")):
        operator.attrib |= {"lspace": "0", "rspace": "0"}
