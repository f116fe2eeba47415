"""Families of convex functions on [0, oo), on which statements about every such function are tested.

Each has the value c and the slope a at 0, and a slope that rises to L, over a length or at a corner w.
Its conjugate on [0, L] is written out, which spares nested suprema a level; eq-B.1/families checks it.
"""

from typing import Any, NamedTuple

from sympy import Expr, Max, log, oo

from derive.expressions import Definition, argmax, conjugate, parameter, parameters, sup

q1, q2, x, y = parameters("q1 q2 x y")
_step = parameter("h")


def differentiate_from_right(function: Any, point: Any) -> Expr:
    """f'(t+): the derivative at the end of the range of a positive step."""
    return Definition("", [_step], function(point + _step)).derivative(1)(0)


def differentiate_from_left(function: Any, point: Any) -> Expr:
    """f'(t-)."""
    return -differentiate_from_right(lambda s: function(2 * point - s), point)


class ConvexFamily(NamedTuple):
    function: Definition
    star: Definition  # the conjugate, on [0, L]
    a: Expr
    L: Expr
    w: Expr

    def __call__(self, point: Any) -> Expr:
        return self.function(point)

    def slope(self, point: Any) -> Expr:
        return self.function.body.diff(y).subs(y, point)

    def conjugate(self, point: Any) -> Expr:
        """By its definition (B.1)."""
        return conjugate(self.function)(point)


def get_max_slope(name: str) -> Expr:
    return parameter(f"L_{name}")


def _make_parameters(name: str, a: Any, w: Any) -> tuple[Expr, ...]:
    L = get_max_slope(name)
    a = parameter(f"a_{name}", 0, L) if a is None else a
    return parameter(f"c_{name}", -oo, oo), a, L, parameter(f"w_{name}") if w is None else w


def _make_family(name: str, value: Expr, star: Expr, *shape: Expr) -> ConvexFamily:
    return ConvexFamily(Definition(name, [y], value), Definition(f"{name}^*", [x], star), *shape)


def make_smooth(name: str, a: Any = None, w: Any = None) -> ConvexFamily:
    """Strictly convex. The free energy of every Gaussian prior is one of these."""
    c, a, L, w = _make_parameters(name, a, w)
    star = -c - w * (Max(x, a) - a) + (L - a) * w * log((L - a) / (L - Max(x, a)))
    return _make_family(name, c + L * y - (L - a) * w * log(1 + y / w), star, a, L, w)


def make_hinge(name: str, a: Any = None, w: Any = None) -> ConvexFamily:
    """Piecewise linear."""
    c, a, L, w = _make_parameters(name, a, w)
    return _make_family(name, c + Max(a * y, a * w + L * (y - w)), -c + w * Max(0, x - a), a, L, w)


def make_parabola(name: str, curvature: Expr) -> ConvexFamily:
    """Not Lipschitz: w is its second derivative."""
    c, a = parameter(f"c_{name}", -oo, oo), parameter(f"a_{name}")
    star = -c + Max(0, x - a) ** 2 / (2 * curvature)
    return _make_family(name, c + a * y + curvature * y**2 / 2, star, a, oo, curvature)


class ConvexPair(NamedTuple):
    """The f and g of Proposition B.4."""

    f: ConvexFamily
    g: ConvexFamily

    def phi(self, q1: Any = q1, q2: Any = q2) -> Expr:
        return self.f(q1) + self.g(q2) - q1 * q2

    def psi(self, q1: Any = q1, q2: Any = q2) -> Expr:
        return q1 * q2 - self.f.star(q2) - self.g.star(q1)

    def sup(self, body: Expr) -> Expr:
        """Over the q1 and q2 at which the conjugates can be finite."""
        return sup(sup(body, q2, 0, self.f.L), q1, 0, self.g.L)

    @property
    def maximum(self) -> Expr:
        """Of psi, in the middle form of prop-B.4/sup-inf."""
        return sup(self.f(q1) - self.g.star(q1), q1, 0, self.g.L)

    @property
    def maximiser(self) -> tuple[Expr, Expr]:
        """Of psi: in each coordinate, after the supremum over the other, which Proposition B.2 gives."""
        f, g = self
        return argmax(f(q1) - g.star(q1), q1, 0, g.L), argmax(g(q2) - f.star(q2), q2, 0, f.L)


mixed_pair = ConvexPair(make_hinge("f"), make_smooth("g"))
MIXED_PAIR_NOTE = "For a piecewise linear f and a smooth g, each from a family with four parameters."
BOTH_FAMILIES_NOTE = "For a smooth and a piecewise linear family of functions, with four parameters each."
