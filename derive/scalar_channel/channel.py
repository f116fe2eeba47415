"""The public interface of the scalar channel Y = sqrt(snr) X + Z (section 1.3)."""

from dataclasses import dataclass
from functools import cached_property

import mpmath
import numpy as np
import sympy
lazy from numpy.typing import ArrayLike

from derive.errors import InputError
from derive.flint_precision import synchronized
from derive.priors import Prior, RowPrior
from derive.scalar_channel.balls import (
    Array,
)
from derive.scalar_channel.input_distribution import FLOAT64_DIGITS, ChannelFunctions, InputDistribution
from derive.scalar_channel.input_factory import create_input_distribution
from derive.scalar_channel.input_validation import (
    ExactInput,
    SweepInput,
    is_sweep,
    validate_digits,
    validate_nonnegative,
    validate_nonnegative_array,
)
from derive.scalar_channel.mixture_input import MixtureInput
from derive.scalar_channel.result_display import ResultDisplay, ResultValue
lazy from derive.formulas import scalar, symbols
lazy from derive.scalar_channel.enclosure import enclose_channel
lazy from derive.scalar_channel.matrices import validate_matrices
lazy from derive.scalar_channel.monotone_conjugate import compute_conjugate
lazy from derive.scalar_channel.row_channel import RowChannel
lazy from derive.scalar_channel.row_input import RowInput
lazy from derive.scalar_channel.row_quadrature import DEFAULT_LATTICE_DIGITS


@dataclass(frozen=True, repr=False, eq=False)
class ChannelValues(ResultDisplay):
    """The channel at one `snr` as mpmath numbers, or at an array as float64; accurate to `digits` digits.

    For a prior on rows, `overlap` is a matrix, and `mmse` and `psi_second` are sums over the columns.
    """

    snr: sympy.Expr | Array
    digits: int
    _functions: ChannelFunctions
    _channel: ScalarChannel

    displayed_fields = ChannelFunctions._fields

    @property
    def psi(self) -> ResultValue:
        """The free energy (1.3.3)."""
        return self._functions.psi

    @property
    def overlap(self) -> ResultValue:
        """E[X E[X|Y]] = 2 psi'."""
        return self._functions.overlap

    @property
    def mmse(self) -> ResultValue:
        """E Var(X|Y)."""
        return self._functions.mmse

    @property
    def mutual_information(self) -> ResultValue:
        """I(X; Y), in nats."""
        return self._functions.mutual_information

    @cached_property
    def psi_second(self) -> ResultValue:
        """psi'' = E[Var(X|Y)^2]/2. It adds 50% to the cost, so it may be computed on first access."""
        if self._functions.psi_second is not None:
            return self._functions.psi_second
        return self._channel._evaluate_precisely(self.snr, self.digits, with_psi_second=True).psi_second


