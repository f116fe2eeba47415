"""The normal form of an expression, and the single rules that the documentation offers."""

from collections.abc import Iterable, Sequence

from sympy import Expr, Symbol

from derive.calculus.ir.lowering import Lowering
from derive.calculus.presentation.abbreviations import present_polynomial
from derive.calculus.presentation.squares import complete_squares
from derive.calculus.presentation.traces import build_trace
from derive.calculus.proofs import reduce_expression
from derive.calculus.rules import registry
from derive.calculus.rules.rule_types import RewriteRule
from derive.calculus.search.strategies import NORMALIZING
from derive.claims import Trace
from derive.expressions import diff


class NormalForm:
    """`expr` after `rules`. Raises `Unsupported` if the calculus cannot represent `expr`."""

    def __init__(
        self, expr: Expr, rules: Sequence[RewriteRule] = NORMALIZING, lowering: Lowering | None = None
    ) -> None:
        self.reduction = reduce_expression(expr, rules, lowering)

    @property
    def rule_names(self) -> tuple[str, ...]:
        return self.reduction.rule_names

    @property
    def assumptions(self) -> tuple[str, ...]:
        return self.reduction.assumptions

    def to_expression(self, abbreviations: Iterable[Expr] = ()) -> Expr:
        """Return the result, written with `abbreviations` wherever they match."""
        return present_polynomial(self.reduction.poly, self.reduction.source, abbreviations)

    def to_completed_expression(self, abbreviations: Iterable[Expr] = ()) -> Expr:
        """Return `to_expression(abbreviations)` with its squares completed."""
        return complete_squares(self.to_expression(abbreviations))

    def build_trace(self) -> Trace:
        return build_trace(self.reduction)


def differentiate(expr: Expr, symbol: Symbol, order: int = 1) -> Trace:
    """Differentiate `expr` in the parameter `symbol` at fixed signal and noise, under E and the brackets."""
    return NormalForm(diff(expr, symbol, order), [registry.DIFFERENTIATE]).build_trace()


def integrate_by_parts(expr: Expr) -> Trace:
    """Apply Gaussian integration by parts to `expr`, one noise at a time, until no averaged noise is left."""
    return NormalForm(
        expr, [registry.ALGEBRA, registry.INTEGRATE_BY_PARTS, registry.ORDERED_SUMS]
    ).build_trace()


def nishimori(expr: Expr) -> Trace:
    """Exchange the planted signal for a replica, where the model is Bayes-optimal and no noise is left."""
    return NormalForm(expr, [registry.NISHIMORI]).build_trace()


def steps(expr: Expr) -> Trace:
    """Apply every normalizing rule to `expr`, and return the steps to its normal form."""
    return NormalForm(expr).build_trace()


def normal_form(expr: Expr, abbreviations: Iterable[Expr] = ()) -> Expr:
    """Return `expr` without derivatives or noise, exact at every size. Scalars are in central moments."""
    return NormalForm(expr).to_expression(abbreviations)
