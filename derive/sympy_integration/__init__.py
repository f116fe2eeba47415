"""SymPy's protocols for nodes: printing, `evalf`, `lambdify` and `series`.

Nodes import this package lazily, which is the only import that goes up the layers. Its own imports are lazy
too, so that printing a node loads neither NumPy nor an engine.
"""

lazy from derive.sympy_integration.code_generation import print_code
lazy from derive.sympy_integration.evalf import evaluate_node
lazy from derive.sympy_integration.printing import print_latex, print_markdown, print_text
lazy from derive.sympy_integration.series import expand_series, get_leading_term

__all__ = [
    "evaluate_node",
    "expand_series",
    "get_leading_term",
    "print_code",
    "print_latex",
    "print_markdown",
    "print_text",
]
