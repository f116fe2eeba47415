"""Detecting changes to input files, and judging only the claims that changed."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from watchfiles import watch

from derive.claims import Claim, Result
from derive.output.results.result_index import ResultIndex
from derive.running.discovery import is_searched_directory
from derive.running.loading import ClaimFile
from derive.running.manuscript_search import MANUSCRIPT_SUFFIXES
from derive.running.messages import Judge
from derive.running.scheduling import WorkerPool

# A new file of these kinds can change the claims of a directory.
_SEARCHED_SUFFIXES = (".derive", ".py", ".toml", *MANUSCRIPT_SUFFIXES)
_DEBOUNCE_MILLISECONDS = 20  # without a further event, after which a save counts as complete
_RESCAN_MILLISECONDS = 500  # bounds the delay of a change that raises no event


class _FileVersion(NamedTuple):
    inode: int
    size: int
    change_time_ns: int
    modification_time_ns: int


type _Snapshot = dict[Path, _FileVersion | None]  # None for a missing file


class InputWatcher:
    """Watches `roots`, which are files or directories, and the `dependencies` that their loaders report.

    File events only end the wait. Changes are detected by comparing snapshots, so none is missed while claims
    are judged, or when an editor replaces a file.
    """

    def __init__(self, roots: Sequence[Path]) -> None:
        self._roots = roots
        self._snapshot: _Snapshot = {}
        self.dependencies: frozenset[Path] = frozenset()

    def record_snapshot(self) -> None:
        """Record the current versions of the inputs. Call it before reading them."""
        self._snapshot = _take_snapshot(self._list_files())

    def has_changed(self) -> bool:
        """Whether the inputs differ from the recorded snapshot."""
        return _take_snapshot(self._list_files()) != self._snapshot

    def wait_for_change(self) -> None:
        """Block until `has_changed` is true."""
        if self.has_changed():
            return
        parents = (parent for file in self._snapshot for parent in (file.parent, file.resolve().parent))
        directories = {path for path in (*self._roots, *parents) if path.is_dir()} or {Path.cwd()}
        events = watch(
            *directories, watch_filter=None, recursive=False, step=_DEBOUNCE_MILLISECONDS,
            rust_timeout=_RESCAN_MILLISECONDS, yield_on_timeout=True, ignore_permission_denied=True,
        )  # fmt: skip
        with closing(events):
            try:
                next(_ for _ in events if self.has_changed())
            except FileNotFoundError:
                return  # a directory was removed before it could be watched, which is a change

    def _list_files(self) -> Iterator[Path]:
        yield from self.dependencies
        for root in self._roots:
            if root.is_dir():
                yield from _list_searched_files(root)
            else:
                yield root
                if root.suffix == ".py":  # a script that fails to load reports no dependencies
                    yield from root.parent.glob("*.py")


class IncrementalJudge:
    """Judges successive versions of some files in `pool`, and reuses the results of unchanged claims."""

    def __init__(self, pool: WorkerPool, judge: Judge) -> None:
        self._pool, self._judge = pool, judge
        self._results: list[Result] = []
        self._python_snapshot: _Snapshot = {}
        self.judged_count = 0  # of the last call of `judge_files`

    def judge_files(self, files: Sequence[ClaimFile], is_cancelled: Callable[[], bool]) -> Generator[Result]:
        """Yield the results of the claims of `files` in order. Stop early once `is_cancelled` is true."""
        python_snapshot = _take_snapshot(
            path for file in files if file.is_python for path in file.dependencies
        )
        # Comparing claims cannot detect a change to a Python function that they hold.
        is_python_changed, self._python_snapshot = python_snapshot != self._python_snapshot, python_snapshot
        if is_python_changed:
            self._pool.close()
        previous = ResultIndex(self._results)
        entries = [
            (claim, None if file.is_python and is_python_changed else _reuse_result(previous, claim))
            for file in files
            for claim in file.claims
        ]
        self._results = [result for _, result in entries if result]
        changed = [claim for claim, result in entries if result is None]
        self.judged_count = len(changed)
        with closing(
            self._pool.judge_claims(changed, self._judge, self._results.append, is_cancelled)
        ) as judged:
            for _, reused in entries:
                if (result := reused or next(judged, None)) is None:
                    return
                yield result


def _reuse_result(previous: ResultIndex, claim: Claim) -> Result | None:
    """The previous result of a claim with the same content, for `claim` at its current location."""
    if (result := previous.find_result(claim)) is None:
        return None
    corrected = (
        replace(result.corrected, claim=claim.corrected) if result.corrected and claim.corrected else None
    )
    return replace(result, claim=claim, corrected=corrected)


def _list_searched_files(root: Path) -> Iterator[Path]:
    for directory, subdirectories, names in root.walk():
        subdirectories[:] = [name for name in subdirectories if is_searched_directory(directory / name)]
        visible = (name for name in names if not name.startswith("."))
        yield from (directory / name for name in visible if name.lower().endswith(_SEARCHED_SUFFIXES))


def _take_snapshot(files: Iterable[Path]) -> _Snapshot:
    return {file.absolute(): _get_version(file) for file in files}


def _get_version(file: Path) -> _FileVersion | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return _FileVersion(status.st_ino, status.st_size, status.st_ctime_ns, status.st_mtime_ns)
