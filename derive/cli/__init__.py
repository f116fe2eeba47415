"""The `derive` command. Its subcommands import SymPy and the engines lazily."""

import gc
import io
import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, NoReturn
lazy from importlib import metadata

import typer

from derive.cli import asymptotic_commands, claim_commands, document_commands, plot, simulate
from derive.errors import DeriveError

_SYMPY_CACHE_SIZE = 30_000  # one claim exceeds SymPy's default of 1000
_INTERRUPTED_STATUS = 130
_GC_THRESHOLD = 1_000_000  # loading claims allocates many small objects and no garbage
_COMMANDS: Mapping[str, Callable[..., None]] = frozendict(
    check=claim_commands.check_claims,
    show=claim_commands.show_claim,
    list=claim_commands.list_claims,
    latex=document_commands.print_latex,
    report=document_commands.write_report,
    channel=asymptotic_commands.channel,
    solve=asymptotic_commands.solve,
    thresholds=asymptotic_commands.thresholds,
    simulate=simulate.simulate,
    plot=plot.plot,
)

# Plain help: Rich's takes longer to import than everything else on this path.
app = typer.Typer(
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _name, _function in _COMMANDS.items():
    app.command(_name)(_function)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print("derive", metadata.version("spiked-derive"))
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Check derivations in high-dimensional inference, by a symbolic calculus and by quadrature.

    Exit status: 0 if every claim passes, 1 if one does not, 2 for bad input.
    """


def _run_command(arguments: list[str]) -> None:
    """`derive check PATH... [--json]` bypasses Typer, whose validation of options imports Pydantic."""
    command, *rest = arguments or [""]
    if command in ("check", "show", "report"):  # workers use one thread each, so no pool need be started
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    paths = [argument for argument in rest if argument != "--json"]
    if command != "check" or any(path.startswith("-") for path in paths):
        app(prog_name="derive")
        return
    try:
        claim_commands.check_claims(list(map(Path, paths)), as_json="--json" in rest)
    except typer.Exit as request:
        sys.exit(request.exit_code)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED_STATUS)


def main() -> None:
    """Run the command line, and turn every expected failure into one line and an exit status."""
    os.environ.setdefault("SYMPY_CACHE_SIZE", str(_SYMPY_CACHE_SIZE))
    gc.set_threshold(_GC_THRESHOLD)
    for stream in "stdout", "stderr":
        if getattr(sys, stream) is None:  # closed by the shell
            setattr(sys, stream, open(os.devnull, "w"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a character that the encoding lacks
    try:
        try:
            _run_command(sys.argv[1:])
        finally:
            gc.freeze()  # otherwise the interpreter traverses all of SymPy several times on exit
            sys.stdout.flush()
    except BrokenPipeError:
        _discard_stdout()
        sys.exit(1)
    except DeriveError as error:
        _exit_with_error(str(error))
    except MemoryError:
        _exit_with_error("out of memory")
    except OSError as error:
        _discard_stdout()
        _exit_with_error(
            f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)
        )


def _discard_stdout() -> None:
    """Redirect standard output to the null device, so that the flush at exit cannot fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _exit_with_error(message: str) -> NoReturn:
    print(f"error: {message}", file=sys.stderr)
    sys.exit(2)
