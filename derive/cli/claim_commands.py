"""`derive check`, `derive show` and `derive list`."""

import time
from contextlib import closing
from typing import Annotated
lazy import json

import typer

from derive.cli.claim_options import JobsOption, JsonOption, OnlyOption, PathsArgument, TimeoutOption
from derive.cli.progress import show_progress
from derive.errors import InputError
from derive.running import DEFAULT_TIMEOUT, find_claims, load, load_claim_files, run
from derive.running.loading import collect_claims, count_skipped, filter_claim_files
lazy from derive.cli.result_output import create_terminal_printer, exit_unless_passed, print_results
lazy from derive.cli.watch import watch_paths
lazy from derive.formulas import catalogue
lazy from derive.output.results.json_records import build_claim_record, build_run_record
lazy from derive.output.results.terminal import format_claim_list
lazy from derive.running.lemmas import find_missing_lemmas


def check_claims(
    paths: PathsArgument = None,
    only: OnlyOption = None,
    as_json: JsonOption = False,
    mutate: Annotated[
        bool, typer.Option("--mutate", help="Also try wrong versions of each verified claim.")
    ] = False,
    jobs: JobsOption = None,
    timeout: TimeoutOption = DEFAULT_TIMEOUT,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="One line per claim, however many.")
    ] = False,
    watch: Annotated[
        bool, typer.Option("--watch", help="Keep running, and judge the changed claims after each save.")
    ] = False,
) -> None:
    """Judge the claims in your files, or those of the bundled suite."""
    if watch:
        if missing := [path for path in paths or () if not path.exists()]:
            raise InputError(f"{missing[0]}: no such file or directory")
        if not paths:
            raise InputError("--watch needs a PATH")
        watch_paths(
            paths, only or (), as_json=as_json, mutate=mutate, jobs=jobs, timeout=timeout, verbose=verbose
        )
    start_time = time.monotonic()
    files = filter_claim_files(load_claim_files(paths or ()), only or ())
    claims = collect_claims(files)
    with (
        show_progress(len(claims)) as progress,
        closing(
            run(claims, jobs=jobs, timeout=timeout, mutate=mutate, on_finish=progress.advance)
        ) as pending,
    ):
        results = list(pending) if as_json else print_results(files, pending, progress.print_text, verbose)
    if as_json:
        print(json.dumps(build_run_record(results, mutate, count_skipped(files)), indent=2))
    else:
        print(
            create_terminal_printer().format_summary(
                results, time.monotonic() - start_time, count_skipped(files)
            )
        )
    exit_unless_passed(results)


def show_claim(
    claim_id: Annotated[str, typer.Argument(metavar="ID", help="An id from `derive list`.")],
    paths: PathsArgument = None,
    as_json: JsonOption = False,
    timeout: TimeoutOption = DEFAULT_TIMEOUT,
) -> None:
    """One claim: statement, rules applied, proof, lemmas, numbers and verdict."""
    claims = find_claims(load(paths or ()), claim_id)
    lemmas = [] if as_json else find_missing_lemmas(claims)
    # With one worker, the claims find their lemmas in its cache.
    judged = list(run([*lemmas, *claims], jobs=1 if lemmas else None, timeout=timeout, steps=not as_json))
    results = judged[len(lemmas) :]
    if as_json:
        print(json.dumps(build_run_record(results), indent=2))
    else:
        printer = create_terminal_printer()
        print(*(printer.format_details(result, judged) for result in results), sep="\n\n")
    exit_unless_passed(results)


def list_claims(paths: PathsArgument = None, only: OnlyOption = None, as_json: JsonOption = False) -> None:
    """Claim ids, and the formulas that can be imported."""
    files = filter_claim_files(load_claim_files(paths or ()), only or ())
    formulas = [] if paths or only else list(catalogue())
    if as_json:
        claims = [build_claim_record(claim) for claim in collect_claims(files)]
        print(json.dumps({"claims": claims, "formulas": formulas}, indent=2))
        return
    printer = create_terminal_printer()
    for file in files:
        print(printer.format_heading(file.name), format_claim_list(file.claims), sep="\n")
    if formulas:
        print(printer.format_heading("formulas, in derive.formulas"), *formulas, sep="\n  ")
