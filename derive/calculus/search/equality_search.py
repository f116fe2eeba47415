"""The search for a proof of an equality, over several normal forms of its sides."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from sympy import Basic, Tuple

from derive.calculus.ir.lowering import Lowering
from derive.calculus.proofs import Proof, Reduction, prove_equality, reduce_expression
from derive.calculus.rules import registry
from derive.calculus.rules.rule_types import RewriteRule
from derive.calculus.search.strategies import DEFAULT_STRATEGY, NORMALIZING, NORMALIZING_WITHOUT_POSTERIOR
from derive.errors import Unsupported
from derive.expressions import Index, Overlap, SiteSum, find_instances


def find_proof(
    left: Reduction, right: Reduction, increasing: Sequence[tuple[Index, Index]], given: Sequence[Basic]
) -> Proof | None:
    """Prove that the source expressions of `left` and `right` are equal, or return None."""
    if proof := prove_equality(left, right, DEFAULT_STRATEGY, increasing, given):
        return proof
    for rules, lowering in _iterate_alternatives(left, right):
        with suppress(Unsupported):
            first, second = (reduce_expression(side.source, rules, lowering) for side in (left, right))
            if proof := prove_equality(first, second, DEFAULT_STRATEGY, increasing, given):
                return proof
    return None


def _iterate_alternatives(
    left: Reduction, right: Reduction
) -> Iterator[tuple[Sequence[RewriteRule], Lowering]]:
    sides = Tuple(left.source, right.source)
    if any(node.size.is_Integer for node in find_instances(sides, SiteSum | Overlap)):
        yield NORMALIZING, Lowering.of(sides)._replace(unrolls_sums=True)
    # Solving the posterior on one side only can prevent a direct use of Nishimori.
    if registry.GAUSSIAN_POSTERIOR in left.rules + right.rules:
        yield NORMALIZING_WITHOUT_POSTERIOR, Lowering.of(sides)
