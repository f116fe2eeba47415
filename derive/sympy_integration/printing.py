"""Nodes, models and priors in `str` and `sympy.latex`, and results in notebooks."""

from sympy import Basic
from sympy.printing.latex import LatexPrinter

lazy from derive.claims import Result
lazy from derive.output.report.notebook import render_result_markdown
lazy from derive.output.text import text
lazy from derive.output.typesetting.embedding import print_embedded


def print_text(expr: Basic) -> str:
    """`expr` in the language of derivation files."""
    return text(expr)


def print_latex(node: Basic, printer: LatexPrinter | None = None, exp: str | None = None) -> str:
    """`node`, raised to the LaTeX `exp` if there is one, under the settings of SymPy's `printer`."""
    return print_embedded(node, printer or LatexPrinter(), exp)


def print_markdown(result: Result) -> str:
    """`result` as Jupyter shows it."""
    return render_result_markdown(result)
