import pickle
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import baselines
import flint
import mpmath
import numpy as np
import pytest
import sympy
from hypothesis import example, given, settings
from scalar_channel_strategies import generate_components, generate_magnitudes, generate_priors, is_accurate

from derive.errors import InputError, PrecisionError
from derive.numeric import evaluate
from derive.priors import (
    AnyPrior,
    Mixture,
    bernoulli,
    finite,
    gaussian,
    rademacher,
    sparse_gaussian,
    two_point,
)
from derive.scalar_channel import ScalarChannel

FUNCTION_NAMES = ("psi", "overlap", "mmse", "mutual_information", "psi_second")
SKEWED = finite({-1: "1/5", "1/2": "1/2", 2: "3/10"})


@settings(max_examples=15)
@given(generate_components(), generate_magnitudes(-9, 3))
def test_channel_matches_mpmath_baseline(rows, snr):
    values = ScalarChannel(Mixture(rows)).at(snr, 20)
    assert is_accurate(values.psi, baselines.psi_mpmath(rows, snr, 30), 20)
    assert is_accurate(values.mmse, baselines.mmse_mpmath(rows, snr, 30), 20)


@settings(max_examples=15)
@given(generate_priors(), generate_magnitudes(-9, 3))
@example(Mixture([("20/21", 8, "1/10"), ("1/21", "5/2", "1/10")]), Fraction(7, 10))  # equally wide
@example(finite({"-0.8": "0.55", "-1.6": "0.00001", 30: "0.44999"}), Fraction(1, 3))  # two far clusters
@example(
    finite({"-1.4": "0.3", "2.1": "0.3", 0: "0.3", "-2.5": "0.1"}), 7000
)  # crossings with negligible density
def test_every_value_lies_in_rigorous_enclosure(prior, snr):
    channel = ScalarChannel(prior)
    values, bounds = channel.at(snr, 18), channel.enclosure(snr, 20)
    for name in FUNCTION_NAMES:
        bound = getattr(bounds, name)
        assert bound.rel_accuracy_bits() > 66
        assert is_accurate(getattr(values, name), bound.mid().str(25, radius=False), 18)


@settings(max_examples=60)
@given(generate_priors(6), generate_magnitudes(-9, 5))
@example(
    Mixture([("1/2001", "0.009", "1.3"), ("2000/2001", "1.9", 120)]), 640000
)  # tiny variance, large mean
@example(finite({2: "1/2", "-1.4": "1/2"}), 22)  # the likelihood ratio is tiny between the atoms
@example(finite({-22: "1/20", 30: "19/20"}), Fraction(3, 20))  # psi is much larger than the information
@example(finite({-1: "1/3", 0: "1/3", 1: "1/3"}), 3000)  # equal weights that are inexact in binary
@example(sparse_gaussian("1e-30"), Fraction(8, 10**30))  # extended precision
@example(two_point("1e-40"), Fraction(80, 10**40))
@example(sparse_gaussian("1e-6"), Fraction(1, 10**5))
def test_float64_keeps_twelve_digits(prior, snr):
    channel = ScalarChannel(prior)
    precise, fast = channel.at(snr), channel.at([float(snr)])
    for name in FUNCTION_NAMES:
        assert getattr(fast, name)[0] == pytest.approx(float(getattr(precise, name)), rel=1e-12, abs=1e-300)


@settings(max_examples=8)
@given(generate_priors(5))
def test_interpolated_sweep_is_accurate_and_satisfies_bounds(prior):
    snr = np.geomspace(1e-4, 300, 1500)
    sweep = ScalarChannel(prior).at(snr)
    for row in range(7, 1500, 149):
        precise = ScalarChannel(prior).at(snr[row])
        for name in FUNCTION_NAMES:
            assert getattr(sweep, name)[row] == pytest.approx(
                float(getattr(precise, name)), rel=1e-12, abs=1e-300
            )
    power, slack = float(prior.moment(2)), 1 + 1e-11
    variance = float(prior.moment(2) - prior.moment(1) ** 2)
    assert (sweep.mmse <= slack * variance / (1 + snr * variance)).all()  # Remark 1.3.1
    assert (sweep.mutual_information <= slack * np.log1p(snr * variance) / 2).all()
    assert (sweep.psi <= slack * snr * power / 2).all()  # Proposition 1.3.1
    assert (sweep.mmse[1:] <= slack * sweep.mmse[:-1]).all()  # Proposition 1.1.1
    assert (2 * slack * sweep.psi_second >= sweep.mmse**2).all()  # Jensen


