"""The paper's Hamiltonians and closed forms, as SymPy expressions, in one module for each topic.

A noun such as `wigner.potential` is the expression for an arbitrary prior, and `wigner.potential_for(prior)`
builds it for a given one. A function that builds a mathematical object has that object's name, as SymPy's
`sqrt` does. Where the paper misprints a formula, the one here is the corrected form.
"""

from sympy import Expr

lazy from derive.formulas.registry import FORMULA_NAMES


def catalogue() -> dict[str, Expr]:
    """Every importable formula by its dotted name. A function is called with its default arguments."""
    formulas = {}
    for module, names in FORMULA_NAMES.items():
        topic = module.__name__.rpartition(".")[2]
        for name in names.split():
            value = getattr(module, name)
            formulas[f"{topic}.{name}"] = value if isinstance(value, Expr) else value()
    return formulas
