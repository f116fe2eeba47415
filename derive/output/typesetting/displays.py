"""Statements as rows that fit a page, and those rows as amsmath environments."""

import textwrap
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from sympy import Basic

from derive.claims import Statement
from derive.expressions import Channel, Definition, Entry, Index, Model, Signal, resolve_named_definition
from derive.output.typesetting.escape import escape_text
from derive.output.typesetting.font_metrics import compute_text_width
from derive.output.typesetting.line_breaking import Line, break_lines, measure_boxes, render_line
from derive.output.typesetting.printer import FormulaPrinter
from derive.priors import AnyPrior

_RELATIONS = {
    "=": "=", "<=": r"\le", ">=": r"\ge", "<": "<", ">": ">", "!=": r"\ne", "->": r"\longrightarrow",
    "~": r"\sim", "≤": r"\le", "≥": r"\ge", "≠": r"\ne", "→": r"\longrightarrow", "≈": r"\approx",
}  # fmt: skip
_ONE_SIDED_ARROWS = {"from above": r"\downarrow", "from below": r"\uparrow"}
_MAX_LEFT_SIDE_FRACTION = 0.36  # of the line; a wider left-hand side gets a line of its own
_MAX_NOTE_FRACTION = 0.55  # of the line; a wider note goes below its step
_MAX_LONG_CHAIN_FRACTION = 0.8  # of the line, for a chain of four members or more in a single row
_RELATION_GAP = 0.3  # em
_NOTE_SCALE, _NOTE_GAP = 0.87, 2.0
_MAX_TEXT_SEGMENT_LENGTH = 24  # characters; a line can end between two segments
_MAX_UNBROKEN_ROWS, _MAX_ROWS_PER_BLOCK = 12, 150  # TeX holds a whole block in memory


class InlineMath(str):
    """Inline LaTeX, among the plain text of a note or a statement."""


type Note = tuple[str, ...]


class Row(NamedTuple):
    """`left & right`, with a note at the right margin."""

    left: str
    right: str
    note: Note = ()


type Display = list[Row]


class ChainMember(NamedTuple):
    """One member of a chain, after its relation. `short_note` replaces a `note` that does not fit by it."""

    relation: str
    tex: str
    note: Note = ()
    short_note: Note = ()


def format_distinctly(printer: FormulaPrinter, exprs: Sequence[Basic]) -> list[str]:
    """The LaTeX of `exprs`. Common factors stay in place where distinct neighbours would print the same."""
    printed = [printer.format_formula(expr) for expr in exprs]
    duplicate_indices = {
        k for k, (a, b) in enumerate(pairwise(printed)) if a == b and exprs[k] != exprs[k + 1]
    }
    for k in sorted(duplicate_indices | {k + 1 for k in duplicate_indices}):
        printed[k] = format_distributed(printer, exprs[k])
    return printed


def format_distributed(printer: FormulaPrinter, expr: Basic) -> str:
    """The LaTeX of `expr`, with no common factor extracted from a sum."""
    printer.extracts_common_factors = False
    try:
        return printer.format_formula(expr)
    finally:
        printer.extracts_common_factors = True


def build_statement_rows(
    printer: FormulaPrinter, parts: Sequence[Basic | str], width: float, note: Note = ()
) -> Display:
    """The parts of `Statement.display`: expressions, with relations or words between them."""
    parts = _format_limit_arrow(printer, parts)
    formulas = iter(format_distinctly(printer, [part for part in parts if not isinstance(part, str)]))
    members: list[tuple[str, list[str]]] = [("", [])]
    for part in parts:
        if isinstance(part, str) and part.strip() in _RELATIONS:
            members.append((_RELATIONS[part.strip()], []))
            continue
        segments = members[-1][1]
        if isinstance(part, InlineMath) or part == "+":
            segments.append(part)
            continue
        words = part if isinstance(part, str) else ""
        if segments and words[:1] in (",", ";", ":"):
            segments[-1], words = segments[-1] + (r"\text{:}" if words[0] == ":" else words[0]), words[1:]
        segments += _format_words(words) if isinstance(part, str) else [next(formulas)]
    chain = [
        ChainMember(relation, "\\ ".join(segments).replace("\\ +\\ ", " + "))
        for relation, segments in members
    ]
    return build_chain_rows([*chain[:-1], chain[-1]._replace(note=note)], width, compact=True)


def _format_limit_arrow(printer: FormulaPrinter, parts: Sequence[Basic | str]) -> Sequence[Basic | str]:
    """The words "as n tends to oo" as an arrow, which goes under lim where the statement has one."""
    words = [part if isinstance(part, str) else "" for part in parts]
    if "tends to" not in words:
        return parts
    start = words.index("tends to") - 2
    _, variable, _, end, *rest = parts[start:]
    side = _ONE_SIDED_ARROWS.get(words[start + 4]) if rest else None
    arrow = " ".join([printer.format_formula(variable), side or r"\to", printer.format_formula(end)])
    rest = rest[1:] if side else rest
    if words[0] not in ("lim", "limsup", "liminf"):
        return [*parts[:start], "as", InlineMath(arrow), *rest]
    return [
        InlineMath(rf"\{words[0]}_{{{arrow}}} {printer.format_operand(parts[1])}"),
        *parts[2:start],
        *rest,
    ]


