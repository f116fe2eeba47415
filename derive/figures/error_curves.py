"""The errors of the Bayes-optimal estimator, AMP and PCA as functions of one parameter."""

from collections.abc import Iterable
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from derive.asymptotics import SpikedCovariance, SpikedModel, SpikedWigner, SpikedWishart, Threshold
from derive.errors import InputError
from derive.figures.style import GREY, PHASE_COLORS, SKY, SYMBOLS, VERMILION, PlotTable
from derive.scalar_channel.balls import Array
from derive.scalar_channel.input_validation import SweepInput, is_sweep, validate_nonnegative_array
lazy from derive.asymptotics.row_pca import predict_row_pca
lazy from derive.simulation import sampler, simulate
lazy from derive.simulation.samples import create_generator

type PlotParameters = dict[str, SweepInput | None]


class _CurveStyle(NamedTuple):
    label: str
    jump_kind: str | None  # the kind of threshold at which the curve is discontinuous
    line: dict[str, Any]  # keyword arguments of `Axes.plot`


_CURVE_STYLES = frozendict(
    mmse=_CurveStyle("MMSE", "jump", {"color": SKY, "linewidth": 3.4, "solid_capstyle": "butt"}),
    amp_mse=_CurveStyle("AMP", "algorithmic", {"color": VERMILION, "linewidth": 1.6, "dashes": (3, 2)}),
    pca_mse=_CurveStyle("PCA", None, {"color": "black", "linewidth": 1.0, "dashes": (7, 2, 1.5, 2)}),
)
_SIMULATED_ITERATIONS = 100
# The subscript and the dash pattern of each kind. Coinciding thresholds take those of the first kind listed.
_THRESHOLD_STYLES = {
    "information": ("IT", (None, None)),
    "algorithmic": ("Alg", (7, 3)),
    "instability": ("inst", (2, 2)),
    "jump": ("jump", (7, 2, 2, 2)),
}
_POINT_COUNT = 301
_LATTICE_POINT_COUNT = 41  # for a general prior on rows, where each point takes integrals in k dimensions
_LATTICE_JUMP_OFFSET = 1e-4
_JUMP_OFFSET = 1e-6  # the relative distance between a threshold and the nearest points drawn


def draw_errors(
    ax: Axes,
    model: SpikedModel,
    lam: SweepInput | None = None,
    alpha: SweepInput | None = None,
    gamma: SweepInput | None = None,
    *,
    legend: bool = True,
) -> PlotTable:
    """Draw the errors against the parameter that is an array, or else against the one of `lam` and `alpha`
    that is None.
    """
    name, parameters = _find_varied_parameter(model, lam, alpha, gamma)
    fixed = {key.replace("lambda", "lam"): value for key, value in parameters.items() if key != name}
    uses_lattice = bool(model.rows and not model.rows.has_sectors)
    precise_thresholds = model.thresholds(**fixed, digits=8 if uses_lattice else 12)
    thresholds = [Threshold(kind, float(value)) for kind, value in precise_thresholds]
    requested = (
        _choose_default_range(model, name, thresholds) if parameters[name] is None else parameters[name]
    )
    grid = np.unique(validate_nonnegative_array(requested, name))
    if len(grid) < 2:
        raise InputError(f"the range of {name} needs two different ends")
    thresholds = [threshold for threshold in thresholds if grid[0] < threshold.value < grid[-1]]
    grid = _refine_grid(grid, thresholds, _LATTICE_JUMP_OFFSET if uses_lattice else _JUMP_OFFSET)
    solution = model.solve(*(parameters | {name: grid}).values())
    curves = {key: values for key in _CURVE_STYLES if (values := getattr(solution, key)) is not None}

    for key, values in curves.items():
        label, jump_kind, line = _CURVE_STYLES[key]
        breaks = np.searchsorted(grid, [value for kind, value in thresholds if kind == jump_kind]).astype(int)
        ax.plot(np.insert(grid, breaks, np.nan), np.insert(values, breaks, np.nan), label=label, **line)
        for k in breaks:
            ends = grid[k - 1 : k + 1], values[k - 1 : k + 1]
            ax.plot(*ends, ":o", color=line["color"], lw=1.8, ms=4, mfc="white", mew=1.2, zorder=3)
    _mark_thresholds(ax, name, thresholds)
    _mark_phases(ax, grid, solution.phase)
    top = max(values.max() for values in curves.values()) or 1.0
    ax.set(xlim=grid[[0, -1]], ylim=(-0.03 * top, 1.05 * top))
    ax.set(xlabel=f"${SYMBOLS[name]}$", ylabel="mean squared error")
    if legend:
        _add_legend(ax)
    columns = {name: grid, **curves, "phase": solution.phase}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def draw_simulated(
    ax: Axes,
    model: SpikedModel,
    lam: SweepInput,
    alpha: SweepInput | None = None,
    gamma: SweepInput | None = None,
    *,
    n: int,
    runs: int = 4,
    seed: int = 0,
) -> PlotTable:
    """Add the errors of AMP and PCA on samples of size `n`, over the parameter that is an array."""
    name, parameters = _find_varied_parameter(model, lam, alpha, gamma)
    error, rng = "mse_u" if isinstance(model, SpikedCovariance) else "mse", create_generator(seed)
    values = validate_nonnegative_array(parameters[name], name)
    table: PlotTable = [{name: value} for value in values]
    draws = (sampler(model, n, *(parameters | {name: value}).values()) for value in values)
    results = [simulate(draw, iterations=_SIMULATED_ITERATIONS, runs=runs, seed=rng) for draw in draws]
    series = {
        "amp_mse": [simulation.amp[-1][error] for simulation in results],
        "pca_mse": [simulation.pca[error] for simulation in results if simulation.pca],
    }
    for (key, cells), marker in zip(series.items(), "os", strict=True):
        if not cells:  # a tensor has no PCA
            continue
        label, _, line = _CURVE_STYLES[key]
        means, bars = np.array([(cell.measured, cell.error or 0) for cell in cells]).T
        style = {"color": line["color"], "markersize": 3.5, "elinewidth": 0.8, "zorder": 4}
        ax.errorbar(values, means, bars, fmt=marker, label=f"{label}, $n = {n}$", **style)
        ax.set_ylim(top=max(ax.get_ylim()[1], 1.03 * (means + bars).max()))
        for row, cell in zip(table, cells, strict=True):
            row[f"simulated_{key}"] = cell.measured
            row[f"simulated_{key}_error"] = "" if cell.error is None else cell.error
    _add_legend(ax)
    return table


