"""The results of solving a model."""

from collections.abc import Mapping
from dataclasses import dataclass

import sympy

from derive.scalar_channel.balls import Array
from derive.scalar_channel.result_display import ResultDisplay, ResultValue, format_html_table

SWEEP_DIGITS = 10  # relative accuracy of a float64 sweep
OVERLAP_FIELDS = ("q", "q_u", "q_v")  # k by k matrices for priors on rows, on the last two axes in a sweep


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class FixedPoint(ResultDisplay):
    """A fixed point of state evolution, with the overlap `q` for one signal, or `q_u` and `q_v` for two.

    In a sweep it is one branch of fixed points, with NaN where the branch does not exist.
    """

    q: ResultValue = None
    q_u: ResultValue = None
    q_v: ResultValue = None
    free_energy: ResultValue
    stability: str | Array  # "stable", "unstable" or "marginal"
    digits: int

    displayed_fields = ("q", "q_u", "q_v", "free_energy", "stability")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Solution(ResultDisplay):
    """The limits of a model to `digits` digits, as mpmath numbers, or as float64 arrays for a sweep.

    A field that the model does not define is None. The errors ending in _u and _v are on U U^T and V V^T.
    """

    q: ResultValue = None
    q_u: ResultValue = None
    q_v: ResultValue = None
    free_energy: ResultValue
    mutual_information: ResultValue
    mmse: ResultValue
    amp_mse: ResultValue
    pca_mse: ResultValue = None
    mmse_u: ResultValue = None
    amp_mse_u: ResultValue = None
    pca_mse_u: ResultValue = None
    mmse_v: ResultValue = None
    amp_mse_v: ResultValue = None
    pca_mse_v: ResultValue = None
    phase: str | Array  # "impossible", "hard" or "easy"
    tie: bool | Array  # whether two fixed points have the maximal free energy, to `digits` digits
    fixed_points: tuple[FixedPoint, ...] = ()  # by increasing overlap
    maximisers: tuple[FixedPoint, ...] = ()  # two at a tie; empty in a sweep
    amp: FixedPoint | None = None  # the limit of state evolution
    parameters: Mapping[str, sympy.Expr | Array]
    digits: int

    displayed_fields = (
        *("q", "q_u", "q_v", "free_energy", "mutual_information", "mmse", "amp_mse", "pca_mse"),
        *("mmse_u", "amp_mse_u", "pca_mse_u", "mmse_v", "amp_mse_v", "pca_mse_v", "phase", "tie"),
    )

    @property
    def is_sweep(self) -> bool:
        """Whether the fields are arrays."""
        return not isinstance(self.phase, str)

    def _repr_html_(self) -> str:
        summary = super()._repr_html_()
        if self.is_sweep or not self.fixed_points:
            return summary
        point_cells = [point._format_cells() for point in self.fixed_points]
        rows = [[str(number), *(text for _, text in cells)] for number, cells in enumerate(point_cells, 1)]
        return summary + format_html_table(["fixed point", *(name for name, _ in point_cells[0])], rows)
