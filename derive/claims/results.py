"""The results of verification. Plain data, so that printers need neither engine."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from enum import StrEnum

from sympy import Expr

from derive.claims.claim import Claim
from derive.sympy_protocol import ResultCallbacks


class Verdict(StrEnum):
    """The first five members are ordered from weakest to strongest."""

    REFUTED = "refuted"
    UNDECIDED = "undecided"
    EVIDENCE = "evidence"
    CHECKED = "checked"
    PROVED = "proved"
    ERRATUM = "erratum"
    DEFINED = "defined"
    UNTESTED = "untested"

    @property
    def fails(self) -> bool:
        return self in (Verdict.REFUTED, Verdict.UNDECIDED)

    @property
    def is_verified(self) -> bool:
        return self in (Verdict.PROVED, Verdict.CHECKED)


@dataclass(frozen=True)
class Step:
    """`rule` turned the previous line into `result`; `detail` names the variable or replica involved."""

    rule: str
    detail: str
    result: Expr


@dataclass(frozen=True)
class Trace:
    """start = steps[0].result = steps[1].result = ..."""

    start: Expr
    steps: tuple[Step, ...]

    @property
    def result(self) -> Expr:
        return self.steps[-1].result if self.steps else self.start


@dataclass(frozen=True)
class ProofStep:
    """One line of a proof: `parts` hold by `justification`, from the following lines of greater `depth`."""

    depth: int
    justification: str
    parts: tuple[Expr | str, ...]  # as in Statement.display


@dataclass(frozen=True)
class Measurement:
    """Both sides on one instance. All values are text, the numbers in decimal."""

    sizes: Mapping[str, str]
    priors: Mapping[str, str]
    parameters: Mapping[str, str]
    left: str
    right: str
    error: str  # the estimated error of left - right
    method: str
    digits: int = 0  # of agreement

    @property
    def decimal_sides(self) -> tuple[Decimal, Decimal] | None:
        """`left` and `right` with all their digits, or None unless both are finite numbers."""
        try:
            left, right = Decimal(self.left), Decimal(self.right)
        except InvalidOperation:
            return None
        return (left, right) if left.is_finite() and right.is_finite() else None


@dataclass(frozen=True)
class Finding:
    """The verdict on one link of a chain, or on one statement of another kind."""

    verdict: Verdict
    parts: tuple[Expr | str, ...]  # as in Statement.display
    reason: str = ""
    digits: int | None = None  # agreement of the high-precision cross-check
    residual: Expr | None = None  # left minus right
    witness: Measurement | None = None
    measurements: tuple[Measurement, ...] = ()
    slack: str | None = None  # the minimum over the search, relative to the size of the sides
    rules: tuple[str, ...] = ()
    hypotheses: tuple[str, ...] = ()
    hints: tuple[str, ...] = ()
    traces: tuple[Trace, ...] = ()  # only when steps were asked for
    needs_acceptance: bool = False  # `evidence` that passes only if the claim is stated `by numerics`
    lemmas: tuple[str, ...] = ()  # the ids of the claims that the proof used
    proof: tuple[ProofStep, ...] = ()  # of an inequality or an order bound
    remainder: Expr | None = None  # of an order bound: left minus right, exactly
    remainder_bound: Expr | None = None  # an explicit bound on `remainder`


@dataclass(frozen=True)
class Mutants:
    """Wrong versions of a verified claim, each described in words. `still_true` ones are not in `tried`."""

    tried: int
    caught: int
    survivors: tuple[str, ...] = ()
    still_true: tuple[str, ...] = ()


@dataclass(frozen=True)
class Result(ResultCallbacks):
    """The verdict on a claim. For `show`, `derived` is the normal form and the verdict is on its equality."""

    claim: Claim
    verdict: Verdict
    findings: tuple[Finding, ...] = ()
    reason: str = ""
    corrected: Result | None = None
    derived: Expr | None = None
    mutants: Mutants | None = None
    seconds: float = 0.0

    @property
    def effective_verdict(self) -> Verdict:
        """The effective verdict: for a confirmed erratum, that of its correction."""
        return self.corrected.verdict if self.corrected and self.verdict is Verdict.ERRATUM else self.verdict

    @property
    def passed(self) -> bool:
        """Whether the claim passes. This decides the exit status, `holds` and the pytest outcome."""
        if self.corrected and self.verdict is Verdict.ERRATUM:
            return self.corrected.passed
        return not self.verdict.fails and self.broken is None

    @property
    def broken(self) -> Finding | None:
        """The first refuted link, or else the first undecided one, or else the first unaccepted evidence."""
        failing = (
            finding
            for finding in self.findings
            if finding.verdict.fails or (finding.needs_acceptance and not self.claim.accepts_evidence)
        )
        return min(failing, key=lambda finding: list(Verdict).index(finding.verdict), default=None)

    @property
    def digits(self) -> int | None:
        """The fewest digits to which an equality of the claim, or of its correction, was cross-checked."""
        if self.corrected:
            return self.corrected.digits
        return min((finding.digits for finding in self.findings if finding.digits is not None), default=None)


def get_weakest_verdict(verdicts: list[Verdict]) -> Verdict:
    return min(verdicts, key=list(Verdict).index)
