"""The symbol table of a file: the kind, the value and the declaration of each name."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from lark import Token
from sympy import Expr

from derive.claims import DomainCondition
from derive.expressions import PLANTED
from derive.parser.complexity import MAX_REPLICA
from derive.parser.source import LocatedError, SourceText, suggest_name
from derive.parser.tokens import CONTEXTUAL_OPERATORS, FUNCTIONS, OPERATORS, NameResolver

SymbolKind = Literal[
    "parameter", "size", "function", "noise", "signal", "planted value", "observation", "abbreviation",
    "parameter array",
]  # fmt: skip
type ObservedEntry = tuple[str, tuple[Expr, ...]]  # the name of an observation, and sites
_LABELS = re.compile(r"[1-9][0-9]?")
_HINTS = frozendict(
    e="; the exponential is exp(...)",
    oo="; infinity can only end a range",
    by="; `by` ends a check",
)
_BUILTIN_NAMES = (*FUNCTIONS, *OPERATORS, *CONTEXTUAL_OPERATORS, "logZ", "pi")


@dataclass
class SymbolEntry:
    """A declared name. `value` is its object of the Python API, or None until that is built."""

    kind: SymbolKind
    token: Token
    value: Any = None
    shape: tuple[Expr, ...] = ()  # of a signal or a parameter array, and of a noise that declares it
    arity: int = 0  # of a function, or of an abbreviation whose arguments are parameters
    signal: SymbolEntry | None = None  # of a planted value
    takes_arguments: bool = False  # of an abbreviation
    is_unreadable: bool = False  # of an abbreviation whose statement was dropped
    open_entries: tuple[ObservedEntry, ...] = ()  # of an abbreviation: those at its free indices
    conditions: tuple[DomainCondition, ...] = ()  # of an abbreviation, an observation or a prior

    @property
    def size(self) -> Expr | None:
        return self.shape[0] if self.shape else None

    @property
    def is_copy(self) -> bool:
        return self.kind in ("signal", "planted value")


class SymbolTable(NameResolver):
    """Replicas are not listed: `x2` is found through the signal `x`."""

    def __init__(self, source: SourceText) -> None:
        self.source = source
        self.declared: dict[str, SymbolEntry] = {}

    def declare(self, name: str, entry: SymbolEntry) -> SymbolEntry:
        if name in ("logZ", "√") or (name == "E" and entry.kind not in ("parameter", "size", "abbreviation")):
            raise self.source.make_error(
                entry.token, f"`{name}` has a fixed meaning; rename this {entry.kind}"
            )
        if name in self.declared:
            raise self._make_conflict_error(name, entry, self.declared[name], self.declared[name].kind)
        self.declared[name] = entry
        return entry

    def reject_replica_names(self) -> None:
        """With the signal x, nothing else can be called x2."""
        for name, entry in self.declared.items():
            if replica := self._match_replica(name):
                raise self._make_conflict_error(
                    name, entry, replica[0], f"replica {replica[1]} of the signal"
                )

    def _make_conflict_error(self, name: str, new: SymbolEntry, old: SymbolEntry, role: str) -> LocatedError:
        line = self.source.get_line(old.token)
        return self.source.make_error(
            new.token, f"`{name}` is already the {role} of line {line}; rename this {new.kind}"
        )

    def _match_replica(self, name: str) -> tuple[SymbolEntry, int] | None:
        for digits in (1, 2):
            signal = self.declared.get(name[:-digits])
            if signal and signal.kind == "signal" and _LABELS.fullmatch(name[-digits:]):
                return signal, int(name[-digits:])
        return None

    def find(self, name: str) -> SymbolEntry | None:
        if name in self.declared:
            return self.declared[name]
        replica = self._match_replica(name)
        return replica[0] if replica else None

    def get_copy_label(self, name: str) -> int:
        """The label of the copy that `name` denotes: PLANTED, or the number of a replica."""
        if replica := self._match_replica(name):
            return replica[1]
        return PLANTED if self.declared[name].kind == "planted value" else 1

    def is_declared(self, name: str) -> bool:
        return self.find(name) is not None

    def is_size(self, name: str) -> bool:
        return name in self.declared and self.declared[name].kind == "size"

    def is_function(self, name: str) -> bool:
        return name in self.declared and self.declared[name].kind == "function"

    def takes_arguments(self, name: str) -> bool:
        return name in self.declared and self.declared[name].takes_arguments

    def is_callable(self, name: str) -> bool:
        return self.is_function(name) or self.takes_arguments(name)

    def is_vector(self, name: str) -> bool:
        entry = self.find(name)
        return entry is not None and entry.is_copy and len(entry.shape) == 1

    def make_undeclared_error(self, name: Token) -> LocatedError:
        return self.source.make_error(
            name, f"`{self.source.quote(name)}` is not declared{self._suggest_fix(name)}"
        )

    def make_forward_reference_error(self, name: Token) -> LocatedError:
        line = self.source.get_line(self.declared[name].token)
        if self.declared[name].is_unreadable:
            return self.source.make_error(
                name, f"the definition of `{name}` on line {line} could not be read"
            )
        return self.source.make_error(name, f"`{name}` can be used only after its definition on line {line}")

    def _suggest_fix(self, name: str) -> str:
        stem = name.rstrip("0123456789").rstrip("_")
        signal = self.declared.get(stem[:1].lower() + stem[1:])
        if signal and signal.kind == "signal":
            if stem == name:
                return f"; the spins {signal.token} have no planted value"
            return (
                f"; the replicas are {signal.token}1, {signal.token}2, ... up to the limit of {MAX_REPLICA}"
            )
        if name in ("check", "show", "let", "observe", "hamiltonian"):
            return "; a statement starts a line, with no indent"
        if name in CONTEXTUAL_OPERATORS:
            return f"; the operator is written {name}(...)"
        pairs = ((name[:split], name[split:]) for split in range(1, min(len(name), 20)))
        for first, second in pairs:
            if (self.is_declared(first) or first in FUNCTIONS) and self.is_declared(second):
                return f"; did you mean `{first} {second}`?"
        return _HINTS.get(name) or suggest_name(name, [*self.declared, *_BUILTIN_NAMES])
