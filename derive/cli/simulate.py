"""The command `simulate`."""

import json
from collections.abc import Mapping
from typing import Annotated

import typer

from derive.cli import options
from derive.output.tables import format_csv, format_table
lazy from derive import simulation
lazy from derive.simulation.tensor_model import choose_tensor_size

type EstimatorRows = Mapping[str, Mapping[str, simulation.MeasuredQuantity]]

_DEFAULT_MATRIX_SIZE = 4000
# The quantities in the text table; JSON and CSV contain all of them.
_TABLE_COLUMNS = {
    "wigner": ("overlap", "mse"),
    "wishart": ("overlap_u", "overlap_v", "mse"),
    "covariance": ("overlap_u", "overlap_v", "mse_u"),
}


def simulate(
    model: options.ModelArgument,
    prior: options.PriorOption = None,
    prior_u: options.PriorUOption = None,
    prior_v: options.PriorVOption = None,
    lam: options.LambdaOption = None,
    alpha: options.AlphaOption = None,
    gamma: options.GammaOption = None,
    order: options.OrderOption = None,
    n: Annotated[
        int | None,
        typer.Option(
            "--n", "-n", metavar="N", help="Length of the signal. [default: 4000; less for a tensor]"
        ),
    ] = None,
    iterations: Annotated[int, typer.Option(metavar="T", help="AMP runs from t = 0 to T.")] = 20,
    runs: options.RunsOption = 1,
    seed: options.SeedOption = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    csv: options.CsvOption = False,
) -> None:
    """AMP and PCA on a sampled instance, beside their predictions."""
    options.require_one_format(as_json, csv)
    spiked_model = options.read_model(model, prior, prior_u, prior_v, order)
    parameters = options.read_parameters(model, lam, alpha, gamma, read=options.read_number)
    options.require_parameters("simulate", model, parameters)
    tensor_order = None if order == 2 else order
    if n is None:
        n = choose_tensor_size(tensor_order) if tensor_order else _DEFAULT_MATRIX_SIZE
    draw = simulation.sampler(spiked_model, n, *parameters.values())
    result = simulation.simulate(draw, iterations=iterations, runs=runs, seed=seed)

    heading: dict[str, object] = {**options.describe_model(model, spiked_model)}
    heading |= {name: str(value) for name, value in parameters.items()}
    if not tensor_order:
        heading.pop("order", None)
    heading |= {"n": n, "runs": runs, "seed": seed, "start": result.start}
    rows = ({"PCA": result.pca} if result.pca else {}) | {f"AMP {t}": row for t, row in enumerate(result.amp)}
    if as_json:
        records = {label: {name: cell._asdict() for name, cell in row.items()} for label, row in rows.items()}
        print(
            json.dumps(heading | {"pca": records.pop("PCA", None), "amp": list(records.values())}, indent=2)
        )
    elif csv:
        print(_format_csv(rows))
    else:
        print(format_table([(name, str(value)) for name, value in heading.items()]))
        print(f"\n{_format_table(rows, _TABLE_COLUMNS[model])}")
        if result.pca:
            name, top_value = list(result.pca.items())[-1]
            measured, predicted = _format_measurement(top_value), _format_number(top_value.predicted)
            print(f"\ntop {name.replace('_', ' ')}: {measured}, predicted {predicted}")


def _format_table(rows: EstimatorRows, columns: tuple[str, ...]) -> str:
    lines = [["", *(cell for name in columns for cell in (name, "predicted"))]]
    for label, row in rows.items():
        pairs = ((_format_measurement(row[name]), _format_number(row[name].predicted)) for name in columns)
        lines.append([label, *(cell for pair in pairs for cell in pair)])
    return format_table(lines)


def _format_csv(rows: EstimatorRows) -> str:
    lines = [["estimator", "quantity", "measured", "error", "predicted"]]
    for label, row in rows.items():
        lines += [
            [label, name, *("" if x is None else f"{x:.6g}" for x in cell)] for name, cell in row.items()
        ]
    return format_csv(lines)


def _format_measurement(cell: simulation.MeasuredQuantity) -> str:
    return _format_number(cell.measured) + (f" +- {cell.error:#.2g}" if cell.error else "")


def _format_number(value: float) -> str:
    return f"{value:#.4g}" if value else "0"
