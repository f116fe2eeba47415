"""Normal forms in the names that the user chose."""

from collections.abc import Iterable, Iterator, Sequence

import sympy
from sympy import Basic, Expr

from derive.calculus.ir import scalars
from derive.calculus.ir.lowering import Lowering
from derive.calculus.ir.measures import get_gibbs
from derive.calculus.ir.polynomial import Poly
from derive.calculus.ir.vertices import UNIT
from derive.calculus.presentation.bound_variables import restore_bound_variables
from derive.calculus.presentation.central_moments import rewrite_in_central_moments
from derive.calculus.presentation.model_points import restore_model_points
from derive.calculus.presentation.to_expression import ExpressionBuilder
from derive.calculus.proofs import reduce_expression
from derive.calculus.rules.rule_types import RewriteRule
from derive.calculus.search.strategies import NORMALIZING
from derive.errors import Unsupported
from derive.expressions import (
    PLANTED,
    Bracket,
    Call,
    Copy,
    Definition,
    E,
    Expect,
    Index,
    Model,
    Noise,
    Overlap,
    find_free_sources,
    find_instances,
)


def present_polynomial(
    poly: Poly, source: Basic, abbreviations: Iterable[Expr], rules: Sequence[RewriteRule] = NORMALIZING
) -> Expr:
    """Convert `poly` to an expression, with `abbreviations` and the averages of `source` where they match.

    A quantity matches if `poly` holds what `rules` reduce it to.
    """
    abbreviations = list(abbreviations)
    expressions = sympy.Tuple(source, *abbreviations)
    lowering = Lowering.of(expressions)
    builder, terms = ExpressionBuilder(expressions, lowering), []
    denominators = set().union(*(_find_denominators(scalars.to_expression(w)) for w in poly.terms.values()))
    for candidate in _iterate_candidates(source, abbreviations):
        try:
            form = reduce_expression(candidate, rules, lowering).poly
        except Unsupported:
            continue
        has_measure = any(get_gibbs(head) for head, _, _ in form.factors)
        if _is_value_at_point(candidate) and not has_measure:
            continue  # its closed form says more
        multiple = find_contained_multiple(poly, form)
        if multiple is not None and _find_denominators(multiple) <= denominators:
            poly = (poly - form * Poly.scalar(multiple)).reduce()
            terms.append(builder.build_term(UNIT, multiple, {}) * candidate)
    rest = builder(poly)
    if any(signal.size is None for signal in builder.signals):
        rest = rewrite_in_central_moments(rest)
    names = {
        name.definition.body: name
        for name in abbreviations
        if isinstance(name, Call) and name.definition.body.has(Bracket, Overlap)
    }
    rest = restore_model_points(rest.xreplace(names), expressions, lowering)
    return sympy.Add(*terms, restore_bound_variables(rest, expressions))


def list_named_quantities(source: Basic) -> list[Expr]:
    """Return the abbreviations without arguments that `source` uses, outside its Hamiltonians."""
    if isinstance(source, Definition):
        return list_named_quantities(source.body)
    inner = [name for arg in source.args for name in list_named_quantities(arg)]
    is_named = isinstance(source, Call) and source.definition.name and not source.arguments
    return list(dict.fromkeys([source, *inner])) if is_named else inner


def _find_denominators(expr: Expr) -> set[Expr]:
    return {power.base for power in expr.atoms(sympy.Pow) if power.base.is_Add and power.exp.is_negative}


def _has_bare_noise(expr: Basic) -> bool:
    """Return whether `expr` has noise outside its Hamiltonians, which a normal form eliminates."""
    return isinstance(expr, Noise) or any(
        map(_has_bare_noise, [expr.body] if isinstance(expr, Definition) else expr.args)
    )


def _iterate_candidates(source: Basic, abbreviations: list[Expr]) -> Iterator[Expr]:
    """Yield the deterministic quantities in `source` and `abbreviations` that contain no derivative."""
    models = find_instances(source, Model)
    averages = [average for average in find_instances(source, Expect) if _is_one_product(average)]
    powers = [
        p
        for p in find_instances(source, sympy.Pow)
        if p.base in (*averages, *abbreviations) and not find_free_sources(p)
    ]
    values_at_points = [
        call
        for call in find_instances(source, Call)
        if _is_value_at_point(call)
        and not find_free_sources(call)
        and call.free_symbols <= source.free_symbols
    ]
    for candidate in [*powers, *abbreviations, *averages, *values_at_points]:
        if (
            any(any(call.orders) for call in find_instances(candidate, Call))
            or candidate == source
            or _has_bare_noise(candidate)
        ):
            continue
        if any(isinstance(symbol, Index) for symbol in candidate.free_symbols - source.free_symbols):
            continue
        free = find_free_sources(candidate)
        if any(isinstance(copy, Copy) and copy.label != PLANTED for copy in free):
            is_overlap = isinstance(candidate, Call) and isinstance(candidate.definition.body, Overlap)
            means = (
                model.bracket(candidate**k) for model in models[:1] for k in range(1, 5 if is_overlap else 3)
            )
            yield from (E(mean) if find_free_sources(mean) else mean for mean in means)
        elif find_instances(candidate, Bracket | Expect):
            yield E(candidate) if free else candidate


def _is_value_at_point(expr: Expr) -> bool:
    return isinstance(expr, Call) and expr.arguments != expr.definition.variables


def _is_one_product(average: Expect) -> bool:
    return (
        not find_free_sources(average)
        and not average.has(sympy.Add)
        and not average.free_symbols & average.atoms(Index)
    )


def find_contained_multiple(poly: Poly, form: Poly) -> Expr | None:
    """Return the c for which the random terms of c `form` are exactly some terms of `poly`, or None."""
    random = [monomial for monomial in form.terms if monomial != UNIT]
    if not random or not poly.terms.keys() >= set(random):
        return None
    ratios = {
        scalars.simplify_scalar(scalars.to_expression(poly.terms[m]) / scalars.to_expression(form.terms[m]))
        for m in random
    }
    return ratios.pop() if len(ratios) == 1 else None
