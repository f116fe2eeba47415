import csv
import io
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from typer.testing import CliRunner

from derive import InputError, SpikedWigner, SpikedWishart, bernoulli, gaussian, rademacher, two_point
from derive.asymptotics import phase_diagram
from derive.cli import app
from derive.figures import draw_errors, draw_phases, draw_potential, paper_figures
from derive.figures.style import PHASE_COLORS


@pytest.fixture
def ax():
    return Figure().subplots()


def get_curve(ax, label):
    [line] = (line for line in ax.lines if line.get_label() == label)
    return line.get_xydata().T


def get_jumps(ax, label):
    x, _ = get_curve(ax, label)
    return list(x[np.flatnonzero(np.isnan(x)) - 1])


def run_plot(command, *arguments):
    result = CliRunner().invoke(app, ["plot", *command.split(), *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0
    return list(csv.DictReader(io.StringIO(result.stdout)))


def test_paper_figures_show_jumps_and_preserve_rcparams():
    before = dict.copy(matplotlib.rcParams)
    figures = paper_figures()
    assert dict.copy(matplotlib.rcParams) == before
    assert list(figures) == ["3.1", "3.2", "3.3", "4.1"]
    [wigner], [_, zoom] = figures["3.1"].axes, figures["4.1"].axes
    assert get_jumps(wigner, "MMSE") + get_jumps(wigner, "AMP") == pytest.approx([0.60005, 1], abs=1e-5)
    assert get_jumps(zoom, "MMSE") + get_jumps(zoom, "AMP") == pytest.approx([0.9742, 1.023], abs=5e-4)
    assert [panel.get_title().split()[1] for panel in figures["3.2"].axes] == [
        "easy,",
        "hard,",
        "impossible,",
    ]
    assert {"easy", "hard", "impossible", "$p^*$ = 0.2113"} == {
        t.get_text() for t in figures["3.3"].axes[0].texts
    }


def test_gaussian_errors_are_closed_form_and_have_no_jump(ax):
    draw_errors(ax, SpikedWigner(gaussian))
    for label in "MMSE", "AMP", "PCA":
        lam, error = get_curve(ax, label)
        assert lam[-1] == 2
        assert error == pytest.approx(1 - (1 - 1 / np.maximum(lam, 1)) ** 2)


def test_coarse_grid_through_threshold_still_shows_the_jump(ax):
    draw_errors(ax, SpikedWigner(two_point("1/20")), [0, 1, 2])
    assert get_jumps(ax, "AMP") == pytest.approx([1], abs=1e-5)


def test_wishart_potential_is_maximal_at_solution(ax):
    model = SpikedWishart(two_point("1/20"), rademacher)
    lowest = max(draw_potential(ax, model, 1, 1, "1/10"), key=lambda row: row["potential"])
    solution = model.solve(1, 1, "1/10")
    assert lowest["q_u"] == pytest.approx(float(solution.q_u), abs=0.005)
    assert lowest["potential"] == pytest.approx(float(solution.free_energy), rel=1e-3)


@pytest.mark.parametrize(
    ("family", "order", "values"),
    [(two_point, 2, [0.04, 0.05, 0.06]), (bernoulli, 2, [0.01, 0.02, 0.03]), (two_point, 3, [0.3, 0.4, 0.5])],
)
def test_region_colors_match_solver_phases(ax, family, order, values):
    diagram = phase_diagram(family, values, lambda prior: SpikedWigner(prior, order))
    draw_phases(ax, diagram.values, diagram.thresholds, diagram.parameter)
    heights = np.linspace(*ax.get_ylim(), 40)[1:-1]
    phases = SpikedWigner(family(values[1]), order).solve(heights).phase
    assert "hard" in phases
    for height, phase in zip(heights, phases, strict=True):
        point = values[1] + 1e-9, height
        *_, top = (c for c in ax.collections if any(path.contains_point(point) for path in c.get_paths()))
        assert matplotlib.colors.to_hex(top.get_facecolor()[0]) == PHASE_COLORS[phase].lower()


def test_one_command_writes_every_format(tmp_path):
    files = {format: tmp_path / f"figure.{format}" for format in ("pdf", "PNG", "svg", "csv")}
    rows = run_plot("3.1", "--csv", *(part for file in files.values() for part in ("-o", file)))
    first_pdf = files["pdf"].read_bytes()
    assert first_pdf.startswith(b"%PDF")
    run_plot("3.1", "-o", files["pdf"], "-o", files["csv"])
    assert files["pdf"].read_bytes() == first_pdf
    assert b"/Type3" not in files["pdf"].read_bytes()
    assert files["PNG"].read_bytes().startswith(b"\x89PNG")
    assert ElementTree.parse(files["svg"]).getroot().tag.endswith("svg")
    assert list(csv.DictReader(io.StringIO(files["csv"].read_text()))) == rows
    assert (rows[-1]["lambda"], rows[-1]["pca_mse"], rows[-1]["phase"]) == ("2", "0.75", "easy")


@pytest.mark.parametrize("suffix", ["pdf", "png", "svg", "csv"])
def test_plot_replaces_foreign_file_only_with_force(tmp_path, suffix):
    new_path, foreign_path = tmp_path / "new.csv", tmp_path / f"manuscript.{suffix}"
    foreign_path.write_text("the user's document")
    command = "potential wigner --prior gaussian --lambda 2"
    with pytest.raises(InputError, match="--force"):
        run_plot(command, "-o", new_path, "-o", foreign_path)
    assert foreign_path.read_text() == "the user's document"
    assert not new_path.exists()
    run_plot(command, "-o", foreign_path, "--force")
    assert b"the user's document" not in foreign_path.read_bytes()


def test_tensor_and_mixed_errors_have_simulated_points():
    tensor = run_plot(
        "errors wigner --prior bernoulli(1/2) --order 3 --lambda 8:9:2 --simulate 12 --runs 1 --csv"
    )
    assert "simulated_pca_mse" not in tensor[-1]
    mixed = run_plot(
        "errors wishart --prior-u gaussian --prior-v gaussian --lambda 1 --alpha 1 --gamma 4:5:2 "
        "--simulate 150 --runs 1 --csv"
    )
    assert all(float(row["simulated_amp_mse"]) < float(row["simulated_pca_mse"]) for row in mixed[2:])
    assert len(tensor) == len(mixed) == 12


def test_simulated_points_lie_near_curves():
    rows = run_plot("errors wigner --prior rademacher --lambda 3:5:2 --simulate 400 --runs 2 --csv")
    for row in rows[2:]:
        lam = float(row["lambda"])
        assert float(row["simulated_pca_mse"]) == pytest.approx((2 - 1 / lam) / lam, abs=0.08)
        assert float(row["simulated_amp_mse"]) < float(row["simulated_pca_mse"])
    assert len(rows) == 12


def test_phases_vary_prior_parameter_or_alpha():
    rows = run_plot("phases wigner --prior two_point(p) --vary p=0.05:0.3:2 --csv")
    thresholds = {row["p"]: float(row["lambda"]) for row in rows if row["threshold"] == "information"}
    assert thresholds == pytest.approx({"0.05": 0.600053, "0.3": 1})
    for row in run_plot("phases covariance --prior gaussian --alpha 1:4:3 --csv"):
        assert float(row["lambda"]) == pytest.approx(float(row["alpha"]) ** -0.5)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("3.1 -o a.jpg", "must end in"),
        ("3.4", "choose one of"),
        ("3.1 --prior gaussian", "its own model"),
        ("errors", "needs a model"),
        ("errors wigner --prior gaussian --lambda 2", "as a range"),
        ("errors wigner --prior gaussian --lambda 2:2:5", "two different ends"),
        ("errors covariance --prior gaussian", "the rest as numbers"),
        ("errors wigner --prior rademacher --order 3 --simulate 9000", "limit of"),
        ("potential covariance --prior gaussian --lambda 1", "value of alpha"),
        ("potential wigner --prior gaussian --lambda 1 --simulate 100", "is for"),
        ("phases wigner --prior gaussian", "needs one range"),
        ("phases wigner --prior gaussian --vary p=0:1:5", "no prior mentions p"),
    ],
)
def test_invalid_options_raise(command, message):
    with pytest.raises(InputError, match=message):
        run_plot(command, "--csv")
