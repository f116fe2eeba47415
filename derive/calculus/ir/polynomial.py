"""The working representation of the calculus: {canonical monomial: coefficient}."""

from collections.abc import Callable, Iterable, Sequence
from typing import cast

from sympy import Expr

from derive.calculus.ir import scalars
from derive.calculus.ir.monomials import canonicalize_monomial, list_vertices, rename_vertices
from derive.calculus.ir.scalars import ONE, Coefficient, multiply_coefficients
from derive.calculus.ir.vertices import (
    ENTRY,
    UNIT,
    Factor,
    FreeVertex,
    Head,
    Kind,
    Monomial,
    RawFactor,
    Renaming,
    make_factor,
)
from derive.errors import Unsupported

MAX_TERMS, MAX_VERTICES = 200_000, 40


def check_size(terms: int = 0, vertices: int = 0) -> None:
    """Raise `Unsupported` if `terms` exceeds MAX_TERMS or `vertices` exceeds MAX_VERTICES."""
    if terms > MAX_TERMS:
        raise Unsupported(f"the expansion has more than {MAX_TERMS} terms")
    if vertices > MAX_VERTICES:
        raise Unsupported(f"a term has more than {MAX_VERTICES} replicas and summed sites")


class Poly:
    """A sum of monomials. The `add` methods mutate it, so they must not be called once it is shared."""

    __slots__ = ("terms",)

    def __init__(self, terms: dict[Monomial, Coefficient] | None = None) -> None:
        self.terms = {} if terms is None else terms

    @staticmethod
    def scalar(value: Expr) -> Poly:
        return Poly({UNIT: ONE}).scale_by(scalars.to_coefficient(value))

    @staticmethod
    def product(factors: Iterable[RawFactor], kinds: Sequence[Kind] = ()) -> Poly:
        result = Poly()
        result.add_raw(kinds, factors, ONE)
        return result

    @staticmethod
    def factor(head: Head, *vertices: int) -> Poly:
        return Poly.product([(head, vertices, 1)])

    @staticmethod
    def entry(draw: int, *sites: int) -> Poly:
        return Poly.factor(ENTRY, draw, *sites)

    @staticmethod
    def sum(parts: Iterable[Poly]) -> Poly:
        result = Poly()
        for part in parts:
            result.add(part)
        return result

    def add_term(self, monomial: Monomial, coefficient: Coefficient) -> None:
        old = self.terms.get(monomial)
        if total := coefficient if old is None else scalars.add_coefficients(old, coefficient):
            self.terms[monomial] = total
        elif old is not None:
            del self.terms[monomial]
        check_size(len(self.terms))

    def add_raw(self, kinds: Sequence[Kind], factors: Iterable[RawFactor], coefficient: Coefficient) -> None:
        check_size(vertices=len(kinds))
        if canonical := canonicalize_monomial(Monomial(tuple(kinds), tuple(map(make_factor, factors)))):
            self.add_term(canonical[0], multiply_coefficients(coefficient, canonical[1]))

    def add(self, other: Poly, coefficient: Coefficient = ONE) -> None:
        for monomial, weight in other.terms.items():
            self.add_term(monomial, multiply_coefficients(coefficient, weight))

    def add_product(
        self,
        kinds: Sequence[Kind],
        factors: Sequence[RawFactor],
        multiplier: Poly,
        renaming: Renaming,
        coefficient: Coefficient = ONE,
    ) -> None:
        """Add the raw monomial (`kinds`, `factors`) times `multiplier`, whose vertices `renaming` maps."""
        if not (kinds or factors or renaming):
            self.add(multiplier, coefficient)
            return
        for monomial, weight in multiplier.terms.items():
            offsets: dict[int, int] = {v: v + len(kinds) for v in range(len(monomial.kinds))}
            offsets.update(renaming.items())
            joined = (*factors, *rename_vertices(monomial.factors, offsets))
            self.add_raw((*kinds, *monomial.kinds), joined, multiply_coefficients(coefficient, weight))

    def __add__(self, other: Poly) -> Poly:
        result = Poly(dict(self.terms))
        result.add(other)
        return result

    def __sub__(self, other: Poly) -> Poly:
        return self + other.scale(-1)

    def __mul__(self, other: Poly) -> Poly:
        check_size(len(self.terms) * len(other.terms))
        result = Poly()
        for monomial, weight in self.terms.items():
            if monomial == UNIT:
                result.add(other, weight)
            else:
                result.add_product(monomial.kinds, monomial.factors, other, {}, weight)
        return result

    def __pow__(self, exponent: int) -> Poly:
        result = IDENTITY
        for _ in range(exponent):
            result = result * self
        return result

    def __bool__(self) -> bool:
        return bool(self.terms)

    def scale_by(self, coefficient: Coefficient) -> Poly:
        result = Poly()
        result.add(self, coefficient)
        return result

    def scale(self, numerator: int, denominator: int = 1) -> Poly:
        return self.scale_by(scalars.make_rational(numerator, denominator))

    def reduce(self) -> Poly:
        """Return a copy with canonical coefficients, which is empty if the polynomial vanishes."""
        return Poly({m: c for m, weight in self.terms.items() if (c := scalars.reduce_coefficient(weight))})

    def split(self, predicate: Callable[[Monomial], bool]) -> tuple[Poly, Poly]:
        """Return the terms that satisfy `predicate`, and the others."""
        selected, others = Poly(), Poly()
        for monomial, weight in self.terms.items():
            (selected if predicate(monomial) else others).terms[monomial] = weight
        return selected, others

    def map_terms(self, transform: Callable[[Monomial], Poly]) -> Poly:
        """Apply the linear extension of `transform`."""
        result = Poly()
        for monomial, weight in self.terms.items():
            result.add(transform(monomial), weight)
        return result

    def rename(self, renaming: Renaming) -> Poly:
        result = Poly()
        result.add_product((), (), self, renaming)
        return result

    def bind(self, vertices: Sequence[FreeVertex]) -> Poly:
        """Sum over the sites, and average over the draws, among the free `vertices`."""
        result = Poly()
        result.add_product([v.kind for v in vertices], (), self, {v: k for k, v in enumerate(vertices)})
        return result

    @property
    def factors(self) -> list[Factor]:
        return [factor for monomial in self.terms for factor in monomial.factors]

    @property
    def free(self) -> list[FreeVertex]:
        return [vertex for vertex in list_vertices(self.factors) if isinstance(vertex, FreeVertex)]

    @property
    def as_scalar(self) -> Expr | None:
        """The value of a polynomial that has no factors."""
        return None if self.terms.keys() - {UNIT} else scalars.to_expression(self.terms.get(UNIT, {}))


IDENTITY = Poly({UNIT: ONE})


def unbind_vertices(monomial: Monomial) -> tuple[list[Factor[FreeVertex]], list[FreeVertex]]:
    """Return the factors with new free vertices for the bound ones, and those vertices for `Poly.bind`."""
    vertices = [FreeVertex(kind) for kind in monomial.kinds]
    factors = rename_vertices(monomial.factors, dict(enumerate(vertices)))
    return cast(list[Factor[FreeVertex]], factors), vertices


def has_any_vertex(monomial: Monomial, vertices: Iterable[int]) -> bool:
    selected = set(vertices)
    return any(not selected.isdisjoint(factor.vertices) for factor in monomial.factors)


def replace_factor(monomial: Monomial, position: int, multiplier: Poly, renaming: Renaming) -> Poly:
    """Return `monomial` with the renamed `multiplier` for the base of the factor at `position`."""
    result = Poly()
    result.add_product(
        monomial.kinds,
        monomial.drop_factor(position),
        multiplier ** monomial.factors[position].power,
        renaming,
    )
    return result
