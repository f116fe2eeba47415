"""Wrapping prose and plain-text formulas to a line width."""

import re
import textwrap
from itertools import accumulate, pairwise

_NONBREAKING_SPACE = "\0"  # placeholder, replaced by a space after wrapping


def wrap_prose(prose: str, width: int, first_indent: str, next_indent: str) -> str:
    """Break between words, but not next to a relation: "n = 2" stays on one line."""
    protected = re.sub(r" [<>]?= ", lambda relation: relation[0].replace(" ", _NONBREAKING_SPACE), prose)
    return _wrap_protected(protected, width, first_indent, next_indent)


def wrap_formula(formula: str, width: int, first_indent: str, next_indent: str) -> str:
    """Break before a relation or a term, at the lowest nesting depth that makes the lines fit."""
    protected = _protect_terms(formula, width - max(len(first_indent), len(next_indent)))
    return _wrap_protected(protected, width, first_indent, next_indent)


def _wrap_protected(protected: str, width: int, first_indent: str, next_indent: str) -> str:
    wrapper = textwrap.TextWrapper(
        width, first_indent, next_indent, break_long_words=False, break_on_hyphens=False
    )
    return wrapper.fill(protected).replace(_NONBREAKING_SPACE, " ")


def _protect_terms(formula: str, max_length: int) -> str:
    """Make the spaces of each term of up to `max_length` characters nonbreaking; split longer terms."""
    if len(formula) <= max_length:
        return formula.replace(" ", _NONBREAKING_SPACE)
    separator = r"(?<=;) " if "; " in formula else r" (?=[-+=] |[<>]= )"
    offsets = [match.start() for match in re.finditer(separator, formula)]
    if not offsets:
        return formula
    # Relations and index orders such as i<j are not brackets.
    masked = re.sub(r"[<>]=|(?<=\w)<(?=\w[,<])", lambda match: " " * len(match[0]), formula)
    depths = list(accumulate((character in "([<") - (character in ")]>") for character in masked))
    min_depth = min(depths[offset] for offset in offsets)
    breaks = [-1, *(offset for offset in offsets if depths[offset] == min_depth), len(formula)]
    return " ".join(_protect_terms(formula[start + 1 : end], max_length) for start, end in pairwise(breaks))
