"""Claims share instances and integrals, which must never change what one of them finds."""

import pytest
import sympy

from derive import E, Noise, check, parameter, parse
from derive.numeric.instances import Instance
from derive.numeric.passes import Program
from derive.numeric.precision import FLOAT64
from derive.verify.instance_space import InstanceSpace

Z, s = Noise("Z").scalar, parameter("s")


def compute_first_readings(program, *values):
    instances = [Instance(parameters=((s, sympy.Rational(value)),)) for value in values]
    return [reading for [reading] in next(program.generate_readings(instances, FLOAT64, 12, 1e6))[1]]


def test_cached_integral_is_reused_only_at_equal_parameters():
    for values in [1], [2], [1, 2], [2, 1], [1, 1], [2]:
        readings = compute_first_readings(Program([E(s * Z**2 + s**2)], Instance()), *values)
        assert [round(reading.value, 10) for reading in readings] == [v + v * v for v in values]


def test_repeated_integral_reports_kink_cases():
    kink = sympy.Max(Z**2, 1000 * s)
    for _ in range(2):
        program = Program([E(kink)], Instance())
        compute_first_readings(program, 1)
        assert len(program.cases) == 1


def test_repeated_integral_keeps_its_truncation_error():
    for _ in range(2):
        [reading] = compute_first_readings(Program([E(sympy.exp(s * Z))], Instance()), 30)
        assert reading.error > 100 * reading.value


@pytest.mark.parametrize(
    ("spins", "hamiltonian", "left", "right"),
    [
        ("x ~ rademacher", "x min(Z, 10^4) sqrt(s)", "E[logZ]", "E[log(cosh(sqrt(s) Z))]"),
        ("x", "x Z sqrt(s)", "E<x min(Z, 10^4)>", "E<x Z>"),
    ],
)
def test_each_claim_on_shared_posterior_reports_unreached_kink(spins, hamiltonian, left, right):
    model = f"spins {spins}\nparam s in (0, 1)\nnoise Z\nhamiltonian {hamiltonian}\n"
    claims = parse(model + "".join(f"check {k} {left} = {k} ({right})\n" for k in (2, 3))).claims
    findings = [finding for claim in claims for finding in check(claim).findings]
    assert [finding.verdict for finding in findings] == ["evidence"] * 2
    assert all("the other case" in finding.reason for finding in findings)


def test_spaces_share_instances_only_under_equal_ranges_and_conditions():
    small = parameter("s", 0, "1/100")
    assert InstanceSpace([E(s * Z)]).get_typical_instance({}) is InstanceSpace(
        [E(s * Z) + 1]
    ).get_typical_instance({})
    assert InstanceSpace([E(s * Z)], [s > 3]).get_typical_instance({}).values[s] > 3
    assert InstanceSpace([E(small * Z)]).get_typical_instance({}).values[small] < 0.01
