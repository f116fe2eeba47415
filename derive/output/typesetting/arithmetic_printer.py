r"""SymPy's own classes as one line of LaTeX. Factors are joined by `\*`; see `line_breaking`."""

import re
from collections.abc import Iterable, Sequence

import sympy
from sympy import Add, Basic, Expr, S
from sympy.core.function import AppliedUndef
from sympy.printing.latex import LatexPrinter

from derive.expressions import find_free_sources
from derive.expressions.orders import rank_expansion_terms
from derive.output.terms import join_terms
from derive.output.typesetting.line_breaking import render_line
from derive.output.typesetting.notation import Notation, add_scripts, can_take_exponent
from derive.output.typesetting.term_order import (
    Factor,
    FactorKind,
    extract_common_factor,
    extract_sign,
    get_factor_key,
    get_term_key,
    is_coefficient,
    is_coefficient_factor,
    move_root_to_denominator,
    split_factors,
    split_fraction,
)

_MAX_EXPONENT_WIDTH = 5.5  # em; a wider one is written exp(...)
_MAX_EXPONENT_LENGTH = 120  # characters; a longer one is not measured
_NAMED_FUNCTIONS = (sympy.log, sympy.tanh, sympy.cosh, sympy.sinh, sympy.sin, sympy.cos, sympy.tan)


def add_parentheses(tex: str) -> str:
    return rf"\left({tex}\right)"


