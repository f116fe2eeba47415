r"""Breaks a formula into lines: preferably before a relation, then before a term, then before a factor.

The breaks minimise a total cost, as in Knuth and Plass. `\*` marks a product, and is visible only at a break.
"""

import math
import re
from itertools import accumulate, pairwise
from typing import NamedTuple

from derive.output.typesetting.boxes import Box, BoxReader, compute_gaps, compute_width, join_boxes
from derive.output.typesetting.font_metrics import AtomClass

_LINE_COST, _DEPTH_COST, _RAGGED_COST, _OVERFLOW_COST = 8, 7, 8, 1000
# The cost of a break, by its position.
_CLAUSE_COST, _TERM_COST, _PUNCTUATION_COST, _PRODUCT_COST, _SPACE_COST = -3, 1, 10, 22, 45
_OPENING_COST, _DOT_COST, _ADJACENT_COST, _DANGLING_COST = 55, 70, 120, 150
_INDENTS = (r"\quad ", r"\qquad ")
_TIMES_WIDTH = 1.25
_PREFIX_COMMAND = re.compile(r"\\(?:[bB]igg?[lrm]?|x[a-z]+arrow|middle)")
_MAX_PREFIX_WIDTH = len(_INDENTS) + _TIMES_WIDTH + 1  # what a continued line may need before its first box


class Line(NamedTuple):
    tex: str
    width: float


class _Breakpoint(NamedTuple):
    end: int  # of the line before
    start: int  # of the line after
    cost: float
    prefix: str
    prefix_width: float


def measure_boxes(tex: str, width: float = math.inf) -> list[Box]:
    """`tex` as boxes that each fit on a line of `width` em."""
    return BoxReader(tex, width - _MAX_PREFIX_WIDTH, _break_column).read_boxes()


def render_line(tex: str) -> Line:
    boxes = measure_boxes(tex)
    return Line(join_boxes(boxes), compute_width(boxes))


def break_lines(boxes: list[Box], width: float, reserved_width: float = 0) -> list[Line]:
    """Lines of at most `width` em, of which the last leaves `reserved_width` free if it can."""
    if (total_width := compute_width(boxes)) + reserved_width <= width:
        return [Line(join_boxes(boxes), total_width)]
    edges = [0.0, *accumulate(box.width + gap for box, gap in zip(boxes, compute_gaps(boxes), strict=True))]
    breakpoints = [
        _Breakpoint(0, 0, 0, "", 0),
        *_list_breakpoints(boxes),
        _Breakpoint(len(boxes), len(boxes), 0, "", 0),
    ]

    def get_line_width(before: _Breakpoint, after: _Breakpoint) -> float:
        return before.prefix_width + edges[after.end] - edges[before.start]

    best = [(0.0, 0)]
    for index, after in enumerate(breakpoints[1:], 1):
        is_last = after is breakpoints[-1]
        available_width = width - reserved_width * is_last
        options: list[tuple[float, int]] = []
        for earlier in reversed(range(index)):
            slack = available_width - get_line_width(breakpoints[earlier], after)
            if slack < -_MAX_PREFIX_WIDTH and options:
                break
            ragged = _RAGGED_COST * (slack / width) ** 2 / (2 if is_last else 1)
            options.append(
                (best[earlier][0] + (ragged if slack >= 0 else _OVERFLOW_COST * (1 - slack)), earlier)
            )
        cost, earlier = min(options)
        best.append((cost + _LINE_COST + after.cost, earlier))
    chosen = [len(breakpoints) - 1]
    while chosen[-1]:
        chosen.append(best[chosen[-1]][1])
    return [
        Line(before.prefix + join_boxes(boxes[before.start : after.end]), get_line_width(before, after))
        for before, after in pairwise(breakpoints[index] for index in reversed(chosen))
    ]


def _break_column(boxes: list[Box], width: float) -> list[tuple[str, float]]:
    return list(break_lines(boxes, width))


def _list_breakpoints(boxes: list[Box]) -> list[_Breakpoint]:
    visible = [index for index, box in enumerate(boxes) if box.kind not in (AtomClass.SPACE, AtomClass.TIMES)]
    breakpoints = []
    for last, first in pairwise(visible):
        before, between, after = boxes[last], boxes[last + 1 : first], boxes[first]
        if not between and (after.tex.startswith("{") or _PREFIX_COMMAND.fullmatch(before.tex)):
            continue  # a macro stays with its argument
        is_product = any(box.kind is AtomClass.TIMES for box in between)
        indent = min(after.depth, len(_INDENTS) - 1)
        prefix, prefix_width = _INDENTS[indent], indent + 1.0
        if is_product:
            prefix, prefix_width = prefix + r"\times ", prefix_width + _TIMES_WIDTH
        cost = _DEPTH_COST * after.depth + (
            _PRODUCT_COST if is_product else _compute_break_cost(before, between, after)
        )
        breakpoints.append(_Breakpoint(last + 1, first, cost, prefix, prefix_width + 0.3))
    return breakpoints


def _compute_break_cost(before: Box, between: list[Box], after: Box) -> float:
    if after.kind is AtomClass.RELATION or any(box.tex in ("\\ ", r"\quad", r"\qquad") for box in between):
        return _CLAUSE_COST if before.kind is AtomClass.PUNCTUATION else 0
    if after.kind is AtomClass.BINARY:
        return _DOT_COST if after.tex == r"\cdot" else _TERM_COST
    if before.kind is AtomClass.PUNCTUATION:
        return _PUNCTUATION_COST
    if after.kind in (AtomClass.CLOSE, AtomClass.PUNCTUATION) or before.kind in (
        AtomClass.BINARY,
        AtomClass.RELATION,
    ):
        return _DANGLING_COST
    return _SPACE_COST if between else _OPENING_COST if before.kind is AtomClass.OPEN else _ADJACENT_COST
