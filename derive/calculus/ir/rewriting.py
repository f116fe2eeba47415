"""Application of a rewrite of monomials to a polynomial, at every depth of nesting."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from derive.calculus.ir.caches import LARGE_CACHE_SIZE, bounded_cache
from derive.calculus.ir.polynomial import Poly, replace_factor
from derive.calculus.ir.scalars import ONE
from derive.calculus.ir.templates import Template
from derive.calculus.ir.vertices import Monomial
from derive.errors import Unsupported

MAX_ROUNDS = 500


class Rewrite(NamedTuple):
    """The polynomial `result` that replaces the input. `detail` names the variable or replica involved."""

    result: Poly
    detail: str = ""


type RewriteFunction = Callable[[Monomial], Rewrite | None]


class Rewriter:
    """Extends `function`, which returns None where its precondition fails, to polynomials.

    Only if `takes_derivatives` is `function` called on a monomial that contains a pending derivative.
    """

    def __init__(self, function: RewriteFunction, takes_derivatives: bool = False) -> None:
        self.function, self.takes_derivatives = function, takes_derivatives
        self._rewrite_monomial_cached = bounded_cache(LARGE_CACHE_SIZE)(self._rewrite_monomial)
        self._rewrite_head_cached = bounded_cache()(self._rewrite_head)

    def __call__(self, poly: Poly) -> Rewrite | None:
        """Take one step: apply every rewrite that has the same `detail` as the first applicable one."""
        first = next(filter(None, map(self._rewrite_monomial_cached, poly.terms)), None)
        if first is None:
            return None
        finished = Poly()
        for _ in range(MAX_ROUNDS):
            rewritten = Poly()
            for monomial, weight in poly.terms.items():
                rewrite = self._rewrite_monomial_cached(monomial)
                if rewrite is None or rewrite.detail != first.detail:
                    finished.add_term(monomial, weight)
                else:
                    rewritten.add(rewrite.result, weight)
            if not rewritten or self.takes_derivatives:  # one order of a derivative per step
                return Rewrite(finished + rewritten, first.detail)
            poly = rewritten
        raise Unsupported(f"{self.function.__name__} did not terminate within {MAX_ROUNDS = } rounds")

    def apply_repeatedly(self, poly: Poly) -> Poly:
        """Rewrite `poly` until the precondition fails for every term."""
        while rewrite := self(poly):
            poly = rewrite.result
        return poly

    def _rewrite_monomial(self, monomial: Monomial) -> Rewrite | None:
        is_pending = False
        for index, (head, vertices, _) in enumerate(monomial.factors):
            is_pending = is_pending or head.is_pending
            if head.is_open and isinstance(head, Template) and (inner := self._rewrite_head_cached(head)):
                result = replace_factor(monomial, index, inner.result, head.map_slots(vertices))
                return Rewrite(result, inner.detail)
        # A derivative holds signal and noise fixed, so no rule may change variables around it first.
        if is_pending and not self.takes_derivatives:
            return None
        rewrite = self.function(monomial)
        return None if rewrite is None or rewrite.result.reduce().terms == {monomial: ONE} else rewrite

    def _rewrite_head(self, head: Template) -> Rewrite | None:
        for index, arg in enumerate(head.args):
            if rewrite := self(arg):
                args = [*head.args[:index], rewrite.result, *head.args[index + 1 :]]
                return Rewrite(head.build(args, head.slots), rewrite.detail)
        return None


def iterate_rewrites(poly: Poly, rewriters: Sequence[Rewriter]) -> Iterator[tuple[int, Rewrite]]:
    """Apply the first applicable one of `rewriters` until none applies; yield its index and each result."""
    for _ in range(MAX_ROUNDS + 1):
        for index, rewriter in enumerate(rewriters):
            if rewrite := rewriter(poly):
                yield index, rewrite
                poly = rewrite.result
                break
        else:
            return
    raise Unsupported(f"normalization did not terminate within {MAX_ROUNDS = } rule applications")
