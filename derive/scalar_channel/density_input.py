"""The channel of a prior with a density.

With z = y - sqrt(snr) x, everything follows from the first three moments of z under the weight
density(x) exp(-z^2/2). They are closed forms for a uniform prior, and otherwise an inner quadrature.
"""

import math
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise

import numpy as np
import sympy
from cachetools import LRUCache
from flint import arb

from derive.errors import InputError, PrecisionError
from derive.priors import Density
from derive.scalar_channel.balls import LOG_10, Array, Real, to_ball, use_digits
from derive.scalar_channel.density_mesh import DensityMesh, split_density
from derive.scalar_channel.density_moments import compute_moment, has_moment
from derive.scalar_channel.input_distribution import ChannelFunctions, InputDistribution, SnrScales
from derive.scalar_channel.mixture_floats import MixtureArrays
from derive.scalar_channel.panels import count_nodes, get_legendre_rule

MAX_DIGITS = 150  # with an inner quadrature, guard digits included
_MAX_TERMS = 3e7
_MAX_PANELS = 4000
_FLOAT_DIGITS = 16
_MESH_CACHE_SIZE = 8
type MomentFunction = Callable[[Array], Array]  # from the nodes of one panel in y, to an array (3, nodes)


class DensityInput(InputDistribution):
    """A prior with a density."""

    prior: Density

    def __init__(self, prior: Density) -> None:
        super().__init__(prior)
        self._is_uniform = not prior.density.has(prior.variable)
        self._meshes_by_digits: LRUCache[int, DensityMesh] = LRUCache(_MESH_CACHE_SIZE)
        self.max_elasticity = 50.0
        if not has_moment(prior, 2):
            raise InputError(f"the prior {prior} has an infinite second moment")

    def _compute_moment(self, order: int) -> sympy.Expr:
        return compute_moment(self.prior, order)

    def _get_mesh(self, digits: float) -> DensityMesh:
        """Return a mesh for at least `digits` digits, rounded up to a multiple of 6 so that meshes are
        reused.
        """
        target_digits = 6 * math.ceil(digits / 6)
        if target_digits not in self._meshes_by_digits:
            mesh = DensityMesh(split_density(self.prior), self.mean, self._deviation, target_digits)
            # Validate the first mesh against the moments, since SymPy's integrals can be wrong.
            if not self._meshes_by_digits and has_moment(self.prior, 4):
                nodes, weights = mesh.get_nodes(-np.inf, np.inf, np.inf, True)
                scaled = nodes / self._deviation
                if abs(weights @ scaled) + abs(weights @ scaled**2 - 1) > 10.0 ** (
                    -min(target_digits, 16) / 3
                ):
                    raise PrecisionError(f"SymPy and quadrature disagree on the moments of {self.prior}")
            self._meshes_by_digits[target_digits] = mesh
        return self._meshes_by_digits[target_digits]

    @cached_property
    def _deviation(self) -> float:
        return math.sqrt(self.float_moments[1][0])

    @cached_property
    def scales(self) -> SnrScales:
        if not has_moment(self.prior, 6):  # otherwise the channel has no linear regime at small snr
            raise InputError(f"solving a model needs a finite sixth moment, which {self.prior} lacks")
        nodes, weights = self._get_mesh(_FLOAT_DIGITS).get_nodes(-np.inf, np.inf, np.inf, True)
        support_radius = np.abs(nodes[weights > 1e-10]).max()
        return SnrScales(
            np.array([support_radius**-2]), np.array([50 / self._deviation**2]), np.array([0.25])
        )

    def _integrate_floats(self, snr: Array, prior_index: Array) -> Array:
        return np.transpose([self._integrate_one_float(value) for value in snr])

    def _integrate_one_float(self, snr: float) -> Array | ChannelFunctions:
        """Return the five centred values at `snr`, or NaN where float64 would lose accuracy."""
        root, variance = math.sqrt(snr), self._deviation**2
        if snr * variance > 1e7:
            return np.full(5, np.nan)
        if snr * variance > 0.1:
            information, error, square = self._compute_integrals(root, _FLOAT_DIGITS - 1)
            return _convert_integrals(snr, variance, information, error, square)
        # At small snr those integrals cancel, so treat the nodes as the atoms of a mixture.
        mesh = self._get_mesh(24)
        if root * np.abs(mesh.spans).max() > 400:
            return np.full(5, np.nan)
        nodes, weights = mesh.get_nodes(-np.inf, np.inf, 4 / root, True)
        kept = weights * (1 + nodes**2 / variance) > 1e-22
        nodes, weights = nodes[kept], weights[kept]
        if abs(weights @ nodes**2 / variance - 1) > 1e-14:
            return np.full(5, np.nan)
        atoms = MixtureArrays(weights[None], nodes[None].astype(np.longdouble), 0 * nodes[None])
        return atoms.evaluate_channel(np.array([snr]), np.zeros(1, int))[:, 0]

    def _integrate_balls(self, snr: arb, digits: int, second: bool) -> ChannelFunctions:
        log_normalized_snr = math.log10(float(snr)) + 2 * math.log10(self._deviation)
        absolute = digits + 2 + 2 * max(0, -log_normalized_snr)
        if absolute > MAX_DIGITS and not self._is_uniform:
            raise PrecisionError(f"this needs {absolute:.0f} working digits; a density allows {MAX_DIGITS}")
        with use_digits(absolute + 10 + abs(log_normalized_snr)):
            error = arb(0, arb(10) ** -absolute)
            integrals = [total + error for total in self._compute_integrals(snr.sqrt(), absolute + 1)]
            return _convert_integrals(snr, to_ball(self.variance), *integrals)

    def _compute_integrals(self, root: float | arb, digits: float) -> Array:
        """Return I(X; Y), snr MMSE and 2 snr^2 psi'' within 10^-`digits`, in the number type of `root` =
        sqrt(snr).
        """
        nats, is_float64 = digits * LOG_10, isinstance(root, float)
        cut, scale = math.sqrt(2 * (nats + 8)), float(root)
        if self._is_uniform:
            half = (self.prior.limits[1] - self.prior.limits[0]) / 2
            moments = _build_uniform_moments(root * (float(half) if is_float64 else to_ball(half)))
            breakpoints = ends = [-scale * float(half), scale * float(half)]
        else:
            mesh = self._get_mesh(digits + 1)
            moments = _build_quadrature_moments(mesh, root, cut)
            breakpoints = [scale * edge for span in mesh.spans for edge in span]
            limits = [end for piece in split_density(self.prior) for end in piece[:2] if end.is_finite]
            ends = [scale * float(end - self.mean) for end in limits]
        folded = self._is_uniform or self.prior.is_symmetric
        edges = _choose_panel_edges(breakpoints, ends, cut, 0.7 * math.sqrt(nats), folded)

        def evaluate_integrands(y: Array) -> Array:
            total, first, second = moments(y)
            is_nonzero = ~(total == 0)
            results = np.zeros((3, len(y)), y.dtype)
            total, first, second = total[is_nonzero], first[is_nonzero], second[is_nonzero]
            error = second - first * first / total
            results[:, is_nonzero] = -total * np.log(total) - second / 2, error, error * error / total
            return results

        root_two_pi = math.sqrt(2 * math.pi) if is_float64 else (2 * arb.pi()).sqrt()
        return (
            _integrate_adaptively(evaluate_integrands, edges, nats, is_float64) * (1 + folded) / root_two_pi
        )


