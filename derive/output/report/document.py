"""The report on a run, as a LaTeX document or as one self-contained HTML page."""

import platform
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from itertools import count

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from derive.claims import Result, Verdict
from derive.output.report.content import ReportEntry, build_entry, typeset_note
from derive.output.report.figures import ReportFigure
from derive.output.report.slips import describe_slips
from derive.output.results import summary
from derive.output.results.result_index import ResultIndex
from derive.output.typesetting.displays import Display, InlineMath, Note, Row, render_text_mode
from derive.output.typesetting.escape import escape_text
from derive.suite import Manifest
lazy from derive.output.typesetting.mathml import convert_to_mathml

_LATEX_WIDTH, _HTML_WIDTH = 45.0, 42.0  # em
_LIBRARIES = ("spiked-derive", "sympy", "mpmath", "numpy", "scipy", "python-flint")
_MAX_WORD_LENGTH = 28  # characters; a longer path or number may break across lines
_MAX_REPEATED_ROWS = 3  # a longer derivation is printed once, and then referenced
_SEED_NOTE = "Random seeds are constants, so the same versions draw the same instances."
_NOTATION_NOTE = (
    "A dot between vectors is the overlap, with its 1/n. Where two different Hamiltonians or abbreviations "
    "in one claim would print alike, the second is marked II."
)
_VERDICT_DESCRIPTIONS = frozendict(
    {
        Verdict.PROVED: "A symbolic proof, confirmed by an independent numerical cross-check.",
        Verdict.CHECKED: "No proof, but numbers settle it: an analytic equality, or two constants.",
        Verdict.EVIDENCE: "No proof; a search or a trend found nothing against it. Not counted as verified.",
        Verdict.ERRATUM: "False as printed. The correction has a verdict of its own.",
        Verdict.REFUTED: "False, with a witness.",
        Verdict.UNDECIDED: "Neither verified nor refuted, for the reason given.",
        Verdict.DEFINED: "A definition, with nothing to check.",
        Verdict.UNTESTED: "Not settled by the suite, for the reason given.",
    }
)
_UNACCEPTED_DESCRIPTION = "Fails: only evidence was found, and the claim is not stated by numerics."


@dataclass(frozen=True)
class Report:
    """`sections` pairs each heading with its results, and `command` is the command line that repeats the run.

    `manifest` describes the verified document. `lemma_results` holds the lemmas that no section lists.
    """

    sections: Sequence[tuple[str, Sequence[Result]]]
    command: str = ""
    manifest: Manifest | None = None
    figures: Sequence[ReportFigure] = ()
    lemma_results: Sequence[Result] = ()
    skipped_count: int = 0  # displays that manuscripts leave out

    def html(self) -> str:
        """The page, with its formulas in MathML and its figures inline."""
        environment = _create_environment(autoescape=True)
        environment.filters.update(math=_render_mathml, note=_render_html_note)
        return environment.get_template("report.html.jinja").render(self._build_context(_HTML_WIDTH))

    def latex(self, stem: str = "report") -> tuple[str, dict[str, bytes]]:
        """The document, and by file name the figure files that it includes. Their names start with `stem`."""
        environment = _create_environment(autoescape=False).overlay(
            block_start_string="<%", block_end_string="%>", variable_start_string="<<",
            variable_end_string=">>", comment_start_string="<#", comment_end_string="#>",
        )  # fmt: skip
        environment.filters.update(
            text=_escape_breakable,
            note=_render_latex_note,
            display=partial(render_text_mode, width=_LATEX_WIDTH),
        )
        context = self._build_context(_LATEX_WIDTH)
        source = environment.get_template("report.tex.jinja").render(
            context, stem=stem, history=_PrintHistory()
        )
        return source, {
            figure.get_latex_file_name(stem): figure.render_latex_file() for figure in self.figures
        }

    def _build_context(self, width: float) -> dict[str, object]:
        results = [result for _, section_results in self.sections for result in section_results]
        lemma_results = ResultIndex([*self.lemma_results, *results])
        anchors = (f"claim-{number}" for number in count(1))
        sections = [
            (
                heading,
                [build_entry(result, width, next(anchors), self.manifest, lemma_results) for result in rows],
            )
            for heading, rows in self.sections
        ]
        entries = [entry for _, section_entries in sections for entry in section_entries]
        entry_by_claim = {
            id(claim): entry for entry in entries for claim in (entry.claim, entry.claim.corrected) if claim
        }
        errata = [entry for entry in entries if entry.verdict is Verdict.ERRATUM]
        changes, counts = summary.group_errata_by_change(results), summary.count_outcomes(results)
        return {
            "title": "Verification report",
            "manifest": self.manifest,
            "sections": sections,
            "claim_count": len(entries),
            "counts": [(outcome, number, _describe_outcome(outcome)) for outcome, number in counts.items()],
            "verdicts": list(dict.fromkeys(outcome.verdict for outcome in counts)),
            "failures": [entry for entry in entries if not entry.passed],
            "displays": [entry for entry in entries if entry.claim.reading or entry.claim.unreadable],
            "skipped": summary.format_skipped(self.skipped_count),
            "errata": errata,
            "slips": describe_slips(results, self.manifest),
            "changes": [
                (typeset_note(change, self.manifest), [entry_by_claim[id(claim)] for claim in claims])
                for change, claims in changes.items()
            ],
            "minor_errata_count": len(errata) - sum(map(len, changes.values())),
            "figures": self.figures,
            "find_entry": lambda result: entry_by_claim.get(id(result.claim)) if result else None,
            "get_outcome": summary.get_outcome,
            "notation_note": _NOTATION_NOTE,
            "command": self.command,
            "seed_note": _SEED_NOTE,
            "versions": ", ".join(
                [f"Python {platform.python_version()}", *(f"{name} {version(name)}" for name in _LIBRARIES)]
            ),
        }


