"""Claims and their derivations as displays."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from sympy import Basic, Symbol, Tuple

from derive.claims import Chain, Claim, Finding, Result, Step, Trace, Verdict
from derive.expressions import (
    Bracket,
    Copy,
    Definition,
    Entry,
    Expect,
    Model,
    Noise,
    SeriesForm,
    get_series_remainder,
    walk_expression,
)
from derive.expressions.calls import get_derived_form
from derive.output.claim_conditions import Condition, join_conditions, list_claim_conditions, list_limit_cases
from derive.output.rule_labels import format_rule_names
from derive.output.typesetting.displays import (
    ChainMember,
    Display,
    InlineMath,
    Note,
    build_chain_rows,
    build_equation_rows,
    build_statement_rows,
    format_distinctly,
    format_distributed,
)
from derive.output.typesetting.line_breaking import break_lines, measure_boxes, render_line
from derive.output.typesetting.notation import format_upright
from derive.output.typesetting.printer import FormulaPrinter
from derive.priors import AnyPrior

_STEP_WIDTH_FRACTION = 0.85  # of the line; the rest is for the left-hand side
# In "a replica", the "a" is no parameter.
_DETAIL_WORDS = re.compile(r"a replica\b| = |[^\s,;[]+\[[^]]*\](?:\^2)?|[^\s,;]+|[\s,;]+")


def build_claim_displays(
    printer: FormulaPrinter, claim: Claim, width: float, note: Note = (), alone: bool = True
) -> list[Display]:
    """The statements and definitions of `claim`. If `alone`, each statement ends with its conditions."""
    conditions = list_claim_conditions(claim, positive=False) if alone else []

    def format_suffix(words: str, suffix_conditions: list[Condition]) -> list[str]:
        return (
            [words, InlineMath(format_inline(printer, join_conditions(suffix_conditions)))]
            if suffix_conditions
            else []
        )

    statements = (
        [
            *assertion.display(),
            *format_suffix(", tried at", list_limit_cases(assertion)),
            *format_suffix(", for", conditions),
        ]
        for assertion in claim.statements
    )
    return [
        *(build_statement_rows(printer, parts, width, note) for parts in statements),
        *(build_equation_rows(printer, obj, width) for obj in claim.objects),
    ]


def format_inline(printer: FormulaPrinter, parts: Sequence[Basic | str]) -> str:
    """Conditions on one line."""
    return build_statement_rows(printer, parts, math.inf)[0].right


def build_result_displays(
    printer: FormulaPrinter, result: Result, width: float, note: Note = (), alone: bool = True
) -> list[Display]:
    """The statements of `result`; for a `show`, its equation with the derived normal form."""
    if result.derived is None or result.verdict.fails:
        return build_claim_displays(printer, result.claim, width, note, alone)
    [expression] = result.claim.objects
    parts = [expression, "=", result.derived]
    if isinstance(form := get_derived_form(expression), SeriesForm):
        parts = [form.operand, "=", result.derived, "+", form.remainder]
    return [build_statement_rows(printer, parts, width, note)]


def select_informative_traces(result: Result, finding: Finding) -> tuple[Trace, ...]:
    """The traces of `finding`; none if its verdict is numerical, since they then end in no proof."""
    is_numerical = finding.verdict in (Verdict.CHECKED, Verdict.EVIDENCE)
    return () if is_numerical and result.claim.kind != "show" else finding.traces


def build_derivation_displays(printer: FormulaPrinter, result: Result, width: float) -> list[Display]:
    """A display for each chain of steps in `result`, with one rule a line."""
    return [rows for trace in _join_traces(result) if (rows := build_trace_rows(printer, trace, width))]


def build_derived_statement(printer: FormulaPrinter, result: Result, width: float) -> Display:
    """The statement of `result` with the steps between its members; empty unless they form one chain."""
    traces, claim = _join_traces(result), result.claim
    if result.verdict is not Verdict.PROVED or len(traces) != 1:
        return []
    if result.derived is not None and get_series_remainder(claim.objects[0]) is None:
        members: tuple[Basic, ...] = claim.objects[0], result.derived
    elif len(claim.statements) == 1 and isinstance(statement := claim.statements[0], Chain):
        members = statement.members if set(statement.relations) == {"="} else ()
    else:
        return []
    [trace] = traces
    lines = {trace.start, *(step.result for step in trace.steps)}
    if not lines >= set(members) or members[:1] + members[-1:] != (trace.start, trace.result):
        return []
    conditions = list_claim_conditions(claim, positive=False)
    suffix = rf",\ \text{{for}}\ {format_inline(printer, join_conditions(conditions))}" if conditions else ""
    return build_trace_rows(printer, trace, width, suffix)


def _join_traces(result: Result) -> list[Trace]:
    """The distinct traces of `result`. One that starts where the previous one ends continues it."""
    decided_findings = (finding for finding in result.findings if finding.verdict is not Verdict.UNDECIDED)
    traces = dict.fromkeys(
        trace for finding in decided_findings for trace in select_informative_traces(result, finding)
    )
    joined: list[Trace] = []
    for trace in traces:
        if joined and joined[-1].result == trace.start:
            joined[-1] = Trace(joined[-1].start, joined[-1].steps + trace.steps)
        else:
            joined.append(trace)
    return joined


def build_trace_rows(printer: FormulaPrinter, trace: Trace, width: float, suffix: str = "") -> Display:
    """One row for each step of `trace`, and the LaTeX `suffix` after the last.

    A step that leaves the LaTeX unchanged joins the note of the next.
    """
    results = [_remove_constant_averages(step.result) for step in trace.steps]
    first, *printed = format_distinctly(printer, [trace.start, *results])
    printed = [
        _choose_layout(printer, result, tex, width) for result, tex in zip(results, printed, strict=True)
    ]
    names = _collect_names(Tuple(trace.start, *(step.result for step in trace.steps)))
    members = [ChainMember("", first)]
    pending_note: Note = ()
    for step, tex in zip(trace.steps, printed, strict=True):
        pending_note += ("; ",) * bool(pending_note) + _format_note(printer, step, names)
        if tex != members[-1].tex:
            # The exchanged replica is the one detail that the two lines make evident.
            is_nishimori = step.rule == "Nishimori" and "; " not in pending_note
            members.append(ChainMember("=", tex, pending_note, (step.rule,) * is_nishimori))
            pending_note = ()
    members[-1] = members[-1]._replace(tex=members[-1].tex + suffix)
    return build_chain_rows(members, width) if len(members) > 1 else []


def _choose_layout(printer: FormulaPrinter, expr: Basic, tex: str, width: float) -> str:
    """`tex`, or `expr` with its common factors in place if that lets the rows end between whole terms."""

    def count_rows(formula: str) -> int:
        return len(break_lines(measure_boxes(formula, step_width), step_width))

    step_width = _STEP_WIDTH_FRACTION * width
    if (row_count := count_rows(tex)) == 1:
        return tex
    distributed = format_distributed(printer, expr)
    return distributed if count_rows(distributed) <= row_count else tex


def _remove_constant_averages(expr: Basic) -> Basic:
    """`expr` with c for each E[c] and <c> of a number c."""
    return expr.replace(
        lambda part: isinstance(part, Expect | Bracket) and part.body.is_number, lambda average: average.body
    )


def _collect_names(expr: Basic) -> dict[str, Basic]:
    """The symbols, noises, priors and copies in `expr`, by their names in text."""
    names: dict[str, Basic] = {}
    for part in walk_expression(expr):
        if isinstance(part, Symbol | Noise | AnyPrior):
            names[str(part)] = part
        elif isinstance(part, Copy):
            names[part.signal.name] = Copy.from_parts(part.signal, 1)
            names[str(part)] = part
            names[str(Copy.from_parts(part.signal, 0))] = Copy.from_parts(part.signal, 0)
    return names


def _format_note(printer: FormulaPrinter, step: Step, names: dict[str, Basic]) -> Note:
    """The rule and its detail, with the variables in the detail set as in the formulas."""

    def typeset_word(word: str) -> str:
        if word == " = " or word.isdecimal():
            return InlineMath(word)
        if (call := re.fullmatch(r"(\w+)\((\w+)\)", word)) and call[2] in names:
            return InlineMath(f"{format_upright(call[1])}({typeset_word(call[2])})")
        entry = word if word in names else word.removesuffix("^2")
        name, _, sites = entry.removesuffix("]").partition("[")
        if name not in names:
            return word
        variable, site_names = names[name], [site.strip() for site in sites.split(",") if site]
        if isinstance(variable, Copy | Noise) and (site_names or entry != word):
            variable = Entry(variable, *(names.get(site, Symbol(site)) for site in site_names))
        return InlineMath(render_line(printer.format_formula(variable if entry == word else variable**2)).tex)

    label = format_rule_names(step.rule)
    words = [
        f"{label}: " if step.detail else label,
        *map(typeset_word, _DETAIL_WORDS.findall(step.detail)),
    ]
    return tuple(kind("".join(run)) for kind, run in groupby(words, type))


def generate_glossary(printer: FormulaPrinter, width: float) -> Iterator[tuple[Model | Definition, Display]]:
    """An equation for each model and definition that `printer` has mentioned, and for those that they do."""
    return ((obj, build_equation_rows(printer, obj, width)) for obj in printer.names.iterate_registered())
