"""Makes pytest collect `*.derive` files and annotated manuscripts, with a test for each claim.

pytest loads this module in every project, so the rest of derive is imported lazily.
"""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

import pytest

from derive.errors import DeriveError
lazy from derive.output.results.terminal import TerminalPrinter
lazy from derive.running import DEFAULT_TIMEOUT, load
lazy from derive.running.judging import ClaimJudge
lazy from derive.running.manuscript_search import is_collected_manuscript
lazy from derive.running.messages import Workload
lazy from derive.running.worker import Worker


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini(
        "derive_timeout",
        "seconds after which a claim in a *.derive file or a manuscript is undecided",
        float | str,
        default="",
    )


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> DerivationFile | None:
    suffix = file_path.suffix.lower()
    is_manuscript = suffix in (".tex", ".ltx") and is_collected_manuscript(file_path)
    if is_manuscript or (suffix == ".derive" and not file_path.name.startswith(".")):
        return DerivationFile.from_parent(parent, path=file_path)
    return None


class DerivationFile(pytest.File):
    """The checks of one file run in one worker process, where they share cached integrals and lemmas."""

    def collect(self) -> Iterator[CheckItem]:
        try:
            claims = [claim for claim in load(self.path) if claim.kind != "show"]
        except DeriveError as error:
            raise self.CollectError(str(error)) from None
        self.claims = claims
        for index, claim in enumerate(claims):
            yield CheckItem.from_parent(self, name=claim.id, claim_index=index)

    def setup(self) -> None:
        self.workload = Workload(self.claims, ClaimJudge())
        self.worker = Worker(_read_timeout(self.config))
        self.addfinalizer(self.worker.stop_process)


class CheckItem(pytest.Item):
    """Passes if the claim at `claim_index` of `parent` passes."""

    def __init__(self, *, name: str, parent: DerivationFile, claim_index: int) -> None:
        super().__init__(name, parent)
        self._file, self._claim_index = parent, claim_index

    def runtest(self) -> None:
        result = self._file.worker.judge_claim(self._file.workload, self._claim_index)
        self.user_properties.append(("verdict", str(result.verdict)))
        if not result.passed:
            pytest.fail(TerminalPrinter().format_failure(result), pytrace=False)

    def reportinfo(self) -> tuple[os.PathLike[str], int, str]:
        place = re.fullmatch(r"(.+):(\d+)", self._file.claims[self._claim_index].place)
        return (Path(place[1]), int(place[2]) - 1, self.name) if place else (self.path, 0, self.name)


def _read_timeout(config: pytest.Config) -> float:
    """The setting `derive_timeout`, which may be a number or a string that holds one."""
    try:
        setting = config.getini("derive_timeout")
    except pytest.UsageError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    try:
        seconds = DEFAULT_TIMEOUT if setting == "" else float(setting)
    except ValueError:
        seconds = math.nan
    if not seconds > 0:
        message = f"derive_timeout must be a positive number of seconds, not {setting}"
        raise pytest.fail.Exception(message, pytrace=False)
    return seconds
