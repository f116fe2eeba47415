"""Derivatives of the Wigner free energy in overlaps: the calculus against the same rule on SymPy trees.

    python tests/benchmarks/derivatives.py [ORDER]

Both sides use the same identity and the same canonical labelling, so only the representation differs.
"""

import sys
import time
from functools import cache
from itertools import combinations

import sympy

from derive import diff
from derive.calculus import NormalForm
from derive.calculus.ir.labelling import label_monomial
from derive.calculus.ir.vertices import ENTRY, Kind
from derive.formulas import wigner
from derive.formulas.symbols import lam, n

S = sympy.Function("S")  # S(1, 1, 2) is the sum over i of x1_i^2 x2_i
REPLICA, SITE = Kind(), Kind()


def make_kernel(a, b):
    return (S(a, b) ** 2 - S(a, a, b, b)) / (2 * n)


def list_replicas(average):
    return sorted({label for factor in average.atoms(S) for label in factor.args})


@cache
def relabel_replicas(average):
    labels = list_replicas(average)
    sums = [base for base, power in average.as_powers_dict().items() for _ in range(power)]
    entries = [
        (ENTRY, (labels.index(label), len(labels) + site), factor.args.count(label))
        for site, factor in enumerate(sums)
        for label in set(factor.args)
    ]
    form = label_monomial([REPLICA] * len(labels) + [SITE] * len(sums), entries)
    sites = range(len(labels), len(labels) + len(sums))
    rows = ([v[0] for _, v, power in form.factors if v[1] == site for _ in range(power)] for site in sites)
    return sympy.Mul(*(S(*row) for row in rows))


def differentiate_once(expr):
    terms = []
    for term in sympy.Add.make_args(expr):
        labels = list_replicas(term)
        k = len(labels)
        change = sympy.Add(*(make_kernel(a, b) for a, b in combinations(labels, 2)))
        change += k * (k - 1) // 2 * make_kernel(k, k + 1) - (k - 1) * sympy.Add(
            *(make_kernel(a, k) for a in labels)
        )
        for part in sympy.Add.make_args(sympy.expand(term * change)):
            weight, average = part.as_independent(S, as_Add=False)
            terms.append(weight * relabel_replicas(average))
    return sympy.Add(*terms)


def count_terms_on_trees(order):
    expr = sympy.expand(make_kernel(0, 1) / (2 * n))
    for _ in range(order - 1):
        expr = differentiate_once(expr)
    return len(expr.args)


def count_terms_in_calculus(order):
    return len(NormalForm(diff(wigner.free_energy, lam, order)).reduction.poly.terms)


if __name__ == "__main__":
    order = int(sys.argv[1]) if sys.argv[1:] else 5
    seconds = []
    for count_terms in (count_terms_in_calculus, count_terms_on_trees):
        start = time.process_time()
        terms = count_terms(order)
        seconds.append(time.process_time() - start)
        print(f"{count_terms.__name__:24} {terms} terms in {seconds[-1]:.2f} s")
    print(f"ratio {seconds[1] / seconds[0]:.1f}")