def collect_parameters(
    model: SpikedModel, lam: SweepInput | None, alpha: SweepInput | None, gamma: SweepInput | None
) -> PlotParameters:
    """Return the arguments of `model.solve` by name, in order."""
    if not isinstance(model, SpikedModel):
        raise InputError("only the wigner, wishart and covariance models can be plotted")
    parameters = {"lambda": lam} | ({} if isinstance(model, SpikedWigner) else {"alpha": alpha})
    if gamma is not None and isinstance(model, SpikedWishart):
        parameters["gamma"] = gamma
    for name, value in ("alpha", alpha), ("gamma", gamma):
        if value is not None and name not in parameters:
            raise InputError(f"{model} has no {name}")
    return parameters


def _find_varied_parameter(
    model: SpikedModel, lam: SweepInput | None, alpha: SweepInput | None, gamma: SweepInput | None
) -> tuple[str, PlotParameters]:
    """Return the name of the parameter on the horizontal axis, and the arguments of `model.solve`."""
    parameters = collect_parameters(model, lam, alpha, gamma)
    free = [name for name, value in parameters.items() if value is None or is_sweep(value)]
    if len(free) != 1:
        rest = ", and the rest as numbers" * (len(parameters) > 1)
        raise InputError(f"give {' or '.join(parameters)} as a range such as 0:2:200{rest}")
    return free[0], parameters


def _choose_default_range(model: SpikedModel, name: str, thresholds: list[Threshold]) -> Array:
    """Return a grid up to twice the last threshold or, if every threshold is 0, up to a normalized
    snr of 4.
    """
    point_count = _POINT_COUNT
    if model.rows:
        power = predict_row_pca(model.rows.signals, 0).strengths[0] ** 2
        point_count = _POINT_COUNT if model.rows.has_sectors else _LATTICE_POINT_COUNT
    elif isinstance(model, SpikedWishart):
        power = model.prior_u.moment(2) * model.prior_v.moment(2)  # type: ignore[operator]
    else:
        power = model.prior.moment(2) ** getattr(model, "order", 1)  # type: ignore[operator]
    default_end = 4 / float(power) if name == "lambda" and power else 4.0
    return np.linspace(0, 2 * max(value for _, value in thresholds) or default_end, point_count)


def _refine_grid(grid: Array, thresholds: list[Threshold], offset: float) -> Array:
    """Add points on both sides of each threshold, remove those on it, and refine before a vertical
    tangent.
    """
    extra = []
    for kind, value in thresholds:
        grid = grid[(np.abs(grid - value) > 2 * offset * value) | np.isin(grid, grid[[0, -1]])]
        extra += [value * (1 - offset), value * (1 + offset)]
        if kind == "algorithmic":
            extra += list(value - (grid[-1] - grid[0]) * np.geomspace(1e-4, 1e-2, 6))
    return np.union1d(grid, [x for x in extra if grid[0] < x < grid[-1]])


def _mark_thresholds(ax: Axes, name: str, thresholds: Iterable[Threshold]) -> None:
    marked = (threshold for threshold in thresholds if threshold.kind in _THRESHOLD_STYLES)
    for value, coinciding in groupby(marked, key=lambda threshold: threshold.value):
        subscript, dashes = _THRESHOLD_STYLES[
            min((kind for kind, _ in coinciding), key=list(_THRESHOLD_STYLES).index)
        ]
        label = rf"${SYMBOLS[name]}_\mathrm{{{subscript}}}$ = {value:.4g}"
        ax.axvline(value, color=GREY, linewidth=0.5, dashes=dashes, label=label, zorder=1)


def _mark_phases(ax: Axes, grid: Array, phases: Array) -> None:
    """Shade the hard phase, and label above the axes each phase that is wider than its label."""
    changes = [0, *(np.flatnonzero(phases[1:] != phases[:-1]) + 1)]
    edges = pairwise([*grid[changes], grid[-1]])
    for phase, (left, right) in zip(phases[changes], edges, strict=True):
        if phase == "hard":
            ax.axvspan(left, right, color=PHASE_COLORS["hard"], alpha=0.6, linewidth=0, zorder=0)
        inches = (right - left) / (grid[-1] - grid[0]) * ax.bbox.width / ax.figure.dpi
        if inches > 0.05 * len(phase):
            position: dict[str, Any] = {
                "xycoords": ax.get_xaxis_transform(),
                "textcoords": "offset points",
                "ha": "center",
            }
            ax.annotate(phase, ((left + right) / 2, 1), (0, 4), color=GREY, style="italic", **position)


def _add_legend(ax: Axes) -> None:
    ax.legend(loc="best", frameon=True, edgecolor="none", framealpha=0.85, handlelength=2.4, labelspacing=0.3)
