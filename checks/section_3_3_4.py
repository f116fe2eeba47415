"""Section 3.3.4: overlap concentration."""

from sympy import Expr

from derive.claims import at_least, claim, equal, tends_to
from derive.expressions import E, overlap, total
from derive.formulas.cavity import Cavity
from derive.formulas.symbols import i, n

from ._cavity import (
    ANY_MEASURE_NOTE,
    LARGE_SIZES_NOTE,
    ONE_EPSILON_NOTE,
    general_cavity,
    large_sizes,
    mean_Q,
    mean_squared_overlap,
    state_limit,
    wigner_cavity,
)


def list_overlap_fluctuations(c: Cavity) -> list[Expr]:
    """E<(R - Q)^2> for R = x1.x2, x.X and x.b."""
    overlaps = overlap(c.x1, c.x2), overlap(c.x1, c.X), c.overlap_with_mean
    return [E(c.bracket((R - c.Q) ** 2)) for R in overlaps]


replica_fluctuation, signal_fluctuation, mean_fluctuation = list_overlap_fluctuations(wigner_cavity)
overlap_variance = mean_squared_overlap - mean_Q**2
VARIANCE_NOTE = "Stated for the whole variance of the overlap, which is no smaller. "

concentration = claim(
    "eq-3.3.9",
    tends_to(overlap_variance, 0, n, **large_sizes),
    note=VARIANCE_NOTE + LARGE_SIZES_NOTE,
)
nishimori = claim(
    "eq-3.3.10/nishimori",
    equal(signal_fluctuation, replica_fluctuation),
    note="Why the first limit follows from (3.3.9).",
)
jensen = claim(
    "eq-3.3.10/jensen",
    at_least(*list_overlap_fluctuations(general_cavity)[::2]),
    note="Why the second limit follows from (3.3.9). " + ANY_MEASURE_NOTE,
)

claims = [
    claim("sec-3.3.4/q-def", equal(wigner_cavity.Q, total(i, wigner_cavity.b[i] ** 2) / n)),
    claim("sec-3.3.4/q-nonnegative", at_least(general_cavity.Q, 0), note=ANY_MEASURE_NOTE),
    concentration,
    claim(
        "eq-3.3.10",
        state_limit(signal_fluctuation, 0),
        state_limit(mean_fluctuation, 0),
        by=[concentration, nishimori, jensen],
        note=ONE_EPSILON_NOTE + "At large n, the variance of eq-3.3.9 bounds both.",
    ),
    nishimori,
    jensen,
]
