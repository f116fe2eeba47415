"""The examples in the README and the docs run, and print what they show."""

import doctest
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = {
    page.name: page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL)


COMMANDS = [
    pytest.param(command, shown, id=f"{page}: {command}")
    for page in sorted(PAGES)
    for block in blocks(page, "console")
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE)
]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("checkout")
@pytest.mark.parametrize("page", [page for page in sorted(PAGES) if blocks(page, "pycon")])
def test_python_examples(page):
    examples = doctest.DocTestParser().get_doctest("\n".join(blocks(page, "pycon")), {}, page, page, 0)
    assert doctest.DocTestRunner(optionflags=FLAGS).run(examples).failed == 0


@pytest.mark.usefixtures("checkout")
@pytest.mark.parametrize(("command", "shown"), COMMANDS)
def test_commands(command, shown):
    done = subprocess.run([sys.executable, "-m", *shlex.split(command)], capture_output=True, text=True)
    assert done.returncode == ("refuted" in re.findall(r"^ *(\w+)", shown, re.MULTILINE)), done.stderr
    assert doctest.OutputChecker().check_output(shown or "...", done.stdout + done.stderr, FLAGS), done.stdout


@pytest.mark.parametrize("page", sorted(PAGES))
def test_quoted_files_and_links_exist(page):
    sources = [path.read_text(encoding="utf-8") for path in ROOT.glob("docs/examples/**/*.derive")]
    for line in "".join(blocks(page, "derive")).splitlines():
        assert any(line in source for source in sources), f"no example file has the line {line!r}"
    folder = ROOT if page == "README.md" else ROOT / "docs"
    prose = re.sub(r"```.*?```|`.*?`|^    .*?$", "", PAGES[page], flags=re.MULTILINE | re.DOTALL)
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
        assert (folder / target).exists(), target
