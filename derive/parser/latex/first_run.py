"""The error for a manuscript with no `% derive:` comment: its symbols, and declarations to start from."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

from derive.parser.latex.atoms import (
    BLACKBOARD,
    UPRIGHT,
    Atom,
    Atoms,
    build_atoms,
    format_atoms,
    split_script,
    walk_atoms,
)
from derive.parser.latex.displays import prepare_layout
from derive.parser.latex.elementary import get_function_name
from derive.parser.latex.layout import DEFINES
from derive.parser.latex.scanner import Display
from derive.parser.latex.tokens import collect_words
from derive.parser.latex.vocabulary import get_base_name, is_bold
from derive.parser.source import LocatedError

_MAX_LISTED_SYMBOLS = 80
_MAX_PROPOSED_NAMES = 12
_LINE_WIDTH = 100
_NOISE_LETTERS = collect_words("Z W z g J G xi eta")
_BUILTIN_LETTERS = collect_words("E e d O o pi Var Cov")


def describe_first_run(name: str, displays: Sequence[Display]) -> str:
    """The message for the manuscript `name`."""
    survey = _SymbolSurvey()
    for display in displays:
        with suppress(LocatedError):
            survey.add_row(build_atoms(prepare_layout(display).tokens), display)
    lines = [f"{name} has no `% derive:` comment, so nothing says what its symbols are."]
    if not survey.counts:
        return f"{lines[0]} It has no display with a symbol either"
    listed = [f"{symbol} ({count})" for symbol, count in survey.counts.most_common(_MAX_LISTED_SYMBOLS)]
    remainder = len(survey.counts) - len(listed)
    lines.append(
        f"Its {len(displays)} display{'s' * (len(displays) > 1)} use these symbols (number of uses):"
    )
    listing = ", ".join(listed) + f", and {remainder} more" * bool(remainder)
    lines += textwrap.wrap(
        listing.replace(" (", "\0("), _LINE_WIDTH, initial_indent="  ", subsequent_indent="  "
    )
    lines.append("A guess to correct, and to paste before the first display that you want checked:")
    lines += [f"  % derive: {statement}" for statement in survey.propose_statements()]
    if survey.hamiltonian_place:
        lines.append(
            f"Before the Hamiltonian, perhaps at {survey.hamiltonian_place}, write `% derive: hamiltonian`."
        )
    return "\n".join(lines).replace("\0", " ")


class _SymbolSurvey:
    """Guesses the role of each symbol from its scripts and its neighbours. Nothing is checked on a guess."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.hamiltonian_place = ""
        self._names: Counter[str] = Counter()
        self._sizes: Counter[str] = Counter()
        self._indices: set[str] = set()
        self._indexed: set[str] = set()
        self._in_bracket: set[str] = set()
        self._replicated: set[str] = set()
        self._starred: set[str] = set()
        self._defined: set[str] = set()
        self._called: set[str] = set()
        self._partition_functions: Counter[str] = Counter()
        self._has_dot = self._has_superscript_replicas = False

    def add_row(self, atoms: Atoms, display: Display, in_bracket: bool = False) -> None:
        head = next((atom for atom in atoms if atom.is_symbol), None)
        if head and any(atom.text == DEFINES for atom in atoms[:4]):
            self._defined.add(get_base_name(head))
        if head and head.text == "H" and any(atom.text in ("=", DEFINES) for atom in atoms[:5]):
            self.hamiltonian_place = self.hamiltonian_place or display.opener.place
            self._defined.add(get_base_name(head))
        for index, atom in enumerate(atoms):
            previous, following = atoms[index - 1] if index else None, atoms[index + 1 : index + 2]
            if atom.text == r"\sum":
                self._add_sum(atom)
            elif previous and previous.text == r"\log" and atom.text == "Z":
                arguments = [group for group in following if group.text == "("]
                self._partition_functions[format_atoms([previous, atom, *arguments])] += 1
                self.counts[format_atoms([atom.nucleus])] += 1
            elif atom.is_symbol and not get_function_name(atom):
                self._add_symbol(atom, following, in_bracket)
            else:
                self._has_dot |= atom.text == r"\cdot" and previous is not None and is_bold(previous)
                for part in (*atom.arguments, atom.subscript, atom.superscript):
                    self.add_row(part, display, in_bracket or atom.text == r"\langle")

    def _add_sum(self, atom: Atom) -> None:
        letters = [get_base_name(part) for part in atom.subscript if part.is_letter]
        is_bounded = not atom.superscript and len(letters) > 1 and letters[-1] in ("n", "N", "m", "M", "d")
        limits = [get_base_name(part) for part in atom.superscript if part.is_letter] + letters[
            -1:
        ] * is_bounded
        self._sizes.update(limits)
        self._indices.update(set(letters) - set(limits))

    def _add_symbol(self, atom: Atom, following: Atoms, in_bracket: bool) -> None:
        name = get_base_name(atom)
        self.counts[format_atoms([atom.nucleus])] += 1
        if atom.font == BLACKBOARD or name in _BUILTIN_LETTERS or (atom.font == UPRIGHT and name.islower()):
            return
        self._names[name] += 1
        sites = [get_base_name(element[0]) for element in split_script(atom.subscript) if element]
        if is_bold(atom) or any(site in self._indices or site in ("i", "j") for site in sites):
            self._indexed.add(name)
        if in_bracket:
            self._in_bracket.add(name)
        label = atom.superscript[0].text if atom.superscript else ""
        if label in ("(", "1", "a", "b") and (name in self._indexed or in_bracket):
            self._replicated.add(name)
            self._has_superscript_replicas |= label != "("
        self._starred.update([name] * (label == "*"))
        if (
            following
            and following[0].text == "("
            and not any(a.text in "+-" for a in walk_atoms(following[0].content))
        ):
            self._called.add(name)

    def propose_statements(self) -> Iterator[str]:
        names = [name for name, _ in self._names.most_common() if name not in self._indices | self._defined]
        size = next(
            (name for name, _ in self._sizes.most_common()), "N" if "N" in names and "n" not in names else "n"
        )
        noises = [name for name in names if name in _NOISE_LETTERS and name not in self._replicated]
        averaged = {name for name in self._in_bracket if name in self._indexed or name.capitalize() in names}
        signals = [
            name
            for name in names
            if name[0].islower()
            and name not in noises
            and name not in self._called - self._indexed
            and (name in self._replicated or name in averaged)
        ]
        for name in signals[:_MAX_PROPOSED_NAMES]:
            shape = f"[{size}]" * (name in self._indexed)
            is_planted = name.capitalize() in names or name in self._starred
            yield f"signal {name}{shape}" if is_planted else f"spins {name}{shape} in {{-1, 1}}"
        taken = {*noises, *signals, *map(str.capitalize, signals), *self._sizes, size, "Y", "H"}
        parameters = [
            name
            for name in names
            if name not in taken | self._indexed
            and (name not in self._called or name in ["beta", "lambda", "q", "t", "h"])
            and not name.endswith("_cal")
        ]
        for keyword, listed in ("param", parameters), ("noise", noises):
            yield from [f"{keyword} {', '.join(listed[:_MAX_PROPOSED_NAMES])}"] * bool(listed)
        yield from ["replicas superscript"] * self._has_superscript_replicas
        yield from ["dot overlap   # or: dot sum"] * self._has_dot
        yield from (f"read {typed} as logZ" for typed, _ in self._partition_functions.most_common(2))
