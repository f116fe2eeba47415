"""Explicit bounds on a remainder: a constant times a given scale. Each is then proved as an inequality."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import product
from typing import NamedTuple

import sympy
from sympy import Add, Expr, Mul, Rational, S, Symbol
from sympy.core.function import AppliedUndef

from derive.calculus.certificates.checker import apply_rule
from derive.calculus.certificates.goals import Certificate, Goal
from derive.calculus.certificates.ranges import bound_magnitude
from derive.calculus.ir.scalars import to_expression
from derive.calculus.ir.vertices import ENTRY, Monomial, SiteRange
from derive.calculus.prover.combination import CombinationTactic
from derive.calculus.prover.elementary_tactics import plan_path
from derive.calculus.prover.linear_forms import LinearSpace
from derive.calculus.prover.positivity import plan_positivity, plan_sum
from derive.calculus.prover.samples import get_samples
from derive.calculus.prover.search import BudgetExhaustedError, ProofSearch
from derive.calculus.prover.strategy import plan_goal
from derive.calculus.prover.unfolding import collect_terms, unfold
from derive.errors import Unsupported
from derive.expressions import E, Node, diff

MAX_TAYLOR_ORDER = 8
MAX_GROWTH = 12  # an exponential counts as this power
_FAR = sympy.Float(10, 20) ** 60  # not exact, since SymPy would compute 2^n in full


class Rate(NamedTuple):
    """O(scale) or o(scale), as the sizes in `variables` grow or the parameters in them tend to 0."""

    scale: Expr
    variables: tuple[Symbol, ...]
    is_little_o: bool

    def get_point(self, variable: Symbol, distance: Expr) -> Expr:
        return distance if variable.is_integer else 1 / distance

    def estimate_growth(self, ratio: Expr, variable: Symbol) -> Fraction:
        """The power at which `ratio` grows as `variable` alone approaches its limit."""
        at = (
            dict.fromkeys(self.variables, sympy.Float(2, 20)) | {variable: self.get_point(variable, d)}
            for d in (_FAR, _FAR**2)
        )
        near, far = (abs(ratio.xreplace(point)).evalf(20) for point in at)
        if not (near.is_Float and far.is_Float and near and far):
            raise Unsupported(f"the growth of {ratio} in {variable} is unknown")
        growth = float(sympy.log(far / near) / sympy.log(_FAR))
        return Fraction(min(max(growth, -MAX_GROWTH), MAX_GROWTH)).limit_denominator(48)

    def estimate_supremum(self, ratio: Expr) -> Expr:
        """A round number that |ratio| does not exceed at sizes from 1, or at parameters up to 1."""
        distances = [*map(sympy.Integer, (1, 2, 3, 4, 6, 10, 30)), _FAR]
        points = product(*([(v, self.get_point(v, d)) for d in distances] for v in self.variables))
        values = (abs(ratio.xreplace(dict(point))).evalf(20) for point in points)
        largest = max((float(value) for value in values if value.is_Float), default=1)
        if not math.isfinite(largest):
            raise Unsupported(f"no bound on {ratio} is known")
        return Rational(math.ceil(largest * 12 - 1e-9), 12)


def _bound_terms(terms: Sequence[Expr], rate: Rate) -> Expr | None:
    """C times the scale, or for o times a smaller power, above the sum of the magnitudes of `terms`."""
    pairs = [
        term.as_independent(*rate.variables, as_Add=False)
        for whole in terms
        for term in Add.make_args(sympy.expand_mul(whole))
        if term != 0
    ]
    if any(
        varying.free_symbols - set(rate.variables) or varying.has(Node, AppliedUndef) for _, varying in pairs
    ):
        return None
    scale = rate.scale
    for variable in rate.variables if pairs else ():
        growth = max(rate.estimate_growth(varying / rate.scale, variable) for _, varying in pairs)
        if growth > 0:
            return None
        scale *= (
            rate.get_point(variable, variable) ** Rational(growth.numerator, growth.denominator)
            if rate.is_little_o
            else 1
        )
    if rate.is_little_o and pairs and scale == rate.scale:
        return None
    return (
        sympy.factor_terms(
            Add(*(abs(fixed) * rate.estimate_supremum(varying / scale) for fixed, varying in pairs))
        )
        * scale
    )


def _bound_monomial(space: LinearSpace, monomial: Monomial, expr: Expr) -> Expr:
    """From the supports of the priors, or else by Hölder's inequality from one moment."""
    bound, signals = bound_magnitude(expr), space.builder.signals
    degree = sum(power for head, _, power in monomial.factors if head == ENTRY)
    if not bound.has(Node):
        return bound
    is_polynomial = all(head == ENTRY or head.spin_count for head, _, _ in monomial.factors)
    if not is_polynomial or degree % 2 or len(signals) != 1 or not signals[0].is_planted:
        raise Unsupported(f"no bound on {expr} is known")
    entry = signals[0].planted if signals[0].size is None else signals[0].planted[1]
    return Mul(*(kind.size for kind in monomial.kinds if isinstance(kind, SiteRange))) * (
        signals[0].prior.moment(degree) or E(entry**degree)
    )


