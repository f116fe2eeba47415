"""Models of rank k whose symmetric branch is a direct sum of models with scalar overlaps."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Protocol

import mpmath

from derive.asymptotics.solutions import OVERLAP_FIELDS, FixedPoint, Solution
from derive.asymptotics.thresholds import Thresholds
from derive.scalar_channel.input_validation import MAX_DIGITS, SweepInput
from derive.scalar_channel.matrices import create_sector_matrix
from derive.scalar_channel.result_display import ResultValue
from derive.scalar_channel.row_input import RowInput

_GUARD_DIGITS = 5
_MAX_CANCELLATION = 10  # a solution has two digits beyond those requested
_ADDITIVE_FIELDS = tuple(
    name for name in Solution.displayed_fields if name not in (*OVERLAP_FIELDS, "phase", "tie")
)


class ScalarModel(Protocol):
    """A spiked model with scalar priors. The positional parameters depend on the model."""

    @property
    def solve(self) -> Callable[..., Solution]: ...

    @property
    def thresholds(self) -> Callable[..., Thresholds]: ...


type ModelFactory = Callable[..., ScalarModel]


def has_sectors(signals: Sequence[RowInput]) -> bool:
    """Whether `SectorModel` applies to `signals`."""
    return all(signal.is_isotropic for signal in signals) or all(signal.sectors for signal in signals)


class SectorModel:
    """Solves the branch on which every overlap is a I + b 1 1^T.

    Centred i.i.d. entries give k copies of one model. One-hot and Gaussian rows give k - 1 copies of one,
    and a model along (1, ..., 1), whose priors are Gaussian or constant and whose fixed point is unique.
    """

    def __init__(self, create_model: ModelFactory, signals: Sequence[RowInput]) -> None:
        self._dimension = signals[0].dimension
        if all(signal.is_isotropic for signal in signals):
            self._orthogonal = create_model(*(signal.entry.prior for signal in signals if signal.entry))
            self._along_mean = self._leading = self._orthogonal
            return
        sectors = [signal.sectors for signal in signals if signal.sectors]
        self._orthogonal = create_model(*(sector.orthogonal for sector in sectors))
        self._along_mean = create_model(*(sector.along_mean for sector in sectors))
        # The leading sector determines the phase. A one-hot row has nothing to estimate along its mean.
        self._leading = self._orthogonal if any(signal.is_one_hot for signal in signals) else self._along_mean

    def thresholds(self, parameters: Sequence[SweepInput | None], digits: int | None) -> Thresholds:
        """Return the thresholds in the parameter that is None, or in lambda if there are no `parameters`."""
        return self._leading.thresholds(*parameters, digits=digits)

    def solve(self, parameters: Sequence[SweepInput], digits: int | None) -> Solution:
        """Return the limits at `parameters`: lambda, and for two signals alpha and gamma."""
        orthogonal, along_mean = self._solve_sectors(parameters, digits)
        extra_digits = 0 if orthogonal.is_sweep else self._count_cancelled_digits(orthogonal, along_mean)
        points, mean_point = orthogonal.fixed_points, along_mean
        if extra_digits:
            precise, mean_point = self._solve_sectors(
                parameters, min(orthogonal.digits + extra_digits, MAX_DIGITS)
            )
            points = precise.fixed_points

        def combine_point(point: FixedPoint) -> FixedPoint:
            fields = self._combine_fields(point, point if along_mean is orthogonal else mean_point)
            return dataclasses.replace(point, **fields, digits=orthogonal.digits)

        with mpmath.workdps(orthogonal.digits + extra_digits + _GUARD_DIGITS):
            combined = dict(zip(orthogonal.fixed_points, map(combine_point, points), strict=True))
            assert orthogonal.amp is not None
            return dataclasses.replace(
                orthogonal,
                **self._combine_fields(orthogonal, along_mean),
                phase=(orthogonal if self._leading is self._orthogonal else along_mean).phase,
                fixed_points=tuple(combined.values()),
                maximisers=tuple(combined[point] for point in orthogonal.maximisers),
                amp=combined.get(orthogonal.amp) or combine_point(orthogonal.amp),
            )

    def _solve_sectors(
        self, parameters: Sequence[SweepInput], digits: int | None
    ) -> tuple[Solution, Solution]:
        orthogonal = self._orthogonal.solve(*parameters, digits=digits)
        if self._along_mean is self._orthogonal:
            return orthogonal, orthogonal
        return orthogonal, self._along_mean.solve(*parameters, digits=digits)

    def _count_cancelled_digits(self, orthogonal: Solution, along_mean: Solution) -> int:
        """Return the digits lost where a negative free energy of one sector offsets that of the other."""
        if along_mean is orthogonal or along_mean.free_energy == 0:
            return 0
        with mpmath.workdps(orthogonal.digits + _GUARD_DIGITS):
            least_ratio = min(
                abs(1 + (self._dimension - 1) * point.free_energy / along_mean.free_energy)
                for point in orthogonal.fixed_points
            )
        if least_ratio * _MAX_CANCELLATION > 1:
            return 0
        return _GUARD_DIGITS - math.floor(math.log10(max(least_ratio, 1e-300)))

    def _combine_fields(
        self, orthogonal: Solution | FixedPoint, along_mean: Solution | FixedPoint
    ) -> dict[str, ResultValue]:
        fields = {}
        for name in (*OVERLAP_FIELDS, *_ADDITIVE_FIELDS):
            if (value := getattr(orthogonal, name, None)) is None:
                continue
            if name in OVERLAP_FIELDS:
                fields[name] = create_sector_matrix(value, getattr(along_mean, name), self._dimension)
            else:
                fields[name] = (self._dimension - 1) * value + getattr(along_mean, name)
        return fields