class ArithmeticPrinter(LatexPrinter):  # type: ignore[misc]
    printmethod = "_derive_latex"  # not `_latex`, through which nodes call this printer

    def __init__(self, notation: Notation) -> None:
        super().__init__()
        self.notation = notation
        self.extracts_common_factors = True

    def format_part(self, expr: Basic) -> str:
        return str(self._print(expr))

    def _format_list(self, items: Iterable[Basic], separator: str = ", ") -> str:
        return separator.join(map(self.format_part, items))

    def _is_prefix_operator(self, expr: Basic) -> bool:
        """Whether `expr` starts with an operator whose scope would extend over a following factor."""
        is_derivative = isinstance(expr, sympy.Derivative) and not is_coefficient(expr)
        return is_derivative or isinstance(expr, sympy.Sum | sympy.Product | sympy.Limit | sympy.Integral)

    def _needs_parentheses_in_product(self, expr: Basic) -> bool:
        """Whether `expr` needs parentheses beside other quantities, but not after a coefficient."""
        return isinstance(expr, sympy.Piecewise) and not _is_indicator(expr)

    def format_operand(self, expr: Expr) -> str:
        """`expr` after an operator such as a sum."""
        return self._parenthesize_operand(expr, self.format_part(expr))

    def _parenthesize_operand(self, expr: Basic, tex: str) -> str:
        is_sum = expr.is_Add and self._extract_common_factor(expr)[0] == 1
        return add_parentheses(tex) if is_sum or tex.startswith("-") else tex

    def _extract_common_factor(self, expr: Add) -> tuple[Expr, list[Expr]]:
        return extract_common_factor(expr.args) if self.extracts_common_factors else (S.One, list(expr.args))

    def _print_Add(self, expr: Add, order: object = None) -> str:
        common, terms = self._extract_common_factor(expr)
        if common == 1:
            return self._format_sum(expr.args)
        number, parts = split_factors(common)
        return self._format_product(number, [*parts, Factor(Add(*terms, evaluate=False), S.One)])

    def _format_sum(self, terms: Sequence[Expr]) -> str:
        ranked = zip(rank_expansion_terms(terms), terms, strict=True)
        rows = sorted((rank, get_term_key(term), self.format_part(term)) for rank, term in ranked)
        return join_terms([tex for *_, tex in rows])

    def _print_Mul(self, expr: Expr) -> str:
        number, parts = split_factors(expr)
        for index, (base, power) in enumerate(parts):
            if base.is_Add and power in (1, -1):
                common, terms = self._extract_common_factor(base)
                if common.is_Integer and common != 1:  # 2 n (n - 1), not n (2 (n - 1))
                    number *= common**power
                    parts[index] = Factor(Add(*terms, evaluate=False), power)
        return self._format_product(number, parts)

    _print_Pow = _print_Mul

    def _print_Rational(self, expr: Expr) -> str:
        return self._format_product(expr, [])

    def _format_product(self, number: Expr, parts: list[Factor]) -> str:
        """The product of `number` and `parts`: the coefficient as one fraction, then the other factors."""
        number, parts = move_root_to_denominator(*extract_sign(number, parts))
        above, below = split_fraction([part for part in parts if is_coefficient_factor(part)], number.q == 1)
        quantities = [part for part in parts if not is_coefficient_factor(part)]
        quantities_above, quantities_below = split_fraction(quantities, merges_roots=False)
        sign, top, bottom = "-" * bool(number < 0), abs(number.p), number.q
        if top == bottom == 1 and not quantities and (printed := self._format_shared_power(above, below)):
            return sign + printed
        if quantities_below:
            return sign + self._format_fraction(
                top, above + quantities_above, bottom, below + quantities_below
            )
        if bottom == 1 and not below:
            return sign + self._join_factors(top, above + quantities_above, is_standalone=not sign)
        rest = self._join_factors(1, quantities_above, is_standalone=False) if quantities_above else ""
        space = r"\,\*" if rest.startswith(r"\mathbb") else r"\*" * bool(rest)
        return sign + self._format_fraction(top, above, bottom, below) + space + rest

    def _format_shared_power(self, above: list[Factor], below: list[Factor]) -> str:
        """(a/(b (1 - a)))^2, which SymPy stores as three squares."""
        powers = {power for _, power in above + below}
        if not above or len(powers) > 1 or not any(base.is_Add for base, _ in below):
            return ""
        if not (power := powers.pop()).is_Integer or power == 1:
            return ""
        top, bottom = ([Factor(base, S.One) for base, _ in side] for side in (above, below))
        return f"{add_parentheses(self._format_fraction(1, top, 1, bottom))}^{{{power}}}"

    def _format_fraction(self, top: int, above: list[Factor], bottom: int, below: list[Factor]) -> str:
        return rf"\frac{{{self._join_factors(top, above)}}}{{{self._join_factors(bottom, below)}}}"

    def _join_factors(self, number: int, parts: list[Factor], is_standalone: bool = True) -> str:
        if is_standalone and number == 1 and len(parts) == 1 and parts[0].power == 1:
            return self.format_part(parts[0].base)
        quantity_count = sum(not is_coefficient(base) for base, _ in parts)
        rows = []
        for part in parts:
            is_operator = part.power == 1 and self._is_prefix_operator(part.base)
            rows.append((is_operator, get_factor_key(part, parts), self._format_factor(part), part))
        rows.sort(key=lambda row: row[:3])
        operator_count = sum(row[0] for row in rows)
        printed, follows_function = "" if number == 1 and rows else str(number), False
        for is_operator, key, tex, (base, power) in rows:
            needs_parentheses = power == 1 and self._needs_parentheses_in_product(base) and quantity_count > 1
            tex = add_parentheses(tex) if needs_parentheses or (is_operator and operator_count > 1) else tex
            if printed and (tex[0].isdigit() or (printed.isdigit() and re.match(r"\\frac\{\d", tex))):
                printed += r" \cdot "
            elif printed:
                is_spaced = (
                    (follows_function or key.kind > FactorKind.ENTRY)
                    and not is_operator
                    and not tex.startswith((r"\left", r"\log"))
                )
                printed += r"\,\*" if is_spaced else r"\*"
            printed, follows_function = printed + tex, key.kind in (FactorKind.FUNCTION, FactorKind.ROOT)
        return printed

    def _format_factor(self, part: Factor) -> str:
        base, power = part
        tex = self.format_part(base)
        if power == S.Half:
            return rf"\sqrt{{{tex}}}"
        is_compound = base.is_Add or base.is_Mul or tex.startswith("-")
        if power == 1:
            return add_parentheses(tex) if is_compound else tex
        exponent = self._format_exponent(power)
        if isinstance(base, _NAMED_FUNCTIONS[1:]) and power.is_Integer:
            return self._print_Function(base, exponent)
        return f"{tex if self._can_take_exponent(base, tex) else add_parentheses(tex)}^{{{exponent}}}"

    def _can_take_exponent(self, base: Expr, tex: str) -> bool:
        if base.is_Atom:
            return tex.isdigit() or can_take_exponent(tex)
        is_call = isinstance(base, AppliedUndef | sympy.Derivative | sympy.Subs) and is_coefficient(base)
        return is_call or isinstance(base, sympy.Abs)

    def _format_exponent(self, power: Expr) -> str:
        number, parts = split_factors(power)
        if number.q > 1 and all(base.is_Symbol and exponent.is_positive for base, exponent in parts):
            return f"{self._format_product(number * number.q, parts)}/{number.q}"
        return self.format_part(power)

    def _print_Basic(self, expr: Basic) -> str:
        return str(expr._latex(self) if hasattr(expr, "_latex") else super()._print_Basic(expr))

    def _print_Symbol(self, expr: Expr, style: str = "plain") -> str:
        return self.notation.get_symbol(expr.name)

    _print_Str = _print_Symbol

    def _print_exp(self, expr: Expr, exp: str | None = None) -> str:
        exponent = self._format_exponent(expr.args[0])
        is_small = len(exponent) < _MAX_EXPONENT_LENGTH and not any(
            word in exponent for word in (r"\frac", r"\sum", r"\int")
        )
        if is_small and render_line(exponent).width <= _MAX_EXPONENT_WIDTH:
            return f"e^{{{exponent}}}"
        return rf"\exp{add_parentheses(exponent)}"

    def _print_Function(self, expr: Expr, exp: str | None = None) -> str:
        if isinstance(expr, AppliedUndef):
            return self._format_application(expr.func.__name__, expr.args)
        if not isinstance(expr, _NAMED_FUNCTIONS) or len(expr.args) > 1:
            return str(super()._print_Function(expr, exp))
        head, argument = rf"\{expr.func.__name__}" + (f"^{{{exp}}}" if exp else ""), expr.args[0]
        if isinstance(expr, sympy.log) and self._is_bare_log_argument(argument):
            return f"{head} {self.format_part(argument)}"
        return head + add_parentheses(self.format_part(argument))

    _print_log = _print_Function

    def _is_bare_log_argument(self, argument: Expr) -> bool:
        """Whether log needs no parentheses, as in log cosh(x)."""
        return isinstance(argument, sympy.cosh)

    def _format_application(
        self, name: str, arguments: Iterable[Expr], order: int = 0, symbol: str = ""
    ) -> str:
        """f(x), or one of its derivatives."""
        printed = [self.format_part(argument) for argument in arguments]
        if not order and (macro := self.notation.expand_macro(name, *printed)):
            return macro
        head = symbol or self.notation.get_symbol(name)
        head = add_scripts(head, primes=order) if order <= 3 else add_scripts(head, above=f"({order})")
        return head + add_parentheses(", ".join(printed))

    def _format_partials(self, orders: Iterable[tuple[Expr, int]], numerator: str = "") -> str:
        counts = list(orders)
        total = sum(count for _, count in counts)
        below = r"\,".join(
            rf"\partial {self._format_factor(Factor(name, S(count)))}" for name, count in counts
        )
        above = r"\partial" + (f"^{{{total}}}" if total != 1 else "")
        return rf"\frac{{{f'{above} {numerator}'.strip()}}}{{{below}}}"

    def _format_differentiand(self, body: Expr) -> str:
        return (
            add_parentheses(self.format_part(body))
            if body.is_Add or body.is_Mul
            else " " + self.format_part(body)
        )

    def _format_substitution(self, tex: str, point: Iterable[tuple[Expr, Expr]]) -> str:
        assignments = [f"{self.format_part(old)}={self.format_part(new)}" for old, new in point if old != new]
        return rf"\left.{tex}\right|_{{{', '.join(assignments)}}}" if assignments else tex

    def _print_Derivative(self, expr: Expr) -> str:
        if _is_univariate_derivative(expr):
            return self._format_application(
                expr.expr.func.__name__, expr.expr.args, int(expr.derivative_count)
            )
        if isinstance(expr.expr, AppliedUndef):
            return self._format_partials(expr.variable_count, self.format_part(expr.expr))
        return self._format_partials(expr.variable_count) + self._format_differentiand(expr.expr)

    def _print_Subs(self, expr: Expr) -> str:
        inner = expr.expr
        if _is_univariate_derivative(inner) and inner.expr.args == tuple(expr.variables):
            return self._format_application(inner.expr.func.__name__, expr.point, int(inner.derivative_count))
        return self._format_substitution(
            self.format_operand(inner), zip(expr.variables, expr.point, strict=True)
        )

    def _print_Integral(self, expr: Expr) -> str:
        signs = "".join(
            rf"\int_{{{self.format_part(ends[0])}}}^{{{self.format_part(ends[1])}}} "
            if len(ends) == 2
            else r"\int "
            for _, *ends in reversed(expr.limits)
        )
        measures = "".join(rf"\,\mathrm{{d}}{self.format_part(limit[0])}" for limit in expr.limits)
        return signs + self.format_operand(expr.function) + measures

    def _print_Sum(self, expr: Expr) -> str:
        command = r"\sum" if isinstance(expr, sympy.Sum) else r"\prod"
        signs = (
            f"{command}_{{{self.format_part(index)}={self.format_part(first)}}}^{{{self.format_part(last)}}} "
            for index, first, last in reversed(expr.limits)
        )
        return "".join(signs) + self.format_operand(expr.function)

    _print_Product = _print_Sum

    def _print_Abs(self, expr: Expr, exp: str | None = None) -> str:
        # SymPy chooses the sign alphabetically; here the term with the most random variables is positive.
        terms = Add.make_args(inside := expr.args[0])
        if inside.is_Add and split_factors(max(terms, key=lambda term: len(find_free_sources(term))))[0] < 0:
            inside = -inside
        return rf"\left\lvert {self.format_part(inside)}\right\rvert"

    def _print_Max(self, expr: Expr, exp: str | None = None) -> str:
        if isinstance(expr, sympy.Max) and len(expr.args) == 2 and expr.args[0] == 0:
            return add_parentheses(self.format_part(expr.args[1])) + "_{+}"
        return rf"\{expr.func.__name__.lower()}" + add_parentheses(self._format_list(expr.args))

    _print_Min = _print_Max

    def _print_KroneckerDelta(self, expr: Expr, exp: str | None = None) -> str:
        if all(side.is_Atom for side in expr.args[:2]):
            return rf"\delta_{{{self._format_list(expr.args[:2], ',')}}}"
        return _format_indicator(
            self._format_list(sorted(expr.args[:2], key=lambda side: side.is_number), " = ")
        )

    def _print_log1p(self, expr: Expr, exp: str | None = None) -> str:
        return self._print_Function(sympy.log(1 + expr.args[0], evaluate=False), exp)

    def _print_Piecewise(self, expr: Expr) -> str:
        if _is_indicator(expr):
            return _format_indicator(self.format_part(expr.args[0].cond))
        rows = (
            self.format_part(value)
            + (
                r" & \text{otherwise}"
                if condition == S.true
                else rf" & \text{{if }} {self.format_part(condition)}"
            )
            for value, condition in expr.args
        )
        return r"\begin{cases} " + r" \\ ".join(rows) + r" \end{cases}"

    def _print_And(self, expr: Basic) -> str:
        printed = (
            self.format_part(arg) if arg.is_Relational else add_parentheses(self.format_part(arg))
            for arg in expr.args
        )
        return rf"\ \text{{{type(expr).__name__.lower()}}}\ ".join(printed)

    _print_Or = _print_And


def _is_indicator(expr: Basic) -> bool:
    return [value for value, _ in expr.args] == [1, 0] and bool(expr.args[1].cond == S.true)


def _format_indicator(condition: str) -> str:
    return rf"\mathbf{{1}}\left\{{{condition}\right\}}"


def _is_univariate_derivative(expr: Basic) -> bool:
    """Whether `expr` is a derivative of an unspecified function of one variable."""
    if not isinstance(expr, sympy.Derivative) or not isinstance(expr.expr, AppliedUndef):
        return False
    return bool(expr.expr.args == tuple(set(expr.variables)))