def _convert_integrals(
    snr: Real, variance: Real, information: Real, error: Real, square: Real
) -> ChannelFunctions:
    """Convert the results of `_compute_integrals` to the functions of the centred channel."""
    mmse = error / snr
    return ChannelFunctions(
        snr * variance / 2 - information, variance - mmse, mmse, information, square / (2 * snr * snr)
    )


def _build_uniform_moments(half: float | arb) -> MomentFunction:
    """Return the closed-form moments for y >= 0, when sqrt(snr) X is uniform on (-`half`, `half`)."""
    is_float64 = isinstance(half, float)
    erfc = np.vectorize(math.erfc) if is_float64 else np.frompyfunc(arb.erfc, 1, 1)
    root_two, root_pi = (math.sqrt(2), math.sqrt(math.pi)) if is_float64 else (arb(2).sqrt(), arb.pi().sqrt())

    def moments(y: Array) -> Array:
        z = np.array([y - half, y + half])
        tail, kernel = erfc(z / root_two) * (root_pi / root_two), np.exp(z * z / -2)
        near, far = np.array([tail, kernel, tail + z * kernel]).swapaxes(0, 1)
        return (near - far) / (2 * half)

    return moments


def _build_quadrature_moments(mesh: DensityMesh, root: float | arb, cut: float) -> MomentFunction:
    """Return the moments by quadrature on `mesh`, restricted to |z| < `cut`. `root` is sqrt(snr)."""
    is_float64, scale, term_count = isinstance(root, float), float(root), [0]

    def moments(y: Array) -> Array:
        near = y.astype(float)
        results = np.zeros((3, len(y)), y.dtype)
        bins = np.floor((near - near.min()) / (cut * (1 + 2 * is_float64)))
        for rows in (np.flatnonzero(bins == k) for k in np.unique(bins)):
            window = (near[rows].min() - cut) / scale, (near[rows].max() + cut) / scale
            nodes, weights = mesh.get_nodes(*window, 0.9 * math.sqrt(mesh.nats) / scale, is_float64)
            term_count[0] += len(nodes) * len(rows)
            if term_count[0] > _MAX_TERMS:
                raise PrecisionError("this density needs too many nodes at this snr; request fewer digits")
            if len(nodes):
                z = y[rows, None] - nodes * root
                square = z * z
                kernel = np.exp(square / -2)
                results[:, rows] = kernel @ weights, kernel * z @ weights, kernel * square @ weights
        return results

    return moments


