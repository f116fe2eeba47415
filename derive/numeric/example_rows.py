"""Example laws of a row, for claims about every prior on rows."""

import random
from collections.abc import Mapping
from enum import IntEnum
from functools import cached_property
from typing import Self

from sympy import Expr, Rational, S, Tuple
from sympy.core.symbol import Str

from derive.priors import FiniteRows, Mixture, RowPrior, WeightedRow


class RowLayout(IntEnum):
    """How the atoms of a scalar prior fill the columns of a row."""

    GENERIC = 0  # dependent and not exchangeable; the first column has the largest entry
    REVERSED = 1  # likewise, with the largest entry in the last column
    EQUAL = 2  # all columns are equal
    DISJOINT = 3  # one nonzero entry in each row


class ExampleRows(RowPrior):
    """One row for each atom of `base`, at any `dimension`. The largest absolute entry is that of `base`."""

    def __new__(cls, base: Mixture, layout: RowLayout, is_symmetric: bool, dimension: Expr) -> Self:
        return cls.from_parts(Str("rows"), Tuple(base, dimension), int(layout), is_symmetric)

    @property
    def base(self) -> Mixture:
        return self.arguments[0]  # type: ignore[no-any-return]

    @property
    def is_symmetric(self) -> bool:
        return bool(self.parts[3])

    @cached_property
    def atoms_with_weights(self) -> tuple[WeightedRow, ...] | None:
        if not self.dimension.is_Integer:
            return None
        signs = (1, -1) if self.is_symmetric else (1,)
        return tuple(
            WeightedRow(
                component.weight / len(signs), tuple(sign * entry for entry in self._build_row(index))
            )
            for index, component in enumerate(self.base.components)
            for sign in signs
        )

    def _build_row(self, index: int) -> list[Expr]:
        atoms = [component.mean for component in self.base.components]
        layout, columns = RowLayout(int(self.parts[2])), range(int(self.dimension))
        if layout is RowLayout.EQUAL:
            return [atoms[index] for _ in columns]
        if layout is RowLayout.DISJOINT:
            return [atoms[index] if column == index % len(columns) else S.Zero for column in columns]
        row = [atoms[(index + column) % len(atoms)] * _draw_factor(index, column) for column in columns]
        return row[::-1] if layout is RowLayout.REVERSED else row

    def joint_moment(self, powers: Mapping[int, int]) -> Expr | None:
        atoms = self.atoms_with_weights
        return None if atoms is None else FiniteRows(atoms).joint_moment(powers)

    def __str__(self) -> str:
        atoms = self.atoms_with_weights
        return super().__str__() if atoms is None else str(FiniteRows(atoms))


type ExamplePrior = Mixture | ExampleRows | FiniteRows


def _draw_factor(index: int, column: int) -> Expr:
    """Return a fixed pseudorandom factor of magnitude below 1; in the first column, 1."""
    if column == 0:
        return S.One
    return Rational(random.Random(f"row {index} {column}").choice((-9, -7, -4, 3, 5, 6, 8)), 10)


def list_weighted_rows(example: ExamplePrior, dimension: int = 1) -> tuple[WeightedRow, ...]:
    """Return the atoms of `example` as rows. Rows of symbolic length get the length `dimension`."""
    if isinstance(example, Mixture):
        return tuple(WeightedRow(weight, (mean,)) for weight, mean, _ in example.components)
    resized = example.xreplace(dict.fromkeys(example.dimension.free_symbols, S(dimension)))
    return resized.atoms_with_weights  # type: ignore[no-any-return]


def list_extreme_entries(example: ExamplePrior) -> list[Expr]:
    """Return values whose largest magnitude is that of the entries of `example`, at every dimension."""
    rows = list_weighted_rows(example.base if isinstance(example, ExampleRows) else example)
    return [entry for _, row in rows for entry in row]


def count_atoms(example: ExamplePrior) -> int:
    if isinstance(example, ExampleRows):
        return len(example.base.components) * (1 + example.is_symmetric)
    return len(example.components if isinstance(example, Mixture) else example.atoms_with_weights)
