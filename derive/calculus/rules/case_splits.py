"""A residual is zero if it is zero in each of finitely many cases that cover the domain."""

from collections.abc import Iterator
from functools import partial
from itertools import permutations, product
from math import prod

from sympy import Abs, Expr, Max, Min, Piecewise, Subs, Symbol, Tuple
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.core.relational import Relational

from derive.calculus.ir import scalars
from derive.calculus.ir.caches import bounded_cache
from derive.calculus.ir.derivatives import substitute_parameter
from derive.calculus.ir.entries import LocalEntry, list_local_entries, substitute_local_entries
from derive.calculus.ir.functions import Apply
from derive.calculus.ir.lowering import Lowering
from derive.calculus.ir.monomials import rename_vertices
from derive.calculus.ir.observations import make_value_indicator
from derive.calculus.ir.polynomial import IDENTITY, Poly, replace_factor
from derive.calculus.ir.rational_functions import list_irreducible_factors
from derive.calculus.ir.rewriting import Rewrite, Rewriter
from derive.calculus.ir.templates import collect_symbols, substitute_entries
from derive.calculus.ir.vertices import DELTA, ORDERED, Family, FreeVertex, Monomial, SiteRange
from derive.errors import Unsupported
from derive.expressions import Node, get_bounds, parameter
from derive.expressions.symbols import create_fresh_symbol

_MAX_ATOM_CASES = 64


def split_on_atoms(residual: Poly) -> Iterator[Iterator[Poly]]:
    """Yield `residual` at every joint value of its free scalar draws that have a finite support."""
    supports = {
        draw: support
        for draw in residual.free
        if isinstance(draw.kind, Family) and not draw.kind.shape and (support := draw.kind.prior.support)
    }
    if supports and prod(map(len, supports.values())) <= _MAX_ATOM_CASES:
        choices = [[partial(Poly.scalar, atom) for atom in support] for support in supports.values()]
        yield (
            substitute_entries(residual, dict(zip(supports, case, strict=True))) for case in product(*choices)
        )


@Rewriter
def interpolate_function(monomial: Monomial) -> Rewrite | None:
    """A function of a few entries with finite supports is a polynomial: exp(a s) = cosh(a) + s sinh(a)."""
    for position, (head, vertices, _) in enumerate(monomial.factors):
        if isinstance(head, Apply) and (polynomial := _interpolate_head(head)) is not None:
            return Rewrite(replace_factor(monomial, position, polynomial, head.map_slots(vertices)))
    return None


@bounded_cache()
def _interpolate_head(head: Apply) -> Poly | None:
    result, supports = Poly.factor(head, *head.slots), dict[LocalEntry, tuple[Expr, ...]]()
    for draw in (slot for slot in head.slots if slot.kind.is_random):
        support, entries = draw.family.prior.support, list_local_entries(result.factors, draw)
        if not support or entries is None or not all(atom.is_number for atom in support):
            return None
        supports |= dict.fromkeys(entries, support)
    if all(len(entry) == 1 for entry in supports) or prod(map(len, supports.values())) > _MAX_ATOM_CASES:
        return None
    try:
        for entry, support in supports.items():
            result = Poly.sum(
                substitute_local_entries(result, {entry: Poly.scalar(atom)})
                * make_value_indicator(Poly.entry(*entry), atom, support)
                for atom in support
            )
    except Unsupported:  # the function has no value at one of the atoms
        return None
    return result


@Rewriter
def reverse_order(monomial: Monomial) -> Rewrite | None:
    """Exactly one of i < j, i = j and j < i holds. The greater of the two ordered terms is eliminated."""
    for position, (head, sites, _) in enumerate(monomial.factors):
        if head == ORDERED and len(sites) == 2:
            rest = monomial.drop_factor(position)
            reverse, tie = (
                Poly.product([*rest, (relation, sites[::-1], 1)], monomial.kinds)
                for relation in (ORDERED, DELTA)
            )
            if reverse and max(reverse.terms) < monomial:
                return Rewrite(Poly.product(rest, monomial.kinds) - tie - reverse)
    return None


