"""The style of the figures, and their rendering to files.

Matplotlib's global settings are restored after use.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from derive.errors import InputError
from derive.output.tables import format_csv

type PlotTable = list[dict[str, float | str]]  # the plotted data, one row per point
FORMATS = ("pdf", "png", "svg", "csv")

# The Okabe-Ito palette, for colour-blind readers. Dash patterns distinguish the lines in greyscale.
BLUE, SKY, VERMILION, GREEN, GREY = "#0072B2", "#56B4E9", "#D55E00", "#009E73", "#555555"
PHASE_COLORS = {"impossible": "#E8E8E8", "hard": "#FBE5B8", "easy": "#DDEFFA"}
SYMBOLS = {"lambda": r"\lambda", "alpha": r"\alpha", "gamma": r"\gamma"}

_FONT = "STIXGeneral"  # ships with Matplotlib
_SETTINGS = {
    "font.family": _FONT,
    "font.size": 11,
    "mathtext.fontset": "stix",
    "axes.linewidth": 0.7,
    "axes.titlesize": 11,
    "legend.fontsize": 10,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.hashsalt": "derive",
}
_METADATA_WITHOUT_DATE = {
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
}  # so that a rerun gives the same bytes


class RenderablePlot(NamedTuple):
    """A finished `figure`, and the `table` of its data."""

    figure: Figure
    table: PlotTable

    def render(self, file_format: str) -> bytes:
        """Return the contents of a file in `file_format`, one of FORMATS."""
        if file_format not in FORMATS:
            raise InputError(f"file_format must be one of {', '.join(FORMATS)}, not {file_format!r}")
        if file_format == "csv":
            header = list(dict.fromkeys(name for row in self.table for name in row))
            rows = [[_format_cell(row.get(name, "")) for name in header] for row in self.table]
            return f"{format_csv([header, *rows])}\n".encode()
        file = io.BytesIO()
        with matplotlib.style.context(["default", _SETTINGS]):
            self.figure.savefig(
                file, format=file_format, dpi=200, metadata=_METADATA_WITHOUT_DATE.get(file_format)
            )
        return file.getvalue()


@contextmanager
def create_canvas(
    panels: int = 1, size: tuple[float, float] = (5.2, 3.5)
) -> Iterator[tuple[Figure, list[Axes]]]:
    """Yield a figure of `size` inches with a row of `panels` axes. The style applies within the block."""
    with matplotlib.style.context(["default", _SETTINGS]):
        figure = Figure(size, layout="constrained")
        axes = list(figure.subplots(1, panels, squeeze=False)[0])
        for ax in axes:  # ticks are created at draw time, outside this style context
            ax.tick_params(labelfontfamily=_FONT, labelsize=10, width=0.7, length=3)
        yield figure, axes


def _format_cell(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:.10g}"
