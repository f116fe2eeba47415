"""CPU time of the limits at rank k, at a usual size and at ten times that size.

Run it with: python tests/benchmarks/rank_k.py
"""

import time
from fractions import Fraction

import numpy as np
from rank_k_baselines import sample_one_hot

from derive import ScalarChannel, SpikedWigner, SpikedWishart, finite, gaussian, iid, one_hot, two_point
from derive.output.tables import format_table
from derive.simulation import sampler, simulate


def create_random_prior(atom_count, dimension):
    atoms = np.random.default_rng(0).integers(-100, 101, (atom_count, dimension)).tolist()
    return finite({tuple(Fraction(x, 100) for x in atom): Fraction(1, atom_count) for atom in atoms})


# The name of each case, its usual size, and the work as a function of that size.
CASES = [
    ("thresholds, one_hot(k)", 10, lambda k: SpikedWigner(one_hot(k)).thresholds()),
    ("thresholds, one_hot(k)", 100, lambda k: SpikedWigner(one_hot(k)).thresholds()),
    ("thresholds, k clusters", 10, lambda k: SpikedWishart(iid(gaussian, k), one_hot(k)).thresholds(alpha=2)),
    (
        "thresholds, iid(two_point(1/20), k)",
        10,
        lambda k: SpikedWigner(iid(two_point("1/20"), k)).thresholds(),
    ),
    ("solve, one_hot(k) at 0.9 k^2", 10, lambda k: SpikedWigner(one_hot(k)).solve(0.9 * k * k)),
    ("solve, one_hot(10), points", 100, lambda n: SpikedWigner(one_hot(10)).solve(np.linspace(1, 201, n))),
    ("channel, one_hot(k) at snr 5", 10, lambda k: ScalarChannel(one_hot(k)).at(5)),
    ("the same by 10^5 samples, 2 digits", 10, lambda k: sample_one_hot(k, 5, 10**5)),
    ("channel, atoms in R^3 at snr 2", 4, lambda n: ScalarChannel(create_random_prior(n, 3)).at(2)),
    ("thresholds, atoms in R^2", 4, lambda n: SpikedWigner(create_random_prior(n, 2)).thresholds()),
    (
        "simulate, one_hot(k) at 2 k^2, n = 2000",
        3,
        lambda k: simulate(sampler(SpikedWigner(one_hot(k)), 2000, 2 * k * k)),
    ),
]


def measure_cpu_time(work, size):
    start = time.process_time()
    work(size)
    return time.process_time() - start


if __name__ == "__main__":
    SpikedWigner(create_random_prior(2, 2)).thresholds()  # completes the lazy imports
    rows = [["work", "size", "seconds", "at 10x", "growth"]]
    for name, size, work in CASES:
        usual, large = (measure_cpu_time(work, factor * size) for factor in (1, 10))
        rows.append([name, str(size), f"{usual:.3f}", f"{large:.3f}", f"{large / usual:.1f}"])
    print(format_table(rows))
