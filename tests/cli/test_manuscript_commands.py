"""The commands and the pytest plugin on manuscripts."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from derive.cli import app
from derive.running import load

SAMPLES = Path(__file__).parents[1] / "parser/latex/manuscripts"
MAIN = r"""\documentclass{article}
\newcommand{\rate}{\lambda}
\input{body}
"""
BODY = r"""% derive: param lambda
\begin{align}\label{eq:square}
  (\rate + 1)^2 &= (\rate + 1)(1 + \rate) \\
  &= \rate^2 + 1
\end{align}
\[ 2\rate = \rate + \rate \label{eq:twice} \]
\[ \rate \approx 1 \]
% derive: skip
\[ 0 = 1 \]
"""


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    for name, content in ("main.tex", MAIN), ("body.tex", BODY), ("plain.tex", r"\[ 0 = 1 \]"):
        (tmp_path / name).write_text(content)
    monkeypatch.chdir(tmp_path)


def run_command(*arguments):
    return CliRunner().invoke(app, arguments)


def test_json_has_reading_row_and_missing_term():
    record = json.loads(run_command("check", "main.tex", "--json", "--jobs", "1").stdout)
    square, twice, unreadable = record["claims"]
    assert (square["broken"]["place"], square["broken"]["missing_term"]) == ("body.tex:4", r"+ 2 \rate")
    assert (twice["verdict"], twice["reading"]) == ("proved", "2 lambda = lambda + lambda")
    assert (unreadable["id"], unreadable["verdict"], unreadable["reading"]) == ("line-7", "undecided", None)
    assert unreadable["reason"].startswith("body.tex:7:10: ")
    assert (record["holds"], record["skipped"]) == (False, 1)


def test_text_output_of_check_show_and_list():
    output = run_command("check", "main.tex", "--jobs", "1").stdout
    assert "body.tex:2; the row that breaks is line 4" in output
    assert "1 proved, 1 undecided, 1 refuted, 1 skipped in" in output
    assert r"add on right  + 2 \rate" in run_command("show", "eq:square", "main.tex").stdout
    assert "states nothing" in run_command("show", "line-7", "main.tex").stdout
    assert "eq:twice   2 lambda = lambda + lambda" in run_command("list", "main.tex").stdout


@pytest.mark.parametrize("name", ["report.html", "report.tex"])
def test_report_lists_displays_by_label(name):
    assert run_command("report", "main.tex", "-o", name, "--jobs", "1").exit_code == 1
    listing = Path(name).read_text().partition("Displays")[2].partition("1 skipped")[0]
    assert all(word in listing for word in ("eq:square", "refuted", "eq:twice", "line-7", "undecided"))


def test_report_never_replaces_an_input():
    assert "is an input" in str(run_command("report", "main.tex", "-o", "body.tex", "--force").exception)
    assert Path("body.tex").read_text() == BODY


def test_directory_and_pytest_collect_only_the_annotated_main_file():
    assert [claim.id for claim in load(".")] == ["eq:square", "eq:twice", "line-7"]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    output = subprocess.run(command, capture_output=True, text=True).stdout
    assert "2 failed, 1 passed" in output
    assert "FAILED main.tex::eq:square" in output


def test_watch_follows_an_included_file_from_a_failed_start():
    def save_body(content):
        Path("swap").write_text(content)
        Path("swap").replace("body.tex")

    save_body("% derive: parm lambda")
    command = [sys.executable, "-m", "derive", "check", "main.tex", "--watch", "--json", "--jobs", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert "body.tex:1" in json.loads(process.stdout.readline())["error"]
            save_body(BODY.replace(r"\[ \rate \approx 1 \]", ""))
            assert json.loads(process.stdout.readline())["judged"] == 2
            save_body("\n" + BODY.replace(r"\[ \rate \approx 1 \]", "").replace("^2 + 1", r"^2 + 2\rate + 1"))
            record = json.loads(process.stdout.readline())
            assert (record["holds"], record["judged"]) == (True, 1)
        finally:
            process.kill()


def test_sample_manuscripts_get_the_verdicts_of_their_labels():
    claims = json.loads(run_command("check", str(SAMPLES), "--json", "--jobs", "1").stdout)["claims"]
    expected = {"eq:wrong": "refuted", "eq:false": "undecided"}
    assert len(claims) == 13
    assert [claim["verdict"] for claim in claims] == [
        expected.get(claim["id"].partition("-")[0], "proved") for claim in claims
    ]
