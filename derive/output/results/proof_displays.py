"""Proofs and remainders as LaTeX displays."""

from collections.abc import Iterator, Sequence

from derive.claims import Finding, ProofStep, Result
from derive.output.results import summary
from derive.output.typesetting import displays
from derive.output.typesetting.displays import Display
from derive.output.typesetting.printer import FormulaPrinter


def build_proof_displays(printer: FormulaPrinter, result: Result, width: float) -> Iterator[str | Display]:
    """A comment that lists the lemmas of `result`, then the remainder and proof of each of its links."""
    if lemma_ids := summary.collect_lemma_ids(result):
        yield f"rests on {', '.join(lemma_ids)}"
    for finding in summary.get_effective_findings(result):
        yield from typeset_remainder(printer, finding, width)
        yield from typeset_proof(printer, finding.proof, width)


def typeset_remainder(printer: FormulaPrinter, finding: Finding, width: float) -> list[Display]:
    """The exact remainder of an order bound and its explicit bound, at most `width` em wide."""
    labelled = ("remainder", finding.remainder), ("bound on the remainder", finding.remainder_bound)
    return [
        displays.build_statement_rows(printer, [expr], width, (label,))
        for label, expr in labelled
        if expr is not None
    ]


def typeset_proof(printer: FormulaPrinter, proof: Sequence[ProofStep], width: float) -> list[Display]:
    """A display for each step. In a nested proof the steps are numbered: 1 follows from 1.1 and 1.2."""
    is_nested = len({step.depth for step in proof}) > 1
    return [
        displays.build_statement_rows(
            printer,
            step.parts,
            width,
            (f"({number}) {step.justification}" if is_nested else step.justification,),
        )
        for number, step in zip(_number_steps(proof), proof, strict=True)
    ]


def _number_steps(proof: Sequence[ProofStep]) -> Iterator[str]:
    counters: list[int] = []
    for step in proof:
        counters = [*counters, *[0] * (step.depth + 1)][: step.depth + 1]
        counters[-1] += 1
        yield ".".join(str(counter) for counter in counters if counter)
