import mpmath
import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from sympy import Rational, sqrt

from derive import DeriveError, rademacher
from derive.formulas import amp
from derive.formulas import needle as formulas
from derive.formulas.symbols import lam, n
from derive.numeric import evaluate
from derive.quantities import needle


@pytest.mark.parametrize(
    ("size", "snr", "digits"), [(1, Rational(1, 100), 8), (1, 2, 8), (2, Rational(1, 2000), 3)]
)
def test_transform_agrees_with_both_definitions(size, snr, digits):
    haystack = formulas.Haystack(size)
    pairs = [
        (needle.free_energy, haystack.free_energy),
        (needle.free_energy, formulas.free_energy.subs(n, size)),
        (needle.mmse, haystack.mmse),
    ]
    for computed, defined in pairs:
        expected = evaluate(defined.subs(lam, snr), digits)
        assert abs(evaluate(1 + computed(size, snr), 9) - 1 - expected) < expected * 10.0**-digits


def test_transform_agrees_with_sampling():
    size, snr = 8, 12
    energies = np.sqrt(snr) * np.random.default_rng(0).standard_normal((8000, 2**size)) - snr / 2
    energies[:, 0] += snr
    sampled = logsumexp(energies, axis=1) / size - np.log(2), 1 - softmax(energies, axis=1)[:, 0]
    for computed, values in zip((needle.free_energy, needle.mmse), sampled, strict=True):
        error = abs(evaluate(computed(size, Rational(snr, size)), 8) - values.mean())
        assert error < 4 * values.std() / np.sqrt(len(values))


@pytest.mark.parametrize(("snr", "expected"), [(Rational(1, 2), 0), (10, 5 - mpmath.log(2))])
def test_eleven_decimal_places_at_max_size(snr, expected):
    assert abs(evaluate(1 + needle.free_energy(512, snr), 9) - 1 - expected) < 1e-11


def test_unsupported_digits_and_sizes_raise():
    for expr, digits in (needle.mmse(4, 1), 15), (needle.mmse(513, 1), 5):
        with pytest.raises(DeriveError):
            evaluate(expr, digits)


def test_denoiser_of_rademacher_is_tanh():
    value = amp.denoiser(rademacher)(Rational(1, 3)).subs({lam: 2, amp.q_t: Rational(1, 5)})
    assert abs(evaluate(value) - mpmath.tanh(float(sqrt(2) / 3))) < 1e-14


def test_recovery_between_two_sites_is_one_gaussian_comparison():
    assert abs(evaluate(needle.recovery(1, 3), 9) - mpmath.ncdf(mpmath.sqrt(1.5))) < 1e-11
