"""The priors on which the limits of Sections 3.1, 4.1 and 4.2 are tried, and their shared notes."""

from typing import Any

from sympy import Symbol

from derive.claims import Statement
from derive.expressions import function, parameter
from derive.formulas.symbols import P_0, P_U, P_V, alpha, lam
from derive.priors import finite, gaussian

# None is centred, and none has a unit second moment.
TWO_ATOMS = finite({"-1/2": "2/5", "3/2": "3/5"})
OTHER_TWO_ATOMS = finite({"-1/4": "1/4", 1: "3/4"})
THREE_ATOMS = finite({-1: "1/2", 0: "1/5", 2: "3/10"})
# Skewed, with a second moment of 2. Its transitions are continuous, so Gibbs chains meet no hard phase.
CENTRED = finite({-1: "2/3", 2: "1/3"})

LimitOptions = dict[str, Any]  # the options of a limit
SIZES = 100, 200, 400  # of PCA and AMP
GIBBS_SIZES = 50, 150, 450

# Claims that use the same case share its Gibbs chains. The thresholds are lambda = 1/4 and 1/sqrt(2).
WIGNER_SKEWED = {P_0: TWO_ATOMS, lam: "3/2"}
WIGNER_ABOVE, WIGNER_BELOW = ({P_0: CENTRED, lam: snr} for snr in ("6/5", "1/10"))
WISHART_SKEWED = {P_U: TWO_ATOMS, P_V: OTHER_TWO_ATOMS, lam: 2, alpha: "1/2"}
WISHART_ABOVE, WISHART_BELOW = ({P_U: CENTRED, P_V: gaussian, lam: snr, alpha: "1/2"} for snr in (3, "1/3"))

s = parameter("s")
f, theta = function("f", positive=False), function("theta", positive=False)

ESTIMATOR_NOTE = (
    "The minimum is stated through its exact excess, which vanishes at the posterior mean. The estimator's "
    "entry is any function of the same entry of Y and of the sum of all entries."
)
SAMPLING_NOTE = "By Gibbs sampling up to n = 450."
FREE_ENERGY_NOTE = "F_n is the I-MMSE relation integrated over Gibbs sampling, up to n = 450."
CASES_NOTE = "For priors with a non-zero mean, and for a centred one above and below its threshold."
BAYES_RULE_NOTE = "Both measures integrate any function of two entries. The first member is Bayes' rule."


def sample_at(*cases: dict[Any, Any]) -> LimitOptions:
    """The options of a limit of Gibbs samples. Away from a threshold, the leading correction is in 1/n."""
    return {"at": cases, "along": GIBBS_SIZES, "rate": 1}


def split_at_threshold(statement: Statement, variable: Symbol, threshold: Any) -> tuple[Statement, Statement]:
    """`statement` for every value below `threshold` and every value above, so that its cases are settled."""
    return (
        statement.map_expressions(lambda side: side.subs(variable, threshold / (1 + s))),
        statement.map_expressions(lambda side: side.subs(variable, threshold * (1 + s))),
    )