@pytest.mark.parametrize("rare", [Fraction(1, 10**12), Fraction(1, 10**7)], ids=str)
def test_sweep_keeps_relative_accuracy_for_rare_atoms(rare):
    channel = ScalarChannel(finite({-3: rare, "1/2": 1 - 3 * rare, 2: 2 * rare}))
    snr = np.geomspace(1e-3, 100, 300)
    sweep = channel.at(snr)
    for row in range(0, 300, 23):
        precise = channel.at(snr[row])
        for name in FUNCTION_NAMES:
            assert getattr(sweep, name)[row] == pytest.approx(float(getattr(precise, name)), rel=1e-12, abs=0)


@pytest.mark.parametrize(
    ("prior", "snr"),
    [(gaussian, "7/5"), (rademacher, "7/5"), (SKEWED, "7/5")],
    ids=str,
)
def test_channel_matches_symbolic_formulas(prior, snr):
    channel, snr = ScalarChannel(prior), sympy.Rational(snr)
    for name in ("psi", "mmse", "mutual_information"):
        formula = getattr(channel, name).subs(channel.snr, snr)
        assert is_accurate(
            getattr(channel.at(snr, 16), name), str(sympy.Float(evaluate(formula, 18), 18)), 16
        )


def test_derivatives_match_finite_differences():
    channel, step = ScalarChannel(SKEWED), sympy.Rational(1, 10**15)
    below, here, above = (channel.at(2 + k * step, 70) for k in (-1, 0, 1))
    with mpmath.workdps(80):
        assert is_accurate((above.psi - below.psi) * 10**15, here.overlap, 28)
        assert is_accurate((above.psi - 2 * here.psi + below.psi) * 10**30, here.psi_second, 28)


@pytest.mark.parametrize("snr", ["1e-70", "1e-9", "7/3", "1e6"])
def test_high_and_low_precision_agree(snr):
    channel = ScalarChannel(two_point("1/4"))
    many, few = channel.at(snr, 160), channel.at(snr, 40)  # by different methods, for the first and third
    assert all(is_accurate(getattr(few, name), getattr(many, name), 40) for name in FUNCTION_NAMES)


@pytest.mark.parametrize(
    "prior", [SKEWED, finite({0: "0.999998", 2: "0.000001", "4.01": "0.000001"})], ids=str
)
def test_separated_atoms_series_matches_quadrature(prior):
    series, quadrature = ScalarChannel(prior).at(600, 25), ScalarChannel(prior).at(600, 80)
    assert all(is_accurate(getattr(series, name), getattr(quadrature, name), 25) for name in FUNCTION_NAMES)


def test_degenerate_channels_are_exact():
    atom = ScalarChannel(finite({3: 1}))
    assert [getattr(atom.at(2), name) for name in FUNCTION_NAMES] == [9, 9, 0, 0, 0]
    assert atom.at([0, 2]).psi.tolist() == [0, 9]
    at_zero_snr = ScalarChannel(bernoulli("1/2")).at(0)
    assert [getattr(at_zero_snr, name) for name in FUNCTION_NAMES] == [0, 0.25, 0.25, 0, 1 / 32]


def test_arrays_keep_their_shape():
    assert ScalarChannel(rademacher).at(np.ones((2, 3))).mmse.shape == (2, 3)
    assert ScalarChannel(rademacher).at([]).mmse.shape == (0,)


@pytest.mark.parametrize("prior", [gaussian, SKEWED, sparse_gaussian("1/50"), bernoulli("9/10")], ids=str)
def test_float64_conjugate_matches_ball_arithmetic(prior):
    channel = ScalarChannel(prior)
    slopes = float(prior.moment(2)) / 2 * np.array([0, 1e-4, 0.05, 0.5, 0.901, 0.95, 0.998, 1.01])
    expected = [float(channel.conjugate(slope)) for slope in slopes]
    assert channel.conjugate(slopes) == pytest.approx(expected, rel=1e-12, abs=0)