def compare_summands(residual: Poly) -> Iterator[tuple[Poly]]:
    """Yield the summand, if `residual` is one sum over sites of functions of indexed parameters."""
    kinds = {term.kinds for term in residual.terms} - {()}
    has_parameter = any(isinstance(v.kind, Family) and v.kind.is_parameter for v in residual.free)
    match list(kinds):
        case [(SiteRange() as kind,)] if has_parameter and kind.size.is_positive and kind.size.is_finite:
            site, summand = FreeVertex(kind), Poly()
            for term, weight in residual.terms.items():
                scale = IDENTITY if term.kinds else Poly.scalar(1 / kind.size)
                summand.add(Poly.product(rename_vertices(term.factors, {0: site})) * scale, weight)
            yield (summand,)


def split_on_threshold(residual: Poly) -> Iterator[Iterator[Poly]]:
    """Yield `residual` with a parameter below, at and above the threshold of a kink in a coefficient."""
    products = Tuple(*dict.fromkeys(term for weight in residual.terms.values() for term in weight))
    for symbol, threshold in _iterate_thresholds(products):
        lower, upper = get_bounds(symbol)
        name = create_fresh_symbol(symbol, collect_symbols(residual) | products.atoms(Symbol)).name
        values = parameter(name, lower, threshold), threshold, parameter(name, threshold, upper)
        yield (_lower_coefficients(substitute_parameter(residual, symbol, value)) for value in values)
        return


def _iterate_thresholds(products: Tuple) -> Iterator[tuple[Symbol, Expr]]:
    """Yield each parameter of open range with a value inside it at which a kink of `products` switches."""
    for switch in _iterate_switches(products):
        for factor, _ in list_irreducible_factors(scalars.simplify_scalar(switch)):
            for symbol in sorted(factor.free_symbols & products.free_symbols, key=str):
                line = factor.as_poly(symbol)
                if has_open_range(symbol) and line is not None and line.degree() == 1 and line.LC().is_number:
                    root, (lower, upper) = -line.TC() / line.LC(), get_bounds(symbol)
                    if not root.has(Node) and scalars.is_less(lower, root) and scalars.is_less(root, upper):
                        yield symbol, root


def has_open_range(symbol: Symbol) -> bool:
    """Return whether `symbol` takes exactly the real values strictly between its `bounds`."""
    may_be_zero_at_end = (symbol.is_nonnegative or symbol.is_nonpositive) and symbol.is_zero is not False
    return bool(symbol.is_real and not symbol.is_integer and not may_be_zero_at_end)


def _iterate_switches(expr: Expr) -> Iterator[Expr]:
    """Yield the expressions whose signs select the branches of `expr`, outside every node and binder."""
    if isinstance(expr, Node | ExprWithLimits | Subs):
        return
    for arg in expr.args:
        yield from _iterate_switches(arg)
    if isinstance(expr, Max | Min):
        yield expr.args[0] - expr.args[1]
    elif isinstance(expr, Relational):
        yield expr.lhs - expr.rhs
    elif isinstance(expr, Abs):
        yield expr.args[0]


def _lower_coefficients(poly: Poly) -> Poly:
    """Lower the coefficients of `poly` again, since a narrower range may give them a closed form."""
    result = Poly()
    for monomial, weight in poly.terms.items():
        expr = _select_branches(scalars.to_expression(weight))
        result.add(Poly({monomial: scalars.ONE}) * Lowering.of(expr)(expr))
    return result


def _select_branches(expr: Expr) -> Expr:
    """Replace each kink outside the nodes of `expr` by its branch, where parameter ranges fix it."""
    if isinstance(expr, Node) or not expr.has(Max, Min, Piecewise, Relational) or not expr.args:
        return expr
    if not (
        expr.is_Add or expr.is_Mul or expr.is_Pow or expr.is_Function or isinstance(expr, Max | Min | Tuple)
    ):
        return _decide_relation(expr) if isinstance(expr, Relational) else expr
    args = [_select_branches(arg) for arg in expr.args]
    if isinstance(expr, Max | Min) and len(args) == 2:
        for smaller, larger in permutations(args):
            if scalars.is_at_most(smaller, larger):
                return larger if isinstance(expr, Max) else smaller
    return expr.func(*args)


def _decide_relation(relation: Relational) -> Expr:
    left, right = _select_branches(relation.lhs), _select_branches(relation.rhs)
    if scalars.is_strictly_positive(left - right):
        return relation.func(1, 0)
    if scalars.is_strictly_positive(right - left):
        return relation.func(0, 1)
    return relation.func(left, right)
