"""Quick numerical checks of what the calculus derives on the way: lines of a derivation, closed forms."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from sympy import Expr, Tuple

from derive.calculus import Comparison, NormalForm
from derive.calculus.ir.lowering import Lowering
from derive.calculus.presentation.chains import ChainBuilder
from derive.calculus.presentation.step_labels import join_rule_names
from derive.calculus.rules import registry
from derive.claims import Finding, Step, Trace, Verdict
from derive.errors import Unsupported
from derive.expressions import Index
from derive.numeric.precision import FLOAT64
from derive.output.rule_labels import format_rule_names
from derive.verify import tuning
from derive.verify.comparator import NumericComparator
from derive.verify.differences import Sides
from derive.verify.instance_selection import select_instance
from derive.verify.instance_space import Sizes

_EXCHANGE_RULES = frozenset(rule.name for rule in (registry.NISHIMORI, registry.EXCHANGEABILITY))


def are_numerically_equal(comparator: NumericComparator, sides: Sides, sizes: Iterable[int] = (2,)) -> bool:
    """Whether `sides` agree to STEP_DIGITS at each of `sizes`, or else at the base sizes."""
    base = comparator.space.base_sizes
    return all(
        _agree_at_sizes(comparator, sides, {n: max(size, base[n]) for n in base}, base) for size in sizes
    )


def _agree_at_sizes(comparator: NumericComparator, sides: Sides, *size_choices: Sizes) -> bool:
    for sizes in size_choices:
        if instance := select_instance(comparator, sides, sizes, tuning.BASE_INSTANCE_BUDGET):
            for precision in (FLOAT64, tuning.STEP_RETRY_DIGITS):
                for difference in comparator.measure_differences(
                    sides, [instance], precision, tuning.INSTANCE_DIGITS, tuning.PRECISE_BUDGET
                ):
                    if difference.is_significant and precision is not FLOAT64:
                        return False
                    if difference.digits >= tuning.STEP_DIGITS and not difference.is_significant:
                        return True
    return False


def build_link_traces(
    comparator: NumericComparator,
    comparison: Comparison,
    finding: Finding,
    abbreviations: Iterable[Expr],
    is_long: bool,
) -> tuple[Trace, ...]:
    """The derivation of the link that `finding` judges: one chain if its sides were proved equal.

    Otherwise each side is reduced to its normal form, as it is with every step if `is_long`.
    """
    if finding.verdict in (Verdict.CHECKED, Verdict.EVIDENCE):
        return ()  # the verdict rests on no step
    if is_long:
        return build_checked_traces(comparator, [side.build_trace for side in comparison.sides])
    left, right = (side.reduction for side in comparison.sides)
    builder = ChainBuilder([left.source, right.source], comparison.lowering, abbreviations)
    if finding.verdict is not Verdict.PROVED or finding.proof:
        # The proof of an inequality has lines of its own, and needs no exchange of a replica shown.
        sides = [s for s in (left, right) if not finding.proof or set(s.rule_names) - _EXCHANGE_RULES]
        return build_checked_traces(comparator, [partial(builder.reduce_side, side) for side in sides])
    normalizing_rules = {*left.rule_names, *right.rule_names}
    closing_rules = [name for name in finding.rules if name not in normalizing_rules] or finding.rules
    has_free_index = any(
        isinstance(symbol, Index) for symbol in Tuple(left.source, right.source).free_symbols
    )
    increasing = comparison.proof.increasing if has_free_index and comparison.proof else ()
    connect = partial(builder.connect_sides, left, right, closing_rules, increasing)
    return build_checked_traces(comparator, [connect], is_result_checked=True)


def build_show_traces(
    comparator: NumericComparator,
    normal_form: NormalForm,
    finding: Finding,
    abbreviations: Iterable[Expr],
    is_long: bool,
) -> tuple[Trace, ...]:
    """The derivation of a `show`, whose `finding` is the cross-check of its result."""
    if is_long:
        return build_checked_traces(comparator, [normal_form.build_trace])
    reduction, (expression, _, result) = normal_form.reduction, finding.parts
    builder = ChainBuilder([expression], reduction.lowering or Lowering.of(expression), abbreviations)
    connect = partial(builder.connect_result, reduction, result)
    return build_checked_traces(comparator, [connect], finding.verdict is Verdict.PROVED)


def build_checked_traces(
    comparator: NumericComparator, builders: Iterable[Callable[[], Trace]], is_result_checked: bool = False
) -> tuple[Trace, ...]:
    """The non-empty traces of `builders`, after `remove_unchecked_steps`."""
    traces = []
    for build_trace in builders:
        with suppress(Unsupported):
            traces.append(remove_unchecked_steps(comparator, build_trace(), is_result_checked))
    return tuple(trace for trace in traces if trace.steps)


def remove_unchecked_steps(
    comparator: NumericComparator, trace: Trace, is_result_checked: bool = False
) -> Trace:
    """`trace` with only the lines whose value agrees with its start. A removed line's rules join the next.

    If `is_result_checked`, the result is known to agree with the start. The lines are then compared with the
    result, which has no derivative to evaluate.
    """
    reference = trace.result if is_result_checked else trace.start
    steps: list[Step] = []
    skipped_rules: list[str] = []
    for step in trace.steps:
        if step.result != reference and not are_numerically_equal(comparator, (reference, step.result)):
            skipped_rules.append(step.rule)
            continue
        rule = join_rule_names([*skipped_rules, step.rule]) if skipped_rules else step.rule
        steps.append(Step(format_rule_names(rule), "" if skipped_rules else step.detail, step.result))
        skipped_rules = []
    return replace(trace, steps=tuple(steps))
