"""Writing output files atomically, without replacing a document that derive did not write."""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from derive.errors import InputError
from derive.output.files_signature import is_generated_document, sign_document


def check_output_path(path: str | os.PathLike[str], *, force: bool = False) -> None:
    """Raise InputError if the directory of `path` is missing, or if writing to `path` would lose data.

    Without `force`, an existing regular file must be empty or an unmodified output of derive.
    """
    target = Path(path)
    if not target.parent.is_dir():
        raise InputError(f"cannot write {target}: there is no directory {target.parent}")
    if target.is_dir():
        raise InputError(f"cannot write {target}: it is a directory")
    if force or not target.is_file():
        return
    try:
        content = target.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the existing {target}: {error.strerror}") from None
    if content and not is_generated_document(content, target.suffix):
        raise InputError(
            f"{target} exists, and derive did not write it or it was edited since; "
            "choose another path, or pass --force to replace it"
        )


def write_document(path: str | os.PathLike[str], content: str | bytes, *, force: bool = False) -> None:
    """Write `content` to `path` with the signature for its suffix, subject to `check_output_path`."""
    check_output_path(path, force=force)
    write_atomically(path, sign_document(_encode_content(content), Path(path).suffix))


def write_atomically(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Write `content` (text as UTF-8) to `path` atomically: on failure the existing file is unchanged."""
    target = Path(path)
    try:
        if target.exists() and not target.is_file():
            target.write_bytes(_encode_content(content))  # a pipe or a device cannot be renamed over
        else:
            _replace_file(Path(os.path.realpath(target)), _encode_content(content))
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write {target}: {error.strerror or error}") from None


def _encode_content(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def _replace_file(target: Path, content: bytes) -> None:
    # A file in a temporary directory gets its mode from the umask; `mkstemp` would give 0o600.
    with TemporaryDirectory(dir=target.parent, prefix=".derive-") as directory:
        temporary_path = Path(directory, "output")
        with temporary_path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            target.open("ab").close()  # raises for a read-only target, which a rename would replace
            shutil.copymode(target, temporary_path)
        temporary_path.replace(target)
