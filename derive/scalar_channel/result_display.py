"""Text and HTML representations of numerical results."""

import html
import math
from functools import cache
from typing import Any, ClassVar

import mpmath
import numpy as np

type ResultValue = Any  # an mpmath.mpf or a matrix of them for one input, or a float64 array for a sweep

_MAX_DISPLAYED_DIMENSION = 4  # of a matrix with two distinct entries


def format_decimal(value: float | mpmath.mpf, digits: int) -> str:
    """Format `value` with `digits` significant digits; an exact 0 is "0"."""
    if value == 0:
        return "0"
    raw_mpf = getattr(value, "_mpf_", None) or mpmath.libmp.from_float(float(value))
    text = mpmath.libmp.to_str(raw_mpf, digits, strip_zeros=False, min_fixed=-6, max_fixed=digits + 1)
    return str(text).replace(".e", "e").removesuffix(".")


def convert_to_mpf(value: float | np.ndarray) -> ResultValue:
    """Convert a float to an mpf, or a matrix to a read-only array of them, at any precision of mpmath."""
    if not isinstance(value, np.ndarray):
        return mpmath.mp.make_mpf(mpmath.libmp.from_float(float(value)))
    matrix = np.frompyfunc(convert_to_mpf, 1, 1)((value + value.T) / 2)
    matrix.flags.writeable = False
    return matrix


def format_matrix(matrix: np.ndarray, digits: int) -> list[list[str]]:
    """Format the largest entry of `matrix` with `digits` digits, and the others to the same decimal place."""
    rows = matrix.tolist()
    largest = max(abs(row[index]) for index, row in enumerate(rows))  # the matrix is positive semi-definite
    last_place = math.floor(mpmath.log10(largest or 1) + 1e-14) - digits + 1

    @cache
    def format_entry(entry: float | mpmath.mpf) -> str:
        digit_count = math.floor(mpmath.log10(abs(entry)) + 1e-14) - last_place + 1 if entry else 0
        return format_decimal(entry, digit_count) if digit_count > 0 else "0"

    return [list(map(format_entry, row)) for row in rows]


def is_exchangeable(rows: list[list[str]]) -> bool:
    """Whether a formatted matrix is too large to display whole, and has one diagonal and one other entry."""
    return len(rows) > _MAX_DISPLAYED_DIMENSION and all(
        entry == rows[0][i != j] for i, row in enumerate(rows) for j, entry in enumerate(row)
    )


def format_html_table(header: list[str], rows: list[list[str]]) -> str:
    """Format `header` and `rows` as an HTML table, escaping each cell."""

    def format_row(tag: str, cells: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return f"<table>{format_row('th', header)}{''.join(format_row('td', row) for row in rows)}</table>"


class ResultDisplay:
    """Mixin that displays the attributes named in `displayed_fields` with `digits` significant digits."""

    displayed_fields: ClassVar[tuple[str, ...]]
    digits: int

    def _format_cells(self) -> list[list[str]]:
        fields = ((name, getattr(self, name)) for name in self.displayed_fields)
        return [[name, self._format_value(value)] for name, value in fields if value is not None]

    def _format_value(self, value: ResultValue) -> str:
        if isinstance(value, np.ndarray) and value.dtype == object:
            rows = format_matrix(value, self.digits)
            if is_exchangeable(rows):
                return f"[diagonal {rows[0][0]}, off-diagonal {rows[0][1]}]"
            return str(rows).replace("'", "")
        if isinstance(value, np.ndarray):
            return np.array2string(value, threshold=6, precision=6, max_line_width=200)
        return str(value) if isinstance(value, str | bool) else format_decimal(value, self.digits)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={text}' for name, text in self._format_cells())})"

    def _repr_html_(self) -> str:
        return format_html_table(["quantity", "value"], self._format_cells())
