"""The opening of Chapter 2: an arbitrary observation of i.i.d. entries, and the overlap."""

from derive.claims import claim, definition, equal
from derive.expressions import E, Model, function, overlap, total
from derive.formulas import observation, scalar
from derive.formulas.symbols import P_0, P_X, i, n

GIVEN_Y_NOTE = "Stated given Y, where X has an arbitrary law P_X; the printed form is its mean over Y."
FINITE_ALPHABET_NOTE = "For a Y of finite alphabet, and an H_n that is never -oo."

posterior = Model(observation.signal(P_X))
X, x1, x2 = observation.signal(P_X).copies(2)
f = function("f", positive=False)

claims = [
    definition(
        "eq-2.0.1",
        observation.model(),
        note=f"{FINITE_ALPHABET_NOTE} The form of H_n is general on a finite support.",
    ),
    definition("sec-2.0/free-energy", observation.free_energy, note=FINITE_ALPHABET_NOTE),
    definition("sec-2.0/overlap", overlap(x1, x2)),
    claim(
        "sec-2.0/overlap-law",
        equal(posterior.E(f(overlap(x1, x2))), posterior.E(f(overlap(x1, X)))),
        note=f"Equal means for every function f. {GIVEN_Y_NOTE}",
    ),
    claim(
        "sec-2.0/mmse-overlap",
        equal(
            E(total(i, (X[i] - posterior.bracket(x1[i])) ** 2)) / n,
            E(total(i, X[i] ** 2)) / n - posterior.E(overlap(x1, X)),
        ),
        equal(E(total(i, observation.signal(P_0).planted[i] ** 2)) / n, scalar.moment(P_0, 2)),
        note="The first line holds given Y, where X has an arbitrary law. The second is the mean over Y of "
        "its first term.",
    ),
]
