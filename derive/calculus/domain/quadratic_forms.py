"""Gaussian integrals at their threshold: logarithms up to o(|w|^2), as quadratic forms in the entries w.

The logarithm of the mean of exp(q) over Gaussian entries is, to that order, the maximum of q - sum w^2/(2
variance). The mean is finite if the form is negative definite, which the pivots of Gaussian elimination
decide. A sum over sites is represented by its summand at canonical indices, so it must not couple different
sites.
"""

from collections.abc import Set
from contextlib import suppress
from itertools import product

import sympy
from sympy import Basic, Expr, S

from derive.calculus.domain.context import Context
from derive.calculus.domain.growth import Growth, get_degree
from derive.calculus.domain.intervals import ANY_SIGN, NONNEGATIVE, POSITIVE, add_signs
from derive.calculus.domain.one_sided import bound_above, get_replicas
from derive.calculus.domain.requirements import require_convergence
from derive.calculus.domain.tails import find_decays
from derive.calculus.domain.terms import Term, expand_overlap, inline_arithmetic, list_terms, split_factors
from derive.calculus.domain.values import DomainError
from derive.calculus.domain.variables import find_unbounded, find_varying, get_prior, is_unbounded
from derive.expressions import (
    Bracket,
    Copy,
    Entry,
    Expect,
    Index,
    LogZ,
    Model,
    Overlap,
    SiteSum,
    binds_source,
    find_free_sources,
    replace_copies,
)
from derive.priors import Density, Mixture

MAX_FORMS = 32
MAX_ENTRIES = 12


class NotQuadraticError(Exception):
    """The logarithm has no bound by a quadratic form of the supported kind."""


def get_averaged_sources(node: Expect | Bracket) -> frozenset[Basic]:
    return frozenset(source for source in find_free_sources(node.body) if binds_source(node, source))


