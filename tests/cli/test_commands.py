"""`derive check`, `show` and `list`, and the pytest plugin, through their public interfaces."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from derive.cli import app
from derive.pytest_plugin import _read_timeout

CHANNEL = """
signal x
param s
noise Z
observe Y = sqrt(s) X + Z
check nishimori: E<x X> = E[<x>^2]
check wrong-factor: diff(E[logZ], s) = E<x X>/2 = E<x X>
show diff(E[logZ], s)
"""
MANY = """
from derive import claim, equal, erratum, untested
claims = [untested(f"far-{k}", "out of reach") for k in range(70)]
claims += [claim("sum", equal(2, 2), also="twin"), claim("slip", equal(2, 3))]
claims += [erratum(claim("typo", equal(1, 2)), equal(2, 2), effect="none")]
"""


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    (tmp_path / "channel.derive").write_text(CHANNEL)
    (tmp_path / "many.py").write_text(MANY)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run_derive(command):
    result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    return result.exit_code, result.stdout


def run_python(*arguments, **options):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run([sys.executable, *arguments], text=True, timeout=300, **streams)


def test_check_prints_model_verdicts_and_broken_link():
    status, output = run_derive("check channel.derive")
    assert status == 1
    for part in "signal x ~", "proved     nishimori", "channel.derive:7", "link 2 of 2", "witness", "LaTeX":
        assert part in output
    assert output.splitlines()[-1].startswith("1 proved, 1 refuted, 1 shown in ")


def test_json_separates_shown_from_claims():
    record = json.loads(run_derive("check channel.derive --json --mutate")[1])
    (true, false), [shown] = record["claims"], record["shown"]
    assert (true["verdict"], false["verdict"], shown["verdict"]) == ("proved", "refuted", "proved")
    assert true["digits"] >= 30
    assert true["mutants"]["caught"] == true["mutants"]["tried"] > 0
    assert float(false["witness"]["right"]) == pytest.approx(2 * float(false["witness"]["left"]), rel=1e-3)


def test_exit_status_depends_on_selected_claims_only():
    assert run_derive("check . --only nish --only twin")[0] == 0
    assert run_derive("check . --only wrong")[0] == 1


def test_large_run_prints_table_and_failures():
    status, output = run_derive("check many.py")
    assert status == 1
    assert [line.split() for line in output.splitlines()[:2]] == [
        ["proved", "erratum", "untested", "refuted"],
        ["many.py", "1", "1", "70", "1"],
    ]
    assert ("slip" in output, "typo" in output, "far-1" in output) == (True, True, False)
    assert "far-1" in run_derive("check many.py --verbose")[1]


def test_show_prints_rules():
    status, output = run_derive("show nishimori .")
    assert (status, "[Nishimori" in output, "digits agree" in output) == (0, True, True)
    assert "corrected" in run_derive("show typo many.py")[1]


def test_list_prints_alternative_ids():
    assert run_derive("list . --only twin")[1].split() == ["many.py", "sum", "also", "twin"]


def test_bundled_suite_is_not_shadowed_by_local_checks_directory(working_directory):
    (working_directory / "checks").mkdir()
    (working_directory / "checks/__init__.py").write_text("raise SystemExit('wrong checks')")
    (working_directory / "suite").mkdir()
    for name in "part_10", "part_2", "_shared":
        (working_directory / f"suite/{name}.py").write_text(
            f"import derive; claims = [derive.untested({name!r}, '')]"
        )
    program = "import derive.checks as s, derive.cli as c; s.__path__ = ['suite']; c.main()"
    record = json.loads(run_python("-c", program, "list", "--json").stdout)
    assert [claim["id"] for claim in record["claims"]] == ["part_2", "part_10"]
    assert "covariance.mmse" in record["formulas"]


def test_bad_input_prints_one_line_and_exits_2():
    process = run_python("-m", "derive", "check", "chanel.derive", "--json")
    assert (process.returncode, process.stdout) == (2, "")
    assert process.stderr == "error: chanel.derive: no such file or directory; did you mean channel.derive?\n"


def test_closed_pipe_exits_1_without_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    process = run_python("-m", "derive", "check", "many.py", "--only", "sum", "--json", stdout=writer)
    os.close(writer)
    assert (process.returncode, process.stderr) == (1, "")


def test_spawned_workers_give_same_results():
    program = "import multiprocessing as m, derive.cli as c; m.set_start_method('spawn'); c.main()"
    spawned = run_python("-c", program, "check", ".", "--json", "--jobs", "1").stdout
    records = [json.loads(text) for text in (spawned, run_derive("check . --json --jobs 2")[1])]
    for record in records:
        for entry in record["claims"] + record["shown"]:
            del entry["seconds"]
    assert records[0] == records[1]


@pytest.mark.parametrize("module", ["derive.cli", "derive.pytest_plugin"])
def test_startup_imports_no_heavy_library(module):
    loaded = run_python("-c", f"import sys, {module}; print(*sys.modules)").stdout.split()
    assert module in loaded
    assert not {"sympy", "numpy", "rich", "lark", "matplotlib"} & set(loaded)


def test_pytest_collects_one_test_per_check(working_directory):
    (working_directory / "pyproject.toml").write_text("[tool.pytest]\nderive_timeout = 300\n")
    (working_directory / "broken.derive").write_text("signal x\ncheck E[X] = E[Y]")
    output = run_python("-m", "pytest", "--continue-on-collection-errors").stdout
    assert "1 failed, 1 passed, 1 error" in output
    assert "channel.derive::wrong-factor" in output
    assert "link 2 of 2" in output
    assert "broken.derive:2:16" in output
    assert "Traceback" not in output


@pytest.mark.parametrize(
    ("configuration", "expected"),
    [
        ("[tool.pytest]\nderive_timeout = 30", 30),
        ("[tool.pytest]\nderive_timeout = 0.5", 0.5),
        ("[tool.pytest]\nderive_timeout = '30'", 30),
        ("[tool.pytest.ini_options]\nderive_timeout = 30", 30),
        ("[tool.pytest]", 120),
        ("[tool.pytest]\nderive_timeout = 0", None),
        ("[tool.pytest]\nderive_timeout = 'long'", None),
        ("[tool.pytest]\nderive_timeout = [30]", None),
    ],
)
def test_pytest_timeout_setting(working_directory, configuration, expected):
    (working_directory / "pyproject.toml").write_text(configuration)
    config = pytest.Config.fromdictargs({}, [])
    if expected is None:
        with pytest.raises(pytest.fail.Exception, match="derive_timeout"):
            _read_timeout(config)
    else:
        assert _read_timeout(config) == expected


@pytest.mark.parametrize("command", ["check", "list"])
def test_directory_search_runs_no_unrelated_script(working_directory, command):
    directory = working_directory / "project"
    directory.mkdir()
    (directory / "a.derive").write_text("noise Z\ncheck variance: E[Z^2] = 1\n")
    (directory / "insurance.py").write_text("claims = [1200.0]\nopen('results.csv', 'w')\n")
    (directory / "python2.py").write_text("# claims\nprint 'old'\n")
    assert run_derive(f"{command} project")[0] == 0
    assert not (working_directory / "results.csv").exists()


def test_report_keeps_file_that_it_did_not_write(working_directory):
    manuscript = working_directory / "main.tex"
    manuscript.write_text("the manuscript")
    command = "report many.py --only sum -o main.tex"
    assert run_python("-m", "derive", *command.split()).returncode == 2
    assert manuscript.read_text() == "the manuscript"
    assert run_derive(f"{command} --force")[0] == run_derive(command)[0] == 0


def test_range_beyond_float64_gives_no_internal_error(working_directory):
    (working_directory / "a.derive").write_text("param a in (0, 10^400)\ncheck trivial: a + 1 >= a\n")
    process = run_python("-m", "derive", "check", "a.derive", "--json")
    assert process.returncode == 2 or "internal error" not in json.dumps(json.loads(process.stdout))


def test_show_and_report_give_verdicts_of_unselected_lemmas(working_directory):
    (working_directory / "lemmas.py").write_text(
        "from derive import claim, equal\n"
        "lemma = claim('lemma', equal(2, 3))\n"
        "claims = [lemma, claim('theorem', equal(1, 1), by=lemma)]"
    )
    assert "rests on      lemma: refuted" in run_derive("show theorem lemmas.py")[1]
    run_derive("report lemmas.py --only theorem -o report.tex")
    assert "{lemma}: refuted" in (working_directory / "report.tex").read_text()


def test_command_reference_lists_every_command_and_option():
    reference = (Path(__file__).parents[2] / "docs/commands.md").read_text(encoding="utf-8")
    for name, command in get_command(app).commands.items():
        assert f"`derive {name}" in reference
        flags = {flag for parameter in command.params for flag in parameter.opts if flag.startswith("--")}
        assert {flag for flag in flags if f"`{flag}" not in reference} <= {"--figures"}


def test_shown_series_ends_with_its_remainder(working_directory):
    (working_directory / "series.derive").write_text("param s\nshow series(exp(s), s, 0, 3)")
    [shown] = json.loads(CliRunner().invoke(app, ["check", "series.derive", "--json"]).stdout)["shown"]
    assert shown["text"].endswith("+ O(s^3)")
    assert shown["latex"].endswith("+ O(s^3)")
