"""The moments of a density: in closed form where SymPy finds one, and otherwise by quadrature."""

from functools import lru_cache

import mpmath
import numpy as np
import sympy
from flint import arb

from derive.errors import PrecisionError
from derive.priors import Density
from derive.scalar_channel.balls import Array, to_object_array, to_rational, use_digits
from derive.scalar_channel.density_mesh import DensityMesh, split_density

_UNEVALUATED_FORMS = (sympy.oo, -sympy.oo, sympy.zoo, sympy.nan, sympy.I, sympy.AccumBounds, sympy.Integral)
_ZERO_TOLERANCE = 1e-45  # an odd moment below this fraction of its natural scale is taken as 0


def has_moment(prior: Density, order: int) -> bool:
    """Whether |x|^(`order` + 1) times the density decreases between |x| = 1e30 and 1e60 in each tail."""
    with use_digits(80):
        for lower, upper, density in split_density(prior):
            for side in (int(sympy.sign(end)) for end in (lower, upper) if end.is_infinite):
                far = to_object_array(arb(10) ** k * side for k in (30, 60))
                near, distant = np.abs(density(far) * far ** (order + 1))
                if distant > near / 2:
                    return False
    return True


def compute_moment(prior: Density, order: int) -> sympy.Expr:
    """Return E[X^order] as a closed form, or else as a `QuadratureMoment`."""
    if not prior.density.has(prior.variable):
        lower, upper = prior.limits
        return sympy.expand(sum(lower**k * upper ** (order - k) for k in range(order + 1)) / (order + 1))
    if order % 2 and prior.is_symmetric:
        return sympy.S.Zero
    closed_form = prior.moment(order)
    if not closed_form.has(*_UNEVALUATED_FORMS):
        return closed_form
    if order % 2 and abs(_integrate_moment(prior, order, 50)) < _ZERO_TOLERANCE * _integrate_moment(
        prior, 2, 50
    ) ** (order / 2):
        return sympy.S.Zero
    return QuadratureMoment(prior, sympy.Integer(order))


class QuadratureMoment(sympy.Expr):  # type: ignore[misc]
    """`QuadratureMoment(prior, order)`: E[X^order] as a number that SymPy can evaluate to any precision."""

    is_number = is_real = is_commutative = True

    def _eval_evalf(self, precision: int) -> sympy.Float:
        prior, order = self.args
        digits = 10 * (mpmath.libmp.prec_to_dps(precision) // 10 + 2)
        return sympy.Float(to_rational(_integrate_moment(prior, int(order), digits)), precision=precision)


@lru_cache(maxsize=64)
def _integrate_moment(prior: Density, order: int, digits: int) -> arb:
    """Integrate E[X^order] to `digits` digits. Two meshes with different tail cutoffs must agree."""
    with use_digits(2 * digits + 20):
        coarse, fine = (
            weights @ nodes**order for nodes, weights in (_build_nodes(prior, digits + k) for k in (10, 20))
        )
        nodes, weights = _build_nodes(prior, digits + 10)
        if not abs(coarse - fine) < weights @ np.abs(nodes) ** order * arb(10) ** -digits:
            raise PrecisionError(f"could not find E[X^{order}] of {prior} to {digits} digits")
        return fine.mid()


@lru_cache(maxsize=8)
def _build_nodes(prior: Density, digits: int) -> tuple[Array, Array]:
    return DensityMesh(split_density(prior), sympy.S.Zero, 1.0, digits).get_nodes(
        -np.inf, np.inf, np.inf, False
    )
