"""Enclosures of an elementary term and its first two derivatives, by forward differentiation."""

from collections.abc import Mapping
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

import gmpy2

from derive.numeric.intervals import (
    ENTIRE,
    ONE_INTERVAL,
    ZERO_INTERVAL,
    Interval,
    IntervalArithmetic,
    clamp_at_zero,
)
from derive.numeric.kinks import Kink
from derive.numeric.terms import Choice, Function, Power, Product, Sum, Term, Variable, match_min_max

_FUNCTIONS = frozenset(
    {"exp", "log", "sinh", "cosh", "tanh", "atan", "erf", "sin", "cos", "Abs", "sign", "Heaviside"}
)


class Jet(NamedTuple):
    """Enclosures over an interval. `slope` is ENTIRE across a jump, and `curvature` also across a corner."""

    value: Interval
    slope: Interval = ZERO_INTERVAL
    curvature: Interval = ZERO_INTERVAL


def is_elementary(term: Term, variable: Variable) -> bool:
    """Whether `term` depends on `variable` only through operations that `JetEvaluator` implements."""
    if variable not in term.free or term is variable:
        return True
    is_supported = isinstance(term, Sum | Product | Power | Choice | Kink) or (
        isinstance(term, Function) and term.data in _FUNCTIONS
    )
    return is_supported and all(is_elementary(child, variable) for child in term.children)


