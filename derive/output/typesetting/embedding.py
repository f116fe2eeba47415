"""Nodes inside the output of `sympy.latex`, under the settings that it was given."""

from contextvars import ContextVar

from sympy import Basic, Expr
from sympy.printing.latex import LatexPrinter

from derive.expressions import Node
from derive.output.tex import latex
from derive.output.typesetting.line_breaking import render_line
from derive.output.typesetting.notation import Notation
from derive.output.typesetting.printer import FormulaPrinter

# Settings that leave the layout of arithmetic as it is.
_NEUTRAL_SETTINGS = frozenset({"symbol_names", "mode", "itex"})
_DEFAULT_SETTINGS = frozendict(LatexPrinter()._settings)

# The printer of the enclosing node, which knows which replicas are numbered.
_ENCLOSING_PRINTER: ContextVar[_EmbeddedPrinter | None] = ContextVar("enclosing_printer", default=None)


def print_embedded(node: Basic, host: LatexPrinter, exponent: str | None) -> str:
    """`node` in a form that `host`, which knows nothing of its operators, can use as a factor or a base."""
    enclosing = _ENCLOSING_PRINTER.get()
    printer = enclosing if enclosing is not None and enclosing.host is host else _EmbeddedPrinter(host)
    if not isinstance(node, Node) and not printer.is_customized:
        return latex(node)
    with _ENCLOSING_PRINTER.set(printer):
        tex = printer.format_closed(node) if isinstance(node, Node) else printer.format_formula(node)
    return render_line(tex if exponent is None else f"{tex}^{{{exponent}}}").tex


class _EmbeddedPrinter(FormulaPrinter):
    """Uses the `symbol_names` of `host`. With any other setting, `host` prints all of SymPy's own classes."""

    def __init__(self, host: LatexPrinter) -> None:
        super().__init__(Notation())
        self.host = host
        changed = {name for name, value in host._settings.items() if value != _DEFAULT_SETTINGS.get(name)}
        self._delegates = type(host) is not LatexPrinter or bool(changed - _NEUTRAL_SETTINGS)
        self.is_customized = self._delegates or "symbol_names" in changed
        self.extracts_common_factors = not self._delegates

    def _print(self, expr: Basic, **kwargs: object) -> str:
        if self._delegates and isinstance(expr, Expr) and not isinstance(expr, Node):
            return str(self.host._print(expr, **kwargs))
        if isinstance(expr, Expr) and expr.is_Symbol and expr in self.host._settings["symbol_names"]:
            return str(self.host._settings["symbol_names"][expr])
        return str(super()._print(expr, **kwargs))
