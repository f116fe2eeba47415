"""Which `*.tex` files a directory search and pytest collect. This module imports no parser."""

import re
from collections.abc import Iterator
from pathlib import Path

MANUSCRIPT_SUFFIXES = (".tex", ".ltx")
_DIRECTIVE = re.compile(rb"^(?:[^%\\\n]|\\.)*%+[ \t\xc2\xa0]*derive[ \t\xc2\xa0]*:", re.MULTILINE)
_DOCUMENT_CLASS = re.compile(rb"^[^%\n]*\\document(?:class|style)\b(?!\[[^]]*\]\{subfiles\})", re.MULTILINE)
_COMMENT = re.compile(rb"(?<!\\)%.*")
_INCLUDE = re.compile(rb"\\(?:input|include|subfile)\b\s*\{?\s*([^\s{}\\]+)")
_MAX_PARENT_LEVELS = 3  # above an included file, in which its main file is looked for


def is_collected_manuscript(path: Path) -> bool:
    """Whether `path` is a main file with a `% derive:` comment in it or in a file that it includes."""
    if path.suffix.lower() not in MANUSCRIPT_SUFFIXES or path.name.startswith("."):
        return False
    if not any(b"derive" in text and _DIRECTIVE.search(text) for _, text in _walk_includes(path)):
        return False
    return bool(_DOCUMENT_CLASS.search(_read_bytes(path))) or not _is_included(path.resolve())


def _is_included(path: Path) -> bool:
    candidates = (file for directory in path.parents[:_MAX_PARENT_LEVELS] for file in directory.glob("*.tex"))
    return any(
        included == path
        for file in candidates
        if file != path and _DOCUMENT_CLASS.search(_read_bytes(file))
        for included, _ in _walk_includes(file)
    )


def _walk_includes(main_file: Path) -> Iterator[tuple[Path, bytes]]:
    """`main_file` and the files under its directory that it includes, each with its content."""
    directory, visited = main_file.parent.resolve(), {main_file.resolve()}
    pending = list(visited)
    while pending:
        yield (path := pending.pop()), (text := _read_bytes(path))
        for name in _INCLUDE.findall(_COMMENT.sub(b"", text).replace(b"\0", b"")):
            for suffix in (".tex", ""):
                file = (directory / f"{name.decode(errors='replace')}{suffix}").resolve()
                if file not in visited and file.is_relative_to(directory):
                    visited.add(file)
                    pending.append(file)


def _read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes() if path.is_file() else b""
    except OSError:
        return b""