def _list_term_bounds(goal: Goal) -> list[Expr]:
    """A bound on each term of the normal form of `goal` that may be negative."""
    space, bounds = LinearSpace(goal), []
    for monomial, coefficient in space.poly.terms.items():
        if (expr := space.to_expression(monomial)) is None:
            raise Unsupported("a term of the remainder has no notation")
        if not plan_positivity(to_expression(coefficient) * expr, False, goal.context):
            bounds.append(to_expression(coefficient) * _bound_monomial(space, monomial, expr))
    return bounds


def _iterate_lower_bounds(goal: Goal) -> Iterator[list[Expr]]:
    """Lists of terms, the sum of whose magnitudes may bound minus the expression of `goal`."""
    with suppress(Unsupported):
        yield _list_term_bounds(goal)
    for lemma in goal.context.lemmas:
        terms = collect_terms(unfold(lemma.inequality.expr)).items()
        sizes = {symbol for symbol in goal.context.symbols if symbol.is_integer}
        yield [
            w * t
            for t, whole in terms
            for w in Add.make_args(sympy.expand(whole))
            if w.has(*sizes) and not t.has(*sizes)
        ]
    with suppress(Unsupported, BudgetExhaustedError):
        for rest in CombinationTactic(ProofSearch(plan_goal), goal).iterate_lower_bounds():
            yield [] if get_samples(goal.context).get_sign(rest) == 1 else [rest]


def _plan_taylor(goal: Goal, variable: Symbol, order: int) -> Certificate | None:
    """Integrate the sign of the derivative of the given `order` back from 0, where the lower ones vanish."""
    space = LinearSpace(goal)
    normal_form = goal.replace_expr(space.builder(space.poly))
    if order == 0:
        return plan_sum((normal_form.expr, None))
    plan = plan_path(normal_form, variable, S.Zero, 1)
    monotone = plan.premises[1]
    assert monotone is not None
    slope = apply_rule(normal_form.replace_expr(plan.arguments[1]), monotone)[1][0]
    inner = monotone._replace(premises=(_plan_taylor(slope, monotone.arguments[1], order - 1),))
    return plan._replace(premises=(None, inner))


def iterate_bounds(goal: Goal, rate: Rate) -> Iterator[tuple[Expr, Certificate | None]]:
    """Candidates B of the order of `rate` with B + the expression of `goal` >= 0, each with a plan."""
    [variable, *others], order = (
        rate.variables,
        rate.scale.as_coeff_exponent(rate.variables[0])[1] + rate.is_little_o,
    )
    if not others and not variable.is_integer and order.is_Integer and 0 < order <= MAX_TAYLOR_ORDER:
        with suppress(Unsupported):
            terms = _list_term_bounds(goal.replace_expr(diff(goal.expr, variable, int(order))))
            if (constant := _bound_terms(terms, Rate(S.One, rate.variables, False))) is not None:
                bound = constant * variable**order / sympy.factorial(order)
                yield bound, _plan_taylor(goal.replace_expr(bound + goal.expr), variable, int(order))
    for terms in _iterate_lower_bounds(goal):
        with suppress(Unsupported):
            if (bound := _bound_terms(terms, rate)) is not None:
                yield bound, None
