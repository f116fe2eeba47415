"""LaTeX that needs only amsmath and amssymb, for anything that derive states or finds."""

from collections.abc import Iterator, Sequence
from typing import Protocol, TypeIs

import sympy
from sympy import Basic

from derive.claims import Claim, Result, Statement, Trace
from derive.errors import InputError
from derive.exact import to_exact
from derive.expressions import Channel, Definition, Model, Signal
from derive.output.results.proof_displays import build_proof_displays
from derive.output.typesetting import displays, steps
from derive.output.typesetting.displays import Display
from derive.output.typesetting.notation import Notation, NotationSource
from derive.output.typesetting.printer import FormulaPrinter

WIDTH = 32.0  # em: fits the text of LaTeX's article class at 10, 11 and 12 points
MIN_WIDTH = 16.0


def latex(
    obj: object, *, notation: NotationSource = None, width: float = WIDTH, display: bool = False
) -> str:
    """The LaTeX of an expression, model, prior, statement, claim, result or derivation, or a list of them.

    An expression, model, prior or statement comes in math mode, as from `sympy.latex`, or with `display` as
    a displayed equation. The others always come as displays, and a result that has steps comes with them.
    Results are followed by the definitions that they use.
    `notation` maps names to LaTeX, or is the path of a TOML file that does. Lines are `width` em at most.
    """
    if not width >= MIN_WIDTH:
        raise InputError(f"the width must be at least {MIN_WIDTH:g} em, not {width}")
    printer = FormulaPrinter(Notation(notation))
    try:
        if not _needs_text_mode(obj):
            rows = _build_rows(printer, obj, width)
            return displays.render_text_mode(rows, width) if display else displays.render_math_mode(rows)
        blocks = list(_generate_blocks(obj, printer, width))
        if any(isinstance(item, Result) for item in (obj if isinstance(obj, list | tuple) else [obj])):
            blocks += _list_missing_definitions(printer, blocks, width)
        return "\n".join(blocks).strip()
    except RecursionError:
        raise InputError("the expression is nested too deeply to typeset") from None


class _Derivation(Protocol):
    """A parsed derivation file, from a layer that this one does not import."""

    claims: list[Claim]


def _is_derivation(obj: object) -> TypeIs[_Derivation]:
    return hasattr(obj, "claims")


def _needs_text_mode(obj: object) -> bool:
    return isinstance(obj, Claim | Result | Trace | list | tuple) or _is_derivation(obj)


def _build_rows(printer: FormulaPrinter, obj: object, width: float) -> Display:
    if isinstance(obj, Statement | Channel | Model | Definition | Signal):
        return displays.build_equation_rows(printer, obj, width)
    if isinstance(obj, str):
        raise InputError(f"latex takes an expression, not the text {obj!r}; derive.parse reads text")
    if isinstance(obj, sympy.MatrixBase):
        obj = obj.as_immutable()
    if isinstance(obj, float) or hasattr(obj, "_mpf_"):
        obj = sympy.sympify(obj, strict=True)
    expr = obj if isinstance(obj, Basic) else to_exact(obj, "an argument of latex that is not an expression")
    return displays.build_statement_rows(printer, [expr], width)


def _generate_blocks(obj: object, printer: FormulaPrinter, width: float) -> Iterator[str]:
    if isinstance(obj, list | tuple):
        for item in obj:
            yield from _generate_blocks(item, printer, width)
    elif _is_derivation(obj):
        yield from _generate_blocks(prepend_glossary(obj.claims), printer, width)
    else:
        for part in _generate_parts(printer, obj, width):
            # Users' text in a comment must not start a new line.
            yield (
                "% " + " ".join(part.split())
                if isinstance(part, str)
                else displays.render_text_mode(part, width)
            )


def _list_missing_definitions(printer: FormulaPrinter, blocks: list[str], width: float) -> list[str]:
    """The equations of the models and abbreviations that `blocks` use and do not define."""
    equations = (rows for _, rows in steps.generate_glossary(printer, width))
    missing = [rows for rows in equations if displays.render_text_mode(rows, width) not in blocks]
    packed = displays.pack_equations(missing, width)
    return ["% notation", displays.render_text_mode(packed, width)] if packed else []


def prepend_glossary(entries: Sequence[Claim | Result]) -> list[Model | Definition | Claim | Result]:
    """Claims or results, after the models and definitions that they mention."""
    printer = FormulaPrinter(Notation())
    for entry in entries:
        steps.build_claim_displays(printer, entry.claim if isinstance(entry, Result) else entry, WIDTH)
    objects = [obj for obj, _ in steps.generate_glossary(printer, WIDTH)]
    return [*sorted(objects, key=lambda obj: not isinstance(obj, Model)), *entries]


def _generate_parts(printer: FormulaPrinter, obj: object, width: float) -> Iterator[str | Display]:
    """The comments (strings) and displays for `obj`."""
    if isinstance(obj, Trace):
        yield steps.build_trace_rows(printer, obj, width) or _build_rows(printer, obj.start, width)
    elif isinstance(obj, Claim):
        yield f"{obj.id}: untested. {obj.note}" if obj.kind == "untested" else obj.id
        yield from steps.build_claim_displays(
            printer, obj, width, ("false as printed",) if obj.corrected else ()
        )
        if obj.corrected:
            yield from steps.build_claim_displays(printer, obj.corrected, width, ("corrected",))
    elif isinstance(obj, Result):
        yield from _generate_result_parts(printer, obj, width)
    else:
        yield _build_rows(printer, obj, width)


def _generate_result_parts(printer: FormulaPrinter, result: Result, width: float) -> Iterator[str | Display]:
    """A statement that did not pass carries its verdict in the margin, since a comment is invisible."""
    yield f"{result.claim.id}: {result.verdict}"
    if rows := steps.build_derived_statement(printer, result, width):
        yield rows
        yield from build_proof_displays(printer, result, width)
        return
    warning = (str(result.verdict),) if not result.passed else ()
    is_erratum = result.corrected is not None and not warning
    yield from steps.build_result_displays(
        printer, result, width, ("false as printed",) if is_erratum else warning
    )
    if corrected := result.corrected:
        note = f"corrected, {corrected.verdict}" if not corrected.passed else "corrected"
        yield from steps.build_result_displays(printer, corrected, width, (note,))
    yield from steps.build_derivation_displays(printer, result.corrected or result, width)
    yield from build_proof_displays(printer, result, width)
