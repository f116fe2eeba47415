"""Priors on the rows of a matrix signal. The rows are independent, and the entries of one row need not be."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import sympy
from sympy import Add, Expr, Mul, S, Tuple
from sympy.core.symbol import Str

from derive.errors import InputError, Unsupported
from derive.exact import to_exact
from derive.priors.scalar import AnyPrior, Mixture, Prior, format_value, require_real, require_unit_mass

MAX_ENUMERATED_ROWS = 100_000


class WeightedRow(NamedTuple):
    """One atom of a prior on rows."""

    weight: Expr
    row: tuple[Expr, ...]


class RowPrior(Prior):
    """The joint law of the `dimension` entries of one row. Columns are numbered from 1."""

    @property
    def dimension(self) -> Expr:
        return self.arguments[-1]

    @property
    def is_exchangeable(self) -> bool:
        """Whether the law is known to be invariant under permutations of the columns."""
        return False

    @property
    def atoms_with_weights(self) -> tuple[WeightedRow, ...] | None:
        """The atoms, if the prior is known to be finite and `dimension` is a number."""
        return None

    def joint_moment(self, powers: Mapping[int, int]) -> Expr | None:
        """E[prod_a X_a^powers[a]], or None where the prior leaves it open."""
        raise NotImplementedError

    def moment(self, order: int) -> Expr | None:
        """E[X_a^order], if that is known and is the same for every column a."""
        is_uniform = self.is_exchangeable or not self.dimension.is_Integer
        columns = range(1, 2 if is_uniform else int(self.dimension) + 1)
        moments = {self.joint_moment({column: order}) for column in columns}
        return moments.pop() if len(moments) == 1 else None


class OneHot(RowPrior):
    """The uniform law on the `dimension` standard basis vectors."""

    @property
    def is_symmetric(self) -> bool:
        return False

    @property
    def is_exchangeable(self) -> bool:
        return True

    @cached_property
    def atoms_with_weights(self) -> tuple[WeightedRow, ...] | None:
        if not self.dimension.is_Integer:
            return None
        columns = range(int(self.dimension))
        rows = (tuple(S.One if column == hot else S.Zero for column in columns) for hot in columns)
        return tuple(WeightedRow(1 / self.dimension, row) for row in rows)

    def joint_moment(self, powers: Mapping[int, int]) -> Expr:
        column_count = sum(power > 0 for power in powers.values())
        return S.One if column_count == 0 else 1 / self.dimension if column_count == 1 else S.Zero


class IID(RowPrior):
    """`dimension` independent entries, each with the law `entry`."""

    @property
    def entry(self) -> Prior:
        return self.arguments[0]  # type: ignore[no-any-return]

    @property
    def is_symmetric(self) -> bool:
        return self.entry.is_symmetric

    @property
    def is_exchangeable(self) -> bool:
        return True

    @cached_property
    def atoms_with_weights(self) -> tuple[WeightedRow, ...] | None:
        if not (isinstance(self.entry, Mixture) and self.entry.support and self.dimension.is_Integer):
            return None
        if len(self.entry.components) ** int(self.dimension) > MAX_ENUMERATED_ROWS:
            raise Unsupported(f"{self} has more than MAX_ENUMERATED_ROWS = {MAX_ENUMERATED_ROWS} atoms")
        return tuple(
            WeightedRow(Mul(*(atom.weight for atom in atoms)), tuple(atom.mean for atom in atoms))
            for atoms in itertools.product(self.entry.components, repeat=int(self.dimension))
        )

    def joint_moment(self, powers: Mapping[int, int]) -> Expr | None:
        moments = [self.entry.moment(power) for power in powers.values()]
        return S.Zero if S.Zero in moments else None if None in moments else Mul(*moments)


class FiniteRows(RowPrior):
    """Finitely many rows, from (weight, row) pairs."""

    def __new__(cls, atoms: Iterable[tuple[Any, Sequence[Any]]]) -> FiniteRows:
        pairs = (
            Tuple(to_exact(weight, "a weight"), Tuple(*(to_exact(value, "an atom") for value in row)))
            for weight, row in atoms
        )
        return cls.from_parts(Str(""), Tuple(), Tuple(*pairs))

    @classmethod
    def from_parts(cls, *parts: Any) -> FiniteRows:
        name, arguments, pairs = parts
        if len(lengths := sorted({len(row) for _, row in pairs})) > 1:
            raise InputError(f"the rows of a prior have one length, not both {lengths[0]} and {lengths[1]}")
        weights: dict[Tuple, Expr] = {}
        for weight, row in pairs:
            require_real(weight, "weight", nonnegative=True)
            for value in row:
                require_real(value, "atom")
            weights[row] = weights.get(row, S.Zero) + weight
        require_unit_mass(Add(*weights.values()), "the weights of a prior sum")
        merged = Tuple(*(Tuple(weight, row) for row, weight in weights.items() if weight != 0))
        return super().from_parts(name, arguments, merged)

    @property
    def dimension(self) -> Expr:
        return sympy.Integer(len(self.atoms_with_weights[0].row))

    @cached_property
    def atoms_with_weights(self) -> tuple[WeightedRow, ...]:
        return tuple(WeightedRow(weight, tuple(row)) for weight, row in self.parts[2])

    @property
    def is_symmetric(self) -> bool:
        atoms = set(self.atoms_with_weights)
        return {(weight, tuple(-value for value in row)) for weight, row in atoms} == atoms

    @property
    def is_exchangeable(self) -> bool:
        atoms = set(self.atoms_with_weights)
        # One rotation and one transposition generate every permutation.
        rotated = {(weight, (*row[1:], row[0])) for weight, row in atoms}
        transposed = {(weight, (*reversed(row[:2]), *row[2:])) for weight, row in atoms}
        return rotated == transposed == atoms

    def joint_moment(self, powers: Mapping[int, int]) -> Expr:
        terms = (
            weight * Mul(*(row[column - 1] ** power for column, power in powers.items()))
            for weight, row in self.atoms_with_weights
        )
        return sympy.expand(Add(*terms))

    def __str__(self) -> str:
        terms = []
        for weight, row in self.atoms_with_weights:
            factor = f"({format_value(weight)})" if weight.is_Add else format_value(weight)
            law = f"delta({', '.join(map(format_value, row))})"
            terms.append(law if weight == 1 else f"{factor} {law}")
        return " + ".join(terms)


class AnyRowPrior(RowPrior, AnyPrior):
    """Every joint law of bounded support on rows of length `dimension`.

    With `bound`, each entry lies in [-bound, bound]. With `symmetric`, a row and its negative have one law.
    """

    def __new__(cls, name: str, dimension: Any, *, symmetric: bool = False, bound: Any = None) -> AnyRowPrior:
        label, _, *properties = AnyPrior(name, symmetric=symmetric, bound=bound).parts
        return cls.from_parts(label, Tuple(_validate_dimension(dimension)), *properties)

    def joint_moment(self, powers: Mapping[int, int]) -> Expr | None:
        degree = sum(powers.values())
        return S.One if degree == 0 else S.Zero if degree % 2 and self.is_symmetric else None

    def __str__(self) -> str:
        return self.name


def one_hot(k: Any) -> OneHot:
    """The uniform prior on the k standard basis vectors: the label of one of k equal communities."""
    return OneHot.from_parts(Str("one_hot"), Tuple(_validate_dimension(k)))


def iid(prior: Prior, k: Any) -> IID:
    """The prior on rows of k independent entries, each drawn from `prior`."""
    require_entry_law(prior, "the first argument of iid(PRIOR, k)")
    return IID.from_parts(Str("iid"), Tuple(prior, _validate_dimension(k)))


def finite(weights: Mapping[Any, Any]) -> Any:
    """The prior with the given {atom: weight}: a `Mixture`, or `FiniteRows` if the atoms are tuples."""
    if not any(isinstance(atom, tuple) for atom in weights):
        return Mixture((weight, atom, 0) for atom, weight in weights.items())
    return FiniteRows(
        (weight, atom if isinstance(atom, tuple) else (atom,)) for atom, weight in weights.items()
    )


def get_entry_law(prior: Prior) -> Prior:
    """The law of one entry if `prior` is `iid`, and otherwise `prior` itself."""
    return prior.entry if isinstance(prior, IID) else prior


def require_entry_law(prior: object, description: str) -> None:
    """Raises `InputError` unless `prior` is the law of one entry, independent of the others."""
    is_correlated = isinstance(prior, AnyPrior) and prior.is_correlated
    if not isinstance(prior, Prior) or isinstance(prior, RowPrior) or is_correlated:
        raise InputError(f"{description} must be the law of one entry, not {prior}")


def _validate_dimension(value: Any) -> Expr:
    dimension = to_exact(value, "the length of a row")
    if not (dimension.is_integer and dimension.is_positive):
        raise InputError(f"the length of a row is a size or a positive whole number, not {dimension}")
    return dimension
