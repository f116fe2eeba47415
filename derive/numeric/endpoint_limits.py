"""One-sided limits at a finite end of a parameter's range, where substitution would give 0/0 or 0 * inf."""

from functools import lru_cache
from typing import NamedTuple

import gmpy2
import numpy as np
import sympy
from sympy import Basic, Expr, Symbol

from derive.errors import InputError
from derive.expressions import Bracket, Call, LogZ
from derive.numeric.amplitudes import inline_call
from derive.numeric.binders import LinearAxis, ParameterBinder, count_derivatives
from derive.numeric.dynamic_range import measure_cancellation
from derive.numeric.floating_point import FloatArithmetic, to_mpfr
from derive.numeric.kinks import DISCONTINUOUS_KINKS
from derive.numeric.pass_scope import Scope
from derive.numeric.terms import Sum, Variable
from derive.numeric.tracked_array import Array, TrackedArray

_RELATIVE_COST = 50  # of two evaluations in multiple precision, against one in float64
_OFFSET_GAP_BITS = 16  # between the two distances from the endpoint
_MAX_PRECISION_DOUBLINGS = 3
_CONDITION_NUMBER = 16  # the assumed sensitivity of a limit to the rounding of its inputs
_SINGULAR_AT_ZERO = (sympy.log, sympy.cot, sympy.coth, sympy.csch, sympy.gamma, sympy.loggamma)


class Approach(NamedTuple):
    """`variable` tends to the endpoint from above if `side` is 1, and from below if it is -1."""

    variable: Variable
    side: int


class EndpointLimit(ParameterBinder[Approach]):
    """The limit of the first child at the second. It is NaN unless two nearby points give the same value."""

    axis_lengths = (LinearAxis(_RELATIVE_COST),)

    def evaluate(self, scope: Scope) -> TrackedArray:
        arithmetic, bits = scope.arithmetic, scope.arithmetic.bits
        # At these distances, a term in the square root of the distance is below the rounding error.
        near, far = (self._evaluate_nearby(scope, 2 * bits + gap) for gap in (_OFFSET_GAP_BITS, 0))
        with gmpy2.context(precision=bits):
            change = abs(near - far)
            has_converged = change <= np.maximum(abs(near), 1) * gmpy2.exp2(-bits // 4)
            value = to_mpfr(np.where(has_converged, near, gmpy2.nan()))
            error = np.asarray(change * gmpy2.exp2(bits) + _CONDITION_NUMBER * abs(value)).astype(float)
            error = np.where(abs(near) <= change, np.maximum(error, 1), error)  # the limit may be 0
        return arithmetic.track(np.asarray(value).astype(float) if arithmetic.is_float else value, error)

    def _evaluate_nearby(self, scope: Scope, offset_bits: int) -> Array:
        """Evaluate the body at the distance 2**-`offset_bits`, with enough bits for the cancellation."""
        (body, endpoint), result_bits = self.children, scope.arithmetic.bits
        bits = (offset_bits + result_bits) * (count_derivatives(body.loop_nests) + 2)
        inputs = {variable: scope.evaluate(variable) for variable in self.free}
        for _ in range(_MAX_PRECISION_DOUBLINGS + 1):
            arithmetic = FloatArithmetic(bits)
            root = Scope(scope.method._replace(arithmetic=arithmetic, step_bits=result_bits), {})
            root.used_axes, root.node_axes = set(scope.used_axes), scope.node_axes
            root.diagnostics = scope.diagnostics
            with arithmetic.activate():
                for variable, array in inputs.items():
                    root.bind(variable, arithmetic.track(to_mpfr(array.value)))
                offset = self.data.side * gmpy2.exp2(-offset_bits)
                root.bind(self.data.variable, arithmetic.track(root.evaluate(endpoint).value + offset))
                value = root.evaluate(body).value
                sums = [
                    term for term in root.values if isinstance(term, Sum) and self.data.variable in term.free
                ]
                ratio = max((measure_cancellation(term, root)[0] for term in sums), default=1)
            root.release()
            if ratio < gmpy2.exp2(bits - 2 * result_bits):
                break
            bits *= 2
        return value


@lru_cache(maxsize=1 << 10)
def is_singular_at(expr: Basic, symbol: Symbol, endpoint: Expr, is_differentiated: bool) -> bool:
    """Whether substituting `endpoint` for `symbol` in `expr` may differ from taking the limit."""
    if symbol not in expr.free_symbols:
        return False

    def may_vanish(part: Basic) -> bool:
        try:
            return symbol in part.free_symbols and part.xreplace({symbol: endpoint}).is_zero is not False
        except InputError:  # the endpoint is not a valid parameter of a prior
            return True

    parts = list(expr.args)
    if isinstance(expr, Call):
        if is_differentiated and any(expr.orders):
            return True
        parts = [inline_call(expr)]
    elif isinstance(expr, Bracket | LogZ):
        parts[-1] = expr.model.hamiltonian
    elif isinstance(expr, DISCONTINUOUS_KINKS):
        return True
    elif isinstance(expr, _SINGULAR_AT_ZERO) or (expr.is_Pow and not (expr.exp.is_Rational and expr.exp > 0)):
        if may_vanish(parts[0]):
            return True
    elif expr.is_Pow and not expr.exp.is_Integer:
        # A one-sided stencil includes the endpoint, where a root amplifies the rounding error of its base.
        if is_differentiated and endpoint != 0 and may_vanish(expr.base):
            return True
    elif expr.is_Mul:
        # A derivative may be infinite at the endpoint, so a vanishing factor does not make the product 0.
        derivatives = [part for part in parts if any(any(call.orders) for call in part.atoms(Call))]
        if derivatives and any(may_vanish(part) for part in parts if part is not derivatives[0]):
            return True
    return any(is_singular_at(part, symbol, endpoint, is_differentiated) for part in parts)