class QuadraticBounds:
    """Finds upper bounds, each a list of forms whose maximum it is. `subject` is named in a `DomainError`."""

    def __init__(self, subject: Expr, context: Context) -> None:
        self.subject, self.context = subject, context
        self.is_exact = True  # whether every bound so far is also a lower bound

    def bound_logarithm(self, expression: Expr, sign: int = 1) -> list[Expr]:
        """An upper bound on sign * log|expression|."""
        expression, context = inline_arithmetic(expression), self.context
        growth = context.analyze(expression).growth if sign > 0 else context.bound_reciprocal(expression)
        if not _is_subgaussian(growth):
            return self._bound_by_structure(expression, sign)
        if find_unbounded(expression) and expression.has(sympy.exp):
            # A bounded factor such as exp(-w^2) may still be needed to cancel the growth of another.
            with suppress(NotQuadraticError, DomainError):
                return self._bound_by_structure(expression, sign)
        self.is_exact &= not find_varying(expression)
        return [S.Zero]

    def _bound_by_structure(self, expression: Expr, sign: int) -> list[Expr]:
        context = self.context
        match expression:
            case sympy.exp():
                return self.bound_exponent(sign * expression.args[0])
            case sympy.cosh() | sympy.sinh() if sign > 0:
                return [form for side in (1, -1) for form in self.bound_exponent(side * expression.args[0])]
            case sympy.Abs():
                return self.bound_logarithm(expression.args[0], sign)
            case sympy.Mul():
                return _add_forms([self.bound_logarithm(factor, sign) for factor in expression.args])
            case sympy.Pow() if not find_varying(expression.exp):
                return self._scale_logarithm(expression.base, sign * expression.exp)
            case sympy.Add() if sign > 0:
                self.is_exact = False
                return [form for term in expression.args for form in self.bound_logarithm(term)]
            case sympy.Add() if add_signs(*map(context.find_signs, expression.args)) != ANY_SIGN:
                self.is_exact = False
                return self.bound_logarithm(expression.args[0], sign)
            case SiteSum() if sign > 0:
                self.is_exact = False
                fresh = {
                    i: Index(f"{i.name}.{sympy.Dummy().dummy_index}", i.size) for i in expression.indices
                }
                return self.bound_logarithm(expression.body.xreplace(fresh))
            case Expect() | Bracket():
                return self.bound_average(expression, sign)
        raise NotQuadraticError

    def bound_average(self, node: Expect | Bracket, sign: int = 1) -> list[Expr]:
        """An upper bound on sign * log|node|."""
        sources = get_averaged_sources(node)
        outer, self.context = self.context, self.context.forget(sources)
        try:
            if sign < 0 and self.context.find_signs(node.body) != POSITIVE:
                raise NotQuadraticError
            parts, normalizers = [self.bound_logarithm(node.body, sign)], []
            if isinstance(node, Bracket) and any(map(is_unbounded, sources)):
                for label in {source.label for source in sources}:
                    copies = {
                        replica: Copy.from_parts(replica.signal, label)
                        for replica in get_replicas(node.model)
                    }
                    parts.append(self.bound_exponent(sign * replace_copies(node.model.hamiltonian, copies)))
                    normalizers.append(self.bound_partition(node.model, -sign))
                    sources |= frozenset(copies.values())
            return _add_forms([self._integrate(_add_forms(parts), sources, sign), *normalizers])
        finally:
            self.context = outer

    def bound_partition(self, model: Model, sign: int = 1) -> list[Expr]:
        """An upper bound on sign * log Z."""
        outer, self.context = self.context, self.context.forget(get_replicas(model))
        try:
            return self._integrate(self.bound_exponent(sign * model.hamiltonian), get_replicas(model), sign)
        finally:
            self.context = outer

    def bound_exponent(self, exponent: Expr) -> list[Expr]:
        return _add_forms([self._bound_term(term) for term in list_terms(exponent)])

    def _scale_logarithm(self, argument: Expr | Model, coefficient: Expr) -> list[Expr]:
        """An upper bound on `coefficient` times log|argument|, or times log Z of a model."""
        bound = self.bound_partition if isinstance(argument, Model) else self.bound_logarithm
        signs = sorted(self.context.find_signs(coefficient) - {0})
        self.is_exact &= len(signs) == 1
        return [sign * coefficient * form for sign in signs for form in bound(argument, sign)] or [S.Zero]

    def _bound_term(self, term: Term) -> list[Expr]:
        context, summand = self.context, term.summand
        if _is_subgaussian(context.analyze(summand).growth.take_exponential()):
            return [S.Zero]
        coefficient, part = split_factors(summand, find_unbounded(summand))
        if isinstance(part, LogZ | sympy.log) and not term.ranges and not find_varying(coefficient):
            return self._scale_logarithm(part.args[0], coefficient)
        try:
            return [self._extract_form(term)]
        except NotQuadraticError:
            self.is_exact = False
            if _is_subgaussian(bound_above(summand, context).take_exponential()):
                return [S.Zero]
            if (
                part.is_Pow
                and part.exp == 2
                and not term.ranges
                and context.has_sign(coefficient, NONNEGATIVE)
            ):
                return [self._bound_squared_sum(part.base, coefficient)]
            raise

    def _bound_squared_sum(self, base: Expr, coefficient: Expr) -> Expr:
        """Cauchy-Schwarz: (sum_i a_i)^2 <= n sum_i a_i^2."""
        terms = list_terms(expand_overlap(base) if isinstance(base, Overlap) else base)
        ranges = terms[0].ranges
        if any(term.ranges != ranges for term in terms) or [len(group) for group in ranges] != [1]:
            raise NotQuadraticError
        summand = sympy.Add(*(term.summand for term in terms))
        return self._extract_form(Term(ranges, coefficient * ranges[0][0].size * summand**2))

    def _extract_form(self, term: Term) -> Expr:
        """The quadratic part of a polynomial of degree 2 with bounded coefficients."""
        form = S.Zero
        for monomial in sympy.Add.make_args(sympy.expand_mul(sympy.expand_multinomial(term.summand))):
            if _is_subgaussian(self.context.analyze(monomial).growth.take_exponential()):
                continue
            coefficient, part = split_factors(monomial, find_unbounded(monomial))
            powers = [factor.as_base_exp() for factor in sympy.Mul.make_args(part)]
            is_quadratic = sum(k for _, k in powers) == 2 and all(
                isinstance(b, Entry) and k in (1, 2) for b, k in powers
            )
            if not is_quadratic or not self.context.analyze(coefficient).growth.is_polynomial:
                raise NotQuadraticError
            if term.ranges and any(set(entry.sites) != term.indices for entry, _ in powers):
                raise NotQuadraticError
            form += monomial
        return form

    def _integrate(self, forms: list[Expr], sources: Set[Basic], sign: int) -> list[Expr]:
        """`forms` bound sign * log f; the result bounds sign * log of the mean of f over `sources`."""
        if sign < 0 and len(forms) > 1:
            raise NotQuadraticError
        return [sign * self._eliminate(sign * form, sources, sign) for form in forms]

    def _eliminate(self, form: Expr, sources: Set[Basic], sign: int) -> Expr:
        entries = sorted((entry for entry in _find_entries(form) if is_unbounded(entry.source)), key=str)
        if len(entries) > MAX_ENTRIES or not _are_distinct(entries):
            raise NotQuadraticError
        precisions = {source: self._get_precision(source, sign) for source in filter(is_unbounded, sources)}
        symbols = {entry: sympy.Dummy(real=True) for entry in entries}
        form = _replace_entries(form, symbols)
        integrated = {
            symbols[entry]: precisions[entry.source] for entry in entries if entry.source in sources
        }
        form -= sympy.Add(*(precision * symbol**2 / 2 for symbol, precision in integrated.items()))
        form = self._maximize(form, list(integrated))
        remaining = [symbol for symbol in symbols.values() if symbol not in integrated]
        form = sympy.Add(*(sympy.factor(form.diff(a, b)) * a * b / 2 for a in remaining for b in remaining))
        if find_free_sources(form) & sources:
            raise NotQuadraticError
        return form.xreplace({symbol: entry for entry, symbol in symbols.items()})

    def _maximize(self, form: Expr, variables: list[Expr]) -> Expr:
        """The maximum of `form` over `variables`.

        Of the pivots that may not be positive, the last is reported.
        """
        context, failure = self.context, None
        for variable in variables:
            pivot = sympy.factor(-form.diff(variable, 2))
            try:
                require_convergence(pivot, self.subject, self.is_exact and not find_varying(pivot), context)
            except DomainError as error:
                if not context.is_satisfiable(pivot > 0):
                    raise
                context, failure = context.assume(pivot > 0), error
            at_zero = {variable: S.Zero}
            form = form.xreplace(at_zero) + form.diff(variable).xreplace(at_zero) ** 2 / (2 * pivot)
        if failure:
            raise failure
        return form

    def _get_precision(self, source: Basic, sign: int) -> Expr:
        """The reciprocal variance of a Gaussian that bounds the tails of `source`; from below
        if `sign` < 0.
        """
        prior = get_prior(source)
        if isinstance(prior, Mixture):
            components = [component for component in prior.components if component.variance != 0]
            if all(self.context.has_sign(c.weight * c.variance, POSITIVE) for c in components):
                return 1 / sympy.Max(*(component.variance for component in components))
        elif isinstance(prior, Density) and sign > 0:
            decays = find_decays(prior.density, prior.variable, prior.limits)
            if decays and all(d.order == 2 and self.context.has_sign(d.rate, POSITIVE) for d in decays):
                self.is_exact = False
                return 2 * sympy.Min(*(decay.rate for decay in decays))
        raise NotQuadraticError


