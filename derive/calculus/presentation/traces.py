"""The long form of a derivation: every step of one reduction, as the engine took it."""

from sympy import Basic, Expr

from derive.calculus.ir.lowering import Lowering
from derive.calculus.presentation.bound_variables import restore_bound_variables
from derive.calculus.presentation.model_points import restore_model_points
from derive.calculus.presentation.step_labels import RuleUse, build_step
from derive.calculus.presentation.to_expression import ExpressionBuilder
from derive.calculus.proofs import Reduction
from derive.claims import Step, Trace
from derive.errors import Unsupported
from derive.expressions import Noise, find_instances


def build_trace(reduction: Reduction) -> Trace:
    """Convert the steps of `reduction`. A step whose result has no notation is merged with the next."""
    source = reduction.source
    lowering = reduction.lowering or Lowering.of(source)
    builder = ExpressionBuilder(source, lowering)
    applications = [(RuleUse(step.rule.name, step.detail), step.poly) for step in reduction.steps]
    steps: list[Step] = []
    uses: list[RuleUse] = []
    for use, poly in applications or [(RuleUse("expand"), reduction.poly)]:
        uses.append(use)
        try:
            result = restore_bound_variables(restore_model_points(builder(poly), source, lowering), source)
        except Unsupported:
            continue
        if has_auxiliary_noise(result, source) and poly is not applications[-1][1]:
            continue
        if result != (previous := steps[-1].result if steps else source):
            steps.append(build_step(uses, previous, result))
        uses = []
    if uses and not steps:
        raise Unsupported("the result cannot be written with the names of the expression")
    return Trace(source, tuple(steps))


def has_auxiliary_noise(expr: Expr, source: Basic) -> bool:
    """Return whether `expr` has a noise that a rule introduced, which the reader has never seen defined."""
    return not set(find_instances(expr, Noise)) <= set(find_instances(source, Noise))
