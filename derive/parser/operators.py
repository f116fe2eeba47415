"""From syntax trees to SymPy: numbers, operators and built-in functions, with their domain conditions."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import lru_cache
from math import lcm, log10
from typing import NamedTuple

import sympy
from lark import Token
from sympy import Add, Expr, Integer, Mul, Rational, S

from derive.expressions import Entry, Node, OrderTerm, Overlap, ParameterEntry
from derive.parser import ambiguity
from derive.parser.complexity import (
    MAX_ARGUMENTS,
    MAX_CONSTANT_DEPTH,
    MAX_DEGREE,
    MAX_DIGITS,
    MAX_EXPONENT,
    MAX_GROWTH_ARGUMENT,
    MAX_NUMBER_EXPONENT,
    MAX_SITE,
    ComplexityCounter,
)
from derive.parser.source import LocatedError, SourceText, SyntaxNode, suggest_name
from derive.parser.syntax import get_arguments
from derive.parser.tokens import FUNCTIONS, NameResolver
lazy from derive.claims.conditions import DomainCondition, Requirement

_NOT_REAL = (S.ImaginaryUnit, S.ComplexInfinity, S.NaN, S.Infinity, S.NegativeInfinity, sympy.AccumBounds)
INFINITY_NAMES = ("oo", "inf", "infinity")
# A partial function is defined where the transform of its argument meets the requirement.
_FUNCTION_DOMAINS: frozendict[object, tuple[Callable[[Expr], Expr], Requirement]] = frozendict({
    sympy.sqrt: (lambda x: x, "nonnegative"),
    sympy.log: (lambda x: x, "positive"),
    sympy.asin: (lambda x: 1 - x**2, "nonnegative"),
    sympy.acos: (lambda x: 1 - x**2, "nonnegative"),
    sympy.acosh: (lambda x: x - 1, "nonnegative"),
    sympy.atanh: (lambda x: 1 - x**2, "positive"),
    sympy.tan: (sympy.cos, "nonzero"),
    sympy.coth: (lambda x: x, "nonzero"),
})  # fmt: skip


class ParsedFactor(NamedTuple):
    """A factor of a product. `operator` precedes it: "*", "/", or "" for juxtaposition."""

    operator: str
    tree: SyntaxNode
    value: Expr


def parse_positive_integer(source: SourceText, token: Token, description: str) -> Integer:
    """A site or a size, typed in digits."""
    if not (token.isdigit() and len(token) < 20 and 1 <= int(token) <= MAX_SITE):
        raise source.make_error(token, f"{description} is a whole number from 1 to the limit of {MAX_SITE}")
    return Integer(int(token))


def mask_nodes(expr: Expr) -> Expr:
    """`expr` with a real unknown for each node. To find a sign, SymPy would differentiate the nodes."""
    return expr.xreplace({node: _create_mask(node) for node in expr.atoms(Node, sympy.Integral)})


def _create_mask(node: Expr) -> sympy.Dummy:
    is_positive = isinstance(node, ParameterEntry) and node.is_positive
    return sympy.Dummy(positive=True) if is_positive else sympy.Dummy(real=True)


def is_constant(expr: Expr) -> bool:
    """Whether `expr` is a closed-form number. SymPy also counts integrals, even of random integrands."""
    return bool(expr.is_number) and not expr.has(sympy.Integral)


def is_satisfied(condition: DomainCondition) -> bool:
    """Whether SymPy's assumptions alone show that `condition` holds."""
    if condition.requirement == "finite":
        return False
    return bool(getattr(mask_nodes(condition.expression), f"is_{condition.requirement}"))


@lru_cache(maxsize=1 << 12)
def _find_outermost_operations(expr: Expr) -> frozenset[Expr]:
    """The outermost averages, integrals and calls in `expr`: the subexpressions that can be infinite."""
    if isinstance(expr, Entry | ParameterEntry | Overlap | OrderTerm):
        return frozenset()
    if isinstance(expr, Node | sympy.Integral):
        return frozenset([expr])
    return frozenset().union(*map(_find_outermost_operations, expr.args))


