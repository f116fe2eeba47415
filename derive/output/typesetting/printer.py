r"""Expectations, brackets, replicas, models and priors on one line, in the field's notation.

A new node class supplies its LaTeX by a method `latex_from`, which gets each argument as a `PrintedArgument`:

    class Supremum(Node):
        is_operator = True  # it takes whatever follows it, so it needs parentheses in a product or a power

        def latex_from(self, body, variable):
            return rf"\sup_{{{variable}}} {body.operand}"
"""

import sympy
from sympy import Basic, Expr, S, Symbol, Tuple

from derive.expressions import (
    PLANTED,
    Bracket,
    Call,
    ConditionalExpect,
    Copy,
    Covariance,
    Definition,
    Entry,
    EntryDerivative,
    Expect,
    Index,
    IndexRange,
    LogZ,
    Model,
    Node,
    Noise,
    Observation,
    Overlap,
    ParameterArray,
    ParameterEntry,
    RestrictedSum,
    SeriesForm,
    Signal,
    SiteSum,
    Source,
    find_free_sources,
    get_derived_form,
    increasing,
)
from derive.expressions.sums import find_sizes
from derive.formulas.closed_form import unwrap_closed_forms
from derive.opaque_atom import OpaqueAtom
from derive.output.name_disambiguation import NameDisambiguator, format_roman
from derive.output.typesetting.arithmetic_printer import ArithmeticPrinter, add_parentheses
from derive.output.typesetting.escape import GREEK
from derive.output.typesetting.notation import (
    Notation,
    add_scripts,
    can_take_exponent,
    format_bold,
    format_upright,
)
from derive.output.typesetting.sum_signs import format_sum_signs
from derive.priors import IID, Density, FiniteRows, Mixture, OneHot, Prior


class PrintedArgument(str):
    """The LaTeX of an argument. `operand` is the same with the parentheses that a sum needs."""

    operand: str