def _format_words(text: str) -> list[str]:
    segments = textwrap.wrap(text.strip(), _MAX_TEXT_SEGMENT_LENGTH, break_on_hyphens=False)
    return [rf"\text{{{escape_text(segment)}}}" for segment in segments]


def build_equation_rows(printer: FormulaPrinter, obj: object, width: float) -> Display:
    """The defining equation of a definition, model, channel, signal or named quantity; else `obj` itself."""
    obj = obj.observation if isinstance(obj, Channel) else resolve_named_definition(obj)
    if isinstance(obj, Statement):
        return build_statement_rows(printer, obj.display(), width)
    if isinstance(obj, Signal):
        copy = obj.planted if obj.is_planted else obj.replica()
        is_joint_law = obj.size is None or (isinstance(obj.prior, AnyPrior) and obj.prior.is_correlated)
        return build_statement_rows(
            printer, [copy if is_joint_law else Entry(copy, Index("i", obj.size)), "~", obj.prior], width
        )
    if not isinstance(obj, Model | Definition):
        return build_statement_rows(printer, [obj if isinstance(obj, Basic) else str(obj)], width)
    left, right = printer.format_equation(obj)
    return build_chain_rows([ChainMember("", left), ChainMember("=", right)], width, compact=True)


def build_chain_rows(members: Sequence[ChainMember], width: float, compact: bool = False) -> Display:
    """One member a row, aligned at the relations. If `compact`, a short chain is a single row."""
    first, *others = members
    if compact or not others:
        single_line = render_line(" ".join(f"{member.relation} {member.tex}" for member in members))
        max_width = width if len(others) < 3 else _MAX_LONG_CHAIN_FRACTION * width
        if single_line.width + compute_note_width(members[-1].note) <= max_width:
            return [Row("", single_line.tex, members[-1].note)]
    stacked = [row for member in members for row in _break_member(member, width)]
    left = render_line(first.tex)
    if not others or left.width > _MAX_LEFT_SIDE_FRACTION * width:
        return stacked
    hanging = [row for member in others for row in _break_member(member, width - left.width)]
    if len(hanging) > len(stacked):
        return stacked
    return [hanging[0]._replace(left=left.tex), *hanging[1:]]


def _break_member(member: ChainMember, width: float) -> Display:
    width -= _RELATION_GAP * bool(member.relation)
    boxes = measure_boxes(f"{member.relation} {member.tex}", width)
    lines: list[Line] = break_lines(boxes, width)
    reserved_width = compute_note_width(member.note)
    if 0 < reserved_width <= _MAX_NOTE_FRACTION * width and len(lines) > 1:
        lines_beside_note = break_lines(boxes, width, reserved_width)
        lines = lines_beside_note if len(lines_beside_note) == len(lines) else lines
    note = (member.short_note or member.note) if lines[-1].width + reserved_width > width else member.note
    return [Row("", line.tex, note if line is lines[-1] else ()) for line in lines]


def pack_equations(equations: Sequence[Display], width: float) -> Display:
    """`equations` as one flush-left display, in which the short ones share rows."""
    short_rows: Display = []
    long_rows: Display = []
    for first, *others in equations:
        tex = f"{first.left} {first.right}".strip()
        shared = rf"{short_rows[-1].right}, \qquad {tex}" if short_rows else ""
        if others:
            long_rows += [Row("", tex), *others]
        elif shared and render_line(shared).width <= width:
            short_rows[-1] = Row("", shared)
        else:
            short_rows.append(Row("", tex))
    return [*short_rows, *long_rows]


def compute_note_width(note: Note) -> float:
    widths = (
        render_line(segment).width
        if isinstance(segment, InlineMath)
        else compute_text_width(escape_text(segment))
        for segment in note
    )
    return _NOTE_SCALE * sum(widths) + _NOTE_GAP if note else 0


def render_math_mode(rows: Display) -> str:
    """For use inside `$...$` or an equation: one line, or an `aligned` block."""
    if len(rows) == 1:
        return f"{rows[0].left} {rows[0].right}".strip()
    return _format_environment("aligned", [f"{row.left} &{row.right}".strip() for row in rows])


def render_text_mode(rows: Display, width: float) -> str:
    """For use between paragraphs: an `align*` block, which can run over pages if it is long."""
    if len(rows) == 1 and not rows[0].note:
        return f"\\[\n  {render_math_mode(rows)}\n\\]"
    lines = [f"{row.left} &{row.right} {_format_tag(row.note, width)}".strip() for row in rows]
    starts = range(0, len(lines), _MAX_ROWS_PER_BLOCK)
    blocks = "\n".join(
        _format_environment("align*", lines[start : start + _MAX_ROWS_PER_BLOCK]) for start in starts
    )
    return (
        blocks
        if len(rows) <= _MAX_UNBROKEN_ROWS
        else f"\\begingroup\\allowdisplaybreaks\n{blocks}\n\\endgroup"
    )


def _format_environment(name: str, lines: list[str]) -> str:
    return f"\\begin{{{name}}}\n  " + " \\\\\n  ".join(lines) + f"\n\\end{{{name}}}"


def _format_tag(note: Note, width: float) -> str:
    if not note:
        return ""
    words = "".join(
        f"${segment}$" if isinstance(segment, InlineMath) else escape_text(segment) for segment in note
    )
    if compute_note_width(note) > width:
        return rf"\tag*{{\parbox[t]{{0.9\linewidth}}{{\footnotesize\raggedleft {words}}}}}"
    return rf"\tag*{{\footnotesize {words}}}"
