"""The command `plot`."""

import re
from pathlib import Path
from typing import Annotated

import typer
lazy import numpy as np
lazy from matplotlib import colormaps
lazy from matplotlib.axes import Axes
lazy from sympy import Expr

from derive.cli import options
from derive.errors import InputError
lazy from derive.asymptotics import NeedleInHaystack, SpikedModel, Thresholds
lazy from derive.figures import PAPER, create_canvas, draw_errors, draw_phases, draw_potential, draw_simulated
lazy from derive.figures.style import FORMATS, PlotTable, RenderablePlot
lazy from derive.output.files import check_output_path, write_document

type _Parameters = dict[str, Expr | list[Expr]]  # at most one is a range
type _PriorTexts = dict[str, str | None]

_KINDS = ("errors", "potential", "phases")
_MAX_POTENTIALS = 10
_MAX_COLUMNS = 1000  # of a phase diagram
_SIMULATED_POINTS = 10


def plot(
    what: Annotated[
        str, typer.Argument(help="errors, potential, phases, or a figure of the paper: 3.1, 3.2, 3.3, 4.1.")
    ],
    model: Annotated[options.ModelName | None, typer.Argument(help="The model.")] = None,
    output: Annotated[
        list[Path] | None,
        typer.Option("--output", "-o", metavar="FILE", help="A .pdf, .png, .svg or .csv. May be repeated."),
    ] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Print the data as CSV.")] = False,
    prior: options.PriorOption = None,
    prior_u: options.PriorUOption = None,
    prior_v: options.PriorVOption = None,
    lam: options.LambdaOption = None,
    alpha: options.AlphaOption = None,
    gamma: options.GammaOption = None,
    order: options.OrderOption = None,
    vary: Annotated[
        str | None, typer.Option(metavar="NAME=RANGE", help="A name in the prior, as p=0.01:0.5:50 (phases).")
    ] = None,
    simulate: Annotated[
        int | None, typer.Option(metavar="N", help="Add simulated points, at size N (errors).")
    ] = None,
    runs: options.RunsOption = 4,
    seed: options.SeedOption = 0,
    force: options.ForceOption = False,
) -> None:
    """Draw errors, a potential, a phase diagram, or a figure of the paper.

    For example: derive plot errors wigner --prior rademacher --lambda 0:4:200 -o errors.pdf
    """
    formats = {path: path.suffix.lower().lstrip(".") for path in output or ()}
    if not formats and not csv:
        raise InputError("an output is required: -o FILE.pdf, .png, .svg or .csv, or --csv")
    for path, file_format in formats.items():
        if file_format not in FORMATS:
            raise InputError(f"{path}: the name must end in one of .{', .'.join(FORMATS)}")
        check_output_path(path, force=force)
    for option, value, kind in ("vary", vary, "phases"), ("simulate", simulate, "errors"):
        if value is not None and what != kind:
            raise InputError(f"--{option} is for `derive plot {kind}`")

    priors = {"prior": prior, "prior_u": prior_u, "prior_v": prior_v}
    if (number := re.sub(r"^fig(ure)?-?", "", what)) in PAPER:
        if any(value is not None for value in (model, *priors.values(), lam, alpha, gamma, order)):
            raise InputError(f"Figure {number} has its own model; for yours, plot {', '.join(_KINDS)}")
        result = PAPER[number]()
    elif what not in _KINDS:
        raise InputError(f"cannot plot {what!r}; choose one of {', '.join((*_KINDS, *PAPER))}")
    else:
        name = str(model or "needle")
        if name == "needle":
            raise InputError(f"plot {what} needs a model: wigner, wishart or covariance")
        parameters = options.read_parameters(name, lam, alpha, gamma)
        with create_canvas() as (figure, [ax]):
            if what == "phases":
                table = _plot_phases(ax, name, priors, order, parameters, vary)
            elif what == "potential":
                table = _plot_potentials(ax, _read_spiked_model(name, priors, order), parameters)
            else:
                table = _plot_errors(
                    ax, _read_spiked_model(name, priors, order), parameters, simulate, runs, seed
                )
        result = RenderablePlot(figure, table)

    contents = {path: result.render(file_format) for path, file_format in formats.items()}
    for path, content in contents.items():
        write_document(path, content, force=force)
    if csv:
        print(result.render("csv").decode(), end="")