class FormulaPrinter(ArithmeticPrinter):
    """Prints the expressions of one display, and never gives two models or definitions the same symbol."""

    def __init__(self, notation: Notation) -> None:
        super().__init__(notation)
        self.names = NameDisambiguator()
        self._numbered_signals: frozenset[Signal] = frozenset()  # signals whose replicas carry their number
        self._has_several_sizes = False  # in a formula printed so far

    def format_formula(self, expr: Basic) -> str:
        """A whole formula, in which a signal with one free replica needs no replica number."""
        expr = unwrap_closed_forms(expr)
        if not self._has_several_sizes and expr.has(SiteSum, Call):
            self._has_several_sizes = len(find_sizes(expr)) > 1
        outer, self._numbered_signals = (
            self._numbered_signals,
            self._numbered_signals | _find_signals_with_several_replicas(expr),
        )
        tex = self.format_part(expr)
        self._numbered_signals = outer
        return tex

    def format_closed(self, node: Node) -> str:
        """`node` in a form that a power or another factor can follow."""
        if isinstance(node, Expect):
            return str(self._print(node, closed=True))
        tex = self.format_formula(node)
        if self._can_take_exponent(node, tex):
            return tex
        is_symbol = isinstance(node, Entry | ParameterEntry) or (
            isinstance(node, Call) and node.definition.name
        )
        return f"{{{tex}}}" if is_symbol else add_parentheses(tex)

    def _is_prefix_operator(self, expr: Basic) -> bool:
        if isinstance(expr, Covariance | ConditionalExpect):
            return False
        if isinstance(expr, Expect):
            return _is_bracketless_body(expr.body) and not isinstance(expr.body, Bracket)
        if isinstance(expr, Call) and not isinstance(get_derived_form(expr), SeriesForm):
            return not expr.definition.name and not _is_name(expr.definition.body)
        is_operator = isinstance(expr, SiteSum | LogZ) or getattr(expr, "is_operator", False)
        return is_operator or super()._is_prefix_operator(expr)

    def _needs_parentheses_in_product(self, expr: Basic) -> bool:
        is_product = isinstance(expr, Overlap) and not can_take_exponent(self.format_part(expr))
        return is_product or super()._needs_parentheses_in_product(expr)

    def _can_take_exponent(self, base: Expr, tex: str) -> bool:
        if isinstance(base, Entry | ParameterEntry | Overlap) or (
            isinstance(base, Call) and not get_derived_form(base) and not _get_non_site_arguments(base)
        ):
            return can_take_exponent(tex)
        if isinstance(base, Call):
            return bool(base.definition.name)
        is_delimited = isinstance(base, Bracket) or (isinstance(base, Covariance) and bool(base.operands))
        return is_delimited or super()._can_take_exponent(base, tex)

    def _is_bare_log_argument(self, argument: Expr) -> bool:
        return isinstance(argument, Bracket) or super()._is_bare_log_argument(argument)

    def _format_copy_symbol(self, copy: Copy) -> str:
        """The symbol of a planted value or a replica, before any site or bold face."""
        name = copy.signal.name
        if copy.label == PLANTED:
            capital = str(copy)
            if capital != name and (self.notation.get(capital) or _is_greek(capital) == _is_greek(name)):
                return self.notation.get_symbol(capital)
            return add_scripts(
                self.notation.get_symbol(name), above="*"
            )  # X and beta have no capital of their own
        if copy.label == 1 and copy.signal not in self._numbered_signals:
            return self.notation.get_symbol(name)
        return self.notation.get(str(copy)) or add_scripts(
            self.notation.get_symbol(name), above=f"({copy.label})"
        )

    def _print_Copy(self, copy: Copy) -> str:
        return (
            self._format_copy_symbol(copy)
            if copy.signal.size is None
            else format_bold(self._format_copy_symbol(copy))
        )

    def _print_Signal(self, signal: Signal) -> str:
        return self.format_part(Copy.from_parts(signal, PLANTED if signal.is_planted else 1))

    def _print_Noise(self, family: Noise | Observation | ParameterArray) -> str:
        return self.notation.get_symbol(family.name)

    _print_ParameterArray = _print_Noise

    def _print_Observation(self, observation: Observation) -> str:
        self.names.register_law(observation, self._format_event)
        return self._print_Noise(observation)

    def _format_event(self, entry: Expr, value: Expr, parents: list[Source]) -> str:
        given = rf" \mid {self._format_list(parents)}" if parents else ""
        return rf"\mathbb{{P}}({self._format_list((entry, value), ' = ')}{given})"

    def _print_Entry(self, entry: Entry | ParameterEntry) -> str:
        source = entry.args[0]
        letter = self._format_copy_symbol(source) if isinstance(source, Copy) else self.format_part(source)
        return add_scripts(letter, self._format_list(entry.sites, ","))

    _print_ParameterEntry = _print_Entry

    def _print_Overlap(self, expr: Overlap) -> str:
        first, second = expr.args
        names = [f"{first}.{second}", *([f"{first.signal}.{second}"] if first.label == 1 else [])]
        printed = self.format_part(first), self.format_part(second)
        user_symbol = next(filter(None, map(self.notation.get, names)), None)
        return user_symbol or self.notation.expand_macro("overlap", *printed) or r" \cdot ".join(printed)

    def _print_SiteSum(self, expr: SiteSum) -> str:
        return self._format_range_sum(IndexRange((increasing(*expr.indices),)), expr.body)

    def _print_RestrictedSum(self, form: RestrictedSum) -> str:
        return self._format_range_sum(form.range, form.summand)

    def _format_range_sum(self, index_range: IndexRange, summand: Expr) -> str:
        signs = format_sum_signs(index_range, self.format_part, shows_size=self._has_several_sizes)
        return f"{signs} {self.format_operand(summand)}"

    def _print_EntryDerivative(self, form: EntryDerivative) -> str:
        return self._format_partials([(form.target, form.order)]) + self._format_differentiand(form.operand)

    def _print_SeriesForm(self, form: SeriesForm) -> str:
        point = f"{self.format_part(form.variable)}={self.format_part(form.point)}"
        return rf"\mathrm{{T}}_{{{point}}}^{{{form.order - 1}}}\left[{self.format_part(form.operand)}\right]"

    def _print_Expect(self, expr: Expect, closed: bool = False) -> str:
        body = self.format_part(expr.body)
        if not expr.over and (macro := self.notation.expand_macro("E", body)):
            return macro
        head = add_scripts(self.notation.get("E") or r"\mathbb{E}", self._format_list(expr.over, ","))
        if _is_bracketless_body(expr.body) and not closed:
            return f"{head}{'' if isinstance(expr.body, Bracket) else ' '}{body}"
        return rf"{head}\left[{body}\right]"

    def _print_ConditionalExpect(self, expr: ConditionalExpect, closed: bool = False) -> str:
        head = self.notation.get("E") or r"\mathbb{E}"
        return rf"{head}\left[{self.format_part(expr.body)}{self._format_condition(expr)}\right]"

    def _print_Covariance(self, expr: Covariance, closed: bool = False) -> str:
        if not expr.operands:
            return self._print_Expect(expr, closed)
        name = "Var" if len(expr.operands) == 1 else "Cov"
        head = self.notation.get(name) or rf"\operatorname{{{name}}}"
        return head + add_parentheses(self._format_list(expr.operands) + self._format_condition(expr))

    def _format_condition(self, expr: Expect) -> str:
        return rf" \mid {self._format_list(expr.held_fixed)}" if expr.held_fixed else ""

    def _format_model_subscript(self, model: Model) -> str:
        parts = [self.format_part(part) for part in model.label] or ["0"] * (model.hamiltonian is S.Zero)
        return ",".join(filter(None, [*parts, self._format_mark(model, ",".join(parts))]))

    def _format_mark(self, obj: Model | Definition, symbol: str) -> str:
        """Empty for the first object that prints as `symbol`, and II, III, ... for the others."""
        number = self.names.register_symbol(obj, symbol)
        return format_upright(format_roman(number)) if number > 1 else ""

    def _print_Bracket(self, expr: Bracket) -> str:
        body, below = self.format_formula(expr.body), self._format_model_subscript(expr.model)
        tex = self.notation.expand_macro("bracket", body) or rf"\left\langle {body}\right\rangle"
        return tex + (f"_{{{below}}}" if below else "")

    def _print_LogZ(self, expr: LogZ) -> str:
        return r"\log " + add_scripts(
            self.notation.get("partition") or r"\mathcal{Z}", self._format_model_subscript(expr.model)
        )

    def _print_Call(self, call: Call) -> str:
        if form := get_derived_form(call):
            return self.format_part(form)
        definition = call.definition
        orders = [
            (name, order) for name, order in zip(definition.variables, call.orders, strict=True) if order
        ]
        point = list(zip(definition.variables, call.arguments, strict=True))
        if not definition.name:
            if orders and _is_name(definition.body):
                return self._format_substitution(
                    self._format_partials(orders, self.format_part(definition.body)), point
                )
            if orders:
                return self._format_substitution(
                    self._format_partials(orders) + self._format_differentiand(definition.body), point
                )
            body = definition.body  # the bar must not seem to take only the last factor
            return self._format_substitution(
                add_parentheses(self.format_part(body))
                if body.is_Mul or body.is_Add
                else self.format_part(body),
                point,
            )
        symbol = (
            self.notation.get(definition.name) or definition.tex or self.notation.get_symbol(definition.name)
        )
        sites = self._format_list((value for name, value in point if isinstance(name, Index)), ",")
        symbol = add_scripts(symbol, sites, self._format_mark(definition, symbol))
        if not (arguments := _get_non_site_arguments(call)):
            return symbol
        if symbol == format_upright("bar") and len(arguments) == 1 and not orders:
            return rf"\overline{{{self.format_part(arguments[0])}}}"
        if len(arguments) == 1 or not orders:
            return self._format_application(definition.name, arguments, sum(call.orders), symbol)
        partials = (
            add_scripts(r"\partial", self.format_part(name), str(k) if k > 1 else "") for name, k in orders
        )
        return " ".join([*partials, symbol]) + add_parentheses(self._format_list(arguments))

    def _print_Node(self, node: Node) -> str:
        arguments = [self._format_argument(argument) for argument in node.args]
        if hasattr(node, "latex_from"):
            return str(node.latex_from(*arguments))
        printed = (
            add_parentheses(", ".join(map(str, item))) if isinstance(item, tuple) else item
            for item in arguments
        )
        return format_upright(type(node).__name__) + add_parentheses(", ".join(printed))

    def _format_argument(self, argument: Basic) -> PrintedArgument | tuple[object, ...]:
        if isinstance(argument, Tuple):
            return tuple(map(self._format_argument, argument))
        if isinstance(argument, Mixture) and argument.name and argument.arguments:
            tex = format_upright(argument.name) + add_parentheses(self._format_list(argument.arguments))
        else:
            tex = (
                self._format_model_subscript(argument)
                if isinstance(argument, Model)
                else self.format_part(argument)
            )
        printed = PrintedArgument(tex)
        printed.operand = self._parenthesize_operand(argument, tex)
        return printed

    def format_equation(self, obj: Model | Definition) -> tuple[str, str]:
        """A model or a definition as an equation."""
        if isinstance(obj, Definition):
            return self.format_formula(obj(*obj.variables)), self.format_formula(obj.body)
        replicas = self._format_list(Copy.from_parts(signal, 1) for signal in obj.signals)
        head = add_scripts(self.notation.get("hamiltonian") or "H", self._format_model_subscript(obj))
        return head + add_parentheses(replicas), self.format_formula(obj.hamiltonian)

    def _print_Model(self, obj: Model | Definition) -> str:
        return " = ".join(self.format_equation(obj))

    _print_Definition = _print_Model

    def _print_Mixture(self, prior: Mixture) -> str:
        terms = []
        for weight, mean, variance in prior.components:
            law = rf"\mathcal{{N}}{add_parentheses(self._format_list((mean, variance)))}"
            law = rf"\delta_{{{self.format_part(mean)}}}" if variance == 0 else law
            terms.append(law if weight == 1 else rf"{self.format_operand(weight)}\,\*{law}")
        return " + ".join(terms)

    def _print_Density(self, prior: Density) -> str:
        if not isinstance(prior, Prior):
            return str(super()._print_Density(prior))
        if prior.name == "uniform":
            return rf"\mathcal{{U}}{add_parentheses(self._format_list(prior.limits))}"
        x = Symbol("x", real=True)
        interval = rf"\,\*\mathbf{{1}}_{{({self._format_list(prior.limits)})}}(x)"
        density = self.format_operand(prior.density.xreplace({prior.variable: x}))
        return density + interval * (prior.limits != (-S.Infinity, S.Infinity)) + r"\,\mathrm{d}x"

    def _print_FiniteRows(self, prior: FiniteRows) -> str:
        terms = []
        for weight, row in prior.atoms_with_weights:
            law = rf"\delta_{{({self._format_list(row)})}}"
            terms.append(law if weight == 1 else rf"{self.format_operand(weight)}\,\*{law}")
        return " + ".join(terms)

    def _print_OneHot(self, prior: OneHot) -> str:
        return rf"\mathcal{{U}}\{{e_{{1}}, \dots, e_{{{self.format_part(prior.dimension)}}}\}}"

    def _print_IID(self, prior: IID) -> str:
        entry = add_parentheses(self.format_part(prior.entry))
        return rf"{entry}^{{\otimes {self.format_part(prior.dimension)}}}"

    def _print_Prior(self, prior: Prior) -> str:
        return self.notation.get_symbol(prior.name)

    def _print_OpaqueAtom(self, obj: OpaqueAtom) -> str:
        if hasattr(obj, "latex_from"):
            return str(obj.latex_from(*map(self._format_argument, obj.parts)))
        return format_upright(str(obj))


def _find_signals_with_several_replicas(expr: Basic) -> frozenset[Signal]:
    copies = (source for source in find_free_sources(expr) if isinstance(source, Copy))
    return frozenset(copy.signal for copy in copies if copy.label > 1)


def _is_bracketless_body(body: Expr) -> bool:
    """Whether E is written with no square brackets: E<f>, E log Z, E tanh(...)."""
    return isinstance(body, Bracket | LogZ | sympy.log | sympy.tanh)


def _is_name(expr: Expr) -> bool:
    return isinstance(expr, Call) and bool(expr.definition.name) and not expr.arguments


def _is_greek(name: str) -> bool:
    return GREEK.get(name, name) in GREEK.values()


def _get_non_site_arguments(call: Call) -> list[Expr]:
    """The arguments that are not sites."""
    pairs = zip(call.definition.variables, call.arguments, strict=True)
    return [value for name, value in pairs if not isinstance(name, Index)]