def _is_subgaussian(growth: Growth) -> bool:
    """Whether the logarithm of `growth` is o(|w|^2), and w holds random sources only."""
    is_random = not any(variable.is_Symbol for monomial in growth.exponent for variable in monomial)
    return growth.is_locally_bounded and get_degree(growth.exponent) < 2 and is_random


def _add_forms(alternatives: list[list[Expr]]) -> list[Expr]:
    sums = [S.Zero]
    for forms in alternatives:
        sums = list(dict.fromkeys(a + b for a, b in product(sums, forms)))
        if len(sums) > MAX_FORMS:
            raise NotQuadraticError
    return sums


def _find_entries(form: Expr) -> set[Entry]:
    """The entries that `form` is a polynomial in; not those inside its averages."""
    if form.is_Add or form.is_Mul or form.is_Pow:
        return set().union(*map(_find_entries, form.args))
    return {form} if isinstance(form, Entry) else set()


def _replace_entries(form: Expr, symbols: dict[Entry, sympy.Dummy]) -> Expr:
    """Substitute `symbols` outside averages only: inside one, the same entry is another variable."""
    if form.is_Add or form.is_Mul or form.is_Pow:
        return form.func(*(_replace_entries(argument, symbols) for argument in form.args))
    return symbols.get(form, form)


def _are_distinct(entries: list[Entry]) -> bool:
    """Whether no two of `entries` can be the same variable."""
    return all(
        a.source != b.source
        or len(a.sites) != len(b.sites)
        or any((i - j).is_nonzero for i, j in zip(a.sites, b.sites, strict=True))
        for index, a in enumerate(entries)
        for b in entries[:index]
    )
