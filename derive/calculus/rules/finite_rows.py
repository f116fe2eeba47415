"""On finitely many rows, every product of the entries of one row is a combination of a few basic ones."""

from collections import defaultdict
from math import prod

from sympy import Integer, Matrix

from derive.calculus.ir.caches import bounded_cache
from derive.calculus.ir.polynomial import Poly
from derive.calculus.ir.rewriting import Rewrite, Rewriter
from derive.calculus.ir.vertices import ENTRY, Factor, Monomial, get_free_vertex, is_constant_site
from derive.priors import RowPrior

MAX_ATOMS = 16

type Exponents = tuple[int, ...]  # one for each column


@Rewriter
def reduce_finite_rows(monomial: Monomial) -> Rewrite | None:
    """Write the entries at the numbered columns of one row in the basis of its prior."""
    rows: dict[tuple[int, ...], list[Factor]] = defaultdict(list)
    for factor in monomial.factors:
        if factor.head == ENTRY and is_constant_site(factor.vertices[-1]):
            rows[factor.vertices[:-1]].append(factor)
    for row, entries in rows.items():
        prior = monomial.get_family(row[0]).prior
        if not isinstance(prior, RowPrior) or not (basis := _find_basis(prior)):
            continue
        kind = monomial.kind(entries[0].vertices[-1])
        columns = [get_free_vertex(kind, Integer(k + 1)) for k in range(len(basis[0]))]
        powers = {vertices[-1]: power for _, vertices, power in entries}
        exponents = tuple(powers.get(column, 0) for column in columns)
        if exponents in basis or not powers.keys() <= set(columns):
            continue
        weights = _tabulate(prior, basis).solve(_tabulate(prior, (exponents,)))
        rest, result = [factor for factor in monomial.factors if factor not in entries], Poly()
        for basic, weight in zip(basis, weights, strict=True):
            new = [
                (ENTRY, (*row, column), power) for column, power in zip(columns, basic, strict=True) if power
            ]
            result.add(Poly.product([*rest, *new], monomial.kinds) * Poly.scalar(weight))
        return Rewrite(result, str(prior))
    return None


@bounded_cache()
def _find_basis(prior: RowPrior) -> tuple[Exponents, ...]:
    """Return products of least degree that span the functions on the atoms, if those are rational."""
    atoms = prior.atoms_with_weights
    if not atoms or len(atoms) > MAX_ATOMS or not all(value.is_Rational for _, row in atoms for value in row):
        return ()
    basis = [(0,) * len(atoms[0].row)]
    for lower in basis:  # breadth first, since `basis` grows
        for column in range(len(lower)):
            candidate = tuple(power + (k == column) for k, power in enumerate(lower))
            if _tabulate(prior, (*basis, candidate)).rank() > len(basis):
                basis.append(candidate)
    return tuple(basis)


def _tabulate(prior: RowPrior, products: tuple[Exponents, ...]) -> Matrix:
    """Return the value of each of `products` (columns) at each atom (rows)."""
    atoms = prior.atoms_with_weights or ()
    return Matrix(
        [[prod(map(pow, row, exponents, strict=True)) for exponents in products] for _, row in atoms]
    )
