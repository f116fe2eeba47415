"""The four figures of the paper, recomputed."""

from collections.abc import Callable

import numpy as np
from matplotlib.figure import Figure

from derive.asymptotics import SpikedCovariance, SpikedWigner, phase_diagram, tricritical_point
from derive.figures.error_curves import draw_errors
from derive.figures.phases import draw_phases
from derive.figures.potentials import draw_potential
from derive.figures.style import PlotTable, RenderablePlot, create_canvas
from derive.priors import sparse_gaussian, two_point

_TEXT_WIDTH = 6.5  # inches


def plot_wigner_errors() -> RenderablePlot:
    """Figure 3.1: the errors against lambda for two_point(1/20)."""
    with create_canvas() as (figure, [ax]):
        return RenderablePlot(
            figure, draw_errors(ax, SpikedWigner(two_point("1/20")), np.linspace(0, 2, 201))
        )


def plot_wigner_potentials() -> RenderablePlot:
    """Figure 3.2: minus the potential for two_point(1/20), at one lambda in each phase."""
    model = SpikedWigner(two_point("1/20"))
    table: PlotTable = []
    with create_canvas(3, (_TEXT_WIDTH, 2.4)) as (figure, axes):
        for ax, letter, lam in zip(axes, "abc", ("1.05", "0.625", "0.55"), strict=True):
            table += draw_potential(ax, model, lam)
            ax.set_title(rf"({letter}) {model.solve(lam, digits=8).phase}, $\lambda$ = {lam}")
            ax.set_ylabel(r"$-\mathcal{F}(\lambda, q)$" if ax is axes[0] else "")
            ax.locator_params("x", nbins=3)
            ax.locator_params("y", nbins=4)
    return RenderablePlot(figure, table)


def plot_wigner_phases() -> RenderablePlot:
    """Figure 3.3: the phases of two_point(p) in the plane of p and lambda."""
    diagram = phase_diagram(two_point, np.union1d(np.geomspace(1e-4, 0.02, 20), np.arange(5, 126) / 250))
    critical = float(tricritical_point(two_point, ("0.1", "0.4"), digits=6))
    with create_canvas() as (figure, [ax]):
        table = draw_phases(ax, diagram.values, diagram.thresholds, diagram.parameter)
        position = critical, np.interp(critical, diagram.values, diagram.information)
        ax.plot(*position, "o", color="black", markersize=4.5)
        ax.annotate(f"$p^*$ = {critical:.4f}", position, (4, -15), textcoords="offset points")
        ax.set_xlim(left=0)
    return RenderablePlot(figure, table)


def plot_covariance_errors() -> RenderablePlot:
    """Figure 4.1: the errors against alpha for sparse_gaussian(3/20) at lambda = 1, and a zoom."""
    model = SpikedCovariance(sparse_gaussian("3/20"))
    with create_canvas(2, (_TEXT_WIDTH, 3.3)) as (figure, [whole, zoom]):
        table = draw_errors(whole, model, 1, np.linspace(0, 3, 151), legend=False)
        table += draw_errors(zoom, model, 1, np.linspace(0.9, 1.1, 101), legend=False)
        zoom.set(ylabel="", ylim=(0.86, 1.01))
        zoom.locator_params(nbins=5, steps=[5, 10])
        whole.indicate_inset(bounds=(0.9, 0.86, 0.2, 0.15), edgecolor="black", linewidth=0.6, label="_zoom")
        curves = zoom.get_legend_handles_labels()
        figure.legend(*curves, loc="outside lower center", ncols=6, frameon=False, columnspacing=1.1)
    return RenderablePlot(
        figure, sorted({row["alpha"]: row for row in table}.values(), key=lambda row: row["alpha"])
    )


PAPER: dict[str, Callable[[], RenderablePlot]] = {
    "3.1": plot_wigner_errors,
    "3.2": plot_wigner_potentials,
    "3.3": plot_wigner_phases,
    "4.1": plot_covariance_errors,
}


def paper_figures() -> dict[str, Figure]:
    """Return the four figures, keyed by their numbers in the paper."""
    return {number: build().figure for number, build in PAPER.items()}
