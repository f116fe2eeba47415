import numpy as np
import pytest

from derive import InputError, SpikedWigner, SpikedWishart
from derive.priors import finite, gaussian, iid, one_hot, two_point
from derive.simulation import sampler, simulate
from derive.simulation.measured_errors import compute_matrix_error

SKEWED = finite({(1, 0): "1/2", (0, 2): "1/4", (-1, -1): "1/4"})


@pytest.mark.parametrize(
    ("model", "parameters", "start"),
    [
        (SpikedWigner(one_hot(3)), [18], "spectral"),
        (SpikedWigner(one_hot(3)), [5], "prior mean"),
        (SpikedWigner(iid(two_point("1/3"), 2)), [2.5], "spectral"),
        (SpikedWishart(iid(gaussian, 3), one_hot(3)), [4, 2], "spectral"),
        (SpikedWishart(iid(gaussian, 2), SKEWED), [1.5, 2], "spectral"),
    ],
    ids=str,
)
def test_amp_and_pca_follow_their_limits(model, parameters, start):
    result = simulate(sampler(model, 800, *parameters), iterations=8, runs=5)
    assert result.start == start
    for row in result.pca, result.amp[0], result.amp[-1]:
        assert row["mse"].measured == pytest.approx(row["mse"].predicted, rel=0.1)
    assert result.amp[-1]["mse"].predicted == pytest.approx(float(model.solve(*parameters).amp_mse), rel=0.01)
    assert result.amp[-1]["mse"].measured < 0.95 * result.pca["mse"].measured


def test_matrix_error_matches_the_explicit_product():
    rng = np.random.default_rng(0)
    (u, estimate_u), (v, estimate_v) = rng.standard_normal((2, 30, 3)), rng.standard_normal((2, 20, 3))
    expected = np.mean((u @ v.T - estimate_u @ estimate_v.T) ** 2)
    assert compute_matrix_error([u, v], [estimate_u, estimate_v]) == pytest.approx(expected)


def test_too_few_rows_are_rejected():
    with pytest.raises(InputError, match="at least 4 k rows"):
        simulate(sampler(SpikedWigner(one_hot(10)), 20, 1))
