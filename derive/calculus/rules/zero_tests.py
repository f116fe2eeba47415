"""Enumeration of the atoms of scalar draws, and zero tests on the resulting SymPy expression."""

from collections import defaultdict
from functools import partial
from math import lcm
from typing import cast

import sympy
from sympy import Add, Dummy, Expr, Mul, S
from sympy.core.function import AppliedUndef

from derive.calculus.ir import functions, scalars
from derive.calculus.ir.caches import bounded_cache
from derive.calculus.ir.functions import Apply
from derive.calculus.ir.measures import Gibbs, LogPartition
from derive.calculus.ir.monomials import find_components, list_vertices, rename_vertices
from derive.calculus.ir.polynomial import Poly, replace_factor, unbind_vertices
from derive.calculus.ir.rewriting import Rewrite, Rewriter
from derive.calculus.ir.templates import substitute_entries
from derive.calculus.ir.vertices import (
    ENTRY,
    Factor,
    Family,
    FreeVertex,
    Head,
    Kind,
    Monomial,
    ParameterPower,
)
from derive.expressions import Bounded, Node, get_bounds
from derive.priors import Mixture

_MAX_OPERATIONS, _MAX_DEGREE, _MAX_NESTING = 4000, 500, 2
_PROBE_DIGITS = 150, 300
_PROBE_TOLERANCE = 1e-9
type _SymbolKey = Monomial | tuple[Head, tuple[int, ...]]
_HYPERBOLIC = [sympy.tanh, sympy.cosh, sympy.sinh, sympy.sech, sympy.coth]


def _is_enumerable(kind: Kind) -> bool:
    return isinstance(kind, Family) and kind.is_independent and not kind.shape and bool(kind.prior.support)


@Rewriter
def enumerate_atoms(monomial: Monomial) -> Rewrite | None:
    """The average over a scalar with a finite prior is a finite sum."""
    for position, (head, vertices, _) in enumerate(monomial.factors):
        if isinstance(head, Gibbs) and all(_is_enumerable(spin.kind) for spin in head.spins):
            weight = functions.make_exp(head.hamiltonian - Poly.factor(head.log_z, *head.disorder))
            return Rewrite(replace_factor(monomial, position, weight, head.map_slots(vertices)))
        if isinstance(head, LogPartition) and all(_is_enumerable(spin.kind) for spin in head.label.spins):
            hamiltonian, spins = head.instantiate_hamiltonian(head.slots)
            log_z = functions.make_log(_sum_over_atoms(functions.make_exp(hamiltonian), spins))
            return Rewrite(replace_factor(monomial, position, log_z, head.map_slots(vertices)))
    factors, bound = unbind_vertices(monomial)
    replicas = {v for head, vertices, _ in factors for v in vertices[: head.spin_count]}
    draws = [v for v in bound if _is_enumerable(v.kind) and v not in replicas]
    return Rewrite(_sum_over_atoms(Poly.product(factors), draws).bind(bound)) if draws else None


def _sum_over_atoms(poly: Poly, draws: list[FreeVertex]) -> Poly:
    for draw in draws:
        poly = Poly.sum(
            substitute_entries(poly, {draw: partial(Poly.scalar, atom)}) * Poly.scalar(weight)
            for weight, atom, _ in cast(Mixture, draw.family.prior).components
        )
    return poly


