import pytest

from derive import SpikedCovariance, SpikedWigner, SpikedWishart
from derive.figures import create_canvas, draw_errors, draw_potential
from derive.priors import finite, gaussian, iid, one_hot, rademacher

CENTRED = finite({(2, 0): "1/4", (0, 1): "1/4", (-1, "-1/2"): "1/2"})


@pytest.mark.parametrize(
    ("model", "phases"),
    [
        (SpikedWigner(one_hot(10)), {"impossible", "hard", "easy"}),
        (SpikedWigner(CENTRED), {"impossible", "easy"}),
    ],
    ids=["one-hot", "centred"],
)
def test_error_curves_are_ordered(model, phases):
    with create_canvas() as (_, [ax]):
        table = draw_errors(ax, model)
    assert {row["phase"] for row in table} == phases
    assert all(row["mmse"] <= row["amp_mse"] <= row["pca_mse"] * (1 + 1e-9) for row in table)


@pytest.mark.parametrize(
    ("model", "parameters"),
    [
        (SpikedWigner(one_hot(10)), [85]),
        (SpikedWigner(CENTRED), [2]),
        (SpikedWishart(iid(gaussian, 3), one_hot(3)), [4, 2]),
        (SpikedCovariance(iid(rademacher, 2)), [2, 1]),
    ],
    ids=str,
)
def test_potential_peaks_at_the_free_energy(model, parameters):
    with create_canvas() as (_, [ax]):
        table = draw_potential(ax, model, *parameters)
    expected = float(model.solve(*parameters).free_energy)
    assert max(row["potential"] for row in table) == pytest.approx(expected, rel=2e-3)
