"""Plots of minus the potential of a model."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.typing import ColorType
lazy from scipy.interpolate import make_interp_spline

from derive.asymptotics import SpikedCovariance, SpikedModel, SpikedWigner, SpikedWishart
from derive.errors import InputError
from derive.figures.error_curves import collect_parameters
from derive.figures.style import BLUE, GREY, PlotTable
from derive.scalar_channel import ScalarChannel
from derive.scalar_channel.balls import Array
from derive.scalar_channel.input_validation import ExactInput, validate_nonnegative
lazy from derive.asymptotics.row_model import RowModel

_POINT_COUNT = 301
_MATRIX_POINT_COUNT = 101
_MIN_TRACE_GAP = 1e-7  # relative, between two corners of a path of matrices


def draw_potential(
    ax: Axes,
    model: SpikedModel,
    lam: ExactInput,
    alpha: ExactInput | None = None,
    gamma: ExactInput | None = None,
    *,
    up_to: ExactInput | None = None,
    color: ColorType = BLUE,
) -> PlotTable:
    """Draw minus the potential, with a filled dot at its least value and open ones at other fixed points.

    The overlap runs from 0 to `up_to`, by default a little past the last fixed point.
    The Wishart potential has saddles, so it is drawn against q_u with q_v at its best response.
    A matrix overlap is drawn by its trace, along straight segments through the fixed points.
    """
    parameters = collect_parameters(model, lam, alpha, gamma)
    if missing := [name for name, value in parameters.items() if value is None]:
        raise InputError(f"the potential needs a value of {missing[0]}")
    float_parameters = {name: float(validate_nonnegative(value, name)) for name, value in parameters.items()}
    solution = model.solve(*parameters.values(), digits=8)
    name = "q" if isinstance(model, SpikedWigner) else "q_u" if isinstance(model, SpikedWishart) else "q_v"
    points = [np.array(getattr(point, name), float) for point in solution.fixed_points]
    end = None if up_to is None else float(validate_nonnegative(up_to, "up_to"))
    if model.rows:
        arguments = _build_matrix_path(model, model.rows, points, end)
        overlaps = np.trace(arguments, axis1=1, axis2=2)
    else:
        if end is None:
            end = _choose_max_overlap(model, float_parameters["lambda"], float(points[-1]))
        arguments = overlaps = np.linspace(0, end, _POINT_COUNT)
    potential = _evaluate_potential(model, arguments, *float_parameters.values())

    ax.axhline(0, color=GREY, linewidth=0.5, zorder=1)
    ax.plot(
        overlaps,
        -potential,
        color=color,
        linewidth=1.8,
        label=rf"$\lambda$ = {float_parameters['lambda']:.4g}",
    )
    for point, overlap in zip(solution.fixed_points, points, strict=True):
        fill = color if point in solution.maximisers else "white"
        position = float(np.trace(np.atleast_2d(overlap))), -float(point.free_energy)
        ax.plot(*position, "o", color=color, markerfacecolor=fill, markersize=5, clip_on=False, zorder=4)
    symbol = "q_u" if name == "q_u" else "q"
    ax.set(
        xlabel=rf"$\mathrm{{tr}}\,{symbol}$" if model.rows else f"${symbol}$",
        ylabel=rf"$-\mathcal{{F}}({symbol})$",
    )
    ax.margins(x=0)
    rows = zip(overlaps, potential, strict=True)
    return [
        {**float_parameters, f"trace_{symbol}" if model.rows else symbol: overlap, "potential": value}
        for overlap, value in rows
    ]


def _build_matrix_path(
    model: SpikedModel, rows: RowModel, fixed_points: list[Array], end: float | None
) -> Array:
    """Return overlaps from the prior's mean, through `fixed_points`, towards the second moment.

    The trace of the last one is `end`, by default 40% further from the start than the last fixed point.
    """
    signal = rows.signals[-1 if isinstance(model, SpikedCovariance) else 0]
    nodes = [np.outer(signal.mean, signal.mean)]
    for overlap in [*fixed_points, signal.second_moment]:
        if np.trace(overlap) > np.trace(nodes[-1]) * (1 + _MIN_TRACE_GAP):
            nodes.append(overlap)
    if len(nodes) == 1:
        raise InputError(f"the potential of {model} has one point, since its prior is deterministic")
    traces, last_trace = np.trace(nodes, axis1=1, axis2=2), float(np.trace(fixed_points[-1]))
    if end is None:
        span = last_trace - traces[0] if last_trace > traces[0] * (1 + _MIN_TRACE_GAP) else traces[-1]
        end = min(traces[0] + 1.4 * span, traces[-1])
        if isinstance(model, SpikedCovariance):  # its potential has a pole at the second moment
            end = min(end, (last_trace + traces[-1]) / 2)
    if not traces[0] < end <= traces[-1] * (1 + _MIN_TRACE_GAP):
        raise InputError(
            f"up_to must be a trace above {traces[0]:.6g} and at most {traces[-1]:.6g}, not {end}"
        )
    return make_interp_spline(traces, nodes, 1)(
        np.linspace(traces[0], min(end, traces[-1]), _MATRIX_POINT_COUNT)
    )


def _choose_max_overlap(model: SpikedModel, lam: float, last_fixed_point: float) -> float:
    prior = model.prior_u if isinstance(model, SpikedWishart) else model.prior
    second_moment = float(prior.moment(2) or 1)
    if isinstance(model, SpikedCovariance):  # its potential has a pole at 1
        return min(1.4 * last_fixed_point, (1 + last_fixed_point) / 2) or 1 / (
            1 + 1 / (lam * second_moment or 1)
        )
    return 1.4 * last_fixed_point or second_moment


def _evaluate_potential(
    model: SpikedModel, q: Array, lam: float, alpha: float = 1, gamma: float = 0
) -> Array:
    if isinstance(model, SpikedWigner):
        return model.potential(lam, q)
    if isinstance(model, SpikedCovariance):
        return model.potential(lam, alpha, q)
    if model.rows:
        best_responses = np.array([model.rows.signals[1].evaluate_floats(lam * x).overlap for x in q])
        return model.potential(lam, alpha, q, best_responses, gamma)
    return model.potential(lam, alpha, q, ScalarChannel(model.prior_v).at(lam * q).overlap, gamma)
