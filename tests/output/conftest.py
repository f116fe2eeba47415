import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from derive.running import load_claim_files, run

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


def find_executable(name):
    """Users need neither TeX nor a browser, but continuous integration must have both."""
    if path := shutil.which(name):
        return path
    if os.environ.get("CI") == "true":
        pytest.fail(f"{name} is not installed")
    pytest.skip(f"{name} is not installed")


@pytest.fixture
def pdflatex(tmp_path):
    """Compiles a document, or a fragment with amsmath and amssymb alone; no line may pass the margin."""
    executable = find_executable("pdflatex")

    def compile_document(source, preamble="", points=10):
        if r"\documentclass" not in source:
            head = rf"\documentclass[{points}pt]{{article}}\usepackage{{amsmath,amssymb}}{preamble}"
            source = f"{head}\n\\begin{{document}}\n\\noindent Text.\n{source}\n\\end{{document}}\n"
        (tmp_path / "page.tex").write_text(source, encoding="utf-8")
        command = [executable, "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "page.tex"]
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=300, check=False)
        log = (tmp_path / "page.log").read_text(encoding="latin-1")
        assert process.returncode == 0, log[-1500:]
        assert not re.findall(r"^(?:Overfull|Missing character).*", log, re.MULTILINE)
        return log

    return compile_document


@pytest.fixture(scope="session")
def browser():
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = find_executable("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    arguments = ["--headless=new", "--window-size=1100,900", "--disable-dev-shm-usage"]
    arguments += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]  # offline
    for argument in arguments + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(argument)
    with webdriver.Chrome(options, webdriver.ChromeService(find_executable("chromedriver"))) as driver:
        yield driver


@pytest.fixture(scope="session")
def examples():
    """The name of each example, and its results with steps."""
    return [
        (Path(source.name).name, list(run(source.claims, steps=True)))
        for source in load_claim_files(EXAMPLES)
    ]
