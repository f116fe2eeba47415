"""The input limits of the language, and the complexity of an expression, to which some of them apply."""

from math import log10
from typing import NamedTuple

from sympy import Basic

from derive.expressions import Call

MAX_CHARACTERS = 1_000_000
MAX_NESTING = 50  # parentheses, brackets, signs and powers inside one another, as typed
MAX_DIGITS = 1000  # of a typed number, and the size of its decimal exponent
MAX_EXPONENT = 100
MAX_NUMBER_EXPONENT = 1000  # of a power of a plain number
MAX_CONSTANT_DEPTH = 12  # SymPy takes exponential time to find the sign of a nested constant
MAX_GROWTH_ARGUMENT = 9000  # a constant under exp, sinh or cosh
MAX_ORDER = 20  # of derivatives, nested ones added up
MAX_REPLICA = 99
MAX_SITE = 10**6  # a site's number, or a size given as a number
MAX_INDICES = 12  # of one entry or one sum
MAX_ARGUMENTS = 12  # of max, min and an abbreviation
MAX_SPIN_VALUES = 100
MAX_ROW_LENGTH = 100  # of a prior on rows that is a term of a sum
MAX_EXPANDED_NODES = 200_000  # syntax nodes that abbreviations with arguments add to one file
# With every `let` written out:
MAX_DEPTH = 100
MAX_PARTS = 1_000_000
MAX_DEGREE = 4000  # a number counts as many as it has digits


class Complexity(NamedTuple):
    """The size of an expression with its abbreviations expanded."""

    parts: int
    depth: int
    degree: float
    order: int

    def describe_excess(self) -> str | None:
        """A description of the first limit that is exceeded, if any."""
        limits = (
            (self.parts, MAX_PARTS, "has more than {} parts"),
            (self.depth, MAX_DEPTH, "is nested more than {} deep"),
            (self.degree, MAX_DEGREE, "has a degree, or a number of digits, above {}"),
            (self.order, MAX_ORDER, "is a derivative of order above {}"),
        )
        return next((message.format(limit) for value, limit, message in limits if value > limit), None)


class ComplexityCounter:
    """Measures the complexity of expressions, each distinct subexpression once."""

    def __init__(self) -> None:
        self._complexities: dict[Basic, Complexity] = {}

    def __call__(self, expr: Basic) -> Complexity:
        if expr not in self._complexities:
            self._complexities[expr] = self._measure(expr)
        return self._complexities[expr]

    def _measure(self, expr: Basic) -> Complexity:
        if expr.is_Rational:
            return Complexity(1, 0, log10(max(abs(expr.p), expr.q)), 0)
        children = (expr.definition.body, *expr.arguments) if isinstance(expr, Call) else expr.args
        inner = [self(child) for child in children]
        if not inner:
            return Complexity(1, 0, 1, 0)
        parts, depths, degrees, orders = zip(*inner, strict=True)
        degree = sum(degrees) if expr.is_Mul else max(degrees)
        if expr.is_Pow and expr.exp.is_Rational:
            degree = degrees[0] * float(abs(expr.exp))
        order = max(orders) + (sum(expr.orders) if isinstance(expr, Call) else 0)
        return Complexity(1 + sum(parts), 1 + max(depths), degree, order)
