"""What the commands print for a run, and their exit status."""

import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

import typer

from derive.claims import Result, Verdict
from derive.output.results.claim_text import describe_partition_functions
from derive.output.results.terminal import TerminalPrinter
from derive.running import ClaimFile
from derive.running.loading import get_common_manifest
lazy from derive.output.report.slips import describe_slips

_MAX_LISTED_CLAIMS = 60  # with more claims than this from Python files, a table replaces the line per claim
_MIN_TERMINAL_WIDTH = 60  # columns


def create_terminal_printer() -> TerminalPrinter:
    """A printer with the width and colour support of standard output."""
    if not sys.stdout.isatty():
        return TerminalPrinter()
    has_colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return TerminalPrinter(max(shutil.get_terminal_size().columns, _MIN_TERMINAL_WIDTH), has_colour)


def print_results(
    files: Sequence[ClaimFile], results: Iterator[Result], print_text: Callable[[str], None], verbose: bool
) -> list[Result]:
    """Print `results`, which follow the order of the claims of `files`, and return them."""
    is_large = sum(len(file.claims) for file in files) > _MAX_LISTED_CLAIMS
    is_tabulated = is_large and not verbose and all(file.is_python for file in files)
    return (_print_table if is_tabulated else _print_entries)(files, results, print_text)


def exit_unless_passed(results: Iterable[Result]) -> None:
    """Exit with status 1 if one of `results` does not pass."""
    if not all(result.passed for result in results):
        raise typer.Exit(1)


def _print_entries(
    files: Sequence[ClaimFile], results: Iterator[Result], print_text: Callable[[str], None]
) -> list[Result]:
    """Print each file's model, then each of its results as it arrives."""
    printer, printed = create_terminal_printer(), []
    for file in files:
        id_width = max((len(claim.id) for claim in file.claims if claim.kind != "show"), default=0)
        file_results: list[Result] = []
        for result in islice(results, len(file.claims)):
            if not file_results:
                understood = file.understood or describe_partition_functions(file.claims)
                print_text(printer.format_heading(file.name, understood))
            print_text(printer.format_entry(result, id_width))
            file_results.append(result)
        hypotheses = printer.format_hypotheses(file_results)
        print_text(hypotheses and f"{hypotheses}\n")
        printed += file_results
    return printed


def _print_table(
    files: Sequence[ClaimFile], results: Iterator[Result], print_text: Callable[[str], None]
) -> list[Result]:
    """Print a row per chapter or file, the errata, then each failure, `show` and surviving mutant."""
    printer, printed = create_terminal_printer(), list(results)
    rows: dict[str, list[Result]] = {}
    remaining = iter(printed)
    for file in files:
        row_name = (file.section and file.section.chapter) or file.title
        rows.setdefault(row_name, []).extend(islice(remaining, len(file.claims)))
    print_text(f"{printer.format_table(rows)}\n")
    if errata := [result for result in printed if result.verdict is Verdict.ERRATUM]:
        slips = describe_slips(errata, get_common_manifest(files))
        print_text("\n".join([printer.format_errata(errata), *filter(None, [slips]), ""]))
    for result in printed:
        if not result.passed or result.claim.kind == "show" or (result.mutants and result.mutants.survivors):
            print_text(f"{printer.format_entry(result)}\n")
    for sentence in describe_partition_functions(result.claim for result in printed):
        print_text(f"{sentence}.")
    print_text("`derive show ID` explains one claim; --verbose lists them all.")
    return printed
