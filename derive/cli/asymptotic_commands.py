"""The commands `channel`, `solve` and `thresholds`."""

import gc
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import combinations_with_replacement
from typing import Annotated

import typer
lazy import mpmath
lazy from sympy import Expr

from derive.cli import options
from derive.errors import InputError
from derive.output.tables import format_csv, format_table
lazy from derive.asymptotics import FixedPoint, Solution
lazy from derive.asymptotics.solutions import SWEEP_DIGITS
lazy from derive.scalar_channel import ChannelValues, ScalarChannel
lazy from derive.scalar_channel.result_display import (
    ResultDisplay,
    ResultValue,
    format_decimal,
    format_matrix,
    is_exchangeable,
)

MAX_PRECISE_POINTS = 10_000
_UNDERFLOW_THRESHOLD = 1e-290  # a row of a sweep with a smaller value is recomputed in ball arithmetic
_UNDERFLOW_FIELDS = ("mmse", "mmse_u", "mmse_v", "psi_second")

DigitsOption = Annotated[
    int | None,
    typer.Option(
        "--digits", metavar="D", help="Significant digits, up to 1000. [default: 15; 10 for a range]"
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, with numbers as decimal strings.")]

type _Parameters = dict[str, Expr | list[Expr]]  # at most one is a range
type _Cell = str | bool | list[list[str]]
type _Record = dict[str, _Cell]
type _Evaluator = Callable[..., ChannelValues | Solution]


def channel(
    prior: options.PriorOption = None,
    snr: Annotated[
        str | None, typer.Option(metavar="S", help="A number, or a range such as 0:5:101.")
    ] = None,
    digits: DigitsOption = None,
    as_json: JsonOption = False,
    csv: options.CsvOption = False,
) -> None:
    """Free energy, MMSE and information of the scalar channel."""
    options.require_one_format(as_json, csv)
    with _suspend_garbage_collection():
        scalar_channel = ScalarChannel(options.read_prior(options.require_option(prior, "prior", "channel")))
    parameters = {"snr": options.read_values(options.require_option(snr, "snr", "channel"), "snr")}
    _print_evaluation(
        scalar_channel.at, {"prior": str(scalar_channel.prior)}, parameters, digits, as_json, csv
    )


def solve(
    model: options.ModelArgument,
    prior: options.PriorOption = None,
    prior_u: options.PriorUOption = None,
    prior_v: options.PriorVOption = None,
    lam: options.LambdaOption = None,
    alpha: options.AlphaOption = None,
    gamma: options.GammaOption = None,
    order: options.OrderOption = None,
    digits: DigitsOption = None,
    as_json: JsonOption = False,
    csv: options.CsvOption = False,
) -> None:
    """The limits of a spiked model: overlaps, errors and phase.

    One of lambda, alpha and gamma may be a range, FIRST:LAST:COUNT or FIRST:LAST:COUNT:log.
    """
    options.require_one_format(as_json, csv)
    with _suspend_garbage_collection():
        spiked_model = options.read_model(model, prior, prior_u, prior_v, order)
    parameters = options.read_parameters(model, lam, alpha, gamma)
    options.require_parameters("solve", model, parameters)
    _print_evaluation(
        spiked_model.solve, options.describe_model(model, spiked_model), parameters, digits, as_json, csv
    )


def thresholds(
    model: options.ModelArgument,
    prior: options.PriorOption = None,
    prior_u: options.PriorUOption = None,
    prior_v: options.PriorVOption = None,
    lam: options.LambdaOption = None,
    alpha: options.AlphaOption = None,
    gamma: options.GammaOption = None,
    order: options.OrderOption = None,
    digits: DigitsOption = None,
    as_json: JsonOption = False,
    csv: options.CsvOption = False,
) -> None:
    """The phase transitions of a spiked model.

    They are in whichever of lambda and alpha is left out, or in gamma if both are given. A range in another
    parameter traces them across it.
    """
    options.require_one_format(as_json, csv)
    with _suspend_garbage_collection():
        spiked_model = options.read_model(model, prior, prior_u, prior_v, order)
    parameters = options.read_parameters(model, lam, alpha, gamma)
    if parameters and len(options.MODEL_PARAMETERS[model]) == 1:
        raise InputError(f"the thresholds of the {model} model are in lambda: leave out --lambda")
    swept_name = _find_swept_name(parameters)
    records = []
    for point in _expand_range(parameters, swept_name):
        result = spiked_model.thresholds(**options.to_keyword_arguments(point), digits=digits)
        prefix = {swept_name: _format_parameter(point[swept_name], result.digits)} if swept_name else {}
        records += [
            prefix | {"kind": kind, "value": format_decimal(value, result.digits)} for kind, value in result
        ]

    heading = options.describe_model(model, spiked_model) | _format_fixed_parameters(parameters)
    if as_json:
        print(json.dumps(heading | {"varied": result.parameter, "thresholds": records}, indent=2))
    else:
        header = [*([swept_name] if swept_name else []), "threshold", result.parameter]
        _print_table(heading, [header, *(list(record.values()) for record in records)], csv)


@contextmanager
def _suspend_garbage_collection() -> Iterator[None]:
    """Exempt the objects of a block of first imports from collection, which takes a sixth of the
    import time.
    """
    if gc.get_freeze_count() or not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        gc.enable()


def _find_swept_name(parameters: _Parameters) -> str | None:
    return next((name for name, value in parameters.items() if isinstance(value, list)), None)


def _expand_range(parameters: _Parameters, swept_name: str | None) -> list[_Parameters]:
    """Return one set of parameters for each point of the range `swept_name`, if there is one."""
    if swept_name is None:
        return [parameters]
    if len(parameters[swept_name]) > MAX_PRECISE_POINTS:
        raise InputError(f"--{swept_name}: with exact digits a range has at most {MAX_PRECISE_POINTS} points")
    return [parameters | {swept_name: value} for value in parameters[swept_name]]


def _format_fixed_parameters(parameters: _Parameters) -> dict[str, str]:
    return {name: str(value) for name, value in parameters.items() if not isinstance(value, list)}


def _format_parameter(value: Expr, digits: int) -> str:
    """Format `value` as a decimal with at most `digits` digits and no trailing zeros."""
    if digits < 15:
        approximation = mpmath.mpf(float(value))
    else:
        approximation = value.evalf(digits + 3)._to_mpmath(4 * digits + 10, False)
    return str(mpmath.nstr(approximation, digits)).removesuffix(".0")


def _format_result(result: ResultDisplay, digits: int, row: int | None = None) -> _Record:
    """Format the fields of `result` that are not None; for a sweep, their entries at the index `row`."""
    fields = {name: value for name in result.displayed_fields if (value := getattr(result, name)) is not None}
    if row is not None:
        fields = {
            name: column[row].item() if column.ndim == 1 else column[row] for name, column in fields.items()
        }
    return {name: _format_value(value, digits) for name, value in fields.items()}


def _format_value(value: ResultValue, digits: int) -> _Cell:
    if isinstance(value, str | bool):
        return value
    return format_matrix(value, digits) if getattr(value, "ndim", 0) else format_decimal(value, digits)


def _print_evaluation(
    evaluate: _Evaluator,
    heading: dict[str, str],
    parameters: _Parameters,
    digits: int | None,
    as_json: bool,
    csv: bool,
) -> None:
    """Print `evaluate(*parameters.values(), digits=digits)`, or a table if one parameter is a range."""
    heading = heading | _format_fixed_parameters(parameters)
    if swept_name := _find_swept_name(parameters):
        rows = _evaluate_sweep(evaluate, parameters, swept_name, digits)
        if as_json:
            print(json.dumps({**heading, "rows": rows}, indent=2))
        else:
            _print_table(heading, _format_cells(rows), csv)
        return

    result = evaluate(*parameters.values(), digits=digits)
    record = _format_result(result, result.digits)
    points = (
        [] if isinstance(result, ChannelValues) else [(p, _get_roles(result, p)) for p in result.fixed_points]
    )
    if as_json:
        point_records = [_format_result(point, result.digits) | roles for point, roles in points]
        extra = {"pca_mse": record.get("pca_mse"), "fixed_points": point_records} if points else {}
        print(json.dumps({**heading, **record, **extra}, indent=2))
    elif csv:
        inputs = {name: _format_parameter(value, result.digits) for name, value in parameters.items()}
        print(format_csv(_format_cells([{**inputs, **record}])))
    else:
        is_tie = record.pop("tie", False)
        print(format_table([*heading.items(), ("", ""), *zip(*_format_cells([record]), strict=True)]))
        if is_tie:
            print("\nThis is a tie: to these digits, two overlaps have the greatest free energy.")
        if points:
            rows = [
                _format_result(point, result.digits) | {"": _format_roles(roles)} for point, roles in points
            ]
            print(f"\nfixed points\n{format_table(_format_cells(rows), '  ')}")


def _get_roles(solution: Solution, point: FixedPoint) -> dict[str, bool]:
    return {"maximiser": point in solution.maximisers, "amp": point is solution.amp}


def _format_roles(roles: dict[str, bool]) -> str:
    return ", ".join(["maximiser"] * roles["maximiser"] + ["AMP"] * roles["amp"])


def _evaluate_sweep(
    evaluate: _Evaluator, parameters: _Parameters, swept_name: str, digits: int | None
) -> list[_Record]:
    """Return a record for each point of the range: to `digits` digits if they are given, else from
    float64.
    """

    def evaluate_point(point: _Parameters, point_digits: int) -> _Record:
        return _format_result(evaluate(*point.values(), digits=point_digits), point_digits)

    values = parameters[swept_name]
    if digits is not None:
        records = [evaluate_point(point, digits) for point in _expand_range(parameters, swept_name)]
    else:
        table = evaluate(*parameters.values())
        columns = [column for name in _UNDERFLOW_FIELDS if (column := getattr(table, name, None)) is not None]
        sweep_digits = min(table.digits, SWEEP_DIGITS)
        records = [
            evaluate_point(parameters | {swept_name: value}, sweep_digits)
            if any(column[row] < _UNDERFLOW_THRESHOLD for column in columns)
            else _format_result(table, sweep_digits, row)
            for row, value in enumerate(values)
        ]
    parameter_digits = max(digits or 0, SWEEP_DIGITS)
    return [
        {swept_name: _format_parameter(value, parameter_digits), **record}
        for value, record in zip(values, records, strict=True)
    ]


def _format_cells(records: Sequence[_Record]) -> list[list[str]]:
    """Return a header and a row for each record. A matrix gets a column for each distinct entry."""
    columns: list[list[str]] = []
    for name in records[0]:
        cells = [record[name] for record in records]
        matrices = [cell for cell in cells if isinstance(cell, list)]
        if not matrices:
            columns.append([name, *(x if isinstance(x, str) else json.dumps(x) for x in cells)])
        elif all(map(is_exchangeable, matrices)):
            columns += [
                [f"{name}[{label}]", *(x[0][j] for x in matrices)] for j, label in enumerate(("a,a", "a,b"))
            ]
        else:
            pairs = combinations_with_replacement(range(len(matrices[0])), 2)
            columns += [[f"{name}[{i + 1},{j + 1}]", *(x[i][j] for x in matrices)] for i, j in pairs]
    return list(map(list, zip(*columns, strict=True)))


def _print_table(heading: dict[str, str], rows: list[list[str]], csv: bool) -> None:
    print(format_csv(rows) if csv else f"{format_table(list(heading.items()))}\n\n{format_table(rows)}")
