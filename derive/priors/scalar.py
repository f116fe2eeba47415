"""Priors on one entry: mixtures of atoms and Gaussians, densities, and the unspecified "every prior"."""

import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import mpmath
import sympy
from sympy import Expr, Rational, S, Symbol, Tuple, sqrt
from sympy.core.symbol import Str

from derive.errors import InputError
from derive.exact import to_exact
from derive.opaque_atom import OpaqueAtom

_MASS_TOLERANCE = Rational(1, 10**12)  # for a density that is integrated numerically


class Prior(OpaqueAtom):
    """The law of one entry of a signal. Its first two parts are its name and that name's arguments."""

    @property
    def name(self) -> str:
        return str(self.parts[0].name)

    @property
    def arguments(self) -> tuple[Expr, ...]:
        return tuple(self.parts[1])

    def moment(self, order: int) -> Expr | None:
        """E[X^order], or None where the prior leaves it open."""
        raise NotImplementedError

    @property
    def is_symmetric(self) -> bool:
        """Whether -X is known to have the law of X."""
        raise NotImplementedError

    @property
    def support(self) -> tuple[Expr, ...] | None:
        """The atoms of a prior that is known to be finite."""
        return None

    def __str__(self) -> str:
        return f"{self.name}({', '.join(map(format_value, self.arguments))})" if self.arguments else self.name


class Component(NamedTuple):
    """A weighted Gaussian; with variance 0, an atom."""

    weight: Expr
    mean: Expr
    variance: Expr


