"""The two sides of a relation in normal form: their difference, and a proof if they are equal."""

from collections.abc import Iterable
from functools import cached_property
from math import ceil

from sympy import Basic, Expr, Mul, Tuple

from derive.calculus.ir.lowering import Lowering
from derive.calculus.ir.scalars import factor_scalar, to_expression
from derive.calculus.ir.vertices import SiteRange
from derive.calculus.normal_forms import NormalForm
from derive.calculus.presentation.abbreviations import present_polynomial
from derive.calculus.presentation.to_expression import ExpressionBuilder
from derive.calculus.proofs import Proof
from derive.calculus.search.equality_search import find_proof
from derive.errors import Unsupported
from derive.expressions import Index

MAX_RESIDUAL_TERMS = 2000


class Comparison:
    """`left` minus `right` in normal form.

    A proof may use that i < j for the pairs of free indices in `increasing`, and the relations in `given`.
    """

    def __init__(
        self,
        left: Expr,
        right: Expr,
        increasing: Iterable[tuple[Index, Index]] = (),
        given: Iterable[Basic] = (),
    ) -> None:
        self._expressions, self._increasing, self._given = Tuple(left, right), tuple(increasing), tuple(given)
        self.lowering = Lowering.of(self._expressions)
        self.sides = NormalForm(left, lowering=self.lowering), NormalForm(right, lowering=self.lowering)
        self.difference = (self.sides[0].reduction.poly - self.sides[1].reduction.poly).reduce()

    @cached_property
    def proof(self) -> Proof | None:
        """The proof that the sides are equal, or None if the search finds none."""
        return find_proof(self.sides[0].reduction, self.sides[1].reduction, self._increasing, self._given)

    @property
    def is_zero(self) -> bool:
        return self.proof is not None

    @property
    def exceeds_term_limit(self) -> bool:
        """Whether `difference` has too many terms to print or to evaluate."""
        return len(self.difference.terms) > MAX_RESIDUAL_TERMS

    def get_residual(self, abbreviations: Iterable[Expr] | None = None) -> Expr:
        """Return `difference` as an expression; if `abbreviations` is given, in the names of the claim."""
        if self.exceeds_term_limit:
            raise Unsupported(f"the residual has {len(self.difference.terms)} terms")
        if abbreviations is None:
            return ExpressionBuilder(self._expressions, self.lowering)(self.difference)
        return present_polynomial(self.difference, self._expressions, abbreviations)

    @property
    def coefficients(self) -> list[Expr]:
        """The distinct coefficients of `difference`, factored, without their rational multipliers."""
        distinct = {
            to_expression(weight).as_coeff_Mul()[1]: None for weight in self.difference.terms.values()
        }
        return [factor_scalar(coefficient) for coefficient in distinct]

    @property
    def max_site_count(self) -> int:
        """The most summed sites of one size in a term of `difference`. At smaller sizes a term may vanish."""
        counts = (
            term.kinds.count(kind)
            for term in self.difference.terms
            for kind in term.kinds
            if isinstance(kind, SiteRange)
        )
        return max(counts, default=0)

    @property
    def max_size_degree(self) -> int:
        """The largest degree in the sizes of a coefficient of either side, once powers of 1/n are cleared."""
        weights = {frozenset(weight) for side in self.sides for weight in side.reduction.poly.terms.values()}
        degree_lists = ([0, *map(_get_size_degree, products)] for products in weights)
        return ceil(max((max(degrees) - min(degrees) for degrees in degree_lists), default=0))


def _get_size_degree(product: Expr) -> float:
    powers = (factor.as_base_exp() for factor in Mul.make_args(product))
    return sum(
        float(power) for base, power in powers if base.is_Symbol and base.is_integer and power.is_Rational
    )
