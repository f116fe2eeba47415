"""Whole commands as multiples of `python -c "import sympy"`, and growth at ten times the size.

    python tests/benchmarks/commands.py [--quick] [--against BIN_DIRECTORY]

Wall time, the minimum of several runs. `--quick` leaves out the whole paper and its report. `--against` also
times each command in another environment, such as one with an earlier release.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SIX_CLAIMS = """
signal x[n]
param lambda, eps
noise Z, W
observe Y[i,j] = sqrt(lambda/n) X[i] X[j] + Z[i,j] for i < j
observe S[i] = sqrt(eps) X[i] + W[i]
let F = E[logZ]/n
let Q = x.X
let L = sum(i, x[i]^2/2 - x[i] X[i] - x[i] W[i]/(2 sqrt(eps)))/n
check E<L> = -E<Q>/2
check E<(L - E<L>)^2> = E<(Q - E<Q>)^2>/4 + (E<Q^2> - E[<Q>^2])/2 + E[X[1]^2]/(4 n eps)
check diff(F, eps, 2) = n E<(L - <L>)^2> - E<x.x - Q>/(4 eps)
check diff(F, lambda) = E<Q^2>/4 - E<x[1]^2 X[1]^2>/(4 n)
check E<sum(i, W[i]^2 x[i]^2)> = E<sum(i, (S[i] - sqrt(eps) x[i])^2 X[i]^2)>
check E[sum(i<j, Z[i,j]^2)] = n (n - 1)/2
"""


def measure_seconds(*command, run_count=5):
    durations = []
    for _ in range(run_count):
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        durations.append(time.perf_counter() - start)
    return min(durations)


def generate_claims(count):
    claims = (
        f"check diff(s^{k % 7} E<x X>, s) + {k} = diff(s^{k % 7} E<x1 x2> + {k} s, s)" for k in range(count)
    )
    return "signal x\nparam s\nnoise Z\nobserve Y = sqrt(s) X + Z\n" + "\n".join(claims)


def generate_prior(atom_count):
    return " + ".join(f"1/{atom_count} delta({k * k}/{atom_count**2})" for k in range(atom_count))


def main(directory, options):
    def write_file(name, text):
        (directory / name).write_text(text)
        return str(directory / name)

    bin_directory = Path(sys.executable).parent
    derive = bin_directory / "derive"
    import_seconds = measure_seconds(sys.executable, "-c", "import sympy", run_count=9)
    six_claims = write_file("six.derive", SIX_CLAIMS)
    print(f"import sympy: {import_seconds:.3f} s")
    commands = {
        "--help": ("derive", ["--help"], 5),
        "thresholds": ("derive", ["thresholds", "wigner", "--prior", "two_point(1/13)", "--digits", "30"], 5),
        "six claims": ("derive", ["check", six_claims], 5),
        "six claims, by pytest": ("pytest", ["-q", "-p", "no:cacheprovider", six_claims], 5),
    }
    if not options.quick:
        commands["the whole paper"] = "derive", ["check"], 1
        commands["its report"] = "derive", ["report", "-o", directory / "paper.html"], 1
    for name, (program, arguments, run_count) in commands.items():
        seconds = measure_seconds(bin_directory / program, *arguments, run_count=run_count)
        line = f"{name:24} {seconds:7.2f} s {seconds / import_seconds:7.1f}x"
        if options.against:
            (directory / "paper.html").unlink(missing_ok=True)
            other_seconds = measure_seconds(options.against / program, *arguments, run_count=run_count)
            line += f"   against {other_seconds:7.2f} s: {other_seconds / seconds:.2f}x as fast"
        print(line, flush=True)
    solve = ["solve", "wigner", "--prior", "two_point(1/13)", "--lambda"]
    channel = ["channel", "--snr", "7/3", "--digits", "30", "--prior"]
    scaling_cases = {
        "claims in a file": (20, lambda size: ["check", write_file(f"{size}.derive", generate_claims(size))]),
        "atoms in a prior": (8, lambda size: [*channel, generate_prior(size)]),
        "points in a sweep": (200, lambda size: [*solve, f"0:2:{size}", "--csv"]),
        "digits": (30, lambda size: [*solve, "1.1", "--digits", str(size)]),
    }
    for name, (base_size, build_arguments) in scaling_cases.items():
        sizes = base_size, 10 * base_size
        small, large = (measure_seconds(derive, *build_arguments(size), run_count=2) for size in sizes)
        print(f"{name:24} {sizes[0]}: {small:.2f} s, {sizes[1]}: {large:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--against", type=Path)
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), parser.parse_args())
