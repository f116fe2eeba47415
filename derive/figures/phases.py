"""Plots of phase diagrams."""

import math
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from derive.asymptotics import Threshold
from derive.errors import InputError
from derive.figures.style import BLUE, GREEN, GREY, PHASE_COLORS, SYMBOLS, VERMILION, PlotTable
from derive.scalar_channel.balls import Array

_LINE_STYLES: dict[str, dict[str, Any]] = {
    "information": {"color": BLUE, "linewidth": 2.2},
    "algorithmic": {"color": VERMILION, "linewidth": 1.7, "dashes": (3.5, 2)},
    "jump": {"color": BLUE, "linewidth": 1.0},
    "instability": {"color": GREEN, "linewidth": 1.0, "dashes": (6, 1.5, 1, 1.5)},
    "dynamic": {"color": GREY, "linewidth": 1.0, "dashes": (1, 1.5)},
}


def draw_phases(
    ax: Axes, values: ArrayLike, thresholds: Sequence[Iterable[Threshold]], parameter: str, name: str = "p"
) -> PlotTable:
    """Draw the phases over `values` of `name`, given for each value its thresholds in `parameter`.

    A `PhaseDiagram` has these three fields.
    """
    x, order = np.unique(np.asarray(values, float), return_index=True)
    if len(x) < 2:
        raise InputError(f"the range of {name} needs two different ends")
    results = [[Threshold(kind, float(value)) for kind, value in thresholds[k]] for k in order.tolist()]
    lines = {
        kind: _transpose_padded([[v for k, v in row_thresholds if k == kind] for row_thresholds in results])
        for kind in _LINE_STYLES
    }
    y_max = 1.4 * max(value for row_thresholds in results for _, value in row_thresholds) or 1.0

    information = lines["information"][0]
    spans = [_find_hard_intervals(row_thresholds, y_max) for row_thresholds in results]
    starts, ends = (
        _transpose_padded([[span[side] for span in row_thresholds] for row_thresholds in spans])
        for side in (0, 1)
    )
    ax.fill_between(x, information, y_max, color=PHASE_COLORS["easy"], linewidth=0)
    ax.fill_between(x, 0, information, color=PHASE_COLORS["impossible"], linewidth=0)
    for start, end in zip(starts, ends, strict=True):
        ax.fill_between(x, start, end, color=PHASE_COLORS["hard"], linewidth=0)
    _draw_lines(ax, x, lines)

    easy_lower_edge = np.fmax.reduce([information, *ends])
    regions = [("impossible", 0 * x, information), ("easy", easy_lower_edge, y_max + 0 * x)]
    for phase, lower, upper in regions + [("hard", *span) for span in zip(starts, ends, strict=True)]:
        _label_region(ax, phase, x, lower, upper, y_max)
    ax.set(xlim=x[[0, -1]], ylim=(0, y_max), ylabel=f"${SYMBOLS[parameter]}$")
    ax.set_xlabel(f"${SYMBOLS.get(name, name)}$" if name in SYMBOLS or len(name) == 1 else name)
    ax.legend(loc="best", frameon=False, handlelength=2.4, labelspacing=0.3)
    rows = zip(x, results, strict=True)
    return [
        {name: at, "threshold": kind, parameter: value}
        for at, row_thresholds in rows
        for kind, value in row_thresholds
    ]


def _transpose_padded(rows: list[list[float]]) -> list[Array]:
    """Return the columns of `rows`, which differ in length, padded with NaN."""
    return [np.array(column) for column in zip_longest(*rows, fillvalue=math.nan)]


def _find_hard_intervals(thresholds: list[Threshold], y_max: float) -> list[tuple[float, float]]:
    """Return the intervals from each jump to its algorithmic threshold, or to `y_max` if there is none."""
    jumps, algorithmic = ([value for k, value in thresholds if k == kind] for kind in ("jump", "algorithmic"))
    if len(jumps) == len(algorithmic):
        return list(zip(jumps, algorithmic, strict=True))
    start, end = min(jumps, default=0.0), max(algorithmic, default=0.0)
    return [(start, end if end > max(jumps, default=0.0) else y_max)]


def _draw_lines(ax: Axes, x: Array, lines: dict[str, list[Array]]) -> None:
    """Draw each threshold's line, unless the lines already drawn cover it entirely."""
    drawn: list[Array] = []
    for kind, columns in lines.items():
        label = kind
        for column in columns:
            hidden = np.isnan(column) | (column == 0)
            for other in drawn:
                hidden |= np.isclose(column, other, rtol=1e-7, atol=0)
            if not hidden.all():
                ax.plot(x, column, label=label, **_LINE_STYLES[kind])
                drawn.append(column)
                label = f"_{kind}"  # one entry in the legend for each kind


def _label_region(ax: Axes, phase: str, x: Array, lower: Array, upper: Array, y_max: float) -> None:
    """Write `phase` near the centroid of the region between `lower` and `upper`, if the text fits."""
    height = np.nan_to_num(upper - lower).clip(0)
    if mass := np.trapezoid(height, x):
        centre = np.trapezoid(height * x, x) / mass
        ends = centre + (x[-1] - x[0]) * 0.01 * len(phase) * np.array([-1, 0, 1])
        low, high = np.interp(ends, x, lower).max(), np.interp(ends, x, upper).min()
        if high - low > 0.05 * y_max:
            ax.text(centre, (low + high) / 2, phase, ha="center", va="center", style="italic", size="large")
