"""Statements: the base class, and chains of relations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from sympy import Expr

from derive.errors import InputError
from derive.exact import to_exact

RELATIONS = ("=", "<=", ">=", "<", ">")


class Statement:
    """One assertion of a claim. Each kind has one judge in `derive.verify`."""

    def display(self) -> tuple[Expr | str, ...]:
        """The statement for printers: expressions, with relations or words between them."""
        raise NotImplementedError

    def map_expressions(self, transform: Callable[[Expr], Expr]) -> Statement:
        """The same statement with `transform` applied to each of its expressions."""
        raise NotImplementedError


class Link(NamedTuple):
    """One relation of a chain. Never a SymPy `Eq`, which would decide itself."""

    left: Expr
    relation: str
    right: Expr


@dataclass(frozen=True)
class Chain(Statement):
    """members[0] relations[0] members[1] relations[1] ..."""

    members: tuple[Expr, ...]
    relations: tuple[str, ...]

    def __post_init__(self) -> None:
        if not self.relations or len(self.members) != len(self.relations) + 1:
            raise InputError("a chain needs two or more members, with a relation between each pair")
        if unknown := [relation for relation in self.relations if relation not in RELATIONS]:
            raise InputError(f"{unknown[0]!r} is none of the relations {', '.join(RELATIONS)}")

    @property
    def links(self) -> Iterator[Link]:
        return map(Link, self.members, self.relations, self.members[1:], strict=False)

    def display(self) -> tuple[Expr | str, ...]:
        return self.members[0], *(part for link in self.links for part in link[1:])

    def map_expressions(self, transform: Callable[[Expr], Expr]) -> Chain:
        return Chain(tuple(map(transform, self.members)), self.relations)


def chain(*parts: Any) -> Chain:
    """Members with relations between them, as in `chain(a, "=", b, ">=", c)`."""
    return Chain(tuple(to_exact(member, "a member of a chain") for member in parts[::2]), parts[1::2])


def equal(*members: Any) -> Chain:
    """a = b = ..."""
    return _build_uniform_chain("=", members)


def at_most(*members: Any) -> Chain:
    """a <= b <= ..."""
    return _build_uniform_chain("<=", members)


def at_least(*members: Any) -> Chain:
    """a >= b >= ..."""
    return _build_uniform_chain(">=", members)


def _build_uniform_chain(relation: str, members: tuple[Any, ...]) -> Chain:
    return chain(*[part for member in members for part in (relation, member)][1:])
