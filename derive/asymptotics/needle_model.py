"""The needle in a haystack of section 1.4: one of 2^n basis vectors, observed with Gaussian noise."""

import math

import numpy as np
import sympy

from derive.asymptotics.solutions import SWEEP_DIGITS, Solution
from derive.asymptotics.thresholds import Threshold, Thresholds
from derive.flint_precision import synchronized
from derive.scalar_channel.balls import (
    Array,
    InsufficientPrecisionError,
    Real,
    refine_until_certain,
    round_to_mpf,
    to_ball,
)
from derive.scalar_channel.input_validation import (
    SweepInput,
    is_sweep,
    validate_digits,
    validate_nonnegative,
    validate_nonnegative_array,
)

_SWEEP_TIE_TOLERANCE = 1e-11
_MAX_GUARD_DIGITS = 1200


class NeedleInHaystack:
    """Y = sqrt(lambda n) X + Z (Theorem 1.4.1). The overlap q jumps from 0 to 1 at lambda = 2 log 2."""

    threshold = 2 * sympy.log(2)

    def __repr__(self) -> str:
        return "NeedleInHaystack()"

    @synchronized
    def solve(self, lam: SweepInput, *, digits: int | None = None) -> Solution:
        """Return the limits at an exact `lam` to `digits` digits (default 15), or at an array in float64."""
        if is_sweep(lam):
            return self._solve_sweep(validate_nonnegative_array(lam, "lambda", digits))
        return self._solve_precisely(validate_nonnegative(lam, "lambda"), validate_digits(digits))

    @synchronized
    def thresholds(self, *, digits: int | None = None) -> Thresholds:
        """Return the `information` and `jump` thresholds, which coincide."""
        target_digits = validate_digits(digits)
        value = refine_until_certain(
            lambda *_: round_to_mpf(to_ball(self.threshold), target_digits), target_digits, "the threshold"
        )
        return Thresholds(
            [Threshold("information", value), Threshold("jump", value)], "lambda", target_digits
        )

    def _solve_sweep(self, lam: Array) -> Solution:
        log_two_rounding_error = float(sympy.log(2).evalf(40) - sympy.Rational(math.log(2)))
        excess = lam / 2 - math.log(2) - log_two_rounding_error
        return Solution(
            **_compute_fields(lam, excess, (excess >= 0) * 1.0, math.log(2)),
            amp_mse=None,
            phase=np.where(excess >= 0, "easy", "impossible"),
            tie=np.abs(excess) < _SWEEP_TIE_TOLERANCE,
            parameters=frozendict({"lambda": lam}),
            digits=SWEEP_DIGITS,
        )

    def _solve_precisely(self, lam: sympy.Expr, digits: int) -> Solution:
        def compute_at_precision(working_digits: int, is_last_attempt: bool) -> Solution:
            excess = to_ball(sympy.expand((lam - self.threshold) / 2))
            if not (excess >= 0 or excess < 0):
                raise InsufficientPrecisionError
            q = to_ball(sympy.S.One if excess >= 0 else sympy.S.Zero)
            fields = _compute_fields(to_ball(lam), excess, q, to_ball(sympy.log(2)))
            return Solution(
                **{name: round_to_mpf(value, digits) for name, value in fields.items()},
                amp_mse=None,
                phase="easy" if excess >= 0 else "impossible",
                tie=bool(abs(excess) * 10 ** (digits - 1) < to_ball(lam) / 2),
                parameters=frozendict({"lambda": lam}),
                digits=digits,
            )

        return refine_until_certain(compute_at_precision, digits, "the solution", _MAX_GUARD_DIGITS)


def _compute_fields(lam: Real, excess: Real, q: Real, log_two: Real) -> dict[str, Real]:
    """Return the numerical fields of a `Solution`, for `excess` = lambda/2 - log 2 and an overlap `q` of 0 or
    1.
    """
    information = lam / 2 * (1 - q) + q * log_two
    return {"q": q, "free_energy": abs(excess) * q, "mutual_information": information, "mmse": 1 - q}
