"""From a LaTeX file to claims."""

from dataclasses import dataclass, replace
from itertools import chain, count
from os import PathLike
from pathlib import Path

from derive.claims import NAMED_INEQUALITIES, Claim
from derive.claims.claim import NUMERICS, resolve_justification
from derive.errors import InputError
from derive.parser.latex.directives import SectionCollector
from derive.parser.latex.first_run import describe_first_run
from derive.parser.latex.model import ClaimDraft, ModelReader, create_unreadable_claim
from derive.parser.latex.scanner import Scanner
from derive.parser.latex.tokens import read_source
from derive.parser.source import SourceText, suggest_name


@dataclass(frozen=True)
class Manuscript:
    """What a manuscript says. `understood` restates each model and each definition in the file language."""

    claims: list[Claim]
    understood: list[str]
    skipped_count: int  # displays under `skip` or `off`, and those with no relation
    dependencies: tuple[Path, ...]  # the included files


def read_manuscript(path: str | PathLike[str], dependencies: list[Path] | None = None) -> Manuscript:
    """The manuscript at `path`. Included files are appended to `dependencies`, even on failure."""
    return _read_claims(read_source(Path(path)), Path(path).parent, dependencies)


def parse_manuscript(text: str, name: str = "<text>") -> Manuscript:
    """The manuscript `text`. Included files are relative to the directory of `name`."""
    return _read_claims(SourceText(text, name), Path(name).parent, None)


def _read_claims(source: SourceText, directory: Path, dependencies: list[Path] | None) -> Manuscript:
    scanner = Scanner(source, directory)
    collector = SectionCollector(scanner)
    try:
        collector.collect()
    finally:
        if dependencies is not None:
            dependencies += scanner.dependencies
    if not collector.has_comment:
        raise InputError(describe_first_run(source.name, collector.leading_displays))
    linker, skipped_count = _ClaimLinker(), collector.skipped_count
    understood: list[str] = []
    for section in collector.sections:
        if section.items:
            reader = ModelReader(section, source.name)
            for draft in reader.read_claims():
                linker.add_claim(draft)
            understood += ["reset"] * bool(understood and reader.understood) + reader.understood
            skipped_count += reader.skipped_count
    if not linker.claims:
        raise InputError(
            f"{source.name}: no display after the first `% derive:` comment holds a claim to check"
        )
    return Manuscript(linker.claims, understood, skipped_count, tuple(scanner.dependencies))


class _ClaimLinker:
    """Makes ids unique, and resolves `by` against the earlier claims."""

    def __init__(self) -> None:
        self.claims: list[Claim] = []
        self._claims_by_id: dict[str, Claim] = {}

    def add_claim(self, draft: ClaimDraft) -> None:
        claim = draft.claim
        candidates = chain([claim.id], (f"{claim.id}-{number}" for number in count(2)))
        claim = replace(claim, id=next(name for name in candidates if name not in self._claims_by_id))
        if draft.by and draft.comment:
            try:
                entries = list(
                    dict.fromkeys(self._resolve_entry(entry.strip()) for entry in draft.by.split(","))
                )
            except InputError as error:
                claim = create_unreadable_claim(claim, draft.comment.make_error(str(error)))
            else:
                by = tuple(entry if isinstance(entry, str) else entry.id for entry in entries)
                claim = replace(
                    claim, by=by, lemmas=tuple(entry for entry in entries if isinstance(entry, Claim))
                )
        self.claims.append(claim)
        for name in claim.ids:
            self._claims_by_id.setdefault(name, claim)

    def _resolve_entry(self, entry: str) -> str | Claim:
        name = (
            entry.removeprefix(r"\eqref{").removeprefix(r"\ref{").removesuffix("}")
            if entry[:1] == "\\"
            else entry
        )
        if name in self._claims_by_id:
            return resolve_justification(self._claims_by_id[name])
        try:
            return resolve_justification(name)
        except InputError:
            hint = suggest_name(name, [*self._claims_by_id, NUMERICS, *NAMED_INEQUALITIES])
            raise InputError(
                f"`{name}` is neither the label of an earlier claim nor a name that `by` takes{hint}"
            ) from None
