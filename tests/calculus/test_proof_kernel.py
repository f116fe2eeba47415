"""Only the kernel constructs proofs, only from registered rules; and caches do not affect them."""

import gc
from dataclasses import FrozenInstanceError, replace

import pytest

from derive import parse
from derive.calculus import Comparison, Proof, clear_caches
from derive.calculus.ir import templates, vertices
from derive.calculus.ir.lowering import Lowering
from derive.calculus.ir.polynomial import Poly
from derive.calculus.ir.rewriting import Rewrite, Rewriter
from derive.calculus.presentation.diagnostics import assume_nishimori
from derive.calculus.proofs import prove_equality, reduce_expression, reduce_polynomial
from derive.calculus.rules import registry
from derive.calculus.rules.rule_types import RewriteRule, Rule
from derive.calculus.search.strategies import DEFAULT_STRATEGY, NORMALIZING

SCALAR = "signal x\nparam s\nnoise Z\nobserve Y = sqrt(s) X + Z\n"


def parse_sides(statement, model=SCALAR):
    [link] = parse(f"{model}check {statement}").claims[0].statements[0].links
    return link.left, link.right


I_MMSE = parse_sides("diff(E[logZ], s) = E<x X>/2")


def test_proof_carries_its_statement_rules_and_assumptions():
    proof = Comparison(*I_MMSE).proof
    assert (proof.left, proof.right) == I_MMSE
    assert proof.rule_names == ("differentiate", "integrate by parts", "Nishimori")
    assert proof.assumptions == ("derivatives pass under E and the brackets", "the expectations are finite")


def test_proof_cannot_be_constructed_or_modified_outside_the_kernel():
    proof = Comparison(*I_MMSE).proof
    with pytest.raises(TypeError, match="can only be constructed"):
        Proof(None, (), *I_MMSE, ())
    with pytest.raises(TypeError, match="key"):
        replace(proof, right=0)
    with pytest.raises(FrozenInstanceError):
        proof.right = 0


@pytest.mark.parametrize("rule", [assume_nishimori, RewriteRule("assumed", "Nishimori", assume_nishimori)])
def test_kernel_rejects_an_unregistered_rule(rule):
    with pytest.raises(TypeError, match="not a rule of the registry"):
        reduce_expression(I_MMSE[1], [rule])


def test_kernel_applies_the_registered_implementation_of_a_rule_id():
    modified = replace(registry.NISHIMORI, rewriter=Rewriter(lambda monomial: Rewrite(Poly())))
    reduction = reduce_expression(I_MMSE[1], [modified])
    assert reduction.rules == (registry.NISHIMORI,)
    assert reduction.poly


def test_rule_ids_are_unique():
    rules = [value for value in vars(registry).values() if isinstance(value, Rule)]
    assert len(rules) == len(registry.RULES)


def test_polynomial_stays_valid_when_caches_are_cleared():
    left, right = parse_sides("E[tanh(X) <x>] = E[<tanh(x)> X]")
    lowering = Lowering.of(left + right)
    before = reduce_polynomial(lowering(left), NORMALIZING)
    clear_caches()
    gc.collect()
    assert prove_equality(before, reduce_expression(right, NORMALIZING, lowering), DEFAULT_STRATEGY)


def test_unreferenced_heads_and_kinds_are_released():
    def count_interned():
        clear_caches()
        while gc.collect():
            pass
        return len(templates._heads) + len(vertices._families) + len(vertices._free_vertices)

    initial_count = count_interned()
    for snr in range(2, 6):
        model = f"signal y ~ bernoulli(1/{snr})\nnoise V\nobserve W = {snr} Y + V\n"
        assert Comparison(*parse_sides("E<y Y> = E[<y>^2]", model)).is_zero
    assert count_interned() <= initial_count


def test_size_degree_counts_the_roots_that_a_coefficient_can_have():
    sides = parse_sides("(n - 1) (n - 2) (n - 3)/n^3 sum(i, X[i]) = 0", "signal x[n]\n")
    assert Comparison(*sides).max_size_degree == 3
