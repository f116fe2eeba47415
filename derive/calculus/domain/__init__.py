"""Symbolic analysis of whether stated expressions are finite and real on their whole domain."""

from derive.calculus.domain.analysis import DomainReport, analyze_domain
from derive.calculus.domain.values import DomainStatus

__all__ = ["DomainReport", "DomainStatus", "analyze_domain"]