def test_evaluate_float64_covers_closed_range():
    functions = ScalarChannel(rademacher).evaluate_float64([0, 1e-120, 1e120, np.inf, -1, np.nan])
    np.testing.assert_allclose(functions.psi, [0, 2.5e-241, 5e119, np.inf, np.nan, np.nan], rtol=1e-12)
    np.testing.assert_allclose(functions.mmse, [1, 1, 0, 0, np.nan, np.nan], rtol=1e-12)
    np.testing.assert_allclose(functions.mutual_information[1:4], [5e-121, np.log(2), np.log(2)], rtol=1e-12)
    assert ScalarChannel(gaussian).evaluate_float64(3).mmse.tolist() == 0.25


def test_scalar_channel_is_thread_safe():
    prior, precisions = two_point("1/4"), (flint.ctx.prec, mpmath.mp.prec)

    def compute_mmse(channel, index):
        return channel.at(sympy.Rational(index, 7), digits=(15, 150, 40)[index % 3]).mmse

    indices, shared_channel = range(1, 60), ScalarChannel(prior)
    with ThreadPoolExecutor(4) as pool:
        actual = list(pool.map(lambda index: compute_mmse(shared_channel, index), indices))
    assert actual == [compute_mmse(ScalarChannel(prior), index) for index in indices]
    assert (flint.ctx.prec, mpmath.mp.prec) == precisions


def test_conjugate():
    normal, signs = ScalarChannel(gaussian), ScalarChannel(rademacher)
    with mpmath.workdps(40):
        assert is_accurate(normal.conjugate("1/4", 30), -(mpmath.log(0.5) + 0.5) / 2, 30)
        assert is_accurate(signs.conjugate("1/2", 30), mpmath.log(2), 30)
    assert normal.conjugate([0, 0.5, 0.6]).tolist() == [0, np.inf, np.inf]
    assert ScalarChannel(bernoulli("1/2")).conjugate("1/8") == 0
    snr = np.linspace(0, 10, 20001)
    channel = ScalarChannel(SKEWED)
    assert float(channel.conjugate(0.6)) == pytest.approx((0.6 * snr - channel.at(snr).psi).max(), rel=1e-6)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((-1,), "snr must be at least 0"),
        ((float("nan"),), "snr must be a finite"),
        ((sympy.oo,), "snr must be a finite"),
        ((sympy.Symbol("s"),), "snr must be a finite"),
        (("1e200",), "between 1e-100 and 1e100"),
        (([1, -2],), "snr must be at least 0"),
        (([1, np.inf],), "snr must be finite"),
        (([1j],), "array of real numbers"),
        (([1], 30), "gives float64"),
        ((1, 0), "digits must be"),
        ((1, 1001), "digits must be"),
        ((1, 2.5), "digits must be"),
    ],
)
def test_invalid_input_raises(arguments, cause):
    with pytest.raises(InputError, match=cause):
        ScalarChannel(rademacher).at(*arguments)


def test_symbolic_prior_raises():
    with pytest.raises(InputError, match="needs a number for p"):
        ScalarChannel(two_point(sympy.Symbol("p", positive=True))).at(1)
    with pytest.raises(InputError, match="atoms and Gaussians"):
        ScalarChannel(AnyPrior()).at(1)


def test_unsupported_snr_raises_precision_error():
    with pytest.raises(PrecisionError, match="too large"):
        ScalarChannel(Mixture([("1/2", -1, 0), ("1/2", 1, "1e-40")])).at("1e30")


def test_global_precision_is_ignored_and_preserved():
    before = flint.ctx.prec
    with mpmath.workdps(5):
        values = pickle.loads(pickle.dumps(ScalarChannel(rademacher).at("7/3", 30)))
        assert mpmath.mp.dps == 5
    assert flint.ctx.prec == before
    assert is_accurate(values.mmse, "0.18721830168717747874439209857783475", 30)
    assert "0.187218301687177478744392098578" in values._repr_html_()