class ArithmeticBuilder:
    """Evaluates a tree by the method `_build_RULE`. Subclasses resolve names.

    `conditions` records each partial operation as typed, since SymPy simplifies x/x on construction.
    """

    def __init__(self, source: SourceText) -> None:
        self.source, self.measure = source, ComplexityCounter()
        self.conditions: list[DomainCondition] = []

    def evaluate(self, tree: SyntaxNode) -> Expr:
        result = getattr(self, f"_build_{tree.data}", self._reject_misplaced)(tree)
        if excess := self.measure(result).describe_excess():
            raise self.source.make_error(tree, f"past a limit: written out in full, this {excess}")
        if self.measure(result).depth > MAX_CONSTANT_DEPTH and is_constant(result):
            cause = f"this constant is nested past the limit of {MAX_CONSTANT_DEPTH}"
            raise self.source.make_error(tree, cause)
        return result

    def evaluate_limit(self, tree: SyntaxNode, resolver: NameResolver) -> Expr:
        """One end of a range, which may be infinite."""
        if tree.data == "terms" and len(tree.children) == 2:
            sign, operand = tree.children
            return (-1 if sign == "-" else 1) * self.evaluate_limit(operand, resolver)
        is_infinite = tree.data == "name" and tree.children[0] in INFINITY_NAMES
        return (
            S.Infinity if is_infinite and not resolver.is_declared(tree.children[0]) else self.evaluate(tree)
        )

    @contextmanager
    def collect_conditions(self) -> Iterator[list[DomainCondition]]:
        """Redirects the conditions that are recorded inside the block to the list that it yields."""
        outer, self.conditions = self.conditions, []
        try:
            yield self.conditions
        finally:
            self.conditions = outer

    def add_condition(self, expression: Expr, requirement: Requirement) -> None:
        if expression.is_Rational and expression > 0:  # so that reading 1/20 does not load the claims
            return
        if not is_satisfied(condition := DomainCondition(expression, requirement)):
            self.conditions.append(condition)

    def _record_cancellations(self, result: Expr, operands: Iterable[Expr]) -> Expr:
        """Requires each average of `operands` that is missing from `result` to be finite."""
        operations = frozenset().union(*map(_find_outermost_operations, operands))
        for cancelled in sympy.ordered(operations - _find_outermost_operations(result)):
            self.add_condition(cancelled, "finite")
        return result

    def require_real(self, result: Expr, location: SyntaxNode) -> Expr:
        if result.has(*_NOT_REAL) or (is_constant(result) and result.is_real is False):
            raise self._make_not_real_error(location)
        return result

    def require_arguments(self, call: SyntaxNode, count: int | None = None) -> list[SyntaxNode]:
        arguments = get_arguments(call)
        self._reject_held_fixed(arguments)
        if count is not None:
            self.check_argument_count(call, len(arguments), count)
        return arguments

    def _reject_held_fixed(self, arguments: list[SyntaxNode]) -> None:
        if arguments[-1].data == "held_fixed":
            raise self.source.make_error(arguments[-1], "only E, Var and Cov take `given`")

    def check_argument_count(self, call: SyntaxNode, actual: int, expected: int) -> None:
        if actual != expected:
            cause = f"{call.children[0]} takes {expected} argument{'s' * (expected > 1)}, not {actual}"
            raise self.source.make_error(call, cause)

    def _make_not_real_error(self, location: SyntaxNode) -> LocatedError:
        return self.source.make_error(
            location, f"`{self.source.quote(location)}` is not a finite real number"
        )

    def _reject_misplaced(self, tree: SyntaxNode) -> Expr:
        raise self.source.make_error(tree, f"`{self.source.quote(tree)}` cannot stand here")

    def _build_name(self, tree: SyntaxNode) -> Expr:
        name = tree.children[0]
        if name != "pi":
            hint = suggest_name(name, [*FUNCTIONS, "pi"])
            raise self.source.make_error(name, f"`{self.source.quote(name)}` is not a number{hint}")
        return S.Pi

    def _build_number(self, tree: SyntaxNode) -> Expr:
        typed = str(tree.children[0])
        if len(typed) > MAX_DIGITS or abs(int(typed.lower().partition("e")[2] or 0)) > MAX_DIGITS:
            raise self.source.make_error(tree, f"this number is past the limit of {MAX_DIGITS} digits")
        return Rational(*Fraction(typed).as_integer_ratio())

    def _build_group(self, tree: SyntaxNode) -> Expr:
        self._reject_held_fixed(tree.children)
        if len(tree.children) > 1:
            cause = "a comma separates the arguments of a function, and no function stands before this"
            raise self.source.make_error(tree, cause)
        return self.evaluate(tree.children[0])

    def _build_absolute(self, tree: SyntaxNode) -> Expr:
        return sympy.Abs(self.evaluate(tree.children[0]))

    def _build_terms(self, tree: SyntaxNode) -> Expr:
        terms, is_negative = [], False
        for child in tree.children:
            if isinstance(child, Token):
                is_negative = child == "-"
            else:
                terms.append(-self.evaluate(child) if is_negative else self.evaluate(child))
        denominator = 1
        for term in terms:  # before the fractions are added up
            denominator = lcm(denominator, term.as_coeff_Mul()[0].q)
            if log10(denominator) > MAX_DEGREE:
                raise self.source.make_error(tree, f"this sum is past the limit of {MAX_DEGREE} digits")
        return self._record_cancellations(Add(*terms), terms)

    _build_signed = _build_terms

    def _build_product(self, tree: SyntaxNode) -> Expr:
        factors: list[ParsedFactor] = []
        operator, degree = "", 0.0
        for child in tree.children:
            if isinstance(child, Token):
                operator = "/" if child == "/" else "*"
                continue
            if factors:
                self._check_adjacent_factors(factors[-1].operator, factors[-1].tree, operator, child)
            factor = self.evaluate(child)
            if operator == "/" and mask_nodes(factor).is_zero:
                raise self.source.make_error(child, "this is a division by zero")
            if operator == "/":
                self.add_condition(factor, "nonzero")
            degree += self.measure(factor).degree
            if degree > 2 * MAX_DEGREE:  # before the numbers are multiplied out
                raise self.source.make_error(tree, f"this product is past the limit of degree {MAX_DEGREE}")
            factors.append(ParsedFactor(operator, child, factor))
            operator = ""
        return self._record_cancellations(self._multiply(factors), (factor.value for factor in factors))

    def _check_adjacent_factors(
        self, before: str, left: SyntaxNode, operator: str, right: SyntaxNode
    ) -> None:
        ambiguity.reject_ambiguous_product(self.source, before, left, operator, right)

    def _multiply(self, factors: list[ParsedFactor]) -> Expr:
        return Mul(*(factor**-1 if operator == "/" else factor for operator, _, factor in factors))

    def _build_power(self, tree: SyntaxNode) -> Expr:
        ambiguity.reject_ambiguous_power(self.source, *tree.children)
        base, power = map(self.evaluate, tree.children)
        sizes = [power] if is_constant(power) else [term.as_coeff_Mul()[0] for term in Add.make_args(power)]
        size = max(abs(part.evalf(5)) for part in sizes)
        limit = MAX_NUMBER_EXPONENT if is_constant(base) else MAX_EXPONENT
        if not size.is_Number or size > limit:
            raise self.source.make_error(tree.children[1], f"this exponent is past the limit of {limit}")
        # SymPy raises a number to the numerator of a fraction before it takes the root.
        digits = self.measure(base.as_coeff_Mul()[0]).degree
        is_huge_root = power.is_Rational and digits and abs(power.p) > 25 * MAX_DEGREE / digits
        if is_huge_root or self.measure(base).degree * size > MAX_DEGREE:
            raise self.source.make_error(
                tree, f"this power is past the limit of {MAX_DEGREE} in degree or digits"
            )
        if mask_nodes(power).is_negative and mask_nodes(base).is_zero:
            raise self.source.make_error(tree, "this is a division by zero")
        if not power.is_integer and mask_nodes(base).is_negative:
            raise self._make_not_real_error(tree)
        exponent = mask_nodes(power)
        if not exponent.is_integer:
            self.add_condition(base, "nonnegative" if exponent.is_nonnegative else "positive")
        elif not exponent.is_nonnegative:
            self.add_condition(base, "nonzero")
        result = self.require_real(base**power, tree) if is_constant(base) else base**power
        return self._record_cancellations(result, (base, power))

    def _build_call(self, tree: SyntaxNode) -> Expr:
        name, primes, _ = tree.children
        if name not in FUNCTIONS:
            return self._reject_misplaced(tree)
        if primes:
            raise self.source.make_error(
                primes, f"only a declared function takes a prime; write diff({name}(t), t)"
            )
        values = [
            self.evaluate(part)
            for part in self.require_arguments(tree, None if name in ("max", "min") else 1)
        ]
        if len(values) > MAX_ARGUMENTS:
            raise self.source.make_error(tree, f"this is past the limit of {MAX_ARGUMENTS} arguments")
        first = values[0]
        if name in ("exp", "sinh", "cosh", "erfc", "sech"):
            constant = Add(*(term for term in Add.make_args(first) if is_constant(term)))
            if abs(constant.evalf(5)) > MAX_GROWTH_ARGUMENT:
                raise self.source.make_error(
                    tree, f"the argument of {name} is past the limit of {MAX_GROWTH_ARGUMENT}"
                )
        if FUNCTIONS[name] in (sympy.sqrt, sympy.log) and mask_nodes(first).is_negative:
            raise self._make_not_real_error(tree)
        if FUNCTIONS[name] in _FUNCTION_DOMAINS:
            transform, requirement = _FUNCTION_DOMAINS[FUNCTIONS[name]]
            self.add_condition(transform(first), requirement)
        try:
            return self._record_cancellations(self.require_real(FUNCTIONS[name](*values), tree), values)
        except ValueError:  # from max and min, of what they cannot compare
            raise self._make_not_real_error(tree) from None
