"""The arguments and options that the commands on claims share."""

from pathlib import Path
from typing import Annotated

import typer

PathsArgument = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="PATH",
        help="Manuscripts, derivation files, Python files, or directories. None: the bundled suite.",
    ),
]
OnlyOption = Annotated[
    list[str] | None,
    typer.Option(metavar="ID-PREFIX", help="Only claims with an id that has this prefix. May be repeated."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else.")]
JobsOption = Annotated[
    int | None, typer.Option(metavar="N", help="Worker processes.  [default: one per CPU]")
]
TimeoutOption = Annotated[
    float, typer.Option(metavar="SECONDS", help="A claim that takes longer is undecided.")
]
