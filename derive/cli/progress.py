"""A progress bar on standard error, if that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

lazy from rich.console import Console
lazy from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn


class ProgressBar(NamedTuple):
    """`advance` counts one completed item; `print_text` writes to standard output above the bar."""

    advance: Callable[[object], None]
    print_text: Callable[[str], None]


@contextmanager
def show_progress(item_count: int) -> Iterator[ProgressBar]:
    """Show a bar for `item_count` items until the context exits."""
    if not sys.stderr.isatty():
        yield ProgressBar(lambda _: None, lambda text: print(text, flush=True))
        return
    # No refresh thread, because workers are forked meanwhile; no redirection, because stdout may be a file.
    progress = Progress(
        *("checking", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    task = progress.add_task("", total=item_count)

    def print_text(text: str) -> None:
        progress.stop()
        print(text, flush=True)
        progress.start()

    with progress:
        yield ProgressBar(lambda _: progress.update(task, advance=1, refresh=True), print_text)
