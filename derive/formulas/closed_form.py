"""A formula that `evalf` and `lambdify` receive whole, to avoid cancellation between its terms."""

from contextlib import suppress
from functools import cached_property

import sympy
from mpmath.libmp import prec_to_dps
from sympy import Basic, Expr, Symbol, Tuple
from sympy.printing.precedence import precedence
from sympy.printing.printer import Printer

from derive.errors import DeriveError
from derive.exact import Transparent, to_exact
from derive.expressions import Call, Definition, Node

# SymPy's `evalf` of log(1 + x) gives 0 if x is below its working precision, which is at least this.
_MIN_LOG_INCREMENT = sympy.Rational(1, 10**6)


class ClosedForm(Call, Transparent):
    """A nameless definition at a point. It prints as its body, and `doit` or `expand` gives that body."""

    is_Function = True  # or `solve` takes the node for a constant, and finds no solution

    @cached_property
    def _formula(self) -> Expr:
        body, variables = self.definition.body, self.definition.variables
        for variable, order in zip(variables, self.orders, strict=True):
            body = body.diff(variable, order) if order else body
        point = dict(zip(variables, self.arguments, strict=True))
        for variable in variables:
            if point[variable] == 0 and isinstance(body, sympy.Max):  # Max(1 - 1/0, 0) would raise
                body = sympy.Max(*(sympy.limit(case, variable, 0) for case in body.args))
        return body.xreplace(point)

    def unwrap(self) -> Expr:
        """The formula as a plain SymPy expression."""
        return unwrap_closed_forms(self._formula)

    def substitute(self, *arguments: Expr) -> Expr:
        """The same function at `arguments`: a plain number where SymPy can represent it without loss."""
        node = ClosedForm(*self.args[:2], *arguments)
        if self.definition.body.has(Node) or not all(argument.is_number for argument in arguments):
            return node
        if floats := Tuple(*arguments).atoms(sympy.Float):
            with suppress(DeriveError):
                digits = prec_to_dps(min(number._prec for number in floats))
                return ClosedForm(*self.args[:2], *map(to_exact, arguments)).evalf(digits)
            return node.unwrap()
        is_tiny = any(argument.is_positive and argument < _MIN_LOG_INCREMENT for argument in arguments)
        return node if is_tiny and node.unwrap().has(sympy.log) else node.unwrap()

    @property
    def precedence(self) -> int:
        return int(precedence(self.unwrap()))

    def doit(self, **hints: object) -> Expr:
        return self.unwrap().doit(**hints)

    def _eval_subs(self, old: Basic, new: Basic) -> Expr:
        if not isinstance(old, Symbol) and self.definition.body.has(old):
            return self.unwrap()._subs(old, new)
        return self.substitute(*(argument._subs(old, new) for argument in self.arguments))

    def _eval_derivative(self, symbol: Symbol) -> Expr:
        body, variables = self.definition.body, self.definition.variables
        if body.has(Node):
            raised_order = ClosedForm(self.definition, Tuple(self.orders[0] + 1), *self.arguments)
            return raised_order * self.arguments[0].diff(symbol)
        point = dict(zip(variables, self.arguments, strict=True))
        # Over a common denominator, the derivative of x - log(1 + x) has no cancellation.
        rearrange = sympy.factor if body.has(sympy.log) else sympy.sympify
        return sympy.Add(
            *(
                rearrange(body.diff(variable)).xreplace(point) * argument.diff(symbol)
                for variable, argument in point.items()
                if symbol in argument.free_symbols
            )
        )

    def _eval_expand_basic(self, **hints: object) -> Expr:
        return self.unwrap()

    def _eval_simplify(self, **options: object) -> Expr:
        return sympy.simplify(self.unwrap(), **options)

    def _sympystr(self, printer: Printer) -> str:
        return str(printer._print(self.unwrap()))

    # Code generators for which derive has no runtime get the plain formula.
    _ccode = _cxxcode = _fcode = _julia = _mcode = _octave = _rcode = _sympystr
    _cupycode = _jaxcode = _numexprcode = _tensorflowcode = _torchcode = _sympystr

    def _latex(self, printer: Printer, exp: str | None = None) -> str:
        tex = str(printer._print(self.unwrap()))
        return tex if exp is None else rf"\left({tex}\right)^{{{exp}}}"

    def _pretty(self, printer: Printer) -> object:
        return printer._print(self.unwrap())


def make_closed_form(formula: Expr) -> ClosedForm:
    """`formula` as one node, a function of its free symbols. With an expectation, it has only one of them."""
    variables = list(sympy.ordered(formula.free_symbols))
    return ClosedForm(Definition("", variables, formula), Tuple(*[0] * len(variables)), *variables)


def unwrap_closed_forms[T](expr: T) -> T:
    """`expr` with each `ClosedForm` replaced by its plain formula."""
    if not isinstance(expr, Basic):
        return expr
    unwrapped: T = expr.xreplace({node: node.unwrap() for node in expr.atoms(ClosedForm)})
    return unwrapped
