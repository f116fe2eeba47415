import re
import subprocess
import sys
from itertools import islice
from pathlib import Path

import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from sympy import Symbol

from derive import claim, equal, erratum, untested
from derive.claims import Finding, Measurement, Result, Verdict
from derive.formulas.symbols import q, t
from derive.output.report.document import Report
from derive.running.loading import get_common_manifest, load_claim_files
from derive.running.suite_figures import load_figure
from derive.suite import Manifest

BROWSER_TIMEOUT = 600  # seconds; only a hang reaches it
SCALAR = Path(__file__).parents[2] / "docs" / "examples" / "scalar.derive"
SPECIAL_TEXT = "a_b 100% R&D #1 <b>é</b> </script><script>document.title='x'</script> \\end{document} $ 中"


def run_derive(*arguments):
    command = [sys.executable, "-c", "from derive.cli import main; main()", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)


@pytest.fixture
def special_report():
    """A report with special characters in every string that a user supplies."""
    witness = Measurement(
        {"n": "2"}, {"x": SPECIAL_TEXT}, {"q_1": "1/2"}, "0." + "1" * 200, "2.5", "1e-30", "exact"
    )
    printed = claim(SPECIAL_TEXT, equal(q, Symbol("<i>&amp;%")), note=SPECIAL_TEXT, also=["x" * 150])
    entry = erratum(printed, equal(q, q), effect=SPECIAL_TEXT, origin="transcription", affects=SPECIAL_TEXT)
    finding = Finding(Verdict.REFUTED, (q, "=", t), residual=q - t, witness=witness, hints=(SPECIAL_TEXT,))
    results = [
        Result(entry, Verdict.ERRATUM, (finding,), corrected=Result(entry.corrected, Verdict.PROVED)),
        Result(untested("[open]", SPECIAL_TEXT), Verdict.UNTESTED),
    ]
    return Report(
        [(SPECIAL_TEXT, results)],
        f"derive report '{SPECIAL_TEXT}'",
        Manifest(SPECIAL_TEXT, (SPECIAL_TEXT,), SPECIAL_TEXT, provenance=SPECIAL_TEXT),
    )


@pytest.fixture(scope="module")
def paper_report(paper_results):
    files, results = load_claim_files(), iter(paper_results)
    manifest = get_common_manifest(files)
    sections = [(file.title, list(islice(results, len(file.claims)))) for file in files]
    return Report(sections, manifest=manifest, figures=list(map(load_figure, manifest.figures)))


def open_report(browser, report, directory):
    (directory / "report.html").write_text(report.html(), encoding="utf-8")
    browser.set_script_timeout(BROWSER_TIMEOUT)
    browser.set_page_load_timeout(BROWSER_TIMEOUT)
    browser.command_executor.client_config.timeout = BROWSER_TIMEOUT
    browser.get_log("browser")  # discards the messages of earlier pages
    browser.get((directory / "report.html").as_uri())
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


def get_visible_ids(browser):
    script = "return [...document.querySelectorAll('.claim')].filter(c => c.checkVisibility())"
    # Unlike rendered text, textContent does not depend on the progress of the layout.
    return browser.execute_script(f"{script}.map(c => c.querySelector('h4').textContent)")


def assert_formulas_render(browser):
    """No LaTeX command is left unconverted, and no formula overflows with all details open."""
    # Lay the whole page out once; with content-visibility, each width read would force a layout.
    assert browser.execute_script("""
        const all = selector => [...document.querySelectorAll(selector)];
        all('article').forEach(article => article.style.contentVisibility = 'visible');
        all('details').forEach(details => details.open = true);
        const raw = all('mi, mo').filter(m => /^\\\\|\\w~/.test(m.textContent));
        const wide = all('.display').filter(d => d.scrollWidth > d.clientWidth + 1);
        return [...raw, ...wide, ...all('merror')].map(element => element.textContent);
    """) == []  # fmt: skip


def test_examples_report_compiles(pdflatex, examples):
    source, figure_files = Report(examples, "derive report docs/examples").latex()
    assert not figure_files
    assert "transcription" not in source
    pdflatex(source)


