"""The errata of a run, as a Markdown page: one entry for each slip, with its repeats under it."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from derive.claims import Finding, Measurement, Result, Verdict
from derive.output.name_disambiguation import NameDisambiguator
from derive.output.report.inline_math import round_sides
from derive.output.results.claim_text import format_conditions, format_statement
from derive.output.results.wrapping import wrap_formula, wrap_prose
from derive.suite import Manifest, SlipOccurrence

_WIDTH = 116  # columns
_LEGEND = (
    "Each entry gives the formula as printed, its correction, the verdict on the correction, and a witness: "
    "values at which the printed form fails, with its `left` and `right` sides there. In a limit, `left` is "
    "the value at the last point. `derive show ID` prints the statement as it is checked."
)
_DAMAGE_INTRODUCTION = (
    "These fail in the copy that the checks were written from, and probably not in the document. They are "
    "not counted above."
)


class ErrataEntry(NamedTuple):
    """A slip, with the description and the result of each of its occurrences."""

    title: str
    occurrences: tuple[tuple[SlipOccurrence, Result], ...]

    @property
    def is_transcription_damage(self) -> bool:
        return all(result.claim.origin == "transcription" for _, result in self.occurrences)

    @property
    def changes(self) -> list[str]:
        """The distinct `affects` sentences of the occurrences."""
        return list(dict.fromkeys(filter(None, (result.claim.affects for _, result in self.occurrences))))


def group_errata(results: Sequence[Result], manifest: Manifest | None = None) -> list[ErrataEntry]:
    """The slips of `manifest` in its order, and then the other errata among `results`.

    Of those, errata with the same `effect` and `affects` are one slip, and changes to theorems come first.
    """
    errata = [result for result in results if result.verdict is Verdict.ERRATUM]
    entries = []
    for slip in manifest.slips if manifest else ():
        occurrences = [(each, r) for each in slip.occurrences for r in errata if r.claim.id == each.id]
        entries += [ErrataEntry(slip.title, tuple(occurrences))] if occurrences else []
    described_ids = {occurrence.id for entry in entries for occurrence, _ in entry.occurrences}
    groups: dict[tuple[str, str, str], list[tuple[SlipOccurrence, Result]]] = {}
    for result in sorted(
        errata, key=lambda r: (not r.claim.affects, not r.claim.affects.startswith("Theorem"))
    ):
        if (claim := result.claim).id not in described_ids:
            key = claim.effect, claim.affects, claim.origin
            groups.setdefault(key, []).append((SlipOccurrence(claim.id), result))
    return entries + [ErrataEntry(group[0][0].id, tuple(group)) for group in groups.values()]


def render_errata_page(results: Sequence[Result], command: str, manifest: Manifest | None = None) -> str:
    """The errata among `results`. `command` repeats the run, and `manifest` describes the suite."""
    entries = group_errata(results, manifest)
    slips = [entry for entry in entries if not entry.is_transcription_damage]
    blocks = ["# Errata", _format_introduction(manifest) if manifest else "", *_format_changes(slips)]
    blocks.append(_wrap_paragraph(_escape_markdown(manifest.provenance)) if manifest else "")
    blocks += [
        _wrap_paragraph(_LEGEND),
        f"To regenerate this page, run\n\n{textwrap.indent(command, '    ')}",
    ]
    for number, entry in enumerate(slips, 1):
        blocks += [f"## {number}. {_escape_markdown(entry.title)}", *_format_entry(entry)]
    if damage := [entry for entry in entries if entry.is_transcription_damage]:
        blocks += ["## Probable damage in the transcription", _wrap_paragraph(_DAMAGE_INTRODUCTION)]
        for entry in damage:
            blocks += [f"### {_escape_markdown(entry.title)}", *_format_entry(entry)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _format_introduction(manifest: Manifest) -> str:
    authors = f" by {manifest.author_names}" if manifest.authors else ""
    edition = f" ({manifest.edition})" if manifest.edition else ""
    paragraph = f'Corrections to "{manifest.title}"{authors}{edition}. {manifest.errata_introduction}'
    return _wrap_paragraph(_escape_markdown(paragraph))


def _format_changes(slips: Sequence[ErrataEntry]) -> Iterator[str]:
    links_by_change: dict[str, list[str]] = {}
    for number, slip in enumerate(slips, 1):
        anchor = re.sub(r"[^\w -]", "", f"{number} {slip.title}".lower()).replace(" ", "-")
        for change in slip.changes:
            links_by_change.setdefault(change, []).append(f"[{number}](#{anchor})")
    if not links_by_change:
        yield f"Slips: {len(slips)}."
        return
    count = sum(bool(slip.changes) for slip in slips)
    yield f"**What changes.** Of the {len(slips)} slips, {count} bear on a numbered result:"
    yield "\n".join(
        _wrap_paragraph(f"{_escape_markdown(change)} See {', '.join(links)}.", "- ")
        for change, links in links_by_change.items()
    )
    if other_count := len(slips) - count:
        yield f"The other {other_count} leave every theorem, proposition, lemma and corollary as stated."


def _format_entry(entry: ErrataEntry) -> Iterator[str]:
    effects: set[str] = set()
    for index, (occurrence, result) in enumerate(entry.occurrences):
        claim = result.claim
        heading = _escape_markdown(", ".join(claim.ids))
        heading = (
            f"**{_escape_markdown(occurrence.location)}** ({heading})."
            if occurrence.location
            else f"**{heading}**."
        )
        effect = "The same slip." if claim.effect in effects else _escape_markdown(claim.effect)
        effects.add(claim.effect)
        doubt = " *Possibly damage in the transcription.*" if claim.origin == "either" and not index else ""
        yield _wrap_paragraph(f"{heading} {effect}{doubt}")
        wrap = wrap_prose if occurrence.printed else wrap_formula
        rows = _list_rows(occurrence, result)
        # An indented code block, unlike a fenced one, cannot be closed by its content.
        yield "\n".join(wrap(line, _WIDTH, f"    {label:<11}", " " * 17) for label, line in rows if line)


def _list_rows(occurrence: SlipOccurrence, result: Result) -> Iterator[tuple[str, str]]:
    """The formulas that `occurrence` gives, or else those that were checked, and the witness."""
    corrected, broken = result.corrected, result.broken
    assert corrected is not None and broken is not None
    yield "printed", occurrence.printed or format_statement(broken.parts, NameDisambiguator())
    if occurrence.corrected:
        yield "corrected", occurrence.corrected
    else:
        valid_links = {finding.parts for finding in result.findings if not finding.verdict.fails}
        changed = [finding for finding in corrected.findings if finding.parts not in valid_links]
        for finding in changed or corrected.findings:
            yield "corrected", format_statement(finding.parts, NameDisambiguator())
        yield "for", format_conditions(corrected.claim, include_default_ranges=False)
    yield "verdict", corrected.verdict
    for index, line in enumerate(filter(None, [*_format_witness(broken), occurrence.sides])):
        yield "" if index else "witness", line


def _get_instance_values(measurement: Measurement) -> dict[str, str]:
    return {**measurement.sizes, **measurement.parameters, **measurement.priors}


def _format_witness(finding: Finding) -> Iterator[str]:
    if (witness := finding.witness) is None:
        return
    values = _get_instance_values(witness)
    if "stays bounded" not in finding.parts:
        left, right = round_sides(witness)
        yield "; ".join(f"{name} = {value}" for name, value in values.items())
        yield f"left {left}, right {right}, error {witness.error}"
        return
    points = [_get_instance_values(measurement) for measurement in finding.measurements]
    varying = [name for name in values if any(point[name] != values[name] for point in points)]
    yield "; ".join(f"{name} = {value}" for name, value in values.items() if name not in varying)
    for point, measurement in list(zip(points, finding.measurements, strict=True))[-3:]:
        yield f"{measurement.left} at {', '.join(f'{name} = {point[name]}' for name in varying)}"


def _escape_markdown(text: str) -> str:
    """`text` with a backslash only where Markdown needs one, so that the source stays readable."""
    return re.sub(r"[\\`*\[\]~$]|(?<![^\W_])_|<(?![\s=])|&(?=[\w#]+;)", r"\\\g<0>", " ".join(text.split()))


def _wrap_paragraph(paragraph: str, bullet: str = "") -> str:
    lines = textwrap.wrap(paragraph, _WIDTH - len(bullet), break_on_hyphens=False, break_long_words=False)
    # No line may start a list, a quotation or a heading.
    lines = [re.sub(r"^(\d+(?=[.)](?: |$))|(?=[-+=>#]))", r"\1\\", line) for line in lines]
    return bullet + ("\n" + " " * len(bullet)).join(lines)
