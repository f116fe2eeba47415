"""The two sides of a link, evaluated on one instance."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import mpmath
from sympy import Expr

from derive.numeric.instances import Instance
from derive.numeric.pass_scope import Method
from derive.numeric.passes import Program, Reading
from derive.verify import tuning

type Real = float | mpmath.mpf
type Sides = tuple[Expr, Expr]


@dataclass(frozen=True)
class NumericDifference:
    """Left minus right on one instance."""

    left: Reading
    right: Reading
    instance: Instance
    method: Method
    program: Program
    working_digits: int
    is_stable: bool = False  # significant at two consecutive orders

    @property
    def value(self) -> Real:
        return self.left.value - self.right.value

    @property
    def error(self) -> Real:
        return self.left.error + self.right.error

    @property
    def rounding_error(self) -> Real:
        return self.left.rounding + self.right.rounding

    @property
    def is_finite(self) -> bool:
        return self.left.is_finite and self.right.is_finite

    @property
    def is_float(self) -> bool:
        return self.method.arithmetic.is_float

    def exceeds_error(self, margin: float) -> bool:
        """Whether both sides converged, and differ by more than `margin` times the error."""
        is_converged = self.is_finite and self.left.is_converged and self.right.is_converged
        unseen = self.program.kinks.estimate_hidden_share(self.method.order) * max(
            self.left.scale, self.right.scale
        )
        return is_converged and bool(abs(self.value) > margin * self.error + unseen)

    @cached_property
    def is_significant(self) -> bool:
        return self.exceeds_error(tuning.SIGNIFICANCE_MARGIN)

    @property
    def has_certain_sign(self) -> bool:
        """Whether the sign stands even if a scan missed the true extremum in either side."""
        larger, smaller = (self.left, self.right) if self.value > 0 else (self.right, self.left)
        return not larger.may_be_lower and not smaller.may_be_higher

    @property
    def reference_scale(self) -> Real:
        """The magnitude that `digits` are relative to."""
        scale = max(self.left.scale, self.right.scale)
        has_cancelled = scale <= tuning.CANCELLATION_MARGIN * self.rounding_error
        # A difference quotient inflates the magnitudes: hence the cap at 1, and the exception for float64.
        if has_cancelled and not (self.program.derivative_order and self.is_float):
            return min(1, max(self.left.magnitude, self.right.magnitude))
        return scale

    @cached_property
    def digits(self) -> int:
        """The digits of agreement, relative to the integral of the absolute integrand, up to the error."""
        deviation = max(abs(self.value), self.error)
        if not self.is_finite or deviation > self.reference_scale:
            return 0
        if not deviation:
            return self.working_digits
        digits = int(-math.log10(max(float(deviation / self.reference_scale), 1e-300)))
        return max(0, min(digits, self.working_digits))

    @cached_property
    def slack(self) -> float:
        """The value over the summed magnitudes of the sides: from -1 to 1, and 0 unless significant."""
        if not self.is_significant:
            return 0.0
        return float(self.value / (abs(self.left.value) + abs(self.right.value)))

    def swap_sides(self) -> NumericDifference:
        return replace(self, left=self.right, right=self.left)
