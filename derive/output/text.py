"""Expressions as text in the language of derivation files, so that what is printed parses back."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import sympy
from sympy import Add, Basic, Expr, Mul, S
from sympy.core.function import AppliedUndef
from sympy.core.symbol import Str
from sympy.printing.str import StrPrinter

from derive.expressions import (
    PLANTED,
    Bracket,
    Call,
    Channel,
    Copy,
    Definition,
    Entry,
    EntryDerivative,
    Expect,
    Index,
    IndexRange,
    LogZ,
    Model,
    Node,
    Observation,
    Overlap,
    ParameterEntry,
    RestrictedSum,
    SeriesForm,
    Signal,
    SiteChain,
    SiteSum,
    Source,
    find_free_sources,
    find_instances,
    get_derived_form,
    increasing,
)
from derive.expressions.orders import rank_expansion_terms
from derive.expressions.sums import find_sizes
from derive.formulas.closed_form import unwrap_closed_forms
from derive.opaque_atom import OpaqueAtom
from derive.output.name_disambiguation import NameDisambiguator, format_roman
from derive.output.terms import join_terms

_FUNCTION_NAMES = {"Abs": "abs", "Max": "max", "Min": "min"}
# Constants come first in a product. E comes last, because the parser refuses `E<f> <g>`.
_CONSTANT, _VARIABLE, _COMPOUND, _AVERAGE = range(4)
# The order of factors of one rank.
_COEFFICIENT, _NUMBER, _SYMBOL, _ROOT, _SUM = range(5)


class _PrintedTerm(NamedTuple):
    """A term of a sum. Sorting by these fields gives the printed order."""

    is_number: bool
    negated_degree: int
    monomial_length: int
    monomial: str
    is_negative: bool
    text: str


class _PrintedFactor(NamedTuple):
    """A factor of a product. Sorting by these fields gives the printed order."""

    rank: int
    shape: int
    text: str


def text(expr: object, names: NameDisambiguator | None = None) -> str:
    """`expr` in the syntax of derivation files. `names` numbers distinct objects that have one name."""
    expr = unwrap_closed_forms(expr)
    return str(_TextPrinter(expr, names).doprint(expr))


def format_equation(obj: Model | Definition, names: NameDisambiguator) -> str:
    """The defining equation of `obj`: a Hamiltonian, or the body of a definition."""
    if isinstance(obj, Definition):
        return f"{text(obj(*obj.variables), names)} = {text(obj.body, names)}"
    head = f"H{_TextPrinter(obj, names).format_label(obj)}({', '.join(s.name for s in obj.signals)})"
    return f"{head} = {text(obj.hamiltonian, names)}"


def format_observation(observation: Observation | Channel) -> str:
    """The statement `observe` without its keyword, with the range of each index."""
    entry = observation[observation.indices]
    printer = _TextPrinter(entry)
    if isinstance(observation, Channel):
        terms = (observation.signal, observation.amplitude * observation.noise)
        law = f"= {join_terms([printer.doprint(term) for term in terms if term != 0])}"
    elif set(observation.values) == {0, 1}:
        law = f"~ bernoulli({printer.doprint(observation.weights[observation.values.index(1)])})"
    else:
        atoms = zip(observation.weights, observation.values, strict=True)
        law = "~ " + " + ".join(f"({printer.doprint(weight)}) delta({value})" for weight, value in atoms)
    chains = printer.format_range(observation.range, shows_sizes=True).replace(" for ", ", ")
    return f"{printer.doprint(entry)} {law}" + (f" for {chains}" if chains else "")


def _has_one_replica(expr: object) -> bool:
    if not isinstance(expr, Expr):
        return False
    return all(source.label <= 1 for source in find_free_sources(expr) if isinstance(source, Copy))


def _get_factor_rank(factor: Basic) -> int:
    if isinstance(factor, ParameterEntry):
        return _CONSTANT
    if isinstance(factor, Entry | Overlap):
        return _VARIABLE
    if isinstance(factor, Node):
        return _AVERAGE if isinstance(factor, Expect) else _COMPOUND
    if factor.is_Pow and factor.exp.is_Number:
        return _get_factor_rank(factor.base)
    return _COMPOUND if any(map(_get_factor_rank, factor.args)) else _CONSTANT


def _compute_degree(term: Expr) -> int:
    powers = (factor.as_base_exp() for factor in Mul.make_args(term))
    return sum(int(power) for base, power in powers if base.is_Symbol and power.is_Integer)


def _join_factors(factors: list[str]) -> str:
    joined = factors[0] if factors else "1"
    for factor in factors[1:]:
        joined += f" * {factor}" if factor[0].isdigit() else f" {factor}"
    return joined


def _format_quotient(numerator: str, denominator_factors: list[str]) -> str:
    if len(denominator_factors) > 1:
        return f"{numerator}/({_join_factors(denominator_factors)})"
    return f"{numerator}/{denominator_factors[0]}" if denominator_factors else numerator


class _TextPrinter(StrPrinter):  # type: ignore[misc]
    """Falls back on SymPy's printer for classes that have no syntax in derivation files."""

    printmethod = "_derive_text"  # not `_sympystr`, through which nodes call this printer

    def __init__(self, root: object, names: NameDisambiguator | None = None) -> None:
        super().__init__({"order": "none"})
        self._root, self._names = root, names
        self._scope = root  # the body of the enclosing bracket
        self._has_one_replica_by_id: dict[int, bool] = {}

    def _format_list(self, items: Iterable[Basic], separator: str = ", ") -> str:
        return separator.join(map(self._print, items))

    def _print_Add(self, expr: Add, order: object = None) -> str:
        terms = sorted(zip(rank_expansion_terms(expr.args), map(self._format_term, expr.args), strict=True))
        return join_terms([term.text for _, term in terms])

    def _format_term(self, term: Expr) -> _PrintedTerm:
        number, rest = term.as_coeff_Mul()
        printed = self._print(term)
        monomial = printed.lstrip("-0123456789/ ")
        degree = _compute_degree(rest)
        return _PrintedTerm(rest is S.One, -degree, len(monomial), monomial, bool(number < 0), printed)

    def _print_Mul(self, expr: Expr) -> str:
        number, rest = expr.as_coeff_Mul(rational=True)
        factors, roots = self._split_roots(Mul.make_args(rest))
        has_several_variables = sum(_get_factor_rank(factor) > _CONSTANT for factor in factors) > 1
        numerator_factors: list[_PrintedFactor] = [_PrintedFactor(_CONSTANT, _ROOT, roots)] if roots else []
        denominator_factors: list[_PrintedFactor] = []
        for factor in factors:
            base, power = factor.args if factor.is_Pow else (factor, S.One)
            side, power = (
                (denominator_factors, -power)
                if power.is_Rational and power < 0
                else (numerator_factors, power)
            )
            printed = self._format_power(base, power)
            if power is S.One and isinstance(base, Overlap) and has_several_variables:
                printed = f"({printed})"
            shape = _NUMBER if base.is_Number else _SUM if base.is_Add else _SYMBOL
            side.append(_PrintedFactor(_get_factor_rank(factor), shape, printed))
        numerator_factors += (
            [_PrintedFactor(_CONSTANT, _COEFFICIENT, str(abs(number.p)))] if abs(number.p) != 1 else []
        )
        denominator_factors += (
            [_PrintedFactor(_CONSTANT, _COEFFICIENT, str(number.q))] if number.q != 1 else []
        )
        constants = [printed for rank, _, printed in sorted(numerator_factors) if rank == _CONSTANT]
        variables = [printed for rank, _, printed in sorted(numerator_factors) if rank != _CONSTANT]
        divisors = [printed for _, _, printed in sorted(denominator_factors)]
        if constants and divisors and all(factor.rank == _CONSTANT for factor in denominator_factors):
            product = _join_factors([_format_quotient(_join_factors(constants), divisors), *variables])
        else:
            product = _format_quotient(_join_factors(constants + variables), divisors)
        return f"-{product}" if number < 0 else product

    _print_Pow = _print_Mul

    def _split_roots(self, factors: tuple[Expr, ...]) -> tuple[list[Expr], str]:
        """The remaining `factors`, and the text of one square root that merges those which SymPy split."""
        roots = [f for f in factors if f.is_Pow and f.exp.is_Rational and f.exp.q == 2 and abs(f.exp.p) == 1]
        positive = [root for root in roots if root.base.is_positive]
        # sqrt(a) sqrt(b) is sqrt(a b) if at most one of a and b can be negative.
        unsigned = [
            root for root in roots if root.exp > 0 and root not in positive and not _get_factor_rank(root)
        ]
        group = positive + unsigned[:1]
        if len(group) < 2 or all(root.exp < 0 for root in group):
            return list(factors), ""
        radicand = Mul(*(root.base ** (2 * root.exp) for root in group))
        if sympy.sqrt(radicand) != Mul(*group):
            return list(factors), ""
        return [factor for factor in factors if factor not in group], f"sqrt({self._print(radicand)})"

    def _format_power(self, base: Expr, power: Expr) -> str:
        if power is S.Half:
            return f"sqrt({self._print(base)})"
        if power is S.One:
            return f"({self._print(base)})" if base.is_Add or base.is_Mul else str(self._print(base))
        is_plain = power.is_Symbol or (power.is_Integer and power >= 0)
        return f"{self._format_base(base)}^{self._print(power) if is_plain else f'({self._print(power)})'}"

    def _format_base(self, base: Expr) -> str:
        is_compound = isinstance(base, Add | Mul | sympy.Pow | Expect | Overlap)
        if is_compound or (base.is_Number and not (base.is_Integer and base >= 0)):
            return f"({self._print(base)})"
        return str(self._print(base))

    def _print_Exp1(self, expr: Expr) -> str:
        return "exp(1)"

    def _print_Function(self, expr: Expr) -> str:
        name = expr.func.__name__
        return f"{_FUNCTION_NAMES.get(name, name)}({self._format_list(expr.args)})"

    _print_Max = _print_Min = _print_Function

    def _print_Derivative(self, expr: Expr) -> str:
        if isinstance(expr.expr, AppliedUndef) and expr.expr.args == tuple(set(expr.variables)):
            return self._format_primed(expr.expr.func.__name__, expr.derivative_count, expr.expr.args[0])
        return self._format_derivative(self._print(expr.expr), expr.variable_count)

    def _print_Subs(self, expr: Expr) -> str:
        inner = expr.expr
        if inner.is_Derivative and isinstance(inner.expr, AppliedUndef) and len(expr.point) == 1:  # noqa: SIM102
            if inner.expr.args == tuple(expr.variables):
                return self._format_primed(inner.expr.func.__name__, inner.derivative_count, expr.point[0])
        return self._format_substitution(self._print(inner), zip(expr.variables, expr.point, strict=True))

    def _format_primed(self, name: str, order: int, argument: Expr) -> str:
        return name + "'" * int(order) + f"({self._print(argument)})"

    def _format_derivative(self, printed: str, orders: Iterable[tuple[Expr, int]]) -> str:
        for variable, order in orders:
            printed = f"diff({printed}, {self._print(variable)}{'' if order == 1 else f', {order}'})"
        return printed

    def _format_substitution(self, printed: str, point: Iterable[tuple[Expr, Expr]]) -> str:
        assignments = [f"{self._print(old)} = {self._print(new)}" for old, new in point if old != new]
        return f"at({printed}, {', '.join(assignments)})" if assignments else printed

    def _print_Integral(self, expr: sympy.Integral) -> str:
        printed = self._print(expr.function)
        for limit in expr.limits:
            printed = f"integral({printed}, {self._format_list(limit)})"
        return str(printed)

    def _print_Call(self, call: Call) -> str:
        if form := get_derived_form(call):
            return str(self._print(form))
        name, variables, arguments = call.definition.name, call.definition.variables, call.arguments
        orders = [(variable, order) for variable, order in zip(variables, call.orders, strict=True) if order]
        point = zip(variables, arguments, strict=True)
        if not name:
            form = call.definition
            body = self._print(form if isinstance(form, SeriesForm) else form.body)
            if orders:
                return self._format_substitution(self._format_derivative(body, orders), point)
            return self._format_substitution(body, point) if arguments != variables else f"({body})"
        if mark := self._format_mark(call.definition, name):
            name += f"_{mark}"
        if not variables:
            return name
        if all(isinstance(variable, Index) for variable in variables):
            return f"{name}[{self._format_list(arguments, ',')}]"
        if len(variables) == 1:
            return self._format_primed(name, call.orders[0], arguments[0])
        if not orders:
            return f"{name}({self._format_list(arguments)})"
        return self._format_substitution(
            self._format_derivative(f"{name}({self._format_list(variables)})", orders), point
        )

    def _print_Expect(self, expr: Expect) -> str:
        names = [getattr(source, "planted", source) for source in expr.over]
        head = f"E_{{{self._format_list(names, ',')}}}" if names else "E"
        body = self._print(expr.body)
        return f"{head}{body}" if isinstance(expr.body, Bracket) else f"{head}[{body}]"

    def _print_Bracket(self, expr: Bracket) -> str:
        outer, self._scope = self._scope, expr.body
        body = self._print(expr.body)
        self._scope = outer
        return f"<{body}>{self.format_label(expr.model)}"

    def _print_LogZ(self, expr: LogZ) -> str:
        return f"logZ{self.format_label(expr.model)}"

    def format_label(self, model: Model) -> str:
        parts = [self._print(part) for part in model.label]
        if mark := self._format_mark(model, ",".join(parts)):
            parts.append(mark)
        return f"_{{{','.join(parts)}}}" if parts else ""

    def _format_mark(self, obj: Model | Definition, symbol: str) -> str:
        """Empty for the first object that prints as `symbol`, and II, III, ... for the others."""
        number = self._names.register_symbol(obj, symbol) if self._names else 1
        return format_roman(number) if number > 1 else ""

    def _print_Piecewise(self, expr: Expr) -> str:
        cases = (
            self._print(value) + (" otherwise" if test == S.true else f" if {self._print(test)}")
            for value, test in expr.args
        )
        return f"({', '.join(cases)})"

    def _print_SiteSum(self, expr: SiteSum) -> str:
        return self._format_sum(IndexRange((increasing(*expr.indices),)), expr.body)

    def _print_RestrictedSum(self, form: RestrictedSum) -> str:
        return self._format_sum(form.range, form.summand)

    @cached_property
    def _has_several_sizes(self) -> bool:
        return isinstance(self._root, Basic) and len(find_sizes(self._root)) > 1

    def _format_sum(self, index_range: IndexRange, summand: Expr) -> str:
        """Sizes are omitted if there is only one, and it is n or the length of a signal in `summand`."""
        shows_sizes = self._has_several_sizes or (
            any(str(index.size) != "n" for index in index_range.indices)
            and not any(signal.shape for signal in find_instances(summand, Signal))
        )
        return f"sum({self.format_range(index_range, shows_sizes)}, {self._print(summand)})"

    def format_range(self, index_range: IndexRange, shows_sizes: bool) -> str:
        chains = ", ".join(
            self._format_chain(chain)
            + (f" in 1..{self._print(chain.indices[0].size)}" if shows_sizes else "")
            for chain in index_range.chains
        )
        conditions = ", ".join(self._format_chain(chain, " ") for chain in index_range.conditions)
        return f"{chains} for {conditions}" if conditions else chains

    def _format_chain(self, chain: SiteChain, space: str = "") -> str:
        space = space if chain.is_increasing else " "
        links = (f"{space}{symbol}{space}{self._print(site)}" for _, symbol, site in chain.links)
        return str(self._print(chain.sites[0])) + "".join(links)

    def _print_EntryDerivative(self, form: EntryDerivative) -> str:
        return self._format_derivative(self._print(form.operand), [(form.target, form.order)])

    def _print_SeriesForm(self, form: SeriesForm) -> str:
        return f"series({self._format_list((form.operand, form.variable, form.point))}, {form.order})"

    def _print_Entry(self, expr: Entry | ParameterEntry) -> str:
        sites = f"[{self._format_list(expr.sites, ',')}]" if expr.sites else ""
        return f"{self._print(expr.args[0])}{sites}"

    _print_ParameterEntry = _print_Entry

    def _print_Observation(self, observation: Observation) -> str:
        if self._names:
            self._names.register_law(observation, self._format_event)
        return observation.name

    def _format_event(self, entry: Expr, value: Expr, parents: list[Source]) -> str:
        given = f" given {self._format_list(parents)}" if parents else ""
        return f"P({self._print(entry)} = {value}{given})"

    def _print_Overlap(self, expr: Overlap) -> str:
        return self._format_list(expr.args, ".")

    def _print_Copy(self, copy: Copy) -> str:
        if copy.label == PLANTED or copy.label > 1:
            return str(copy)
        if id(self._scope) not in self._has_one_replica_by_id:
            self._has_one_replica_by_id[id(self._scope)] = _has_one_replica(self._scope)
        return copy.signal.name if self._has_one_replica_by_id[id(self._scope)] else str(copy)

    def _print_Index(self, index: Index) -> str:
        return str(index.name).replace("'", "_")  # a renamed index; in a file, a prime is a derivative

    def _print_Str(self, expr: Str) -> str:
        return str(expr.name)

    def _print_Node(self, expr: Node) -> str:
        return f"{type(expr).__name__}({self._format_list(expr.args)})"

    def _print_OpaqueAtom(self, expr: OpaqueAtom) -> str:
        if type(expr).__str__ is not Basic.__str__:
            return str(expr)
        return f"{type(expr).__name__}({self._format_list(expr.parts)})"
