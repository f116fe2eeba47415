"""Quadrature nodes for a SymPy density: its smooth pieces, subdivided into panels until a rule converges."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import sympy
from flint import arb, ctx
from sympy.core.relational import Relational

from derive.errors import InputError, PrecisionError
from derive.priors import Density
from derive.scalar_channel.balls import (
    LOG_10,
    Array,
    to_ball,
    to_ball_array,
    to_object_array,
    to_rational,
    use_digits,
)
from derive.scalar_channel.panels import count_nodes, get_legendre_rule

MAX_PANELS = 3000
_MAX_DEPTH = 200
_CELL_CACHE_SIZE = 4096
_MAX_SINGULARITY_ORDER = 5  # a density may diverge like distance^(1/_STEEPEST - 1) at the end of a piece
_ARB_FUNCTIONS = (
    "exp",
    "log",
    "sin",
    "cos",
    "tan",
    "sinh",
    "cosh",
    "tanh",
    "sech",
    "atan",
    "erf",
    "erfc",
    "gamma",
)
type DensityFunction = Callable[[Array], Array]


class DensityPiece(NamedTuple):
    """An interval on which the `density` is smooth and not identically zero."""

    lower: sympy.Expr
    upper: sympy.Expr
    density: DensityFunction


@lru_cache(maxsize=16)
def split_density(prior: Density) -> list[DensityPiece]:
    """Split the density of `prior` at its kinks and jumps, omitting the intervals on which it is zero."""
    x, (lower, upper) = prior.variable, prior.limits
    body = prior.density.rewrite(
        [sympy.Abs, sympy.sign, sympy.Heaviside, sympy.Min, sympy.Max], sympy.Piecewise
    )
    if body.has(sympy.DiracDelta):
        raise InputError("a density cannot contain an atom; use a Mixture for atoms")
    conditions, ends = body.atoms(Relational), {lower, upper}
    for condition in conditions:
        roots = sympy.solveset(condition.lhs - condition.rhs, x, sympy.Interval.open(lower, upper))
        if not (roots.is_FiniteSet or roots.is_empty):
            raise PrecisionError(f"could not find where {condition} changes in the density")
        ends |= set(roots)
    pieces = []
    for left, right in pairwise(sorted(ends)):
        inner = (left + right) / 2
        if not inner.is_finite:
            inner = left + 1 if left.is_finite else right - 1 if right.is_finite else sympy.S.Zero
        smooth = body.xreplace({condition: condition.subs(x, inner) for condition in conditions})
        if smooth != 0:
            pieces.append(DensityPiece(left, right, _compile_density(smooth, x)))
    return pieces


def _compile_density(body: sympy.Expr, x: sympy.Symbol) -> DensityFunction:
    """Compile `body`, an expression in `x`, to a function of an array of balls."""
    if body == x:
        return lambda values: values
    if not body.has(x):
        return lambda values: np.full(len(values), to_ball(body), object)
    name = type(body).__name__
    if not (body.is_Add or body.is_Mul or body.is_Pow or name in _ARB_FUNCTIONS):
        return lambda values: to_object_array(to_ball(body.subs(x, to_rational(value))) for value in values)
    parts = [_compile_density(part, x) for part in body.args]
    if body.is_Pow:
        is_integer_power = body.exp.is_Integer
        return lambda values: parts[0](values) ** (int(body.exp) if is_integer_power else parts[1](values))
    if name in _ARB_FUNCTIONS:
        return lambda values: to_object_array(map(getattr(arb, name), parts[0](values)))
    combine = np.add if body.is_Add else np.multiply
    return lambda values: combine.reduce([part(values) for part in parts])


class DensityPanel(NamedTuple):
    """An interval of a piece, integrated by one quadrature rule."""

    lower: arb
    upper: arb
    density: DensityFunction
    singular: int = 0  # -1 or 1 if the density is not analytic at the lower or the upper end


class DensityMesh:
    """Panels that integrate the density, times a smooth function, to an absolute error of 10^-digits."""

    def __init__(self, parts: list[DensityPiece], mean: sympy.Expr, deviation: float, digits: int) -> None:
        self.digits, self.nats = digits, digits * LOG_10
        self._node_count = 2 * math.ceil(count_nodes(self.nats + 6) / 2)
        with use_digits(digits + 10):
            self._tolerance = arb(10) ** -(digits + 1)
        self.panels: list[DensityPanel] = []
        with use_digits(30):  # the origin of the nodes; no result depends on its accuracy
            self._mean = to_ball(mean).mid()
        with use_digits(_MAX_SINGULARITY_ORDER * digits + 30):
            ends = [(to_ball(part.lower).mid(), to_ball(part.upper).mid()) for part in parts]
        with use_digits(digits + 10):
            for part, (lower, upper) in zip(parts, ends, strict=True):
                edges = self._choose_edges(part.density, lower, upper, deviation)
                for left, right in pairwise(edges):
                    self._subdivide_panel(DensityPanel(left, right, part.density), (lower, upper), 0)
            self.spans = [(float(p.lower - self._mean), float(p.upper - self._mean)) for p in self.panels]
            mass = sum((self._build_rule(panel, self._node_count)[1].sum() for panel in self.panels), arb(0))
            if not abs(mass - 1) < self._tolerance * 10 * len(self.panels):
                raise PrecisionError(
                    f"quadrature finds a mass of {mass.str(20, radius=False)} for the density"
                )
        self._lowers, self._uppers = zip(*self.spans, strict=True)
        self._get_cell = lru_cache(maxsize=_CELL_CACHE_SIZE)(self._build_cell)

    def _choose_edges(self, density: DensityFunction, lower: arb, upper: arb, deviation: float) -> list[arb]:
        """Return edges at geometrically growing distances from the mean, up to `lower` and `upper` or a
        negligible tail.
        """
        start = min(max(self._mean, lower), upper)
        edges = (
            [start] if start in (lower, upper) or min(start - lower, upper - start) > deviation / 4 else []
        )
        for side, end in ((-1, lower), (1, upper)):
            distance, negligible_count = deviation, 0
            while negligible_count < 2 and side * (end - start) > 1.25 * distance:
                edges.append((start + side * distance).mid())
                left = abs(density(to_object_array(edges[-1:]))[0]) * distance
                negligible_count = (
                    negligible_count + 1 if left < self._tolerance / 10 and not end.is_finite() else 0
                )
                distance *= 2.5
                if distance > 1e40 * deviation:
                    raise PrecisionError("the tails of the density are too heavy for the requested digits")
            if end.is_finite() and end != start:
                edges.append(end)
        return sorted(edges)

    def _subdivide_panel(self, panel: DensityPanel, ends: tuple[arb, arb], depth: int) -> None:
        """Bisect `panel` until each part converges, and append the parts to `panels`.

        `ends` bound its piece.
        """
        if len(self.panels) > MAX_PANELS or depth > _MAX_DEPTH:
            raise PrecisionError(
                "the quadrature of the density did not converge; split it with Piecewise at its kinks"
            )
        if self._is_converged(panel):
            self.panels.append(panel)
            return
        side = (panel.upper == ends[1]) - (panel.lower == ends[0])
        if side and depth >= 2 and depth % 2 == 0 and self._is_converged(panel._replace(singular=side)):
            self.panels.append(panel._replace(singular=side))
            return
        middle = ((panel.lower + panel.upper) / 2).mid()
        self._subdivide_panel(panel._replace(upper=middle), ends, depth + 1)
        self._subdivide_panel(panel._replace(lower=middle), ends, depth + 1)

    def _is_converged(self, panel: DensityPanel) -> bool:
        """Whether a rule with 72% of the nodes agrees with the full rule on `panel`, within the tolerance."""
        rules = [
            self._build_rule(panel, count) for count in (2 * round(0.36 * self._node_count), self._node_count)
        ]
        if (rules[1][1] < 0).any():
            location = (rules[1][0][rules[1][1] < 0][0] + self._mean).str(5, radius=False)
            raise InputError(f"the density is negative at {location}")
        middle, width = (panel.lower + panel.upper) / 2 - self._mean, panel.upper - panel.lower
        # The second sum detects an odd component that the symmetric rule would integrate to zero.
        sums = [np.array([w.sum(), w @ (x - middle) / width]) for x, w in rules]
        return bool((np.abs(sums[0] - sums[1]) < self._tolerance).all())

    def _build_rule(self, panel: DensityPanel, count: int) -> tuple[Array, Array]:
        """Return `count` nodes on `panel`, minus the mean, and their weights times the density."""
        if not panel.singular:
            nodes, weights = get_legendre_rule(count)
            radius = (panel.upper - panel.lower) / 2
            x = nodes * radius + (panel.lower + radius)
            return x - self._mean, panel.density(x) * weights * radius
        with use_digits(_MAX_SINGULARITY_ORDER * self.digits + 30):
            distances, weights = _build_tanh_sinh_rule(count, self.nats + 6, ctx.prec)
            width, end = panel.upper - panel.lower, panel.upper if panel.singular > 0 else panel.lower
            x = end - distances * (width * panel.singular)
            weights = panel.density(x) * weights * width
        kept = ~(np.abs(weights) < self._tolerance / 1000)
        return x[kept] - self._mean, weights[kept]

    def get_nodes(self, lower: float, upper: float, width: float, is_float64: bool) -> tuple[Array, Array]:
        """Return nodes and weights that cover (`lower`, `upper`), relative to the mean, in cells of at most
        `width`.
        """
        cells = []
        for index in range(bisect_right(self._uppers, lower), bisect_left(self._lowers, upper)):
            start, stop = self.spans[index]
            count = 2 ** math.ceil(math.log2(max((stop - start) / width, 1)))
            first, last = (
                (min(max(x, start), stop) - start) / (stop - start or 1) * count for x in (lower, upper)
            )
            cells += [
                self._get_cell(index, count, k, is_float64)
                for k in range(int(first), min(int(last) + 1, count))
            ]
        nodes, weights = zip(*cells, strict=True) if cells else ([[]], [[]])
        return np.concatenate(nodes), np.concatenate(weights)

    def _build_cell(self, index: int, count: int, k: int, is_float64: bool) -> tuple[Array, Array]:
        """Return the nodes and weights of cell `k` among `count` equal cells of the panel at `index`."""
        if is_float64:
            nodes, weights = self._get_cell(index, count, k, False)
            return nodes.astype(float), weights.astype(float)
        panel = self.panels[index]
        with use_digits(self.digits + 10 + math.log10(count)):
            cuts = [(panel.lower + (panel.upper - panel.lower) * j / count).mid() for j in (k, k + 1)]
            lower, upper = panel.lower if k == 0 else cuts[0], panel.upper if k == count - 1 else cuts[1]
            parts = [DensityPanel(lower, upper, panel.density)]
            if panel.singular and k == (count - 1) * (panel.singular > 0):
                # The double-exponential rule needs a nearly flat factor, so it covers the last quarter only.
                near, far = (upper, lower) if panel.singular > 0 else (lower, upper)
                breakpoints = [near, *((near + (far - near) / share).mid() for share in (4, 2)), far]
                parts = [DensityPanel(min(pair), max(pair), panel.density) for pair in pairwise(breakpoints)]
                parts[0] = parts[0]._replace(singular=panel.singular)
            nodes, weights = zip(*(self._build_rule(part, self._node_count) for part in parts), strict=True)
        return np.concatenate(nodes), np.concatenate(weights)


@lru_cache(maxsize=16)
def _build_tanh_sinh_rule(count: int, nats: float, precision: int) -> tuple[Array, Array]:
    """Return the tanh-sinh rule on (0, 1) that matches `count` Gauss nodes.

    `precision` is part of the cache key.
    """
    step = float(np.float32(2 / count))
    first, last = (
        math.ceil(math.asinh(depth * nats / math.pi) / step) for depth in (_MAX_SINGULARITY_ORDER, 1.2)
    )
    t = to_ball_array(np.arange(-first, last + 1) * step)
    nodes = 1 / (1 + np.exp(np.sinh(t) * -arb.pi()))
    return nodes, nodes * (1 - nodes) * np.cosh(t) * (arb.pi() * step)
