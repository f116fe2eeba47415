"""The width, colours and labelled fields of terminal output."""

from dataclasses import dataclass

from derive.claims import Verdict
from derive.output.results.summary import Outcome
from derive.output.results.wrapping import wrap_formula, wrap_prose

# ANSI Select Graphic Rendition codes
BOLD, DIM = "1", "2"
VERDICT_COLOURS = frozendict(
    {
        Verdict.PROVED: "32",
        Verdict.CHECKED: "36",
        Verdict.EVIDENCE: "34",
        Verdict.ERRATUM: "35",
        Verdict.DEFINED: DIM,
        Verdict.UNTESTED: DIM,
        Verdict.UNDECIDED: "1;33",
        Verdict.REFUTED: "1;31",
    }
)
_FIELD_INDENT = " " * 4
_LABEL_WIDTH = 14  # columns
VALUE_INDENT = _FIELD_INDENT + " " * _LABEL_WIDTH


@dataclass(frozen=True)
class TerminalStyle:
    """Output is wrapped to `width` columns, and holds ANSI escape codes if `has_colour`."""

    width: int = 110
    has_colour: bool = False

    def format_formula_field(self, label: str, formula: str, depth: int = 0) -> list[str]:
        """`formula` after `label`, indented by `depth` levels; no line if `formula` is empty."""
        indent = "  " * depth
        first_indent, next_indent = format_label(label) + indent, f"{VALUE_INDENT}{indent}  "
        return [wrap_formula(formula, self.width, first_indent, next_indent)] if formula else []

    def format_prose_field(self, label: str, prose: str, depth: int = 0) -> list[str]:
        """As `format_formula_field`, with line breaks between any words."""
        indent = "  " * depth
        return (
            [wrap_prose(prose, self.width, format_label(label) + indent, VALUE_INDENT + indent)]
            if prose
            else []
        )

    def format_outcome(self, outcome: Outcome, text: str | None = None) -> str:
        """`text`, or by default the label of `outcome`, in the colour of `outcome`."""
        colour = VERDICT_COLOURS[Verdict.UNDECIDED if outcome.is_unaccepted else outcome.verdict]
        return self.apply_colour(outcome.label if text is None else text, colour)

    def apply_colour(self, text: str, code: str) -> str:
        """`text` with the Select Graphic Rendition `code`, if colour is enabled."""
        return f"\x1b[{code}m{text}\x1b[0m" if self.has_colour else text


def format_label(label: str) -> str:
    """The start of the first line of a field."""
    return f"{_FIELD_INDENT}{label + ' ':<{_LABEL_WIDTH}}"
