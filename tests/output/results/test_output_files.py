import io
import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from matplotlib.image import imread

from derive import InputError
from derive.output.files import write_atomically, write_document
from derive.output.files_signature import is_generated_document, sign_document


def test_write_preserves_symlink_and_permissions(tmp_path):
    file, link = tmp_path / "file", tmp_path / "link"
    file.write_text("old")
    file.chmod(0o640)
    link.symlink_to(file)
    write_atomically(link, "λ\n")
    assert link.is_symlink()
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == ("λ\n".encode(), 0o640)


def test_failed_write_leaves_only_original_file(tmp_path, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "file").write_text("old")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(InputError, match="No space"):
        write_atomically(tmp_path / "file", b"new")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("file", "old")]


@pytest.mark.parametrize("name", ["missing/file", "."])
def test_unwritable_path_raises_input_error(tmp_path, name):
    with pytest.raises(InputError, match="cannot write"):
        write_atomically(tmp_path / name, "")


def make_content(suffix):
    if suffix in ("pdf", "png", "svg"):
        Figure((1, 1)).savefig(buffer := io.BytesIO(), format=suffix)
        return buffer.getvalue()
    return b'{"value": 1}\n' if suffix == "json" else b"some text\n"


@pytest.mark.parametrize("suffix", ["tex", "html", "md", "json", "pdf", "png", "svg"])
def test_only_unmodified_output_is_replaced_without_force(tmp_path, suffix):
    path, content = tmp_path / f"output.{suffix}", make_content(suffix)
    write_document(path, content)
    write_document(path, content)
    for existing in path.read_bytes() + b"an edit", content:
        path.write_bytes(existing)
        with pytest.raises(InputError, match="--force"):
            write_document(path, content)
        assert path.read_bytes() == existing
    write_document(path, content, force=True)
    assert is_generated_document(path.read_bytes(), path.suffix)


def test_signed_files_stay_valid():
    png, pdf = make_content("png"), make_content("pdf")
    assert (imread(io.BytesIO(sign_document(png, ".png"))) == imread(io.BytesIO(png))).all()
    signed_pdf = sign_document(pdf, ".pdf")
    assert signed_pdf[int(signed_pdf.split()[-2]) :].startswith(b"xref")
    assert json.loads(sign_document(make_content("json"), ".json"))["value"] == 1


@given(st.text().map(str.encode), st.sampled_from([".tex", ".html", ".md"]))
def test_signature_survives_crlf_conversion_but_no_edit(content, suffix):
    signed = sign_document(content + b"\n", suffix)
    assert is_generated_document(signed.replace(b"\n", b"\r\n"), suffix)
    assert not is_generated_document(b"x" + signed, suffix)


@pytest.mark.parametrize(
    ("suffix", "content", "expected"),
    [
        (".csv", b"lambda,mmse,amp_mse,pca_mse,phase\n1,1,1,1e-05,impossible\n", True),
        (".csv", b"p,threshold,lambda\n0.1,information,0.9\n", True),
        (".csv", b"lambda,mmse\n1,0.5\n", False),
        (".csv", b"lambda,q,potential,my_fit\n1,0,0,0\n", False),
        (
            ".md",
            b"# Errata\n\nEntries: 0.\n\nThis page is the output of\n\n    derive report -o e.md\n",
            True,
        ),
        (".md", b"# Errata\n\nFound with derive report.\n", False),
    ],
)
def test_unsigned_output_is_recognised_by_structure(suffix, content, expected):
    assert is_generated_document(content, suffix) is expected
