"""The state of the translation of one statement, and the operations that the readers of factors call."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, count
from typing import NamedTuple

from derive.parser.latex.atoms import Atom, Atoms, walk_atoms
from derive.parser.latex.fragments import Cursor, Fragment, require_scalar
from derive.parser.latex.vocabulary import Vocabulary, get_base_name


class StatedBound(NamedTuple):
    """The limits that a condition beside a formula gives `name`. One that it does not give is empty."""

    name: str
    lower: str
    upper: str
    atom: Atom


class RecordedCall(NamedTuple):
    """A call of a function whose formals are known, for the derivative that encloses it."""

    atom: Atom
    arguments: dict[str, str]  # by formal


class Factor(NamedTuple):
    """`operator` precedes the factor; it is empty for juxtaposition."""

    operator: str
    atom: Atom
    fragment: Fragment


@dataclass
class OpenSum:
    """A sum with no parentheses, which also covers the following terms that use its `indices`."""

    indices: frozenset[str]
    use_count: int = 0


class Translator(ABC):
    """Translates the members of one statement, and records what they use."""

    def __init__(self, vocabulary: Vocabulary, atoms: Atoms) -> None:
        self.vocabulary = vocabulary
        self.indices: frozenset[str] = frozenset()  # bound by an enclosing sum
        self.variables: frozenset[str] = frozenset()  # bound by an integral, an extremum or a definition
        self.free_indices: dict[str, Atom] = {}
        self.free_limits: dict[str, Atom] = {}  # free indices that limit a sum
        self.sites: set[str] = set()  # indices that stand in a subscript
        self.summed_indices: set[str] = set()  # so far in the current member
        self.inferred_indices: set[str] = set()  # summed only because they had no value, as j in i<j
        self.replica_formals: dict[
            str, list[str]
        ] = {}  # in a definition: the signals that each label selects
        self.bracket_parameters: dict[str, Atom] = {}  # named in the subscript of a bracket
        self.locations: dict[str, Atom] = {}  # of the first use of each name
        self.stated_bounds: list[StatedBound] = []
        self.calls: list[RecordedCall] = []
        self.open_binders: list[
            tuple[str, Atom]
        ] = []  # extrema and integrals whose scope ends with their term
        self._letters = {get_base_name(atom) for atom in walk_atoms(atoms)}
        self.last_sum: tuple[int, str, list[str]] | None = None  # its token's index, text and indices
        self._open_sums: list[OpenSum] = []
        self._depth = 0

    @property
    def outer_indices(self) -> frozenset[str]:
        """The names that have a value here."""
        return self.indices.union(self.variables, self.free_indices)

    @contextmanager
    def bind_names(self, indices: Iterable[str] = (), variables: Iterable[str] = ()) -> Iterator[None]:
        outer = self.indices, self.variables
        self.indices, self.variables = self.indices.union(indices), self.variables.union(variables)
        try:
            yield
        finally:
            self.indices, self.variables = outer

    def record_free_index(self, name: str, atom: Atom) -> None:
        for open_sum in reversed(self._open_sums):
            if name in open_sum.indices:
                open_sum.use_count += 1
                self.inferred_indices.add(name)
                return
        if name in self.summed_indices or name in self.inferred_indices:
            cause = f"the index {name} is free here, after a sum over {name} that ends with its term"
            raise atom.make_error(f"{cause}; add parentheses, or rename it")
        self.free_indices.setdefault(name, atom)

    def translate_member(self, atoms: Atoms, owner: Atom) -> Fragment:
        """One side of a relation."""
        self.summed_indices.clear()
        return self.translate(atoms, owner)

    def create_index(self) -> str:
        """An index that the statement does not use."""
        names = chain("ijkl", (f"i{number}" for number in count(1)))
        return next(
            name for name in names if name not in self._letters and not self.vocabulary.is_taken(name)
        )

    def translate_scalar(self, atoms: Atoms, owner: Atom) -> Fragment:
        fragment = self.translate(atoms, owner)
        return require_scalar(fragment, atoms[0])

    @abstractmethod
    def translate(self, atoms: Atoms, owner: Atom) -> Fragment:
        """The sum that `atoms` form."""

    @abstractmethod
    def read_product(self, cursor: Cursor) -> Fragment:
        """The rest of the current term."""

    @abstractmethod
    def read_factors(
        self, cursor: Cursor, stops_at: Callable[[Atom], bool] | None = None, earlier: Iterable[Factor] = ()
    ) -> list[Factor]:
        """The factors of the rest of the current term."""

    @abstractmethod
    def read_factor(self, cursor: Cursor) -> Fragment:
        """One factor."""

    @abstractmethod
    def multiply(self, factors: list[Factor]) -> Fragment:
        """The product of `factors`."""

    @abstractmethod
    def contract_vectors(self, first: Fragment, second: Fragment) -> Fragment:
        """The sum over the sites of a product."""

    @abstractmethod
    def apply_scripts(self, fragment: Fragment, atom: Atom) -> Fragment:
        """`fragment` with the scripts of `atom`."""
