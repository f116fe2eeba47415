"""The adaptive interpolation of Section 4.3, as functions of the time t and the side information r1, r2."""

from collections.abc import Sequence

from sympy import Expr, Rational

from derive.expressions import Definition, E, Model, overlap, parameters
from derive.expressions.flows import Flow
from derive.formulas import wishart
from derive.formulas.symbols import P_U, P_V, ExprLike, lam, n, q_u, q_v, r1, r2, t
from derive.priors import Prior

epsilon = parameters("epsilon1 epsilon2", 1, 2)
perturbation = n ** Rational(-1, 32)  # the s_n of Proposition 4.3.1


def model(prior_u: Prior = P_U, prior_v: Prior = P_V) -> Model:
    """The Gibbs measure of H_{n,t}(u, v; r1, r2)."""
    return wishart.interpolation(prior_u, prior_v, r1, r2)


def overlaps(prior_u: Prior = P_U, prior_v: Prior = P_V) -> tuple[Expr, ...]:
    """u.U and v.V, the second being normalised by m."""
    return tuple(overlap(*signal.copies()) for signal in wishart.signals(prior_u, prior_v))


def free_energy(prior_u: Prior = P_U, prior_v: Prior = P_V) -> Definition:
    """f(t, r1, r2), which is the f_n(t) of (4.3.8) at r1 = q1(t) and r2 = q2(t)."""
    return Definition("f", (t, r1, r2), E(model(prior_u, prior_v).log_z) / n)


def mean_overlap(prior_u: Prior = P_U, prior_v: Prior = P_V) -> Definition:
    """Q(t, r1, r2) of (4.3.13)."""
    return Definition("Q", (t, r1, r2), model(prior_u, prior_v).E(overlaps(prior_u, prior_v)[0]))


def overlap_variance(prior_u: Prior = P_U, prior_v: Prior = P_V) -> Definition:
    """V(t, r1, r2), in the proof of Proposition 4.3.1."""
    gibbs, uU = model(prior_u, prior_v), overlaps(prior_u, prior_v)[0]
    return Definition("V", (t, r1, r2), gibbs.E((uU - gibbs.E(uU)) ** 2))


def phi(s_n: Expr = perturbation, prior_u: Prior = P_U, prior_v: Prior = P_V) -> Expr:
    """The random free energy phi_t(r1, r2), in units of the perturbation."""
    return wishart.interpolation(prior_u, prior_v, s_n * r1, s_n * r2).log_z / (n * s_n)


def potential(prior_u: Prior = P_U, prior_v: Prior = P_V) -> Definition:
    """The potential (4.1.4) at lambda = 1, as a function of (q_u, q_v)."""
    return Definition("F", (q_u, q_v), wishart.potential_for(prior_u, prior_v).subs(lam, 1), r"\mathcal{F}")


def flow(fields: Sequence[ExprLike]) -> Flow:
    """The Cauchy problem (4.3.11), for the fields R1 and R2 written in t, r1 and r2."""
    return Flow("q", (t, r1, r2), fields)
