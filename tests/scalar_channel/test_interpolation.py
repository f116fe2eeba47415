import numpy as np
import pytest

from derive.scalar_channel.interpolation import LogChebyshevInterpolant


@pytest.mark.parametrize(
    "shape",
    [
        lambda snr: snr / (1 + snr),
        lambda snr: 2 + np.tanh(4 * np.log(snr / 100)),  # needs a higher degree
        lambda snr: 2 + np.tanh(30 * np.log(snr / 100)),  # needs narrower pieces
        lambda snr: np.exp(-snr),  # underflows part of the way
    ],
)
def test_interpolant_keeps_twelve_digits_with_few_evaluations(shape):
    evaluated_points = []

    def function(snr):
        evaluated_points.extend(snr)
        return np.tile(shape(snr), (5, 1))

    interpolant, snr = LogChebyshevInterpolant(function), np.geomspace(0.01, 1000, 5000)
    assert interpolant(snr)[0] == pytest.approx(shape(snr), rel=1e-12, abs=1e-300)
    assert len(evaluated_points) < len(snr) / 4
    assert max(evaluated_points) == pytest.approx(1000)
    later = np.geomspace(1e-5, 1e5, 3001)
    assert interpolant(later)[0] == pytest.approx(shape(later), rel=1e-12, abs=1e-300)
