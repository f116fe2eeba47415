"""Options that several commands share: models, priors, numbers and ranges. SymPy is imported lazily."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import StrEnum
from typing import Annotated, Any
lazy from decimal import Context, Decimal

import typer
lazy from sympy import Expr, Rational

from derive.errors import InputError
lazy from derive.asymptotics import NeedleInHaystack, SpikedCovariance, SpikedWigner, SpikedWishart
lazy from derive.parser import parse_number, parse_prior
lazy from derive.priors import Prior

MAX_RANGE_POINTS = 100_000
_WORKING_DIGITS, _LOG_RANGE_DIGITS = 30, 10


class ModelName(StrEnum):
    wigner = "wigner"
    wishart = "wishart"
    covariance = "covariance"
    needle = "needle"


def _create_text_option(flag: str, metavar: str, help_text: str) -> object:
    return typer.Option(flag, metavar=metavar, help=help_text, show_default=False)


ModelArgument = Annotated[ModelName, typer.Argument(help="The model.", show_default=False)]
PriorOption = Annotated[
    str | None,
    _create_text_option("--prior", "PRIOR", "Such as 'two_point(1/20)' or '0.9 delta(0) + 0.1 N(1, 4)'."),
]
PriorUOption = Annotated[str | None, _create_text_option("--prior-u", "PRIOR", "The prior of U (wishart).")]
PriorVOption = Annotated[str | None, _create_text_option("--prior-v", "PRIOR", "The prior of V (wishart).")]
LambdaOption = Annotated[str | None, _create_text_option("--lambda", "L", "The signal-to-noise ratio.")]
AlphaOption = Annotated[
    str | None, _create_text_option("--alpha", "A", "The ratio m/n (wishart, covariance).")
]
GammaOption = Annotated[
    str | None, _create_text_option("--gamma", "G", "The snr of a second view of U U^T (wishart).")
]
OrderOption = Annotated[
    int | None,
    _create_text_option("--order", "P", "The order of the spiked tensor (wigner); 2 is the matrix."),
]
RunsOption = Annotated[int, typer.Option(metavar="R", help="Samples to average over.")]
SeedOption = Annotated[int, typer.Option(metavar="S", help="The same seed gives the same samples.")]
CsvOption = Annotated[bool, typer.Option("--csv", help="Print CSV.")]
ForceOption = Annotated[
    bool,
    typer.Option("--force", help="Replace an output file that derive did not write, or that was edited."),
]

# The options that each model takes, by their names on the command line.
_PRIOR_OPTIONS = frozendict(
    wigner=("prior",), wishart=("prior-u", "prior-v"), covariance=("prior",), needle=()
)
MODEL_PARAMETERS = frozendict(
    wigner=("lambda",),
    wishart=("lambda", "alpha", "gamma"),
    covariance=("lambda", "alpha"),
    needle=("lambda",),
)


def _parse_option[T](option: str, read: Callable[[str], T], text: str) -> T:
    try:
        return read(text)
    except InputError as error:
        raise InputError(f"--{option}: {error}") from None


def read_prior(text: str, option: str = "prior") -> Prior:
    return _parse_option(option, parse_prior, text)


def read_number(text: str, option: str) -> Expr:
    """An exact number: 0.05 is 1/20."""
    if ":" in text:
        raise InputError(f"--{option} takes one number here, not the range {text}")
    return _parse_option(option, parse_number, text)


def read_values(text: str, option: str) -> Expr | list[Expr]:
    """One exact number, or the list that FIRST:LAST:COUNT or FIRST:LAST:COUNT:log stands for."""
    if ":" not in text:
        return read_number(text, option)
    parts = [part.strip() for part in text.split(":")]
    if len(parts) < 3 or parts[3:] not in ([], ["log"]):
        raise InputError(f"--{option}: a range is FIRST:LAST:COUNT or FIRST:LAST:COUNT:log, not {text}")
    first, last, count = (read_number(part, option) for part in parts[:3])
    if not (count.is_Integer and 2 <= count <= MAX_RANGE_POINTS):
        raise InputError(f"--{option}: a range has from 2 to {MAX_RANGE_POINTS} points, not {count}")
    step_count = int(count) - 1
    if not parts[3:]:
        step = (last - first) / step_count
        return [first + k * step for k in range(step_count + 1)]
    if not (first > 0 and last > 0):
        raise InputError(f"--{option}: a logarithmic range needs positive ends, not {text}")
    return [first, *_interpolate_geometrically(first, last, step_count), last]


def _interpolate_geometrically(first: Expr, last: Expr, step_count: int) -> Iterator[Expr]:
    """The interior points of a logarithmic range, rounded so that each row prints its exact value."""
    working, rounding = Context(prec=_WORKING_DIGITS), Context(prec=_LOG_RANGE_DIGITS)
    value, ratio = (Decimal(str(number.evalf(_WORKING_DIGITS))) for number in (first, last / first))
    factor = working.power(ratio, working.divide(1, step_count))
    for _ in range(1, step_count):
        value = working.multiply(value, factor)
        yield Rational(*rounding.plus(value).as_integer_ratio())


def read_model(
    name: str,
    prior: str | None = None,
    prior_u: str | None = None,
    prior_v: str | None = None,
    order: int | None = None,
) -> SpikedWigner | SpikedWishart | SpikedCovariance | NeedleInHaystack:
    """The model `name` with the given priors and `order`. A missing or unsupported option is an error."""
    given = {"prior": prior, "prior-u": prior_u, "prior-v": prior_v}
    _reject_unsupported(
        name, given | {"order": order}, [*_PRIOR_OPTIONS[name], *["order"] * (name == "wigner")]
    )
    priors = [
        read_prior(require_option(given[option], option, name), option) for option in _PRIOR_OPTIONS[name]
    ]
    if name == "wigner":
        return SpikedWigner(priors[0], 2 if order is None else order)
    if name == "wishart":
        return SpikedWishart(priors[0], priors[1])
    return SpikedCovariance(priors[0]) if name == "covariance" else NeedleInHaystack()


def read_parameters(
    name: str,
    lam: str | None = None,
    alpha: str | None = None,
    gamma: str | None = None,
    read: Callable[[str, str], Any] = read_values,
) -> dict[str, Any]:
    """Those of lambda, alpha and gamma that were given, in that order. At most one is a range."""
    given = {"lambda": lam, "alpha": alpha, "gamma": gamma}
    _reject_unsupported(name, given, MODEL_PARAMETERS[name])
    values = {option: read(text, option) for option, text in given.items() if text is not None}
    ranges = [f"--{option}" for option, value in values.items() if isinstance(value, list)]
    if len(ranges) > 1:
        raise InputError(f"only one option can be a range, not {' and '.join(ranges)}")
    return values


def require_parameters(command: str, name: str, given: Mapping[str, object]) -> None:
    """Raise InputError unless `given` has each parameter of the model `name`, except gamma."""
    for option in MODEL_PARAMETERS[name][:2]:
        require_option(given.get(option), option, f"{command} {name}")


def require_one_format(as_json: bool, csv: bool) -> None:
    if as_json and csv:
        raise InputError("choose one of --json and --csv")


def to_keyword_arguments(given: dict[str, Any]) -> dict[str, Any]:
    """Parameters under their names in Python, which reserves `lambda`."""
    return {name.replace("lambda", "lam"): value for name, value in given.items()}


def describe_model(name: str, model: object) -> dict[str, str]:
    """The name, priors and order of `model`, for the heading of the output."""
    attributes = ("prior", "prior_u", "prior_v", "order")
    return {"model": str(name)} | {key: str(getattr(model, key)) for key in attributes if hasattr(model, key)}


def require_option[T](value: T | None, option: str, command: str) -> T:
    if value is None:
        raise InputError(f"{command} needs --{option}")
    return value


def _reject_unsupported(name: str, given: Mapping[str, object], supported: Sequence[str]) -> None:
    for option, value in given.items():
        if value is not None and option not in supported:
            suggestion = f"; it takes {', '.join(f'--{other}' for other in supported)}" if supported else ""
            raise InputError(f"the {name} model has no --{option}{suggestion}")
