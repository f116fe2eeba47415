"""A long random search for a wrong verdict: python tests/benchmarks/hunt.py [FIRST_SEED] [COUNT]

Each seed gives a random model and expression: one seed in seven a Gaussian channel on a vector, and the
others a wider model. Its normal form must be proved, and a slightly false version refuted. For two seeds in
five, the normal form and the numerical engine are compared with brute force.
"""

import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "verify"))

from random_claims import (
    ClaimGenerator,
    WiderClaimGenerator,
    build_derived_claim,
    build_false_claim,
    compute_brute_force_error,
)

from derive import Unsupported, check, parse


def run_seed(seed):
    """Yield the outcomes of `seed`, and print the source of each unexpected one."""
    generator_type = WiderClaimGenerator if seed % 7 else ClaimGenerator
    try:
        generator, left, right = build_derived_claim(seed, generator_type)
    except Unsupported as error:
        yield f"no normal form at {seed}: {error}"
        return
    yield f"model: {generator.kind}"
    sources = {
        "proved": generator.build_file(f"check {left} = {right}"),
        "refuted": build_false_claim(seed, generator_type),
    }
    for expected, source in sources.items():
        result = check(parse(source).claims[0])
        yield f"should be {expected}, is {result.verdict}"
        if result.verdict != expected:
            print(f"seed {seed}: {result.verdict}: {result.reason}\n{source}\n", flush=True)
    if seed % 5 < 2:
        agrees = compute_brute_force_error(seed, generator_type) < 1e-4
        yield f"brute force {'agrees' if agrees else f'differs at {seed}'}"


if __name__ == "__main__":
    first, count = map(int, [*sys.argv[1:], *("0", "500")[len(sys.argv) - 1 :]])
    outcome_counts = Counter(outcome for seed in range(first, first + count) for outcome in run_seed(seed))
    print(*(f"{number:6} {outcome}" for outcome, number in sorted(outcome_counts.items())), sep="\n")