class ScalarChannel:
    """The channel with X drawn from `prior`: formulas in the symbol `snr`, and their values. Thread-safe.

    >>> from derive.priors import rademacher
    >>> print(ScalarChannel(rademacher).at(1).mmse)
    0.449599509206673
    """

    def __init__(self, prior: Prior) -> None:
        if not isinstance(prior, Prior):
            raise InputError(f"a channel needs a prior, such as parse_prior('rademacher'), not {prior!r}")
        self.prior = prior

    def __repr__(self) -> str:
        return f"ScalarChannel({self.prior})"

    def __reduce__(self) -> tuple[type[ScalarChannel], tuple[Prior]]:
        return ScalarChannel, (self.prior,)

    @cached_property
    def _input(self) -> InputDistribution:
        return create_input_distribution(self.prior)

    @cached_property
    def _rows(self) -> RowChannel | None:
        return RowChannel(RowInput(self.prior)) if isinstance(self.prior, RowPrior) else None

    @property
    def _scalar_prior(self) -> Prior:
        if isinstance(self.prior, RowPrior):
            raise InputError(f"the channel of the prior on rows {self.prior} has values only: use `at`")
        return self.prior

    @property
    def snr(self) -> sympy.Symbol:
        """The symbol, lambda, in which `psi`, `mmse` and `mutual_information` are written."""
        return symbols.lam

    @property
    def psi(self) -> sympy.Expr:
        """The free energy (1.3.3), as an expression in `snr`."""
        return scalar.psi(self._scalar_prior, self.snr)

    @property
    def mmse(self) -> sympy.Expr:
        """E Var(X|Y), as an expression in `snr`."""
        return scalar.mmse(self._scalar_prior, self.snr)

    @property
    def mutual_information(self) -> sympy.Expr:
        """I(X; Y), as an expression in `snr`."""
        return scalar.mutual_information(self._scalar_prior, self.snr)

    @synchronized
    def at(self, snr: SweepInput, digits: int | None = None) -> ChannelValues:
        """Evaluate the channel at an exact `snr` to `digits` digits (default 15), or at an array in
        float64. For a prior on rows, a number stands for that multiple of the identity.
        """
        rows = self._rows
        if is_sweep(snr):
            snr_array = validate_nonnegative_array(snr, "snr", digits)
            if rows:
                return ChannelValues(snr_array, rows.sweep_digits, rows.evaluate_sweep(snr_array), self)
            return ChannelValues(snr_array, FLOAT64_DIGITS, self.evaluate_float64(snr_array), self)
        exact_snr = validate_nonnegative(snr, "snr")
        if rows:
            digits = validate_digits(digits, rows.default_digits)
            return ChannelValues(exact_snr, digits, rows.evaluate_precisely(exact_snr, digits), self)
        digits = validate_digits(digits)
        functions = self._evaluate_precisely(exact_snr, digits, with_psi_second=False)
        return ChannelValues(exact_snr, digits, functions, self)

    @synchronized
    def at_matrix(self, snr: SweepInput, digits: int | None = None) -> ChannelValues:
        """Evaluate Y = snr^(1/2) X + Z at a k by k `snr`, to `digits` digits (default 10)."""
        if self._rows is None:
            raise InputError(f"a matrix snr needs a prior on rows, not {self.prior}")
        matrix = validate_matrices(snr, "snr", self._rows.rows.dimension)
        if matrix.ndim != 2:
            raise InputError(f"snr must be one matrix, not an array of shape {matrix.shape}")
        digits = validate_digits(digits, DEFAULT_LATTICE_DIGITS)
        return ChannelValues(matrix, digits, self._rows.evaluate_at_matrix(matrix, digits), self)

    @synchronized
    def evaluate_float64(self, snr: ArrayLike) -> ChannelFunctions:
        """Evaluate the channel like a NumPy ufunc: `snr` has any shape, and entries outside [0, inf] give
        NaN.
        """
        snr_array = np.asarray(snr, dtype=float)
        flat_snr = snr_array.ravel()
        is_finite = (flat_snr >= 0) & (flat_snr < np.inf)
        table = np.full((len(ChannelFunctions._fields), flat_snr.size), np.nan)
        table[:, is_finite] = self._input.evaluate_floats(flat_snr[is_finite])
        if (is_infinite := flat_snr == np.inf).any():
            table[:, is_infinite] = np.array(self._input.evaluate_at_infinite_snr())[:, None]
        return ChannelFunctions(*(row.reshape(snr_array.shape) for row in table))

    @synchronized
    def _evaluate_precisely(self, snr: sympy.Expr, digits: int, with_psi_second: bool) -> ChannelFunctions:
        return self._input.evaluate_precisely(snr, digits, with_psi_second)

    @synchronized
    def enclosure(self, snr: ExactInput, digits: int | None = None) -> ChannelFunctions:
        """Return Arb balls that are proved to contain the five values, for a prior of atoms and Gaussians."""
        if not isinstance(self._input, MixtureInput):
            raise InputError(f"an enclosure needs a prior of atoms and Gaussians, not {self.prior}")
        return enclose_channel(self._input, validate_nonnegative(snr, "snr"), validate_digits(digits))

    @synchronized
    def conjugate(self, slope: SweepInput, digits: int | None = None) -> mpmath.mpf | Array:
        """Return the monotone conjugate (B.1) of psi: the supremum of slope snr - psi(snr) over snr >= 0."""
        return compute_conjugate(self._input, slope, digits)
