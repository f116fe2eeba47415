"""The number of distinct slips among the errata of a run."""

from collections.abc import Sequence

from derive.claims import Result, Verdict
from derive.output.report.errata import group_errata
from derive.suite import Manifest


def describe_slips(results: Sequence[Result], manifest: Manifest | None) -> str:
    """A sentence with the counts of the errata page; empty if each erratum is a slip of its own."""
    entries = group_errata(results, manifest)
    erratum_count = sum(result.verdict is Verdict.ERRATUM for result in results)
    damage_count = sum(entry.is_transcription_damage for entry in entries)
    if (slip_count := len(entries) - damage_count) == erratum_count:
        return ""
    damage = f", and {damage_count} in its transcription" if damage_count else ""
    return f"Distinct slips among the {erratum_count} errata: {slip_count} in the document{damage}."
