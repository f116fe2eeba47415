"""Nodes in `evalf`: correct digits, the unchanged node if it has no value, or a `DeriveError`."""

from typing import Any

import mpmath
import sympy
from mpmath.libmp import dps_to_prec, prec_to_dps
from sympy import Expr
from sympy.core import evalf as sympy_evalf
from sympy.core.function import AppliedUndef

from derive.errors import PrecisionError
from derive.exact import to_exact
from derive.expressions import Call, Expect, find_free_sources, find_instances
from derive.formulas.closed_form import unwrap_closed_forms
from derive.priors import AnyPrior
from derive.sympy_integration.channel_quantities import match_channel_quantity, rewrite_rademacher_expectation
lazy from derive.numeric import evaluate

MAX_CANCELLED_DIGITS = 400  # past the smallest float64, so that `float` of a sum is always correct

# SymPy's own records: (real part, imaginary part, accuracy of each in bits), and the options of one call.
type EvalfResult = tuple[tuple[int, int, int, int] | None, None, int | None, None]
type EvalfOptions = dict[str | tuple[str, Expr], Any]

_INITIAL_PRECISION = "derive_initial_precision"


def evaluate_node(node: Expr, prec: int) -> Expr | None:
    """`node` as a `Float` of `prec` bits, or None if it depends on something that has no value."""
    # `_eval_evalf` does not get the options of the call. A handler does, from the next pass of a sum on.
    if sympy_evalf.evalf_table:  # SymPy fills the table on first use, and only if it is empty
        sympy_evalf.evalf_table.setdefault(type(node), _evaluate_term)
    if get_unspecified_parts(node):
        return None
    value = sympy.Float(compute_value(node, prec_to_dps(prec) + 1), precision=prec)
    # SymPy takes the log of a rounded 1 for 0. One unit in the last bit less makes it raise the precision.
    return value - sympy.Rational(1, 2**prec) if (value - 1).is_zero else value


def get_unspecified_parts(node: Expr) -> list[str]:
    """The names of the symbols, random variables, priors and functions for which `node` needs a value."""
    return sorted(
        map(
            str,
            [*node.free_symbols, *find_free_sources(node), *find_instances(node, AnyPrior | AppliedUndef)],
        )
    )


def compute_value(node: Expr, digits: int) -> mpmath.mpf:
    """The value of `node`, which has no unspecified part, to `digits` significant digits."""
    if quantity := match_channel_quantity(node):
        return quantity.evaluate(node.arguments[0], digits)
    if isinstance(node, Expect) and (rewritten := rewrite_rademacher_expectation(node)) != node:
        return rewritten._to_mpmath(dps_to_prec(digits), allow_ints=False)
    return evaluate(unwrap_closed_forms(node), digits)


def _evaluate_term(node: Expr, prec: int, options: EvalfOptions) -> EvalfResult:
    """The handler of `node` in SymPy's `evalf_table`.

    A sum whose terms cancel repeats them at rising `prec` up to `options["maxprec"]`, and then returns noise.
    This handler extends that limit to MAX_CANCELLED_DIGITS. Past it, the sum is taken for 0, unless `node` is
    known to vary on a smaller scale.
    """
    node = node.subs({old: to_exact(new) for old, new in options.get("subs", {}).items()})
    value = node.evalf(prec_to_dps(prec) + 2) if node.is_number else node._eval_evalf(prec)
    if value is None or not value.is_Number:
        raise NotImplementedError
    limit = dps_to_prec(MAX_CANCELLED_DIGITS)
    if prec - options.setdefault((_INITIAL_PRECISION, node), prec) < limit:
        options["maxprec"] = max(options.get("maxprec", 0), 2 * limit)
    elif _has_unresolved_correction(node):
        raise PrecisionError(f"a sum with the term {node} cancels to over {MAX_CANCELLED_DIGITS} digits")
    else:
        options["maxprec"] = 0
    return (None, None, None, None) if value.is_zero else (value._to_mpmath(prec)._mpf_, None, prec, None)


def _has_unresolved_correction(node: Expr) -> bool:
    rewritten = rewrite_rademacher_expectation(node) if isinstance(node, Expect) else node
    return any(
        quantity.has_correction_below(call.arguments[0], MAX_CANCELLED_DIGITS)
        for call in rewritten.atoms(Call)
        if (quantity := match_channel_quantity(call))
    )
