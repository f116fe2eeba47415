"""A non-negative integrand has a positive mean if it is positive at one atom of the prior."""

from collections.abc import Iterator, Set
from functools import reduce

import sympy
from sympy import Basic, Expr, S

from derive.calculus.domain.context import Context
from derive.calculus.domain.growth import BOUNDED, UNKNOWN, Growth
from derive.calculus.domain.intervals import POSITIVE
from derive.calculus.domain.terms import has_average, inline_arithmetic, list_terms
from derive.calculus.domain.values import DomainError
from derive.calculus.domain.variables import BoundVariable, DependentValues, Role, get_prior
from derive.expressions import PLANTED, Copy, Entry, find_free_sources, find_instances
from derive.priors import AnyPrior, Mixture, RowPrior

type Substitution = dict[Basic, Basic]


def bound_reciprocal_at_atom(body: Expr, sources: Set[Basic], context: Context) -> Growth:
    """A bound on 1/|body| at one value of `sources` that has positive probability."""
    factors = sympy.Mul.make_args(inline_arithmetic(body))
    vanishing = sympy.Mul(*(f for f in factors if not context.bound_reciprocal(f).is_locally_bounded))
    others = (context.bound_reciprocal(f) for f in factors if context.bound_reciprocal(f).is_locally_bounded)
    if has_average(vanishing):
        return UNKNOWN
    arguments = {
        s: s.anchor
        for s in vanishing.free_symbols
        if isinstance(s, BoundVariable) and s.role is Role.ARGUMENT
    }
    for substitution in _list_atoms(vanishing, sources, arguments, context):
        at_atom = vanishing.xreplace(substitution).xreplace(arguments)
        try:
            if not has_average(at_atom) and context.bound_reciprocal(_resolve_indicators(at_atom)) == BOUNDED:
                return reduce(Growth.__mul__, others, BOUNDED).restrict(sources)
        except DomainError:
            continue
    return UNKNOWN


def list_support_hypotheses(body: Expr, sources: Set[Basic]) -> list[str]:
    """An indicator of an entry is meaningful for priors of finite support only."""
    indicators = [*body.atoms(sympy.KroneckerDelta), *body.atoms(sympy.Eq)]
    priors = {get_prior(s) for indicator in indicators for s in find_free_sources(indicator) if s in sources}
    return [f"{prior} has finite support" for prior in priors if isinstance(prior, AnyPrior)]


def _list_atoms(
    body: Expr, sources: Set[Basic], arguments: Substitution, context: Context
) -> Iterator[Substitution]:
    """Values of the entries of `sources` that have positive probability."""
    entries = [entry for entry in find_instances(body, Entry) if entry.source in sources]
    priors = {get_prior(entry.source) for entry in entries}
    if len(priors) == 1 and isinstance(mixture := next(iter(priors)), Mixture):
        for weight, mean, variance in mixture.components:
            if variance == 0 and context.has_sign(weight, POSITIVE):
                yield dict.fromkeys(entries, mean)
            elif (
                context.has_sign(weight * variance, POSITIVE)
                and body.is_Pow
                and body.base in entries
                and body.exp.is_positive
            ):
                yield dict.fromkeys(entries, S.One)  # the power is bounded below on an interval around 1
    is_finite = all(prior.support or isinstance(prior, AnyPrior) for prior in priors)
    if (
        not is_finite
        or not all(isinstance(entry.source, Copy) for entry in entries)
        or (not list_support_hypotheses(body, sources) and any(isinstance(p, AnyPrior) for p in priors))
    ):
        return
    # A draw from the same prior lies in its support: the planted signal, or a replica of an outer bracket.
    copies = {entry.source for entry in entries}
    outer = sympy.Tuple(*arguments.values())
    if all(
        copy.label != PLANTED and copy.signal.is_planted and copy.prior == copy.signal.prior
        for copy in copies
    ):
        yield {entry: Entry(Copy.from_parts(entry.source.signal, PLANTED), *entry.sites) for entry in entries}
    if copies <= find_free_sources(outer) and all(copy.label != PLANTED for copy in copies):
        yield {}
    prior = get_prior(entries[0].source) if len(entries) == 1 else None
    if prior and not (
        isinstance(prior, RowPrior | DependentValues) or getattr(prior, "is_correlated", False)
    ):
        for other in find_instances(sympy.Tuple(body, outer), Entry):
            if other.source not in sources and get_prior(other.source) == prior:
                yield {entries[0]: other}


def _resolve_indicators(expression: Expr) -> Expr:
    """`expression` with each equality that holds identically replaced by its truth value."""
    resolved: Substitution = {}
    for node in expression.atoms(sympy.KroneckerDelta, sympy.Eq):
        coefficient, difference = sympy.expand(node.args[0] - node.args[1]).as_coeff_Mul()
        if coefficient == 0 or all(sympy.expand(term.summand) == 0 for term in list_terms(difference)):
            resolved[node] = S.true if isinstance(node, sympy.Eq) else S.One
    return expression.xreplace(resolved)
