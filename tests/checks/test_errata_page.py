"""The page of errata, and the slips of a manifest."""

import pytest
from sympy import Symbol

from derive import InputError, Result, Verdict, check, claim, equal, erratum, stays_bounded
from derive.claims import Finding, Measurement
from derive.formulas.symbols import n, q
from derive.output.report.errata import render_errata_page
from derive.suite import read_manifest

WITNESS = Measurement({}, {}, {"q": "1"}, "1.0", "2.0", "1e-30", "exact")
MANIFEST = """
title = "A paper"
version = "May 1, 2020"
[[errata]]
title = "A factor 2"
occurrences = [
    { id = "b", location = "(2)", printed = "q = 2q", corrected = "q = 1q", sides = "both sides of (2)" },
    { id = "a" },
]
"""


def make_result(id, effect="A slip.", right=2 * q, **fields):
    entry = erratum(claim(id, equal(q, right)), equal(q, q), effect=effect, **fields)
    refuted = Finding(Verdict.REFUTED, (q, "=", right), witness=WITNESS)
    corrected = Result(entry.corrected, Verdict.PROVED, (Finding(Verdict.PROVED, (q, "=", q)),))
    return Result(entry, Verdict.ERRATUM, (refuted,), corrected=corrected)


def write_manifest(directory, text):
    (directory / "suite.toml").write_text(text)
    return read_manifest(directory)


def test_manifest_groups_and_orders_errata(tmp_path):
    results = [make_result("c", "Other."), make_result("a"), make_result("b", affects="Lemma 1 changes.")]
    page = render_errata_page(results, "", write_manifest(tmp_path, MANIFEST))
    expected = [
        "version May 1, 2020", "Of the 2 slips, 1 bear", "See [1](#1-a-factor-2).", "## 1. A factor 2",
        "**(2)** (b). A slip.", "printed    q = 2q", "corrected  q = 1q", "left 1.0, right 2.0",
        "both sides of (2)", "**a**. The same slip.", "## 2. c",
    ]  # fmt: skip
    assert sorted(expected, key=page.index) == expected


def test_without_manifest_theorems_come_first_and_equal_effects_are_one_slip():
    results = [
        make_result("a"),
        make_result("b", affects="Lemma 2 needs q > 1."),
        make_result("c.1", affects="Theorem 1 needs q > 2."),
        make_result("d"),
    ]
    page = render_errata_page(results, "")
    assert [line for line in page.splitlines() if line.startswith("## ")] == [
        "## 1. c.1",
        "## 2. b",
        "## 3. a",
    ]
    assert "See [1](#1-c1)." in page
    assert "The other 1 " in page


def test_transcription_damage_is_listed_apart_and_not_counted():
    page = render_errata_page([make_result("a", origin="transcription"), make_result("b")], "")
    assert "Slips: 1." in page
    assert page.index("## 1. b") < page.index("## Probable damage") < page.index("### a")


def test_formulas_are_uncut_and_text_is_escaped():
    long = sum(Symbol(f"a{k}") for k in range(200))
    page = render_errata_page([make_result("a", "<b>q*</b> [x](y) _z_ for q_t <= 1", long)], "")
    assert r"\<b>q\*\</b> \[x\](y) \_z_ for q_t <= 1" in page
    assert all(f"a{k}" in page for k in range(200))


def test_witness_of_unbounded_sequence_lists_its_values():
    printed = claim("a", stays_bounded(n, n, along=[100, 200, 400]))
    page = render_errata_page([check(erratum(printed, equal(q, q), effect="None."))], "")
    assert "200 at n = 200" in page
    assert "right" not in page.partition("## 1")[2]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('id = "a"', 'id = "b"', "the erratum b is listed twice"),
        ('id = "a"', 'location = "(1)"', "`id` is required"),
        ("sides =", "side =", "unknown key `side`"),
        ('title = "A factor 2"', 'title = "Empty"\n[[errata]]\ntitle = "B"', "one or more"),
    ],
)
def test_invalid_slip_raises(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        write_manifest(tmp_path, MANIFEST.replace(old, new))
