"""CPU time of lambdified formulas, per point. Run it in each of the environments to compare."""

import argparse
import time

import numpy as np
import sympy

import derive
from derive.formulas import contextual, covariance, scalar, wigner, wishart
from derive.formulas.symbols import alpha, gamma, lam, q, q_u, q_v

SKEWED, SPARSE = derive.two_point("1/4"), derive.sparse_gaussian("1/10")
FORMULAS = {
    "Wigner potential, Rademacher": wigner.potential_for(derive.rademacher),
    "Wigner potential, two points": wigner.potential_for(SKEWED),
    "Wigner potential, sparse Gaussian": wigner.potential_for(SPARSE),
    "Wigner potential, uniform": wigner.potential_for(derive.uniform(-1, 2)),
    "Wishart potential": wishart.potential_for(SKEWED, derive.rademacher),
    "covariance potential": covariance.potential_for(SPARSE, q),
    "contextual potential": contextual.potential_for(SKEWED, derive.rademacher),
    "Rademacher MMSE": scalar.mmse(derive.rademacher, 20 * q),
    "Gaussian psi": scalar.psi(derive.gaussian, q),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=300)
    parser.add_argument("--skip", default="", help="omit the formulas whose name contains this text")
    options = parser.parse_args()
    grid = np.linspace(0.01, 0.95, options.points)
    for name, formula in FORMULAS.items():
        if options.skip and options.skip in name:
            continue
        function = sympy.lambdify(q, formula.subs({lam: 2, alpha: 2, gamma: 1, q_u: q, q_v: q}))
        function(0.5)  # imports, and the setup of the prior
        start = time.process_time()
        function(grid)
        print(f"{name:36}{1000 * (time.process_time() - start) / len(grid):10.4f} ms a point", flush=True)


if __name__ == "__main__":
    main()
