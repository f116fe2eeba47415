"""The callbacks through which SymPy and Jupyter print and evaluate derive's objects.

Printers and evaluators lie above the objects that they handle, so this is the only upward import.
"""

from sympy import Basic, Expr, Symbol
from sympy.printing.codeprinter import CodePrinter
from sympy.printing.latex import LatexPrinter

lazy from derive import sympy_integration


class ExpressionCallbacks:
    """Mixin that implements `str`, `sympy.latex`, `evalf`, `lambdify` and `series` for an expression."""

    def _sympystr(self, printer: object) -> str:
        return format_text(self)

    def _latex(self, printer: LatexPrinter, exp: str | None = None) -> str:
        return format_latex(self, printer, exp)

    def _eval_evalf(self, prec: int) -> Expr | None:
        return sympy_integration.evaluate_node(self, prec)

    def _pythoncode(self, printer: CodePrinter) -> str:
        return sympy_integration.print_code(self, printer)

    _numpycode = _mpmathcode = _scipycode = _lambdacode = _pythoncode

    def _eval_nseries(self, x: Symbol, n: int, logx: Expr | None, cdir: int = 0) -> Expr:
        return sympy_integration.expand_series(self, x, n)

    def _eval_as_leading_term(self, x: Symbol, logx: Expr | None, cdir: int) -> Expr:
        return sympy_integration.get_leading_term(self, x)


class ResultCallbacks:
    """Mixin that renders a result in Jupyter."""

    def _repr_markdown_(self) -> str:
        return sympy_integration.print_markdown(self)  # type: ignore[arg-type]


def format_text(expr: Basic) -> str:
    """`expr` in the language of derivation files."""
    return sympy_integration.print_text(expr)


def format_latex(expr: Basic, printer: LatexPrinter | None = None, exp: str | None = None) -> str:
    """`expr` in LaTeX, under the settings of SymPy's `printer`, and raised to `exp` if that is given."""
    return sympy_integration.print_latex(expr, printer, exp)
