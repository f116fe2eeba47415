import csv
import json
import subprocess
import sys
from itertools import groupby
from pathlib import Path

import pytest
import sympy
from scalar_channel_strategies import is_accurate
from typer.testing import CliRunner

from derive.cli import app
from derive.cli.options import read_values
from derive.errors import InputError

LINES = (Path(__file__).parent / "reference-values.jsonl").read_text(encoding="utf-8").splitlines()
REFERENCES = [(args, list(rows)) for args, rows in groupby(map(json.loads, LINES), lambda row: row["args"])]


def run_derive(*args):
    return CliRunner().invoke(app, args, catch_exceptions=False).stdout


def test_logarithmic_range_accumulates_no_error():
    values = read_values("1e-50:1e50:20001:log", "snr")
    assert values[::200] == [sympy.Rational(10) ** k for k in range(-50, 51)]
    assert values[10100] == sympy.Rational("3.162277660")


@pytest.mark.parametrize(("args", "rows"), REFERENCES, ids=[" ".join(args) for args, _ in REFERENCES])
def test_reference_values(args, rows):
    output, digits = json.loads(run_derive(*args, "--json")), int(args[args.index("--digits") + 1])
    output |= {entry["kind"]: entry["value"] for entry in output.get("thresholds", [])}
    for row in rows:
        assert is_accurate(output[row["key"]], row["value"], digits - 1)


def test_range_csv_uses_exact_points():
    """The instability is at lambda = 1/9, which float64 cannot hold."""
    text = run_derive("solve", "wigner", "--prior", "N(0, 3)", "--lambda", "0:2/9:3", "--csv")
    rows = list(csv.DictReader(text.splitlines()))
    assert [(row["q"], row["phase"]) for row in rows] == [("0", "impossible")] * 2 + [("1.500000000", "easy")]


def test_range_recomputes_underflowed_values():
    rows = json.loads(run_derive("channel", "--prior", "rademacher", "--snr", "100:10000:3:log", "--json"))[
        "rows"
    ]
    assert [row["snr"] for row in rows] == ["100", "1000", "10000"]
    assert [row["mmse"].split("e")[1] for row in rows] == ["-23", "-219", "-2174"]


def test_range_supports_digits_and_thresholds():
    text = run_derive("solve", "wigner", "--prior", "gaussian", "--lambda", "3:4:2", "--digits", "25")
    assert "0." + "6" * 24 + "7" in text
    text = run_derive(
        "thresholds", "covariance", "--prior", "gaussian", "--lambda", "1:2:2", "--digits", "3", "--csv"
    )
    assert text.splitlines()[::3] == ["lambda,threshold,alpha", "2,information,0.250"]


def test_table_shows_prior_fixed_points_and_tie():
    text = run_derive("solve", "wigner", "--prior", "two_point(0.05)", "--lambda", "0.6000533827904695")
    assert "two_point(1/20)" in text
    assert "This is a tie" in text
    assert text.count("maximiser") == 2


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("channel --prior rademacher", "needs --snr"),
        ("channel --prior rademacher --snr -1", "snr must be at least 0"),
        ("channel --prior rademacher --snr 0:1", "FIRST:LAST:COUNT"),
        ("channel --prior rademacher --snr 0:1:1e9", "points"),
        ("channel --prior rademacher --snr 0:1:5:log", "positive ends"),
        ("channel --prior rademacher --snr 1 --json --csv", "choose one"),
        ("channel --prior rademacher --snr 0:1:3 --digits 0", "digits must be"),
        ("channel --prior 0.9delta(0) --snr 1", "not 1"),
        ("solve wigner --prior gaussian --lambda 1 --alpha 2", "has no --alpha"),
        ("solve wishart --prior gaussian --lambda 1 --alpha 2", "it takes --prior-u, --prior-v"),
        ("solve covariance --prior gaussian --lambda 1", "needs --alpha"),
        ("solve covariance --prior gaussian --lambda 0:1:3 --alpha 0:1:3", "only one option"),
        ("thresholds wigner --prior gaussian --lambda 1", "leave out --lambda"),
    ],
)
def test_invalid_option_raises(command, cause):
    with pytest.raises(InputError, match=cause):
        run_derive(*command.split())


def test_thresholds_start_without_scipy_or_matplotlib():
    command = ["thresholds", "wigner", "--prior", "two_point(1/20)"]
    script = f"import sys, derive.cli; derive.cli.app({command}, standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "information" in loaded
    assert not {"scipy", "matplotlib"} & set(loaded)
