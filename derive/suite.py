"""The manifest of a suite: the `suite.toml` that describes a directory of claims."""

import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from derive.errors import InputError

MANIFEST_NAME = "suite.toml"
IMAGE_SUFFIXES = (".svg", ".png", ".pdf")


@dataclass(frozen=True)
class SuiteSection:
    """One file of claims. Sections with the same `chapter` share a row in the table of verdicts."""

    file: Path
    title: str
    chapter: str = ""


@dataclass(frozen=True)
class SuiteFigure:
    """A figure of the report: `images` in alternative formats, or what `function` in `script` draws."""

    number: str
    caption: str = ""
    images: tuple[Path, ...] = ()
    script: Path | None = None
    function: str = ""


@dataclass(frozen=True)
class SlipOccurrence:
    """The erratum `id` in the document's own notation. `sides` explains the values of its witness."""

    id: str
    location: str = ""
    printed: str = ""
    corrected: str = ""
    sides: str = ""


@dataclass(frozen=True)
class Slip:
    """One mistake of the document, and the errata in which it occurs."""

    title: str
    occurrences: tuple[SlipOccurrence, ...]


@dataclass(frozen=True)
class Manifest:
    """The document that a suite verifies. docs/suites.md describes the fields."""

    title: str
    authors: tuple[str, ...] = ()
    version: str = ""
    reference: str = ""
    provenance: str = ""
    errata_introduction: str = ""
    is_transcribed: bool = False
    typesets_notes: bool = False
    sections: tuple[SuiteSection, ...] = ()
    figures: tuple[SuiteFigure, ...] = ()
    slips: tuple[Slip, ...] = ()  # the most consequential first

    @property
    def author_names(self) -> str:
        """The authors as "A, B and C"."""
        return " and ".join(filter(None, [", ".join(self.authors[:-1]), *self.authors[-1:]]))

    @property
    def edition(self) -> str:
        """The reference and the version, as in "arXiv:0000.00000, version 2"."""
        return ", ".join(filter(None, [self.reference, self.version and f"version {self.version}"]))


def read_manifest(directory: Path) -> Manifest | None:
    """The manifest of `directory`, or None if it has none. Raises InputError for an invalid one."""
    path = directory / MANIFEST_NAME
    if not path.is_file():
        return None
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: {error}") from None
    table = _ManifestTable(values, str(path), directory)
    manifest = Manifest(
        title=table.pop_string("title", is_required=True),
        authors=table.pop_strings("authors"),
        version=table.pop_string("version"),
        reference=table.pop_string("reference"),
        provenance=table.pop_string("provenance"),
        errata_introduction=table.pop_string("errata_introduction"),
        is_transcribed=table.pop_boolean("transcribed"),
        typesets_notes=table.pop_boolean("typeset_notes"),
        sections=tuple(map(_read_section, table.pop_tables("sections"))),
        figures=tuple(map(_read_figure, table.pop_tables("figures"))),
        slips=tuple(map(_read_slip, table.pop_tables("errata"))),
    )
    table.reject_unknown_keys()
    _reject_duplicates(path, "section file", [str(section.file) for section in manifest.sections])
    _reject_duplicates(path, "figure number", [figure.number for figure in manifest.figures])
    _reject_duplicates(path, "erratum", [each.id for slip in manifest.slips for each in slip.occurrences])
    return manifest


class _ManifestTable:
    """A TOML table whose keys are consumed with type checks. `location` starts each error message."""

    def __init__(self, values: Mapping[str, object], location: str, directory: Path) -> None:
        self._values, self._directory = dict(values), directory
        self._known_keys: list[str] = []
        self.location = location

    def pop_string(self, key: str, is_required: bool = False) -> str:
        value = self._pop_value(key, "", "a quoted string")
        if is_required and not value.strip():
            raise InputError(f"{self.location}: `{key}` is required")
        return " ".join(value.split())

    def pop_boolean(self, key: str) -> bool:
        return self._pop_value(key, False, "true or false")

    def pop_strings(self, key: str) -> tuple[str, ...]:
        return self._pop_list(key, str, "a list of strings")

    def pop_tables(self, key: str) -> Iterator[_ManifestTable]:
        for number, values in enumerate(self._pop_list(key, dict, f"a list of [[{key}]] tables"), 1):
            yield _ManifestTable(values, f"{self.location}: [[{key}]] number {number}", self._directory)

    def resolve_file(self, name: str) -> Path:
        if not (path := self._directory / name).is_file():
            raise InputError(f"{self.location}: there is no file {path}")
        return path

    def reject_unknown_keys(self) -> None:
        for key in self._values:
            known = ", ".join(self._known_keys)
            raise InputError(f"{self.location}: unknown key `{key}`; the keys are {known}")

    def _pop_value[T](self, key: str, default: T, expected: str) -> T:
        self._known_keys.append(key)
        value = self._values.pop(key, default)
        if not isinstance(value, type(default)):
            raise InputError(f"{self.location}: `{key}` must be {expected}, not {value!r}")
        return value

    def _pop_list[T](self, key: str, item_type: type[T], expected: str) -> tuple[T, ...]:
        items = self._pop_value(key, list[T](), expected)
        if not all(isinstance(item, item_type) for item in items):
            raise InputError(f"{self.location}: `{key}` must be {expected}, not {items!r}")
        return tuple(items)


def _read_section(table: _ManifestTable) -> SuiteSection:
    name = table.pop_string("file", is_required=True)
    title, chapter = table.pop_string("title"), table.pop_string("chapter")
    table.reject_unknown_keys()
    return SuiteSection(table.resolve_file(name), title or name, chapter)


def _read_figure(table: _ManifestTable) -> SuiteFigure:
    number, caption = table.pop_string("number", is_required=True), table.pop_string("caption")
    images, script, function = (
        table.pop_strings("images"),
        table.pop_string("script"),
        table.pop_string("function"),
    )
    table.reject_unknown_keys()
    if bool(images) == bool(script) or bool(script) != bool(function):
        raise InputError(f"{table.location}: a figure needs either `images`, or `script` and `function`")
    for name in images:
        if Path(name).suffix.lower() not in IMAGE_SUFFIXES:
            raise InputError(f"{table.location}: the image {name} must be one of {', '.join(IMAGE_SUFFIXES)}")
    script_path = table.resolve_file(script) if script else None
    return SuiteFigure(number, caption, tuple(map(table.resolve_file, images)), script_path, function)


def _read_slip(table: _ManifestTable) -> Slip:
    title = table.pop_string("title", is_required=True)
    occurrences = tuple(map(_read_occurrence, table.pop_tables("occurrences")))
    table.reject_unknown_keys()
    if not occurrences:
        raise InputError(f"{table.location}: a slip needs one or more [[errata.occurrences]]")
    return Slip(title, occurrences)


def _read_occurrence(table: _ManifestTable) -> SlipOccurrence:
    occurrence = SlipOccurrence(
        table.pop_string("id", is_required=True),
        *map(table.pop_string, ("location", "printed", "corrected", "sides")),
    )
    table.reject_unknown_keys()
    return occurrence


def _reject_duplicates(path: Path, description: str, values: list[str]) -> None:
    for value in values:
        if values.count(value) > 1:
            raise InputError(f"{path}: the {description} {value} is listed twice")
