"""Piecewise functions: which of their branches a pass reached, and where they defeat finite differences."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import sympy
from sympy import Basic

from derive.errors import Unsupported
from derive.expressions import Noise, ParameterArray, find_free_sources, find_instances, walk_expression
from derive.numeric.binders import Integral, Substitution
from derive.numeric.diagnostics import KinkSide
from derive.numeric.discretized_priors import DiscretizedPrior
from derive.numeric.finite_differences import FiniteDifference
from derive.numeric.pass_scope import Scope
from derive.numeric.terms import Term, Variable, find_descendants
from derive.numeric.tracked_array import TrackedArray
from derive.priors import AnyPrior

CONTINUOUS_KINKS = (sympy.Abs, sympy.Max, sympy.Min)
DISCONTINUOUS_KINKS = (sympy.sign, sympy.Heaviside, sympy.floor, sympy.ceiling, sympy.Piecewise)
KINKED_FUNCTIONS = (*CONTINUOUS_KINKS, *DISCONTINUOUS_KINKS)

type LawLookup = Callable[[Variable], DiscretizedPrior | None]


class Kink(Term[Basic]):
    """The first child, compiled from `data`. It changes branch where another child changes sign."""

    is_pure = False

    @property
    def tests(self) -> tuple[Term, ...]:
        return self.children[1:]

    def evaluate(self, scope: Scope) -> TrackedArray:
        for index, test in enumerate(map(scope.evaluate, self.tests)):
            for sign, is_reached in (1, (test.float64 >= 0).any()), (-1, (test.float64 <= 0).any()):
                if is_reached:
                    scope.diagnostics.kink_sides.add(KinkSide(self, index, sign))
        return scope.evaluate(self.children[0])


class IntegratedKinks(NamedTuple):
    """The kinks of one program that depend on a bound variable."""

    noise_thresholds: set[Basic]  # in a noise, at a level that its nodes may never reach
    is_erratic: bool  # whether the quadrature error depends on the distance from a node to some kink
    in_intervals: set[Basic]
    continuous_tests: set[tuple[Kink, int]]  # (kink, test index) where the test has a continuous variable

    def estimate_hidden_share(self, order: int, cases: set[tuple[Basic, int]] | None = None) -> float:
        """Return the share of an integral that can lie between the nodes of an interval at every order.

        If `cases` is given, only the kinks of which it holds both signs count.
        """
        kinks = (kink for kink in self.in_intervals if cases is None or {(kink, 1), (kink, -1)} <= cases)
        shares = (2 / order if isinstance(kink, DISCONTINUOUS_KINKS) else 0.1 / order**2 for kink in kinks)
        return max(shares, default=0)

    def find_unreached(self, sides: set[KinkSide]) -> frozenset[Basic]:
        """Return the kinks in a continuous variable that have a test with only one sign in `sides`."""
        return frozenset(
            kink.data
            for kink, index in self.continuous_tests
            if (KinkSide(kink, index, 1) in sides) != (KinkSide(kink, index, -1) in sides)
        )


def find_integrated_kinks(
    terms: list[Term], free: frozenset[Variable], get_law: LawLookup
) -> IntegratedKinks:
    descendants = find_descendants(terms)
    uses = [
        (kink, index, variable)
        for kink in descendants
        if isinstance(kink, Kink)
        for index, test in enumerate(kink.tests)
        for variable in test.free - free
    ]
    variables = {variable for _, _, variable in uses}
    priors = {variable: law for variable in variables if (law := get_law(variable))}
    on_intervals = {term.data.variable for term in descendants if isinstance(term, Integral)}
    on_intervals |= {variable for variable, prior in priors.items() if prior.density}
    noises = {variable for variable in variables if isinstance(variable.source, Noise)} - priors.keys()
    continuous = (
        on_intervals | noises | {variable for variable, prior in priors.items() if not prior.is_finite}
    )
    for term in descendants:
        if isinstance(term, Substitution) and any(
            _is_continuous(variable, get_law) for variable in term.children[1].free - free
        ):
            continuous.add(term.data.variable)
    return IntegratedKinks(
        {kink.data for kink, _, variable in uses if variable in noises and find_threshold_kinks(kink.data)},
        any(variable not in priors or not priors[variable].is_finite for variable in variables),
        {kink.data for kink, _, variable in uses if variable in on_intervals},
        {(kink, index) for kink, index, variable in uses if variable in continuous},
    )


def _is_continuous(variable: Variable, get_law: LawLookup) -> bool:
    law = get_law(variable)
    return isinstance(variable.source, Noise) if law is None else not law.is_finite


@lru_cache(maxsize=1024)
def find_threshold_kinks(expr: Basic) -> list[Basic]:
    """Return the kinks of `expr` at a nonzero level, which typical instances may never reach."""

    def has_offset(kink: Basic) -> bool:
        arguments = kink.args[: 1 if isinstance(kink, sympy.Heaviside) else None]
        summands = [summand for arg in arguments for summand in sympy.Add.make_args(arg) if summand != 0]
        return any(
            summand.is_number or (find_free_sources(kink) and not find_free_sources(summand))
            for summand in summands
        )

    kinds = (*CONTINUOUS_KINKS, sympy.sign, sympy.Heaviside)
    kinks = (part for part in walk_expression(expr) if isinstance(part, kinds) and has_offset(part))
    return [kink for kink in kinks if not _depends_only_on_sizes(kink)]


def _depends_only_on_sizes(kink: Basic) -> bool:
    is_random = find_free_sources(kink) or find_instances(kink, AnyPrior | ParameterArray)
    return not is_random and all(symbol.is_integer for symbol in kink.free_symbols)


def require_differentiable(derivative: FiniteDifference, get_law: LawLookup) -> None:
    """Raise `Unsupported` if `derivative` would miss a jump, or the curvature of a corner, under an average.

    The quadrature nodes are fixed, so a kink that moves with the variable never crosses one of them.
    """
    variable, order = derivative.data
    descendants = find_descendants([derivative.children[0]])
    order += sum(term.data.order for term in descendants if isinstance(term, FiniteDifference))
    for kink in (term for term in descendants if isinstance(term, Kink)):
        test_variables = frozenset().union(*(test.free for test in kink.tests))
        averaged = [each for each in test_variables - derivative.free if _is_continuous(each, get_law)]
        is_moving = variable in test_variables or any(law.free for law in map(get_law, averaged) if law)
        if is_moving and averaged and (order > 1 or isinstance(kink.data, DISCONTINUOUS_KINKS)):
            raise Unsupported(f"a derivative of an average of {kink.data.func}, which is not smooth")