def test_paper_report_compiles_with_figures(pdflatex, paper_report, tmp_path):
    source, figure_files = paper_report.latex("my report_1")
    assert len(figure_files) == 4
    for name, content in figure_files.items():
        (tmp_path / name).write_bytes(content)
    headings = [
        "machine transcription",
        "Theorem 4.1.2",
        "{Errata}",
        "{Claims}",
        "{Section 1.1}",
        "{Appendix C}",
    ]
    assert sorted(headings, key=source.index) == headings
    pdflatex(source)
    assert int(re.search(r"\((\d+) pages", pdflatex(source))[1]) < 280  # the second run has the contents


def test_paper_page_shows_every_claim_and_figure(browser, paper_report, paper_results, tmp_path):
    open_report(browser, paper_report, tmp_path)
    assert len(browser.find_elements(By.CLASS_NAME, "claim")) == len(paper_results)
    assert [image.size["width"] > 0 for image in browser.find_elements(By.TAG_NAME, "svg")] == [True] * 4
    assert "finite fourth moments" in browser.find_element(By.ID, "changes").text
    assert_formulas_render(browser)


def test_search_and_filter(browser, examples, tmp_path):
    open_report(browser, Report(examples), tmp_path)
    results = [result for _, section_results in examples for result in section_results]
    refuted = [result.claim.id for result in results if result.verdict is Verdict.REFUTED]
    assert len(get_visible_ids(browser)) == len(results)
    assert_formulas_render(browser)
    Select(browser.find_element(By.ID, "verdict")).select_by_value("refuted")
    assert get_visible_ids(browser) == refuted
    browser.find_element(By.ID, "search").send_keys("SKEW scalar\n")
    assert get_visible_ids(browser) == ["wrong-no-skew"]
    assert browser.find_element(By.ID, "shown").text == f"1 of {len(results)}"
    browser.find_element(By.CSS_SELECTOR, "#summary a").click()
    assert len(get_visible_ids(browser)) == len(results)


def test_page_escapes_user_text(browser, special_report, tmp_path):
    open_report(browser, special_report, tmp_path)
    assert browser.title == "Verification report"
    assert get_visible_ids(browser) == [SPECIAL_TEXT, "[open]"]
    errata = browser.find_element(By.ID, "errata")
    for expected in ("Printed", "Corrected", "Witness", "damage in the transcription", "<i>&amp;%"):
        assert expected in errata.get_attribute("textContent")
    assert not errata.find_elements(By.CSS_SELECTOR, "b, i, script")


def test_document_escapes_user_text(pdflatex, special_report):
    source, _ = special_report.latex()
    assert r"100\% R\&D \#1" in source
    pdflatex(source)


def test_latex_command_prints_formulas_files_and_steps(pdflatex, tmp_path):
    (tmp_path / "n.toml").write_text(r"lambda = '\snr'")
    formula = run_derive("latex", "scalar.psi", "--notation", tmp_path / "n.toml")
    assert formula.stdout == "\\psi_{P_0}(\\snr) = \\mathbb{E} \\log \\mathcal{Z}_{\\snr}\n"
    steps = run_derive("latex", "i-mmse", SCALAR, "--steps")
    assert steps.stdout.startswith("% i-mmse: proved\n")
    assert "integrate by parts: $Z$" in steps.stdout
    whole = run_derive("latex", SCALAR)
    assert "% wrong-no-skew\n" in whole.stdout
    pdflatex(steps.stdout + whole.stdout)


def test_report_command_writes_file_and_exits_like_check(tmp_path):
    output_path = tmp_path / "out.html"
    assert run_derive("report", SCALAR, "--only", "i-mmse", "-o", output_path).returncode == 0
    assert "--only i-mmse -o out.html" in output_path.read_text(encoding="utf-8")
    assert run_derive("report", SCALAR, "--only", "wrong-no-skew", "-o", output_path).returncode == 1
    assert "Witness" in output_path.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["latex", "slop", SCALAR], "did you mean slope?"),
        (["latex", "missing.derive"], "no such file"),
        (["latex", "wigner.potential", "--steps"], "only a claim has steps"),
        (["report", SCALAR, "-o", "out.pdf"], ".tex or an .html"),
        (["report", SCALAR, "-o", "missing/out.tex"], "there is no directory"),
    ],
)
def test_commands_reject_bad_input(arguments, message):
    process = run_derive(*arguments)
    assert (process.returncode, process.stdout) == (2, "")
    assert message in process.stderr
