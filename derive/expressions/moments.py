"""Variances and covariances over the disorder. Each is an `Expect`, so the engines need no rule for it."""

from typing import Any

from sympy import Add, Expr, Mul, S
from sympy.printing.printer import Printer

from derive.exact import to_exact
from derive.expressions.averages import E, Expect, Families


class Covariance(Expect):
    """The expectation of (f - E f)(g - E g), which prints as Cov(f, g), or as Var(f) if g is f."""

    @property
    def operands(self) -> tuple[Expr, ...]:
        """(f,) for a variance and (f, g) for a covariance; empty if SymPy has rewritten the body."""
        is_square = self.body.is_Pow and self.body.exp == 2
        factors = (self.body.base,) if is_square else Mul.make_args(self.body)
        operands = tuple(operand for f in factors if (operand := self._match_centered(f)) is not None)
        return operands if len(operands) == len(factors) == (1 if is_square else 2) else ()

    def _match_centered(self, factor: Expr) -> Expr | None:
        """f, if `factor` is f - E f."""
        for term in Add.make_args(factor):
            if isinstance(mean := -term, Expect) and mean.body == factor + mean:
                return mean.body
        return None

    def _derive_text(self, printer: Printer) -> str:
        if not (operands := self.operands):
            return str(printer._print(Expect(*self.args)))
        name = "Var" if len(operands) == 1 else "Cov"
        return f"{name}({', '.join(map(printer._print, operands))}{self.format_given(printer)})"


def Var(body: Any, given: Families = ()) -> Expr:
    """The variance of `body` over the planted signals and noises, except those in `given`."""
    return Cov(body, body, given)


def Cov(first: Any, second: Any, given: Families = ()) -> Expr:
    """The covariance of `first` and `second` over the planted signals and noises, except those in `given`."""
    first, second = to_exact(first), to_exact(second)
    mean = E((first - E(first, given=given)) * (second - E(second, given=given)), given=given)
    return Covariance(*mean.args) if isinstance(mean, Expect) else S.Zero
