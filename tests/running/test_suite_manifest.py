"""A directory with a manifest, from loading to its reports."""

import pytest
from typer.testing import CliRunner

from derive import InputError
from derive.cli import app
from derive.running import load
from derive.running.suite_figures import load_figure
from derive.suite import read_manifest

MANIFEST = """
title = "Bounds & <limits>"
authors = ["A. First", "B. Second", "C. Third"]
version = "2"
provenance = "Typed from the PDF."
sections = [{ file = "z.py", title = "Preliminaries" }]
figures = [
    { number = "1", caption = "A line.", script = "figures.py", function = "draw_line" },
    { number = "2", images = ["sketch.svg", "sketch.png"] },
]
"""
FIGURES = """
from matplotlib.figure import Figure
def draw_line():
    return Figure((1, 1))
def draw_nothing():
    pass
"""


@pytest.fixture
def suite(tmp_path):
    (tmp_path / "suite.toml").write_text(MANIFEST)
    (tmp_path / "figures.py").write_text(FIGURES)
    (tmp_path / "sketch.svg").write_text("<svg><script>alert(1)</script></svg>")
    (tmp_path / "sketch.png").write_bytes(bytes(64))
    for name in "az":
        (tmp_path / f"{name}.py").write_text(f"import derive\nclaims = [derive.untested('{name}', 'open')]")
    return tmp_path


def write_report(path, output, *options):
    CliRunner().invoke(app, ["report", str(path), "-o", str(output), *options], catch_exceptions=False)
    return output.read_text(encoding="utf-8")


def test_listed_sections_precede_unlisted_files(suite):
    assert [claim.id for claim in load(suite)] == ["z", "a"]


def test_user_suite_gets_title_sections_and_figures(suite):
    page, source, errata = (write_report(suite, suite / f"out.{suffix}") for suffix in ("html", "tex", "md"))
    for document in page, source, errata:
        for expected in "A. First, B. Second and C. Third", "(version 2)", "Typed from the PDF.":
            assert expected in document
        assert "Miolane" not in document
    assert "Bounds &amp; &lt;limits&gt;" in page
    assert ("<h3>Preliminaries" in page, page.count("<figure>"), "alert(1)" in page) == (True, 2, False)
    assert sorted(path.name for path in suite.glob("out-*")) == ["out-figure-1.pdf", "out-figure-2.png"]
    assert write_report(suite, suite / "out.tex") == source
    assert "<figure>" not in write_report(suite, suite / "out.html", "--no-figures")


def test_report_keeps_figure_file_that_it_did_not_write(suite):
    (suite / "out-figure-1.pdf").write_text("a user's figure")
    with pytest.raises(InputError, match="--force"):
        write_report(suite, suite / "out.tex")
    assert (suite / "out-figure-1.pdf").read_text() == "a user's figure"


@pytest.mark.parametrize(
    ("original", "replacement", "message"),
    [
        ('title = "Bounds & <limits>"', "", "`title` is required"),
        ("authors", "author", "unknown key `author`"),
        ('version = "2"', "version = 2", "`version` must be a quoted string"),
        ('version = "2"', "version", "line 4"),
        ("z.py", "y.py", r"\[\[sections\]\] number 1: there is no file"),
        ('number = "2"', 'number = "1"', "figure number 1 is listed twice"),
        (', function = "draw_line"', "", "needs either"),
        ("sketch.png", "sketch.gif", "must be one of"),
        ("draw_line", "draw_circle", "needs a function named draw_circle"),
        ("draw_line", "draw_nothing", "must return a Matplotlib Figure"),
    ],
)
def test_invalid_manifest_is_reported(suite, original, replacement, message):
    (suite / "suite.toml").write_text(MANIFEST.replace(original, replacement))
    with pytest.raises(InputError, match=message):
        list(map(load_figure, read_manifest(suite).figures))
