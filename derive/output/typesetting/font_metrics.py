"""Widths in em of Computer Modern at 10pt, rounded up, and TeX's classes of symbols."""

from enum import Enum, auto

from derive.output.typesetting.escape import GREEK, unescape_text


class AtomClass(Enum):
    ORDINARY = auto()
    OPERATOR = auto()
    BINARY = auto()
    RELATION = auto()
    OPEN = auto()
    CLOSE = auto()
    PUNCTUATION = auto()
    SPACE = auto()
    TIMES = auto()  # the invisible sign between two factors


def _build_width_table(groups: dict[float, str]) -> dict[str, float]:
    return {
        name if len(name) == 1 else "\\" + name.removeprefix("\\"): width
        for width, names in groups.items()
        for name in names.split()
    }


_ITALIC = _build_width_table({
    0.3: r". | ! ' lvert rvert vert prime",
    0.35: "i l iota",
    0.4: "t",
    0.45: "b c epsilon ell",
    0.5: r"e j o p q r s delta varepsilon theta xi 0 1 2 3 4 5 6 7 8 9 / * ast star \| Vert",
    0.55: "a d g k v y z I zeta eta rho tau",
    0.6: "f h n u x gamma vartheta kappa lambda mu nu upsilon phi partial",
    0.65: "J alpha beta pi sigma varphi chi Gamma",
    0.7: "L S psi omega Lambda Xi",
    0.75: "w A T Z Pi Sigma Phi Omega",
    0.8: "C E F G O P Q R U Y Theta Upsilon Psi top",
    0.85: "B V Delta nabla",
    0.9: "m D",
    0.95: "H K N X",
    1.0: "infty",
    1.1: "M W",
    1.4: "dots ldots cdots",
})  # fmt: skip
_UPRIGHT = _build_width_table({
    0.3: "i l . , : ; ! ' [ ] |",
    0.35: "j -",
    0.4: "f r s t I ( )",
    0.45: "c e z",
    0.5: "a o 0 1 2 3 4 5 6 7 8 9 / *",
    0.55: "g k q v x y J _",
    0.6: "b d h n p u S",
    0.65: "F L Z",
    0.7: "E P",
    0.75: "w A B C H N R T U X",
    0.8: "D G K O Q V Y",
    0.85: "m",
    0.95: "M",
    1.05: "W",
}) | {" ": 0.35}  # fmt: skip
_SIGNS = {
    AtomClass.RELATION: _build_width_table({
        0.3: ": mid",
        0.5: "uparrow downarrow",
        0.8: "= < > le ge leq geq ne neq sim simeq approx equiv in notin subset subseteq propto",
        1.0: "to rightarrow mapsto leftrightarrow Rightarrow",
        2.4: "longrightarrow implies iff",
    }),
    AtomClass.BINARY: _build_width_table({0.3: "cdot", 0.8: "+ - pm mp times otimes wedge vee cup cap circ"}),
    AtomClass.PUNCTUATION: _build_width_table({0.3: ", ;"}),
    AtomClass.OPEN: _build_width_table({0.3: "[", 0.4: "( langle", 0.5: r"\{ lfloor lceil"}),
    AtomClass.CLOSE: _build_width_table({0.3: "]", 0.4: ") rangle", 0.5: r"\} rfloor rceil"}),
    AtomClass.SPACE: {"\\ ": 0.35} | _build_width_table({
        0.0: r"\! displaystyle limits", 0.17: r"\,", 0.3: r"\; \:", 1.0: "quad", 2.0: "qquad",
    }),
    AtomClass.TIMES: {r"\*": 0.0},
}  # fmt: skip
_SYMBOLS = {token: (kind, width) for kind, table in _SIGNS.items() for token, width in table.items()}

LARGE_OPERATORS = {r"\sum": 1.45, r"\prod": 1.3, r"\int": 1.0, r"\iint": 1.7, r"\iiint": 2.3}
_NAMED_LIMITS = {r"\lim", r"\liminf", r"\limsup", r"\sup", r"\inf", r"\max", r"\min"}
_NAMED_OPERATORS = _NAMED_LIMITS | {
    "\\" + name
    for name in ("log", "ln", "exp", "sin", "cos", "tan", "sinh", "cosh", "tanh", "coth", "arctan")
}
LIMIT_OPERATORS = _NAMED_LIMITS | {r"\sum", r"\prod"}


def get_symbol_metrics(token: str) -> tuple[AtomClass, float]:
    """The class and width of a character or a command with no argument."""
    if token in _SYMBOLS:
        return _SYMBOLS[token]
    if token in _NAMED_OPERATORS:
        return AtomClass.OPERATOR, compute_text_width(token[1:]) + 0.1
    # A macro of the user's own is taken to be about as wide as its name.
    return AtomClass.ORDINARY, _ITALIC.get(token) or min(compute_text_width(token.lstrip("\\")), 3.0)


def compute_text_width(escaped: str) -> float:
    """The width of upright text."""
    return sum(
        _UPRIGHT.get(character, 1.0 if character < "\u0250" or character in GREEK else 4.6)
        for character in unescape_text(escaped)
    )


def compute_delimiter_width(delimiter: str, size: int) -> float:
    r"""The width of a delimiter, where size 1 is `\big` and 4 is `\Bigg`."""
    if delimiter == ".":
        return 0.12
    return get_symbol_metrics(delimiter)[1] + (0.0, 0.12, 0.22, 0.36, 0.42)[size]
