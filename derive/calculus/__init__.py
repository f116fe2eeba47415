"""The replica calculus: the symbolic engine. It never receives a number from the numerical one.

`ir`, `rules` and `proofs` are trusted. `search` and `presentation` are not: no proof depends on them.
"""

from derive.calculus.comparison import Comparison
from derive.calculus.ir.caches import clear_caches
from derive.calculus.normal_forms import (
    NormalForm,
    differentiate,
    integrate_by_parts,
    nishimori,
    normal_form,
    steps,
)
from derive.calculus.presentation.diagnostics import explain_missing_nishimori, is_bayes_optimal, obstacle
from derive.calculus.proofs import Proof

__all__ = [
    "Comparison",
    "NormalForm",
    "Proof",
    "clear_caches",
    "differentiate",
    "explain_missing_nishimori",
    "integrate_by_parts",
    "is_bayes_optimal",
    "nishimori",
    "normal_form",
    "obstacle",
    "steps",
]
