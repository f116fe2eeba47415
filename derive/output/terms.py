"""Joins the printed terms of a sum, in text and in LaTeX."""

from collections.abc import Sequence


def join_terms(terms: Sequence[str]) -> str:
    """The sum of `terms` in their order, but with the first one that has no minus sign in front."""
    others = list(terms)
    first = others.pop(next((index for index, term in enumerate(others) if not term.startswith("-")), 0))
    return first + "".join(f" - {term[1:]}" if term.startswith("-") else f" + {term}" for term in others)