class JetEvaluator:
    """Evaluates elementary terms of `variable`. `inputs` holds their subterms that do not depend on it."""

    def __init__(
        self, variable: Variable, inputs: Mapping[Term, Interval], arithmetic: IntervalArithmetic
    ) -> None:
        self._variable, self._arithmetic = variable, arithmetic
        self._inputs = {term: Jet(value) for term, value in inputs.items()}

    def evaluate(self, root: Term, domain: Interval) -> Jet:
        jets = {**self._inputs, self._variable: Jet(domain, ONE_INTERVAL)}

        def get_jet(term: Term) -> Jet:
            if term not in jets:
                children = term.children[:1] if isinstance(term, Kink) else term.children
                operands = [get_jet(child) for child in children]
                if _is_sensitive_to_sign(term) and operands[0].value.lower < 0 < operands[0].value.upper:
                    operands[0] = self._tighten_value(children[0], operands[0], domain)
                jets[term] = self._apply_operation(term, operands)
            return jets[term]

        return get_jet(root)

    def _tighten_value(self, term: Term, jet: Jet, domain: Interval) -> Jet:
        """Intersect `jet.value` with the mean value form about each finite end of `domain`."""
        arithmetic, (lower, upper) = self._arithmetic, jet.value
        for end in (
            filter(gmpy2.is_finite, domain) if domain.lower < domain.upper and jet.slope != ENTIRE else ()
        ):
            point = Interval(end, end)
            change = arithmetic.multiply(jet.slope, arithmetic.subtract(domain, point))
            value = arithmetic.add(self.evaluate(term, point).value, change)
            lower, upper = max(lower, value.lower), min(upper, value.upper)
        return jet._replace(value=Interval(lower, upper))

    def _apply_operation(self, term: Term, jets: list[Jet]) -> Jet:
        if isinstance(term, Sum):
            return reduce(
                lambda first, second: Jet(*map(self._arithmetic.add, first, second, strict=True)), jets
            )
        if isinstance(term, Product):
            return reduce(self._multiply, jets)
        if isinstance(term, Power):
            return self._compose(self._differentiate_power(jets[0].value, term.data), jets[0])
        if isinstance(term, Function):
            return self._compose(self._differentiate_function(jets[0].value, term.data), jets[0])
        if isinstance(term, Choice):
            return _select_branch(term, *jets)
        return jets[0]

    def _multiply(self, f: Jet, g: Jet) -> Jet:
        add, multiply = self._arithmetic.add, self._arithmetic.multiply
        cross = multiply(f.slope, g.slope)
        curvature = add(
            add(multiply(f.curvature, g.value), multiply(f.value, g.curvature)), add(cross, cross)
        )
        return Jet(
            multiply(f.value, g.value), add(multiply(f.slope, g.value), multiply(f.value, g.slope)), curvature
        )

    def _compose(self, outer: Jet, inner: Jet) -> Jet:
        add, multiply = self._arithmetic.add, self._arithmetic.multiply
        square = self._arithmetic.power(inner.slope, 2)
        curvature = add(multiply(outer.curvature, square), multiply(outer.slope, inner.curvature))
        return Jet(outer.value, multiply(outer.slope, inner.slope), curvature)

    def _differentiate_power(self, x: Interval, exponent: Fraction) -> Jet:
        arithmetic = self._arithmetic
        value = arithmetic.power(x, exponent)
        has_pole = exponent < 0 and x.lower <= 0 <= x.upper
        if has_pole or (exponent.denominator > 1 and x.lower < 0):
            return Jet(value, ENTIRE, ENTIRE)
        coefficients = map(arithmetic.from_fraction, (exponent, exponent * (exponent - 1)))
        return Jet(
            value,
            *map(
                arithmetic.multiply,
                coefficients,
                (arithmetic.power(x, exponent - k) for k in (1, 2)),
                strict=True,
            ),
        )

    def _differentiate_function(self, x: Interval, name: str) -> Jet:
        arithmetic = self._arithmetic
        apply, multiply, power, negate = (
            arithmetic.apply_increasing,
            arithmetic.multiply,
            arithmetic.power,
            arithmetic.negate,
        )
        minus_two = Interval.from_point(-2)
        match name:
            case "exp":
                return Jet(value := apply("exp", x), value, value)
            case "log" if x.lower < 0:
                return Jet(apply("log", clamp_at_zero(x)), ENTIRE, ENTIRE)
            case "log":
                return Jet(apply("log", x), power(x, -1), negate(power(x, -2)))
            case "sinh" | "cosh":
                sinh, cosh = apply("sinh", x), apply("cosh", arithmetic.absolute(x))
                return Jet(sinh, cosh, sinh) if name == "sinh" else Jet(cosh, sinh, cosh)
            case "tanh":
                value, slope = apply("tanh", x), power(apply("cosh", arithmetic.absolute(x)), -2)
                return Jet(value, slope, multiply(minus_two, multiply(value, slope)))
            case "atan":
                slope = power(arithmetic.add(ONE_INTERVAL, power(x, 2)), -1)
                return Jet(apply("atan", x), slope, multiply(minus_two, multiply(x, power(slope, 2))))
            case "erf":
                factor = multiply(negate(minus_two), power(arithmetic.get_pi(), Fraction(-1, 2)))
                slope = multiply(factor, apply("exp", negate(power(x, 2))))
                return Jet(apply("erf", x), slope, multiply(minus_two, multiply(x, slope)))
            case "sin" | "cos":
                sin, cos = arithmetic.apply_sinusoid("sin", x), arithmetic.apply_sinusoid("cos", x)
                return Jet(sin, cos, negate(sin)) if name == "sin" else Jet(cos, negate(sin), negate(cos))
        sign = Interval.from_point((x.lower > 0) - (x.lower < 0)).join(
            Interval.from_point((x.upper > 0) - (x.upper < 0))
        )
        jump = ENTIRE if x.lower <= 0 <= x.upper else ZERO_INTERVAL
        if name == "Abs":
            return Jet(arithmetic.absolute(x), sign, jump)
        step = multiply(arithmetic.add(sign, ONE_INTERVAL), Interval.from_point(0.5))
        return Jet(sign if name == "sign" else step, jump, jump)


def _is_sensitive_to_sign(term: Term) -> bool:
    """Whether an enclosure of the first child that wrongly contains 0 makes that of `term` useless."""
    if isinstance(term, Function):
        return term.data in ("Abs", "sign", "Heaviside", "log")
    return isinstance(term, Choice) or (
        isinstance(term, Power) and (term.data < 0 or term.data.denominator > 1)
    )


def _select_branch(term: Choice, test: Jet, if_true: Jet, if_false: Jet) -> Jet:
    lower, upper = test.value
    is_always, is_never = {
        ">": (lower > 0, upper <= 0),
        ">=": (lower >= 0, upper < 0),
        "==": (lower == upper == 0, lower > 0 or upper < 0),
    }[term.data]
    if is_always or is_never:
        return if_true if is_always else if_false
    if sign := match_min_max(term):
        value = Interval(*map(max if sign > 0 else min, if_true.value, if_false.value, strict=True))
        return Jet(value, if_true.slope.join(if_false.slope), ENTIRE)
    return Jet(if_true.value.join(if_false.value), ENTIRE, ENTIRE)
