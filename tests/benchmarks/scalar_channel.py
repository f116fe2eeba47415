"""The channel and the solver against quadrature baselines: python tests/benchmarks/scalar_channel.py [SEED]

Each figure is a ratio of CPU times for psi and the MMSE together, as a median over random priors. The channel
is constructed anew for every timing, so no result is cached.
"""

import os
import random
import statistics
import subprocess
import sys
import time
import warnings
from fractions import Fraction

import baselines
import numpy as np
from scipy.optimize import brentq

from derive.asymptotics import phase_diagram
from derive.priors import Mixture, two_point
from derive.scalar_channel import ScalarChannel

SIZES = (2, 2, 3, 3, 4, 4, 6, 8, 12, 16)


def measure_seconds(workload, *arguments, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        workload(*arguments)
        times.append(time.process_time() - start)
    return min(times)


def generate_components(rng, size, gaussians):
    weights = [rng.randint(1, 20) for _ in range(size)]
    means = [Fraction(m, 20) for m in rng.sample(range(-60, 61), size)]
    variances = [Fraction(rng.randint(1, 30), 10) if rng.random() < gaussians else 0 for _ in means]
    return [(Fraction(w, sum(weights)), m, v) for w, m, v in zip(weights, means, variances, strict=True)]


def run_channel(prior, snr, digits=None):
    values = ScalarChannel(prior).at(snr, digits)
    return values.psi, values.mmse


def run_baseline(method, rows, snrs):
    return [getattr(baselines, f"{kind}_{method}")(rows, snr) for snr in snrs for kind in ("psi", "mmse")]


def print_speedup(workload, ratios, times):
    print(
        f"{workload:<44} {statistics.median(ratios):6.1f}x  (least {min(ratios):.1f}x; "
        f"{1e3 * statistics.median(times):.1f} ms)"
    )


def benchmark_thirty_digits(cases, rng):
    timings = []
    for rows in cases:
        snr = Fraction(round(1000 * 10 ** rng.uniform(-2.5, 2.23)), 1000)
        baseline_seconds = (
            measure_seconds(run_baseline, method, rows, [snr], repeats=2) for method in ("mpmath", "acb")
        )
        timings.append((measure_seconds(run_channel, Mixture(rows), snr, 30), *baseline_seconds))
    channel_seconds = [row[0] for row in timings]
    print_speedup("30 digits, against mpmath.quad", [row[1] / row[0] for row in timings], channel_seconds)
    print_speedup(
        "30 digits, against acb.integral",
        [row[2] / row[0] for row in timings],
        channel_seconds,
    )


def benchmark_sweeps(cases, name, snrs):
    """SciPy is timed on every 20th value."""
    channel_seconds = [measure_seconds(run_channel, Mixture(rows), snrs) for rows in cases]
    baseline_seconds = [
        20 * measure_seconds(run_baseline, "scipy", rows, snrs[10::20], repeats=1) for rows in cases
    ]
    print_speedup(
        name,
        [
            baseline_time / channel_time
            for baseline_time, channel_time in zip(baseline_seconds, channel_seconds, strict=True)
        ],
        channel_seconds,
    )


def solve_diagram_with_brentq(values):
    """The information threshold of (3.2.5) alone: where the free energy of the informative branch is zero."""
    for p in values:
        rows = [(p, ((1 - p) / p) ** 0.5, 0), (1 - p, -((p / (1 - p)) ** 0.5), 0)]

        def compute_free_energy(snr, rows=rows):
            return baselines.psi_scipy(rows, snr) - snr * (1 - baselines.mmse_scipy(rows, snr)) / 4

        if compute_free_energy(1e-3) < 0:
            snr = brentq(compute_free_energy, 1e-3, 2, rtol=1e-12)
            yield snr / (1 - baselines.mmse_scipy(rows, snr))
        else:
            yield 1.0


def benchmark_diagram(low, high):
    values = np.linspace(low, high, 100)
    assert np.allclose(
        list(solve_diagram_with_brentq(values)), phase_diagram(two_point, values).information, rtol=1e-6
    )
    channel_seconds = measure_seconds(phase_diagram, two_point, values)
    ratio = measure_seconds(lambda: list(solve_diagram_with_brentq(values))) / channel_seconds
    print_speedup(f"phase diagram, p from {low} to {high}", [ratio], [channel_seconds])


def measure_command_seconds(*command):
    before = os.times()
    subprocess.run([sys.executable, "-c", *command], capture_output=True, check=True)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def benchmark_command():
    arguments = ["thresholds", "wigner", "--prior", "two_point(1/20)", "--digits", "30"]
    pairs = [
        (
            measure_command_seconds("from derive.cli import main; main()", *arguments),
            measure_command_seconds("import sympy"),
        )
        for _ in range(9)
    ]
    ratios, channel_seconds = (
        [channel_time / baseline_time for channel_time, baseline_time in pairs],
        [channel_time for channel_time, _ in pairs],
    )
    print_speedup("derive thresholds, over importing SymPy", ratios, channel_seconds)


def main(seed):
    warnings.simplefilter("ignore")  # SciPy's, about rounding
    rng = random.Random(seed)
    cases = [generate_components(rng, size, fraction) for size in SIZES for fraction in (0, 0, 0.4)]
    small_cases = [
        generate_components(rng, size, fraction) for size in (2, 3) for fraction in (0, 0, 0.5) * 6
    ]
    benchmark_thirty_digits(small_cases, rng)
    benchmark_sweeps(cases, "1000 snr from 0.01 to 10", np.linspace(0.01, 10, 1000))
    benchmark_sweeps(cases, "1000 snr from 0.01 to 1000, logarithmic", np.geomspace(0.01, 1000, 1000))
    sixteen = [generate_components(rng, 16, 0) for _ in range(3)]
    benchmark_sweeps(sixteen, "the same, 16 atoms", np.geomspace(0.01, 1000, 1000))
    benchmark_diagram(0.002, 0.2)
    benchmark_diagram(0.005, 0.5)
    benchmark_command()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 0)
