"""Searching a directory for files of claims, without running any of them."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
lazy import ast
lazy import symtable
lazy import warnings

from derive.running.manuscript_search import is_collected_manuscript

_DERIVE_IMPORT_PATTERN = re.compile(rb"^[ \t]*(from|import)[ \t]+derive\b", re.MULTILINE)
_CLAIMS_ASSIGNMENT_PATTERN = re.compile(rb"^claims\b", re.MULTILINE)


def find_claim_files(directory: Path, excluded: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """The files of claims under `directory` that are not in `excluded`, in natural order."""
    try:
        entries = sorted(directory.iterdir(), key=lambda entry: (_split_digits(entry.stem), entry.name))
    except OSError as error:
        _warn_skipped(directory, error.strerror)
        return
    for entry in entries:
        if entry.name.startswith(".") or entry in excluded:
            continue
        if is_searched_directory(entry):
            yield from find_claim_files(entry, excluded)
        elif entry.suffix.lower() == ".derive":
            if entry.is_file():
                yield entry
            elif not entry.exists():
                _warn_skipped(entry, "the target of the symbolic link does not exist")
        elif (
            entry.suffix == ".py" and not entry.name.startswith("_") and _is_claims_script(entry)
        ) or is_collected_manuscript(entry):
            yield entry


def is_searched_directory(path: Path) -> bool:
    """Whether `path` is a directory that is neither hidden, a symbolic link nor a virtual environment."""
    is_visible = not path.name.startswith(".")
    return is_visible and path.is_dir(follow_symlinks=False) and not os.path.exists(path / "pyvenv.cfg")


def _is_claims_script(file: Path) -> bool:
    """Whether `file` assigns a global `claims` and imports derive."""
    source = _read_source(file)
    if b"claims" not in source:
        return False
    try:
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
            symbols = symtable.symtable(source, str(file), "exec")  # type: ignore[arg-type]
    except SyntaxError, ValueError, RecursionError, MemoryError:
        # A file of claims with a syntax error must be loaded, so that the error is reported.
        return bool(_CLAIMS_ASSIGNMENT_PATTERN.search(source)) and _has_derive_import(file, set())
    is_assigned = "claims" in symbols.get_identifiers() and symbols.lookup("claims").is_assigned()
    return is_assigned and _has_derive_import(file, set())


def _has_derive_import(file: Path, visited: set[Path]) -> bool:
    """Whether `file` imports derive, directly or through a sibling module that is not in `visited`."""
    visited.add(file)
    source = _read_source(file)
    try:
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
            modules = list(_list_imported_modules(ast.parse(source)))
    except SyntaxError, ValueError, RecursionError, MemoryError:
        if _DERIVE_IMPORT_PATTERN.search(source):
            return True
        modules = [name.decode() for name in re.findall(rb"(?m)^(?:from|import) +\.?([\w.]+)", source)]
    if any(module.partition(".")[0] == "derive" for module in modules):
        return True
    stems = (file.parent.joinpath(*module.split(".")) for module in modules)
    siblings = (path for stem in stems for path in (stem.with_name(f"{stem.name}.py"), stem / "__init__.py"))
    return any(
        path not in visited and _has_derive_import(path, visited) for path in siblings if path.is_file()
    )


def _list_imported_modules(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module:
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            yield from (alias.name for alias in node.names)


def _read_source(file: Path) -> bytes:
    """The content of `file`; empty if it is not a readable regular file."""
    try:
        return file.read_bytes() if file.is_file() else b""
    except OSError as error:
        _warn_skipped(file, error.strerror)
        return b""


def _warn_skipped(path: Path, reason: str | None) -> None:
    print(f"warning: skipped {path}: {reason}", file=sys.stderr)


def _split_digits(name: str) -> list[str | int]:
    """A sort key that orders section_2 before section_10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))]
