"""Looking results up by the content of their claims, and the tree of a claim's lemmas."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from derive.claims import Claim, Result


class LemmaNode(NamedTuple):
    """One row of a lemma tree. The lemmas of a repeated node are listed under its first occurrence only."""

    depth: int
    claim: Claim
    result: Result | None
    is_repeated: bool


class ResultIndex:
    """Results by claim. Claims that differ only in their source locations have the same key."""

    def __init__(self, results: Iterable[Result] = ()) -> None:
        self._results: dict[Claim, Result] = {}
        self._keys: dict[int, tuple[Claim, Claim]] = {}  # holds each claim, so that its `id` is not reused
        for result in results:
            self.add_result(result)

    def add_result(self, result: Result) -> None:
        """Store `result`, and that of its correction, which is the lemma that an erratum provides."""
        for entry in filter(None, [result, result.corrected]):
            self._results[self.get_key(entry.claim)] = entry

    def find_result(self, claim: Claim) -> Result | None:
        """The stored result of a claim with the content of `claim`."""
        return self._results.get(self.get_key(claim))

    def get_key(self, claim: Claim) -> Claim:
        """`claim` with its locations and notation cleared in it, in its correction and in all its lemmas."""
        if id(claim) not in self._keys:
            for entry in [*claim.list_dependencies(), claim]:
                if id(entry) not in self._keys:
                    lemmas = tuple(map(self.get_key, entry.lemmas))
                    corrected = entry.corrected and self.get_key(entry.corrected)
                    self._keys[id(entry)] = (
                        entry,
                        replace(
                            entry, place="", link_places=(), notation=(), lemmas=lemmas, corrected=corrected
                        ),
                    )
        return self._keys[id(claim)][1]

    def walk_lemmas(self, claim: Claim) -> Iterator[LemmaNode]:
        """The lemma tree of `claim`, or of its correction, in depth-first order."""
        stack = [(0, lemma) for lemma in reversed((claim.corrected or claim).lemmas)]
        visited: set[int] = set()
        while stack:
            depth, lemma = stack.pop()
            is_repeated = id(lemma) in visited
            yield LemmaNode(depth, lemma, self.find_result(lemma), is_repeated and bool(lemma.lemmas))
            if not is_repeated:
                visited.add(id(lemma))
                stack += [(depth + 1, child) for child in reversed(lemma.lemmas)]
