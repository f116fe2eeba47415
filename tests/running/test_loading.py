import sys

import pytest

from derive import InputError, claim, equal
from derive.running import find_claims, load, select

HEADER = "from derive import claim, equal\n"


def write_claims(path, *ids, prelude=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{HEADER}{prelude}\nclaims = [claim(id, equal(1, 1)) for id in {ids}]\n")
    return path


def get_ids(claims):
    return [entry.id for entry in claims]


def test_directory_is_searched_in_natural_order_without_running_other_scripts(tmp_path):
    write_claims(tmp_path / "part_10.py", "ten")
    write_claims(tmp_path / "part_2.py", "two")
    write_claims(tmp_path / "sub/deep.py", "deep")
    for skipped in "_private.py", ".hidden/a.py", "venv/a.py":
        write_claims(tmp_path / skipped, "skipped")
    (tmp_path / "venv/pyvenv.cfg").touch()
    (tmp_path / "deploy.py").write_text("def f():\n    claims = 1\nraise SystemExit('ran')")
    assert get_ids(load([tmp_path, tmp_path / "part_2.py"])) == ["two", "ten", "deep"]


def test_equal_ids_in_two_files_differ_in_place(tmp_path):
    files = [write_claims(tmp_path / name, "same") for name in ("a.py", "b.py")]
    assert [entry.place for entry in find_claims(load(files), "same")] == list(map(str, files))


@pytest.mark.parametrize("module", ["model", ".model"])
def test_each_directory_imports_its_own_modules(tmp_path, module):
    path = list(sys.path)
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "model.py").write_text(f"name = {name!r}")
        script = f"{HEADER}from {module} import name\nclaims = [claim(name, equal(1, 1))]"
        (tmp_path / name / "mine.py").write_text(script)
    assert get_ids(load(tmp_path)) == ["a", "b"]
    assert sys.path == path


def test_script_output_goes_to_stderr(tmp_path, capsys):
    load(write_claims(tmp_path / "a.py", "a", prelude="print('hello')"))
    assert capsys.readouterr() == ("", "hello\n")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("claims = [1 +]", r"a.py:2:14: invalid syntax"),
        ("λ = 1; claims = [typo]", r"a.py:2:18: NameError"),
        ("claims = [claim('a', 1 == 1)]", r"a.py:2:11: the claim a needs statements"),
        ("raise SystemExit(0)", r"a.py:2:1: SystemExit"),
        ("claims = []", "one or more claims"),
        ("", "must set `claims`"),
        ("claims = [equal(1, 1)]", r"claims\[0\] is a Chain"),
        ("claims = [claim(3, equal(1, 1))]", "needs a name"),
        ("claims = [claim('a', equal(1, 1))] * 2", "2 claims have the id 'a'"),
        ("\0", "null bytes"),
    ],
)
def test_script_errors_have_location(tmp_path, source, message):
    (tmp_path / "a.py").write_text(HEADER + source, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        load(tmp_path / "a.py")


def test_empty_directory_and_missing_path_are_errors(tmp_path):
    with pytest.raises(InputError, match="holds no"):
        load(tmp_path)
    write_claims(tmp_path / "guerra.py", "a")
    with pytest.raises(InputError, match=r"no such file.*did you mean .*guerra.py"):
        load(tmp_path / "guera.py")


def test_select_matches_alternative_ids():
    claims = [claim("eq-1.3.1", equal(1, 1), also="i-mmse"), claim("eq-2", equal(1, 1))]
    assert get_ids(select(claims, ["i-m"])) == ["eq-1.3.1"]
    assert get_ids(select(claims, ["eq-2", "eq-1"])) == get_ids(select(claims, [])) == ["eq-1.3.1", "eq-2"]
    with pytest.raises(InputError, match=r"did you mean i-mmse\?"):
        select(claims, ["eq", "immse"])
    with pytest.raises(InputError, match=r"did you mean eq-1.3.1\?"):
        find_claims(claims, "eq-1")


def test_search_runs_only_scripts_that_import_derive(tmp_path, capsys):
    write_claims(tmp_path / "direct.py", "direct")
    (tmp_path / "_common.py").write_text(HEADER)
    (tmp_path / "indirect.py").write_text("from ._common import *\nclaims = [claim('indirect', equal(1, 1))]")
    (tmp_path / "insurance.py").write_text(
        "# import derive\nimport json\nclaims = [1200.0]\nraise SystemExit"
    )
    (tmp_path / "python2.py").write_text("claims = []\nprint 'old'\n")
    (tmp_path / "latin1.py").write_bytes(b"claims = '\xe9'\n")
    for name in "dangling.py", "dangling.derive":
        (tmp_path / name).symlink_to("missing")
    (tmp_path / "loop.py").symlink_to("loop.py")
    assert get_ids(load(tmp_path)) == ["direct", "indirect"]
    assert "dangling.derive" in capsys.readouterr().err


def test_search_reports_syntax_error_in_file_of_claims(tmp_path):
    write_claims(tmp_path / "valid.py", "valid")
    (tmp_path / "invalid.py").write_text(f"{HEADER}claims = [1 +]")
    with pytest.raises(InputError, match=r"invalid\.py:2"):
        load(tmp_path)
