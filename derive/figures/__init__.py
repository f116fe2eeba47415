"""Figures. Each `draw_` function draws on a Matplotlib axis, and returns its data as rows."""

from derive.figures.error_curves import draw_errors, draw_simulated
from derive.figures.paper_plots import PAPER, paper_figures
from derive.figures.phases import draw_phases
from derive.figures.potentials import draw_potential
from derive.figures.style import RenderablePlot, create_canvas

__all__ = [
    "PAPER",
    "RenderablePlot",
    "create_canvas",
    "draw_errors",
    "draw_phases",
    "draw_potential",
    "draw_simulated",
    "paper_figures",
]