class Mixture(Prior):
    """A finite mixture of atoms and Gaussians, from (weight, mean, variance) triples."""

    def __new__(
        cls, components: Iterable[tuple[Any, Any, Any]], name: str = "", arguments: Iterable[Expr] = ()
    ) -> Mixture:
        rows = Tuple(*(Tuple(*(to_exact(v, "a prior's parameter") for v in row)) for row in components))
        return cls.from_parts(Str(name), Tuple(*arguments), rows)

    @classmethod
    def from_parts(cls, *parts: Any) -> Mixture:
        name, arguments, rows = parts
        weights: dict[tuple[Expr, Expr], Expr] = {}
        for weight, mean, variance in rows:
            require_real(weight, "weight", nonnegative=True)
            require_real(mean, "atom or mean")
            require_real(variance, "variance", nonnegative=True)
            weights[mean, variance] = weights.get((mean, variance), S.Zero) + weight
        require_unit_mass(sympy.Add(*weights.values()), "the weights of a prior sum")
        merged = Tuple(*(Tuple(weight, *key) for key, weight in weights.items() if weight != 0))
        return super().from_parts(name, arguments, merged)

    @cached_property
    def components(self) -> tuple[Component, ...]:
        return tuple(Component(*row) for row in self.parts[2])

    def sum_component_moments(self, order: int) -> Expr:
        """E[X^order], expanded but not factored."""
        total = sympy.Add(
            *(
                math.comb(order, k) * math.prod(range(k - 1, 0, -2)) * w * m ** (order - k) * v ** (k // 2)
                for w, m, v in self.components
                for k in range(0, order + 1, 2)
            )
        )
        return total if total.is_Rational else sympy.expand(total)

    def moment(self, order: int) -> Expr:
        total = self.sum_component_moments(order)
        return total if total.is_number else sympy.factor(total)

    @property
    def is_symmetric(self) -> bool:
        return {(w, -m, v) for w, m, v in self.components} == set(self.components)

    @property
    def support(self) -> tuple[Expr, ...] | None:
        if any(component.variance != 0 for component in self.components):
            return None
        return tuple(component.mean for component in self.components)

    def __str__(self) -> str:
        if self.name:
            return super().__str__()
        laws = (
            (
                f"({format_value(w)})" if w.is_Add else format_value(w),
                f"N({format_value(m)}, {format_value(v)})" if v else f"delta({format_value(m)})",
            )
            for w, m, v in self.components
        )
        return " + ".join(law if weight == "1" else f"{weight} {law}" for weight, law in laws)


class Density(Prior):
    """The prior with a SymPy `density` in `variable` on (lower, upper)."""

    def __new__(
        cls, density: Expr, variable: Symbol, lower: Any = -S.Infinity, upper: Any = S.Infinity
    ) -> Density:
        body = to_exact(density).xreplace({variable: cls.variable})
        prior = cls.from_parts(Str("density"), Tuple(), body, to_exact(lower), to_exact(upper))
        require_unit_mass(prior.moment(0), f"the density {density} integrates")
        return prior

    variable = Symbol("_x", real=True)

    @property
    def density(self) -> Expr:
        return self.parts[2]

    @property
    def limits(self) -> tuple[Expr, Expr]:
        return self.parts[3], self.parts[4]

    @cached_property
    def _symbols(self) -> frozenset[Symbol]:
        return frozenset(Tuple(*self.parts).free_symbols - {self.variable})

    def moment(self, order: int) -> Expr:
        return sympy.integrate(self.variable**order * self.density, (self.variable, *self.limits))

    @property
    def is_symmetric(self) -> bool:
        mirrored = self.density.xreplace({self.variable: -self.variable})
        return bool(sum(self.limits) in (0, S.NaN) and mirrored == self.density)

    def __str__(self) -> str:
        if self.arguments:
            return super().__str__()
        density = self.density.xreplace({self.variable: Symbol("x")})
        return f"density {format_value(density)} on ({', '.join(map(format_value, self.limits))})"


class AnyPrior(Prior):
    """Every prior of bounded support: a claim about it must hold for each one.

    `mean` and `variance` fix those; `moments` fixes E[X] and E[X^2] instead, as in `{2: 1}`. With `bound`, a
    parameter or a positive number K, the support lies in [-K, K].
    A `correlated` prior is any law of the whole vector: its entries are neither independent nor exchangeable.
    """

    def __new__(
        cls,
        name: str = "P_0",
        *,
        symmetric: bool = False,
        correlated: bool = False,
        moments: Mapping[int, Any] | None = None,
        bound: Any = None,
        mean: Any = None,
        variance: Any = None,
    ) -> AnyPrior:
        fixed = {order: to_exact(value, "a moment") for order, value in (moments or {}).items()}
        if fixed and (mean is not None or variance is not None):
            raise InputError("give either `moments`, or `mean` and `variance`")
        if mean is not None:
            fixed[1] = to_exact(mean, "the mean")
        if variance is not None:
            # With the variance alone, the class is the union over every real mean.
            center = S.Zero if symmetric else fixed.setdefault(1, Symbol(f"mean_{name}", real=True))
            fixed[2] = to_exact(variance, "the variance") + center**2
        if not set(fixed) <= {1, 2} or (correlated and (fixed or symmetric)):
            raise InputError("only the first two moments can be fixed, and only for independent entries")
        limit = Tuple() if bound is None else Tuple(to_exact(bound, "the bound"))
        if not all((end.is_Symbol or end.is_number) and end.is_positive for end in limit):
            raise InputError(f"the bound of a prior is a positive parameter or number, not {bound}")
        if symmetric and fixed.get(1, S.Zero) != 0:
            raise InputError(f"a symmetric prior has mean 0, not {fixed[1]}")
        squared_mean = fixed.get(1, S.Zero) ** 2
        second_moment = fixed.get(2, squared_mean)
        require_real(second_moment - squared_mean, "variance", nonnegative=True)
        if limit and (second_moment - limit[0] ** 2).is_positive:
            raise InputError(f"no prior with the bound {bound} has E[X^2] >= {second_moment}")
        rows = Tuple(*(Tuple(*row) for row in sorted(fixed.items())))
        return cls.from_parts(Str(name), Tuple(), symmetric, correlated, rows, limit)

    @property
    def is_symmetric(self) -> bool:
        return bool(self.parts[2])

    @property
    def is_correlated(self) -> bool:
        return bool(self.parts[3])

    @property
    def bound(self) -> Expr | None:
        return self.parts[5][0] if self.parts[5] else None

    def moment(self, order: int) -> Expr | None:
        if order % 2 and self.is_symmetric:
            return S.Zero
        return {0: S.One, **{int(k): value for k, value in self.parts[4]}}.get(order)


def bernoulli(p: Any) -> Mixture:
    """Weight p at 1, and the rest at 0."""
    p = _validate_probability(p, "bernoulli(p) needs 0 <= p <= 1")
    return Mixture([(1 - p, 0, 0), (p, 1, 0)], "bernoulli", [p])


def two_point(p: Any) -> Mixture:
    """Two atoms, the positive one of weight p, with mean 0 and variance 1."""
    p = _validate_probability(p, "two_point(p) needs 0 < p < 1", excluded=(0, 1))
    return Mixture([(p, sqrt(1 - p) / sqrt(p), 0), (1 - p, -sqrt(p) / sqrt(1 - p), 0)], "two_point", [p])


def sparse_gaussian(s: Any) -> Mixture:
    """N(0, 1/s) with weight s, and otherwise 0."""
    s = _validate_probability(s, "sparse_gaussian(s) needs 0 < s <= 1", excluded=(0,))
    return Mixture([(s, 0, 1 / s), (1 - s, 0, 0)], "sparse_gaussian", [s])


def uniform(a: Any, b: Any) -> Density:
    """The uniform prior on (a, b)."""
    a, b = to_exact(a, "a"), to_exact(b, "b")
    require_real(a, "lower end")
    require_real(b, "upper end")
    if (b - a).is_positive is False:
        raise InputError(f"uniform(a, b) needs a < b, not a = {a} and b = {b}")
    return Density.from_parts(Str("uniform"), Tuple(a, b), 1 / (b - a), a, b)


def _validate_probability(value: Any, requirement: str, excluded: tuple[int, ...] = ()) -> Expr:
    p = to_exact(value, "a probability")
    if p.is_real is False or p.is_negative or (p - 1).is_positive or p in excluded:
        raise InputError(f"{requirement}, not {p}")
    return p


def require_real(value: Expr, description: str, nonnegative: bool = False) -> None:
    if value is S.NaN or value.is_real is False or (nonnegative and value.is_negative):
        kind = "a non-negative" if nonnegative else "a real"
        raise InputError(f"a prior's {description} must be {kind} and finite number, not {value}")


def require_unit_mass(mass: Expr, description: str) -> None:
    if mass == 1:
        return
    if mass.has(sympy.Integral) and mass.is_number:
        mass = mass.replace(sympy.Integral, _integrate_numerically).evalf(15)
        is_one = abs(mass - 1) < _MASS_TOLERANCE
    else:
        is_one = not mass.is_Rational and any(
            sympy.simplify(form - 1) == 0 for form in (mass, mass.rewrite(sympy.exp))
        )
    if not is_one:
        raise InputError(f"{description} to {mass}, not 1; a prior is never renormalised")


def _integrate_numerically(density: Expr, limits: tuple[Symbol, Expr, Expr]) -> Expr:
    """Integrates over dyadic intervals: one rule over a long range misses a narrow peak or a slow tail."""
    variable, lower, upper = limits
    breakpoints = [
        point
        for k in range(-16, 40)
        for point in (-(Rational(2) ** k), Rational(2) ** k)
        if lower < point < upper
    ]
    with mpmath.workdps(20):
        points = [float(point) for point in sorted({lower, *breakpoints, upper})]
        return sympy.Float(mpmath.quad(sympy.lambdify(variable, density, "mpmath"), points))


def format_value(value: Expr) -> str:
    return str(value).replace("**", "^")


gaussian = Mixture([(1, 0, 1)], "gaussian")
rademacher = Mixture([(S.Half, -1, 0), (S.Half, 1, 0)], "rademacher")
