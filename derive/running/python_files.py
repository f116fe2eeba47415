"""Running a user's Python file, and extracting its claims."""

import runpy
import sys
import traceback
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from derive.errors import DeriveError, InputError
lazy from derive.claims import Claim

_SCRIPT_PACKAGE = "_derive_claims"  # the package against which a script's relative imports resolve


class ExecutedScript(NamedTuple):
    """The globals of a script, and the files of the sibling modules that it imported."""

    namespace: Mapping[str, object]
    imported_files: tuple[Path, ...]


def run_script(file: Path) -> ExecutedScript:
    """Run `file` in `script_context`."""
    with script_context(file) as imported_files:
        namespace = execute_file(file)
    return ExecutedScript(namespace, tuple(imported_files))


def execute_file(file: Path) -> Mapping[str, object]:
    """The globals that `file` defines. Call it inside `script_context`."""
    return runpy.run_path(str(file), run_name=f"{_SCRIPT_PACKAGE}.{file.stem.replace('.', '_')}")


@contextmanager
def script_context(file: Path) -> Iterator[list[Path]]:
    """Allow imports from the directory of `file`, and redirect standard output to standard error.

    An exception becomes an InputError with its source location. On exit, the yielded list holds the files of
    the sibling modules that were imported.
    """
    try:
        with _isolated_imports(file.resolve().parent) as imported_files, redirect_stdout(sys.stderr):
            yield imported_files
    except (Exception, SystemExit) as error:
        raise InputError(_format_script_error(error, file)) from None


def extract_claims(namespace: Mapping[str, object], file_name: str) -> tuple[Claim, ...]:
    """The validated list `claims` of `namespace`. A claim with no `place` gets `file_name`."""
    claims = namespace.get("claims")
    if not isinstance(claims, list | tuple) or not claims:
        raise InputError(f"{file_name} must set `claims` to a list of one or more claims")
    for index, claim in enumerate(claims):
        if not isinstance(claim, Claim):
            raise InputError(
                f"{file_name}: claims[{index}] is a {type(claim).__name__}, not a claim; "
                'write claim("name", equal(a, b))'
            )
        if not all(isinstance(claim_id, str) and claim_id for claim_id in claim.ids):
            raise InputError(f"{file_name}: claims[{index}] needs a name as its id")
    [(claim_id, count)] = Counter(claim.id for claim in claims).most_common(1)
    if count > 1:
        raise InputError(f"{file_name}: {count} claims have the id {claim_id!r}")
    return tuple(claim if claim.place else replace(claim, place=file_name) for claim in claims)


@contextmanager
def _isolated_imports(directory: Path) -> Iterator[list[Path]]:
    """Resolve absolute and relative imports in `directory`, and remove those modules on exit.

    Otherwise the `model.py` of one directory would shadow that of the next.
    """
    initial_modules, dont_write_bytecode = set(sys.modules), sys.dont_write_bytecode
    sys.modules[_SCRIPT_PACKAGE] = package = ModuleType(_SCRIPT_PACKAGE)
    package.__path__ = [str(directory)]
    sys.path.append(str(directory))
    sys.dont_write_bytecode = True
    imported_files: list[Path] = []
    try:
        yield imported_files
    finally:
        added = sorted(set(sys.modules) - initial_modules)
        siblings = {
            name for name in added if "." not in name and _is_located_in(sys.modules[name], directory)
        }
        for name in added:
            if name.partition(".")[0] in {_SCRIPT_PACKAGE, *siblings}:
                module_file = getattr(sys.modules.pop(name), "__file__", None)
                imported_files += [Path(module_file)] if module_file else []
        sys.dont_write_bytecode = dont_write_bytecode
        if str(directory) in sys.path:
            sys.path.remove(str(directory))


def _is_located_in(module: ModuleType, directory: Path) -> bool:
    locations = getattr(module, "__path__", None) or [getattr(module, "__file__", None) or ""]
    return any(Path(location).parent == directory for location in locations)


def _format_script_error(error: BaseException, file: Path) -> str:
    """The message of `error`, located at its innermost frame in the directory of `file`."""
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        return _format_location(error.filename, error.lineno, error.offset or 1, error.text or "", error.msg)
    message = str(error) if isinstance(error, DeriveError) else f"{type(error).__name__}: {error}"
    directory = file.resolve().parent
    # linecache warns about the globals that runpy creates, which have no module spec.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        frames = traceback.extract_tb(error.__traceback__)
    for frame in reversed(frames):
        path = Path(frame.filename)
        if frame.lineno and path.is_file() and path.resolve().parent == directory:
            line = b"".join(path.read_bytes().splitlines()[frame.lineno - 1 : frame.lineno])
            column = len(line[: frame.colno or 0].decode(errors="replace")) + 1
            return _format_location(
                frame.filename, frame.lineno, column, line.decode(errors="replace"), message
            )
    return f"{file}: {message}"


def _format_location(file_name: str, line_number: int, column: int, source_line: str, message: str) -> str:
    source_line = source_line.rstrip().replace("\t", " ")
    return f"{file_name}:{line_number}:{column}: {message}\n    {source_line}\n    {'^':>{max(column, 1)}}"
