"""The figures that suite.toml lists."""

from matplotlib.figure import Figure

from derive.figures import PAPER


def draw_wigner_errors() -> Figure:
    return PAPER["3.1"]().figure


def draw_wigner_potentials() -> Figure:
    return PAPER["3.2"]().figure


def draw_wigner_phases() -> Figure:
    return PAPER["3.3"]().figure


def draw_covariance_errors() -> Figure:
    return PAPER["4.1"]().figure
