"""An elementary goal as a combination of hypotheses that are linear in its symbols of unknown sign."""

from collections.abc import Iterator

import sympy
from sympy import Add, Expr, S

from derive.calculus.certificates.goals import Certificate, Goal
from derive.calculus.ir.vertices import UNIT
from derive.calculus.prover.linear_forms import Row, Vector
from derive.calculus.prover.linear_programs import (
    compute_rest,
    find_typical_sample,
    select_vectors,
    solve_exactly,
)
from derive.calculus.prover.positivity import plan_product, plan_sum
from derive.calculus.prover.samples import get_samples

MIN_UNKNOWNS = 4  # with fewer, eliminating one symbol after another is as quick


def _to_vector(expr: Expr, unknowns: dict[Expr, Expr]) -> Vector:
    """The coefficients of the products of `unknowns`, which map to placeholders."""
    vector: dict[Row, Expr] = {}
    for term in Add.make_args(sympy.expand_mul(expr.xreplace(unknowns))):
        weight, product = term.as_independent(*unknowns.values(), as_Add=False)
        vector[Row(UNIT, product)] = vector.get(Row(UNIT, product), S.Zero) + weight
    return vector


def plan_linear_arithmetic(goal: Goal) -> Iterator[Certificate]:
    """From the hypotheses, and from |f| >= f and |f| >= -f."""
    samples, magnitudes = get_samples(goal.context), sorted(goal.expr.atoms(sympy.Abs), key=str)
    symbols = [symbol for symbol in goal.context.symbols if not symbol.is_positive]
    if len(goal.expr.free_symbols.intersection(symbols)) < MIN_UNKNOWNS:
        return
    unknowns = {part: sympy.Dummy() for part in (*magnitudes, *symbols)}
    facts = [hypothesis.expr for hypothesis in samples.hypotheses if hypothesis.expr.has(*symbols)]
    facts += [part + sign * part.args[0] for part in magnitudes for sign in (1, -1)]
    vectors, target = [_to_vector(fact, unknowns) for fact in facts], _to_vector(goal.expr, unknowns)
    if (sample_index := find_typical_sample(goal.context)) is None:
        return
    indices, is_feasible = select_vectors(vectors, [1] * len(facts), target, samples, sample_index) or (
        [],
        False,
    )
    vectors = [vectors[index] for index in indices]
    if is_feasible and (weights := solve_exactly(vectors, target)) is not None:
        pairs = zip(weights, (facts[index] for index in indices), strict=True)
        terms = [(weight * fact, plan_product((weight, None), (fact, None))) for weight, fact in pairs]
        yield plan_sum(*terms, (compute_rest(vectors, weights, target), None))