def _choose_panel_edges(
    breakpoints: list[float], ends: list[float], cut: float, finest: float, folded: bool
) -> list[float]:
    """Return the initial panel edges in y: the `breakpoints`, and steps that grow away from each of
    `ends`.
    """
    lower, upper = 0 if folded else min(breakpoints) - cut, max(breakpoints) + cut
    steps = finest * 3.0 ** np.arange(math.ceil(math.log(1 + (upper - lower) / finest, 3)))
    graded = (end + side * step for end in ends for side in (-1, 1) for step in steps if step < 9 * cut)
    edges = [lower]
    for edge in sorted([*breakpoints, *graded]):
        if edges[-1] + 0.9 * finest < edge < upper - finest / 2:
            edges.append(edge)
    return [*edges, upper]


def _integrate_adaptively(
    evaluate_integrands: Callable[[Array], Array], edges: list[float], nats: float, is_float64: bool
) -> Array:
    """Integrate by Gauss-Legendre on each panel, bisecting until two levels agree within exp(-`nats`)."""
    count = 2 * math.ceil(count_nodes(nats) / 2)
    nodes, weights = np.polynomial.legendre.leggauss(count) if is_float64 else get_legendre_rule(count)
    number = float if is_float64 else arb
    tolerance = 1e-13 if is_float64 else arb(-nats).exp()

    def apply_rule(lower: float, upper: float) -> Array:
        radius = (number(upper) - lower) / 2
        return evaluate_integrands(nodes * radius + (radius + lower)) @ weights * radius

    total, pending = 0, [(*pair, apply_rule(*pair)) for pair in pairwise(edges)]
    for _ in range(_MAX_PANELS):
        if not pending:
            return total
        lower, upper, coarse = pending.pop()
        middle = (lower + upper) / 2
        halves = [(*pair, apply_rule(*pair)) for pair in ((lower, middle), (middle, upper))]
        refined = halves[0][2] + halves[1][2]
        if (np.abs(refined - coarse) > tolerance).any():
            pending += halves
        else:
            total = total + refined
    raise PrecisionError("the quadrature of this density did not converge")
