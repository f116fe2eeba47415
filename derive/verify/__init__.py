"""Verdicts: the only package in which the calculus and the numerical engine meet."""

from derive.verify.judge import check
from derive.verify.links import clear_caches
from derive.verify.mutation import mutate

__all__ = ["check", "clear_caches", "mutate"]
