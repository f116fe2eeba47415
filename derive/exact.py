"""Python numbers as exact SymPy numbers."""

import math
import numbers
from decimal import Decimal
from typing import Any

import sympy

from derive.errors import InputError


class Transparent:
    """Mixin of a node that wraps a formula for `evalf` and `lambdify`. `exact` removes the wrapper."""

    def unwrap(self) -> sympy.Expr:
        """The wrapped formula."""
        raise NotImplementedError


def to_exact(value: Any, description: str = "a number") -> sympy.Expr:
    """`value` as it was typed: the float 0.05 is 1/20. Text may be a decimal or a fraction."""
    if isinstance(value, sympy.Basic):
        parts = value.atoms(sympy.Float, Transparent)
        return value.xreplace(
            {p: sympy.Rational(str(p)) if p.is_Float else to_exact(p.unwrap()) for p in parts}
        )
    if isinstance(value, numbers.Rational):
        return sympy.Rational(int(value.numerator), int(value.denominator))
    if hasattr(value, "_mpf_") and value.context.isfinite(value):
        sign, mantissa, exponent, _ = value._mpf_
        return (-1) ** sign * int(mantissa) * sympy.Integer(2) ** int(exponent)
    if isinstance(value, str) or (isinstance(value, numbers.Real | Decimal) and math.isfinite(value)):
        try:
            return sympy.Rational(str(value))
        except TypeError, ValueError, ZeroDivisionError:
            pass
    raise InputError(f"{description} must be a finite real number, not {value!r}")
