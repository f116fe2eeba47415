"""Claims and results as plain data."""

from derive.claims.claim import NAMED_INEQUALITIES, Claim, claim, definition, erratum, show, untested
from derive.claims.conditions import DomainCondition
from derive.claims.limit_statements import stays_bounded, tends_to
from derive.claims.orders import OrderBound
from derive.claims.results import (
    Finding,
    Measurement,
    Mutants,
    ProofStep,
    Result,
    Step,
    Trace,
    Verdict,
    get_weakest_verdict,
)
from derive.claims.statements import Chain, Link, Statement, at_least, at_most, chain, equal

__all__ = [
    "NAMED_INEQUALITIES",
    "Chain",
    "Claim",
    "DomainCondition",
    "Finding",
    "Link",
    "Measurement",
    "Mutants",
    "OrderBound",
    "ProofStep",
    "Result",
    "Statement",
    "Step",
    "Trace",
    "Verdict",
    "at_least",
    "at_most",
    "chain",
    "claim",
    "definition",
    "equal",
    "erratum",
    "get_weakest_verdict",
    "show",
    "stays_bounded",
    "tends_to",
    "untested",
]  # fmt: skip
