"""`derive check --watch`."""

import json
import sys
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NoReturn

from derive.cli.result_output import create_terminal_printer, print_results
from derive.errors import DeriveError
from derive.output.results.json_records import build_run_record
from derive.running.judging import ClaimJudge
from derive.running.loading import (
    ClaimFile,
    collect_claims,
    count_skipped,
    filter_claim_files,
    load_claim_files,
)
from derive.running.scheduling import WorkerPool, resolve_job_count
from derive.running.watching import IncrementalJudge, InputWatcher

_CLEAR_SCREEN = "\x1b[H\x1b[2J"


def watch_paths(
    paths: Sequence[Path],
    prefixes: Sequence[str],
    *,
    as_json: bool,
    mutate: bool,
    jobs: int | None,
    timeout: float,
    verbose: bool,
) -> NoReturn:
    """Check `paths` after each change to them, until interrupted. The options are those of `derive check`."""
    watcher = InputWatcher(paths)
    # The file watcher runs a native thread, so workers are not forked from this process.
    with closing(WorkerPool(resolve_job_count(jobs), timeout, allow_fork=False)) as pool:
        judge = IncrementalJudge(pool, ClaimJudge(mutate=mutate))
        while True:
            start_time = time.monotonic()
            watcher.record_snapshot()
            if sys.stdout.isatty() and not as_json:
                print(_CLEAR_SCREEN, end="", flush=True)
            included: list[Path] = []
            try:
                files = load_claim_files(paths, included)
                watcher.dependencies = frozenset(path for file in files for path in file.dependencies)
                files = filter_claim_files(files, prefixes)
            except DeriveError as error:
                watcher.dependencies |= frozenset(included)
                if not watcher.has_changed():  # otherwise the next pass starts at once
                    _print_error(error, as_json)
            else:
                if as_json:
                    _print_json_pass(files, judge, watcher, mutate)
                else:
                    _print_text_pass(files, judge, watcher, verbose, start_time)
            watcher.wait_for_change()


def _print_error(error: DeriveError, as_json: bool) -> None:
    print(json.dumps({"holds": False, "error": str(error)}) if as_json else f"error: {error}\n", flush=True)


def _print_json_pass(
    files: Sequence[ClaimFile], judge: IncrementalJudge, watcher: InputWatcher, include_mutants: bool
) -> None:
    results = list(judge.judge_files(files, watcher.has_changed))
    if len(results) == len(collect_claims(files)) and not watcher.has_changed():
        record = build_run_record(results, include_mutants, count_skipped(files)) | {
            "judged": judge.judged_count
        }
        print(json.dumps(record), flush=True)


def _print_text_pass(
    files: Sequence[ClaimFile],
    judge: IncrementalJudge,
    watcher: InputWatcher,
    verbose: bool,
    start_time: float,
) -> None:
    if watcher.has_changed():
        return
    with closing(judge.judge_files(files, watcher.has_changed)) as pending:
        results = print_results(files, pending, lambda text: print(text, flush=True), verbose)
    if len(results) < len(collect_claims(files)) or watcher.has_changed():
        print("The input changed; the verdicts above are out of date.\n", flush=True)
        return
    print(
        create_terminal_printer().format_summary(results, time.monotonic() - start_time, count_skipped(files))
    )
    print(f"Judged {judge.judged_count} of {len(results)}. Watching for changes; Ctrl-C stops.\n", flush=True)
