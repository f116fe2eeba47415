import csv
import io
import json

import pytest
from typer.testing import CliRunner

from derive import InputError, SpikedWigner, SpikedWishart, bernoulli, rademacher
from derive.cli import app

COVARIANCE = "covariance --prior gaussian --lambda 2 --alpha 1 --n 200 --iterations 2 --runs 2"


def run_simulate(command):
    return CliRunner().invoke(app, ["simulate", *command.split()], catch_exceptions=False).stdout


def test_text_json_and_csv_agree():
    output = json.loads(run_simulate(f"{COVARIANCE} --json"))
    cell = output["amp"][2]["mse_u"]
    assert (output["start"], cell["predicted"]) == ("spectral", pytest.approx(3 / 4))
    rows = csv.DictReader(io.StringIO(run_simulate(f"{COVARIANCE} --csv")))
    [row] = (row for row in rows if (row["estimator"], row["quantity"]) == ("AMP 2", "mse_u"))
    assert {name: float(row[name]) for name in cell} == pytest.approx(cell, rel=1e-5)
    assert f"{cell['measured']:#.4g} +- " in run_simulate(COVARIANCE)


@pytest.mark.parametrize(
    ("options", "solve"),
    [
        ("wigner --prior bernoulli(1/10) --lambda 5000", lambda: SpikedWigner(bernoulli("1/10")).solve(5000)),
        (
            "wigner --prior bernoulli(1/2) --order 3 --lambda 2000",
            lambda: SpikedWigner(bernoulli("1/2"), 3).solve(2000),
        ),
        (
            "wishart --prior-u rademacher --prior-v rademacher --lambda 200 --alpha 1 --gamma 100",
            lambda: SpikedWishart(rademacher, rademacher).solve(200, 1, 100),
        ),
    ],
)
def test_tiny_errors_are_nonnegative_and_match_solver(options, solve):
    rows = json.loads(run_simulate(f"{options} --n 60 --json"))["amp"]
    assert all(cell["measured"] >= 0 and cell["predicted"] > 0 for row in rows for cell in row.values())
    assert rows[-1]["mse"]["predicted"] == pytest.approx(float(solve().amp_mse), rel=1e-9, abs=0)


def test_tensor_output_has_order_and_no_pca():
    command = "wigner --prior rademacher --order 4 --lambda 9 --n 12 --iterations 1"
    output = json.loads(run_simulate(f"{command} --json"))
    assert (output["order"], output["pca"], output["amp"][1]["mse"]["predicted"]) == ("4", None, 1)
    assert "PCA" not in run_simulate(command)


def test_seed_determines_output():
    assert run_simulate(f"{COVARIANCE} --csv") == run_simulate(f"{COVARIANCE} --csv")
    assert run_simulate(f"{COVARIANCE} --csv") != run_simulate(f"{COVARIANCE} --csv --seed 1")


@pytest.mark.parametrize("prior", ["delta(0)", "delta(1)"])
@pytest.mark.parametrize("lam", [0, 3])
def test_known_signal_is_estimated_exactly(prior, lam):
    output = json.loads(run_simulate(f"wigner --prior {prior} --lambda {lam} --n 50 --json"))
    assert output["amp"][-1]["mse"] == {"measured": 0, "error": None, "predicted": 0}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("wigner --prior gaussian", "needs --lambda"),
        ("needle --lambda 1", "only the wigner, wishart and covariance"),
        ("wigner --prior gaussian --lambda 1 --n 30000", "limit"),
        ("wigner --prior gaussian --lambda 1 --order 3 --n 4000", "order 3 and size 4000 exceeds"),
        ("wigner --prior gaussian --lambda 1 --order 1", "order must be"),
        ("covariance --prior gaussian --lambda 1 --alpha 1 --gamma 1", "has no --gamma"),
        ("wigner --prior gaussian --lambda 1 --runs 0", "runs"),
    ],
)
def test_invalid_options_raise(command, message):
    with pytest.raises(InputError, match=message):
        run_simulate(command)
