"""Sums over occupation numbers against closed forms and against enumeration."""

import mpmath
import pytest
import sympy
from sympy import Rational

from derive.expressions import E, Model, Noise, Signal, indices, overlap, size, total
from derive.numeric import evaluate, model_nodes
from derive.numeric.instances import Instance
from derive.numeric.occupation_numbers import OccupationAverage
from derive.numeric.passes import Program
from derive.numeric.precision import FLOAT64
from derive.numeric.terms import find_descendants
from derive.priors import finite, rademacher

n, m = size("n"), size("m")
i, j = indices("i j", n)
[k] = indices("k", m)
SKEWED = finite({-1: "1/5", "1/2": "1/2", 2: "3/10"})
spins = Signal("s", n, SKEWED, planted=False)
s1, s2 = spins.replica(1), spins.replica(2)
X, U, V = (
    Signal("x", n, SKEWED).planted,
    Signal("u", n, rademacher).planted,
    Signal("v", m, rademacher).planted,
)
magnetization = total(i, s1[i]) / n
mean_field = Model(spins, total(i < j, s1[i] * s1[j]) / n - total(i, s1[i] ** 3) / 3)
random_field = Model(spins, Noise("Z").scalar * magnetization / 9)


def read_at_sizes(expr, **sizes):
    """Return the float64 value of `expr`, and whether it was summed by occupation numbers."""
    instance = Instance(tuple((size(name), value) for name, value in sizes.items()))
    program = Program([expr], instance)
    _, [[reading]] = next(program.generate_readings([instance], FLOAT64, 7, 1e8))
    return reading.value, any(isinstance(term, OccupationAverage) for term in find_descendants(program.terms))


@pytest.mark.parametrize(
    ("expr", "is_exchangeable"),
    [
        (mean_field.log_z, True),
        (mean_field.bracket(sympy.Abs(magnetization - mean_field.bracket(magnetization))), True),
        (mean_field.bracket(s1[2] * s1[5] ** 2 * magnetization), True),
        (mean_field.bracket(overlap(s1, s2) ** 2), True),
        (total(j, mean_field.bracket(s1[j] * s2[1])), True),
        (random_field.E(magnetization**2), True),
        (E(sympy.cos(total(i, X[i] * total(j, sympy.exp(X[i] * X[j] / 9))))), True),
        (E(total(i, X[i] * U[i]) ** 4), True),
        (E(total(i < j, X[i] ** 2 * X[j]) ** 2), False),
        (E(total(i, i * X[i]) ** 2), False),
        (E(total(i, total(j, sympy.KroneckerDelta(i, j) * X[i] * X[j]))), False),
        (E(Model(spins, total(i, s1[i] * U[i])).bracket(magnetization) ** 2), False),
    ],
    ids=range(12),
)
def test_occupation_sum_matches_enumeration(expr, is_exchangeable, monkeypatch):
    value, uses_occupations = read_at_sizes(expr, n=7)
    assert uses_occupations == is_exchangeable
    monkeypatch.setattr(model_nodes, "MAX_SMALL_SIZE", 7)
    assert read_at_sizes(expr, n=7) == (pytest.approx(value, rel=1e-11), False)


@pytest.mark.parametrize("site_count", [11, 300, 2000])
def test_curie_weiss_log_partition_function(site_count):
    ising = Signal("s", n, rademacher, planted=False)
    log_z = Model(ising, 5 * total(i, ising.replica(1)[i]) ** 2 / (2 * n)).log_z
    with mpmath.workdps(40):
        weights = (
            mpmath.binomial(site_count, up)
            * mpmath.exp(mpmath.mpf(5) * (2 * up - site_count) ** 2 / (2 * site_count))
            for up in range(site_count + 1)
        )
        expected = mpmath.log(sum(weights) / 2**site_count)
        assert abs(evaluate(log_z.subs(n, site_count), 25) / expected - 1) < 1e-25
    assert read_at_sizes(log_z, n=site_count)[0] == pytest.approx(float(expected), rel=1e-12)


@pytest.mark.parametrize(("rows", "columns"), [(21, 21), (200, 150)])
def test_independent_vectors_are_summed_separately(rows, columns):
    moment = E((total(i, U[i]) * total(k, V[k])) ** 2)
    assert read_at_sizes(moment, n=rows, m=columns) == (pytest.approx(rows * columns), True)


def test_rare_atom_does_not_underflow():
    rare = Signal("r", n, finite({0: "9999/10000", 1: "1/10000"})).planted
    value, _ = read_at_sizes(E(total(i, rare[i]) ** 2), n=500)
    assert value == pytest.approx(float(Rational(500, 10**4) + Rational(500 * 499, 10**8)))
