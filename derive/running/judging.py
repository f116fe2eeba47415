"""The judge that workers run. Importing this module loads the engines."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from derive import verify
from derive.claims import Claim, Mutants, Result, Verdict
from derive.running.lemmas import collect_lemmas

# Each link has a few mutants, and each mutant is judged like a claim.
TIMEOUTS_PER_MUTATED_LINK = 10


@dataclass(frozen=True)
class ClaimJudge:
    """A `Judge` that calls `derive.verify`. `steps` records derivations; `mutate` also judges mutants."""

    steps: bool | Literal["long"] = False
    mutate: bool = False

    def __call__(self, claim: Claim, extend_deadline: Callable[[float], None]) -> Result:
        if lemmas := collect_lemmas(claim):
            # `check` judges the lemmas that this process has not cached; each gets its own timeout.
            extend_deadline(1 + len(lemmas))
        result = verify.check(claim, steps=self.steps)
        if not self.mutate:
            return result
        is_supported = result.effective_verdict.is_verified or result.effective_verdict is Verdict.EVIDENCE
        if claim.kind == "show" or not is_supported:
            return replace(result, mutants=Mutants(0, 0))
        extend_deadline(TIMEOUTS_PER_MUTATED_LINK * max(len((result.corrected or result).findings), 1))
        return replace(result, mutants=verify.mutate(claim))
