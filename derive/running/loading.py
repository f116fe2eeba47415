"""Loading claims from paths."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING
lazy from importlib import import_module

from derive.errors import InputError
from derive.running.manuscript_search import MANUSCRIPT_SUFFIXES
from derive.running.selection import format_suggestions, select
lazy import derive.checks as bundled_suite
lazy from derive.parser import parse_file
lazy from derive.parser.latex import read_manuscript
lazy from derive.running.discovery import find_claim_files
lazy from derive.running.python_files import extract_claims, run_script
lazy from derive.suite import read_manifest

if TYPE_CHECKING:  # a lazy name in the annotation of a dataclass field would trigger its import
    from derive.claims import Claim
    from derive.suite import Manifest, SuiteSection

type PathArguments = Iterable[str | os.PathLike[str]] | str | os.PathLike[str]


@dataclass(frozen=True)
class ClaimFile:
    """The claims of one input file."""

    name: str
    claims: tuple[Claim, ...]
    understood: tuple[str, ...] = ()  # the model of a derivation file, as it was parsed
    dependencies: tuple[Path, ...] = ()  # every file that the loader read, this one included
    is_python: bool = False
    manifest: Manifest | None = None  # of the directory through which the file was found
    section: SuiteSection | None = None
    skipped_count: int = 0  # the displays of a manuscript that are left out

    @property
    def title(self) -> str:
        """The heading of the file in a report."""
        return self.section.title if self.section else self.name


def load(paths: PathArguments = ()) -> list[Claim]:
    """The claims in manuscripts, derivation files, scripts and directories. No path: the bundled suite."""
    return collect_claims(load_claim_files(paths))


def load_claim_files(paths: PathArguments = (), included: list[Path] | None = None) -> list[ClaimFile]:
    """As `load`, grouped by file. A file that `paths` names twice is read once.

    The files that manuscripts include are appended to `included`, even if loading fails.
    """
    roots = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not roots:
        return _load_bundled_suite()
    files: dict[Path, ClaimFile] = {}
    try:
        for root in roots:
            manifest = read_manifest(root) if root.is_dir() else None
            for path, section in _list_inputs(root, manifest).items():
                if path.resolve() not in files:
                    files[path.resolve()] = replace(
                        _read_file(path, included), manifest=manifest, section=section
                    )
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from None
    return list(files.values())


def collect_claims(files: Iterable[ClaimFile]) -> list[Claim]:
    """The claims of all `files`, in order."""
    return [claim for file in files for claim in file.claims]


def count_skipped(files: Iterable[ClaimFile]) -> int:
    """The number of displays that the manuscripts among `files` leave out."""
    return sum(file.skipped_count for file in files)


def filter_claim_files(files: Sequence[ClaimFile], prefixes: Iterable[str]) -> list[ClaimFile]:
    """`files` with only the claims that `select` keeps for `prefixes`. Files left empty are dropped."""
    selected = set(map(id, select(collect_claims(files), prefixes)))
    filtered = (
        replace(file, claims=tuple(claim for claim in file.claims if id(claim) in selected)) for file in files
    )
    return [file for file in filtered if file.claims]


def get_common_manifest(files: Iterable[ClaimFile]) -> Manifest | None:
    """The manifest of `files`, if they all belong to one suite."""
    manifests = {file.manifest for file in files}
    return manifests.pop() if len(manifests) == 1 else None


def _load_bundled_suite() -> list[ClaimFile]:
    """Its files are imported as modules, which shares their helpers and uses the cached bytecode."""
    directory = Path(bundled_suite.__path__[0])
    manifest = read_manifest(directory)
    files = []
    for path, section in _list_inputs(directory, manifest).items():
        name = f"checks/{path.name}"
        claims = extract_claims(vars(import_module(f"{bundled_suite.__name__}.{path.stem}")), name)
        files.append(ClaimFile(name, claims, (), (path,), True, manifest, section))
    return files


def _list_inputs(root: Path, manifest: Manifest | None) -> dict[Path, SuiteSection | None]:
    """The files that `root` stands for: the sections of `manifest`, then the others that a search finds."""
    if not root.exists():
        siblings = [str(sibling) for sibling in sorted(root.parent.glob("*")) if sibling != root]
        raise InputError(f"{root}: no such file or directory{format_suggestions(str(root), siblings)}")
    if not root.is_dir():
        return {root: None}
    inputs: dict[Path, SuiteSection | None] = {}
    inputs.update((section.file, section) for section in (manifest.sections if manifest else ()))
    inputs.update(dict.fromkeys(find_claim_files(root, excluded=frozenset(inputs))))
    if not inputs:
        raise InputError(
            f"{root} holds no *.derive file, no manuscript with a `% derive:` comment, "
            "and no Python file that imports derive and sets `claims`"
        )
    return inputs


def _read_file(path: Path, included: list[Path] | None) -> ClaimFile:
    if path.suffix.lower() in MANUSCRIPT_SUFFIXES:
        manuscript = read_manuscript(path, included)
        claims, understood = tuple(manuscript.claims), tuple(manuscript.understood)
        dependencies = (path, *manuscript.dependencies)
        return ClaimFile(str(path), claims, understood, dependencies, skipped_count=manuscript.skipped_count)
    return _read_python_file(path) if path.suffix == ".py" else _read_derivation_file(path)


def _read_python_file(path: Path) -> ClaimFile:
    script = run_script(path)
    claims = extract_claims(script.namespace, str(path))
    return ClaimFile(str(path), claims, dependencies=(path, *script.imported_files), is_python=True)


def _read_derivation_file(path: Path) -> ClaimFile:
    derivation = parse_file(path)
    return ClaimFile(str(path), tuple(derivation.claims), tuple(derivation.understood), (path,))
