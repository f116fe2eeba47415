"""The notation that Chapter 1 and Appendix A share."""

from sympy import oo

from derive.claims import Statement
from derive.expressions import Definition, E, function, parameter, total
from derive.formulas import estimation, vector
from derive.formulas.estimation import squared_norm
from derive.formulas.symbols import P_X, i, lam
from derive.priors import AnyPrior

X, x, x2 = vector.signal().copies(2)
Y = vector.channel()
posterior = vector.model()
bracket = posterior.bracket

F = Definition("F", [lam], vector.free_energy)
MMSE = Definition("MMSE", [lam], vector.mmse)
information = Definition("I", [lam], estimation.divergence)  # I(X; Y), as a Kullback-Leibler divergence
dF, ddF = F.derivative(1), F.derivative(2)
signal_power = E(squared_norm(X[i]))  # E |X|^2
mean_overlap = posterior.E(total(i, x[i] * X[i]))  # E <x^T X>

# Strict statements exclude a point mass, so they take i.i.d. entries with any mean and a positive variance.
_mean, _variance = parameter("mu", -oo, oo), parameter("sigma^2")
_SPREAD_PRIOR = AnyPrior("P_0", moments={1: _mean, 2: _mean**2 + _variance})
POSITIVE_VARIANCE_NOTE = "The strict inequality is stated for i.i.d. entries of positive variance."


def exclude_point_mass(statement: Statement) -> Statement:
    return statement.map_expressions(lambda side: side.xreplace({P_X: _SPREAD_PRIOR}))


lam_1 = parameter("lambda_1")
SMALL_SNR_VALUES = ("1e-6", "1e-8", "1e-10")  # values of lambda, for a limit whose remainder is sqrt(lambda)
f, g, h = (function(name, positive=False) for name in "fgh")