class _ExpressionWriter:
    """Converts a polynomial to a SymPy expression, with a new symbol for each average and entry."""

    def __init__(self) -> None:
        self.symbols: dict[_SymbolKey, Dummy] = defaultdict(lambda: Dummy(real=True))
        self.noise = Dummy("z", real=True)

    def write_polynomial(self, poly: Poly) -> Expr:
        return Add(
            *(
                scalars.to_expression(w) * Mul(*map(self.write_component, self.split_components(m)))
                for m, w in poly.terms.items()
            )
        )

    @staticmethod
    def split_components(monomial: Monomial) -> list[Monomial]:
        """Return the groups of factors of `monomial` that share no bound vertex, each as a monomial."""
        parts: list[Monomial] = []
        for group in find_components(monomial.factors, lambda v: v >= 0):
            bound = [v for v in list_vertices(group) if v >= 0]
            factors = rename_vertices(group, {vertex: position for position, vertex in enumerate(bound)})
            parts += Poly.product(factors, [monomial.kinds[v] for v in bound]).terms
        return parts

    def write_component(self, part: Monomial) -> Expr:
        return self.symbols[part] if part.kinds else Mul(*map(self.write_factor, part.factors))

    def write_factor(self, factor: Factor) -> Expr:
        head, vertices, power = factor
        if isinstance(head, ParameterPower):
            entry = self.symbols.setdefault(
                (ENTRY, vertices), Dummy(real=True, positive=head.is_positive or None)
            )
            return entry**head.exponent
        if not isinstance(head, Apply):
            return self.symbols[head, vertices] ** power
        args = (self.write_polynomial(arg.rename(head.map_slots(vertices))) for arg in head.args)
        return head.label.subs({functions.get_placeholder(k): arg for k, arg in enumerate(args)}) ** power

    def write_integrand(self, part: Monomial) -> Expr | None:
        """Return f(z), if `part` is E f(Z) for one scalar noise that occurs in no opaque symbol."""
        if len(part.kinds) != 1 or not (isinstance(kind := part.kinds[0], Family) and kind.is_gaussian_noise):
            return None
        factors, [noise] = unbind_vertices(part)
        self.symbols[ENTRY, (noise,)] = self.noise
        before = set(self.symbols)
        expr_value = Mul(*map(self.write_factor, factors))
        has_opaque_noise = any(noise in _list_key_vertices(key) for key in self.symbols.keys() - before)
        return None if has_opaque_noise else expr_value


def _list_key_vertices(key: _SymbolKey) -> list[int]:
    return list_vertices(key.factors) if isinstance(key, Monomial) else list(key[1])


def is_algebraically_zero(poly: Poly) -> bool:
    """Return whether `poly` vanishes with its averages taken as independent symbols."""
    return is_identically_zero(_ExpressionWriter().write_polynomial(poly))


def is_odd_in_noise(poly: Poly) -> bool:
    """Return whether `poly` is E f(Z) for one scalar noise Z and an odd function f."""
    integrands, z = _list_integrands(poly)
    return bool(integrands) and _is_odd_function(Add(*integrands), z)


def is_odd_after_shift(poly: Poly) -> bool:
    """As `is_odd_in_noise`, after the Cameron-Martin shift E f(Z) = E[f(Z - s) exp(s Z - s^2/2)] per term."""
    integrands, z = _list_integrands(poly)
    own_shifts = [_find_shift(integrand, z) for integrand in integrands]
    default = next((shift for shift in own_shifts if shift is not None), None)
    if default is None:
        return False
    shifts = [default if shift is None else shift for shift in own_shifts]
    shifted = (
        f.xreplace({z: z - s}) * sympy.exp(s * z - s**2 / 2) for f, s in zip(integrands, shifts, strict=True)
    )
    return _is_odd_function(Add(*shifted), z)


def _is_odd_function(expr: Expr, z: Dummy) -> bool:
    return is_identically_zero(expr + expr.xreplace({z: -z}))


def _list_integrands(poly: Poly) -> tuple[list[Expr], Dummy]:
    """Return one f(z) per term, with `poly` the sum of the E f(Z), and z; no f if none depends on z."""
    writer, integrands = _ExpressionWriter(), []
    for monomial, weight in poly.terms.items():
        parts = writer.split_components(monomial)
        values = [writer.write_component(part) for part in parts]
        for index, part in enumerate(parts):
            if (integrand := writer.write_integrand(part)) is not None:
                values[index] = integrand
                break
        integrands.append(scalars.to_expression(weight) * Mul(*values))
    return integrands if any(integrand.has(writer.noise) for integrand in integrands) else [], writer.noise


