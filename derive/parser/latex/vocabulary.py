"""What the comments and the earlier displays of one model say about its symbols."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from derive.parser.latex.atoms import ACCENTS, BOLD, UPRIGHT, Atom, Atoms, format_atoms
from derive.parser.latex.fragments import find_names
from derive.parser.latex.patterns import Match, ReadRule, match_rule
from derive.parser.symbol_table import SymbolTable

_SIGNATURE = re.compile(r"(\w+)\s*\(([\w\s,]*)\)")
_SHAPE = re.compile(r"(\w+)\s*\[([\w\s,]+)\]")
_CALL_AT_NUMBER = re.compile(r"(\w+)'*\(\d+\)")
_RANDOM_KINDS = ("signal", "planted value", "noise", "observation")


class Slot(NamedTuple):
    """An element of a script or an argument in the head of a definition."""

    kind: Literal["literal", "index", "replica", "argument"]
    text: str  # the LaTeX of a literal; otherwise the formal's name
    signals: tuple[str, ...] = ()  # whose replicas a replica slot selects


class DefinedSymbol(NamedTuple):
    """A symbol that a display defines. It has no `name` if that display was not read."""

    name: str
    place: str
    subscript: tuple[Slot, ...] = ()
    superscript: tuple[Slot, ...] = ()
    primes: int = 0
    arguments: tuple[Slot, ...] = ()
    is_vector: bool = False
    length: str = ""  # of a vector
    typed: str = ""  # the LaTeX of the symbol without its sites, with #1, #2 for replicas
    body: str = ""
    bound_names: frozenset[str] = frozenset()  # that the body averages over, integrates or optimizes

    @property
    def formals(self) -> list[str]:
        """The arguments of the abbreviation `name`."""
        return [
            formal
            for slot in (*self.subscript, *self.superscript, *self.arguments)
            if slot.kind != "literal"
            for formal in ([f"{signal}_{slot.text}" for signal in slot.signals] or [slot.text])
        ]

    @property
    def is_indexed(self) -> bool:
        """Whether its arguments are all sites, which go in square brackets."""
        kinds = {slot.kind for slot in (*self.subscript, *self.superscript, *self.arguments)}
        return kinds - {"literal"} == {"index"}


@dataclass
class Vocabulary:
    symbols: SymbolTable
    dot: str = ""  # "overlap", "sum", or not declared
    has_superscript_replicas: bool = False
    rules: dict[str, list[ReadRule]] = field(default_factory=dict)  # by the text of their first atom
    definitions: dict[str, list[DefinedSymbol]] = field(default_factory=dict)  # by nucleus, the latest first
    defined_names: dict[str, DefinedSymbol] = field(default_factory=dict)
    formals: dict[str, list[str]] = field(default_factory=dict)  # of functions and abbreviations
    shapes: dict[str, list[str]] = field(default_factory=dict)  # the sizes, or "" where they are unknown
    observed_noises: set[str] = field(default_factory=set)  # that an `observe` statement holds
    spellings: dict[str, str] = field(default_factory=dict)  # of names such as phi, which have two letters
    typed_forms: dict[str, str] = field(default_factory=dict)  # see author_notation.py

    def record_statement(self, statement: str) -> None:
        """Notes the formals and shapes that a statement of a comment shows."""
        keyword, _, rest = " ".join(statement.split()).partition(" ")
        head = rest.partition("=")[0] if keyword == "let" else rest if keyword == "function" else ""
        for name, formals in _SIGNATURE.findall(head):
            self.formals[name] = formals.replace(",", " ").split()
        if keyword == "observe":
            self.observed_noises |= find_names(rest).intersection(self.list_names("noise"))
        for name, indices in _SHAPE.findall(rest):
            sizes = indices.replace(",", " ").split()
            if keyword in ("signal", "spins", "param") and self.get_kind(name):
                self.shapes |= dict.fromkeys(
                    {name, name[0].lower() + name[1:]} if keyword == "signal" else [name], sizes
                )
            elif self.get_kind(name) in ("noise", "observation", "abbreviation"):
                self.shapes.setdefault(name, [""] * len(sizes))

    def add_rule(self, rule: ReadRule) -> None:
        rules = self.rules.setdefault(rule.pattern[0].text, [])
        rules.insert(0, rule)
        rules.sort(key=lambda each: each.specificity, reverse=True)

    def find_match(self, atoms: Atoms, start: int) -> Match | None:
        """The most specific, and then the latest, `read` rule that matches at `atoms[start]`."""
        rules = self.rules.get(atoms[start].text, ())
        for rule in rules:
            if match := match_rule(rule, atoms, start, self._is_random_letter):
                return match
        if (group := atoms[start + 1 : start + 2]) and atoms[start].text == r"\log" and group[0].text == "(":
            bare = atoms[start], *group[0].content  # \log(Z) matches the rule for \log Z
            match = None if group[0].has_scripts else self.find_match(bare, 0)
            return match._replace(length=2) if match and match.length == len(bare) > 1 else None
        for rule in rules:
            is_vector = rule.is_renaming and self.get_kind(rule.template.partition("#")[0]) in _RANDOM_KINDS
            if is_vector and not self.get_kind(get_base_name(atoms[start])):  # noqa: SIM102
                if match := match_rule(rule, atoms, start, lambda _: True):
                    return match
        return None

    def _is_random_letter(self, atom: Atom) -> bool:
        return self.get_kind(get_base_name(atom)) in _RANDOM_KINDS

    def get_kind(self, name: str) -> str:
        """The kind of a name that a comment declares; otherwise empty."""
        entry = self.symbols.find(name)
        return entry.kind if entry else ""

    def is_taken(self, name: str) -> bool:
        return name in self.defined_names or self.symbols.is_declared(name)

    def list_names(self, *kinds: str) -> list[str]:
        return [name for name, entry in self.symbols.declared.items() if entry.kind in kinds]

    def get_signal(self, name: str) -> str:
        """The signal of which `name` is a replica or the planted value."""
        if self.get_kind(name) == "planted value":
            return name[0].lower() + name[1:]
        return name if name in self.symbols.declared else name.rstrip("0123456789")

    def get_planted_name(self, signal: str) -> str:
        """Empty for spins."""
        name = signal[0].upper() + signal[1:]
        return name if self.get_kind(name) == "planted value" else ""

    def get_shape(self, name: str) -> list[str]:
        is_copy = self.get_kind(name) in ("signal", "planted value")
        return self.shapes.get(self.get_signal(name) if is_copy else name, [])

    def list_sizes(self) -> set[str]:
        """Every size, as a name or a number."""
        return {*self.list_names("size"), *(size for shape in self.shapes.values() for size in shape if size)}

    def is_parametric(self, text: str) -> bool:
        """Whether `text` evidently holds only numbers, parameters, sizes and functions of them."""
        return "<" not in text and not any(
            name in self.defined_names
            or name in ("logZ", "E", "Var", "Cov")
            or self.get_kind(name) in (*_RANDOM_KINDS, "abbreviation")
            for name in find_names(text)
        )

    def find_sources(self, text: str) -> set[str]:
        """The planted values and noises on which `text` may depend, and the parameters that it names."""
        names, families = find_names(text), self.list_names("planted value", "noise")
        is_opaque = "<" in text or any(
            name == "logZ"
            or self.get_kind(name) in ("abbreviation", "observation")
            or (name in self.defined_names and not self.is_parametric(self.defined_names[name].body))
            for name in names
        )
        return names.intersection([*families, *self.list_names("parameter")]).union(
            families if is_opaque else ()
        )

    def may_depend_on(self, text: str, variables: Iterable[str]) -> bool:
        """False only if `text` is evidently constant in `variables`, as `F(0)` is after `F(t) := ...`."""
        variables = list(variables)
        text = _CALL_AT_NUMBER.sub(
            lambda call: "" if self.formals.get(call[1]) == variables else call[0], text
        )
        return not self.is_parametric(text) or not find_names(text).isdisjoint(variables)


def get_base_name(atom: Atom) -> str:
    """The name of the nucleus of a symbol: `lambda`, `q_hat`, `F_cal`. Bold and upright type are left out."""
    if atom.text in ACCENTS:
        return f"{get_base_name(atom.content[0])}_{atom.text[1:]}" if atom.is_symbol else ""
    font = "" if atom.font in ("", BOLD, UPRIGHT) else f"_{atom.font}"
    return atom.text.removeprefix("\\") + font if atom.is_letter else ""


def is_bold(atom: Atom) -> bool:
    return atom.font == BOLD or (atom.text in ACCENTS and atom.is_symbol and is_bold(atom.content[0]))


def get_script_suffix(script: Atoms) -> str:
    """A script as a part of a name: `12` for `1,2`, `star` for `*`. Empty if it has other signs."""
    parts = [
        {"*": "star", "+": "plus", "-": "minus", r"\infty": "inf"}.get(atom.text)
        or (atom.text if atom.is_digit else get_base_name(atom))
        for atom in script
        if atom.text != ","
    ]
    return "".join(parts) if all(parts) and not any(atom.has_scripts for atom in script) else ""


def get_nucleus_key(atom: Atom) -> str:
    """The key of `atom` in `Vocabulary.definitions`."""
    return get_base_name(atom) or format_atoms([atom.nucleus])
