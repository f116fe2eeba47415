"""Results as Markdown with formulas, for Jupyter."""

import re

from derive.claims import Result
from derive.output.report.content import ReportField, build_entry
from derive.output.typesetting.displays import Display, InlineMath, Note, Row, render_math_mode
from derive.output.typesetting.escape import escape_text

_WIDTH = 44.0  # em


def render_result_markdown(result: Result) -> str:
    """The verdict of `result`, its statement, and its supporting fields."""
    entry = build_entry(result, _WIDTH)
    summary = f" ({_escape_markdown(entry.summary)})" if entry.summary else ""
    blocks = [f"**{entry.verdict}**{summary}: {_escape_markdown(result.claim.id)}"]
    blocks += [block for field in (*entry.findings, *entry.support) for block in _format_field(field)]
    return "\n\n".join(blocks)


def _format_field(field: ReportField) -> list[str]:
    label = f"*{field.label}:* " if field.label else ""
    paragraph = (label + "  \n".join(map(_format_line, field.lines))).strip()
    equations = (f"$$\n{render_math_mode(_inline_notes(rows))}\n$$" for rows in field.displays)
    return [*filter(None, [paragraph]), *equations]


def _format_line(pieces: Note) -> str:
    return "".join(
        f"${piece}$" if isinstance(piece, InlineMath) else _escape_markdown(piece) for piece in pieces
    )


def _inline_notes(rows: Display) -> Display:
    """Append each note to its row, because not every notebook renders equation tags."""
    notes = (
        "".join(
            piece if isinstance(piece, InlineMath) else rf"\text{{{escape_text(piece)}}}"
            for piece in row.note
        )
        for row in rows
    )
    return [
        Row(row.left, row.right + (rf" \qquad {{\scriptstyle {note}}}" if note else ""))
        for row, note in zip(rows, notes, strict=True)
    ]


def _escape_markdown(text: str) -> str:
    """`text` with every character that Markdown, HTML or MathJax interprets as an HTML entity."""
    escaped = re.sub(
        r"[\\`*_\[\]<>&~|#]|^[-+=]", lambda match: f"&#{ord(match[0])};", re.sub(r"\s+", " ", text)
    )
    return escaped.replace("$", "<span>&#36;</span>")  # MathJax pairs dollar signs only within one element