def _find_shift(integrand: Expr, z: Dummy) -> Expr | None:
    """Return the s at which the first sum of two exponentials in `integrand` has equal terms, z = -s."""
    sums = (
        add
        for add in _rewrite_as_exponentials(integrand).atoms(Add)
        if len(add.args) == 2 and add.has(sympy.exp)
    )
    for first, second in (add.args for add in sorted(sums, key=sympy.default_sort_key) if add.has(z)):
        exponent = sympy.expand(sympy.expand_log(sympy.log(abs(first / second)), force=True))
        if (slope := exponent.diff(z)) != 0 and z not in slope.free_symbols:
            return scalars.simplify_scalar(exponent.xreplace({z: S.Zero}) / slope)
    return None


def _rewrite_as_exponentials(expr: Expr) -> Expr:
    """Rewrite the innermost hyperbolic functions only, since each level repeats its argument 4 times."""
    if _get_hyperbolic_depth(expr) <= _MAX_NESTING:
        return expr.rewrite(_HYPERBOLIC, sympy.exp)
    return expr.func(*map(_rewrite_as_exponentials, expr.args))


@bounded_cache()
def _get_hyperbolic_depth(expr: Expr) -> int:
    return (type(expr) in _HYPERBOLIC) + max(map(_get_hyperbolic_depth, expr.args), default=0)


def is_identically_zero(expr: Expr) -> bool:
    """Return True if `expr` is zero in the field of its exponentials, logarithms and radicals."""
    if sympy.count_ops(expr) > _MAX_OPERATIONS or _is_numerically_nonzero(expr):
        return False
    expr, exponents = _replace_exponentials(_rewrite_as_exponentials(expr))
    if any(abs(power.exp) > _MAX_DEGREE for power in expr.atoms(sympy.Pow) if power.exp.is_Integer):
        return False
    expr_value = scalars.simplify_scalar(expr)
    logs = {sympy.log(generator): exponent for generator, exponent in exponents.items()}
    return bool(scalars.simplify_scalar(expr_value.xreplace(logs)) == 0)


def _is_numerically_nonzero(expr: Expr) -> bool:
    """Probe `expr` at one point, to skip the slow exact test. A wrong result can only lose a proof."""
    if expr.has(AppliedUndef, Node, sympy.Sum):
        return False
    symbols = sorted(expr.free_symbols, key=sympy.default_sort_key)
    if any(isinstance(symbol, Bounded) and get_bounds(symbol) != (0, 1) for symbol in symbols):
        return False
    values = []
    for digits in _PROBE_DIGITS:  # a rounding error changes with the precision, and a nonzero value does not
        point = {symbol: sympy.Float(0.3 + 0.6 * (0.618 * k % 1), digits) for k, symbol in enumerate(symbols)}
        values.append(expr.xreplace(point).evalf(digits))
    return all(v.is_Float and v for v in values) and bool(abs(values[0] / values[1] - 1) < _PROBE_TOLERANCE)


def _replace_exponentials(expr: Expr) -> tuple[Expr, dict[Dummy, Expr]]:
    """Write each innermost exponential as a product of integer powers of new positive symbols."""
    innermost = [e for e in expr.atoms(sympy.exp) if not e.args[0].has(sympy.exp)]
    terms = {e: scalars.reduce_coefficient(scalars.to_coefficient(e.args[0])) for e in innermost}
    steps: dict[Expr, int] = defaultdict(lambda: 1)
    for exponent in terms.values():
        for product, weight in exponent.items():
            steps[product] = lcm(steps[product], int(weight.denominator))
    generators = {product: Dummy(positive=True) for product in steps}
    powers = {
        e: Mul(*(generators[product] ** int(weight * steps[product]) for product, weight in exponent.items()))
        for e, exponent in terms.items()
    }
    return expr.xreplace(powers), {generators[product]: product / steps[product] for product in steps}
