import mpmath
import pytest
from scalar_channel_strategies import is_accurate
from sympy import DiracDelta, Max, Piecewise, Rational, Symbol, exp, oo, pi, sqrt

from derive.asymptotics import SpikedWigner
from derive.errors import InputError, PrecisionError
from derive.priors import Density, Mixture, uniform
from derive.scalar_channel import ScalarChannel

FUNCTION_NAMES = ("psi", "overlap", "mmse", "mutual_information", "psi_second")
x = Symbol("x", real=True)


def assert_same_channel(first, second, snr, digits):
    actual, reference, fast = (
        ScalarChannel(first).at(snr, digits),
        ScalarChannel(second).at(snr, digits + 2),
        ScalarChannel(first).at([snr]),
    )
    for name in FUNCTION_NAMES:
        assert is_accurate(getattr(actual, name), getattr(reference, name), digits)
        assert is_accurate(getattr(fast, name)[0], getattr(reference, name), 12)


@pytest.mark.parametrize("snr", [1e-9, 2, 1e6])
def test_shifted_gaussian_density_matches_mixture(snr):
    assert_same_channel(
        Density(exp(-((x - 100) ** 2) / 2) / sqrt(2 * pi), x), Mixture([(1, 100, 1)]), snr, 14
    )


@pytest.mark.parametrize("snr", [1e-9, 0.3, 40, 1e6])
def test_uniform_closed_form_matches_quadrature(snr):
    stepped = Density(Piecewise((Rational(1, 3), x < 2), (0, True)), x, -1, 5)
    assert_same_channel(uniform(-1, 2), stepped, snr, 16)


def test_density_is_split_at_kinks():
    folded = Density(Max(0, 1 - abs(x)), x)
    assert_same_channel(folded, Density(Piecewise((1 + x, x < 0), (1 - x, True)), x, -1, 1), 2, 14)


def test_density_with_endpoint_singularities():
    """The arcsine law is that of cos(angle), and equally spaced angles integrate it to geometric accuracy."""
    count = 24
    with mpmath.workdps(40):
        atoms = [(Rational(1, count), mpmath.cos(mpmath.pi * (k + 0.5) / count), 0) for k in range(count)]
    assert_same_channel(Density(1 / (pi * sqrt(1 - x**2)), x, -1, 1), Mixture(atoms), 1, 14)


def test_moments_without_closed_form_use_quadrature():
    logistic = Density(exp(-x) / (1 + exp(-x)) ** 2, x)
    with mpmath.workdps(30):
        assert is_accurate(SpikedWigner(logistic).thresholds().values("instability")[0], 9 / mpmath.pi**4, 15)


def test_invalid_density_raises():
    with pytest.raises(InputError, match="infinite second moment"):
        ScalarChannel(Density(1 / (pi * (1 + x**2)), x)).at(1)
    with pytest.raises(InputError, match="negative"):
        ScalarChannel(Density(3 * x - Rational(1, 2), x, 0, 1)).at(1)
    with pytest.raises(InputError, match="cannot contain an atom"):
        ScalarChannel(Density(DiracDelta(x), x)).at(1)
    with pytest.raises(InputError, match="sixth moment"):
        SpikedWigner(Density(2 / (pi * (1 + x**2) ** 2), x)).solve(2)
    with pytest.raises(PrecisionError, match="working digits"):
        ScalarChannel(Density(exp(-x), x, 0, oo)).at(1, 500)
    with pytest.raises(InputError, match="enclosure needs"):
        ScalarChannel(uniform(0, 1)).enclosure(1)
