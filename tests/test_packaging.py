import tomllib
from pathlib import Path

import pytest

import derive

ROOT = Path(__file__).parents[1]
SETUP = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]


def test_every_package_is_in_the_wheel():
    folders = {path.parent.relative_to(ROOT) for path in ROOT.glob("derive/**/*.py")}
    assert {".".join(folder.parts) for folder in folders} | {"derive.checks"} == set(SETUP["packages"])


def test_every_data_file_is_in_the_wheel():
    files = [path for path in ROOT.glob("derive/**/*.*") if path.suffix not in (".py", ".pyc")]
    assert all(any(path.match(pattern) for pattern in SETUP["package-data"]["*"]) for path in files)


@pytest.mark.parametrize("name", derive.__all__)
def test_each_public_name_loads_and_is_documented(name):
    assert getattr(derive, name).__doc__
