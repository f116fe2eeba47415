"""Random inequalities through the prover alone: python tests/benchmarks/prover_hunt.py [FIRST_SEED] [COUNT]

Each seed gives a true inequality; two in three have a side changed by a small factor, which often makes them
false. There is no screen, no pruning by samples and no cross-check, and one sampled sign in twenty is made
wrong, so that the search proposes false steps. Brute force then evaluates each inequality that is proved.
"""

import random
import sys
from collections import Counter
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).parents[1] / "verify"))

import numpy as np
from brute_force import BruteForceEvaluator
from sympy import Abs, Rational, S, cosh, exp, log, oo, sqrt, tanh

from derive.calculus.certificates.checker import make_goal
from derive.calculus.prover import abstraction_tactics, positivity, search
from derive.calculus.prover.samples import Samples
from derive.calculus.prover.strategy import prove_goal
from derive.errors import Unsupported
from derive.expressions import Channel, E, Model, Noise, Signal, indices, overlap, parameter, size, total
from derive.priors import AnyPrior, finite

MAX_STEPS = 40
WRONG_SIGN_RATE = 0.05
TOLERANCE = 1e-5  # relative; the quadrature of the brute force is better at the strengths that are drawn
FACTORS = (1, 1, Rational(99, 100), Rational(101, 100), Rational(9, 10), Rational(11, 10))

n, K, s, a, y = size("n"), parameter("K"), parameter("s"), parameter("a"), parameter("y", -oo)
i, j = indices("i j", n)
prior = AnyPrior("P", bound=K)
signal = Signal("x", n, prior)
X, x, x2 = signal.copies(2)
model = Model(signal, Channel("Y", sqrt(s / n) * X[i] * X[j], Noise("Z")[i, j], over=i < j))


class Evaluator(BruteForceEvaluator):
    def __call__(self, expr, state):
        return np.abs(self(expr.args[0], state)) if isinstance(expr, Abs) else super().__call__(expr, state)


def draw_elementary_sides(generator):
    """(larger, smaller) of a true inequality in `a` and `y`."""
    f, g = generator.sample([a, y, a * y, a - 1, y + 1, y / 2, a**2, 1 / a, S.One], 2)
    p = generator.choice([a, a**2, 1 + y**2, 2 * a, 1 / a])
    return generator.choice([
        (f**2 + g**2, 2 * f * g), (2 * f**2 + 2 * g**2, (f + g) ** 2), (exp(f), 1 + f), (p, log(1 + p)),
        (log(1 + p), p / (1 + p)), (Abs(f) + Abs(g), Abs(f + g)), (p, tanh(p)), (cosh(f), 1 + f**2 / 2),
        (1 + p, 2 * sqrt(p)), (p + 1 / p, S(2)), (f**4 + 3, 4 * f), (S.One, tanh(f) ** 2),
    ])  # fmt: skip


def draw_averaged_sides(generator):
    """(larger, smaller) of a true inequality in the spiked Wigner model."""
    bounds = {overlap(x, X): K**2, overlap(x, x2): K**2, x[1]: K, x[1] * X[1]: K**2, total(i, x[i]) / n: K}
    f, g = generator.sample(list(bounds), 2)
    mean, thermal = model.E, model.bracket
    return generator.choice([
        (mean(f**2), mean(f) ** 2), (mean(f**2), E(thermal(f) ** 2)), (bounds[f], mean(f)),
        (bounds[f] * bounds[g], mean(f * g)), (mean(f**2) * mean(g**2), mean(f * g) ** 2),
        (mean(exp(f)), exp(mean(f))), (mean(Abs(f)), Abs(mean(f))), (sqrt(mean(f**2)), mean(Abs(f))),
        (a * mean(f**2) + mean(g**2) / a, 2 * mean(f * g)), (bounds[f] ** 2 * mean(f**2), mean(f**4)),
        (E(X[1] ** 2), mean(overlap(x, X))), (mean(overlap(x, X)), E(X[1]) ** 2), (mean(f), mean(g)),
    ])  # fmt: skip


def iterate_instances(generator, is_averaged):
    """(evaluator, state) pairs. One atom at the bound, and the values 0 and 1, make most bounds tight."""
    if not is_averaged:
        for a_value in (0.01, 0.1, 0.5, 1, 2, 10):
            for y_value in (-10, -1, -0.1, 0, 0.01, 0.5, 1, 2):
                yield Evaluator({}, {}), {a: a_value, y: y_value}
        return
    atoms = generator.sample([Rational(k, 4) for k in range(-4, 5)], 2)
    for example in (finite({1: 1}), finite(dict(zip(atoms, (Rational(1, 3), Rational(2, 3)), strict=True)))):
        for count in (1, 2):
            yield Evaluator({n: S(count)}, {prior: example}, order=7), {n: count, K: 1, s: 0.3, a: 1}


def prove_unguided(larger, smaller, generator):
    sound_sign = Samples.get_sign

    def get_unreliable_sign(samples, expr):
        return (
            generator.choice([1, -1]) if generator.random() < WRONG_SIGN_RATE else sound_sign(samples, expr)
        )

    with (
        patch.object(search, "is_refuted", lambda goal: False),
        patch.object(abstraction_tactics, "is_refuted", lambda goal: False),
        patch.object(Samples, "get_sign", get_unreliable_sign),
    ):
        try:
            return prove_goal(make_goal(larger, smaller, False, (), ()), max_steps=MAX_STEPS) is not None
        except Unsupported:
            return False
        finally:
            positivity.plan_positivity.cache_clear()


def run_seed(seed):
    """Whether the inequality of `seed` is proved, and whether brute force contradicts it."""
    generator, is_averaged = random.Random(seed), seed % 3 == 0
    larger, smaller = (draw_averaged_sides if is_averaged else draw_elementary_sides)(generator)
    smaller *= generator.choice(FACTORS)
    is_proved = prove_unguided(larger, smaller, generator)
    with np.errstate(all="ignore"):
        values = (
            (each(larger, state), each(smaller, state))
            for each, state in iterate_instances(generator, is_averaged)
        )
        return is_proved, any(low - high > TOLERANCE * (abs(low) + abs(high)) + 1e-12 for high, low in values)


if __name__ == "__main__":
    first, count = map(int, [*sys.argv[1:], *("0", "3000")[len(sys.argv) - 1 :]])
    outcome_counts = Counter()
    for seed in range(first, first + count):
        is_proved, is_contradicted = run_seed(seed)
        outcome_counts[
            f"{'proved' if is_proved else 'no proof'}, {'false' if is_contradicted else 'holds'}"
        ] += 1
        if is_proved and is_contradicted:
            print(f"seed {seed}: a false inequality is proved", flush=True)
    print(*(f"{number:6} {outcome}" for outcome, number in sorted(outcome_counts.items())), sep="\n")
    sys.exit(outcome_counts["proved, false"] > 0)
