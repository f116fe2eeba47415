"""Rows of text as an aligned table or as CSV."""

import csv
import io
from collections.abc import Sequence

type TableRow = Sequence[str]


def format_table(rows: Sequence[TableRow], indent: str = "") -> str:
    """`rows` with left-aligned columns two spaces apart, each line after `indent`."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) for row in rows)
    return "\n".join(indent + line.rstrip() for line in lines)


def format_csv(rows: Sequence[TableRow]) -> str:
    """`rows` as CSV. Cells must be numbers or derive's own labels: spreadsheet formulas are not escaped."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().removesuffix("\n")
