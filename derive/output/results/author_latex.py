"""The term that a refuted display lacks, in the macros and conventions of its manuscript."""

import re
from collections.abc import Mapping

from sympy import Expr

from derive.claims import Claim, Finding, Verdict
from derive.errors import InputError
from derive.expressions import PLANTED, Bracket, Copy, Entry, Expect, LogZ, Overlap
from derive.output.typesetting.line_breaking import render_line
from derive.output.typesetting.notation import Notation, add_scripts, format_bold
from derive.output.typesetting.printer import FormulaPrinter


def format_missing_term(claim: Claim, finding: Finding) -> str:
    """LaTeX, with its sign, that makes the equality of `finding` true if it is added on the right.

    It is empty unless `claim` comes from a manuscript and `finding` is a refuted equality with a residual.
    """
    is_refuted_equality = finding.verdict is Verdict.REFUTED and finding.parts[1:2] == ("=",)
    if (
        not (claim.notation and is_refuted_equality)
        or finding.residual is None
        or finding.remainder is not None
    ):
        return ""
    try:
        tex = format_in_notation(finding.residual, dict(claim.notation))
    except InputError:
        return ""
    return f"- {tex[1:].lstrip()}" if tex.startswith("-") else f"+ {tex}"


def format_in_notation(expr: Expr, notation: Mapping[str, str]) -> str:
    """`expr` on one line. `derive.parser.latex.author_notation` describes the keys of `notation`."""
    return render_line(_AuthorPrinter(notation).format_formula(expr)).tex


def _fill_template(template: str, *arguments: str) -> str:
    return re.sub("#([1-9])", lambda match: arguments[int(match[1]) - 1], template)


class _AuthorPrinter(FormulaPrinter):
    def __init__(self, notation: Mapping[str, str]) -> None:
        super().__init__(Notation({name: tex for name, tex in notation.items() if tex and name != "dot"}))
        self._forms = notation

    def _format_copy_symbol(self, copy: Copy) -> str:
        return self._format_copy(copy, is_vector=False)

    def _print_Copy(self, copy: Copy) -> str:
        return self._format_copy(copy, is_vector=copy.signal.size is not None)

    def _format_copy(self, copy: Copy, is_vector: bool) -> str:
        name, label, forms = copy.signal.name, "", self._forms
        if copy.label == PLANTED:
            label = forms.get(f"replica {copy}", "")
            name = name if label else str(copy)
        elif copy.label > 1 or copy.signal in self._numbered_signals:
            if str(copy) in forms:
                return forms[str(copy)]
            label = _fill_template(forms.get(f"replica {name}", "(#1)"), str(copy.label))
        symbol = self.notation.get_symbol(name)
        return add_scripts(
            forms.get(f"vector {name}", format_bold(symbol)) if is_vector else symbol, above=label
        )

    def _can_take_exponent(self, base: Expr, tex: str) -> bool:
        """Under `replicas superscript`, a power of an entry would read as a replica."""
        is_replica = (
            isinstance(base, Entry) and isinstance(base.source, Copy) and base.source.label != PLANTED
        )
        if is_replica and self._forms.get(f"replica {base.source.signal.name}") == "#1":
            return False
        return super()._can_take_exponent(base, tex)

    def format_closed(self, node: Expr) -> str:
        tex = super().format_closed(node)
        return rf"\left({tex[1:-1]}\right)" if isinstance(node, Entry) and tex[0] + tex[-1] == "{}" else tex

    def _print_Overlap(self, expr: Overlap) -> str:
        first, second = expr.args
        names = [f"{first}.{second}", f"{second}.{first}"]
        names += [f"{first.signal}.{second}"] * (first.label == 1) + [f"{second.signal}.{first}"] * (
            second.label == 1
        )
        if symbol := next(filter(None, map(self._forms.get, names)), None):
            return symbol
        if template := self._forms.get(f"overlap {first.signal}") if first.signal == second.signal else None:
            planted = (
                self._forms.get(f"replica {first.signal.planted}", "*") if first.signal.is_planted else ""
            )
            return _fill_template(
                template, *(planted if c.label == PLANTED else str(c.label) for c in expr.args)
            )
        left, right, size = map(self.format_part, (first, second, first.signal.size))
        match self._forms.get("dot"):
            case "overlap":
                return rf"{left} \cdot {right}"
            case "sum":
                return rf"\frac{{{left} \cdot {right}}}{{{size}}}"
        return rf"\frac{{\langle {left}, {right}\rangle}}{{{size}}}"

    def _print_Bracket(self, expr: Bracket) -> str:
        return _fill_template(
            self._forms.get("bracket", r"\left\langle #1\right\rangle"), self.format_formula(expr.body)
        )

    def _print_Expect(self, expr: Expect, closed: bool = False) -> str:
        if isinstance(expr.body, Bracket) and not expr.over and "average" in self._forms:
            tex = _fill_template(self._forms["average"], self.format_formula(expr.body.body))
            return rf"\left({tex}\right)" if closed and self._forms["average"].endswith("}") else tex
        return super()._print_Expect(expr, closed)

    def _print_LogZ(self, expr: LogZ) -> str:
        return self._forms.get("logZ") or super()._print_LogZ(expr)
