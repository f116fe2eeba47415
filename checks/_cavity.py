"""What Sections 3.3.3 to 3.3.7 share."""

from functools import partial
from typing import Any

from sympy import Expr, Rational

from derive.claims import Statement, tends_to
from derive.expressions import Model, named, parameter
from derive.formulas import wigner
from derive.formulas.cavity import Cavity, y
from derive.formulas.pinning import epsilon
from derive.formulas.symbols import P_0, P_X, lam, n
from derive.priors import AnyPrior, finite
from derive.quantities import posterior, proof_steps

from ._theorems import SAMPLING_NOTE, WIGNER_SKEWED, sample_at

K = parameter("K")
P_K = AnyPrior("P_0", bound=K)

wigner_cavity = Cavity.of_wigner()
A = named("A", wigner_cavity.increment(y(wigner_cavity.X, wigner_cavity.x1)), r"A_{n,\epsilon}")

# Given the disorder of the first n sites, the bracket (3.3.7) is some law on S^n, and nothing more is used.
ANY_MEASURE_NOTE = (
    "Stated for any law of x in place of the Gibbs measure, that is, given the disorder of H'_n."
)
general_cavity = Cavity(Model(wigner.signal(P_X)))
_BOUNDED_LAW = AnyPrior("P", correlated=True, bound=K)  # for x and sigma both, which share the support S
bounded_cavity = Cavity(Model(wigner.signal(_BOUNDED_LAW)), _BOUNDED_LAW)

# The quantities of the pinned model at large n. Under (3.3.7) the snr is lambda n/(n + 1).
pinned_case = WIGNER_SKEWED | {epsilon: Rational(1, 4)}
large_sizes = sample_at(pinned_case)
sampled_F_eps = posterior.wigner_free_energy(epsilon=epsilon)
mean_Q, mean_squared_overlap = (
    posterior.wigner_overlap(power, lam=lam * n / (n + 1), epsilon=epsilon) for power in (1, 2)
)
mean_log_U, mean_log_exp_y = proof_steps.cavity_terms(P_0, lam, epsilon)
sampled_A = mean_log_U - mean_log_exp_y
LARGE_SIZES_NOTE = f"{SAMPLING_NOTE} For a skewed prior, with the integrand at epsilon = 1/4. "
MEAN_Q_NOTE = "Q concentrates there, by eq-3.3.9, and is replaced by its mean. "

# Other limits are enumerated at one prior. Its X^2 is not constant, which would hide the diagonal of y.
_PRIOR = finite({Rational(2, 3): Rational(1, 2), Rational(4, 3): Rational(1, 2)})


def state_limit(expr: Expr, limit: Any, snr: Any = 2, at: Any = (), **options: Any) -> Statement:
    """`tends_to` as n grows, at lambda = `snr`, epsilon = 1/4 and the further values `at`."""
    case = {P_0: _PRIOR, lam: snr, epsilon: Rational(1, 4), **dict(at)}
    return partial(tends_to, along=(2, 4, 6), samples=4096)(expr, limit, n, at=case, **options)


ONE_CASE_NOTE = "Enumerated at n <= 8, for one prior of two atoms and one lambda. "
ONE_EPSILON_NOTE = ONE_CASE_NOTE + "The integrand is taken at epsilon = 1/4. "
RATIO_NOTE = "The two quantities stay positive and bounded, and are compared by their ratio. "
CORRECTED_Y_NOTE = "With y corrected: as printed it has a further term of order 1 (sec-3.3.3/y-def). "
