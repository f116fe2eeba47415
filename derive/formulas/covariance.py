"""The spiked covariance model: Corollary 4.2.1.

`q_star` is the maximiser of `potential` over q in [0, 1). It solves `q_star_equation`, which may have other
solutions; `derive.SpikedCovariance` finds the right one.
"""

from sympy import Eq, Expr, Piecewise, log

from derive.exact import to_exact
from derive.formulas import scalar
from derive.formulas.closed_form import make_closed_form
from derive.formulas.symbols import P_U, ExprLike, alpha, lam, q, q_star
from derive.priors import Prior

_ENTROPY_TERM = make_closed_form(q + log(1 - q))


def potential_for(prior: Prior = P_U, overlap: ExprLike = q) -> Expr:
    """The function that `q_star` maximises. It is real for `overlap` < 1 only."""
    q = to_exact(overlap)
    return scalar.psi(prior, lam * alpha * q, "u") + alpha / 2 * _ENTROPY_TERM.substitute(q)


def overlap_u_for(maximiser: ExprLike = q_star) -> Expr:
    """q_u*, from q* = q_v*."""
    q = to_exact(maximiser)
    return q / (lam * (1 - q))


def q_star_equation_for(prior: Prior = P_U) -> Eq:
    """The equation that makes the potential stationary at `q_star`."""
    return Eq(overlap_u_for(), scalar.overlap(prior, lam * alpha * q_star, "u"), evaluate=False)


def mmse_for(prior: Prior = P_U, maximiser: ExprLike = q_star) -> Expr:
    """The limit of the least error on U U^T."""
    return scalar.moment(prior, 2, "u") ** 2 - overlap_u_for(maximiser) ** 2


potential = potential_for()
overlap_u = overlap_u_for()
q_star_equation = q_star_equation_for()
stationarity = q_star_equation.lhs - q_star_equation.rhs  # vanishes at q_star
mmse = mmse_for()

# Solved for P_U = N(0, 1).
_is_above_threshold = lam**2 * alpha >= 1
_overlap_u = (lam**2 * alpha - 1) / (lam * (lam * alpha + 1))
gaussian_q_star = make_closed_form(
    Piecewise(((lam**2 * alpha - 1) / (lam * alpha * (lam + 1)), _is_above_threshold), (0, True))
)
gaussian_overlap_u = make_closed_form(Piecewise((_overlap_u, _is_above_threshold), (0, True)))
gaussian_mmse = make_closed_form(Piecewise((1 - _overlap_u**2, _is_above_threshold), (1, True)))