def _read_spiked_model(name: str, priors: _PriorTexts, order: int | None) -> SpikedModel:
    model = options.read_model(name, priors["prior"], priors["prior_u"], priors["prior_v"], order)
    assert not isinstance(model, NeedleInHaystack)
    return model


def _plot_errors(
    ax: Axes, model: SpikedModel, parameters: _Parameters, size: int | None, runs: int, seed: int
) -> PlotTable:
    table = draw_errors(ax, model, **options.to_keyword_arguments(parameters))
    if size is None:
        return table
    varied = next(iter(table[0]))
    midpoints = np.linspace(*ax.get_xlim(), 2 * _SIMULATED_POINTS + 1)[1::2]
    return table + draw_simulated(
        ax,
        model,
        **options.to_keyword_arguments(parameters | {varied: midpoints}),
        n=size,
        runs=runs,
        seed=seed,
    )


def _plot_potentials(ax: Axes, model: SpikedModel, parameters: _Parameters) -> PlotTable:
    fixed = options.to_keyword_arguments(parameters)
    values = options.require_option(fixed.pop("lam", None), "lambda", "plot potential")
    if not isinstance(values, list):
        table = draw_potential(ax, model, values, **fixed)
    elif len(values) > _MAX_POTENTIALS:
        raise InputError(f"--lambda: one plot has at most {_MAX_POTENTIALS} potentials")
    else:
        table = []
        for k, value in enumerate(sorted(values, reverse=True)):  # the largest lambda sets the range of q
            max_overlap = ax.get_xlim()[1] if k else None
            color = colormaps["viridis"](0.8 * k / (len(values) - 1))
            table += draw_potential(ax, model, value, **fixed, up_to=max_overlap, color=color)
    ax.legend(frameon=False)
    return table


def _plot_phases(
    ax: Axes,
    model: str,
    priors: _PriorTexts,
    order: int | None,
    parameters: _Parameters,
    vary: str | None,
) -> PlotTable:
    """Draw the phases over the prior's parameter in `vary`, or else over the parameter that is a range."""
    ranges = [(name, values) for name, values in parameters.items() if isinstance(values, list)]
    if vary is not None:
        ranges.append(_parse_vary_option(vary, priors))
    if len(ranges) != 1:
        raise InputError("plot phases needs one range: --vary p=0.01:0.5:50 for a p in the prior, or --alpha")
    if parameters and model == "wigner":
        raise InputError("the phases of the wigner model are in lambda: leave out --lambda, and give --vary")
    [(name, values)] = ranges
    if len(values) > _MAX_COLUMNS:
        raise InputError(f"a phase diagram has at most {_MAX_COLUMNS} values of {name}")

    def find_thresholds(value: Expr) -> Thresholds:
        texts = {
            key: text and _compile_word_pattern(name).sub(f"({value})", text) for key, text in priors.items()
        }
        fixed = options.to_keyword_arguments(parameters if vary else parameters | {name: value})
        return _read_spiked_model(model, texts if vary else priors, order).thresholds(**fixed, digits=10)

    all_thresholds = list(map(find_thresholds, values))
    return draw_phases(ax, values, all_thresholds, all_thresholds[0].parameter, name)


def _parse_vary_option(vary: str, priors: _PriorTexts) -> tuple[str, list[Expr]]:
    """Parse NAME=RANGE into the name and its values. One of `priors` must mention the name."""
    parts = re.fullmatch(r"\s*([^\W\d]\w*)\s*=(.*:.*)", vary)
    if not parts:
        raise InputError(f"--vary takes NAME=FIRST:LAST:COUNT, not {vary}")
    if parts[1] in ("lambda", "alpha", "gamma", "threshold"):
        raise InputError(f"--vary: {parts[1]} is a reserved name; give the prior's parameter another name")
    if not any(_compile_word_pattern(parts[1]).search(text or "") for text in priors.values()):
        raise InputError(f"--vary: no prior mentions {parts[1]}; write one such as 'two_point({parts[1]})'")
    return parts[1], list(options.read_values(parts[2], "vary"))


def _compile_word_pattern(name: str) -> re.Pattern[str]:
    return re.compile(rf"\b{name}\b")
