"""Loading the figures that a manifest lists."""

lazy from matplotlib.figure import Figure

from derive.errors import InputError
from derive.output.report.figures import ReportFigure
from derive.running.python_files import execute_file, script_context
from derive.suite import SuiteFigure


def load_figure(figure: SuiteFigure) -> ReportFigure:
    """`figure` for a report. If it has a script, this runs it and calls its function."""
    if figure.script is None:
        return ReportFigure(figure.number, figure.caption, images=figure.images)
    with script_context(figure.script):
        function = execute_file(figure.script).get(figure.function)
        if not callable(function):
            raise InputError(f"figure {figure.number} needs a function named {figure.function}")
        if not isinstance(drawing := function(), Figure):
            raise InputError(
                f"{figure.function}() must return a Matplotlib Figure, not {type(drawing).__name__}"
            )
    return ReportFigure(figure.number, figure.caption, drawing)