class _PrintHistory:
    """The derivations and definitions that the LaTeX document has printed so far."""

    def __init__(self) -> None:
        self._definitions: dict[str, Display] = {}
        self._derivations: dict[tuple[Row, ...], ReportEntry] = {}

    def register_derivation(self, rows: Display, entry: ReportEntry) -> ReportEntry:
        """The entry that prints `rows`: the first that has them, or `entry` itself if they are short."""
        return self._derivations.setdefault(tuple(rows), entry) if len(rows) > _MAX_REPEATED_ROWS else entry

    def register_definitions(self, glossary: Sequence[Display]) -> list[Display]:
        """The definitions in `glossary` that differ from the last printed one of the same name."""
        changed = []
        for rows in glossary:
            name = (rows[0].left or rows[0].right).partition(" = ")[0]
            changed += [rows] if self._definitions.get(name) != rows else []
            self._definitions[name] = rows
        return changed


def _describe_outcome(outcome: summary.Outcome) -> str:
    return _UNACCEPTED_DESCRIPTION if outcome.is_unaccepted else _VERDICT_DESCRIPTIONS[outcome.verdict]


def _create_environment(autoescape: bool) -> Environment:
    return Environment(
        loader=PackageLoader("derive.output.report", "."), autoescape=autoescape, undefined=StrictUndefined,
        trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True,
    )  # fmt: skip


def _render_mathml(tex: str, is_display: bool = True) -> Markup:
    return Markup(convert_to_mathml(tex, is_display) if tex else "")


def _render_html_note(pieces: Note) -> Markup:
    return Markup().join(
        _render_mathml(piece, False) if isinstance(piece, InlineMath) else piece for piece in pieces
    )


def _render_latex_note(pieces: Note) -> str:
    return "".join(
        f"${piece}$" if isinstance(piece, InlineMath) else _escape_breakable(piece) for piece in pieces
    )


def _escape_breakable(text: object) -> str:
    """`text` escaped for LaTeX, with break points inside words longer than _MAX_WORD_LENGTH."""

    def escape_word(word: str) -> str:
        pieces = re.findall(r"[^/-]{1,20}[/-]*|[/-]+", word) if len(word) > _MAX_WORD_LENGTH else [word]
        return r"\allowbreak{}".join(map(escape_text, pieces))

    return re.sub(r"\S+|\s+", lambda match: " " if match[0].isspace() else escape_word(match[0]), str(text))
